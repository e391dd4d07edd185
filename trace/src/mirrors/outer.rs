//! Second copies of the mirrors, for positions where the first would be in the way.

use super::*;

/// Puts a mirror last among the positions of a `&mut` of a reference to each owner.
macro_rules! place_outer {
    (impl [$([$($generics:tt)*] $ty:ty $(=> slice)?),*] [$mirror:ty]) => {$(
        impl<$($generics)*> $mirror for &mut &$ty {}
        impl<$($generics)*> $mirror for &mut &mut $ty {}
    )*};
    ($kind:ident $subject:tt $mirror:tt) => {};
}

/// Defines [`UnsizingMirror`], given the group of methods that a slice takes by `&self`.
macro_rules! unsizing_mirror {
    (impl [$slice_generics:tt $slice:ty, $generics:tt $array:ty => slice] (&self) $methods:tt) => {
        /// Stands between an array and its slice, whose methods may not take a call's arguments.
        #[allow(missing_docs, clippy::wrong_self_convention)]
        pub trait UnsizingMirror<T> $methods

        impl<T, const N: usize> UnsizingMirror<T> for [T; N] {}
    };
    ($kind:ident $subject:tt $takes:tt $methods:tt) => {};
}

macro_rules! define_outer_mirrors {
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
            place_outer!($kind $subject [$($mirror $(<$($parameter),*>)?)?]);
            unsizing_mirror!($kind $subject $takes {
                $(mirror_method!($name $([$($generics)*])? ($($arguments)*) $(-> $length)?);)*
            });
        )*)*

        /// Every outer mirror, to be imported by a glob.
        pub mod traits {
            $($($(pub use super::$mirror as _;)?)*)*
        }
    };
}

spirl_stdlib::table!(define_outer_mirrors);

impl<T: ?Sized> CloneMirror for &mut &T {}
impl<T: ?Sized> CloneMirror for &mut &mut T {}
