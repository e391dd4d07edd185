//! Asks rustc how it resolved a method call or an index.
//!
//! `x.m()` has no type that names its callee, but rustc's search has a fixed order. It tries the
//! receiver's type `R`, then `&R`, then `&mut R`, then the same for each type that `R` dereferences
//! to, and last for an array's slice. At each of those *positions*, an inherent method comes before
//! a trait's, and two traits' methods are an error. So a call reaches a known method if that method
//! applies and nothing stands at an earlier position. Three questions show that, and none runs the
//! method:
//!
//! 1. Which known method applies? Traits that are keyed by the name say so, through [`Call`].
//! 2. Are the positions of a reference free? A *mirror* (`mirrors.rs`) stands just behind them, and
//!    the call is repeated in dead code with the mirrors in scope. Its type shows whether it got
//!    that far ([`Outcome`]).
//! 3. Is the receiver borrowed, or taken by value? No mirror fits between those two, so
//!    [`Plan::found_borrowing`] looks.
//!
//! Take `r.abs()`, where `r` is a `&f32`. The positions are `&f32`, `&&f32` and `&mut &f32`, and
//! only then `f32`, where std's method is. A user's `impl Magnitude for &f32` would come before it.
//! The mirror's `abs(&mut self)` on `&f32` stands at the third position, so if a copy of the call
//! gets there, the first two are free.
//!
//! A name is passed as a const generic argument by its hash, [`key`](spirl_stdlib::key).
//!
//! Each `ladder!` here is a list of answers, of which rustc's own search finds the first that
//! applies. Where the answer is a type, such as [`Plan`], only dead code asks for it, and so rustc
//! generates no code for the question.

use std::{marker::PhantomData, ops::Index};

use crate::{
    Tracer,
    device_type::Builtin,
    tree::Site,
    witness::{Slot, Witness},
};

/// Marks the structs and enums that derive `DeviceType`, which are those that can have a user's
/// inherent methods.
pub trait Derived {}

impl<T: Derived + ?Sized> Derived for &T {}
impl<T: Derived + ?Sized> Derived for &mut T {}

/// Holds where a `#[device]` inherent `impl` with a function of this name applies.
pub trait DeviceInherent<const NAME: u64> {}

impl<T: DeviceInherent<NAME> + ?Sized, const NAME: u64> DeviceInherent<NAME> for &T {}
impl<T: DeviceInherent<NAME> + ?Sized, const NAME: u64> DeviceInherent<NAME> for &mut T {}

/// Holds where an inherent method of std applies, for those that borrow their receiver or need more
/// of its type.
pub trait StdInherent<const NAME: u64, const ARGUMENTS: usize> {
    /// The type behind any references.
    type Owner: ?Sized;
}

impl<T: StdInherent<NAME, N> + ?Sized, const NAME: u64, const N: usize> StdInherent<NAME, N>
    for &T
{
    type Owner = T::Owner;
}

impl<T: StdInherent<NAME, N> + ?Sized, const NAME: u64, const N: usize> StdInherent<NAME, N>
    for &mut T
{
    type Owner = T::Owner;
}

/// Holds where a method of one of std's traits takes a receiver of this type as it is.
pub trait TakenAsIs<const NAME: u64, const ARGUMENTS: usize, Output> {}

/// Holds where a method of one of std's traits borrows a receiver of this type.
pub trait TakenBorrowed<const NAME: u64, const ARGUMENTS: usize> {}

/// Defines a trait with an impl for each rung. `(&&..&value).method()`, with a `&` for each rung,
/// finds the first that applies. A rung is `[generics] type => answer's type = answer;`, and can
/// name `'a`, which rustc infers.
macro_rules! ladder {
    (
        $ladder:ident::$method:ident:
        $([$($generics:tt)*] $ty:ty => $output:ty = $value:expr;)*
    ) => {
        #[allow(missing_docs)]
        pub trait $ladder<'a> {
            type Answer;

            fn $method(&self) -> Self::Answer;
        }

        $(impl<'a, $($generics)*> $ladder<'a> for $ty {
            type Answer = $output;

            fn $method(&self) -> $output {
                $value
            }
        })*
    };
}

