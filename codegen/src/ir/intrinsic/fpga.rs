//! An FPGA's own pipes and task sequences.
//!
//! A packet, an argument and a result are each a list of scalars. An instruction has one result, so
//! what arrives is held aside, and [`Fpga::Part`] takes it apart.

use spirl_trace::Instance;

use super::{Effect, Family};
use crate::ir::{Kernel, Type};

/// A function that a task sequence calls. Its body has been through all the passes.
#[derive(Debug)]
pub struct Task {
    /// Where it comes from.
    pub source: &'static Instance,
    /// It has no parameters and no memory. Every path ends in a [`Fpga::Yield`].
    pub body: Kernel,
    /// The types of its arguments.
    pub inputs: Vec<Type>,
    /// The types of its results. If it can fault, the last is zero, or one more than an index into
    /// its faults.
    pub outputs: Vec<Type>,
    /// The faults that it can raise.
    pub faults: Vec<u32>,
}

/// What the ends of one pipe agree on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pipe {
    /// The number that the source gives the pipe.
    pub id: u32,
    /// The number of packets that it can hold.
    pub capacity: u32,
    /// The scalars of one packet.
    pub packet: Vec<Type>,
}

/// An operation on a pipe or a task sequence.
///
/// One on a pipe has an access, which names the pipe's end. One on a sequence takes the sequence's
/// number as its first operand, which the passes must have folded to a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fpga {
    /// Writes its operands as a packet. If it has a result it does not block, and the result tells
    /// whether it wrote.
    Write(Pipe),
    /// Reads a packet and holds it aside. It may have a result, as `Write` may.
    Read(Pipe),
    /// Makes a sequence. The fields are an index into [`Kernel::tasks`], and the capacity.
    Create(u32, u32),
    /// Starts a call on the other operands.
    Start,
    /// Waits for a result, and holds it aside.
    Get,
    /// Ends a sequence.
    Release,
    /// The scalar at this index of what was last held aside, earlier in the same block.
    Part(u32),
    /// In a task, its argument at this index.
    Argument(u32),
    /// Ends a task, with these results.
    Yield,
}

impl Family for Fpga {
    fn effect(&self) -> Effect {
        if matches!(self, Self::Part(_) | Self::Argument(_)) {
            Effect::Reads
        } else {
            Effect::Writes
        }
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        let is_pipe = has_access && matches!(result, None | Some(Type::Bool));
        match self {
            Self::Write(pipe) => is_pipe && operands == pipe.packet,
            Self::Read(_) => is_pipe && operands.is_empty(),
            _ if has_access => false,
            Self::Create(..) | Self::Get | Self::Release => {
                operands == [Type::I32] && result.is_none()
            }
            Self::Start => operands.first() == Some(&Type::I32) && result.is_none(),
            Self::Part(_) | Self::Argument(_) => operands.is_empty() && result.is_some(),
            Self::Yield => result.is_none(),
        }
    }
}
