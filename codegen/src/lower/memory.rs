//! Moves Rust values to and from buffers and workgroup memory, laid out as on the host.
//!
//! Arrays and vectors of scalars move in chunks of up to 16 bytes. A later pass splits those that
//! are not aligned.

use std::rc::Rc;

use spirl_trace::{Scalar, Type};

use super::{
    Flow, Lowerer,
    value::{Kind, Value, ir_type},
};
use crate::{
    build::Val,
    ir::{self, Access, Op, Root},
};

/// The size of the chunks that a run of `bytes` is cut into.
fn chunk_bytes(bytes: usize) -> usize {
    1 << bytes.trailing_zeros().min(4)
}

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
        let raw = scalars
            .iter()
            .map(|scalar| Ok(self.val(scalar)?.to_raw()))
            .collect::<Flow<Vec<_>>>()?;
        let size = raw.first().map_or(1, |first| first.ty().bytes() as usize);
        Ok(raw
            .chunks(chunk_bytes(size * raw.len()) / size)
            .map(|parts| self.b.join(parts))
            .collect())
    }

    pub fn unpack(&self, chunks: &[Val<'b>], scalar: Scalar) -> Value<'b> {
        let scalars = chunks.iter().flat_map(|chunk| {
            let starts = (0..chunk.ty().bytes()).step_by(scalar.bytes() as usize);
            starts.map(move |start| {
                Value::scalar(
                    scalar,
                    chunk.bytes(start, scalar.bytes()).bits(ir_type(scalar)),
                )
            })
        });
        Value::Array(scalars.collect())
    }

    pub fn chunks(&self, vector: &Value<'b>) -> Flow<Vec<Val<'b>>> {
        let Value::Record(Kind::Vector, chunks) = vector else {
            return self.mismatch("a vector");
        };
        chunks
            .iter()
            .map(|chunk| {
                if let Value::Raw(chunk) = chunk {
                    Ok(*chunk)
                } else {
                    self.mismatch("a vector")
                }
            })
            .collect()
    }

    fn load_chunks(&self, root: Root, offset: Val<'b>, bytes: usize) -> Vec<Val<'b>> {
        let size = chunk_bytes(bytes);
        let load = |start| {
            self.b.op(
                ir::Type::raw(size as u32),
                Op::Load(access(root, offset + start as u64)),
            )
        };
        (0..bytes).step_by(size).map(load).collect()
    }

    fn store_chunks(&self, root: Root, offset: Val<'b>, chunks: &[Val<'b>]) {
        for (chunk, position) in chunks.iter().zip(0u64..) {
            self.b.effect(Op::Store(
                access(root, offset + position * u64::from(chunk.ty().bytes())),
                chunk.id,
            ));
        }
    }

    pub fn load_memory(&mut self, root: Root, offset: Val<'b>, ty: &Type) -> Flow<Value<'b>> {
        self.step(1)?;
        Ok(match ty {
            Type::Scalar(scalar) if *scalar != Scalar::Bool => Value::scalar(
                *scalar,
                self.b.op(ir_type(*scalar), Op::Load(access(root, offset))),
            ),
            Type::Vector(..) => Value::Record(
                Kind::Vector,
                self.load_chunks(root, offset, ty.bytes())
                    .into_iter()
                    .map(Value::Raw)
                    .collect(),
            ),
            Type::Array(element, len) => {
                self.limit_elements(*len)?;
                self.step(*len)?;
                if let Type::Scalar(scalar) = **element {
                    return Ok(self.unpack(&self.load_chunks(root, offset, ty.bytes()), scalar));
                }
                let load =
                    |i| self.load_memory(root, offset + (i * element.bytes()) as u64, element);
                Value::Array((0..*len).map(load).collect::<Flow<_>>()?)
            }
            Type::Adt(adt) if !adt.is_enum => {
                let fields = adt.variants[0]
                    .fields
                    .iter()
                    .map(|field| self.load_memory(root, offset + field.offset as u64, &field.ty));
                Value::Record(
                    Kind::Adt(adt.clone(), 0),
                    fields.collect::<Flow<Rc<[_]>>>()?,
                )
            }
            Type::Image(_) => {
                return self.refuse("an image cannot be moved or swapped; swap references to it");
            }
            _ => {
                return self
                    .refuse("only numbers, and arrays and structs of them, can be in memory");
            }
        })
    }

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
            (Type::Scalar(scalar), Value::Scalar(num))
                if *scalar == num.ty && *scalar != Scalar::Bool =>
            {
                self.b.effect(Op::Store(access(root, offset), num.val.id));
            }
            (Type::Vector(..), _) => self.store_chunks(root, offset, &self.chunks(value)?),
            (Type::Array(element, _), Value::Array(elements))
                if matches!(**element, Type::Scalar(_)) =>
            {
                let chunks = self.pack(elements)?;
                self.store_chunks(root, offset, &chunks);
            }
            (Type::Array(element, _), Value::Array(elements)) => {
                for (i, value) in elements.iter().enumerate() {
                    self.store_memory(root, offset + (i * element.bytes()) as u64, element, value)?;
                }
            }
            (Type::Adt(adt), Value::Record(_, values)) => {
                for (field, value) in adt.variants[0].fields.iter().zip(values.iter()) {
                    self.store_memory(root, offset + field.offset as u64, &field.ty, value)?;
                }
            }
            _ => {
                return self
                    .refuse("only numbers, and arrays and structs of them, can be in memory");
            }
        }
        Ok(())
    }
}
