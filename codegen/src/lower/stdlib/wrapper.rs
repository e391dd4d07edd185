//! `Wrapping`, `Saturating` and `NonZero`, each a struct round one integer.
//!
//! An operation takes the integers out of its operands, does what an integer would, and wraps
//! whichever parts of the result its type says.

use std::sync::Arc;

use spirl_trace::{
    Adt, Type,
    stdlib::{
        BinaryOp, IntegerFn, NonZeroFn, NonZeroOfFn, SaturatingFn, SignedFn, SignedNonZeroFn,
        SignedSaturatingFn, StdFn, StdType, UnaryOp, UnsignedFn, UnsignedNonZeroFn,
        UnsignedSaturatingFn, WrappingFn,
    },
};

use super::{Arithmetic, MethodCall, OnOverflow};
use crate::{
    ir::Binary,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, Num, SOME, Value},
    },
};

/// Which of the three a type is, if it is one.
fn wrapper(adt: &Adt) -> Option<StdType> {
    adt.std_type().filter(|it| it.wraps_number())
}

/// The type inside a wrapper. Any other type is returned as it is.
pub fn unwrapped(ty: &Type) -> &Type {
    match ty {
        Type::Adt(adt) if wrapper(adt).is_some() => &adt.variants[0].fields[0].ty,
        _ => ty,
    }
}

/// The first number in a type such as `Option<NonZero<u32>>` or `(NonZero<i8>, bool)`.
fn first_number(ty: &Type) -> &Type {
    let Type::Adt(adt) = ty else { return ty };
    let mut fields = adt.variants.iter().flat_map(|variant| &variant.fields);
    fields.next().map_or(ty, |field| first_number(&field.ty))
}

/// The methods of wrappers, each of which is some method of the integer inside.
pub trait OfWrapper {
    /// That method. `None` stands for the integer itself.
    fn of_integer(self) -> Option<StdFn>;
}

impl OfWrapper for WrappingFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::ReverseBits => StdFn::Integer(IntegerFn::ReverseBits),
        })
    }
}

impl OfWrapper for SaturatingFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::Pow => StdFn::Integer(IntegerFn::SaturatingPow),
            Self::CountOnes => StdFn::Integer(IntegerFn::CountOnes),
            Self::CountZeros => StdFn::Integer(IntegerFn::CountZeros),
            Self::LeadingZeros => StdFn::Integer(IntegerFn::LeadingZeros),
            Self::TrailingZeros => StdFn::Integer(IntegerFn::TrailingZeros),
            Self::RotateLeft => StdFn::Integer(IntegerFn::RotateLeft),
            Self::RotateRight => StdFn::Integer(IntegerFn::RotateRight),
            Self::ReverseBits => StdFn::Integer(IntegerFn::ReverseBits),
            Self::SwapBytes => StdFn::Integer(IntegerFn::SwapBytes),
            Self::ToBe => StdFn::Integer(IntegerFn::ToBe),
            Self::ToLe => StdFn::Integer(IntegerFn::ToLe),
        })
    }
}

impl OfWrapper for SignedSaturatingFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::Abs => StdFn::Signed(SignedFn::SaturatingAbs),
            Self::Signum => StdFn::Signed(SignedFn::Signum),
            Self::IsNegative => StdFn::Signed(SignedFn::IsNegative),
            Self::IsPositive => StdFn::Signed(SignedFn::IsPositive),
        })
    }
}

impl OfWrapper for UnsignedSaturatingFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::IsPowerOfTwo => StdFn::Unsigned(UnsignedFn::IsPowerOfTwo),
        })
    }
}

impl OfWrapper for NonZeroFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::Get => return None,
            Self::CountOnes => StdFn::Integer(IntegerFn::CountOnes),
            Self::LeadingZeros => StdFn::Integer(IntegerFn::LeadingZeros),
            Self::TrailingZeros => StdFn::Integer(IntegerFn::TrailingZeros),
            Self::CheckedMul => StdFn::Integer(IntegerFn::CheckedMul),
            Self::SaturatingMul => StdFn::Integer(IntegerFn::SaturatingMul),
            Self::CheckedPow => StdFn::Integer(IntegerFn::CheckedPow),
            Self::SaturatingPow => StdFn::Integer(IntegerFn::SaturatingPow),
        })
    }
}

