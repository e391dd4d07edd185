//! The elements and the sub-slices of arrays and slices.
//!
//! Both are handled as a *sequence*: a [`Place`] with a length, whose referents are its first
//! element.

use spirl_trace::{Type, stdlib::StdType};

use super::{
    Flow, Lowerer,
    place::{Place, Referent},
    storage::Shape,
    value::{Kind, Value},
};
use crate::{FaultKind, build::Val, ir};

/// An element, or with an end a run of them, and whether that lies inside its sequence.
#[derive(Clone, Copy)]
pub struct Selection<'b> {
    pub start: Val<'b>,
    pub end: Option<Val<'b>>,
    pub fits: Val<'b>,
}

impl<'b> Selection<'b> {
    /// The elements `start..end`, given whether the end is inside the sequence.
    fn range(start: Val<'b>, end: Val<'b>, end_fits: Val<'b>) -> Self {
        Self {
            start,
            end: Some(end),
            fits: start.ule(end) & end_fits,
        }
    }
}

impl<'b> Lowerer<'b> {
    /// An array or a slice as a sequence, and its length.
    pub fn sequence(&mut self, place: &Place<'b>) -> Flow<(Place<'b>, Val<'b>)> {
        if let Some(len) = place.len {
            return Ok((place.clone(), len));
        }
        // It is an array, so all its referents have one length.
        let mut count = 0;
        let first = self.project(place, |this, referent| {
            let (storage, index) = match referent {
                _ if referent.is_shapeless() => return Ok(referent.clone()),
                Referent::Memory(root, offset, Type::Array(element, len)) => {
                    count = *len as u64;
                    return Ok(Referent::Memory(*root, *offset, Type::clone(element)));
                }
                Referent::Frozen(Value::Array(elements)) => (this.spill(elements)?, this.b.u32(0)),
                Referent::Local(storage, index) => (storage.clone(), *index),
                _ => return this.mismatch("an array or a slice"),
            };
            let Shape::Array { len, element } = this.shape(&storage) else {
                return this.mismatch("an array or a slice");
            };
            count = len.into();
            Ok(Referent::Local(element, index * count))
        })?;
        let len = self.b.u64(count);
        Ok((first.with_len(len), len))
    }

    /// An element of a sequence, unchecked.
    pub fn element(&mut self, sequence: &Place<'b>, index: Val<'b>) -> Flow<Place<'b>> {
        self.project(sequence, |this, referent| match referent {
            Referent::Local(storage, first) => {
                let index = *first + index.resize(ir::Type::I32);
                Ok(Referent::Local(storage.clone(), index))
            }
            Referent::Memory(root, first, ty) => {
                let offset = *first + index * ty.bytes() as u64;
                Ok(Referent::Memory(*root, offset, ty.clone()))
            }
            Referent::Frozen(_) => this.broken("a sequence to be in variables or in memory"),
        })
    }

    /// Part of a sequence, unchecked.
    pub fn subsequence(
        &mut self,
        sequence: &Place<'b>,
        start: Val<'b>,
        len: Val<'b>,
    ) -> Flow<Place<'b>> {
        Ok(self.element(sequence, start)?.with_len(len))
    }

    /// What an index or a range picks from `len` elements.
    pub fn selection(&mut self, len: Val<'b>, index: &Value<'b>) -> Flow<Selection<'b>> {
        let (range, fields) = match index {
            Value::Scalar(index) => {
                return Ok(Selection {
                    start: index.val,
                    end: None,
                    fits: index.val.ult(len),
                });
            }
            Value::Record(Kind::Adt(adt, _), fields) => (adt.std_type(), fields),
            _ => return self.broken("a number or a range as an index"),
        };
        let b = self.b;
        let zero = b.u64(0);
        let mut bounds = Vec::new();
        for field in fields.iter() {
            bounds.push(self.val(field)?);
        }
        Ok(match (range, &bounds[..]) {
            (Some(StdType::RangeFull), []) => Selection::range(zero, len, b.bool(true)),
            (Some(StdType::RangeFrom), &[start]) => Selection::range(start, len, b.bool(true)),
            (Some(StdType::RangeTo), &[end]) => Selection::range(zero, end, end.ule(len)),
            (Some(StdType::Range), &[start, end]) => Selection::range(start, end, end.ule(len)),
            (Some(StdType::RangeToInclusive), &[last]) => {
                Selection::range(zero, last + 1, last.ult(len))
            }
            (Some(StdType::RangeInclusive), &[start, last, exhausted]) => {
                let end = last + 1;
                Selection::range(exhausted.select(end, start), end, last.ult(len))
            }
            _ => return self.broken("a number or a range as an index"),
        })
    }

    /// The selected part of a sequence, unchecked.
    pub fn select(&mut self, sequence: &Place<'b>, selection: Selection<'b>) -> Flow<Place<'b>> {
        let Selection { start, end, .. } = selection;
        match end {
            Some(end) => self.subsequence(sequence, start, end - start),
            None => self.element(sequence, start),
        }
    }

    /// `place[index]`, with its bounds check.
    pub fn index(&mut self, place: &Place<'b>, index: &Value<'b>) -> Flow<Place<'b>> {
        // A known element of an array that is a value needs no variables.
        if let [Referent::Frozen(Value::Array(elements))] = &place.referents[..]
            && let Value::Scalar(index) = index
            && let Some(index) = index.val.constant()
            && let Some(element) = elements.get(index as usize)
        {
            return Ok(Place::frozen(element.clone()));
        }
        let (sequence, len) = self.sequence(place)?;
        let selection = self.selection(len, index)?;
        let message = match selection.end {
            Some(_) => "range out of bounds",
            None => "index out of bounds",
        };
        // The check goes first, so that it narrows the range of the index for the arithmetic on it.
        self.check(selection.fits, FaultKind::OutOfBounds, message)?;
        self.select(&sequence, selection)
    }
}
