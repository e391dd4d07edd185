//! The operations that a [subgroup](crate::subgroup::reduce()) or a
//! [workgroup](crate::workgroup::reduce()) reduces and scans with.
//!
//! The bitwise ones take no floats.
//!
//! ```compile_fail,E0277
//! # use spirl_intrinsics::{combine::Xor, subgroup};
//! subgroup::reduce(1.0f32, Xor);
//! ```

#![expect(unused_variables, reason = "these bodies are the compiler's")]

use std::ops::{BitAnd, BitOr, BitXor};

use spirl_macros::{DeviceType, device};
use spirl_trace::intrinsic::arguments::Combiner;

use crate::{Number, device_only};

/// An associative operation on `T`. One of your own need not be commutative, and runs on shuffles.
///
/// ```
/// # extern crate spirl_intrinsics as spirl;
/// # use {spirl::combine::Combine, spirl_macros::{DeviceType, device}};
/// /// The first of the greatest values, and its position.
/// #[derive(DeviceType, Clone, Copy)]
/// struct ArgMax;
///
/// #[device]
/// impl Combine<(f32, u32)> for ArgMax {
///     fn identity(self) -> (f32, u32) {
///         (f32::NEG_INFINITY, 0)
///     }
///
///     fn combine(self, earlier: (f32, u32), later: (f32, u32)) -> (f32, u32) {
///         if later.0 > earlier.0 { later } else { earlier }
///     }
/// }
///
/// assert_eq!(ArgMax.combine((2.0, 0), (2.0, 1)), (2.0, 0));
/// ```
#[device]
pub trait Combine<T: Copy>: Copy {
    /// The operation as a device knows it, which lets a reduction be one instruction.
    #[doc(hidden)]
    const BUILTIN: Option<Combiner> = None;

    /// The value that changes nothing that it is combined with.
    fn identity(self) -> T;

    /// Combines the values of two runs of invocations.
    fn combine(self, earlier: T, later: T) -> T;
}

#[device]
#[intrinsic(Reduce::Identity)]
fn identity_of<T>(op: Combiner) -> T {
    device_only("Combine::identity")
}

#[device]
#[intrinsic(Reduce::Combine)]
fn combined<T>(op: Combiner, earlier: T, later: T) -> T {
    device_only("Combine::combine")
}

/// Defines a unit struct for each [`Combiner`], and implements [`Combine`] for the types listed. A
/// type follows its generic parameter, if it has one.
macro_rules! operations {
    ($(
        $(#[$doc:meta])*
        $name:ident { $(<$($generic:ident: [$($bound:tt)*])?> $ty:ty),* }
    )*) => {$(
        $(#[$doc])*
        #[derive(DeviceType, Clone, Copy, Debug)]
        pub struct $name;

        $(
            #[device]
            impl<$($generic: $($bound)*)?> Combine<$ty> for $name {
                const BUILTIN: Option<Combiner> = Some(Combiner::$name);

                fn identity(self) -> $ty {
                    identity_of(Combiner::$name)
                }

                fn combine(self, earlier: $ty, later: $ty) -> $ty {
                    combined(Combiner::$name, earlier, later)
                }
            }
        )*
    )*};
}

operations! {
    /// Adds. Integers wrap, and the order and the rounding of a float sum are the device's.
    #[doc(alias = "__spirv_GroupNonUniformIAdd", alias = "__spirv_GroupNonUniformFAdd")]
    Sum { <T: [Number]> T }
    /// Multiplies, like [`Sum`].
    #[doc(alias = "__spirv_GroupNonUniformIMul", alias = "__spirv_GroupNonUniformFMul")]
    Product { <T: [Number]> T }
    /// The least. A NaN loses to a number, and the result is unspecified if there is no number.
    #[doc(alias = "__spirv_GroupNonUniformSMin", alias = "__spirv_GroupNonUniformUMin")]
    #[doc(alias = "__spirv_GroupNonUniformFMin")]
    Min { <T: [Number]> T }
    /// The greatest, like [`Min`].
    #[doc(alias = "__spirv_GroupNonUniformSMax", alias = "__spirv_GroupNonUniformUMax")]
    #[doc(alias = "__spirv_GroupNonUniformFMax")]
    Max { <T: [Number]> T }
    /// `&` on integers or `bool`.
    #[doc(alias = "__spirv_GroupNonUniformBitwiseAnd")]
    #[doc(alias = "__spirv_GroupNonUniformLogicalAnd")]
    And { <T: [Number + BitAnd]> T, <> bool }
    /// `|` on integers or `bool`.
    #[doc(alias = "__spirv_GroupNonUniformBitwiseOr", alias = "__spirv_GroupNonUniformLogicalOr")]
    Or { <T: [Number + BitOr]> T, <> bool }
    /// `^` on integers or `bool`.
    #[doc(alias = "__spirv_GroupNonUniformBitwiseXor")]
    Xor { <T: [Number + BitXor]> T, <> bool }
}
