//! Asks rustc how it resolved a method call.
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
//! Two kinds of receiver need more. One with a `Deref` has the questions asked of its target
//! (`target.rs`). And a `&mut &f32` is itself at the position of a mirror, which hides the two
//! positions after it, so the call is repeated once more with a mirror behind those.
//!
//! A name is passed as a const generic argument by its hash, [`key`](spirl_stdlib::key).
//!
//! Each `ladder!` here is a list of answers, of which rustc's own search finds the first that
//! applies. Where the answer is a type, such as [`Plan`], only dead code asks for it, and so rustc
//! generates no code for the question.

use std::marker::PhantomData;

use spirl_stdlib::Takes;

use crate::{
    Type,
    device_type::Builtin,
    witness::{Slot, Witness, never},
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
pub trait TakenBorrowed<const NAME: u64, const ARGUMENTS: usize, Output> {}

/// Defines a trait with an impl for each rung. `(&&..&value).method()`, with a `&` for each rung,
/// finds the first that applies. A rung is `[generics] type => answer's type = answer;`, and can
/// name `'a`, which rustc infers. `where [bounds]` may follow its type.
macro_rules! ladder {
    (
        $ladder:ident::$method:ident:
        $([$($generics:tt)*] $ty:ty $(where [$($bounds:tt)*])? => $output:ty = $value:expr;)*
    ) => {
        #[allow(missing_docs)]
        pub trait $ladder<'a> {
            type Answer;

            fn $method(&self) -> Self::Answer;
        }

        $(impl<'a, $($generics)*> $ladder<'a> for $ty $(where $($bounds)*)? {
            type Answer = $output;

            fn $method(&self) -> $output {
                $value
            }
        })*
    };
}

// It is declared here to follow the macro, which it uses.
pub mod leads;
mod operators;
mod target;

pub use self::operators::{Compounded, Indexed, Reference};
pub use self::target::{Direct, Peeled, Target};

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

/// A method call on a receiver of type `R`, whose dereferences end at `T`. `READS` says whether std
/// has a method of that name which takes `&self`.
pub struct Call<
    R: ?Sized,
    T: ?Sized,
    Output,
    const NAME: u64,
    const ARGUMENTS: usize,
    const READS: bool,
>(Slot<R>, Slot<T>, Slot<Output>);

/// `T` behind four references, for the top of a `ladder!`. rustc checks a type sooner than it does
/// a `&` in each question.
type Raised<'a, T> = &'a &'a &'a &'a T;

/// A call of a method whose name std does not have, so that there is less to ask.
pub struct Named<R: ?Sized, const NAME: u64>(Slot<R>);

impl<R: ?Sized> Witness<R> {
    /// A call on a receiver of this type.
    pub fn named<const NAME: u64>(self) -> Named<R, NAME> {
        Named(Slot::NEW)
    }
}

