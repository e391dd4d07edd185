//! The methods of the integer types. Those that can overflow are computed in `arithmetic.rs`.

use spirl_trace::{
    Scalar,
    stdlib::{BinaryOp, IntegerFn, SignedFn, UnsignedFn},
};

use super::{
    MethodCall,
    arithmetic::{Arithmetic::*, OnOverflow::*, wide_product, with_carry},
    convert::{Endian, to_bytes},
};
use crate::{
    FaultKind,
    build::Val,
    ir::{self, Unary},
    lower::{
        Flow, Lowerer,
        value::{Num, Value},
    },
};

/// Vulkan counts and reverses bits at this width alone.
const WORD_BITS: u64 = 32;

/// The value as words, low first.
fn words(x: Val<'_>) -> Vec<Val<'_>> {
    let shifts = (0..u64::from(x.ty().bits())).step_by(WORD_BITS as usize);
    shifts
        .map(|shift| (x >> shift).resize(ir::Type::I32))
        .collect()
}

fn count_ones(x: Val<'_>) -> Val<'_> {
    let words = words(x);
    let mut count = x.builder.u32(0);
    for word in words {
        count = count + word.unary(Unary::CountOnes);
    }
    count
}

fn trailing_zeros(x: Val<'_>) -> Val<'_> {
    count_ones(!x & (x - 1))
}

fn reverse_bits(x: Val<'_>) -> Val<'_> {
    // A narrow integer comes out at the top of its word.
    let spare_bits = WORD_BITS.saturating_sub(x.ty().bits().into());
    let reversed = words(x)
        .into_iter()
        .map(|word| (word.unary(Unary::ReverseBits) >> spare_bits).resize(x.ty()));
    let joined = reversed.reduce(|high, low| (high << WORD_BITS) | low);
    joined.expect("an integer has at least one word")
}

fn swap_bytes(x: Val<'_>) -> Val<'_> {
    let last_shift = u64::from(x.ty().bits()) - 8;
    let mut swapped = x.like(0);
    for shift in (0..=last_shift).step_by(8) {
        let byte = (x >> shift) & 0xff;
        swapped = swapped | (byte << (last_shift - shift));
    }
    swapped
}

/// A count of bits, as the `u32` that std gives.
fn count(bits: Val<'_>) -> Value<'_> {
    Value::scalar(Scalar::U32, bits)
}

/// The receiver of a method that cannot overflow.
#[derive(Clone, Copy)]
struct Integer<'b> {
    x: Num<'b>,
    val: Val<'b>,
    is_positive: Val<'b>,
}

impl<'b> Integer<'b> {
    fn new(x: Num<'b>) -> Self {
        Self {
            x,
            val: x.val,
            is_positive: x.holding(x.val.like(0)).below(x.val),
        }
    }

    fn width(self) -> Val<'b> {
        self.val.builder.u32(self.x.bits() as u32)
    }

    fn leading_zeros(self) -> Value<'b> {
        count(self.width() - self.val.bit_length())
    }

    fn leading_ones(self) -> Value<'b> {
        count(self.width() - (!self.val).bit_length())
    }

    /// For a number that is positive.
    fn ilog2(self) -> Value<'b> {
        count(self.val.bit_length() - 1)
    }

    /// For a number that is positive. It counts the powers of ten that are no greater.
    fn ilog10(self) -> Value<'b> {
        let greatest = u128::MAX >> (128 - self.x.bits());
        let mut digits = self.val.builder.u32(0);
        for exponent in 1..=greatest.ilog10() {
            digits = self
                .val
                .ult(self.val.like_integer(10_u128.pow(exponent)))
                .select(digits, u64::from(exponent));
        }
        count(digits)
    }

    fn has_logarithm(self, base: Val<'b>) -> Val<'b> {
        self.is_positive & self.x.holding(base.like(1)).below(base)
    }

    /// For a number that is not negative. It sets each bit, from the top, if the square still fits.
    fn isqrt(self) -> Value<'b> {
        let mut root = self.val.like(0);
        for bit in (0..self.x.bits() / 2).rev() {
            let larger = root | (1u64 << bit);
            root = (larger * larger).ule(self.val).select(larger, root);
        }
        self.x.with(root)
    }

    /// The same bits, to be shifted with no regard to sign.
    fn unsigned(self) -> Num<'b> {
        Num {
            ty: Scalar::U64,
            val: self.val,
        }
    }

    /// Shifts are modulo the width, so the negated amount brings the other bits round.
    fn rotate_left(self, amount: Val<'b>) -> Value<'b> {
        let kept = self.unsigned().shift_left(amount);
        let brought_round = self.unsigned().shift_right(amount.like(0) - amount);
        self.x.with(kept | brought_round)
    }

    fn rotate_right(self, amount: Val<'b>) -> Value<'b> {
        let kept = self.unsigned().shift_right(amount);
        let brought_round = self.unsigned().shift_left(amount.like(0) - amount);
        self.x.with(kept | brought_round)
    }

    fn signum(self) -> Value<'b> {
        let is_negative = self.x.is_negative();
        let minus_one = self.val.all_ones();
        let one_or_zero = self.is_positive.select(self.val.like(1), 0);
        self.x.with(is_negative.select(minus_one, one_or_zero))
    }

    fn is_power_of_two(self) -> Value<'b> {
        let has_one_bit_at_most = (self.val & (self.val - 1)).eq(0);
        Value::bool(self.is_positive & has_one_bit_at_most)
    }

    fn abs_diff(self, y: Val<'b>) -> Val<'b> {
        self.x.below(y).select(y - self.val, self.val - y)
    }

    /// Half the bits that differ, and all those that agree, make the floor of the mean with no
    /// overflow. A signed midpoint then rounds towards zero.
    fn midpoint(self, y: Val<'b>) -> Value<'b> {
        let Self { x, val, .. } = self;
        let differing = val ^ y;
        let floor = x.holding(differing).shift_right(val.like(1)) + (val & y);
        let correction = x.holding(floor).is_negative().select(differing & 1, 0);
        x.with(floor + correction)
    }

    /// Only zero is a multiple of zero, and that must not be divided by.
    fn is_multiple_of(self, y: Val<'b>) -> Value<'b> {
        let y_is_zero = y.eq(0);
        let is_zero = self.val.eq(0);
        let divisor = y_is_zero.select(self.val.like(1), y);
        Value::bool(y_is_zero.select(is_zero, (self.val % divisor).eq(0)))
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn integer_method(
        &mut self,
        method: IntegerFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let operands = self.scalar_operands(call)?;
        let x = operands[0];
        let y = || operands[1].val;
        let integer = || Integer::new(x);
        let mut arithmetic = |form, operation| self.arithmetic_method(form, x, operation);
        Ok(match method {
            IntegerFn::WrappingAdd => arithmetic(Wrapping, Add(y()))?,
            IntegerFn::WrappingSub => arithmetic(Wrapping, Sub(y()))?,
            IntegerFn::WrappingMul => arithmetic(Wrapping, Mul(y()))?,
            IntegerFn::WrappingDiv => arithmetic(Wrapping, Div(y()))?,
            IntegerFn::WrappingRem => arithmetic(Wrapping, Rem(y()))?,
            IntegerFn::WrappingDivEuclid => arithmetic(Wrapping, DivEuclid(y()))?,
            IntegerFn::WrappingRemEuclid => arithmetic(Wrapping, RemEuclid(y()))?,
            IntegerFn::WrappingShl => arithmetic(Wrapping, Shl(y()))?,
            IntegerFn::WrappingShr => arithmetic(Wrapping, Shr(y()))?,
            IntegerFn::WrappingPow => arithmetic(Wrapping, Pow(y()))?,
            IntegerFn::WrappingNeg => arithmetic(Wrapping, Neg)?,
            IntegerFn::CheckedAdd => arithmetic(Checked, Add(y()))?,
            IntegerFn::CheckedSub => arithmetic(Checked, Sub(y()))?,
            IntegerFn::CheckedMul => arithmetic(Checked, Mul(y()))?,
            IntegerFn::CheckedDiv => arithmetic(Checked, Div(y()))?,
            IntegerFn::CheckedRem => arithmetic(Checked, Rem(y()))?,
            IntegerFn::CheckedDivEuclid => arithmetic(Checked, DivEuclid(y()))?,
            IntegerFn::CheckedRemEuclid => arithmetic(Checked, RemEuclid(y()))?,
            IntegerFn::CheckedShl => arithmetic(Checked, Shl(y()))?,
            IntegerFn::CheckedShr => arithmetic(Checked, Shr(y()))?,
            IntegerFn::CheckedPow => arithmetic(Checked, Pow(y()))?,
            IntegerFn::CheckedNeg => arithmetic(Checked, Neg)?,
            IntegerFn::OverflowingAdd => arithmetic(Overflowing, Add(y()))?,
            IntegerFn::OverflowingSub => arithmetic(Overflowing, Sub(y()))?,
            IntegerFn::OverflowingMul => arithmetic(Overflowing, Mul(y()))?,
            IntegerFn::OverflowingDiv => arithmetic(Overflowing, Div(y()))?,
            IntegerFn::OverflowingRem => arithmetic(Overflowing, Rem(y()))?,
            IntegerFn::OverflowingDivEuclid => arithmetic(Overflowing, DivEuclid(y()))?,
            IntegerFn::OverflowingRemEuclid => arithmetic(Overflowing, RemEuclid(y()))?,
            IntegerFn::OverflowingShl => arithmetic(Overflowing, Shl(y()))?,
            IntegerFn::OverflowingShr => arithmetic(Overflowing, Shr(y()))?,
            IntegerFn::OverflowingPow => arithmetic(Overflowing, Pow(y()))?,
            IntegerFn::OverflowingNeg => arithmetic(Overflowing, Neg)?,
            IntegerFn::SaturatingAdd => arithmetic(Saturating, Add(y()))?,
            IntegerFn::SaturatingSub => arithmetic(Saturating, Sub(y()))?,
            IntegerFn::SaturatingMul => arithmetic(Saturating, Mul(y()))?,
            IntegerFn::SaturatingDiv => arithmetic(Saturating, Div(y()))?,
            IntegerFn::SaturatingPow => arithmetic(Saturating, Pow(y()))?,
            IntegerFn::StrictAdd => arithmetic(Strict, Add(y()))?,
            IntegerFn::StrictSub => arithmetic(Strict, Sub(y()))?,
            IntegerFn::StrictMul => arithmetic(Strict, Mul(y()))?,
            IntegerFn::StrictDiv => arithmetic(Strict, Div(y()))?,
            IntegerFn::StrictRem => arithmetic(Strict, Rem(y()))?,
            IntegerFn::StrictDivEuclid => arithmetic(Strict, DivEuclid(y()))?,
            IntegerFn::StrictRemEuclid => arithmetic(Strict, RemEuclid(y()))?,
            IntegerFn::StrictShl => arithmetic(Strict, Shl(y()))?,
            IntegerFn::StrictShr => arithmetic(Strict, Shr(y()))?,
            IntegerFn::StrictPow => arithmetic(Strict, Pow(y()))?,
            IntegerFn::StrictNeg => arithmetic(Strict, Neg)?,
            IntegerFn::UncheckedAdd => arithmetic(Wrapping, Add(y()))?,
            IntegerFn::UncheckedSub => arithmetic(Wrapping, Sub(y()))?,
            IntegerFn::UncheckedMul => arithmetic(Wrapping, Mul(y()))?,
            IntegerFn::UncheckedShl => arithmetic(Wrapping, Shl(y()))?,
            IntegerFn::UncheckedShr => arithmetic(Wrapping, Shr(y()))?,
            IntegerFn::UnboundedShl => x.with(y().ult(x.bits()).select(x.shift_left(y()), 0)),
            IntegerFn::UnboundedShr => {
                let sign = x.is_negative().select(x.val.all_ones(), 0);
                x.with(y().ult(x.bits()).select(x.shift_right(y()), sign))
            }
            IntegerFn::DivEuclid => arithmetic(Plain, DivEuclid(y()))?,
            IntegerFn::RemEuclid => arithmetic(Plain, RemEuclid(y()))?,
            IntegerFn::Pow => arithmetic(Plain, Pow(y()))?,

            IntegerFn::AbsDiff => Value::scalar(self.result_scalar(call)?, integer().abs_diff(y())),
            IntegerFn::Midpoint => integer().midpoint(y()),
            IntegerFn::Isqrt => {
                let integer = integer();
                let message = "`isqrt` needs a number that is not negative";
                self.check(!x.is_negative(), FaultKind::Panic, message)?;
                integer.isqrt()
            }
            IntegerFn::Ilog2 => {
                let integer = integer();
                let message = "`ilog2` needs a positive number";
                self.check(integer.is_positive, FaultKind::Panic, message)?;
                integer.ilog2()
            }
            IntegerFn::CheckedIlog2 => {
                let integer = integer();
                Value::option(integer.is_positive, Some(integer.ilog2()))
            }
            IntegerFn::Ilog10 => {
                let integer = integer();
                let message = "`ilog10` needs a positive number";
                self.check(integer.is_positive, FaultKind::Panic, message)?;
                integer.ilog10()
            }
            IntegerFn::CheckedIlog10 => {
                let integer = integer();
                Value::option(integer.is_positive, Some(integer.ilog10()))
            }
            IntegerFn::Ilog => {
                let message = "`ilog` needs a positive number, and a base of at least 2";
                self.check(integer().has_logarithm(y()), FaultKind::Panic, message)?;
                self.ilog(x.val, y())?
            }
            IntegerFn::CheckedIlog => {
                let some = |this: &mut Self| {
                    let logarithm = this.ilog(x.val, y())?;
                    Ok(this.some(logarithm))
                };
                self.branch(integer().has_logarithm(y()), some, |this| Ok(this.none()))?
            }

            IntegerFn::CountOnes => count(count_ones(integer().val)),
            IntegerFn::CountZeros => count(count_ones(!integer().val)),
            IntegerFn::LeadingZeros => integer().leading_zeros(),
            IntegerFn::LeadingOnes => integer().leading_ones(),
            IntegerFn::TrailingZeros => count(trailing_zeros(integer().val)),
            IntegerFn::TrailingOnes => count(trailing_zeros(!integer().val)),
            IntegerFn::RotateLeft => integer().rotate_left(y()),
            IntegerFn::RotateRight => integer().rotate_right(y()),
            IntegerFn::ReverseBits => x.with(reverse_bits(integer().val)),
            IntegerFn::SwapBytes | IntegerFn::ToBe => x.with(swap_bytes(integer().val)),
            IntegerFn::ToLe => x.with(integer().val),
            IntegerFn::ToLeBytes | IntegerFn::ToNeBytes => to_bytes(x, Endian::Little),
            IntegerFn::ToBeBytes => to_bytes(x, Endian::Big),
        })
    }

    pub(super) fn signed_method(
        &mut self,
        method: SignedFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let operands = self.scalar_operands(call)?;
        let x = operands[0];
        let y = || operands[1].val;
        let integer = || Integer::new(x);
        let mut arithmetic = |form, operation| self.arithmetic_method(form, x, operation);
        Ok(match method {
            SignedFn::Abs => arithmetic(Plain, Abs)?,
            SignedFn::WrappingAbs => arithmetic(Wrapping, Abs)?,
            SignedFn::CheckedAbs => arithmetic(Checked, Abs)?,
            SignedFn::OverflowingAbs => arithmetic(Overflowing, Abs)?,
            SignedFn::SaturatingAbs => arithmetic(Saturating, Abs)?,
            SignedFn::SaturatingNeg => arithmetic(Saturating, Neg)?,
            SignedFn::StrictAbs => arithmetic(Strict, Abs)?,
            SignedFn::UncheckedNeg => arithmetic(Wrapping, Neg)?,
            SignedFn::WrappingAddUnsigned => arithmetic(Wrapping, AddUnsigned(y()))?,
            SignedFn::CheckedAddUnsigned => arithmetic(Checked, AddUnsigned(y()))?,
            SignedFn::OverflowingAddUnsigned => arithmetic(Overflowing, AddUnsigned(y()))?,
            SignedFn::SaturatingAddUnsigned => arithmetic(Saturating, AddUnsigned(y()))?,
            SignedFn::StrictAddUnsigned => arithmetic(Strict, AddUnsigned(y()))?,
            SignedFn::WrappingSubUnsigned => arithmetic(Wrapping, SubUnsigned(y()))?,
            SignedFn::CheckedSubUnsigned => arithmetic(Checked, SubUnsigned(y()))?,
            SignedFn::OverflowingSubUnsigned => arithmetic(Overflowing, SubUnsigned(y()))?,
            SignedFn::SaturatingSubUnsigned => arithmetic(Saturating, SubUnsigned(y()))?,
            SignedFn::StrictSubUnsigned => arithmetic(Strict, SubUnsigned(y()))?,
            SignedFn::CheckedIsqrt => Value::option(!x.is_negative(), Some(integer().isqrt())),
            SignedFn::UnsignedAbs => {
                let magnitude = self.overflowing(Wrapping, x, Abs)?.wrapped;
                Value::scalar(self.result_scalar(call)?, magnitude)
            }
            SignedFn::Signum => integer().signum(),
            SignedFn::IsNegative => Value::bool(integer().x.is_negative()),
            SignedFn::IsPositive => Value::bool(integer().is_positive),
            SignedFn::CastUnsigned => self.cast(x, self.result_scalar(call)?).into(),
        })
    }

    pub(super) fn unsigned_method(
        &mut self,
        method: UnsignedFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let operands = self.scalar_operands(call)?;
        let x = operands[0];
        let y = || operands[1].val;
        let integer = || Integer::new(x);
        let mut arithmetic = |form, operation| self.arithmetic_method(form, x, operation);
        Ok(match method {
            UnsignedFn::WrappingAddSigned => arithmetic(Wrapping, AddSigned(y()))?,
            UnsignedFn::CheckedAddSigned => arithmetic(Checked, AddSigned(y()))?,
            UnsignedFn::OverflowingAddSigned => arithmetic(Overflowing, AddSigned(y()))?,
            UnsignedFn::SaturatingAddSigned => arithmetic(Saturating, AddSigned(y()))?,
            UnsignedFn::StrictAddSigned => arithmetic(Strict, AddSigned(y()))?,
            UnsignedFn::WrappingSubSigned => arithmetic(Wrapping, SubSigned(y()))?,
            UnsignedFn::CheckedSubSigned => arithmetic(Checked, SubSigned(y()))?,
            UnsignedFn::OverflowingSubSigned => arithmetic(Overflowing, SubSigned(y()))?,
            UnsignedFn::SaturatingSubSigned => arithmetic(Saturating, SubSigned(y()))?,
            UnsignedFn::StrictSubSigned => arithmetic(Strict, SubSigned(y()))?,
            UnsignedFn::CheckedSignedDiff => {
                let difference = x.val - y();
                let fits = difference.slt(0).eq(x.val.ult(y()));
                let ty = self.result_scalar(call)?;
                Value::option(fits, Some(Value::scalar(ty, difference)))
            }
            UnsignedFn::CarryingAdd => with_carry(x, BinaryOp::Add, y(), operands[2].val),
            UnsignedFn::BorrowingSub => with_carry(x, BinaryOp::Sub, y(), operands[2].val),
            UnsignedFn::CarryingMul | UnsignedFn::CarryingMulAdd => {
                wide_product(x, y(), &operands[2..])
            }
            UnsignedFn::CheckedNextMultipleOf => {
                let is_zero = y().eq(0);
                let remainder = x.val % is_zero.select(x.val.like(1), y());
                let missing = remainder.eq(0).select(remainder, y() - remainder);
                let next = self.overflowing(Checked, x, Add(missing))?;
                Value::option(!is_zero & !next.overflows, Some(x.with(next.wrapped)))
            }
            UnsignedFn::NextPowerOfTwo => arithmetic(Plain, NextPowerOfTwo)?,
            UnsignedFn::CheckedNextPowerOfTwo => arithmetic(Checked, NextPowerOfTwo)?,
            UnsignedFn::DivCeil => x.with(self.divide_rounding_up(integer(), y())?),
            UnsignedFn::NextMultipleOf => x.with(self.divide_rounding_up(integer(), y())? * y()),
            UnsignedFn::IsMultipleOf => integer().is_multiple_of(y()),
            UnsignedFn::IsPowerOfTwo => integer().is_power_of_two(),
            UnsignedFn::CastSigned => self.cast(x, self.result_scalar(call)?).into(),
        })
    }

    /// For a positive number, and a base of at least 2.
    fn ilog(&mut self, x: Val<'b>, base: Val<'b>) -> Flow<Value<'b>> {
        let rest = self.b.local(x);
        let divisions = self.b.local(self.b.u32(0));
        self.repeat(&mut |this, exit| {
            let so_far = count(divisions.get());
            this.when(rest.get().ult(base), |this| this.leave(exit, &so_far))?;
            rest.set(rest.get() / base);
            divisions.set(divisions.get() + 1);
            Ok(())
        })
    }

    fn divide_rounding_up(&mut self, dividend: Integer<'b>, divisor: Val<'b>) -> Flow<Val<'b>> {
        let division = self.divide(dividend.x, divisor)?;
        let is_exact = division.remainder.eq(0);
        Ok(division.quotient + is_exact.select(dividend.val.like(0), 1))
    }
}
