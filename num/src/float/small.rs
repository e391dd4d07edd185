//! The fast path: arithmetic on formats of up to 16 bits, and casts up to `f32`, in 32-bit
//! integers.
//!
//! It is exact for the same reason as the general path: each result has a digit to round by, and a
//! sticky bit.

use spirl_macros::{DeviceType, device};

use super::{Control, Rounding, Subnormals};
use crate::format::{Format, Operand};
use crate::op::Op;

/// The exponent of an infinity, and minus that of a zero. Beyond half of it, a result is exactly
/// one of those.
const EXTREME: i32 = 1 << 20;

/// `digits * 2^(exponent - 31)`. It is *normalised* if its top digit is set, or if it is zero with
/// the exponent of a zero.
#[derive(Clone, Copy, DeviceType)]
struct Small {
    is_negative: bool,
    is_nan: bool,
    exponent: i32,
    digits: u32,
}

#[device]
fn fits(format: Format, most_mantissa: u32) -> bool {
    format.is_float
        && format.width <= 32
        && format.exponent() <= 14
        && format.mantissa() <= most_mantissa
}

/// Whether this path can do an operation. Each limit on the mantissa leaves room in 32 bits for the
/// operation's exact result, or for a digit to round by and a sticky bit.
#[device]
pub fn covers(op: Op, a: Format, b: Format, to: Format) -> bool {
    match op {
        Op::Cast => fits(a, 28) && fits(to, 28),
        Op::Add | Op::Sub => fits(a, 26) && fits(b, 26) && fits(to, 26),
        Op::Mul => fits(a, 15) && fits(b, 15) && fits(to, 28),
        Op::Div | Op::Recip | Op::Sqrt => fits(a, 13) && fits(b, 13) && fits(to, 13),
        _ => false,
    }
}

/// The code of the result, for an operation that this path [`covers()`].
#[device]
pub fn apply(op: Op, a: Operand, b: Operand, to: Format, control: Control) -> u32 {
    let flushes = control.subnormals == Subnormals::Flush;
    let x = Small::of(a, flushes);
    let y = Small::of(b, flushes);
    let one = Small {
        is_negative: false,
        is_nan: false,
        exponent: 0,
        digits: 1 << 31,
    };
    let result = match op {
        Op::Add | Op::Sub => {
            // In one format, only a term with the least exponent can start with zeros, so aligning
            // loses no more than it would otherwise.
            let is_one_format =
                a.format.width == b.format.width && a.format.fraction == b.format.fraction;
            let (x, y) = if is_one_format {
                (x, y)
            } else {
                (x.normalised(), y.normalised())
            };
            let is_negative = y.is_negative != (op == Op::Sub);
            x.plus(Small { is_negative, ..y }, control.direction())
        }
        Op::Mul => x.times(y),
        Op::Div | Op::Recip => {
            let dividend = if op == Op::Div { x.normalised() } else { one };
            dividend.over(y.normalised())
        }
        Op::Sqrt => x.normalised().root(to.mantissa() + 2),
        _ => x.normalised(),
    };
    result.round(to, control)
}

/// As `wide::shift_sticky`, in 32 bits. A negative count shifts by nothing.
#[device]
fn shift_sticky(value: u32, count: i32) -> u32 {
    let count = count.clamp(0, 31);
    value >> count | u32::from(value >> count << count != value)
}

#[device]
impl Small {
    /// `digits * 2^(exponent - 31)`, normalised.
    fn new(is_negative: bool, is_nan: bool, exponent: i32, digits: u32) -> Self {
        let zeros = (digits | 1).leading_zeros();
        let exponent = if digits == 0 {
            -EXTREME
        } else {
            exponent - zeros as i32
        };
        Self {
            is_negative,
            is_nan,
            exponent,
            digits: digits << zeros,
        }
    }

    fn normalised(self) -> Self {
        Self::new(self.is_negative, self.is_nan, self.exponent, self.digits)
    }

