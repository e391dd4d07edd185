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

/// The value at `x` of a polynomial that only one width uses.
#[device]
pub fn horner<T: Primitive, const N: usize>(x: T, coefficients: [f64; N]) -> T {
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

/// Adding this to a small float rounds it, and leaves the integer in the low bits.
#[device]
pub fn rounder<T: Primitive>() -> T {
    T::of(1.5) * power::<T>(T::FRACTION)
}

/// The integer nearest to a small `x * factor`, as a float and as an `i32`.
#[device]
pub fn nearest<T: Primitive>(x: T, factor: T) -> (T, i32) {
    let (whole, bits) = nearest_in_low_bits(x, factor);
    (whole, bits.wrapping_sub(rounder::<T>().words().low))
}

/// Like [`nearest`], but only the low 22 bits of the `i32` are right.
#[device]
pub fn nearest_in_low_bits<T: Primitive>(x: T, factor: T) -> (T, i32) {
    let large = rounder::<T>();
    let (whole, sum) = if is_fast_math() {
        // Fast maths would cancel the sum against the difference.
        let whole = (x * factor).round_ties_even();
        (whole, whole + large)
    } else {
        let sum = x.mul_add(factor, large);
        (sum - large, sum)
    };
    (whole, sum.words().low)
}

/// `|x|`, except that a subnormal may be flushed. Where the device [`is_close`], it takes no
/// instruction of its own.
#[device]
pub fn magnitude<T: Primitive>(x: T) -> T {
    if is_close::<T>() {
        native_abs(x)
    } else {
        x.abs()
    }
}

/// `x`, negated if `sign` is negative. On a magnitude, it is a `copysign` of one instruction.
#[device]
pub fn flip<T: Primitive>(x: T, sign: i32) -> T {
    let Words { high, low } = x.words();
    T::from_words(high ^ (sign & i32::MIN), low)
}

#[device]
fn rough_reciprocal<T: Primitive>(y: T) -> T {
    let root = native_inverse_sqrt(y);
    root * root
}

/// `x / y` within about 8 ULP, for a `y` that is positive and far from both ends of the range.
///
/// Unlike `/`, it never pays for correct rounding.
#[device]
pub fn rough_quotient<T: Primitive>(x: T, y: T) -> T {
    if !is_close::<T>() {
        return x / y;
    }
    x * rough_reciprocal(y)
}

/// Like [`rough_quotient`], within 1 ULP or as good as the device's `/`.
#[device]
pub fn quotient<T: Primitive>(x: T, y: T) -> T {
    let rough = rough_quotient(x, y);
    if !is_close::<T>() {
        return rough;
    }
    rough.mul_add(-y, x).mul_add(rough_reciprocal(y), rough)
}

/// The [`quotient`] of 1.
#[device]
pub fn reciprocal<T: Primitive>(y: T) -> T {
    if !is_close::<T>() {
        return T::ONE / y;
    }
    let rough = rough_reciprocal(y);
    rough.mul_add(-y, T::ONE).mul_add(rough, rough)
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
