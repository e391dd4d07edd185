//! The exponentials, the hyperbolic functions and `erf`.

use std::f64::consts::{LN_2, LOG2_E};

use spirl_macros::device;

use super::{fits, primitive::*};

/// Beyond this, `exp(-x)` vanishes beside 1 in either width.
const SATURATED: f64 = 40.0;

/// `exp(r + correction) - 1`, for `|r| <= ln(2) / 2`.
#[device]
fn growth<T: Primitive>(r: T, correction: T) -> T {
    let sum = r + correction;
    r + (sum * sum).mul_add(polynomial(sum, fits::EXP), correction)
}

/// `p` and `n` such that `exp(x + correction)` is `(1 + p) * 2^n`.
#[device]
fn reduce<T: Primitive>(x: T, correction: T) -> (T, i32) {
    let (whole, n) = nearest(x * T::of(LOG2_E));
    let Pair { head, tail } = ln_2::<T>();
    let rest = whole.mul_add(-head, x);
    (growth(rest, whole.mul_add(-tail, correction)), n)
}

/// An exponential's `value`, or its limit where `x` is so large that the value means nothing.
#[device]
fn within<T: Primitive>(x: T, limit: T, value: T) -> T {
    let vanishes = x < -limit;
    // The product keeps a NaN.
    select(vanishes, T::ZERO, select(x < limit, value, x * T::INFINITY))
}

/// `exp(x + correction) * 2^shift`.
#[device]
pub fn scaled_exp<T: Primitive>(x: T, correction: T, shift: i32) -> T {
    let (p, n) = reduce(x, correction);
    within(x, either(110.0, 750.0), scale(T::ONE + p, n + shift))
}

/// `exp(x) - 1`, for `|x|` up to [`SATURATED`].
#[device]
fn moderate_exp_m1<T: Primitive>(x: T) -> T {
    let (p, n) = reduce(x, T::ZERO);
    p.mul_add(power::<T>(n), power::<T>(n) - T::ONE)
}

#[device]
pub fn exp<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        native_exp2(x * T::of(LOG2_E))
    } else {
        scaled_exp(x, T::ZERO, 0)
    }
}

#[device]
pub fn exp2<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        return native_exp2(x);
    }
    let (whole, n) = nearest(x);
    let p = growth((x - whole) * T::of(LN_2), T::ZERO);
    within(x, either(160.0, 1100.0), scale(T::ONE + p, n))
}

#[device]
pub fn exp_m1<T: Primitive>(x: T) -> T {
    let is_moderate = x.abs() < T::of(SATURATED);
    select(is_moderate, moderate_exp_m1(x).copysign(x), exp(x) - T::ONE)
}

#[device]
pub fn sinh<T: Primitive>(x: T) -> T {
    let a = x.abs();
    let t = moderate_exp_m1(x.abs());
    let is_moderate = a < T::of(SATURATED);
    let moderate = T::of(0.5) * (t + t / (t + T::ONE));
    let large = scaled_exp(a, T::ZERO, -1);
    select(is_moderate, moderate, large).copysign(x)
}

#[device]
pub fn cosh<T: Primitive>(x: T) -> T {
    let half = scaled_exp(x.abs(), T::ZERO, -1);
    select(x.abs() < T::of(SATURATED), half + T::of(0.25) / half, half)
}

#[device]
pub fn tanh<T: Primitive>(x: T) -> T {
    let a = x.abs();
    let two = T::of(2.0);
    let doubled = select(a + a < T::of(SATURATED), a + a, T::of(SATURATED));
    if is_native::<T>() {
        return (T::ONE - two / (exp(doubled) + T::ONE)).copysign(x);
    }
    // The form for large arguments ends at exactly 1, however the division rounds.
    let t = moderate_exp_m1(doubled);
    let is_small = a < T::of(0.55);
    let ratio = select(is_small, t, two) / (t + two);
    let is_nan = x.is_nan();
    let magnitude = select(is_small, ratio, T::ONE - ratio);
    select(is_nan, x, magnitude.copysign(x))
}

/// The only body that runs on the host too, since std has no stable `erf`.
#[device]
pub fn erf<T: Primitive>(x: T) -> T {
    let a = x.abs();
    // From here on the result rounds to 1.
    let limit = either::<T>(4.0, 6.0);
    let near = x * polynomial(x * x, fits::ERF);
    let logarithm = polynomial(select(a < limit, a, limit) - T::ONE, fits::LN_ERFC);
    let far = if is_native::<T>() {
        T::ONE - exp(logarithm)
    } else {
        moderate_exp_m1(logarithm)
    };
    select(a >= T::ONE, far.copysign(x), near)
}
