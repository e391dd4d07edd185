//! What the macros use to check that a name means what its spelling suggests.

use std::marker::PhantomData;

use crate::{
    Tracer, Type, session,
    tree::{self, Mark},
    witness::{Slot, Witness},
};

/// A glob import of this makes any other macro with one of these names ambiguous, and so an error.
pub mod std_macros {
    pub use std::{
        assert, assert_eq, assert_ne, cfg, debug_assert, debug_assert_eq, debug_assert_ne, matches,
        panic, print, println, todo, unimplemented, unreachable,
    };
}

/// Like [`std_macros`], for derives.
pub mod std_derives {
    pub use std::{
        clone::Clone,
        cmp::{Ord, PartialEq, PartialOrd},
    };
}

/// Holds if `Self`, the function that `Type::clone` names, is `Clone::clone`.
#[diagnostic::on_unimplemented(
    message = "this type derives `Clone`, and has a `clone` of its own that hides it",
    label = "device code cannot tell which of the two a call means",
    note = "give the inherent method another name"
)]
pub trait DerivedClone<F> {}

#[diagnostic::do_not_recommend]
impl<F> DerivedClone<F> for F {}

/// See [`DerivedClone`].
pub fn derived_clone<F>(_: F, _: impl DerivedClone<F>) {}

/// The subject of the bound that keeps a guard out of every call's way. See
/// `macros/src/namesakes.rs`.
pub struct Guard<'a>(PhantomData<&'a ()>);

/// Nothing implements this. rustc names it when a guard clashes, so its name is the advice.
pub trait RenameThatFunctionOrMoveItToThisFile {}

/// Holds unless `CONDITION` does.
pub trait Unless<'a, const CONDITION: bool> {}

impl<T: ?Sized> Unless<'_, false> for T {}

/// Holds if `Self`, what a parameter's name means inside the body, has the parameter's type.
#[diagnostic::on_unimplemented(
    message = "an item in the body hides this parameter",
    label = "device code cannot tell which of the two the name means",
    note = "give the item, or the parameter, another name"
)]
pub trait Unhidden<F> {}

#[diagnostic::do_not_recommend]
impl<F> Unhidden<F> for F {}

/// See [`Unhidden`].
pub fn unhidden<F>(_: Slot<F>, _: &impl Unhidden<F>) {}

impl Tracer {
    /// Checks that a path which is spelled `name` is the variant of that name, and not an import of
    /// another. `matches` tests a value against the path.
    pub fn variant<T: ?Sized>(
        &mut self,
        mark: Mark,
        name: &str,
        slot: tree::Slot,
        witness: Witness<T>,
        matches: impl Fn(&T) -> bool,
    ) {
        // Every use of a variant instantiates this function, so the work is in one that is not
        // generic.
        let is_another = |index| (witness.variant)(index).is_some_and(|value| !matches(&value));
        self.check_variant(mark, name, slot, &is_another);
    }

    fn check_variant(
        &mut self,
        mark: Mark,
        name: &str,
        slot: tree::Slot,
        is_another: &dyn Fn(usize) -> bool,
    ) {
        let Type::Adt(adt) = self.ty(slot).peeled() else {
            return;
        };
        let Some(index) = adt.variants.iter().position(|variant| variant.name == name) else {
            return;
        };
        if self.move_to_mark(mark) && is_another(index) {
            session::refuse(format!(
                "`{name}` here is not `{0}::{name}`; device code must call a variant by its own \
                 name",
                adt.name
            ));
        }
    }
}
