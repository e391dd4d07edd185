//! The plain intrinsics, which are one instruction on scalars. Everything follows from their rows.

use spirl_trace::intrinsic::Plain;

use super::{Call, Lowered};
use crate::{
    catalog::plain,
    ir::intrinsic::Instruction,
    lower::{
        Flow, Lowerer,
        value::{Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub(super) fn plain_intrinsic(
        &mut self,
        which: Plain,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let row = plain::row(which);
        let signature = plain::signature(which);

        // The signature is checked on every target, so that a wrong row shows without the device.
        let mut operands: Vec<_> = signature
            .scope
            .iter()
            .map(|&it| self.b.u32(it as u32))
            .collect();
        for argument in call.arguments {
            operands.push(self.val_argument(argument)?);
        }
        let output = self.scalar_output(call)?;
        let types = operands.iter().map(|operand| operand.ty());
        let is_same = signature.result == ir_type(output);
        let is_widened = output.is_int()
            && !output.is_signed()
            && signature.result.is_int()
            && signature.result.bytes() < output.bytes();
        if !types.eq(signature.operands.iter().copied()) || !(is_same || is_widened) {
            return self.misfit(call);
        }

        if !self.is_native(row)? {
            return Ok(Lowered::Portable);
        }
        let instruction = Instruction {
            effect: signature.effect,
            ..Instruction::pure(row, signature.operands, signature.result)
        };
        let mut result = self.emit_instruction(instruction, &operands);
        if is_widened {
            result = result.resize(ir_type(output));
        }
        Ok(Value::scalar(output, result).into())
    }
}
