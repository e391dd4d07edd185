//! How factors reach workgroup memory: from any address, past any edge, and ahead of their trip.

use spirl::prelude::*;
use spirl_test_support::*;

use super::{Exact, small, values};

/// Where two factors lie, each at the very end of its slice.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Factors {
    /// The elements before each.
    skipped: usize,
    stride: usize,
    /// Each has this many lines, of this length.
    size: [usize; 2],
    /// Where the first trip starts in a line.
    first: isize,
}

/// Multiplies a matrix of up to 32 rows by the transpose of another.
#[kernel(subgroups = 2)]
fn gram<T: spirl::MatrixElement, S: spirl::Accumulates<T, T>>(
    a: &[T],
    b: &[T],
    c: &mut [S],
    factors: Factors,
) {
    let layout = RowMajor(factors.stride);
    let mut sums = Tile::<S, 32, 32>::zero();
    let mut p = factors.first;
    while p < factors.size[1] as isize + 1 {
        let load = |data: &[T]| {
            Tile::<T, 32, 32>::load_clipped(&data[factors.skipped..], layout, factors.size, [0, p])
        };
        sums = load(a).mul_add(load(b).transpose(), sums);
        p += 32;
    }
    sums.store(c, RowMajor(32));
}

fn check_gram<T: Exact, S: Exact + spirl::Accumulates<T, T>>(device: &Device, factors: Factors) {
    let [lines, line_len] = factors.size;
    let len = factors.skipped + (lines - 1) * factors.stride + line_len;
    // The slices start one element into their buffers, or none.
    let lead = factors.skipped % 2;
    let [a, b] = [1, 2].map(|seed| small::<T>(seed, lead + len));
    let at = |x: &[T], line: usize, p: usize| match line < lines {
        true => x[lead + factors.skipped + line * factors.stride + p].value(),
        false => 0.0,
    };
    let expected = product([32, 32, line_len], |i, p| at(&a, i, p), |p, j| at(&b, j, p));
    let [a, b] = [a, b].map(|x| device.upload(&x).unwrap());
    let [a, b] = [&a, &b].map(|x| x.slice(lead..).unwrap());
    let mut c = device.zeros(32 * 32).unwrap();
    gram::launch::<T, S>(device, Grid::groups(1), &a, &b, &mut c, factors).unwrap();
    assert_close(values(&c), &expected, 0.0, &format!("{factors:?}"));
}

#[test]
fn a_fetch_stays_in_its_slice_and_takes_nothing_from_between_the_lines() {
    let cases = [
        (1, 139, [32, 131], 0),
        (1, 131, [19, 131], -5),
        (11, 101, [32, 70], -37),
        (0, 96, [20, 72], -8),
        (64, 8, [1, 0], 0),
        (0, 3, [2, 3], 0),
        (0, 8, [1, 0], 0),
    ];
    on_every_device(|device| {
        for (skipped, stride, size, first) in cases {
            let factors = Factors {
                skipped,
                stride,
                size,
                first,
            };
            check_gram::<f16, f32>(device, factors);
            // A CPU's driver takes long over each, and fetches nothing ahead.
            if device.info().kind == spirl::DeviceKind::Cpu {
                break;
            }
            check_gram::<i8, i32>(device, factors);
            check_gram::<f32, f32>(device, factors);
        }
    });
}

/// `x` is too short for its matrix. `progress` counts the trips that get as far as that load.
#[kernel(subgroups = 1)]
fn too_short(
    #[comptime] counts: bool,
    trips: usize,
    x: &[f16],
    progress: &mut [u32],
    y: &mut [f32],
) {
    let mut sums = Tile::<f32, 16, 16>::zero();
    for trip in 0..trips {
        if counts && local_id().x == 0 {
            progress[0] += 1;
        }
        let size = [x.len(), 16];
        let factor = Tile::<f16, 16, 16>::load_clipped(x, RowMajor(16), size, [trip * 16, 0]);
        sums = factor.mul_add(factor, sums);
    }
    sums.store(y, RowMajor(16));
}

#[test]
fn a_check_that_every_trip_makes_faults_only_when_it_is_reached() {
    let device = Device::simulator(Target::simulator());
    let x = device.zeros::<f16>(100).unwrap();
    for (counts, trips) in [(false, 0), (false, 3), (true, 3)] {
        let mut progress = device.zeros(1).unwrap();
        let mut y = device.zeros(256).unwrap();
        let grid = Grid::groups(1);
        too_short::launch(&device, grid, counts, trips, &x, &mut progress, &mut y).unwrap();
        match device.sync() {
            Ok(()) => assert_eq!(trips, 0),
            Err(error) => assert!(trips > 0 && error.to_string().contains("leaves its slice")),
        }
        assert_eq!(progress.read_despite_faults().unwrap(), [u32::from(counts)]);
    }
}

#[kernel(workgroup = 256)]
fn square(x: &[f16], y: &mut [f16], side: usize) {
    let size = [side, side];
    let factor = Tile::<f16, 128, 16>::load_clipped(x, RowMajor(side), size, [0, 0]);
    let sums = factor.mul_add(factor.transpose(), Tile::<f32, 128, 128>::zero());
    sums.cast().store_clipped(y, RowMajor(side), size, [0, 0]);
}

#[test]
fn subgroups_that_are_too_many_for_a_patch_each_do_without() {
    let x = small::<f16>(3, 9 * 9);
    let at = |line: usize, p: usize| x[line * 9 + p].value();
    let expected = product([9; 3], at, |p, j| at(j, p));
    on([simulator(|target| target.subgroup_size = 4)], |device| {
        let x = device.upload(&x).unwrap();
        let mut y = device.zeros(9 * 9).unwrap();
        square::launch(device, Grid::groups(1), &x, &mut y, 9).unwrap();
        assert_close(values(&y), &expected, 0.0, "square");
    });
}
