//! The iterators whose state is more than a count: `chain`, `flatten`, `scan`, `take_while`,
//! `iter::once` and their like. They follow the rule of `advance.rs`.
//!
//! Several of std's are put together from others:
//!
//! | In std | Here |
//! |---|---|
//! | `flat_map(f)` | `Flatten(Fuse(Map(f)))` |
//! | `map_while(f)` | `WhileSome(Map(f))` |
//! | `from_fn(f)` | `WhileSome(Call(Repeat(()), f))` |
//! | `repeat_n(x, n)` | `Take(Repeat(x), n)` |

use spirl_trace::stdlib::SourceFn;

use super::{Adapter, End, advance::Demand, iterator::State, pieces::Cut};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, control::Exit, place::Place, value::Value},
};

/// The kinds of such iterators, each with the fields of its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stateful {
    /// `[item]`, an `Option` that is taken.
    Once,
    /// `[item]`
    Repeat,
    /// `[inner, closure]`. It calls the closure, with no argument, for each item.
    Call,
    /// `[next, closure]`, where `next` is an `Option`.
    Successors,
    /// `[inner]`, whose items are `Option`s. It gives their contents, and ends at a `None`.
    WhileSome,
    /// `[inner, closure]`
    FilterMap,
    /// `[inner, state, closure]`
    Scan,
    /// `[inner, closure]`
    Inspect,
    /// `[inner, predicate, is_done]`
    TakeWhile,
    /// `[inner, predicate, is_done]`
    SkipWhile,
    /// `[inner, is_done]`
    Fuse,
    /// `[first, second, first_is_done, second_is_done]`
    Chain,
    /// `[original, current]`
    Cycle,
    /// `[inner, front, back]`, with an `Option` of the iterator that is open at each end.
    Flatten,
    /// `[inner, peeked]`, where `peeked` is an `Option` of what `next` gave.
    Peekable,
    /// `[rest, predicate, allowed]`: a slice, and the most pieces that it may still give.
    Pieces(Cut),
}

