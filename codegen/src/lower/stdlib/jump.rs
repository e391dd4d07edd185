//! The length of an iterator, and passing over many of its items at once.
//!
//! std does `nth`, `skip`, `count` and `last` in constant time wherever no closure has to run, and
//! so does this. A length of `u64::MAX` stands for that many items or more.

use super::{End, iterator::State, stateful::Stateful};
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::Value,
    },
};

/// How far apart the two bounds of a range are.
struct Extent<'b> {
    /// `end - start` as an `I64`, or zero if that would be negative.
    distance: Val<'b>,
    /// `start <= end`
    is_ordered: Val<'b>,
}

/// What arithmetic alone can do to an iterator. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// Nothing: its items must be taken one at a time.
    Steps,
    /// It can drop items, of an iterator that is borrowed. The owner could tell how many items an
    /// adapter such as `take` or `zip` had taken from that, so those must step.
    JumpsBorrowed,
    /// It can drop items.
    Jumps,
    /// It can also tell the length.
    Counts,
}

impl Reach {
    /// That of an adapter which may leave its inner iterator in another state than std would.
    fn if_owned(self) -> Self {
        match self {
            Self::JumpsBorrowed => Self::Steps,
            other => other,
        }
    }
}

pub fn saturating_sub<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    x - x.umin(y)
}

fn saturating_add<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    x + y.umin(!x)
}

fn div_ceil<'b>(count: Val<'b>, step: Val<'b>) -> Val<'b> {
    count / step + (count % step).umin(1)
}

