//! Iterators, as records with a rule for their next item.
//!
//! The rule makes no `Option`. It passes the condition "there is another" to its caller, which
//! leaves the loop if that fails. So `for x in a.iter().zip(b)` becomes the loop that one would
//! write by hand.

use spirl_trace::Scalar;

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
}

/// The kinds of iterator, each with the fields of its record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Adapter {
    /// `start, end`, like a `Range`.
    Counter,
    /// `start, end, exhausted`, like a `RangeInclusive`.
    Inclusive,
    /// `start`, like a `RangeFrom`.
    Endless,
    /// `start, end, step, has not wrapped`, and over a sequence the rest of `Indexed`.
    Stride(Option<Item>),
    /// `start, end, sequence, sample`. The sample's length is the size of a chunk: a loop forgets
    /// that a number is constant, but not that a length is. An iterator that owns its array has no
    /// sample.
    Indexed(Item),
    /// `inner`
    Rev,
    /// `inner`. True if it clones.
    Copied(bool),
    /// `inner, count`
    Enumerate,
    /// `inner, items to skip`
    Skip,
    /// `inner, items left`
    Take,
    /// `inner, step, items to skip before the next`
    StepBy,
    /// `first, second`
    Zip,
    /// `inner, closure`
    Map,
    /// `inner, closure`
    Filter,
}

/// Takes "there is another item", and leaves the loop unless that holds.
pub type Demand<'a, 'b> = dyn FnMut(&mut Lowerer<'b>, Val<'b>) -> Flow<()> + 'a;

fn saturating_sub<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    x - x.umin(y)
}

