//! The methods that see part of a slice, or see it as arrays, and those that see one value as a
//! slice.

use std::sync::Arc;

use spirl_trace::{
    Type,
    stdlib::{Comparison, RestFn, StdType, Takes},
};

use super::{
    End, MethodCall,
    iterator::{Item, State},
    slice::Slice,
};
use crate::{
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        sequence::Selection,
        value::{Kind, Value},
    },
};

/// The length of the array in a type such as `Option<&[T; N]>` or `(&[[T; N]], &[T])`. `end` says
/// which field of a pair has it.
fn chunk_len(ty: &Type, end: End) -> Option<usize> {
    match ty.peeled() {
        Type::Array(_, len) => Some(len),
        Type::Slice(element) => chunk_len(&element, end),
        Type::Adt(adt) => {
            let fields = &adt.variants.last()?.fields;
            let field = match end {
                End::Front => fields.first(),
                End::Back => fields.last(),
            };
            chunk_len(&field?.ty, end)
        }
        _ => None,
    }
}

/// A slice, cut in two some way in from one of its ends.
pub struct Halves<'b> {
    end: End,
    /// A reference to the part at that end.
    pub near: Value<'b>,
    /// A reference to the rest.
    pub far: Value<'b>,
    /// Whether the slice is long enough.
    pub fits: Val<'b>,
}

impl<'b> Halves<'b> {
    /// Both parts, in the slice's order.
    pub fn pair(self) -> Value<'b> {
        match self.end {
            End::Front => Value::tuple([self.near, self.far]),
            End::Back => Value::tuple([self.far, self.near]),
        }
    }
}

