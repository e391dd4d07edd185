//! Matrices as a row-major grid of native ones.
//!
//! Each operation becomes one for each part. A part that no instruction can load or store where it
//! lies is *staged*: the lanes copy its elements to or from scratch memory, where one can.

use super::{
    Coordinates, Legalise, Parts, holder,
    memory::{Space, element, offset_in_line},
};
use crate::{
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{Access, Layout, MatrixAccess, MatrixType, Op, Scope, Type},
};

/// How a matrix is cut into native parts.
#[derive(Clone, Copy)]
pub struct Grid {
    /// The number of parts in a column of the grid.
    pub down: u32,
    /// The number of parts in a row of the grid.
    pub across: u32,
    pub native: MatrixType,
}

/// The row and the column, in the whole matrix, of a part's first element.
#[derive(Clone, Copy)]
pub struct Corner {
    pub row: u32,
    pub column: u32,
}

impl Grid {
    pub fn new(matrix: MatrixType, native: MatrixType) -> Self {
        Self {
            down: (matrix.rows / native.rows).into(),
            across: (matrix.columns / native.columns).into(),
            native,
        }
    }

    pub fn len(self) -> u32 {
        self.down * self.across
    }

    /// Where the part with this `I32` index lies in memory.
    pub fn part_in(self, whole: MatrixAccess, index: Val<'_>) -> MatrixAccess {
        let native = self.native;
        let row = index / u64::from(self.across) * u64::from(native.rows);
        let column = index % u64::from(self.across) * u64::from(native.columns);
        let [line, position] = native.place(whole.layout, [row, column]);
        let access = Access {
            offset: offset_in_line(whole, native, line, position),
            // A part starts some whole number of its own lines' lengths into a line.
            align: required_alignment(native, whole.layout).min(whole.access.align),
            ..whole.access
        };
        MatrixAccess { access, ..whole }
    }

    /// The type of the matrix that is cut.
    pub fn whole(self) -> MatrixType {
        MatrixType {
            rows: self.native.rows * self.down as u16,
            columns: self.native.columns * self.across as u16,
            ..self.native
        }
    }

    pub fn corner(self, part: u32) -> Corner {
        Corner {
            row: part / self.across * u32::from(self.native.rows),
            column: part % self.across * u32::from(self.native.columns),
        }
    }

    /// The corner of each part, in the order of the parts.
    pub fn corners(self) -> impl Iterator<Item = Corner> {
        (0..self.len()).map(move |part| self.corner(part))
    }

    /// The indices of the parts that make up one cell of a coarser grid on the same matrix.
    pub fn within(self, coarse: Self, cell: u32) -> impl Iterator<Item = usize> {
        let down = self.down / coarse.down;
        let across = self.across / coarse.across;
        let first = cell / coarse.across * down * self.across + cell % coarse.across * across;
        (0..down * across).map(move |it| (first + it / across * self.across + it % across) as usize)
    }
}

/// The alignment that Vulkan demands of a native matrix's address and stride.
fn required_alignment(native: MatrixType, layout: Layout) -> u32 {
    native.line_bytes(layout).min(Access::MAX_ALIGN)
}

