//! The rule for each iterator's next item.
//!
//! The rule makes no `Option`. It passes the condition "there is another" to its caller, which
//! leaves the loop if that fails. So `for x in a.iter().zip(b)` becomes the loop that one would
//! write by hand:
//!
//! ```text
//! loop { if !(i < a.len() & j < b.len()) { break } let x = (&a[i], &b[j]); i += 1; j += 1; .. }
//! ```

use super::{
    End,
    iterator::{Item, Items, State},
    jump::saturating_sub,
};
use crate::{
    build::Val,
    ir::Type,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Num, Value},
    },
};

/// Takes "there is another item", and leaves the loop unless that holds.
pub type Demand<'a, 'b> = dyn FnMut(&mut Lowerer<'b>, Val<'b>) -> Flow<()> + 'a;

impl<'b> Lowerer<'b> {
    /// Takes an item from one end. `demand` is called at least once before the item is made.
    pub(in crate::lower) fn next_item(
        &mut self,
        iterator: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match self.iterator_state(iterator)? {
            State::Counter { start, end, items } => {
                let index = self.next_count(&start, &end, from, demand)?;
                self.item_at(items, index)
            }
            State::Inclusive {
                start,
                end,
                exhausted,
            } => {
                let first = self.get_num(&start)?;
                let last = self.get_num(&end)?;
                let is_exhausted = self.get_num(&exhausted)?.val;
                demand(self, !is_exhausted & !last.below(first.val))?;
                // The last item leaves the bounds as they are, since moving one might wrap round.
                let has_more = first.below(last.val);
                self.write(&exhausted, &Value::bool(!has_more))?;
                let (bound, step) = match from {
                    End::Front => (start, first.val.like(1)),
                    End::Back => (end, first.val.all_ones()),
                };
                let item = self.update_num(&bound, |item| has_more.select(item + step, item))?;
                Ok(item.into())
            }
            State::Endless { start } => Ok(self.update_num(&start, |item| item + 1)?.into()),
            State::Stride {
                start,
                end,
                step,
                is_live,
                items,
            } => {
                let first = self.get_num(&start)?;
                let past = self.get_num(&end)?;
                let step = self.get_num(&step)?.val;
                let was_live = self.get_num(&is_live)?.val;
                demand(self, was_live & first.below(past.val))?;
                let ty = first.val.ty();
                let index = match from {
                    End::Front => {
                        let room = (first.greatest() - first.val).saturate_to_u64();
                        self.write(&is_live, &Value::bool(step.ule(room)))?;
                        self.write(&start, &first.with(first.val + step.resize(ty)))?;
                        first.val
                    }
                    End::Back => {
                        let span = (past.val - first.val - 1).resize(Type::I64);
                        let last = first.val + (span / step * step).resize(ty);
                        self.write(&end, &first.with(last))?;
                        last
                    }
                };
                self.item_at(items, first.holding(index))
            }
            State::Rev { inner } => self.next_item(&inner, from.opposite(), demand),
            State::Copied { inner } => {
                let item = self.next_item(&inner, from, demand)?;
                self.copy_referent(item)
            }
            State::Cloned { inner } => {
                let item = self.next_item(&inner, from, demand)?;
                self.clone_referent(item)
            }
            State::Enumerate { inner, index } => {
                let item = self.next_item(&inner, from, demand)?;
                let index = match from {
                    End::Front => self.update_num(&index, |index| index + 1)?.val,
                    End::Back => self.get_num(&index)?.val + self.items_left(&inner)?,
                };
                Ok(Value::tuple([Value::usize(index), item]))
            }
            State::Skip { inner, count } => {
                if from == End::Back {
                    self.demand_any(iterator, demand)?;
                    return self.next_item(&inner, from, demand);
                }
                let count = self.update_num(&count, |count| count.like(0))?.val;
                self.next_after(&inner, count, from, demand)
            }
            State::Take { inner, count } => {
                let allowed = self.get_num(&count)?;
                demand(self, !allowed.val.eq(0))?;
                self.write(&count, &allowed.with(allowed.val - 1))?;
                if from == End::Back && !self.is_repetition(&inner)? {
                    let excess = saturating_sub(self.items_left(&inner)?, allowed.val);
                    self.drop_items(&inner, excess, End::Back)?;
                }
                self.next_item(&inner, from, demand)
            }
            State::StepBy { inner, step, gap } => {
                let step = self.get_num(&step)?.val;
                let skipped = match from {
                    End::Front => self.update_num(&gap, |_| step - 1)?.val,
                    End::Back => {
                        let after_gap = self.items_after(&inner, &gap)?;
                        let past_last_item = (after_gap + (step - 1)) % step;
                        self.demand_any(iterator, demand)?;
                        past_last_item
                    }
                };
                self.next_after(&inner, skipped, from, demand)
            }
            State::Zip { first, second } => self.next_pair(&first, &second, from, demand),
            State::Map { inner, closure } => {
                let item = self.next_item(&inner, from, demand)?;
                self.invoke(&closure, vec![item])
            }
            State::Own { iterator } => self.next_own_item(&iterator, from, demand),
            State::Filter { inner, predicate } => self.seek(&mut |this, exit| {
                let item = this.next_item(&inner, from, demand)?;
                let is_kept = this.accepts(&predicate, &item)?;
                this.when(is_kept, |this| this.leave(exit, &item))
            }),
            State::Stateful(kind, record) => self.next_stateful(kind, &record, from, demand),
        }
    }

