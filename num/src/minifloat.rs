//! [`Minifloat`]: conversions between `f32` and narrower formats, short enough to keep up with
//! memory.

use spirl_macros::{DeviceType, device};

// The layout of an `f32`.
pub(crate) const F32_MANTISSA: u32 = 23;
const F32_EXPONENT: u32 = 8;
pub(crate) const F32_MAGNITUDE: u32 = 0x7fff_ffff;
pub(crate) const F32_INFINITY: u32 = 0x7f80_0000;
const F32_NAN: u32 = 0x7fc0_0000;

/// Which codes are not finite numbers. The lowering of [`Minifloat::decode`] knows their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
enum Specials {
    /// Those of the highest exponent, as in IEEE 754.
    Ieee,
    /// The highest of each sign is a NaN.
    Nan,
    /// Every code is finite.
    Absent,
}

/// A float format that is narrower than `f32`, as a value. Its codes are the low bits of a `u32`.
///
/// Pass one to a kernel as a `#[comptime]` parameter, and each conversion folds to a few integer
/// instructions.
///
/// ```
/// # use spirl_num::public::Minifloat;
/// let format = Minifloat::ieee(3, 4).unwrap();
/// assert_eq!(format.decode(format.encode(3.2)), 3.25);
/// assert_eq!(format.decode(format.encode(100.0)), f32::INFINITY);
/// assert_eq!(format.decode(format.encode_saturating(100.0)), 15.5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct Minifloat {
    /// The bits of the exponent.
    exponent: u32,
    /// The bits of the mantissa.
    mantissa: u32,
    specials: Specials,
}

impl Minifloat {
    /// That of [`E4M3`](crate::public::E4M3).
    pub const E4M3: Self = Self {
        exponent: 4,
        mantissa: 3,
        specials: Specials::Nan,
    };
    /// That of [`E5M2`](crate::public::E5M2).
    pub const E5M2: Self = Self {
        exponent: 5,
        mantissa: 2,
        specials: Specials::Ieee,
    };
    /// That of [`E2M3`](crate::public::E2M3).
    pub const E2M3: Self = Self {
        exponent: 2,
        mantissa: 3,
        specials: Specials::Absent,
    };
    /// That of [`E3M2`](crate::public::E3M2).
    pub const E3M2: Self = Self {
        exponent: 3,
        mantissa: 2,
        specials: Specials::Absent,
    };
    /// That of [`E2M1`](crate::public::E2M1).
    pub const E2M1: Self = Self {
        exponent: 2,
        mantissa: 1,
        specials: Specials::Absent,
    };
}

#[device]
impl Minifloat {
    /// That of an `ApFloat`, if it has from 2 to 8 bits of exponent and from 1 to 22 of mantissa.
    pub fn ieee(exponent: u32, mantissa: u32) -> Option<Self> {
        let fits = (2..=8).contains(&exponent) && (1..=22).contains(&mantissa);
        fits.then_some(Self {
            exponent,
            mantissa,
            specials: Specials::Ieee,
        })
    }

