//! Mutable Rust values, as trees of IR variables.
//!
//! A *storage* takes its *shape* from what is written to it, so none needs a type, and it can hold
//! what exists only at compile time: the root of a reference, say. A later write may add a variant
//! or a root:
//!
//! ```text
//! let mut row = &a;                  // the shape of `row` lists one root, `a`
//! loop { sum += row[0]; row = &b; }  // the read assumes that, and then the write adds `b`
//! ```
//!
//! The read was wrong for every trip but the first. So each storage notes when it was made and last
//! read, and a change of shape marks the outermost loop that began between the two as stale.
//! [`Lowerer::repeat`] then lowers that loop again, with the wider shape.
//!
//! An array of structs is a struct of arrays. Each variable has an element for every index of the
//! arrays around it.

use std::{
    any::TypeId,
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

use spirl_trace::{Adt, Scalar, Type};

use super::{
    Flow, Lowerer,
    lanes::Lanes,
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

/// `[x; N]` with more scalars than this is written by a loop. No device keeps so many in registers,
/// and drivers take quadratic time over a write for each.
const MOST_WRITTEN_OUT: usize = 1024;

/// The variables of one mutable value, or of one part of it.
pub struct Storage<'b> {
    /// The product of the lengths of the arrays around it.
    count: u32,
    /// Whether it is a constant table, filled now and not by instructions.
    is_table: bool,
    /// The step at which it was made.
    created_at: u32,
    /// The step at which its shape was last read.
    read_at: Cell<u32>,
    shape: RefCell<Shape<'b>>,
    /// For a vector, the view of its elements. There is only one, since a reference's root is told
    /// by its address.
    view: OnceCell<Rc<Storage<'b>>>,
}

/// What a storage holds. It follows [`Value`], with a variable for each leaf.
#[derive(Clone)]
pub enum Shape<'b> {
    /// Nothing has been written yet.
    Empty,
    Scalar {
        ty: Scalar,
        var: Var,
    },
    Raw(Var),
    Record {
        kind: Kind,
        fields: Rc<[Rc<Storage<'b>>]>,
    },
    /// All the elements share one storage, whose variables are `len` times as long.
    Array {
        len: u32,
        element: Rc<Storage<'b>>,
    },
    Enum {
        adt: Arc<Adt>,
        tag: Var,
        /// A record for each variant that has been written.
        variants: Vec<Option<Rc<Storage<'b>>>>,
    },
    Ref(RefShape<'b>),
    /// The elements of another storage's vectors.
    Lanes(Lanes<'b>),
}

/// The shape of a reference.
#[derive(Clone)]
pub struct RefShape<'b> {
    /// Which of the stored it is.
    tag: Var,
    /// One for each root that has been written.
    stored: Vec<StoredReferent<'b>>,
    len: Option<StoredLen>,
    /// The user's type that it refers to. A reference to another has come by a coercion.
    own_type: Option<TypeId>,
}

/// The length of a sequence that a stored reference refers to.
#[derive(Clone, Copy, PartialEq)]
struct StoredLen {
    var: Var,
    /// Its value, if that has always been one constant.
    constant: Option<u64>,
}

/// A [`Referent`], with its run-time part in a variable.
#[derive(Clone)]
enum StoredReferent<'b> {
    /// What cannot change may as well be copied.
    Copy(Rc<Storage<'b>>),
    Local {
        storage: Rc<Storage<'b>>,
        index: Var,
    },
    Memory {
        root: Root,
        offset: Var,
        ty: Type,
    },
}

impl<'b> StoredReferent<'b> {
    /// Whether it has the root of `referent`, and so can hold that.
    fn can_hold(&self, referent: &Referent<'b>) -> bool {
        match (self, referent) {
            (Self::Copy(_), Referent::Frozen(_)) => true,
            (Self::Local { storage, .. }, Referent::Local(other, _)) => Rc::ptr_eq(storage, other),
            (Self::Memory { root, .. }, Referent::Memory(other, ..)) => root == other,
            _ => false,
        }
    }
}

/// A constant array that is indexed at run time.
pub struct Table<'b> {
    /// Tables are found by the address of these, so they are kept, for it to stay their own.
    _elements: Rc<[Value<'b>]>,
    storage: Rc<Storage<'b>>,
}

impl Storage<'_> {
    fn new(created_at: u32) -> Self {
        Self {
            count: 1,
            is_table: false,
            created_at,
            read_at: Cell::new(0),
            shape: RefCell::new(Shape::Empty),
            view: OnceCell::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(*self.shape.borrow(), Shape::Empty)
    }

    /// The same variables, seen as arrays of `len`. Array `i` starts at index `i * len`.
    pub fn grouped(self: &Rc<Self>, len: u32) -> Rc<Self> {
        let element = self.clone();
        Rc::new(Self {
            shape: RefCell::new(Shape::Array { len, element }),
            ..Self::new(self.created_at)
        })
    }

    /// Whether it is in no array of several elements.
    pub fn is_single(&self) -> bool {
        self.count == 1
    }

    /// The storage of a part, of which each value here has `len`.
    fn child(&self, len: u32) -> Rc<Self> {
        Rc::new(Self {
            count: self.count * len,
            is_table: self.is_table,
            ..Self::new(self.created_at)
        })
    }
}

impl<'b> Lowerer<'b> {
    /// A new storage, with no shape yet.
    pub fn storage(&self) -> Rc<Storage<'b>> {
        Rc::new(Storage::new(self.steps))
    }

    /// A new mutable place that holds nothing yet.
    pub fn empty_cell(&self) -> Place<'b> {
        Place::of(Referent::Local(self.storage(), self.b.u32(0)))
    }

    /// A new mutable place that holds `value`.
    pub fn cell(&mut self, value: &Value<'b>) -> Flow<Place<'b>> {
        let place = self.empty_cell();
        self.write(&place, value)?;
        Ok(place)
    }

    /// Puts an array that will not change where it can be indexed at run time.
    pub fn spill(&mut self, elements: &Rc<[Value<'b>]>) -> Flow<Rc<Storage<'b>>> {
        if let Some(table) = self.tables.get(&elements.as_ptr()) {
            return Ok(table.storage.clone());
        }
        let array = Value::Array(elements.clone());
        let storage = Rc::new(Storage {
            is_table: array.is_constant(),
            ..Storage::new(self.steps)
        });
        self.store(&storage, self.b.u32(0), &array)?;
        if storage.is_table {
            let table = Table {
                _elements: elements.clone(),
                storage: storage.clone(),
            };
            self.tables.insert(elements.as_ptr(), table);
        }
        Ok(storage)
    }

    /// The view of the elements of a storage's vectors, each of which has `len`.
    pub fn view(&self, vectors: &Storage<'b>, scalar: Scalar, len: u64) -> Flow<Rc<Storage<'b>>> {
        let Shape::Record { fields: chunks, .. } = self.shape(vectors) else {
            return self.mismatch("a vector");
        };
        let view = vectors.view.get_or_init(|| {
            let view = vectors.child(1);
            *view.shape.borrow_mut() = Shape::Lanes(Lanes {
                chunks,
                scalar,
                len,
            });
            view
        });
        Ok(view.clone())
    }

    /// Reads a storage's shape, and notes that code now depends on it.
    pub fn shape(&self, storage: &Storage<'b>) -> Shape<'b> {
        storage.read_at.set(self.steps);
        storage.shape.borrow().clone()
    }

    /// Widens a storage's shape, and marks the outermost loop that has read the old one.
    fn reshape(&mut self, storage: &Storage<'b>, shape: Shape<'b>) {
        let has_misread = |start: u32| storage.created_at < start && start <= storage.read_at.get();
        if let Some(mark) = self.loops.iter_mut().find(|mark| has_misread(mark.start)) {
            mark.is_stale = true;
        }
        *storage.shape.borrow_mut() = shape;
    }

    /// A new variable for one leaf of a storage.
    fn leaf_var(&self, storage: &Storage<'b>, ty: ir::Type) -> Var {
        let var = self.b.var(ty, storage.count);
        if storage.is_table {
            let zeros = vec![0; storage.count.max(1) as usize];
            self.b.kernel_mut().vars[var.index()].table = Some(zeros);
        }
        var
    }

    /// Writes one element of a variable. That of a table is filled in now, with no instruction.
    fn set_leaf(&self, var: Var, index: Val<'b>, value: Val<'b>) {
        if let (Some(index), Some(bits)) = (index.constant(), value.constant())
            && let Some(table) = &mut self.b.kernel_mut().vars[var.index()].table
        {
            table[index as usize] = bits;
            return;
        }
        self.b.set(var, index, value);
    }

    /// The outermost layer of the shape that `value` needs.
    fn first_shape(&mut self, storage: &Storage<'b>, value: &Value<'b>) -> Flow<Shape<'b>> {
        Ok(match value {
            Value::Scalar(num) => Shape::Scalar {
                ty: num.ty,
                var: self.leaf_var(storage, num.val.ty()),
            },
            Value::Raw(val) => Shape::Raw(self.leaf_var(storage, val.ty())),
            Value::Record(kind, fields) => Shape::Record {
                kind: kind.clone(),
                fields: fields.iter().map(|_| storage.child(1)).collect(),
            },
            Value::Array(elements) => {
                self.limit_elements(storage.count as usize * elements.len())?;
                let len = elements.len() as u32;
                let element = storage.child(len);
                Shape::Array { len, element }
            }
            Value::Enum(adt, _, variants) => Shape::Enum {
                adt: adt.clone(),
                tag: self.leaf_var(storage, ir::Type::I32),
                variants: vec![None; variants.len()],
            },
            Value::Ref(place) => {
                let len = place.len.map(|len| StoredLen {
                    var: self.leaf_var(storage, ir::Type::I64),
                    constant: len.constant(),
                });
                Shape::Ref(RefShape {
                    tag: self.leaf_var(storage, ir::Type::I32),
                    stored: Vec::new(),
                    len,
                    own_type: self.own_type(place).map(|adt| adt.id),
                })
            }
        })
    }

    /// Refuses a local array that is too large.
    pub fn limit_elements(&self, count: usize) -> Flow<()> {
        if count > MAX_ELEMENTS {
            let message = format!(
                "a local array has {count} elements, and the limit is {MAX_ELEMENTS}; use a buffer"
            );
            return self.fail(CompileError::limit(message));
        }
        Ok(())
    }

    /// Writes a value at `index` of the arrays around a storage, and widens its shape to fit.
    pub fn store(&mut self, storage: &Storage<'b>, index: Val<'b>, value: &Value<'b>) -> Flow<()> {
        self.step(1)?;
        if storage.is_empty() {
            let shape = self.first_shape(storage, value)?;
            self.reshape(storage, shape);
        }
        // A write is right for any shape that is wide enough, so this does not count as a read.
        let shape = storage.shape.borrow().clone();
        match (shape, value) {
            (Shape::Scalar { ty, var }, Value::Scalar(num)) if ty == num.ty => {
                self.set_leaf(var, index, num.val);
            }
            (Shape::Lanes(lanes), Value::Scalar(num)) => self.store_lane(&lanes, index, num.val)?,
            (Shape::Raw(var), Value::Raw(val)) => self.set_leaf(var, index, *val),
            (Shape::Record { kind: held, .. }, Value::Record(kind, _))
                if !kind.can_replace(&held) =>
            {
                return self.refuse(
                    "device code has no function pointers; choose between the calls, not the \
                     functions",
                );
            }
            (
                Shape::Record {
                    kind: Kind::Adt(held, _),
                    ..
                },
                Value::Record(Kind::Adt(adt, _), _),
            ) if adt.is_derived() && held.id != adt.id => {
                return self.mismatch("values of one type");
            }
            (Shape::Record { fields, .. }, Value::Record(_, values))
                if fields.len() == values.len() =>
            {
                for (field, value) in fields.iter().zip(values.iter()) {
                    self.store(field, index, value)?;
                }
            }
            (Shape::Array { len, element }, Value::Array(values))
                if len as usize == values.len() =>
            {
                self.store_elements(&element, index * u64::from(len), values)?;
            }
            (
                Shape::Enum {
                    adt,
                    tag,
                    mut variants,
                },
                Value::Enum(_, new_tag, records),
            ) if variants.len() == records.len() => {
                self.set_leaf(tag, index, *new_tag);
                for (position, record) in records.iter().enumerate() {
                    let Some(record) = record else { continue };
                    let is_new = variants[position].is_none();
                    let variant = variants[position]
                        .get_or_insert_with(|| storage.child(1))
                        .clone();
                    if is_new {
                        let adt = adt.clone();
                        let variants = variants.clone();
                        self.reshape(storage, Shape::Enum { adt, tag, variants });
                    }
                    self.store(&variant, index, record)?;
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

    /// Writes values at consecutive indices.
    pub fn store_elements(
        &mut self,
        storage: &Storage<'b>,
        first: Val<'b>,
        values: &[Value<'b>],
    ) -> Flow<()> {
        if let [value, others @ ..] = values
            && !storage.is_table
            && !others.is_empty()
            && values.len() * value.leaves() > MOST_WRITTEN_OUT
            && others.iter().all(|other| other.is_clone_of(value))
        {
            // The first write gives the storage its shape, which the loop then leaves as it is.
            self.store(storage, first, value)?;
            let builder = self.b;
            let end = first + values.len() as u64;
            let mut stored = Ok(());
            builder.count(first + 1, end, 1, |at| {
                stored = self.store(storage, at, value)
            });
            return stored;
        }
        for (value, offset) in values.iter().zip(0u64..) {
            self.store(storage, first + offset, value)?;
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
        let mut has_grown = false;
        match (shape.own_type, self.own_type(place).map(|adt| adt.id)) {
            (Some(held), Some(new)) if held != new => {
                return self.mismatch("references to one type");
            }
            (None, Some(new)) => {
                shape.own_type = Some(new);
                has_grown = true;
            }
            _ => {}
        }
        if let (Some(stored), Some(len)) = (&mut shape.len, place.len) {
            self.set_leaf(stored.var, index, len);
            if stored.constant.is_some() && stored.constant != len.constant() {
                stored.constant = None;
                has_grown = true;
            }
        }

        // The place's tag counts its own referents, and the new tag counts those that are stored.
        let mut new_tag = None;
        for (referent, choice) in place.referents.iter().zip(0u64..) {
            self.check_outlives(referent, storage)?;
            let known = shape.stored.iter().position(|it| it.can_hold(referent));
            let position = known.unwrap_or(shape.stored.len());
            if known.is_none() {
                shape
                    .stored
                    .push(self.new_stored_referent(storage, referent));
                has_grown = true;
            }
            // Two referents may share a stored one, so each but the first is written only if it is
            // the one.
            let always = self.b.bool(true);
            let is_chosen = match place.tag {
                Some(tag) if choice > 0 => tag.eq(choice),
                _ => always,
            };
            self.when(is_chosen, |this| {
                this.store_referent(&shape.stored[position], index, referent)
            })?;
            let position = self.b.u32(position as u32);
            new_tag = Some(match new_tag {
                Some(earlier) => is_chosen.select(position, earlier),
                None => position,
            });
        }
        if let Some(tag) = new_tag {
            self.set_leaf(shape.tag, index, tag);
        }
        if has_grown {
            self.reshape(storage, Shape::Ref(shape));
        }
        Ok(())
    }

    /// In Rust, each call of `shared` gives memory of its own. A loop has one allocation for all
    /// its trips, which would show if a reference to that were kept from one trip to the next.
    fn check_outlives(&self, referent: &Referent<'b>, holder: &Storage<'b>) -> Flow<()> {
        if let Referent::Memory(root, ..) = referent
            && let Some(&loop_start) = self.reused_roots.get(root)
            && holder.created_at < loop_start
        {
            return self.refuse(
                "this keeps a reference to memory that `shared` gave inside a run-time loop, and \
                 the next trip uses that memory again: call `shared` before the loop",
            );
        }
        Ok(())
    }

    /// The variables for references with the root of `referent`, as a part of `holder`.
    fn new_stored_referent(
        &self,
        holder: &Storage<'b>,
        referent: &Referent<'b>,
    ) -> StoredReferent<'b> {
        match referent {
            Referent::Frozen(_) => StoredReferent::Copy(holder.child(1)),
            Referent::Local(storage, _) => StoredReferent::Local {
                storage: storage.clone(),
                index: self.leaf_var(holder, ir::Type::I32),
            },
            Referent::Memory(root, _, ty) => StoredReferent::Memory {
                root: *root,
                offset: self.leaf_var(holder, ir::Type::I64),
                ty: ty.clone(),
            },
        }
    }

    fn store_referent(
        &mut self,
        stored: &StoredReferent<'b>,
        index: Val<'b>,
        referent: &Referent<'b>,
    ) -> Flow<()> {
        match (stored, referent) {
            (StoredReferent::Copy(copy), Referent::Frozen(value)) => self.store(copy, index, value),
            (StoredReferent::Local { index: var, .. }, Referent::Local(_, at))
            | (StoredReferent::Memory { offset: var, .. }, Referent::Memory(_, at, _)) => {
                self.set_leaf(*var, index, *at);
                Ok(())
            }
            _ => self.broken("a stored referent of the same kind"),
        }
    }

    /// Reads the value at `index` of the arrays around a storage.
    pub fn load(&mut self, storage: &Storage<'b>, index: Val<'b>) -> Flow<Value<'b>> {
        self.step(1)?;
        let b = self.b;
        Ok(match self.shape(storage) {
            Shape::Empty => return self.panic("a value that was never written was read"),
            Shape::Scalar { ty, var } => Value::scalar(ty, b.get(var, index)),
            Shape::Raw(var) => Value::Raw(b.get(var, index)),
            Shape::Lanes(lanes) => self.load_lane(&lanes, index)?,
            Shape::Record { kind, fields } => {
                let values = fields.iter().map(|field| self.load(field, index));
                Value::Record(kind, values.collect::<Flow<_>>()?)
            }
            Shape::Array { len, element } => {
                self.load_elements(&element, index * u64::from(len), len.into())?
            }
            Shape::Enum { adt, tag, variants } => {
                let tag = b.get(tag, index);
                let mut records = Vec::new();
                for variant in variants {
                    records.push(variant.map(|it| self.load(&it, index)).transpose()?);
                }
                Value::Enum(adt, tag, records.into())
            }
            Shape::Ref(shape) => Value::Ref(Rc::new(self.load_ref(&shape, index)?)),
        })
    }

    /// Reads `len` values at consecutive indices, as an array.
    pub fn load_elements(
        &mut self,
        storage: &Storage<'b>,
        first: Val<'b>,
        len: u64,
    ) -> Flow<Value<'b>> {
        let values = (0..len).map(|offset| self.load(storage, first + offset));
        Ok(Value::Array(values.collect::<Flow<_>>()?))
    }

    fn load_ref(&mut self, shape: &RefShape<'b>, index: Val<'b>) -> Flow<Place<'b>> {
        let b = self.b;
        let len = shape.len.map(|len| match len.constant {
            Some(constant) => b.u64(constant),
            None => b.get(len.var, index),
        });
        let mut candidates = &shape.stored[..];
        let mut tag = (candidates.len() > 1).then(|| b.get(shape.tag, index));
        // The builder may know what was last written, and then there is no choice to make.
        if let Some(known) = tag.and_then(Val::constant)
            && let Some(only) = candidates.get(known as usize)
        {
            candidates = std::slice::from_ref(only);
            tag = None;
        }

        let mut referents = Vec::new();
        for candidate in candidates {
            referents.push(match candidate {
                StoredReferent::Copy(copy) => Referent::Frozen(self.load(copy, index)?),
                StoredReferent::Local {
                    storage,
                    index: var,
                } => Referent::Local(storage.clone(), b.get(*var, index)),
                StoredReferent::Memory { root, offset, ty } => {
                    Referent::Memory(*root, b.get(*offset, index), ty.clone())
                }
            });
        }
        Ok(Place {
            referents,
            tag,
            len,
        })
    }
}
