//! `min`, `max`, `clamp` and `cmp`, and the methods of `Ordering`.

use std::sync::Arc;

use spirl_trace::stdlib::{Comparison, Derive, OrderFn, OrderingFn};
use spirl_trace::{Adt, lookup::leads::Implicit};

use super::MethodCall;
use crate::{
    FaultKind,
    build::Val,
    ir::Binary,
    lower::{
        Flow, Lowerer,
        compare::Relation,
        place::{Layer, Place},
        value::{Kind, Num, Value},
    },
};

/// One end of an order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

/// The result of `partial_cmp`.
fn partial_ordering(relation: Relation<'_>) -> Value<'_> {
    let is_ordered = relation.less | relation.equal | relation.greater;
    Value::option(is_ordered, Some(relation.ordering()))
}

/// How `min`, `sort` and their other forms compare values. Each `T` is a closure.
#[derive(Clone, Copy)]
pub enum Ranking<T> {
    /// By `Ord`.
    Natural,
    /// By a closure that compares two values.
    By(T),
    /// By the key that a closure gives for each.
    ByKey(T),
}

impl<'b> Lowerer<'b> {
    pub(super) fn order_method(
        &mut self,
        method: OrderFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        if !matches!(self.layer(&call.referent), Layer::Leaf) {
            return self.order_composites(method, call);
        }
        let operands = self.scalar_operands(call)?;
        let x = operands[0];
        let y = operands[1];
        let mut result = match method {
            OrderFn::Min => self.extreme_of(Extreme::Min, x, y).into(),
            OrderFn::Max => self.extreme_of(Extreme::Max, x, y).into(),
            OrderFn::Clamp => self.clamp_between(x, y, operands[2])?.into(),
            OrderFn::Cmp => self.relate_scalars(x, y).ordering(),
            OrderFn::PartialCmp => partial_ordering(self.relate_scalars(x, y)),
        };
        // `min` and its like give a reference when they are given references.
        for _ in 0..call.output.depth() {
            result = self.reference(Place::frozen(result))?;
        }
        Ok(result)
    }

    /// The methods of `Ord` and `PartialOrd` on what is not a scalar.
    fn order_composites(&mut self, method: OrderFn, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let arguments = call.arguments;
        let (left, right) = (call.referent.clone(), Place::frozen(arguments[0].clone()));
        let receiver = |this: &mut Self| this.adjust(call.receiver.clone(), call.output);
        match method {
            OrderFn::Cmp => Ok(self.total_order_of(left, right)?.ordering()),
            OrderFn::PartialCmp => Ok(partial_ordering(self.order_of(left, right)?)),
            OrderFn::Min => {
                let x = receiver(self)?;
                self.extreme_value(Extreme::Min, Ranking::Natural, &x, &arguments[0])
            }
            OrderFn::Max => {
                let x = receiver(self)?;
                self.extreme_value(Extreme::Max, Ranking::Natural, &x, &arguments[0])
            }
            OrderFn::Clamp => {
                let [low, high] = [0, 1].map(|bound| Place::frozen(arguments[bound].clone()));
                let is_ordered = !self.order_of(low, high)?.greater;
                self.check(is_ordered, FaultKind::Panic, "`clamp` needs min <= max")?;
                let x = receiver(self)?;
                // A device override would have answered its probe.
                if let Some(adt) = self.overrider(&x, "clamp")? {
                    return self.refuse(Implicit::Cmp.refusal(adt.name));
                }
                let raised = self.pick(Extreme::Max, Ranking::Natural, &arguments[0], &x)?;
                self.pick(Extreme::Min, Ranking::Natural, &raised, &arguments[1])
            }
        }
    }

    /// How two values relate by `PartialOrd`. std sorts by that, and uses it in `min` and `max`.
    pub(super) fn order_of(&mut self, left: Place<'b>, right: Place<'b>) -> Flow<Relation<'b>> {
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        self.relate(left, right, Some(Derive::PartialOrd))
    }

    /// How two values relate by `Ord::cmp`, which a user may have made to differ from `PartialOrd`.
    pub(super) fn total_order_of(
        &mut self,
        left: Place<'b>,
        right: Place<'b>,
    ) -> Flow<Relation<'b>> {
        let left = self.peel(left)?;
        let right = self.peel(right)?;
        self.relate(left, right, Some(Derive::Ord))
    }

    /// The type of `value`, if its `impl Ord` may override the method `name`.
    fn overrider(&self, value: &Value<'b>, name: &str) -> Flow<Option<Arc<Adt>>> {
        let (Value::Record(Kind::Adt(adt, _), _) | Value::Enum(adt, ..)) = value else {
            return Ok(None);
        };
        if adt.has_derive(Derive::Ord) {
            return Ok(None);
        }
        let functions = self.own_method(adt, Implicit::Cmp)?.siblings();
        let may_override = functions.is_none_or(|names| names.contains(&name));
        Ok(may_override.then(|| adt.clone()))
    }

    /// Puts a ranking's closure where it can be called many times.
    pub(super) fn ranking(&mut self, ranking: Ranking<&Value<'b>>) -> Flow<Ranking<Place<'b>>> {
        Ok(match ranking {
            Ranking::Natural => Ranking::Natural,
            Ranking::By(closure) => Ranking::By(self.callee(closure)?),
            Ranking::ByKey(closure) => Ranking::ByKey(self.callee(closure)?),
        })
    }

    /// Whether `first` belongs strictly after `second`.
    pub(super) fn ranks_after(
        &mut self,
        ranking: &Ranking<Place<'b>>,
        first: &Place<'b>,
        second: &Place<'b>,
    ) -> Flow<Val<'b>> {
        let first = self.reference(first.clone())?;
        let second = self.reference(second.clone())?;
        let (first, second) = match ranking {
            Ranking::Natural => (first, second),
            Ranking::ByKey(key) => (
                self.invoke(key, vec![first])?,
                self.invoke(key, vec![second])?,
            ),
            Ranking::By(closure) => {
                let ordering = Place::frozen(self.invoke(closure, vec![first, second])?);
                return Ok(Relation::of_ordering(self.tag(&ordering)?).greater);
            }
        };
        Ok(self
            .order_of(Place::frozen(first), Place::frozen(second))?
            .greater)
    }

    /// `cmp::min` and its like. Of equals, `min` gives the first and `max` the second.
    pub(super) fn extreme_value(
        &mut self,
        extreme: Extreme,
        ranking: Ranking<&Value<'b>>,
        first: &Value<'b>,
        second: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let method = match extreme {
            Extreme::Min => Implicit::Min,
            Extreme::Max => Implicit::Max,
        };
        if matches!(ranking, Ranking::Natural)
            && let Some(adt) = self.overrider(first, method.name())?
        {
            let instance = self.own_method(&adt, method)?;
            self.implicit_calls += 1;
            return self.inline(instance, vec![first.clone(), second.clone()]);
        }
        self.pick(extreme, ranking, first, second)
    }

    /// Like [`Lowerer::extreme_value`], as std's own code does it.
    fn pick(
        &mut self,
        extreme: Extreme,
        ranking: Ranking<&Value<'b>>,
        first: &Value<'b>,
        second: &Value<'b>,
    ) -> Flow<Value<'b>> {
        if let (Ranking::Natural, Value::Scalar(x), Value::Scalar(y)) = (ranking, first, second) {
            return Ok(self.extreme_of(extreme, *x, *y).into());
        }
        let ranking = self.ranking(ranking)?;
        let [x, y] = [first, second].map(|value| Place::frozen(value.clone()));
        let is_reversed = self.ranks_after(&ranking, &x, &y)?;
        match extreme {
            Extreme::Min => self.choose(is_reversed, second, first),
            Extreme::Max => self.choose(is_reversed, first, second),
        }
    }

    /// `if condition { then } else { otherwise }`, with no branch for the parts that are numbers.
    pub(super) fn choose(
        &mut self,
        condition: Val<'b>,
        then: &Value<'b>,
        otherwise: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let mut each = |xs: &[Value<'b>], ys: &[Value<'b>]| -> Flow<_> {
            let pairs = xs.iter().zip(ys);
            pairs.map(|(x, y)| self.choose(condition, x, y)).collect()
        };
        match (then, otherwise) {
            (Value::Scalar(x), Value::Scalar(y)) => Ok(x.with(condition.select(x.val, y.val))),
            (Value::Array(xs), Value::Array(ys)) => Ok(Value::Array(each(xs, ys)?)),
            (Value::Record(kind @ (Kind::Tuple | Kind::Adt(..)), xs), Value::Record(_, ys)) => {
                Ok(Value::Record(kind.clone(), each(xs, ys)?))
            }
            _ => self.branch(condition, |_| Ok(then.clone()), |_| Ok(otherwise.clone())),
        }
    }

    pub(super) fn ordering_method(
        &mut self,
        method: OrderingFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let relation = Relation::of_ordering(self.tag(&call.referent)?);
        let holds = |comparison| Value::bool(relation.holds(comparison));
        Ok(match method {
            OrderingFn::IsEq => holds(Comparison::Eq),
            OrderingFn::IsNe => holds(Comparison::Ne),
            OrderingFn::IsLt => holds(Comparison::Lt),
            OrderingFn::IsLe => holds(Comparison::Le),
            OrderingFn::IsGt => holds(Comparison::Gt),
            OrderingFn::IsGe => holds(Comparison::Ge),
            OrderingFn::Reverse => relation.reversed().ordering(),
            OrderingFn::Then => {
                let next = self.tag(&Place::frozen(call.arguments[0].clone()))?;
                relation.then(Relation::of_ordering(next)).ordering()
            }
            OrderingFn::ThenWith => {
                let next = |this: &mut Self| this.call_once(&call.arguments[0], Vec::new());
                self.branch(relation.equal, next, |_| Ok(relation.ordering()))?
            }
        })
    }

    /// `min` or `max`. A NaN loses to a number.
    fn extreme_of(&self, extreme: Extreme, x: Num<'b>, y: Num<'b>) -> Num<'b> {
        if x.ty.is_int() {
            let op = match (extreme, x.ty.is_signed()) {
                (Extreme::Min, false) => Binary::UMin,
                (Extreme::Max, false) => Binary::UMax,
                (Extreme::Min, true) => Binary::SMin,
                (Extreme::Max, true) => Binary::SMax,
            };
            return x.holding(x.val.binary(op, y.val));
        }
        if x.ty.is_float() {
            return x.holding(x.val.float_extreme(extreme == Extreme::Min, y.val));
        }

        // `bool`, `f16` and `bf16` have no instruction for it.
        let relation = self.relate_scalars(y, x);
        let x_is_number = self.relate_scalars(x, x).equal;
        let y_wins = match extreme {
            Extreme::Min => relation.less,
            Extreme::Max => relation.greater,
        };
        x.holding((y_wins | !x_is_number).select(y.val, x.val))
    }

    /// `x.clamp(low, high)`. Unlike `min` and `max`, it keeps a NaN.
    fn clamp_between(&mut self, x: Num<'b>, low: Num<'b>, high: Num<'b>) -> Flow<Num<'b>> {
        let is_ordered = self.relate_scalars(low, high).holds(Comparison::Le);
        self.check(is_ordered, FaultKind::Panic, "`clamp` needs min <= max")?;
        if x.ty.is_int() {
            let raised = self.extreme_of(Extreme::Max, x, low);
            return Ok(self.extreme_of(Extreme::Min, raised, high));
        }
        let raised = self.relate_scalars(x, low).less.select(low.val, x.val);
        let is_high = self.relate_scalars(x, high).greater;
        Ok(x.holding(is_high.select(high.val, raised)))
    }
}
