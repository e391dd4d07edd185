//! The methods of `Result`. Most come in pairs, such as `map` and `map_err`, which differ only in
//! the variant that they are about.

use std::sync::Arc;

use spirl_trace::{Adt, Type, stdlib::ResultFn};

use super::MethodCall;
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, Value},
    },
};

/// The variants of `Result`, in the order of their declaration.
#[derive(Clone, Copy, Debug)]
enum Side {
    Ok,
    Err,
}

impl Side {
    fn other(self) -> Self {
        match self {
            Self::Ok => Self::Err,
            Self::Err => Self::Ok,
        }
    }
}

impl<'b> Value<'b> {
    /// `if is_ok { Ok(ok) } else { Err(err) }`
    pub fn result(adt: &Arc<Adt>, is_ok: Val<'b>, ok: Self, err: Self) -> Self {
        let record = |side: Side, field| {
            let kind = Kind::Adt(adt.clone(), side as usize);
            Some(Self::Record(kind, [field].into()))
        };
        let tag = is_ok.select(is_ok.builder.u32(Side::Ok as u32), Side::Err as u64);
        let variants = [record(Side::Ok, ok), record(Side::Err, err)];
        Self::Enum(adt.clone(), tag, variants.into())
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn result_method(
        &mut self,
        method: ResultFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let result = &call.referent;
        if !matches!(self.layer(result), Layer::Enum(_)) {
            return self.mismatch("a `Result`");
        }
        let unwrap_ok = |this: &mut Self| this.result_contents(result, Side::Ok);
        match method {
            ResultFn::IsOk => Ok(Value::bool(self.result_is(result, Side::Ok)?)),
            ResultFn::IsErr => Ok(Value::bool(self.result_is(result, Side::Err)?)),
            ResultFn::IsOkAnd => self.result_is_and(call, Side::Ok),
            ResultFn::IsErrAnd => self.result_is_and(call, Side::Err),
            ResultFn::Ok => self.result_as_option(result, Side::Ok),
            ResultFn::Err => self.result_as_option(result, Side::Err),
            ResultFn::Unwrap | ResultFn::Expect => self.unwrap_result(call, Side::Ok),
            ResultFn::UnwrapErr => self.unwrap_result(call, Side::Err),
            ResultFn::Map => self.map_result(call, Side::Ok),
            ResultFn::MapErr => self.map_result(call, Side::Err),
            ResultFn::UnwrapOr => {
                let is_ok = self.result_is(result, Side::Ok)?;
                self.branch(is_ok, unwrap_ok, |_| Ok(call.arguments[0].clone()))
            }
            ResultFn::UnwrapOrElse => {
                let is_ok = self.result_is(result, Side::Ok)?;
                self.branch(is_ok, unwrap_ok, |this| {
                    this.apply_to_result(call, Side::Err)
                })
            }
            ResultFn::AndThen => {
                let is_ok = self.result_is(result, Side::Ok)?;
                self.branch(
                    is_ok,
                    |this| this.apply_to_result(call, Side::Ok),
                    |this| this.pass_result_on(call, Side::Err),
                )
            }
        }
    }

    /// Whether a `Result` holds this variant. That is a constant if it can hold only one.
    fn result_is(&mut self, result: &Place<'b>, side: Side) -> Flow<Val<'b>> {
        let may_hold = self.variant(result, side as usize).is_some();
        let may_hold_other = self.variant(result, side.other() as usize).is_some();
        if may_hold && may_hold_other {
            Ok(self.tag(result)?.eq(side as u64))
        } else {
            Ok(self.b.bool(may_hold))
        }
    }

    /// The contents of a `Result` that is known to hold this variant.
    fn result_contents(&mut self, result: &Place<'b>, side: Side) -> Flow<Value<'b>> {
        let Some(fields) = self.variant(result, side as usize) else {
            return self.panic("an empty `Result` was opened");
        };
        let field = self.field(&fields, 0)?;
        self.read(&field)
    }

    /// Calls the method's closure on the contents.
    fn apply_to_result(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let closure = self.callee(&call.arguments[0])?;
        let contents = self.result_contents(&call.referent, side)?;
        self.invoke(&closure, vec![contents])
    }

    /// A `Result` of the type that the method gives.
    fn new_result(
        &self,
        call: &MethodCall<'_, 'b>,
        side: Side,
        contents: Value<'b>,
    ) -> Flow<Value<'b>> {
        let Type::Adt(adt) = call.output else {
            return self.broken("a method that gives a `Result`");
        };
        Ok(self.construct(adt, side as usize, vec![contents]))
    }

    /// Moves the contents, unchanged, into a `Result` of the type that the method gives.
    fn pass_result_on(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let contents = self.result_contents(&call.referent, side)?;
        self.new_result(call, side, contents)
    }

    fn result_is_and(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let holds = self.result_is(&call.referent, side)?;
        self.branch(
            holds,
            |this| this.apply_to_result(call, side),
            |this| Ok(Value::bool(this.b.bool(false))),
        )
    }

    fn result_as_option(&mut self, result: &Place<'b>, side: Side) -> Flow<Value<'b>> {
        let holds = self.result_is(result, side)?;
        let some = |this: &mut Self| {
            let contents = this.result_contents(result, side)?;
            Ok(this.some(contents))
        };
        self.branch(holds, some, |this| Ok(this.none()))
    }

    fn unwrap_result(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let holds = self.result_is(&call.referent, side)?;
        let message = format!("`{}` was called on `{:?}`", call.name, side.other());
        self.check(holds, FaultKind::Panic, &message)?;
        self.result_contents(&call.referent, side)
    }

    fn map_result(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let holds = self.result_is(&call.referent, side)?;
        let change = |this: &mut Self| {
            let changed = this.apply_to_result(call, side)?;
            this.new_result(call, side, changed)
        };
        self.branch(holds, change, |this| {
            this.pass_result_on(call, side.other())
        })
    }
}
