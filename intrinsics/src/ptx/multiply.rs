//! `mma`, through shuffles. A cooperative matrix cannot stand in for it, since its layout is the
//! device's secret.

use spirl_macros::device;
use spirl_targets::Component;

use super::{
    bytes::dot,
    fragment::{Fragment, Left, Part, Right, from_word},
    warp::{WARP, lane, shfl},
};
use crate::{Accumulates, MatAcc, MatrixElement, number::convert};

/// `a * b + sum`, in the shape m8n8k4, m8n8k16, m16n8k8, m16n8k16 or m16n8k32. The first is four
/// products at once.
///
/// Integers wrap. Floats are summed in `f32`, in no stated order. Shapes, roles and types must
/// agree:
///
/// ```compile_fail,E0308
/// # use {half::f16, spirl_intrinsics::{MatA, MatAcc, MatB, ptx::{Fragment, mma}}};
/// let a = Fragment::<f16, MatA, 16, 16>::zero();
/// let b = Fragment::<f16, MatB, 8, 8>::zero();
/// mma(a, b, Fragment::<f32, MatAcc, 16, 8>::zero());
/// ```
///
/// ```compile_fail,E0277
/// # use {half::f16, spirl_intrinsics::{MatA, MatAcc, MatB, ptx::{Fragment, mma}}};
/// let a = Fragment::<i8, MatA, 16, 16>::zero();
/// let b = Fragment::<i8, MatB, 16, 8>::zero();
/// mma(a, b, Fragment::<f32, MatAcc, 16, 8>::zero());
/// ```
#[device]
#[portable(Ptx::Mma)]
pub fn mma<
    T: MatrixElement,
    U: MatrixElement,
    S: Accumulates<T, U>,
    A: Left,
    B: Right,
    const M: usize,
    const K: usize,
>(
    a: Fragment<T, A, M, K>,
    b: Fragment<U, B, K, 8>,
    sum: Fragment<S, MatAcc, M, 8>,
) -> Fragment<S, MatAcc, M, 8> {
    if K == 4 {
        return four_products(a, b, sum);
    }
    // This lane sums two neighbouring columns of `row`, and of `row + 8` if there are 16 rows.
    let row = lane() / 4;
    let column = lane() % 4 * 2;
    let halves = M / 8;
    let mut integers: [i32; 4] = std::array::from_fn(|index| convert(sum.element(index)));
    let mut floats: [f32; 4] = std::array::from_fn(|index| convert(sum.element(index)));
    // A step takes one register's worth of k. Four lanes in turn hold it, and then the same four do
    // in their next.
    #[unroll]
    for step in 0..K * size_of::<T>() / 4 {
        let register = step / 4;
        let holder = step % 4;
        let left = [0, 1]
            .map(|half| shfl::<WARP, u32>(a.registers[register * halves + half], 4 * row + holder));
        let right = [0, 1]
            .map(|next| shfl::<WARP, u32>(b.registers[register], 4 * (column + next) + holder));
        #[unroll]
        for index in 0..2 * halves {
            let x = left[index / 2];
            let y = right[index % 2];
            if S::IS_INT {
                let signed = const {
                    [
                        matches!(T::COMPONENT, Component::I8),
                        matches!(U::COMPONENT, Component::I8),
                    ]
                };
                integers[index] = integers[index].wrapping_add(dot(x, y, signed));
            } else {
                let low = widen::<T>(x).mul_add(widen::<U>(y), floats[index]);
                floats[index] = widen::<T>(x >> 16).mul_add(widen::<U>(y >> 16), low);
            }
        }
    }
    Fragment::pack::<4>(std::array::from_fn(|i| {
        if S::IS_INT {
            convert(integers[i])
        } else {
            convert(floats[i])
        }
    }))
}

/// The element in the low bits of a register.
#[device]
fn widen<T: MatrixElement>(register: u32) -> f32 {
    convert(from_word::<T>(register))
}

/// A row of the left factor, or a column of the right one, in this lane's product of the shape
/// m8n8k4.
#[device]
fn whole_line<T: MatrixElement, Role: Part, const R: usize, const C: usize>(
    factor: Fragment<T, Role, R, C>,
    line: usize,
) -> [f32; 4] {
    // A product has four neighbouring lanes in each half of the warp, which hold four lines each.
    let first = (lane() & 12) + line / 4 * 16;
    let of_lane = |holder: usize| {
        [0, 1].map(|register| shfl::<WARP, u32>(factor.registers[register], first + holder))
    };
    let element = |[low, high]: [u32; 2], i: usize| {
        widen::<T>((if i < 2 { low } else { high }) >> (i % 2 * 16))
    };
    if Role::IS_ACROSS {
        return std::array::from_fn(|k| element(of_lane(k), line % 4));
    }
    let registers = of_lane(line % 4);
    std::array::from_fn(|k| element(registers, k))
}

/// The shape m8n8k4. Each lane gathers the whole rows and columns that its sums need.
#[device]
fn four_products<
    T: MatrixElement,
    U: MatrixElement,
    S: MatrixElement,
    A: Left,
    B: Right,
    const M: usize,
    const K: usize,
>(
    a: Fragment<T, A, M, K>,
    b: Fragment<U, B, K, 8>,
    sum: Fragment<S, MatAcc, M, 8>,
) -> Fragment<S, MatAcc, M, 8> {
    let position = |index: usize| Fragment::<S, MatAcc, M, 8>::position(index);
    let rows = [0, 2].map(|index| {
        let (row, _) = position(index);
        whole_line(a, row)
    });
    let columns: [[f32; 4]; 8] = std::array::from_fn(|index| {
        let (_, column) = position(index);
        whole_line(b, column)
    });
    Fragment::pack::<8>(std::array::from_fn(|index| {
        // In `f32`, bit 1 of the index chooses between two rows. In `f16` there is one. What is not
        // used is dropped.
        let row_bit = if size_of::<S>() == 4 { index & 2 } else { 0 };
        let x = rows[row_bit / 2];
        let y = columns[index - row_bit];
        let low = x[1].mul_add(y[1], x[0].mul_add(y[0], convert(sum.element(index))));
        convert(x[3].mul_add(y[3], x[2].mul_add(y[2], low)))
    }))
}
