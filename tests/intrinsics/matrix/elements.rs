//! Shares, maps, conversions, transposes and reductions.

use spirl::{MatrixElement, MatrixRole, MatrixScope, combine::*, prelude::*};

use super::{Exact, in_every_form, in_quick_forms, small, values};
use spirl_test_support::*;

/// Stores three matrices: a map with coordinates, each element by its holder, and the first of each
/// share replaced.
#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
pub fn shares<
    T: MatrixElement,
    Role: MatrixRole,
    const R: usize,
    const C: usize,
    S: MatrixScope,
>(
    x: &[T],
    y: &[T],
    out: &mut [T],
    firsts: &mut [u32],
    first: usize,
) {
    let mut matrix = Matrix::<T, Role, R, C, S>::load(x, RowMajor(C));
    matrix
        .map_indexed(|row, column, own| {
            if row > column {
                own
            } else {
                y[row * C + column]
            }
        })
        .store(out, RowMajor(C));
    for index in 0..Matrix::<T, Role, R, C, S>::share_len() {
        let coordinates = Matrix::<T, Role, R, C, S>::coordinates(index);
        let element = matrix.get(index);
        if let Some((row, column)) = coordinates {
            out[(R + row) * C + column] = element;
            firsts[row * C + column] = u32::from(index == first);
        }
    }
    matrix.set(first, y[0]);
    matrix.store(&mut out[2 * R * C..], RowMajor(C));
}

fn check_shares<T: Exact, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>(
    device: &Device,
) {
    let x = small::<T>(1, R * C);
    let y = small::<T>(2, R * C);
    let mut out = device.zeros(3 * R * C).unwrap();
    let mut firsts = device.upload(&vec![2; R * C]).unwrap();
    shares::launch::<T, Role, R, C, S>(
        device,
        Grid::groups(1),
        &device.upload(&x).unwrap(),
        &device.upload(&y).unwrap(),
        &mut out,
        &mut firsts,
        0,
    )
    .unwrap();
    let firsts = firsts.read().unwrap();
    let holders = device.modules().last().unwrap().workgroup_size()[0];
    assert_eq!(
        firsts.iter().sum::<u32>(),
        holders.min((R * C) as u32),
        "each holder has one first element"
    );
    let mapped = (0..R * C).map(|at| if at / C > at % C { x[at] } else { y[at] });
    let replaced = (0..R * C).map(|at| if firsts[at] == 1 { y[0] } else { x[at] });
    let expected: Vec<_> = mapped
        .chain(x.iter().copied())
        .chain(replaced)
        .map(T::value)
        .collect();
    assert_close(
        values(&out),
        &expected,
        0.0,
        &format!("{:?} {R}x{C}", T::COMPONENT),
    );
}

#[test]
fn each_element_has_one_holder_that_knows_its_place() {
    in_quick_forms(|device| {
        check_shares::<f32, MatAcc, 16, 16, Subgroup>(device);
        check_shares::<f16, MatA, 16, 16, Subgroup>(device);
        check_shares::<i8, MatB, 32, 8, Subgroup>(device);
        check_shares::<u32, MatAcc, 3, 5, Subgroup>(device);
        check_shares::<f32, MatAcc, 16, 16, Workgroup>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_shares::<bf16, MatB, 16, 32, Subgroup>(device);
            check_shares::<f16, MatAcc, 32, 24, Subgroup>(device);
            check_shares::<f16, MatA, 32, 16, Workgroup>(device);
            check_shares::<i32, MatAcc, 7, 9, Workgroup>(device);
        }
    });
}

#[test]
fn an_index_past_the_share_is_a_fault() {
    let device = Device::open("sim").unwrap();
    let x = device.zeros(256).unwrap();
    let mut out = device.zeros(768).unwrap();
    let mut firsts = device.zeros(256).unwrap();
    shares::launch::<f32, MatAcc, 16, 16, Subgroup>(
        &device,
        Grid::groups(1),
        &x,
        &x,
        &mut out,
        &mut firsts,
        8,
    )
    .unwrap();
    let error = device.sync().unwrap_err().to_string();
    assert!(
        error.contains("past the end of the matrix's share"),
        "{error}"
    );
}

