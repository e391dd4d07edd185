//! Conversions between number types, and the device's own approximations.

use spirl_trace::{Instance, Scalar, Type};

use crate::{
    build::Val,
    catalog::{Support, float as rows},
    ir::{
        Intrinsic,
        Type::{F32, I16, I32},
        intrinsic::Instruction,
    },
    lower::{
        Flow, Lowerer,
        scalar::component,
        value::{Num, Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub fn float(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let (&[Value::Scalar(x)], &Type::Scalar(to)) = (arguments, &instance.output) else {
            return Ok(None);
        };
        let on_f32 = |row| Instruction::pure(row, &[F32], F32);
        let result = match name {
            "identity" => Some(x.val),
            "as_type" => Some(self.cast(x, to).val),
            "shorten" => Some(self.shorten(x)),
            "to_word" => Some(x.val.to_raw().resize(I32)),
            "from_word" => Some(x.val.bytes(0, to.bytes()).bits(ir_type(to))),
            "tf32_round" => self.conversion(on_f32(&rows::TO_TF32), x.val),
            "approximate_tanh" => self.native(on_f32(&rows::TANH), &[x.val])?,
            "approximate_exp2" => self.native(on_f32(&rows::EXP2), &[x.val])?,
            _ => None,
        };
        Ok(result.map(|val| Value::scalar(to, val)))
    }

    /// A row's instruction, unless its portable body is to run instead.
    pub fn native(
        &mut self,
        instruction: Instruction,
        operands: &[Val<'b>],
    ) -> Flow<Option<Val<'b>>> {
        Ok(self
            .is_native(instruction.row)?
            .then(|| self.row_instruction(instruction, operands)))
    }

    fn row_instruction(&self, instruction: Instruction, operands: &[Val<'b>]) -> Val<'b> {
        self.b.op(
            instruction.result,
            Intrinsic::Instruction(instruction).call(None, operands.iter().map(|x| x.id)),
        )
    }

    /// The instruction for a conversion, if the target has it. A constant is better off with code
    /// that folds.
    fn conversion(&self, instruction: Instruction, x: Val<'b>) -> Option<Val<'b>> {
        let is_native =
            instruction.row.support(self.target) == Support::Native && x.constant().is_none();
        is_native.then(|| self.row_instruction(instruction, &[x]))
    }

    /// An `f16` or a `bf16` as an `f32`. Anything else is returned as it is.
    pub fn widen(&self, x: Num<'b>) -> Val<'b> {
        let native = || self.conversion(Instruction::pure(&rows::FROM_BF16, &[I16], F32), x.val);
        let portable = || x.val.widen_float(component(x.ty), &self.target.features);
        (x.ty == Scalar::BF16)
            .then(native)
            .flatten()
            .unwrap_or_else(portable)
    }

    /// The `f16` or the `bf16` that is nearest to an `f32`.
    pub fn narrow(&self, x: Val<'b>, to: Scalar) -> Val<'b> {
        let native = || self.conversion(Instruction::pure(&rows::TO_BF16, &[F32], I16), x);
        let portable = || x.narrow_float(component(to), &self.target.features);
        (to == Scalar::BF16)
            .then(native)
            .flatten()
            .unwrap_or_else(portable)
    }
}
