//! Rust's operators and casts on scalars, from SPIR-V's, which leave the corner cases undefined.

use spirl_trace::{Adt, Scalar};

use super::{
    Flow, Lowerer,
    value::{Num, Value, ir_type},
};
use crate::{
    FaultKind,
    build::Val,
    ir::{Binary, Compare, Component, Convert, Type, Unary},
};

impl<'b> Num<'b> {
    pub fn bits(self) -> u64 {
        self.val.ty().bits().into()
    }

    /// The highest bit, which is a signed type's least value.
    pub fn sign_bit(self) -> Val<'b> {
        self.val.like(1 << (self.bits() - 1))
    }

    pub fn least(self) -> Val<'b> {
        if self.ty.is_signed() {
            self.sign_bit()
        } else {
            self.val.like(0)
        }
    }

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

    /// Whether dividing by `divisor` overflows.
    pub fn quotient_overflows(self, divisor: Val<'b>) -> Val<'b> {
        self.val.builder.bool(self.ty.is_signed())
            & divisor.eq(u64::MAX)
            & self.val.eq(self.sign_bit())
    }

    /// The quotient and the remainder, for a divisor that is safe.
    pub fn divide(self, divisor: Val<'b>) -> (Val<'b>, Val<'b>) {
        if !self.ty.is_signed() {
            return (self.val / divisor, self.val % divisor);
        }
        let quotient = self.val.binary(Binary::SDiv, divisor);
        (quotient, self.val - quotient * divisor)
    }

    /// Shifts by an amount of any integer type, modulo the width.
    pub fn shift(self, is_left: bool, amount: Val<'b>) -> Val<'b> {
        let op = if is_left {
            Binary::Shl
        } else if self.ty.is_signed() {
            Binary::SShr
        } else {
            Binary::UShr
        };
        self.val
            .binary(op, amount.resize(self.val.ty()) & (self.bits() - 1))
    }
}

pub fn component(scalar: Scalar) -> Component {
    match scalar {
        Scalar::F16 => Component::F16,
        Scalar::BF16 => Component::BF16,
        _ => Component::F32,
    }
}

impl<'b> Lowerer<'b> {
    pub fn check_divisor(&mut self, divisor: Val<'b>) -> Flow<()> {
        self.check(
            !divisor.eq(0),
            FaultKind::DivisionByZero,
            "division by zero",
        )
    }

    /// The quotient and the remainder of `/` and `%`.
    pub fn divide(&mut self, x: Num<'b>, divisor: Val<'b>) -> Flow<(Val<'b>, Val<'b>)> {
        self.check_divisor(divisor)?;
        self.check(
            !x.quotient_overflows(divisor),
            FaultKind::Overflow,
            "division overflow",
        )?;
        Ok(x.divide(divisor))
    }

    pub fn operator(&mut self, name: &str, operands: &[Value<'b>]) -> Flow<Value<'b>> {
        let x = self.num(&operands[0])?;
        let y = operands.get(1).map(|y| self.num(y)).transpose()?;
        self.check_overflow(name, x, y.map(|y| y.val))?;
        let Some(y) = y else {
            return Ok(x.with(match name {
                "not" => !x.val,
                _ if x.ty.is_float() => x.val.unary(Unary::FNeg),
                _ if x.ty.is_half() => x.val ^ x.sign_bit(),
                _ => x.val.like(0) - x.val,
            }));
        };
        if x.ty.is_float() || x.ty.is_half() {
            let wide = if x.ty.is_half() { Scalar::F32 } else { x.ty };
            let a = self.cast(x, wide);
            let c = self.cast(y, wide);
            let result = match name {
                "add" => a.val.binary(Binary::FAdd, c.val),
                "sub" => a.val.binary(Binary::FSub, c.val),
                "mul" => a.val.binary(Binary::FMul, c.val),
                "div" => a.val.binary(Binary::FDiv, c.val),
                _ => self
                    .portable(wide.name(), name, vec![a.into(), c.into()])
                    .and_then(|result| self.val(&result))?,
            };
            return Ok(self
                .cast(
                    Num {
                        ty: wide,
                        val: result,
                    },
                    x.ty,
                )
                .into());
        }
        Ok(x.with(match name {
            "add" => x.val + y.val,
            "sub" => x.val - y.val,
            "mul" => x.val * y.val,
            "div" => self.divide(x, y.val)?.0,
            "rem" => self.divide(x, y.val)?.1,
            "bitand" => x.val & y.val,
            "bitor" => x.val | y.val,
            "bitxor" => x.val ^ y.val,
            _ => x.shift(name == "shl", y.val),
        }))
    }

    /// `x as to`, and the conversions of `f16` and `bf16`. Each rounds once.
    pub fn cast(&self, x: Num<'b>, to: Scalar) -> Num<'b> {
        let from = x.ty;
        let ty = ir_type(to);
        let extend = |ty: Type| match from.is_signed() && ty.bits() > x.val.ty().bits() {
            true => x.val.convert(Convert::Signed, ty),
            false => x.val.resize(ty),
        };
        let val = match () {
            _ if from == to => x.val,
            _ if from.is_half() => {
                self.cast(
                    Num {
                        ty: Scalar::F32,
                        val: self.widen(x),
                    },
                    to,
                )
                .val
            }
            // An integer that an `f32` cannot hold is far past the largest `f16`.
            _ if to == Scalar::F16 && from.is_int() => {
                self.narrow(self.cast(x, Scalar::F32).val, to)
            }
            _ if to.is_half() => self.narrow(self.shorten(x), to),
            _ if from == Scalar::Bool => {
                self.cast(
                    Num {
                        ty: Scalar::U32,
                        val: x.val.select(self.b.u32(1), 0),
                    },
                    to,
                )
                .val
            }
            _ if from.is_float() && to.is_float() => x.val.convert(Convert::Float, ty),
            _ if from.is_float() => self.saturate(x.val, to),
            _ if to.is_float() => {
                let wide = extend(if from.bytes() == 8 {
                    Type::I64
                } else {
                    Type::I32
                });
                wide.convert(
                    if from.is_signed() {
                        Convert::FromSigned
                    } else {
                        Convert::FromUnsigned
                    },
                    ty,
                )
            }
            _ => extend(ty),
        };
        Num { ty: to, val }
    }

    /// A number as an `f32` that rounds to `f16`, `bf16` or `tf32` as the number itself would.
    pub fn shorten(&self, x: Num<'b>) -> Val<'b> {
        match x.ty {
            Scalar::F64 => x.val.shorten_float(),
            ty if ty.is_int() => {
                self.cast(
                    Num {
                        ty,
                        val: x.val.shorten_integer(ty.is_signed()),
                    },
                    Scalar::F32,
                )
                .val
            }
            _ => self.cast(x, Scalar::F32).val,
        }
    }

    /// A float as an integer. The bounds are compared as powers of two, which a float holds
    /// exactly.
    fn saturate(&self, x: Val<'b>, to: Scalar) -> Val<'b> {
        let ty = ir_type(to);
        let is_signed = to.is_signed();
        let limit = 2f64.powi(ty.bits() as i32 - i32::from(is_signed));
        let wide = if to.bytes() == 8 {
            Type::I64
        } else {
            Type::I32
        };
        let [least, limit] =
            [if is_signed { -limit } else { 0.0 }, limit].map(|bound| x.like_float(bound));
        // Converting what does not fit is undefined behaviour, even if the result is not used. NaN
        // fails every test.
        let below = x.compare(Compare::FLt, limit).select(x, x.like_float(0.0));
        let safe = x.compare(Compare::FLe, least).select(least, below);
        let val = safe
            .convert(
                if is_signed {
                    Convert::ToSigned
                } else {
                    Convert::ToUnsigned
                },
                wide,
            )
            .resize(ty);
        limit
            .compare(Compare::FLe, x)
            .select(Num { ty: to, val }.greatest(), val)
    }

    pub fn discriminant(&self, adt: &Adt, tag: Val<'b>, to: Scalar) -> Num<'b> {
        let is_irregular =
            |&(variant, index): &(&spirl_trace::Variant, u64)| variant.discriminant != index.into();
        let irregular = adt.variants.iter().zip(0..).filter(is_irregular);
        let val = irregular.fold(tag.resize(ir_type(to)), |others, (variant, index)| {
            tag.eq(index)
                .select(others.like(variant.discriminant as u64), others)
        });
        Num { ty: to, val }
    }
}
