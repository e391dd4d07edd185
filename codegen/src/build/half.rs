//! Conversions between `f32` and the bits of `f16` and `bf16`, rounding to nearest-even.
//!
//! They are built here, and not written as device functions, because the emulation of matrices
//! needs them too.

use spirl_targets::Features;

use super::Val;
use crate::ir::{Binary, Component, Convert, Type};

impl Val<'_> {
    /// The `F32` value of a matrix element or a scalar. Other than `F16` and `BF16`, it is returned
    /// as it is.
    pub fn widen_float(self, from: Component, features: &Features) -> Self {
        match from {
            Component::F16 if features.float16 => self.convert(Convert::FromHalf, Type::F32),
            Component::F16 => {
                let bits = self.resize(Type::I32);
                let magnitude = bits & 0x7fff;
                let count = magnitude.convert(Convert::FromUnsigned, Type::F32);
                let subnormal = count
                    .binary(Binary::FMul, count.like_float(2f64.powi(-24)))
                    .bits(Type::I32);
                let bias = magnitude
                    .ult(0x7c00)
                    .select(bits.like(112 << 23), 224 << 23);
                (magnitude
                    .ult(0x400)
                    .select(subnormal, (magnitude << 13) + bias)
                    | (bits & 0x8000) << 16)
                    .bits(Type::F32)
            }
            Component::BF16 => (self.resize(Type::I32) << 16).bits(Type::F32),
            _ => self,
        }
    }

    /// The inverse of [`Val::widen_float`].
    pub fn narrow_float(self, to: Component, features: &Features) -> Self {
        let round = |bits: Self, dropped: Self| {
            (bits + (bits.like(1) << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
        };
        match to {
            Component::F16 if features.float16 => self.convert(Convert::ToHalf, Type::I16),
            Component::F16 => {
                let bits = self.bits(Type::I32);
                let magnitude = bits & 0x7fff_ffff;
                let normal = round(magnitude - (112 << 23), bits.like(13)).umin(0x7c00);
                let dropped = (bits.like(126) - (magnitude >> 23).umin(112)).umin(25);
                let subnormal = round(magnitude & 0x7f_ffff | 0x80_0000, dropped);
                let number = magnitude.ult(113 << 23).select(subnormal, normal);
                let result = magnitude
                    .ule(0x7f80_0000)
                    .select(number, magnitude >> 13 & 0x3ff | 0x7e00);
                (result | bits >> 16 & 0x8000).resize(Type::I16)
            }
            Component::BF16 => {
                let bits = self.bits(Type::I32);
                let is_number = (bits & 0x7fff_ffff).ule(0x7f80_0000);
                is_number
                    .select(round(bits, bits.like(16)), bits >> 16 | 0x40)
                    .resize(Type::I16)
            }
            _ => self,
        }
    }
}

/// Rounding to `f32` and then to a narrower format can make a tie that was not there. These keep
/// any bits that they drop as a one in the last place, which rules that out: see Boldo and
/// Melquiond, "When double rounding is odd" (2005).
impl Val<'_> {
    /// An `F64` as an `F32` that rounds to any narrower format as it would itself.
    ///
    /// It is all integer arithmetic, since a device may flush the subnormals that `bf16` needs.
    pub fn shorten_float(self) -> Self {
        let bits = self.bits(Type::I64);
        let high = (bits >> 32).resize(Type::I32);
        let low = bits.resize(Type::I32);
        let mark = |lost: Self| lost.eq(0).select(lost.like(0), 1);
        let fraction = (high & 0xf_ffff) << 3 | low >> 29 | mark(low & 0x1fff_ffff);
        let exponent = high >> 20 & 0x7ff;

        // The two biases differ by 896.
        let normal = (exponent - 896) << 23 | fraction;
        let significand = fraction | 1 << 23;
        let shift = (high.like(897) - exponent).umin(31);
        let subnormal = significand >> shift | mark(significand & ((high.like(1) << shift) - 1));
        let is_nan = exponent.eq(0x7ff) & !fraction.eq(0);
        let huge = is_nan.select(fraction | 0x7fc0_0000, 0x7f80_0000);
        let magnitude = exponent
            .ule(896)
            .select(subnormal, exponent.ult(896 + 255).select(normal, huge));
        (magnitude | high & 0x8000_0000).bits(Type::F32)
    }

    /// An integer as one that an `F32` holds exactly, and that rounds to 11 bits or fewer as it
    /// would itself.
    pub fn shorten_integer(self, is_signed: bool) -> Self {
        // Each step leaves from 13 to 24 bits.
        let steps = (12..)
            .step_by(11)
            .take_while(|dropped| dropped + 12 < u64::from(self.ty().bits()));
        steps.fold(self, |x, dropped| {
            let mask = (1 << dropped) - 1;
            let limit = 1 << (dropped + 12);
            let is_short = if is_signed {
                (x + limit).ult(2 * limit)
            } else {
                x.ult(limit)
            };
            is_short.select(x, (x | ((x & mask) + mask)) & !mask)
        })
    }
}
