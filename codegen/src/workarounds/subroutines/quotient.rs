//! Division, from a reciprocal that Newton's method finds.
//!
//! The quick way is Markstein's ("Computation of elementary functions on the IBM RISC System/6000
//! processor", 1990): given the correctly rounded reciprocal, one correction by the remainder rounds
//! the quotient correctly too.

use super::Quick;
use super::float::{Format, SIGN, Words, plus_product, product};
use super::reciprocal::{self, Seed, against_sign};
use crate::build::Val;
use crate::ir::{Binary, Compare, Unary, eval};

/// The product by a constant divisor's reciprocal, if that is exact.
pub fn by_power_of_two<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let format = Format::of(y);
    let bits = y.constant()?;
    let exponent = (bits & format.infinity()) >> format.fraction_bits;
    let is_power = bits % format.leading_bit() == 0 && (1..2 * format.bias).contains(&exponent);
    is_power.then(|| product(x, y.like_float(eval::float(y.ty(), bits).recip())))
}

pub fn quick<'b>(x: Val<'b>, y: Val<'b>, seed: Seed) -> Quick<'b> {
    // With a positive divisor, a zero keeps its sign through the correction.
    let divisor = y.unary(Unary::FAbs);
    let minus_reciprocal = reciprocal::negated(divisor, seed);
    let result = if is_one(x) {
        against_sign(minus_reciprocal, y)
    } else {
        estimate(against_sign(x, y), divisor, minus_reciprocal)
    };

    let x_words = Words::of(x);
    let x_high = x_words.high & (SIGN - 1);
    let x_is_zero = x_words.low.map_or(x_high, |low| x_high | low).eq(0);
    let x_fits = x_is_zero | is_moderate(x, seed);
    let y_fits = is_moderate(y, seed) & !reciprocal::ends_in_ones(y);
    Quick {
        result,
        is_right: x_fits & y_fits,
    }
}

pub fn is_one(x: Val<'_>) -> bool {
    x.constant() == Some(Format::of(x).one())
}

/// [`Format::is_moderate`] of a magnitude. A device whose reciprocal root is trusted with NaN can
/// also compare floats, which takes fewer instructions.
fn is_moderate(x: Val<'_>, seed: Seed) -> Val<'_> {
    let format = Format::of(x);
    if seed == Seed::Bits {
        return format.is_moderate(Words::of(x).high & (SIGN - 1));
    }
    let limit = (format.moderate_binades() as f64).exp2();
    let magnitude = x.unary(Unary::FAbs);
    let is_above = x.like_float(limit.recip()).compare(Compare::FLt, magnitude);
    is_above & magnitude.compare(Compare::FLt, x.like_float(limit))
}

/// The quotient by a positive divisor. It is within 2 ULP even if `MulAdd` rounds twice.
fn estimate<'b>(minus_x: Val<'b>, y: Val<'b>, minus_reciprocal: Val<'b>) -> Val<'b> {
    let quotient = product(minus_x, minus_reciprocal);
    let excess = plus_product(minus_x, y, quotient);
    plus_product(quotient, minus_reciprocal, excess)
}

pub fn general<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let format = Format::of(x);
    let infinity = format.infinity();
    let dividend = format.magnitude(x);
    let divisor = format.magnitude(y);
    let ordinary = of_magnitudes(format, dividend, divisor);

    let is_zero = dividend.eq(0) | divisor.eq(infinity);
    let is_infinite = dividend.eq(infinity) | divisor.eq(0);
    let has_nan = !dividend.ule(infinity) | !divisor.ule(infinity);
    let mut magnitude = is_zero.select(ordinary.like(0), ordinary);
    magnitude = is_infinite.select(ordinary.like(infinity), magnitude);
    magnitude = (has_nan | is_zero & is_infinite).select(ordinary.like(format.nan()), magnitude);
    let sign = (x.bits(format.integer) ^ y.bits(format.integer)) & format.sign();
    (magnitude | sign).bits(format.float)
}

/// The bits of the quotient, if both operands are finite and not zero.
fn of_magnitudes<'b>(format: Format, dividend: Val<'b>, divisor: Val<'b>) -> Val<'b> {
    let b = dividend.builder;
    let x = format.normalise(dividend);
    let y = format.normalise(divisor);
    // Doubling the lesser dividend puts every quotient between 1 and 2.
    let doublings = x.significand.ult(y.significand).select(b.u32(1), 0);
    let minus_x = format.mantissa(x.significand, doublings).unary(Unary::FNeg);
    let y_mantissa = format.mantissa(y.significand, b.u32(0));
    let estimate = estimate(
        minus_x,
        y_mantissa,
        reciprocal::negated(y_mantissa, Seed::Bits),
    );

    // Long division goes on from just below the estimate, to half a place. The remainder is small,
    // so it is right although its terms wrap.
    let mut halves = (format.significand(estimate) - 2) << 1;
    let scale = (doublings + (format.fraction_bits + 1)).resize(format.integer);
    let mut remainder = (x.significand << scale) - halves * y.significand;
    for step in [4, 2, 1] {
        let multiple = y.significand * step;
        let is_short = remainder.ult(multiple);
        halves = is_short.select(halves, halves + step);
        remainder = is_short.select(remainder, remainder - multiple);
    }
    let quarters = halves << 1 | remainder.umin(1);
    let exponent = x.exponent - y.exponent - doublings + format.bias;
    round(format, quarters, exponent)
}

/// The bits of the nearest float, ties to even. `quarters` is a significand with two more bits, of
/// which the last is set if anything follows.
fn round<'b>(format: Format, quarters: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    let stored = exponent.binary(Binary::SMax, 1);
    // A subnormal loses more bits, and at most all of them.
    let lost = (stored - exponent).umin(format.fraction_bits + 2) + 2;
    let lost = lost.resize(format.integer);
    let just_under_half = (quarters.like(1) << (lost - 1)) - 1;
    let significand = (quarters + just_under_half + (quarters >> lost & 1)) >> lost;
    // The leading bit, and any carry out of it, add to the exponent.
    let below = (stored - 1).umin(2 * format.bias).resize(format.integer);
    ((below << format.fraction_bits) + significand).umin(format.infinity())
}
