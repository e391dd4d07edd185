//! Rust values, as trees whose leaves are IR values.

use std::{rc::Rc, sync::Arc};

use spirl_trace::{Adt, DeviceType, Instance, Scalar, Site, Type, tree};

use super::{Flow, Lowerer, place::Place, stdlib::Adapter};
use crate::{build::Val, ir};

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
    /// Its fields are its captures, of these bindings. True for one that it may write.
    Closure(&'static tree::Closure, &'static Instance, Rc<[(u32, bool)]>),
    Function(&'static Site),
    Iterator(Adapter),
}

#[derive(Clone)]
pub enum Value<'b> {
    Scalar(Num<'b>),
    /// A matrix, or a chunk of a vector.
    Raw(Val<'b>),
    Record(Kind, Rc<[Value<'b>]>),
    Array(Rc<[Value<'b>]>),
    /// The index of the variant, and a record for each variant that it may be.
    Enum(Arc<Adt>, Val<'b>, Rc<[Option<Value<'b>>]>),
    Ref(Rc<Place<'b>>),
}

pub fn ir_type(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::Bool => ir::Type::Bool,
        Scalar::F32 => ir::Type::F32,
        Scalar::F64 => ir::Type::F64,
        _ if scalar.bytes() == 8 => ir::Type::I64,
        _ => ir::Type::raw(scalar.bytes()),
    }
}

impl Kind {
    /// False for two functions or closures that differ, which only a function pointer can hold in
    /// turn.
    pub fn can_replace(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Closure(a, ..), Self::Closure(b, ..)) => std::ptr::eq(*a, *b),
            (Self::Function(Site::Device(a)), Self::Function(Site::Device(b))) => {
                std::ptr::eq(*a, *b)
            }
            (
                Self::Function(Site::Std { name: a, .. }),
                Self::Function(Site::Std { name: b, .. }),
            ) => a == b,
            (Self::Closure(..) | Self::Function(_), _) => false,
            _ => true,
        }
    }
}

impl<'b> Num<'b> {
    /// Another scalar of its type.
    pub fn with(self, val: Val<'b>) -> Value<'b> {
        Value::Scalar(Self { val, ..self })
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

    /// An `Option` that is `Some` where `is_some` holds.
    pub fn option(is_some: Val<'b>, payload: Option<Self>) -> Self {
        thread_local!(static OPTION: Type = Option::<()>::describe());
        let Type::Adt(adt) = OPTION.with(Type::clone) else {
            unreachable!("`Option` is an enum")
        };
        let record = |variant, fields: Vec<Self>| {
            Self::Record(Kind::Adt(adt.clone(), variant), fields.into())
        };
        let variants = [
            Some(record(0, Vec::new())),
            payload.map(|payload| record(1, vec![payload])),
        ];
        Self::Enum(
            adt,
            is_some.select(is_some.builder.u32(1), 0),
            variants.into(),
        )
    }

    /// Whether `test` holds for it or for anything inside it. References are not followed.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Record(_, parts) | Self::Array(parts) => {
                    parts.iter().any(|part| part.any(test))
                }
                Self::Enum(_, _, variants) => {
                    variants.iter().flatten().any(|variant| variant.any(test))
                }
                Self::Scalar(_) | Self::Raw(_) | Self::Ref(_) => false,
            }
    }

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

    /// Builds a value from the words of `DeviceType::encode`, which `word` supplies as scalars of
    /// the type asked for.
    pub fn decode(
        &mut self,
        ty: &Type,
        word: &mut dyn FnMut(Scalar) -> Val<'b>,
    ) -> Flow<Value<'b>> {
        let mut elements = |this: &mut Self, element: &Type, len: usize| {
            this.step(len)?;
            (0..len)
                .map(|_| this.decode(element, word))
                .collect::<Flow<Rc<[_]>>>()
        };
        Ok(match ty {
            Type::Scalar(scalar) => Value::scalar(*scalar, word(*scalar)),
            Type::Array(element, len) => Value::Array(elements(self, element, *len)?),
            Type::Vector(scalar, len) => {
                let scalars = elements(self, &Type::Scalar(*scalar), *len)?;
                Value::Record(
                    Kind::Vector,
                    self.pack(&scalars)?.into_iter().map(Value::Raw).collect(),
                )
            }
            Type::Slice(element) => {
                let Some(len) = word(Scalar::Usize).constant() else {
                    return self.mismatch("a constant slice");
                };
                return self.decode(&Type::Array(element.clone(), len as usize), word);
            }
            Type::Ref(referent, _) => {
                let value = self.decode(&referent(), word)?;
                self.reference(Place::frozen(value))?
            }
            Type::Adt(adt) => {
                let tag = adt.is_enum.then(|| word(Scalar::U32));
                let mut variants = Vec::new();
                for (index, variant) in adt.variants.iter().enumerate() {
                    let fields = variant
                        .fields
                        .iter()
                        .map(|field| self.decode(&field.ty, word))
                        .collect::<Flow<_>>()?;
                    let record = Value::Record(Kind::Adt(adt.clone(), index), fields);
                    let Some(tag) = tag else { return Ok(record) };
                    variants.push(
                        tag.constant()
                            .is_none_or(|tag| tag == index as u64)
                            .then_some(record),
                    );
                }
                Value::Enum(adt.clone(), tag.unwrap_or(self.b.u32(0)), variants.into())
            }
            Type::Image(_) => {
                return self
                    .refuse("an image must be a parameter of its own, behind one reference");
            }
            Type::Matrix(..) | Type::Iterator => {
                return self.refuse("a matrix or an iterator cannot come from the host");
            }
        })
    }

    pub fn decode_constant(
        &mut self,
        ty: &Type,
        words: &mut dyn Iterator<Item = &u64>,
    ) -> Flow<Value<'b>> {
        let b = self.b;
        self.decode(ty, &mut |scalar| {
            b.constant(ir_type(scalar), words.next().copied().unwrap_or(0))
        })
    }

    pub fn constant(&mut self, site: u32) -> Flow<Value<'b>> {
        let site = self.site(site);
        let Site::Constant(ty, words) = site else {
            return self.mismatch("a constant");
        };
        if let Some(known) = self.constants.get(&std::ptr::from_ref(site)) {
            return Ok(known.clone());
        }
        let value = self.decode_constant(ty, &mut words.iter())?;
        if value.is_constant() {
            self.constants.insert(site, value.clone());
        }
        Ok(value)
    }
}
