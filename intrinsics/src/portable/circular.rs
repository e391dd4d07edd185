//! Sine, cosine, tangent and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use spirl_macros::{DeviceType, device};

use super::{arithmetic::divide, fits, primitive::*};

/// Below this, an angle has fewer than 2^15 quarter turns.
const MODERATE: f64 = 51_000.0;

/// π/4 in 64 fractional bits.
const EIGHTH_TURN: u64 = 0xc90f_daa2_2168_c234;

const LOW_WORD: u64 = 0xffff_ffff;

/// `x - n * terms`, one term at a time, after Cody and Waite (1980).
#[device]
fn subtract<T: Primitive, const N: usize>(mut x: T, n: T, terms: [f64; N]) -> T {
    #[unroll]
    for term in terms {
        x = n.mul_add(-T::of(term), x);
    }
    x
}

/// The upper 64 bits of `x * y`, less the carries from the lower ones.
#[device]
fn high_product(x: u64, y: u64) -> u64 {
    let x_high = x >> 32;
    let x_low = x & LOW_WORD;
    let y_high = y >> 32;
    let y_low = y & LOW_WORD;
    x_high * y_high + ((x_high * y_low) >> 32) + ((x_low * y_high) >> 32)
}

/// The rest and the quarter turns of a large angle, after Payne and Hanek (1983).
///
/// Only a window of the bits of 2/π matters: those before it add whole turns, and those after it
/// too little.
#[device]
fn reduce_large<T: Primitive>(x: T) -> (T, i32) {
    let (digits, exponent) = integer_parts(x);
    // `min` shows the compiler that the table's index cannot fault.
    let start = ((exponent + 62) as u32).min((T::BIAS - T::FRACTION + 63) as u32);
    // The digits times the window, a word at a time from its end. The top 128 bits are kept.
    let mut high = 0u64;
    let mut low = 0u64;
    let mut carry = 0u64;
    #[unroll]
    for word in (0..if T::IS_WIDE { 6 } else { 3 }).rev() {
        let at = (start / 32 + word) as usize;
        let two_words = (fits::TURN_BITS[at] as u64) << 32 | fits::TURN_BITS[at + 1] as u64;
        let bits = two_words << (start % 32) >> 32;
        let sum = (digits & LOW_WORD) * bits + (carry & LOW_WORD);
        carry = (digits >> 32) * bits + (carry >> 32) + (sum >> 32);
        (high, low) = (sum << 32 | high >> 32, high << 32 | low >> 32);
    }
    // The top two bits count quarter turns. What follows is a signed fraction of one, never below
    // 2^-63.
    let turns = (high + (1 << 61)) >> 62;
    let is_negative = high >> 61 & 1 == 1;
    let flip = select(is_negative, u64::MAX, 0);
    let high = (high << 2 | low >> 62) ^ flip;
    let low = low << 2 ^ flip;
    let zeros = high.leading_zeros();
    let fraction = high << zeros | low >> (64 - zeros);
    let radians = high_product(fraction, EIGHTH_TURN);
    let rest = T::from_u64(radians) * power::<T>(-63 - zeros as i32);
    (select(is_negative, -rest, rest), turns as i32)
}

/// The magnitude of an angle, as quarter turns and a rest that is within about π/4 of zero.
#[derive(DeviceType, Clone, Copy)]
struct Reduced<T> {
    rest: T,
    /// Only its two lowest bits count.
    turns: i32,
}

#[device]
fn reduce<T: Primitive>(x: T) -> Reduced<T> {
    let a = magnitude(x);
    if a < T::of(MODERATE) {
        let (whole, turns) = nearest_in_low_bits(a, T::of(FRAC_2_PI));
        let rest = if T::IS_WIDE {
            subtract(a, whole, fits::QUARTER_TURN.wide)
        } else if fuses_mul_add() {
            subtract(a, whole, fits::FUSED_QUARTER_TURN)
        } else {
            subtract(a, whole, fits::QUARTER_TURN.narrow)
        };
        Reduced { rest, turns }
    } else {
        let (rest, turns) = reduce_large(x);
        let rest = select(x.is_finite(), rest, T::NAN);
        Reduced { rest, turns }
    }
}

