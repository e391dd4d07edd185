//! The methods of iterators that may stop before the end: `find`, `try_fold`, `eq` and their like.

use spirl_trace::{
    Type,
    stdlib::{Comparison, StdType},
};

use super::{Adapter, End, consume::Step, result::Side};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// The methods that stop at the first item for which a predicate decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Search {
    Any,
    All,
    Position,
    Find,
}

/// Takes an item and the one after it, and says whether they are in order.
type InOrder<'a, 'b> = dyn Fn(&mut Lowerer<'b>, Value<'b>, Value<'b>) -> Flow<Val<'b>> + 'a;

impl<'b> Lowerer<'b> {
    /// `iterator.by_ref().rev()`
    pub(super) fn backwards(&mut self, iterator: &Place<'b>) -> Flow<Place<'b>> {
        let inner = self.reference(iterator.clone())?;
        Ok(Place::frozen(Value::iterator(Adapter::Rev, [inner])))
    }

    pub(super) fn nth_item(
        &mut self,
        iterator: &Place<'b>,
        count: &Value<'b>,
        from: End,
    ) -> Flow<Value<'b>> {
        let count = self.val(count)?;
        self.labelled(|this, exit| {
            let item = this.next_after(iterator, count, from, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &this.none()))
            })?;
            Ok(this.some(item))
        })
    }

    pub(super) fn search(
        &mut self,
        search: Search,
        iterator: &Place<'b>,
        predicate: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let b = self.b;
        let predicate = self.callee(predicate)?;
        let position = b.local(b.u64(0));
        let not_found = match search {
            Search::Any => Value::bool(b.bool(false)),
            Search::All => Value::bool(b.bool(true)),
            Search::Position | Search::Find => self.none(),
        };
        self.for_each(iterator, &not_found, &mut |this, exit, item| {
            let verdict = if search == Search::Find {
                this.accepts(&predicate, &item)?
            } else {
                let verdict = this.invoke(&predicate, vec![item.clone()])?;
                this.val(&verdict)?
            };
            let found = match search {
                Search::Any => Value::bool(b.bool(true)),
                Search::All => Value::bool(b.bool(false)),
                Search::Position => this.some(Value::usize(position.get())),
                Search::Find => this.some(item),
            };
            position.set(position.get() + 1);
            // `all` looks for an item that fails.
            let stops = verdict ^ b.bool(search == Search::All);
            this.when(stops, |this| this.leave(exit, &found))
        })
    }

    pub(super) fn find_map(
        &mut self,
        iterator: &Place<'b>,
        closure: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let closure = self.callee(closure)?;
        self.for_each(iterator, &self.none(), &mut |this, exit, item| {
            let found = this.invoke(&closure, vec![item])?;
            let is_some = this.is_some(&Place::frozen(found.clone()))?;
            this.when(is_some, |this| this.leave(exit, &found))
        })
    }

    pub(super) fn rposition(
        &mut self,
        iterator: &Place<'b>,
        predicate: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let len = self.items_left(iterator)?;
        let backwards = self.backwards(iterator)?;
        let steps = Place::frozen(self.search(Search::Position, &backwards, predicate)?);
        self.map_option(&steps, |this, steps| {
            Ok(Value::usize(len - 1 - this.val(&steps)?))
        })
    }

    /// `value?`, for an `Option`, a `Result` or a `ControlFlow`. Where it fails, `fail` is given
    /// that failure as a value of the type `output`, and must leave.
    pub(super) fn try_value(
        &mut self,
        value: Value<'b>,
        output: &Type,
        fail: impl FnOnce(&mut Self, Value<'b>) -> Flow<()>,
    ) -> Flow<Value<'b>> {
        let value = Place::frozen(value);
        let Type::Adt(adt) = output else {
            return self.broken("a type that can fail");
        };
        if adt.std_type() == Some(StdType::Option) {
            let is_some = self.is_some(&value)?;
            self.when(!is_some, |this| fail(this, this.none()))?;
            let payload = self.payload(&value)?;
            return self.read(&payload);
        }
        let has_failed = self.result_is(&value, Side::Err)?;
        self.when(has_failed, |this| {
            let error = this.result_contents(&value, Side::Err)?;
            fail(this, this.construct(adt, Side::Err as usize, vec![error]))
        })?;
        self.result_contents(&value, Side::Ok)
    }

    /// Folds items for as long as `step` succeeds. `output` is the type that can fail.
    pub(super) fn try_fold_items(
        &mut self,
        iterator: &Place<'b>,
        start: &Value<'b>,
        output: &Type,
        step: &Step<'_, 'b>,
    ) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let result = this.fold_items(iterator, start, &|this, so_far, item| {
                let attempt = step(this, so_far, item)?;
                this.try_value(attempt, output, |this, failure| this.leave(exit, &failure))
            })?;
            this.success(result, output)
        })
    }

    /// `Some(value)`, `Ok(value)` or `Continue(value)`, whichever `output` has.
    pub(super) fn success(&self, value: Value<'b>, output: &Type) -> Flow<Value<'b>> {
        match output {
            Type::Adt(adt) if adt.std_type() == Some(StdType::Option) => Ok(self.some(value)),
            Type::Adt(adt) => Ok(self.construct(adt, Side::Ok as usize, vec![value])),
            _ => self.broken("a type that can fail"),
        }
    }

    /// Compares two iterators by their first items that differ. `None` is less than any item, so
    /// the end of the shorter one decides in the same way.
    pub(super) fn compare_items(
        &mut self,
        comparison: Comparison,
        left: &Place<'b>,
        right: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let right = self.iterator_of(right.clone())?;
        let right = self.cell(&right)?;
        self.repeat(&mut |this, exit| {
            let x = Place::frozen(this.next_option(left, End::Front)?);
            let y = Place::frozen(this.next_option(&right, End::Front)?);
            let goes_on = this.is_some(&x)? & this.compare(Comparison::Eq, x.clone(), y.clone())?;
            this.when(!goes_on, |this| {
                let holds = this.compare(comparison, x, y)?;
                this.leave(exit, &Value::bool(holds))
            })
        })
    }

    /// `is_sorted`, on the items or on their keys.
    pub(super) fn is_ascending(
        &mut self,
        mut iterator: Value<'b>,
        key: Option<&Value<'b>>,
    ) -> Flow<Value<'b>> {
        if let Some(key) = key {
            iterator = Value::iterator(Adapter::Map, [iterator, key.clone()]);
        }
        self.is_in_order(&iterator, &|this, x, y| {
            this.compare(Comparison::Le, Place::frozen(x), Place::frozen(y))
        })
    }

    /// Whether each item is in order with the next.
    pub(super) fn is_in_order(
        &mut self,
        iterator: &Value<'b>,
        in_order: &InOrder<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let iterator = self.cell(iterator)?;
        let [no, yes] = [false, true].map(|answer| Value::bool(self.b.bool(answer)));
        self.labelled(|this, exit| {
            let first = this.next_item(&iterator, End::Front, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &yes))
            })?;
            this.fold_items(&iterator, &first, &|this, before, item| {
                let holds = in_order(this, before, item.clone())?;
                this.when(!holds, |this| this.leave(exit, &no))?;
                Ok(item)
            })?;
            Ok(yes.clone())
        })
    }
}
