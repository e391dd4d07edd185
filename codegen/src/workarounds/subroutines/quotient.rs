//! Division, from a reciprocal that Newton's method finds.
//!
//! The quick way is Markstein's ("Computation of elementary functions on the IBM RISC System/6000
//! processor", 1990): given the correctly rounded reciprocal, one correction by the remainder rounds
//! the quotient correctly too.

use super::Quick;
use super::float::{Format, Words, less_product, plus_product, product};
use crate::build::Val;
use crate::ir::{Binary, Type, Unary, eval};

const SIGN: u64 = 1 << 31;

/// The product by a constant divisor's reciprocal, if that is exact.
pub fn by_power_of_two<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let format = Format::of(y);
    let bits = y.constant()?;
    let exponent = (bits & format.infinity()) >> format.fraction_bits;
    let is_power = bits % format.leading_bit() == 0 && (1..2 * format.bias).contains(&exponent);
    is_power.then(|| product(x, y.like_float(eval::float(y.ty(), bits).recip())))
}

pub fn quick<'b>(x: Val<'b>, y: Val<'b>) -> Quick<'b> {
    let format = Format::of(x);
    let x_words = Words::of(x);
    let y_words = Words::of(y);
    // With a positive divisor, a zero keeps its sign through the correction.
    let dividend = Words {
        high: x_words.high ^ (y_words.high & SIGN),
        ..x_words
    };
    let result = estimate(dividend.float(), y.unary(Unary::FAbs));

    let x_high = x_words.high & (SIGN - 1);
    let x_is_zero = x_words.low.map_or(x_high, |low| x_high | low).eq(0);
    // Newton's method stops one place short of the reciprocal of a significand of all ones.
    let last_bits = (format.leading_bit() - 1) & u64::from(u32::MAX);
    let ends_in_ones = (y_words.low.unwrap_or(y_words.high) & last_bits).eq(last_bits);
    let x_fits = x_is_zero | format.is_moderate(x_high);
    let y_fits = format.is_moderate(y_words.high & (SIGN - 1)) & !ends_in_ones;
    Quick {
        result,
        is_right: x_fits & y_fits,
    }
}

/// The quotient by a positive divisor. It is within 2 ULP even if `MulAdd` rounds twice.
fn estimate<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let reciprocal = reciprocal(y);
    let quotient = product(x, reciprocal);
    let excess = plus_product(x.unary(Unary::FNeg), y, quotient);
    less_product(quotient, reciprocal, excess)
}

fn reciprocal(y: Val<'_>) -> Val<'_> {
    // Bits are nearly a logarithm, so subtracting them from these gives a guess that is 5% out.
    let (origin, triplings) = match y.ty() {
        Type::F32 => (0x7ef3_11c7, 1),
        _ => (0x7fde_6238, 2),
    };
    let words = Words::of(y);
    let mut reciprocal = words.roughly(words.high.like(origin) - words.high);
    let one = y.like_float(1.0);
    for _ in 0..triplings {
        let error = less_product(one, y, reciprocal);
        reciprocal = plus_product(reciprocal, reciprocal, plus_product(error, error, error));
    }
    // These double the right bits. The first leaves it within a place, and the second rounds it.
    for _ in 0..2 {
        let error = less_product(one, y, reciprocal);
        reciprocal = plus_product(reciprocal, reciprocal, error);
    }
    reciprocal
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
    let estimate = estimate(
        format.mantissa(x.significand, doublings),
        format.mantissa(y.significand, b.u32(0)),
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
