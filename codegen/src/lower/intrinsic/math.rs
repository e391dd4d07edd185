//! The operations of the IR that the portable bodies of float maths use, and std has no name for.

use spirl_targets::TargetInternals;
use spirl_trace::intrinsic::Math;

use super::Call;
use crate::{
    ir::Unary,
    lower::{Flow, Lowerer, value::Value},
};

impl<'b> Lowerer<'b> {
    pub(super) fn math_intrinsic(&mut self, which: Math, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let quirks = self.target.quirks();
        match which {
            Math::IsFastMath => Ok(Value::bool(self.b.bool(self.entry.fast_math))),
            Math::FusesMulAdd => Ok(Value::bool(self.b.bool(quirks.fuses_mul_add))),
            Math::ApproximatesClosely => Ok(Value::bool(self.b.bool(quirks.approximates_closely))),
            Math::Select => {
                let [condition, then, otherwise] = self.arguments(call)?;
                let condition = self.val_argument(condition)?;
                let then = self.num_argument(then)?;
                let otherwise = self.val_argument(otherwise)?;
                Ok(then.with(condition.select(then.val, otherwise)))
            }
            Math::Abs => self.unary_math(Unary::FAbs, call),
            Math::Sqrt => self.unary_math(Unary::Sqrt, call),
            Math::InverseSqrt => self.unary_math(Unary::InverseSqrt, call),
            Math::Exp2 => self.unary_math(Unary::Exp2, call),
            Math::Log2 => self.unary_math(Unary::Log2, call),
            Math::Sin => self.unary_math(Unary::Sin, call),
            Math::Cos => self.unary_math(Unary::Cos, call),
        }
    }

    fn unary_math(&self, op: Unary, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [x] = self.arguments(call)?;
        let x = self.num_argument(x)?;
        Ok(x.with(x.val.unary(op)))
    }
}
