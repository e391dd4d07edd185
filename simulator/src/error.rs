//! Why a simulation stops.

use spirl_codegen::ir::Location;

/// A launch that cannot run, or a kernel that did something which no device defines.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The launch does not fit the kernel, or the kernel is not final IR.
    #[error("cannot simulate `{kernel}`: {reason}")]
    #[allow(missing_docs)]
    Invalid { kernel: &'static str, reason: String },
    /// Undefined behaviour.
    #[error("{cause}\n  --> {at}, in `{kernel}` (invocation {invocation:?} of workgroup {workgroup:?})")]
    Undefined {
        /// What the kernel did.
        cause: Cause,
        /// The name of the kernel.
        kernel: &'static str,
        /// Where the instruction comes from.
        at: Location,
        /// The id of the workgroup.
        workgroup: [u32; 3],
        /// The local id of the first invocation to blame.
        invocation: [u32; 3],
    },
}

/// A kind of undefined behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cause {
    #[error("out-of-bounds access: {bytes} bytes at offset {offset} of {region} that is {size} bytes long")]
    OutOfBounds { region: &'static str, offset: u64, bytes: u64, size: usize },
    #[error("store to a slice that the kernel did not take as `&mut`")]
    ReadOnly,
    #[error("misaligned access: its {what} is {value}, which is not a multiple of {align}")]
    Misaligned { what: &'static str, value: u64, align: u32 },
    #[error("out-of-bounds access: index {index} of a private array of length {len}")]
    IndexOutOfRange { index: u64, len: u32 },
    #[error("division by zero")]
    DivisionByZero,
    #[error("overflow in dividing the least signed value by -1")]
    DivisionOverflow,
    #[error("divergent {operation}: only {active} of the subgroup's {lanes} lanes reach it")]
    Divergent { operation: &'static str, active: u32, lanes: u32 },
    #[error("divergent barrier: subgroup {subgroup} waits at another one, at {other}")]
    DifferentBarriers { subgroup: u32, other: Location },
    #[error("divergent barrier: subgroup {subgroup} finished without reaching it")]
    FinishedBeforeBarrier { subgroup: u32 },
    #[error("the {operand} of a matrix operation is not the same in every lane of the subgroup")]
    NotUniform { operand: &'static str },
    #[error("shuffle from lane {lane}, which is not active")]
    InactiveLane { lane: u64 },
}

/// A [`Cause`] on its way to the code that knows where it happened.
pub(crate) struct Trap {
    pub cause: Cause,
    pub lane: usize,
}

impl Cause {
    pub(crate) fn in_lane(self, lane: usize) -> Trap {
        Trap { cause: self, lane }
    }
}
