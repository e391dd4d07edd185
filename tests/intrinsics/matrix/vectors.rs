//! Folds, broadcasts, masks and corners before the matrix, in both scopes.

use spirl::{MatrixElement, MatrixScope, prelude::*};
use spirl_test_support::*;

use super::{Exact, in_every_form, small, values};

/// Takes from each element the greatest of its row, and adds the sum of its column. Elements above
/// the diagonal count as -2 in that sum. After the result come the maxima, and the sum of it all.
#[kernel(subgroups = if S::IS_WORKGROUP { 4 } else { 1 })]
fn spread<T, const R: usize, const C: usize, S: MatrixScope>(x: &[T], filler: T, y: &mut [T])
where
    T: MatrixElement + std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
{
    let tile = Matrix::<T, MatAcc, R, C, S>::load(x, RowMajor(C));
    let maxima = tile.fold_rows(combine::Max);
    let lower = tile.mask(filler, |row, column| column <= row);
    let sums = lower.fold_columns(combine::Sum);
    (tile - maxima.broadcast() + &sums).store(y, RowMajor(C));
    maxima.store(&mut y[R * C..], ColMajor(R));
    let total = sums.fold_rows(combine::Sum);
    total
        .broadcast::<1, 3>()
        .store(&mut y[R * C + R..], RowMajor(3));
}

fn check_spread<T, const R: usize, const C: usize, S: MatrixScope>(device: &Device)
where
    T: Exact + std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
{
    let x = small::<T>(3, R * C);
    let at = |row: usize, column: usize| x[row * C + column].value();
    let masked = |row, column| if column <= row { at(row, column) } else { -2.0 };
    let maximum = |row| (0..C).map(|column| at(row, column)).fold(-9.0, f64::max);
    let maxima: Vec<_> = (0..R).map(maximum).collect();
    let sum = |column| (0..R).map(|row| masked(row, column)).sum();
    let sums: Vec<f64> = (0..C).map(sum).collect();
    let element = |i: usize| at(i / C, i % C) - maxima[i / C] + sums[i % C];
    let mut expected: Vec<_> = (0..R * C).map(element).collect();
    expected.extend(&maxima);
    expected.extend([sums.iter().sum::<f64>(); 3]);

    let x = device.upload(&x).unwrap();
    let mut y = device.zeros(expected.len()).unwrap();
    spread::launch::<T, R, C, S>(device, Grid::groups(1), &x, T::of(-2), &mut y).unwrap();
    assert_close(values(&y), &expected, 0.0, &format!("{R}x{C}"));
}

#[test]
fn rows_and_columns_fold_and_broadcast() {
    in_every_form(|device| {
        check_spread::<f32, 32, 16, Workgroup>(device);
        check_spread::<i32, 5, 7, Workgroup>(device);
        if device.info().kind != spirl::DeviceKind::Cpu {
            check_spread::<f32, 8, 16, Subgroup>(device);
            check_spread::<f16, 16, 32, Workgroup>(device);
        }
        if device.target().features.float64 {
            check_spread::<f64, 4, 32, Workgroup>(device);
        }
    });
}

/// Copies the tile at `from` of a 9×12 matrix to `to` in another, and adds 1 inside the first.
#[kernel(subgroups = 1 + S::IS_WORKGROUP as usize)]
fn shift<S: MatrixScope>(x: &[f32], y: &mut [f32], from: [isize; 2], to: [usize; 2]) {
    let tile = Matrix::<f32, MatAcc, 8, 8, S>::load_clipped(x, RowMajor(12), [9, 12], from);
    let ones = Matrix::fill_clipped(1.0, [9, 12], from);
    (tile + ones).store_clipped(y, RowMajor(12), [9, 12], to);
}

#[test]
fn a_corner_may_lie_before_the_matrix() {
    let x = small::<f32>(5, 9 * 12);
    let index = |row: isize, column: isize| {
        let is_inside = (0..9).contains(&row) && (0..12).contains(&column);
        is_inside.then(|| (row * 12 + column) as usize)
    };
    let cases = [
        ([-1, -1], [0, 0]),
        ([-4, 8], [2, -4]),
        ([3, -7], [-5, -3]),
        ([-8, 0], [1, 4]),
        ([-(1 << 32), 0], [0, 0]),
        ([0, 0], [0, 1 << 32]),
    ];
    in_every_form(|device| {
        let buffer = device.upload(&x).unwrap();
        for (from, to) in cases {
            let mut expected = vec![99.0; x.len()];
            for (row, column) in (0..64).map(|i| (i / 8, i % 8)) {
                if let Some(written) = index(to[0] + row, to[1] + column) {
                    let read = index(from[0] + row, from[1] + column);
                    expected[written] = read.map_or(0.0, |read| x[read].value() + 1.0);
                }
            }
            for launch in [shift::launch::<Subgroup>, shift::launch::<Workgroup>] {
                let mut y = device.upload(&[99f32; 9 * 12]).unwrap();
                let wrapped = to.map(isize::cast_unsigned);
                launch(device, Grid::groups(1), &buffer, &mut y, from, wrapped).unwrap();
                assert_close(values(&y), &expected, 0.0, &format!("{from:?} to {to:?}"));
            }
        }
    });
}

#[kernel(subgroups = 1)]
fn sum_ahead(stride: usize, x: &[f16], y: &mut [f16]) {
    type Block = Matrix<f16, MatAcc, 8, 16>;
    let mut sum = Block::zero();
    for column in (0..stride).step_by(16) {
        Block::prefetch(&x[column + 16..], RowMajor(stride));
        sum += Block::load(&x[column..], RowMajor(stride));
    }
    Block::prefetch(x, RowMajor(usize::MAX));
    sum.store(y, RowMajor(16));
}

#[test]
fn a_prefetch_past_the_end_is_harmless() {
    on_every_device(|device| {
        let x = device.upload(&[f16::ONE; 8 * 48]).unwrap();
        let mut y = device.zeros(8 * 16).unwrap();
        sum_ahead::launch(device, Grid::groups(1), 48, &x, &mut y).unwrap();
        assert_eq!(values(&y), [3.0; 8 * 16]);
    });
}
