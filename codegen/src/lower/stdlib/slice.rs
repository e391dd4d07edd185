//! The methods of slices and arrays.
//!
//! rustc has checked the borrows, so a method and its `_mut` form are the same here.

use std::sync::Arc;

use spirl_trace::{
    Type,
    stdlib::{ArrayFn, Comparison, SliceFn},
};

use super::{MethodCall, iterator::Item};
use crate::{
    FaultKind,
    build::Val,
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        sequence::Selection,
        value::Value,
    },
};

/// A copy of up to this many elements is one read and one write, and not a loop.
const SHORT_COPY: u64 = 16;

/// The receiver of a method of slices.
struct Slice<'b> {
    /// A sequence: see [`Place::len`].
    elements: Place<'b>,
    len: Val<'b>,
    /// The index of the first element.
    zero: Val<'b>,
}

/// The length of the array in `Option<&[T; N]>` or in `(&[[T; N]], ..)`.
fn chunk_len(ty: &Type) -> Option<usize> {
    match ty.peeled() {
        Type::Array(_, len) => Some(len),
        Type::Slice(element) => chunk_len(&element),
        Type::Adt(adt) => chunk_len(&adt.variants.last()?.fields.first()?.ty),
        _ => None,
    }
}

impl<'b> Lowerer<'b> {
    fn slice_receiver(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Slice<'b>> {
        let (elements, len) = self.sequence(&call.referent)?;
        let zero = self.b.u64(0);
        Ok(Slice {
            elements,
            len,
            zero,
        })
    }

    pub(super) fn array_method(
        &mut self,
        method: ArrayFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match method {
            ArrayFn::Map => {
                let Value::Array(elements) = self.read(&call.referent)? else {
                    return self.mismatch("an array");
                };
                let closure = self.callee(&call.arguments[0])?;
                let mut mapped = Vec::new();
                for element in elements.iter() {
                    mapped.push(self.invoke(&closure, vec![element.clone()])?);
                }
                Ok(Value::Array(mapped.into()))
            }
            ArrayFn::AsSlice | ArrayFn::AsMutSlice => {
                let slice = self.slice_receiver(call)?;
                self.reference(slice.elements)
            }
        }
    }

    pub(super) fn slice_method(
        &mut self,
        method: SliceFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let slice = self.slice_receiver(call)?;
        let Slice { len, zero, .. } = slice;
        let elements = &slice.elements;
        let arguments = call.arguments;
        match method {
            SliceFn::Len => Ok(Value::usize(len)),
            SliceFn::IsEmpty => Ok(Value::bool(len.eq(0))),
            SliceFn::Contains => self.slice_contains(&slice, &arguments[0]),

            SliceFn::Iter | SliceFn::IterMut => self.indexed(Item::Reference, elements, len, zero),
            SliceFn::Chunks | SliceFn::ChunksMut => {
                let size = self.chunk_size(call)?;
                let count = len / size + (len % size).umin(1);
                self.indexed(Item::RaggedChunk, elements, count, size)
            }
            SliceFn::ChunksExact | SliceFn::ChunksExactMut => {
                let size = self.chunk_size(call)?;
                self.indexed(Item::Chunk, elements, len / size, size)
            }
            SliceFn::Windows => {
                let size = self.chunk_size(call)?;
                let count = len - len.umin(size - 1);
                self.indexed(Item::Window, elements, count, size)
            }

            SliceFn::First | SliceFn::FirstMut => self.end_element(&slice, zero),
            SliceFn::Last | SliceFn::LastMut => self.end_element(&slice, len - 1),
            SliceFn::FirstChunk | SliceFn::FirstChunkMut => {
                let count = self.constant_chunk_size(call)? as u64;
                let selection = Selection {
                    start: zero,
                    end: Some(zero + count),
                    fits: !len.ult(count),
                };
                self.select_if_inside(elements, selection)
            }
            SliceFn::Get | SliceFn::GetMut => {
                let selection = self.selection(len, &arguments[0])?;
                self.select_if_inside(elements, selection)
            }
            SliceFn::GetUnchecked | SliceFn::GetUncheckedMut => {
                let selection = self.selection(len, &arguments[0])?;
                let part = self.select(elements, selection)?;
                self.reference(part)
            }

            SliceFn::SplitFirst | SliceFn::SplitFirstMut => self.split_off(&slice, zero, zero + 1),
            SliceFn::SplitLast | SliceFn::SplitLastMut => self.split_off(&slice, len - 1, zero),
            SliceFn::SplitAt | SliceFn::SplitAtMut => {
                let middle = self.val(&arguments[0])?;
                let message = format!("`{}` out of bounds", call.name);
                self.check(middle.ule(len), FaultKind::OutOfBounds, &message)?;
                let before = self.subsequence(elements, zero, middle)?;
                let after = self.subsequence(elements, middle, len - middle)?;
                self.pair_of_references(before, after)
            }
            SliceFn::AsChunks | SliceFn::AsChunksMut => self.slice_as_chunks(&slice, call),
            SliceFn::AsFlattened | SliceFn::AsFlattenedMut => {
                let first_array = Place {
                    len: None,
                    ..slice.elements
                };
                let (first, size) = self.sequence(&first_array)?;
                self.reference(first.with_len(len * size))
            }

            SliceFn::Swap => {
                let first = self.index(elements, &arguments[0])?;
                let second = self.index(elements, &arguments[1])?;
                self.swap_places(&first, &second)?;
                Ok(Value::unit())
            }
            SliceFn::Reverse => self.for_indices(len / 2, &Value::unit(), &mut |this, _, index| {
                let front = this.element(elements, index)?;
                let back = this.element(elements, len - 1 - index)?;
                this.swap_places(&front, &back)
            }),
            SliceFn::Fill => {
                self.require_derived_clone(&arguments[0])?;
                self.for_indices(len, &Value::unit(), &mut |this, _, index| {
                    let element = this.element(elements, index)?;
                    this.write(&element, &arguments[0])
                })
            }
            SliceFn::CopyFromSlice => self.copy_from_slice(slice, &arguments[0]),
        }
    }

