//! Cooperative matrices: their types, loads, stores and products.
//!
//! A matrix is one value of the IR, whatever its shape. The `matrices` pass decides later whether
//! it is native, made of native *parts*, or emulated. The `tiles` pass does the same for a
//! workgroup's matrix, unless the target has shapes for those.

mod blocks;
mod decoder;
mod edges;
mod elements;

use std::any::TypeId;

use spirl_trace::{
    Type,
    intrinsic::{
        Matrix,
        arguments::{ColMajor, Packed, RowMajor},
    },
};

use super::{Call, Lowered};
use crate::{
    CompileError, FaultKind,
    build::Val,
    catalog::{self, matrix as rows},
    ir::{self, Layout, MatrixAccess, MatrixType, Op, Root, Scope, intrinsic::Cooperative},
    lower::{
        Flow, Lowerer, memory,
        place::Referent,
        value::{Kind, Value},
    },
    passes::{columns, matrices, xmx},
};

/// Drivers may compute the offsets within a tile in 32 bits (VUID-RuntimeSpirv-None-10834).
const MAX_TILE_BYTES: u64 = u32::MAX as u64;

/// A workgroup's tile is a tensor, whose elements are counted in 32 bits.
const MAX_WORKGROUP_STRIDE_BYTES: u64 = (1 << 24) - 1;

/// The most rows or columns in a matrix.
const MAX_MATRIX_SIDE: usize = 256;

/// The most in a tile that the `tiles` pass deals out. It may have no more elements than a square
/// matrix can.
const MAX_TILE_SIDE: usize = 1 << 15;

/// The packed layout keeps this many bytes of one column together.
const PACKED_BYTES: u16 = 4;

/// A matrix that is an argument.
#[derive(Clone, Copy)]
pub(super) struct MatrixValue<'b> {
    val: Val<'b>,
    pub ty: MatrixType,
}

/// How a matrix lies in memory.
#[derive(Clone, Copy)]
pub(super) struct Lines<'b> {
    pub layout: Layout,
    /// The `I64` number of elements from the start of one line to that of the next.
    stride: Val<'b>,
}

/// Where a slice starts, in memory that is known at compile time.
#[derive(Clone, Copy)]
struct SliceStart<'b> {
    root: Root,
    offset: Val<'b>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

