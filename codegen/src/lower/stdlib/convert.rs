//! `clone`, `From`, `TryFrom`, and the conversions between scalars and their bytes.

use spirl_trace::{
    Scalar, Type,
    stdlib::{ConvertFn, Derive, StdType},
};

use super::{MethodCall, wrapper::unwrapped};
use crate::{
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, Num, Value, ir_type},
    },
};

/// The order of a number's bytes. Every device is little-endian.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

/// `to_le_bytes` or `to_be_bytes`.
pub fn to_bytes(x: Num<'_>, endian: Endian) -> Value<'_> {
    let raw = x.val.to_raw();
    let byte = |start| Value::scalar(Scalar::U8, raw.bytes(start, 1));
    let mut bytes: Vec<_> = (0..x.ty.bytes()).map(byte).collect();
    if endian == Endian::Big {
        bytes.reverse();
    }
    Value::Array(bytes.into())
}

impl<'b> Lowerer<'b> {
    pub(super) fn convert_method(
        &mut self,
        method: ConvertFn,
        receiver: Place<'b>,
        output: &Type,
    ) -> Flow<Value<'b>> {
        match method {
            ConvertFn::Clone => {
                let copy = self.adjust(receiver, output)?;
                self.require_derived_clone(&copy)?;
                Ok(copy)
            }
            ConvertFn::Into => {
                let call = self.method_call_on(method.name(), receiver, &[], output)?;
                self.convert_value(&call)
            }
            ConvertFn::TryInto => {
                let call = self.method_call_on(method.name(), receiver, &[], output)?;
                self.try_convert(&call)
            }
        }
    }

    /// std's impls of `From`: between numbers, between tuples and arrays, and into an `Option`.
    pub(super) fn convert_value(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        if let (true, &Type::Scalar(to)) = (self.is_wrapper(&call.referent), unwrapped(call.output))
        {
            let x = self.number_in(&call.referent)?;
            return self.wrap_as(self.cast(x, to).into(), call.output);
        }
        let (std_type, is_tuple) = match call.output {
            Type::Scalar(_) => return self.convert_receiver(call),
            Type::Adt(adt) => (adt.std_type(), adt.name.is_empty()),
            _ => (None, false),
        };
        let value = self.read(&call.receiver)?;
        match (&value, call.output) {
            (Value::Record(_, parts) | Value::Array(parts), Type::Array(..)) => {
                Ok(Value::Array(parts.clone()))
            }
            (Value::Record(_, parts) | Value::Array(parts), _) if is_tuple => {
                Ok(Value::tuple(parts.clone()))
            }
            // An `Option` could be the result itself, or its contents, or what it borrows from.
            _ if std_type == Some(StdType::Option)
                && !matches!(self.layer(&call.referent), Layer::Enum(_)) =>
            {
                Ok(self.some(value))
            }
            _ => self.unsupported_call(call),
        }
    }

    /// std's impls of `TryFrom`: between numbers, and from a slice to an array or to a reference to
    /// one.
    pub(super) fn try_convert(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let Type::Adt(result) = call.output else {
            return self.broken("a conversion that gives a `Result`");
        };
        let [wanted, Type::Adt(error)] = [0, 1].map(|side| &result.variants[side].fields[0].ty)
        else {
            return self.unsupported_call(call);
        };
        let success = |this: &mut Self, value| Ok(this.construct(result, 0, vec![value]));
        let failure = |this: &mut Self| {
            let error = this.construct(error, 0, Vec::new());
            Ok(this.construct(result, 1, vec![error]))
        };
        let layer = self.layer(&call.referent);
        let is_number = matches!(layer, Layer::Leaf) || self.is_wrapper(&call.referent);
        if let (true, &Type::Scalar(to)) = (is_number, unwrapped(wanted)) {
            let x = self.number_in(&call.referent)?;
            let (converted, mut fits) = self.convert_exactly(x, to);
            if matches!(wanted, Type::Adt(adt) if adt.std_type() == Some(StdType::NonZero)) {
                fits = fits & !converted.val.eq(0);
            }
            let converted = self.wrap_as(converted.into(), wanted)?;
            return self.branch(fits, |this| success(this, converted), failure);
        }
        match (layer, wanted.peeled()) {
            (Layer::Sequence, Type::Array(_, count)) => {
                let (elements, len) = self.sequence(&call.referent)?;
                let array = elements.with_len(self.b.u64(count as u64));
                let view = |this: &mut Self| {
                    let value = this.adjust(array, wanted)?;
                    success(this, value)
                };
                self.branch(len.eq(count as u64), view, failure)
            }
            _ => self.unsupported_call(call),
        }
    }

    /// A scalar as another type, and whether that type can hold it.
    fn convert_exactly(&self, x: Num<'b>, to: Scalar) -> (Num<'b>, Val<'b>) {
        if x.ty.is_int() && to == Scalar::Bool {
            let val = x.val.eq(1);
            return (Num { ty: to, val }, x.val.ult(2));
        }
        let converted = self.cast(x, to);
        if !x.ty.is_int() || !to.is_int() {
            // These have only the `TryFrom` that comes from a `From`.
            return (converted, self.b.bool(true));
        }
        let comes_back = self.cast(converted, x.ty).val.eq(x.val);
        let keeps_sign = converted.is_negative().eq(x.is_negative());
        (converted, comes_back & keeps_sign)
    }

    /// Casts a scalar receiver to the type of the result. Every `From` between scalars is lossless,
    /// and so means what `as` does.
    pub(super) fn convert_receiver(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let x = self.scalar_receiver(call)?;
        let &Type::Scalar(to) = call.output else {
            return self.unsupported_call(call);
        };
        Ok(self.cast(x, to).into())
    }

    /// `from_le_bytes` or `from_be_bytes`.
    pub(super) fn join_bytes(
        &mut self,
        bytes: &Value<'b>,
        endian: Endian,
        to: Scalar,
    ) -> Flow<Value<'b>> {
        let Value::Array(bytes) = bytes else {
            return self.broken("an array of bytes");
        };
        let mut bytes = bytes.to_vec();
        if endian == Endian::Big {
            bytes.reverse();
        }
        let raw = self.pack(&bytes)?[0];
        Ok(Value::scalar(to, raw.bits(ir_type(to))))
    }

    /// `*reference`, as `copied` gives it.
    pub(super) fn copy_referent(&mut self, reference: Value<'b>) -> Flow<Value<'b>> {
        let referent = self.deref(&Place::frozen(reference))?;
        self.read(&referent)
    }

    /// `reference.clone()`, as `cloned` gives it.
    pub(super) fn clone_referent(&mut self, reference: Value<'b>) -> Flow<Value<'b>> {
        let copy = self.copy_referent(reference)?;
        self.require_derived_clone(&copy)?;
        Ok(copy)
    }

    /// Refuses a value whose `clone` might do more than copy it.
    pub(super) fn require_derived_clone(&self, value: &Value<'b>) -> Flow<()> {
        if let Value::Record(Kind::Adt(adt, _), _) | Value::Enum(adt, ..) = value {
            self.require_derive(adt, Derive::Clone)?;
        }
        match value {
            Value::Record(_, parts) | Value::Array(parts) => {
                for part in parts.iter() {
                    self.require_derived_clone(part)?;
                }
            }
            Value::Enum(_, _, variants) => {
                for variant in variants.iter().flatten() {
                    self.require_derived_clone(variant)?;
                }
            }
            Value::Scalar(_) | Value::Raw(_) | Value::Ref(_) => {}
        }
        Ok(())
    }
}
