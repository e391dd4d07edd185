//! Barriers, whole and split.

use spirl_trace::intrinsic::{self, Barrier};

use super::Lowered;
use crate::{
    catalog::workgroup as rows,
    ir::{Intrinsic, Op, Scope, intrinsic::Sync},
    lower::{Flow, Lowerer, value::Value},
};

impl<'b> Lowerer<'b> {
    pub(super) fn barrier_intrinsic(&mut self, which: Barrier) -> Flow<Lowered<'b>> {
        let b = self.b;
        match which {
            Barrier::Workgroup => {
                self.refuse_inside_split_barrier()?;
                b.effect(Op::Barrier(Scope::Workgroup));
            }
            Barrier::Subgroup => {
                self.pin_width()?;
                b.effect(Op::Barrier(Scope::Subgroup));
            }
            // Its body, which calls the two halves, runs on every target. It is an intrinsic so
            // that its frame can be recognised.
            Barrier::Split => {
                self.refuse_inside_split_barrier()?;
                return Ok(Lowered::Portable);
            }
            // Both halves go by one row. Emulated, the wait is a whole barrier.
            Barrier::SplitArrive => {
                if self.is_native(&rows::WAIT)? {
                    b.effect(Intrinsic::Sync(Sync::Arrive).call(None, []));
                }
            }
            Barrier::SplitWait => {
                if self.is_native(&rows::WAIT)? {
                    b.effect(Intrinsic::Sync(Sync::Wait).call(None, []));
                } else {
                    b.effect(Op::Barrier(Scope::Workgroup));
                }
            }
        }
        Ok(Value::unit().into())
    }

    fn refuse_inside_split_barrier(&self) -> Flow<()> {
        let split = Some(intrinsic::Intrinsic::Barrier(Barrier::Split));
        let mut callers = self.frames.iter().map(|frame| frame.instance.function);
        if callers.any(|function| function.intrinsic() == split) {
            return self.refuse(
                "a barrier cannot be inside the work of `split_barrier`; move it before or after \
                 that",
            );
        }
        Ok(())
    }
}
