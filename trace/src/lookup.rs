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
//!    [`is_borrowed`] looks.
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
    device_type::Builtin,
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

ladder! { Known::knowledge:
    [T: Builtin + ?Sized] &&Witness<T> => Knowledge = Knowledge::Builtin;
    [T: Derived + ?Sized] &Witness<T> => Knowledge = Knowledge::Derived;
    [T: ?Sized] Witness<T> => Knowledge = Knowledge::Opaque;
}

/// A method call on a receiver of type `R`.
pub struct Call<R: ?Sized, Output, const NAME: u64, const ARGUMENTS: usize>(
    pub Slot<R>,
    pub Slot<Output>,
);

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
    /// The method that applies.
    pub candidate: Candidate,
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
        candidate: Candidate::ALL[CANDIDATE],
        whole: Slot::NEW,
        value: Slot::NEW,
        shared: Slot::NEW,
        unique: Slot::NEW,
    };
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
pub struct Outcome<Repeated, Output>(pub Slot<Repeated>, pub Slot<Output>);

/// A `bool` that is its type.
pub struct Flag<const VALUE: bool>(pub bool);

impl<const VALUE: bool> Flag<VALUE> {
    /// The value.
    pub const NEW: Self = Self(VALUE);
}

// The first two rungs also supply what the repeated call has left for inference to find.
ladder! { Judged::is_mirror:
    [T] &&&Outcome<T, T> => Flag<false> = Flag::NEW;
    [T] &&Outcome<Reached, T> => Flag<true> = Flag::NEW;
    [T, const N: usize] &Outcome<Reached<N>, T> => Flag<true> = Flag::NEW;
    [T, U] Outcome<T, U> => Flag<false> = Flag::NEW;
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
pub struct Indexing<Base: ?Sized, I>(pub Slot<Base>, pub Slot<I>);

/// How many references an index goes through before it meets an impl of `Index`.
pub struct Depth<const VALUE: usize>(pub usize);

impl<const VALUE: usize> Depth<VALUE> {
    /// The value.
    pub const NEW: Self = Self(VALUE);
}

ladder! { Indexed::index_depth:
    [B: Index<I> + ?Sized, I] &&&&Indexing<B, I> => Depth<0> = Depth::NEW;
    [B: Reference<To: Index<I>>, I] &&&Indexing<B, I> => Depth<1> = Depth::NEW;
    [B: Reference<To: Reference<To: Index<I>>>, I] &&Indexing<B, I> => Depth<2> = Depth::NEW;
    [B: Reference<To: Reference<To: Reference<To: Index<I>>>>, I]
        &Indexing<B, I> => Depth<3> = Depth::NEW;
    [B: ?Sized, I] Indexing<B, I> => Depth<{ usize::MAX }> = Depth::NEW;
}

/// Stands beside a receiver in [`is_borrowed`], and is larger than all else that the future may
/// hold.
pub const BALLAST: [u8; 4096] = [0; 4096];

/// Whether a call borrows its receiver, given a future that makes the call and then waits:
///
/// ```text
/// async { let mut pair = (receiver, BALLAST); pair.0.method(); pending().await }
/// ```
///
/// A future must keep a variable that has been borrowed, since a pointer to it may be alive. rustc
/// drops one that was only read or moved. It lays a future out before it inlines anything, so the
/// profile has no say.
pub fn is_borrowed<F>(_: impl FnOnce() -> F) -> bool {
    size_of::<F>() >= BALLAST.len()
}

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
