//! A capitalised name as the argument of `map` or its like.
//!
//! In `ids.map(Id)` it is a tuple struct's constructor, but a user's own `map` may take a unit
//! struct or a variant with no fields. The macro cannot tell which, so rustc chooses between the two
//! functions named `fill_site` here.

use std::any::type_name;

use crate::{
    Adt, DeviceType, Site, StdCallee, Tracer, Type, paths, session, tree,
    witness::{Callable, Slot},
};

/// The value of such a name.
pub struct Capitalised<T>(pub Slot<T>, pub T);

impl<T: DeviceType> Capitalised<T> {
    /// Hides [`Constructor::fill_site`].
    pub fn fill_site(self, tracer: &mut Tracer, site: tree::Site) {
        if tracer.announce(site) {
            tracer.constant(&self.1);
        }
    }
}

/// What is found on a name whose value is of no device type.
pub trait Constructor<F>: Sized {
    /// Records the variant that it constructs, or refuses any other function.
    fn fill_site<Fields>(self, tracer: &mut Tracer, site: tree::Site)
    where
        F: Callable<Fields>,
    {
        if !tracer.announce(site) {
            return;
        }
        let output = F::Output::describe();
        if let Type::Adt(adt) = &output
            && let Some(variant) = variant(adt, type_name::<F::Output>(), type_name::<F>())
        {
            let callee = StdCallee::Constructor(variant);
            tracer.instance.sites.push(Site::Std { callee, output });
        } else {
            session::refuse(
                "device code takes a capitalised function for a constructor, and this is not one: \
                 rename it, or pass a closure that calls it"
                    .into(),
            );
        }
    }
}

impl<F> Constructor<F> for Capitalised<F> {}

/// The variant of the type `owner` whose constructor has the path `function`.
fn variant(adt: &Adt, owner: &str, function: &str) -> Option<usize> {
    let function = paths::without_generics(function);
    let function = function.trim_end_matches("::{{constructor}}");
    let rest = function.strip_prefix(&paths::without_generics(owner))?;
    let name = if adt.is_enum {
        rest.strip_prefix("::")?
    } else {
        rest
    };
    // A function may have the path of a struct with named fields.
    adt.variants.iter().position(|variant| {
        variant.name == name
            && variant
                .fields
                .first()
                .is_some_and(|field| field.name == "0")
    })
}
