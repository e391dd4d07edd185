//! The methods of `Option`.

use spirl_trace::stdlib::OptionFn;

use super::MethodCall;
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{SOME, Value},
    },
};

impl<'b> Lowerer<'b> {
    pub(in crate::lower) fn is_some(&mut self, option: &Place<'b>) -> Flow<Val<'b>> {
        if !matches!(self.layer(option), Layer::Enum(adt) if adt.is_std) {
            return self.mismatch("an `Option`");
        }
        let may_be_some = self.b.bool(self.variant(option, SOME).is_some());
        Ok(may_be_some & self.tag(option)?.eq(SOME as u64))
    }

    /// The contents of an `Option` that is known to be `Some`.
    pub(in crate::lower) fn payload(&mut self, option: &Place<'b>) -> Flow<Place<'b>> {
        let Some(fields) = self.variant(option, SOME) else {
            return self.panic("an `Option` that is always `None` was opened");
        };
        self.field(&fields, 0)
    }

    /// `match option { Some(x) => some(x), None => none() }`
    fn match_option(
        &mut self,
        option: &Place<'b>,
        some: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
        none: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let is_some = self.is_some(option)?;
        let open = |this: &mut Self| {
            let payload = this.payload(option)?;
            let x = this.read(&payload)?;
            some(this, x)
        };
        self.branch(is_some, open, none)
    }

    /// `option.map(change)`
    fn map_option(
        &mut self,
        option: &Place<'b>,
        change: impl FnOnce(&mut Self, Value<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let some = |this: &mut Self, x| {
            let changed = change(this, x)?;
            Ok(this.some(changed))
        };
        self.match_option(option, some, |this| Ok(this.none()))
    }

    /// Calls a closure that a method was given, for the only time.
    fn call_once(&mut self, closure: &Value<'b>, arguments: Vec<Value<'b>>) -> Flow<Value<'b>> {
        let closure = self.callee(closure)?;
        self.invoke(&closure, arguments)
    }

    pub(super) fn option_method(
        &mut self,
        method: OptionFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let option = &call.referent;
        let arguments = call.arguments;
        let is_some = self.is_some(option)?;

        // What most methods do with a `Some(x)`. A closure that takes `x` is the last argument.
        let unwrap = |_: &mut Self, x| Ok(x);
        let keep = |this: &mut Self, x| Ok(this.some(x));
        let apply = |this: &mut Self, x| this.call_once(&arguments[arguments.len() - 1], vec![x]);
        // What they do with a `None`. A fallback is the first argument.
        let none = |this: &mut Self| Ok(this.none());
        let fallback = |_: &mut Self| Ok(arguments[0].clone());
        let call_fallback = |this: &mut Self| this.call_once(&arguments[0], Vec::new());
        let answer = |verdict| move |this: &mut Self| Ok(Value::bool(this.b.bool(verdict)));

        match method {
            OptionFn::IsSome => Ok(Value::bool(is_some)),
            OptionFn::IsNone => Ok(Value::bool(!is_some)),
            OptionFn::IsSomeAnd => self.match_option(option, apply, answer(false)),
            OptionFn::IsNoneOr => self.match_option(option, apply, answer(true)),

            // The macro leaves out the message of `expect`, since a device has no text.
            OptionFn::Unwrap | OptionFn::Expect => {
                let message = format!("`{}` was called on `None`", call.name);
                self.check(is_some, FaultKind::Panic, &message)?;
                let payload = self.payload(option)?;
                self.read(&payload)
            }
            OptionFn::UnwrapOr => self.match_option(option, unwrap, fallback),
            OptionFn::UnwrapOrElse => self.match_option(option, unwrap, call_fallback),
            OptionFn::UnwrapOrDefault => {
                self.match_option(option, unwrap, |this| this.default_value(call.output))
            }

            OptionFn::Map => self.map_option(option, apply),
            OptionFn::MapOr => self.match_option(option, apply, fallback),
            OptionFn::MapOrElse => self.match_option(option, apply, call_fallback),
            OptionFn::Copied => self.map_option(option, Self::copy_referent),
            OptionFn::Cloned => self.map_option(option, Self::clone_referent),
            OptionFn::Flatten => self.match_option(option, unwrap, none),

            OptionFn::And => self.match_option(option, |this, _| fallback(this), none),
            OptionFn::AndThen => self.match_option(option, apply, none),
            OptionFn::Or => self.match_option(option, keep, fallback),
            OptionFn::OrElse => self.match_option(option, keep, call_fallback),
            OptionFn::Xor => {
                let is_alone = !self.is_some(&Place::frozen(arguments[0].clone()))?;
                self.match_option(
                    option,
                    |_, x| Ok(Value::option(is_alone, Some(x))),
                    fallback,
                )
            }
            OptionFn::Zip => {
                let other = Place::frozen(arguments[0].clone());
                let pair =
                    |this: &mut Self, x| this.map_option(&other, |_, y| Ok(Value::tuple([x, y])));
                self.match_option(option, pair, none)
            }
            OptionFn::Filter => {
                let test = |this: &mut Self, x: Value<'b>| {
                    let borrowed = this.reference(Place::frozen(x.clone()))?;
                    let verdict = apply(this, borrowed)?;
                    Ok(Value::option(this.val(&verdict)?, Some(x)))
                };
                self.match_option(option, test, none)
            }

            OptionFn::AsRef | OptionFn::AsMut => {
                let borrow = |this: &mut Self| {
                    let payload = this.payload(option)?;
                    let borrowed = this.reference(payload)?;
                    Ok(this.some(borrowed))
                };
                self.branch(is_some, borrow, none)
            }
            OptionFn::Take => self.replace_value(option, &self.none()),
            OptionFn::Replace => self.replace_value(option, &self.some(arguments[0].clone())),
        }
    }
}
