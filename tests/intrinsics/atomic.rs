//! Atomics, against plain arithmetic on the host.

use spirl::{
    Capability, Error,
    atomic::{AtomicElement, AtomicInteger, Ordering::*, Scope},
    prelude::*,
};
use spirl_test_support::*;

/// The operations that every type has, one after another. Each leaves what it returned in `seen`.
#[device]
fn common<T: AtomicElement>(a: &Atomic<T>, x: &[T], seen: &mut [T]) {
    a.store(x[0], Release);
    seen[0] = a.fetch_add(x[1], Relaxed);
    seen[1] = a.fetch_min(x[2], Acquire);
    seen[2] = a.within(Scope::Workgroup).fetch_sub(x[3], Release);
    seen[3] = a.fetch_max(x[4], AcqRel);
    seen[4] = a.swap(x[5], SeqCst);
    seen[5] = a.load(Acquire);
}

#[device]
fn exchanges<T: AtomicElement>(a: &Atomic<T>, x: &[T], seen: &mut [T]) {
    *seen.first_mut().unwrap() = a.compare_exchange(x[0], x[1], Relaxed, SeqCst).unwrap_err();
    seen[1] = a
        .compare_exchange_weak(x[5], x[2], Release, Acquire)
        .unwrap();
    seen[2] = match a.try_update(AcqRel, Relaxed, |_| None) {
        Ok(_) => x[0],
        Err(old) => old,
    };
}

/// In a buffer, in workgroup memory of floats alone, and in workgroup memory that is also
/// exchanged.
#[kernel(workgroup = 1)]
fn in_turn<T: AtomicElement>(
    cells: &[Atomic<T>],
    x: &[T],
    seen: &mut [T],
    #[comptime] mixes: bool,
) {
    let local = shared::<[Atomic<T>; 3]>();
    local[0] = Atomic::new(x[4]);
    common(&cells[0], x, seen);
    exchanges(&cells[0], x, &mut seen[6..]);
    common(&local[1], x, &mut seen[9..]);
    seen[15] = local[0].load(SeqCst);
    if mixes {
        exchanges(&local[1], x, &mut seen[16..]);
    }
}

/// Whether a device has atomics as wide as `T`. If not, that is reported as missing.
fn has<T>(device: &Device) -> bool {
    let target = device.target();
    let has_wide =
        target.capabilities.contains(&Capability::Int64Atomics) && target.features.float64;
    if size_of::<T>() == 8 && !has_wide {
        missing("64-bit atomics");
        return false;
    }
    true
}

fn check_in_turn<T: AtomicElement>(device: &Device, from: fn(i8) -> T, mixes: bool) {
    if !has::<T>(device) {
        return;
    }
    // -3 is the least where it is signed, and the greatest elsewhere.
    let is_signed = from(-3) < from(0);
    let x = [5, 7, -3, 2, 4, 9].map(from);
    let after_min = if is_signed { -3 } else { 12 };
    let after_max = if is_signed { 4 } else { 10 };
    let common = [5, 12, after_min, after_min - 2, after_max, 9];
    let exchanges = [9, 9, -3];
    let expected = [
        &common[..],
        &exchanges,
        &common,
        &[4],
        if mixes { &exchanges } else { &[0; 3] },
    ]
    .concat();
    let mut cells = device.upload(&[1, 2, 3].map(from)).unwrap();
    let mut seen = device.zeros(19).unwrap();
    let x = device.upload(&x).unwrap();
    let mut middle = cells.slice_mut(1..2).unwrap();
    in_turn::launch(device, Grid::threads(1), &mut middle, &x, &mut seen, mixes).unwrap();
    assert_eq!(
        seen.read().unwrap(),
        expected.into_iter().map(from).collect::<Vec<_>>()
    );
    assert_eq!(cells.read().unwrap(), [1, -3, 3].map(from));
}

#[test]
fn each_operation_gives_the_value_before() {
    on_every_device(|device| {
        check_in_turn(device, |n| n as u32, true);
        check_in_turn(device, i32::from, false);
        check_in_turn(device, |n| n as u64, false);
        check_in_turn(device, |n| i64::from(n) << 33, true);
        check_in_turn(device, f32::from, true);
    });
    native_and_portable(|device| {
        check_in_turn(device, f16::from, true);
        check_in_turn(device, f32::from, false);
        check_in_turn(device, f64::from, false);
    });
}

#[kernel(workgroup = 1)]
fn bitwise<T: AtomicInteger>(cells: &[Atomic<T>], x: T) {
    cells[0].fetch_and(x, Relaxed);
    cells[1].fetch_or(x, Relaxed);
    cells[2].fetch_xor(x, Relaxed);
    cells[3].fetch_nand(x, AcqRel);
}

