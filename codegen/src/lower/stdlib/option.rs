//! The methods of `Option`.

use spirl_trace::{
    Type,
    stdlib::{OptionFn, Takes},
};

use super::{MethodCall, result::Side};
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
    pub(super) fn match_option(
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
    pub(super) fn map_option(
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

    /// `option.as_ref()`
    pub(super) fn borrow_option(&mut self, option: &Place<'b>) -> Flow<Value<'b>> {
        let is_some = self.is_some(option)?;
        let borrow = |this: &mut Self| {
            let payload = this.payload(option)?;
            let borrowed = this.reference(payload)?;
            Ok(this.some(borrowed))
        };
        self.branch(is_some, borrow, |this| Ok(this.none()))
    }

    /// What `as_deref` makes of the contents, if they are a reference.
    pub(super) fn reborrow(&self, contents: Value<'b>, name: &str) -> Flow<Value<'b>> {
        if !matches!(contents, Value::Ref(_)) {
            return self.refuse(format!(
                "`{name}` works on a reference; for a type of your own, use `as_ref` and `map`"
            ));
        }
        Ok(contents)
    }

    /// The contents as a slice, which is empty for `None`.
    fn option_as_slice(&mut self, option: &Place<'b>, takes: Takes) -> Flow<Value<'b>> {
        if self.variant(option, SOME).is_none() {
            return self.empty_slice();
        }
        let len = self.is_some(option)?.select(self.b.u64(1), 0);
        let payload = self.payload(option)?;
        let sequence = self.sequence_of_one(&payload, takes)?;
        self.reference(sequence.with_len(len))
    }

    /// Gives an `Option` the contents that `make` gives where `is_wanted`, and borrows what it then
    /// holds.
    fn insert_if(
        &mut self,
        is_wanted: Val<'b>,
        option: &Place<'b>,
        make: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        self.when(is_wanted, |this| {
            let contents = make(this)?;
            this.write(option, &this.some(contents))
        })?;
        let payload = self.payload(option)?;
        self.reference(payload)
    }

    /// `match option { Some(x) => Ok(x), None => Err(error()) }`
    fn option_as_result(
        &mut self,
        call: &MethodCall<'_, 'b>,
        error: impl FnOnce(&mut Self) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let ok = |this: &mut Self, x| this.new_result(call.output, Side::Ok, x);
        self.match_option(&call.referent, ok, |this| {
            let error = error(this)?;
            this.new_result(call.output, Side::Err, error)
        })
    }

    /// Calls a closure that a method was given, for the only time.
    pub(super) fn call_once(
        &mut self,
        closure: &Value<'b>,
        arguments: Vec<Value<'b>>,
    ) -> Flow<Value<'b>> {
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
            OptionFn::UnwrapUnchecked => {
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
            OptionFn::Inspect => self.map_option(option, |this, x| {
                let closure = this.callee(&arguments[0])?;
                this.invoke_on_reference(&closure, &x)?;
                Ok(x)
            }),
            OptionFn::OkOr => self.option_as_result(call, fallback),
            OptionFn::OkOrElse => self.option_as_result(call, call_fallback),
            OptionFn::Transpose => self.labelled(|this, exit| {
                let contents = this.map_option(option, |this, result| {
                    this.try_value(result, call.output, |this, error| this.leave(exit, &error))
                })?;
                this.success(contents, call.output)
            }),
            OptionFn::Unzip => {
                let mut half = |position| {
                    self.map_option(option, |this, pair| {
                        let field = this.field(&Place::frozen(pair), position)?;
                        this.read(&field)
                    })
                };
                Ok(Value::tuple([half(0)?, half(1)?]))
            }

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

            OptionFn::AsRef | OptionFn::AsMut => self.borrow_option(option),
            OptionFn::AsDeref | OptionFn::AsDerefMut => {
                self.map_option(option, |this, x| this.reborrow(x, call.name))
            }
            OptionFn::AsSlice => self.option_as_slice(option, Takes::Shared),
            OptionFn::AsMutSlice => self.option_as_slice(option, Takes::Unique),
            OptionFn::Iter | OptionFn::IterMut => {
                let borrowed = self.reference(option.clone())?;
                self.iterator_of(borrowed)
            }

            OptionFn::Insert => self.insert_if(self.b.bool(true), option, fallback),
            OptionFn::GetOrInsert => self.insert_if(!is_some, option, fallback),
            OptionFn::GetOrInsertWith => self.insert_if(!is_some, option, call_fallback),
            OptionFn::GetOrInsertDefault => {
                let Type::Ref(contents, _) = call.output else {
                    return self.broken("a reference to the contents");
                };
                self.insert_if(!is_some, option, |this| this.default_value(&contents()))
            }
            OptionFn::TakeIf => {
                let borrowed = Place::frozen(self.borrow_option(option)?);
                let verdict = self.match_option(&borrowed, apply, answer(false))?;
                let is_taken = self.val(&verdict)?;
                self.branch(
                    is_taken,
                    |this| this.replace_value(option, &this.none()),
                    none,
                )
            }
            OptionFn::Take => self.replace_value(option, &self.none()),
            OptionFn::Replace => self.replace_value(option, &self.some(arguments[0].clone())),
        }
    }
}
