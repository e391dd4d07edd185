//! An `f32` as an `f64` or as a 64-bit integer, in integer arithmetic.

use super::float::SIGN;
use crate::build::Val;
use crate::ir::{Binary, Type};

/// The bits in the fraction of an `f32`, and the bias of its exponent.
const FRACTION: u64 = 23;
const BIAS: u64 = 127;

/// The bits of the least normal `f32`, and of infinity.
const LEAST_NORMAL: u64 = 1 << FRACTION;
const INFINITY: u64 = 0xff << FRACTION;

/// How much longer the exponent of an `f64` is, and where it starts in the high word.
const MORE_BITS: u64 = 3;
const EXPONENT: u64 = 20;

/// What is added to the exponent of a number, and to that of an infinity or a NaN.
const REBIAS: u64 = 1023 - BIAS;
const TO_TOP: u64 = 0x7ff - 0xff;

/// This power of two makes any subnormal normal.
const LIFT: u64 = 24;

pub fn widen(x: Val<'_>) -> Val<'_> {
    let bits = x.bits(Type::I32);
    let is_tiny = (bits & (SIGN - 1)).ult(LEAST_NORMAL);
    let lifted = x.binary(Binary::FMul, x.like_float((1 << LIFT) as f64));
    let magnitude = is_tiny.select(lifted.bits(Type::I32), bits) & (SIGN - 1);

    let rebias = is_tiny.select(bits.like((REBIAS - LIFT) << EXPONENT), REBIAS << EXPONENT);
    let rebias = magnitude.ult(INFINITY).select(rebias, TO_TOP << EXPONENT);
    let rebias = magnitude.eq(0).select(bits.like(0), rebias);
    let high = ((magnitude >> MORE_BITS) + rebias) | (bits & SIGN);
    let low = magnitude << (32 - MORE_BITS);
    (high.resize(Type::I64) << 32 | low.resize(Type::I64)).bits(Type::F64)
}

/// The integer part of an `x` that lies within the range of the result.
pub fn to_long(x: Val<'_>, is_signed: bool) -> Val<'_> {
    let bits = x.bits(Type::I32);
    let exponent = (bits & (SIGN - 1)) >> FRACTION;
    let significand = (bits << (31 - FRACTION) | SIGN).resize(Type::I64) << 32;
    let amount = (bits.like(BIAS + 63) - exponent) & 63;
    let shifted = significand.binary(Binary::UShr, amount.resize(Type::I64));
    let magnitude = exponent.ult(BIAS).select(shifted.like(0), shifted);
    if !is_signed {
        return magnitude;
    }
    bits.slt(0).select(magnitude.like(0) - magnitude, magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::kernel;

    /// Each exponent with each sign, and fractions at both ends and between.
    fn singles() -> impl Iterator<Item = f32> {
        let fractions = [0, 1, 0x2a_5a5a, 0x40_0000, 0x7f_ffff];
        (0..512).flat_map(move |top| fractions.map(|fraction| f32::from_bits(top << 23 | fraction)))
    }

    /// The builder folds each sequence on a constant.
    #[test]
    fn both_give_what_the_host_gives() {
        kernel(|b| {
            for single in singles() {
                let x = b.constant(Type::F32, single.to_bits().into());
                let wide = f64::from_bits(widen(x).constant().unwrap());
                let is_same = wide.to_bits() == f64::from(single).to_bits();
                assert!(is_same || wide.is_nan() && single.is_nan(), "{single:e}");
                if (i64::MIN as f32..i64::MAX as f32).contains(&single) {
                    assert_eq!(to_long(x, true).constant(), Some(single as i64 as u64));
                }
                if (-0.0..u64::MAX as f32).contains(&single) {
                    assert_eq!(to_long(x, false).constant(), Some(single as u64));
                }
            }
        });
    }
}
