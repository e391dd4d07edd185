//! The ways of moving data that only the Kernel dialect has. The simulator sees only hints: it
//! skips a prefetch, and takes no notice of caching.

use spirl_trace::intrinsic::arguments::Caching;

use super::{Effect, Family};
use crate::ir::{Scope, Type};

/// A shuffle, a block access, an asynchronous copy or a hint to the caches.
///
/// Unlike [`Op::Shuffle`](crate::ir::Op::Shuffle), these shuffles may name any lane. One that is
/// not active gives an unspecified value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// Takes an `I32`, and the lane to read it from.
    Shuffle,
    /// Takes an `I32`, and a mask of the bits in which the lane to read differs from this one.
    ShuffleXor,
    /// Takes the previous and the current `I32`, and a distance.
    ShuffleUp,
    /// Takes the current and the next `I32`, and a distance.
    ShuffleDown,
    /// Reads one integer for each lane, from consecutive places that start at the access.
    BlockLoad,
    /// Writes one integer for each lane, to consecutive places that start at the access.
    BlockStore,
    /// Gives an `I32` that stands for the workgroup memory of the next `Copy`, whose elements have
    /// this type. A copy touches two regions, and a call can name only one.
    Stage(Type),
    /// Starts a copy. It takes the result of a `Stage`, an `I64` count and an `I64` stride in the
    /// buffer, and gives an `I32` that stands for an event.
    Copy {
        /// The type of an element.
        element: Type,
        /// Whether the buffer is the destination.
        to_buffer: bool,
    },
    /// Waits for an event.
    Await,
    /// Hints that memory will be read. It takes an `I64` number of bytes.
    Prefetch,
    /// Reads a scalar of a buffer, and says which caches should keep it.
    Load(Caching),
    /// Writes one in the same way.
    Store(Caching),
}

impl Transfer {
    /// What the instruction needs of its address, beyond the size of a block's element.
    pub fn wanted_alignment(self) -> u32 {
        match self {
            Self::BlockLoad => 4,
            Self::BlockStore => 16,
            Self::Stage(element) | Self::Copy { element, .. } => element.bytes(),
            _ => 1,
        }
    }
}

impl Family for Transfer {
    fn effect(&self) -> Effect {
        use Transfer::*;
        if matches!(self, BlockStore | Copy { .. } | Await | Prefetch | Store(_)) {
            Effect::Writes
        } else {
            Effect::Reads
        }
    }

    fn collective(&self) -> Option<Scope> {
        match self {
            Self::Prefetch | Self::Load(_) | Self::Store(_) => None,
            Self::Stage(_) | Self::Copy { .. } | Self::Await => Some(Scope::Workgroup),
            _ => Some(Scope::Subgroup),
        }
    }

    fn writes_access(&self) -> bool {
        match *self {
            Self::BlockStore | Self::Store(_) => true,
            Self::Copy { to_buffer, .. } => to_buffer,
            _ => false,
        }
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use {Transfer::*, Type::*};
        match (self, operands, result, has_access) {
            (BlockLoad, [], Some(ty), true) | (BlockStore, &[ty], None, true) => ty.is_int(),
            (Load(_), [], Some(ty), true) | (Store(_), &[ty], None, true) => {
                ty.is_int() || ty.is_float()
            }
            (Shuffle | ShuffleXor, [I32, I32], Some(I32), false)
            | (ShuffleUp | ShuffleDown, [I32, I32, I32], Some(I32), false)
            | (Stage(_), [], Some(I32), true)
            | (Copy { .. }, [I32, I64, I64], Some(I32), true)
            | (Await, [I32], None, false)
            | (Prefetch, [I64], None, true) => true,
            _ => false,
        }
    }
}
