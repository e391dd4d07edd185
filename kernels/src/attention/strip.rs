//! A subgroup's matrix whose width is a `#[comptime]` value, so that rustc compiles one kernel for
//! every size of head.

use spirl::{MatrixElement, MatrixRole, prelude::*};

use super::MOST_HEAD_SIZE;
use crate::{
    Real,
    gemm::operand::SIDE,
    packing::{Panels, multiply},
};

const MOST_FRAGMENTS: usize = MOST_HEAD_SIZE / SIDE;

pub type Sums<const ROWS: usize, const COLUMNS: usize> = Matrix<f32, MatAcc, ROWS, COLUMNS>;

/// Fragments side by side. Those that go unused cost nothing.
#[derive(DeviceType, Clone, Copy)]
pub struct Strip<T: MatrixElement, Role: MatrixRole, const ROWS: usize> {
    fragments: [Matrix<T, Role, ROWS, SIDE>; MOST_FRAGMENTS],
}

#[device]
impl<T: MatrixElement, Role: MatrixRole, const ROWS: usize> Strip<T, Role, ROWS> {
    pub fn zero() -> Self {
        Self {
            fragments: [Matrix::zero(); MOST_FRAGMENTS],
        }
    }

    pub fn new(columns: usize, fragment: impl Fn(usize) -> Matrix<T, Role, ROWS, SIDE>) -> Self {
        let mut strip = Self::zero();
        #[unroll]
        for across in 0..columns / SIDE {
            strip.fragments[across] = fragment(across);
        }
        strip
    }

    pub fn get(self, across: usize) -> Matrix<T, Role, ROWS, SIDE> {
        self.fragments[across]
    }
}

/// [`Panels::mul_add`] on sums that are `depth` long, given each fragment of the left factor and of
/// the sums. If it `is_frugal`, it asks for one only when it needs that, so few are in registers at
/// once.
#[device]
pub fn multiply_in<T: Real, const ROWS: usize>(
    is_frugal: bool,
    left: impl Fn(usize) -> Matrix<T, MatA, ROWS, SIDE>,
    depth: usize,
    panels: Panels,
    right: &[T],
    sums: impl Fn(usize) -> Sums<ROWS, SIDE>,
) -> Strip<f32, MatAcc, ROWS> {
    let columns = panels.fragments * SIDE;
    if is_frugal {
        return Strip::new(columns, |across| {
            let mut sum = sums(across);
            #[unroll]
            for step in 0..depth / SIDE {
                sum = multiply::<T, ROWS>(left(step), panels.fragment(right, step, across), sum);
            }
            sum
        });
    }
    let mut strip = Strip::new(columns, sums);
    #[unroll]
    for step in 0..depth / SIDE {
        let left = left(step);
        let old = strip;
        strip = Strip::new(columns, |across| {
            multiply::<T, ROWS>(left, panels.fragment(right, step, across), old.get(across))
        });
    }
    strip
}

/// Combines this invocation's elements of a matrix with `start`.
#[device]
pub fn fold_share<const ROWS: usize, const COLUMNS: usize>(
    matrix: Sums<ROWS, COLUMNS>,
    start: f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let mut all = start;
    #[unroll]
    for i in 0..Sums::<ROWS, COLUMNS>::share_len() {
        all = combine(all, matrix.get(i));
    }
    all
}
