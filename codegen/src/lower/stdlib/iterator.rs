//! Iterators, as records.
//!
//! An iterator is a [`Value::Record`] whose kind is an [`Adapter`], or one of std's ranges as it
//! stands. [`State`] names the fields of each. Those that hold more than counts are in
//! `stateful.rs`. `advance.rs` takes their items one at a time, and `jump.rs` many at once.

use spirl_trace::{Scalar, stdlib::StdType};

use super::{result::Side, stateful::Stateful};
use crate::{
    build::Val,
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
    pub fn opposite(self) -> Self {
        match self {
            Self::Front => Self::Back,
            Self::Back => Self::Front,
        }
    }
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
    pub(super) fn update_num(
        &mut self,
        place: &Place<'b>,
        change: impl FnOnce(Val<'b>) -> Val<'b>,
    ) -> Flow<Num<'b>> {
        let old = self.get_num(place)?;
        self.write(place, &old.with(change(old.val)))?;
        Ok(old)
    }

    /// `0_usize`
    pub(super) fn zero(&self) -> Value<'b> {
        Value::scalar(Scalar::Usize, self.b.u64(0))
    }
}
