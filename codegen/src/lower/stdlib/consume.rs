//! The methods of iterators and ranges: those that wrap one in another, and those that run it.

use spirl_trace::Type;

use super::Adapter;
use crate::{
    FaultKind,
    lower::{
        Flow, Lowerer,
        compare::Relation,
        place::{Layer, Place},
        value::{Kind, Num, Value, ir_type},
    },
};

/// Takes the running result and an item, and gives the new result.
type Step<'a, 'b> = dyn Fn(&mut Lowerer<'b>, Value<'b>, Value<'b>) -> Flow<Value<'b>> + 'a;

impl<'b> Lowerer<'b> {
    pub(super) fn iterator_method(
        &mut self,
        name: &str,
        receiver: Place<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        match (name, arguments) {
            ("contains", [item]) => self.range_contains(receiver, item),
            ("len", []) => self.len(&receiver).map(Value::usize),
            ("is_empty", []) => {
                let (adapter, fields) = self.adapter(&receiver)?;
                let is_inclusive = adapter == Adapter::Inclusive;
                let has_items = self.compare(
                    if is_inclusive { "le" } else { "lt" },
                    fields[0].clone(),
                    fields[1].clone(),
                    false,
                )?;
                Ok(Value::bool(if is_inclusive {
                    !has_items | self.get_num(&fields[2])?.val
                } else {
                    !has_items
                }))
            }
            ("next" | "next_back", []) => self.next_option(&receiver, name == "next_back"),
            ("nth", [count]) => {
                self.val(count)
                    .and_then(|count| self.advance(&receiver, count, false))?;
                self.next_option(&receiver, false)
            }
            ("by_ref", []) => self.adjust(receiver, output),
            ("find_map", [closure]) => self.find_map(&receiver, closure),
            ("any" | "all" | "position" | "find", [predicate]) => {
                self.search(name, &receiver, predicate)
            }
            _ => {
                let iterator = self
                    .read(&receiver)
                    .and_then(|value| self.iterator_of(value))?;
                self.adapt(name, iterator, arguments, output)
            }
        }
    }

    fn range_contains(&mut self, range: Place<'b>, item: &Value<'b>) -> Flow<Value<'b>> {
        let range = self.peel(range)?;
        let Layer::Record(Kind::Adt(adt, _), _) = self.layer(&range) else {
            return self.mismatch("a range");
        };
        let mut contains = self.b.bool(true);
        for (position, field) in adt.variants[0].fields.iter().enumerate() {
            let bound = self.field(&range, position)?;
            let item = Place::frozen(item.clone());
            contains = contains
                & match field.name {
                    "start" => self.compare("ge", item, bound, false)?,
                    "end" => self.compare(
                        if adt.name.ends_with("Inclusive") {
                            "le"
                        } else {
                            "lt"
                        },
                        item,
                        bound,
                        false,
                    )?,
                    _ => !self.get_num(&bound)?.val,
                };
        }
        Ok(Value::bool(contains))
    }

    fn next_option(&mut self, iterator: &Place<'b>, back: bool) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let item = this.next(iterator, back, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &this.none()))
            })?;
            Ok(this.some(item))
        })
    }

    fn search(
        &mut self,
        name: &str,
        iterator: &Place<'b>,
        predicate: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let b = self.b;
        let predicate = self.callee(predicate)?;
        let position = self.b.local(self.b.u64(0));
        let done = if matches!(name, "any" | "all") {
            Value::bool(b.bool(name == "all"))
        } else {
            self.none()
        };
        self.for_each(iterator, false, &done, &mut |this, exit, item| {
            let verdict = match name {
                "find" => this.accepts(&predicate, &item)?,
                _ => this
                    .invoke(&predicate, vec![item.clone()])
                    .and_then(|verdict| this.val(&verdict))?,
            };
            let found = match name {
                "find" => this.some(item),
                "position" => this.some(Value::usize(position.get())),
                _ => Value::bool(b.bool(name == "any")),
            };
            position.set(position.get() + 1);
            this.when(verdict ^ b.bool(name == "all"), |this| {
                this.leave(exit, &found)
            })
        })
    }

    fn find_map(&mut self, iterator: &Place<'b>, closure: &Value<'b>) -> Flow<Value<'b>> {
        let closure = self.callee(closure)?;
        self.for_each(iterator, false, &self.none(), &mut |this, exit, item| {
            let found = this.invoke(&closure, vec![item])?;
            let is_some = this.is_some(&Place::frozen(found.clone()))?;
            this.when(is_some, |this| this.leave(exit, &found))
        })
    }

    /// `min`, `max`, and their forms that end in `_by` and `_by_key`.
    fn best(
        &mut self,
        name: &str,
        iterator: &Place<'b>,
        closure: Option<&Value<'b>>,
    ) -> Flow<Value<'b>> {
        let closure = closure.map(|closure| self.callee(closure)).transpose()?;
        let (key, order) = if name.ends_with("_key") {
            (closure, None)
        } else {
            (None, closure)
        };
        let call = |this: &mut Self, closure: &Place<'b>, items: &[&Value<'b>]| {
            let items = items
                .iter()
                .map(|&item| this.reference(Place::frozen(item.clone())))
                .collect::<Flow<_>>()?;
            this.invoke(closure, items)
        };
        let keyed = |this: &mut Self, item: Value<'b>| match &key {
            Some(key) => Ok([call(this, key, &[&item])?, item]),
            None => Ok([item.clone(), item]),
        };
        self.labelled(|this, exit| {
            let first = this.next(iterator, false, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &this.none()))
            })?;
            let [key, item] = keyed(this, first)?;
            let best_key = this.cell(&key)?;
            let best = this.cell(&item)?;
            this.for_each(iterator, false, &Value::unit(), &mut |this, _, item| {
                let [key, item] = keyed(this, item)?;
                let held = this.read(&best_key)?;
                let is_lower = match &order {
                    Some(order) => {
                        let ordering = Place::frozen(call(this, order, &[&held, &key])?);
                        Relation::of_ordering(this.tag(&ordering)?).greater
                    }
                    None => {
                        this.compare("lt", Place::frozen(key.clone()), Place::frozen(held), false)?
                    }
                };
                // Of equals, `min` gives the first and `max` the last.
                this.when(is_lower ^ this.b.bool(name.starts_with("max")), |this| {
                    this.write(&best_key, &key)
                        .and_then(|()| this.write(&best, &item))
                })
            })?;
            this.read(&best).map(|best| this.some(best))
        })
    }

    fn fold(
        &mut self,
        iterator: &Place<'b>,
        start: &Value<'b>,
        step: &Step<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let result = self.cell(start)?;
        self.for_each(iterator, false, &Value::unit(), &mut |this, _, item| {
            let next = this
                .read(&result)
                .and_then(|so_far| step(this, so_far, item))?;
            this.write(&result, &next)
        })?;
        self.read(&result)
    }

    fn reduce(&mut self, iterator: &Place<'b>, step: &Step<'_, 'b>) -> Flow<Value<'b>> {
        self.labelled(|this, exit| {
            let first = this.next(iterator, false, &mut |this, has_more| {
                this.when(!has_more, |this| this.leave(exit, &this.none()))
            })?;
            this.fold(iterator, &first, step)
                .map(|result| this.some(result))
        })
    }

    /// The methods that take the iterator by value.
    fn adapt(
        &mut self,
        name: &str,
        iterator: Value<'b>,
        arguments: &[Value<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let wrap = |adapter, rest: &[Value<'b>]| {
            Ok(Value::Record(
                Kind::Iterator(adapter),
                [std::slice::from_ref(&iterator), rest].concat().into(),
            ))
        };
        match (name, arguments) {
            ("into_iter", []) => return Ok(iterator),
            ("rev", []) => return wrap(Adapter::Rev, &[]),
            ("copied" | "cloned", []) => return wrap(Adapter::Copied(name == "cloned"), &[]),
            ("enumerate", []) => return wrap(Adapter::Enumerate, &[self.zero()]),
            ("take", [_]) => return wrap(Adapter::Take, arguments),
            ("map", [_]) => return wrap(Adapter::Map, arguments),
            ("filter", [_]) => return wrap(Adapter::Filter, arguments),
            ("zip", [other]) => return wrap(Adapter::Zip, &[self.iterator_of(other.clone())?]),
            ("step_by", [step]) => {
                let is_zero = self.val(step)?.eq(0);
                self.check(
                    !is_zero,
                    FaultKind::Panic,
                    "`step_by` needs a step that is not zero",
                )?;
                return match (&iterator, self.adapter(&Place::frozen(iterator.clone()))?.0) {
                    (
                        Value::Record(_, inner),
                        adapter @ (Adapter::Counter | Adapter::Indexed(_)),
                    ) => {
                        let fields = [
                            &inner[..2],
                            &[step.clone(), Value::bool(self.b.bool(true))],
                            &inner[2..],
                        ]
                        .concat();
                        let item = if let Adapter::Indexed(item) = adapter {
                            Some(item)
                        } else {
                            None
                        };
                        Ok(Value::Record(
                            Kind::Iterator(Adapter::Stride(item)),
                            fields.into(),
                        ))
                    }
                    _ => wrap(Adapter::StepBy, &[step.clone(), self.zero()]),
                };
            }
            ("skip", [_])
                if matches!(iterator, Value::Ref(_))
                    || !self.can_jump(&Place::frozen(iterator.clone()))? =>
            {
                return wrap(Adapter::Skip, arguments);
            }
            _ => {}
        }
        let state = self.cell(&iterator)?;
        match (name, arguments, output) {
            // Nothing can tell that the items were skipped early, and the loop is the simpler for
            // it.
            ("skip", [count], _) => self
                .val(count)
                .and_then(|count| self.advance(&state, count, false))
                .and_then(|()| self.read(&state)),
            ("sum" | "product", [], &Type::Scalar(ty)) => {
                // A sum of floats starts from -0.0, as std's does.
                let one = self.cast(
                    Num {
                        ty: spirl_trace::Scalar::U32,
                        val: self.b.u32(1),
                    },
                    ty,
                );
                let zero = if ty.is_float() {
                    one.sign_bit()
                } else {
                    self.b.constant(ir_type(ty), 0)
                };
                let (start, operator) = if name == "sum" {
                    (one.with(zero), "add")
                } else {
                    (one.into(), "mul")
                };
                if ty.is_half() {
                    return self.refuse(
                        "sum or multiply `f16` and `bf16` values as `f32`, with `.map(|x| \
                         x.to_f32())`",
                    );
                }
                self.fold(&state, &start, &|this, so_far, item| {
                    this.operator(operator, &[so_far, item])
                })
            }
            ("count", [], _) => self.fold(&state, &self.zero(), &|this, count, _| {
                Ok(Value::usize(this.val(&count)? + 1))
            }),
            ("last", [], _) => self.reduce(&state, &|_, _, item| Ok(item)),
            ("min" | "max" | "min_by" | "max_by" | "min_by_key" | "max_by_key", ..) => {
                self.best(name, &state, arguments.first())
            }
            ("fold" | "reduce" | "for_each", [start @ .., closure], _) => {
                let closure = self.callee(closure)?;
                let step = |this: &mut Self, so_far, item| {
                    this.invoke(
                        &closure,
                        if name == "for_each" {
                            vec![item]
                        } else {
                            vec![so_far, item]
                        },
                    )
                };
                if name == "reduce" {
                    self.reduce(&state, &step)
                } else {
                    self.fold(&state, start.first().unwrap_or(&Value::unit()), &step)
                }
            }
            _ => self.unsupported_method("this iterator", name),
        }
    }
}
