//! The methods of iterators: those that wrap one in another, and those that run it.

use spirl_trace::{
    Scalar, Type,
    stdlib::{BinaryOp, Comparison, IteratorFn},
};

use super::{Adapter, End, MethodCall, order::Extreme};
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        compare::Relation,
        control::Exit,
        place::Place,
        value::{Num, Value, ir_type},
    },
};

/// Takes the running result and an item, and gives the new result.
type Step<'a, 'b> = dyn Fn(&mut Lowerer<'b>, Value<'b>, Value<'b>) -> Flow<Value<'b>> + 'a;

/// The methods that stop at the first item for which a predicate decides.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Search {
    Any,
    All,
    Position,
    Find,
}

/// How `min`, `max` and their other forms compare items. Each `T` is a closure.
#[derive(Clone, Copy)]
enum Ranking<T> {
    /// By `Ord`.
    Natural,
    /// By a closure that compares two items.
    By(T),
    /// By the key that a closure gives for each.
    ByKey(T),
}

/// `sum` or `product`.
#[derive(Clone, Copy)]
enum Total {
    Sum,
    Product,
}

impl<'b> Lowerer<'b> {
    pub(super) fn iterator_method(
        &mut self,
        method: IteratorFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        use {Extreme::*, Ranking::*};

        let receiver = &call.receiver;
        let arguments = call.arguments;
        match method {
            // These borrow the iterator.
            IteratorFn::Len => Ok(Value::usize(self.items_left(receiver)?)),
            IteratorFn::ByRef => self.adjust(receiver.clone(), call.output),
            IteratorFn::Next => self.next_option(receiver, End::Front),
            IteratorFn::NextBack => self.next_option(receiver, End::Back),
            IteratorFn::Nth => {
                let count = self.val(&arguments[0])?;
                self.drop_items(receiver, count, End::Front)?;
                self.next_option(receiver, End::Front)
            }
            IteratorFn::Any => self.search(Search::Any, receiver, &arguments[0]),
            IteratorFn::All => self.search(Search::All, receiver, &arguments[0]),
            IteratorFn::Position => self.search(Search::Position, receiver, &arguments[0]),
            IteratorFn::Find => self.search(Search::Find, receiver, &arguments[0]),
            IteratorFn::FindMap => self.find_map(receiver, &arguments[0]),

            // These wrap it.
            IteratorFn::Rev => self.wrap_iterator(Adapter::Rev, call),
            IteratorFn::Copied => self.wrap_iterator(Adapter::Copied, call),
            IteratorFn::Cloned => self.wrap_iterator(Adapter::Cloned, call),
            IteratorFn::Take => self.wrap_iterator(Adapter::Take, call),
            IteratorFn::Map => self.wrap_iterator(Adapter::Map, call),
            IteratorFn::Filter => self.wrap_iterator(Adapter::Filter, call),
            IteratorFn::Enumerate => {
                let inner = self.take_iterator(call)?;
                Ok(Value::iterator(Adapter::Enumerate, [inner, self.zero()]))
            }
            IteratorFn::Zip => {
                let first = self.take_iterator(call)?;
                let second = self.iterator_of(arguments[0].clone())?;
                Ok(Value::iterator(Adapter::Zip, [first, second]))
            }
            IteratorFn::StepBy => self.step_by(call),
            IteratorFn::Skip => self.skip_items(call),

            // These run it to its end.
            IteratorFn::Sum => self.total(Total::Sum, call),
            IteratorFn::Product => self.total(Total::Product, call),
            IteratorFn::Min => self.best_item(Min, Natural, call),
            IteratorFn::Max => self.best_item(Max, Natural, call),
            IteratorFn::MinBy => self.best_item(Min, By(&arguments[0]), call),
            IteratorFn::MaxBy => self.best_item(Max, By(&arguments[0]), call),
            IteratorFn::MinByKey => self.best_item(Min, ByKey(&arguments[0]), call),
            IteratorFn::MaxByKey => self.best_item(Max, ByKey(&arguments[0]), call),
            IteratorFn::Count => {
                let iterator = self.own_iterator(call)?;
                self.fold_items(&iterator, &self.zero(), &|this, count, _| {
                    Ok(Value::usize(this.val(&count)? + 1))
                })
            }
            IteratorFn::Last => {
                let iterator = self.own_iterator(call)?;
                self.reduce_items(&iterator, &|_, _, item| Ok(item))
            }
            IteratorFn::ForEach => {
                let iterator = self.own_iterator(call)?;
                let closure = self.callee(&arguments[0])?;
                self.fold_items(&iterator, &Value::unit(), &|this, _, item| {
                    this.invoke(&closure, vec![item])
                })
            }
            IteratorFn::Fold => {
                let iterator = self.own_iterator(call)?;
                let closure = self.callee(&arguments[1])?;
                self.fold_items(&iterator, &arguments[0], &|this, so_far, item| {
                    this.invoke(&closure, vec![so_far, item])
                })
            }
            IteratorFn::Reduce => {
                let iterator = self.own_iterator(call)?;
                let closure = self.callee(&arguments[0])?;
                self.reduce_items(&iterator, &|this, so_far, item| {
                    this.invoke(&closure, vec![so_far, item])
                })
            }
        }
    }

