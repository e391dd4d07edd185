//! Rounding, roots, remainders and whole powers.

use std::f64::consts::PI;

use spirl_macros::{DeviceType, device};

use super::primitive::*;

/// `trunc`, kept away from infinity and NaN.
#[device]
pub fn whole_part<T: Primitive>(x: T) -> T {
    select(x.abs() < power::<T>(T::FRACTION), x.trunc(), x).copysign(x)
}

#[device]
pub fn round<T: Primitive>(x: T) -> T {
    let whole = whole_part(x);
    let rounds_away = (x - whole).abs() >= T::of(0.5);
    select(rounds_away, whole + T::ONE.copysign(x), whole)
}

#[device]
pub fn fract<T: Primitive>(x: T) -> T {
    x - whole_part(x)
}

#[device]
pub fn to_degrees<T: Primitive>(x: T) -> T {
    x * T::of(const { 180.0 / PI })
}

#[device]
pub fn to_radians<T: Primitive>(x: T) -> T {
    x * T::of(const { PI / 180.0 })
}

#[device]
pub fn midpoint<T: Primitive>(x: T, y: T) -> T {
    let half = T::of(0.5);
    let limit = power::<T>(T::BIAS);
    let is_sum_finite = x.abs() < limit && y.abs() < limit;
    select(is_sum_finite, (x + y) * half, x * half + y * half)
}

#[device]
pub fn sqrt<T: Primitive>(x: T) -> T {
    if is_fast_math() {
        return native_sqrt(x);
    }
    // The instruction may flush a subnormal even where arithmetic does not.
    let is_tiny = x < power::<T>(1 - T::BIAS);
    let normal = select(is_tiny, x * power::<T>(64), x);
    let factor = select(is_tiny, power::<T>(-32), T::ONE);
    if is_close::<T>() {
        return native_sqrt(normal) * select(normal < T::ZERO, T::NAN, factor);
    }
    let root = native_sqrt(normal) * factor;
    let is_ordinary = normal > T::ZERO && x < T::INFINITY;
    // Zero, infinity and NaN are their own roots.
    let special = select(normal < T::ZERO, T::NAN, normal);
    select(is_ordinary, root, special)
}

#[device]
pub fn cbrt<T: Primitive>(x: T) -> T {
    let a = x.abs();
    let third = T::of(const { 1.0 / 3.0 });
    let guess = (a.ln() * third).exp();
    // One step of Newton's method removes the error that a large logarithm leaves.
    let root = (a / (guess * guess) - guess).mul_add(third, guess);
    select(a > T::ZERO && a < T::INFINITY, root.copysign(x), x)
}

/// The exponent of a factor that brings `a` towards 1 by `step` binades, if it is further off than
/// `limit`.
#[device]
fn balance<T: Primitive>(a: T, limit: i32, step: i32) -> i32 {
    let is_large = a > power::<T>(limit);
    select(is_large, -step, select(a < power::<T>(-limit), step, 0))
}

#[device]
pub fn hypot<T: Primitive>(x: T, y: T) -> T {
    // Both sides are scaled, so that the squares neither overflow nor vanish.
    let n = balance(x.abs().max(y.abs()), T::BIAS * 2 / 5, T::BIAS * 3 / 4);
    let a = x * power::<T>(n);
    let b = y * power::<T>(n);
    // An infinite side wins even over a NaN.
    let is_infinite = x.is_infinite() || y.is_infinite();
    let length = (a * a + b * b).sqrt() * power::<T>(-n);
    select(is_infinite, T::INFINITY, length)
}

/// `x / y` for any divisor, and nearly always correctly rounded.
#[device]
pub fn divide<T: Primitive>(x: T, y: T) -> T {
    if is_fast_math() {
        return x / y;
    }
    let factor = power::<T>(balance(y.abs(), T::BIAS / 2, T::BIAS / 2));
    let x = x * factor;
    let y = y * factor;
    let quotient = x / y;
    let product = exact_product(quotient, y);
    // Near either end of the range, the product is not exact.
    let least = power::<T>(-T::BIAS * 3 / 4);
    let size = quotient.abs();
    let is_exact = x.abs() > least
        && size > least
        && size < power::<T>(T::BIAS)
        && x.abs() < power::<T>(T::BIAS);
    let residual = x - product.head - product.tail;
    select(is_exact, quotient + residual / y, quotient)
}

#[derive(DeviceType)]
struct Remainder<T> {
    value: T,
    /// Whether it is below zero, even if the device then flushes it.
    is_negative: bool,
}

/// `x % y`, by long division of the significands.
#[device]
fn remainder<T: Primitive>(x: T, y: T) -> Remainder<T> {
    // The tests are on integers, since a device may flush subnormals in a comparison and not in a
    // division.
    let (dividend, x_exponent) = integer_parts(x);
    let (divisor, y_exponent) = integer_parts(y);
    let mut rest = dividend;
    if !x.is_finite() || y.is_nan() || divisor == 0 {
        return Remainder {
            value: T::NAN,
            is_negative: false,
        };
    }
    if x_exponent < y_exponent || x_exponent == y_exponent && rest < divisor {
        return Remainder {
            value: x,
            is_negative: x.is_sign_negative() && rest != 0,
        };
    }
    let mut gap = x_exponent - y_exponent;
    loop {
        // Each step shifts in as many bits as a `u64` has room for.
        let step = gap.min(63 - T::FRACTION);
        // `max` shows the compiler that the division cannot fault.
        rest = (rest << step) % divisor.max(1);
        gap -= step;
        if gap == 0 {
            return Remainder {
                value: scale(T::from_u64(rest), y_exponent).copysign(x),
                is_negative: x.is_sign_negative() && rest != 0,
            };
        }
    }
}

#[device]
pub fn rem<T: Primitive>(x: T, y: T) -> T {
    remainder(x, y).value
}

#[device]
pub fn rem_euclid<T: Primitive>(x: T, y: T) -> T {
    let Remainder { value, is_negative } = remainder(x, y);
    select(is_negative, value + y.abs(), value)
}

#[device]
pub fn div_euclid<T: Primitive>(x: T, y: T) -> T {
    let quotient = whole_part(divide(x, y));
    let is_negative = remainder(x, y).is_negative;
    select(is_negative, quotient - T::ONE.copysign(y), quotient)
}

/// By repeated squaring, in std's order. A constant exponent below 16 leaves only its
/// multiplications.
#[device]
pub fn powi<T: Primitive>(x: T, n: i32) -> T {
    let mut rest = n.unsigned_abs();
    let mut product = select(rest & 1 == 1, x, T::ONE);
    let mut square = x;
    let mut step = |rest: u32| {
        square *= square;
        product = select(rest & 2 == 2, product * square, product);
        rest >> 1
    };
    #[unroll]
    for _ in 0..3 {
        rest = step(rest);
    }
    if rest > 1 {
        while rest > 1 {
            rest = step(rest);
        }
    }
    if n < 0 {
        divide(T::ONE, product)
    } else {
        product
    }
}
