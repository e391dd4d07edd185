//! Matrices as a row-major grid of native ones.

use super::{Legalise, Parts};
use crate::{
    build::Val,
    ir::{Access, Builtin, Layout, MatrixType, Op, Root, Scope, Shared, Tile, Type},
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
        let (b, [rows, columns]) = (self.copy.builder, grid(matrix, native));
        let align = tile.access.align.min(required_alignment(native, tile.layout));
        let subtile = |part: u32| {
            let (row, column) =
                (b.u32(part / columns * u32::from(native.rows)), b.u32(part % columns * u32::from(native.columns)));
            let (line, position) = if tile.layout == Layout::RowMajor { (row, column) } else { (column, row) };
            Tile {
                access: Access { offset: self.element_offset(tile, matrix, line, position), align, ..tile.access },
                ..tile
            }
        };
        (0..rows * columns).map(subtile).collect()
    }

    /// If `tile` is not aligned, an aligned one in workgroup memory that is this subgroup's own.
    fn stage(&self, tile: Tile, native: MatrixType) -> Option<Tile> {
        let (b, (lines, len), size) = (self.copy.builder, native.lines(tile.layout), native.component.bytes());
        (tile.access.align < required_alignment(native, tile.layout)).then(|| {
            let (bytes, subgroups) = (lines * len * size, self.copy.old.workgroup.iter().product::<u32>() / self.lanes);
            let root = *self.scratch.borrow_mut().entry((bytes, size)).or_insert_with(|| {
                b.kernel_mut().shared.push(Shared::new((bytes * subgroups).next_multiple_of(16), b.at.get()));
                Root::Shared(b.kernel().shared.len() as u32 - 1)
            });
            let offset = (self.builtin(Builtin::SubgroupId) * u64::from(bytes)).id;
            let access = Access { root, offset, align: required_alignment(native, tile.layout), guard: None };
            // Whatever last used the scratch space must be done with it.
            b.effect(Op::Barrier(Scope::Subgroup));
            Tile { access, layout: tile.layout, stride: b.u32(len * size).id }
        })
    }

    fn copy_elements(&self, from: Tile, to: Tile, native: MatrixType) {
        let (b, (lines, len), size) = (self.copy.builder, native.lines(from.layout), native.component.bytes());
        for first in (0..lines * len).step_by(self.lanes as usize) {
            let element = self.builtin(Builtin::Lane) + u64::from(first);
            let [from, to] = [from, to].map(|tile| {
                let offset = self.element_offset(tile, native, element / u64::from(len), element % u64::from(len));
                Access { offset, align: tile.access.align.min(size), ..tile.access }
            });
            b.when(element.ult(u64::from(lines * len)), || {
                b.effect(Op::Store(to, b.op(Type::raw(size), Op::Load(from)).id))
            });
        }
    }

    pub fn load_tiled(&self, tile: Tile, matrix: MatrixType, native: MatrixType) -> Parts<'b> {
        let b = self.copy.builder;
        let load = |tile: Tile| {
            let staged = self.stage(tile, native).inspect(|&staged| {
                self.copy_elements(tile, staged, native);
                b.effect(Op::Barrier(Scope::Subgroup));
            });
            b.op(Type::Matrix(native), Op::MatrixLoad(staged.unwrap_or(tile)))
        };
        self.subtiles(tile, matrix, native).into_iter().map(load).collect()
    }

    pub fn store_tiled(&self, tile: Tile, matrix: MatrixType, native: MatrixType, parts: Parts<'b>) {
        let b = self.copy.builder;
        for (tile, part) in self.subtiles(tile, matrix, native).into_iter().zip(parts) {
            let staged = self.stage(tile, native);
            b.effect(Op::MatrixStore(staged.unwrap_or(tile), part.id));
            if let Some(staged) = staged {
                b.effect(Op::Barrier(Scope::Subgroup));
                self.copy_elements(staged, tile, native);
            }
        }
    }

    pub fn multiply_tiled(&self, [left, right, sums]: [Parts<'b>; 3], [rows, columns]: [u32; 2]) -> Parts<'b> {
        let (depth, columns) = (left.len() / rows as usize, columns as usize);
        let dot = |(part, sum): (usize, Val<'b>)| {
            (0..depth).fold(sum, |sum, k| {
                let (x, y) = (left[part / columns * depth + k], right[k * columns + part % columns]);
                self.copy.builder.op(sum.ty(), Op::MatrixMulAdd([x.id, y.id, sum.id]))
            })
        };
        sums.into_iter().enumerate().map(dot).collect()
    }
}
