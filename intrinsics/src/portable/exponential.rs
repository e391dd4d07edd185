//! The exponentials, the hyperbolic functions and `erf`.

use std::f64::consts::{LN_2, LOG2_E};

use spirl_macros::device;

use super::{fits, primitive::*};

/// Beyond this, `exp(-x)` vanishes beside 1 in either width.
const SATURATED: f64 = 40.0;

/// Below this, `tanh` is under a half, and a difference from 1 would lose its digits.
const SMALL_TANH: f64 = 0.55;

/// `exp(r + correction) - 1`, for `|r| <= ln(2) / 2`.
#[device]
fn growth<T: Primitive>(r: T, correction: T) -> T {
    let sum = r + correction;
    r + (sum * sum).mul_add(polynomial(sum, fits::EXP), correction)
}

/// `p` and `n` such that `exp(x + correction)` is `(1 + p) * 2^n`.
#[device]
fn reduce<T: Primitive>(x: T, correction: T) -> (T, i32) {
    let (whole, n) = nearest(x, T::of(LOG2_E));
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

/// `2^(x * factor + shift)` from the device's own power of two, where that [`is_close`]. `shift` is
/// 0, or -1 for a positive `x`.
///
/// The instruction is best on positive arguments, so it gets what rounding down leaves. Only the
/// whole part is clamped: the instruction itself overflows, vanishes, and keeps a NaN.
#[device]
fn close_power<T: Primitive>(x: T, factor: Pair<T>, shift: i32) -> T {
    let highest = (T::from_i32(T::BIAS - shift) - T::of(0.05)) / factor.head;
    let lowest = T::of(-125.5) / factor.head;
    let capped = select(x < highest, x, highest);
    let clamped = select(capped > lowest, capped, lowest);
    // The low bits of the sum are the stored exponent of the whole part's power.
    let large = rounder::<T>() + T::from_i32(T::BIAS + shift);
    let sum = clamped.mul_add(factor.head, T::of(-0.5)) + large;
    let mut rest = x.mul_add(factor.head, large - sum);
    // A tail of zero would make a NaN of infinity.
    if factor.tail != T::ZERO {
        rest = x.mul_add(factor.tail, rest);
    }
    native_exp2(rest) * T::from_words(sum.words().low << T::SHIFT, 0)
}

/// `exp(x) * 2^shift`, for a `shift` that [`close_power`] takes.
#[device]
fn shifted_exp<T: Primitive>(x: T, shift: i32) -> T {
    if !is_close::<T>() {
        return scaled_exp(x, T::ZERO, shift);
    }
    let log2_e = Pair {
        head: T::of(LOG2_E),
        tail: T::of(1.925963e-8),
    };
    close_power(x, log2_e, shift)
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
        shifted_exp(x, 0)
    }
}

#[device]
pub fn exp2<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        return native_exp2(x);
    }
    if is_close::<T>() {
        return close_power(x, exactly(T::ONE), 0);
    }
    let (whole, n) = nearest(x, T::ONE);
    let p = growth((x - whole) * T::of(LN_2), T::ZERO);
    within(x, either(160.0, 1100.0), scale(T::ONE + p, n))
}

#[device]
pub fn exp_m1<T: Primitive>(x: T) -> T {
    let is_moderate = x.abs() < T::of(SATURATED);
    select(is_moderate, moderate_exp_m1(x).copysign(x), exp(x) - T::ONE)
}

/// `exp(a) / 2 + sign * exp(-a) / 2`, for a positive `a`.
#[device]
fn half_sum<T: Primitive>(a: T, sign: T) -> T {
    let half = shifted_exp(a, -1);
    let sum = reciprocal(half).mul_add(sign * T::of(0.25), half);
    select(a < T::of(SATURATED), sum, half)
}

#[device]
pub fn sinh<T: Primitive>(x: T) -> T {
    let a = magnitude(x);
    let size = if is_close::<T>() {
        let z = x * x;
        let near = (z * horner(z, fits::SINH)).mul_add(a, a);
        select(a < T::ONE, near, half_sum(a, -T::ONE))
    } else {
        let t = moderate_exp_m1(a);
        let moderate = T::of(0.5) * (t + t / (t + T::ONE));
        select(a < T::of(SATURATED), moderate, shifted_exp(a, -1))
    };
    flip(size, x.words().high)
}

#[device]
pub fn cosh<T: Primitive>(x: T) -> T {
    half_sum(magnitude(x), T::ONE)
}

/// `tanh` where the device [`is_close`].
#[device]
fn close_tanh<T: Primitive>(x: T) -> T {
    let a = magnitude(x);
    let z = x * x;
    let near = (z * horner(z, fits::TANH)).mul_add(a, a);
    // `1 - 2 / (exp(2a) + 1)`, which ends at exactly 1 when the power overflows.
    let half = T::of(0.5);
    let grown = native_exp2(a * T::of(const { 2.0 * LOG2_E }));
    let root = native_inverse_sqrt(grown.mul_add(half, half));
    let far = root.mul_add(-root, T::ONE);
    flip(select(a < T::of(SMALL_TANH), near, far), x.words().high)
}

#[device]
pub fn tanh<T: Primitive>(x: T) -> T {
    if is_close::<T>() {
        return close_tanh(x);
    }
    let a = x.abs();
    let two = T::of(2.0);
    let doubled = select(a + a < T::of(SATURATED), a + a, T::of(SATURATED));
    if is_native::<T>() {
        return (T::ONE - two / (exp(doubled) + T::ONE)).copysign(x);
    }
    // The form for large arguments ends at exactly 1, however the division rounds.
    let t = moderate_exp_m1(doubled);
    let is_small = a < T::of(SMALL_TANH);
    let ratio = select(is_small, t, two) / (t + two);
    let is_nan = x.is_nan();
    let magnitude = select(is_small, ratio, T::ONE - ratio);
    select(is_nan, x, magnitude.copysign(x))
}

/// The only body that runs on the host too, since std has no stable `erf`.
#[device]
pub fn erf<T: Primitive>(x: T) -> T {
    let a = magnitude(x);
    // From here on the result rounds to 1.
    let limit = either::<T>(4.0, 6.0);
    let near = x * polynomial(x * x, fits::ERF);
    let logarithm = polynomial(select(a < limit, a, limit) - T::ONE, fits::LN_ERFC);
    let far = if is_native::<T>() || is_close::<T>() {
        T::ONE - native_exp2(logarithm * T::of(LOG2_E))
    } else {
        moderate_exp_m1(logarithm)
    };
    select(a >= T::ONE, far.copysign(x), near)
}
