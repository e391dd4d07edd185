//! Matrices that a subgroup or a workgroup holds between its invocations, and multiplies on the
//! device's matrix units.
//!
//! This file moves and multiplies whole ones. `elements` reaches inside them, `reshape` moves
//! elements from one invocation to another, `vectors` reduces to a row or a column and spreads one
//! out again, `blocks` cuts and joins them, and `edges` deals with tiles that stick out of their
//! matrix.

#![expect(unused_variables, reason = "these bodies are the compiler's")]

mod blocks;
mod edges;
mod elements;
mod reshape;
mod types;
mod vectors;

use std::marker::PhantomData;

pub(crate) use edges::place_inside;
pub use edges::{Decode, MatrixCorner};
use spirl_macros::device;
use spirl_trace::{DeviceType, Type};
pub use types::*;

use crate::{device_only, subgroup, workgroup};

/// An `R`×`C` matrix that the invocations of a subgroup, or of a [`Workgroup`], hold between them.
///
/// All of them must reach each operation, with the same operands. Any shape runs on any device: one
/// that the device lists is one instruction, a multiple of such a shape is several, and the rest
/// are emulated.
///
/// The operators work element by element, with another matrix or with one number on the right. A
/// reference on the right is [broadcast](Matrix::broadcast) first, as in `scores - &maxima`.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T, Role, const R: usize, const C: usize, Scope = Subgroup>(
    PhantomData<(T, Role, Scope)>,
);

/// An `R`×`C` block of numbers that a whole workgroup works on.
///
/// It is a [`Matrix`] that can take any place in a product. The compiler chooses which invocation
/// holds each element, and writes the barriers and the workgroup memory. A tile of one dimension is
/// a single row, `Tile<T, 1, N>`, or a single column.
pub type Tile<T, const R: usize, const C: usize> = Matrix<T, MatAcc, R, C, Workgroup>;

impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope> DeviceType
    for Matrix<T, Role, R, C, S>
{
    fn describe() -> Type {
        Type::Matrix(T::COMPONENT, Role::ROLE, [R, C], S::IS_WORKGROUP)
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self(PhantomData))
    }

    fn encode(&self, _: &mut Vec<u64>) {}
}

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize, S: MatrixScope>
    Matrix<T, Role, R, C, S>
{
    /// A matrix of zeros.
    pub fn zero() -> Self {
        Self::fill(T::default())
    }

    /// A matrix with `value` in every element.
    #[intrinsic(Matrix::Splat)]
    #[doc(alias = "__spirv_CompositeConstruct")]
    pub fn fill(value: T) -> Self {
        device_only("Matrix::fill")
    }

    /// Reads the tile that starts at the start of `source`. It is a fault if the tile leaves the
    /// slice, or if it is a workgroup's and overlaps itself.
    ///
    /// It is fastest where the address and the stride are known to be multiples of 16 bytes.
    #[intrinsic(Matrix::Load)]
    #[doc(
        alias = "__spirv_CooperativeMatrixLoadKHR",
        alias = "__spirv_JointMatrixLoadINTEL"
    )]
    pub fn load(source: &[T], layout: impl MatrixLayout<Role>) -> Self {
        device_only("Matrix::load")
    }

    /// Writes the tile that starts at the start of `destination`. It is a fault if the tile leaves
    /// the slice, or overlaps itself.
    ///
    /// Any invocation may write any element, so a barrier must come before the tile is read.
    #[intrinsic(Matrix::Store)]
    #[doc(
        alias = "__spirv_CooperativeMatrixStoreKHR",
        alias = "__spirv_JointMatrixStoreINTEL"
    )]
    pub fn store(self, destination: &mut [T], layout: impl MatrixLayout<Role>) {
        device_only("Matrix::store")
    }
}

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize> Matrix<T, Role, R, C> {
    /// Writes `R * C` elements in the order that the device reads back fastest, which is that of
    /// its registers.
    ///
    /// Only [`Matrix::load_fragments`] can make sense of them, for the same type, device and
    /// subgroup width.
    #[intrinsic(Matrix::StoreFragments)]
    pub fn store_fragments(self, destination: &mut [T]) {
        device_only("Matrix::store_fragments")
    }

    /// Reads what [`Matrix::store_fragments`] wrote, 16 bytes to a lane at a time where `source` is
    /// aligned.
    #[intrinsic(Matrix::LoadFragments)]
    pub fn load_fragments(source: &[T]) -> Self {
        device_only("Matrix::load_fragments")
    }

    /// Hints that [`Matrix::load`] will soon read this tile of a buffer. It does nothing if the
    /// tile leaves the slice, so a loop may ask for the tile after its last.
    #[doc(
        alias = "__spirv_CooperativeMatrixPrefetchINTEL",
        alias = "__spirv_Subgroup2DBlockPrefetchINTEL"
    )]
    pub fn prefetch(source: &[T], layout: impl MatrixLayout<Role>) {
        let [lines, len] = layout.lines([R, C], size_of::<T>());
        // No instruction reaches further, and below this the extent cannot overflow.
        let reach = u32::MAX as usize / size_of::<T>();
        let extent = (lines - 1) * layout.stride().min(reach) + len;
        if extent <= source.len().min(reach) {
            Self::zero().prefetch_like(source, layout);
        }
    }

    /// The matrix only tells the compiler the type. In the portable body, each lane takes a line.
    #[portable(Matrix::Prefetch)]
    fn prefetch_like(self, source: &[T], layout: impl MatrixLayout<Role>) {
        let [lines, len] = layout.lines([R, C], size_of::<T>());
        #[unroll]
        for first in (0..lines).step_by(subgroup::size()) {
            let line = (first + subgroup::lane()).min(lines - 1);
            workgroup::prefetch(&source[line.saturating_mul(layout.stride())..][..len]);
        }
    }
}

