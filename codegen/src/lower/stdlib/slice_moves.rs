//! The methods of slices that move many elements: copies, reversal and rotation.

use super::{End, MethodCall, slice::Slice};
use crate::{
    FaultKind,
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// A copy of up to this many elements is one read and one write, and not a loop.
const SHORT_COPY: u64 = 16;

/// Takes an element of a receiver, and the one at the same index of an argument.
type Pairwise<'a, 'b> = dyn Fn(&mut Lowerer<'b>, &Place<'b>, &Place<'b>) -> Flow<()> + 'a;

impl<'b> Lowerer<'b> {
    /// The slice that a method is given, which must be as long as its receiver.
    fn slice_of_same_len(&mut self, len: Val<'b>, call: &MethodCall<'_, 'b>) -> Flow<Slice<'b>> {
        let other = self.slice_in(&call.arguments[0])?;
        let message = format!("`{}` needs slices of one length", call.name);
        self.check(len.eq(other.len), FaultKind::Panic, &message)?;
        Ok(other)
    }

    fn for_pairs(
        &mut self,
        [slice, other]: [&Slice<'b>; 2],
        each: &Pairwise<'_, 'b>,
    ) -> Flow<Value<'b>> {
        self.for_indices(slice.len, &Value::unit(), &mut |this, _, index| {
            let theirs = this.element(&other.elements, index)?;
            let own = this.element(&slice.elements, index)?;
            each(this, &own, &theirs)
        })
    }

    pub(super) fn copy_from_slice(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let source = self.slice_of_same_len(slice.len, call)?;
        if let Some(count) = slice.len.constant().or(source.len.constant())
            && count <= SHORT_COPY
        {
            let count = slice.zero + count;
            let elements = self.read(&source.elements.with_len(count))?;
            self.write(&slice.elements.clone().with_len(count), &elements)?;
            return Ok(Value::unit());
        }
        self.for_pairs([slice, &source], &|this, to, from| {
            let element = this.read(from)?;
            this.write(to, &element)
        })
    }

    pub(super) fn clone_from_slice(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let source = self.slice_of_same_len(slice.len, call)?;
        self.for_pairs([slice, &source], &|this, to, from| {
            let element = this.read(from)?;
            this.require_derived_clone(&element)?;
            this.write(to, &element)
        })
    }

    pub(super) fn swap_with_slice(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let other = self.slice_of_same_len(slice.len, call)?;
        self.for_pairs([slice, &other], &Self::swap_places)
    }

    pub(super) fn copy_within(
        &mut self,
        slice: &Slice<'b>,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let source = self.selection(slice.len, &call.arguments[0])?;
        let target = self.val(&call.arguments[1])?;
        let Some(end) = source.end else {
            return self.broken("a range to copy");
        };
        let count = end - source.start;
        let fits = source.fits & target.ule(slice.len - count);
        self.check(fits, FaultKind::OutOfBounds, "`copy_within` out of bounds")?;
        // The runs may overlap, so a copy towards the end starts from the end.
        let is_forwards = target.ule(source.start);
        self.for_indices(count, &Value::unit(), &mut |this, _, step| {
            let offset = is_forwards.select(step, count - 1 - step);
            let from = this.element(&slice.elements, source.start + offset)?;
            let to = this.element(&slice.elements, target + offset)?;
            let element = this.read(&from)?;
            this.write(&to, &element)
        })
    }

    /// Reverses the first `len` elements of a sequence.
    pub(super) fn reverse_elements(
        &mut self,
        elements: &Place<'b>,
        len: Val<'b>,
    ) -> Flow<Value<'b>> {
        self.for_indices(len / 2, &Value::unit(), &mut |this, _, index| {
            let front = this.element(elements, index)?;
            let back = this.element(elements, len - 1 - index)?;
            this.swap_places(&front, &back)
        })
    }

    /// Moves the elements at one end round to the other.
    pub(super) fn rotate(
        &mut self,
        slice: &Slice<'b>,
        from: End,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let middle = match from {
            End::Front => self.checked_split(slice, call)?,
            End::Back => slice.len - self.checked_split(slice, call)?,
        };
        self.rotate_at(slice, middle)
    }

    /// Makes the element at `middle` the first, by reversing both parts and then all.
    pub(super) fn rotate_at(&mut self, slice: &Slice<'b>, middle: Val<'b>) -> Flow<Value<'b>> {
        let second = self.element(&slice.elements, middle)?;
        self.reverse_elements(&slice.elements, middle)?;
        self.reverse_elements(&second, slice.len - middle)?;
        self.reverse_elements(&slice.elements, slice.len)
    }
}
