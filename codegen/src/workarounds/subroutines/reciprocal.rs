//! The reciprocal that a quotient starts from, by Newton's method.
//!
//! It is kept negated, since the driver spends an instruction on each negation, and every step is
//! then a sum.

use super::float::{Format, SIGN, Words, plus_product, product};
use crate::build::Val;
use crate::ir::{Binary, Compare, Op, Type, Unary, eval};

/// Within this many binades of 1, an `F32` and its reciprocal are both normal.
const SAFE_BINADES: f64 = 120.0;

/// The root of the least subnormal `F32` is within this many.
const ROOT_BINADES: f64 = 75.0;

/// How many products and choices [`binades`] looks through.
const OPERATIONS_SEARCHED: u32 = 3;

/// Where the first guess comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Seed {
    /// The divisor's bits.
    Bits,
    /// The square of the device's reciprocal root, for an `F32`. A bare reciprocal would be a call.
    InverseRoot,
}

/// `-1 / y`, for a positive `y`. It is correctly rounded, unless `y` [`ends_in_ones`].
pub fn negated(y: Val<'_>, seed: Seed) -> Val<'_> {
    let mut guess = match seed {
        Seed::Bits => guess_from_bits(y),
        Seed::InverseRoot => guess_from_root(y),
    };
    // These double the right bits. The first leaves it within a place, and the second rounds it.
    for _ in 0..2 {
        let error = plus_product(y.like_float(1.0), y, guess);
        guess = plus_product(guess, guess, error);
    }
    guess
}

/// Newton's method may stop one place short of the reciprocal of a significand of all ones, at a
/// power of two.
pub fn ends_in_ones(y: Val<'_>) -> Val<'_> {
    let words = Words::of(y);
    let last_bits = (Format::of(y).leading_bit() - 1) & u64::from(u32::MAX);
    (words.low.unwrap_or(words.high) & last_bits).eq(last_bits)
}

/// `-x` if `y` is positive, and otherwise `x`.
pub fn against_sign<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let words = Words::of(x);
    let high = words.high ^ ((Words::of(y).high & SIGN) ^ SIGN);
    Words { high, ..words }.float()
}

/// `1 / y` with no branch, if the `F32` `y` cannot be near either end of the range. That is so of a
/// root, and `1.0 / x.sqrt()` is how Rust writes a reciprocal root.
pub fn without_branch(y: Val<'_>) -> Option<Val<'_>> {
    binades(y, OPERATIONS_SEARCHED).filter(|&binades| binades <= SAFE_BINADES)?;
    let magnitude = y.unary(Unary::FAbs);
    let bits = negated(magnitude, Seed::InverseRoot).bits(Type::I32);
    let ordinary = ends_in_ones(y).select(bits | 1, bits).bits(Type::F32);
    // Newton's method makes a NaN of zero and of infinity, for which the guess is right.
    let guess = guess_from_root(magnitude);
    let error = plus_product(y.like_float(1.0), magnitude, guess);
    let is_special = error.compare(Compare::FNe, error);
    Some(against_sign(is_special.select(guess, ordinary), y))
}

/// How many binades from 1 a value can be, unless it is zero, infinite or NaN.
fn binades(value: Val<'_>, depth: u32) -> Option<f64> {
    if let Some(bits) = value.constant() {
        let exponent = eval::float(value.ty(), bits).abs().log2().abs();
        return Some(if exponent.is_finite() { exponent } else { 0.0 });
    }
    let of = |operand| binades(value.builder.val(operand), depth.checked_sub(1)?);
    match value.op()? {
        Op::Unary(Unary::Sqrt, _) => Some(ROOT_BINADES),
        Op::Binary(Binary::FMul, x, y) => Some(of(x)? + of(y)?),
        Op::Select([_, then, otherwise]) => Some(of(then)?.max(of(otherwise)?)),
        _ => None,
    }
}

fn guess_from_root(y: Val<'_>) -> Val<'_> {
    let root = y.unary(Unary::InverseSqrt);
    product(root.unary(Unary::FNeg), root)
}

/// `-1 / y`, with at least half of its bits right.
fn guess_from_bits(y: Val<'_>) -> Val<'_> {
    // Bits are nearly a logarithm, so subtracting them from these gives a guess that is 5% out.
    let (origin, triplings) = match y.ty() {
        Type::F32 => (0x7ef3_11c7, 1),
        _ => (0x7fde_6238, 2),
    };
    let words = Words::of(y);
    let mut guess = words.roughly(words.high.like(SIGN | origin) - words.high);
    for _ in 0..triplings {
        let error = plus_product(y.like_float(1.0), y, guess);
        guess = plus_product(guess, guess, plus_product(error, error, error));
    }
    guess
}
