//! The values that std makes from a type alone: `Default::default()`, zeros, and the
//! variants of a bare enum.

use spirl_trace::{Type, stdlib::StdType};

use crate::{
    build::Val,
    lower::{
        Flow, Lowerer,
        place::Place,
        value::{Value, ir_type},
    },
};

/// Whether the value whose words are all zero is the one whose bytes are. That holds unless the
/// type has a reference in it, or an enum, whose first variant may have any discriminant.
fn is_numbers(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => true,
        Type::Array(element, _) => is_numbers(element),
        Type::Adt(adt) => {
            let first = &adt.variants[0];
            let is_bare = adt.variants.iter().all(|variant| variant.fields.is_empty());
            let has_zero_tag = !adt.is_enum || (is_bare && first.discriminant == 0);
            has_zero_tag && first.fields.iter().all(|field| is_numbers(&field.ty))
        }
        _ => false,
    }
}

impl<'b> Lowerer<'b> {
    /// The variant with the index `tag`, of an enum whose variants have no fields.
    pub(super) fn bare_variant(&mut self, ty: &Type, tag: Val<'b>) -> Flow<Value<'b>> {
        self.decode(ty, &mut |_| tag)
    }

    /// `Zeroable::zeroed` and `mem::zeroed`.
    pub(super) fn zeroed(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if !is_numbers(ty) {
            return self.refuse(
                "`zeroed` works on numbers, and on arrays and structs of them; write the value out",
            );
        }
        self.decode_constant(ty, &mut [].iter())
    }

    /// `Default::default()`. The tracer has evaluated it for any call that names its function.
    pub(super) fn default_value(&mut self, ty: &Type) -> Flow<Value<'b>> {
        if let Some(words) = self.frame().instance.default_of(ty) {
            return self.decode_constant(ty, &mut words.iter());
        }
        match ty {
            Type::Scalar(scalar) => {
                Ok(Value::scalar(*scalar, self.b.constant(ir_type(*scalar), 0)))
            }
            Type::Adt(adt) if adt.std_type() == Some(StdType::Option) => Ok(self.none()),
            // The only references that have a default are those to slices.
            Type::Ref(..) => self.empty_slice(),
            _ => self.refuse(
                "the default of this type is not known here; write `Default::default()` yourself, \
                 as in `unwrap_or(Default::default())`",
            ),
        }
    }

    /// `&[]`
    pub(super) fn empty_slice(&mut self) -> Flow<Value<'b>> {
        self.reference(Place::frozen(Value::Array([].into())))
    }

    /// `mem::take`.
    pub(super) fn take_value(&mut self, place: &Place<'b>, ty: &Type) -> Flow<Value<'b>> {
        let old = self.read(place)?;
        let new = match &old {
            // An empty part of the same slice gives the reference no second root.
            Value::Ref(slice) => self.reference(Place::clone(slice).with_len(self.b.u64(0)))?,
            _ => self.default_value(ty)?,
        };
        self.write(place, &new)?;
        Ok(old)
    }
}
