//! The methods that ranges have apart from being iterators.

use spirl_trace::stdlib::{Comparison, RangeFn, StdType};

use super::{MethodCall, iterator::State};
use crate::{
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Layer, Place},
        value::{Kind, Value},
    },
};

/// What one field of a range demands of an item.
#[derive(Clone, Copy)]
enum Demand {
    /// `item <comparison> field`
    Bound(Comparison),
    /// That iteration has not exhausted the range.
    NotExhausted,
}

/// The demand of each field of a range, in order.
fn demands(range: StdType) -> Option<&'static [Demand]> {
    const FROM: Demand = Demand::Bound(Comparison::Ge);
    const BELOW: Demand = Demand::Bound(Comparison::Lt);
    const UP_TO: Demand = Demand::Bound(Comparison::Le);
    match range {
        StdType::Range => Some(&[FROM, BELOW]),
        StdType::RangeInclusive => Some(&[FROM, UP_TO, Demand::NotExhausted]),
        StdType::RangeFrom => Some(&[FROM]),
        StdType::RangeTo => Some(&[BELOW]),
        StdType::RangeToInclusive => Some(&[UP_TO]),
        StdType::RangeFull => Some(&[]),
        _ => None,
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn range_method(
        &mut self,
        method: RangeFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let range = &call.referent;
        match method {
            RangeFn::Contains => Ok(Value::bool(self.range_contains(range, &call.arguments[0])?)),
            RangeFn::IsEmpty => Ok(Value::bool(self.range_is_empty(range)?)),
            RangeFn::Start => {
                let [start] = self.parts(range)?;
                self.reference(start)
            }
            RangeFn::End => {
                let [_, end] = self.parts(range)?;
                self.reference(end)
            }
            RangeFn::IntoInner => {
                let [start, end] = self.parts(range)?;
                Ok(Value::tuple([self.read(&start)?, self.read(&end)?]))
            }
        }
    }

    fn range_contains(&mut self, range: &Place<'b>, item: &Value<'b>) -> Flow<Val<'b>> {
        let Layer::Record(Kind::Adt(adt, _), _) = self.layer(range) else {
            return self.broken("a range");
        };
        let Some(demands) = adt.std_type().and_then(demands) else {
            return self.mismatch("a range");
        };
        let mut contains = self.b.bool(true);
        for (position, &demand) in demands.iter().enumerate() {
            let field = self.field(range, position)?;
            let is_met = match demand {
                Demand::Bound(comparison) => {
                    self.compare(comparison, Place::frozen(item.clone()), field)?
                }
                Demand::NotExhausted => !self.get_num(&field)?.val,
            };
            contains = contains & is_met;
        }
        Ok(contains)
    }

    /// The bounds may be floats, so "no items" is not the same as `start >= end`.
    fn range_is_empty(&mut self, range: &Place<'b>) -> Flow<Val<'b>> {
        match self.iterator_state(range)? {
            State::Counter { start, end, .. } => Ok(!self.compare(Comparison::Lt, start, end)?),
            State::Inclusive {
                start,
                end,
                exhausted,
            } => {
                let is_reversed = !self.compare(Comparison::Le, start, end)?;
                Ok(is_reversed | self.get_num(&exhausted)?.val)
            }
            _ => self.broken("a range with two ends"),
        }
    }
}
