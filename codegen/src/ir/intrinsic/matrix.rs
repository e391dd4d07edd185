//! The operations on matrices beyond loading, storing and multiplying them.

use super::{Effect, Family, Intrinsic, Reduction};
use crate::ir::{Access, Component, Layout, Op, Scope, Type, Value};

/// An operation on a matrix. The `matrices` pass takes those on any matrix, and gives those on
/// native ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cooperative {
    /// Makes a matrix ready for `Element`, which may take work of the whole scope. Only before the
    /// pass.
    Open,
    /// Stands for the places of a type's elements, and is ready for `Coordinate`. Only before the
    /// pass.
    Locate,
    /// The `I32` row, or with `true` the column, of one of the invocation's elements. After the
    /// pass, only Intel's compiler has it, and it takes any matrix.
    Coordinate(u32, bool),
    /// A matrix in whose elements the low byte is the row, or with `true` the column. Only after
    /// the pass.
    Indices(bool),
    /// The `I32` number of elements that an invocation holds of a matrix. Only after the pass.
    Length,
    /// One of the invocation's elements.
    Element(u32),
    /// A matrix of the invocation's elements. After the pass, each `I32` operand may hold several.
    Build,
    /// Changes the role, and may convert between floats.
    Recast,
    /// Transposes an accumulator into a right factor.
    Transpose,
    /// Replaces each element by the reduction of its row, or with `true` of its column.
    Reduce(Reduction, bool),
    /// Reads a matrix in the order of its registers. Only before the pass, like the next.
    LoadFragments,
    /// Writes one so.
    StoreFragments,
    /// Hints at a row-major tile of this size. It takes the `I32` stride in bytes.
    Prefetch(Component, [u16; 2]),
    /// Reads a tile that may stick out of its matrix, or writes its last operand there. It takes
    /// five `I32`s: the stride in elements or blocks, the number and the length of the lines, and
    /// the tile's line and position.
    Clipped(Scope, Layout, Source),
    /// Like a clipped read, with a value in place of the stride and of the memory.
    FillClipped,
    /// Ends a decoder, with its result.
    Decoded,
}

/// What a clipped access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It reads elements.
    Elements,
    /// It reads blocks of `len` elements, through this entry of
    /// [`Kernel::tasks`](crate::ir::Kernel::tasks).
    #[allow(missing_docs)]
    Blocks { decoder: u32, len: u32 },
    /// It writes.
    Operand,
}

impl Family for Cooperative {
    fn effect(&self) -> Effect {
        match self {
            Self::Clipped(_, _, Source::Operand)
            | Self::StoreFragments
            | Self::Prefetch(..)
            | Self::Decoded => Effect::Writes,
            Self::Clipped(..) | Self::LoadFragments => Effect::Reads,
            _ => Effect::Pure,
        }
    }

    /// Whatever gives a matrix is a collective of that matrix's scope too.
    fn collective(&self) -> Option<Scope> {
        match *self {
            Self::Clipped(scope, ..) => Some(scope),
            Self::Prefetch(..) => Some(Scope::Subgroup),
            _ => None,
        }
    }

    fn writes_access(&self) -> bool {
        matches!(
            self,
            Self::Clipped(_, _, Source::Operand) | Self::StoreFragments
        )
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use {Cooperative::*, Type::*};
        match (self, operands, result, has_access) {
            (Open | Reduce(..), &[Matrix(from)], Some(Matrix(to)), false) => from == to,
            (Element(_), &[Matrix(matrix)], Some(ty), false) => ty == Type::of(matrix.component),
            (Build, [first, ..], Some(Matrix(matrix)), false) => {
                [Type::of(matrix.component), I32].contains(first)
                    && operands.iter().all(|ty| ty == first)
            }
            (Recast, &[Matrix(from)], Some(Matrix(to)), false) => {
                (from.rows, from.columns) == (to.rows, to.columns)
            }
            (Transpose, &[Matrix(from)], Some(Matrix(to)), false) => {
                (from.rows, from.columns) == (to.columns, to.rows)
            }
            (Locate | Indices(_), [], Some(Matrix(_)), false)
            | (Coordinate(..) | Length, [Matrix(_)], Some(I32), false)
            | (LoadFragments, [], Some(Matrix(_)), true)
            | (StoreFragments, [Matrix(_)], None, true)
            | (Prefetch(..), [I32], None, true)
            | (Clipped(_, _, Source::Operand), [I32, I32, I32, I32, I32, Matrix(_)], None, true)
            | (Clipped(..), [I32, I32, I32, I32, I32], Some(Matrix(_)), true)
            | (FillClipped, [_, I32, I32, I32, I32], Some(Matrix(_)), false)
            | (Decoded, [_], None, false) => true,
            _ => false,
        }
    }
}

impl Cooperative {
    /// This operation on these operands.
    pub fn call(self, access: Option<Access>, operands: impl IntoIterator<Item = Value>) -> Op {
        Intrinsic::Matrix(self).call(access, operands)
    }
}
