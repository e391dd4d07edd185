//! The clock, addresses, and the instructions that need no capability, so that no target can be
//! stripped of them.

use std::sync::atomic::{AtomicU64, Ordering};

use spirl_codegen::catalog::{float, hardware};
use spirl_codegen::ir::intrinsic::Instruction;

use crate::Argument;
use crate::bytecode::{Register, Step};

/// The step for an instruction whose first operand is in `from`, if it can be simulated.
pub fn step<'k>(instruction: &Instruction, to: Register, from: Register) -> Option<Step<'k>> {
    let steps = [
        (&hardware::SUBGROUP_CLOCK, Step::Clock { to }),
        (&hardware::DEVICE_CLOCK, Step::Clock { to }),
        (
            &float::TANH,
            Step::Approximate {
                function: f32::tanh,
                to,
                from,
            },
        ),
        (
            &float::EXP2,
            Step::Approximate {
                function: f32::exp2,
                to,
                from,
            },
        ),
    ];
    steps
        .into_iter()
        .find_map(|(row, step)| instruction.is(row).then_some(step))
}

/// A launch's allocations lie far enough apart never to overlap, and none is at zero.
pub fn address<'k>(slice: Argument, to: Register) -> Step<'k> {
    let bits = match slice {
        Argument::Slice { memory, start, .. } => ((memory as u64 + 1) << 40) + start as u64,
        Argument::Scalar(bits) => bits,
    };
    Step::Fill { to, bits }
}

/// The clock counts its own readings, since the time that a simulation takes says nothing of a
/// device's.
pub fn tick() -> u64 {
    static TICKS: AtomicU64 = AtomicU64::new(1);
    TICKS.fetch_add(1, Ordering::Relaxed)
}
