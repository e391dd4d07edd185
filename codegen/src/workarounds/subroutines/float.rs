//! The fields of a float, and the arithmetic that the sequences are written in.

use crate::build::Val;
use crate::ir::{Binary, Compare, Op, Type, Unary};
use crate::workarounds::unknown;

/// The sign, in a float's high word.
pub const SIGN: u64 = 1 << 31;

/// The layout of `F32` or `F64`.
#[derive(Clone, Copy)]
pub struct Format {
    pub float: Type,
    /// The integer that is as wide.
    pub integer: Type,
    pub fraction_bits: u64,
    pub bias: u64,
}

/// A magnitude that is neither zero nor infinite, as `significand × 2^(exponent - bias)`.
pub struct Normalised<'b> {
    /// Its highest bit is just above the fraction's.
    pub significand: Val<'b>,
    /// A signed `I32`, which is below 1 for a subnormal.
    pub exponent: Val<'b>,
}

impl Format {
    pub fn of(float: Val<'_>) -> Self {
        if float.ty() == Type::F32 {
            Self {
                float: Type::F32,
                integer: Type::I32,
                fraction_bits: 23,
                bias: 127,
            }
        } else {
            Self {
                float: Type::F64,
                integer: Type::I64,
                fraction_bits: 52,
                bias: 1023,
            }
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.integer.bits() - 1)
    }

    /// The bit of a significand that a float leaves out.
    pub fn leading_bit(self) -> u64 {
        1 << self.fraction_bits
    }

    pub fn one(self) -> u64 {
        self.bias << self.fraction_bits
    }

    pub fn infinity(self) -> u64 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    pub fn nan(self) -> u64 {
        self.infinity() | self.leading_bit() >> 1
    }

    /// A float's bits without its sign.
    pub fn magnitude(self, float: Val<'_>) -> Val<'_> {
        float.bits(self.integer) & (self.sign() - 1)
    }

    /// Gives junk for a zero, an infinity or a NaN.
    pub fn normalise(self, magnitude: Val<'_>) -> Normalised<'_> {
        let length = magnitude.bit_length().umin(self.fraction_bits + 1);
        let shift = length.like(self.fraction_bits + 1) - length;
        let shifted = magnitude << shift.resize(self.integer);
        Normalised {
            significand: shifted & (self.leading_bit() - 1) | self.leading_bit(),
            exponent: (shifted >> self.fraction_bits).resize(Type::I32) - shift,
        }
    }

    /// The float from 1 to 2 that has this significand, or from 2 to 4 if `doublings` is 1.
    pub fn mantissa<'b>(self, significand: Val<'b>, doublings: Val<'b>) -> Val<'b> {
        let exponent = (doublings + (self.bias - 1)).resize(self.integer);
        (significand + (exponent << self.fraction_bits)).bits(self.float)
    }

    /// The inverse, for an estimate of a number from 1 to 2.
    pub fn significand(self, estimate: Val<'_>) -> Val<'_> {
        let bits = estimate.bits(self.integer).binary(Binary::UMax, self.one());
        bits - (self.one() - self.leading_bit())
    }

    /// How far from 1 a moderate float can be.
    pub fn moderate_binades(self) -> u64 {
        self.bias / 2 - 1
    }

    /// Whether a float is positive, and so far from both ends of the range that its square is
    /// normal.
    pub fn is_moderate(self, high_word: Val<'_>) -> Val<'_> {
        let exponent_shift = self.fraction_bits % 32;
        let reach = self.moderate_binades();
        let least = (self.bias - reach) << exponent_shift;
        (high_word - least).ult((2 * reach) << exponent_shift)
    }
}

/// A float as words. An `F32` has only the high one.
#[derive(Clone, Copy)]
pub struct Words<'b> {
    pub high: Val<'b>,
    pub low: Option<Val<'b>>,
}

impl<'b> Words<'b> {
    pub fn of(float: Val<'b>) -> Self {
        let raw = float.to_raw();
        if float.ty() == Type::F32 {
            return Self {
                high: raw,
                low: None,
            };
        }
        Self {
            high: raw.bytes(4, 4),
            low: Some(raw.bytes(0, 4)),
        }
    }

    pub fn float(self) -> Val<'b> {
        match self.low {
            None => self.high.bits(Type::F32),
            Some(low) => low.builder.join(&[low, self.high]).bits(Type::F64),
        }
    }

    /// A float with another high word, and no more of a fraction than that holds.
    pub fn roughly(self, high: Val<'b>) -> Val<'b> {
        let low = self.low.map(|low| low.like(0));
        Self { high, low }.float()
    }
}

pub fn product<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    x.binary(Binary::FMul, y)
}

/// `z + x × y`.
pub fn plus_product<'b>(z: Val<'b>, x: Val<'b>, y: Val<'b>) -> Val<'b> {
    z.builder.op(z.ty(), Op::MulAdd([x.id, y.id, z.id]))
}

/// `z - x × y`.
pub fn less_product<'b>(z: Val<'b>, x: Val<'b>, y: Val<'b>) -> Val<'b> {
    plus_product(z, x.unary(Unary::FNeg), y)
}

/// Whether the device's `MulAdd` rounds once on floats of this one's type. If so, it finds that the
/// square of the float after 1 has more bits than a product keeps.
pub fn fuses_mul_add(example: Val<'_>) -> Val<'_> {
    let one = Format::of(example).one();
    let after_one = unknown::hide(example.like(one + 1), unknown::zero(example.builder));
    let lost = less_product(example.like(one + 2), after_one, after_one);
    lost.compare(Compare::FLt, example.like(0))
}
