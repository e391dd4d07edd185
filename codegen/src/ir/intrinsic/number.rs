//! An FPGA's instructions on floats and fixed point of any width.

use std::hash::{Hash, Hasher};

use super::{Effect, Family};
use crate::{catalog::Row, ir::Type};

/// An instruction of the catalog on such numbers. The bits of each are the low bits of an `I64`.
/// The result is a number too, or a `Bool`.
#[derive(Clone, Debug)]
pub struct Number {
    /// Where the opcode comes from.
    pub row: &'static Row,
    /// For each operand, its width and the literals that follow it.
    pub operands: Vec<(u32, Vec<u32>)>,
    /// The width of the result. A comparison has none.
    pub width: Option<u32>,
    /// Which of a pair of results is wanted.
    pub part: Option<u32>,
}

impl Number {
    /// What equality and hashing go by. A row is known by its name.
    fn key(&self) -> impl Hash + Eq + '_ {
        (self.row.rust, &self.operands, self.width, self.part)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Family for Number {
    fn effect(&self) -> Effect {
        Effect::Pure
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        let expected = if self.width.is_some() {
            Type::I64
        } else {
            Type::Bool
        };
        operands == vec![Type::I64; self.operands.len()] && result == Some(expected) && !has_access
    }
}
