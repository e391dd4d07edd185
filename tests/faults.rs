//! Where Rust would panic, a launch gives an `Err` that names the line, harms no memory, and ends.

mod spoiling;
mod votes;

use spirl::{Error, FaultKind, prelude::*};
use spirl_test_support::*;

use crate::examples::tile_gemm;

/// Asserts that the device has a fault of this kind, on the source line that holds `text`.
#[track_caller]
fn assert_fault(device: &Device, kind: FaultKind, text: &str) -> String {
    let Err(Error::Fault(fault)) = device.sync() else {
        panic!("no fault was reported for `{text}`")
    };
    let message = fault.to_string();
    let sources = [
        ("faults", include_str!("faults.rs")),
        ("examples", include_str!("examples.rs")),
    ];
    let place = sources.iter().find_map(|(file, source)| {
        let line = source
            .lines()
            .position(|line| line.contains(text) && !line.contains(&format!("{text}\"")))?;
        Some(format!("--> tests/{file}.rs:{}:", line + 1))
    });
    assert!(
        fault.kind() == kind && message.contains(&place.unwrap()) && message.contains(text),
        "{message}"
    );
    message
}

#[device]
fn misbehave(case: u32, x: &[i32], n: usize) -> i32 {
    match case {
        0 => x[n],
        1 => x[1..n].len() as i32,
        2 => 7 / x[0],
        3 => x[1] % x[2],
        4 => [1, 2, 3][n],
        5 => x.get(n).copied().unwrap(),
        6 => Vector::<i32, 4>::load(&x[n - 4..]).to_array()[0],
        7 => {
            assert!(n < 3, "n is too large");
            1
        }
        8 => {
            assert_eq!(x[0], x[1]);
            1
        }
        9 => (0..9).step_by(x[0] as usize).count() as i32,
        10 => panic!("case {case}"),
        11 => x[0].clamp(x[2], x[1]),
        12 => 1,
        _ => unreachable!(),
    }
}

/// With `waits`, the kernel has a collective, and so must poison an invocation where it could
/// otherwise end it.
#[kernel(workgroup = 64)]
fn one_misbehaves(#[comptime] waits: bool, case: u32, x: &[i32], n: usize, out: &mut [i32]) {
    let i = local_id().x;
    out[i] = 1;
    let value = if i == 37 { misbehave(case, x, n) } else { 1 };
    if waits {
        barrier();
    }
    out[i] = value + 1;
    // SAFETY: `out` has 128 elements.
    #[allow(unsafe_code)]
    unsafe {
        *out.get_unchecked_mut(64 + i) = 2;
    }
}

#[test]
fn each_kind_of_fault_names_its_line_and_stops_the_invocation() {
    use FaultKind::*;
    let cases = [
        (0, OutOfBounds, "0 => x[n]"),
        (1, OutOfBounds, "1 => x[1..n]"),
        (2, DivisionByZero, "7 / x[0]"),
        (3, Overflow, "x[1] % x[2]"),
        (4, OutOfBounds, "[1, 2, 3][n]"),
        (5, Panic, ".copied().unwrap()"),
        (6, OutOfBounds, "load(&x[n - 4..])"),
        (7, Panic, "assert!(n < 3"),
        (8, Panic, "assert_eq!(x[0], x[1])"),
        (9, Panic, "(0..9).step_by"),
        (10, Panic, "10 => panic!"),
        (11, Panic, "x[0].clamp"),
        (13, Panic, "_ => unreachable!"),
    ];
    on_every_device(|device| {
        let x = device.upload(&[0, i32::MIN, -1]).unwrap();
        for waits in [false, true] {
            for (case, kind, text) in cases {
                let mut out = device.zeros(128).unwrap();
                one_misbehaves::launch(device, Grid::groups(1), waits, case, &x, 4, &mut out)
                    .unwrap();
                assert!(assert_fault(device, kind, text).contains("called from `one_misbehaves`"));
                let expected: Vec<i32> = (0..128)
                    .map(|i| if i % 64 == 37 { i32::from(i < 64) } else { 2 })
                    .collect();
                assert_eq!(out.read_despite_faults().unwrap(), expected, "{text}");
            }
            let mut out = device.zeros(128).unwrap();
            one_misbehaves::launch(device, Grid::groups(1), waits, 12, &x, 4, &mut out).unwrap();
            assert_eq!(out.read().unwrap(), [2; 128]);
        }
    });
}

#[kernel(workgroup = 64)]
fn fill_past_the_end(out: &mut [u32]) {
    out[global_id().x] = 1;
}

#[test]
fn a_view_is_a_boundary_and_the_fault_comes_from_read() {
    on_every_device(|device| {
        let mut buffer = device.zeros::<u32>(64).unwrap();
        let mut view = buffer.slice_mut(3..40).unwrap();
        fill_past_the_end::launch(device, Grid::threads(64), &mut view).unwrap();
        let message = buffer.read().unwrap_err().to_string();
        assert!(
            message.starts_with("index out of bounds")
                && message.contains("out[global_id().x] = 1;"),
            "{message}"
        );
        assert_eq!(buffer.slice(40..).unwrap().read().unwrap(), [0; 24]);
        assert_eq!(
            buffer.read_despite_faults().unwrap(),
            (0..64)
                .map(|i| u32::from((3..40).contains(&i)))
                .collect::<Vec<_>>()
        );
    });
}

