//! Places: what a reference refers to, and what an assignment writes.
//!
//! Vulkan's logical addressing has no pointers that can be stored or selected, so a reference is
//! resolved here. Its *root*, which is a buffer, an allocation or a local, is known at compile
//! time, and only the offset into that is a run-time value.
//!
//! `if c { &a[i] } else { &b[j] }` has two possible roots. Its place lists both [`Referent`]s, with
//! a tag that says which it is, and each access through it branches on the tag.

use std::{rc::Rc, sync::Arc};

use spirl_trace::{Adt, Type};

use super::{
    Flow, Lowerer,
    storage::{Shape, Storage},
    value::{Kind, Value},
};
use crate::{build::Val, ir::Root};

/// One thing that a place may be.
#[derive(Clone)]
pub enum Referent<'b> {
    /// A value that will not change.
    Frozen(Value<'b>),
    /// Part of a local, and an `I32` index into the arrays around that part.
    Local(Rc<Storage<'b>>, Val<'b>),
    /// An `I64` byte offset, and what is there.
    Memory(Root, Val<'b>, Type),
}

/// What Rust calls a place: something that can be read, borrowed, and perhaps written.
#[derive(Clone)]
pub struct Place<'b> {
    /// Where it may be. There are several only after a reference has been chosen at run time.
    pub referents: Vec<Referent<'b>>,
    /// Which of several it is.
    pub tag: Option<Val<'b>>,
    /// Makes it a *sequence* of this many elements, an `I64`, of which the referents are the first.
    /// A reference to an array is always one, so that it needs no conversion to be a slice.
    pub len: Option<Val<'b>>,
}

/// The outermost layer of what a place holds.
pub enum Layer {
    /// With its number of fields.
    Record(Kind, usize),
    Enum(Arc<Adt>),
    /// An array or a slice.
    Sequence,
    Ref,
    /// A scalar, a matrix, or a vector in memory.
    Leaf,
}

impl Referent<'_> {
    /// Whether nothing has been written to it, as to an element of an empty array.
    pub fn is_shapeless(&self) -> bool {
        matches!(self, Self::Local(storage, _) if storage.is_empty())
    }
}

impl<'b> Place<'b> {
    pub fn of(referent: Referent<'b>) -> Self {
        Self {
            referents: vec![referent],
            tag: None,
            len: None,
        }
    }

    /// A temporary that holds `value`, and is never written.
    pub fn frozen(value: Value<'b>) -> Self {
        Self::of(Referent::Frozen(value))
    }

    /// The sequence of `len` elements that starts here.
    pub fn with_len(self, len: Val<'b>) -> Self {
        Self {
            len: Some(len),
            ..self
        }
    }
}

fn array_of(element: &Type, len: usize) -> Type {
    Type::Array(Arc::new(element.clone()), len)
}

impl<'b> Lowerer<'b> {
    pub fn layer(&self, place: &Place<'b>) -> Layer {
        if place.len.is_some() {
            return Layer::Sequence;
        }
        let shaped = place.referents.iter().find(|it| !it.is_shapeless());
        match shaped.unwrap_or(&place.referents[0]) {
            Referent::Frozen(value) => match value {
                Value::Record(kind, fields) => Layer::Record(kind.clone(), fields.len()),
                Value::Enum(adt, ..) => Layer::Enum(adt.clone()),
                Value::Array(_) => Layer::Sequence,
                Value::Ref(_) => Layer::Ref,
                Value::Scalar(_) | Value::Raw(_) => Layer::Leaf,
            },
            Referent::Local(storage, _) => match self.shape(storage) {
                Shape::Record { kind, fields } => Layer::Record(kind, fields.len()),
                Shape::Enum { adt, .. } => Layer::Enum(adt),
                Shape::Array { .. } => Layer::Sequence,
                Shape::Ref(_) => Layer::Ref,
                Shape::Empty | Shape::Scalar { .. } | Shape::Raw(_) | Shape::Lanes(_) => {
                    Layer::Leaf
                }
            },
            Referent::Memory(_, _, Type::Adt(adt)) => {
                Layer::Record(Kind::Adt(adt.clone(), 0), adt.variants[0].fields.len())
            }
            Referent::Memory(_, _, Type::Array(..)) => Layer::Sequence,
            Referent::Memory(..) => Layer::Leaf,
        }
    }