// It is declared here to follow the macro, which it uses.
pub mod leads;

/// What the source, before monomorphisation, knows of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knowledge {
    /// It is spelled out as one of std's, so its inherent methods are std's.
    Builtin,
    /// It is spelled out as one of the user's, so its inherent methods are in sight.
    Derived,
    /// Anything else, such as a type parameter.
    Opaque,
}

impl<T: Builtin + ?Sized> Witness<T> {
    /// Hides [`Known::knowledge`].
    pub fn knowledge(self) -> Knowledge {
        Knowledge::Builtin
    }
}

/// What is found on the witness of a type that is not spelled out as one of std's.
pub trait Known {
    /// What the source knows of the type.
    fn knowledge(self) -> Knowledge;
}

impl<T: Derived + ?Sized> Known for Witness<T> {
    fn knowledge(self) -> Knowledge {
        Knowledge::Derived
    }
}

impl<T: ?Sized> Known for &Witness<T> {
    fn knowledge(self) -> Knowledge {
        Knowledge::Opaque
    }
}

/// A method call on a receiver of type `R`.
pub struct Call<R: ?Sized, Output, const NAME: u64, const ARGUMENTS: usize>(Slot<R>, Slot<Output>);

/// A call of a method whose name std does not have, so that there is less to ask.
pub struct Named<R: ?Sized, const NAME: u64>(Slot<R>);

impl<R: ?Sized> Witness<R> {
    /// A call on a receiver of this type.
    pub fn named<const NAME: u64>(self) -> Named<R, NAME> {
        Named(Slot::NEW)
    }
}

impl<Output> Witness<Output> {
    /// A call whose result has this type.
    pub fn call<R: ?Sized, const NAME: u64, const ARGUMENTS: usize>(
        self,
        receiver: Slot<R>,
    ) -> Call<R, Output, NAME, ARGUMENTS> {
        Call(receiver, Slot::NEW)
    }

    /// The outcome of a repeat of that call.
    pub fn outcome<Repeated>(self, _: Repeated) -> Outcome<Repeated, Output> {
        Outcome(Slot::NEW, Slot::NEW)
    }
}

impl<R: DeviceInherent<NAME> + ?Sized, const NAME: u64> Named<R, NAME> {
    /// Hides [`NotInherent::lookup`].
    pub fn lookup(self, knowledge: Knowledge) -> Lookup {
        Lookup::plain(knowledge, Candidate::DeviceInherent)
    }
}

/// What is found on a call to which no inherent device method applies.
pub trait NotInherent: Sized {
    /// All that there is to say of it.
    fn lookup(self, knowledge: Knowledge) -> Lookup {
        Lookup::plain(knowledge, Candidate::Unknown)
    }
}

impl<R: ?Sized, const NAME: u64> NotInherent for Named<R, NAME> {}

/// Which known method applies to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Candidate {
    /// See [`DeviceInherent`].
    DeviceInherent,
    /// See [`StdInherent`].
    StdInherent,
    /// See [`TakenAsIs`].
    TakenAsIs,
    /// See [`TakenBorrowed`].
    TakenBorrowed,
    /// None of those.
    Unknown,
}

impl Candidate {
    /// In the order of declaration, since a const generic argument cannot be an enum.
    const ALL: [Self; 5] = [
        Self::DeviceInherent,
        Self::StdInherent,
        Self::TakenAsIs,
        Self::TakenBorrowed,
        Self::Unknown,
    ];
}

/// A call's candidate, and the types of receiver to repeat the call on. Where a repeat has nothing
/// to show, its type is that of the call's own receiver, on which it is sure to compile.
pub struct Plan<
    const CANDIDATE: usize,
    Whole: ?Sized,
    Value: ?Sized,
    Shared: ?Sized,
    Unique: ?Sized,
> {
    /// For [`Lookup::reaches_mirror`].
    pub whole: Slot<Whole>,
    /// For [`Borrowing::is_borrowed`].
    pub value: Slot<Value>,
    /// For [`Borrowing::shared_reaches_mirror`].
    pub shared: Slot<Shared>,
    /// For [`Borrowing::unique_reaches_mirror`].
    pub unique: Slot<Unique>,
}

