//! Cooperative matrices.

use spirl_trace::{Instance, Type};

use crate::{
    CompileError, FaultKind,
    ir::{self, Convert, Layout, MatrixType, Op, Tile},
    lower::{
        Flow, Lowerer, memory,
        place::Target,
        value::{Kind, Value},
    },
};

/// A tile's stride, in bytes, must fit the 32 bits that drivers give it.
const MAX_STRIDE_BYTES: u64 = u32::MAX as u64;

/// The most rows or columns in a matrix.
const MAX_MATRIX_SIDE: usize = 256;

impl<'b> Lowerer<'b> {
    pub fn matrix(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let (b, output) = (self.b, &instance.output);
        match (name, arguments) {
            ("matrix_splat", [element]) => {
                let (matrix, element) = (self.matrix_type(output)?, self.val(element)?);
                Ok(Value::Raw(b.op(ir::Type::Matrix(matrix), Op::MatrixSplat(element.id))))
            }
            ("matrix_load", [slice, layout]) => {
                let matrix = self.matrix_type(output)?;
                self.with_tile(slice, layout, matrix, false, &|tile| {
                    Value::Raw(b.op(ir::Type::Matrix(matrix), Op::MatrixLoad(tile)))
                })
            }
            ("matrix_store", [Value::Raw(value), slice, layout]) => {
                let matrix = self.matrix_type(&instance.params[0])?;
                self.with_tile(slice, layout, matrix, true, &|tile| {
                    b.effect(Op::MatrixStore(tile, value.id));
                    Value::unit()
                })
            }
            ("matrix_mul_add", [Value::Raw(x), Value::Raw(y), Value::Raw(sum)]) => {
                Ok(Value::Raw(b.op(sum.ty(), Op::MatrixMulAdd([x.id, y.id, sum.id]))))
            }
            ("matrix_cast", [Value::Raw(x)]) => {
                Ok(Value::Raw(x.convert(Convert::Float, ir::Type::Matrix(self.matrix_type(output)?))))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn matrix_type(&mut self, ty: &Type) -> Flow<MatrixType> {
        let &Type::Matrix(component, role, [rows, columns]) = ty else { return self.mismatch("a matrix") };
        if ![rows, columns].iter().all(|side| (1..=MAX_MATRIX_SIDE).contains(side)) {
            let message = format!("a matrix is {rows} by {columns}, and each side must be from 1 to {MAX_MATRIX_SIDE}");
            return self.fail(CompileError::limit(message));
        }
        self.pin_subgroups()?;
        Ok(MatrixType { component, role, rows: rows as u16, columns: columns as u16 })
    }

    /// Checks that a tile lies inside its slice, and accesses it.
    fn with_tile(
        &mut self,
        slice: &Value<'b>,
        layout: &Value<'b>,
        matrix: MatrixType,
        is_written: bool,
        access: &dyn Fn(Tile) -> Value<'b>,
    ) -> Flow<Value<'b>> {
        let Value::Record(Kind::Adt(adt, _), fields) = layout else { return self.mismatch("a layout") };
        let layout = if adt.name == "RowMajor" { Layout::RowMajor } else { Layout::ColumnMajor };
        let ((place, available), (lines, len), size) =
            (self.slice(slice)?, matrix.lines(layout), u64::from(matrix.component.bytes()));
        let stride = if lines == 1 { self.b.u64(len.into()) } else { self.val(&fields[0])? };
        self.check(
            stride.ule(MAX_STRIDE_BYTES / size),
            FaultKind::OutOfBounds,
            "tile out of bounds: its stride is 4 GiB or more",
        )?;
        self.check(
            (stride * u64::from(lines - 1) + u64::from(len)).ule(available),
            FaultKind::OutOfBounds,
            "tile out of bounds",
        )?;
        if is_written {
            self.check(
                !stride.ult(u64::from(len)),
                FaultKind::Panic,
                "the stride of a stored tile is shorter than its lines",
            )?;
        }
        let stride = (stride * size).resize(ir::Type::I32).id;
        self.with_target(&place, &|this, target| match *target {
            Target::Memory(root, offset, _) => {
                Ok(access(Tile { access: memory::access(root, offset), layout, stride }))
            }
            _ => this.refuse("a tile must be in a buffer or in workgroup memory, and not in a local array"),
        })
    }
}
