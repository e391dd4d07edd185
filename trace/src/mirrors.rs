//! Puts std's methods where rustc can be asked about them, as `lookup.rs` explains.
//!
//! Everything here is made from the table in `spirl-stdlib`:
//!
//! - A *mirror* for each group of methods: a trait with methods of the same names, which return
//!   [`Reached`]. They take `&mut self`, which is the last position of a type in rustc's search,
//!   and the trait is implemented on references to the owner. So a call reaches the mirror just
//!   when no trait of the user's takes the method over at an earlier position.
//! - Impls of [`StdInherent`], [`TakenAsIs`] and [`TakenBorrowed`], which say where std's own
//!   method applies.
//!
//! The dead copies of a method call import [`traits`]. No mirror is ever run.

use std::{
    array,
    cmp::Ordering,
    convert,
    iter::Peekable,
    num::{NonZero, Saturating, Wrapping},
    ops::{ControlFlow, Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive},
    slice,
};

use half::{bf16, f16};
use spirl_stdlib::{arity, key};

use crate::{
    lookup::{Reached, StdInherent, TakenAsIs, TakenBorrowed},
    witness::never,
};

/// std's `TryInto`, by the type of the whole result, which is what a call's slot has.
trait TryInto<Output> {}

impl<T: convert::TryInto<U>, U> TryInto<Result<U, T::Error>> for T {}

/// std's `AsRef`, likewise, where that result is a slice.
trait AsRef<Output> {}

impl<T: convert::AsRef<[E]> + ?Sized, E> AsRef<&[E]> for T {}

/// Like [`AsRef`].
trait AsMut<Output> {}

impl<T: convert::AsMut<[E]> + ?Sized, E> AsMut<&mut [E]> for T {}

/// A mirror's copy of one row. A row without generics of its own takes arguments of any type.
macro_rules! mirror_method {
    ($name:ident ($($argument:ident),*)) => {
        fn $name<$($argument),*>(&mut self, $(_: $argument),*) -> Reached {
            never()
        }
    };
    ($name:ident [$($generics:tt)*] ($($argument:ty),*) $(-> $length:ident)?) => {
        fn $name<$($generics)*>(&mut self, $(_: $argument),*) -> Reached<$($length)?> {
            never()
        }
    };
}

/// Defines the mirror of a group, if it has one.
macro_rules! mirror {
    ([] $methods:tt) => {};
    ([$mirror:ident $(<$($parameter:ident),*>)?] { $($methods:tt)* }) => {
        #[allow(missing_docs, clippy::wrong_self_convention)]
        pub trait $mirror $(<$($parameter),*>)? {
            $($methods)*
        }
    };
}

/// Puts the mirror of inherent methods behind the positions of each reference to their owners.
macro_rules! place_mirror {
    (impl [$($generics:tt $ty:ty $(=> $slice:ident)?),*] $takes:tt [$mirror:ty]) => {
        $(place_mirror!(@ $takes $mirror, $generics $ty $(=> $slice)?);)*
    };
    ($kind:ident $subject:tt $takes:tt $mirror:tt) => {};
    // rustc finds a method that takes `&self` at `&T` itself, so its mirror stands further out.
    // That does not hold for an array, whose slice is tried last of all.
    (@ (&self) $mirror:ty, [$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> $mirror for &&$ty {}
        impl<$($generics)*> $mirror for &mut &$ty {}
        impl<$($generics)*> $mirror for &mut $ty {}
    };
    (@ $takes:tt $mirror:ty, [$($generics:tt)*] $ty:ty $(=> slice)?) => {
        impl<$($generics)*> $mirror for &$ty {}
        impl<$($generics)*> $mirror for &mut $ty {}
    };
}

/// Says where the method of one row applies. The row's own list of types, if any, comes last.
macro_rules! applies {
    // The receiver's family is enough to tell for an inherent method that takes `self`.
    (impl $owners:tt (self) $name:ident $arity:tt) => {};
    (impl $owners:tt $takes:tt $name:ident $arity:tt) => {
        applies!(@ inherent $owners $name $arity);
    };
    (impl $owners:tt $takes:tt $name:ident $arity:tt $only:tt) => {
        applies!(@ inherent $only $name $arity);
    };
    (@ inherent [$([$($generics:tt)*] $ty:ty $(=> slice)?),*] $name:ident $arity:tt) => {$(
        impl<$($generics)*> StdInherent<{ key(stringify!($name)) }, $arity> for $ty {
            type Owner = Self;
        }
    )*};
    (trait [$bound:path] (self) $name:ident $arity:tt) => {
        impl<T: $bound, Output> TakenAsIs<{ key(stringify!($name)) }, $arity, Output> for T {}
    };
    (trait [$bound:path] (&self) $name:ident $arity:tt) => {
        impl<T, Output> TakenAsIs<{ key(stringify!($name)) }, $arity, Output> for &T
        where
            T: $bound + ?Sized,
        {
        }
        impl<T: $bound, Output> TakenBorrowed<{ key(stringify!($name)) }, $arity, Output> for T {}
    };
    (trait [$bound:path] (&mut self) $name:ident $arity:tt) => {
        impl<T, Output> TakenAsIs<{ key(stringify!($name)) }, $arity, Output> for &mut T
        where
            T: $bound + ?Sized,
        {
        }
        impl<T: $bound, Output> TakenBorrowed<{ key(stringify!($name)) }, $arity, Output> for T {}
    };
    // A function with no receiver is called by its path, which nothing can take over.
    ($kind:ident $subject:tt () $name:ident $arity:tt) => {};
}

macro_rules! define_mirrors {
    ($(
        #[doc = $title:literal]
        $family:ident($functions:ident) {$(
            $kind:ident $subject:tt $takes:tt
            $(mirror $mirror:ident $(<$($parameter:ident),*>)?)? {$(
                $(#[$flag:ident])?
                $variant:ident = $name:ident $([$($generics:tt)*])? ($($arguments:tt)*)
                $(-> $length:ident)? $(for $only:tt)?;
            )*}
        )*}
    )*) => {
        $($(
            mirror!([$($mirror $(<$($parameter),*>)?)?] {
                $(mirror_method!($name $([$($generics)*])? ($($arguments)*) $(-> $length)?);)*
            });
            place_mirror!($kind $subject $takes [$($mirror $(<$($parameter),*>)?)?]);
            $(applies!($kind $subject $takes $name { arity!($($arguments)*) } $($only)?);)*
        )*)*

        /// Every mirror, to be imported by a glob.
        pub mod traits {
            $($($(pub use super::$mirror as _;)?)*)*
        }
    };
}

spirl_stdlib::table!(define_mirrors);

// It is declared here to follow the macros, which it uses.
pub mod outer;

// The methods of traits are on every type, so their mirrors are placed by hand. A user's trait can
// take over those of an iterator at `&I`, and `clone` at `&mut T`, which is not `Clone` itself.
impl<I: Iterator> IteratorMirror<I::Item> for &I {}
impl<I: Iterator> BackMirror<I::Item> for &I {}
impl<T: ?Sized> CloneMirror for &mut T {}
impl<T: convert::AsMut<[E]> + ?Sized, E> ViewMirror<E> for &T {}

// No method can take a slice by value, so the search in `bytes[..4].try_into()` starts at `&[T]`.
impl<T, Output> TakenAsIs<{ key("try_into") }, 0, Output> for [T] {}
