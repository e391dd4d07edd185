//! `Matrix` gives the same product natively, tiled and emulated, in every layout and at any
//! alignment.

use spirl::{Accumulates, MatrixElement, MatrixPath, MatrixScope, prelude::*};

use self::Order::{ByColumns, ByRows};
use super::{Exact, values};
use spirl_test_support::*;

/// Where a tile lies in its buffer.
#[derive(DeviceType, Clone, Copy, Debug)]
struct Placement {
    start: usize,
    /// The elements between the end of one line and the start of the next.
    padding: usize,
}

impl Placement {
    fn starting_at(self, start: usize) -> Self {
        Self { start, ..self }
    }

    fn padded_by(self, padding: usize) -> Self {
        Self { padding, ..self }
    }
}

/// How all three matrices lie in memory.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    ByRows,
    ByColumns,
}

/// `c = a * b + fill`. With `transposed`, all three are column-major.
#[kernel(subgroups = if Scope::IS_WORKGROUP { 4 } else { 1 })]
fn multiply<
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B>,
    const M: usize,
    const N: usize,
    const K: usize,
    Scope: MatrixScope,
>(
    #[comptime] transposed: bool,
    a: &[A],
    b: &[B],
    c: &mut [S],
    fill: S,
    Placement { start, padding }: Placement,
) {
    let sum = Matrix::<S, MatAcc, M, N, Scope>::fill(fill);
    if transposed {
        let x = Matrix::<A, MatA, M, K, Scope>::load(&a[start..], ColMajor(M + padding));
        x.mul_add(Matrix::load(&b[start..], ColMajor(K + padding)), sum)
            .store(&mut c[start..], ColMajor(M + padding));
    } else {
        let x = Matrix::<A, MatA, M, K, Scope>::load(&a[start..], RowMajor(K + padding));
        x.mul_add(Matrix::load(&b[start..], RowMajor(N + padding)), sum)
            .store(&mut c[start..], RowMajor(N + padding));
    }
}

fn check<
    A: Exact,
    B: Exact,
    S: Exact + Accumulates<A, B>,
    const M: usize,
    const N: usize,
    const K: usize,
>(
    device: &Device,
    order: Order,
    placement: Placement,
) -> MatrixPath {
    check_in::<A, B, S, M, N, K, Subgroup>(device, order, placement)
}

/// Checks one product, and returns how the module computed it.
fn check_in<
    A: Exact,
    B: Exact,
    S: Exact + Accumulates<A, B>,
    const M: usize,
    const N: usize,
    const K: usize,
    Scope: MatrixScope,
>(
    device: &Device,
    order: Order,
    placement: Placement,
) -> MatrixPath {
    let Placement { start, padding } = placement;
    let transposed = order == ByColumns;
    let at = |[rows, columns]: [usize; 2], row: usize, column: usize| match order {
        ByRows => start + row * (columns + padding) + column,
        ByColumns => start + column * (rows + padding) + row,
    };
    let len = |[rows, columns]: [usize; 2]| at([rows, columns], rows - 1, columns - 1) + 1;
    let mut random = fastrand::Rng::with_seed(7);
    let a: Vec<A> = (0..len([M, K]))
        .map(|_| A::of(random.i32(-4..=4)))
        .collect();
    let b: Vec<B> = (0..len([K, N]))
        .map(|_| B::of(random.i32(-4..=4)))
        .collect();
    // The padding must keep the 99 that it starts with.
    let mut expected = vec![99.0; len([M, N])];
    let sums = product(
        [M, N, K],
        |i, p| a[at([M, K], i, p)].value(),
        |p, j| b[at([K, N], p, j)].value(),
    );
    for (index, sum) in sums.iter().enumerate() {
        expected[at([M, N], index / N, index % N)] = sum + 3.0;
    }

    let a = device.upload(&a).unwrap();
    let b = device.upload(&b).unwrap();
    let mut c = device.upload(&vec![S::of(99); expected.len()]).unwrap();
    multiply::launch::<A, B, S, M, N, K, Scope>(
        device,
        Grid::groups(1),
        transposed,
        &a,
        &b,
        &mut c,
        S::of(3),
        placement,
    )
    .unwrap();
    let what = format!(
        "{:?} {M}x{N}x{K}, transposed: {transposed}, {placement:?}",
        (A::COMPONENT, B::COMPONENT, S::COMPONENT)
    );
    assert_close(values(&c), &expected, 0.0, &what);
    device.modules().last().unwrap().matrix_path().unwrap()
}

const DENSE: Placement = Placement {
    start: 0,
    padding: 0,
};

fn with_presets() -> impl Iterator<Item = Device> {
    devices()
        .into_iter()
        .chain([Target::lavapipe(), Target::vulkan()].map(Device::simulator))
}

#[test]
fn every_element_type() {
    on(with_presets(), |device| {
        check::<f16, f16, f32, 16, 16, 16>(device, ByRows, DENSE);
        check::<f16, f16, f16, 16, 8, 8>(device, ByColumns, DENSE);
        check::<bf16, bf16, f32, 16, 16, 16>(device, ByRows, DENSE);
        check::<f32, f32, f32, 8, 8, 4>(device, ByColumns, DENSE);
        check::<i8, i8, i32, 16, 8, 32>(device, ByRows, DENSE);
        check::<u8, u8, u32, 16, 8, 32>(device, ByColumns, DENSE);
        check::<i8, u8, i32, 16, 8, 32>(device, ByRows, DENSE);
        check::<u8, i8, i32, 4, 4, 8>(device, ByRows, DENSE);
        check::<tf32, tf32, f32, 8, 16, 8>(device, ByRows, DENSE);
    });
    on([Device::simulator(Target::bmg())], |device| {
        assert_eq!(
            check::<tf32, tf32, f32, 8, 16, 8>(device, ByColumns, DENSE),
            MatrixPath::Native
        );
        assert_eq!(
            check::<u8, i8, i32, 8, 16, 32>(device, ByRows, DENSE),
            MatrixPath::Native
        );
    });
}