/// The sine of so many quarter turns and a rest.
#[device]
fn wave<T: Primitive>(rest: T, turns: i32) -> T {
    let z = rest * rest;
    let sine = (rest * z).mul_add(polynomial(z, fits::SIN), rest);
    let cosine = z.mul_add(polynomial(z, fits::COS), T::ONE);
    // An odd quarter turn swaps the two, and half a turn changes the sign.
    flip(select(turns & 1 == 0, sine, cosine), turns << 30)
}

#[device]
pub fn sin_cos<T: Primitive>(x: T) -> (T, T) {
    if is_native::<T>() {
        return (native_sin(x), native_cos(x));
    }
    let Reduced { rest, turns } = reduce(x);
    let sine = flip(wave(rest, turns), x.words().high);
    (sine, wave(rest, turns + 1))
}

#[device]
pub fn sin<T: Primitive>(x: T) -> T {
    let (sine, _) = sin_cos(x);
    sine
}

#[device]
pub fn cos<T: Primitive>(x: T) -> T {
    let (_, cosine) = sin_cos(x);
    cosine
}

#[device]
pub fn tan<T: Primitive>(x: T) -> T {
    if T::IS_WIDE || is_native::<T>() {
        let (sine, cosine) = sin_cos(x);
        return sine / cosine;
    }
    let Reduced { rest, turns } = reduce(x);
    let a = magnitude(rest);
    let z = rest * rest;
    let slope = (a * z).mul_add(horner(z, fits::TAN), a);
    // An odd quarter turn makes it the negated reciprocal.
    let size = select(turns & 1 == 0, slope, reciprocal(slope));
    flip(size, x.words().high ^ rest.words().high ^ turns << 31)
}

/// Whether `a` is above one half. If so `acos(a)`, and otherwise `asin(a)`.
#[device]
fn arc<T: Primitive>(a: T) -> (bool, T) {
    let is_large = a > T::of(0.5);
    let half = T::of(0.5);
    let z = select(is_large, half - half * a, a * a);
    // A large `a` leaves no subnormal.
    let root = if is_close::<T>() {
        select(z < T::ZERO, T::NAN, native_sqrt(z))
    } else {
        z.sqrt()
    };
    let s = select(is_large, root, a);
    let angle = (s * z).mul_add(polynomial(z, fits::ASIN), s);
    (is_large, select(is_large, angle + angle, angle))
}

#[device]
pub fn asin<T: Primitive>(x: T) -> T {
    let (is_large, angle) = arc(x.abs());
    let size = select(is_large, T::of(FRAC_PI_2) - angle, angle);
    flip(size, x.words().high)
}

#[device]
pub fn acos<T: Primitive>(x: T) -> T {
    let (is_large, angle) = arc(x.abs());
    let near_an_end = select(x < T::ZERO, T::of(PI) - angle, angle);
    let near_zero = T::of(FRAC_PI_2) - angle.copysign(x);
    select(is_large, near_an_end, near_zero)
}

/// `atan(t)`, or `atan(1 / t)` if `is_steep`, for `t` from 0 to 1.
#[device]
fn slope_angle<T: Primitive>(t: T, is_steep: bool) -> T {
    let angle = (t * (t * t)).mul_add(polynomial(t * t, fits::ATAN), t);
    select(is_steep, T::of(FRAC_PI_2) - angle, angle)
}

#[device]
pub fn atan<T: Primitive>(x: T) -> T {
    let a = magnitude(x);
    let is_steep = a > T::ONE;
    // Division may fail on a huge divisor, and from 2^64 on the angle is π/2 anyway.
    let limit = power::<T>(64);
    let slope = select(is_steep, reciprocal(select(a < limit, a, limit)), a);
    flip(slope_angle(slope, is_steep), x.words().high)
}

#[device]
pub fn atan2<T: Primitive>(y: T, x: T) -> T {
    let rise = y.abs();
    let run = x.abs();
    let is_steep = rise > run;
    let ratio = divide(select(is_steep, run, rise), select(is_steep, rise, run));
    // The ratio of two zeros, or of two infinities, is NaN.
    let slope = select(rise == run, select(run == T::ZERO, T::ZERO, T::ONE), ratio);
    let angle = slope_angle(slope, is_steep);
    select(x.is_sign_negative(), T::of(PI) - angle, angle).copysign(y)
}
