//! Matrices that the lanes of a subgroup hold between them, and multiply on the device's matrix units.

#![expect(unused_variables, reason = "these bodies are the compiler's")]

use std::marker::PhantomData;

use half::{bf16, f16};
use spirl_macros::{DeviceType, device};
use spirl_trace::{Component, DeviceType, Role, Type};

use crate::{Number, device_only, sealed::Sealed};

/// The types that a [`Matrix`] can hold.
pub trait MatrixElement: Number {
    /// Its name among a target's matrix shapes.
    const COMPONENT: Component;
}

/// The float types that a [`Matrix`] can hold.
pub trait MatrixFloat: MatrixElement {}

/// The accumulator types for a product of `A`s and `B`s.
#[diagnostic::on_unimplemented(message = "a product of `{A}` and `{B}` matrices cannot be accumulated in `{Self}`")]
pub trait Accumulates<A: MatrixElement, B: MatrixElement>: MatrixElement {}

macro_rules! elements {
    ($($ty:ty: $component:ident $(accumulates $($a:ident * $b:ident),*)?;)*) => {$(
        impl MatrixElement for $ty {
            const COMPONENT: Component = Component::$component;
        }

        $($(impl Accumulates<$a, $b> for $ty {})*)?
    )*};
}

elements! {
    f16: F16 accumulates f16 * f16;
    bf16: BF16;
    f32: F32 accumulates f16 * f16, bf16 * bf16, f32 * f32;
    i8: I8;
    u8: U8;
    i32: I32 accumulates i8 * i8, i8 * u8, u8 * i8, u8 * u8;
    u32: U32 accumulates u8 * u8;
}

impl MatrixFloat for f16 {}
impl MatrixFloat for bf16 {}
impl MatrixFloat for f32 {}

/// [`MatA`], [`MatB`] or [`MatAcc`].
pub trait MatrixRole: Sealed + DeviceType + Copy {
    #[doc(hidden)]
    const ROLE: Role;
}

macro_rules! roles {
    ($(#[$doc:meta] $name:ident: $role:ident;)*) => {$(
        #[$doc]
        #[derive(DeviceType, Clone, Copy, Debug)]
        pub struct $name;

        impl Sealed for $name {}

        impl MatrixRole for $name {
            const ROLE: Role = Role::$role;
        }
    )*};
}

roles! {
    /// The role of the left factor of a product.
    MatA: A;
    /// The role of the right factor of a product.
    MatB: B;
    /// The role of the accumulator and the result of a product.
    MatAcc: Accumulator;
}

/// The scope of a matrix that one subgroup holds.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Subgroup;

/// [`RowMajor`] or [`ColMajor`].
pub trait MatrixLayout: Sealed + DeviceType + Copy {}

/// A tile whose rows are contiguous, and start this many elements apart.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct RowMajor(pub usize);

/// A tile whose columns are contiguous, and start this many elements apart.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct ColMajor(pub usize);

impl Sealed for RowMajor {}
impl Sealed for ColMajor {}
impl MatrixLayout for RowMajor {}
impl MatrixLayout for ColMajor {}

/// An `R`×`C` matrix that the lanes of a subgroup hold between them.
///
/// Every lane must reach each operation, with the same operands. Any shape runs on any device: one that the device
/// lists is one instruction, a multiple of such a shape is several, and the rest are emulated.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T, Role, const R: usize, const C: usize, Scope = Subgroup>(PhantomData<(T, Role, Scope)>);

impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize> DeviceType for Matrix<T, Role, R, C> {
    fn describe() -> Type {
        Type::Matrix(T::COMPONENT, Role::ROLE, [R, C])
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self(PhantomData))
    }

    fn encode(&self, _: &mut Vec<u64>) {}
}

#[device]
impl<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize> Matrix<T, Role, R, C> {
    /// A matrix of zeros.
    pub fn zero() -> Self {
        Self::fill(T::default())
    }

    /// A matrix with `value` in every element.
    #[intrinsic("matrix_splat")]
    pub fn fill(value: T) -> Self {
        device_only("Matrix::fill")
    }

    /// Reads the tile that starts at the start of `source`. It is a fault if the tile leaves the slice.
    ///
    /// It is fastest where the address and the stride are known to be multiples of 16 bytes.
    #[intrinsic("matrix_load")]
    pub fn load(source: &[T], layout: impl MatrixLayout) -> Self {
        device_only("Matrix::load")
    }

    /// Writes the tile that starts at the start of `destination`. It is a fault if the tile leaves the slice, or
    /// overlaps itself.
    ///
    /// Any lane may write any element, so a barrier must come before the tile is read.
    #[intrinsic("matrix_store")]
    pub fn store(self, destination: &mut [T], layout: impl MatrixLayout) {
        device_only("Matrix::store")
    }
}

#[device]
impl<T: MatrixElement, const M: usize, const K: usize> Matrix<T, MatA, M, K> {
    /// `self * right + sum`. Integers wrap. The order and the rounding of a float sum are the device's.
    #[intrinsic("matrix_mul_add")]
    pub fn mul_add<U: MatrixElement, S: Accumulates<T, U>, const N: usize>(
        self,
        right: Matrix<U, MatB, K, N>,
        sum: Matrix<S, MatAcc, M, N>,
    ) -> Matrix<S, MatAcc, M, N> {
        device_only("Matrix::mul_add")
    }
}

#[device]
impl<T: MatrixFloat, Role: MatrixRole, const R: usize, const C: usize> Matrix<T, Role, R, C> {
    /// Converts each element to another float type.
    #[intrinsic("matrix_cast")]
    pub fn cast<U: MatrixFloat>(self) -> Matrix<U, Role, R, C> {
        device_only("Matrix::cast")
    }
}
