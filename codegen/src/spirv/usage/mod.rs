//! What the emitter must know of the whole kernel before it writes the first instruction.

mod allocations;
mod barriers;

use rustc_hash::FxHashSet;
use spirl_targets::Target;

use self::allocations::Allocation;
pub(super) use self::allocations::{WIDEST_UNIT, tile_unit};
use self::barriers::Barriers;
use crate::error::Result;
use crate::ir::intrinsic::{Address, Sync};
use crate::ir::{Intrinsic, Kernel, Op, Root, Value, walk};
use crate::workarounds::wrapping;

pub(super) struct Usage {
    pub is_param_read: Vec<bool>,
    pub has_fault_record: bool,
    /// One for each allocation of workgroup memory.
    pub allocations: Vec<Allocation>,
    pub barriers: Barriers,
    /// The comparisons that keep their loops from being unrolled.
    pub wrapping_tests: FxHashSet<Value>,
}

impl Usage {
    pub fn of(kernel: &Kernel, target: &Target) -> Result<Self> {
        let mut is_param_read = vec![false; kernel.params.len()];
        let mut has_fault_record = false;
        walk(&kernel.body, &mut |inst| {
            if let Some(param) = param_read_by(&inst.op) {
                is_param_read[param as usize] = true;
            }
            has_fault_record |= uses_fault_record(&inst.op, target);
        });
        Ok(Self {
            is_param_read,
            has_fault_record,
            allocations: allocations::survey(kernel, target)?,
            barriers: Barriers::of(kernel),
            wrapping_tests: wrapping::comparisons(kernel),
        })
    }
}

fn param_read_by(op: &Op) -> Option<u32> {
    match op {
        Op::Param(param) => Some(*param),
        Op::Intrinsic(call) if let Intrinsic::Address(Address(param)) = call.intrinsic => {
            Some(param)
        }
        _ => match op.access()?.root {
            Root::Buffer(param) => Some(param),
            Root::Shared(_) => None,
        },
    }
}

fn uses_fault_record(op: &Op, target: &Target) -> bool {
    match op {
        Op::Report(_) => true,
        // A sequentially consistent fence updates the record's first word.
        Op::Intrinsic(call) => matches!(
            call.intrinsic,
            Intrinsic::Sync(Sync::Faulted | Sync::Sequential(_))
        ),
        // Where its guard is false, a load from an address reads the record's harmless bytes.
        Op::Load(access) => {
            let has_address = matches!(access.root, Root::Buffer(_)) && !target.uses_descriptors;
            has_address && access.guard.is_some()
        }
        _ => false,
    }
}
