//! Arithmetic on 128-bit integers, which no device has.
//!
//! Such an integer is an `I32x4`, low word first, which the IR can load, store and keep in a
//! variable. The operations of [`Val`] take it apart into two `I64`s, compute on those, and put the
//! result together. The builder folds each taking apart of what was just put together, and each
//! operation on a half that is known to be zero. So this is one `high_product`, and no more:
//!
//! ```text
//! ((a as u128 * b as u128) >> 64) as u64
//! ```

use super::Val;
use crate::ir::{Binary, Compare, Convert, Type, Unary};

/// The type of a 128-bit integer.
pub const WIDE: Type = Type::I32x4;

/// The low half of an `I64`.
const LOW_WORD: u64 = 0xffff_ffff;

/// A 128-bit integer, as two `I64`s.
#[derive(Clone, Copy)]
pub struct Halves<'b> {
    pub low: Val<'b>,
    pub high: Val<'b>,
}

/// The two results of a division.
struct Division<T> {
    quotient: T,
    remainder: T,
}

impl<'b> Halves<'b> {
    /// The integer that they make.
    pub fn whole(self) -> Val<'b> {
        let b = self.low.builder;
        let words = [self.low, self.high].map(|half| match half.constant() {
            // A vector cannot be a constant, and would hide that the words are.
            Some(bits) => [b.u32(bits as u32), b.u32((bits >> 32) as u32)],
            None => [0, 4].map(|start| half.to_raw().bytes(start, 4)),
        });
        b.join(words.as_flattened())
    }

    /// Each half combined with the same half of `other`.
    fn zip(self, other: Self, combine: impl Fn(Val<'b>, Val<'b>) -> Val<'b>) -> Val<'b> {
        let low = combine(self.low, other.low);
        let high = combine(self.high, other.high);
        Self { low, high }.whole()
    }
}

