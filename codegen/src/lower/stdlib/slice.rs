//! The methods of slices and arrays.
//!
//! rustc has checked the borrows, so a method and its `_mut` form are the same here.

use spirl_trace::stdlib::{ArrayFn, AsciiFn, Comparison, SliceFn};

use super::{
    Adapter,
    End::{Back, Front},
    MethodCall,
    iterator::Item,
    order::Ranking::{By, ByKey, Natural},
    pieces::Cut,
    sort::Stability::{Stable, Unstable},
};
use crate::{
    FaultKind,
    build::Val,
    lower::{Flow, Lowerer, place::Place, sequence::Selection, value::Value},
};

/// The receiver of a method of slices.
pub struct Slice<'b> {
    /// A sequence: see [`Place::len`].
    pub elements: Place<'b>,
    pub len: Val<'b>,
    /// The index of the first element.
    pub zero: Val<'b>,
}

impl<'b> Lowerer<'b> {
    pub(super) fn slice_in(&mut self, argument: &Value<'b>) -> Flow<Slice<'b>> {
        self.slice_at(Place::frozen(argument.clone()))
    }

    /// A reference to `len` elements from `start`, unchecked.
    pub(super) fn part(
        &mut self,
        slice: &Slice<'b>,
        start: Val<'b>,
        len: Val<'b>,
    ) -> Flow<Value<'b>> {
        let part = self.subsequence(&slice.elements, start, len)?;
        self.reference(part)
    }