    /// The width of a code.
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.mantissa
    }

    /// The greatest finite number.
    pub fn max_value(self) -> f32 {
        self.decode(self.greatest())
    }

    /// The nearest number, with ties to even. Overflow gives an infinity, or else a NaN, or else
    /// the greatest number.
    ///
    /// In a format with no NaN, a NaN gives a zero.
    pub fn encode(self, value: f32) -> u32 {
        self.round(value, self.specials == Specials::Absent, None)
    }

    /// The nearest finite number, with ties to even. A NaN is treated as by [`Self::encode`].
    pub fn encode_saturating(self, value: f32) -> u32 {
        self.round(value, true, None)
    }

    /// One of the two neighbours, each as likely as it is near, if `random` is uniform. It
    /// saturates.
    ///
    /// The magnitude rises if `random / 2³²` and its fraction of a last place add up to 1 or more.
    pub fn encode_stochastic(self, value: f32, random: u32) -> u32 {
        self.round(value, true, Some(random))
    }

    /// The same value. The bits above the format's are ignored.
    #[portable(Float8::Widen)]
    pub fn decode(self, code: u32) -> f32 {
        let magnitude = code & self.magnitudes();
        // A subnormal is shifted until its top digit is in the exponent's field, unless `f32` has
        // it as a subnormal.
        let shortfall = (magnitude.leading_zeros() + self.mantissa).max(31) - 31;
        let shortfall = if self.exponent == F32_EXPONENT {
            0
        } else {
            shortfall
        };
        let aligned = magnitude << shortfall << (F32_MANTISSA - self.mantissa);
        let rebias = (self.least_field() - 1 - shortfall) << F32_MANTISSA;
        let finite = aligned + rebias;
        let finite = if magnitude == 0 { 0 } else { finite };
        let is_infinite = (self.specials == Specials::Ieee) & (magnitude == self.greatest() + 1);
        let special = if is_infinite { F32_INFINITY } else { F32_NAN };
        let sign = code >> (self.bits() - 1) << 31;
        let unsigned = if magnitude > self.greatest() {
            special
        } else {
            finite
        };
        f32::from_bits(sign | unsigned)
    }

    /// The mask of all but the sign.
    fn magnitudes(self) -> u32 {
        (1 << (self.bits() - 1)) - 1
    }

    /// The code of the greatest finite number.
    fn greatest(self) -> u32 {
        let highest = self.magnitudes();
        let special_codes = match self.specials {
            Specials::Ieee => 1 << self.mantissa,
            Specials::Nan => 1,
            Specials::Absent => 0,
        };
        highest - special_codes
    }

    /// The exponent's field of the `f32` that is the least normal number.
    fn least_field(self) -> u32 {
        129 - (1 << (self.exponent - 1))
    }

    /// The code of a number, rounded to nearest, or else by adding `random` below its last place.
    fn round(self, value: f32, saturates: bool, random: Option<u32>) -> u32 {
        let bits = value.to_bits();
        let least = self.least_field();
        // The digits of an `f32` that the format has no room for.
        let spare = F32_MANTISSA - self.mantissa;
        let magnitude = bits & F32_MAGNITUDE;
        // Clamping first settles overflow, and bounds the shift. What is at the floor never rises.
        let highest = (self.greatest() + u32::from(!saturates)) << spare;
        let ceiling = highest + ((least - 1) << F32_MANTISSA);
        let depth = if random.is_some() {
            self.mantissa + 33
        } else {
            self.mantissa + 2
        };
        let clamped = magnitude
            .min(ceiling)
            .max(least.saturating_sub(depth) << F32_MANTISSA);
        let field = if self.exponent == F32_EXPONENT {
            1
        } else {
            (clamped >> F32_MANTISSA).min(least)
        };
        // A normal result keeps its exponent above its digits, so a carry moves into that. A
        // subnormal one is shifted further.
        let digits = clamped - ((field - 1) << F32_MANTISSA);
        let shift = spare + least - field;
        let code = match random {
            Some(random) => {
                // The last place is bit 32.
                let scaled = ((digits as u64) << 32) >> shift;
                ((scaled + random as u64) >> 32) as u32
            }
            None => {
                // Adding just under half, and the last digit, rounds a tie to even.
                let under_half = 0x7fff_ffff >> (32 - shift);
                (digits + under_half + (digits >> shift & 1)) >> shift
            }
        };
        let sign = bits >> (32 - self.bits()) & 1 << (self.bits() - 1);
        let nan = match self.specials {
            Specials::Ieee => self.greatest() + 1 + (1 << (self.mantissa - 1)),
            Specials::Nan => self.magnitudes(),
            // It flips the sign, as ml_dtypes does.
            Specials::Absent => 1 << (self.bits() - 1),
        };
        sign ^ if magnitude > F32_INFINITY { nan } else { code }
    }
}
