//! Operations among the active lanes of a subgroup.

use super::{Effect, Family};
use crate::ir::{Scope, Type};

/// How a reduction combines two values. `And` and `Or` take `Bool`s too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Reduction {
    Add,
    Mul,
    UMin,
    UMax,
    SMin,
    SMax,
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    /// A NaN loses to a number, like in the next one.
    FMin,
    FMax,
}

/// The lanes that a lane's result is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// All of them.
    All,
    /// Those up to it.
    Inclusive,
    /// Those before it. The first gets the identity.
    Exclusive,
    /// Those in its aligned run of this many, a power of two.
    Cluster(u32),
}

/// An operation of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// On a `Bool`, or on a number of 32 or 64 bits.
    Reduce(Reduction, Span),
    /// From a `Bool` to an `I32x4` with a bit for each lane.
    Ballot,
    /// Whether a `Bool` holds in every active lane.
    All,
    /// An `I32` of the lane that the second operand names. That must be active, and the same in all
    /// lanes.
    Broadcast,
    /// From a ballot to the number of its bits in a span of the subgroup, which is not a cluster.
    Count(Span),
    /// From a ballot to the position of its lowest bit, which is unspecified if there is none in
    /// the subgroup.
    Lowest,
}

impl Family for Group {
    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn collective(&self) -> Option<Scope> {
        Some(Scope::Subgroup)
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use Type::*;
        !has_access
            && match (self, operands, result) {
                (Self::Reduce(..), &[ty], Some(result)) => {
                    ty == result && matches!(ty, Bool | I32 | I64 | F32 | F64)
                }
                (Self::Ballot, [Bool], Some(I32x4)) | (Self::All, [Bool], Some(Bool)) => true,
                (Self::Broadcast, [I32, I32], Some(I32)) => true,
                (Self::Count(_) | Self::Lowest, [I32x4], Some(I32)) => true,
                _ => false,
            }
    }
}
