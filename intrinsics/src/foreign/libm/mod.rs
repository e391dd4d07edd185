//! `libm`: C's maths library. Most of it is std's under another name.

mod bessel;
mod special;

use std::ops::Rem;

use spirl_macros::{device, foreign};

use super::Crates;
use crate::{Float, portable};

/// A row is `name for f64, name for f32 (parameters) = body;`, in which `T` is the float.
macro_rules! both_widths {
    ($($double:ident, $single:ident $parameters:tt = $body:path;)*) => {
        foreign! {
            #[part_of(Crates)]
            pub struct Libm;

            $(
                #[each(T = f64)]
                fn libm::$double $parameters = $body;
                #[each(T = f32)]
                fn libm::$single $parameters = $body;
            )*
        }
    };
}

both_widths! {
    acos, acosf(x) = T::acos;
    acosh, acoshf(x) = T::acosh;
    asin, asinf(x) = T::asin;
    asinh, asinhf(x) = T::asinh;
    atan, atanf(x) = T::atan;
    atanh, atanhf(x) = T::atanh;
    cbrt, cbrtf(x) = T::cbrt;
    ceil, ceilf(x) = T::ceil;
    cos, cosf(x) = T::cos;
    cosh, coshf(x) = T::cosh;
    exp, expf(x) = T::exp;
    exp2, exp2f(x) = T::exp2;
    expm1, expm1f(x) = T::exp_m1;
    fabs, fabsf(x) = T::abs;
    floor, floorf(x) = T::floor;
    log, logf(x) = T::ln;
    log10, log10f(x) = T::log10;
    log1p, log1pf(x) = T::ln_1p;
    log2, log2f(x) = T::log2;
    rint, rintf(x) = T::round_ties_even;
    round, roundf(x) = T::round;
    roundeven, roundevenf(x) = T::round_ties_even;
    sin, sinf(x) = T::sin;
    sincos, sincosf(x) = T::sin_cos;
    sinh, sinhf(x) = T::sinh;
    sqrt, sqrtf(x) = T::sqrt;
    tan, tanf(x) = T::tan;
    tanh, tanhf(x) = T::tanh;
    trunc, truncf(x) = T::trunc;
    atan2, atan2f(x, y) = T::atan2;
    copysign, copysignf(x, y) = T::copysign;
    fmax, fmaxf(x, y) = T::max;
    fmin, fminf(x, y) = T::min;
    fmod, fmodf(x, y) = T::rem;
    hypot, hypotf(x, y) = T::hypot;
    pow, powf(x, y) = T::powf;
    fma, fmaf(x, y, z) = T::mul_add;
    erf, erff(x) = portable::erf;
    erfc, erfcf(x) = special::erfc;
    lgamma, lgammaf(x) = special::ln_gamma;
    lgamma_r, lgammaf_r(x) = special::ln_gamma_and_sign;
    tgamma, tgammaf(x) = special::gamma;
    j0, j0f(x) = bessel::first_kind_of::<0, _>;
    j1, j1f(x) = bessel::first_kind_of::<1, _>;
    jn, jnf(n, x) = bessel::first_kind;
    y0, y0f(x) = bessel::second_kind_of::<0, _>;
    y1, y1f(x) = bessel::second_kind_of::<1, _>;
    yn, ynf(n, x) = bessel::second_kind;
    fmaximum, fmaximumf(x, y) = maximum;
    fminimum, fminimumf(x, y) = minimum;
    fmaximum_num, fmaximum_numf(x, y) = maximum_number;
    fminimum_num, fminimum_numf(x, y) = minimum_number;
    exp10, exp10f(x) = exp10;
    fdim, fdimf(x, y) = excess;
    modf, modff(x) = split;
    remainder, remainderf(x, y) = remainder;
    remquo, remquof(x, y) = remainder_and_quotient;
    frexp, frexpf(x) = T::fraction_and_exponent;
    ilogb, ilogbf(x) = T::exponent;
    ldexp, ldexpf(x, n) = T::times_power_of_two;
    scalbn, scalbnf(x, n) = T::times_power_of_two;
    nextafter, nextafterf(x, y) = T::step_towards;
}

#[device]
fn exp10<T: Float>(x: T) -> T {
    T::powf(T::from_f32(10.0), x)
}

#[device]
fn excess<T: Float>(x: T, y: T) -> T {
    if x <= y { T::ZERO } else { x - y }
}

/// The greater number, where a positive zero is greater than a negative one. A NaN loses.
#[device]
fn maximum_number<T: Float>(x: T, y: T) -> T {
    let wins_tie = x == y && T::is_sign_positive(x);
    if x > y || wins_tie || T::is_nan(y) {
        x
    } else {
        y
    }
}

#[device]
fn minimum_number<T: Float>(x: T, y: T) -> T {
    -maximum_number(-x, -y)
}

/// Like [`maximum_number`], but a NaN wins.
#[device]
fn maximum<T: Float>(x: T, y: T) -> T {
    if T::is_nan(x) || T::is_nan(y) {
        T::NAN
    } else {
        maximum_number(x, y)
    }
}

