//! The elements of a `Vector`, as places.
//!
//! A mutable vector is held in variables as packed chunks, so no variable is an element. A
//! reference to one refers to a *view*: a storage that looks like an array of scalars, and whose
//! loads and stores unpack and repack the vector. With a constant index those fold to a shift and a
//! mask, or to nothing.

use std::rc::Rc;

use spirl_trace::{Scalar, Type};

use super::{
    Flow, Lowerer,
    place::{Place, Referent},
    storage::Storage,
    value::{Kind, Value},
};
use crate::build::Val;

/// The shape of a view.
#[derive(Clone)]
pub struct Lanes<'b> {
    /// The storage of each of the vector's chunks.
    pub chunks: Rc<[Rc<Storage<'b>>]>,
    pub scalar: Scalar,
    /// The elements in one vector.
    pub len: u64,
}

impl<'b> Lowerer<'b> {
    /// The sequence of a vector's `len` elements.
    pub fn vector_elements(
        &mut self,
        vector: &Place<'b>,
        scalar: Scalar,
        len: usize,
    ) -> Flow<Place<'b>> {
        let len = len as u64;
        let first = self.project(vector, |this, referent| match referent {
            Referent::Memory(root, offset, _) => {
                Ok(Referent::Memory(*root, *offset, Type::Scalar(scalar)))
            }
            Referent::Local(storage, index) => {
                let view = this.view(storage, scalar, len)?;
                Ok(Referent::Local(view, *index * len))
            }
            Referent::Frozen(value) => {
                let storage = this.storage();
                let zero = this.b.u32(0);
                this.store(&storage, zero, value)?;
                Ok(Referent::Local(this.view(&storage, scalar, len)?, zero))
            }
        })?;
        Ok(first.with_len(self.b.u64(len)))
    }

    /// The elements of the vector that holds the one at `index` of a view.
    fn load_around(&mut self, lanes: &Lanes<'b>, index: Val<'b>) -> Flow<Vec<Val<'b>>> {
        let mut chunks = Vec::new();
        for chunk in lanes.chunks.iter() {
            chunks.push(self.load(chunk, lanes.vector_at(index))?);
        }
        let chunks = self.chunks(&Value::Record(Kind::Vector, chunks.into()))?;
        let Value::Array(elements) = self.unpack(&chunks, lanes.scalar) else {
            return self.broken("the elements of a vector");
        };
        elements.iter().map(|element| self.val(element)).collect()
    }

    /// Reads the element at `index` of a view.
    pub fn load_lane(&mut self, lanes: &Lanes<'b>, index: Val<'b>) -> Flow<Value<'b>> {
        let elements = self.load_around(lanes, index)?;
        let Some(&first) = elements.first() else {
            return self.panic("an element of an empty vector was used");
        };
        let lane = index % lanes.len;
        let others = elements.iter().zip(0u64..).skip(1);
        let chosen = others.fold(first, |chosen, (&element, position)| {
            lane.eq(position).select(element, chosen)
        });
        Ok(Value::scalar(lanes.scalar, chosen))
    }

    /// Writes the element at `index` of a view.
    pub fn store_lane(&mut self, lanes: &Lanes<'b>, index: Val<'b>, new: Val<'b>) -> Flow<()> {
        let lane = index % lanes.len.max(1);
        let old = self.load_around(lanes, index)?;
        let mut elements = Vec::new();
        for (old, position) in old.into_iter().zip(0u64..) {
            let element = lane.eq(position).select(new, old);
            elements.push(Value::scalar(lanes.scalar, element));
        }
        for (storage, chunk) in lanes.chunks.iter().zip(self.pack(&elements)?) {
            self.store(storage, lanes.vector_at(index), &Value::Raw(chunk))?;
        }
        Ok(())
    }
}

impl<'b> Lanes<'b> {
    /// The index of an element's vector in the arrays around it.
    fn vector_at(&self, index: Val<'b>) -> Val<'b> {
        if self.chunks.first().is_none_or(|chunk| chunk.is_single()) {
            // The builder follows a variable only through constant indices.
            index.like(0)
        } else {
            index / self.len
        }
    }
}
