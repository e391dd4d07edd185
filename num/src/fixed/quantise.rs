//! Rounds an exact result to a fixed-point format, and deals with its overflow.

use spirl_macros::{DeviceType, device};

use super::{Overflow, Quantisation};
use crate::format::Format;
use crate::real::{Real, Split};
use crate::wide::{Wide, mask, shift_sticky};

/// An exponent that is beyond every fixed-point format. Clamping to it keeps the exponents of zero
/// and infinity from overflowing a sum.
pub const EXPONENT_LIMIT: i64 = 1 << 20;

/// An exact result, in units of its format's last place.
#[derive(Clone, Copy, DeviceType)]
pub struct Units {
    is_negative: bool,
    /// Whether the magnitude is 2⁶⁴ or more.
    is_huge: bool,
    /// The magnitude's whole part, modulo 2⁶⁴.
    whole: u64,
    /// The magnitude's fraction, with a sticky bit.
    fraction: u64,
}

#[device]
impl Units {
    /// `magnitude * 2^scale`.
    pub fn scaled(is_negative: bool, magnitude: u64, scale: i32) -> Self {
        let distance = scale.unsigned_abs();
        if scale >= 0 {
            let is_huge = (magnitude != 0) & (magnitude.leading_zeros() < distance);
            return Self {
                is_negative,
                is_huge,
                whole: Wide::new(magnitude).left(distance).low,
                fraction: 0,
            };
        }
        // The point is between the two words.
        let unshifted = Wide {
            high: magnitude,
            low: 0,
        };
        let shifted = unshifted.right(distance);
        let fraction = if distance > 64 {
            shift_sticky(magnitude, distance - 64)
        } else {
            shifted.low
        };
        Self {
            is_negative,
            is_huge: false,
            whole: shifted.high,
            fraction,
        }
    }

    /// Rounds to a whole number of units, and fits that to the format.
    ///
    /// With `is_ceiling`, a quantisation of `Down` is turned into its opposite.
    pub fn code(
        self,
        to: Format,
        quantisation: Quantisation,
        is_ceiling: bool,
        overflow: Overflow,
    ) -> u64 {
        let is_negative = self.is_negative;
        let is_odd = self.whole & 1 != 0;
        let nearest = |tie_rises: bool| self.fraction > (1 << 63) - u64::from(tie_rises);
        let rises = match quantisation {
            Quantisation::Down => (is_negative != is_ceiling) & (self.fraction != 0),
            Quantisation::TowardZero => false,
            Quantisation::NearestUp => nearest(!is_negative),
            Quantisation::NearestTowardZero => nearest(false),
            Quantisation::NearestAway => nearest(true),
            Quantisation::NearestDown => nearest(is_negative),
            Quantisation::NearestEven => nearest(is_odd),
            Quantisation::NearestOdd => nearest(!is_odd),
        };
        let (magnitude, carries) = self.whole.overflowing_add(u64::from(rises));
        // The magnitudes of the format's two ends.
        let greatest = if to.is_signed {
            to.sign() - 1
        } else {
            mask(to.width)
        };
        let least = if to.is_signed {
            to.sign() - u64::from(overflow == Overflow::Symmetric)
        } else {
            0
        };
        let limit = if is_negative { least } else { greatest };
        let overflows = self.is_huge | carries | (magnitude > limit);
        let magnitude = match overflow {
            Overflow::Saturate | Overflow::Symmetric if overflows => limit,
            Overflow::Zero if overflows => 0,
            _ => magnitude,
        };
        let signed = if is_negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        };
        signed & mask(to.width)
    }
}

/// The code of any number. An infinity overflows, and wraps to 0. A NaN gives 0. See `Units::code`
/// for `is_ceiling`.
#[device]
pub fn quantise(
    x: Real,
    to: Format,
    quantisation: Quantisation,
    is_ceiling: bool,
    overflow: Overflow,
) -> u64 {
    let exponent = x.exponent.clamp(-EXPONENT_LIMIT, EXPONENT_LIMIT) + to.fraction as i64;
    let units = Real { exponent, ..x };
    let Split { whole, fraction } = units.split();
    let fraction = fraction.high | u64::from(fraction.low != 0);
    let units = Units {
        is_negative: x.is_negative,
        is_huge: units.exponent >= 64,
        whole,
        fraction,
    };
    if x.is_nan() {
        0
    } else {
        units.code(to, quantisation, is_ceiling, overflow)
    }
}
