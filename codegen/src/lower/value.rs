//! Rust values, as trees whose leaves are IR values.
//!
//! The shape of the tree is known now, and only its leaves may wait for run time. So `(x, Some(y))`
//! costs nothing to build or to take apart. An enum holds a record for each variant that it might
//! be, and a tag that says which it is.

use std::{rc::Rc, sync::Arc};

use spirl_trace::{Adt, DeviceType, Instance, Scalar, Site, Type, tree};

use super::{Flow, Lowerer, place::Place, stdlib::Adapter};
use crate::{
    build::{Val, WIDE},
    ir,
};

/// The indices of the variants of `Option`.
const NONE: usize = 0;
pub const SOME: usize = 1;

/// A scalar, with the Rust type that says how to read its bits.
#[derive(Clone, Copy)]
pub struct Num<'b> {
    pub ty: Scalar,
    pub val: Val<'b>,
}

/// What a record is.
#[derive(Clone)]
pub enum Kind {
    Tuple,
    /// A struct, or the fields of this variant of an enum.
    Adt(Arc<Adt>, usize),
    /// Its fields are raw chunks.
    Vector,
    /// Its fields are its captures.
    Closure(Rc<Closure>),
    /// A function that is used as a value. That of a `closure!` has one field, its captures, which
    /// it takes before its other arguments.
    Function(&'static Site),
    Iterator(Adapter),
}

/// What is known of a closure at compile time.
pub struct Closure {
    pub tree: &'static tree::Closure,
    /// The function that it is written in.
    pub instance: &'static Instance,
    /// One for each field of its record.
    pub captures: Vec<Capture>,
}

/// A variable that a closure captures.
pub struct Capture {
    pub binding: tree::Binding,
    /// Whether the closure may write to it.
    pub is_mutable: bool,
}

/// A Rust value.
#[derive(Clone)]
pub enum Value<'b> {
    Scalar(Num<'b>),
    /// A matrix, or a chunk of a vector.
    Raw(Val<'b>),
    /// Anything with fields.
    Record(Kind, Rc<[Value<'b>]>),
    Array(Rc<[Value<'b>]>),
    /// The index of the variant, and a record for each variant that it may be.
    Enum(Arc<Adt>, Val<'b>, Rc<[Option<Value<'b>>]>),
    Ref(Rc<Place<'b>>),
}

/// The type that holds a scalar in the IR, where integers have no sign, and `f16` and `bf16` are
/// integers.
pub fn ir_type(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::Bool => ir::Type::Bool,
        Scalar::F32 => ir::Type::F32,
        Scalar::F64 => ir::Type::F64,
        Scalar::U128 | Scalar::I128 => WIDE,
        _ if scalar.bytes() == 8 => ir::Type::I64,
        _ => ir::Type::raw(scalar.bytes()),
    }
}

fn is_same_function(first: &Site, second: &Site) -> bool {
    match (first, second) {
        (Site::Device(first), Site::Device(second)) => std::ptr::eq(*first, *second),
        (Site::Std { callee: first, .. }, Site::Std { callee: second, .. }) => first == second,
        _ => false,
    }
}

impl Kind {
    /// False for two functions or closures that differ, which only a function pointer can hold in
    /// turn.
    pub fn can_replace(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Closure(new), Self::Closure(old)) => std::ptr::eq(new.tree, old.tree),
            (Self::Function(new), Self::Function(old)) => is_same_function(new, old),
            (Self::Closure(_) | Self::Function(_), _) => false,
            _ => true,
        }
    }
}

impl<'b> Num<'b> {
    /// Another scalar of its type.
    pub fn holding(self, val: Val<'b>) -> Self {
        Self { val, ..self }
    }

    /// Like [`Num::holding`], as a value.
    pub fn with(self, val: Val<'b>) -> Value<'b> {
        Value::Scalar(self.holding(val))
    }
}

impl<'b> From<Num<'b>> for Value<'b> {
    fn from(num: Num<'b>) -> Self {
        Self::Scalar(num)
    }
}

impl<'b> Value<'b> {
    pub fn scalar(ty: Scalar, val: Val<'b>) -> Self {
        Self::Scalar(Num { ty, val })
    }

    pub fn bool(val: Val<'b>) -> Self {
        Self::scalar(Scalar::Bool, val)
    }

    pub fn usize(val: Val<'b>) -> Self {
        Self::scalar(Scalar::Usize, val.resize(ir::Type::I64))
    }

    pub fn tuple(fields: impl Into<Rc<[Self]>>) -> Self {
        Self::Record(Kind::Tuple, fields.into())
    }

    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn vector(chunks: Vec<Val<'b>>) -> Self {
        Self::Record(Kind::Vector, chunks.into_iter().map(Self::Raw).collect())
    }

    pub fn function(site: &'static Site) -> Self {
        Self::Record(Kind::Function(site), [].into())
    }

    /// An `Option` that is `Some` where `is_some` holds. It needs no payload if that is never.
    pub fn option(is_some: Val<'b>, payload: Option<Self>) -> Self {
        thread_local!(static OPTION: Type = Option::<()>::describe());
        let Type::Adt(adt) = OPTION.with(Type::clone) else {
            unreachable!("`Option` is an enum")
        };
        let record = |variant, fields: Vec<Self>| {
            Self::Record(Kind::Adt(adt.clone(), variant), fields.into())
        };
        let variants = [
            Some(record(NONE, Vec::new())),
            payload.map(|payload| record(SOME, vec![payload])),
        ];
        let tag = is_some.select(is_some.builder.u32(SOME as u32), NONE as u64);
        Self::Enum(adt, tag, variants.into())
    }

    /// Whether `test` holds for it or for anything inside it. References are not followed.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        if test(self) {
            return true;
        }
        match self {
            Self::Record(_, parts) | Self::Array(parts) => parts.iter().any(|part| part.any(test)),
            Self::Enum(_, _, variants) => variants.iter().flatten().any(|it| it.any(test)),
            Self::Scalar(_) | Self::Raw(_) | Self::Ref(_) => false,
        }
    }

    /// Whether it is a clone of `other`, as each element of `[x; N]` is. Equal values need not be.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a.ty == b.ty && a.val.id == b.val.id,
            (Self::Raw(a), Self::Raw(b)) => a.id == b.id,
            // Two functions have the same fields, which are none.
            (Self::Record(_, a), Self::Record(_, b)) => !a.is_empty() && Rc::ptr_eq(a, b),
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Enum(_, a_tag, a), Self::Enum(_, b_tag, b)) => {
                a_tag.id == b_tag.id && Rc::ptr_eq(a, b)
            }
            (Self::Ref(a), Self::Ref(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// About how many variables' elements it takes to store it.
    pub fn leaves(&self) -> usize {
        match self {
            Self::Record(_, fields) => fields.iter().map(Self::leaves).sum(),
            Self::Array(elements) => elements.len() * elements.first().map_or(0, Self::leaves),
            _ => 1,
        }
    }

    /// Whether all of it is known now, and it holds no reference.
    pub fn is_constant(&self) -> bool {
        !self.any(&|part| match part {
            Self::Scalar(Num { val, .. }) | Self::Raw(val) | Self::Enum(_, val, _) => {
                val.constant().is_none()
            }
            Self::Ref(_) => true,
            Self::Record(..) | Self::Array(_) => false,
        })
    }
}

impl<'b> Lowerer<'b> {
    pub fn some(&self, payload: Value<'b>) -> Value<'b> {
        Value::option(self.b.bool(true), Some(payload))
    }

    pub fn none(&self) -> Value<'b> {
        Value::option(self.b.bool(false), None)
    }

    /// The scalar in `value`, behind any references.
    pub fn num(&mut self, value: &Value<'b>) -> Flow<Num<'b>> {
        match self.peel_value(value.clone())? {
            Value::Scalar(num) => Ok(num),
            _ => self.mismatch("a number"),
        }
    }

    /// The scalar in `place`, behind any references.
    pub fn get_num(&mut self, place: &Place<'b>) -> Flow<Num<'b>> {
        let value = self.read(place)?;
        self.num(&value)
    }

    /// Like [`Lowerer::num`], without its Rust type.
    pub fn val(&mut self, value: &Value<'b>) -> Flow<Val<'b>> {
        Ok(self.num(value)?.val)
    }

    /// A struct, or one variant of an enum.
    pub fn construct(&self, adt: &Arc<Adt>, variant: usize, fields: Vec<Value<'b>>) -> Value<'b> {
        let record = Value::Record(Kind::Adt(adt.clone(), variant), fields.into());
        if !adt.is_enum {
            return record;
        }
        let variants =
            (0..adt.variants.len()).map(|index| (index == variant).then(|| record.clone()));
        Value::Enum(adt.clone(), self.b.u32(variant as u32), variants.collect())
    }
}
