//! Iterators, as records with a rule for their next item.
//!
//! The rule makes no `Option`. It passes the condition "there is another" to its caller, which
//! leaves the loop if that fails. So `for x in a.iter().zip(b)` becomes the loop that one would
//! write by hand:
//!
//! ```text
//! loop { if !(i < a.len() & j < b.len()) { break } let x = (&a[i], &b[j]); i += 1; j += 1; .. }
//! ```
//!
//! An iterator is a [`Value::Record`] whose kind is an [`Adapter`], or one of std's ranges as it
//! stands. [`State`] names the fields of each. Those that hold more than counts are in
//! `stateful.rs`.

use spirl_trace::{Scalar, stdlib::StdType};

use super::{result::Side, stateful::Stateful};
use crate::{
    build::Val,
    ir::Type,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, Num, Value},
    },
};

/// What an iterator over a sequence makes of each index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Reference,
    Value,
    Chunk,
    /// A chunk that may be short, if it is the last.
    RaggedChunk,
    Window,
    /// A chunk, counted from the end.
    BackChunk,
    /// A chunk that is counted from the end, and may be short if it is the last.
    RaggedBackChunk,
}

/// The kinds of iterator. A record of each has the fields of its [`State`], in that order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adapter {
    /// A `Range`.
    Counter,
    /// A [`State::Counter`] over a sequence.
    Indexed(Item),
    /// A `RangeInclusive`.
    Inclusive,
    /// A `RangeFrom`.
    Endless,
    /// `step_by` on a `Counter`, or on an `Indexed` with this item.
    Stride(Option<Item>),
    Rev,
    Copied,
    Cloned,
    Enumerate,
    Skip,
    Take,
    /// `step_by` on anything else.
    StepBy,
    Zip,
    Map,
    Filter,
    /// A type of the user's, whose fields are its own business.
    Own,
    Stateful(Stateful),
}

/// An iterator, as the places of its fields.
pub enum State<'b> {
    /// Counts from `start` up to `end`.
    Counter {
        start: Place<'b>,
        end: Place<'b>,
        items: Option<Items<'b>>,
    },
    Inclusive {
        start: Place<'b>,
        end: Place<'b>,
        exhausted: Place<'b>,
    },
    Endless {
        start: Place<'b>,
    },
    /// Counts in steps. `is_live` is cleared when `start` would wrap round.
    Stride {
        start: Place<'b>,
        end: Place<'b>,
        step: Place<'b>,
        is_live: Place<'b>,
        items: Option<Items<'b>>,
    },
    Rev {
        inner: Place<'b>,
    },
    Copied {
        inner: Place<'b>,
    },
    Cloned {
        inner: Place<'b>,
    },
    Enumerate {
        inner: Place<'b>,
        index: Place<'b>,
    },
    /// `count` items are yet to be skipped.
    Skip {
        inner: Place<'b>,
        count: Place<'b>,
    },
    /// At most `count` items are left.
    Take {
        inner: Place<'b>,
        count: Place<'b>,
    },
    /// `gap` items are to be skipped before the next.
    StepBy {
        inner: Place<'b>,
        step: Place<'b>,
        gap: Place<'b>,
    },
    Zip {
        first: Place<'b>,
        second: Place<'b>,
    },
    Map {
        inner: Place<'b>,
        closure: Place<'b>,
    },
    Filter {
        inner: Place<'b>,
        predicate: Place<'b>,
    },
    Own {
        iterator: Place<'b>,
    },
    /// With its whole record.
    Stateful(Stateful, Place<'b>),
}

/// The sequence into which an iterator's counts are indices.
pub struct Items<'b> {
    pub item: Item,
    pub sequence: Place<'b>,
    /// A slice whose length is the size of a chunk: a loop forgets that a number is constant, but
    /// not that a length is. An iterator that owns its array has no such field, and this is the
    /// array again.
    pub sample: Place<'b>,
}

/// The end of an iterator from which an item is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    fn opposite(self) -> Self {
        match self {
            Self::Front => Self::Back,
            Self::Back => Self::Front,
        }
    }
}

/// Takes "there is another item", and leaves the loop unless that holds.
pub type Demand<'a, 'b> = dyn FnMut(&mut Lowerer<'b>, Val<'b>) -> Flow<()> + 'a;

