//! `spirl::intel`, natively and portably, against the host.

use spirl::intel::{self, Caching};
use spirl::{Accumulates, MatrixElement, prelude::*};
use spirl_test_support::*;

use super::{BRAIN, FromByte, HALF, SIGNED, UNSIGNED, assert_dpas, assert_exact, last};

/// `c = a * b` for 8 rows of `a`, and a column of `b` for each lane.
#[kernel(subgroups = 1)]
fn multiply<A, B, S, const EACH: usize, const K: usize>(
    #[comptime] is_b_transposed: bool,
    a: &[A],
    b: &[B],
    c: &mut [S],
    [m, n, k]: [usize; 3],
) where
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B>,
{
    let row = workgroup_id().y * 8;
    let column = workgroup_id().x * subgroup::size();
    let mut sums = [S::default(); 8];
    for p in (0..k).step_by(K) {
        let left: [[A; EACH]; 8] = intel::load_2d(a, RowMajor(k), [m, k], [row, p]);
        let right: [B; K] = if is_b_transposed {
            intel::load_2d_transposed(b, RowMajor(k), [n, k], [column, p])
        } else {
            intel::load_2d_packed(b, RowMajor(n), [k, n], [p, column])
        };
        sums = intel::multiply_accumulate(left, right, sums);
    }
    intel::store_2d(c, RowMajor(n), [m, n], [row, column], sums.map(|sum| [sum]));
}

/// Checks [`multiply`] at a size whose edges the blocks clip, and at one that is no surface.
fn check<A, B, S, const EACH: usize, const K: usize>(
    device: &Device,
    is_b_transposed: bool,
    left: FromByte<A>,
    right: FromByte<B>,
) where
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B> + Into<f64>,
{
    for size @ [m, n, k] in [[5, 19, 21], [11, 80, 80]] {
        let mut random = fastrand::Rng::with_seed(7);
        let (a, exact_a): (Vec<_>, Vec<_>) = (0..m * k).map(|_| left(random.u8(..))).unzip();
        let (b, exact_b): (Vec<_>, Vec<_>) = (0..k * n).map(|_| right(random.u8(..))).unzip();
        let a = device.upload(&a).unwrap();
        let b = device.upload(&b).unwrap();
        let mut c = device.zeros::<S>(m * n).unwrap();
        let lanes = device.target().subgroup_size as usize;
        let grid = Grid::groups([n.div_ceil(lanes), m.div_ceil(8)]);
        multiply::launch::<A, B, S, EACH, K>(device, grid, is_b_transposed, &a, &b, &mut c, size)
            .unwrap();
        let in_b = |p, j| {
            if is_b_transposed {
                j * k + p
            } else {
                p * n + j
            }
        };
        let expected = product(size, |i, p| exact_a[i * k + p], |p, j| exact_b[in_b(p, j)]);
        assert_exact(&c, &expected, &format!("{size:?}"));
    }
}

#[test]
fn blocks_and_the_multiply_are_native_on_16_lanes() {
    on([Device::simulator(Target::bmg())], |device| {
        check::<_, _, f32, 1, 16>(device, false, HALF, HALF);
        insta::assert_snapshot!(encodings(&last(device), &["INTEL", "UserSemantic"]));
        assert_dpas(&last(device), Some("hf * hf"));
        check::<_, _, i32, 2, 32>(device, true, SIGNED, UNSIGNED);
        assert_dpas(&last(device), Some("b * ub"));
        check::<_, _, i32, 2, 32>(device, false, SIGNED, UNSIGNED);
        check::<_, _, f32, 1, 16>(device, true, HALF, HALF);
        for module in device.modules() {
            assert_eq!(module.emulated(), [""; 0]);
        }
    });
}

#[test]
fn only_the_multiply_is_native_on_8_lanes() {
    on([Device::simulator(Target::dg2())], |device| {
        check::<_, _, f32, 2, 16>(device, true, BRAIN, BRAIN);
        assert_dpas(&last(device), Some("bf * bf"));
        let emulated = last(device).emulated();
        assert!(emulated.contains(&"intel::load_2d"), "{emulated:?}");
    });
}

#[test]
fn both_have_portable_bodies() {
    // Four columns to a lane cover a depth of 16 at any width.
    on_every_device(|device| check::<_, _, i32, 4, 16>(device, false, SIGNED, UNSIGNED));
    let portable = Device::simulator(Target::bmg().portable());
    on([portable], |device| {
        check::<_, _, f32, 1, 16>(device, true, HALF, HALF);
        assert!(!last(device).disassemble().contains("INTEL"));
    });
}