    /// Runs `each` on the referent that the place has at run time, by a chain of branches.
    pub fn with_referent(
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
            |this| this.with_referent(&others, each),
        )
    }

    /// The length of a sequence that is read or written whole.
    fn fixed_len(&self, len: Val<'b>) -> Flow<usize> {
        let Some(len) = len.constant() else {
            return self.broken("a constant length for what is read whole");
        };
        self.limit_elements(len as usize)?;
        Ok(len as usize)
    }

    pub fn read(&mut self, place: &Place<'b>) -> Flow<Value<'b>> {
        let len = place.len.map(|len| self.fixed_len(len)).transpose()?;
        self.with_referent(place, &|this, referent| match (referent, len) {
            (Referent::Frozen(value), _) => Ok(value.clone()),
            (Referent::Local(storage, index), None) => this.load(storage, *index),
            (Referent::Local(storage, first), Some(len)) => {
                this.load_elements(storage, *first, len as u64)
            }
            (Referent::Memory(root, offset, ty), None) => this.load_memory(*root, *offset, ty),
            (Referent::Memory(root, offset, ty), Some(len)) => {
                this.load_memory(*root, *offset, &array_of(ty, len))
            }
        })
    }

    pub fn write(&mut self, place: &Place<'b>, value: &Value<'b>) -> Flow<()> {
        // The referents of a sequence are its first element, so an array is written one by one.
        let elements = match value {
            Value::Array(elements) if place.len.is_some() => Some(elements),
            _ => None,
        };
        self.with_referent(place, &|this, referent| {
            match (referent, elements) {
                (Referent::Frozen(_), _) => {
                    return this.refuse("a closure cannot be assigned to in device code");
                }
                (Referent::Local(storage, index), None) => this.store(storage, *index, value)?,
                (Referent::Local(storage, first), Some(elements)) => {
                    this.store_elements(storage, *first, elements)?;
                }
                (Referent::Memory(root, offset, ty), None) => {
                    this.store_memory(*root, *offset, ty, value)?;
                }
                (Referent::Memory(root, offset, ty), Some(elements)) => {
                    this.store_memory(*root, *offset, &array_of(ty, elements.len()), value)?;
                }
            }
            Ok(Value::unit())
        })?;
        Ok(())
    }

    /// `&place` or `&mut place`.
    pub fn reference(&mut self, mut place: Place<'b>) -> Flow<Value<'b>> {
        if matches!(self.layer(&place), Layer::Sequence) {
            (place, _) = self.sequence(&place)?;
        }
        Ok(Value::Ref(Rc::new(place)))
    }

    /// `*place`
    pub fn deref(&mut self, place: &Place<'b>) -> Flow<Place<'b>> {
        if !matches!(self.layer(place), Layer::Ref) {
            return self.mismatch("a reference");
        }
        let Value::Ref(referent) = self.read(place)? else {
            return self.broken("a reference to be read as one");
        };
        Ok(Rc::unwrap_or_clone(referent))
    }

    /// Follows every layer of reference.
    pub fn peel(&mut self, mut place: Place<'b>) -> Flow<Place<'b>> {
        while matches!(self.layer(&place), Layer::Ref) {
            place = self.deref(&place)?;
        }
        // Going through `shape` notes the read, in case a loop gives it a shape later.
        let is_shapeless = |referent: &Referent<'b>| match referent {
            Referent::Local(storage, _) => matches!(self.shape(storage), Shape::Empty),
            Referent::Frozen(_) | Referent::Memory(..) => false,
        };
        if place.len.is_none() && place.referents.iter().all(is_shapeless) {
            return self.panic("an element of an empty array was used");
        }
        Ok(place)
    }

    /// The value behind every layer of reference.
    pub fn peel_value(&mut self, value: Value<'b>) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(value))?;
        self.read(&place)
    }

    /// The place itself, and then what is behind each of its layers of reference.
    fn deref_chain(&mut self, place: Place<'b>) -> Flow<Vec<Place<'b>>> {
        let mut chain = vec![place];
        while let Some(last) = chain.last()
            && matches!(self.layer(last), Layer::Ref)
        {
            chain.push(self.deref(last)?);
        }
        Ok(chain)
    }

    /// Borrows or dereferences a place until it has as many layers of reference as `ty`, as method
    /// calls and coercions do.
    pub fn adjust(&mut self, place: Place<'b>, ty: &Type) -> Flow<Value<'b>> {
        let mut chain = self.deref_chain(place)?;
        let depth = chain.len() - 1;
        if let Type::Ref(_, is_mutable) = *ty
            && self.differs_from(&chain[depth], ty)
        {
            let target = self.star(chain.swap_remove(depth), is_mutable)?;
            let target = self.reference(target)?;
            return self.adjust(Place::frozen(target), ty);
        }
        match depth.checked_sub(ty.depth()) {
            Some(excess) => self.read(&chain[excess]),
            None if depth + 1 == ty.depth() => self.reference(chain.swap_remove(0)),
            None => self.mismatch("a reference"),
        }
    }

    /// Dereferences a value as rustc does to assign it to `place`.
    pub fn coerce_like(&mut self, mut value: Value<'b>, place: &Place<'b>) -> Flow<Value<'b>> {
        if !matches!((&value, self.layer(place)), (Value::Ref(_), Layer::Ref)) {
            return Ok(value);
        }
        let given = self.deref_chain(Place::frozen(value.clone()))?.len() - 1;
        if given == 1 {
            // It can be no shallower, and the place may never have been written.
            return Ok(value);
        }
        let wanted = self.deref_chain(place.clone())?.len() - 1;
        for _ in wanted..given {
            let referent = self.deref(&Place::frozen(value))?;
            value = self.read(&referent)?;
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
            _ => self.coerce_derefs(value, ty),
        }
    }

    /// The place of a part, given that part of each referent.
    pub fn project(
        &mut self,
        place: &Place<'b>,
        mut part: impl FnMut(&mut Self, &Referent<'b>) -> Flow<Referent<'b>>,
    ) -> Flow<Place<'b>> {
        let mut referents = Vec::new();
        for referent in &place.referents {
            referents.push(part(self, referent)?);
        }
        Ok(Place {
            referents,
            tag: place.tag,
            len: None,
        })
    }

    /// A field of a record, by its position.
    pub fn field(&mut self, place: &Place<'b>, position: usize) -> Flow<Place<'b>> {
        self.project(place, |this, referent| match referent {
            _ if referent.is_shapeless() => Ok(referent.clone()),
            Referent::Frozen(Value::Record(_, fields)) => {
                Ok(Referent::Frozen(fields[position].clone()))
            }
            Referent::Local(storage, index)
                if let Shape::Record { fields, .. } = this.shape(storage) =>
            {
                Ok(Referent::Local(fields[position].clone(), *index))
            }
            Referent::Memory(root, offset, Type::Adt(adt)) if !adt.is_enum => {
                let field = &adt.variants[0].fields[position];
                let start = *offset + field.offset as u64;
                Ok(Referent::Memory(*root, start, field.ty.clone()))
            }
            _ => this.mismatch("a struct"),
        })
    }

    /// `place.name`
    pub fn named_field(&mut self, place: &Place<'b>, name: &str) -> Flow<Place<'b>> {
        let position = match self.layer(place) {
            Layer::Record(Kind::Adt(adt, variant), _) => {
                let fields = &adt.variants[variant].fields;
                fields.iter().position(|field| field.name == name)
            }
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
        let tag = self.with_referent(place, &|this, referent| match referent {
            Referent::Local(storage, index) if storage.is_empty() => this.load(storage, *index),
            Referent::Frozen(Value::Enum(_, tag, _)) => Ok(Value::Raw(*tag)),
            Referent::Local(storage, index)
                if let Shape::Enum { tag, .. } = this.shape(storage) =>
            {
                Ok(Value::Raw(this.b.get(tag, *index)))
            }
            _ => this.mismatch("an enum"),
        })?;
        let Value::Raw(tag) = tag else {
            return self.broken("a tag to be a raw value");
        };
        Ok(tag)
    }

    /// The fields of one variant, unless the enum can never hold it.
    pub fn variant(&mut self, place: &Place<'b>, variant: usize) -> Option<Place<'b>> {
        let fields_of = |referent: &Referent<'b>| match referent {
            Referent::Frozen(Value::Enum(_, _, variants)) => {
                Some(Referent::Frozen(variants[variant].clone()?))
            }
            Referent::Local(storage, index)
                if let Shape::Enum { variants, .. } = self.shape(storage) =>
            {
                Some(Referent::Local(variants[variant].clone()?, *index))
            }
            _ => None,
        };
        // A referent that cannot hold the variant is never the one that is read, so any other can
        // stand in for it and keep the positions that the tag counts.
        let stand_in = place.referents.iter().find_map(fields_of)?;
        let or_stand_in = |referent| fields_of(referent).unwrap_or_else(|| stand_in.clone());
        Some(Place {
            referents: place.referents.iter().map(or_stand_in).collect(),
            tag: place.tag,
            len: None,
        })
    }
}