impl OfWrapper for SignedNonZeroFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::Abs => StdFn::Signed(SignedFn::Abs),
            Self::UnsignedAbs => StdFn::Signed(SignedFn::UnsignedAbs),
            Self::WrappingAbs => StdFn::Signed(SignedFn::WrappingAbs),
            Self::CheckedAbs => StdFn::Signed(SignedFn::CheckedAbs),
            Self::OverflowingAbs => StdFn::Signed(SignedFn::OverflowingAbs),
            Self::SaturatingAbs => StdFn::Signed(SignedFn::SaturatingAbs),
            Self::WrappingNeg => StdFn::Integer(IntegerFn::WrappingNeg),
            Self::CheckedNeg => StdFn::Integer(IntegerFn::CheckedNeg),
            Self::OverflowingNeg => StdFn::Integer(IntegerFn::OverflowingNeg),
            Self::SaturatingNeg => StdFn::Signed(SignedFn::SaturatingNeg),
            Self::IsNegative => StdFn::Signed(SignedFn::IsNegative),
            Self::IsPositive => StdFn::Signed(SignedFn::IsPositive),
            Self::CastUnsigned => StdFn::Signed(SignedFn::CastUnsigned),
        })
    }
}

impl OfWrapper for UnsignedNonZeroFn {
    fn of_integer(self) -> Option<StdFn> {
        Some(match self {
            Self::CheckedAdd => StdFn::Integer(IntegerFn::CheckedAdd),
            Self::SaturatingAdd => StdFn::Integer(IntegerFn::SaturatingAdd),
            Self::Midpoint => StdFn::Integer(IntegerFn::Midpoint),
            Self::Isqrt => StdFn::Integer(IntegerFn::Isqrt),
            Self::Ilog2 => StdFn::Integer(IntegerFn::Ilog2),
            Self::Ilog10 => StdFn::Integer(IntegerFn::Ilog10),
            Self::DivCeil => StdFn::Unsigned(UnsignedFn::DivCeil),
            Self::IsPowerOfTwo => StdFn::Unsigned(UnsignedFn::IsPowerOfTwo),
            Self::CheckedNextPowerOfTwo => StdFn::Unsigned(UnsignedFn::CheckedNextPowerOfTwo),
            Self::CastSigned => StdFn::Unsigned(UnsignedFn::CastSigned),
        })
    }
}

/// An operand of an operator.
pub struct Operand<'b> {
    pub number: Num<'b>,
    /// The type round the number, if it has one.
    pub wrapper: Option<Arc<Adt>>,
}

impl Operand<'_> {
    /// What its wrapper does with an overflow. `None` is what a plain integer does.
    fn on_overflow(&self) -> Option<OnOverflow> {
        match self.wrapper.as_ref()?.std_type()? {
            StdType::Wrapping => Some(OnOverflow::Wrapping),
            StdType::Saturating => Some(OnOverflow::Saturating),
            _ => None,
        }
    }
}

