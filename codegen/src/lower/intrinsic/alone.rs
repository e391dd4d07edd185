//! What a function that is written for one element may not do.
//!
//! With `#[each]`, an invocation calls the function several times, or not at all. So its ids do not
//! say which element a call has, and no call can count on another invocation making one too.

use spirl_trace::WorkgroupSize;
use spirl_trace::intrinsic::{Intrinsic, Memory, Reduce, Transfer};

use crate::lower::{Flow, Lowerer};

impl Lowerer<'_> {
    /// Refuses an intrinsic that concerns other invocations, inside such a function.
    pub(super) fn check_alone(&self, intrinsic: Intrinsic) -> Flow<()> {
        // The first frame is the kernel that the macro wrote. All else that it calls is spirl's
        // own.
        let callee = self.frames.get(1);
        let is_inside = matches!(self.entry.workgroup, WorkgroupSize::Alone(_))
            && callee.is_some_and(|frame| !frame.instance.function.is_built_in());
        if is_inside && concerns_others(intrinsic) {
            return self.refuse(
                "a kernel that has `#[each]` elements cannot use an invocation's ids, workgroup \
                 memory, or what a subgroup or a workgroup does together; an `#[index]` parameter \
                 gives the element's place, and a `Row` or a `Part` gives a workgroup",
            );
        }
        Ok(())
    }
}

fn concerns_others(intrinsic: Intrinsic) -> bool {
    match intrinsic {
        Intrinsic::Transfer(which) => !matches!(which, Transfer::Prefetch),
        Intrinsic::Position(_)
        | Intrinsic::Memory(Memory::Shared)
        | Intrinsic::Barrier(_)
        | Intrinsic::Vote(_)
        | Intrinsic::Shuffle(_)
        | Intrinsic::Reduce(Reduce::Subgroup)
        | Intrinsic::Scratch(_)
        | Intrinsic::Matrix(_)
        | Intrinsic::MatrixElements(_)
        | Intrinsic::MatrixBlocks(_)
        | Intrinsic::MatrixEdges(_) => true,
        _ => false,
    }
}