#[device]
fn minimum<T: Float>(x: T, y: T) -> T {
    -maximum(-x, -y)
}

/// The fraction and the whole part, both with the sign of `x`.
#[device]
fn split<T: Float>(x: T) -> (T, T) {
    let whole = T::trunc(x);
    let fraction = if x == whole { T::ZERO } else { x - whole };
    (T::copysign(fraction, x), whole)
}

/// `x` less the nearest multiple of `y`, and of two such the even one. Every step is exact.
#[device]
fn remainder<T: Float>(x: T, y: T) -> T {
    let step = T::abs(y);
    // Modulo two steps the parity of the multiple still shows.
    let mut rest = T::abs(x) % (step + step);
    let is_odd = rest >= step;
    if is_odd {
        rest -= step;
    }
    let to_next = step - rest;
    if rest > to_next || (rest == to_next && is_odd) {
        rest = -to_next;
    }
    if T::is_sign_negative(x) { -rest } else { rest }
}

/// [`remainder`], and which multiple it has taken away: its sign, and the low 31 bits of its size.
#[device]
fn remainder_and_quotient<T: Float>(x: T, y: T) -> (T, i32) {
    const BITS: u32 = 31;

    let step = T::abs(y);
    let multiple = |bit: u32| step * T::from_f32((1u32 << bit) as f32);
    // A long division. A multiple that overflows is too large to be taken away, as it should be.
    let mut rest = T::abs(x) % multiple(BITS);
    let mut count = 0u32;
    for bit in (0..BITS).rev() {
        if rest >= multiple(bit) {
            rest -= multiple(bit);
            count |= 1 << bit;
        }
    }
    let to_next = step - rest;
    if rest > to_next || (rest == to_next && count % 2 == 1) {
        rest = -to_next;
        count += 1;
    }
    let count = (count % (1 << BITS)) as i32;
    let is_negative = T::is_sign_negative(x);
    let signs_differ = is_negative != T::is_sign_negative(y);
    (
        if is_negative { -rest } else { rest },
        if signs_differ { -count } else { count },
    )
}

/// The functions that work on a float's bits.
#[device]
trait Bits: Sized {
    /// A fraction from 0.5 up to 1, and the power of two that it must be multiplied by.
    fn fraction_and_exponent(x: Self) -> (Self, i32);
    fn exponent(x: Self) -> i32;
    fn times_power_of_two(x: Self, n: i32) -> Self;
    fn step_towards(x: Self, target: Self) -> Self;
}

macro_rules! bits {
    ($($float:ident $bits:ident)*) => {$(
        #[device]
        impl Bits for $float {
            fn fraction_and_exponent(x: Self) -> (Self, i32) {
                const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
                let magnitude = $float::to_bits(x) << 1 >> 1;
                if magnitude == 0 || !$float::is_finite(x) {
                    return (x, 0);
                }
                // A subnormal is shifted until its leading one stands where the hidden bit would.
                let spare_bits = $bits::BITS - $float::MANTISSA_DIGITS;
                let shift = magnitude.leading_zeros().saturating_sub(spare_bits);
                let normal = magnitude << shift;
                let biased = (normal >> FRACTION_BITS) as i32 - shift as i32;
                let fraction = normal & ((1 << FRACTION_BITS) - 1) | $float::to_bits(0.5);
                let signed = $float::copysign($float::from_bits(fraction), x);
                (signed, biased + $float::MIN_EXP - 1)
            }

            fn exponent(x: Self) -> i32 {
                if $float::is_infinite(x) {
                    i32::MAX
                } else if $float::is_nan(x) || $float::to_bits(x) << 1 == 0 {
                    i32::MIN
                } else {
                    Self::fraction_and_exponent(x).1 - 1
                }
            }

            fn times_power_of_two(x: Self, n: i32) -> Self {
                const BIAS: i32 = $float::MAX_EXP - 1;
                let (fraction, exponent) = Self::fraction_and_exponent(x);
                // Each half of this is a normal power, and only the second product can round.
                let total = exponent.saturating_add(n).clamp(4 - 2 * BIAS, 2 * BIAS);
                let power = |n: i32| {
                    $float::from_bits(((n + BIAS) as $bits) << ($float::MANTISSA_DIGITS - 1))
                };
                fraction * power(total / 2) * power(total - total / 2)
            }

            fn step_towards(x: Self, target: Self) -> Self {
                const SIGN: $bits = 1 << ($bits::BITS - 1);
                let from = $float::to_bits(x);
                let to = $float::to_bits(target);
                if $float::is_nan(x) || $float::is_nan(target) {
                    return x + target;
                }
                $float::from_bits(if from == to || (from | to) & !SIGN == 0 {
                    to
                } else if from & !SIGN == 0 {
                    to & SIGN | 1
                } else if (from ^ to) & SIGN == 0 && to > from {
                    from + 1
                } else {
                    from - 1
                })
            }
        }
    )*};
}

bits!(f32 u32 f64 u64);