impl<Output> Witness<Output> {
    /// A call whose result has this type, at the top of [`Planned`].
    #[allow(clippy::type_complexity)]
    pub fn call<'a, R: ?Sized, T: ?Sized, const NAME: u64, const N: usize, const READS: bool>(
        self,
        _receiver: Slot<R>,
        _target: Slot<T>,
    ) -> Raised<'a, Raised<'a, Raised<'a, Raised<'a, Call<R, T, Output, NAME, N, READS>>>>> {
        never()
    }

    /// The outcome of a repeat of that call, at the top of [`Judged`].
    pub fn outcome<'a, Repeated>(self, _: Repeated) -> Raised<'a, Outcome<Repeated, Output>> {
        never()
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
/// to show, its type is that of the call's own receiver, on which it is sure to compile. Unless `T`
/// is [`Direct`], all of this is about `T`, which the receiver dereferences to.
pub struct Plan<
    const CANDIDATE: usize,
    Whole: ?Sized,
    Value: ?Sized,
    Shared: ?Sized,
    Unique: ?Sized,
    T: ?Sized = Direct,
> {
    /// For [`Lookup::reaches_mirror`].
    pub whole: Slot<Whole>,
    /// For [`Borrowing::is_borrowed`].
    pub value: Slot<Value>,
    /// For [`Borrowing::shared_reaches_mirror`].
    pub shared: Slot<Shared>,
    /// For [`Borrowing::unique_reaches_mirror`].
    pub unique: Slot<Unique>,
    target: PhantomData<Box<T>>,
}

impl<const CANDIDATE: usize, A: ?Sized, B: ?Sized, C: ?Sized, D: ?Sized, T: ?Sized>
    Plan<CANDIDATE, A, B, C, D, T>
{
    /// The plan that its type stands for.
    pub const NEW: Self = Self {
        whole: Slot::NEW,
        value: Slot::NEW,
        shared: Slot::NEW,
        unique: Slot::NEW,
        target: PhantomData,
    };

    /// Adds what the repeats on [`Plan::whole`] and with the outer mirrors have shown.
    pub fn found<const WHOLE: bool, const OUTER: bool>(
        self,
        _: Flag<OUTER>,
        _: Flag<WHOLE>,
    ) -> Findings<CANDIDATE, WHOLE, OUTER, (), T> {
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
    pub fn found_borrowing<
        F,
        const WHOLE: bool,
        const OUTER: bool,
        const SHARED: bool,
        const UNIQUE: bool,
    >(
        self,
        _: F,
        _: Flag<OUTER>,
        _: (Flag<WHOLE>, Flag<SHARED>, Flag<UNIQUE>),
    ) -> Findings<CANDIDATE, WHOLE, OUTER, Repeats<F, SHARED, UNIQUE>, T> {
        Findings::NEW
    }
}

/// What rustc has said about a call, as a type. `More` is [`Repeats`] or `()`.
pub struct Findings<const CANDIDATE: usize, const WHOLE: bool, const OUTER: bool, More, T: ?Sized>(
    Slot<More>,
    Slot<T>,
);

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

impl<const CANDIDATE: usize, const WHOLE: bool, const OUTER: bool, More: MoreFindings, T: ?Sized>
    Findings<CANDIDATE, WHOLE, OUTER, More, T>
{
    /// The findings that its type stands for.
    pub const NEW: Self = Self(Slot::NEW, Slot::NEW);

    /// Its value.
    pub fn lookup(self, knowledge: Knowledge) -> Lookup {
        let lookup = Lookup {
            knowledge,
            candidate: Candidate::ALL[CANDIDATE],
            reaches_mirror: WHOLE,
            reaches_outer_mirror: OUTER,
            borrowing: More::BORROWING,
            target: None,
        };
        lookup.about(typeid::of::<T>())
    }
}

const DEVICE_INHERENT: usize = Candidate::DeviceInherent as usize;
const STD_INHERENT: usize = Candidate::StdInherent as usize;
const TAKEN_AS_IS: usize = Candidate::TakenAsIs as usize;
const TAKEN_BORROWED: usize = Candidate::TakenBorrowed as usize;
const UNKNOWN: usize = Candidate::Unknown as usize;

// `R` is the receiver, `T` its target, `O` the output, `K` the key of the name, `N` the number of
// arguments, and `S` whether the method may take `&self`.
ladder! { Planned::plan_repeats:
    [R: DeviceInherent<K> + ?Sized, T: ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&&&&&&&&&&&Call<R, T, O, K, N, S>
        => Plan<DEVICE_INHERENT, R, R, R, R>
        = Plan::NEW;
    [
        R: StdInherent<K, N, Owner: 'a> + ?Sized, T: ?Sized, O,
        const K: u64, const N: usize, const S: bool
    ]
        &&&&&&&&&&&&&Call<R, T, O, K, N, S>
        => Plan<STD_INHERENT, R, R::Owner, &'a R::Owner, &'a mut R::Owner>
        = Plan::NEW;
    [R: TakenAsIs<K, N, O> + ?Sized, T: ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&&&&&&&&&Call<R, T, O, K, N, S>
        => Plan<TAKEN_AS_IS, R, R, R, R>
        = Plan::NEW;
    [
        R: TakenBorrowed<K, N, O> + ?Sized + 'a, T: ?Sized, O,
        const K: u64, const N: usize, const S: bool
    ]
        &&&&&&&&&&&Call<R, T, O, K, N, S>
        => Plan<TAKEN_BORROWED, R, R, &'a R, R>
        = Plan::NEW;
    // A mirror takes `&mut self` on a reference, so these two would reach it before that
    // reference's own positions.
    ['r, B: Builtin + ?Sized, T: ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&&&&&&&Call<&'a mut &'r B, T, O, K, N, S>
        => Unplanned<&'r B, &'a mut &'r B>
        = Plan::NEW;
    ['r, B: Builtin + ?Sized, T: ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&&&&&&Call<&'a mut &'r mut B, T, O, K, N, S>
        => Unplanned<&'r mut B, &'a mut &'r mut B>
        = Plan::NEW;
    [R: ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&&&&&Call<R, Direct, O, K, N, S>
        => Unplanned<R, R>
        = Plan::NEW;

    // The rest are about the target. The call may yet mean a method of the receiver, with other
    // arguments than the target's takes, so they make no repeat that they can do without.
    [R: ?Sized, E: 'a, const LEN: usize, O, const K: u64, const N: usize]
        &&&&&&&Call<R, [E; LEN], O, K, N, true>
        where [[E; LEN]: StdInherent<K, N>]
        => Plan<STD_INHERENT, R, [E; LEN], &'a [E; LEN], R, [E; LEN]>
        = Plan::NEW;
    [R: ?Sized, E: 'a, const LEN: usize, O, const K: u64, const N: usize]
        &&&&&&Call<R, [E; LEN], O, K, N, false>
        where [[E; LEN]: StdInherent<K, N>]
        => Plan<STD_INHERENT, R, R, R, &'a mut [E; LEN], [E; LEN]>
        = Plan::NEW;
    [R: ?Sized, T: StdInherent<K, N>, O, const K: u64, const N: usize]
        &&&&&Call<R, T, O, K, N, true>
        => Plan<STD_INHERENT, R, T, R, R, T>
        = Plan::NEW;
    [R: ?Sized, T: StdInherent<K, N> + ?Sized, O, const K: u64, const N: usize, const S: bool]
        &&&&Call<R, T, O, K, N, S>
        => Plan<STD_INHERENT, R, R, R, R, T>
        = Plan::NEW;
    [R: ?Sized, T: TakenAsIs<K, N, O>, O, const K: u64, const N: usize, const S: bool]
        &&&Call<R, T, O, K, N, S>
        => Plan<TAKEN_AS_IS, R, R, R, R, T>
        = Plan::NEW;
    [R: ?Sized, T: TakenBorrowed<K, N, O>, O, const K: u64, const N: usize, const S: bool]
        &&Call<R, T, O, K, N, S>
        => Plan<TAKEN_BORROWED, R, T, R, R, T>
        = Plan::NEW;
    [R: ?Sized, T: Builtin + ?Sized, O, const K: u64, const N: usize, const S: bool]
        &Call<R, T, O, K, N, S>
        => Plan<UNKNOWN, R, R, R, R, T>
        = Plan::NEW;
    [R: ?Sized, T: ?Sized, O, const K: u64, const N: usize, const S: bool]
        Call<R, T, O, K, N, S>
        => Unplanned<R, R>
        = Plan::NEW;
}

/// The plan of a call to which no known method applies.
type Unplanned<Whole, Receiver> = Plan<UNKNOWN, Whole, Receiver, Receiver, Receiver>;

// The receiver of a repeat of `clone`, which would meet a mirror at once on a `&mut &mut T`.
ladder! { InnerUnique::inner_unique:
    ['r, T: ?Sized] &Slot<&mut &'r mut T> => Slot<&'r mut T> = Slot::NEW;
    [T: ?Sized] Slot<T> => Slot<T> = Slot::NEW;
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
            reaches_outer_mirror: false,
            target: None,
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
    /// Whether it reaches one that stands last among the positions of a `&mut` of a reference.
    reaches_outer_mirror: bool,
    /// The macro asks for this only where std has a method of that name which borrows its receiver.
    pub borrowing: Option<Borrowing>,
    /// The same for the type that the receiver dereferences to, if a method of std applies to that.
    pub target: Option<Target>,
}

impl Lookup {
    /// That of a call which can reach no mirror.
    fn plain(knowledge: Knowledge, candidate: Candidate) -> Self {
        Self {
            knowledge,
            candidate,
            reaches_mirror: false,
            reaches_outer_mirror: false,
            borrowing: None,
            target: None,
        }
    }

    /// Allows for a `&mut` of a reference in the receiver, where a repeat may meet a mirror before
    /// it has passed every position. Only an outermost one has the outer mirrors behind it.
    pub(crate) fn on(mut self, receiver: &Type) -> Self {
        let mut layers = receiver.layers();
        layers.pop();
        self.reaches_mirror &= match layers[..] {
            // The positions of the inner reference have had no repeat.
            [Takes::Unique]
                if self.candidate == Candidate::StdInherent && self.borrowing.is_none() =>
            {
                false
            }
            [Takes::Unique] => self.reaches_outer_mirror,
            _ => !layers.contains(&Takes::Unique),
        };
        self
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
