//! Fills the sites that need no probe, since their syntax settles what they mean, and checks what
//! the macros assumed in order to say so. `macros/src/body/known.rs` has the rules.

use crate::{
    DeviceType, Scalar, Site, Tracer, Type, session,
    tree::{Assumed, Assumption, Bound, Settled, SiteSyntax},
};

fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(scalar) if scalar.is_int())
}

fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::Scalar(Scalar::F32 | Scalar::F64))
}

impl Assumed {
    fn holds_for(self, ty: &Type) -> bool {
        let has_elements = |test: fn(&Type) -> bool| match ty.peeled() {
            Type::Slice(element) | Type::Array(element, _) => test(&element),
            _ => false,
        };
        match self {
            Self::Integer => is_integer(ty),
            Self::Float => is_float(ty),
            Self::Integers => has_elements(is_integer),
            Self::Floats => has_elements(is_float),
            Self::Axes => matches!(ty, Type::Adt(adt) if {
                let is_axis = |name| ["x", "y", "z"].contains(&name);
                let mut axes = adt.all_fields().filter(|field| is_axis(field.name)).peekable();
                axes.peek().is_some() && axes.all(|field| is_integer(&field.ty))
            }),
        }
    }
}

/// The words of a literal of this type.
fn encode(value: Bound, ty: &Type) -> Option<Vec<u64>> {
    let Type::Scalar(scalar) = ty else {
        return None;
    };
    let mut encoded = Vec::new();
    let words = &mut encoded;
    match (value, scalar) {
        (Bound::Float { single, .. }, Scalar::F32) => f32::from_bits(single).encode(words),
        (Bound::Float { double, .. }, Scalar::F64) => f64::from_bits(double).encode(words),
        (Bound::Int(bits), Scalar::U8) => (bits as u8).encode(words),
        (Bound::Int(bits), Scalar::U16) => (bits as u16).encode(words),
        (Bound::Int(bits), Scalar::U32) => (bits as u32).encode(words),
        (Bound::Int(bits), Scalar::U64) => (bits as u64).encode(words),
        (Bound::Int(bits), Scalar::U128) => bits.encode(words),
        (Bound::Int(bits), Scalar::Usize) => (bits as usize).encode(words),
        (Bound::Int(bits), Scalar::I8) => (bits as i8).encode(words),
        (Bound::Int(bits), Scalar::I16) => (bits as i16).encode(words),
        (Bound::Int(bits), Scalar::I32) => (bits as i32).encode(words),
        (Bound::Int(bits), Scalar::I64) => (bits as i64).encode(words),
        (Bound::Int(bits), Scalar::I128) => (bits as i128).encode(words),
        (Bound::Int(bits), Scalar::Isize) => (bits as isize).encode(words),
        _ => return None,
    }
    Some(encoded)
}

impl Tracer {
    /// Fills the settled sites whose turn has come, as far as the one before `end`.
    pub(crate) fn fill_settled(&mut self, end: usize) {
        let sites = self.instance.function.sites;
        while let Some(written) = sites[..end].get(self.instance.sites.len())
            && let SiteSyntax::Settled(settled) = written.syntax
        {
            let Some(site) = self.meaning(settled) else {
                return session::broken(format!("{settled:?} does not fit its type"));
            };
            self.instance.sites.push(site);
        }
    }

    fn meaning(&self, settled: Settled) -> Option<Site> {
        Some(match settled {
            Settled::Builtin => Site::Builtin,
            Settled::Primitive => Site::Primitive,
            Settled::Literal { value, ty } => {
                let ty = self.ty(ty).clone();
                let words = encode(value, &ty)?;
                Site::Constant { ty, words }
            }
            Settled::Method { row, result } => {
                let row = spirl_stdlib::rows().nth(row)?;
                Site::listed(row.function, self.ty(result).clone())
            }
            Settled::Range { ty } => Site::Source(self.ty(ty).clone()),
        })
    }

    /// Refuses the function unless each type is what its spelling suggests.
    pub(crate) fn check_assumptions(&mut self) {
        for &Assumption { at, slot, assumed } in self.instance.function.assumptions {
            if !assumed.holds_for(self.ty(slot)) && self.move_to(at) {
                session::refuse(
                    "this is not the kind of number that its spelling suggests: rename what hides \
                     a primitive type such as `f32`, or a function such as `global_id`"
                        .into(),
                );
            }
        }
    }
}
