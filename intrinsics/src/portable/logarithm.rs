//! The logarithms, the inverse hyperbolic functions and `powf`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use spirl_macros::device;

use super::{arithmetic::whole_part, exponential::scaled_exp, fits, primitive::*};

/// Beyond this, 1 vanishes beside `x²` in either width.
const LARGE: f64 = 1e9;

/// `f` and `n` such that `x` is `(1 + f) * 2^n`, with `1 + f` from about √½ to √2.
#[device]
fn reduce<T: Primitive>(x: T) -> (T, T) {
    let is_tiny = x < power::<T>(1 - T::BIAS);
    let Words { high, low } = select(is_tiny, x * power::<T>(64), x).words();
    let n = (high - T::of(FRAC_1_SQRT_2).words().high) >> T::SHIFT;
    let f = T::from_words(high - (n << T::SHIFT), low) - T::ONE;
    (f, T::from_i32(select(is_tiny, n - 64, n)))
}

/// `(ln(1 + f) - f) / f` in `f32`, for an `f` that [`reduce`] gives.
#[device]
fn shortfall<T: Primitive>(f: T) -> T {
    f * horner(f, fits::LN_1P)
}

/// `ln(1 + f)`, for an `f` that [`reduce`] gives.
#[device]
fn near_one<T: Primitive>(f: T) -> T {
    if !T::IS_WIDE {
        return shortfall(f).mul_add(f, f);
    }
    // A polynomial in `f` would be longer than a division. The logarithm is `2 atanh(s)`, and `2s`
    // is `f - sf`.
    let s = f / (f + T::of(2.0));
    let z = s * s;
    s.mul_add(z.mul_add(horner(z, fits::LN), -f), f)
}

/// `ln(1 + f)` and `n`, for the parts that [`reduce`] gives.
#[device]
fn parts<T: Primitive>(x: T) -> (T, T) {
    let (f, n) = reduce(x);
    (near_one(f), n)
}

/// A logarithm's `value`, or what it must be if `x` is not positive and finite.
#[device]
fn within<T: Primitive>(x: T, value: T) -> T {
    let is_positive = x > T::ZERO;
    let of_positive = select(x < T::INFINITY, value, x);
    let of_others = select(x == T::ZERO, T::NEG_INFINITY, T::NAN);
    select(is_positive, of_positive, of_others)
}

/// `ln(x)` as a pair, with ten bits more than a float holds.
///
/// As in [`near_one`], `ln(1 + f)` is `2 atanh(s)`, which is `2s + s³ (2/3 + s² ...)`.
#[device]
fn long_ln<T: Primitive>(x: T) -> Pair<T> {
    let (f, n) = reduce(x);
    let ln_2 = ln_2::<T>();
    let two = T::of(2.0);

    // `s` is `f / (f + 2)`, and its tail is what that division leaves.
    let quotient = rough_quotient(f, f + two);
    let product = exact_product(quotient, f);
    let s = Pair {
        head: quotient,
        tail: rough_quotient(f - two * quotient - product.head - product.tail, f + two),
    };
    let z = pair_product(s, s);

    let two_thirds = Pair {
        head: T::of(const { 2.0 / 3.0 }),
        tail: either::<T>(-1.9868215e-8, 3.700743415417188e-17),
    };
    let later_terms = (z.head + z.tail) * polynomial(z.head, fits::LN_REST);
    let series = pair_sum(two_thirds, exactly(later_terms));
    let twice_s = Pair {
        head: two * s.head,
        tail: two * s.tail,
    };
    let fraction = pair_sum(twice_s, pair_product(pair_product(s, z), series));

    let whole = Pair {
        head: n * ln_2.head,
        tail: n * ln_2.tail,
    };
    let sum = pair_sum(whole, fraction);
    // The tail may have grown, so what fits of it moves into the head.
    let sum = pair_sum(exactly(sum.head), exactly(sum.tail));
    Pair {
        head: within(x, sum.head),
        tail: sum.tail,
    }
}

#[device]
pub fn ln<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x) * T::of(LN_2);
    }
    let (fraction, n) = parts(x);
    within(x, n.mul_add(T::of(LN_2), fraction))
}

#[device]
pub fn log2<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x);
    }
    let (fraction, n) = parts(x);
    within(x, fraction.mul_add(T::of(LOG2_E), n))
}

