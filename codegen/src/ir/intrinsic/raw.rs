//! An instruction that the user has spelt out.

use super::{Effect, Family};
use crate::ir::Type;

/// An instruction given by its opcode. Nothing is known of what it does, so passes leave it alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Raw {
    /// The opcode, or the instruction's number in `set`.
    pub opcode: u32,
    /// A capability that the module must declare for it.
    pub capability: Option<u32>,
    /// The set of extended instructions that it belongs to.
    pub set: Option<String>,
    /// An extension that the module must declare for it.
    pub extension: Option<String>,
    /// For each operand, its word, or `None` for the call's next value.
    pub literals: Vec<Option<u32>>,
}

impl Family for Raw {
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    fn accepts(&self, operands: &[Type], _: Option<Type>, has_access: bool) -> bool {
        let values = self.literals.iter().filter(|word| word.is_none()).count();
        operands.len() == values && !has_access
    }
}
