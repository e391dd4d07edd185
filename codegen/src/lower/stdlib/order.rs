//! `min`, `max`, `clamp` and `cmp` on scalars, and the methods of `Ordering`.

use spirl_trace::stdlib::{Comparison, OrderFn, OrderingFn};

use super::MethodCall;
use crate::{
    FaultKind,
    ir::Binary,
    lower::{
        Flow, Lowerer,
        compare::Relation,
        place::Place,
        value::{Num, Value},
    },
};

/// One end of an order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

impl<'b> Lowerer<'b> {
    pub(super) fn order_method(
        &mut self,
        method: OrderFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let operands = self.scalar_operands(call)?;
        let x = operands[0];
        let y = operands[1];
        let mut result = match method {
            OrderFn::Min => self.extreme_of(Extreme::Min, x, y).into(),
            OrderFn::Max => self.extreme_of(Extreme::Max, x, y).into(),
            OrderFn::Clamp => self.clamp_between(x, y, operands[2])?.into(),
            OrderFn::Cmp => self.relate_scalars(x, y).ordering(),
            OrderFn::PartialCmp => {
                let relation = self.relate_scalars(x, y);
                let is_ordered = relation.less | relation.equal | relation.greater;
                Value::option(is_ordered, Some(relation.ordering()))
            }
        };
        // `min` and its like give a reference when they are given references.
        for _ in 0..call.output.depth() {
            result = self.reference(Place::frozen(result))?;
        }
        Ok(result)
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
