//! Portable bodies for the methods of std that no device has as an instruction. `spec/floats.md`
//! states their bounds.
//!
//! They lean on as little as Vulkan promises. `mul_add` may round twice, division may be
//! approximate and fail on huge divisors, and subnormals may be flushed. Only the core operations
//! are trusted with NaN and infinity, so a body computes its formula on any argument, and then
//! selects the special answers.
//!
//! Where the target is known to do better, some bodies take a shorter way. `fuses_mul_add` and
//! `is_close` say so. The simulator computes the device's approximations exactly, so only that
//! device can show that a body which `is_close` keeps its bound.
//!
//! Each row of the `Maths` family in `stdlib/src/table.rs` is the function of that name here.

// A body that has no row could never be called.
#![deny(dead_code)]

mod arithmetic;
mod circular;
mod exponential;
#[rustfmt::skip]
mod fits;
mod fused;
mod logarithm;
mod primitive;

pub use exponential::erf;
pub use fused::bf16_mul_add;
use spirl_trace::{Portable, Scalar, placeholder, stdlib::MathsFn};

use self::{arithmetic::*, circular::*, exponential::*, logarithm::*, primitive::Primitive};

/// Finds a portable body, as a function that calls it on placeholders.
pub fn portable(ty: Scalar, operation: Portable) -> Option<fn()> {
    match ty {
        Scalar::F32 => Some(body::<f32>(operation)),
        Scalar::F64 => Some(body::<f64>(operation)),
        _ => None,
    }
}

fn body<T: Primitive>(operation: Portable) -> fn() {
    match operation {
        Portable::Method(method) => method_body::<T>(method),
        Portable::Remainder => || _ = rem::<T>(placeholder(), placeholder()),
    }
}

/// Defines `method_body` from the `Maths` family of the table, and passes over the other families.
macro_rules! define_method_body {
    ($(#[doc = $title:literal] $family:ident($functions:ident) $groups:tt)*) => {
        $(define_method_body!(@ $family $groups);)*
    };
    (@ Maths {
        impl $owners:tt (self) mirror $mirror:ident {
            $($variant:ident = $name:ident($($argument:ident),*);)*
        }
    }) => {
        fn method_body<T: Primitive>(method: MathsFn) -> fn() {
            match method {
                $(MathsFn::$variant => || {
                    _ = $name::<T>(placeholder(), $(define_method_body!(@ argument $argument)),*);
                },)*
            }
        }
    };
    (@ argument $letter:ident) => { placeholder() };
    (@ $family:ident $groups:tt) => {};
}

spirl_trace::stdlib::table!(define_method_body);
