//! Moves Rust values to and from buffers and workgroup memory, laid out as on the host.
//!
//! Arrays and vectors of scalars move in chunks of up to 16 bytes. A later pass splits those that
//! are not aligned. A `bool` is a byte, which is stored as 0 or 1. Any but 0 is read as `true`, so
//! no contents of memory are invalid.

use spirl_trace::{Scalar, Type};

use super::{
    Flow, Lowerer,
    value::{Kind, Value, ir_type},
};
use crate::{
    build::Val,
    ir::{self, Access, Op, Root},
};

/// The widest access that a device has.
const MAX_CHUNK_BYTES: usize = 16;

const NOT_IN_MEMORY: &str =
    "only numbers and `bool`s, and arrays and structs of them, can be in memory";

/// The size of the chunks that a run of `bytes` is cut into: the largest that divides it.
fn chunk_bytes(bytes: usize) -> usize {
    1 << bytes.trailing_zeros().min(MAX_CHUNK_BYTES.ilog2())
}

/// The scalar that an array's element is, if such an array moves in chunks.
fn chunked_scalar(element: &Type) -> Option<Scalar> {
    match *element {
        Type::Scalar(scalar) if scalar != Scalar::Bool => Some(scalar),
        _ => None,
    }
}

/// An access at a byte offset. Later passes find its alignment, and guard it.
pub fn access(root: Root, offset: Val<'_>) -> Access {
    let offset = if matches!(root, Root::Shared(_)) {
        offset.resize(ir::Type::I32)
    } else {
        offset
    };
    Access {
        root,
        offset: offset.id,
        align: 1,
        guard: None,
    }
}

impl<'b> Lowerer<'b> {
    /// Scalars of one type, as chunks.
    pub fn pack(&mut self, scalars: &[Value<'b>]) -> Flow<Vec<Val<'b>>> {
        let mut raw = Vec::new();
        for scalar in scalars {
            raw.push(self.val(scalar)?.to_raw());
        }
        let size = raw.first().map_or(1, |first| first.ty().bytes() as usize);
        let per_chunk = chunk_bytes(size * raw.len()) / size;
        let chunks = raw.chunks(per_chunk).map(|parts| self.b.join(parts));
        Ok(chunks.collect())
    }

    /// The inverse of [`Lowerer::pack`], as an array.
    pub fn unpack(&self, chunks: &[Val<'b>], scalar: Scalar) -> Value<'b> {
        let size = scalar.bytes();
        let mut scalars = Vec::new();
        for chunk in chunks {
            for start in (0..chunk.ty().bytes()).step_by(size as usize) {
                let val = chunk.bytes(start, size).bits(ir_type(scalar));
                scalars.push(Value::scalar(scalar, val));
            }
        }
        Value::Array(scalars.into())
    }

    /// The chunks of a `Vector`.
    pub fn chunks(&self, vector: &Value<'b>) -> Flow<Vec<Val<'b>>> {
        let Value::Record(Kind::Vector, fields) = vector else {
            return self.mismatch("a vector");
        };
        let chunk = |field: &Value<'b>| match *field {
            Value::Raw(chunk) => Ok(chunk),
            _ => self.broken("a vector to be made of chunks"),
        };
        fields.iter().map(chunk).collect()
    }

    fn load_chunks(&self, root: Root, offset: Val<'b>, bytes: usize) -> Vec<Val<'b>> {
        let size = chunk_bytes(bytes);
        let load = |start| {
            let access = access(root, offset + start as u64);
            self.b.op(ir::Type::raw(size as u32), Op::Load(access))
        };
        (0..bytes).step_by(size).map(load).collect()
    }

    fn store_chunks(&self, root: Root, offset: Val<'b>, chunks: &[Val<'b>]) {
        for (chunk, position) in chunks.iter().zip(0u64..) {
            let start = position * u64::from(chunk.ty().bytes());
            let access = access(root, offset + start);
            self.b.effect(Op::Store(access, chunk.id));
        }
    }

    /// Reads a value of type `ty` at a byte offset.
    pub fn load_memory(&mut self, root: Root, offset: Val<'b>, ty: &Type) -> Flow<Value<'b>> {
        self.step(1)?;
        Ok(match ty {
            Type::Scalar(Scalar::Bool) => {
                let byte = self.b.op(ir::Type::I8, Op::Load(access(root, offset)));
                Value::bool(!byte.eq(0))
            }
            Type::Scalar(scalar) => {
                let val = self.b.op(ir_type(*scalar), Op::Load(access(root, offset)));
                Value::scalar(*scalar, val)
            }
            Type::Vector(..) => Value::vector(self.load_chunks(root, offset, ty.bytes())),
            Type::Array(element, len) => {
                self.limit_elements(*len)?;
                self.step(*len)?;
                if let Some(scalar) = chunked_scalar(element) {
                    return Ok(self.unpack(&self.load_chunks(root, offset, ty.bytes()), scalar));
                }
                let mut elements = Vec::new();
                for index in 0..*len {
                    let start = offset + (index * element.bytes()) as u64;
                    elements.push(self.load_memory(root, start, element)?);
                }
                Value::Array(elements.into())
            }
            Type::Adt(adt) if ty.is_atomic() => {
                let value = self.take_atomic(root, offset, &adt.variants[0].fields[0].ty)?;
                self.construct(adt, 0, vec![value])
            }
            Type::Adt(adt) if !adt.is_enum => {
                let mut fields = Vec::new();
                for field in &adt.variants[0].fields {
                    fields.push(self.load_memory(root, offset + field.offset as u64, &field.ty)?);
                }
                self.construct(adt, 0, fields)
            }
            Type::Image(_) => {
                return self.refuse("an image cannot be moved or swapped; swap references to it");
            }
            _ => return self.refuse(NOT_IN_MEMORY),
        })
    }

    /// Writes a value of type `ty` at a byte offset.
    pub fn store_memory(
        &mut self,
        root: Root,
        offset: Val<'b>,
        ty: &Type,
        value: &Value<'b>,
    ) -> Flow<()> {
        self.step(1)?;
        match (ty, value) {
            (_, Value::Record(_, fields)) if ty.is_atomic() => {
                self.initialise_atomic(root, offset, &fields[0])?
            }
            (Type::Scalar(Scalar::Bool), Value::Scalar(num)) if num.ty == Scalar::Bool => {
                let byte = num.val.select(self.b.constant(ir::Type::I8, 1), 0);
                self.b.effect(Op::Store(access(root, offset), byte.id));
            }
            (Type::Scalar(scalar), Value::Scalar(num)) if *scalar == num.ty => {
                self.b.effect(Op::Store(access(root, offset), num.val.id));
            }
            (Type::Vector(..), _) => self.store_chunks(root, offset, &self.chunks(value)?),
            (Type::Array(element, _), Value::Array(elements))
                if chunked_scalar(element).is_some() =>
            {
                let chunks = self.pack(elements)?;
                self.store_chunks(root, offset, &chunks);
            }
            (Type::Array(element, _), Value::Array(elements)) => {
                for (index, value) in elements.iter().enumerate() {
                    let start = offset + (index * element.bytes()) as u64;
                    self.store_memory(root, start, element, value)?;
                }
            }
            (Type::Adt(adt), Value::Record(_, values)) => {
                for (field, value) in adt.variants[0].fields.iter().zip(values.iter()) {
                    self.store_memory(root, offset + field.offset as u64, &field.ty, value)?;
                }
            }
            _ => return self.refuse(NOT_IN_MEMORY),
        }
        Ok(())
    }
}
