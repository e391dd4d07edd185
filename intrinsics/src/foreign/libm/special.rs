//! The complementary error function and the gamma function, which std does not have.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use spirl_macros::device;

use crate::Float;

/// √(2π)
const ROOT_OF_TAU: f64 = 2.506_628_274_631_000_7;

/// From here on, the terms of [`stirling`] are enough for an `f64`.
const LARGE: f32 = 10.0;

/// `1 - erf(x)`. From 1 on that would cancel, so there it is Laplace's continued fraction:
///
/// ```text
/// exp(-x²) / √π / (x + (1/2) / (x + (2/2) / (x + (3/2) / (x + ..))))
/// ```
#[device]
pub(super) fn erfc<T: Float>(x: T) -> T {
    if x < T::ONE || T::is_nan(x) {
        return T::ONE - T::erf(x);
    }
    // The result is zero well before this.
    let x = T::min(x, T::from_f32(32.0));
    // The error after n terms is about exp(-2x√(2n)).
    let terms_at_one = if const { size_of::<T>() > 4 } {
        200.0
    } else {
        48.0
    };
    let mut term = T::ceil(T::from_f32(terms_at_one) / x);
    let mut tail = x;
    while term > T::ZERO {
        tail = x + T::from_f32(0.5) * term / tail;
        term -= T::ONE;
    }
    // `exp` would magnify the rounding of the square, so that is put back.
    let square = x * x;
    let lost = T::mul_add(x, x, -square);
    T::exp(-square) * (T::ONE - lost) * T::from_f64(const { FRAC_2_SQRT_PI / 2.0 }) / tail
}

/// What Stirling's formula leaves out of ln Γ(z): the sum of B₂ₖ / (2k (2k - 1) z²ᵏ⁻¹).
#[device]
fn stirling<T: Float>(z: T) -> T {
    const COEFFICIENTS: [f64; 7] = [
        1.0 / 156.0,
        -691.0 / 360_360.0,
        1.0 / 1188.0,
        -1.0 / 1680.0,
        1.0 / 1260.0,
        -1.0 / 360.0,
        1.0 / 12.0,
    ];
    let reciprocal = T::ONE / z;
    let mut sum = T::ZERO;
    #[unroll]
    for k in 0..7 {
        sum = sum * reciprocal * reciprocal + T::from_f64(COEFFICIENTS[k]);
    }
    sum * reciprocal
}

/// A large `z` and a product, such that Γ(x) is Γ(z) over that product. `x` is not negative.
#[device]
fn raised<T: Float>(x: T) -> (T, T) {
    let mut steps = T::ZERO;
    let mut product = T::ONE;
    while x + steps < T::from_f32(LARGE) {
        product *= x + steps;
        steps += T::ONE;
    }
    (x + steps, product)
}

/// sin(πx), which is exactly zero at the integers.
#[device]
fn sin_pi<T: Float>(x: T) -> T {
    let nearest = T::round(x);
    let sine = T::sin(T::from_f64(PI) * (x - nearest));
    let is_even = T::fract(nearest * T::from_f32(0.5)) == T::ZERO;
    if is_even { sine } else { -sine }
}

/// ln |Γ(x)|. A negative `x` is reflected by Γ(x) Γ(-x) = -π / (x sin πx).
#[device]
pub(super) fn ln_gamma<T: Float>(x: T) -> T {
    if x == T::ONE || x == T::from_f32(2.0) {
        return T::ZERO;
    }
    if T::is_infinite(x) || (x <= T::ZERO && x == T::trunc(x)) {
        return T::INFINITY;
    }
    let half = T::from_f32(0.5);
    let (z, product) = raised(T::abs(x));
    let leading = (z - half) * (T::ln(z) - T::ONE) - half;
    let positive = leading + T::ln(T::from_f64(ROOT_OF_TAU)) - T::ln(product) + stirling(z);
    if x < T::ZERO {
        T::ln(T::from_f64(PI) / T::abs(sin_pi(x))) - T::ln(-x) - positive
    } else {
        positive
    }
}

/// [`ln_gamma`], and the sign of Γ(x). At a negative pole that is 1.
#[device]
pub(super) fn ln_gamma_and_sign<T: Float>(x: T) -> (T, i32) {
    let is_negative = T::is_sign_negative(x) && (x == T::ZERO || sin_pi(x) < T::ZERO);
    (ln_gamma(x), if is_negative { -1 } else { 1 })
}

/// Γ(x), reflected as [`ln_gamma`] is.
#[device]
pub(super) fn gamma<T: Float>(x: T) -> T {
    let is_whole = x == T::trunc(x);
    if x == T::ZERO {
        return T::copysign(T::INFINITY, x);
    }
    if T::is_nan(x) || (x < T::ZERO && is_whole) {
        return T::NAN;
    }
    let half = T::from_f32(0.5);
    // Γ has overflowed by this bound, and exp(-z) is still normal.
    let bound = if const { size_of::<T>() > 4 } {
        200.0
    } else {
        48.0
    };
    let (z, product) = raised(T::min(T::abs(x), T::from_f32(bound)));
    // The whole power would overflow before the result does.
    let root = T::powf(z, (z - half) * half);
    let rest = root * T::exp(-z) * T::from_f64(ROOT_OF_TAU) * T::exp(stirling(z));
    if x < T::ZERO {
        T::from_f64(PI) / sin_pi(x) * (product / -x) / rest / root
    } else if is_whole {
        T::round(rest / product * root)
    } else {
        rest / product * root
    }
}
