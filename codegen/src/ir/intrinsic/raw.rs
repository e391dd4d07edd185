//! An instruction that the user has spelt out.

use super::{Effect, Family};
use crate::ir::Type;

/// Nothing is known of what it does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Raw {
    pub opcode: u32,
    pub capability: Option<u32>,
    /// The extended set that the opcode is of.
    pub set: Option<String>,
    pub extension: Option<String>,
    /// For each operand, its word, or `None` for the call's next value.
    pub literals: Vec<Option<u32>>,
}

impl Family for Raw {
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn accepts(&self, operands: &[Type], _: Option<Type>, has_access: bool) -> bool {
        operands.len() == self.literals.iter().filter(|word| word.is_none()).count() && !has_access
    }
}
