//! Values that come from the host as words: constants, `#[comptime]` values and parameters.
//!
//! `DeviceType::encode` writes one word for each scalar, in the order of the fields. A slice starts
//! with its length. An enum starts with the index of its variant, and has the fields of every
//! variant.

use std::{rc::Rc, sync::Arc};

use spirl_trace::{Adt, Scalar, Site, Type, tree};

use super::{
    Flow, Lowerer,
    place::Place,
    value::{Kind, Value, ir_type},
};
use crate::build::{Halves, Val};

/// Supplies the next word, as a scalar of the type that is asked for.
type Words<'a, 'b> = dyn FnMut(Scalar) -> Val<'b> + 'a;

impl<'b> Lowerer<'b> {
    /// Builds a value from the words of `DeviceType::encode`.
    pub fn decode(&mut self, ty: &Type, word: &mut Words<'_, 'b>) -> Flow<Value<'b>> {
        match ty {
            Type::Scalar(scalar) if scalar.is_wide() => {
                let low = word(Scalar::U64);
                let high = word(Scalar::U64);
                Ok(Value::scalar(*scalar, Halves { low, high }.whole()))
            }
            Type::Scalar(scalar) => Ok(Value::scalar(*scalar, word(*scalar))),
            Type::Array(element, len) => {
                Ok(Value::Array(self.decode_elements(element, *len, word)?))
            }
            Type::Vector(scalar, len) => {
                let scalars = self.decode_elements(&Type::Scalar(*scalar), *len, word)?;
                Ok(Value::vector(self.pack(&scalars)?))
            }
            Type::Slice(element) => {
                let Some(len) = word(Scalar::Usize).constant() else {
                    return self.broken("the length of a constant slice to be known");
                };
                Ok(Value::Array(self.decode_elements(
                    element,
                    len as usize,
                    word,
                )?))
            }
            Type::Ref(referent, _) => {
                let value = self.decode(&referent(), word)?;
                self.reference(Place::frozen(value))
            }
            Type::Adt(adt) if adt.is_enum => self.decode_enum(adt, word),
            Type::Adt(adt) => self.decode_variant(adt, 0, word),
            Type::Image(_) => self.refuse("an image in a parameter must be behind one reference"),
            Type::Matrix(..) | Type::Iterator => {
                self.refuse("a matrix or an iterator cannot come from the host")
            }
        }
    }

    fn decode_elements(
        &mut self,
        element: &Type,
        len: usize,
        word: &mut Words<'_, 'b>,
    ) -> Flow<Rc<[Value<'b>]>> {
        self.step(len)?;
        (0..len).map(|_| self.decode(element, word)).collect()
    }

    fn decode_variant(
        &mut self,
        adt: &Arc<Adt>,
        variant: usize,
        word: &mut Words<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let mut fields = Vec::new();
        for field in &adt.variants[variant].fields {
            fields.push(self.decode(&field.ty, word)?);
        }
        Ok(Value::Record(
            Kind::Adt(adt.clone(), variant),
            fields.into(),
        ))
    }

    fn decode_enum(&mut self, adt: &Arc<Adt>, word: &mut Words<'_, 'b>) -> Flow<Value<'b>> {
        let tag = word(Scalar::U32);
        let mut variants = Vec::new();
        for index in 0..adt.variants.len() {
            let record = self.decode_variant(adt, index, word)?;
            let may_hold = tag.constant().is_none_or(|tag| tag == index as u64);
            variants.push(may_hold.then_some(record));
        }
        Ok(Value::Enum(adt.clone(), tag, variants.into()))
    }

    /// Like [`Lowerer::decode`], from words that are known now.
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

    /// The value of a constant of the current function.
    pub fn constant(&mut self, site: tree::Site) -> Flow<Value<'b>> {
        let site = self.site(site);
        let (ty, words) = match site {
            Site::Constant { ty, words } => (ty, words),
            // The macro cannot tell a constructor from a constant.
            Site::Std { .. } => return Ok(Value::function(site)),
            _ => return self.broken("the site of a constant"),
        };
        if let Some(known) = self.constants.get(&std::ptr::from_ref(site)) {
            return Ok(known.clone());
        }
        let value = self.decode_constant(ty, &mut words.iter())?;
        // Anything else may depend on instructions, which are not in scope everywhere.
        if value.is_constant() {
            self.constants.insert(site, value.clone());
        }
        Ok(value)
    }
}