impl<'b> Lowerer<'b> {
    pub(super) fn indexed(
        &mut self,
        item: Item,
        sequence: Place<'b>,
        count: Val<'b>,
        size: Val<'b>,
    ) -> Flow<Value<'b>> {
        let sample = self.reference(Place {
            len: Some(size),
            ..sequence.clone()
        })?;
        let fields = [
            Value::usize(count.like(0)),
            Value::usize(count),
            self.reference(sequence)?,
            sample,
        ];
        Ok(Value::Record(
            Kind::Iterator(Adapter::Indexed(item)),
            fields.into(),
        ))
    }

    /// `IntoIterator::into_iter`.
    pub(super) fn iterator_of(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(value.clone()))?;
        if !matches!(self.layer(&place), Layer::Sequence) {
            return self.adapter(&place).map(|_| value);
        }
        if let Value::Array(elements) = &value {
            // It owns its array. A reference would be to a variable that the next trip of a loop
            // fills again.
            let fields = [
                self.zero(),
                Value::usize(self.b.u64(elements.len() as u64)),
                value,
            ];
            return Ok(Value::Record(
                Kind::Iterator(Adapter::Indexed(Item::Value)),
                fields.into(),
            ));
        }
        self.over(Item::Reference, &place)
    }

    fn over(&mut self, item: Item, place: &Place<'b>) -> Flow<Value<'b>> {
        let (sequence, len) = self.sequence(place)?;
        self.indexed(item, sequence, len, len.like(0))
    }

    /// The iterator of a `for`. It cannot outlive its array, so a constant table need not be
    /// copied.
    pub(in crate::lower) fn iterator_cell(&mut self, value: Value<'b>) -> Flow<Place<'b>> {
        let iterator = match value {
            Value::Array(_) => self.over(Item::Value, &Place::frozen(value))?,
            _ => self.iterator_of(value)?,
        };
        self.cell(&iterator)
    }

    /// The kind of an iterator, and its fields.
    pub(super) fn adapter(&mut self, iterator: &Place<'b>) -> Flow<(Adapter, Vec<Place<'b>>)> {
        let iterator = self.peel(iterator.clone())?;
        let (adapter, len) = match self.layer(&iterator) {
            Layer::Record(Kind::Iterator(adapter), len) => (adapter, len),
            Layer::Record(Kind::Adt(adt, _), len) if adt.is_std && adt.name == "Range" => {
                (Adapter::Counter, len)
            }
            Layer::Record(Kind::Adt(adt, _), len) if adt.is_std && adt.name == "RangeInclusive" => {
                (Adapter::Inclusive, len)
            }
            Layer::Record(Kind::Adt(adt, _), len) if adt.is_std && adt.name == "RangeFrom" => {
                (Adapter::Endless, len)
            }
            _ => {
                return self.refuse(
                    "device code can iterate over ranges, arrays and slices; for a type of your \
                     own, write `while let Some(x) = it.next()`",
                );
            }
        };
        Ok((
            adapter,
            (0..len)
                .map(|position| self.field(&iterator, position))
                .collect::<Flow<_>>()?,
        ))
    }

    pub(super) fn get_num(&mut self, place: &Place<'b>) -> Flow<Num<'b>> {
        self.read(place).and_then(|value| self.num(&value))
    }

    /// Replaces a number with a function of it, and returns the old one.
    fn update(
        &mut self,
        place: &Place<'b>,
        change: impl FnOnce(Val<'b>) -> Val<'b>,
    ) -> Flow<Num<'b>> {
        let old = self.get_num(place)?;
        self.write(place, &old.with(change(old.val))).map(|()| old)
    }

    /// Takes an item, from the back if `back`.
    pub(in crate::lower) fn next(
        &mut self,
        iterator: &Place<'b>,
        back: bool,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let (adapter, fields) = self.adapter(iterator)?;
        match (adapter, &fields[..]) {
            (Adapter::Counter | Adapter::Indexed(_), [start, end, rest @ ..]) => {
                let first = self.get_num(start)?;
                let past = self.get_num(end)?;
                demand(self, first.below(past.val))?;
                let (place, index, moved) = if back {
                    (end, past.val - 1, past.val - 1)
                } else {
                    (start, first.val, first.val + 1)
                };
                self.write(place, &first.with(moved))?;
                match adapter {
                    Adapter::Indexed(item) => self.item(item, rest, index),
                    _ => Ok(first.with(index)),
                }
            }
            (Adapter::Inclusive, [start, end, exhausted]) => {
                let first = self.get_num(start)?;
                let last = self.get_num(end)?;
                let is_done = self.get_num(exhausted)?.val;
                demand(self, !is_done & !last.below(first.val))?;
                let has_more = first.below(last.val);
                self.write(exhausted, &Value::bool(!has_more))?;
                let (place, step) = if back { (end, u64::MAX) } else { (start, 1) };
                Ok(self
                    .update(place, |item| has_more.select(item + step, item))?
                    .into())
            }
            (Adapter::Endless, [start]) => Ok(self.update(start, |item| item + 1)?.into()),
            (Adapter::Stride(item), [start, end, step, is_live, rest @ ..]) => {
                let first = self.get_num(start)?;
                let past = self.get_num(end)?;
                let step = self.get_num(step)?.val;
                let live = self.get_num(is_live)?.val;
                demand(self, live & first.below(past.val))?;
                let index = if back {
                    let last = first.val
                        + ((past.val - first.val - 1).resize(Type::I64) / step * step)
                            .resize(first.val.ty());
                    self.write(end, &first.with(last))?;
                    last
                } else {
                    self.write(
                        is_live,
                        &Value::bool(step.ule((first.greatest() - first.val).resize(Type::I64))),
                    )?;
                    self.write(start, &first.with(first.val + step.resize(first.val.ty())))?;
                    first.val
                };
                item.map_or(Ok(first.with(index)), |item| self.item(item, rest, index))
            }
            (Adapter::Rev, [inner]) => self.next(inner, !back, demand),
            (Adapter::Copied(is_clone), [inner]) => self
                .next(inner, back, demand)
                .and_then(|item| self.copy_referent(item, is_clone)),
            (Adapter::Enumerate, [inner, count]) => {
                let item = self.next(inner, back, demand)?;
                let index = if back {
                    self.get_num(count)?.val + self.len(inner)?
                } else {
                    self.update(count, |count| count + 1)?.val
                };
                Ok(Value::tuple([Value::usize(index), item]))
            }
            (Adapter::Skip, [inner, _]) if back => {
                let len = self.len(iterator)?;
                demand(self, !len.eq(0))?;
                self.next(inner, back, demand)
            }
            (Adapter::Skip, [inner, count]) => {
                let count = self.update(count, |count| count.like(0))?.val;
                self.advance(inner, count, false)?;
                self.next(inner, back, demand)
            }
            (Adapter::Take, [inner, left]) => {
                let count = self.get_num(left)?;
                demand(self, !count.val.eq(0))?;
                self.write(left, &count.with(count.val - 1))?;
                if back {
                    let excess = saturating_sub(self.len(inner)?, count.val);
                    self.advance(inner, excess, true)?;
                }
                self.next(inner, back, demand)
            }
            (Adapter::StepBy, [inner, step, gap]) => {
                let step = self.get_num(step)?.val;
                let count = match back {
                    true => {
                        (saturating_sub(self.len(inner)?, self.get_num(gap)?.val) + (step - 1))
                            % step
                    }
                    false => self.update(gap, |_| step - 1)?.val,
                };
                if back {
                    let len = self.len(iterator)?;
                    demand(self, !len.eq(0))?;
                }
                self.advance(inner, count, back)?;
                self.next(inner, back, demand)
            }
            (Adapter::Zip, [first, second]) => {
                if back {
                    let a = self.len(first)?;
                    let b = self.len(second)?;
                    self.advance(first, saturating_sub(a, b), true)?;
                    self.advance(second, saturating_sub(b, a), true)?;
                }
                // A loop with one exit takes fewer copies of its variables on NVIDIA's driver.
                if let (Some(a), Some(b)) = (self.has_next(first)?, self.has_next(second)?) {
                    demand(self, a & b)?;
                    let mut next = |inner| self.next(inner, back, &mut |_, _| Ok(()));
                    return Ok(Value::tuple([next(first)?, next(second)?]));
                }
                Ok(Value::tuple([
                    self.next(first, back, demand)?,
                    self.next(second, back, demand)?,
                ]))
            }
            (Adapter::Map, [inner, closure]) => self
                .next(inner, back, demand)
                .and_then(|item| self.invoke(closure, vec![item])),
            (Adapter::Filter, [inner, closure]) => self.repeat(&mut |this, exit| {
                let item = this.next(inner, back, demand)?;
                let keeps = this.accepts(closure, &item)?;
                this.when(keeps, |this| this.leave(exit, &item))
            }),
            _ => self.mismatch("an iterator"),
        }
    }

    /// Whether there is another item, for an iterator that is only a count, and that no one else
    /// can see.
    fn has_next(&mut self, iterator: &Place<'b>) -> Flow<Option<Val<'b>>> {
        if !matches!(self.layer(iterator), Layer::Record(..)) {
            return Ok(None);
        }
        let (adapter, fields) = self.adapter(iterator)?;
        let is_live = match adapter {
            Adapter::Counter | Adapter::Indexed(_) => self.b.bool(true),
            Adapter::Stride(_) => self.get_num(&fields[3])?.val,
            _ => return Ok(None),
        };
        Ok(Some(
            is_live
                & self
                    .get_num(&fields[0])?
                    .below(self.get_num(&fields[1])?.val),
        ))
    }

    /// Calls a predicate on a reference to `item`.
    pub(super) fn accepts(&mut self, predicate: &Place<'b>, item: &Value<'b>) -> Flow<Val<'b>> {
        let item = self.reference(Place::frozen(item.clone()))?;
        self.invoke(predicate, vec![item])
            .and_then(|verdict| self.val(&verdict))
    }

    fn item(&mut self, item: Item, fields: &[Place<'b>], index: Val<'b>) -> Flow<Value<'b>> {
        let mut open = |field: &Place<'b>| {
            self.peel(field.clone())
                .and_then(|place| self.sequence(&place))
        };
        let (sequence, len) = open(&fields[0])?;
        let (_, size) = open(&fields[fields.len() - 1])?;
        let place = match item {
            Item::Reference | Item::Value => self.element(&sequence, index)?,
            Item::Chunk => self.subsequence(&sequence, index * size, size)?,
            Item::RaggedChunk => {
                self.subsequence(&sequence, index * size, (len - index * size).umin(size))?
            }
            Item::Window => self.subsequence(&sequence, index, size)?,
        };
        if item == Item::Value {
            self.read(&place)
        } else {
            self.reference(place)
        }
    }

    /// The number of items left, for an iterator that knows it.
    pub(super) fn len(&mut self, iterator: &Place<'b>) -> Flow<Val<'b>> {
        let (adapter, fields) = self.adapter(iterator)?;
        let distance = |this: &mut Self| {
            let start = this.get_num(&fields[0])?;
            let end = this.get_num(&fields[1])?;
            Ok((
                start
                    .below(end.val)
                    .select(end.val - start.val, 0)
                    .resize(Type::I64),
                !end.below(start.val),
            ))
        };
        let div_ceil = |count: Val<'b>, step: Val<'b>| count / step + (count % step).umin(1);
        Ok(match adapter {
            Adapter::Counter | Adapter::Indexed(_) => distance(self)?.0,
            Adapter::Inclusive => {
                let (count, is_ordered) = distance(self)?;
                (is_ordered & !self.get_num(&fields[2])?.val).select(count + 1, 0)
            }
            Adapter::Stride(_) => self.get_num(&fields[3])?.val.select(
                div_ceil(distance(self)?.0, self.get_num(&fields[2])?.val),
                0,
            ),
            Adapter::Rev | Adapter::Copied(_) | Adapter::Enumerate | Adapter::Map => {
                self.len(&fields[0])?
            }
            Adapter::Skip => saturating_sub(self.len(&fields[0])?, self.get_num(&fields[1])?.val),
            Adapter::Take => self.len(&fields[0])?.umin(self.get_num(&fields[1])?.val),
            Adapter::StepBy => div_ceil(
                saturating_sub(self.len(&fields[0])?, self.get_num(&fields[2])?.val),
                self.get_num(&fields[1])?.val,
            ),
            Adapter::Zip => self.len(&fields[0])?.umin(self.len(&fields[1])?),
            Adapter::Endless | Adapter::Filter => {
                return self.mismatch("an iterator of known length");
            }
        })
    }

    /// Whether items can be dropped by arithmetic alone, with no closure to run.
    pub(super) fn can_jump(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        let (adapter, fields) = self.adapter(iterator)?;
        Ok(match adapter {
            Adapter::Counter | Adapter::Inclusive | Adapter::Indexed(_) | Adapter::Endless => true,
            Adapter::Rev | Adapter::Copied(_) | Adapter::Enumerate => self.can_jump(&fields[0])?,
            _ => false,
        })
    }

    /// Drops up to `count` items.
    pub(super) fn advance(&mut self, iterator: &Place<'b>, count: Val<'b>, back: bool) -> Flow<()> {
        let (adapter, fields) = self.adapter(iterator)?;
        match adapter {
            _ if count.constant() == Some(0) => Ok(()),
            _ if !self.can_jump(iterator)? => {
                let unit = Value::unit();
                let skip = &mut |this: &mut Self, exit: &_, _| {
                    this.next(iterator, back, &mut |this, has_more| {
                        this.when(!has_more, |this| this.leave(exit, &unit))
                    })
                    .map(drop)
                };
                self.for_indices(count, &unit, skip).map(drop)
            }
            Adapter::Endless => self
                .update(&fields[0], |start| start + count.resize(start.ty()))
                .map(drop),
            Adapter::Inclusive => {
                let first = self.get_num(&fields[0])?;
                let last = self.get_num(&fields[1])?;
                let is_ordered = !last.below(first.val);
                let distance = is_ordered.select(last.val - first.val, 0).resize(Type::I64);
                self.update(&fields[2], |is_done| is_done | distance.ult(count))?;
                let count = count.umin(distance).resize(first.val.ty());
                self.update(&fields[usize::from(back)], |bound| {
                    if back { bound - count } else { bound + count }
                })
                .map(drop)
            }
            Adapter::Counter | Adapter::Indexed(_) => {
                let count = count.umin(self.len(iterator)?);
                let change = |bound: Val<'b>| {
                    if back {
                        bound - count.resize(bound.ty())
                    } else {
                        bound + count.resize(bound.ty())
                    }
                };
                self.update(&fields[usize::from(back)], change).map(drop)
            }
            _ => {
                if adapter == Adapter::Enumerate && !back {
                    self.update(&fields[1], |index| index + count)?;
                }
                self.advance(&fields[0], count, back != (adapter == Adapter::Rev))
            }
        }
    }

    pub(super) fn zero(&self) -> Value<'b> {
        Value::scalar(Scalar::Usize, self.b.u64(0))
    }
}
