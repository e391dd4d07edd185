//! `#[each]` over elements, against the same functions on the host.

use spirl::{Module, Recorder, Result, prelude::*};
use spirl_test_support::*;

use super::{assert_refused, indices};

/// Its first parameter has its own name, which must not hide it.
#[kernel]
fn mix(mix: u32, #[each] a: &u8, #[each] b: u32, #[each] y: &mut u32, #[each] z: &mut u16) {
    if *a % 5 == 0 {
        return;
    }
    *y = y.wrapping_mul(mix).wrapping_add(u32::from(*a) ^ b);
    *z = b as u16;
}

/// Launches [`mix`] on views, and compares it with the host element by element.
fn check_mix(
    device: &Device,
    a: TensorView<u8>,
    b: TensorView<u32>,
    mut y: TensorViewMut<u32>,
    mut z: TensorViewMut<u16>,
) -> Result<()> {
    let mut expected = (y.read()?, z.read()?);
    let inputs = a.broadcast(y.shape())?.read()?.into_iter();
    let inputs = inputs.zip(b.broadcast(y.shape())?.read()?);
    for ((a, b), (y, z)) in inputs.zip(expected.0.iter_mut().zip(&mut expected.1)) {
        mix(3, &a, b, y, z);
    }
    mix::launch(device, 3, a, b, &mut y, &mut z)?;
    assert_eq!((y.read()?, z.read()?), expected, "{a:?} {b:?} {y:?} {z:?}");
    Ok(())
}

fn mix_in_many_layouts(device: &Device) -> Result<()> {
    const LEN: usize = 4800;
    let words: Vec<_> = (0..LEN as u32)
        .map(|i| i.wrapping_mul(0x9e37_79b9))
        .collect();
    let a = device.upload(
        &words
            .iter()
            .map(|word| (word >> 9) as u8)
            .collect::<Vec<_>>(),
    )?;
    let b = device.upload(&words)?;
    let mut y = device.upload(&words)?;
    let mut z = device.zeros(LEN)?;
    macro_rules! check {
        ($a:expr, $b:expr, |$out:ident| $view:expr) => {{
            let y = {
                let $out = &mut y;
                $view
            };
            let $out = &mut z;
            check_mix(device, $a, $b, y, $view)?
        }};
    }

    // One axis: whole runs, a ragged end at an odd address, and nothing at all.
    for range in [0..LEN, 3..LEN - 2, 7..8, 5..5] {
        let a = a.tensor([LEN])?.slice(0, range.clone())?;
        let b = b.tensor([LEN])?.slice(0, range.clone())?;
        check!(a, b, |out| out
            .tensor_mut([LEN])?
            .slice(0, range.clone())?);
    }
    // A row and a column that are broadcast, into part of each row.
    let row = a.strided_tensor([70], [1])?;
    let column = b.strided_tensor([60, 1], [7, 1])?;
    check!(row, column, |out| out
        .tensor_mut([60, 80])?
        .slice(1, 8..78)?);
    // A transposed input, a single number, and outputs with gaps.
    let transposed = a.strided_tensor([40, 60], [40, 1])?.transpose();
    let single = b.strided_tensor([], [])?;
    check!(transposed, single, |out| out
        .tensor_mut([60, 80])?
        .step_by(1, 2)?);
    // Axes that cannot be merged.
    let shape = [2, 3, 4, 5, 2, 20];
    let a = a.tensor(shape)?.permute([1, 0, 3, 2, 4, 5])?;
    let b = b.tensor([20, 2, 4, 5, 2, 3])?.permute([5, 4, 3, 2, 1, 0])?;
    check!(a, b, |out| out
        .tensor_mut([2, 3, 2, 4, 5, 20])?
        .permute([1, 2, 4, 3, 0, 5])?);
    Ok(())
}

#[test]
fn any_layout_agrees_with_the_host() {
    on_every_pipeline(|device| mix_in_many_layouts(device).unwrap());
}

#[kernel]
fn number(#[index] number: usize, #[each] y: &mut u32) {
    *y = number as u32 + 1;
}

#[kernel]
fn place(#[index] [i, j, k]: [usize; 3], #[each] y: &mut [u8; 3]) {
    *y = [i as u8, j as u8, k as u8];
}

#[test]
fn an_index_follows_the_shape_and_not_the_memory() {
    on_every_device(|device| {
        let mut y = device.zeros(5 * 14).unwrap();
        let mut view = y.tensor_mut([5, 14]).unwrap().transpose();
        number::launch(device, &mut view).unwrap();
        assert_eq!(view.read().unwrap(), (1..=70).collect::<Vec<_>>());

        // The two halves interleave, and only the second is written.
        let mut y = device.zeros(5 * 14).unwrap();
        let (left, mut right) = y.tensor_mut([5, 14]).unwrap().split_at(1, 5).unwrap();
        number::launch(device, &mut right).unwrap();
        assert_eq!(left.read().unwrap(), [0; 25]);
        assert_eq!(right.read().unwrap(), (1..=45).collect::<Vec<_>>());

        let shape = [3, 1, 11];
        let mut y = device.zeros(33).unwrap();
        place::launch(device, y.tensor_mut(shape).unwrap()).unwrap();
        let found = y.read().unwrap().into_iter().map(|at| at.map(usize::from));
        assert_eq!(found.collect::<Vec<_>>().concat(), indices(&shape).concat());
    });
}

#[kernel]
fn look_up<T: Float>(
    #[comptime] is_counted: bool,
    table: Tensor<T, 2>,
    counts: &[Atomic<u32>],
    #[each] key: &u32,
    #[each] value: &mut T,
) {
    let key = *key as usize;
    *value = table[[key, 0]] + table.get([key.wrapping_sub(1), 1]).unwrap_or(T::ZERO);
    if is_counted {
        counts[key].fetch_add(1, Ordering::Relaxed);
    }
}