/// No engine has a result of 5 columns, so the first product has its left factor's type emulated.
#[kernel(subgroups = 1)]
fn beside_an_odd_product(x: &[f16], odd: &mut [f32], c: &mut [f32]) {
    let left = Matrix::<f16, MatA, 8, 16>::load(x, RowMajor(32));
    let right = Matrix::<f16, MatB, 16, 5>::load(x, RowMajor(32));
    let sums = left.mul_add(right, Matrix::<f32, MatAcc, 8, 5>::zero());
    sums.store(odd, RowMajor(5));

    let left: [[f16; 1]; 8] = intel::load_2d(x, RowMajor(32), [16, 32], [0, 0]);
    let right: [f16; 16] = intel::load_2d_packed(x, RowMajor(32), [16, 32], [0, 0]);
    let sums = intel::multiply_accumulate(left, right, [0.0; 8]);
    intel::store_2d(c, RowMajor(16), [8, 16], [0, 0], sums.map(|sum| [sum]));
}

#[test]
fn an_emulated_matrix_of_the_same_type_moves_no_column() {
    let mut random = fastrand::Rng::with_seed(9);
    let (x, exact): (Vec<_>, Vec<_>) = (0..16 * 32).map(|_| HALF(random.u8(..))).unzip();
    let at = |row: usize, column: usize| exact[row * 32 + column];
    on([Device::simulator(Target::bmg())], |device| {
        let x = device.upload(&x).unwrap();
        let mut odd = device.zeros(8 * 5).unwrap();
        let mut c = device.zeros(8 * 16).unwrap();
        beside_an_odd_product::launch(device, Grid::groups(1), &x, &mut odd, &mut c).unwrap();
        assert_exact(&odd, &product([8, 5, 16], at, at), "the odd product");
        assert_exact(&c, &product([8, 16, 16], at, at), "the columns");
    });
}

#[test]
fn a_block_of_a_matrix_that_leaves_its_slice_is_a_fault() {
    for target in [Target::bmg(), Target::bmg().portable()] {
        let device = Device::simulator(target);
        let x = device.zeros::<f16>(32 * 32 - 1).unwrap();
        let mut c = device.zeros::<f32>(32 * 32).unwrap();
        let grid = Grid::groups(1);
        multiply::launch::<_, _, _, 1, 16>(&device, grid, false, &x, &x, &mut c, [32; 3]).unwrap();
        let error = device.sync().unwrap_err().to_string();
        assert!(error.contains("leaves its slice"), "{error}");
    }
}

#[kernel(workgroup = 64)]
fn double(#[comptime] caching: Caching, x: &[u32], bytes: &mut [u8], y: &mut [u32]) {
    let i = global_id().x;
    let own = 3;
    let sum = 2 * intel::load(&x[i], caching) + intel::load(&own, caching);
    intel::store(&mut y[i], sum, caching);
    // A word that is not aligned goes in pieces.
    let words = spirl::cast_slice_mut::<u8, u32>(&mut bytes[1..]);
    intel::store(&mut words[i], sum, caching);
}

#[test]
fn a_hint_to_the_caches_changes_no_result() {
    let x: Vec<u32> = (1000..1064).collect();
    let expected: Vec<_> = x.iter().map(|x| 2 * x + 3).collect();
    let bmg = Device::simulator(Target::bmg());
    on(devices().into_iter().chain([bmg]), |device| {
        let x = device.upload(&x).unwrap();
        let mut bytes = device.zeros(1 + 4 * 64).unwrap();
        let mut y = device.zeros(64).unwrap();
        let grid = Grid::groups(1);
        double::launch(device, grid, Caching::Streaming, &x, &mut bytes, &mut y).unwrap();
        assert_eq!(y.read().unwrap(), expected);
        assert_eq!(
            bytes.read().unwrap()[1..],
            *bytemuck::cast_slice::<_, u8>(&expected)
        );
    });
}

#[test]
fn each_hint_reaches_the_machine_code() {
    // The assembly names the policy of the nearest cache, and then that of the last.
    for (caching, load, store) in [
        (Caching::Everywhere, ".ca.ca", ".wb.wb"),
        (Caching::Streaming, ".st.ca", ".st.wb"),
        (Caching::LastLevel, ".uc.ca", ".uc.wb"),
        (Caching::Nowhere, ".uc.uc", ".uc.uc"),
    ] {
        let module = double::compile(&Target::pvc(), caching).unwrap();
        validate(&module);
        let Some(code) = ocloc(&module, "pvc") else {
            return;
        };
        for (access, policy) in [("load.ugm", load), ("store.ugm", store)] {
            let has = |line: &str| line.contains(access) && line.contains(policy);
            assert!(code.lines().any(has), "{caching:?}:\n{code}");
        }
    }
}

#[kernel(subgroups = subgroups)]
fn roomy(#[comptime] subgroups: usize, x: &mut [u32]) {
    intel::use_large_register_file();
    x[global_id().x] = 1;
}

#[test]
fn the_large_register_file_is_granted_where_the_workgroup_still_fits() {
    for (subgroups, registers) in [(32, 256), (33, 128)] {
        let module = roomy::compile(&Target::bmg(), subgroups).unwrap();
        validate(&module);
        if let Some(code) = intel_code(&module, "bmg") {
            assert_eq!(code.figure("grf_count"), registers);
        }
    }
    validate(&roomy::compile(&Target::vulkan(), 1).unwrap());
}