/// Keeps the later of two, which no instruction does.
#[derive(DeviceType, Clone, Copy)]
struct Last;

#[device]
impl Combine<f32> for Last {
    fn identity(self) -> f32 {
        0.0
    }

    fn combine(self, _earlier: f32, later: f32) -> f32 {
        later
    }
}

#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
pub fn arithmetic<const R: usize, const C: usize, S: MatrixScope>(x: &[f32], out: &mut [f32]) {
    let m = Matrix::<f32, MatAcc, R, C, S>::load(x, RowMajor(C));
    let results = [
        -(m * m + m - m / 2.0) * 3.0,
        m.reduce_rows(Max),
        m.reduce_rows(Sum),
        m.reduce_columns(Min),
        m.reduce_columns(Last),
        (m * 50.0)
            .cast::<i8>()
            .cast::<i32>()
            .reduce_rows(Min)
            .cast(),
    ];
    #[unroll]
    for i in 0..6 {
        results[i].store(&mut out[i * R * C..], RowMajor(C));
    }
}

fn check_arithmetic<const R: usize, const C: usize, S: MatrixScope>(device: &Device) {
    let x: Vec<_> = random(3, R * C)
        .iter()
        .map(|it| (it * 20.0).round() / 4.0)
        .collect();
    let mut out = device.zeros(6 * R * C).unwrap();
    arithmetic::launch::<R, C, S>(
        device,
        Grid::groups(1),
        &device.upload(&x).unwrap(),
        &mut out,
    )
    .unwrap();
    let row = |at: usize| x[at / C * C..][..C].iter().copied();
    let column = |at: usize| x[at % C..].iter().step_by(C).copied();
    let results: [&dyn Fn(usize) -> f32; 6] = [
        &|at| -(x[at] * x[at] + x[at] - x[at] / 2.0) * 3.0,
        &|at| row(at).fold(f32::MIN, f32::max),
        &|at| row(at).sum(),
        &|at| column(at).fold(f32::MAX, f32::min),
        &|at| column(at).next_back().unwrap(),
        &|at| row(at).map(|it| (it * 50.0) as i8).min().unwrap().into(),
    ];
    let expected: Vec<f64> = results
        .iter()
        .flat_map(|result| (0..R * C).map(|at| result(at).into()))
        .collect();
    assert_close(values(&out), &expected, 0.0, &format!("{R}x{C}"));
}

#[test]
fn operators_reductions_and_casts() {
    in_every_form(|device| {
        check_arithmetic::<16, 16, Subgroup>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_arithmetic::<32, 24, Subgroup>(device);
            check_arithmetic::<3, 5, Subgroup>(device);
            check_arithmetic::<32, 16, Workgroup>(device);
        }
    });
}

/// Narrows sums by each way that there is: as they are, as a factor, and as the factor of a product
/// by the identity.
#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
fn narrow<T: MatrixElement, S: MatrixScope>(x: &[f32], identity: &[T], out: &mut [T])
where
    f32: spirl::Accumulates<T, T>,
{
    let sums = Matrix::<f32, MatAcc, 16, 16, S>::load(x, RowMajor(16));
    sums.cast::<T>().store(out, RowMajor(16));
    let factor = sums.convert::<T, MatA>();
    factor.store(&mut out[256..], RowMajor(16));
    let identity = Matrix::<T, MatB, 16, 16, S>::load(identity, RowMajor(16));
    let product = factor.mul_add(identity, Matrix::<f32, MatAcc, 16, 16, S>::zero());
    product.cast::<T>().store(&mut out[512..], RowMajor(16));
}

