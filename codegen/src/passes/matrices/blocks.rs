//! The blocks of a matrix.
//!
//! A block that has the same native type as the whole is some of its parts, and costs nothing. Any
//! other passes through workgroup memory.

use super::{
    Coordinates, Form, Legalise, Operand, Parts,
    memory::{Space, element},
    tiled::Grid,
};
use crate::ir::{Access, Layout, MatrixAccess, Op};

impl<'b> Legalise<'_, 'b> {
    /// The block with this index, counting row by row.
    pub fn block(&self, whole: Operand<'b>, index: u32, block: Form) -> Parts<'b> {
        let blocks = Grid::new(whole.form.matrix, block.matrix);
        if let Some(native) = block.native.filter(|&it| Some(it) == whole.form.native) {
            let parts = Grid::new(whole.form.matrix, native);
            let within = parts.within(blocks, index);
            return within.map(|part| whole.parts[part]).collect();
        }
        if whole.form == block {
            return whole.parts;
        }
        let memory = self.spill(whole);
        self.load(self.block_in(memory, blocks, index), block)
    }

    /// The matrix that has these blocks, row by row.
    pub fn join(&self, blocks: Vec<Operand<'b>>, whole: Form) -> Parts<'b> {
        let block = blocks[0].form;
        let grid = Grid::new(whole.matrix, block.matrix);
        if let Some(native) = block.native.filter(|&it| Some(it) == whole.native) {
            let parts = Grid::new(whole.matrix, native);
            let mut placed = Vec::new();
            for (block, index) in blocks.into_iter().zip(0..) {
                placed.extend(parts.within(grid, index).zip(block.parts));
            }
            placed.sort_by_key(|&(place, _)| place);
            return placed.into_iter().map(|(_, part)| part).collect();
        }
        let memory = self.scratch(whole.matrix, Layout::RowMajor, Space::Second);
        for (block, index) in blocks.into_iter().zip(0..) {
            self.store(self.block_in(memory, grid, index), block);
        }
        self.b.effect(Op::Barrier(whole.matrix.scope));
        self.load(memory, whole)
    }

    /// Where one block of a dense row-major matrix lies.
    fn block_in(&self, whole: MatrixAccess, blocks: Grid, index: u32) -> MatrixAccess {
        let block = blocks.native;
        let corner = blocks.corner(index);
        let at = Coordinates::constant(self.b, corner.row, corner.column);
        let start = corner.column * block.component.bytes();
        let access = Access {
            align: 1 << (start | whole.access.align).trailing_zeros(),
            ..element(whole, block, at)
        };
        MatrixAccess { access, ..whole }
    }
}
