//! The operations that are a single instruction of the [catalog](crate::catalog), and the address
//! of a buffer.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use super::{Effect, Family};
use crate::{catalog::Row, ir::Type};

/// The instruction of one row of the catalog. It has a result, and touches no memory.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// Where the opcode comes from.
    pub row: &'static Row,
    /// The types of the operands.
    pub operands: &'static [Type],
    /// A literal word that follows them.
    pub literal: Option<u32>,
    /// The type of the result.
    pub result: Type,
    /// What the passes may do with it.
    pub effect: Effect,
}

impl Instruction {
    /// An instruction whose result follows from its operands.
    pub const fn pure(row: &'static Row, operands: &'static [Type], result: Type) -> Self {
        Self {
            row,
            operands,
            literal: None,
            result,
            effect: Effect::Pure,
        }
    }

    /// Whether it is the instruction of this row.
    pub fn is(&self, row: &Row) -> bool {
        self.row.rust == row.rust
    }
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.row) && self.literal == other.literal
    }
}

impl Eq for Instruction {}

impl Hash for Instruction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.row.rust.hash(state);
    }
}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.row.rust)
    }
}

impl Family for Instruction {
    fn effect(&self) -> Effect {
        self.effect
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        operands == self.operands && result == Some(self.result) && !has_access
    }
}

/// The `I64` address of the slice at this index of [`Kernel::params`](crate::ir::Kernel::params).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub u32);

impl Family for Address {
    fn effect(&self) -> Effect {
        Effect::Pure
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        operands.is_empty() && result == Some(Type::I64) && !has_access
    }
}
