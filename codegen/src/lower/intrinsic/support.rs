//! Decides between a row's instruction and its portable body, and emits the simplest instructions.

use crate::{
    build::Val,
    catalog::{Row, Support},
    ir::{Intrinsic, intrinsic::Instruction},
    lower::{Flow, Lowerer},
};

impl<'b> Lowerer<'b> {
    /// Whether the target has the instruction. If not, the kernel notes that it emulates the row.
    ///
    /// It is an error if the row has no portable body there, or the kernel is marked `native`.
    pub(super) fn is_native(&mut self, row: &'static Row) -> Flow<bool> {
        match row.support(self.target) {
            Support::Native => Ok(true),
            Support::Emulated if !self.entry.native => {
                self.note_emulated(row);
                Ok(false)
            }
            Support::Emulated | Support::Refused => self.refuse(row.refusal(self.target)),
        }
    }

    /// Like [`Lowerer::is_native`], for an instruction that takes only some operands. `suits` says
    /// whether it takes those of this call.
    pub(super) fn is_native_if(&mut self, row: &'static Row, suits: bool) -> Flow<bool> {
        if !self.is_native(row)? {
            return Ok(false);
        }
        if !suits {
            // The passes refuse this in a kernel that is marked `native`.
            self.note_emulated(row);
        }
        Ok(suits)
    }

    /// Whether the target has the instruction. Unlike [`Lowerer::is_native`] this notes nothing, so
    /// it is for a row whose alternative does not count as emulation.
    pub(super) fn has_instruction(&self, row: &Row) -> bool {
        row.support(self.target) == Support::Native
    }

    fn note_emulated(&self, row: &'static Row) {
        self.b.kernel_mut().note_emulated(row.rust, self.b.here());
    }

    /// Emits an instruction that the target is known to have.
    pub(super) fn emit_instruction(
        &self,
        instruction: Instruction,
        operands: &[Val<'b>],
    ) -> Val<'b> {
        let op = Intrinsic::Instruction(instruction).call(None, ids(operands));
        self.b.op(instruction.result, op)
    }
}

/// The IR's names for some operands.
pub(super) fn ids(operands: &[Val<'_>]) -> impl Iterator<Item = crate::ir::Value> {
    operands.iter().map(|operand| operand.id)
}