impl<'b> Lowerer<'b> {
    /// The number in a value, behind any references and inside any wrapper.
    pub(in crate::lower) fn operand(&mut self, value: &Value<'b>) -> Flow<Operand<'b>> {
        let (number, wrapper) = match self.peel_value(value.clone())? {
            Value::Record(Kind::Adt(adt, _), fields) if wrapper(&adt).is_some() => {
                (fields[0].clone(), Some(adt))
            }
            plain => (plain, None),
        };
        let number = self.num(&number)?;
        Ok(Operand { number, wrapper })
    }

    /// Like [`Lowerer::operand`], for the number alone.
    pub(super) fn number_in(&mut self, place: &Place<'b>) -> Flow<Num<'b>> {
        let value = self.read(place)?;
        Ok(self.operand(&value)?.number)
    }

    /// Whether a place, which holds no reference, holds a wrapper.
    pub(super) fn is_wrapper(&self, place: &Place<'b>) -> bool {
        matches!(self.layer(place), Layer::Record(Kind::Adt(adt, _), _) if wrapper(&adt).is_some())
    }

    /// Wraps the numbers in a value that are wrappers in `ty`.
    pub(super) fn wrap_as(&mut self, value: Value<'b>, ty: &Type) -> Flow<Value<'b>> {
        let Type::Adt(adt) = ty else { return Ok(value) };
        match value {
            Value::Scalar(_) => Ok(self.construct(adt, 0, vec![value])),
            Value::Record(_, parts) => {
                let pairs = parts.iter().zip(&adt.variants[0].fields);
                let parts = pairs.map(|(part, field)| self.wrap_as(part.clone(), &field.ty));
                Ok(Value::tuple(parts.collect::<Flow<Vec<_>>>()?))
            }
            option => {
                let contents = &adt.variants[SOME].fields[0].ty;
                self.map_option(&Place::frozen(option), |this, it| {
                    this.wrap_as(it, contents)
                })
            }
        }
    }

    pub(super) fn wrapper_method(
        &mut self,
        method: impl OfWrapper,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let number = self.number_in(&call.referent)?.into();
        let Some(method) = method.of_integer() else {
            return Ok(number);
        };
        let mut arguments = Vec::new();
        for argument in call.arguments {
            arguments.push(self.operand(argument)?.number.into());
        }
        // A method of an integer asks its result's type only for that of the number in it.
        let output = first_number(call.output);
        let result = self.call_std_method(method, Place::frozen(number), &arguments, output)?;
        self.wrap_as(result, call.output)
    }

    pub(super) fn non_zero_of(
        &mut self,
        function: NonZeroOfFn,
        number: &Value<'b>,
        output: &Type,
    ) -> Flow<Value<'b>> {
        let number = self.num(number)?;
        let result = match function {
            NonZeroOfFn::New => Value::option(!number.val.eq(0), Some(number.into())),
            NonZeroOfFn::NewUnchecked => number.into(),
        };
        self.wrap_as(result, output)
    }

    /// `-x` or `!x`, where `x` has a wrapper.
    pub(in crate::lower) fn wrapped_unary(
        &mut self,
        op: UnaryOp,
        x: &Operand<'b>,
    ) -> Flow<Value<'b>> {
        let result = match (op, x.on_overflow()) {
            (UnaryOp::Neg, Some(form)) => {
                self.arithmetic_method(form, x.number, Arithmetic::Neg)?
            }
            _ => self.unary_operator(op, &x.number.into())?,
        };
        Ok(self.rewrap(result, x.wrapper.as_ref()))
    }

    /// An operator of which at least one operand has a wrapper.
    pub(in crate::lower) fn wrapped_binary(
        &mut self,
        op: BinaryOp,
        left: &Operand<'b>,
        right: &Operand<'b>,
    ) -> Flow<Value<'b>> {
        let x = left.number;
        let y = right.number.val;
        if left.wrapper.is_none() && op != BinaryOp::BitOr {
            // It divides by a `NonZero`, which needs no check. After a fault an invocation may go
            // on with any value, so the divisor is kept from zero all the same.
            let divisor = y.binary(Binary::UMax, 1);
            let division = x.divide(divisor);
            return Ok(x.with(match op {
                BinaryOp::Div => division.quotient,
                _ => division.remainder,
            }));
        }
        let form = left.on_overflow();
        let operation = match op {
            BinaryOp::Add => Some(Arithmetic::Add(y)),
            BinaryOp::Sub => Some(Arithmetic::Sub(y)),
            BinaryOp::Mul => Some(Arithmetic::Mul(y)),
            BinaryOp::Div => Some(Arithmetic::Div(y)),
            // `Saturating` has the plain `%`, which faults on `MIN % -1`.
            BinaryOp::Rem if form == Some(OnOverflow::Saturating) => None,
            BinaryOp::Rem => Some(Arithmetic::Rem(y)),
            BinaryOp::Shl => Some(Arithmetic::Shl(y)),
            BinaryOp::Shr => Some(Arithmetic::Shr(y)),
            BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => None,
        };
        let result = match form.zip(operation) {
            Some((form, operation)) => self.arithmetic_method(form, x, operation)?,
            None => self.binary_operator(op, &x.into(), &right.number.into())?,
        };
        Ok(self.rewrap(result, left.wrapper.as_ref().or(right.wrapper.as_ref())))
    }

    fn rewrap(&self, number: Value<'b>, wrapper: Option<&Arc<Adt>>) -> Value<'b> {
        match wrapper {
            Some(adt) => self.construct(adt, 0, vec![number]),
            None => number,
        }
    }
}