/// How far apart the two bounds of a range are.
struct Extent<'b> {
    /// `end - start` as an `I64`, or zero if that would be negative.
    distance: Val<'b>,
    /// `start <= end`
    is_ordered: Val<'b>,
}

fn saturating_sub<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    x - x.umin(y)
}

fn div_ceil<'b>(count: Val<'b>, step: Val<'b>) -> Val<'b> {
    count / step + (count % step).umin(1)
}

impl<'b> Value<'b> {
    /// An iterator with these fields.
    pub fn iterator(adapter: Adapter, fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Record(Kind::Iterator(adapter), fields.into_iter().collect())
    }
}

impl<'b> Lowerer<'b> {
    /// An iterator over `count` items of a sequence, which are chunks of `size` or single elements.
    pub(super) fn indexed(
        &mut self,
        item: Item,
        sequence: &Place<'b>,
        count: Val<'b>,
        size: Val<'b>,
    ) -> Flow<Value<'b>> {
        let sample = self.reference(sequence.clone().with_len(size))?;
        let start = Value::usize(count.like(0));
        let end = Value::usize(count);
        let sequence = self.reference(sequence.clone())?;
        let fields = [start, end, sequence, sample];
        Ok(Value::iterator(Adapter::Indexed(item), fields))
    }

    /// `IntoIterator::into_iter`.
    pub(super) fn iterator_of(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(value.clone()))?;
        if let Some(adt) = self.own_type(&place) {
            return self.own_iterator_of(value, &adt);
        }
        if let Layer::Enum(adt) = self.layer(&place) {
            let is_borrowed = matches!(value, Value::Ref(_));
            let item = match adt.std_type() {
                Some(StdType::Option) if is_borrowed => Some(self.borrow_option(&place)?),
                Some(StdType::Option) => Some(value.clone()),
                Some(StdType::Result) if is_borrowed => Some(self.borrow_ok(&place)?),
                Some(StdType::Result) => Some(self.result_as_option(&place, Side::Ok)?),
                _ => None,
            };
            if let Some(item) = item {
                return Ok(Stateful::Once.of([item]));
            }
        }
        if !matches!(self.layer(&place), Layer::Sequence) {
            // It is an iterator already, unless this refuses it.
            self.adapter(&place)?;
            return Ok(value);
        }
        if let Value::Array(elements) = &value {
            // It owns its array. A reference would be to a variable that the next trip of a loop
            // fills again.
            let start = self.zero();
            let end = Value::usize(self.b.u64(elements.len() as u64));
            let fields = [start, end, value];
            return Ok(Value::iterator(Adapter::Indexed(Item::Value), fields));
        }
        self.over_elements(Item::Reference, &place)
    }

    fn over_elements(&mut self, item: Item, place: &Place<'b>) -> Flow<Value<'b>> {
        let (sequence, len) = self.sequence(place)?;
        self.indexed(item, &sequence, len, len.like(0))
    }

    /// The iterator of a `for`. It cannot outlive its array, so a constant table need not be
    /// copied.
    pub(in crate::lower) fn iterator_cell(&mut self, value: Value<'b>) -> Flow<Place<'b>> {
        let iterator = match value {
            Value::Array(_) => self.over_elements(Item::Value, &Place::frozen(value))?,
            _ => self.iterator_of(value)?,
        };
        self.cell(&iterator)
    }

    /// The kind of the iterator in a place that holds no reference.
    pub(super) fn adapter(&self, iterator: &Place<'b>) -> Flow<Adapter> {
        let adapter = match self.layer(iterator) {
            _ if self.own_type(iterator).is_some() => Some(Adapter::Own),
            Layer::Record(Kind::Iterator(adapter), _) => Some(adapter),
            Layer::Record(Kind::Adt(adt, _), _) => match adt.std_type() {
                Some(StdType::Range) => Some(Adapter::Counter),
                Some(StdType::RangeInclusive) => Some(Adapter::Inclusive),
                Some(StdType::RangeFrom) => Some(Adapter::Endless),
                _ => None,
            },
            _ => None,
        };
        match adapter {
            Some(adapter) => Ok(adapter),
            None => self.refuse(
                "device code can iterate over ranges, arrays, slices, `Option`, `Result` and \
                 types with a `#[device] impl Iterator`",
            ),
        }
    }

    /// The fields of an iterator, behind any references.
    pub(super) fn iterator_state(&mut self, iterator: &Place<'b>) -> Flow<State<'b>> {
        let iterator = self.peel(iterator.clone())?;
        let adapter = self.adapter(&iterator)?;
        let mut fields = match adapter {
            Adapter::Own | Adapter::Stateful(_) => vec![iterator].into_iter(),
            _ => self.record_fields(&iterator)?.into_iter(),
        };
        let last = fields.as_slice().last().cloned();
        let mut next = || match fields.next() {
            Some(field) => Ok(field),
            None => self.broken("an iterator with all its fields"),
        };
        let items = |item, sequence: Place<'b>| Items {
            item,
            sample: last.unwrap_or_else(|| sequence.clone()),
            sequence,
        };
        Ok(match adapter {
            Adapter::Counter => State::Counter {
                start: next()?,
                end: next()?,
                items: None,
            },
            Adapter::Indexed(item) => State::Counter {
                start: next()?,
                end: next()?,
                items: Some(items(item, next()?)),
            },
            Adapter::Inclusive => State::Inclusive {
                start: next()?,
                end: next()?,
                exhausted: next()?,
            },
            Adapter::Endless => State::Endless { start: next()? },
            Adapter::Stride(item) => State::Stride {
                start: next()?,
                end: next()?,
                step: next()?,
                is_live: next()?,
                items: match item {
                    Some(item) => Some(items(item, next()?)),
                    None => None,
                },
            },
            Adapter::Rev => State::Rev { inner: next()? },
            Adapter::Copied => State::Copied { inner: next()? },
            Adapter::Cloned => State::Cloned { inner: next()? },
            Adapter::Enumerate => State::Enumerate {
                inner: next()?,
                index: next()?,
            },
            Adapter::Skip => State::Skip {
                inner: next()?,
                count: next()?,
            },
            Adapter::Take => State::Take {
                inner: next()?,
                count: next()?,
            },
            Adapter::StepBy => State::StepBy {
                inner: next()?,
                step: next()?,
                gap: next()?,
            },
            Adapter::Zip => State::Zip {
                first: next()?,
                second: next()?,
            },
            Adapter::Map => State::Map {
                inner: next()?,
                closure: next()?,
            },
            Adapter::Filter => State::Filter {
                inner: next()?,
                predicate: next()?,
            },
            Adapter::Own => State::Own { iterator: next()? },
            Adapter::Stateful(kind) => State::Stateful(kind, next()?),
        })
    }

    pub(super) fn record_fields(&mut self, record: &Place<'b>) -> Flow<Vec<Place<'b>>> {
        let Layer::Record(_, len) = self.layer(record) else {
            return self.broken("a record");
        };
        (0..len)
            .map(|position| self.field(record, position))
            .collect()
    }

    /// Replaces a number with a function of it, and returns the old one.
    fn update_num(
        &mut self,
        place: &Place<'b>,
        change: impl FnOnce(Val<'b>) -> Val<'b>,
    ) -> Flow<Num<'b>> {
        let old = self.get_num(place)?;
        self.write(place, &old.with(change(old.val)))?;
        Ok(old)
    }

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

    fn range_extent(&mut self, start: &Place<'b>, end: &Place<'b>) -> Flow<Extent<'b>> {
        let start = self.get_num(start)?;
        let end = self.get_num(end)?;
        let distance = start.below(end.val).select(end.val - start.val, 0);
        Ok(Extent {
            distance: distance.saturate_to_u64(),
            is_ordered: !end.below(start.val),
        })
    }

    /// The number of items left, for an iterator that knows it.
    pub(super) fn items_left(&mut self, iterator: &Place<'b>) -> Flow<Val<'b>> {
        Ok(match self.iterator_state(iterator)? {
            State::Counter { start, end, .. } => self.range_extent(&start, &end)?.distance,
            State::Inclusive {
                start,
                end,
                exhausted,
            } => {
                let extent = self.range_extent(&start, &end)?;
                let has_items = extent.is_ordered & !self.get_num(&exhausted)?.val;
                has_items.select(extent.distance + 1, 0)
            }
            State::Stride {
                start,
                end,
                step,
                is_live,
                ..
            } => {
                let is_live = self.get_num(&is_live)?.val;
                let distance = self.range_extent(&start, &end)?.distance;
                let step = self.get_num(&step)?.val;
                is_live.select(div_ceil(distance, step), 0)
            }
            State::Rev { inner }
            | State::Copied { inner }
            | State::Cloned { inner }
            | State::Enumerate { inner, .. }
            | State::Map { inner, .. } => self.items_left(&inner)?,
            State::Skip { inner, count } => self.items_after(&inner, &count)?,
            State::Take { inner, count } => {
                self.items_left(&inner)?.umin(self.get_num(&count)?.val)
            }
            State::StepBy { inner, step, gap } => {
                let after_gap = self.items_after(&inner, &gap)?;
                div_ceil(after_gap, self.get_num(&step)?.val)
            }
            State::Zip { first, second } => {
                self.items_left(&first)?.umin(self.items_left(&second)?)
            }
            State::Own { iterator } => self.own_items_left(&iterator)?,
            State::Stateful(kind, record) => self.stateful_items_left(kind, &record)?,
            // rustc demands `ExactSizeIterator` wherever the length is needed.
            State::Endless { .. } | State::Filter { .. } => {
                return self.broken("an iterator of known length");
            }
        })
    }

    /// The number of items that are left once as many as `skipped` holds are gone.
    fn items_after(&mut self, iterator: &Place<'b>, skipped: &Place<'b>) -> Flow<Val<'b>> {
        let len = self.items_left(iterator)?;
        Ok(saturating_sub(len, self.get_num(skipped)?.val))
    }

    /// Whether items can be dropped by arithmetic alone, with no closure to run.
    pub(super) fn can_jump(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        match self.iterator_state(iterator)? {
            State::Counter { .. } | State::Inclusive { .. } | State::Endless { .. } => Ok(true),
            State::Rev { inner }
            | State::Copied { inner }
            | State::Cloned { inner }
            | State::Enumerate { inner, .. } => self.can_jump(&inner),
            _ => Ok(false),
        }
    }

    /// Drops up to `count` items from one end.
    pub(super) fn drop_items(
        &mut self,
        iterator: &Place<'b>,
        count: Val<'b>,
        from: End,
    ) -> Flow<()> {
        let state = self.iterator_state(iterator)?;
        if count.constant() == Some(0) {
            return Ok(());
        }
        if !self.can_jump(iterator)? {
            return self.drop_one_by_one(iterator, count, from);
        }
        match state {
            State::Counter { start, end, .. } => {
                let count = count.umin(self.items_left(iterator)?);
                self.move_bound(&start, &end, count, from)
            }
            State::Inclusive {
                start,
                end,
                exhausted,
            } => {
                let first = self.get_num(&start)?;
                let last = self.get_num(&end)?;
                let is_ordered = !last.below(first.val);
                let distance = is_ordered.select(last.val - first.val, 0).saturate_to_u64();
                self.update_num(&exhausted, |was| was | distance.ult(count))?;
                let count = count.umin(distance).resize(first.val.ty());
                self.move_bound(&start, &end, count, from)
            }
            State::Endless { start } => {
                self.update_num(&start, |start| start + count.resize(start.ty()))?;
                Ok(())
            }
            State::Rev { inner } => self.drop_items(&inner, count, from.opposite()),
            State::Copied { inner } | State::Cloned { inner } => {
                self.drop_items(&inner, count, from)
            }
            State::Enumerate { inner, index } => {
                if from == End::Front {
                    self.update_num(&index, |index| index + count)?;
                }
                self.drop_items(&inner, count, from)
            }
            _ => self.broken("an iterator that can jump"),
        }
    }

    /// Moves one bound of a range towards the other.
    fn move_bound(
        &mut self,
        start: &Place<'b>,
        end: &Place<'b>,
        count: Val<'b>,
        from: End,
    ) -> Flow<()> {
        match from {
            End::Front => self.update_num(start, |bound| bound + count.resize(bound.ty()))?,
            End::Back => self.update_num(end, |bound| bound - count.resize(bound.ty()))?,
        };
        Ok(())
    }

    fn drop_one_by_one(&mut self, iterator: &Place<'b>, count: Val<'b>, from: End) -> Flow<()> {
        let unit = Value::unit();
        self.for_indices(count, &unit, &mut |this, exit, _| {
            this.next_item(iterator, from, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &unit))
            })?;
            Ok(())
        })?;
        Ok(())
    }

    /// `0_usize`
    pub(super) fn zero(&self) -> Value<'b> {
        Value::scalar(Scalar::Usize, self.b.u64(0))
    }
}
