//! Mutable Rust values, as trees of IR variables.
//!
//! A storage takes its shape from what is written to it, so none needs a type, and it can hold what
//! exists only at compile time: the root of a reference, say. A later write may add a variant or a
//! root. If a loop has already read the narrower shape, that loop is lowered again.
//!
//! An array of structs is a struct of arrays. Each variable has an element for every index of the
//! arrays around it.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

use spirl_trace::{Adt, Scalar, Type};

use super::{
    Flow, Lowerer,
    place::{Place, Referent},
    value::{Kind, Value},
};
use crate::{
    CompileError,
    build::Val,
    ir::{self, Root, Var},
};

/// The most elements in a local array, those of nested arrays multiplied.
pub const MAX_ELEMENTS: usize = 1 << 16;

pub struct Storage<'b> {
    /// The product of the lengths of the arrays around it.
    count: u32,
    /// Whether it is a constant table, filled now and not by instructions.
    is_table: bool,
    created_at: u32,
    read_at: Cell<u32>,
    shape: RefCell<Shape<'b>>,
}

#[derive(Clone)]
pub enum Shape<'b> {
    Empty,
    Scalar(Scalar, Var),
    Raw(Var),
    Record(Kind, Rc<[Rc<Storage<'b>>]>),
    Array(u32, Rc<Storage<'b>>),
    Enum(Arc<Adt>, Var, Vec<Option<Rc<Storage<'b>>>>),
    Ref(RefShape<'b>),
}

#[derive(Clone)]
pub struct RefShape<'b> {
    /// Which of the stored it is.
    tag: Var,
    stored: Vec<StoredReferent<'b>>,
    /// A slice's length, and its value if that has always been one constant.
    len: Option<(Var, Option<u64>)>,
}

/// A [`Referent`], with its run-time part in a variable.
#[derive(Clone)]
enum StoredReferent<'b> {
    /// What cannot change may as well be copied.
    Copy(Rc<Storage<'b>>),
    Local(Rc<Storage<'b>>, Var),
    Memory(Root, Var, Type),
}

impl<'b> Storage<'b> {
    pub fn is_empty(&self) -> bool {
        matches!(*self.shape.borrow(), Shape::Empty)
    }

    fn child(&self, len: u32) -> Rc<Self> {
        let read_at = Cell::new(0);
        let shape = RefCell::new(Shape::Empty);
        Rc::new(Self {
            count: self.count * len,
            is_table: self.is_table,
            created_at: self.created_at,
            read_at,
            shape,
        })
    }
}

impl<'b> Lowerer<'b> {
    pub fn storage(&self) -> Rc<Storage<'b>> {
        let read_at = Cell::new(0);
        let shape = RefCell::new(Shape::Empty);
        Rc::new(Storage {
            count: 1,
            is_table: false,
            created_at: self.steps,
            read_at,
            shape,
        })
    }

    /// A new mutable place that holds `value`.
    pub fn cell(&mut self, value: &Value<'b>) -> Flow<Place<'b>> {
        let place = Place::of(Referent::Local(self.storage(), self.b.u32(0)));
        self.write(&place, value)?;
        Ok(place)
    }

    /// Puts an array that will not change where it can be indexed at run time.
    pub fn spill(&mut self, elements: &Rc<[Value<'b>]>) -> Flow<Rc<Storage<'b>>> {
        if let Some((_, table)) = self.tables.get(&elements.as_ptr()) {
            return Ok(table.clone());
        }
        let array = Value::Array(elements.clone());
        let mut storage = self.storage();
        let is_table = array.is_constant();
        Rc::get_mut(&mut storage)
            .into_iter()
            .for_each(|storage| storage.is_table = is_table);
        self.store(&storage, self.b.u32(0), &array)?;
        if is_table {
            self.tables
                .insert(elements.as_ptr(), (array, storage.clone()));
        }
        Ok(storage)
    }

    pub fn shape(&self, storage: &Storage<'b>) -> Shape<'b> {
        storage.read_at.set(self.steps);
        storage.shape.borrow().clone()
    }

    fn reshape(&mut self, storage: &Storage<'b>, shape: Shape<'b>) {
        let has_misread = |start: u32| storage.created_at < start && start <= storage.read_at.get();
        if let Some(mark) = self.loops.iter_mut().find(|mark| has_misread(mark.start)) {
            mark.is_stale = true;
        }
        *storage.shape.borrow_mut() = shape;
    }

    fn leaf(&self, storage: &Storage<'b>, ty: ir::Type) -> Var {
        let var = self.b.var(ty, storage.count);
        self.b.kernel_mut().vars[var.index()].table = storage
            .is_table
            .then(|| vec![0; storage.count.max(1) as usize]);
        var
    }

    fn set(&self, var: Var, index: Val<'b>, value: Val<'b>) {
        let entry = index.constant().zip(value.constant());
        if let Some((table, (index, bits))) = self.b.kernel_mut().vars[var.index()]
            .table
            .as_mut()
            .zip(entry)
        {
            return table[index as usize] = bits;
        }
        self.b.set(var, index, value);
    }

    fn first_shape(&mut self, storage: &Storage<'b>, value: &Value<'b>) -> Flow<Shape<'b>> {
        Ok(match value {
            Value::Scalar(num) => Shape::Scalar(num.ty, self.leaf(storage, num.val.ty())),
            Value::Raw(val) => Shape::Raw(self.leaf(storage, val.ty())),
            Value::Record(kind, fields) => Shape::Record(
                kind.clone(),
                fields.iter().map(|_| storage.child(1)).collect(),
            ),
            Value::Array(elements) => {
                self.limit_elements(storage.count as usize * elements.len())?;
                Shape::Array(elements.len() as u32, storage.child(elements.len() as u32))
            }
            Value::Enum(adt, _, variants) => Shape::Enum(
                adt.clone(),
                self.leaf(storage, ir::Type::I32),
                vec![None; variants.len()],
            ),
            Value::Ref(place) => {
                let len = place
                    .len
                    .map(|len| (self.leaf(storage, ir::Type::I64), len.constant()));
                Shape::Ref(RefShape {
                    tag: self.leaf(storage, ir::Type::I32),
                    stored: Vec::new(),
                    len,
                })
            }
        })
    }

    pub fn limit_elements(&self, count: usize) -> Flow<()> {
        if count > MAX_ELEMENTS {
            let message = format!(
                "a local array has {count} elements, and the limit is {MAX_ELEMENTS}; use a buffer"
            );
            return self.fail(CompileError::limit(message));
        }
        Ok(())
    }

    pub fn store(&mut self, storage: &Storage<'b>, index: Val<'b>, value: &Value<'b>) -> Flow<()> {
        self.step(1)?;
        if storage.is_empty() {
            let shape = self.first_shape(storage, value)?;
            self.reshape(storage, shape);
        }
        let shape = storage.shape.borrow().clone();
        match (shape, value) {
            (Shape::Scalar(ty, var), Value::Scalar(num)) if ty == num.ty => {
                self.set(var, index, num.val)
            }
            (Shape::Raw(var), Value::Raw(val)) => self.set(var, index, *val),
            (Shape::Record(held, _), Value::Record(kind, _)) if !kind.can_replace(&held) => {
                return self.refuse(
                    "device code has no function pointers; choose between the calls, not the \
                     functions",
                );
            }
            (Shape::Record(_, parts), Value::Record(_, fields)) if parts.len() == fields.len() => {
                parts
                    .iter()
                    .zip(fields.iter())
                    .try_for_each(|(part, field)| self.store(part, index, field))?;
            }
            (Shape::Array(len, part), Value::Array(elements)) if len as usize == elements.len() => {
                let first = index * u64::from(len);
                elements
                    .iter()
                    .zip(0u64..)
                    .try_for_each(|(element, i)| self.store(&part, first + i, element))?;
            }
            (Shape::Enum(adt, var, mut parts), Value::Enum(_, tag, variants))
                if parts.len() == variants.len() =>
            {
                self.set(var, index, *tag);
                for (position, variant) in variants.iter().enumerate() {
                    let Some(variant) = variant else { continue };
                    if parts[position].is_none() {
                        parts[position] = Some(storage.child(1));
                        self.reshape(storage, Shape::Enum(adt.clone(), var, parts.clone()));
                    }
                    parts[position]
                        .iter()
                        .try_for_each(|part| self.store(part, index, variant))?;
                }
            }
            (Shape::Ref(shape), Value::Ref(place))
                if shape.len.is_some() == place.len.is_some() =>
            {
                self.store_ref(storage, shape, index, place)?;
            }
            _ => return self.mismatch("values of one type"),
        }
        Ok(())
    }

    fn store_ref(
        &mut self,
        storage: &Storage<'b>,
        mut shape: RefShape<'b>,
        index: Val<'b>,
        place: &Place<'b>,
    ) -> Flow<()> {
        let before = (shape.stored.len(), shape.len);
        let mut tag = None;
        if let Some(((var, known), len)) = shape.len.as_mut().zip(place.len) {
            self.set(*var, index, len);
            *known = known.filter(|&known| len.constant() == Some(known));
        }
        for (referent, choice) in place.referents.iter().zip(0u64..) {
            let is_same = |kept: &StoredReferent<'b>| match (kept, referent) {
                (StoredReferent::Copy(_), Referent::Frozen(_)) => true,
                (StoredReferent::Local(known, _), Referent::Local(storage, _)) => {
                    Rc::ptr_eq(known, storage)
                }
                (StoredReferent::Memory(known, ..), Referent::Memory(root, ..)) => known == root,
                _ => false,
            };
            let position = shape.stored.iter().position(is_same).unwrap_or_else(|| {
                shape.stored.push(match referent {
                    Referent::Frozen(_) => StoredReferent::Copy(storage.child(1)),
                    Referent::Local(part, _) => {
                        StoredReferent::Local(part.clone(), self.leaf(storage, ir::Type::I32))
                    }
                    Referent::Memory(root, _, ty) => {
                        StoredReferent::Memory(*root, self.leaf(storage, ir::Type::I64), ty.clone())
                    }
                });
                shape.stored.len() - 1
            });
            // Two referents may share a stored one, so each but the first is written only if it is
            // the one.
            let is_chosen = place
                .tag
                .filter(|_| choice > 0)
                .map_or(self.b.bool(true), |tag| tag.eq(choice));
            self.when(is_chosen, |this| {
                match (&shape.stored[position], referent) {
                    (StoredReferent::Copy(copy), Referent::Frozen(value)) => {
                        this.store(copy, index, value)
                    }
                    (
                        StoredReferent::Local(_, var) | StoredReferent::Memory(_, var, _),
                        Referent::Local(_, at) | Referent::Memory(_, at, _),
                    ) => {
                        this.set(*var, index, *at);
                        Ok(())
                    }
                    _ => unreachable!("the stored referent was chosen to match"),
                }
            })?;
            let position = self.b.u32(position as u32);
            tag = Some(tag.map_or(position, |others| is_chosen.select(position, others)));
        }
        tag.into_iter()
            .for_each(|tag| self.set(shape.tag, index, tag));
        if before != (shape.stored.len(), shape.len) {
            self.reshape(storage, Shape::Ref(shape));
        }
        Ok(())
    }

    pub fn load(&mut self, storage: &Storage<'b>, index: Val<'b>) -> Flow<Value<'b>> {
        self.step(1)?;
        let get = |var| self.b.get(var, index);
        Ok(match self.shape(storage) {
            Shape::Empty => return self.panic("a value that was never written was read"),
            Shape::Scalar(ty, var) => Value::scalar(ty, get(var)),
            Shape::Raw(var) => Value::Raw(get(var)),
            Shape::Record(kind, parts) => Value::Record(
                kind,
                parts
                    .iter()
                    .map(|part| self.load(part, index))
                    .collect::<Flow<_>>()?,
            ),
            Shape::Array(len, part) => {
                let first = index * u64::from(len);
                Value::Array(
                    (0..len.into())
                        .map(|i: u64| self.load(&part, first + i))
                        .collect::<Flow<_>>()?,
                )
            }
            Shape::Enum(adt, tag, parts) => {
                let tag = get(tag);
                let variants = parts
                    .iter()
                    .map(|part| part.as_ref().map(|part| self.load(part, index)).transpose());
                Value::Enum(adt, tag, variants.collect::<Flow<_>>()?)
            }
            Shape::Ref(RefShape { tag, stored, len }) => {
                let len = len
                    .map(|(var, known)| known.map_or_else(|| get(var), |known| self.b.u64(known)));
                let tag = (stored.len() > 1).then(|| get(tag));
                let known = tag
                    .and_then(Val::constant)
                    .map(|tag| tag as usize)
                    .filter(|&tag| tag < stored.len());
                let referent = |kept: &StoredReferent<'b>| {
                    Ok(match kept {
                        StoredReferent::Copy(copy) => Referent::Frozen(self.load(copy, index)?),
                        StoredReferent::Local(part, var) => {
                            Referent::Local(part.clone(), self.b.get(*var, index))
                        }
                        StoredReferent::Memory(root, var, ty) => {
                            Referent::Memory(*root, self.b.get(*var, index), ty.clone())
                        }
                    })
                };
                let referents = known
                    .map_or(&stored[..], |tag| &stored[tag..=tag])
                    .iter()
                    .map(referent);
                Value::Ref(Rc::new(Place {
                    referents: referents.collect::<Flow<_>>()?,
                    tag: tag.filter(|_| known.is_none()),
                    len,
                }))
            }
        })
    }
}