impl<'b> Lowerer<'b> {
    pub(super) fn matrix_intrinsic(
        &mut self,
        which: Matrix,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            Matrix::Splat => self.matrix_splat(call)?.into(),
            Matrix::Load => self.matrix_load(call)?.into(),
            Matrix::Store => self.matrix_store(call)?.into(),
            Matrix::LoadFragments => self.load_fragments(call)?.into(),
            Matrix::StoreFragments => self.store_fragments(call)?.into(),
            Matrix::Prefetch => self.matrix_prefetch(call)?,
            Matrix::MulAdd => self.matrix_mul_add(call)?.into(),
        })
    }

    fn matrix_splat(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [element] = self.arguments(call)?;
        let matrix = self.matrix_type(call.output)?;
        let element = self.val_argument(element)?;
        Ok(self.matrix_op(matrix, Op::MatrixSplat(element.id)))
    }

    fn matrix_load(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [slice, layout] = self.arguments(call)?;
        let matrix = self.matrix_type(call.output)?;
        let lines = self.layout_argument(layout)?;
        self.with_matrix_memory(slice, lines, matrix, Direction::Read, &|this, tile| {
            this.matrix_op(matrix, Op::MatrixLoad(tile))
        })
    }

    fn matrix_store(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [matrix, slice, layout] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let lines = self.layout_argument(layout)?;
        self.with_matrix_memory(slice, lines, matrix.ty, Direction::Write, &|this, tile| {
            this.b.effect(Op::MatrixStore(tile, matrix.val.id));
            Value::unit()
        })
    }

    fn load_fragments(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [slice] = self.arguments(call)?;
        let matrix = self.matrix_type(call.output)?;
        let lines = self.dense_rows(matrix);
        self.with_matrix_memory(slice, lines, matrix, Direction::Read, &|this, tile| {
            let load = Cooperative::LoadFragments.call(Some(tile.access), []);
            this.matrix_op(matrix, load)
        })
    }

    fn store_fragments(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [matrix, slice] = self.arguments(call)?;
        let matrix = self.matrix_argument(matrix)?;
        let lines = self.dense_rows(matrix.ty);
        self.with_matrix_memory(slice, lines, matrix.ty, Direction::Write, &|this, tile| {
            let store = Cooperative::StoreFragments.call(Some(tile.access), [matrix.val.id]);
            this.b.effect(store);
            Value::unit()
        })
    }

    fn matrix_prefetch(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [like, slice, layout] = self.arguments(call)?;
        let matrix = self.matrix_argument(like)?.ty;
        let lines = self.layout_argument(layout)?;
        let (count, len) = matrix.lines(lines.layout);
        let suits = xmx::prefetches(count, len * matrix.component.bytes(), self.shape.lanes)
            && self.buffer_start(slice)?.is_some();
        let is_native = if self.is_in_columns() {
            self.is_native_if(&catalog::intel::PREFETCH, suits && self.has_surfaces())?
        } else {
            self.is_native_if(&rows::PREFETCH, suits)?
        };
        if !is_native {
            return Ok(Lowered::Portable);
        }
        let hint = Cooperative::Prefetch(matrix.component, [count as u16, len as u16]);
        self.with_matrix_memory(slice, lines, matrix, Direction::Read, &|this, tile| {
            this.b.effect(hint.call(Some(tile.access), [tile.stride]));
            Value::unit()
        })
        .map(Lowered::Value)
    }

    fn matrix_mul_add(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [left, right, sum] = self.arguments(call)?;
        let left = self.matrix_argument(left)?;
        let right = self.matrix_argument(right)?;
        let sum = self.matrix_argument(sum)?;
        let product = Op::MatrixMulAdd([left.val.id, right.val.id, sum.val.id]);
        Ok(self.matrix_op(sum.ty, product))
    }

    /// Emits an operation that gives a matrix.
    fn matrix_op(&self, result: MatrixType, op: Op) -> Value<'b> {
        Value::Raw(self.b.op(ir::Type::Matrix(result), op))
    }

    /// The IR's type for a matrix that is being made. It checks the shape, and pins the subgroups.
    fn matrix_type(&mut self, ty: &Type) -> Flow<MatrixType> {
        let &Type::Matrix(component, role, [rows, columns], is_workgroups) = ty else {
            return self.broken("the type of a matrix");
        };
        let sides = 1..=MAX_MATRIX_SIDE;
        let most_elements = MAX_MATRIX_SIDE * MAX_MATRIX_SIDE;
        if is_workgroups {
            if rows.max(columns) > MAX_TILE_SIDE || !(1..=most_elements).contains(&(rows * columns))
            {
                let message = format!(
                    "a tile is {rows} by {columns}, and must have from 1 to {most_elements} \
                     elements, and no side longer than {MAX_TILE_SIDE}"
                );
                return self.fail(CompileError::limit(message));
            }
            self.b.kernel_mut().deals_tiles = self.target.workgroup_matrices.is_empty();
        } else if !sides.contains(&rows) || !sides.contains(&columns) {
            let message = format!(
                "a matrix is {rows} by {columns}, and each side must be from 1 to \
                 {MAX_MATRIX_SIDE}"
            );
            return self.fail(CompileError::limit(message));
        }
        self.pin_subgroups()?;
        let scope = if is_workgroups {
            Scope::Workgroup
        } else {
            Scope::Subgroup
        };
        Ok(MatrixType {
            component,
            role,
            rows: rows as u16,
            columns: columns as u16,
            scope,
        })
    }

    pub(super) fn matrix_argument(&self, argument: &Value<'b>) -> Flow<MatrixValue<'b>> {
        match *argument {
            Value::Raw(val) if let ir::Type::Matrix(ty) = val.ty() => Ok(MatrixValue { val, ty }),
            _ => self.broken("a matrix as an intrinsic's argument"),
        }
    }

    /// Whether the `tiles` pass deals out a matrix. It takes every operation as it is.
    fn is_dealt(&self, matrix: MatrixType) -> bool {
        matrix.scope == Scope::Workgroup && self.target.workgroup_matrices.is_empty()
    }

    /// Whether each lane holds a column of a native matrix. The subgroups must be pinned by now.
    pub(super) fn is_in_columns(&self) -> bool {
        columns::applies(&self.b.kernel(), self.target)
    }

    /// Whether such a matrix can move as a two-dimensional block.
    pub(super) fn has_surfaces(&self) -> bool {
        columns::surfaces::has_surfaces(&self.b.kernel(), self.target)
    }

    /// The native type that a matrix would be made of if no operation tied it to another matrix.
    pub(super) fn native_part(&self, matrix: MatrixType) -> Option<MatrixType> {
        matrices::alone(&self.b.kernel(), self.target, matrix)
    }

    pub(super) fn layout_argument(&self, argument: &Value<'b>) -> Flow<Lines<'b>> {
        let layouts = [
            (TypeId::of::<RowMajor>(), Layout::RowMajor),
            (TypeId::of::<ColMajor>(), Layout::ColumnMajor),
            (TypeId::of::<Packed>(), Layout::Packed),
        ];
        if let Value::Record(Kind::Adt(adt, _), _) = argument
            && let Some(&(_, layout)) = layouts.iter().find(|(id, _)| *id == adt.id)
        {
            let [stride] = self.argument_parts(argument)?;
            let stride = self.val_argument(stride)?;
            return Ok(Lines { layout, stride });
        }
        self.broken("the layout of a matrix")
    }

    /// Rows with no gaps. Fragments take as much memory as that, in another order.
    fn dense_rows(&self, matrix: MatrixType) -> Lines<'b> {
        Lines {
            layout: Layout::RowMajor,
            stride: self.b.u64(matrix.columns.into()),
        }
    }

    /// `None` if the slice is not in a buffer, or if the buffer is chosen at run time.
    fn buffer_start(&mut self, slice: &Value<'b>) -> Flow<Option<SliceStart<'b>>> {
        let start = self.memory_start(slice)?;
        Ok(start.filter(|start| matches!(start.root, Root::Buffer(_))))
    }

    /// Like [`Lowerer::buffer_start`], and takes workgroup memory too.
    fn memory_start(&mut self, slice: &Value<'b>) -> Flow<Option<SliceStart<'b>>> {
        Ok(match self.slice_argument(slice)?.place.referents[..] {
            [Referent::Memory(root, offset, _)] => Some(SliceStart { root, offset }),
            _ => None,
        })
    }

    /// Checks that a matrix lies inside a slice, and runs `access` on its memory.
    fn with_matrix_memory(
        &mut self,
        slice: &Value<'b>,
        lines: Lines<'b>,
        matrix: MatrixType,
        direction: Direction,
        access: &dyn Fn(&Self, MatrixAccess) -> Value<'b>,
    ) -> Flow<Value<'b>> {
        let layout = self.effective_layout(lines.layout, matrix)?;
        let slice = self.slice_argument(slice)?;
        let (count, len) = matrix.lines(layout);
        // One line has no stride to speak of, so any is accepted.
        let stride = if count == 1 {
            self.b.u64(len.into())
        } else {
            lines.stride
        };
        self.check_matrix_bounds(matrix, Lines { layout, stride }, slice.len, direction)?;
        let stride_bytes = (stride * u64::from(matrix.component.bytes())).resize(ir::Type::I32);
        self.with_referent(&slice.place, &|this, referent| {
            let Referent::Memory(root, offset, _) = *referent else {
                return this.refuse(
                    "a tile must be in a buffer or in workgroup memory, and not in a local array",
                );
            };
            let tile = MatrixAccess {
                access: memory::access(root, offset),
                layout,
                stride: stride_bytes.id,
            };
            Ok(access(this, tile))
        })
    }

    /// Packing interleaves nothing if one element fills the group, and needs whole groups
    /// otherwise.
    fn effective_layout(&self, layout: Layout, matrix: MatrixType) -> Flow<Layout> {
        if layout != Layout::Packed {
            return Ok(layout);
        }
        let group = PACKED_BYTES.div_ceil(matrix.component.bytes() as u16);
        if group == 1 {
            return Ok(Layout::RowMajor);
        }
        if !matrix.rows.is_multiple_of(group) {
            return self.refuse(format!(
                "a packed tile has {} rows, which is no multiple of {group}",
                matrix.rows
            ));
        }
        Ok(Layout::Packed)
    }

    /// The limits on the stride come first, so that the extent cannot overflow.
    fn check_matrix_bounds(
        &mut self,
        matrix: MatrixType,
        Lines { layout, stride }: Lines<'b>,
        available: Val<'b>,
        direction: Direction,
    ) -> Flow<()> {
        let (count, len) = matrix.lines(layout);
        let strides = u64::from(count - 1);
        let len = u64::from(len);
        let element_bytes = u64::from(matrix.component.bytes());
        let is_workgroups = matrix.scope == Scope::Workgroup;
        if is_workgroups {
            self.check(
                stride.ule(MAX_WORKGROUP_STRIDE_BYTES / element_bytes),
                FaultKind::OutOfBounds,
                "tile out of bounds: its stride is 16 MiB or more",
            )?;
        }
        let longest_stride = (MAX_TILE_BYTES / element_bytes - len) / strides.max(1);
        self.check(
            stride.ule(longest_stride),
            FaultKind::OutOfBounds,
            "tile out of bounds: it spans 4 GiB or more",
        )?;
        let extent = stride * strides + len;
        self.check(
            extent.ule(available),
            FaultKind::OutOfBounds,
            "tile out of bounds",
        )?;
        // A workgroup's tile may become a tensor, whose lines must not overlap.
        if direction == Direction::Write || is_workgroups {
            self.check(
                !stride.ult(len),
                FaultKind::Panic,
                "the stride of this tile is shorter than its lines",
            )?;
        }
        Ok(())
    }
}
