//! The parameters of a matrix: its elements, role and scope, and the layouts that it can have in
//! memory.

use half::{bf16, f16};
use spirl_macros::{DeviceType, device};
use spirl_targets::Component;
pub use spirl_trace::intrinsic::arguments::{ColMajor, Packed, RowMajor};
use spirl_trace::{DeviceType, Role};

use crate::{Number, sealed::Sealed, tf32};

/// The types that a [`Matrix`](crate::Matrix) can hold.
pub trait MatrixElement: Number {
    /// Its name among a target's matrix shapes.
    const COMPONENT: Component;
}

/// The accumulator types for a product of `A`s and `B`s.
#[diagnostic::on_unimplemented(
    message = "a product of `{A}` and `{B}` matrices cannot be accumulated in `{Self}`"
)]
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
    bf16: BF16 accumulates bf16 * bf16;
    tf32: TF32;
    f32: F32 accumulates f16 * f16, bf16 * bf16, tf32 * tf32, f32 * f32;
    f64: F64 accumulates f64 * f64;
    i8: I8;
    u8: U8;
    i32: I32 accumulates i8 * i8, i8 * u8, u8 * i8, u8 * u8;
    u32: U32 accumulates u8 * u8;
}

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

/// The scopes in which a matrix with the role `Left` can be the left factor of a product.
#[diagnostic::on_unimplemented(
    message = "a `{Left}` matrix of a `{Self}` cannot be the left factor of a product",
    note = "the factors are a `MatA` and a `MatB`, or two `Tile`s; `convert` changes a role"
)]
pub trait Multiplies<Left>: MatrixScope {
    /// The role of the right factor.
    type Right: MatrixRole;
}

impl<S: MatrixScope> Multiplies<MatA> for S {
    type Right = MatB;
}

impl Multiplies<MatAcc> for Workgroup {
    type Right = MatAcc;
}

/// [`Subgroup`] or [`Workgroup`]: the invocations that hold a matrix between them.
#[device]
pub trait MatrixScope: Sealed + DeviceType + Copy {
    #[doc(hidden)]
    const IS_WORKGROUP: bool;
}

/// The scope of a matrix that one subgroup holds.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Subgroup;

/// The scope of a matrix that a whole workgroup holds.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Workgroup;

impl Sealed for Subgroup {}
impl Sealed for Workgroup {}

#[device]
impl MatrixScope for Subgroup {
    const IS_WORKGROUP: bool = false;
}

#[device]
impl MatrixScope for Workgroup {
    const IS_WORKGROUP: bool = true;
}

/// [`RowMajor`], [`ColMajor`], or for a right factor [`Packed`].
///
/// A layout cuts a matrix into *lines*, each of which is contiguous in memory.
#[device]
pub trait MatrixLayout<Role>: Sealed + DeviceType + Copy {
    /// The elements from the start of one line to that of the next.
    #[doc(hidden)]
    fn stride(self) -> usize;

    /// The line of the element at a row and a column, and its position there. `bytes` is the size
    /// of an element.
    #[doc(hidden)]
    fn place(self, at: [usize; 2], bytes: usize) -> [usize; 2];

    /// The number of lines of a matrix of this size, and their length.
    #[doc(hidden)]
    fn lines(self, size: [usize; 2], bytes: usize) -> [usize; 2] {
        self.place(size, bytes)
    }
}

impl Sealed for RowMajor {}
impl Sealed for ColMajor {}
impl Sealed for Packed {}

#[device]
impl<Role> MatrixLayout<Role> for RowMajor {
    fn stride(self) -> usize {
        self.0
    }

    fn place(self, at: [usize; 2], _bytes: usize) -> [usize; 2] {
        at
    }
}

#[device]
impl<Role> MatrixLayout<Role> for ColMajor {
    fn stride(self) -> usize {
        self.0
    }

    fn place(self, [row, column]: [usize; 2], _bytes: usize) -> [usize; 2] {
        [column, row]
    }
}

/// The bytes of one column that [`Packed`] keeps together.
const GROUP_BYTES: usize = 4;

#[device]
impl MatrixLayout<MatB> for Packed {
    fn stride(self) -> usize {
        self.0
    }

    fn place(self, [row, column]: [usize; 2], bytes: usize) -> [usize; 2] {
        let group = GROUP_BYTES.div_ceil(bytes);
        [row / group, column * group + row % group]
    }

    fn lines(self, [rows, columns]: [usize; 2], bytes: usize) -> [usize; 2] {
        let group = GROUP_BYTES.div_ceil(bytes);
        [rows.div_ceil(group), columns.saturating_mul(group)]
    }
}
