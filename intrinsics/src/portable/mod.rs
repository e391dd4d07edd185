//! Portable bodies for the methods of std that no device has as an instruction. `spec/floats.md`
//! states their bounds.
//!
//! They lean on as little as Vulkan promises. `mul_add` may round twice, division may be
//! approximate and fail on huge divisors, and subnormals may be flushed. Only the core operations
//! are trusted with NaN and infinity, so a body computes its formula on any argument, and then
//! selects the special answers.

mod arithmetic;
mod circular;
mod exponential;
#[rustfmt::skip]
mod fits;
mod fused;
mod logarithm;
mod real;

pub use exponential::erf;
pub use fused::bf16_mul_add;
use spirl_trace::placeholder;

use self::{arithmetic::*, circular::*, exponential::*, logarithm::*, real::Real};

/// Finds the body of a method by its type and its name.
pub fn portable(ty: &str, name: &str) -> Option<fn()> {
    match ty {
        "f32" => body::<f32>(name),
        "f64" => body::<f64>(name),
        _ => None,
    }
}

fn body<T: Real>(name: &str) -> Option<fn()> {
    macro_rules! bodies {
        ([$($unary:ident)*] [$($binary:ident)*]) => {
            Some(match name {
                $(stringify!($unary) => || _ = $unary::<T>(placeholder()),)*
                $(stringify!($binary) => || _ = $binary::<T>(placeholder(), placeholder()),)*
                _ => return None,
            })
        };
    }

    bodies!(
        [round fract sqrt cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan sin_cos asin acos atan sinh cosh tanh
         asinh acosh atanh to_degrees to_radians]
        [powi powf log hypot atan2 rem div_euclid rem_euclid midpoint]
    )
}
