//! The methods of `Result`. Most come in pairs, such as `map` and `map_err`, which differ only in
//! the variant that they are about.

use std::sync::Arc;

use spirl_trace::{
    Adt, Type,
    stdlib::{ControlFlowFn, ResultFn},
};

use super::MethodCall;
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, SOME, Value},
    },
};

/// The variants of `Result`, in the order of their declaration.
#[derive(Clone, Copy, Debug)]
pub enum Side {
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
        let arguments = call.arguments;
        let apply = |this: &mut Self, x| this.call_once(&arguments[arguments.len() - 1], vec![x]);
        let unwrap = |_: &mut Self, x| Ok(x);
        let fallback = |_: &mut Self, _| Ok(arguments[0].clone());
        let call_fallback = |this: &mut Self, error| this.call_once(&arguments[0], vec![error]);
        // These put the contents, unchanged, into a `Result` of the type that the method gives.
        let keep_ok = |this: &mut Self, x| this.new_result(call.output, Side::Ok, x);
        let keep_err = |this: &mut Self, error| this.new_result(call.output, Side::Err, error);
        let inspect = |this: &mut Self, x| {
            let closure = this.callee(&arguments[0])?;
            this.invoke_on_reference(&closure, &x)?;
            Ok(x)
        };
        match method {
            ResultFn::IsOk => Ok(Value::bool(self.result_is(result, Side::Ok)?)),
            ResultFn::IsErr => Ok(Value::bool(self.result_is(result, Side::Err)?)),
            ResultFn::IsOkAnd => self.result_is_and(call, Side::Ok),
            ResultFn::IsErrAnd => self.result_is_and(call, Side::Err),
            ResultFn::Ok => self.result_as_option(result, Side::Ok),
            ResultFn::Err => self.result_as_option(result, Side::Err),

            ResultFn::Unwrap | ResultFn::Expect => self.unwrap_result(call, Side::Ok),
            ResultFn::UnwrapErr | ResultFn::ExpectErr => self.unwrap_result(call, Side::Err),
            ResultFn::UnwrapUnchecked => self.result_contents(result, Side::Ok),
            ResultFn::UnwrapErrUnchecked => self.result_contents(result, Side::Err),
            ResultFn::UnwrapOr => self.match_result(result, unwrap, fallback),
            ResultFn::UnwrapOrElse => self.match_result(result, unwrap, apply),
            ResultFn::UnwrapOrDefault => {
                self.match_result(result, unwrap, |this, _| this.default_value(call.output))
            }

            ResultFn::Map => self.map_result(call, Side::Ok, apply),
            ResultFn::MapErr => self.map_result(call, Side::Err, apply),
            ResultFn::Inspect => self.map_result(call, Side::Ok, inspect),
            ResultFn::InspectErr => self.map_result(call, Side::Err, inspect),
            ResultFn::Copied => self.map_result(call, Side::Ok, Self::copy_referent),
            ResultFn::Cloned => self.map_result(call, Side::Ok, Self::clone_referent),
            ResultFn::MapOr => self.match_result(result, apply, fallback),
            ResultFn::MapOrElse => self.match_result(result, apply, call_fallback),

            ResultFn::And => self.match_result(result, fallback, keep_err),
            ResultFn::AndThen => self.match_result(result, apply, keep_err),
            ResultFn::Or => self.match_result(result, keep_ok, fallback),
            ResultFn::OrElse => self.match_result(result, keep_ok, apply),
            ResultFn::Flatten => self.match_result(result, unwrap, keep_err),
            ResultFn::Transpose => self.transpose_result(call),

            ResultFn::AsRef | ResultFn::AsMut => {
                self.borrow_result(call, |_, borrowed| Ok(borrowed))
            }
            ResultFn::AsDeref | ResultFn::AsDerefMut => {
                self.borrow_result(call, |this, borrowed| {
                    let contents = this.copy_referent(borrowed)?;
                    this.reborrow(contents, call.name)
                })
            }
            ResultFn::Iter | ResultFn::IterMut => {
                let borrowed = self.reference(result.clone())?;
                self.iterator_of(borrowed)
            }
        }
    }

    /// `Continue` and `Break` stand where `Ok` and `Err` do.
    pub(super) fn control_flow_method(
        &mut self,
        method: ControlFlowFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let method = match method {
            ControlFlowFn::IsContinue => ResultFn::IsOk,
            ControlFlowFn::IsBreak => ResultFn::IsErr,
            ControlFlowFn::ContinueValue => ResultFn::Ok,
            ControlFlowFn::BreakValue => ResultFn::Err,
            ControlFlowFn::MapContinue => ResultFn::Map,
            ControlFlowFn::MapBreak => ResultFn::MapErr,
        };
        self.result_method(method, call)
    }

    /// `match result { Ok(x) => ok(x), Err(error) => err(error) }`
    fn match_result(
        &mut self,
        result: &Place<'b>,
        ok: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
        err: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let is_ok = self.result_is(result, Side::Ok)?;
        let ok = |this: &mut Self| {
            let contents = this.result_contents(result, Side::Ok)?;
            ok(this, contents)
        };
        self.branch(is_ok, ok, |this| {
            let contents = this.result_contents(result, Side::Err)?;
            err(this, contents)
        })
    }

    /// `result.as_ref().ok()`
    pub(super) fn borrow_ok(&mut self, result: &Place<'b>) -> Flow<Value<'b>> {
        let is_ok = self.result_is(result, Side::Ok)?;
        let borrow = |this: &mut Self| {
            let borrowed = this.borrow_contents(result, Side::Ok)?;
            Ok(this.some(borrowed))
        };
        self.branch(is_ok, borrow, |this| Ok(this.none()))
    }

    /// `result.as_ref().map(change)`
    fn borrow_result(
        &mut self,
        call: &MethodCall<'_, 'b>,
        change: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let is_ok = self.result_is(&call.referent, Side::Ok)?;
        let ok = |this: &mut Self| {
            let borrowed = this.borrow_contents(&call.referent, Side::Ok)?;
            let changed = change(this, borrowed)?;
            this.new_result(call.output, Side::Ok, changed)
        };
        self.branch(is_ok, ok, |this| {
            let borrowed = this.borrow_contents(&call.referent, Side::Err)?;
            this.new_result(call.output, Side::Err, borrowed)
        })
    }

    fn transpose_result(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let Type::Adt(option) = call.output else {
            return self.broken("`transpose` to give an `Option`");
        };
        let inner = &option.variants[SOME].fields[0].ty;
        let ok = |this: &mut Self, option| {
            this.map_option(&Place::frozen(option), |this, x| {
                this.new_result(inner, Side::Ok, x)
            })
        };
        self.match_result(&call.referent, ok, |this, error| {
            Ok(this.some(this.new_result(inner, Side::Err, error)?))
        })
    }

    /// Whether a `Result` holds this variant. That is a constant if it can hold only one.
    pub(super) fn result_is(&mut self, result: &Place<'b>, side: Side) -> Flow<Val<'b>> {
        let may_hold = self.variant(result, side as usize).is_some();
        let may_hold_other = self.variant(result, side.other() as usize).is_some();
        if may_hold && may_hold_other {
            Ok(self.tag(result)?.eq(side as u64))
        } else {
            Ok(self.b.bool(may_hold))
        }
    }

    /// The place of the contents of a `Result` that is known to hold this variant.
    fn result_payload(&mut self, result: &Place<'b>, side: Side) -> Flow<Place<'b>> {
        let Some(fields) = self.variant(result, side as usize) else {
            return self.panic("an empty `Result` was opened");
        };
        self.field(&fields, 0)
    }

    pub(super) fn result_contents(&mut self, result: &Place<'b>, side: Side) -> Flow<Value<'b>> {
        let payload = self.result_payload(result, side)?;
        self.read(&payload)
    }

    fn borrow_contents(&mut self, result: &Place<'b>, side: Side) -> Flow<Value<'b>> {
        let payload = self.result_payload(result, side)?;
        self.reference(payload)
    }

    /// A `Result` of the type `ty`.
    pub(super) fn new_result(&self, ty: &Type, side: Side, contents: Value<'b>) -> Flow<Value<'b>> {
        let Type::Adt(adt) = ty else {
            return self.broken("a method that gives a `Result`");
        };
        Ok(self.construct(adt, side as usize, vec![contents]))
    }

    fn result_is_and(&mut self, call: &MethodCall<'_, 'b>, side: Side) -> Flow<Value<'b>> {
        let holds = self.result_is(&call.referent, side)?;
        self.branch(
            holds,
            |this| {
                let contents = this.result_contents(&call.referent, side)?;
                this.call_once(&call.arguments[0], vec![contents])
            },
            |this| Ok(Value::bool(this.b.bool(false))),
        )
    }

    pub(super) fn result_as_option(&mut self, result: &Place<'b>, side: Side) -> Flow<Value<'b>> {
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

    /// Changes the contents if they are of this variant.
    fn map_result(
        &mut self,
        call: &MethodCall<'_, 'b>,
        side: Side,
        change: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let holds = self.result_is(&call.referent, side)?;
        let change = |this: &mut Self| {
            let contents = this.result_contents(&call.referent, side)?;
            let changed = change(this, contents)?;
            this.new_result(call.output, side, changed)
        };
        self.branch(holds, change, |this| {
            let contents = this.result_contents(&call.referent, side.other())?;
            this.new_result(call.output, side.other(), contents)
        })
    }
}
