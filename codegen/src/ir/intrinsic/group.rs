//! Operations among the active lanes of a subgroup.

use super::{Effect, Family};
use crate::ir::{Scope, Type};

/// How a reduction combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The wrapping sum of integers.
    Add,
    /// The wrapping product of integers.
    Mul,
    /// The lesser unsigned integer.
    UMin,
    /// The greater unsigned integer.
    UMax,
    /// The lesser signed integer.
    SMin,
    /// The greater signed integer.
    SMax,
    /// The bits that are set in both, of integers or `Bool`s.
    And,
    /// The bits that are set in either, of integers or `Bool`s.
    Or,
    /// The bits that differ, of integers.
    Xor,
    /// The sum of floats.
    FAdd,
    /// The product of floats.
    FMul,
    /// The lesser float. A NaN loses to a number.
    FMin,
    /// The greater float. A NaN loses to a number.
    FMax,
}

/// The lanes that a lane's result is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// All of them.
    All,
    /// Those up to and including that lane.
    Inclusive,
    /// Those before that lane. The first lane gets the identity.
    Exclusive,
    /// Those in its aligned run of this many, a power of two.
    Cluster(u32),
}

/// An operation of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// A reduction or a scan of a `Bool`, or of a number of 32 or 64 bits.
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
        if has_access {
            return false;
        }
        match (self, operands, result) {
            (Self::Reduce(..), &[ty], Some(result)) => {
                ty == result && matches!(ty, Bool | I32 | I64 | F32 | F64)
            }
            (Self::Ballot, [Bool], Some(I32x4))
            | (Self::All, [Bool], Some(Bool))
            | (Self::Broadcast, [I32, I32], Some(I32))
            | (Self::Count(_) | Self::Lowest, [I32x4], Some(I32)) => true,
            _ => false,
        }
    }
}