impl<const CANDIDATE: usize, A: ?Sized, B: ?Sized, C: ?Sized, D: ?Sized>
    Plan<CANDIDATE, A, B, C, D>
{
    /// The plan that its type stands for.
    pub const NEW: Self = Self {
        whole: Slot::NEW,
        value: Slot::NEW,
        shared: Slot::NEW,
        unique: Slot::NEW,
    };

    /// Adds what the repeat on [`Plan::whole`] has shown.
    pub fn found<const WHOLE: bool>(self, _: Flag<WHOLE>) -> Findings<CANDIDATE, WHOLE, ()> {
        Findings::NEW
    }

    /// Adds what all the repeats have shown. That on [`Plan::value`] is a future which makes the
    /// call and then waits:
    ///
    /// ```text
    /// async { let mut pair = (receiver, BALLAST); pair.0.method(); pending().await }
    /// ```
    ///
    /// A future must keep a variable that has been borrowed, since a pointer to it may be alive.
    /// rustc drops one that was only read or moved. It lays a future out before it inlines
    /// anything, so the profile has no say.
    pub fn found_borrowing<F, const WHOLE: bool, const SHARED: bool, const UNIQUE: bool>(
        self,
        _: F,
        _: (Flag<WHOLE>, Flag<SHARED>, Flag<UNIQUE>),
    ) -> Findings<CANDIDATE, WHOLE, Repeats<F, SHARED, UNIQUE>> {
        Findings::NEW
    }
}

/// What rustc has said about a call, as a type. `More` is [`Repeats`] or `()`.
pub struct Findings<const CANDIDATE: usize, const REACHES_MIRROR: bool, More>(Slot<More>);

/// A [`Borrowing`], as a type.
pub struct Repeats<Future, const SHARED: bool, const UNIQUE: bool>(Slot<Future>);

/// The last part of [`Findings`].
pub trait MoreFindings {
    /// Its value.
    const BORROWING: Option<Borrowing>;
}

impl MoreFindings for () {
    const BORROWING: Option<Borrowing> = None;
}

impl<F, const SHARED: bool, const UNIQUE: bool> MoreFindings for Repeats<F, SHARED, UNIQUE> {
    const BORROWING: Option<Borrowing> = Some(Borrowing {
        is_borrowed: size_of::<F>() >= BALLAST.len(),
        shared_reaches_mirror: SHARED,
        unique_reaches_mirror: UNIQUE,
    });
}

impl<const CANDIDATE: usize, const REACHES_MIRROR: bool, More: MoreFindings>
    Findings<CANDIDATE, REACHES_MIRROR, More>
{
    /// The findings that its type stands for.
    pub const NEW: Self = Self(Slot::NEW);

    /// Its value.
    pub fn lookup(self, knowledge: Knowledge) -> Lookup {
        Lookup {
            knowledge,
            candidate: Candidate::ALL[CANDIDATE],
            reaches_mirror: REACHES_MIRROR,
            borrowing: More::BORROWING,
        }
    }
}

/// The plan of a call to which no known method applies.
type Unplanned<Whole, Receiver> =
    Plan<{ Candidate::Unknown as usize }, Whole, Receiver, Receiver, Receiver>;

