//! The share of a matrix that one lane of a warp holds, in PTX's layouts.

use std::marker::PhantomData;

use half::{bf16, f16};
use spirl_macros::{DeviceType, device};
use spirl_trace::DeviceType;

use super::warp::lane;
use crate::{MatA, MatAcc, MatB, Number, sealed::Sealed};

/// The role of an 8×4 left factor in the layout that PTX calls `.col`. [`MatA`] is `.row`.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct ColumnA;

/// The role of a 4×8 right factor in the layout that PTX calls `.row`. [`MatB`] is `.col`.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct RowB;

/// How a role lays out its elements.
pub trait Part: DeviceType + Copy {
    const IS_LEFT: bool = false;
    const IS_RIGHT: bool = false;
    /// Whether a lane's elements share one `k`, where usually they run along it.
    const IS_ACROSS: bool = false;
}

/// [`MatA`] or [`ColumnA`].
pub trait Left: Part {}

/// [`MatB`] or [`RowB`].
pub trait Right: Part {}

macro_rules! factors {
    ($($role:ident: $side:ident $($flag:ident)*;)*) => {$(
        impl $side for $role {}

        impl Part for $role {
            $(const $flag: bool = true;)*
        }
    )*};
}

factors! {
    MatA: Left IS_LEFT;
    ColumnA: Left IS_LEFT IS_ACROSS;
    MatB: Right IS_RIGHT;
    RowB: Right IS_RIGHT IS_ACROSS;
}

impl Part for MatAcc {}

/// One lane's share of an `R`×`C` operand of [`mma()`](super::mma()).
///
/// Unlike a [`Matrix`](crate::Matrix), it has a known layout, so it is always multiplied through
/// shuffles. Only the fragments that PTX has can be made, and only from the right number of
/// elements.
///
/// ```compile_fail,E0277
/// # use {half::f16, spirl_intrinsics::{MatA, ptx::Fragment}};
/// Fragment::<f16, MatA, 16, 32>::zero();
/// ```
///
/// ```compile_fail,E0308
/// # use {half::f16, spirl_intrinsics::{MatA, ptx::Fragment}};
/// Fragment::<f16, MatA, 16, 16>::from_registers([0; 2]);
/// ```
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Fragment<T, Role, const R: usize, const C: usize> {
    /// As many as the largest has. The rest are never read, and cost nothing.
    pub(super) registers: [u32; 8],
    pub(super) marker: PhantomData<(T, Role)>,
}

/// The [`Fragment`]s that exist, with the number of elements and of 32-bit registers that each lane
/// holds.
#[diagnostic::on_unimplemented(
    message = "PTX has no `{Self}` of this size; spec/ptx.md lists its fragments"
)]
pub trait Layout<const ELEMENTS: usize, const REGISTERS: usize>: Sealed {}

impl<T, Role, const R: usize, const C: usize> Sealed for Fragment<T, Role, R, C> {}

/// A line gives a role and a shape, and for each type the elements that a lane holds in how many
/// registers.
macro_rules! layouts {
    ($(
        $role:ident $rows:literal x $columns:literal:
        $($ty:ident $elements:literal in $registers:literal),*;
    )*) => {
        $($(impl Layout<$elements, $registers> for Fragment<$ty, $role, $rows, $columns> {})*)*
    };
}

layouts! {
    MatA 8 x 4: f16 4 in 2;
    ColumnA 8 x 4: f16 4 in 2;
    MatA 8 x 16: i8 4 in 1, u8 4 in 1;
    MatA 16 x 8: f16 4 in 2, bf16 4 in 2;
    MatA 16 x 16: f16 8 in 4, bf16 8 in 4, i8 8 in 2, u8 8 in 2;
    MatA 16 x 32: i8 16 in 4, u8 16 in 4;
    MatB 4 x 8: f16 4 in 2;
    RowB 4 x 8: f16 4 in 2;
    MatB 8 x 8: f16 2 in 1, bf16 2 in 1;
    MatB 16 x 8: f16 4 in 2, bf16 4 in 2, i8 4 in 1, u8 4 in 1;
    MatB 32 x 8: i8 8 in 2, u8 8 in 2;
    MatAcc 8 x 8: f16 8 in 4, f32 8 in 8, i32 2 in 2;
    MatAcc 16 x 8: f16 4 in 2, f32 4 in 4, i32 4 in 4;
}

