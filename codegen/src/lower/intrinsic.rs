//! The functions of `spirl-intrinsics` whose bodies are the compiler's.

use std::rc::Rc;

use spirl_trace::{Instance, Type};

use super::{
    Flow, Lowerer, memory,
    place::{Place, Target},
    value::{Kind, Value},
};
use crate::{
    CompileError, FaultKind,
    build::Val,
    ir::{self, Builtin, Convert, Layout, MatrixType, Op, Root, Scope, Shared, Tile, Unary},
};

/// A tile's stride, in bytes, must fit the 32 bits that drivers give it.
const MAX_STRIDE_BYTES: u64 = u32::MAX as u64;

/// The most rows or columns in a matrix.
const MAX_MATRIX_SIDE: usize = 256;

impl<'b> Lowerer<'b> {
    pub fn intrinsic(&mut self, name: &str, instance: &'static Instance, arguments: &[Value<'b>]) -> Flow<Value<'b>> {
        let (b, output, size) = (self.b, &instance.output, self.b.kernel().workgroup);
        let builtin = |builtin| b.op(ir::Type::I32, Op::Builtin(builtin));
        let axes = |this: &Self, axis: &dyn Fn(u8) -> Val<'b>| match output {
            Type::Adt(adt) => Ok(this.construct(adt, 0, (0..3).map(|index| Value::usize(axis(index))).collect())),
            _ => this.mismatch("three axes"),
        };
        let native = |this: &mut Self, op| this.num(&arguments[0]).map(|x| x.with(x.val.unary(op)));
        match (name, arguments) {
            ("local_id", []) => axes(self, &|axis| builtin(Builtin::LocalId(axis))),
            ("workgroup_id", []) => axes(self, &|axis| builtin(Builtin::WorkgroupId(axis))),
            ("workgroup_count", []) => axes(self, &|axis| builtin(Builtin::WorkgroupCount(axis))),
            ("workgroup_size", []) => axes(self, &|axis| b.u32(size[usize::from(axis)])),
            ("subgroup_size", []) => self.pin_subgroups().map(|lanes| Value::usize(b.u32(lanes))),
            ("subgroup_id", []) => self.pin_subgroups().map(|_| Value::usize(builtin(Builtin::SubgroupId))),
            ("lane", []) => self.pin_subgroups().map(|_| Value::usize(builtin(Builtin::Lane))),
            ("barrier" | "subgroup_barrier", []) => {
                let scope =
                    if name == "barrier" { Scope::Workgroup } else { self.pin_subgroups().map(|_| Scope::Subgroup)? };
                b.effect(Op::Barrier(scope));
                Ok(Value::unit())
            }
            ("shared", []) => self.shared(&output.peeled()),
            ("cast_slice", [slice]) => self.cast_slice(slice, &output.peeled()),

            ("is_fast_math", []) => Ok(Value::bool(b.bool(self.entry.fast_math))),
            ("select", [condition, Value::Scalar(x), Value::Scalar(y)]) => {
                Ok(x.with(self.val(condition)?.select(x.val, y.val)))
            }
            ("native_sqrt", [_]) => native(self, Unary::Sqrt),
            ("native_exp2", [_]) => native(self, Unary::Exp2),
            ("native_log2", [_]) => native(self, Unary::Log2),
            ("native_sin", [_]) => native(self, Unary::Sin),
            ("native_cos", [_]) => native(self, Unary::Cos),

            ("vector_pack", [Value::Array(scalars)]) => {
                Ok(Value::Record(Kind::Vector, self.pack(scalars)?.into_iter().map(Value::Raw).collect()))
            }
            ("vector_unpack", [vector]) if let Type::Vector(scalar, _) = instance.params[0] => {
                Ok(self.unpack(&self.chunks(vector)?, scalar))
            }
            ("vector_load", [slice]) => {
                self.vector_place(slice, output).and_then(|place| self.read_vector(&place, output))
            }
            ("vector_store", [vector, slice]) => {
                let ty = &instance.params[0];
                self.vector_place(slice, ty).and_then(|place| self.write_vector(&place, ty, vector))
            }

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
            _ => self.fail(CompileError::internal(format!("there is no intrinsic `{name}` on these arguments"))),
        }
    }

    fn shared(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if !self.loops.is_empty() {
            return self.refuse("`shared` cannot be called inside a run-time loop, since each call is an allocation; call it before the loop");
        }
        let bytes = u32::try_from(ty.bytes().max(1).next_multiple_of(16)).unwrap_or(u32::MAX);
        self.b.kernel_mut().shared.push(Shared { bytes, at: self.b.at.get() });
        let root = Root::Shared(self.b.kernel().shared.len() as u32 - 1);
        self.reference(Place::of(Target::Memory(root, self.b.u64(0), ty.clone())))
    }

    fn slice(&mut self, slice: &Value<'b>) -> Flow<(Place<'b>, Val<'b>)> {
        self.peel(Place::frozen(slice.clone())).and_then(|place| self.sequence(&place))
    }

    fn cast_slice(&mut self, slice: &Value<'b>, to: &Type) -> Flow<Value<'b>> {
        let ((mut place, len), Type::Slice(to)) = (self.slice(slice)?, to) else { return self.mismatch("a slice") };
        let mut bytes = len;
        for target in &mut place.targets {
            let Target::Memory(_, _, ty) = target else {
                return self.refuse("only buffers and workgroup memory can be reinterpreted");
            };
            bytes = len * std::mem::replace(ty, Type::clone(to)).bytes() as u64;
        }
        let size = to.bytes() as u64;
        if size == 0 {
            return self.refuse("a slice cannot be reinterpreted as a type of no size");
        }
        self.check(
            (bytes % size).eq(0),
            FaultKind::Panic,
            "`cast_slice`: the slice is not a whole number of the new elements",
        )?;
        Ok(Value::Ref(Rc::new(Place { len: Some(bytes / size), ..place })))
    }

    /// The start of a slice, checked to hold a vector.
    fn vector_place(&mut self, slice: &Value<'b>, vector: &Type) -> Flow<Place<'b>> {
        let ((place, len), &Type::Vector(_, count)) = (self.slice(slice)?, vector) else {
            return self.mismatch("a vector");
        };
        self.check(!len.ult(count as u64), FaultKind::OutOfBounds, "vector out of bounds")?;
        Ok(Place { len: Some(len.like(count as u64)), ..place })
    }

    fn read_vector(&mut self, place: &Place<'b>, vector: &Type) -> Flow<Value<'b>> {
        self.with_target(place, &|this, target| match target {
            Target::Memory(root, offset, _) => this.load_memory(*root, *offset, vector),
            _ => match this.read(&Place { len: place.len, ..Place::of(target.clone()) })? {
                Value::Array(scalars) => {
                    Ok(Value::Record(Kind::Vector, this.pack(&scalars)?.into_iter().map(Value::Raw).collect()))
                }
                _ => this.mismatch("a slice"),
            },
        })
    }

    fn write_vector(&mut self, place: &Place<'b>, ty: &Type, vector: &Value<'b>) -> Flow<Value<'b>> {
        self.with_target(place, &|this, target| {
            match (target, ty) {
                (Target::Memory(root, offset, _), _) => this.store_memory(*root, *offset, ty, vector)?,
                (_, &Type::Vector(scalar, _)) => {
                    let scalars = this.unpack(&this.chunks(vector)?, scalar);
                    this.write(&Place { len: place.len, ..Place::of(target.clone()) }, &scalars)?;
                }
                _ => return this.mismatch("a vector"),
            }
            Ok(Value::unit())
        })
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