// `R` is the receiver, `O` the output, `K` the key of the name and `N` the number of arguments.
ladder! { Planned::plan_repeats:
    [R: DeviceInherent<K> + ?Sized, O, const K: u64, const N: usize]
        &&&&&&Call<R, O, K, N>
        => Plan<{ Candidate::DeviceInherent as usize }, R, R, R, R>
        = Plan::NEW;
    [R: StdInherent<K, N, Owner: 'a> + ?Sized, O, const K: u64, const N: usize]
        &&&&&Call<R, O, K, N>
        => Plan<{ Candidate::StdInherent as usize }, R, R::Owner, &'a R::Owner, &'a mut R::Owner>
        = Plan::NEW;
    [R: TakenAsIs<K, N, O> + ?Sized, O, const K: u64, const N: usize]
        &&&&Call<R, O, K, N>
        => Plan<{ Candidate::TakenAsIs as usize }, R, R, R, R>
        = Plan::NEW;
    [R: TakenBorrowed<K, N> + ?Sized + 'a, O, const K: u64, const N: usize]
        &&&Call<R, O, K, N>
        => Plan<{ Candidate::TakenBorrowed as usize }, R, R, &'a R, R>
        = Plan::NEW;
    // A mirror takes `&mut self` on a reference, so these two would reach it before that
    // reference's own positions.
    ['r, T: Builtin + ?Sized, O, const K: u64, const N: usize]
        &&Call<&'a mut &'r T, O, K, N>
        => Unplanned<&'r T, &'a mut &'r T>
        = Plan::NEW;
    ['r, T: Builtin + ?Sized, O, const K: u64, const N: usize]
        &Call<&'a mut &'r mut T, O, K, N>
        => Unplanned<&'r mut T, &'a mut &'r mut T>
        = Plan::NEW;
    [R: ?Sized, O, const K: u64, const N: usize]
        Call<R, O, K, N>
        => Unplanned<R, R>
        = Plan::NEW;
}

// `&mut T` is not `Clone`, so the search for `clone` goes on to `T`.
ladder! { BehindUnique::behind_unique:
    [T: ?Sized] &Slot<&mut T> => Slot<T> = Slot::NEW;
    [T: ?Sized] Slot<T> => Slot<T> = Slot::NEW;
}

// What cannot be a variable is put in a box.
ladder! { SizedSlot::sized_slot:
    [T] &Slot<T> => Slot<T> = Slot::NEW;
    [T: ?Sized] Slot<T> => Slot<Box<T>> = Slot::NEW;
}

/// What a mirror returns. `LENGTH` is the const generic argument of a method that has one.
pub struct Reached<const LENGTH: usize = 0>(PhantomData<()>);

/// The type of a repeated call, and that of the call itself.
pub struct Outcome<Repeated, Output>(Slot<Repeated>, Slot<Output>);

/// A `bool` that is its type.
pub struct Flag<const VALUE: bool>;

impl<const VALUE: bool> Flag<VALUE> {
    /// The lookup of a method that slices take by `&self`, on a `&mut [T]`. This flag says whether
    /// it reaches a mirror.
    pub fn on_unique_slice(self) -> Lookup {
        Lookup {
            knowledge: Knowledge::Builtin,
            candidate: Candidate::StdInherent,
            reaches_mirror: VALUE,
            borrowing: Some(Borrowing {
                is_borrowed: false,
                shared_reaches_mirror: false,
                unique_reaches_mirror: VALUE,
            }),
        }
    }
}

// The first two rungs also supply what the repeated call has left for inference to find.
ladder! { Judged::is_mirror:
    [T] &&&Outcome<T, T> => Flag<false> = Flag;
    [T] &&Outcome<Reached, T> => Flag<true> = Flag;
    [T, const N: usize] &Outcome<Reached<N>, T> => Flag<true> = Flag;
    [T, U] Outcome<T, U> => Flag<false> = Flag;
}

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

/// Stands beside a receiver in the future of [`Plan::found_borrowing`], and is larger than all else
/// that it may hold.
pub const BALLAST: [u8; 4096] = [0; 4096];

/// What rustc has said about one method call.
#[derive(Clone, Copy)]
pub struct Lookup {
    /// What the source knows of the receiver's type.
    pub knowledge: Knowledge,
    /// The known method that applies.
    pub candidate: Candidate,
    /// Whether the call reaches a mirror when those are in scope.
    pub reaches_mirror: bool,
    /// The macro asks for this only where std has a method of that name which borrows its receiver.
    pub borrowing: Option<Borrowing>,
}

impl Lookup {
    /// That of a call which can reach no mirror.
    fn plain(knowledge: Knowledge, candidate: Candidate) -> Self {
        Self {
            knowledge,
            candidate,
            reaches_mirror: false,
            borrowing: None,
        }
    }
}

/// What stands at the three positions of the type that has the candidate.
#[derive(Clone, Copy)]
pub struct Borrowing {
    /// Whether a value of that type is borrowed, which shows that no method takes it as it is.
    pub is_borrowed: bool,
    /// Whether no method takes a `&` of it.
    pub shared_reaches_mirror: bool,
    /// Whether no method takes a `&mut` of it.
    pub unique_reaches_mirror: bool,
}
