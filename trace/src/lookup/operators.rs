//! Asks rustc how it resolved an index or a compound assignment.

use std::ops::Index;

use crate::{Tracer, device_type::Builtin, tree::Site, witness::Witness};

/// A `&` or a `&mut`.
pub trait Reference {
    /// What it refers to.
    type To: ?Sized;
}

impl<T: ?Sized> Reference for &T {
    type To = T;
}

impl<T: ?Sized> Reference for &mut T {
    type To = T;
}

/// The types in `base[index]`.
type Indexing<Base, I> = (Witness<Base>, Witness<I>);

/// `(&mut (base, index)).indexed(..)` finds the first impl that applies, which shows how many
/// references the index goes through before it meets an impl of `Index`. One `&mut` gives rustc's
/// search five positions, and it checks that sooner than a `ladder!`.
pub trait Indexed<I> {
    /// Announces the site. If its probe is to go on, this gives a placeholder for the index.
    #[track_caller]
    fn indexed(self, tracer: &mut Tracer, site: Site) -> Option<(I,)>;
}

macro_rules! depths {
    ($([$($bounds:tt)*] $position:ty => $depth:expr;)*) => {$(
        impl<B: $($bounds)*, I> Indexed<I> for $position {
            fn indexed(self, tracer: &mut Tracer, site: Site) -> Option<(I,)> {
                if tracer.index(site, $depth) { Some((self.1.value(),)) } else { None }
            }
        }
    )*};
}

depths! {
    [Index<I> + ?Sized] &mut Indexing<B, I> => 0;
    [Reference<To: Index<I>>] &&mut Indexing<B, I> => 1;
    [Reference<To: Reference<To: Index<I>>>] &mut &mut Indexing<B, I> => 2;
    [Reference<To: Reference<To: Reference<To: Index<I>>>>] Indexing<B, I> => 3;
    [?Sized] &Indexing<B, I> => usize::MAX;
}

/// `(left, right).compound(..)` finds whether the source spells out both types as std's. In generic
/// code, `+=` calls the trait's method even on primitives.
pub trait Compounded<A, B> {
    /// Like [`Tracer::binary`], for a compound assignment.
    fn compound(self, tracer: &mut Tracer, site: Site) -> Option<(A, B)>;
}

impl<A: Builtin, B: Builtin> Compounded<A, B> for (Witness<A>, Witness<B>) {
    fn compound(self, tracer: &mut Tracer, site: Site) -> Option<(A, B)> {
        if tracer.primitive(site) {
            return None;
        }
        tracer.binary(site, self.0, self.1)
    }
}

impl<A, B> Compounded<A, B> for &(Witness<A>, Witness<B>) {
    fn compound(self, tracer: &mut Tracer, site: Site) -> Option<(A, B)> {
        tracer.binary(site, self.0, self.1)
    }
}
