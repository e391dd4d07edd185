//! [`Number`], and the conversions that generic code can make between any two of them.

use bytemuck::Pod;
use half::{bf16, f16};
use spirl_macros::device;
use spirl_trace::DeviceType;

use crate::{sealed::Sealed, tf32};

/// The integer and float types.
pub trait Number: Sealed + DeviceType + Pod + Default + PartialOrd + Exactly {}

/// Holds any number without loss.
pub enum Exact {
    Int(i128),
    Float(f64),
}

impl Exact {
    /// Truncates to an `f32` whose last bit is set if anything was lost, so that rounding it again
    /// is as good as once.
    fn shorten(self) -> f32 {
        // `excess` compares the magnitude of the nearest `f32` with that of the value.
        let (nearest, excess) = match self {
            Self::Int(value) => {
                let nearest = value as f32;
                (nearest, (nearest as i128).abs().cmp(&value.abs()))
            }
            Self::Float(value) if value.is_nan() => return value as f32,
            Self::Float(value) => {
                let nearest = value as f32;
                (nearest, f64::from(nearest).abs().total_cmp(&value.abs()))
            }
        };
        let truncated = nearest.to_bits() - u32::from(excess.is_gt());
        f32::from_bits(truncated | u32::from(excess.is_ne()))
    }
}

/// How the host converts numbers.
#[doc(hidden)]
pub trait Exactly {
    const IS_INT: bool = false;
    const IS_TF32: bool = false;

    fn to_exact(self) -> Exact;
    fn from_exact(exact: Exact) -> Self;
}

macro_rules! primitives {
    ($($kind:ident: $($ty:ty)*;)*) => {$($(
        impl Number for $ty {}

        impl Exactly for $ty {
            const IS_INT: bool = matches!(Exact::$kind(0 as _), Exact::Int(_));

            fn to_exact(self) -> Exact {
                Exact::$kind(self as _)
            }

            fn from_exact(exact: Exact) -> Self {
                match exact {
                    Exact::Int(value) => value as _,
                    Exact::Float(value) => value as _,
                }
            }
        }
    )*)*};
}

primitives! {
    Int: u8 u16 u32 u64 usize i8 i16 i32 i64 isize;
    Float: f32 f64;
}

macro_rules! through_f32 {
    ($($ty:ident { is_tf32: $is_tf32:literal })*) => {$(
        impl Number for $ty {}

        impl Exactly for $ty {
            const IS_TF32: bool = $is_tf32;

            fn to_exact(self) -> Exact {
                self.to_f32().to_exact()
            }

            fn from_exact(exact: Exact) -> Self {
                Self::from_f32(exact.shorten())
            }
        }
    )*};
}

through_f32! {
    f16 { is_tf32: false }
    bf16 { is_tf32: false }
    tf32 { is_tf32: true }
}

/// `value as U`. To a format that `as` does not know, it rounds once, to the nearest value.
#[device]
pub(crate) fn convert<T: Number, U: Number>(value: T) -> U {
    // To the compiler a `tf32` is an `f32`, so it would not round.
    if U::IS_TF32 {
        as_type(tf32::from_f32(shorten(value)))
    } else {
        as_type(value)
    }
}

/// See [`Exact::shorten`].
#[device]
#[intrinsic(Convert::Shorten)]
fn shorten<T: Number>(value: T) -> f32 {
    value.to_exact().shorten()
}

/// `value as U`, where a `tf32` counts as an `f32`.
#[device]
#[intrinsic(Convert::AsType)]
fn as_type<T: Number, U: Number>(value: T) -> U {
    U::from_exact(value.to_exact())
}

/// The first scalars of `value`, behind any references, as another type. The scalars keep their
/// order and their own types.
#[device]
#[allow(dead_code, reason = "only the `glam` feature calls it")]
#[intrinsic(Convert::Regroup)]
pub(crate) fn regroup<A, B>(value: A) -> B {
    let mut words = Vec::new();
    value.encode(&mut words);
    *B::decode(&mut words.as_slice()).expect("the value has enough scalars")
}