#[device]
impl<T: MatrixElement, Left: MatrixRole, const M: usize, const K: usize, S: Multiplies<Left>>
    Matrix<T, Left, M, K, S>
{
    /// `self * right + sum`. Integers wrap. The order and the rounding of a float sum are the
    /// device's.
    ///
    /// The factors are a [`MatA`] and a [`MatB`], or two [`Tile`]s.
    #[doc(
        alias = "__spirv_CooperativeMatrixMulAddKHR",
        alias = "__spirv_JointMatrixMadINTEL"
    )]
    #[doc(
        alias = "__spirv_JointMatrixUUMadINTEL",
        alias = "__spirv_JointMatrixUSMadINTEL"
    )]
    #[doc(alias = "__spirv_JointMatrixSUMadINTEL")]
    pub fn mul_add<U: MatrixElement, A: Accumulates<T, U>, const N: usize>(
        self,
        right: Matrix<U, S::Right, K, N, S>,
        sum: Matrix<A, MatAcc, M, N, S>,
    ) -> Matrix<A, MatAcc, M, N, S> {
        Self::product(self.convert(), right.convert::<U, MatB>(), sum)
    }

    /// Like [`Matrix::mul_add`] on bytes, but the exact product and `sum` are added with
    /// saturation.
    pub fn saturating_mul_add<U: MatrixElement, const N: usize>(
        self,
        right: Matrix<U, S::Right, K, N, S>,
        sum: Matrix<i32, MatAcc, M, N, S>,
    ) -> Matrix<i32, MatAcc, M, N, S>
    where
        i32: Accumulates<T, U>,
    {
        // No side is long enough for a sum of products of bytes to overflow.
        self.mul_add(right, Matrix::<i32, MatAcc, M, N, S>::zero())
            .zip_with(sum, i32::saturating_add)
    }

    /// [`Matrix::mul_add`], once the factors have their roles.
    #[intrinsic(Matrix::MulAdd)]
    fn product<U: MatrixElement, A: MatrixElement, const N: usize>(
        left: Matrix<T, MatA, M, K, S>,
        right: Matrix<U, MatB, K, N, S>,
        sum: Matrix<A, MatAcc, M, N, S>,
    ) -> Matrix<A, MatAcc, M, N, S> {
        device_only("Matrix::mul_add")
    }
}
