//! The unpacked number on which every format computes.
//!
//! An inexact result has its lowest bit set, so it rounds to any narrower format as the exact one
//! would.

use spirl_macros::{DeviceType, device};

use crate::wide::Wide;

/// `digits * 2^(exponent - 127)`, with the top digit set. Three exponents stand for zero, infinity
/// and NaN, so magnitudes compare by exponent and then by digits.
#[derive(Clone, Copy, DeviceType)]
pub struct Real {
    pub is_negative: bool,
    pub exponent: i64,
    pub digits: Wide,
}

impl Real {
    pub const ZERO: Self = Self::of(i64::MIN, 0);
    pub const ONE: Self = Self::of(0, 1 << 127);
    pub const INFINITY: Self = Self::of(i64::MAX - 1, 1 << 127);
    pub const NAN: Self = Self::of(i64::MAX, 1 << 127);

    pub const fn of(exponent: i64, digits: u128) -> Self {
        Self {
            is_negative: false,
            exponent,
            digits: Wide::of(digits),
        }
    }
}

/// Long division, a bit at a time. The dividend starts below twice the divisor.
#[derive(Clone, Copy, DeviceType)]
struct Division {
    rest: u64,
    /// Bit 64 of `rest`.
    carry: bool,
    divisor: u64,
}

#[device]
impl Division {
    fn next_bit(&mut self) -> bool {
        let bit = self.carry | (self.rest >= self.divisor);
        let rest = self.rest.wrapping_sub(if bit { self.divisor } else { 0 });
        self.carry = rest >> 63 != 0;
        self.rest = rest << 1;
        bit
    }

    fn is_exact(self) -> bool {
        !self.carry & (self.rest == 0)
    }
}

#[device]
impl Real {
    /// `digits * 2^(exponent - 127)`, for any digits.
    pub fn new(is_negative: bool, exponent: i64, digits: Wide) -> Self {
        let zeros = digits.leading_zeros();
        let exponent = if digits.is_zero() {
            i64::MIN
        } else {
            exponent.wrapping_sub(zeros as i64)
        };
        Self {
            is_negative,
            exponent,
            digits: digits.left(zeros),
        }
    }

    /// `whole * 2^scale`.
    pub fn scaled_integer(is_negative: bool, whole: u64, scale: i64) -> Self {
        let zeros = whole.leading_zeros() & 63;
        let exponent = if whole == 0 {
            i64::MIN
        } else {
            scale + (63 - zeros) as i64
        };
        Self {
            is_negative,
            exponent,
            digits: Wide {
                high: whole << zeros,
                low: 0,
            },
        }
    }

    pub fn integer(value: i64) -> Self {
        Self::scaled_integer(value < 0, value.unsigned_abs(), 0)
    }

    pub fn is_zero(self) -> bool {
        self.exponent == i64::MIN
    }

    pub fn is_infinite(self) -> bool {
        self.exponent == i64::MAX - 1
    }

    pub fn is_nan(self) -> bool {
        self.exponent == i64::MAX
    }

    pub fn is_finite(self) -> bool {
        self.exponent < i64::MAX - 1
    }

    pub fn is_below_zero(self) -> bool {
        self.is_negative & !self.is_zero()
    }

    /// Whether the magnitude is 1.
    pub fn is_unit(self) -> bool {
        (self.exponent == 0) & self.digits.left(1).is_zero()
    }

    /// Whether the magnitude is below the other's.
    pub fn is_smaller(self, other: Self) -> bool {
        (self.exponent < other.exponent)
            | (self.exponent == other.exponent) & self.digits.below(other.digits)
    }

    pub fn signed(self, is_negative: bool) -> Self {
        Self {
            is_negative,
            ..self
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        self.signed(self.is_negative != is_negated)
    }

    /// A finite number times `2^count`.
    pub fn scaled(self, count: i64) -> Self {
        Self {
            exponent: if self.is_zero() {
                self.exponent
            } else {
                self.exponent.wrapping_add(count)
            },
            ..self
        }
    }

    /// The sum of finite numbers. The sign of a zero is the first's.
    pub fn plus(self, other: Self) -> Self {
        let (large, small) = if self.is_smaller(other) {
            (other, self)
        } else {
            (self, other)
        };
        let gap = large.exponent.wrapping_sub(small.exponent) as u64;
        let subtracts = large.is_negative != small.is_negative;
        let sum = large.digits.plus(
            small
                .digits
                .right_sticky(gap.min(128) as u32)
                .negated_if(subtracts),
        );
        let carries = !subtracts & sum.below(large.digits);
        let halved = sum.right(1).or(sum.low & 1 != 0);
        let digits = if carries {
            Wide {
                high: halved.high | 1 << 63,
                low: halved.low,
            }
        } else {
            sum
        };
        Self::new(
            large.is_negative,
            large.exponent.wrapping_add(carries as i64),
            digits,
        )
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.negated_if(true))
    }

