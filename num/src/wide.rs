//! Unsigned integers of 128 bits, which device code lacks.

use spirl_macros::{DeviceType, device};

/// `high * 2^64 + low`. As a *fraction*, it stands for that over 2¹²⁸.
#[derive(Clone, Copy, PartialEq, DeviceType)]
pub struct Wide {
    pub high: u64,
    pub low: u64,
}

/// A product of two [`Wide`]s, in halves.
#[derive(Clone, Copy, DeviceType)]
pub struct Product {
    pub upper: Wide,
    pub lower: Wide,
}

const LOW_HALF: u64 = 0xffff_ffff;

/// `value >> count`, with the lowest bit set if anything was dropped. Such a *sticky* bit keeps
/// rounding exact.
#[device]
pub fn shift_sticky(value: u64, count: u32) -> u64 {
    let count = count.min(63);
    value >> count | u64::from(value >> count << count != value)
}

/// A mask of the lowest `count` bits, from 1 to 64.
#[device]
pub fn mask(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

impl Wide {
    pub const ZERO: Self = Self::of(0);

    /// 2¹²⁷, in which only the top bit is set.
    pub const TOP: Self = Self::of(1 << 127);

    pub const fn of(value: u128) -> Self {
        Self {
            high: (value >> 64) as u64,
            low: value as u64,
        }
    }
}

#[device]
impl Wide {
    pub fn new(low: u64) -> Self {
        Self { high: 0, low }
    }

    pub fn is_zero(self) -> bool {
        self.high | self.low == 0
    }

    pub fn top_bit(self) -> bool {
        self.high >> 63 != 0
    }

    pub fn below(self, other: Self) -> bool {
        (self.high < other.high) | (self.high == other.high) & (self.low < other.low)
    }

    pub fn leading_zeros(self) -> u32 {
        let (word, skipped) = if self.high == 0 {
            (self.low, 64)
        } else {
            (self.high, 0)
        };
        word.leading_zeros() + skipped
    }

    /// Sets the lowest bit if `is_set`.
    pub fn or(self, is_set: bool) -> Self {
        Self {
            high: self.high,
            low: self.low | u64::from(is_set),
        }
    }

    /// It wraps.
    pub fn plus(self, other: Self) -> Self {
        let low = self.low.wrapping_add(other.low);
        let high = self.high.wrapping_add(other.high);
        let carry = u64::from(low < self.low);
        Self {
            high: high.wrapping_add(carry),
            low,
        }
    }

    /// It wraps.
    pub fn minus(self, other: Self) -> Self {
        let high = self.high.wrapping_sub(other.high);
        let borrow = u64::from(self.low < other.low);
        Self {
            high: high.wrapping_sub(borrow),
            low: self.low.wrapping_sub(other.low),
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated {
            Self::ZERO.minus(self)
        } else {
            self
        }
    }

    /// Shifts left by any count.
    pub fn left(self, count: u32) -> Self {
        let low = if count < 64 { self.low } else { 0 };
        let high = if count < 64 { self.high } else { self.low };
        let high = if count < 128 { high } else { 0 };
        let bits = count & 63;
        // A shift by `64 - bits` would be too far when `bits` is 0, so it is made in two steps.
        Self {
            high: high << bits | low >> 1 >> (63 - bits),
            low: low << bits,
        }
    }

    /// Shifts right by any count.
    pub fn right(self, count: u32) -> Self {
        let high = if count < 64 { self.high } else { 0 };
        let low = if count < 64 { self.low } else { self.high };
        let low = if count < 128 { low } else { 0 };
        let bits = count & 63;
        Self {
            high: high >> bits,
            low: low >> bits | high << 1 << (63 - bits),
        }
    }

    /// Shifts right by any count, into a sticky bit.
    pub fn right_sticky(self, count: u32) -> Self {
        let kept = self.right(count);
        let dropped = self.left(128 - count.min(128));
        kept.or(!dropped.is_zero())
    }

    /// The whole product of two words, from their halves of 32 bits.
    pub fn product(a: u64, b: u64) -> Self {
        let a1 = a >> 32;
        let a0 = a & LOW_HALF;
        let b1 = b >> 32;
        let b0 = b & LOW_HALF;
        let least = a0 * b0;
        let first = a1 * b0 + (least >> 32);
        let second = a0 * b1 + (first & LOW_HALF);
        Self {
            high: a1 * b1 + (first >> 32) + (second >> 32),
            low: second << 32 | least & LOW_HALF,
        }
    }

    /// The upper half of the product, up to 2 too small.
    pub fn times_high(self, other: Self) -> Self {
        let first = Self::product(self.high, other.low);
        let second = Self::product(self.low, other.high);
        Self::product(self.high, other.high)
            .plus(Self::new(first.high))
            .plus(Self::new(second.high))
    }

    /// The exact product.
    pub fn times(self, other: Self) -> Product {
        let least = Self::product(self.low, other.low);
        let first = Self::product(self.high, other.low).plus(Self::new(least.high));
        let second = Self::product(self.low, other.high).plus(Self::new(first.low));
        let upper = Self::product(self.high, other.high)
            .plus(Self::new(first.high))
            .plus(Self::new(second.high));
        let lower = Self {
            high: second.low,
            low: least.low,
        };
        Product { upper, lower }
    }
}