/// Loops that only a fault can end, and branches that a poisoned invocation would take alone.
#[kernel(subgroups = 2)]
fn runaway(#[comptime] case: u32, x: &[u32], trips: usize, out: &mut [f32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>();
    match case {
        0 => {
            let mut at = i;
            while x[at] != 77 {
                at += 1;
            }
            barrier();
        }
        1 => {
            for trip in 0..trips {
                tile[i] = x[trip + i];
                barrier();
            }
        }
        2 => {
            tile[i] = x[i * 1000];
            for _ in 0..x[1] {
                barrier();
            }
        }
        3 => {
            let mut sum = Matrix::<f32, MatAcc, 16, 16>::zero();
            for trip in 0..trips {
                let a = Matrix::<f16, MatA, 16, 16>::zero();
                let b = Matrix::<f16, MatB, 16, 16>::zero();
                sum = a.mul_add(b, sum);
                tile[i] = x[trip * subgroup::lane()];
            }
            sum.store(&mut out[subgroup::id() * 256..], RowMajor(16));
            barrier();
        }
        _ => {
            let mut local = [0; 4];
            local[i] = tile[x[2] as usize + i * 64] / x[0];
            loop {
                barrier();
                if x[3 + local[x[1] as usize] as usize % 2] != 0 {
                    break;
                }
            }
        }
    }
}

#[test]
fn loops_end_after_a_fault_and_no_barrier_is_split() {
    let texts = [
        "while x[at] != 77",
        "x[trip + i]",
        "x[i * 1000]",
        "x[trip * subgroup::lane()]",
        "local[i] = tile[",
    ];
    on_every_device(|device| {
        let x = device.upload(&[2u32; 300]).unwrap();
        for (text, case) in texts.into_iter().zip(0..) {
            let mut out = device.zeros(512).unwrap();
            runaway::launch(device, Grid::groups(1), case, &x, 1 << 60, &mut out).unwrap();
            assert_fault(device, FaultKind::OutOfBounds, text);
        }
    });
}

#[test]
fn a_tile_that_leaves_its_slice_is_a_fault() {
    let mut all = devices();
    all.push(Device::simulator(Target::vulkan()));
    on(all, |device| {
        let whole = device.zeros::<f16>(256).unwrap();
        let short = device.zeros::<f16>(255).unwrap();
        let mut c = device.upload(&[5.0f32; 256]).unwrap();
        tile_gemm::launch(device, Grid::groups(1), &whole, &short, &mut c, 16, 16).unwrap();
        assert_fault(device, FaultKind::OutOfBounds, "load(&b[p * n + col..]");
        let mut short_c = c.slice_mut(..255).unwrap();
        tile_gemm::launch(
            device,
            Grid::groups(1),
            &whole,
            &whole,
            &mut short_c,
            16,
            16,
        )
        .unwrap();
        assert_fault(device, FaultKind::OutOfBounds, "acc.store(");
        tile_gemm::launch(device, Grid::groups(1), &whole, &whole, &mut c, 16, 1 << 62).unwrap();
        assert_fault(device, FaultKind::OutOfBounds, "load(&a[row * k + p..]");
        tile_gemm::launch(device, Grid::groups(1), &whole, &whole, &mut c, 8, 16).unwrap();
        assert_fault(device, FaultKind::Panic, "acc.store(");
        assert_eq!(c.read_despite_faults().unwrap(), [5.0; 256]);
    });
}

/// Invocations part ways by their data after the last barrier, and inside a branch that holds none.
#[kernel(workgroup = 64)]
fn diverges_lawfully(x: &[u32], out: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 64]>();
    tile[i] = x[i];
    if i < 9 && x[i] == 1000 {
        return;
    }
    for _ in 0..x[3] {
        barrier();
    }
    if tile[63 - i] % 2 == 0 {
        return;
    }
    out[i] = tile[63 - i];
}

#[test]
fn votes_leave_a_sound_kernel_alone() {
    on_every_device(|device| {
        let x = device.upload(&(0..64).collect::<Vec<u32>>()).unwrap();
        let mut out = device.zeros(64).unwrap();
        diverges_lawfully::launch(device, Grid::groups(1), &x, &mut out).unwrap();
        assert_eq!(
            out.read().unwrap(),
            (0..64).rev().map(|x| x % 2 * x).collect::<Vec<u32>>()
        );
    });
}

#[kernel(workgroup = 64)]
fn provably_inside(out: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[[u32; 8]; 8]>();
    tile[i / 8][i % 8] = [3, 1, 4, 1][i & 3];
    barrier();
    for j in 0..out.len() {
        if j % 64 == i {
            out[j] = tile.as_flattened()[63 - i] / (i as u32 + 1);
        }
    }
}

#[test]
fn checks_that_cannot_fail_are_dropped() {
    let ir = provably_inside::compile(&Target::vulkan())
        .unwrap()
        .ir()
        .to_string();
    assert!(!ir.contains("report") && ir.contains("store p0"), "{ir}");
    let checked = fill_past_the_end::compile(&Target::vulkan()).unwrap();
    assert!(checked.ir().to_string().contains("report"));
}
