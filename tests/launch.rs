//! Launches: their order, their arguments, and the variants that those compile.

mod booleans;
mod compound;
mod dispatch;
mod erased;
mod finding;
mod functions;
mod futures;
mod growth;
mod indirect;
mod limits;
mod pinned;
mod print;
mod recorder;
mod sizes;
mod spill;
mod streams;
mod timeline;
mod transfers;

use spirl::prelude::*;
use spirl_test_support::*;

#[kernel(workgroup = 64)]
fn add<T: spirl::Number + std::ops::Add<Output = T>>(
    #[comptime] twice: bool,
    step: T,
    x: &[T],
    y: &mut [T],
) {
    let i = global_id().x;
    if i < y.len() {
        y[i] = if twice {
            x[i] + step + step
        } else {
            x[i] + step
        };
    }
}

#[test]
fn dependent_launches_run_in_order_and_dropped_buffers_stay_alive() {
    on_every_device(|device| {
        let mut x = device.zeros::<u32>(5000).unwrap();
        for _ in 0..100 {
            let mut y = device.zeros(5000).unwrap();
            add::launch(device, Grid::threads(5000), false, 1, &x, &mut y).unwrap();
            x = y;
        }
        assert_eq!(x.read().unwrap(), [100; 5000]);
        assert_eq!(device.modules().len(), 1);
    });
}

#[test]
fn generic_arguments_and_comptime_values_each_get_their_own_module() {
    on_every_device(|device| {
        let x = device.upload(&[1u8, 2]).unwrap();
        let mut y = device.zeros(2).unwrap();
        for (twice, expected) in [(false, [11, 12]), (true, [21, 22]), (false, [11, 12])] {
            add::launch(device, Grid::threads(2), twice, 10, &x, &mut y).unwrap();
            assert_eq!(y.read().unwrap(), expected);
        }
        let mut both = device.upload(&[0.5f64, 0.0]).unwrap();
        let (first, mut second) = both.split_at_mut(1).unwrap();
        add::launch(device, Grid::threads(1), true, 0.25, &first, &mut second).unwrap();
        assert_eq!(both.read().unwrap(), [0.5, 1.0]);
        assert_eq!(device.modules().len(), 3);
    });
}

#[test]
fn empty_buffers_and_empty_grids() {
    on_every_device(|device| {
        let x = device.upload::<f32>(&[]).unwrap();
        let mut y = device.zeros(0).unwrap();
        add::launch(device, Grid::threads(0), false, 1.0, &x, &mut y).unwrap();
        add::launch(device, Grid::threads(64), false, 1.0, &x, &mut y).unwrap();
        assert_eq!(y.read().unwrap(), [0.0; 0]);
    });
}

#[test]
fn threads_share_a_device() {
    on_every_device(|device| {
        std::thread::scope(|scope| {
            for step in 0..4u64 {
                scope.spawn(move || {
                    let x = device.upload(&[1 << 40; 100]).unwrap();
                    let mut y = device.zeros(100).unwrap();
                    for _ in 0..20 {
                        add::launch(device, Grid::threads(100), false, step, &x, &mut y).unwrap();
                        assert_eq!(y.read().unwrap(), [(1 << 40) + step; 100]);
                    }
                });
            }
        });
    });
}

#[kernel(workgroup = [2, 3, 4])]
fn positions(out: &mut [[usize; 3]]) {
    let at = global_id();
    let size = workgroup_size();
    let count = workgroup_count();
    out[(at.z * count.y * size.y + at.y) * count.x * size.x + at.x] = [at.x, at.y, at.z];
}

#[test]
fn a_grid_has_three_axes() {
    on_every_device(|device| {
        let mut out = device.zeros(4 * 9 * 8).unwrap();
        positions::launch(device, Grid::threads([3, 9, 5]), &mut out).unwrap();
        let position = |i: usize| [i % 4, i / 4 % 9, i / 36];
        let expected: Vec<_> = (0..4 * 9 * 8).map(position).collect();
        assert_eq!(out.read().unwrap(), expected);
    });
}

#[kernel(workgroup = 4)]
pub fn copy_rows(x: &[f16], stride: usize, y: &mut [f16]) {
    let row = local_id().x;
    Vector::<f16, 8>::load(&x[row * stride..]).store(&mut y[row * 8..]);
}

#[test]
fn loads_are_as_wide_as_the_launch_is_aligned() {
    let x: Vec<f16> = (0..200u8).map(f16::from).collect();
    on_every_device(|device| {
        let source = device.upload(&x).unwrap();
        let mut y = device.zeros(32).unwrap();
        for (start, stride, load, count) in [
            (8, 24, "i32x4", 1),
            (0, 12, "i32x2", 2),
            (2, 16, "i32", 4),
            (0, 9, "i16", 8),
        ] {
            let rows = source.slice(start..).unwrap();
            copy_rows::launch(device, Grid::groups(1), &rows, stride, &mut y).unwrap();
            let element = |i: usize| x[start + i / 8 * stride + i % 8];
            assert_eq!(y.read().unwrap(), (0..32).map(element).collect::<Vec<_>>());
            let ir = device.modules().last().unwrap().ir().to_string();
            assert_eq!(
                ir.matches(&format!(": {load} = load")).count(),
                count,
                "{ir}"
            );
        }
    });
}

#[kernel(workgroup = 1)]
fn copy_from_listed(#[comptime] asserts: bool, x: &[f16], starts: &[u32], y: &mut [f16]) {
    let start = starts[0] as usize;
    assert!(!asserts || start.is_multiple_of(8));
    Vector::<f16, 8>::load(&x[start..]).store(y);
}

#[test]
fn an_assertion_shows_alignment() {
    let x: Vec<f16> = (0..32u8).map(f16::from).collect();
    on_every_device(|device| {
        let source = device.upload(&x).unwrap();
        let starts = device.upload(&[16]).unwrap();
        for asserts in [false, true] {
            let mut y = device.zeros(8).unwrap();
            copy_from_listed::launch(device, Grid::groups(1), asserts, &source, &starts, &mut y)
                .unwrap();
            assert_eq!(y.read().unwrap(), x[16..24]);
            let ir = device.modules().last().unwrap().ir().to_string();
            assert_eq!(ir.contains("i32x4 = load"), asserts);
        }
    });
}

#[test]
fn statistics_list_each_compiled_kernel() {
    on_every_device(|device| {
        positions::launch(device, Grid::groups(1), &mut device.zeros(24).unwrap()).unwrap();
        let [statistics] = &device.statistics().unwrap()[..] else {
            panic!("one kernel was compiled")
        };
        assert!(
            statistics.to_string().starts_with("positions: "),
            "{statistics}"
        );
        if device.info().driver.starts_with("NVIDIA") {
            assert!(
                statistics
                    .registers
                    .is_some_and(|count| (1..256).contains(&count)),
                "{:?}",
                statistics.all
            );
            assert_eq!(statistics.spill_bytes, Some(0), "{:?}", statistics.all);
        }
    });
}
