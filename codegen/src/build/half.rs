//! Conversions between `f32` and the bits of `f16` and `bf16`, rounding to nearest-even.
//!
//! They are built here, and not written as device functions, because the emulation of matrices needs them too.

use spirl_trace::Features;

use super::Val;
use crate::ir::{Binary, Component, Convert, Type};

impl Val<'_> {
    /// The `F32` value of a matrix element or a scalar. Other than `F16` and `BF16`, it is returned as it is.
    pub fn widen_float(self, from: Component, features: &Features) -> Self {
        match from {
            Component::F16 if features.float16 => self.convert(Convert::FromHalf, Type::F32),
            Component::F16 => {
                let bits = self.resize(Type::I32);
                let magnitude = bits & 0x7fff;
                let count = magnitude.convert(Convert::FromUnsigned, Type::F32);
                let subnormal = count.binary(Binary::FMul, count.like_float(2f64.powi(-24))).bits(Type::I32);
                let bias = magnitude.ult(0x7c00).select(bits.like(112 << 23), 224 << 23);
                (magnitude.ult(0x400).select(subnormal, (magnitude << 13) + bias) | (bits & 0x8000) << 16)
                    .bits(Type::F32)
            }
            Component::BF16 => (self.resize(Type::I32) << 16).bits(Type::F32),
            _ => self,
        }
    }

    /// The inverse of [`Val::widen_float`].
    pub fn narrow_float(self, to: Component, features: &Features) -> Self {
        let round =
            |bits: Self, dropped: Self| (bits + (bits.like(1) << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
        match to {
            Component::F16 if features.float16 => self.convert(Convert::ToHalf, Type::I16),
            Component::F16 => {
                let bits = self.bits(Type::I32);
                let magnitude = bits & 0x7fff_ffff;
                let normal = round(magnitude - (112 << 23), bits.like(13)).umin(0x7c00);
                let dropped = (bits.like(126) - (magnitude >> 23).umin(112)).umin(25);
                let subnormal = round(magnitude & 0x7f_ffff | 0x80_0000, dropped);
                let number = magnitude.ult(113 << 23).select(subnormal, normal);
                let result = magnitude.ule(0x7f80_0000).select(number, magnitude >> 13 & 0x3ff | 0x7e00);
                (result | bits >> 16 & 0x8000).resize(Type::I16)
            }
            Component::BF16 => {
                let bits = self.bits(Type::I32);
                let is_number = (bits & 0x7fff_ffff).ule(0x7f80_0000);
                is_number.select(round(bits, bits.like(16)), bits >> 16 | 0x40).resize(Type::I16)
            }
            _ => self,
        }
    }
}
