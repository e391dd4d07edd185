//! Square matrices, which are held column by column.

use std::array::from_fn;

use glam::{Mat2, Mat3, Mat3A, Mat4};
use spirl_macros::device;

use super::{Lanes, elements, geometry::dot, join2, join3, join4, lanes, regroup};

/// A type that is `N` columns of `N` floats.
pub(super) trait Square<const N: usize>: Copy {}

impl Square<2> for Mat2 {}
impl Square<3> for Mat3 {}
impl Square<3> for Mat3A {}
impl Square<4> for Mat4 {}

#[device]
pub(super) fn entries<M: Square<N>, const N: usize>(m: M) -> [[f32; N]; N] {
    regroup(m)
}

#[device]
pub(super) fn from_entries<M: Square<N>, const N: usize>(columns: [[f32; N]; N]) -> M {
    regroup(columns)
}

#[device]
pub(super) fn from_cols_slice<M: Square<N>, const N: usize>(slice: &[f32]) -> M {
    from_entries(from_fn(|column| from_fn(|row| slice[column * N + row])))
}

#[device]
pub(super) fn write_cols_to_slice<M: Square<N>, const N: usize>(m: &M, slice: &mut [f32]) {
    let columns = entries(*m);
    let slice = &mut slice[..N * N];
    #[unroll]
    for at in 0..N * N {
        slice[at] = columns[at / N][at % N];
    }
}

/// The matrix whose entries, row by row, are the scalars of `rows`.
#[device]
pub(super) fn from_rows<M: Square<N>, Rows, const N: usize>(rows: &Rows) -> M {
    transpose(&regroup(rows))
}

#[device]
pub(super) fn from_two_rows<M: Square<2>, V>(x: V, y: V) -> M {
    transpose(&join2(x, y))
}

#[device]
pub(super) fn from_three_rows<M: Square<3>, V>(x: V, y: V, z: V) -> M {
    transpose(&join3(x, y, z))
}

#[device]
pub(super) fn from_four_rows<M: Square<4>, V>(x: V, y: V, z: V, w: V) -> M {
    transpose(&join4(x, y, z, w))
}

#[device]
pub(super) fn from_rows_slice<M: Square<N>, const N: usize>(slice: &[f32]) -> M {
    transpose(&from_cols_slice(slice))
}

#[device]
pub(super) fn to_rows<M: Square<N>, Rows, const N: usize>(m: &M) -> Rows {
    regroup(transpose(m))
}

#[device]
pub(super) fn from_diagonal<M: Square<N>, V: Lanes<N>, const N: usize>(diagonal: V) -> M {
    let diagonal = lanes(diagonal);
    from_entries(from_fn(|column| {
        from_fn(|row| if row == column { diagonal[row] } else { 0.0 })
    }))
}

#[device]
pub(super) fn diagonal<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M) -> V {
    let columns = entries(*m);
    regroup(from_fn::<_, N, _>(|at| columns[at][at]))
}

/// The top left corner of a larger matrix, or a smaller one inside the identity.
#[device]
pub(super) fn resize<M: Square<N>, Out: Square<K>, const N: usize, const K: usize>(m: M) -> Out {
    let columns = entries(m);
    from_entries(from_fn(|column| {
        from_fn(|row| {
            if column < N && row < N {
                columns[column][row]
            } else if column == row {
                1.0
            } else {
                0.0
            }
        })
    }))
}

/// What is left without one column and one row.
#[device]
pub(super) fn minor<M: Square<N>, Out: Square<K>, const N: usize, const K: usize>(
    m: M,
    column: usize,
    row: usize,
) -> Out {
    assert!(column < N && row < N, "index out of bounds");
    let columns = entries(m);
    from_entries(from_fn(|c| {
        let kept = if c < column {
            columns[c]
        } else {
            columns[c + 1]
        };
        from_fn(|r| if r < row { kept[r] } else { kept[r + 1] })
    }))
}

#[device]
pub(super) fn col<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M, index: usize) -> V {
    regroup(entries(*m)[index])
}

#[device]
pub(super) fn row<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M, index: usize) -> V {
    col(&transpose(m), index)
}

#[device]
pub(super) fn set_row<M: Square<N>, V: Lanes<N>, const N: usize>(m: &mut M, index: usize, row: V) {
    let mut rows = entries(transpose(m));
    rows[index] = lanes(row);
    *m = from_rows(&rows);
}

#[device]
pub(super) fn transpose<M: Square<N>, const N: usize>(m: &M) -> M {
    let columns = entries(*m);
    from_entries(from_fn(|column| from_fn(|row| columns[row][column])))
}

#[device]
pub(super) fn is_nan<M: Square<N>, const N: usize>(m: &M) -> bool {
    entries(*m).map(elements::is_nan) != [false; N]
}

#[device]
pub(super) fn is_finite<M: Square<N>, const N: usize>(m: &M) -> bool {
    entries(*m).map(elements::is_finite) == [true; N]
}

#[device]
pub(super) fn abs_diff_eq<M: Square<N>, const N: usize>(m: &M, other: M, tolerance: f32) -> bool {
    let [a, b] = [*m, other].map(entries);
    from_fn(|column| elements::abs_diff_eq(a[column], b[column], tolerance)) == [true; N]
}