    /// The receiver of a method that takes it by value, as an iterator.
    pub(super) fn take_iterator(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let receiver = self.read(&call.receiver)?;
        self.iterator_of(receiver)
    }

    /// Like [`Lowerer::take_iterator`], in a new place where it can be run.
    fn own_iterator(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Place<'b>> {
        let iterator = self.take_iterator(call)?;
        self.cell(&iterator)
    }

    /// An adapter whose fields are the receiver and then the arguments.
    fn wrap_iterator(&mut self, adapter: Adapter, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let mut fields = vec![self.take_iterator(call)?];
        fields.extend_from_slice(call.arguments);
        Ok(Value::iterator(adapter, fields))
    }

    fn step_by(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let inner = self.take_iterator(call)?;
        let step = call.arguments[0].clone();
        let is_zero = self.val(&step)?.eq(0);
        let message = "`step_by` needs a step that is not zero";
        self.check(!is_zero, FaultKind::Panic, message)?;

        // An iterator that is only a count, and is not borrowed, can simply count in steps.
        let referent = self.peel(Place::frozen(inner.clone()))?;
        let (counter, item) = match (&inner, self.adapter(&referent)?) {
            (Value::Record(_, fields), Adapter::Counter) => (fields, None),
            (Value::Record(_, fields), Adapter::Indexed(item)) => (fields, Some(item)),
            _ => return Ok(Value::iterator(Adapter::StepBy, [inner, step, self.zero()])),
        };
        let (bounds, items) = counter.split_at(2);
        let is_live = Value::bool(self.b.bool(true));
        let fields = [bounds, &[step, is_live], items].concat();
        Ok(Value::iterator(Adapter::Stride(item), fields))
    }

    fn skip_items(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let inner = self.take_iterator(call)?;
        let count = &call.arguments[0];
        let is_borrowed = matches!(inner, Value::Ref(_));
        if is_borrowed || !self.can_jump(&Place::frozen(inner.clone()))? {
            return Ok(Value::iterator(Adapter::Skip, [inner, count.clone()]));
        }
        // Nothing can tell that the items were skipped early, and the loop is the simpler for it.
        let iterator = self.cell(&inner)?;
        let count = self.val(count)?;
        self.drop_items(&iterator, count, End::Front)?;
        self.read(&iterator)
    }