    /// Takes the item that comes after `count` others. An iterator may go on after it has run out,
    /// as `map_while` does, so each of those is demanded too.
    pub(super) fn next_after(
        &mut self,
        iterator: &Place<'b>,
        count: Val<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        if self.can_jump(iterator)? {
            self.drop_items(iterator, count, from)?;
        } else {
            self.for_indices(count, &Value::unit(), &mut |this, _, _| {
                this.next_item(iterator, from, demand).map(drop)
            })?;
        }
        self.next_item(iterator, from, demand)
    }

    /// Takes a number from one end of `start..end`.
    fn next_count(
        &mut self,
        start: &Place<'b>,
        end: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Num<'b>> {
        let first = self.get_num(start)?;
        let past = self.get_num(end)?;
        demand(self, first.below(past.val))?;
        match from {
            End::Front => {
                self.write(start, &first.with(first.val + 1))?;
                Ok(first)
            }
            End::Back => {
                let last = past.holding(past.val - 1);
                self.write(end, &last.into())?;
                Ok(last)
            }
        }
    }

    /// Takes an item of a `Zip`.
    fn next_pair(
        &mut self,
        first: &Place<'b>,
        second: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        if from == End::Back {
            // The longer of the two has items at its end that belong to no pair.
            let first_len = self.items_left(first)?;
            let second_len = self.items_left(second)?;
            self.drop_items(first, saturating_sub(first_len, second_len), End::Back)?;
            self.drop_items(second, saturating_sub(second_len, first_len), End::Back)?;
        }

        // A loop with one exit takes fewer copies of its variables on NVIDIA's driver, so where
        // both can tell in advance, they are asked together.
        let first_has_next = self.has_next(first)?;
        let second_has_next = self.has_next(second)?;
        let already_demanded = &mut |_: &mut Self, _| Ok(());
        let demand: &mut Demand<'_, 'b> = match first_has_next.zip(second_has_next) {
            Some((first, second)) => {
                demand(self, first & second)?;
                already_demanded
            }
            None => demand,
        };
        let first = self.next_item(first, from, demand)?;
        let second = self.next_item(second, from, demand)?;
        Ok(Value::tuple([first, second]))
    }

    /// Demands an item of an iterator that knows its length.
    fn demand_any(&mut self, iterator: &Place<'b>, demand: &mut Demand<'_, 'b>) -> Flow<()> {
        let len = self.items_left(iterator)?;
        demand(self, !len.eq(0))
    }

    /// Whether there is another item, for an iterator that is only a count. One that is borrowed
    /// gives `None`, since its owner could see whether it had been advanced.
    fn has_next(&mut self, iterator: &Place<'b>) -> Flow<Option<Val<'b>>> {
        if !matches!(self.layer(iterator), Layer::Record(..)) {
            return Ok(None);
        }
        let (start, end, is_live) = match self.iterator_state(iterator)? {
            State::Counter { start, end, .. } => (start, end, self.b.bool(true)),
            State::Stride {
                start,
                end,
                is_live,
                ..
            } => (start, end, self.get_num(&is_live)?.val),
            _ => return Ok(None),
        };
        let first = self.get_num(&start)?;
        let past = self.get_num(&end)?;
        Ok(Some(is_live & first.below(past.val)))
    }

    /// Calls a predicate on a reference to `item`.
    pub(super) fn accepts(&mut self, predicate: &Place<'b>, item: &Value<'b>) -> Flow<Val<'b>> {
        let verdict = self.invoke_on_reference(predicate, item)?;
        self.val(&verdict)
    }

    /// `closure(&item)`
    pub(super) fn invoke_on_reference(
        &mut self,
        closure: &Place<'b>,
        item: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let item = self.reference(Place::frozen(item.clone()))?;
        self.invoke(closure, vec![item])
    }

    /// The item that a count stands for: the count itself, or a part of a sequence.
    fn item_at(&mut self, items: Option<Items<'b>>, count: Num<'b>) -> Flow<Value<'b>> {
        let Some(items) = items else {
            return Ok(count.into());
        };
        let sequence = self.peel(items.sequence)?;
        let (sequence, len) = self.sequence(&sequence)?;
        let sample = self.peel(items.sample)?;
        let (_, size) = self.sequence(&sample)?;
        let index = count.val;
        let part = match items.item {
            Item::Value => {
                let element = self.element(&sequence, index)?;
                return self.read(&element);
            }
            Item::Reference => self.element(&sequence, index)?,
            Item::Chunk => self.subsequence(&sequence, index * size, size)?,
            Item::RaggedChunk => {
                let start = index * size;
                self.subsequence(&sequence, start, (len - start).umin(size))?
            }
            Item::Window => self.subsequence(&sequence, index, size)?,
            Item::BackChunk => self.subsequence(&sequence, len - (index + 1) * size, size)?,
            Item::RaggedBackChunk => {
                let end = len - index * size;
                let size = end.umin(size);
                self.subsequence(&sequence, end - size, size)?
            }
        };
        self.reference(part)
    }
}
