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
    ($($ty:ident $is_tf32:literal)*) => {$(
        impl Number for $ty {}

        impl Exactly for $ty {
            const IS_TF32: bool = $is_tf32;

            fn to_exact(self) -> Exact {
                self.to_f32().to_exact()
            }

            fn from_exact(exact: Exact) -> Self {
                Self::from_f32(f32::from_exact(exact))
            }
        }
    )*};
}

through_f32!(f16 false bf16 false tf32 true);

/// `value as U`. The formats that `as` does not know go through `f32`.
#[device]
pub(crate) fn convert<T: Number, U: Number>(value: T) -> U {
    // To the compiler a `tf32` is an `f32`, so it would not round.
    if U::IS_TF32 { as_type(tf32::from_f32(as_type(value))) } else { as_type(value) }
}

#[device]
#[intrinsic("as_type")]
fn as_type<T: Number, U: Number>(value: T) -> U {
    U::from_exact(value.to_exact())
}
