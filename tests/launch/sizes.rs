//! Sizes that a launch chooses: of workgroup memory, and of const parameters.

use spirl::{CompileErrorKind, Error, prelude::*};
use spirl_test_support::*;

#[device]
fn staging(len: usize) -> &'static mut [u32] {
    shared_slice(len)
}

/// Reverses each block, twice over, and adds the length of the memory that it used.
#[kernel(workgroup = block)]
fn reverse(#[comptime] block: usize, skew: usize, x: &mut [u32]) {
    let padded = block + 1;
    let pairs = shared::<[[u32; 2]; padded]>();
    let single = staging(block);
    let i = local_id().x;
    pairs[i] = [x[global_id().x]; 2];
    single[i + skew] = x[global_id().x];
    barrier();
    let mirror = block - 1 - i;
    x[global_id().x] = pairs[mirror][1] + single[mirror] + (pairs.len() + single.len()) as u32;
}

#[test]
fn a_comptime_value_sizes_workgroup_memory() {
    let numbers: Vec<u32> = (0..48).collect();
    on_every_pipeline(|device| {
        let grid = Grid::threads(48);
        for block in [3, 16] {
            let mut x = device.upload(&numbers).unwrap();
            reverse::launch(device, grid, block, 0, &mut x).unwrap();
            let reversed = numbers.chunks(block).flat_map(|chunk| chunk.iter().rev());
            let expected: Vec<_> = reversed.map(|x| 2 * x + 2 * block as u32 + 1).collect();
            assert_eq!(x.read().unwrap(), expected);
        }
        // The allocation has room for a fourth element, and the slice does not.
        reverse::launch(device, Grid::groups(1), 3, 1, &mut device.zeros(3).unwrap()).unwrap();
        assert!(matches!(device.sync(), Err(Error::Fault(_))));
    });
}

#[kernel(workgroup = 1)]
fn sized(#[comptime] len: Option<usize>, x: &mut [u32]) {
    x[0] = staging(len.unwrap_or(x.len()))[0];
}

#[test]
fn a_length_must_be_known_and_must_fit() {
    let refusal = |len| match sized::compile(&Target::vulkan(), len) {
        Err(Error::Compile(error)) => error,
        other => panic!("{other:?}"),
    };
    assert!(refusal(None).to_string().contains("`#[comptime]`"));
    for len in [1 << 20, 1 << 62, usize::MAX] {
        assert_eq!(refusal(Some(len)).kind(), CompileErrorKind::Limit);
    }
}

#[kernel(workgroup = ROWS, choose((ROWS, COLUMNS) in [(2, 6), (4, 3)], IS_MAX in [false, true]))]
fn fold_rows<T: Copy + Ord, const ROWS: usize, const COLUMNS: usize, const IS_MAX: bool>(
    x: &[T],
    y: &mut [T],
) {
    let i = local_id().x;
    let row: [T; COLUMNS] = std::array::from_fn(|column| x[i * COLUMNS + column]);
    y[i] = row[0];
    for value in row {
        if (value > y[i]) == IS_MAX {
            y[i] = value;
        }
    }
}

#[test]
fn a_launch_chooses_const_parameters() {
    let listed = [(2, 6, false), (2, 6, true), (4, 3, false), (4, 3, true)];
    assert_eq!(fold_rows::CHOICES, listed);
    let numbers = [5, 1, 9, 4, 12, 2, 7, 11, 3, 8, 6, 10];
    let grid = Grid::groups(1);
    on_every_device(|device| {
        let x = device.upload(&numbers).unwrap();
        for &choice @ (rows, columns, is_max) in fold_rows::CHOICES {
            let mut y = device.zeros(rows).unwrap();
            fold_rows::launch(device, grid, choice, &x, &mut y).unwrap();
            let fold = |row: &[i32]| {
                *if is_max {
                    row.iter().max()
                } else {
                    row.iter().min()
                }
                .unwrap()
            };
            let expected: Vec<_> = numbers.chunks(columns).map(fold).collect();
            assert_eq!(y.read().unwrap(), expected);
        }
    });
    let module = fold_rows::compile::<u32>(&Target::vulkan(), (4, 3, true)).unwrap();
    assert_eq!(module.workgroup_size(), [4, 1, 1]);
    let error = fold_rows::erased::<u32>((4, 6, true))
        .unwrap_err()
        .to_string();
    let expected = "`fold_rows` does not list (4, 6, true) for `(ROWS, COLUMNS, IS_MAX)`";
    assert!(error.contains(expected), "{error}");
}

#[kernel(choose((ROWS, COLUMNS) in [(8, 16), (16, 8)]))]
fn double<const ROWS: usize, const COLUMNS: usize>(x: Tensor<f32, 2>, y: Part<f32, ROWS, COLUMNS>) {
    let tile = x.load::<ROWS, COLUMNS>(y.corner());
    y.store(tile * 2.0);
}

#[test]
fn a_launch_chooses_the_shape_of_a_tile() -> spirl::Result<()> {
    let device = Device::open("sim")?;
    let numbers: Vec<_> = (0..20 * 20).map(|i| i as f32).collect();
    let x = device.upload(&numbers)?;
    for &shape in double::CHOICES {
        let mut y = device.zeros(20 * 20)?;
        double::launch(&device, shape, x.tensor([20, 20])?, y.tensor_mut([20, 20])?)?;
        assert!(y.read()?.into_iter().eq(numbers.iter().map(|x| 2.0 * x)));
    }
    assert_eq!(device.modules().len(), 2);
    Ok(())
}
