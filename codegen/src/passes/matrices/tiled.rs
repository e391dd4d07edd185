//! Matrices as a row-major grid of native ones.

use super::{Legalise, Parts, holder};
use crate::{
    build::Val,
    catalog::{Support, matrix as rows},
    ir::{Access, Layout, MatrixType, Op, Scope, Tile, Type},
};

/// The rows and the columns of the grid.
pub fn grid(matrix: MatrixType, native: MatrixType) -> [u32; 2] {
    [matrix.rows / native.rows, matrix.columns / native.columns].map(u32::from)
}

/// The alignment that Vulkan demands of a tile's address and stride.
fn required_alignment(native: MatrixType, layout: Layout) -> u32 {
    (native.lines(layout).1 * native.component.bytes()).min(16)
}

impl<'b> Legalise<'_, 'b> {
    fn subtiles(&self, tile: Tile, matrix: MatrixType, native: MatrixType) -> Vec<Tile> {
        let b = self.copy.builder;
        let [rows, columns] = grid(matrix, native);
        let align = tile
            .access
            .align
            .min(required_alignment(native, tile.layout));
        let subtile = |part: u32| {
            let row = b.u32(part / columns * u32::from(native.rows));
            let column = b.u32(part % columns * u32::from(native.columns));
            let [line, position] = matrix.place(tile.layout, [row, column]);
            Tile {
                access: Access {
                    offset: self.element_offset(tile, matrix, line, position),
                    align,
                    ..tile.access
                },
                ..tile
            }
        };
        (0..rows * columns).map(subtile).collect()
    }

    /// If no instruction can take `tile`, one in workgroup memory that it can.
    fn stage(&self, tile: Tile, native: MatrixType) -> Option<Tile> {
        let lacks_layout =
            tile.layout == Layout::Packed && rows::PACKED.support(self.target) != Support::Native;
        if lacks_layout {
            self.copy
                .builder
                .kernel_mut()
                .note_emulated(rows::PACKED.rust, self.copy.builder.here());
        }
        let layout = if lacks_layout {
            Layout::RowMajor
        } else {
            tile.layout
        };
        (lacks_layout || tile.access.align < required_alignment(native, layout))
            .then(|| self.scratch(native, layout, 0))
    }

    fn copy_elements(&self, from: Tile, to: Tile, native: MatrixType) {
        let b = self.copy.builder;
        let order = if from.layout == Layout::ColumnMajor {
            from.layout
        } else {
            Layout::RowMajor
        };
        let len = u64::from(native.lines(order).1);
        let holders = self.holders(native);
        let copy = |first: Val<'b>| {
            let element = holder(b, native) + first;
            // Between rows and columns, and lines and positions, the map is its own inverse.
            let [from, to] = [from, to].map(|tile| {
                self.element(
                    tile,
                    native,
                    native.place(order, [element / len, element % len]),
                )
            });
            b.when(element.ult(u64::from(native.elements())), || {
                b.effect(Op::Store(
                    to,
                    b.op(Type::raw(native.component.bytes()), Op::Load(from)).id,
                ))
            });
        };
        match native.scope {
            Scope::Subgroup => (0..native.elements())
                .step_by(holders as usize)
                .for_each(|first| copy(b.u32(first))),
            Scope::Workgroup => b.count(b.u32(0), b.u32(native.elements()), holders.into(), copy),
        }
    }

    pub fn load_tiled(&self, tile: Tile, matrix: MatrixType, native: MatrixType) -> Parts<'b> {
        let b = self.copy.builder;
        let load = |tile: Tile| {
            let staged = self.stage(tile, native).inspect(|&staged| {
                self.copy_elements(tile, staged, native);
                b.effect(Op::Barrier(native.scope));
            });
            b.op(Type::Matrix(native), Op::MatrixLoad(staged.unwrap_or(tile)))
        };
        self.subtiles(tile, matrix, native)
            .into_iter()
            .map(load)
            .collect()
    }

    pub fn store_tiled(
        &self,
        tile: Tile,
        matrix: MatrixType,
        native: MatrixType,
        parts: Parts<'b>,
    ) {
        let b = self.copy.builder;
        for (tile, part) in self.subtiles(tile, matrix, native).into_iter().zip(parts) {
            let staged = self.stage(tile, native);
            b.effect(Op::MatrixStore(staged.unwrap_or(tile), part.id));
            if let Some(staged) = staged {
                b.effect(Op::Barrier(native.scope));
                self.copy_elements(staged, tile, native);
            }
        }
    }

    pub fn multiply_tiled(
        &self,
        [left, right, sums]: [Parts<'b>; 3],
        [rows, columns]: [u32; 2],
    ) -> Parts<'b> {
        let depth = left.len() / rows as usize;
        let columns = columns as usize;
        let dot = |(part, sum): (usize, Val<'b>)| {
            (0..depth).fold(sum, |sum, k| {
                let x = left[part / columns * depth + k];
                let y = right[k * columns + part % columns];
                self.copy
                    .builder
                    .op(sum.ty(), Op::MatrixMulAdd([x.id, y.id, sum.id]))
            })
        };
        sums.into_iter().enumerate().map(dot).collect()
    }
}
