//! `clone`, `into`, and the conversions between scalars and their bytes.

use spirl_trace::{
    Scalar, Type,
    stdlib::{ConvertFn, Derive},
};

use super::MethodCall;
use crate::lower::{
    Flow, Lowerer,
    place::Place,
    value::{Kind, Num, Value, ir_type},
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
                self.convert_receiver(&call)
            }
        }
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
