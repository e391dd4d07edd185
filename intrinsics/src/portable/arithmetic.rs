//! Rounding, roots, remainders and whole powers.

use std::f64::consts::PI;

use spirl_macros::device;

use super::real::*;

/// `trunc`, kept away from infinity and NaN.
#[device]
pub fn whole_part<T: Real>(x: T) -> T {
    select(x.abs() < power::<T>(T::FRACTION), x.trunc(), x).copysign(x)
}

#[device]
pub fn round<T: Real>(x: T) -> T {
    let whole = whole_part(x);
    select(
        (x - whole).abs() >= T::of(0.5),
        whole + T::ONE.copysign(x),
        whole,
    )
}

#[device]
pub fn fract<T: Real>(x: T) -> T {
    x - whole_part(x)
}

#[device]
pub fn to_degrees<T: Real>(x: T) -> T {
    x * T::of(const { 180.0 / PI })
}

#[device]
pub fn to_radians<T: Real>(x: T) -> T {
    x * T::of(const { PI / 180.0 })
}

#[device]
pub fn midpoint<T: Real>(x: T, y: T) -> T {
    let half = T::of(0.5);
    let limit = power::<T>(T::BIAS);
    select(
        x.abs() < limit && y.abs() < limit,
        (x + y) * half,
        x * half + y * half,
    )
}

#[device]
pub fn sqrt<T: Real>(x: T) -> T {
    if is_fast_math() {
        return native_sqrt(x);
    }
    // The instruction may flush a subnormal even where arithmetic does not.
    let is_tiny = x < power::<T>(1 - T::BIAS);
    let normal = select(is_tiny, x * power::<T>(64), x);
    let root = native_sqrt(normal) * select(is_tiny, power::<T>(-32), T::ONE);
    select(
        normal > T::ZERO && x < T::INFINITY,
        root,
        select(normal < T::ZERO, T::NAN, normal),
    )
}

#[device]
pub fn cbrt<T: Real>(x: T) -> T {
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
fn balance<T: Real>(a: T, limit: i32, step: i32) -> i32 {
    select(
        a > power::<T>(limit),
        -step,
        select(a < power::<T>(-limit), step, 0),
    )
}

#[device]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    let n = balance(x.abs().max(y.abs()), T::BIAS * 2 / 5, T::BIAS * 3 / 4);
    let a = x * power::<T>(n);
    let b = y * power::<T>(n);
    select(
        x.is_infinite() || y.is_infinite(),
        T::INFINITY,
        (a * a + b * b).sqrt() * power::<T>(-n),
    )
}

/// `x / y` for any divisor, and nearly always correctly rounded.
#[device]
pub fn divide<T: Real>(x: T, y: T) -> T {
    if is_fast_math() {
        return x / y;
    }
    let factor = power::<T>(balance(y.abs(), T::BIAS / 2, T::BIAS / 2));
    let x = x * factor;
    let y = y * factor;
    let quotient = x / y;
    let (product, error) = exact_product(quotient, y);
    // Near either end of the range, the product is not exact.
    let least = power::<T>(-T::BIAS * 3 / 4);
    let size = quotient.abs();
    let is_exact = x.abs() > least
        && size > least
        && size < power::<T>(T::BIAS)
        && x.abs() < power::<T>(T::BIAS);
    select(is_exact, quotient + (x - product - error) / y, quotient)
}

/// `x % y`, by long division of the significands, and whether it is below zero, even if it is then
/// flushed.
#[device]
fn remainder<T: Real>(x: T, y: T) -> (T, bool) {
    // The tests are on integers, since a device may flush subnormals in a comparison and not in a
    // division.
    let (mut rest, high) = integer_parts(x);
    let (divisor, low) = integer_parts(y);
    if !x.is_finite() || y.is_nan() || divisor == 0 {
        return (T::NAN, false);
    }
    if high < low || high == low && rest < divisor {
        return (x, x.is_sign_negative() && rest != 0);
    }
    let mut gap = high - low;
    loop {
        let step = gap.min(63 - T::FRACTION);
        // `max` shows the compiler that the division cannot fault.
        rest = (rest << step) % divisor.max(1);
        gap -= step;
        if gap == 0 {
            return (
                scale(T::from_u64(rest), low).copysign(x),
                x.is_sign_negative() && rest != 0,
            );
        }
    }
}

#[device]
pub fn rem<T: Real>(x: T, y: T) -> T {
    remainder(x, y).0
}

#[device]
pub fn rem_euclid<T: Real>(x: T, y: T) -> T {
    let (rest, is_negative) = remainder(x, y);
    select(is_negative, rest + y.abs(), rest)
}

#[device]
pub fn div_euclid<T: Real>(x: T, y: T) -> T {
    let quotient = whole_part(divide(x, y));
    select(remainder(x, y).1, quotient - T::ONE.copysign(y), quotient)
}

/// By repeated squaring, in std's order. A constant exponent below 16 leaves only its
/// multiplications.
#[device]
pub fn powi<T: Real>(x: T, n: i32) -> T {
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