#[test]
fn a_whole_workgroup_multiplies() {
    on(with_presets(), |device| {
        let path = check_in::<f16, f16, f32, 32, 32, 16, Workgroup>(device, ByRows, DENSE);
        assert_eq!(
            path == MatrixPath::Native,
            !device.target().workgroup_matrices.is_empty()
        );
        check_in::<i8, i8, i32, 32, 16, 32, Workgroup>(
            device,
            ByColumns,
            DENSE.starting_at(1).padded_by(3),
        );
        check_in::<f32, f32, f32, 5, 7, 3, Workgroup>(device, ByColumns, DENSE);
    });
}

#[test]
fn doubles_and_bf16_accumulators_are_emulated() {
    on_every_device(|device| {
        check::<bf16, bf16, bf16, 8, 8, 8>(device, ByRows, DENSE);
        if device.target().features.float64 {
            check::<f64, f64, f64, 8, 8, 4>(device, ByColumns, DENSE);
            check_in::<f64, f64, f64, 16, 32, 8, Workgroup>(device, ByRows, DENSE);
        }
    });
}

#[test]
fn a_driver_that_compiles_slowly_gets_loops() {
    on_every_device(|device| {
        check::<f16, f16, f32, 32, 64, 32>(device, ByRows, DENSE);
        check::<f32, f32, f32, 30, 40, 20>(device, ByColumns, DENSE);
    });
    let target = Target::lavapipe();
    let tiled = multiply::compile::<f16, f16, f32, 32, 64, 32, Subgroup>(&target, false);
    assert_eq!(
        tiled
            .unwrap()
            .ir()
            .to_string()
            .matches("matrix.mul_add")
            .count(),
        1
    );
}

#[test]
fn the_path_follows_the_shape() {
    on([Device::simulator(Target::h100())], |device| {
        assert_eq!(
            check::<f16, f16, f32, 16, 8, 16>(device, ByRows, DENSE),
            MatrixPath::Native
        );
        assert_eq!(
            check::<f16, f16, f32, 32, 24, 48>(device, ByColumns, DENSE),
            MatrixPath::Tiled
        );
        assert_eq!(
            check::<f16, f16, f32, 8, 8, 8>(device, ByRows, DENSE),
            MatrixPath::Emulated
        );
    });
    on_every_device(|device| {
        check::<f16, f16, f32, 32, 24, 16>(device, ByRows, DENSE);
    });
}

#[test]
fn odd_shapes_at_every_width() {
    let simulators =
        [4, 8, 16, 64, 128].map(|lanes| simulator(|target| target.subgroup_size = lanes));
    on(devices().into_iter().chain(simulators), |device| {
        check::<f32, f32, f32, 1, 1, 1>(device, ByRows, DENSE);
        check::<f32, f32, f32, 3, 5, 7>(device, ByColumns, DENSE);
        check::<f16, f16, f32, 2, 37, 3>(device, ByRows, DENSE.starting_at(1).padded_by(2));
        check::<i8, i8, i32, 41, 2, 5>(device, ByRows, DENSE);
    });
}

#[test]
fn unaligned_tiles() {
    on(with_presets(), |device| {
        check::<f16, f16, f32, 16, 16, 16>(device, ByRows, DENSE.padded_by(1));
        check::<f16, f16, f32, 16, 16, 16>(device, ByColumns, DENSE.starting_at(3).padded_by(8));
        check::<i8, i8, i32, 16, 8, 32>(device, ByRows, DENSE.starting_at(8).padded_by(4));
    });
}

/// Each subgroup fills a tile of workgroup memory, at a pitch that is not a multiple of 16 bytes,
/// and only the odd ones go on to use it.
#[kernel(subgroups = 4)]
fn through_workgroup_memory(out: &mut [f16]) {
    let tile = &mut shared::<[[f32; 16 * 17]; 4]>()[subgroup::id()];
    if subgroup::id() % 2 == 1 {
        for i in (subgroup::lane()..16 * 17).step_by(subgroup::size()) {
            tile[i] = (i + subgroup::id()) as f32;
        }
        subgroup::barrier();
        let loaded = Matrix::<f32, MatAcc, 16, 16>::load(tile, RowMajor(17));
        loaded
            .cast::<f16>()
            .store(&mut out[subgroup::id() / 2 * 256..], ColMajor(16));
    }
}

#[test]
fn subgroups_work_apart() {
    let expected: Vec<f64> = (0..512)
        .map(|i| f64::from(i % 16 * 17 + i / 16 % 16 + i / 256 * 2 + 1))
        .collect();
    on(with_presets(), |device| {
        let mut out = device.zeros(512).unwrap();
        through_workgroup_memory::launch(device, Grid::groups(1), &mut out).unwrap();
        assert_close(
            out.read().unwrap().into_iter().map(f64::from),
            &expected,
            0.0,
            "tiles",
        );
    });
}

#[test]
#[should_panic(expected = "Device::open(\"sim\")")]
fn a_collective_on_the_host_points_to_the_simulator() {
    Matrix::<f32, MatAcc, 16, 16>::zero();
}
