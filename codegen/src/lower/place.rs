//! Places: what a reference refers to, and what an assignment writes.

use std::{rc::Rc, sync::Arc};

use spirl_trace::{Adt, Type};

use super::{
    Flow, Lowerer,
    storage::{Shape, Storage},
    value::{Kind, Value},
};
use crate::{
    FaultKind,
    build::Val,
    ir::{self, Root},
};

#[derive(Clone)]
pub enum Referent<'b> {
    /// A value that will not change.
    Frozen(Value<'b>),
    /// Part of a local, and an `I32` index into the arrays around that part.
    Local(Rc<Storage<'b>>, Val<'b>),
    /// An `I64` byte offset, and what is there.
    Memory(Root, Val<'b>, Type),
}

#[derive(Clone)]
pub struct Place<'b> {
    /// Where it may be. There are several only after a reference has been chosen at run time.
    pub referents: Vec<Referent<'b>>,
    /// Which of several it is.
    pub tag: Option<Val<'b>>,
    /// Makes it a *sequence* of this many elements, an `I64`, of which the referents are the first. A
    /// reference to an array is always one, so that it needs no conversion to be a slice.
    pub len: Option<Val<'b>>,
}

/// The outermost layer of what a place holds.
pub enum Layer {
    /// With its number of fields.
    Record(Kind, usize),
    Enum(Arc<Adt>),
    Sequence,
    Ref,
    Leaf,
}

impl<'b> Place<'b> {
    pub fn of(target: Referent<'b>) -> Self {
        Self {
            referents: vec![target],
            tag: None,
            len: None,
        }
    }

    pub fn frozen(value: Value<'b>) -> Self {
        Self::of(Referent::Frozen(value))
    }
}

impl<'b> Lowerer<'b> {
    pub fn layer(&self, place: &Place<'b>) -> Layer {
        // An element of an empty array has no shape.
        let has_shape = |target: &&Referent<'b>| !matches!(target, Referent::Local(storage, _) if storage.is_empty());
        match place
            .referents
            .iter()
            .find(has_shape)
            .unwrap_or(&place.referents[0])
        {
            _ if place.len.is_some() => Layer::Sequence,
            Referent::Frozen(value) => match value {
                Value::Record(kind, fields) => Layer::Record(kind.clone(), fields.len()),
                Value::Enum(adt, ..) => Layer::Enum(adt.clone()),
                Value::Array(_) => Layer::Sequence,
                Value::Ref(_) => Layer::Ref,
                Value::Scalar(_) | Value::Raw(_) => Layer::Leaf,
            },
            Referent::Local(storage, _) => match self.shape(storage) {
                Shape::Record(kind, parts) => Layer::Record(kind, parts.len()),
                Shape::Enum(adt, ..) => Layer::Enum(adt),
                Shape::Array(..) => Layer::Sequence,
                Shape::Ref(_) => Layer::Ref,
                Shape::Empty | Shape::Scalar(..) | Shape::Raw(_) => Layer::Leaf,
            },
            Referent::Memory(_, _, Type::Adt(adt)) => {
                Layer::Record(Kind::Adt(adt.clone(), 0), adt.variants[0].fields.len())
            }
            Referent::Memory(_, _, Type::Array(..)) => Layer::Sequence,
            Referent::Memory(..) => Layer::Leaf,
        }
    }

