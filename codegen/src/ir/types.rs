//! The types of values.

use std::ops::{Add, Div, Mul, Rem};

use super::{Component, Layout, Role, Scope};

/// The type of a value. Structs, enums and references do not get this far: the lowering takes them
/// apart into scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A condition. It has no form in memory.
    Bool,
    /// An 8-bit integer. Like the others it has no sign: each operation says how to read it.
    I8,
    /// A 16-bit integer, or the bits of an `f16` or a `bf16`.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer. Rust's `usize` starts as this.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// Two 32-bit words, which move in one access.
    I32x2,
    /// Four 32-bit words, which move in one access.
    I32x4,
    /// A cooperative matrix.
    Matrix(MatrixType),
}

impl Type {
    /// The width in bits. Zero for a matrix.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::I32x2 => 64,
            Self::I32x4 => 128,
            Self::Matrix(_) => 0,
        }
    }

    /// The size in memory. Zero for a `Bool` and a matrix, which no plain load or store can move.
    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// Whether this is one of the four scalar integer types.
    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The matrix type that this is, if it is one.
    pub fn matrix(self) -> Option<MatrixType> {
        match self {
            Self::Matrix(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// The scalar with all bits set.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }

    /// The integer, or vector of words, that is 1, 2, 4, 8 or 16 bytes long.
    pub fn raw(bytes: u32) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            8 => Self::I32x2,
            _ => Self::I32x4,
        }
    }

    /// The scalar that holds one element of a matrix.
    pub fn of(component: Component) -> Self {
        match component {
            Component::F32 | Component::TF32 => Self::F32,
            Component::F64 => Self::F64,
            _ => Self::raw(component.bytes()),
        }
    }
}

/// A matrix that the invocations of a scope hold between them.
///
/// In memory a matrix is a number of *lines*, each a run of adjacent elements. The [`Layout`] says
/// whether those are its rows, its columns, or groups of interleaved rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatrixType {
    /// The type of an element.
    pub component: Component,
    /// Which operand of `a * b + c` it can be.
    pub role: Role,
    /// The number of rows.
    pub rows: u16,
    /// The number of columns.
    pub columns: u16,
    /// The invocations that hold it.
    pub scope: Scope,
}

impl MatrixType {
    /// The bytes of a column that [`Layout::Packed`] keeps together.
    const PACKED_BYTES: u32 = 4;

    /// The number of lines that it has in memory, and the number of elements in each.
    pub fn lines(self, layout: Layout) -> (u32, u32) {
        let rows = u32::from(self.rows);
        let columns = u32::from(self.columns);
        match layout {
            Layout::RowMajor => (rows, columns),
            Layout::ColumnMajor => (columns, rows),
            Layout::Packed => (rows / self.packed_rows(), columns * self.packed_rows()),
        }
    }

    /// The size of one line in bytes.
    pub fn line_bytes(self, layout: Layout) -> u32 {
        let (_, len) = self.lines(layout);
        len * self.component.bytes()
    }

    /// The line of the element at a row and a column, and its position there. It works on numbers
    /// and on the builder's values alike.
    pub fn place<N>(self, layout: Layout, [row, column]: [N; 2]) -> [N; 2]
    where
        N: Copy
            + Add<Output = N>
            + Mul<u64, Output = N>
            + Div<u64, Output = N>
            + Rem<u64, Output = N>,
    {
        let group = u64::from(self.packed_rows());
        match layout {
            Layout::RowMajor => [row, column],
            Layout::ColumnMajor => [column, row],
            Layout::Packed => [row / group, column * group + row % group],
        }
    }

    /// The number of elements.
    pub fn elements(self) -> u32 {
        u32::from(self.rows) * u32::from(self.columns)
    }

    /// The size of all its elements in bytes.
    pub fn bytes(self) -> u32 {
        self.elements() * self.component.bytes()
    }

    /// Whether the two differ only in sides of which this one's are 1.
    pub fn broadcasts_to(self, other: Self) -> bool {
        let stretched = |own: u16, wanted: u16| if own == 1 { wanted } else { own };
        let rows = stretched(self.rows, other.rows);
        let columns = stretched(self.columns, other.columns);
        other
            == Self {
                rows,
                columns,
                ..self
            }
    }

    /// Whether a subgroup's matrix can be cut into equal blocks of this type.
    pub fn is_block_of(self, whole: Self) -> bool {
        (self.component, self.role) == (whole.component, whole.role)
            && [self.scope, whole.scope] == [Scope::Subgroup; 2]
            && whole.rows.is_multiple_of(self.rows)
            && whole.columns.is_multiple_of(self.columns)
    }

    /// The rows that one line of [`Layout::Packed`] interleaves.
    fn packed_rows(self) -> u32 {
        Self::PACKED_BYTES.div_ceil(self.component.bytes())
    }
}
