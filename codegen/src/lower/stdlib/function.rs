//! The functions of std that have no receiver.

use spirl_trace::{
    Type,
    stdlib::{AssociatedFn, FreeFn, IntegerFn, SaturatingFn, StdType, Takes},
};

use super::{
    convert::Endian,
    order::{
        Extreme::{Max, Min},
        Ranking::{By, ByKey, Natural},
    },
};
use crate::lower::{
    Flow, Lowerer,
    place::{Layer, Place},
    value::{Value, ir_type},
};

impl<'b> Lowerer<'b> {
    pub(super) fn associated_function(
        &mut self,
        function: AssociatedFn,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        use AssociatedFn::*;

        if function == Zeroed {
            return self.zeroed(output);
        }
        let call = &self.as_method_call(function.name(), arguments, output)?;
        let argument = &arguments[0];
        match (function, output) {
            (New, Type::Adt(range)) if range.std_type() == Some(StdType::RangeInclusive) => {
                let fields = [arguments, &[self.not_done()]].concat();
                Ok(self.construct(range, 0, fields))
            }
            (From, _) => self.convert_value(call),
            (TryFrom, _) => self.try_convert(call),
            (FromF32 | FromF64, _) => self.convert_receiver(call),
            (FromLeBytes | FromNeBytes, &Type::Scalar(to)) => {
                self.join_bytes(argument, Endian::Little, to)
            }
            (FromBeBytes, &Type::Scalar(to)) => self.join_bytes(argument, Endian::Big, to),
            // Each of these is its own inverse.
            (FromLe, Type::Adt(_)) => self.wrapper_method(SaturatingFn::ToLe, call),
            (FromBe, Type::Adt(_)) => self.wrapper_method(SaturatingFn::ToBe, call),
            (FromLe, _) => self.integer_method(IntegerFn::ToLe, call),
            (FromBe, _) => self.integer_method(IntegerFn::ToBe, call),
            (FromBits, &Type::Scalar(to)) => {
                let bits = self.scalar_receiver(call)?.val;
                Ok(Value::scalar(to, bits.bits(ir_type(to))))
            }
            // A namesake, on some other type of std's.
            (New | Zeroed | FromLeBytes | FromNeBytes | FromBeBytes | FromBits, _) => {
                self.unsupported_call(call)
            }
        }
    }

    pub(super) fn free_function(
        &mut self,
        function: FreeFn,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let mut extreme =
            |extreme, ranking| self.extreme_value(extreme, ranking, &arguments[0], &arguments[1]);
        match function {
            FreeFn::FromFn => self.array_from_fn(&arguments[0], output),
            FreeFn::Repeat => {
                let &Type::Array(_, len) = output else {
                    return self.broken("`repeat` to give an array");
                };
                self.limit_elements(len)?;
                self.require_derived_clone(&arguments[0])?;
                Ok(Value::Array(vec![arguments[0].clone(); len].into()))
            }
            FreeFn::FromRef => self.slice_of_one(&arguments[0], Takes::Shared),
            FreeFn::FromMut => self.slice_of_one(&arguments[0], Takes::Unique),

            FreeFn::Min => extreme(Min, Natural),
            FreeFn::Max => extreme(Max, Natural),
            FreeFn::MinBy => extreme(Min, By(&arguments[2])),
            FreeFn::MaxBy => extreme(Max, By(&arguments[2])),
            FreeFn::MinByKey => extreme(Min, ByKey(&arguments[2])),
            FreeFn::MaxByKey => extreme(Max, ByKey(&arguments[2])),

            // A hint promises nothing, and these are ignored.
            FreeFn::Identity | FreeFn::BlackBox => Ok(arguments[0].clone()),
            FreeFn::AssertUnchecked | FreeFn::ColdPath | FreeFn::SpinLoop => Ok(Value::unit()),
            FreeFn::UnreachableUnchecked => self.panic("`unreachable_unchecked` was reached"),
            FreeFn::SelectUnpredictable => {
                let condition = self.val(&arguments[0])?;
                self.choose(condition, &arguments[1], &arguments[2])
            }

            FreeFn::Swap => {
                let first = self.deref(&Place::frozen(arguments[0].clone()))?;
                let second = self.deref(&Place::frozen(arguments[1].clone()))?;
                self.swap_places(&first, &second)?;
                Ok(Value::unit())
            }
            FreeFn::Replace => {
                let place = self.deref(&Place::frozen(arguments[0].clone()))?;
                self.replace_value(&place, &arguments[1])
            }
            FreeFn::Take => {
                let place = self.deref(&Place::frozen(arguments[0].clone()))?;
                self.take_value(&place, output)
            }
            // No device type has a destructor.
            FreeFn::Drop | FreeFn::Forget => Ok(Value::unit()),
            FreeFn::Zeroed => self.zeroed(output),
            FreeFn::Transmute => self.transmute(&arguments[0], output),
            FreeFn::TransmuteCopy => {
                let source = self.copy_referent(arguments[0].clone())?;
                self.transmute(&source, output)
            }
            FreeFn::Cast => self.cast_bytes(&arguments[0], output),
            FreeFn::PodReadUnaligned => self.read_bytes(&arguments[0], output),
            FreeFn::Discriminant => {
                let value = self.deref(&Place::frozen(arguments[0].clone()))?;
                let index = match self.layer(&value) {
                    Layer::Enum(_) => self.tag(&value)?,
                    _ => self.b.u32(0),
                };
                self.decode(output, &mut |_| index)
            }
        }
    }

    fn array_from_fn(&mut self, closure: &Value<'b>, output: &Type) -> Flow<Value<'b>> {
        let &Type::Array(_, len) = output else {
            return self.broken("`from_fn` to give an array");
        };
        self.limit_elements(len)?;
        let closure = self.callee(closure)?;
        let mut elements = Vec::new();
        for index in 0..len as u64 {
            let index = Value::usize(self.b.u64(index));
            elements.push(self.invoke(&closure, vec![index])?);
        }
        Ok(Value::Array(elements.into()))
    }

    /// `mem::replace`.
    pub(super) fn replace_value(&mut self, place: &Place<'b>, new: &Value<'b>) -> Flow<Value<'b>> {
        let old = self.read(place)?;
        self.write(place, new)?;
        Ok(old)
    }

    /// `mem::swap`.
    pub(super) fn swap_places(&mut self, first: &Place<'b>, second: &Place<'b>) -> Flow<()> {
        let from_first = self.read(first)?;
        let from_second = self.replace_value(second, &from_first)?;
        self.write(first, &from_second)
    }
}
