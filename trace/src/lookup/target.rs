//! Asks rustc about a method of std that is called through a user's `Deref`.
//!
//! The answers to the probe show that the search has got as far as the target. There it goes on as
//! it would from a variable of that type, so a user's trait may still come before std's method.
//! Whether the last answer was from `deref` or from `deref_mut` rules out some positions, and
//! repeats of the call on the target rule out the others.

use std::{any::TypeId, ops::Deref};

use spirl_stdlib::{Origin, Row, StdFn, Takes};

use super::{Borrowing, Candidate, Lookup, Raised};
use crate::{
    Type,
    callee::Operand,
    device_type::Builtin,
    witness::{Slot, Witness, never},
};

/// Stands for the target of a receiver that has no `Deref` of the user's.
pub enum Direct {}

impl<R: ?Sized> Witness<R> {
    /// The receiver, at the top of [`Peeled`].
    pub fn to_peel<'a>(self) -> Raised<'a, &'a &'a Slot<R>> {
        never()
    }
}

type Once<R> = <R as Deref>::Target;
type Twice<R> = Once<Once<R>>;

// The type at which the dereferences end, counting those of references.
ladder! { Peeled::peel:
    [R: Builtin + ?Sized] &&&&&Slot<R> => Slot<Direct> = Slot::NEW;
    [R: Deref<Target: Deref<Target: Deref<Target: Deref>>>]
        &&&&Slot<R> => Slot<Twice<Twice<R>>> = Slot::NEW;
    [R: Deref<Target: Deref<Target: Deref>>] &&&Slot<R> => Slot<Once<Twice<R>>> = Slot::NEW;
    [R: Deref<Target: Deref>] &&Slot<R> => Slot<Twice<R>> = Slot::NEW;
    [R: Deref] &Slot<R> => Slot<Once<R>> = Slot::NEW;
    [R: ?Sized] Slot<R> => Slot<Direct> = Slot::NEW;
}

/// What rustc has said about a call on the target.
#[derive(Clone, Copy)]
pub struct Target {
    id: TypeId,
    /// [`Candidate::Unknown`] says only that the source spells the target out as one of std's.
    candidate: Candidate,
    borrowing: Option<Borrowing>,
}

impl Lookup {
    /// Files findings under the type that they are about.
    pub(super) fn about(self, id: TypeId) -> Self {
        if id == TypeId::of::<Direct>() {
            return self;
        }
        let target = Target {
            id,
            candidate: self.candidate,
            borrowing: self.borrowing,
        };
        Self {
            target: Some(target),
            ..Self::plain(self.knowledge, Candidate::Unknown)
        }
    }
}

impl Target {
    /// Whether the call is sure to reach `row`. `reference` is what the last `deref` or `deref_mut`
    /// returns.
    pub(crate) fn reaches(&self, row: &Row, reference: &Operand) -> bool {
        let ty = &reference.ty;
        ty.depth() == 1
            && reference.referent() == self.id
            && self.applies(row, ty)
            && self.is_first(row, ty)
    }

    fn applies(&self, row: &Row, reference: &Type) -> bool {
        match self.candidate {
            Candidate::StdInherent => row.origin == Origin::Inherent,
            Candidate::TakenAsIs | Candidate::TakenBorrowed => row.origin != Origin::Inherent,
            // A slice's own `into_iter` is that of a reference, which is its first position.
            _ if matches!(row.function, StdFn::IntoIterator(_)) => {
                matches!(reference.peeled(), Type::Slice(_))
            }
            _ => row.origin == Origin::Inherent && !row.borrows_receiver() && !row.is_conditional,
        }
    }

    /// Whether every position before that of `row` is free.
    fn is_first(&self, row: &Row, reference: &Type) -> bool {
        let Some(borrowing) = self.borrowing.filter(|_| row.borrows_receiver()) else {
            return !row.borrows_receiver();
        };
        let owner = reference.peeled();
        // An array finds its slice's methods only after all three of its own positions.
        let unsizes = matches!(owner, Type::Array(..)) && matches!(row.function, StdFn::Slice(_));
        let passes_value = borrowing.is_borrowed || matches!(owner, Type::Slice(_));
        match (row.takes, reference.held()) {
            (Some(Takes::Unique), Takes::Unique) => !unsizes || borrowing.unique_reaches_mirror,
            (Some(Takes::Shared), Takes::Shared) => {
                passes_value && (!unsizes || borrowing.shared_reaches_mirror)
            }
            _ => false,
        }
    }
}