    /// Unpacks a float, as `Operand::value` does. A subnormal and a zero are not normalised.
    fn of(operand: Operand, flushes: bool) -> Self {
        let code = operand.code as u32;
        let format = operand.format;
        let magnitude = code & !format.sign() as u32;
        let infinity = format.infinity() as u32;
        let field = magnitude >> format.mantissa();
        let steps = field.max(1) - 1;
        let digits = if flushes && field == 0 {
            0
        } else {
            magnitude - (steps << format.mantissa())
        };
        let exponent = if magnitude < infinity {
            steps as i32 + 1 - format.bias() as i32
        } else {
            EXTREME
        };
        Self {
            is_negative: code != magnitude,
            is_nan: magnitude > infinity,
            exponent,
            digits: digits << (31 - format.mantissa()),
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let exponent = self.exponent.max(other.exponent);
        // Each term leaves two bits free, for the carry and the sign.
        let term = |x: Self| {
            let aligned = shift_sticky(x.digits >> 2, exponent - x.exponent) as i32;
            if x.is_negative { -aligned } else { aligned }
        };
        let sum = term(self) + term(other);
        let subtracts = self.is_negative != other.is_negative;
        let zero_is_negative = if subtracts {
            rounding == Rounding::Down
        } else {
            self.is_negative
        };
        // ∞ - ∞ is a NaN.
        let is_nan = self.is_nan
            | other.is_nan
            | subtracts & (self.exponent + other.exponent == 2 * EXTREME);
        let is_negative = if sum == 0 { zero_is_negative } else { sum < 0 };
        Self::new(is_negative, is_nan, exponent + 2, sum.unsigned_abs())
    }

    fn times(self, other: Self) -> Self {
        let digits = (self.digits >> 16) * (other.digits >> 16);
        let is_negative = self.is_negative != other.is_negative;
        let exponent = self.exponent + other.exponent + 1;
        // 0 × ∞ is a NaN.
        let is_nan = self.is_nan | other.is_nan | (digits == 0) & (exponent > EXTREME / 2);
        Self::new(is_negative, is_nan, exponent, digits)
    }

    /// Both must be normalised.
    fn over(self, other: Self) -> Self {
        // 0 / 0 and ∞ / ∞ are NaNs.
        let is_nan =
            self.is_nan | other.is_nan | ((self.exponent + other.exponent).abs() == 2 * EXTREME);
        // The divisor has 14 digits. The top one is set even for a zero, whose exponent then gives
        // the result.
        let divisor = other.digits >> 18 | 1 << 13;
        let quotient = self.digits / divisor;
        let digits = quotient << 1 | u32::from(quotient * divisor != self.digits);
        let is_negative = self.is_negative != other.is_negative;
        let exponent = self.exponent - other.exponent + 12;
        Self::new(is_negative, is_nan, exponent, digits)
    }

    /// The first `wanted` digits of the root of a normalised number, and a sticky bit.
    fn root(self, wanted: u32) -> Self {
        // The radicand's last digit must stand for an even power of two.
        let radicand = self.digits >> (!self.exponent & 1);
        let mut root = 0u32;
        #[unroll]
        for place in 0..16 {
            let larger = root | 0x8000 >> place;
            if place < wanted && larger * larger <= radicand {
                root = larger;
            }
        }
        let exponent = if self.exponent == EXTREME {
            EXTREME
        } else {
            (self.exponent >> 1) + 15
        };
        let is_nan = self.is_nan | self.is_negative & (self.digits != 0);
        let digits = root << 1 | u32::from(root * root != radicand);
        Self::new(self.is_negative, is_nan, exponent, digits)
    }

    /// The code of the float that it rounds to. `round` in `apply.rs` explains the steps.
    fn round(self, to: Format, control: Control) -> u32 {
        let bias = to.bias() as i32;
        let dropped = 31 - to.mantissa();
        let steps = self.exponent.min(bias + 1) - (1 - bias);
        let digits = if self.exponent < -EXTREME / 2 {
            0
        } else {
            shift_sticky(self.digits, -steps)
        };
        let kept = digits >> dropped;
        let rest = digits & ((1 << dropped) - 1);
        let is_nearest = control.direction() == Rounding::NearestEven;
        let is_outward = control.is_outward(self.is_negative);
        let rises = if is_nearest {
            rest + (kept & 1) > 1 << (dropped - 1)
        } else {
            is_outward & (rest != 0)
        };
        let code = ((steps.max(0) as u32) << to.mantissa()) + kept + u32::from(rises);
        let infinity = to.infinity() as u32;
        let stays_finite = !is_nearest & !is_outward & (self.exponent < EXTREME / 2);
        let code = code.min(infinity - u32::from(stays_finite));
        let is_flushed = control.subnormals == Subnormals::Flush && code >> to.mantissa() == 0;
        let sign = if self.is_negative {
            to.sign() as u32
        } else {
            0
        };
        if self.is_nan {
            to.nan() as u32
        } else {
            sign | if is_flushed { 0 } else { code }
        }
    }
}