fn check_narrowing<T: MatrixElement + Float, S: MatrixScope>(device: &Device)
where
    f32: spirl::Accumulates<T, T>,
{
    // Steps of 2⁻¹² meet the ties of both types, and what lies to either side of them.
    let step = |at: usize| (1.0 + at as f32 / 4096.0) * [-1.0, 1.0, 1.0][at % 3];
    let mut x: Vec<f32> = (0..256).map(step).collect();
    // The product spreads these along the last row. The first has nothing in its high half to show
    // that it is no infinity.
    x[240..243].copy_from_slice(&[f32::from_bits(0x7f80_0001), f32::MAX, -f32::NAN]);
    let identity: Vec<T> = (0..256)
        .map(|at| if at % 17 == 0 { T::ONE } else { T::ZERO })
        .collect();
    let mut out = device.zeros(3 * 256).unwrap();
    let sums = device.upload(&x).unwrap();
    let identity = device.upload(&identity).unwrap();
    narrow::launch::<T, S>(device, Grid::groups(1), &sums, &identity, &mut out).unwrap();

    for (at, found) in out.read().unwrap().into_iter().enumerate().take(512 + 240) {
        let expected = T::from_f32(x[at % 256]).to_f32();
        let found = found.to_f32();
        let is_right = found == expected || (found.is_nan() && expected.is_nan());
        assert!(
            is_right,
            "{:?} at {at}: {found}, not {expected}",
            T::COMPONENT
        );
    }
}

#[test]
fn casts_round_to_nearest() {
    in_quick_forms(|device| {
        check_narrowing::<f16, Subgroup>(device);
        check_narrowing::<bf16, Subgroup>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_narrowing::<bf16, Workgroup>(device);
        }
    });

    // Only a GPU can show that a driver truncates. Here, each conversion must follow a loop that
    // rounds.
    let module = narrow::compile::<bf16, Subgroup>(&Target::h100()).unwrap();
    let text = module.disassemble();
    let conversions = text.matches("OpFConvert").count();
    assert!(conversions > 0, "{text}");
    assert_eq!(text.matches("OpLoopMerge").count(), conversions, "{text}");
}

/// `s = a * b`, and then `s * transpose(s)`, with nothing in memory between.
#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
pub fn chain<T: MatrixElement, const M: usize, const N: usize, S: MatrixScope>(
    a: &[T],
    b: &[T],
    out: &mut [f32],
) where
    f32: spirl::Accumulates<T, T>,
{
    let left = Matrix::<T, MatA, M, 16, S>::load(a, RowMajor(16));
    let sums = left.mul_add(
        Matrix::<T, MatB, 16, N, S>::load(b, RowMajor(N)),
        Matrix::<f32, MatAcc, M, N, S>::zero(),
    );
    let result = sums.convert::<T, MatA>().mul_add(
        sums.cast::<T>().transpose(),
        Matrix::<f32, MatAcc, M, M, S>::zero(),
    );
    result.store(out, RowMajor(M));
}

fn check_chain<T: Exact, const M: usize, const N: usize, S: MatrixScope>(device: &Device)
where
    f32: spirl::Accumulates<T, T>,
{
    let a = small::<T>(4, M * 16);
    let b = small::<T>(5, 16 * N);
    let mut out = device.zeros(M * M).unwrap();
    let left = device.upload(&a).unwrap();
    let right = device.upload(&b).unwrap();
    chain::launch::<T, M, N, S>(device, Grid::groups(1), &left, &right, &mut out).unwrap();
    let s = product(
        [M, N, 16],
        |i, p| a[i * 16 + p].value(),
        |p, j| b[p * N + j].value(),
    );
    let expected = product([M, M, N], |i, p| s[i * N + p], |p, j| s[j * N + p]);
    assert_close(
        values(&out),
        &expected,
        0.0,
        &format!("{:?} {M}x{N}", T::COMPONENT),
    );
}

