//! The keys of sorting and selection. Kernels see only a key's bits, and an [`Order`] that turns
//! those into an unsigned *ordinal*. So NaNs keep their payloads, and `f64`s need no arithmetic.

use spirl::{Number, prelude::*};

/// The values of a digit, which is one byte of an ordinal.
pub const DIGITS: usize = 256;
pub const DIGIT_BITS: u32 = 8;

/// The types that can be sorted: integers and floats of 16, 32 and 64 bits.
///
/// Floats are in the order of [`f32::total_cmp`]. So -0 is less than 0, a NaN with a clear sign
/// bit is greater than infinity, and any other NaN is less than negative infinity.
pub trait SortKey: Encoded {}

/// How a key is stored. No other crate can name this, so it also seals [`SortKey`].
pub trait Encoded: Number {
    type Bits: Bits;
    const ENCODING: Encoding;
}

pub enum Encoding {
    Unsigned,
    TwosComplement,
    SignAndMagnitude,
}

macro_rules! keys {
    ($($encoding:ident: $($ty:ty as $bits:ty),*;)*) => {$($(
        impl SortKey for $ty {}

        impl Encoded for $ty {
            type Bits = $bits;
            const ENCODING: Encoding = Encoding::$encoding;
        }
    )*)*};
}

keys! {
    Unsigned: u16 as u16, u32 as u32, u64 as u64;
    TwosComplement: i16 as u16, i32 as u32, i64 as u64;
    SignAndMagnitude: f16 as u16, bf16 as u16, f32 as u32, f64 as u64;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Ascending,
    Descending,
}

/// The bits to flip in a key, so that keys which come earlier have lesser ordinals.
#[derive(DeviceType, Clone, Copy)]
pub struct Order {
    /// Those for a key whose top bit is clear.
    positive: u64,
    negative: u64,
}

impl Order {
    pub fn of<K: SortKey>(direction: Direction) -> Self {
        let sign = 1 << (8 * size_of::<K>() - 1);
        let (positive, negative) = match K::ENCODING {
            Encoding::Unsigned => (0, 0),
            Encoding::TwosComplement => (sign, sign),
            Encoding::SignAndMagnitude => (sign, u64::MAX),
        };
        let reversal = match direction {
            Direction::Ascending => 0,
            Direction::Descending => u64::MAX,
        };
        Self {
            positive: positive ^ reversal,
            negative: negative ^ reversal,
        }
    }
}

/// The unsigned integers that hold keys, ordinals, and the values that move with keys.
#[device]
pub trait Bits: Number {
    const GREATEST: Self;

    /// The ordinal of this key.
    fn ordinal(self, order: Order) -> Self;

    /// The key that has the greatest ordinal.
    fn last(order: Order) -> Self;

    /// The digit of this ordinal that starts at bit `shift`.
    fn digit(self, shift: u32) -> usize;

    /// The low and the high 32 bits.
    fn to_words(self) -> [u32; 2];
    fn from_words(words: [u32; 2]) -> Self;
}

macro_rules! bits {
    ($($ty:ident)*) => {$(
        #[device]
        #[allow(clippy::unnecessary_cast, reason = "the other widths need it")]
        impl Bits for $ty {
            const GREATEST: Self = $ty::MAX;

            #[inline]
            fn ordinal(self, order: Order) -> Self {
                let is_negative = self > const { $ty::MAX / 2 };
                self ^ if is_negative { order.negative as $ty } else { order.positive as $ty }
            }

            #[inline]
            fn last(order: Order) -> Self {
                // Both masks agree on the top bit, so either gives the key's sign.
                let is_negative = !(order.positive as $ty) > const { $ty::MAX / 2 };
                !(if is_negative { order.negative as $ty } else { order.positive as $ty })
            }

            #[inline]
            fn digit(self, shift: u32) -> usize {
                (self.wrapping_shr(shift) as u32 % DIGITS as u32) as usize
            }

            #[inline]
            fn to_words(self) -> [u32; 2] {
                [self as u32, (self as u64 >> 32) as u32]
            }

            #[inline]
            fn from_words(words: [u32; 2]) -> Self {
                ((words[1] as u64) << 32 | words[0] as u64) as $ty
            }
        }
    )*};
}

bits!(u16 u32 u64);
