//! Tiles go through two-dimensional blocks wherever their matrix is a surface, and another way
//! wherever it is not. The simulator reports any block that breaks the extension's restrictions.

use spirl::{Accumulates, MatrixElement, prelude::*};
use spirl_test_support::*;

use super::{FromByte, HALF, SIGNED, assert_exact, last};
use crate::tensors::samples::{attention, matmul};

/// Where a row-major matrix lies in its slice.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Lying {
    start: usize,
    stride: usize,
    size: [usize; 2],
}

/// Adds up `a * b` in steps of 32, from a corner of `a` that is `above` rows over its first. With
/// `is_b_transposed`, the rows of `b` are the columns of the factor.
#[kernel(subgroups = 4)]
fn clipped<T: MatrixElement, S: Accumulates<T, T>>(
    #[comptime] is_b_transposed: bool,
    a: &[T],
    b: &[T],
    c: &mut [S],
    [left, right]: [Lying; 2],
    above: usize,
) {
    let a = &a[left.start..];
    let b = &b[right.start..];
    let mut sums = Tile::<S, 32, 32>::zero();
    for p in (0..left.size[1]).step_by(32) {
        let corner = [0usize.wrapping_sub(above), p];
        let x = Tile::<T, 32, 32>::load_clipped(a, RowMajor(left.stride), left.size, corner);
        let y = if is_b_transposed {
            let size = [right.size[1], right.size[0]];
            Tile::<T, 32, 32>::load_clipped(b, ColMajor(right.stride), size, [p, 0])
        } else {
            Tile::<T, 32, 32>::load_clipped(b, RowMajor(right.stride), right.size, [p, 0])
        };
        sums = x.mul_add(y, sums);
    }
    sums.store(c, RowMajor(32));
}

/// One launch of [`clipped`]. Its lengths count units of 16 bytes.
#[derive(Clone, Copy, Debug)]
struct Case {
    start: usize,
    depth: usize,
    above: usize,
    /// Whether both matrices are surfaces.
    is_direct: bool,
}

const DIRECT: Case = Case {
    start: 4,
    depth: 9,
    above: 0,
    is_direct: true,
};
const STAGED: Case = Case {
    is_direct: false,
    ..DIRECT
};

/// The last three each break one restriction.
const CASES: [Case; 5] = [
    DIRECT,
    Case { depth: 4, ..DIRECT },
    Case { depth: 3, ..STAGED },
    Case { start: 1, ..STAGED },
    Case { above: 3, ..STAGED },
];

fn check<T, S>(device: &Device, is_b_transposed: bool, element: FromByte<T>)
where
    T: MatrixElement,
    S: Accumulates<T, T> + Into<f64>,
{
    const ROWS: usize = 27;
    let unit = 16 / size_of::<T>();
    let mut random = fastrand::Rng::with_seed(11);
    let (data, exact): (Vec<_>, Vec<_>) = (0..32 << 10).map(|_| element(random.u8(..))).unzip();
    let data = device.upload(&data).unwrap();
    for case in CASES {
        let depth = case.depth * unit;
        let left = Lying {
            start: case.start * unit,
            stride: depth + unit,
            size: [ROWS, depth],
        };
        let right = Lying {
            start: 0,
            stride: 10 * unit,
            size: match is_b_transposed {
                true => [ROWS, depth],
                false => [depth, 4 * unit],
            },
        };
        let at = |matrix: Lying, row: usize, column: usize| {
            let is_inside = row < matrix.size[0] && column < matrix.size[1];
            match is_inside {
                true => exact[matrix.start + row * matrix.stride + column],
                false => 0.0,
            }
        };
        let expected = product(
            [32, 32, depth],
            |i, p| at(left, i.wrapping_sub(case.above), p),
            |p, j| match is_b_transposed {
                true => at(right, j, p),
                false => at(right, p, j),
            },
        );
        let mut c = device.zeros::<S>(32 * 32).unwrap();
        let launch = || {
            let grid = Grid::groups(1);
            let factors = [left, right];
            clipped::launch(
                device,
                grid,
                is_b_transposed,
                &data,
                &data,
                &mut c,
                factors,
                case.above,
            )
        };
        let profile = device.profile(launch).unwrap();
        assert_exact(&c, &expected, &format!("{case:?}"));
        assert!(last(device).disassemble().contains("Subgroup2DBlockLoad"));
        let is_staged = profile.lines().any(|line| line.bank_passes > 0);
        assert_eq!(is_staged, !case.is_direct, "{case:?}");
    }
}