#[test]
fn a_product_becomes_a_factor() {
    in_every_form(|device| {
        check_chain::<f16, 16, 16, Subgroup>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_chain::<bf16, 16, 16, Subgroup>(device);
            check_chain::<f16, 32, 16, Subgroup>(device);
            check_chain::<f16, 16, 8, Subgroup>(device);
            check_chain::<f16, 5, 16, Subgroup>(device);
            check_chain::<f16, 16, 32, Workgroup>(device);
        }
    });
}

#[kernel(subgroups = 1)]
fn pack<T: MatrixElement, const K: usize>(a: &[T], packed: &mut [T]) {
    Matrix::<T, MatA, 16, K>::load(a, RowMajor(K)).store_fragments(packed);
}

#[kernel(subgroups = 1)]
fn unpack<T: MatrixElement, A: spirl::Accumulates<T, T>, const K: usize, const N: usize>(
    packed: &[T],
    b: &[T],
    out: &mut [A],
) {
    let left = Matrix::<T, MatA, 16, K>::load_fragments(packed);
    left.mul_add(
        Matrix::<T, MatB, K, N>::load(b, RowMajor(N)),
        Matrix::<A, MatAcc, 16, N>::zero(),
    )
    .store(out, RowMajor(N));
}

fn check_fragments<
    T: Exact,
    A: Exact + spirl::Accumulates<T, T>,
    const K: usize,
    const N: usize,
>(
    device: &Device,
    start: usize,
) {
    let a = small::<T>(6, 16 * K);
    let b = small::<T>(7, K * N);
    let mut out = device.zeros::<A>(16 * N).unwrap();
    let mut packed = device.zeros(16 * K + start).unwrap();
    let mut packed = packed.slice_mut(start..).unwrap();
    pack::launch::<T, K>(
        device,
        Grid::groups(1),
        &device.upload(&a).unwrap(),
        &mut packed,
    )
    .unwrap();
    unpack::launch::<T, A, K, N>(
        device,
        Grid::groups(1),
        &packed,
        &device.upload(&b).unwrap(),
        &mut out,
    )
    .unwrap();
    let expected = product(
        [16, N, K],
        |i, p| a[i * K + p].value(),
        |p, j| b[p * N + j].value(),
    );
    assert_close(
        values(&out),
        &expected,
        0.0,
        &format!("{:?} 16x{N}x{K}", T::COMPONENT),
    );
}

#[test]
fn fragments_mean_the_same_in_every_kernel() {
    in_every_form(|device| {
        check_fragments::<f16, f32, 16, 16>(device, 0);
        check_fragments::<i8, i32, 32, 8>(device, 3);
        // This product is emulated, and the kernel that packs has none.
        check_fragments::<f16, f32, 16, 3>(device, 0);
    });
}

#[kernel(subgroups = 1)]
fn saturate(sums: &mut [i32]) {
    let left = Matrix::<i8, MatA, 16, 32>::fill(-128);
    let right = Matrix::<i8, MatB, 32, 8>::from_fn(|_, column| column as i8 - 4);
    let result = left.saturating_mul_add(right, Matrix::load(sums, RowMajor(8)));
    subgroup::barrier();
    result.store(sums, RowMajor(8));
}

#[test]
fn a_saturating_sum_stops_at_the_ends() {
    let sums: Vec<_> = (0..128)
        .map(|at| [i32::MAX - 5000, i32::MIN + 5000, 7][at / 8 % 3])
        .collect();
    let expected: Vec<_> = (0..128)
        .map(|at| sums[at].saturating_add(-128 * 32 * (at as i32 % 8 - 4)))
        .collect();
    in_every_form(|device| {
        let mut sums = device.upload(&sums).unwrap();
        saturate::launch(device, Grid::groups(1), &mut sums).unwrap();
        assert_eq!(sums.read().unwrap(), expected);
    });
}
