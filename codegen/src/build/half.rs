//! Conversions between `f32` and the bits of `f16` and `bf16`, rounding to nearest-even.
//!
//! They are built here, and not written as device functions, because the emulation of matrices
//! needs them too.

use spirl_targets::Features;

use super::Val;
use crate::ir::{Binary, Component, Convert, Type};

/// The layout of a binary floating-point format: a sign, an exponent and a fraction, from the
/// highest bit down.
#[derive(Clone, Copy)]
struct Format {
    exponent_bits: u64,
    fraction_bits: u64,
}

const F16: Format = Format {
    exponent_bits: 5,
    fraction_bits: 10,
};
const BF16: Format = Format {
    exponent_bits: 8,
    fraction_bits: 7,
};
const F32: Format = Format {
    exponent_bits: 8,
    fraction_bits: 23,
};
const F64: Format = Format {
    exponent_bits: 11,
    fraction_bits: 52,
};

impl Format {
    const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The mask of all but the sign.
    const fn magnitude(self) -> u64 {
        self.sign() - 1
    }

    /// The bits of the least normal number. This is also where a significand has its leading one.
    const fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    /// The mask of the fraction.
    const fn fraction(self) -> u64 {
        self.least_normal() - 1
    }

    /// The exponent of infinity and of NaN.
    const fn top_exponent(self) -> u64 {
        (1 << self.exponent_bits) - 1
    }

    const fn bias(self) -> u64 {
        self.top_exponent() / 2
    }

    const fn infinity(self) -> u64 {
        self.top_exponent() << self.fraction_bits
    }

    /// The bit that makes a NaN quiet.
    const fn quiet(self) -> u64 {
        self.least_normal() / 2
    }
}

/// How much shorter than an `f32` both 16-bit formats are.
const HALF_A_WORD: u64 = 16;
/// The bits of an `f32`'s fraction that an `f16` lacks.
const F16_DROPPED_BITS: u64 = F32.fraction_bits - F16.fraction_bits;
/// How much greater a number's exponent field is in `f32` than in `f16`.
const F16_REBIAS: u64 = F32.bias() - F16.bias();

impl Val<'_> {
    /// The `F32` value of a matrix element or a scalar. Other than `F16` and `BF16`, it is returned
    /// as it is.
    pub fn widen_float(self, from: Component, features: &Features) -> Self {
        match from {
            Component::F16 if features.float16 => self.convert(Convert::FromHalf, Type::F32),
            Component::F16 => widen_f16(self),
            Component::BF16 => (self.resize(Type::I32) << HALF_A_WORD).bits(Type::F32),
            _ => self,
        }
    }

    /// The inverse of [`Val::widen_float`].
    pub fn narrow_float(self, to: Component, features: &Features) -> Self {
        match to {
            Component::F16 if features.float16 => self.convert(Convert::ToHalf, Type::I16),
            Component::F16 => narrow_to_f16(self),
            Component::BF16 => narrow_to_bf16(self),
            _ => self,
        }
    }
}

