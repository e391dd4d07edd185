//! The unpacked number on which every format computes.
//!
//! An inexact result has its lowest bit set, so it rounds to any narrower format as the exact one
//! would.

use spirl_macros::{DeviceType, device};

use crate::wide::{Product, Wide};

// The exponents that stand for special numbers.
const ZERO_EXPONENT: i64 = i64::MIN;
const INFINITE_EXPONENT: i64 = i64::MAX - 1;
const NAN_EXPONENT: i64 = i64::MAX;

/// An exponent so far from 0 that all 128 digits lie well to one side of the point. Clamping to it
/// changes no result, and keeps the arithmetic on exponents from overflowing.
pub const FAR_EXPONENT: i64 = 200;

/// `digits * 2^(exponent - 127)`, with the top digit set. Three exponents stand for zero, infinity
/// and NaN, so magnitudes compare by exponent and then by digits.
#[derive(Clone, Copy, DeviceType)]
pub struct Real {
    pub is_negative: bool,
    pub exponent: i64,
    pub digits: Wide,
}

impl Real {
    pub const ZERO: Self = Self::of(ZERO_EXPONENT, 0);
    pub const ONE: Self = Self::of(0, 1 << 127);
    pub const INFINITY: Self = Self::of(INFINITE_EXPONENT, 1 << 127);
    pub const NAN: Self = Self::of(NAN_EXPONENT, 1 << 127);

    pub const fn of(exponent: i64, digits: u128) -> Self {
        Self {
            is_negative: false,
            exponent,
            digits: Wide::of(digits),
        }
    }
}

/// A magnitude on either side of its point.
#[derive(Clone, Copy, DeviceType)]
pub struct Split {
    /// Modulo 2⁶⁴.
    pub whole: u64,
    pub fraction: Wide,
}

/// A magnitude as the nearest whole number, and what remains.
#[derive(Clone, Copy, DeviceType)]
pub struct Reduced {
    /// Modulo 2⁶⁴.
    pub whole: u64,
    /// From -1/2 to 1/2.
    pub rest: Real,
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
            ZERO_EXPONENT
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
            ZERO_EXPONENT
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
        self.exponent == ZERO_EXPONENT
    }

    pub fn is_infinite(self) -> bool {
        self.exponent == INFINITE_EXPONENT
    }

    pub fn is_nan(self) -> bool {
        self.exponent == NAN_EXPONENT
    }

    pub fn is_finite(self) -> bool {
        self.exponent < INFINITE_EXPONENT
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
        let exponent = if self.is_zero() {
            self.exponent
        } else {
            self.exponent.wrapping_add(count)
        };
        Self { exponent, ..self }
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
        let aligned = small.digits.right_sticky(gap.min(128) as u32);
        let sum = large.digits.plus(aligned.negated_if(subtracts));
        // A sum that wraps has a 129th digit, so it moves down by one place.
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
        let exponent = large.exponent.wrapping_add(carries as i64);
        Self::new(large.is_negative, exponent, digits)
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.negated_if(true))
    }

    /// The product of finite numbers.
    pub fn times(self, other: Self) -> Self {
        let Product { upper, lower } = self.digits.times(other.digits);
        // Both factors have their top digits set, so one of the product's top two is.
        let is_full = upper.top_bit();
        let digits = if is_full {
            upper
        } else {
            upper.left(1).or(lower.top_bit())
        };
        let digits = digits.or(!lower.is_zero());
        let exponent = self
            .exponent
            .wrapping_add(other.exponent)
            .wrapping_add(is_full as i64);
        let exponent = if self.is_zero() | other.is_zero() {
            ZERO_EXPONENT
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
        // Where the top digits have been shifted out, this one keeps the rest in their places.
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
        // This is the schoolbook method: each step takes two digits of the radicand, and gives one
        // of the root. The digits of a reciprocal come from a division that runs alongside.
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
        let has_no_rest = rest.is_zero();
        let took_all_digits = if inverts {
            division.is_exact()
        } else {
            radicand.is_zero()
        };
        let is_exact = has_no_rest & took_all_digits;
        let radicand_exponent = if inverts {
            self.exponent.wrapping_neg()
        } else {
            self.exponent
        };
        let exponent = (radicand_exponent >> 1) + 127 - count as i64;
        Self::new(false, exponent, root.left(1).or(!is_exact))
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
            // `guess * (2 - digits * guess)`. With two bits before the point, the top bit is 2.
            let factor = Wide::TOP.minus(self.digits.times_high(guess));
            guess = guess.times_high(factor).left(2);
        }
        Self::new(self.is_negative, self.exponent.wrapping_neg(), guess)
    }

    /// Rounds to `count` digits, from 1 to 127. An approximation of a short number becomes that
    /// number.
    pub fn snapped(self, count: u32) -> Self {
        let kept = self.digits.right(127 - count).plus(Wide::new(1)).right(1);
        let exponent = self.exponent.wrapping_add(128 - count as i64);
        Self::new(self.is_negative, exponent, kept)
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

    /// The magnitude's whole part and its fraction.
    pub fn split(self) -> Split {
        // The number of digits after the point.
        let point = 127 - self.exponent.clamp(-FAR_EXPONENT, FAR_EXPONENT) as i32;
        let whole = if point < 0 {
            self.digits.left(-point as u32)
        } else {
            self.digits.right(point as u32)
        };
        let is_small = point > 128;
        let distance = point.abs_diff(128);
        let fraction = if is_small {
            self.digits.right_sticky(distance)
        } else {
            self.digits.left(distance)
        };
        Split {
            whole: whole.low,
            fraction,
        }
    }

    /// The whole number nearest to the magnitude, and what remains.
    pub fn nearest(self) -> Reduced {
        let Split { whole, fraction } = self.split();
        let is_over = fraction.top_bit();
        let rest = if self.exponent < -1 {
            self.signed(false)
        } else {
            Self::new(is_over, -1, fraction.negated_if(is_over))
        };
        Reduced {
            whole: whole.wrapping_add(u64::from(is_over)),
            rest,
        }
    }
}
