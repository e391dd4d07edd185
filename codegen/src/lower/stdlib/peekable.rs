//! `Peekable`. Its field `peeked` is `Some` once `peek` has asked for an item, and then holds the
//! answer, which may be `None`.

use spirl_trace::stdlib::{Comparison, PeekableFn};

use super::{End, MethodCall, advance::Demand, result::Side};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

impl<'b> Lowerer<'b> {
    pub(super) fn peekable_method(
        &mut self,
        method: PeekableFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let [inner, peeked] = self.parts(&call.referent)?;
        let is_peeked = self.is_some(&peeked)?;
        self.when(!is_peeked, |this| {
            let answer = this.next_option(&inner, End::Front)?;
            this.write(&peeked, &this.some(answer))
        })?;
        let answer = self.payload(&peeked)?;

        // Each form of `next_if` makes an `Option` of the item, and uses it up if that is `Some`.
        let decide = |this: &mut Self| {
            let item = this.payload(&answer)?;
            let value = this.read(&item)?;
            let argument = &call.arguments[0];
            match method {
                PeekableFn::NextIfEq => {
                    let expected = this.deref(&Place::frozen(argument.clone()))?;
                    let is_equal = this.compare(Comparison::Eq, item, expected)?;
                    Ok(Value::option(is_equal, Some(value)))
                }
                PeekableFn::NextIfMap => {
                    let result = Place::frozen(this.call_once(argument, vec![value])?);
                    let is_returned = this.result_is(&result, Side::Err)?;
                    this.when(is_returned, |this| {
                        let returned = this.result_contents(&result, Side::Err)?;
                        this.write(&item, &returned)
                    })?;
                    this.result_as_option(&result, Side::Ok)
                }
                PeekableFn::NextIfMapMut => {
                    let item = this.reference(item)?;
                    this.call_once(argument, vec![item])
                }
                PeekableFn::NextIf => {
                    let predicate = this.callee(argument)?;
                    Ok(Value::option(
                        this.accepts(&predicate, &value)?,
                        Some(value),
                    ))
                }
                PeekableFn::Peek | PeekableFn::PeekMut => this.broken("a form of `next_if`"),
            }
        };
        if matches!(method, PeekableFn::Peek | PeekableFn::PeekMut) {
            return self.borrow_option(&answer);
        }
        let has_item = self.is_some(&answer)?;
        let taken = self.branch(has_item, decide, |this| Ok(this.none()))?;
        let is_taken = self.is_some(&Place::frozen(taken.clone()))?;
        self.when(is_taken, |this| this.write(&peeked, &this.none()))?;
        Ok(taken)
    }

    /// The item that `peek` has taken and not given out, as an `Option`.
    fn held_item(&mut self, peeked: &Place<'b>) -> Flow<Value<'b>> {
        self.match_option(peeked, |_, answer| Ok(answer), |this| Ok(this.none()))
    }

    pub(super) fn next_peekable(
        &mut self,
        record: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let [inner, peeked] = self.parts(record)?;
        let is_peeked = self.is_some(&peeked)?;
        let held = self.held_item(&peeked)?;
        self.labelled(|this, exit| match from {
            End::Front => {
                this.when(is_peeked, |this| {
                    this.write(&peeked, &this.none())?;
                    let item = this.demand_some(held, demand)?;
                    this.leave(exit, &item)
                })?;
                this.next_item(&inner, from, demand)
            }
            End::Back => {
                let holds_item = this.is_some(&Place::frozen(held.clone()))?;
                demand(this, holds_item | !is_peeked)?;
                this.leave_with_item(exit, demand, |this, demand| {
                    this.next_item(&inner, from, demand)
                })?;
                let item = this.demand_some(held, demand)?;
                this.write(&peeked, &this.some(this.none()))?;
                Ok(item)
            }
        })
    }

    pub(super) fn peekable_items_left(&mut self, record: &Place<'b>) -> Flow<Val<'b>> {
        let [inner, peeked] = self.parts(record)?;
        let held = Place::frozen(self.held_item(&peeked)?);
        let holds_item = self.is_some(&held)?;
        Ok(self.items_left(&inner)? + holds_item.select(self.b.u64(1), 0))
    }
}
