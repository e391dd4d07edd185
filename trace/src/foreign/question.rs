//! Asks rustc whether `x.m()` reaches a method that a `foreign!` has bound.
//!
//! As in `lookup.rs`, it does if that method applies and nothing stands before it in rustc's
//! search.
//!
//! 1. The bindings' struct implements [`Owns`] for each inherent method and [`Bounds`] for each
//!    method of a trait. An [`Ask`] finds which of those the source knows to hold for the type
//!    behind the receiver's references, its *owner*.
//! 2. The call is repeated in dead code, on the receiver and on a `&` of the owner, with a mirror
//!    behind the positions of every reference.
//! 3. It is repeated on the owner inside a future, whose size shows whether it borrows.
//!
//! Where no bound method applies, the repeats are made on [`Unbound`], so that they compile.

use std::marker::PhantomData;

use super::Syntax;
use crate::{
    Type,
    lookup::{BALLAST, Flag},
    witness::{Slot, never},
};

/// Holds where `T` has a bound inherent method of this name.
pub trait Owns<T, const NAME: u64> {}

/// Holds where `T` has a trait with a bound method of this name. `RANK` tells apart the traits that
/// share the name.
pub trait Bounds<T, const NAME: u64, const RANK: usize> {
    /// A [`ByTrait`].
    type Evidence;
}

/// Which bound method applies, as a type.
pub trait Evidence {
    /// How that method is called.
    const SYNTAX: Option<Syntax>;
}

/// An inherent method applies.
pub struct Inherent;

/// The method of the trait with this key applies.
pub struct ByTrait<const KEY: u64>;

/// No bound method applies. It is also a type that has no methods.
pub struct Unbound;

impl Evidence for Inherent {
    const SYNTAX: Option<Syntax> = Some(Syntax::Inherent);
}

impl<const KEY: u64> Evidence for ByTrait<KEY> {
    const SYNTAX: Option<Syntax> = Some(Syntax::Trait(KEY));
}

impl Evidence for Unbound {
    const SYNTAX: Option<Syntax> = None;
}

/// `(&&&&slot).owner()` finds the first of these impls that applies.
pub trait Owned {
    /// The type behind a `&`, a `&mut` or a `&&`.
    type Owner: ?Sized;

    /// Its slot.
    fn owner(&self) -> Slot<Self::Owner> {
        Slot::NEW
    }
}

impl<T: ?Sized> Owned for &&&Slot<&&T> {
    type Owner = T;
}

impl<T: ?Sized> Owned for &&Slot<&T> {
    type Owner = T;
}

impl<T: ?Sized> Owned for &Slot<&mut T> {
    type Owner = T;
}

impl<T: ?Sized> Owned for Slot<T> {
    type Owner = T;
}

/// A method call on a receiver of type `R`, whose owner is `T`.
pub struct Ask<Tag, R: ?Sized, T: ?Sized, const NAME: u64>(pub Slot<Tag>, pub Slot<R>, pub Slot<T>);

/// `(&&&&&ask).plan()` finds the first of these impls that applies.
pub trait Asked {
    /// A [`Plan`].
    type Plan;

    /// Only dead code calls it.
    fn plan(&self) -> Self::Plan {
        never()
    }
}

impl<Tag: Owns<T, K>, R, T, const K: u64> Asked for &&&&Ask<Tag, R, T, K> {
    type Plan = Plan<Inherent, R, T>;
}

impl<Tag: Bounds<T, K, 0>, R, T, const K: u64> Asked for &&&Ask<Tag, R, T, K> {
    type Plan = Plan<Tag::Evidence, R, T>;
}

impl<Tag: Bounds<T, K, 1>, R, T, const K: u64> Asked for &&Ask<Tag, R, T, K> {
    type Plan = Plan<Tag::Evidence, R, T>;
}

impl<Tag: Bounds<T, K, 2>, R, T, const K: u64> Asked for &Ask<Tag, R, T, K> {
    type Plan = Plan<Tag::Evidence, R, T>;
}

impl<Tag, R: ?Sized, T: ?Sized, const K: u64> Asked for Ask<Tag, R, T, K> {
    type Plan = Plan<Unbound, &'static Unbound, &'static Unbound>;
}

/// Which bound method applies, and the types to repeat the call on.
pub struct Plan<E, R, T> {
    evidence: PhantomData<E>,
    /// The receiver.
    pub whole: Slot<R>,
    /// The owner.
    pub value: Slot<T>,
}

impl<E, R, T> Plan<E, R, T> {
    /// A `&` of the owner.
    pub fn shared<'a>(&self) -> Slot<&'a T> {
        Slot::NEW
    }

    /// Gathers the types of the three repeats.
    pub fn found<F, const WHOLE: bool, const SHARED: bool>(
        &self,
        _future: F,
        _whole: Flag<WHOLE>,
        _shared: Flag<SHARED>,
    ) -> Findings<E, F, WHOLE, SHARED> {
        Findings::NEW
    }
}

/// All that rustc has said about a call, as a type.
pub struct Findings<E, F, const WHOLE: bool, const SHARED: bool>(PhantomData<(E, F)>);

impl<E, F, const WHOLE: bool, const SHARED: bool> Findings<E, F, WHOLE, SHARED> {
    /// The value.
    pub const NEW: Self = Self(PhantomData);
}

impl<E: Evidence, F, const WHOLE: bool, const SHARED: bool> Findings<E, F, WHOLE, SHARED> {
    /// The bound method that applies, if one does.
    pub fn applying(self) -> Option<Applying> {
        Some(Applying {
            syntax: E::SYNTAX?,
            passes_receiver: WHOLE,
            passes_value: size_of::<F>() >= BALLAST.len(),
            passes_shared: SHARED,
        })
    }
}

/// A bound method that applies to a call, and which positions of rustc's search are free.
#[derive(Clone, Copy)]
pub struct Applying {
    pub(crate) syntax: Syntax,
    /// No method takes the receiver, which is a reference, or a borrow of that.
    passes_receiver: bool,
    /// No method takes the owner by value.
    passes_value: bool,
    /// No method takes a `&` of the owner.
    passes_shared: bool,
}

/// Whether each layer of reference is `&mut`, from the outermost in.
fn layers(ty: &Type) -> Vec<bool> {
    match ty {
        Type::Ref(referent, is_mutable) => [vec![*is_mutable], layers(&referent())].concat(),
        _ => Vec::new(),
    }
}

impl Applying {
    /// Whether nothing stands before a method whose first parameter is `this`.
    pub(crate) fn is_first(&self, receiver: &Type, this: &Type) -> bool {
        const SHARED: bool = false;
        const UNIQUE: bool = true;
        match (&layers(receiver)[..], &layers(this)[..]) {
            ([], []) | ([SHARED], [SHARED]) | ([UNIQUE], [UNIQUE]) => true,
            ([], [SHARED]) => self.passes_value,
            ([], [UNIQUE]) => self.passes_value && self.passes_shared,
            ([_], []) | ([SHARED, SHARED], [SHARED]) => self.passes_receiver,
            ([UNIQUE], [SHARED]) => self.passes_receiver && self.passes_value,
            ([SHARED, SHARED], []) => self.passes_receiver && self.passes_shared,
            _ => false,
        }
    }
}