    /// The product of finite numbers.
    pub fn times(self, other: Self) -> Self {
        let (upper, lower) = self.digits.times(other.digits);
        let is_full = upper.top_bit();
        let digits = if is_full {
            upper
        } else {
            upper.left(1).or(lower.top_bit())
        }
        .or(!lower.is_zero());
        let exponent = self
            .exponent
            .wrapping_add(other.exponent)
            .wrapping_add(is_full as i64);
        let exponent = if self.is_zero() | other.is_zero() {
            i64::MIN
        } else {
            exponent
        };
        Self {
            is_negative: self.is_negative != other.is_negative,
            exponent,
            digits,
        }
    }

    /// The quotient of finite numbers of up to 64 digits, to `count - 1` digits or more. The
    /// divisor is not zero.
    ///
    /// Past 127 digits it keeps the lowest, and is then right only for fixed point that wraps.
    pub fn quotient(self, other: Self, count: u32) -> Self {
        let mut division = Division {
            rest: self.digits.high,
            carry: false,
            divisor: other.digits.high,
        };
        let mut digits = Wide::ZERO;
        for _ in 0..count {
            digits = digits.left(1).or(division.next_bit());
        }
        digits = digits.left(1).or(!division.is_exact());
        digits.high |= u64::from((count > 127) & !self.is_zero()) << 63;
        let exponent = self
            .exponent
            .wrapping_sub(other.exponent)
            .wrapping_add(127 - count as i64);
        Self::new(self.is_negative != other.is_negative, exponent, digits)
    }

    /// The square root of a finite magnitude to `count` digits, which is at most 123. With
    /// `inverts`, the reciprocal of that, for a magnitude of up to 64 digits that is not zero.
    pub fn root(self, inverts: bool, count: u32) -> Self {
        let is_odd = self.exponent & 1 != 0;
        let mut radicand = if is_odd {
            self.digits
        } else {
            self.digits.right_sticky(1)
        };
        let mut division = Division {
            rest: 1 << (62 + is_odd as u32),
            carry: false,
            divisor: self.digits.high,
        };
        // The first digit of a reciprocal may be zero.
        let count = count + inverts as u32;
        let mut root = Wide::ZERO;
        let mut rest = Wide::ZERO;
        for _ in 0..count {
            rest = rest.left(2);
            if inverts {
                rest.low |= u64::from(division.next_bit()) << 1;
                rest.low |= u64::from(division.next_bit());
            } else {
                rest.low |= radicand.high >> 62;
                radicand = radicand.left(2);
            }
            let trial = root.left(2).or(true);
            let fits = !rest.below(trial);
            rest = rest.minus(if fits { trial } else { Wide::ZERO });
            root = root.left(1).or(fits);
        }
        let is_exact = rest.is_zero()
            & if inverts {
                division.is_exact()
            } else {
                radicand.is_zero()
            };
        let exponent = if inverts {
            self.exponent.wrapping_neg()
        } else {
            self.exponent
        } >> 1;
        Self::new(
            false,
            exponent + 127 - count as i64,
            root.left(1).or(!is_exact),
        )
    }

    /// The reciprocal of a finite number that is not zero, to about 120 digits, by Newton's method.
    pub fn inverse(self) -> Self {
        // The digits count as a fraction from 1/2 to 1, and the guess has two bits before its
        // point.
        let mut guess = Wide {
            high: (u64::MAX / (self.digits.high >> 32)) << 30,
            low: 0,
        };
        for _ in 0..2 {
            guess = guess
                .times_high(
                    Wide {
                        high: 1 << 63,
                        low: 0,
                    }
                    .minus(self.digits.times_high(guess)),
                )
                .left(2);
        }
        Self::new(self.is_negative, self.exponent.wrapping_neg(), guess)
    }

    /// Rounds to `count` digits, from 1 to 127. An approximation of a short number becomes that
    /// number.
    pub fn snapped(self, count: u32) -> Self {
        let kept = self.digits.right(127 - count).plus(Wide::new(1)).right(1);
        Self::new(
            self.is_negative,
            self.exponent.wrapping_add(128 - count as i64),
            kept,
        )
    }

    /// A number of up to 64 digits, moved a little away from zero or towards it.
    pub fn nudged(self, is_outward: bool) -> Self {
        let digits = if is_outward {
            self.digits.or(true)
        } else {
            self.digits.minus(Wide::new(1))
        };
        if self.is_zero() {
            self
        } else {
            Self::new(self.is_negative, self.exponent, digits)
        }
    }

    /// The magnitude's whole part modulo 2⁶⁴, and its fraction.
    pub fn split(self) -> (u64, Wide) {
        let point = 127 - self.exponent.clamp(-200, 200) as i32;
        let whole = if point < 0 {
            self.digits.left(-point as u32)
        } else {
            self.digits.right(point as u32)
        };
        let is_small = point > 128;
        let distance = point.abs_diff(128);
        (
            whole.low,
            if is_small {
                self.digits.right_sticky(distance)
            } else {
                self.digits.left(distance)
            },
        )
    }

    /// The whole number nearest to the magnitude, modulo 2⁶⁴, and what remains.
    pub fn nearest(self) -> (u64, Self) {
        let (whole, fraction) = self.split();
        let is_over = fraction.top_bit();
        let rest = if self.exponent < -1 {
            self.signed(false)
        } else {
            Self::new(is_over, -1, fraction.negated_if(is_over))
        };
        (whole.wrapping_add(u64::from(is_over)), rest)
    }
}
