//! Vectors, whose scalars stay packed in registers as they are in memory.

use spirl_trace::{Scalar, Type, intrinsic::Vector};

use super::{Call, arguments::Slice};
use crate::{
    FaultKind,
    build::Val,
    catalog::float,
    ir::{
        Convert, Op,
        Type::{F32, I32},
        intrinsic::Instruction,
    },
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::{Kind, Value},
    },
};

impl<'b> Lowerer<'b> {
    pub(super) fn vector_intrinsic(
        &mut self,
        which: Vector,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let ty = match which {
            Vector::Pack | Vector::Load => call.output,
            Vector::Unpack | Vector::Store | Vector::Elements | Vector::ElementsMut => {
                &call.params[0].peeled()
            }
        };
        let &Type::Vector(scalar, len) = ty else {
            return self.misfit(call);
        };
        match which {
            Vector::Pack => {
                let [array] = self.arguments(call)?;
                self.vector_from_array(array)
            }
            Vector::Unpack => {
                let [vector] = self.arguments(call)?;
                self.vector_to_array(vector, scalar)
            }
            Vector::Load => {
                let [slice] = self.arguments(call)?;
                let place = self.vector_place(slice, len)?;
                self.read_vector(&place, ty)
            }
            Vector::Store => {
                let [vector, slice] = self.arguments(call)?;
                let place = self.vector_place(slice, len)?;
                self.write_vector(&place, ty, scalar, vector)
            }
            Vector::Elements | Vector::ElementsMut => {
                let [reference] = self.arguments(call)?;
                let vector = self.peel(Place::frozen(reference.clone()))?;
                let elements = self.vector_elements(&vector, scalar, len)?;
                self.reference(elements)
            }
        }
    }

    fn vector_from_array(&mut self, array: &Value<'b>) -> Flow<Value<'b>> {
        let Value::Array(scalars) = array else {
            return self.broken("the elements of a vector");
        };
        let chunks = match self.rounded_in_pairs(scalars) {
            Some(words) => self.pack(&words)?,
            None => self.pack(scalars)?,
        };
        Ok(Value::Record(
            Kind::Vector,
            chunks.into_iter().map(Value::Raw).collect(),
        ))
    }

    /// The words of some `f16`s that have all just been rounded from `f32`s, if the target does
    /// that faster two at a time.
    fn rounded_in_pairs(&self, scalars: &[Value<'b>]) -> Option<Vec<Value<'b>>> {
        let (pairs, []) = scalars.as_chunks::<2>() else {
            return None;
        };
        if !self.has_instruction(&float::TO_HALVES) {
            return None;
        }
        let source = |scalar: &Value<'b>| match scalar {
            Value::Scalar(half)
                if let Some(Op::Convert(Convert::ToHalf, float)) = half.val.op() =>
            {
                Some(self.b.val(float))
            }
            _ => None,
        };
        let sources = pairs
            .iter()
            .map(|[low, high]| Some([source(low)?, source(high)?]));
        let sources: Vec<_> = sources.collect::<Option<_>>()?;
        let round = Instruction::pure(&float::TO_HALVES, &[F32, F32], I32);
        let word =
            |pair: &[Val<'b>; 2]| Value::scalar(Scalar::U32, self.emit_instruction(round, pair));
        Some(sources.iter().map(word).collect())
    }

    pub(super) fn vector_to_array(&self, vector: &Value<'b>, scalar: Scalar) -> Flow<Value<'b>> {
        Ok(self.unpack(&self.chunks(vector)?, scalar))
    }

    /// The first `count` elements of a slice, which is checked to have them.
    fn vector_place(&mut self, slice: &Value<'b>, count: usize) -> Flow<Place<'b>> {
        let Slice { mut place, len } = self.slice_argument(slice)?;
        let fits = !len.ult(count as u64);
        self.check(fits, FaultKind::OutOfBounds, "vector out of bounds")?;
        place.len = Some(len.like(count as u64));
        Ok(place)
    }

    /// Memory gives whole chunks. A local array gives scalars, which are then packed.
    fn read_vector(&mut self, place: &Place<'b>, ty: &Type) -> Flow<Value<'b>> {
        self.with_referent(place, &|this, referent| {
            if let Referent::Memory(root, offset, _) = *referent {
                return this.load_memory(root, offset, ty);
            }
            let array = this.read(&only(place, referent))?;
            this.vector_from_array(&array)
        })
    }

    fn write_vector(
        &mut self,
        place: &Place<'b>,
        ty: &Type,
        scalar: Scalar,
        vector: &Value<'b>,
    ) -> Flow<Value<'b>> {
        self.with_referent(place, &|this, referent| {
            if let Referent::Memory(root, offset, _) = *referent {
                this.store_memory(root, offset, ty, vector)?;
            } else {
                let array = this.vector_to_array(vector, scalar)?;
                this.write(&only(place, referent), &array)?;
            }
            Ok(Value::unit())
        })
    }
}

/// A sequence, cut down to one of its referents.
fn only<'b>(sequence: &Place<'b>, referent: &Referent<'b>) -> Place<'b> {
    Place {
        len: sequence.len,
        ..Place::of(referent.clone())
    }
}