    /// The size that `chunks` or its like is given.
    fn chunk_size(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Val<'b>> {
        let size = self.val(&call.arguments[0])?;
        let message = format!("`{}` needs a size that is not zero", call.name);
        self.check(!size.eq(0), FaultKind::Panic, &message)?;
        Ok(size)
    }

    /// The const generic argument of `first_chunk` or `as_chunks`.
    fn constant_chunk_size(&self, call: &MethodCall<'_, 'b>) -> Flow<usize> {
        match chunk_len(call.output) {
            Some(len) => Ok(len),
            None => self.broken("a result that holds an array"),
        }
    }

    /// An `Option` of a reference to the selected part.
    fn select_if_inside(
        &mut self,
        elements: &Place<'b>,
        selection: Selection<'b>,
    ) -> Flow<Value<'b>> {
        let part = self.select(elements, selection)?;
        Ok(Value::option(selection.fits, Some(self.reference(part)?)))
    }

    /// `first` or `last`, which exists unless the slice is empty.
    fn end_element(&mut self, slice: &Slice<'b>, index: Val<'b>) -> Flow<Value<'b>> {
        let selection = Selection {
            start: index,
            end: None,
            fits: !slice.len.eq(0),
        };
        self.select_if_inside(&slice.elements, selection)
    }

    /// `split_first` or `split_last`: the element at `index`, and all the others.
    fn split_off(
        &mut self,
        slice: &Slice<'b>,
        index: Val<'b>,
        rest_start: Val<'b>,
    ) -> Flow<Value<'b>> {
        let element = self.element(&slice.elements, index)?;
        let rest = self.subsequence(&slice.elements, rest_start, slice.len - 1)?;
        let exists = !slice.len.eq(0);
        let pair = self.pair_of_references(element, rest)?;
        Ok(Value::option(exists, Some(pair)))
    }

    fn pair_of_references(&mut self, first: Place<'b>, second: Place<'b>) -> Flow<Value<'b>> {
        let first = self.reference(first)?;
        let second = self.reference(second)?;
        Ok(Value::tuple([first, second]))
    }

    /// Views memory as arrays. A local array is held in variables, whose shape is fixed.
    fn slice_as_chunks(&mut self, slice: &Slice<'b>, call: &MethodCall<'_, 'b>) -> Flow<Value<'b>> {
        let size = self.constant_chunk_size(call)?;
        if size == 0 {
            return self.unsupported_call(call);
        }
        let count = slice.len / size as u64;
        let covered = count * size as u64;
        let mut chunks = self.subsequence(&slice.elements, slice.zero, covered)?;
        let rest = self.subsequence(&slice.elements, covered, slice.len - covered)?;
        for referent in &mut chunks.referents {
            let Referent::Memory(_, _, ty) = referent else {
                return self.unsupported_method("a local array", call.name);
            };
            *ty = Type::Array(Arc::new(ty.clone()), size);
        }
        self.pair_of_references(chunks.with_len(count), rest)
    }

    fn slice_contains(&mut self, slice: &Slice<'b>, wanted: &Value<'b>) -> Flow<Value<'b>> {
        let absent = Value::bool(self.b.bool(false));
        self.for_indices(slice.len, &absent, &mut |this, exit, index| {
            let element = this.element(&slice.elements, index)?;
            let is_equal = this.compare(Comparison::Eq, element, Place::frozen(wanted.clone()))?;
            this.when(is_equal, |this| {
                this.leave(exit, &Value::bool(this.b.bool(true)))
            })
        })
    }

    fn copy_from_slice(&mut self, slice: Slice<'b>, source: &Value<'b>) -> Flow<Value<'b>> {
        let source = self.peel(Place::frozen(source.clone()))?;
        let (source, source_len) = self.sequence(&source)?;
        let message = "`copy_from_slice` needs slices of one length";
        self.check(slice.len.eq(source_len), FaultKind::Panic, message)?;

        if let Some(count) = slice.len.constant().or(source_len.constant())
            && count <= SHORT_COPY
        {
            let count = slice.zero + count;
            let elements = self.read(&source.with_len(count))?;
            self.write(&slice.elements.with_len(count), &elements)?;
            return Ok(Value::unit());
        }
        self.for_indices(slice.len, &Value::unit(), &mut |this, _, index| {
            let from = this.element(&source, index)?;
            let to = this.element(&slice.elements, index)?;
            let element = this.read(&from)?;
            this.write(&to, &element)
        })
    }
}
