//! The product of matrices of which each lane holds a column.

use std::array::from_fn;

use spirl_macros::device;

use crate::{
    Accumulates, MatA, MatAcc, MatB, Matrix, MatrixElement, device_only,
    number::convert,
    subgroup::{shuffle, size},
};

/// `a * b + sums`, where `a` is `M` by `K`, and the others have a column for each lane.
///
/// Each lane gives its own column of `b` and of `sums`. Lane `l` gives the `EACH` columns of `a`
/// from `l * EACH` on, and lanes past the last column give nothing. Integers wrap.
///
/// Every lane must reach it. It is a fault unless `EACH` divides `K`, and the lanes cover `a`.
#[device]
#[doc(alias = "__spirv_SubgroupMatrixMultiplyAccumulateINTEL")]
pub fn multiply_accumulate<A, B, S, const M: usize, const EACH: usize, const K: usize>(
    a: [[A; EACH]; M],
    b: [B; K],
    sums: [S; M],
) -> [S; M]
where
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B>,
{
    assert!(
        K.is_multiple_of(EACH) && K <= EACH * size(),
        "the lanes do not hold the whole of the left factor"
    );
    // An engine has 8 lanes or 16.
    if size() == 8 {
        on_lanes::<A, B, S, M, EACH, K, 8>(a, b, sums)
    } else {
        on_lanes::<A, B, S, M, EACH, K, 16>(a, b, sums)
    }
}

#[device]
fn on_lanes<A, B, S, const M: usize, const EACH: usize, const K: usize, const N: usize>(
    a: [[A; EACH]; M],
    b: [B; K],
    sums: [S; M],
) -> [S; M]
where
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B>,
{
    let fits = size() == N && K == EACH * N;
    if !multiplies::<A, B, S, M, K, N>(Matrix::zero(), Matrix::zero(), Matrix::zero(), fits) {
        return from_fn(|row| {
            let left = from_fn(|k| shuffle(a[row][k % EACH], k / EACH));
            dot::<A, B, S, K>(left, b, sums[row])
        });
    }
    let left = Matrix::<A, MatA, M, K>::from_share(|index| a[index / EACH][index % EACH]);
    let right = Matrix::<B, MatB, K, N>::from_share(|row| b[row]);
    let result = left.mul_add(
        right,
        Matrix::<S, MatAcc, M, N>::from_share(|row| sums[row]),
    );
    from_fn(|row| result.get(row))
}

/// Adds a dot product to `sum`. Floats are summed in at least 32 bits, and rounded at the end.
#[device]
fn dot<A: MatrixElement, B: MatrixElement, S: MatrixElement, const K: usize>(
    a: [A; K],
    b: [B; K],
    sum: S,
) -> S {
    if S::IS_INT {
        let add = |sum: i32, x: i32, y: i32| sum.wrapping_add(x * y);
        fold(a, b, sum, add)
    } else if size_of::<S>() == size_of::<f64>() {
        fold(a, b, sum, |sum: f64, x: f64, y: f64| sum + x * y)
    } else {
        fold(a, b, sum, |sum: f32, x: f32, y: f32| sum + x * y)
    }
}

#[device]
fn fold<A: MatrixElement, B: MatrixElement, S: MatrixElement, W: MatrixElement, const K: usize>(
    a: [A; K],
    b: [B; K],
    sum: S,
    add: impl Fn(W, W, W) -> W,
) -> S {
    let mut wide = convert::<S, W>(sum);
    #[unroll]
    for k in 0..K {
        wide = add(wide, convert::<A, W>(a[k]), convert::<B, W>(b[k]));
    }
    convert::<W, S>(wide)
}

/// Whether an engine multiplies matrices of these types, held in columns, and `fits` holds.
#[device]
#[intrinsic(Intel::Multiplies)]
fn multiplies<A, B, S, const M: usize, const K: usize, const N: usize>(
    left: Matrix<A, MatA, M, K>,
    right: Matrix<B, MatB, K, N>,
    sums: Matrix<S, MatAcc, M, N>,
    fits: bool,
) -> bool
where
    A: MatrixElement,
    B: MatrixElement,
    S: MatrixElement,
{
    device_only("intel::multiply_accumulate")
}
