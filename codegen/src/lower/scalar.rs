//! Rust's operators on scalars, from SPIR-V's, which leave the corner cases undefined.

use spirl_trace::{
    Portable, Scalar,
    stdlib::{BinaryOp, UnaryOp},
};

use super::{
    Flow, Lowerer,
    stdlib::Arithmetic,
    value::{Num, Value},
};
use crate::{
    FaultKind,
    build::Val,
    ir::{Binary, Component, Unary},
    workarounds::integers,
};

/// The two results of dividing integers, rounded towards zero.
pub struct Division<'b> {
    pub quotient: Val<'b>,
    pub remainder: Val<'b>,
}

impl<'b> Num<'b> {
    /// The width of its type.
    pub fn bits(self) -> u64 {
        self.val.ty().bits().into()
    }

    /// The highest bit, which is a signed type's least value.
    pub fn sign_bit(self) -> Val<'b> {
        self.val.like_integer(1 << (self.bits() - 1))
    }

    /// The least value of its type, which is an integer.
    pub fn least(self) -> Val<'b> {
        if self.ty.is_signed() {
            self.sign_bit()
        } else {
            self.val.like(0)
        }
    }

    /// The greatest value of its type, which is an integer.
    pub fn greatest(self) -> Val<'b> {
        !self.least()
    }

    /// `self < other` on integers.
    pub fn below(self, other: Val<'b>) -> Val<'b> {
        if self.ty.is_signed() {
            self.val.slt(other)
        } else {
            self.val.ult(other)
        }
    }

    pub fn is_negative(self) -> Val<'b> {
        self.below(self.val.like(0))
    }

    /// Whether this is `MIN / -1`.
    pub fn quotient_overflows(self, divisor: Val<'b>) -> Val<'b> {
        let is_signed = self.val.builder.bool(self.ty.is_signed());
        is_signed & divisor.eq(divisor.all_ones()) & self.val.eq(self.sign_bit())
    }

    /// Divides by a number that is not zero, and for which the quotient does not overflow.
    pub fn divide(self, divisor: Val<'b>) -> Division<'b> {
        if !self.ty.is_signed() {
            return Division {
                quotient: self.val / divisor,
                remainder: self.val % divisor,
            };
        }
        let quotient = self.val.binary(Binary::SDiv, divisor);
        Division {
            quotient,
            remainder: integers::signed_remainder(self.val, divisor, quotient),
        }
    }

    pub fn shift_left(self, amount: Val<'b>) -> Val<'b> {
        self.shift(Binary::Shl, amount)
    }

    pub fn shift_right(self, amount: Val<'b>) -> Val<'b> {
        if self.ty.is_signed() {
            self.shift(Binary::SShr, amount)
        } else {
            self.shift(Binary::UShr, amount)
        }
    }

    /// Shifts by an amount of any integer type, modulo the width.
    fn shift(self, op: Binary, amount: Val<'b>) -> Val<'b> {
        let amount = amount.resize(self.val.ty()) & (self.bits() - 1);
        self.val.binary(op, amount)
    }
}

/// The format of a float that is held in at most 32 bits.
pub fn component(scalar: Scalar) -> Component {
    match scalar {
        Scalar::F16 => Component::F16,
        Scalar::BF16 => Component::BF16,
        _ => Component::F32,
    }
}

impl<'b> Lowerer<'b> {
    pub fn check_divisor(&mut self, divisor: Val<'b>) -> Flow<()> {
        let is_zero = divisor.eq(0);
        self.check(!is_zero, FaultKind::DivisionByZero, "division by zero")
    }

    /// `/` and `%` on integers, with their faults.
    pub fn divide(&mut self, x: Num<'b>, divisor: Val<'b>) -> Flow<Division<'b>> {
        self.check_divisor(divisor)?;
        let overflows = x.quotient_overflows(divisor);
        self.check(!overflows, FaultKind::Overflow, "division overflow")?;
        Ok(x.divide(divisor))
    }

    /// An operator on a scalar, which may be behind references or in a wrapper such as `Wrapping`.
    pub fn unary_operator(&mut self, op: UnaryOp, operand: &Value<'b>) -> Flow<Value<'b>> {
        let operand = self.operand(operand)?;
        if operand.wrapper.is_some() {
            return self.wrapped_unary(op, &operand);
        }
        let x = operand.number;
        Ok(x.with(match op {
            UnaryOp::Not => !x.val,
            UnaryOp::Neg if x.ty.is_float() => x.val.unary(Unary::FNeg),
            UnaryOp::Neg if x.ty.is_half() => x.val ^ x.sign_bit(),
            UnaryOp::Neg => {
                self.check_overflow(x, Arithmetic::Neg)?;
                x.val.like(0) - x.val
            }
        }))
    }

    /// An operator on two scalars, which may be behind references or in wrappers.
    pub fn binary_operator(
        &mut self,
        op: BinaryOp,
        left: &Value<'b>,
        right: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let left = self.operand(left)?;
        let right = self.operand(right)?;
        if left.wrapper.is_some() || right.wrapper.is_some() {
            return self.wrapped_binary(op, &left, &right);
        }
        let x = left.number;
        let y = right.number;
        if x.ty.is_float() || x.ty.is_half() {
            Ok(self.float_operator(op, x, y)?.into())
        } else {
            Ok(x.with(self.integer_operator(op, x, y.val)?))
        }
    }

    /// `f16` and `bf16` are computed as `f32`, as they are in the `half` crate.
    fn float_operator(&mut self, op: BinaryOp, x: Num<'b>, y: Num<'b>) -> Flow<Num<'b>> {
        let wide = if x.ty.is_half() { Scalar::F32 } else { x.ty };
        let left = self.cast(x, wide);
        let right = self.cast(y, wide);
        let result = match op {
            BinaryOp::Add => left.val.binary(Binary::FAdd, right.val),
            BinaryOp::Sub => left.val.binary(Binary::FSub, right.val),
            BinaryOp::Mul => left.val.binary(Binary::FMul, right.val),
            BinaryOp::Div => left.val.binary(Binary::FDiv, right.val),
            BinaryOp::Rem => {
                let operands = vec![left.into(), right.into()];
                let remainder = self.call_portable(wide, Portable::Remainder, operands)?;
                self.val(&remainder)?
            }
            BinaryOp::BitAnd
            | BinaryOp::BitOr
            | BinaryOp::BitXor
            | BinaryOp::Shl
            | BinaryOp::Shr => {
                return self.broken("an operator that floats have");
            }
        };
        Ok(self.cast(left.holding(result), x.ty))
    }

    /// An operator on integers, or on `bool`s.
    fn integer_operator(&mut self, op: BinaryOp, x: Num<'b>, y: Val<'b>) -> Flow<Val<'b>> {
        Ok(match op {
            BinaryOp::Add => {
                self.check_overflow(x, Arithmetic::Add(y))?;
                x.val + y
            }
            BinaryOp::Sub => {
                self.check_overflow(x, Arithmetic::Sub(y))?;
                x.val - y
            }
            BinaryOp::Mul => {
                self.check_overflow(x, Arithmetic::Mul(y))?;
                x.val * y
            }
            BinaryOp::Shl => {
                self.check_overflow(x, Arithmetic::Shl(y))?;
                x.shift_left(y)
            }
            BinaryOp::Shr => {
                self.check_overflow(x, Arithmetic::Shr(y))?;
                x.shift_right(y)
            }
            BinaryOp::Div => self.divide(x, y)?.quotient,
            BinaryOp::Rem => self.divide(x, y)?.remainder,
            BinaryOp::BitAnd => x.val & y,
            BinaryOp::BitOr => x.val | y,
            BinaryOp::BitXor => x.val ^ y,
        })
    }
}
