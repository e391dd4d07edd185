//! The square root of an `F64`, from a reciprocal root that Newton's method finds.
//!
//! The estimate is within a place, so the nearest float is that or one of its neighbours.

use super::Quick;
use super::float::{Format, Words, less_product, plus_product, product};
use crate::build::Val;
use crate::ir::{Compare, Type};

/// Bits are nearly a logarithm, so subtracting half of them from these gives a guess of the
/// reciprocal root that is 3.5% out.
const ORIGIN: u64 = 0x5fe6_eb50;

/// Tuckerman's test chooses: `r` is nearest if `r × below < x ≤ r × above`.
pub fn quick(x: Val<'_>) -> Quick<'_> {
    let root = estimate(x);
    let above = (root.bits(Type::I64) + 1).bits(Type::F64);
    let below = (root.bits(Type::I64) - 1).bits(Type::F64);
    let zero = x.like_float(0.0);
    let is_low = zero.compare(Compare::FLt, less_product(x, root, above));
    let is_high = less_product(x, root, below).compare(Compare::FLe, zero);
    Quick {
        result: is_low.select(above, is_high.select(below, root)),
        is_right: Format::of(x).is_moderate(Words::of(x).high),
    }
}

fn estimate(x: Val<'_>) -> Val<'_> {
    let words = Words::of(x);
    let half = x.like_float(0.5);
    let mut reciprocal = words.roughly(words.high.like(ORIGIN) - (words.high >> 1));
    // Each step takes two terms of the series of 1 / √(1 - error), and triples the right bits.
    for _ in 0..2 {
        let error = less_product(x.like_float(1.0), product(x, reciprocal), reciprocal);
        let series = plus_product(half, error, x.like_float(0.375));
        reciprocal = plus_product(reciprocal, product(reciprocal, error), series);
    }
    let root = product(x, reciprocal);
    plus_product(root, less_product(x, root, root), product(reciprocal, half))
}

pub fn general(x: Val<'_>) -> Val<'_> {
    let format = Format::of(x);
    let magnitude = format.magnitude(x);
    let parts = format.normalise(magnitude);
    // Half of this is the root's exponent. If it is odd, the significand takes the rest.
    let twice_exponent = parts.exponent + format.bias;
    let doublings = twice_exponent & 1;
    let root = format.significand(estimate(format.mantissa(parts.significand, doublings)));

    // The remainder is small, so it is right although its terms wrap. The nearest root leaves one
    // that is above `-root` and at most `root`.
    let scale = (doublings + format.fraction_bits).resize(format.integer);
    let remainder = (parts.significand << scale) - root * root;
    let is_low = root.slt(remainder);
    let is_high = (remainder + root).slt(1);
    let nearest = is_low.select(root + 1, is_high.select(root - 1, root));
    let below = ((twice_exponent >> 1) - 1).resize(format.integer);
    let ordinary = ((below << format.fraction_bits) + nearest).bits(format.float);

    // A zero, an infinity and a NaN are their own roots.
    let is_ordinary = (magnitude - 1).ult(format.infinity() - 1);
    let is_negative = x.compare(Compare::FLt, x.like_float(0.0));
    is_negative.select(x.like(format.nan()), is_ordinary.select(ordinary, x))
}