#[test]
fn integers_have_the_bitwise_operations() {
    on_every_device(|device| {
        let mut cells = device.upload(&[0b1100; 4]).unwrap();
        bitwise::launch::<u32>(device, Grid::threads(1), &mut cells, 0b1010).unwrap();
        assert_eq!(cells.read().unwrap(), [0b1000, 0b1110, 0b0110, !0b1000]);
        if has::<usize>(device) {
            let mut cells = device.upload(&[0b1100 << 30; 4]).unwrap();
            bitwise::launch::<usize>(device, Grid::threads(1), &mut cells, 0b1010 << 30).unwrap();
            assert_eq!(
                cells.read().unwrap(),
                [0b1000 << 30, 0b1110 << 30, 0b0110 << 30, !(0b1000 << 30)]
            );
        }
    });
}

/// Cells 0 and 1 count, through workgroup memory and directly. Cell 2 takes the least, and cell 3
/// the greatest. Cell 4 starts as a NaN, which an emulated sum must not retry for ever.
#[kernel(workgroup = 64)]
fn contend<T: AtomicElement>(cells: &[Atomic<T>], x: &[T], one: T) {
    let i = local_id().x;
    let local = shared::<[Atomic<T>; 2]>();
    if i < 2 {
        local[i].store(T::default(), Relaxed);
    }
    barrier();
    local[i % 2].fetch_add(one, Relaxed);
    cells[1].fetch_add(one, Relaxed);
    cells[2].fetch_min(x[global_id().x], Relaxed);
    cells[3].fetch_max(x[global_id().x], Relaxed);
    cells[4].fetch_add(one, Relaxed);
    barrier();
    if i < 2 {
        cells[0].fetch_add(local[i].load(Relaxed), Relaxed);
    }
}

fn check_contention<T: AtomicElement + Float>(device: &Device) {
    if !has::<T>(device) {
        return;
    }
    let value = |i: usize| {
        if i % 5 == 1 {
            T::NAN
        } else {
            T::from_f32((i * 37 % 256) as f32 - 100.0)
        }
    };
    let x: Vec<_> = (0..256).map(value).collect();
    let least = x.iter().copied().reduce(T::min).unwrap();
    let greatest = x.iter().copied().reduce(T::max).unwrap();
    let mut cells = device
        .upload(&[T::ZERO, T::ZERO, T::NAN, T::NAN, T::NAN])
        .unwrap();
    contend::launch(
        device,
        Grid::threads(256),
        &mut cells,
        &device.upload(&x).unwrap(),
        T::ONE,
    )
    .unwrap();
    let cells = cells.read().unwrap();
    let all = T::from_f32(256.0);
    assert_eq!(cells[..4], [all, all, least, greatest]);
    assert!(cells[4].is_nan());
}

#[test]
fn no_update_is_lost_and_a_nan_ends_no_loop_late() {
    native_and_portable(|device| {
        check_contention::<f16>(device);
        check_contention::<f32>(device);
        check_contention::<f64>(device);
    });
}

/// A running total over workgroups, each of which waits for the one before.
#[kernel(workgroup = 32)]
fn relay(state: &[Atomic<u32>], x: &[u32], totals: &mut [u32], #[comptime] joins: bool) {
    if local_id().x == 0 {
        let turn = state[0].fetch_add(1, Relaxed) as usize;
        let own = x[turn];
        while turn > 0 && state[turn].load(Relaxed) == 0 {}
        atomic::fence(Acquire);
        totals[turn + 1] = totals[turn] + 1000 / own;
        state[turn + 1].store(1, Release);
    }
    if joins {
        barrier();
    }
}

#[test]
fn a_release_publishes_and_a_fault_ends_the_wait_for_it() {
    on_every_device(|device| {
        for (joins, third) in [(false, 1000), (false, 0), (true, 0)] {
            let mut state = device.zeros(7).unwrap();
            let mut totals = device.zeros(7).unwrap();
            let x = device.upload(&[1, 10, third, 100, 1, 1]).unwrap();
            relay::launch(
                device,
                Grid::groups([6, 1, 1]),
                &mut state,
                &x,
                &mut totals,
                joins,
            )
            .unwrap();
            match totals.read() {
                Ok(totals) if third != 0 => {
                    assert_eq!(totals, [0, 1000, 1100, 1101, 1111, 2111, 3111])
                }
                Err(Error::Fault(fault)) if third == 0 => {
                    assert!(fault.to_string().contains("1000 / own"), "{fault}")
                }
                other => panic!("{other:?}"),
            }
        }
    });
}

#[kernel(workgroup = 1)]
fn misuse(#[comptime] case: u32, cells: &[Atomic<u64>], order: Ordering) {
    match case {
        0 => _ = cells[0].load(Release),
        1 => cells[0].store(1, AcqRel),
        2 => _ = cells[0].compare_exchange(0, 1, SeqCst, Release),
        3 => atomic::fence(Relaxed),
        4 => cells[0].store(1, order),
        5 => Atomic::new(1u32).store(2, Relaxed),
        6 => shared::<Atomic<u64>>().store(1, Relaxed),
        _ => cells[0].store(1, Relaxed),
    }
}