/// Computed with extra digits, so that a power of ten gives a whole number.
#[device]
pub fn log10<T: Primitive>(x: T) -> T {
    if is_native::<T>() {
        return native_log2(x) * T::of(LOG10_2);
    }
    let log10_e = Pair {
        head: T::of(LOG10_E),
        tail: either(-1.010305e-8, 1.098319650216765e-17),
    };
    if T::IS_WIDE || !fuses_mul_add() {
        let product = pair_product(long_ln(x), log10_e);
        return within(x, product.head + product.tail);
    }
    // The head of log₁₀ 2 is so short that its product with any exponent is exact. The small terms
    // are summed first.
    let log10_2 = Pair {
        head: T::of(0.301025390625),
        tail: T::of(4.605039e-6),
    };
    let (f, n) = reduce(x);
    let least = f.mul_add(log10_e.tail, n * log10_2.tail);
    let small = (f * shortfall(f)).mul_add(log10_e.head, least);
    within(x, n.mul_add(log10_2.head, f.mul_add(log10_e.head, small)))
}

#[device]
pub fn log<T: Primitive>(x: T, base: T) -> T {
    ln(x) / ln(base)
}

#[device]
pub fn ln_1p<T: Primitive>(x: T) -> T {
    let sum = T::ONE + x;
    if !T::IS_WIDE {
        // The sum only chooses `n`. Then `f` is `x / 2^n + (2^-n - 1)`, which loses no digit of
        // `x`. `2^-n` may be subnormal, so it is made from four times itself.
        let offset = sum.words().high - T::of(FRAC_1_SQRT_2).words().high;
        let shifted_n = offset & -1 << T::SHIFT;
        let divide = |y: T| T::from_words(y.words().high - shifted_n, 0);
        let f = divide(x) + divide(T::of(4.0)).mul_add(T::of(0.25), -T::ONE);
        let ln_2 = T::of(LN_2) * power::<T>(-T::SHIFT);
        let value = T::from_i32(shifted_n).mul_add(ln_2, near_one(f));
        // Only a zero can have the wrong sign, and that is positive.
        let signed = T::from_words(value.words().high | x.words().high & i32::MIN, 0);
        return within(sum, signed);
    }
    // The first-order effect of what rounding took from the sum.
    let lost = select(x < power::<T>(64), (x - (sum - T::ONE)) / sum, T::ZERO);
    let (fraction, n) = parts(sum);
    within(sum, n.mul_add(T::of(LN_2), fraction + lost).copysign(x))
}

/// `ln(1 + excess)`, or `ln(2a)` if `a` is so large that `excess` may have overflowed.
#[device]
fn area<T: Primitive>(a: T, excess: T) -> T {
    let is_moderate = a < T::of(LARGE);
    ln_1p(select(is_moderate, excess, a - T::ONE)) + select(is_moderate, T::ZERO, T::of(LN_2))
}

#[device]
pub fn asinh<T: Primitive>(x: T) -> T {
    let a = x.abs();
    let excess = a + quotient(x * x, T::ONE + native_sqrt(x.mul_add(x, T::ONE)));
    area(a, excess).copysign(x)
}

#[device]
pub fn acosh<T: Primitive>(x: T) -> T {
    let t = x - T::ONE;
    select(x < T::ONE, T::NAN, area(x, t + (t * (x + T::ONE)).sqrt()))
}

#[device]
pub fn atanh<T: Primitive>(x: T) -> T {
    let a = x.abs();
    let value = T::of(0.5) * ln_1p(quotient(a + a, T::ONE - a));
    select(a < T::ONE, value, select(a == T::ONE, T::INFINITY, T::NAN)).copysign(x)
}

#[device]
pub fn powf<T: Primitive>(x: T, y: T) -> T {
    let a = x.abs();
    let half = y * T::of(0.5);
    let size = if is_native::<T>() {
        native_exp2(y * native_log2(a))
    } else {
        let exponent = pair_product(exactly(y), long_ln(a));
        scaled_exp(exponent.head, exponent.tail, 0)
    };
    // IEEE 754 makes `x^0` and `1^y` one even for a NaN, and `(-1)^∞` too.
    let is_one = y == T::ZERO || a == T::ONE && (x == a || !y.is_nan());
    let size = select(is_one, T::ONE, size);
    let is_whole = whole_part(y) == y;
    let is_odd = is_whole && whole_part(half) != half && y.abs() >= T::ONE;
    let signed = select(is_odd, size.copysign(x), size);
    let is_complex = !is_whole && x < T::ZERO && a < T::INFINITY;
    select(is_complex, T::NAN, signed)
}