impl Stateful {
    /// An iterator of this kind.
    pub fn of<'b>(self, fields: impl IntoIterator<Item = Value<'b>>) -> Value<'b> {
        Value::iterator(Adapter::Stateful(self), fields)
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn source_function(
        &mut self,
        function: SourceFn,
        arguments: &[Value<'b>],
    ) -> Flow<Value<'b>> {
        use Stateful::*;

        let argument = |position: usize| arguments[position].clone();
        let endless_calls = || Call.of([Repeat.of([Value::unit()]), argument(0)]);
        Ok(match function {
            SourceFn::Empty => Once.of([self.none()]),
            SourceFn::Once => Once.of([self.some(argument(0))]),
            SourceFn::OnceWith => Call.of([Once.of([self.some(Value::unit())]), argument(0)]),
            SourceFn::Repeat => {
                self.require_derived_clone(&arguments[0])?;
                Repeat.of([argument(0)])
            }
            SourceFn::RepeatN => {
                let endless = self.source_function(SourceFn::Repeat, arguments)?;
                Value::iterator(Adapter::Take, [endless, argument(1)])
            }
            SourceFn::RepeatWith => endless_calls(),
            SourceFn::FromFn => WhileSome.of([endless_calls()]),
            SourceFn::Successors => Successors.of([argument(0), argument(1)]),
            SourceFn::Chain => {
                let first = self.iterator_of(argument(0))?;
                let second = self.iterator_of(argument(1))?;
                Chain.of([first, second, self.not_done(), self.not_done()])
            }
            SourceFn::Zip => {
                let first = self.iterator_of(argument(0))?;
                let second = self.iterator_of(argument(1))?;
                Value::iterator(Adapter::Zip, [first, second])
            }
        })
    }

    /// What a field such as `is_done` starts as.
    pub(super) fn not_done(&self) -> Value<'b> {
        Value::bool(self.b.bool(false))
    }

    pub(super) fn flattened(&self, inner: Value<'b>) -> Value<'b> {
        let inner = Stateful::Fuse.of([inner, self.not_done()]);
        Stateful::Flatten.of([inner, self.none(), self.none()])
    }

    /// The first `N` fields of a record.
    pub(super) fn parts<const N: usize>(&mut self, record: &Place<'b>) -> Flow<[Place<'b>; N]> {
        let fields = self.record_fields(record)?;
        match fields.first_chunk() {
            Some(parts) => Ok(parts.clone()),
            None => self.broken("an iterator with all its fields"),
        }
    }

    /// [`Lowerer::next_item`] for one of these.
    pub(super) fn next_stateful(
        &mut self,
        kind: Stateful,
        record: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match kind {
            Stateful::Once => {
                let [item] = self.parts(record)?;
                let item = self.replace_value(&item, &self.none())?;
                self.demand_some(item, demand)
            }
            Stateful::Repeat => {
                let [item] = self.parts(record)?;
                self.read(&item)
            }
            Stateful::Call => {
                let [inner, closure] = self.parts(record)?;
                self.next_item(&inner, from, demand)?;
                self.invoke(&closure, Vec::new())
            }
            Stateful::Successors => {
                let [next, closure] = self.parts(record)?;
                let item = self.read(&next)?;
                let item = self.demand_some(item, demand)?;
                let successor = self.invoke_on_reference(&closure, &item)?;
                self.write(&next, &successor)?;
                Ok(item)
            }
            Stateful::WhileSome => {
                let [inner] = self.parts(record)?;
                let item = self.next_item(&inner, from, demand)?;
                self.demand_some(item, demand)
            }
            Stateful::FilterMap => {
                let [inner, closure] = self.parts(record)?;
                self.seek(&mut |this, exit| {
                    let item = this.next_item(&inner, from, demand)?;
                    let mapped = Place::frozen(this.invoke(&closure, vec![item])?);
                    let found = |this: &mut Self, item| this.leave(exit, &item);
                    this.match_option(&mapped, found, |_| Ok(Value::unit()))?;
                    Ok(())
                })
            }
            Stateful::Scan => {
                let [inner, state, closure] = self.parts(record)?;
                let item = self.next_item(&inner, from, demand)?;
                let state = self.reference(state)?;
                let mapped = self.invoke(&closure, vec![state, item])?;
                self.demand_some(mapped, demand)
            }
            Stateful::Inspect => {
                let [inner, closure] = self.parts(record)?;
                let item = self.next_item(&inner, from, demand)?;
                self.invoke_on_reference(&closure, &item)?;
                Ok(item)
            }
            Stateful::TakeWhile => {
                let [inner, predicate, is_done] = self.parts(record)?;
                self.demand_not_done(&is_done, demand)?;
                let item = self.next_item(&inner, from, demand)?;
                let is_kept = self.accepts(&predicate, &item)?;
                self.demand_or_finish(is_kept, &is_done, demand)?;
                Ok(item)
            }
            Stateful::SkipWhile => {
                let [inner, predicate, is_done] = self.parts(record)?;
                self.seek(&mut |this, exit| {
                    let item = this.next_item(&inner, from, demand)?;
                    let is_skipping = !this.get_num(&is_done)?.val;
                    let skips = this.and(is_skipping, |this| this.accepts(&predicate, &item))?;
                    this.write(&is_done, &Value::bool(!skips))?;
                    this.when(!skips, |this| this.leave(exit, &item))
                })
            }
            Stateful::Fuse => {
                let [inner, is_done] = self.parts(record)?;
                self.next_fused(&inner, &is_done, from, demand)
            }
            Stateful::Chain => self.next_chained(record, from, demand),
            Stateful::Cycle => {
                let [original, current] = self.parts(record)?;
                self.labelled(|this, exit| {
                    this.leave_with_item(exit, demand, |this, demand| {
                        this.next_item(&current, from, demand)
                    })?;
                    let fresh = this.read(&original)?;
                    this.write(&current, &fresh)?;
                    this.next_item(&current, from, demand)
                })
            }
            Stateful::Flatten => self.next_flattened(record, from, demand),
            Stateful::Peekable => self.next_peekable(record, from, demand),
            Stateful::Pieces(cut) => self.next_piece(cut, record, from, demand),
        }
    }

    /// Demands that an `Option` is `Some`, and gives its contents.
    pub(super) fn demand_some(
        &mut self,
        option: Value<'b>,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let option = Place::frozen(option);
        let is_some = self.is_some(&option)?;
        demand(self, is_some)?;
        let payload = self.payload(&option)?;
        self.read(&payload)
    }

    fn demand_not_done(&mut self, is_done: &Place<'b>, demand: &mut Demand<'_, 'b>) -> Flow<()> {
        let is_done = self.get_num(is_done)?.val;
        demand(self, !is_done)
    }

    /// Demands `has_more`, and sets `is_done` where that fails. A loop over the iterator is left
    /// there, so on every trip the flag is still clear.
    fn demand_or_finish(
        &mut self,
        has_more: Val<'b>,
        is_done: &Place<'b>,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<()> {
        if has_more.is_true() {
            return demand(self, has_more);
        }
        self.when(!has_more, |this| {
            this.write(is_done, &Value::bool(this.b.bool(true)))?;
            demand(this, has_more)?;
            // The demand has failed, so nothing gets here.
            Ok(())
        })
    }

    /// Takes an item of an iterator that is not asked again once it has run out.
    fn next_fused(
        &mut self,
        inner: &Place<'b>,
        is_done: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        self.demand_not_done(is_done, demand)?;
        self.next_item(inner, from, &mut |this, has_more| {
            this.demand_or_finish(has_more, is_done, demand)
        })
    }

    /// Leaves by `exit` with the item that `take` gives, or goes on if there is none.
    pub(super) fn leave_with_item(
        &mut self,
        exit: &Exit<'b>,
        demand: &mut Demand<'_, 'b>,
        take: impl FnOnce(&mut Self, &mut Demand<'_, 'b>) -> Flow<Value<'b>>,
    ) -> Flow<()> {
        self.labelled(|this, miss| {
            let item = take(this, &mut |this, has_more| {
                if has_more.is_true() {
                    // This tells `#[unroll]` that the number of trips is known.
                    return demand(this, has_more);
                }
                this.when(!has_more, |this| this.leave(miss, &Value::unit()))
            })?;
            this.leave(exit, &item)
        })?;
        Ok(())
    }

    fn next_chained(
        &mut self,
        record: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let [first, second, first_is_done, second_is_done] = self.parts(record)?;
        let [near, near_is_done, far, far_is_done] = match from {
            End::Front => [first, first_is_done, second, second_is_done],
            End::Back => [second, second_is_done, first, first_is_done],
        };
        self.labelled(|this, exit| {
            this.leave_with_item(exit, demand, |this, demand| {
                this.next_fused(&near, &near_is_done, from, demand)
            })?;
            this.demand_not_done(&far_is_done, demand)?;
            this.next_item(&far, from, demand)
        })
    }

    /// Takes from the iterator that is open at this end, and opens the next when that runs out.
    /// Last comes whatever the other end has opened and left.
    fn next_flattened(
        &mut self,
        record: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let [inner, front, back] = self.parts(record)?;
        let [near, far] = match from {
            End::Front => [front, back],
            End::Back => [back, front],
        };
        let next_of_open = |this: &mut Self, open: &Place<'b>, demand: &mut Demand<'_, 'b>| {
            let is_open = this.is_some(open)?;
            if !is_open.is_true() {
                demand(this, is_open)?;
            }
            let iterator = this.payload(open)?;
            this.next_item(&iterator, from, &mut |this, has_more| {
                if has_more.is_true() {
                    return demand(this, has_more);
                }
                this.when(!has_more, |this| {
                    this.write(open, &this.none())?;
                    demand(this, has_more)
                })
            })
        };
        self.seek(&mut |this, exit| {
            this.leave_with_item(exit, demand, |this, demand| {
                next_of_open(this, &near, demand)
            })?;
            this.labelled(|this, opened| {
                this.labelled(|this, dry| {
                    let source = this.next_item(&inner, from, &mut |this, has_more| {
                        this.when(!has_more, |this| this.leave(dry, &Value::unit()))
                    })?;
                    let iterator = this.iterator_of(source)?;
                    this.write(&near, &this.some(iterator))?;
                    this.leave(opened, &Value::unit())
                })?;
                let item = next_of_open(this, &far, demand)?;
                this.leave(exit, &item)
            })?;
            Ok(())
        })
    }

    /// [`Lowerer::items_left`] for one of these.
    pub(super) fn stateful_items_left(
        &mut self,
        kind: Stateful,
        record: &Place<'b>,
    ) -> Flow<Val<'b>> {
        let b = self.b;
        let [first] = self.parts(record)?;
        match kind {
            Stateful::Once => Ok(self.is_some(&first)?.select(b.u64(1), 0)),
            Stateful::Repeat => Ok(b.u64(u64::MAX)),
            Stateful::Call | Stateful::Inspect | Stateful::Fuse => self.items_left(&first),
            Stateful::Peekable => self.peekable_items_left(record),
            _ => self.broken("an iterator of known length"),
        }
    }

    /// Whether it is `repeat` or `repeat_with`, which have no end to count from.
    pub(super) fn is_repetition(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        match self.iterator_state(iterator)? {
            State::Stateful(Stateful::Repeat, _) => Ok(true),
            State::Stateful(Stateful::Call, record) => {
                let [inner] = self.parts(&record)?;
                self.is_repetition(&inner)
            }
            _ => Ok(false),
        }
    }
}
