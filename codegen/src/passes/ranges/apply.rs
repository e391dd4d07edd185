//! What the last round does to each instruction, once its ranges are final.

use super::analysis::{Analysis, MAX_ZEROS};
use crate::ir::{Access, Binary, Compare, Inst, Intrinsic, Op, Param, Root, Type, Value};

impl Analysis<'_> {
    pub(super) fn apply(&mut self, inst: &mut Inst) {
        let operands_fit = !inst
            .op
            .any_operand(|operand| !self.range(operand).fits_32());
        self.substitute_constants(&mut inst.op);
        self.keep_index_in_range(&mut inst.op);
        self.drop_idle_limit(&mut inst.op);
        if let Some(result) = inst.result {
            self.fitting_values[result.index()] = self.fits(&inst.op, result, operands_fit);
        }
        self.improve_access(inst);
    }

    /// Replaces each operand that can have only one value here.
    fn substitute_constants(&mut self, op: &mut Op) {
        op.operands_mut(|operand| {
            if let Some(bits) = self.range(*operand).value()
                && self.kernel.constant(*operand).is_none()
            {
                let ty = self.kernel.ty(*operand);
                *operand = self.kernel.add_value(ty, Some(bits));
            }
        });
    }

    /// An index may have become a constant past the end of its array, which the verifier rejects.
    /// That happens only after a check that fails, so any element will do.
    fn keep_index_in_range(&mut self, op: &mut Op) {
        if let Op::Get { var, index } | Op::Set { var, index, .. } = op
            && let Some(position) = self.kernel.constant(*index)
            && position >= self.kernel.vars[var.index()].len.into()
        {
            *index = self.kernel.add_value(Type::I32, Some(0));
        }
    }

    /// Drops a minimum, or a mask of low bits, that its operand is always within.
    fn drop_idle_limit(&self, op: &mut Op) {
        let Op::Binary(kind, x, limit) = *op else {
            return;
        };
        let limit = self.range(limit);
        let is_low_mask = |mask: u64| mask & mask.wrapping_add(1) == 0;
        let is_limit = match kind {
            Binary::UMin => true,
            Binary::And => limit.value().is_some_and(is_low_mask),
            _ => false,
        };
        if is_limit && self.range(x).high <= limit.low {
            // The IR has no copy. The builder folds this to `x`.
            *op = Op::Binary(Binary::Or, x, x);
        }
    }

    /// Whether a 64-bit operation gives the same on the low halves of its operands.
    fn fits(&self, op: &Op, result: Value, operands_fit: bool) -> bool {
        use Binary::*;
        let result_fits = self.kernel.ty(result) == Type::I64 && self.range(result).fits_32();
        let is_short_shift = |amount| self.range(amount).high < u64::from(u32::BITS);
        match *op {
            // The low half of these results depends on no high half.
            Op::Binary(Add | Sub | Mul | And | Or | Xor, ..) | Op::Select(_) | Op::Param(_) => {
                result_fits
            }
            Op::Binary(Shl, _, amount) => result_fits && is_short_shift(amount),
            Op::Binary(UDiv | URem | UMin | UMax, ..) => result_fits && operands_fit,
            Op::Binary(UShr, _, amount) => result_fits && operands_fit && is_short_shift(amount),
            Op::Compare(Compare::Eq | Compare::ULt | Compare::SLt, x, _) => {
                self.kernel.ty(x) == Type::I64 && operands_fit
            }
            _ => false,
        }
    }

    /// Raises an access's alignment to what is proven, and drops a guard that it can do without.
    fn improve_access(&self, inst: &mut Inst) {
        let Some(&access) = inst.op.access() else {
            return;
        };
        let Some(moved) = moved_value(inst) else {
            return;
        };
        let align = self.proven_alignment(&inst.op, access);
        // Workgroup memory does not outlive a launch that has faulted. So a poisoned invocation
        // may touch it, as long as it stays inside and aligned.
        let is_harmless = align >= access.align && self.stays_in_shared(&inst.op, access, moved);
        if let Some(access) = inst.op.access_mut() {
            access.align = access.align.max(align);
            if is_harmless {
                access.guard = None;
            }
        }
    }

    fn proven_alignment(&self, op: &Op, access: Access) -> u32 {
        let mut zeros = self.range(access.offset).zeros.min(MAX_ZEROS);
        if let Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) = op {
            zeros = zeros.min(self.range(memory.stride).zeros);
        }
        if let Root::Buffer(index) = access.root
            && let Param::Buffer { element_bytes, .. } = self.kernel.params[index as usize]
        {
            // An allocation is fully aligned, and a view of it starts on an element. The launch
            // may know more.
            let start_zeros = element_bytes.trailing_zeros().max(self.facts.zeros(index));
            zeros = zeros.min(start_zeros);
        }
        1 << zeros
    }

    /// Whether an access is to workgroup memory, and cannot leave its allocation.
    fn stays_in_shared(&self, op: &Op, access: Access, moved: Value) -> bool {
        let Root::Shared(index) = access.root else {
            return false;
        };
        let extent = match (op, self.kernel.ty(moved)) {
            (Op::MatrixLoad(memory) | Op::MatrixStore(memory, _), Type::Matrix(matrix)) => {
                let (lines, _) = matrix.lines(memory.layout);
                let last_line = u64::from(lines - 1) * self.range(memory.stride).high;
                last_line + u64::from(matrix.line_bytes(memory.layout))
            }
            (_, ty) => u64::from(ty.bytes()),
        };
        let end = self.range(access.offset).high + extent;
        end <= u64::from(self.kernel.shared[index as usize].bytes)
    }
}

/// A value of the type that an instruction moves to or from memory.
fn moved_value(inst: &Inst) -> Option<Value> {
    match &inst.op {
        Op::Store(_, value) | Op::MatrixStore(_, value) => Some(*value),
        Op::Intrinsic(call) => match call.intrinsic {
            Intrinsic::Atomic(_) | Intrinsic::Transfer(_) => {
                inst.result.or(call.operands.first().copied())
            }
            _ => inst.result,
        },
        _ => inst.result,
    }
}