impl<'b> Legalise<'_, 'b> {
    pub fn load_tiled(
        &self,
        whole: MatrixAccess,
        matrix: MatrixType,
        native: MatrixType,
    ) -> Parts<'b> {
        let grid = Grid::new(matrix, native);
        if self.rolls(grid.len()) {
            return self.make_in_loop(Type::Matrix(native), grid.len(), |part| {
                self.load_part(grid.part_in(whole, part), native)
            });
        }
        let parts = self.cut(whole, grid).into_iter();
        parts.map(|memory| self.load_part(memory, native)).collect()
    }

    fn load_part(&self, memory: MatrixAccess, native: MatrixType) -> Val<'b> {
        let b = self.b;
        let staged = self.stage(memory, native);
        if let Some(staged) = staged {
            self.copy_elements(memory, staged, native);
            b.effect(Op::Barrier(native.scope));
        }
        b.op(
            Type::Matrix(native),
            Op::MatrixLoad(staged.unwrap_or(memory)),
        )
    }

    pub fn store_tiled(
        &self,
        whole: MatrixAccess,
        matrix: MatrixType,
        native: MatrixType,
        parts: &[Val<'b>],
    ) {
        let b = self.b;
        let grid = Grid::new(matrix, native);
        if self.rolls(grid.len()) {
            let parts = self.as_array(parts);
            return self.in_loop(grid.len(), |part| {
                self.store_part(grid.part_in(whole, part), native, b.get(parts, part));
            });
        }
        for (memory, &part) in self.cut(whole, grid).into_iter().zip(parts) {
            self.store_part(memory, native, part);
        }
    }

    pub fn store_part(&self, memory: MatrixAccess, native: MatrixType, part: Val<'b>) {
        let b = self.b;
        let staged = self.stage(memory, native);
        b.effect(Op::MatrixStore(staged.unwrap_or(memory), part.id));
        if let Some(staged) = staged {
            b.effect(Op::Barrier(native.scope));
            self.copy_elements(staged, memory, native);
        }
    }

    /// The product of two grids, added to a third. `grid` is that of the sums.
    pub fn multiply_tiled(
        &self,
        left: &[Val<'b>],
        right: &[Val<'b>],
        sums: &[Val<'b>],
        grid: Grid,
    ) -> Parts<'b> {
        let across = grid.across as usize;
        let depth = left.len() / grid.down as usize;
        if self.rolls(grid.len() * depth as u32) {
            return self.multiply_in_loops(left, right, sums, grid);
        }
        let mut sums = sums.to_vec();
        for (part, sum) in sums.iter_mut().enumerate() {
            let row = part / across;
            let column = part % across;
            for k in 0..depth {
                let x = left[row * depth + k];
                let y = right[k * across + column];
                *sum = self.b.op(sum.ty(), Op::MatrixMulAdd([x.id, y.id, sum.id]));
            }
        }
        sums
    }

    /// Where each part of a matrix lies in memory.
    fn cut(&self, whole: MatrixAccess, grid: Grid) -> Vec<MatrixAccess> {
        let part_at = |index| grid.part_in(whole, self.b.u32(index));
        (0..grid.len()).map(part_at).collect()
    }

    /// Scratch memory to stage a part through, if no instruction can take it where it lies.
    fn stage(&self, memory: MatrixAccess, native: MatrixType) -> Option<MatrixAccess> {
        if memory.layout == Layout::Packed && rows::PACKED.support(self.target) != Support::Native {
            self.note_emulated(&rows::PACKED);
            return Some(self.scratch(native, Layout::RowMajor, Space::First));
        }
        if memory.access.align < required_alignment(native, memory.layout) {
            return Some(self.scratch(native, memory.layout, Space::First));
        }
        None
    }

    /// Has the holders of a matrix copy it, in batches of one element each.
    fn copy_elements(&self, from: MatrixAccess, to: MatrixAccess, native: MatrixType) {
        let b = self.b;
        let holders = self.holders(native);
        let copy_batch = |first: Val<'b>| {
            let number = holder(b, native) + first;
            // Neighbouring invocations read neighbouring elements.
            let at = if from.layout == Layout::ColumnMajor {
                Coordinates {
                    column: number / u64::from(native.rows),
                    row: number % u64::from(native.rows),
                }
            } else {
                Coordinates {
                    row: number / u64::from(native.columns),
                    column: number % u64::from(native.columns),
                }
            };
            let source = element(from, native, at);
            let destination = element(to, native, at);
            b.when(number.ult(u64::from(native.elements())), || {
                let value = b.op(Type::raw(native.component.bytes()), Op::Load(source));
                b.effect(Op::Store(destination, value.id));
            });
        };
        match native.scope {
            Scope::Subgroup if !self.rolls(native.elements() / holders) => {
                for first in (0..native.elements()).step_by(holders as usize) {
                    copy_batch(b.u32(first));
                }
            }
            // A workgroup's matrix may be large, so this loop is not unrolled.
            _ => {
                let end = b.u32(native.elements());
                b.count(b.u32(0), end, holders.into(), copy_batch);
            }
        }
    }
}
