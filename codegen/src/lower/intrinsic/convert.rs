//! Conversions between number types, and the instructions that some targets have for them.

use spirl_trace::{Scalar, Type, intrinsic::Convert};

use super::{Call, Lowered};
use crate::{
    build::Val,
    catalog::float as rows,
    ir::{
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
    pub(super) fn convert_intrinsic(
        &mut self,
        which: Convert,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let [x] = self.arguments(call)?;
        if let Convert::Regroup = which {
            return Ok(self.regroup(x, call.output)?.into());
        }
        let x = self.num_argument(x)?;
        let to = self.scalar_output(call)?;
        let result = match which {
            Convert::Regroup => return self.misfit(call),
            Convert::AsType => self.cast(x, to).val,
            Convert::Shorten => self.shorten(x),
            Convert::ToWord => x.val.to_raw().resize(I32),
            Convert::FromWord => x.val.bytes(0, to.bytes()).bits(ir_type(to)),
            // To the compiler a `tf32` is an `f32`.
            Convert::WrapTf32 | Convert::UnwrapTf32 => x.val,
            Convert::RoundToTf32 => {
                let round = Instruction::pure(&rows::TO_TF32, &[F32], F32);
                match self.native_conversion(round, x.val) {
                    Some(rounded) => rounded,
                    None => return Ok(Lowered::Portable),
                }
            }
        };
        Ok(Value::scalar(to, result).into())
    }

    /// The first scalars of `value`, as a `ty`.
    fn regroup(&mut self, value: &Value<'b>, ty: &Type) -> Flow<Value<'b>> {
        let mut scalars = Vec::new();
        self.gather_scalars(value, &mut scalars)?;
        let mut scalars = scalars.into_iter();
        let mut fits = true;
        let b = self.b;
        let regrouped = self.decode(ty, &mut |wanted| {
            let next = scalars.next().filter(|num| num.ty == wanted);
            fits &= next.is_some();
            next.map_or_else(|| b.constant(ir_type(wanted), 0), |num| num.val)
        })?;
        if !fits {
            return self.broken("the scalars of the type that a value is regrouped as");
        }
        Ok(regrouped)
    }

    fn gather_scalars(&mut self, value: &Value<'b>, scalars: &mut Vec<Num<'b>>) -> Flow<()> {
        match self.peel_value(value.clone())? {
            Value::Scalar(num) => scalars.push(num),
            Value::Record(_, parts) | Value::Array(parts) => {
                for part in parts.iter() {
                    self.gather_scalars(part, scalars)?;
                }
            }
            _ => return self.broken("a value that is made of scalars"),
        }
        Ok(())
    }

    /// The instruction for a conversion, if the target has it. A constant is better off with code
    /// that folds.
    fn native_conversion(&self, instruction: Instruction, x: Val<'b>) -> Option<Val<'b>> {
        if !self.has_instruction(instruction.row) || x.constant().is_some() {
            return None;
        }
        Some(self.emit_instruction(instruction, &[x]))
    }

    /// An `f16` or a `bf16` as an `f32`. Anything else is returned as it is.
    pub fn widen(&self, x: Num<'b>) -> Val<'b> {
        let from_bf16 = Instruction::pure(&rows::FROM_BF16, &[I16], F32);
        if x.ty == Scalar::BF16
            && let Some(wide) = self.native_conversion(from_bf16, x.val)
        {
            return wide;
        }
        x.val.widen_float(component(x.ty), &self.target.features)
    }

    /// The `f16` or the `bf16` that is nearest to an `f32`.
    pub fn narrow(&self, x: Val<'b>, to: Scalar) -> Val<'b> {
        let to_bf16 = Instruction::pure(&rows::TO_BF16, &[F32], I16);
        if to == Scalar::BF16
            && let Some(narrow) = self.native_conversion(to_bf16, x)
        {
            return narrow;
        }
        x.narrow_float(component(to), &self.target.features)
    }
}