    /// Runs `each` on the target that the place has at run time.
    pub fn with_target(
        &mut self,
        place: &Place<'b>,
        each: &dyn Fn(&mut Self, &Referent<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let (Some(tag), [rest @ .., last]) = (place.tag, &place.referents[..]) else {
            return each(self, &place.referents[0]);
        };
        let others = Place {
            referents: rest.to_vec(),
            tag: place.tag.filter(|_| rest.len() > 1),
            len: place.len,
        };
        self.branch(
            tag.eq(rest.len() as u64),
            |this| each(this, last),
            |this| this.with_target(&others, each),
        )
    }

    /// The length of a sequence that is read or written whole.
    fn fixed_len(&self, len: Val<'b>) -> Flow<usize> {
        let Some(len) = len.constant() else {
            return self.mismatch("an array");
        };
        self.limit_elements(len as usize).map(|()| len as usize)
    }

    pub fn read(&mut self, place: &Place<'b>) -> Flow<Value<'b>> {
        let len = place.len.map(|len| self.fixed_len(len)).transpose()?;
        self.with_target(place, &|this, target| match (target, len) {
            (Referent::Frozen(value), _) => Ok(value.clone()),
            (Referent::Local(storage, index), None) => this.load(storage, *index),
            (Referent::Local(storage, first), Some(len)) => Ok(Value::Array(
                (0..len as u64)
                    .map(|i| this.load(storage, *first + i))
                    .collect::<Flow<_>>()?,
            )),
            (Referent::Memory(root, offset, ty), None) => this.load_memory(*root, *offset, ty),
            (Referent::Memory(root, offset, ty), Some(len)) => {
                this.load_memory(*root, *offset, &Type::Array(Arc::new(ty.clone()), len))
            }
        })
    }

    pub fn write(&mut self, place: &Place<'b>, value: &Value<'b>) -> Flow<()> {
        let each = |this: &mut Self, target: &Referent<'b>| {
            match (target, place.len, value) {
                (Referent::Frozen(_), ..) => {
                    return this.refuse("a closure cannot be assigned to in device code");
                }
                (Referent::Local(storage, first), Some(_), Value::Array(elements)) => {
                    elements
                        .iter()
                        .zip(0u64..)
                        .try_for_each(|(element, i)| this.store(storage, *first + i, element))?;
                }
                (Referent::Local(storage, index), ..) => this.store(storage, *index, value)?,
                (Referent::Memory(root, offset, ty), Some(_), Value::Array(elements)) => {
                    this.store_memory(
                        *root,
                        *offset,
                        &Type::Array(Arc::new(ty.clone()), elements.len()),
                        value,
                    )?;
                }
                (Referent::Memory(root, offset, ty), ..) => {
                    this.store_memory(*root, *offset, ty, value)?
                }
            }
            Ok(Value::unit())
        };
        self.with_target(place, &each).map(drop)
    }

    pub fn reference(&mut self, place: Place<'b>) -> Flow<Value<'b>> {
        let place = if matches!(self.layer(&place), Layer::Sequence) {
            self.sequence(&place)?.0
        } else {
            place
        };
        Ok(Value::Ref(Rc::new(place)))
    }

    pub fn deref(&mut self, place: &Place<'b>) -> Flow<Place<'b>> {
        let value = if matches!(self.layer(place), Layer::Ref) {
            Some(self.read(place)?)
        } else {
            None
        };
        match value {
            Some(Value::Ref(referent)) => Ok(Rc::unwrap_or_clone(referent)),
            _ => self.mismatch("a reference"),
        }
    }

    /// Follows every layer of reference.
    pub fn peel(&mut self, mut place: Place<'b>) -> Flow<Place<'b>> {
        while matches!(self.layer(&place), Layer::Ref) {
            place = self.deref(&place)?;
        }
        let is_shapeless = |target: &_| matches!(target, Referent::Local(storage, _) if matches!(self.shape(storage), Shape::Empty));
        if place.len.is_none() && place.referents.iter().all(is_shapeless) {
            return self.panic("an element of an empty array was used");
        }
        Ok(place)
    }

    pub fn peel_value(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(value))?;
        self.read(&place)
    }

    /// Borrows or dereferences a place until it has as many layers of reference as `ty`, as method
    /// calls and coercions do.
    pub fn adjust(&mut self, place: Place<'b>, ty: &Type) -> Flow<Value<'b>> {
        let mut layers = vec![place];
        while let Some(place) = layers
            .last()
            .filter(|place| matches!(self.layer(place), Layer::Ref))
        {
            layers.push(self.deref(place)?);
        }
        match layers.len().checked_sub(ty.depth()) {
            Some(0) => self.reference(layers.swap_remove(0)),
            Some(after) => self.read(&layers[after - 1]),
            None => self.mismatch("a reference"),
        }
    }

    /// Dereferences a value as rustc does to assign it to `place`.
    pub fn coerce_like(&mut self, mut value: Value<'b>, place: &Place<'b>) -> Flow<Value<'b>> {
        if !matches!((&value, self.layer(place)), (Value::Ref(_), Layer::Ref)) {
            return Ok(value);
        }
        let mut depth = |mut place: Place<'b>| {
            let mut depth = 0;
            while matches!(self.layer(&place), Layer::Ref) {
                (place, depth) = (self.deref(&place)?, depth + 1);
            }
            Ok(depth)
        };
        let given = depth(Place::frozen(value.clone()))?;
        let wanted = if given > 1 {
            depth(place.clone())?
        } else {
            given
        };
        for _ in wanted..given {
            value = self
                .deref(&Place::frozen(value))
                .and_then(|referent| self.read(&referent))?;
        }
        Ok(value)
    }

    /// Applies the coercion, if any, that rustc applied to make `value` a `ty`.
    pub fn coerce(&mut self, value: Value<'b>, ty: &Type) -> Flow<Value<'b>> {
        match (&value, ty) {
            (Value::Ref(_), _) => self.adjust(Place::frozen(value), ty),
            (Value::Scalar(num), Type::Scalar(scalar)) if num.ty == *scalar => Ok(value),
            (Value::Scalar(_), _) | (_, Type::Scalar(_) | Type::Ref(..)) => {
                self.mismatch("a value of the declared type")
            }
            _ => Ok(value),
        }
    }

    fn project(
        &mut self,
        place: &Place<'b>,
        mut each: impl FnMut(&mut Self, &Referent<'b>) -> Flow<Referent<'b>>,
    ) -> Flow<Place<'b>> {
        let referents = place
            .referents
            .iter()
            .map(|target| each(self, target))
            .collect::<Flow<_>>()?;
        Ok(Place {
            referents,
            tag: place.tag,
            len: None,
        })
    }

    pub fn field(&mut self, place: &Place<'b>, position: usize) -> Flow<Place<'b>> {
        self.project(place, |this, target| match target {
            Referent::Local(storage, _) if storage.is_empty() => Ok(target.clone()),
            Referent::Frozen(Value::Record(_, fields)) => {
                Ok(Referent::Frozen(fields[position].clone()))
            }
            Referent::Local(storage, index)
                if let Shape::Record(_, parts) = this.shape(storage) =>
            {
                Ok(Referent::Local(parts[position].clone(), *index))
            }
            Referent::Memory(root, offset, Type::Adt(adt)) if !adt.is_enum => {
                let field = &adt.variants[0].fields[position];
                Ok(Referent::Memory(
                    *root,
                    *offset + field.offset as u64,
                    field.ty.clone(),
                ))
            }
            _ => this.mismatch("a struct"),
        })
    }

    pub fn named_field(&mut self, place: &Place<'b>, name: &str) -> Flow<Place<'b>> {
        let position = match self.layer(place) {
            Layer::Record(Kind::Adt(adt, variant), _) => adt.variants[variant]
                .fields
                .iter()
                .position(|field| field.name == name),
            Layer::Record(Kind::Tuple, len) => name.parse().ok().filter(|&position| position < len),
            _ => None,
        };
        let Some(position) = position else {
            return self.mismatch(&format!("a struct with a field `{name}`"));
        };
        self.field(place, position)
    }

    /// The index of the variant that an enum holds.
    pub fn tag(&mut self, place: &Place<'b>) -> Flow<Val<'b>> {
        let tag = self.with_target(place, &|this, target| match target {
            Referent::Local(storage, index) if storage.is_empty() => this.load(storage, *index),
            Referent::Frozen(Value::Enum(_, tag, _)) => Ok(Value::Raw(*tag)),
            Referent::Local(storage, index) if let Shape::Enum(_, var, _) = this.shape(storage) => {
                Ok(Value::Raw(this.b.get(var, *index)))
            }
            _ => this.mismatch("an enum"),
        })?;
        if let Value::Raw(tag) = tag {
            Ok(tag)
        } else {
            self.mismatch("an enum")
        }
    }

    /// The fields of one variant, unless the enum can never hold it.
    pub fn variant(&mut self, place: &Place<'b>, variant: usize) -> Option<Place<'b>> {
        let fields = |target: &Referent<'b>| match target {
            Referent::Frozen(Value::Enum(_, _, variants)) => {
                variants[variant].clone().map(Referent::Frozen)
            }
            Referent::Local(storage, index)
                if let Shape::Enum(_, _, parts) = self.shape(storage) =>
            {
                parts[variant]
                    .clone()
                    .map(|part| Referent::Local(part, *index))
            }
            _ => None,
        };
        let any = place.referents.iter().find_map(fields)?;
        let referents = place
            .referents
            .iter()
            .map(|target| fields(target).unwrap_or_else(|| any.clone()))
            .collect();
        Some(Place {
            referents,
            tag: place.tag,
            len: None,
        })
    }

    /// An array or a slice as a sequence, and its length.
    pub fn sequence(&mut self, place: &Place<'b>) -> Flow<(Place<'b>, Val<'b>)> {
        if let Some(len) = place.len {
            return Ok((place.clone(), len));
        }
        let mut count = 0;
        let first = self.project(place, |this, target| {
            let (storage, index) = match target {
                Referent::Frozen(Value::Array(elements)) => (this.spill(elements)?, this.b.u32(0)),
                Referent::Local(storage, _) if storage.is_empty() => return Ok(target.clone()),
                Referent::Local(storage, index) => (storage.clone(), *index),
                Referent::Memory(root, offset, Type::Array(element, len)) => {
                    count = *len as u64;
                    return Ok(Referent::Memory(*root, *offset, Type::clone(element)));
                }
                _ => return this.mismatch("an array or a slice"),
            };
            let Shape::Array(len, part) = this.shape(&storage) else {
                return this.mismatch("an array or a slice");
            };
            count = len.into();
            Ok(Referent::Local(part, index * count))
        })?;
        let len = self.b.u64(count);
        Ok((
            Place {
                len: Some(len),
                ..first
            },
            len,
        ))
    }

    /// An element of a sequence, unchecked.
    pub fn element(&mut self, sequence: &Place<'b>, index: Val<'b>) -> Flow<Place<'b>> {
        self.project(sequence, |this, target| match target {
            Referent::Local(storage, first) => Ok(Referent::Local(
                storage.clone(),
                *first + index.resize(ir::Type::I32),
            )),
            Referent::Memory(root, offset, ty) => Ok(Referent::Memory(
                *root,
                *offset + index * ty.bytes() as u64,
                ty.clone(),
            )),
            Referent::Frozen(_) => this.mismatch("an array or a slice"),
        })
    }

    /// Part of a sequence, unchecked.
    pub fn subsequence(
        &mut self,
        sequence: &Place<'b>,
        start: Val<'b>,
        len: Val<'b>,
    ) -> Flow<Place<'b>> {
        Ok(Place {
            len: Some(len),
            ..self.element(sequence, start)?
        })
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
            Value::Record(Kind::Adt(range, _), fields) if range.is_std => (range.name, fields),
            _ => return self.mismatch("a number or a range"),
        };
        let zero = self.b.u64(0);
        let bounds = fields
            .iter()
            .map(|field| self.val(field))
            .collect::<Flow<Vec<_>>>()?;
        let (start, end, fits) = match (range, &bounds[..]) {
            ("RangeFull", []) => (zero, len, self.b.bool(true)),
            ("RangeFrom", &[start]) => (start, len, self.b.bool(true)),
            ("RangeTo", &[end]) => (zero, end, end.ule(len)),
            ("RangeToInclusive", &[last]) => (zero, last + 1, last.ult(len)),
            ("Range", &[start, end]) => (start, end, end.ule(len)),
            ("RangeInclusive", &[start, last, exhausted]) => {
                (exhausted.select(last + 1, start), last + 1, last.ult(len))
            }
            _ => return self.mismatch("a number or a range"),
        };
        Ok(Selection {
            start,
            end: Some(end),
            fits: start.ule(end) & fits,
        })
    }

    /// The selected part of a sequence, unchecked.
    pub fn select(
        &mut self,
        sequence: &Place<'b>,
        Selection { start, end, .. }: Selection<'b>,
    ) -> Flow<Place<'b>> {
        Ok(Place {
            len: end.map(|end| end - start),
            ..self.element(sequence, start)?
        })
    }

    /// `place[index]`.
    pub fn index(&mut self, place: &Place<'b>, index: &Value<'b>) -> Flow<Place<'b>> {
        if let ([Referent::Frozen(Value::Array(elements))], Value::Scalar(index)) =
            (&place.referents[..], index)
            && let Some(element) = index
                .val
                .constant()
                .and_then(|index| elements.get(index as usize))
        {
            return Ok(Place::frozen(element.clone()));
        }
        let (sequence, len) = self.sequence(place)?;
        let selection = self.selection(len, index)?;
        let what = if selection.end.is_some() {
            "range out of bounds"
        } else {
            "index out of bounds"
        };
        // The check goes first, so that it narrows the range of the index for the arithmetic on it.
        self.check(selection.fits, FaultKind::OutOfBounds, what)?;
        self.select(&sequence, selection)
    }
}

/// An element, or with an end a run of them, and whether that lies inside its sequence.
#[derive(Clone, Copy)]
pub struct Selection<'b> {
    pub start: Val<'b>,
    pub end: Option<Val<'b>>,
    pub fits: Val<'b>,
}
