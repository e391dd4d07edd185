//! Reductions, prefix sums, sparse products and transposes.

use spirl::{DeviceKind, prelude::*};
use spirl_kernels::{Real, SparseMatrix, Transpose, exclusive_sum, inclusive_sum, reduce};

use super::{
    Allowed, EPSILON, Terms, assert_allowed,
    data::{Kind, seeded},
    greatest, is_thorough, on_every_path, run,
};
use crate::kernels::upload;

/// `launches` is how many kernels a reduction of this length should take.
fn check_reductions<T: Real>(device: &Device, len: usize, launches: usize) {
    let rng = &mut seeded(len as u64);
    let mut result = device.zeros::<T>(1).unwrap();
    for kind in Kind::ALL {
        let (x, exact) = upload::<T>(device, &kind.numbers::<T>(rng, len));
        let kernels = run(device, |queue| reduce(queue, combine::Sum, &x, &mut result));
        assert_eq!(kernels.len(), launches);
        assert_allowed(&result, &[Terms::of(exact.clone()).allowed(0.0)], |_| {
            format!("the sum of {len}, {kind:?}")
        });
        reduce(device, combine::Max, &x, &mut result).unwrap();
        assert_allowed(&result, &[Allowed::around(greatest(exact), 0.0)], |_| {
            format!("the greatest of {len}, {kind:?}")
        });
    }
}

#[test]
fn reductions() {
    on_every_path(|device| {
        check_reductions::<f32>(device, 77, 1);
        if is_thorough(device) {
            check_reductions::<f32>(device, 8195, 2);
            check_reductions::<f16>(device, 77, 1);
            check_reductions::<bf16>(device, 8195, 2);
        }
    });
}

/// In any order, some part of each leaves the range of `f16`.
#[test]
fn narrow_floats_are_reduced_in_f32() {
    on_every_path(|device| {
        let mut result = device.zeros::<f16>(1).unwrap();
        let (terms, _) =
            upload::<f16>(device, [[60_000.0; 8192], [-60_000.0; 8192]].as_flattened());
        reduce(device, combine::Sum, &terms, &mut result).unwrap();
        assert_eq!(result.read().unwrap(), [f16::ZERO]);

        let factors = [1024.0, 1024.0, 1024.0, 3.0, 1.0 / 1024.0, 1.0 / 1024.0];
        let (factors, _) = upload::<f16>(device, &factors);
        reduce(device, combine::Product, &factors, &mut result).unwrap();
        let allowed = Allowed::around(3072.0, 6.0 * EPSILON * 3072.0);
        assert_allowed(&result, &[allowed], |_| "the product".into());
    });
}

fn check_prefix_sums(device: &Device, len: usize, kinds: &[Kind]) {
    let rng = &mut seeded(len as u64);
    let mut y = device.zeros::<f32>(len).unwrap();
    for kind in kinds {
        let (x, exact) = upload::<f32>(device, &kind.numbers::<f32>(rng, len));
        let mut terms = Terms::default();
        let mut allowed = vec![terms.allowed(0.0)];
        for term in exact {
            terms = terms.plus(term);
            allowed.push(terms.allowed(0.0));
        }
        inclusive_sum(device, &x, &mut y).unwrap();
        assert_allowed(&y, &allowed[1..], |_| {
            format!("the inclusive sums of {len}, {kind:?}")
        });
        exclusive_sum(device, &x, &mut y).unwrap();
        assert_allowed(&y, &allowed[..len], |_| {
            format!("the exclusive sums of {len}, {kind:?}")
        });
    }
}

/// The lengths take part of a tile, a ragged last one, whole tiles, and a GPU's larger tiles.
#[test]
fn prefix_sums() {
    on_every_path(|device| {
        check_prefix_sums(device, 77, &Kind::ALL);
        check_prefix_sums(device, 6151, &Kind::ALL);
        if is_thorough(device) {
            check_prefix_sums(device, 4096, &Kind::ALL);
        }
        if device.info().kind == DeviceKind::Gpu {
            check_prefix_sums(device, (1 << 22) + 5, &[Kind::Infinite]);
        }
    });
}

/// Each row of `A` and each column of `B` is of its own kind. An element that is not stored
/// multiplies nothing.
fn check_sparse<T: Real>(device: &Device, n: usize, per_row: usize) {
    let m = 2 * Kind::ALL.len();
    let k = 2 * per_row;
    let rng = &mut seeded(n as u64);
    let values: Vec<_> = (0..m)
        .flat_map(|row| Kind::nth(row).numbers::<f32>(rng, per_row))
        .collect();
    let columns: Vec<_> = (0..m * per_row)
        .map(|entry| (entry % per_row * 2) as u32 + rng.u32(..2))
        .collect();
    let offsets: Vec<_> = (0..=m).map(|row| (row * per_row) as u32).collect();
    let a = SparseMatrix::from_csr(device, [m, k], &offsets, &columns, &values).unwrap();
    for first_kind in (0..Kind::ALL.len()).step_by(n) {
        let lines: Vec<_> = (0..n)
            .map(|j| Kind::nth(first_kind + j).numbers::<T>(rng, k))
            .collect();
        let row_major: Vec<_> = (0..k * n).map(|at| lines[at % n][at / n]).collect();
        let (b, exact) = upload::<T>(device, &row_major);
        let mut c = device.zeros::<T>(m * n).unwrap();
        a.multiply(device, n, &b, &mut c).unwrap();
        let mut allowed = Vec::new();
        for row in 0..m {
            for j in 0..n {
                let entries = row * per_row..(row + 1) * per_row;
                let terms = entries
                    .map(|entry| f64::from(values[entry]) * exact[columns[entry] as usize * n + j]);
                allowed.push(Terms::of(terms).allowed(0.0));
            }
        }
        assert_allowed(&c, &allowed, |_| format!("{n} columns"));
    }
}

/// With few columns, lanes share the entries of a row.
#[test]
fn sparse_products() {
    on_every_path(|device| {
        check_sparse::<f32>(device, 1, 37);
        if is_thorough(device) {
            check_sparse::<f16>(device, 128, 7);
            check_sparse::<bf16>(device, 11, 21);
        }
    });
}

/// Random bits hold subnormals and NaNs with payloads.
#[test]
fn transposes_keep_every_bit() {
    fn check<T: Real>(device: &Device, rows: usize, columns: usize) {
        let mut x = vec![[T::ZERO; 2]; rows * columns];
        seeded(rows as u64).fill(bytemuck::cast_slice_mut(&mut x));
        x[1] = [T::INFINITY, T::NEG_INFINITY];
        let mut y = device.zeros(x.len()).unwrap();
        for conjugate in [false, true] {
            Transpose::new(rows, columns)
                .launch_complex(device, conjugate, &device.upload(&x).unwrap(), &mut y)
                .unwrap();
            for (at, found) in y.read().unwrap().into_iter().enumerate() {
                let [real, imaginary] = x[at % rows * columns + at / rows];
                let expected = [real, if conjugate { -imaginary } else { imaginary }];
                // A NaN that is negated may lose its payload.
                let may_differ = conjugate && Float::is_nan(imaginary) && Float::is_nan(found[1]);
                let kept = if may_differ { 1 } else { 2 };
                let bytes = |parts: [T; 2]| bytemuck::cast_slice::<T, u8>(&parts[..kept]).to_vec();
                assert_eq!(bytes(found), bytes(expected), "{rows} x {columns}, at {at}");
            }
        }
    }

    on_every_path(|device| {
        check::<f32>(device, 32, 64);
        check::<f16>(device, 33, 17);
    });
}