fn widen_f16(half: Val<'_>) -> Val<'_> {
    let bits = half.resize(Type::I32);
    let magnitude = bits & F16.magnitude();

    // A subnormal's magnitude counts the least subnormal, 2⁻²⁴, which is a normal `f32`.
    let count = magnitude.convert(Convert::FromUnsigned, Type::F32);
    let least = count.like_float(2f64.powi(-24));
    let subnormal = count.binary(Binary::FMul, least).bits(Type::I32);

    // Any other keeps its fraction. The exponent is biased anew, or goes from one top to the other.
    let is_finite = magnitude.ult(F16.infinity());
    let to_finite = bits.like(F16_REBIAS << F32.fraction_bits);
    let to_top = (F32.top_exponent() - F16.top_exponent()) << F32.fraction_bits;
    let rebias = is_finite.select(to_finite, to_top);

    let is_subnormal = magnitude.ult(F16.least_normal());
    let normal = (magnitude << F16_DROPPED_BITS) + rebias;
    let unsigned = is_subnormal.select(subnormal, normal);
    let sign = (bits & F16.sign()) << HALF_A_WORD;
    (unsigned | sign).bits(Type::F32)
}

fn narrow_to_f16(float: Val<'_>) -> Val<'_> {
    let bits = float.bits(Type::I32);
    let magnitude = bits & F32.magnitude();

    // A carry out of the fraction raises the exponent, as it should. Too large a one is infinity.
    let rebiased = magnitude - (F16_REBIAS << F32.fraction_bits);
    let normal = shift_rounding(rebiased, bits.like(F16_DROPPED_BITS)).umin(F16.infinity());

    // Each step of the exponent below the least normal one drops one more bit. Once two more than
    // the fraction has are dropped, the result is zero.
    let exponent = (magnitude >> F32.fraction_bits).umin(F16_REBIAS);
    let dropped = bits.like(F16_REBIAS + 1 + F16_DROPPED_BITS) - exponent;
    let dropped = dropped.umin(F32.fraction_bits + 2);
    let significand = (magnitude & F32.fraction()) | F32.least_normal();
    let subnormal = shift_rounding(significand, dropped);

    let is_subnormal = magnitude.ult((F16_REBIAS + 1) << F32.fraction_bits);
    let number = is_subnormal.select(subnormal, normal);
    let is_number = magnitude.ule(F32.infinity());
    let payload = (magnitude >> F16_DROPPED_BITS) & F16.fraction();
    let unsigned = is_number.select(number, payload | (F16.infinity() | F16.quiet()));
    let sign = (bits >> HALF_A_WORD) & F16.sign();
    (unsigned | sign).resize(Type::I16)
}

/// A `bf16` is the high half of an `f32`.
fn narrow_to_bf16(float: Val<'_>) -> Val<'_> {
    let bits = float.bits(Type::I32);
    let is_number = (bits & F32.magnitude()).ule(F32.infinity());
    let number = shift_rounding(bits, bits.like(HALF_A_WORD));
    let nan = (bits >> HALF_A_WORD) | BF16.quiet();
    is_number.select(number, nan).resize(Type::I16)
}

/// `bits >> dropped`, rounded to nearest-even.
fn shift_rounding<'b>(bits: Val<'b>, dropped: Val<'b>) -> Val<'b> {
    let half = bits.like(1) << (dropped - 1);
    let ties_down = bits + half - 1;
    let is_odd = (bits >> dropped) & 1;
    (ties_down + is_odd) >> dropped
}

/// Rounding to `f32` and then to a narrower format can make a tie that was not there. These keep
/// any bits that they drop as a one in the last place, the *sticky bit*, which rules that out: see
/// Boldo and Melquiond, "When double rounding is odd" (2005).
impl Val<'_> {
    /// An `F64` as an `F32` that rounds to any narrower format as it would itself.
    ///
    /// It is all integer arithmetic, since a device may flush the subnormals that `bf16` needs.
    pub fn shorten_float(self) -> Self {
        /// The high word of an `f64`.
        const HIGH: Format = Format {
            fraction_bits: F64.fraction_bits - 32,
            ..F64
        };
        const DROPPED_BITS: u64 = F64.fraction_bits - F32.fraction_bits;
        const REBIAS: u64 = F64.bias() - F32.bias();

        let bits = self.bits(Type::I64);
        let high = (bits >> 32).resize(Type::I32);
        let low = bits.resize(Type::I32);
        let from_high = (high & HIGH.fraction()) << (32 - DROPPED_BITS);
        let kept = from_high | (low >> DROPPED_BITS);
        let fraction = kept | sticky_bit(low & ((1 << DROPPED_BITS) - 1));
        let exponent = (high >> HIGH.fraction_bits) & HIGH.top_exponent();

        let normal = ((exponent - REBIAS) << F32.fraction_bits) | fraction;

        let significand = fraction | F32.least_normal();
        let shift = (high.like(REBIAS + 1) - exponent).umin(31);
        let shifted = significand >> shift;
        let shifted_out = significand & ((high.like(1) << shift) - 1);
        let subnormal = shifted | sticky_bit(shifted_out);

        let is_nan = exponent.eq(HIGH.top_exponent()) & !fraction.eq(0);
        let nan = fraction | (F32.infinity() | F32.quiet());
        let not_finite = is_nan.select(nan, F32.infinity());

        let is_subnormal = exponent.ule(REBIAS);
        let is_finite = exponent.ult(REBIAS + F32.top_exponent());
        let magnitude = is_subnormal.select(subnormal, is_finite.select(normal, not_finite));
        (magnitude | (high & HIGH.sign())).bits(Type::F32)
    }

    /// An integer as one that an `F32` holds exactly, and that rounds to 11 bits or fewer as it
    /// would itself.
    pub fn shorten_integer(self, is_signed: bool) -> Self {
        // An integer that is longer than `dropped + KEPT` bits loses `dropped` of them, so each
        // step leaves from 13 to 24 bits.
        const KEPT: u64 = 12;
        const STEP: usize = 11;
        let width = u64::from(self.ty().bits());
        let mut x = self;
        for dropped in (KEPT..width.saturating_sub(KEPT)).step_by(STEP) {
            let limit = 1 << (dropped + KEPT);
            let is_short = if is_signed {
                (x + limit).ult(2 * limit)
            } else {
                x.ult(limit)
            };
            // Any one among the dropped bits carries into the last bit that is kept.
            let mask = (1 << dropped) - 1;
            let carry = (x & mask) + mask;
            x = is_short.select(x, (x | carry) & !mask);
        }
        x
    }
}

/// One if any of the `lost` bits is set, and otherwise zero.
fn sticky_bit(lost: Val<'_>) -> Val<'_> {
    lost.eq(0).select(lost.like(0), 1)
}
