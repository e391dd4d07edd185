//! What lets one body serve `f32` and `f64`: their bits, their constants, and powers of two.

mod instructions;
mod pair;

pub use instructions::*;
pub use pair::*;
use spirl_macros::{DeviceType, device};

use super::fits::ByWidth;
use crate::Float;

/// The bits of a float. An `f32`'s only word is both.
#[derive(DeviceType, Clone, Copy)]
pub struct Words {
    pub high: i32,
    pub low: i32,
}

/// `f32` or `f64`. The bits come in 32-bit words, so that `f32` needs no wider arithmetic.
#[device]
pub trait Primitive: Float {
    /// Whether it is `f64`.
    const IS_WIDE: bool;
    /// The number of bits in the stored fraction.
    const FRACTION: i32;
    /// What the stored exponent exceeds the true one by, which is also the greatest exponent.
    const BIAS: i32;
    /// Where the exponent starts in the high word.
    const SHIFT: i32 = Self::FRACTION % 32;

    /// Only for constants, which fold: no `f64` may reach the code for `f32`.
    fn of(constant: f64) -> Self;
    fn from_i32(n: i32) -> Self;
    fn from_u64(n: u64) -> Self;
    fn words(self) -> Words;
    /// An `f32` takes only the high word.
    fn from_words(high: i32, low: i32) -> Self;
}

macro_rules! primitive {
    ($ty:ident $bits:ident) => {
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Primitive for $ty {
            const IS_WIDE: bool = $bits::BITS == 64;
            const FRACTION: i32 = $ty::MANTISSA_DIGITS as i32 - 1;
            const BIAS: i32 = $ty::MAX_EXP - 1;

            fn of(constant: f64) -> Self {
                constant as $ty
            }

            fn from_i32(n: i32) -> Self {
                n as $ty
            }

            fn from_u64(n: u64) -> Self {
                n as $ty
            }

            fn words(self) -> Words {
                Words {
                    high: (self.to_bits() >> ($bits::BITS - 32)) as i32,
                    low: self.to_bits() as i32,
                }
            }

            fn from_words(high: i32, low: i32) -> Self {
                let low = if Self::IS_WIDE { low as u32 } else { 0 };
                $ty::from_bits((high as u32 as $bits) << ($bits::BITS - 32) | low as $bits)
            }
        }
    };
}

primitive!(f32 u32);
primitive!(f64 u64);

/// A constant that differs between the widths.
#[device]
pub fn either<T: Primitive>(narrow: f64, wide: f64) -> T {
    T::of(if T::IS_WIDE { wide } else { narrow })
}

/// The value at `x` of the polynomial for this width.
#[device]
pub fn polynomial<T: Primitive, const M: usize, const N: usize>(x: T, fit: ByWidth<M, N>) -> T {
    if T::IS_WIDE {
        horner(x, fit.wide)
    } else {
        horner(x, fit.narrow)
    }
}

#[device]
fn horner<T: Primitive, const N: usize>(x: T, coefficients: [f64; N]) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    #[unroll]
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, T::of(coefficients[power]));
    }
    sum
}

/// `2^n`, which must be normal.
#[device]
pub fn power<T: Primitive>(n: i32) -> T {
    T::from_words((n + T::BIAS) << T::SHIFT, 0)
}

/// `x * 2^n`, for up to twice the exponents that [`power`] takes.
#[device]
pub fn scale<T: Primitive>(x: T, n: i32) -> T {
    x * power::<T>(n >> 1) * power::<T>(n - (n >> 1))
}

/// The integer nearest to a small `x`, as a float and as an `i32`. Adding a large constant leaves
/// it in the low bits.
#[device]
pub fn nearest<T: Primitive>(x: T) -> (T, i32) {
    let large = T::of(1.5) * power::<T>(T::FRACTION);
    // Fast maths would cancel the sum against the difference.
    let whole = if is_fast_math() {
        x.round_ties_even()
    } else {
        x + large - large
    };
    let sum = if is_fast_math() {
        whole + large
    } else {
        x + large
    };
    (whole, sum.words().low.wrapping_sub(large.words().low))
}

/// `|x|` as an integer, and the power of two that it is multiplied by.
#[device]
pub fn integer_parts<T: Primitive>(x: T) -> (u64, i32) {
    let Words { high, low } = x.abs().words();
    // A subnormal has the exponent of the least normal number. Any other keeps its leading 1.
    let exponent = (high >> T::SHIFT).max(1);
    let high = (high - ((exponent - 1) << T::SHIFT)) as u32 as u64;
    let digits = if T::IS_WIDE {
        high << 32 | low as u32 as u64
    } else {
        high
    };
    (digits, exponent - T::BIAS - T::FRACTION)
}
