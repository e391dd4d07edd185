//! The workgroup memory that matrices pass through, and addresses in tiles.

use super::{Form, Legalise, Parts};
use crate::{
    build::Val,
    ir::{Access, Builtin, Layout, MatrixType, Op, Root, Scope, Shared, Tile, Value},
};

impl<'b> Legalise<'_, 'b> {
    /// The offset of the element at `position` in line `line` of a tile. Both are `I32`s.
    pub fn element_offset(
        &self,
        tile: Tile,
        matrix: MatrixType,
        line: Val<'b>,
        position: Val<'b>,
    ) -> Value {
        let start = self.copy.builder.val(tile.access.offset);
        let stride = self.copy.builder.val(tile.stride);
        let ty = start.ty();
        (start
            + line.resize(ty) * stride.resize(ty)
            + position.resize(ty) * u64::from(matrix.component.bytes()))
        .id
    }

    /// The element of a tile at a row and a column.
    pub fn element(&self, tile: Tile, matrix: MatrixType, at: [Val<'b>; 2]) -> Access {
        let [line, position] = matrix.place(tile.layout, at);
        let align = tile.access.align.min(matrix.component.bytes());
        Access {
            offset: self.element_offset(tile, matrix, line, position),
            align,
            ..tile.access
        }
    }

    /// The tile at `start` whose lines are adjacent.
    pub fn dense(&self, start: Access, matrix: MatrixType, layout: Layout) -> Tile {
        let stride = matrix.lines(layout).1 * matrix.component.bytes();
        let align = 1 << (stride | start.align).trailing_zeros();
        Tile {
            access: Access { align, ..start },
            layout,
            stride: self.copy.builder.u32(stride).id,
        }
    }

    /// A dense tile that is this scope's own, once its last use is over. Those in use at once
    /// differ in `number`.
    pub fn scratch(&self, matrix: MatrixType, layout: Layout, number: u32) -> Tile {
        let b = self.copy.builder;
        let size = matrix.component.bytes();
        let bytes = (matrix.elements() * size).next_multiple_of(16);
        let scopes = self.copy.old.workgroup.iter().product::<u32>() / self.holders(matrix);
        let root = *self
            .scratch
            .borrow_mut()
            .entry((bytes, size, matrix.scope, number))
            .or_insert_with(|| {
                b.kernel_mut()
                    .shared
                    .push(Shared::new(bytes * scopes, b.at.get()));
                Root::Shared(b.kernel().shared.len() as u32 - 1)
            });
        let own = if matrix.scope == Scope::Subgroup {
            self.builtin(Builtin::SubgroupId)
        } else {
            b.u32(0)
        };
        b.effect(Op::Barrier(matrix.scope));
        self.dense(
            Access {
                root,
                offset: (own * u64::from(bytes)).id,
                align: 16,
                guard: None,
            },
            matrix,
            layout,
        )
    }

    /// Puts a matrix where its whole scope can read it.
    pub fn spill(&self, parts: Parts<'b>, form: Form) -> Tile {
        let scratch = self.scratch(form.matrix, Layout::RowMajor, 0);
        self.store(scratch, form, parts);
        self.copy.builder.effect(Op::Barrier(form.matrix.scope));
        scratch
    }

    /// The same matrix in another form.
    pub fn reform(&self, parts: Parts<'b>, from: Form, to: Form) -> Parts<'b> {
        if from == to {
            parts
        } else {
            self.load(self.spill(parts, from), to)
        }
    }
}