#[device]
impl<T: Number, Role: Part, const R: usize, const C: usize> Fragment<T, Role, R, C> {
    /// A matrix of zeros.
    pub fn zero<const N: usize, const W: usize>() -> Self
    where
        Self: Layout<N, W>,
    {
        Self {
            registers: [0; 8],
            marker: PhantomData,
        }
    }

    /// From this lane's registers. Each holds its first element in its lowest bits.
    pub fn from_registers<const N: usize, const W: usize>(registers: [u32; W]) -> Self
    where
        Self: Layout<N, W>,
    {
        Self {
            registers: std::array::from_fn(|index| registers[index % W]),
            marker: PhantomData,
        }
    }

    /// This lane's registers.
    pub fn to_registers<const N: usize, const W: usize>(self) -> [u32; W]
    where
        Self: Layout<N, W>,
    {
        std::array::from_fn(|index| self.registers[index])
    }

    /// From this lane's elements.
    pub fn from_array<const N: usize, const W: usize>(elements: [T; N]) -> Self
    where
        Self: Layout<N, W>,
    {
        Self::pack(elements)
    }

    /// This lane's elements.
    pub fn to_array<const N: usize, const W: usize>(self) -> [T; N]
    where
        Self: Layout<N, W>,
    {
        std::array::from_fn(|index| self.element(index))
    }

    /// The row and the column of each of this lane's elements.
    ///
    /// In the shape m8n8k4, that is within the lane's own product, number `lane / 4 % 4` of four.
    pub fn positions<const N: usize, const W: usize>() -> [(usize, usize); N]
    where
        Self: Layout<N, W>,
    {
        std::array::from_fn(|index| Self::position(index))
    }

    /// Like [`Fragment::from_array`], for generic code that cannot name the layout.
    pub(super) fn pack<const N: usize>(elements: [T; N]) -> Self {
        let mut registers = [0; 8];
        #[unroll]
        for index in 0..N {
            let byte = index * size_of::<T>();
            registers[byte / 4] |= to_word(elements[index]) << (byte % 4 * 8);
        }
        Self {
            registers,
            marker: PhantomData,
        }
    }

    pub(super) fn element(self, index: usize) -> T {
        let byte = index * size_of::<T>();
        from_word(self.registers[byte / 4] >> (byte % 4 * 8))
    }

    /// The row and the column of this lane's element `index`. `spec/ptx.md` has the same as tables.
    pub(super) fn position(index: usize) -> (usize, usize) {
        // A warp is eight groups of four lanes.
        let group = lane() / 4;
        let in_group = lane() % 4;
        // In the shape m8n8k4, the upper half of the warp holds the lines from 4 on.
        let half_start = lane() / 16 * 4;
        let per_register = 4 / size_of::<T>();
        let register = index / per_register;
        // A group's lanes hold neighbouring values of k, one register each.
        let k = per_register * in_group + index % per_register;
        let k_per_group = 4 * per_register;

        if R * C == 32 {
            // A factor of m8n8k4. A line is a row of the left one, or a column of the right one.
            let along = if Role::IS_ACROSS { index } else { in_group };
            let line = along + half_start;
            let k = if Role::IS_ACROSS { in_group } else { index };
            if Role::IS_LEFT { (line, k) } else { (k, line) }
        } else if Role::IS_LEFT {
            let row = group + 8 * (register % (R / 8));
            (row, k + k_per_group * (register / (R / 8)))
        } else if Role::IS_RIGHT {
            (k + k_per_group * register, group)
        } else if R == 16 || T::IS_INT {
            // An accumulator of any shape but m8n8k4.
            (group + 8 * (index / 2), 2 * in_group + index % 2)
        } else if per_register == 2 {
            // That of m8n8k4, in `f16`.
            (in_group + half_start, index)
        } else {
            // The same in `f32`.
            let row = (in_group & 1) + (index & 2) + half_start;
            (row, (index & 5) + (in_group & 2))
        }
    }
}

/// A number of at most 32 bits, in the low bits of a word.
#[device]
#[intrinsic(Convert::ToWord)]
fn to_word<T: Number>(value: T) -> u32 {
    let mut word = [0; 4];
    word[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    u32::from_le_bytes(word)
}

/// The inverse of [`to_word`].
#[device]
#[intrinsic(Convert::FromWord)]
pub(super) fn from_word<T: Number>(word: u32) -> T {
    bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size_of::<T>()])
}