impl<'b> Lowerer<'b> {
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
                has_items.select(saturating_add(extent.distance, extent.distance.like(1)), 0)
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
            State::Endless { .. } => self.b.u64(u64::MAX),
            State::Stateful(Stateful::Chain, record) => {
                let [first, second] = self.parts(&record)?;
                saturating_add(self.items_left(&first)?, self.items_left(&second)?)
            }
            State::Stateful(kind, record) => self.stateful_items_left(kind, &record)?,
            // rustc demands `ExactSizeIterator` wherever the length is needed.
            State::Filter { .. } => return self.broken("an iterator of known length"),
        })
    }

    /// The number of items that are left once as many as `skipped` holds are gone.
    pub(super) fn items_after(
        &mut self,
        iterator: &Place<'b>,
        skipped: &Place<'b>,
    ) -> Flow<Val<'b>> {
        let len = self.items_left(iterator)?;
        Ok(saturating_sub(len, self.get_num(skipped)?.val))
    }

    fn reach_of(&mut self, iterator: &Place<'b>) -> Flow<Reach> {
        let reach = match self.iterator_state(iterator)? {
            State::Counter { .. }
            | State::Inclusive { .. }
            | State::Endless { .. }
            | State::Stateful(Stateful::Repeat, _) => Reach::Counts,
            // The distance between two 128-bit bounds may be too long to divide by the step.
            State::Stride { start, .. } if !self.get_num(&start)?.ty.is_wide() => Reach::Counts,
            State::Rev { inner }
            | State::Copied { inner }
            | State::Cloned { inner }
            | State::Enumerate { inner, .. } => self.reach_of(&inner)?,
            State::Take { inner, .. } => self.reach_of(&inner)?.if_owned(),
            State::StepBy { inner, .. } => self.reach_of(&inner)?.if_owned().min(Reach::Jumps),
            State::Zip { first, second } => self
                .reach_of(&first)?
                .min(self.reach_of(&second)?)
                .if_owned(),
            State::Stateful(Stateful::Fuse, record) => {
                let [inner] = self.parts(&record)?;
                self.reach_of(&inner)?.if_owned()
            }
            State::Stateful(Stateful::Chain, record) => {
                let [first, second] = self.parts(&record)?;
                match self.reach_of(&first)?.min(self.reach_of(&second)?) {
                    Reach::Counts => Reach::Counts,
                    _ => Reach::Steps,
                }
            }
            _ => Reach::Steps,
        };
        Ok(match self.layer(iterator) {
            Layer::Ref => reach.min(Reach::JumpsBorrowed),
            _ => reach,
        })
    }

    /// Whether items can be dropped by arithmetic alone, with no closure to run.
    pub(super) fn can_jump(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        Ok(self.reach_of(iterator)? > Reach::Steps)
    }

    /// Whether items can be dropped so, and nothing else could tell when that was done.
    pub(super) fn can_jump_unseen(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        Ok(self.reach_of(iterator)? > Reach::JumpsBorrowed)
    }

    /// Whether it is a `Range` or a `RangeInclusive` that is not borrowed.
    pub(super) fn is_range(&mut self, iterator: &Place<'b>) -> Flow<bool> {
        let is_range = matches!(
            self.iterator_state(iterator)?,
            State::Counter { items: None, .. } | State::Inclusive { .. }
        );
        Ok(is_range && !matches!(self.layer(iterator), Layer::Ref))
    }

    /// `Iterator::count`
    pub(super) fn count_items(&mut self, iterator: &Place<'b>) -> Flow<Val<'b>> {
        if self.reach_of(iterator)? < Reach::Counts {
            let count = self.fold_items(iterator, &self.zero(), &|this, count, _| {
                Ok(Value::usize(this.val(&count)? + 1))
            })?;
            return self.val(&count);
        }
        let len = self.items_left(iterator)?;
        self.when(len.eq(u64::MAX), |this| {
            this.drop_items(iterator, len, End::Front)?;
            let excess = this.items_left(iterator)?;
            this.check(excess.eq(0), FaultKind::Overflow, "`count` overflowed")
        })?;
        Ok(len)
    }

    /// Drops as many of the items before the last as arithmetic can.
    pub(super) fn jump_to_last(&mut self, iterator: &Place<'b>) -> Flow<()> {
        if self.reach_of(iterator)? < Reach::Counts {
            return Ok(());
        }
        let len = self.items_left(iterator)?;
        self.drop_items(iterator, saturating_sub(len, len.like(1)), End::Front)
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
            State::Stride {
                start,
                end,
                step,
                is_live,
                ..
            } => {
                let kept = saturating_sub(self.items_left(iterator)?, count);
                let step = self.get_num(&step)?.val;
                self.write(&is_live, &Value::bool(!kept.eq(0)))?;
                // With no item kept the bounds no longer matter, and with one they cannot wrap.
                let first = self.get_num(&start)?;
                let ty = first.val.ty();
                match from {
                    End::Front => {
                        self.write(&start, &first.with(first.val + (count * step).resize(ty)))
                    }
                    End::Back => {
                        let last = first.val + ((kept - 1) * step).resize(ty);
                        self.write(&end, &first.with(last + 1))
                    }
                }
            }
            State::Take {
                inner,
                count: allowed,
            } => {
                let len = match from {
                    End::Front => {
                        let len = self.get_num(&allowed)?.val;
                        self.drop_items(&inner, count.umin(len), from)?;
                        len
                    }
                    // `next_back` drops whatever the inner iterator has beyond its allowance.
                    End::Back => self.items_left(iterator)?,
                };
                self.write(&allowed, &Value::usize(saturating_sub(len, count)))
            }
            State::StepBy { inner, step, .. } => {
                let step = self.get_num(&step)?.val;
                let fits = count.high_product(step).eq(0);
                self.when(fits, |this| this.drop_items(&inner, count * step, from))?;
                self.when(!fits, |this| this.drop_one_by_one(iterator, count, from))
            }
            State::Zip { first, second } if from == End::Front => {
                self.drop_items(&first, count, from)?;
                self.drop_items(&second, count, from)
            }
            State::Zip { first, second } => {
                let kept = saturating_sub(self.items_left(iterator)?, count);
                for side in [first, second] {
                    let excess = self.items_left(&side)? - kept;
                    self.drop_items(&side, excess, from)?;
                }
                Ok(())
            }
            State::Stateful(Stateful::Repeat, _) => Ok(()),
            State::Stateful(Stateful::Fuse, record) => {
                let [inner] = self.parts(&record)?;
                self.drop_items(&inner, count, from)
            }
            State::Stateful(Stateful::Chain, record) => {
                let [first, second] = self.parts(&record)?;
                let [near, far] = match from {
                    End::Front => [first, second],
                    End::Back => [second, first],
                };
                let rest = saturating_sub(count, self.items_left(&near)?);
                self.drop_items(&near, count, from)?;
                self.drop_items(&far, rest, from)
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
}