/// One where the condition holds, and otherwise zero.
fn carry(condition: Val<'_>) -> Val<'_> {
    condition.select(condition.builder.u64(1), 0)
}

/// The number of zeros above the highest set bit of an `I64`, which is not zero.
fn leading_zeros(x: Val<'_>) -> Val<'_> {
    (x.builder.u32(64) - x.bit_length()).resize(Type::I64)
}

impl<'b> Val<'b> {
    /// Whether this is a 128-bit integer.
    pub fn is_wide(self) -> bool {
        self.ty() == WIDE
    }

    /// An integer constant of its type. The bits that the type has no room for are dropped.
    pub fn like_integer(self, bits: u128) -> Self {
        if !self.is_wide() {
            return self.like(bits as u64);
        }
        let low = self.builder.u64(bits as u64);
        let high = self.builder.u64((bits >> 64) as u64);
        Halves { low, high }.whole()
    }

    /// The integer of its type with every bit set, which is -1.
    pub fn all_ones(self) -> Self {
        self.like_integer(u128::MAX)
    }

    /// An unsigned integer as an `I64`, or the greatest `I64` if it is more.
    pub fn saturate_to_u64(self) -> Self {
        if !self.is_wide() {
            return self.resize(Type::I64);
        }
        let Halves { low, high } = self.halves();
        high.eq(0).select(low, u64::MAX)
    }

    /// The halves of a 128-bit integer.
    pub fn halves(self) -> Halves<'b> {
        let b = self.builder;
        let [low, high] = [0, 8].map(|start| {
            let words = [self.bytes(start, 4), self.bytes(start + 4, 4)];
            match words.map(Val::constant) {
                [Some(low), Some(high)] => b.u64(high << 32 | low),
                _ => b.join(&words).bits(Type::I64),
            }
        });
        Halves { low, high }
    }

    /// The high half of the unsigned product of two integers of 64 or 128 bits, by long
    /// multiplication of their halves.
    pub fn high_product(self, other: Self) -> Self {
        let shift = u64::from(self.ty().bits() / 2);
        let mask = u64::MAX >> (64 - shift);
        let x_high = self >> shift;
        let x_low = self & mask;
        let y_high = other >> shift;
        let y_low = other & mask;
        let middle = x_high * y_low + ((x_low * y_low) >> shift);
        let upper = x_high * y_high + (middle >> shift);
        upper + ((x_low * y_high + (middle & mask)) >> shift)
    }

    pub(super) fn wide_not(self) -> Self {
        self.halves().zip(self.halves(), |half, _| !half)
    }

    pub(super) fn wide_select(self, then: Self, otherwise: Self) -> Self {
        let choose = |then, otherwise| self.select(then, otherwise);
        then.halves().zip(otherwise.halves(), choose)
    }

    pub(super) fn wide_compare(self, op: Compare, other: Self) -> Self {
        let x = self.halves();
        let y = other.halves();
        let is_tied = x.high.eq(y.high);
        let strict = match op {
            Compare::Eq => return is_tied & x.low.eq(y.low),
            Compare::Ne => return !self.eq(other),
            Compare::ULe => return !other.ult(self),
            Compare::SLe => return !other.slt(self),
            strict => strict,
        };
        x.high.compare(strict, y.high) | (is_tied & x.low.ult(y.low))
    }

    pub(super) fn wide_binary(self, op: Binary, other: Self) -> Self {
        let x = self.halves();
        let y = other.halves();
        match op {
            Binary::Add => {
                let low = x.low + y.low;
                let high = x.high + y.high + carry(low.ult(x.low));
                Halves { low, high }.whole()
            }
            Binary::Sub => {
                let low = x.low - y.low;
                let high = x.high - y.high - carry(x.low.ult(y.low));
                Halves { low, high }.whole()
            }
            Binary::Mul => {
                let low = x.low * y.low;
                let high = x.low.high_product(y.low) + x.low * y.high + x.high * y.low;
                Halves { low, high }.whole()
            }
            Binary::UDiv => divide(self, other).quotient,
            Binary::URem => divide(self, other).remainder,
            Binary::SDiv => {
                let quotient = self.magnitude() / other.magnitude();
                quotient.negate_if((x.high ^ y.high).slt(0))
            }
            Binary::Shl => shift_left(x, y.low).whole(),
            Binary::UShr | Binary::SShr => shift_right(op, x, y.low).whole(),
            Binary::UMin => self.ult(other).select(self, other),
            Binary::UMax => self.ult(other).select(other, self),
            Binary::SMin => self.slt(other).select(self, other),
            Binary::SMax => self.slt(other).select(other, self),
            bitwise => x.zip(y, |x, y| x.binary(bitwise, y)),
        }
    }

    /// A conversion from a 128-bit integer or to one.
    pub(super) fn wide_convert(self, op: Convert, ty: Type) -> Self {
        match op {
            Convert::FromUnsigned => to_float(self, ty),
            Convert::FromSigned => {
                let magnitude = to_float(self.magnitude(), ty);
                let negated = magnitude.unary(Unary::FNeg);
                self.slt(0).select(negated, magnitude)
            }
            Convert::ToUnsigned => from_float(self),
            Convert::ToSigned => {
                let is_negative = self.compare(Compare::FLt, self.like_float(0.0));
                from_float(self).negate_if(is_negative)
            }
            _ if self.is_wide() => self.halves().low.resize(ty),
            _ => {
                let low = self.convert(op, Type::I64);
                let high = if op == Convert::Signed {
                    low.binary(Binary::SShr, 63)
                } else {
                    low.like(0)
                };
                Halves { low, high }.whole()
            }
        }
    }

    fn negate_if(self, condition: Self) -> Self {
        condition.select(self.like(0) - self, self)
    }

    /// The absolute value of a signed integer, as an unsigned one.
    fn magnitude(self) -> Self {
        self.negate_if(self.slt(0))
    }
}

/// The bits that a shift of `x` by `amount`, which is below 64, pushes out. `back` shifts the other
/// way.
fn shifted_out<'b>(x: Val<'b>, amount: Val<'b>, back: Binary) -> Val<'b> {
    match amount.constant() {
        Some(0) => x.like(0),
        Some(amount) => x.binary(back, 64 - amount),
        // A single shift by 64 would be undefined.
        None => x.binary(back, 1).binary(back, amount ^ 63),
    }
}

fn shift_left<'b>(x: Halves<'b>, amount: Val<'b>) -> Halves<'b> {
    let is_short = (amount & 64).eq(0);
    let amount = amount & 63;
    let low = x.low << amount;
    let high = (x.high << amount) | shifted_out(x.low, amount, Binary::UShr);
    Halves {
        low: is_short.select(low, 0),
        high: is_short.select(high, low),
    }
}

fn shift_right<'b>(op: Binary, x: Halves<'b>, amount: Val<'b>) -> Halves<'b> {
    let is_short = (amount & 64).eq(0);
    let amount = amount & 63;
    let high = x.high.binary(op, amount);
    let low = (x.low >> amount) | shifted_out(x.high, amount, Binary::Shl);
    let fill = if op == Binary::SShr {
        x.high.binary(op, 63)
    } else {
        high.like(0)
    };
    Halves {
        low: is_short.select(low, high),
        high: is_short.select(high, fill),
    }
}

/// One 32-bit digit of a long division: `(upper * 2^32 + next) / divisor`, where the divisor has
/// its top bit set and is more than `upper`.
///
/// The leading digits give an estimate that is at most two too high (Knuth, *The Art of Computer
/// Programming*, volume 2, section 4.3.1, algorithm D).
fn divide_digit<'b>(upper: Val<'b>, next: Val<'b>, divisor: Val<'b>) -> Division<Val<'b>> {
    let leading = divisor >> 32;
    let trailing = divisor & LOW_WORD;
    let mut digit = (upper / leading).umin(LOW_WORD);
    for _ in 0..2 {
        let left_over = upper - digit * leading;
        let is_too_high =
            left_over.ule(LOW_WORD) & ((left_over << 32) | next).ult(digit * trailing);
        digit = digit - carry(is_too_high);
    }
    Division {
        quotient: digit,
        remainder: ((upper << 32) | next) - digit * divisor,
    }
}

