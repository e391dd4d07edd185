//! Power series, summed in fixed point by Horner's rule.

use spirl_macros::device;

use crate::real::{FAR_EXPONENT, Real};
use crate::wide::Wide;

// The last entry of each table. Indices are clamped to these, so that they need no bounds check.
const LAST_FACTORIAL: u32 = 35;
const LAST_ODD_NUMBER: u32 = 48;

/// `1 / n!` as a fraction, from `n` = 2.
const FACTORIALS: [Wide; LAST_FACTORIAL as usize + 1] = {
    let mut table = [Wide::ZERO; LAST_FACTORIAL as usize + 1];
    let mut term = 1 << 127;
    let mut n = 2;
    while n < table.len() {
        table[n] = Wide::of(term);
        n += 1;
        term /= n as u128;
    }
    table
};

/// `1 / (2n + 1)` as a fraction, from `n` = 1.
const ODD_NUMBERS: [Wide; LAST_ODD_NUMBER as usize + 1] = {
    let mut table = [Wide::ZERO; LAST_ODD_NUMBER as usize + 1];
    let mut n = 1;
    while n < table.len() {
        table[n] = Wide::of(u128::MAX / (2 * n as u128 + 1));
        n += 1;
    }
    table
};

/// `1 + c(1) z + … + c(terms) z^terms`, where `z` is below 1 and the coefficients fall.
#[device]
fn series(z: Real, terms: u32, coefficient: impl Fn(u32) -> Wide) -> Real {
    let fraction = z
        .digits
        .right((-1 - z.exponent.clamp(-FAR_EXPONENT, -1)) as u32);
    let mut sum = Wide::ZERO;
    for step in 0..terms {
        let next = coefficient(terms - step);
        sum = next.plus(sum.times_high(fraction).negated_if(z.is_negative));
    }
    // Whatever is this small ends in the sticky bit, and its exponent must not overflow.
    let exponent = if z.is_zero() {
        z.exponent
    } else {
        z.exponent.max(-FAR_EXPONENT)
    };
    Real::ONE.plus(Real::new(z.is_negative, exponent, z.digits.times_high(sum)))
}

/// `Σ z^n first! / (first + stride n)!`, where `first` is 0 or 1.
#[device]
fn factorial_series(z: Real, terms: u32, first: u32, stride: u32) -> Real {
    series(z, terms, |n| {
        FACTORIALS[(first + stride * n).min(LAST_FACTORIAL) as usize]
    })
}

/// `e^x - 1`, for magnitudes up to ln(2)/2.
#[device]
pub fn exp_m1(x: Real, goal: u32) -> Real {
    x.times(factorial_series(x, goal / 5 + 2, 1, 1))
}

/// The sine or the cosine, for magnitudes up to π/4.
#[device]
pub fn sin_or_cos(x: Real, is_sine: bool, goal: u32) -> Real {
    let sum = factorial_series(x.times(x).signed(true), goal / 8 + 2, is_sine as u32, 2);
    sum.times(if is_sine { x } else { Real::ONE })
}

/// The arctangent, for magnitudes up to 0.415, or the hyperbolic one, up to 0.172.
#[device]
pub fn atan(x: Real, is_hyperbolic: bool, goal: u32) -> Real {
    let terms = if is_hyperbolic {
        goal / 5
    } else {
        goal * 2 / 5
    };
    let exponent = if x.is_zero() {
        x.exponent
    } else {
        x.exponent.max(-FAR_EXPONENT)
    };
    let clamped = Real { exponent, ..x };
    let square = clamped.times(clamped).signed(!is_hyperbolic);
    let sum = series(square, terms, |n| {
        ODD_NUMBERS[n.min(LAST_ODD_NUMBER) as usize]
    });
    x.times(sum)
}
