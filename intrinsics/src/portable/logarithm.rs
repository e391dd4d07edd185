//! The logarithms, the inverse hyperbolic functions and `powf`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use spirl_macros::device;

use super::{arithmetic::whole_part, exponential::scaled_exp, fits, real::*};

/// Beyond this, 1 vanishes beside `x²` in either width.
const LARGE: f64 = 1e9;

/// `f` and `n` such that `x` is `(1 + f) * 2^n`, with `1 + f` from about √½ to √2.
#[device]
fn reduce<T: Real>(x: T) -> (T, T) {
    let is_tiny = x < power::<T>(1 - T::BIAS);
    let (high, low) = select(is_tiny, x * power::<T>(64), x).words();
    let n = (high - T::of(FRAC_1_SQRT_2).words().0) >> T::SHIFT;
    (
        T::from_words(high - (n << T::SHIFT), low) - T::ONE,
        T::from_i32(select(is_tiny, n - 64, n)),
    )
}

/// `ln(1 + f)` and `n`, for the parts that [`reduce`] gives. That logarithm is `2 atanh(s)`, and
/// `2s` is `f - sf`.
#[device]
fn parts<T: Real>(x: T) -> (T, T) {
    let (f, n) = reduce(x);
    let s = f / (f + T::of(2.0));
    (
        s.mul_add((s * s).mul_add(polynomial(s * s, fits::LN), -f), f),
        n,
    )
}

/// A logarithm's `value`, or what it must be if `x` is not positive and finite.
#[device]
fn within<T: Real>(x: T, value: T) -> T {
    select(
        x > T::ZERO,
        select(x < T::INFINITY, value, x),
        select(x == T::ZERO, T::NEG_INFINITY, T::NAN),
    )
}

/// `ln(x)` as a pair, with ten bits more than a float holds.
#[device]
fn long_ln<T: Real>(x: T) -> (T, T) {
    let (f, n) = reduce(x);
    let (high, low) = ln_2::<T>();
    let two = T::of(2.0);
    let quotient = f / (f + two);
    let (product, error) = exact_product(quotient, f);
    let s = (quotient, (f - two * quotient - product - error) / (f + two));
    let z = pair_product(s, s);
    let two_thirds = (
        T::of(const { 2.0 / 3.0 }),
        either::<T>(-1.9868215e-8, 3.700743415417188e-17),
    );
    let series = pair_sum(
        two_thirds,
        ((z.0 + z.1) * polynomial(z.0, fits::LN_REST), T::ZERO),
    );
    let fraction = pair_sum(
        (two * s.0, two * s.1),
        pair_product(pair_product(s, z), series),
    );
    let (sum, rest) = pair_sum((n * high, n * low), fraction);
    let (sum, rest) = pair_sum((sum, T::ZERO), (rest, T::ZERO));
    (within(x, sum), rest)
}

#[device]
pub fn ln<T: Real>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x) * T::of(LN_2);
    }
    let (fraction, n) = parts(x);
    within(x, n.mul_add(T::of(LN_2), fraction))
}

#[device]
pub fn log2<T: Real>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x);
    }
    let (fraction, n) = parts(x);
    within(x, fraction.mul_add(T::of(LOG2_E), n))
}

/// Computed long, so that a power of ten gives a whole number.
#[device]
pub fn log10<T: Real>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x) * T::of(LOG10_2);
    }
    let (product, rest) = pair_product(
        long_ln(x),
        (T::of(LOG10_E), either(-1.010305e-8, 1.098319650216765e-17)),
    );
    within(x, product + rest)
}

#[device]
pub fn log<T: Real>(x: T, base: T) -> T {
    ln(x) / ln(base)
}

#[device]
pub fn ln_1p<T: Real>(x: T) -> T {
    let sum = T::ONE + x;
    let lost = select(x < power::<T>(64), (x - (sum - T::ONE)) / sum, T::ZERO);
    let (fraction, n) = parts(sum);
    within(sum, n.mul_add(T::of(LN_2), fraction + lost).copysign(x))
}

/// `ln(1 + excess)`, or `ln(2a)` if `a` is so large that `excess` may have overflowed.
#[device]
fn area<T: Real>(a: T, excess: T) -> T {
    let is_moderate = a < T::of(LARGE);
    ln_1p(select(is_moderate, excess, a - T::ONE)) + select(is_moderate, T::ZERO, T::of(LN_2))
}

#[device]
pub fn asinh<T: Real>(x: T) -> T {
    area(
        x.abs(),
        x.abs() + x * x / (T::ONE + native_sqrt(x.mul_add(x, T::ONE))),
    )
    .copysign(x)
}

#[device]
pub fn acosh<T: Real>(x: T) -> T {
    let t = x - T::ONE;
    select(x < T::ONE, T::NAN, area(x, t + (t * (x + T::ONE)).sqrt()))
}

#[device]
pub fn atanh<T: Real>(x: T) -> T {
    let a = x.abs();
    let value = T::of(0.5) * ln_1p((a + a) / (T::ONE - a));
    select(a < T::ONE, value, select(a == T::ONE, T::INFINITY, T::NAN)).copysign(x)
}

#[device]
pub fn powf<T: Real>(x: T, y: T) -> T {
    let a = x.abs();
    let half = y * T::of(0.5);
    let size = if is_native::<T>() {
        native_exp2(y * native_log2(a))
    } else {
        let (exponent, correction) = pair_product((y, T::ZERO), long_ln(a));
        scaled_exp(exponent, correction, 0)
    };
    let size = select(
        y == T::ZERO || a == T::ONE && (x == a || !y.is_nan()),
        T::ONE,
        size,
    );
    let is_whole = whole_part(y) == y;
    let signed = select(
        is_whole && whole_part(half) != half && y.abs() >= T::ONE,
        size.copysign(x),
        size,
    );
    select(!is_whole && x < T::ZERO && a < T::INFINITY, T::NAN, signed)
}
