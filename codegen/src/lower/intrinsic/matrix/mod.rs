//! Cooperative matrices: their types, loads, stores and products.

mod edges;
mod elements;

use spirl_trace::{Instance, Type};

use crate::{
    CompileError, FaultKind,
    build::Val,
    catalog::matrix as rows,
    ir::{self, Layout, MatrixType, Op, Scope, Tile, intrinsic::Cooperative},
    lower::{
        Flow, Lowerer, memory,
        place::Referent,
        value::{Kind, Value},
    },
    passes::{matrices, xmx},
};

/// Drivers may compute the offsets within a tile in 32 bits (VUID-RuntimeSpirv-None-10834).
const MAX_TILE_BYTES: u64 = u32::MAX as u64;

/// A workgroup's tile is a tensor, whose elements are counted in 32 bits.
const MAX_WORKGROUP_STRIDE_BYTES: u64 = (1 << 24) - 1;

/// The most rows or columns in a matrix.
const MAX_MATRIX_SIDE: usize = 256;

/// The matrix that a method is called on, and its other arguments.
fn receiver<'a, 'b>(arguments: &'a [Value<'b>]) -> Option<(Val<'b>, MatrixType, &'a [Value<'b>])> {
    let [Value::Raw(value), rest @ ..] = arguments else {
        return None;
    };
    if let ir::Type::Matrix(matrix) = value.ty() {
        Some((*value, matrix, rest))
    } else {
        None
    }
}

impl<'b> Lowerer<'b> {
    pub fn matrix(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let output = &instance.output;
        match (name, arguments) {
            ("matrix_splat", [element]) => {
                let matrix = self.matrix_type(output)?;
                let element = self.val(element)?;
                Ok(Value::Raw(
                    b.op(ir::Type::Matrix(matrix), Op::MatrixSplat(element.id)),
                ))
            }
            ("matrix_load", [slice, layout]) => {
                let matrix = self.matrix_type(output)?;
                let layout = self.layout(layout)?;
                self.with_tile(slice, layout, matrix, false, &|tile| {
                    Value::Raw(b.op(ir::Type::Matrix(matrix), Op::MatrixLoad(tile)))
                })
            }
            ("matrix_store", [Value::Raw(value), slice, layout]) => {
                let matrix = self.matrix_type(&instance.params[0])?;
                let layout = self.layout(layout)?;
                self.with_tile(slice, layout, matrix, true, &|tile| {
                    b.effect(Op::MatrixStore(tile, value.id));
                    Value::unit()
                })
            }
            ("matrix_mul_add", [Value::Raw(x), Value::Raw(y), Value::Raw(sum)]) => Ok(Value::Raw(
                b.op(sum.ty(), Op::MatrixMulAdd([x.id, y.id, sum.id])),
            )),
            ("matrix_load_fragments", [slice]) => {
                let matrix = self.matrix_type(output)?;
                self.with_tile(
                    slice,
                    (Layout::RowMajor, b.u64(matrix.columns.into())),
                    matrix,
                    false,
                    &|tile| {
                        Value::Raw(b.op(
                            ir::Type::Matrix(matrix),
                            Cooperative::LoadFragments.call(Some(tile.access), []),
                        ))
                    },
                )
            }
            ("matrix_store_fragments", [Value::Raw(value), slice]) => {
                let matrix = self.matrix_type(&instance.params[0])?;
                self.with_tile(
                    slice,
                    (Layout::RowMajor, b.u64(matrix.columns.into())),
                    matrix,
                    true,
                    &|tile| {
                        b.effect(Cooperative::StoreFragments.call(Some(tile.access), [value.id]));
                        Value::unit()
                    },
                )
            }
            ("matrix_prefetch", [_, slice, layout]) => {
                let matrix = self.matrix_type(&instance.params[0])?;
                let layout = self.layout(layout)?;
                let (lines, len) = matrix.lines(layout.0);
                let suits = xmx::prefetches(lines, len * matrix.component.bytes(), self.lanes)
                    && self.in_buffer(slice)?.is_some();
                if !self.is_native_if(&rows::PREFETCH, suits)? {
                    return Ok(None);
                }
                self.with_tile(slice, layout, matrix, false, &|tile| {
                    let op = Cooperative::Prefetch(matrix.component, [lines as u16, len as u16]);
                    b.effect(op.call(Some(tile.access), [tile.stride]));
                    Value::unit()
                })
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn matrix_type(&mut self, ty: &Type) -> Flow<MatrixType> {
        let &Type::Matrix(component, role, [rows, columns], is_wide) = ty else {
            return self.mismatch("a matrix");
        };
        if ![rows, columns]
            .iter()
            .all(|side| (1..=MAX_MATRIX_SIDE).contains(side))
        {
            let message = format!(
                "a matrix is {rows} by {columns}, and each side must be from 1 to \
                 {MAX_MATRIX_SIDE}"
            );
            return self.fail(CompileError::limit(message));
        }
        self.pin_subgroups()?;
        let scope = if is_wide {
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

    /// The native type that a matrix is made of where it meets no other.
    fn part(&self, matrix: MatrixType) -> Option<MatrixType> {
        matrices::alone(&self.b.kernel(), self.target, matrix)
    }

    /// A layout and its stride.
    fn layout(&mut self, layout: &Value<'b>) -> Flow<(Layout, Val<'b>)> {
        let Value::Record(Kind::Adt(adt, _), fields) = layout else {
            return self.mismatch("a layout");
        };
        let layout = match adt.name {
            "RowMajor" => Layout::RowMajor,
            "ColMajor" => Layout::ColumnMajor,
            _ => Layout::Packed,
        };
        Ok((layout, self.val(&fields[0])?))
    }

    /// Checks that a tile lies inside its slice, and accesses it.
    fn with_tile(
        &mut self,
        slice: &Value<'b>,
        (layout, stride): (Layout, Val<'b>),
        matrix: MatrixType,
        is_written: bool,
        access: &dyn Fn(Tile) -> Value<'b>,
    ) -> Flow<Value<'b>> {
        let group = 4 / matrix.component.bytes() as u16;
        let layout = if layout == Layout::Packed && group == 1 {
            Layout::RowMajor
        } else {
            layout
        };
        if layout == Layout::Packed && !matrix.rows.is_multiple_of(group) {
            return self.refuse(format!(
                "a packed tile has {} rows, which is no multiple of {group}",
                matrix.rows
            ));
        }
        let (place, available) = self.slice(slice)?;
        let (lines, len) = matrix.lines(layout);
        let size = u64::from(matrix.component.bytes());
        let stride = if lines == 1 {
            self.b.u64(len.into())
        } else {
            stride
        };
        if matrix.scope == Scope::Workgroup {
            let message = "tile out of bounds: its stride is 16 MiB or more";
            self.check(
                stride.ule(MAX_WORKGROUP_STRIDE_BYTES / size),
                FaultKind::OutOfBounds,
                message,
            )?;
        }
        let longest = (MAX_TILE_BYTES / size - u64::from(len)) / u64::from(lines - 1).max(1);
        self.check(
            stride.ule(longest),
            FaultKind::OutOfBounds,
            "tile out of bounds: it spans 4 GiB or more",
        )?;
        self.check(
            (stride * u64::from(lines - 1) + u64::from(len)).ule(available),
            FaultKind::OutOfBounds,
            "tile out of bounds",
        )?;
        // A workgroup's tile may become a tensor, whose lines must not overlap.
        if is_written || matrix.scope == Scope::Workgroup {
            self.check(
                !stride.ult(u64::from(len)),
                FaultKind::Panic,
                "the stride of this tile is shorter than its lines",
            )?;
        }
        let stride = (stride * size).resize(ir::Type::I32).id;
        self.with_target(&place, &|this, target| match *target {
            Referent::Memory(root, offset, _) => Ok(access(Tile {
                access: memory::access(root, offset),
                layout,
                stride,
            })),
            _ => this.refuse(
                "a tile must be in a buffer or in workgroup memory, and not in a local array",
            ),
        })
    }
}