#[device]
pub(super) fn abs<M: Square<N>, const N: usize>(m: &M) -> M {
    from_entries(entries(*m).map(elements::abs))
}

#[device]
pub(super) fn recip<M: Square<N>, const N: usize>(m: &M) -> M {
    number_div(1.0, *m)
}

#[device]
pub(super) fn neg<M: Square<N>, const N: usize>(m: M) -> M {
    from_entries(entries(m).map(elements::neg))
}

#[device]
pub(super) fn add_mat<M: Square<N>, const N: usize>(left: &M, right: &M) -> M {
    let [a, b] = [*left, *right].map(entries);
    from_entries(from_fn(|column| elements::add(a[column], b[column])))
}

#[device]
pub(super) fn sub_mat<M: Square<N>, const N: usize>(left: &M, right: &M) -> M {
    let [a, b] = [*left, *right].map(entries);
    from_entries(from_fn(|column| elements::sub(a[column], b[column])))
}

#[device]
pub(super) fn mul_mat<M: Square<N>, const N: usize>(left: &M, right: &M) -> M {
    from_entries(entries(*right).map(|column| mul_vec(left, column)))
}

#[device]
pub(super) fn mul_scalar<M: Square<N>, const N: usize>(m: &M, by: f32) -> M {
    from_entries(entries(*m).map(|column| elements::mul_number(column, by)))
}

#[device]
pub(super) fn div_scalar<M: Square<N>, const N: usize>(m: &M, by: f32) -> M {
    from_entries(entries(*m).map(|column| elements::div_number(column, by)))
}

#[device]
pub(super) fn mul_diagonal_scale<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M, scale: V) -> M {
    let columns = entries(*m);
    let scale = lanes(scale);
    from_entries(from_fn(|at| elements::mul_number(columns[at], scale[at])))
}

#[device]
pub(super) fn mul_vec<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M, v: V) -> V {
    transpose_mul_vec(&transpose(m), v)
}

#[device]
pub(super) fn transpose_mul_vec<M: Square<N>, V: Lanes<N>, const N: usize>(m: &M, v: V) -> V {
    regroup(entries(*m).map(|column| dot(column, lanes(v))))
}

/// The determinant of what is left without one column and one row, with the sign of that place.
#[device]
pub(super) fn cofactor<const N: usize>(columns: [[f32; N]; N], column: usize, row: usize) -> f32 {
    let at = |c: usize, r: usize| columns[c + (c >= column) as usize][r + (r >= row) as usize];
    let pair = |c: usize, d: usize| at(c, 0) * at(d, 1) - at(d, 0) * at(c, 1);
    let minor = match N {
        2 => at(0, 0),
        3 => pair(0, 1),
        _ => at(0, 2) * pair(1, 2) - at(1, 2) * pair(0, 2) + at(2, 2) * pair(0, 1),
    };
    if (column + row) & 1 == 0 {
        minor
    } else {
        -minor
    }
}

#[device]
pub(super) fn determinant<M: Square<N>, const N: usize>(m: &M) -> f32 {
    let columns = entries(*m);
    dot(columns[0], from_fn(|row| cofactor(columns, 0, row)))
}

/// By Cramer's rule.
#[device]
pub(super) fn inverse<M: Square<N>, const N: usize>(m: &M) -> M {
    let columns = entries(*m);
    let adjugate = from_fn(|column| from_fn(|row| cofactor(columns, row, column)));
    mul_scalar(&from_entries(adjugate), 1.0 / determinant(m))
}

#[device]
pub(super) fn try_inverse<M: Square<N>, const N: usize>(m: &M) -> Option<M> {
    let inverse = inverse(m);
    is_finite(&inverse).then_some(inverse)
}

#[device]
pub(super) fn inverse_or_zero<M: Square<N>, const N: usize>(m: &M) -> M {
    try_inverse(m).unwrap_or(from_entries([[0.0; N]; N]))
}

#[device]
pub(super) fn add<M: Square<N>, const N: usize>(left: M, right: M) -> M {
    add_mat(&left, &right)
}

#[device]
pub(super) fn sub<M: Square<N>, const N: usize>(left: M, right: M) -> M {
    sub_mat(&left, &right)
}

#[device]
pub(super) fn mul<M: Square<N>, const N: usize>(left: M, right: M) -> M {
    mul_mat(&left, &right)
}

#[device]
pub(super) fn apply<M: Square<N>, V: Lanes<N>, const N: usize>(m: M, v: V) -> V {
    mul_vec(&m, v)
}

#[device]
pub(super) fn mul_number<M: Square<N>, const N: usize>(m: M, by: f32) -> M {
    mul_scalar(&m, by)
}

#[device]
pub(super) fn number_mul<M: Square<N>, const N: usize>(by: f32, m: M) -> M {
    mul_scalar(&m, by)
}

#[device]
pub(super) fn div_number<M: Square<N>, const N: usize>(m: M, by: f32) -> M {
    div_scalar(&m, by)
}

#[device]
pub(super) fn number_div<M: Square<N>, const N: usize>(number: f32, m: M) -> M {
    from_entries(entries(m).map(|column| elements::number_div(number, column)))
}