#[test]
fn misuse_is_refused_at_its_line() {
    // Targets with 64-bit atomics only in buffers, and with none.
    let mut in_buffers = Target::vulkan();
    in_buffers.features.shared_atomics64 = false;
    let mut nowhere = Target::vulkan();
    nowhere.capabilities.clear();
    let messages = [
        "a load cannot be `Release`",
        "a store cannot be `AcqRel`",
        "a failed exchange cannot be `Release`",
        "a fence cannot be `Relaxed`",
        "an ordering must be known at compile time",
        "must be in a buffer or in workgroup memory",
        "`shared_atomics64`",
        "`Int64Atomics`",
    ];
    for (case, message) in (0..).zip(messages) {
        let target = match case {
            6 => &in_buffers,
            7 => &nowhere,
            _ => &Target::vulkan(),
        };
        let error = misuse::compile(target, case).unwrap_err().to_string();
        assert!(
            error.contains(message) && error.contains("intrinsics/atomic.rs"),
            "{error}"
        );
    }
}

#[device]
fn results(n: u32) -> [u32; 8] {
    let result = if n % 2 == 0 { Ok(n) } else { Err(n as u8) };
    [
        result.is_ok() as u32 + 2 * result.is_err_and(|e| e > 1) as u32,
        result.ok().unwrap_or(9),
        result.err().map_or(9, |e| e as u32),
        result.map(|x| x + 1).unwrap_or(0),
        result.map_err(|e| e as u32 * 3).unwrap_or_else(|e| e),
        result
            .and_then(|x| if x > 0 { Err(7) } else { Ok(8) })
            .unwrap_or_else(|e| e as u32),
        (result == Ok(2)) as u32 + 2 * (result < Err(2)) as u32,
        if let Err(3) = result { 1 } else { 0 },
    ]
}

#[test]
fn a_result_is_what_it_is_on_the_host() {
    #[kernel(workgroup = 4)]
    fn each(out: &mut [[u32; 8]]) {
        out[local_id().x] = results(local_id().x as u32);
    }

    on_every_device(|device| {
        let mut out = device.zeros(4).unwrap();
        each::launch(device, Grid::threads(4), &mut out).unwrap();
        assert_eq!(out.read().unwrap(), [0, 1, 2, 3].map(results));
    });
}

#[test]
fn lavapipe_has_what_its_preset_says() {
    let preset = Target::lavapipe();
    let is_it = |device: &Device| {
        device.info().name.starts_with("llvmpipe") && device.target().matrices == preset.matrices
    };
    let found: Vec<_> = devices().into_iter().filter(is_it).collect();
    if found.is_empty() {
        missing("the lavapipe of the preset");
    }
    for device in found {
        assert_eq!(device.target().features, preset.features);
        assert_eq!(device.target().capabilities, preset.capabilities);
    }
}

#[test]
fn snapshot_of_the_encodings() {
    let mut text = String::new();
    for mut target in [Target::vulkan(), Target::bmg()] {
        use Capability::*;
        target.capabilities.extend([
            AtomicFloat16AddEXT,
            AtomicFloat32AddEXT,
            AtomicFloat64AddEXT,
        ]);
        target.capabilities.extend([
            AtomicFloat16MinMaxEXT,
            AtomicFloat32MinMaxEXT,
            AtomicFloat64MinMaxEXT,
        ]);
        for (name, module) in [
            ("u32", in_turn::compile::<u32>(&target, false)),
            ("i64", in_turn::compile::<i64>(&target, false)),
            ("f16", in_turn::compile::<f16>(&target, false)),
            ("f32", in_turn::compile::<f32>(&target, false)),
            ("f64", in_turn::compile::<f64>(&target, false)),
            ("bitwise", bitwise::compile::<u32>(&target)),
        ] {
            let module = module.unwrap();
            validate(&module);
            text += &format!(
                "# {name} on {}\n{}",
                target.name,
                encodings(&module, &["Atomic", "MemoryBarrier"])
            );
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn intels_compiler_takes_them() {
    ocloc_on_each(|target| in_turn::compile::<u32>(target, true));
    ocloc_on_each(|target| in_turn::compile::<i64>(target, true));
    ocloc_on_each(|target| in_turn::compile::<f16>(target, true));
    ocloc_on_each(|target| in_turn::compile::<f32>(target, true));
    ocloc_on_each(bitwise::compile::<u32>);
    // `dg2` has no `f64`.
    for target in [Target::pvc(), Target::bmg()] {
        ocloc(
            &in_turn::compile::<f64>(&target, true).unwrap(),
            &target.name,
        );
    }
}