    /// `len` elements from `start`, unchecked.
    pub(super) fn sub_slice(
        &mut self,
        slice: &Slice<'b>,
        start: Val<'b>,
        len: Val<'b>,
    ) -> Flow<Slice<'b>> {
        Ok(Slice {
            elements: self.subsequence(&slice.elements, start, len)?,
            len,
            zero: slice.zero,
        })
    }

    /// The array or the slice in a place, behind any references.
    pub(super) fn slice_at(&mut self, place: Place<'b>) -> Flow<Slice<'b>> {
        let place = self.peel(place)?;
        let (elements, len) = self.sequence(&place)?;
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
                let slice = self.slice_at(call.referent.clone())?;
                self.reference(slice.elements)
            }
            ArrayFn::EachRef | ArrayFn::EachMut => {
                let slice = self.slice_at(call.referent.clone())?;
                let Some(len) = slice.len.constant() else {
                    return self.broken("an array of constant length");
                };
                self.limit_elements(len as usize)?;
                let mut references = Vec::new();
                for index in 0..len {
                    let element = self.element(&slice.elements, slice.zero + index)?;
                    references.push(self.reference(element)?);
                }
                Ok(Value::Array(references.into()))
            }
        }
    }

    pub(super) fn slice_method(
        &mut self,
        method: SliceFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let slice = self.slice_at(call.referent.clone())?;
        let Slice { len, zero, .. } = slice;
        let elements = &slice.elements;
        let arguments = call.arguments;
        let reversed = |inner| Value::iterator(Adapter::Rev, [inner]);
        match method {
            SliceFn::Len => Ok(Value::usize(len)),
            SliceFn::IsEmpty => Ok(Value::bool(len.eq(0))),
            SliceFn::Contains => self.slice_contains(&slice, &arguments[0]),
            SliceFn::StartsWith => self.has_at_end(&slice, &arguments[0], Front),
            SliceFn::EndsWith => self.has_at_end(&slice, &arguments[0], Back),
            SliceFn::StripPrefix => self.strip(&slice, &arguments[0], Front),
            SliceFn::StripSuffix => self.strip(&slice, &arguments[0], Back),

            SliceFn::BinarySearch => {
                self.binary_search(&slice, &arguments[0], Natural, call.output)
            }
            SliceFn::BinarySearchBy => {
                self.binary_search(&slice, &Value::unit(), By(&arguments[0]), call.output)
            }
            SliceFn::BinarySearchByKey => {
                self.binary_search(&slice, &arguments[0], ByKey(&arguments[1]), call.output)
            }
            SliceFn::PartitionPoint => self.partition_point(&slice, &arguments[0]),
            SliceFn::IsSorted | SliceFn::IsSortedByKey => {
                let iterator = self.indexed(Item::Reference, elements, len, zero)?;
                self.is_ascending(iterator, arguments.first())
            }
            SliceFn::IsSortedBy => {
                let iterator = self.indexed(Item::Reference, elements, len, zero)?;
                let closure = self.callee(&arguments[0])?;
                self.is_in_order(&iterator, &|this, x, y| {
                    let verdict = this.invoke(&closure, vec![x, y])?;
                    this.val(&verdict)
                })
            }
            SliceFn::Sort => self.sort(&slice, Stable, Natural),
            SliceFn::SortBy => self.sort(&slice, Stable, By(&arguments[0])),
            SliceFn::SortByKey => self.sort(&slice, Stable, ByKey(&arguments[0])),
            SliceFn::SortUnstable => self.sort(&slice, Unstable, Natural),
            SliceFn::SortUnstableBy => self.sort(&slice, Unstable, By(&arguments[0])),
            SliceFn::SortUnstableByKey => self.sort(&slice, Unstable, ByKey(&arguments[0])),
            SliceFn::SelectNthUnstable => self.select_nth(&slice, &arguments[0], Natural),
            SliceFn::SelectNthUnstableBy => {
                self.select_nth(&slice, &arguments[0], By(&arguments[1]))
            }
            SliceFn::SelectNthUnstableByKey => {
                self.select_nth(&slice, &arguments[0], ByKey(&arguments[1]))
            }

            SliceFn::Iter | SliceFn::IterMut => self.indexed(Item::Reference, elements, len, zero),
            SliceFn::Chunks | SliceFn::ChunksMut => self.runs(Item::RaggedChunk, &slice, call),
            SliceFn::ChunksExact | SliceFn::ChunksExactMut => self.runs(Item::Chunk, &slice, call),
            SliceFn::Rchunks | SliceFn::RchunksMut => {
                self.runs(Item::RaggedBackChunk, &slice, call)
            }
            SliceFn::RchunksExact | SliceFn::RchunksExactMut => {
                self.runs(Item::BackChunk, &slice, call)
            }
            SliceFn::Windows | SliceFn::ArrayWindows => self.runs(Item::Window, &slice, call),
            SliceFn::ChunkBy | SliceFn::ChunkByMut => {
                self.pieces(Cut::Between, elements, &arguments[0], None)
            }
            SliceFn::SplitInclusive | SliceFn::SplitInclusiveMut => {
                self.pieces(Cut::After, elements, &arguments[0], None)
            }
            SliceFn::Split | SliceFn::SplitMut => {
                self.pieces(Cut::At, elements, &arguments[0], None)
            }
            SliceFn::Rsplit | SliceFn::RsplitMut => Ok(reversed(self.pieces(
                Cut::At,
                elements,
                &arguments[0],
                None,
            )?)),
            SliceFn::Splitn | SliceFn::SplitnMut => {
                self.pieces(Cut::At, elements, &arguments[1], arguments.first())
            }
            SliceFn::Rsplitn | SliceFn::RsplitnMut => {
                let pieces = self.pieces(Cut::At, elements, &arguments[1], arguments.first())?;
                Ok(reversed(pieces))
            }

            SliceFn::First | SliceFn::FirstMut => self.end_element(&slice, zero),
            SliceFn::Last | SliceFn::LastMut => self.end_element(&slice, len - 1),
            SliceFn::FirstChunk | SliceFn::FirstChunkMut => self.end_chunk(&slice, Front, call),
            SliceFn::LastChunk | SliceFn::LastChunkMut => self.end_chunk(&slice, Back, call),
            SliceFn::AsArray | SliceFn::AsMutArray => {
                let count = self.constant_chunk_size(call, Front)?;
                Ok(Value::option(
                    len.eq(count),
                    Some(self.part(&slice, zero, count)?),
                ))
            }
            SliceFn::GetDisjointMut | SliceFn::GetDisjointUncheckedMut => {
                self.disjoint_parts(&slice, call)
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
                let middle = self.checked_split(&slice, call)?;
                Ok(self.halves(&slice, middle, Front)?.pair())
            }
            SliceFn::SplitAtUnchecked | SliceFn::SplitAtMutUnchecked => {
                let middle = self.val(&arguments[0])?;
                Ok(self.halves(&slice, middle, Front)?.pair())
            }
            SliceFn::SplitAtChecked | SliceFn::SplitAtMutChecked => {
                let middle = self.val(&arguments[0])?;
                let halves = self.halves(&slice, middle, Front)?;
                Ok(Value::option(halves.fits, Some(halves.pair())))
            }
            SliceFn::SplitFirstChunk | SliceFn::SplitFirstChunkMut => {
                self.split_chunk(&slice, Front, call)
            }
            SliceFn::SplitLastChunk | SliceFn::SplitLastChunkMut => {
                self.split_chunk(&slice, Back, call)
            }
            SliceFn::AsChunks | SliceFn::AsChunksMut => {
                Ok(self.slice_as_chunks(&slice, Front, call)?.pair())
            }
            SliceFn::AsRchunks | SliceFn::AsRchunksMut => {
                Ok(self.slice_as_chunks(&slice, Back, call)?.pair())
            }
            SliceFn::AsChunksUnchecked | SliceFn::AsChunksUncheckedMut => {
                Ok(self.slice_as_chunks(&slice, Front, call)?.near)
            }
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
            SliceFn::Reverse => self.reverse_elements(elements, len),
            SliceFn::RotateLeft => self.rotate(&slice, Front, call),
            SliceFn::RotateRight => self.rotate(&slice, Back, call),
            SliceFn::Fill => {
                self.require_derived_clone(&arguments[0])?;
                self.for_indices(len, &Value::unit(), &mut |this, _, index| {
                    let element = this.element(elements, index)?;
                    this.write(&element, &arguments[0])
                })
            }
            SliceFn::FillWith => {
                let closure = self.callee(&arguments[0])?;
                self.for_indices(len, &Value::unit(), &mut |this, _, index| {
                    let value = this.invoke(&closure, Vec::new())?;
                    let element = this.element(elements, index)?;
                    this.write(&element, &value)
                })
            }
            SliceFn::CopyFromSlice => self.copy_from_slice(&slice, call),
            SliceFn::CloneFromSlice => self.clone_from_slice(&slice, call),
            SliceFn::SwapWithSlice => self.swap_with_slice(&slice, call),
            SliceFn::CopyWithin => self.copy_within(&slice, call),

            SliceFn::IsAscii => self.all_ascii(&slice),
            SliceFn::EqIgnoreAsciiCase => self.equal_but_for_case(&slice, &arguments[0]),
            SliceFn::TrimAscii => self.trim_ascii(&slice, &[Front, Back]),
            SliceFn::TrimAsciiStart => self.trim_ascii(&slice, &[Front]),
            SliceFn::TrimAsciiEnd => self.trim_ascii(&slice, &[Back]),
            SliceFn::MakeAsciiUppercase => self.change_case(&slice, AsciiFn::MakeAsciiUppercase),
            SliceFn::MakeAsciiLowercase => self.change_case(&slice, AsciiFn::MakeAsciiLowercase),
        }
    }

    /// The count that a method is given, which must not be past the end.
    pub(super) fn checked_split(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Val<'b>> {
        let count = self.val(&call.arguments[0])?;
        let message = format!("`{}` out of bounds", call.name);
        self.check(count.ule(slice.len), FaultKind::OutOfBounds, &message)?;
        Ok(count)
    }

    /// An iterator over chunks or windows, whose size is the method's argument or in its type.
    fn runs(
        &mut self,
        item: Item,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let size = match call.arguments {
            [size] => self.val(size)?,
            _ => self.constant_chunk_size(call, Front)?,
        };
        let message = format!("`{}` needs a size that is not zero", call.name);
        self.check(!size.eq(0), FaultKind::Panic, &message)?;
        let len = slice.len;
        let count = match item {
            Item::Window => len - len.umin(size - 1),
            Item::RaggedChunk | Item::RaggedBackChunk => len / size + (len % size).umin(1),
            _ => len / size,
        };
        self.indexed(item, &slice.elements, count, size)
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
}
