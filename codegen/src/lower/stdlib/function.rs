//! The functions of std that have no receiver.

use spirl_trace::{
    Type,
    stdlib::{AssociatedFn, FreeFn, IntegerFn, IteratorFn, OrderFn},
};

use super::convert::Endian;
use crate::lower::{
    Flow, Lowerer,
    place::Place,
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
            (From, _) => self.convert_value(call),
            (TryFrom, _) => self.try_convert(call),
            (FromF32 | FromF64, _) => self.convert_receiver(call),
            (FromLeBytes | FromNeBytes, &Type::Scalar(to)) => {
                self.join_bytes(argument, Endian::Little, to)
            }
            (FromBeBytes, &Type::Scalar(to)) => self.join_bytes(argument, Endian::Big, to),
            // Each of these is its own inverse.
            (FromLe, _) => self.integer_method(IntegerFn::ToLe, call),
            (FromBe, _) => self.integer_method(IntegerFn::ToBe, call),
            (FromBits, &Type::Scalar(to)) => {
                let bits = self.scalar_receiver(call)?.val;
                Ok(Value::scalar(to, bits.bits(ir_type(to))))
            }
            // A namesake, on some other type of std's.
            (Zeroed | FromLeBytes | FromNeBytes | FromBeBytes | FromBits, _) => {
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
        let as_method = |this: &mut Self| this.as_method_call(function.name(), arguments, output);
        match function {
            FreeFn::FromFn => self.array_from_fn(&arguments[0], output),
            FreeFn::Min => {
                let call = as_method(self)?;
                self.order_method(OrderFn::Min, &call)
            }
            FreeFn::Max => {
                let call = as_method(self)?;
                self.order_method(OrderFn::Max, &call)
            }
            FreeFn::Zip => {
                let call = as_method(self)?;
                self.iterator_method(IteratorFn::Zip, &call)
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
            FreeFn::Drop => Ok(Value::unit()),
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
