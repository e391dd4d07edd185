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
//! 4. A trait must also be in scope, unless the owner is a type parameter. So the call is repeated
//!    on a *disguise*: an `impl Trait`, which has that trait's methods only where it is in scope,
//!    and has no other trait of the user's but by a blanket impl.
//!
//! Where no bound method applies, the repeats are made on [`Unbound`], so that they compile.

use std::marker::PhantomData;

use spirl_stdlib::Takes;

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
    /// An [`Evidence`], with a method `disguise` like [`Unbound::disguise`].
    type Evidence;
}

/// Which bound method applies, as a type.
pub trait Evidence {
    /// How that method is called.
    const SYNTAX: Option<Syntax>;
}

/// An inherent method applies.
pub struct Inherent;

/// No bound method applies. It is also a type that has no methods.
pub struct Unbound;

impl Evidence for Inherent {
    const SYNTAX: Option<Syntax> = Some(Syntax::Inherent);
}

impl Evidence for Unbound {
    const SYNTAX: Option<Syntax> = None;
}

impl Inherent {
    /// Like [`Unbound::disguise`].
    pub fn disguise(&self) -> Slot<Unbound> {
        Slot::NEW
    }
}

impl Unbound {
    /// The receiver of the repeat that shows whether the trait is in scope.
    pub fn disguise(&self) -> Slot<Self> {
        Slot::NEW
    }
}

/// Holds for the types whose last position a mirror takes in that repeat. A disguise has it unless
/// the bound method needs that position, and the receiver is then a `&mut`. `E` lets `foreign!`
/// implement it for another crate's type.
pub trait Mirrored<E> {}

impl Mirrored<()> for Unbound {}
impl<T: ?Sized> Mirrored<()> for &mut T {}

/// What is found on a value whose type is not a type parameter. See `Parameter`.
pub trait NotParameter {
    /// Only dead code calls it.
    fn __is_parameter(&self) -> Flag<false> {
        Flag
    }
}

impl<T: ?Sized> NotParameter for T {}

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
    /// Which bound method applies.
    pub evidence: Slot<E>,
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

    /// Gathers the types of the repeats.
    pub fn found<
        F,
        const WHOLE: bool,
        const SHARED: bool,
        const DISGUISE: bool,
        const PARAMETER: bool,
    >(
        &self,
        _future: F,
        _whole: Flag<WHOLE>,
        _shared: Flag<SHARED>,
        _disguise: Flag<DISGUISE>,
        _is_parameter: Flag<PARAMETER>,
    ) -> Findings<E, F, WHOLE, SHARED, DISGUISE, PARAMETER> {
        Findings::NEW
    }
}

/// All that rustc has said about a call, as a type. The first three flags say which repeats reach
/// a mirror.
pub struct Findings<
    E,
    F,
    const WHOLE: bool,
    const SHARED: bool,
    const DISGUISE: bool,
    const PARAMETER: bool,
>(PhantomData<(E, F)>);

impl<E, F, const WHOLE: bool, const SHARED: bool, const DISGUISE: bool, const PARAMETER: bool>
    Findings<E, F, WHOLE, SHARED, DISGUISE, PARAMETER>
{
    /// The value.
    pub const NEW: Self = Self(PhantomData);

    /// The bound method that applies, if one does.
    pub fn applying(self) -> Option<Applying>
    where
        E: Evidence,
    {
        Some(Applying {
            syntax: E::SYNTAX?,
            is_in_scope: PARAMETER || !DISGUISE,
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
    /// For a trait's method, whether the call can find it.
    pub(crate) is_in_scope: bool,
    /// No method takes the receiver, which is a reference, or a borrow of that.
    passes_receiver: bool,
    /// No method takes the owner by value.
    passes_value: bool,
    /// No method takes a `&` of the owner.
    passes_shared: bool,
}

impl Applying {
    /// Whether nothing stands before a method whose first parameter is `this`.
    pub(crate) fn is_first(&self, receiver: &Type, this: &Type) -> bool {
        use Takes::{Shared, Unique};
        match (&receiver.layers()[..], &this.layers()[..]) {
            ([], []) | ([Shared], [Shared]) | ([Unique], [Unique]) => true,
            ([], [Shared]) => self.passes_value,
            ([], [Unique]) => self.passes_value && self.passes_shared,
            ([_], []) | ([Shared, Shared], [Shared]) => self.passes_receiver,
            ([Unique], [Shared]) => self.passes_receiver && self.passes_value,
            ([Shared, Shared], []) => self.passes_receiver && self.passes_shared,
            _ => false,
        }
    }
}
