//! The methods of iterators: those that wrap one in another, and those that run it.

use spirl_trace::{
    Adt, Scalar, Type,
    stdlib::{BinaryOp, Comparison, IteratorFn, SourceFn, StdType},
};

use super::{
    Adapter, End, MethodCall,
    order::{Extreme, Ranking},
    result::Side,
    search::Search,
    stateful::Stateful,
    wrapper::unwrapped,
};
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        compare::Relation,
        control::Exit,
        place::Place,
        value::{Kind, Num, SOME, Value, ir_type},
    },
};

/// Takes the running result and an item, and gives the new result.
pub type Step<'a, 'b> = dyn Fn(&mut Lowerer<'b>, Value<'b>, Value<'b>) -> Flow<Value<'b>> + 'a;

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
        let not_done = |this: &Self| Some(this.not_done());
        match method {
            // These borrow the iterator.
            IteratorFn::Len => Ok(Value::usize(self.items_left(receiver)?)),
            IteratorFn::ByRef => self.adjust(receiver.clone(), call.output),
            IteratorFn::Next => self.next_option(receiver, End::Front),
            IteratorFn::NextBack => self.next_option(receiver, End::Back),
            IteratorFn::Nth => self.nth_item(receiver, &arguments[0], End::Front),
            IteratorFn::NthBack => self.nth_item(receiver, &arguments[0], End::Back),
            IteratorFn::Any => self.search(Search::Any, receiver, &arguments[0]),
            IteratorFn::All => self.search(Search::All, receiver, &arguments[0]),
            IteratorFn::Position => self.search(Search::Position, receiver, &arguments[0]),
            IteratorFn::Find => self.search(Search::Find, receiver, &arguments[0]),
            IteratorFn::FindMap => self.find_map(receiver, &arguments[0]),
            IteratorFn::Rposition => self.rposition(receiver, &arguments[0]),
            IteratorFn::Rfind => {
                let backwards = self.backwards(receiver)?;
                self.search(Search::Find, &backwards, &arguments[0])
            }
            IteratorFn::TryFold => self.try_fold(receiver, call),
            IteratorFn::TryRfold => {
                let backwards = self.backwards(receiver)?;
                self.try_fold(&backwards, call)
            }
            IteratorFn::TryForEach => {
                let closure = self.callee(&arguments[0])?;
                self.try_fold_items(receiver, &Value::unit(), call.output, &|this, _, item| {
                    this.invoke(&closure, vec![item])
                })
            }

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
            IteratorFn::Zip => self.join_iterators(SourceFn::Zip, call),
            IteratorFn::Chain => self.join_iterators(SourceFn::Chain, call),
            IteratorFn::StepBy => self.step_by(call),
            IteratorFn::Skip => self.skip_items(call),
            IteratorFn::FilterMap => self.wrap_stateful(Stateful::FilterMap, call, None),
            IteratorFn::Scan => self.wrap_stateful(Stateful::Scan, call, None),
            IteratorFn::Inspect => self.wrap_stateful(Stateful::Inspect, call, None),
            IteratorFn::TakeWhile => self.wrap_stateful(Stateful::TakeWhile, call, not_done(self)),
            IteratorFn::SkipWhile => self.wrap_stateful(Stateful::SkipWhile, call, not_done(self)),
            IteratorFn::Fuse => self.wrap_stateful(Stateful::Fuse, call, not_done(self)),
            IteratorFn::Peekable => self.wrap_stateful(Stateful::Peekable, call, Some(self.none())),
            IteratorFn::MapWhile => {
                let mapped = self.wrap_iterator(Adapter::Map, call)?;
                Ok(Stateful::WhileSome.of([mapped]))
            }
            IteratorFn::Flatten => {
                let inner = self.take_iterator(call)?;
                Ok(self.flattened(inner))
            }
            IteratorFn::FlatMap => {
                let mapped = self.wrap_iterator(Adapter::Map, call)?;
                Ok(self.flattened(mapped))
            }
            IteratorFn::Cycle => {
                let original = self.take_iterator(call)?;
                self.require_derived_clone(&original)?;
                Ok(Stateful::Cycle.of([original.clone(), original]))
            }

            // These run it until the answer is known.
            IteratorFn::Eq => self.compare_iterators(Comparison::Eq, call),
            IteratorFn::Ne => self.compare_iterators(Comparison::Ne, call),
            IteratorFn::Lt => self.compare_iterators(Comparison::Lt, call),
            IteratorFn::Le => self.compare_iterators(Comparison::Le, call),
            IteratorFn::Gt => self.compare_iterators(Comparison::Gt, call),
            IteratorFn::Ge => self.compare_iterators(Comparison::Ge, call),
            IteratorFn::IsSorted | IteratorFn::IsSortedByKey => {
                let iterator = self.take_iterator(call)?;
                self.is_ascending(iterator, arguments.first())
            }
            IteratorFn::IsSortedBy => {
                let iterator = self.take_iterator(call)?;
                let closure = self.callee(&arguments[0])?;
                self.is_in_order(&iterator, &|this, x, y| {
                    let x = this.reference(Place::frozen(x))?;
                    let y = this.reference(Place::frozen(y))?;
                    let verdict = this.invoke(&closure, vec![x, y])?;
                    this.val(&verdict)
                })
            }

            // These run it to its end.
            IteratorFn::Sum => self.total(Total::Sum, call),
            IteratorFn::Product => self.total(Total::Product, call),
            // A user's `FromIterator` has been called in its place.
            IteratorFn::Collect => self.refuse(
                "device code can call `collect` only as a method, and only for a type with a \
                 `#[device] impl FromIterator`; fill an array with `array::from_fn` or a loop",
            ),
            IteratorFn::Min => self.best_item(Min, Natural, call),
            IteratorFn::Max => self.best_item(Max, Natural, call),
            IteratorFn::MinBy => self.best_item(Min, By(&arguments[0]), call),
            IteratorFn::MaxBy => self.best_item(Max, By(&arguments[0]), call),
            IteratorFn::MinByKey => self.best_item(Min, ByKey(&arguments[0]), call),
            IteratorFn::MaxByKey => self.best_item(Max, ByKey(&arguments[0]), call),
            IteratorFn::Count => {
                let iterator = self.own_iterator(call)?;
                self.count_items(&iterator).map(Value::usize)
            }
            IteratorFn::Last => {
                let iterator = self.own_iterator(call)?;
                if self.is_range(&iterator)? {
                    return self.next_option(&iterator, End::Back);
                }
                self.jump_to_last(&iterator)?;
                self.reduce_items(&iterator, &|_, _, item| Ok(item))
            }
            IteratorFn::ForEach => {
                let iterator = self.own_iterator(call)?;
                let closure = self.callee(&arguments[0])?;
                self.fold_items(&iterator, &Value::unit(), &|this, _, item| {
                    this.invoke(&closure, vec![item])
                })
            }
            IteratorFn::Fold | IteratorFn::Rfold => {
                let mut iterator = self.own_iterator(call)?;
                if method == IteratorFn::Rfold {
                    iterator = self.backwards(&iterator)?;
                }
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

    /// Like [`Lowerer::wrap_iterator`], with the `state` that it starts in as a last field.
    fn wrap_stateful(
        &mut self,
        kind: Stateful,
        call: &MethodCall<'_, 'b>,
        state: Option<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let inner = self.take_iterator(call)?;
        let arguments = call.arguments.iter().cloned();
        Ok(kind.of(std::iter::once(inner).chain(arguments).chain(state)))
    }

    /// A method that means what the free function of its name does.
    fn join_iterators(&mut self, function: SourceFn, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let first = self.read(&call.receiver)?;
        self.source_function(function, &[first, call.arguments[0].clone()])
    }

    fn compare_iterators(
        &mut self,
        comparison: Comparison,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let iterator = self.own_iterator(call)?;
        self.compare_items(comparison, &iterator, &call.arguments[0])
    }

    fn try_fold(&mut self, iterator: &Place<'b>, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let closure = self.callee(&call.arguments[1])?;
        let step = |this: &mut Self, so_far, item| this.invoke(&closure, vec![so_far, item]);
        self.try_fold_items(iterator, &call.arguments[0], call.output, &step)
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
        if !self.can_jump_unseen(&Place::frozen(inner.clone()))? {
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

    pub(super) fn next_option(&mut self, iterator: &Place<'b>, from: End) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let item = this.next_or_none(iterator, from, exit)?;
            Ok(this.some(item))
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
        if matches!(ranking, Ranking::Natural) && self.is_range(&iterator)? {
            let end = match extreme {
                Extreme::Min => End::Front,
                Extreme::Max => End::Back,
            };
            return self.next_option(&iterator, end);
        }
        let ranking = self.ranking(ranking)?;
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
        self.invoke_on_reference(closure, item)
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
            return Ok(self.total_order_of(key, held)?.less);
        };
        // std passes the earlier item first.
        let arguments = vec![self.reference(held)?, self.reference(key)?];
        let ordering = Place::frozen(self.invoke(closure, arguments)?);
        Ok(Relation::of_ordering(self.tag(&ordering)?).greater)
    }

    /// The sum of two values of one type, which is numbers or a struct of them.
    fn add_by_field(&mut self, total: &Value<'b>, item: &Value<'b>) -> Flow<Value<'b>> {
        match (total, &self.peel_value(item.clone())?) {
            (Value::Scalar(_), item) => self.binary_operator(BinaryOp::Add, total, item),
            (Value::Record(Kind::Adt(adt, _), totals), Value::Record(Kind::Adt(own, _), items))
                if adt.id == own.id =>
            {
                let pairs = totals.iter().zip(items.iter());
                let sums = pairs.map(|(total, item)| self.add_by_field(total, item));
                let sums = sums.collect::<Flow<_>>()?;
                Ok(self.construct(adt, 0, sums))
            }
            _ => {
                self.refuse("`sum` works on items of its result's type; for these, write a `fold`")
            }
        }
    }

    fn total(&mut self, total: Total, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let iterator = self.own_iterator(call)?;
        if let (Total::Sum, Type::Adt(adt)) = (total, call.output)
            && adt.derives.contains(&Adt::SUMS_BY_FIELD)
        {
            let zeros = self.decode_constant(call.output, &mut std::iter::empty())?;
            return self.fold_items(&iterator, &zeros, &|this, so_far, item| {
                this.add_by_field(&so_far, &item)
            });
        }
        // A total of `Option`s or of `Result`s stops at the first failure.
        let number = match call.output {
            Type::Adt(adt) if adt.std_type() == Some(StdType::Option) => {
                &adt.variants[SOME].fields[0].ty
            }
            Type::Adt(adt) if adt.std_type() == Some(StdType::Result) => {
                &adt.variants[Side::Ok as usize].fields[0].ty
            }
            number => number,
        };
        let &Type::Scalar(ty) = unwrapped(number) else {
            return self.refuse(format!(
                "`{}` works on numbers, on `Option`s and `Result`s of them, and as a method on a \
                 type of your own; here, write a `fold`",
                call.name
            ));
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
        let start = self.wrap_as(start, number)?;
        if matches!(unwrapped(call.output), Type::Scalar(_)) {
            return self.fold_items(&iterator, &start, &|this, so_far, item| {
                this.binary_operator(op, &so_far, &item)
            });
        }
        self.labelled(|this, exit| {
            let total = this.fold_items(&iterator, &start, &|this, so_far, item| {
                let fail = |this: &mut Self, failure| this.leave(exit, &failure);
                let item = this.try_value(item, call.output, fail)?;
                this.binary_operator(op, &so_far, &item)
            })?;
            this.success(total, call.output)
        })
    }

    pub(super) fn fold_items(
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