fn look_up_and_fault(device: &Device) -> Result<()> {
    let table = device.upload(&[1.0f32, 2.0, 3.0, 10.0, 20.0, 30.0])?;
    let table = table.tensor([2, 3])?.transpose();
    let keys = device.upload(&[2, 0, 1, 2, 2, 0])?;
    let mut counts = device.zeros(3)?;
    let mut values = device.zeros(6)?;
    let recorder = Recorder::new(device);
    look_up::launch(&recorder, true, table, &mut counts, &keys, &mut values)?;
    let recording = recorder.finish()?;
    recording.replay()?;
    recording.replay()?;
    assert_eq!(values.read()?, [23.0, 1.0, 12.0, 23.0, 23.0, 1.0]);
    assert_eq!(counts.read()?, [4, 2, 6]);

    // Row 2 is inside the buffer, and outside the view.
    let short = table.slice(0, ..2)?;
    look_up::launch(device, false, short, &mut counts, &keys, &mut values)?;
    assert_refused(
        values.read(),
        &["look_up", "out of bounds", "table[[key, 0]]"],
    );
    Ok(())
}

#[test]
fn other_parameters_reach_every_call() {
    on_every_device(|device| look_up_and_fault(device).unwrap());
}

#[kernel]
fn compare(#[each] x: f32, #[each] is_wanted: bool, #[each] is_large: &mut bool) {
    *is_large = is_wanted && x > 0.0;
}

#[test]
fn masks_are_tensors_of_bools() {
    let x = random(1, 100);
    let wanted: Vec<_> = (0..100).map(|i| i % 3 > 0).collect();
    let expected: Vec<_> = (0..100).map(|i| wanted[i] && x[i] > 0.0).collect();
    on_every_device(|device| {
        let x = device.upload(&x).unwrap();
        let mut found = device.zeros(100).unwrap();
        compare::launch(device, x, device.upload(&wanted).unwrap(), &mut found).unwrap();
        assert_eq!(found.read().unwrap(), expected);
    });
}

#[kernel]
fn together(#[comptime] way: u32, #[each] y: &mut u32) {
    match way {
        0 => *y = global_id().x as u32,
        1 => *y = subgroup::reduce(*y, combine::Sum),
        2 => *y = shared::<[u32; 4]>()[0],
        _ => barrier(),
    }
}

#[test]
fn an_element_cannot_ask_for_its_invocation_or_wait_for_others() {
    for way in 0..4 {
        let result = together::compile(&Target::vulkan(), way);
        assert_refused(result, &["`#[index]`", "in `together`"]);
    }
}

#[kernel]
fn add(#[each] a: f16, #[each] b: f16, #[each] sum: &mut f16) {
    *sum = a + b;
}

/// The bytes of each load and of each store that is not inside a loop.
fn straight_accesses(module: &Module) -> [Vec<u32>; 2] {
    use spirl_codegen::ir::{Block, Kernel, Op};

    fn visit(kernel: &Kernel, block: &Block, found: &mut [Vec<u32>; 2]) {
        for inst in block {
            match &inst.op {
                Op::Load(_) => found[0].push(kernel.ty(inst.result.unwrap()).bytes()),
                Op::Store(_, value) => found[1].push(kernel.ty(*value).bytes()),
                Op::Block(_, body) => visit(kernel, body, found),
                Op::If {
                    then, otherwise, ..
                } => {
                    visit(kernel, then, found);
                    visit(kernel, otherwise, found);
                }
                _ => {}
            }
        }
    }

    let kernel = spirl_codegen::ModuleInternals::ir(module);
    let mut found = Default::default();
    visit(kernel, &kernel.body, &mut found);
    found
}

#[test]
fn aligned_data_moves_16_bytes_at_a_time_and_an_output_is_not_read() -> Result<()> {
    let device = Device::open("sim:h100")?;
    let x = device.zeros(24 * 40)?;
    let mut y = device.zeros(24 * 40)?;
    add::launch(&device, &x, &x, &mut y)?;
    let matrix = x.tensor([24, 40])?;
    add::launch(
        &device,
        matrix,
        matrix.select(0, 1)?,
        y.tensor_mut([24, 40])?,
    )?;
    // The same order of axes in every operand is as good as the usual one.
    let turned = matrix.transpose();
    add::launch(&device, turned, turned, y.tensor_mut([24, 40])?.transpose())?;
    let modules = device.modules();
    assert_eq!(modules.len(), 2);
    for module in modules {
        assert_eq!(straight_accesses(&module), [vec![16, 16], vec![16]]);
    }
    validate(&add::compile(&Target::vulkan())?);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.zeros(6)?;
    let mut y = device.zeros(6)?;
    let matrix = x.tensor([2, 3])?;
    let result = add::launch(&device, matrix, matrix.transpose(), y.tensor_mut([2, 3])?);
    assert_refused(
        result,
        &["`add`", "`a` [2, 3]", "`b` [3, 2]", "`sum` [2, 3]"],
    );
    let result = add::launch(&device, &x, x.slice(1..)?, &mut y);
    assert_refused(result, &["`a` [6]", "`b` [5]"]);
    // An output that was broadcast would race.
    let result = add::launch(&device, &x, &x, y.slice_mut(..1)?);
    assert_refused(result, &["`sum` must have the shape [6]"]);
    let result = place::launch(&device, &mut device.zeros(4)?);
    assert_refused(result, &["3 coordinates", "`y` [4]"]);
    assert!(device.modules().is_empty());
    Ok(())
}
