//! Intel's two-dimensional block accesses, `SPV_INTEL_2d_block_io`.
//!
//! A *surface* is a rectangle of a buffer, and a *block* is a smaller rectangle that may stick out
//! of it. A load gives zeros outside the surface, and a store or a prefetch ignores that part.

use super::{Effect, Family, Intrinsic};
use crate::ir::{Access, Layout, MatrixType, Op, Role, Scope, Type, Value};

/// An access by a subgroup of 16 lanes to one block of a surface.
///
/// The access names the start of the surface, which may lie before its slice. The operands are five
/// `I32`s: the surface's width, its number of lines, its stride, and the block's position in a line
/// and its first line. All but the lines count bytes. A store then takes its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Surface {
    /// Reads a native matrix that has this layout in memory.
    Load(Layout),
    /// Writes one.
    Store(Layout),
    /// Hints that a block will be read.
    Prefetch {
        /// A power of two up to 32.
        lines: u32,
        /// The length of each: 32 or 64.
        bytes: u32,
    },
}

/// How a load rearranges a block before it deals it to the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// It does not.
    Plain,
    /// Neighbours in a column are packed into words.
    Transformed,
    /// Its lines become its columns.
    Transposed,
}

/// The constant operands of an instruction, which describe the block as it is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockShape {
    /// Which of the instructions it is.
    pub arrangement: Arrangement,
    /// The size of what the instruction takes for an element, which may be several of a matrix's.
    pub element_bytes: u32,
    /// The elements in a line.
    pub width: u32,
    /// The lines.
    pub height: u32,
}

impl Surface {
    /// The block that moves a native matrix in the order of its registers. `None` unless
    /// `cl_intel_subgroup_2d_block_io` lists one.
    pub fn block(self, matrix: MatrixType) -> Option<BlockShape> {
        use {Arrangement::*, Layout::*, Role::*, Surface::*};
        const WORD_BYTES: u32 = 4;
        let (Load(layout) | Store(layout)) = self else {
            return None;
        };
        let own_bytes = matrix.component.bytes();
        let (arrangement, element_bytes) = match (matrix.role, self) {
            // A store has no block of 8 words, which a left factor of `tf32` would need.
            (A, Store(_)) if own_bytes == WORD_BYTES => return None,
            (A | Accumulator, Load(RowMajor) | Store(RowMajor)) => (Plain, own_bytes),
            (B, Load(Packed) | Store(Packed)) => (Plain, WORD_BYTES),
            (B, Load(RowMajor) | Store(RowMajor)) if own_bytes == WORD_BYTES => (Plain, WORD_BYTES),
            (B, Load(RowMajor)) => (Transformed, own_bytes),
            (B, Load(ColumnMajor)) => (Transposed, WORD_BYTES),
            _ => return None,
        };
        Some(BlockShape {
            arrangement,
            element_bytes,
            width: matrix.line_bytes(layout) / element_bytes,
            height: matrix.lines(layout).0,
        })
    }

    /// This operation on these operands.
    pub fn call(self, start: Access, operands: impl IntoIterator<Item = Value>) -> Op {
        Intrinsic::Surface(self).call(Some(start), operands)
    }
}

impl Family for Surface {
    fn effect(&self) -> Effect {
        match self {
            Self::Load(_) => Effect::Reads,
            Self::Store(_) | Self::Prefetch { .. } => Effect::Writes,
        }
    }

    fn collective(&self) -> Option<Scope> {
        Some(Scope::Subgroup)
    }

    fn writes_access(&self) -> bool {
        matches!(self, Self::Store(_))
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use Type::{I32, Matrix};
        let [I32, I32, I32, I32, I32, rest @ ..] = operands else {
            return false;
        };
        has_access
            && match (self, rest, result) {
                (Self::Load(_), [], Some(Matrix(matrix)))
                | (Self::Store(_), &[Matrix(matrix)], None) => self.block(matrix).is_some(),
                (Self::Prefetch { .. }, [], None) => true,
                _ => false,
            }
    }
}
