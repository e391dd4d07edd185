//! Matrices in memory: the addresses of their elements, and the workgroup memory that they pass
//! through when no instruction can do a job directly.

use super::{Coordinates, Form, Legalise, Operand, Parts};
use crate::{
    build::{Builder, Rebuild, Val},
    ir::{Access, Builtin, Layout, MatrixAccess, MatrixType, Op, Scope, Shared, Type, Value},
};

/// An old matrix in memory, on new values.
pub fn copy_matrix_access(copy: &Rebuild<'_>, old: MatrixAccess) -> MatrixAccess {
    MatrixAccess {
        access: copy.access(old.access),
        layout: old.layout,
        stride: copy.val(old.stride).id,
    }
}

/// The matrix at `start` whose lines are adjacent.
pub fn dense(b: &Builder, start: Access, matrix: MatrixType, layout: Layout) -> MatrixAccess {
    let stride = matrix.line_bytes(layout);
    let align = 1 << (stride | start.align).trailing_zeros();
    MatrixAccess {
        access: Access { align, ..start },
        layout,
        stride: b.u32(stride).id,
    }
}

/// The offset of the element at `position` in line `line`. Both are `I32`s.
pub fn offset_in_line(
    memory: MatrixAccess,
    matrix: MatrixType,
    line: Val<'_>,
    position: Val<'_>,
) -> Value {
    let b = line.builder;
    let start = b.val(memory.access.offset);
    let ty = start.ty();
    let start_of_line = start + line.resize(ty) * b.val(memory.stride).resize(ty);
    let along_line = position.resize(ty) * u64::from(matrix.component.bytes());
    (start_of_line + along_line).id
}

/// The access to one element.
pub fn element(memory: MatrixAccess, matrix: MatrixType, at: Coordinates<'_>) -> Access {
    let [line, position] = matrix.place(memory.layout, [at.row, at.column]);
    Access {
        offset: offset_in_line(memory, matrix, line, position),
        align: memory.access.align.min(matrix.component.bytes()),
        ..memory.access
    }
}

/// Tells apart the scratch spaces that are in use at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    First,
    Second,
}

/// All uses with the same key share one allocation.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ScratchKey {
    /// The size of each scope's portion.
    bytes: u32,
    /// On Vulkan an allocation's narrowest store decides the width of all its accesses, so elements
    /// of different sizes are kept apart.
    element_bytes: u32,
    scope: Scope,
    space: Space,
}

impl<'b> Legalise<'_, 'b> {
    /// Room in workgroup memory for one dense matrix, which is this scope's own. A barrier first
    /// waits for its last use to be over.
    pub(super) fn scratch(&self, matrix: MatrixType, layout: Layout, space: Space) -> MatrixAccess {
        let b = self.b;
        let bytes = matrix.bytes().next_multiple_of(Access::MAX_ALIGN);
        let key = ScratchKey {
            bytes,
            element_bytes: matrix.component.bytes(),
            scope: matrix.scope,
            space,
        };
        let root = *self.scratch.borrow_mut().entry(key).or_insert_with(|| {
            let scopes = self.copy.old.invocations() / self.holders(matrix);
            let allocation = Shared::new(bytes * scopes, b.at.get());
            b.kernel_mut().add_shared(allocation)
        });

        let portion = match matrix.scope {
            Scope::Subgroup => b.op(Type::I32, Op::Builtin(Builtin::SubgroupId)),
            Scope::Workgroup => b.u32(0),
        };
        b.effect(Op::Barrier(matrix.scope));
        let start = Access {
            root,
            offset: (portion * u64::from(bytes)).id,
            align: Access::MAX_ALIGN,
            guard: None,
        };
        dense(b, start, matrix, layout)
    }

    /// Puts a matrix, row-major, where its whole scope can read it.
    pub(super) fn spill(&self, value: Operand<'b>) -> MatrixAccess {
        let matrix = value.form.matrix;
        let scratch = self.scratch(matrix, Layout::RowMajor, Space::First);
        self.store(scratch, value);
        self.b.effect(Op::Barrier(matrix.scope));
        scratch
    }

    /// The parts of the same matrix in another form.
    pub(super) fn change_form(&self, value: Operand<'b>, to: Form) -> Parts<'b> {
        if value.form == to {
            return value.parts;
        }
        self.load(self.spill(value), to)
    }
}