#[test]
fn only_a_matrix_that_is_no_surface_is_staged() {
    on([Device::simulator(Target::bmg())], |device| {
        for is_b_transposed in [false, true] {
            check::<_, f32>(device, is_b_transposed, HALF);
            check::<_, i32>(device, is_b_transposed, SIGNED);
        }
    });
}

/// A tile with no edges, and a subgroup's matrix, which each make up a surface around themselves.
#[kernel(subgroups = 2)]
fn whole(x: &[f16], c: &mut [f32], start: usize, stride: usize) {
    let x = &x[start..];
    let left = Tile::<f16, 16, 32>::load(x, RowMajor(stride));
    let right = Tile::<f16, 32, 16>::load(x, ColMajor(stride));
    let sums = left.mul_add(right, Tile::<f32, 16, 16>::zero());
    sums.store(&mut c[start..], RowMajor(stride));
    if subgroup::id() == 0 {
        Matrix::<f16, MatA, 16, 32>::prefetch(x, RowMajor(stride));
        let left = Matrix::<f16, MatA, 16, 32>::load(x, RowMajor(stride));
        let right = Matrix::<f16, MatB, 32, 16>::load(x, ColMajor(stride));
        let sums = left.mul_add(right, Matrix::<f32, MatAcc, 16, 16>::zero());
        sums.store(&mut c[start + 16..], RowMajor(stride));
    }
}

#[test]
fn a_surface_is_made_up_at_any_start_and_stride() {
    const LEN: usize = 16 * 80;
    let mut random = fastrand::Rng::with_seed(13);
    let (x, exact): (Vec<_>, Vec<_>) = (0..LEN).map(|_| HALF(random.u8(..))).unzip();
    on([Device::simulator(Target::bmg())], |device| {
        let x = device.upload(&x).unwrap();
        for start in [0, 1, 8, 16, 24, 32] {
            for stride in [32, 33, 40, 48, 56, 64] {
                let mut c = device.zeros(LEN).unwrap();
                whole::launch(device, Grid::groups(1), &x, &mut c, start, stride).unwrap();
                let at = |line: usize, p: usize| exact[start + line * stride + p];
                let sums = product([16, 16, 32], at, |p, j| at(j, p));
                let mut expected = vec![0.0; LEN];
                for (row, sums) in sums.chunks(16).enumerate() {
                    expected[start + row * stride..][..32].copy_from_slice(&sums.repeat(2));
                }
                assert_exact(&c, &expected, &format!("from {start} by {stride}"));
            }
        }
    });
}

/// Its sides are whole blocks of neither factor nor of the result. A result of 24 columns is too
/// narrow for a surface.
#[test]
fn the_example_matmul_is_clipped_by_blocks() {
    on([Device::simulator(Target::bmg())], |device| {
        for columns in [24, 136] {
            matmul::run(device, [21, columns, 72], 0).unwrap();
        }
        assert!(last(device).disassemble().contains("Subgroup2DBlockStore"));
    });
}

/// Heads of 16 are too narrow for a surface.
#[test]
fn the_example_attention_is_right_in_columns() {
    on(
        [Target::dg2(), Target::bmg()].map(Device::simulator),
        |device| {
            attention::run::<32>(device, [1, 1, 70], true, 0).unwrap();
        },
    );
    on([Device::simulator(Target::bmg())], |device| {
        attention::run::<16>(device, [1, 1, 40], false, 0).unwrap();
    });
}

/// Queries this wide are parked, and keys that start 16 bytes into a buffer are no surface.
#[test]
fn parked_queries_meet_staged_keys() {
    const HEAD: usize = 128;
    const SHAPE: [usize; 4] = [1, 1, 21, HEAD];
    let len = SHAPE.iter().product();
    let numbers: Vec<_> = random(17, len).into_iter().map(f16::from_f32).collect();
    on([Device::simulator(Target::bmg())], |device| {
        let [direct, staged] = [0, 8].map(|start| {
            let padded = [&vec![f16::NAN; start][..], &numbers].concat();
            let input = device.upload(&padded).unwrap();
            let input = input.slice(start..).unwrap();
            let x = input.tensor(SHAPE).unwrap();
            let mut output = device.zeros(len).unwrap();
            let parts = output.tensor_mut(SHAPE).unwrap();
            attention::attention::launch::<HEAD>(device, false, x, x, x, parts).unwrap();
            output.read().unwrap()
        });
        // `gpus::presets` compares the direct way with the host.
        assert_eq!(staged, direct);
    });
}
