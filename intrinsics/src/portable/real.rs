//! What lets one body serve `f32` and `f64`: their bits, the native instructions, and sums of two
//! floats.

use spirl_macros::device;

use super::fits::Fit;
use crate::Float;

/// `f32` or `f64`. The bits come in 32-bit words, so that `f32` needs no wider arithmetic.
#[device]
pub trait Real: Float {
    const IS_WIDE: bool;
    /// The number of bits in the stored fraction.
    const FRACTION: i32;
    const BIAS: i32;
    /// Where the exponent starts in the high word.
    const SHIFT: i32 = Self::FRACTION % 32;

    /// Only for constants, which fold: no `f64` may reach the code for `f32`.
    fn of(constant: f64) -> Self;
    fn from_i32(n: i32) -> Self;
    fn from_u64(n: u64) -> Self;
    /// The high and the low word. An `f32`'s only word is both.
    fn words(self) -> (i32, i32);
    /// An `f32` takes only the high word.
    fn from_words(high: i32, low: i32) -> Self;
}

macro_rules! real {
    ($ty:ident $bits:ident) => {
        #[device]
        #[allow(clippy::unnecessary_cast)]
        impl Real for $ty {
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

            fn words(self) -> (i32, i32) {
                (
                    (self.to_bits() >> ($bits::BITS - 32)) as i32,
                    self.to_bits() as i32,
                )
            }

            fn from_words(high: i32, low: i32) -> Self {
                let low = if Self::IS_WIDE { low as u32 } else { 0 };
                $ty::from_bits((high as u32 as $bits) << ($bits::BITS - 32) | low as $bits)
            }
        }
    };
}

real!(f32 u32);
real!(f64 u64);

macro_rules! native {
    ($($name:ident $variant:ident $method:ident;)*) => {$(
        #[device]
        #[intrinsic(Math::$variant)]
        pub fn $name<T: Real>(x: T) -> T {
            x.$method()
        }
    )*};
}

// Only the square root takes an `f64`.
native! {
    native_sqrt Sqrt sqrt;
    native_exp2 Exp2 exp2;
    native_log2 Log2 log2;
    native_sin Sin sin;
    native_cos Cos cos;
}

#[device]
#[intrinsic(Math::IsFastMath)]
pub fn is_fast_math() -> bool {
    false
}

/// Whether to use the device's own transcendental instructions.
#[device]
pub fn is_native<T: Real>() -> bool {
    is_fast_math() && !T::IS_WIDE
}

/// An `if` on scalars that is sure not to branch.
#[device]
#[intrinsic(Math::Select)]
pub fn select<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}

/// A constant that differs between the widths.
#[device]
pub fn either<T: Real>(narrow: f64, wide: f64) -> T {
    T::of(if T::IS_WIDE { wide } else { narrow })
}

#[device]
pub fn polynomial<T: Real, const M: usize, const N: usize>(x: T, fit: Fit<M, N>) -> T {
    if T::IS_WIDE {
        horner(x, fit.1)
    } else {
        horner(x, fit.0)
    }
}

#[device]
fn horner<T: Real, const N: usize>(x: T, coefficients: [f64; N]) -> T {
    let mut sum = T::of(coefficients[N - 1]);
    #[unroll]
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, T::of(coefficients[power]));
    }
    sum
}

/// `2^n`, which must be normal.
#[device]
pub fn power<T: Real>(n: i32) -> T {
    T::from_words((n + T::BIAS) << T::SHIFT, 0)
}

/// `x * 2^n`, for up to twice the exponents that [`power`] takes.
#[device]
pub fn scale<T: Real>(x: T, n: i32) -> T {
    x * power::<T>(n >> 1) * power::<T>(n - (n >> 1))
}

/// The integer nearest to a small `x`, in both types. Adding a large constant leaves it in the low
/// bits.
#[device]
pub fn nearest<T: Real>(x: T) -> (T, i32) {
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
    (whole, sum.words().1.wrapping_sub(large.words().1))
}

/// `|x|` as an integer times a power of two.
#[device]
pub fn integer_parts<T: Real>(x: T) -> (u64, i32) {
    let (high, low) = x.abs().words();
    let exponent = (high >> T::SHIFT).max(1);
    let high = (high - ((exponent - 1) << T::SHIFT)) as u32 as u64;
    (
        if T::IS_WIDE {
            high << 32 | low as u32 as u64
        } else {
            high
        },
        exponent - T::BIAS - T::FRACTION,
    )
}

/// The upper half of the digits, and the rest. The product of two such halves is exact.
#[device]
fn halves<T: Real>(x: T) -> (T, T) {
    let (high, low) = x.words();
    let head = T::from_words(
        if T::IS_WIDE { high } else { high & -0x1000 },
        low & -0x800_0000,
    );
    (head, x - head)
}

/// The product, and what rounding took from it, after Dekker (1971).
#[device]
pub fn exact_product<T: Real>(x: T, y: T) -> (T, T) {
    let (a, b) = halves(x);
    let (c, d) = halves(y);
    let product = x * y;
    (
        product,
        b.mul_add(d, b.mul_add(c, a.mul_add(d, a.mul_add(c, -product)))),
    )
}

/// Multiplies two numbers that are each held as a float and a small correction.
#[device]
pub fn pair_product<T: Real>(x: (T, T), y: (T, T)) -> (T, T) {
    let (product, error) = exact_product(x.0, y.0);
    (product, x.0.mul_add(y.1, x.1.mul_add(y.0, error)))
}

/// Adds two such pairs. The first must be the larger, or zero.
#[device]
pub fn pair_sum<T: Real>(x: (T, T), y: (T, T)) -> (T, T) {
    let sum = x.0 + y.0;
    (sum, x.0 - sum + y.0 + (x.1 + y.1))
}

/// ln 2 as a pair, whose first part has an exact product with any exponent.
#[device]
pub fn ln_2<T: Real>() -> (T, T) {
    (
        either(0.693145751953125, 0.6931471805601177),
        either(1.4286068e-6, -1.7239444525614835e-13),
    )
}
