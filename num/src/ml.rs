//! The storage formats of machine learning, as the Open Compute Project defines them.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use spirl_macros::{DeviceType, device};

use crate::minifloat::{F32_INFINITY, F32_MAGNITUDE, F32_MANTISSA, Minifloat};

/// Declares a format that is held in a byte, given its width and the code of its greatest number.
macro_rules! byte {
    ($(#[$doc:meta])* $name:ident $bits:literal $greatest:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable, DeviceType)]
        #[repr(transparent)]
        pub struct $name(u8);

        #[device]
        impl $name {
            /// The width of a code.
            pub const BITS: u32 = $bits;
            /// The greatest finite number.
            pub const MAX: Self = Self($greatest);

            /// The number whose code is the lowest bits of `bits`.
            pub fn from_bits(bits: u8) -> Self {
                Self(bits & u8::MAX >> (8 - Self::BITS))
            }

            /// Its code.
            pub fn to_bits(self) -> u8 {
                self.0 & u8::MAX >> (8 - Self::BITS)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    };
}

/// The same, for formats that convert by the [`Minifloat`] of their name.
macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident $bits:literal $greatest:literal;)*) => {$(
        byte!($(#[$doc])* $name $bits $greatest);

        #[device]
        impl $name {
            /// See [`Minifloat::encode`].
            pub fn from_f32(value: f32) -> Self {
                Self(Minifloat::$name.encode(value) as u8)
            }

            /// See [`Minifloat::encode_saturating`].
            pub fn from_f32_saturating(value: f32) -> Self {
                Self(Minifloat::$name.encode_saturating(value) as u8)
            }

            /// See [`Minifloat::encode_stochastic`].
            pub fn from_f32_stochastic(value: f32, random: u32) -> Self {
                Self(Minifloat::$name.encode_stochastic(value, random) as u8)
            }

            /// The same value.
            pub fn to_f32(self) -> f32 {
                Minifloat::$name.decode(self.0 as u32)
            }
        }
    )*};
}

formats! {
    /// FP8 that reaches 448, with two NaNs and no infinity. `ApFloat<4, 3>` has infinities, and
    /// reaches 240.
    ///
    /// ```
    /// # use spirl_num::public::E4M3;
    /// assert!(E4M3::from_f32(500.0).to_f32().is_nan());
    /// assert_eq!(E4M3::from_f32_saturating(500.0).to_f32(), 448.0);
    /// ```
    E4M3 8 0x7e;
    /// FP8 that reaches 57344. Its codes are those of `ApFloat<5, 2>`.
    E5M2 8 0x7b;
    /// FP6 that reaches 7.5, with no NaN or infinity, in a byte.
    E2M3 6 0x1f;
    /// FP6 that reaches 28, with no NaN or infinity, in a byte.
    E3M2 6 0x1f;
    /// FP4 that reaches 6, with no NaN or infinity, in a byte.
    E2M1 4 0x7;
}

byte! {
    /// The scale of a microscaling block: a power of two from 2⁻¹²⁷ to 2¹²⁷, or a NaN. It has no
    /// sign and no zero.
    E8M0 8 0xfe
}

/// The code of the NaN of [`E8M0`]. Its other codes are the exponent's field of an `f32`.
const E8M0_NAN: u8 = 0xff;
/// The bits of 2⁻¹²⁷ and of 2¹²⁷ as an `f32`.
const LEAST_POWER: u32 = 1 << (F32_MANTISSA - 1);
const GREATEST_POWER: i32 = 0x7f00_0000;
/// What takes the place of a random number to round to nearest.
const HALF: u32 = 1 << 31;

#[device]
impl E8M0 {
    /// The nearest power of two, and on a tie the greater. Overflow and what is not positive give
    /// the NaN.
    pub fn from_f32(value: f32) -> Self {
        let bits = value.to_bits();
        Self(if bits == 0 {
            E8M0_NAN
        } else {
            Self::round(bits.min(F32_INFINITY), HALF) as u8
        })
    }

    /// The nearest power of two that it has. Only a NaN gives the NaN.
    pub fn from_f32_saturating(value: f32) -> Self {
        Self::from_f32_stochastic(value, HALF)
    }

    /// One of the two neighbours, as in [`Minifloat::encode_stochastic`]. It saturates.
    pub fn from_f32_stochastic(value: f32, random: u32) -> Self {
        let bits = value.to_bits();
        let code = Self::round((bits as i32).clamp(0, GREATEST_POWER) as u32, random);
        let is_nan = bits & F32_MAGNITUDE > F32_INFINITY;
        Self(if is_nan { E8M0_NAN } else { code as u8 })
    }

    /// The same value.
    pub fn to_f32(self) -> f32 {
        let field = self.0 as u32;
        let exponent = field << F32_MANTISSA;
        // The least power is a subnormal `f32`. It and the NaN both need the mantissa's top bit.
        let has_top_bit = (field == 0) | (field == E8M0_NAN as u32);
        f32::from_bits(exponent | u32::from(has_top_bit) << (F32_MANTISSA - 1))
    }

    /// The code for the bits of a positive `f32`, after adding `random` below the exponent.
    fn round(bits: u32, random: u32) -> u32 {
        // The least power is a subnormal `f32`, so the step above it has half as many of them.
        let even = if bits < 1 << F32_MANTISSA {
            (bits.max(LEAST_POWER) - LEAST_POWER) << 1
        } else {
            bits
        };
        (even + (random >> (32 - F32_MANTISSA))) >> F32_MANTISSA
    }
}