    /// Takes an item, or leaves by `exit` with `None`.
    fn next_or_none(
        &mut self,
        iterator: &Place<'b>,
        from: End,
        exit: &Exit<'b>,
    ) -> Flow<Value<'b>> {
        self.next_item(iterator, from, &mut |this, has_more| {
            this.when(!has_more, |this| this.leave(exit, &this.none()))
        })
    }

    fn next_option(&mut self, iterator: &Place<'b>, from: End) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let item = this.next_or_none(iterator, from, exit)?;
            Ok(this.some(item))
        })
    }

    fn search(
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

    fn find_map(&mut self, iterator: &Place<'b>, closure: &Value<'b>) -> Flow<Value<'b>> {
        let closure = self.callee(closure)?;
        self.for_each(iterator, &self.none(), &mut |this, exit, item| {
            let found = this.invoke(&closure, vec![item])?;
            let is_some = this.is_some(&Place::frozen(found.clone()))?;
            this.when(is_some, |this| this.leave(exit, &found))
        })
    }

    /// `min`, `max`, and their forms that end in `_by` and `_by_key`.
    fn best_item(
        &mut self,
        extreme: Extreme,
        ranking: Ranking<&Value<'b>>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let iterator = self.own_iterator(call)?;
        let ranking = match ranking {
            Ranking::Natural => Ranking::Natural,
            Ranking::By(closure) => Ranking::By(self.callee(closure)?),
            Ranking::ByKey(closure) => Ranking::ByKey(self.callee(closure)?),
        };
        self.labelled(|this, exit| {
            let first = this.next_or_none(&iterator, End::Front, exit)?;
            let first_key = this.ranking_key(&ranking, &first)?;
            let best_key = this.cell(&first_key)?;
            let best = this.cell(&first)?;
            this.for_each(&iterator, &Value::unit(), &mut |this, _, item| {
                let key = this.ranking_key(&ranking, &item)?;
                let held = this.read(&best_key)?;
                let is_lower = this.ranks_lower(&ranking, &key, &held)?;
                // Of equals, `min` gives the first and `max` the last.
                let is_better = is_lower ^ this.b.bool(extreme == Extreme::Max);
                this.when(is_better, |this| {
                    this.write(&best_key, &key)?;
                    this.write(&best, &item)
                })
            })?;
            let best = this.read(&best)?;
            Ok(this.some(best))
        })
    }

    /// What an item is ranked by.
    fn ranking_key(&mut self, ranking: &Ranking<Place<'b>>, item: &Value<'b>) -> Flow<Value<'b>> {
        let Ranking::ByKey(closure) = ranking else {
            return Ok(item.clone());
        };
        let item = self.reference(Place::frozen(item.clone()))?;
        self.invoke(closure, vec![item])
    }

    /// Whether `key` comes strictly before the key that is `held`.
    fn ranks_lower(
        &mut self,
        ranking: &Ranking<Place<'b>>,
        key: &Value<'b>,
        held: &Value<'b>,
    ) -> Flow<Val<'b>> {
        let key = Place::frozen(key.clone());
        let held = Place::frozen(held.clone());
        let Ranking::By(closure) = ranking else {
            return self.compare(Comparison::Lt, key, held);
        };
        // std passes the earlier item first.
        let arguments = vec![self.reference(held)?, self.reference(key)?];
        let ordering = Place::frozen(self.invoke(closure, arguments)?);
        Ok(Relation::of_ordering(self.tag(&ordering)?).greater)
    }

    fn total(&mut self, total: Total, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let iterator = self.own_iterator(call)?;
        let &Type::Scalar(ty) = call.output else {
            return self.unsupported_call(call);
        };
        if ty.is_half() {
            return self.refuse(
                "sum or multiply `f16` and `bf16` values as `f32`, with `.map(|x| x.to_f32())`",
            );
        }
        let one = Num {
            ty: Scalar::U32,
            val: self.b.u32(1),
        };
        let one = self.cast(one, ty);
        // A sum of floats starts from -0.0, as std's does.
        let zero = if ty.is_float() {
            one.sign_bit()
        } else {
            self.b.constant(ir_type(ty), 0)
        };
        let (start, op) = match total {
            Total::Sum => (one.with(zero), BinaryOp::Add),
            Total::Product => (one.into(), BinaryOp::Mul),
        };
        self.fold_items(&iterator, &start, &|this, so_far, item| {
            this.binary_operator(op, &so_far, &item)
        })
    }

    fn fold_items(
        &mut self,
        iterator: &Place<'b>,
        start: &Value<'b>,
        step: &Step<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let result = self.cell(start)?;
        self.for_each(iterator, &Value::unit(), &mut |this, _, item| {
            let so_far = this.read(&result)?;
            let next = step(this, so_far, item)?;
            this.write(&result, &next)
        })?;
        self.read(&result)
    }

    /// Like [`Lowerer::fold_items`], from the first item. It gives `None` if there is none.
    fn reduce_items(&mut self, iterator: &Place<'b>, step: &Step<'_, 'b>) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let first = this.next_or_none(iterator, End::Front, exit)?;
            let result = this.fold_items(iterator, &first, step)?;
            Ok(this.some(result))
        })
    }
}
