//! The operations on matrices beyond loading, storing and multiplying them.

use super::{Effect, Family, Intrinsic, Reduction};
use crate::ir::{Access, Component, Layout, Op, Scope, Type, Value};

/// An operation on a matrix.
///
/// The lowering applies these to matrices of any type. The `matrices` pass rewrites them into
/// operations on the types that the target lists, so some exist only before it, and some only
/// after. An invocation's *share* is the elements that it holds of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cooperative {
    /// Makes a matrix ready for `Element`, which may take work of the whole scope. Only before the
    /// pass.
    Open,
    /// Gives a matrix that stands for where the elements of its type lie, and is ready for
    /// `Coordinate`. Only before the pass.
    Locate,
    /// The `I32` row, or with `true` the column, of the element at this index of the share. After
    /// the pass only Intel's compiler has it, and it takes any matrix of the type.
    Coordinate(u32, bool),
    /// A matrix in which the low byte of each element is its row, or with `true` its column. Only
    /// after the pass.
    Indices(bool),
    /// The `I32` number of elements in the share. Only after the pass.
    Length,
    /// The element at this index of the share.
    Element(u32),
    /// Makes a matrix from the elements of the share. After the pass, each `I32` operand may hold
    /// several.
    Build,
    /// The block with this index, counting row by row. Only before the pass, like the next one.
    Block(u32),
    /// Makes a subgroup's matrix from its blocks, row by row.
    Join,
    /// Changes the role, and may convert between floats.
    Recast,
    /// Transposes an accumulator into a right factor, or for the `tiles` pass any role into any.
    Transpose,
    /// Replaces each element by the reduction of its row, or with `true` of its column. For the
    /// `tiles` pass, the result may instead have just one element for each.
    Reduce(Reduction, bool),
    /// Repeats a single row, column or element. Only for the `tiles` pass.
    Broadcast,
    /// Reads or writes a tile that may stick out of a larger matrix. Only for the `tiles` pass.
    ///
    /// It takes the `I32`s of `Clipped`, of which the stride counts bytes and the last two are
    /// signed. Then comes a `Bool`: whether the address, the stride, the length of a line and the
    /// position are all multiples of 16 bytes. A write then takes the tile.
    Window(Layout, Source),
    /// Reads a matrix in the order of its registers. Only before the pass.
    LoadFragments,
    /// Writes a matrix in the order of its registers. Only before the pass.
    StoreFragments,
    /// Hints that a row-major matrix with this many rows and columns will be read. It takes the
    /// `I32` stride in bytes.
    Prefetch(Component, [u16; 2]),
    /// Reads or writes a window that may stick out of a larger matrix in memory.
    ///
    /// It takes five `I32`s: the larger matrix's stride in elements or blocks, its number of lines,
    /// the length of its lines, the window's first line, and the window's position in that line. A
    /// write then takes the matrix to write.
    Clipped(Scope, Layout, Source),
    /// Like a clipped read, with a scalar to fill the window in place of the stride and the memory.
    FillClipped,
    /// Ends a function that decodes blocks, and takes its result.
    Decoded,
}

/// Where a clipped access takes its elements from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It reads them from memory.
    Elements,
    /// It reads blocks from memory, and decodes each element from its block.
    Blocks {
        /// The function that decodes, as an index into [`Kernel::tasks`](crate::ir::Kernel::tasks).
        decoder: u32,
        /// The number of elements in a block.
        len: u32,
    },
    /// It takes them from its last operand, and writes them to memory.
    Operand,
}

impl Family for Cooperative {
    fn effect(&self) -> Effect {
        match self {
            Self::Clipped(_, _, Source::Operand)
            | Self::Window(_, Source::Operand)
            | Self::StoreFragments
            | Self::Prefetch(..)
            | Self::Decoded => Effect::Writes,
            Self::Clipped(..) | Self::Window(..) | Self::LoadFragments => Effect::Reads,
            _ => Effect::Pure,
        }
    }

    /// Whatever gives a matrix is a collective of that matrix's scope too.
    fn collective(&self) -> Option<Scope> {
        match *self {
            Self::Clipped(scope, ..) => Some(scope),
            Self::Window(..) => Some(Scope::Workgroup),
            Self::Prefetch(..) => Some(Scope::Subgroup),
            _ => None,
        }
    }

    fn writes_access(&self) -> bool {
        matches!(
            self,
            Self::Clipped(_, _, Source::Operand)
                | Self::Window(_, Source::Operand)
                | Self::StoreFragments
        )
    }

    fn accepts(&self, operands: &[Type], result: Option<Type>, has_access: bool) -> bool {
        use {Cooperative::*, Type::*};
        match (self, operands, result, has_access) {
            (Open, &[Matrix(from)], Some(Matrix(to)), false) => from == to,
            (Reduce(..), &[Matrix(from)], Some(Matrix(to)), false) => to.broadcasts_to(from),
            (Broadcast, &[Matrix(from)], Some(Matrix(to)), false) => from.broadcasts_to(to),
            (&Block(index), &[Matrix(whole)], Some(Matrix(block)), false) => {
                block.is_block_of(whole) && index < whole.elements() / block.elements()
            }
            (Join, &[Matrix(block), ..], Some(Matrix(whole)), false) => {
                block.is_block_of(whole)
                    && operands.len() as u32 * block.elements() == whole.elements()
                    && operands.iter().all(|&ty| ty == Matrix(block))
            }
            (Window(_, source), [I32, I32, I32, I32, I32, Bool, rest @ ..], _, true) => matches!(
                (source, rest, result),
                (Source::Elements, [], Some(Matrix(_))) | (Source::Operand, [Matrix(_)], None)
            ),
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