impl<'b> Lowerer<'b> {
    /// The const generic argument of `first_chunk`, `as_chunks` or their like.
    pub(super) fn constant_chunk_size(&self, call: &MethodCall<'_, 'b>, end: End) -> Flow<Val<'b>> {
        match chunk_len(call.output, end) {
            Some(len) => Ok(self.b.u64(len as u64)),
            None => self.broken("a result that holds an array"),
        }
    }

    /// Cuts `count` elements off one end, unchecked.
    pub(super) fn halves(
        &mut self,
        slice: &Slice<'b>,
        count: Val<'b>,
        end: End,
    ) -> Flow<Halves<'b>> {
        let rest = slice.len - count;
        let (near_start, far_start) = match end {
            End::Front => (slice.zero, count),
            End::Back => (rest, slice.zero),
        };
        Ok(Halves {
            end,
            near: self.part(slice, near_start, count)?,
            far: self.part(slice, far_start, rest)?,
            fits: count.ule(slice.len),
        })
    }

    /// `first_chunk` or `last_chunk`.
    pub(super) fn end_chunk(
        &mut self,
        slice: &Slice<'b>,
        end: End,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let count = self.constant_chunk_size(call, end)?;
        let halves = self.halves(slice, count, end)?;
        Ok(Value::option(halves.fits, Some(halves.near)))
    }

    /// `split_first_chunk` or `split_last_chunk`.
    pub(super) fn split_chunk(
        &mut self,
        slice: &Slice<'b>,
        end: End,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let count = self.constant_chunk_size(call, end)?;
        let halves = self.halves(slice, count, end)?;
        Ok(Value::option(halves.fits, Some(halves.pair())))
    }

    /// `strip_prefix` or `strip_suffix`.
    pub(super) fn strip(
        &mut self,
        slice: &Slice<'b>,
        part: &Value<'b>,
        end: End,
    ) -> Flow<Value<'b>> {
        let part = self.slice_in(part)?;
        let halves = self.halves(slice, part.len, end)?;
        let is_there = self.and(halves.fits, |this| {
            this.compare(Comparison::Eq, Place::frozen(halves.near), part.elements)
        })?;
        Ok(Value::option(is_there, Some(halves.far)))
    }

    /// `starts_with` or `ends_with`.
    pub(super) fn has_at_end(
        &mut self,
        slice: &Slice<'b>,
        part: &Value<'b>,
        end: End,
    ) -> Flow<Value<'b>> {
        let rest = Place::frozen(self.strip(slice, part, end)?);
        Ok(Value::bool(self.is_some(&rest)?))
    }

    /// `as_chunks` or `as_rchunks`: as many arrays as fit at one end, and the rest.
    pub(super) fn slice_as_chunks(
        &mut self,
        slice: &Slice<'b>,
        end: End,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Halves<'b>> {
        let size = self.constant_chunk_size(call, end)?;
        let Some(known_size @ 1..) = size.constant() else {
            return self.refuse(format!("`{}` needs a size that is not zero", call.name));
        };
        let count = slice.len / size;
        let mut halves = self.halves(slice, count * size, end)?;
        let covered = self.deref(&Place::frozen(halves.near))?;
        let chunks = self.arrays_of(&covered, known_size, call.name)?;
        halves.near = self.reference(chunks.with_len(count))?;
        Ok(halves)
    }

    /// The first `size` elements of a sequence as one array, which others may follow.
    fn arrays_of(&mut self, sequence: &Place<'b>, size: u64, name: &str) -> Flow<Place<'b>> {
        self.project(sequence, |this, referent| match referent {
            Referent::Memory(root, offset, ty) => {
                let array = Type::Array(Arc::new(ty.clone()), size as usize);
                Ok(Referent::Memory(*root, *offset, array))
            }
            // The arrays in a variable lie at multiples of their length.
            Referent::Local(storage, first)
                if first
                    .constant()
                    .is_some_and(|first| first.checked_rem(size) == Some(0)) =>
            {
                Ok(Referent::Local(storage.grouped(size as u32), *first / size))
            }
            _ => this.refuse(format!(
                "on a local array, `{name}` needs a constant start that is a multiple of the \
                 chunk's size; use `chunks_exact`, or workgroup memory"
            )),
        })
    }

    /// `slice::from_ref` or `slice::from_mut`, and those of `array`.
    pub(super) fn slice_of_one(&mut self, reference: &Value<'b>, takes: Takes) -> Flow<Value<'b>> {
        let place = self.deref(&Place::frozen(reference.clone()))?;
        let sequence = self.sequence_of_one(&place, takes)?;
        self.reference(sequence)
    }

    /// The sequence whose only element is `place`.
    pub(super) fn sequence_of_one(&mut self, place: &Place<'b>, takes: Takes) -> Flow<Place<'b>> {
        let one = self.b.u64(1);
        let is_frozen = |referent: &Referent<'b>| matches!(referent, Referent::Frozen(_));
        match place.len.and_then(Val::constant) {
            None if !place.referents.iter().any(is_frozen) => Ok(place.clone().with_len(one)),
            Some(size) if takes == Takes::Unique => {
                Ok(self.arrays_of(place, size, "from_mut")?.with_len(one))
            }
            // Nothing can write to it, so a copy will do.
            _ => {
                let copy = Value::Array([self.read(place)?].into());
                Ok(self.sequence(&Place::frozen(copy))?.0)
            }
        }
    }

    /// `get_disjoint_mut`, whose error is that of the first index to have one.
    pub(super) fn disjoint_parts(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        /// The variants of `GetDisjointMutError`.
        const OUT_OF_BOUNDS: u32 = 0;
        const OVERLAPPING: u64 = 1;

        let b = self.b;
        let Value::Array(indices) = &call.arguments[0] else {
            return self.broken("an array of indices");
        };
        let mut parts = Vec::new();
        let mut earlier: Vec<[Val<'b>; 2]> = Vec::new();
        let mut is_ok = b.bool(true);
        let mut error = b.u32(OUT_OF_BOUNDS);
        for index in indices.iter() {
            let selection = self.selection(slice.len, index)?;
            let Selection {
                start, mut fits, ..
            } = selection;
            let end = selection.end.unwrap_or(start + 1);
            // Here std refuses an inclusive range that is empty, though it can be an index.
            if let Value::Record(Kind::Adt(adt, _), _) = index
                && adt.std_type() == Some(StdType::RangeInclusive)
            {
                fits = fits & start.ult(end);
            }
            error = is_ok.select((!fits).select(b.u32(OUT_OF_BOUNDS), OVERLAPPING), error);
            is_ok = is_ok & fits;
            for &[other_start, other_end] in &earlier {
                is_ok = is_ok & !(start.ult(other_end) & other_start.ult(end));
            }
            earlier.push([start, end]);
            let part = self.select(&slice.elements, selection)?;
            parts.push(self.reference(part)?);
        }

        let parts = Value::Array(parts.into());
        let Type::Adt(result) = call.output else {
            // It is the unchecked form.
            return Ok(parts);
        };
        let error = self.bare_variant(&result.variants[1].fields[0].ty, error)?;
        Ok(Value::result(result, is_ok, parts, error))
    }

    pub(super) fn rest_method(
        &mut self,
        method: RestFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let State::Counter {
            start,
            end,
            items: Some(items),
        } = self.iterator_state(&call.referent)?
        else {
            return self.unsupported_call(call);
        };
        let slice = self.slice_at(items.sequence)?;
        match method {
            RestFn::AsSlice | RestFn::AsMutSlice | RestFn::IntoSlice => {
                let start = self.get_num(&start)?.val;
                let end = self.get_num(&end)?.val;
                self.part(&slice, start, end - start)
            }
            RestFn::Remainder | RestFn::IntoRemainder => {
                let size = self.slice_at(items.sample)?.len;
                let end = match items.item {
                    Item::BackChunk => End::Front,
                    _ => End::Back,
                };
                Ok(self.halves(&slice, slice.len % size, end)?.near)
            }
        }
    }
}