/// `x / divisor`, where the divisor is an `I64` that is more than the high half of `x`.
fn divide_to_half<'b>(x: Halves<'b>, divisor: Val<'b>) -> Division<Val<'b>> {
    let scale = leading_zeros(divisor) & 63;
    let x = shift_left(x, scale);
    let divisor = divisor << scale;
    let first = divide_digit(x.high, x.low >> 32, divisor);
    let second = divide_digit(first.remainder, x.low & LOW_WORD, divisor);
    Division {
        quotient: (first.quotient << 32) | second.quotient,
        remainder: second.remainder >> scale,
    }
}

/// Unsigned division by a number that is not zero.
fn divide<'b>(x: Val<'b>, y: Val<'b>) -> Division<Val<'b>> {
    let dividend = x.halves();
    let divisor = y.halves();
    if let (Some(low), Some(high)) = (divisor.low.constant(), divisor.high.constant())
        && let known = u128::from(high) << 64 | u128::from(low)
        && known.is_power_of_two()
    {
        return Division {
            quotient: x >> u64::from(known.ilog2()),
            remainder: x & y.like_integer(known - 1),
        };
    }

    // A divisor of one half takes two steps, one for each half of the dividend. A longer one is cut
    // to its leading 64 bits, and the dividend halved, so that the second step can serve it too.
    let is_short = divisor.high.eq(0);
    let dropped = (divisor.high.like(64) - leading_zeros(divisor.high | 1)) & 127;
    let leading = shift_right(Binary::UShr, divisor, dropped).low;
    let leading = is_short.select(divisor.low, leading);
    let quotient_high = dividend.high / leading;
    let rest = Halves {
        high: dividend.high - quotient_high * leading,
        ..dividend
    };
    let step = divide_to_half(is_short.select(rest.whole(), x >> 1).halves(), leading);

    // For the longer divisor, this is the quotient or one less.
    let estimate = step.quotient >> ((dropped - 1) & 63);
    let estimate = (estimate - carry(!estimate.eq(0))).resize(WIDE);
    let left_over = x - estimate * y;
    let is_exact = left_over.ult(y);

    let quotient = Halves {
        low: step.quotient,
        high: quotient_high,
    };
    Division {
        quotient: is_short.select(quotient.whole(), is_exact.select(estimate, estimate + 1)),
        remainder: is_short.select(
            step.remainder.resize(WIDE),
            is_exact.select(left_over, left_over - y),
        ),
    }
}

/// How the bits of a float are laid out.
struct Format {
    /// The integer that holds them.
    holder: Type,
    fraction_bits: u64,
    bias: u64,
}

impl Format {
    fn of(float: Type) -> Self {
        let (holder, fraction_bits, bias) = match float {
            Type::F32 => (Type::I32, 23, 127),
            _ => (Type::I64, 52, 1023),
        };
        Self {
            holder,
            fraction_bits,
            bias,
        }
    }
}

/// The float that is nearest to an unsigned integer. Its leading 64 bits round as it does, once the
/// last of them is set if any later one is.
fn to_float(x: Val<'_>, ty: Type) -> Val<'_> {
    let format = Format::of(ty);
    let dropped = x.halves().high.bit_length();
    let amount = dropped.resize(WIDE);
    let leading = x >> amount;
    let is_inexact = !(leading << amount).eq(x);
    let rounded = (leading.halves().low | carry(is_inexact)).convert(Convert::FromUnsigned, ty);
    let exponent = dropped.resize(format.holder) << format.fraction_bits;
    (rounded.bits(format.holder) + exponent).bits(ty)
}

/// The whole part of the magnitude of a float, which is below 2^128.
fn from_float(x: Val<'_>) -> Val<'_> {
    let format = Format::of(x.ty());
    let bits = x.bits(format.holder).resize(Type::I64);
    let exponent = (bits >> format.fraction_bits) & (2 * format.bias + 1);
    // With its leading one at the top, the significand only ever moves down.
    let significand = Halves {
        low: bits.like(0),
        high: (bits << (63 - format.fraction_bits)) | (1 << 63),
    };
    let amount = (exponent.like(format.bias + 127) - exponent) & 127;
    let whole = shift_right(Binary::UShr, significand, amount).whole();
    exponent.ult(format.bias).select(whole.like(0), whole)
}
