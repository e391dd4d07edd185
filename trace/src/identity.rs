//! What a device function says about itself, so that a probe can tell it from a host function that
//! calls it.
//!
//! `macros/src/identity.rs` writes the [`Identity`]. Where that depends on whether a type has a
//! trait, it uses a path that can resolve in two ways: to an inherent item that exists only under
//! the bound, or else to the one in [`Fallback`].

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
    ops,
};

use spirl_stdlib::key;

use crate::{
    DeviceType,
    lookup::{Derived, DeviceInherent},
    paths, placeholder, type_id_of,
};

/// A function with its generic arguments chosen. Each has a type of its own.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub(crate) id: TypeId,
    /// Its `type_name`, for messages and for naming the functions of std.
    pub(crate) path: &'static str,
}

/// The [`Item`] of a function.
pub fn item<F>(function: &F) -> Item {
    Item {
        id: type_id_of(function),
        path: type_name::<F>(),
    }
}

/// Which function a device function is, and where it stands.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Identity {
    /// A free function.
    Free(Item),
    /// One of an inherent `impl`, which is private to a module: `self`, `super`, `crate::a`, or
    /// `""` if it is public.
    Inherent {
        item: Item,
        visibility: &'static str,
    },
    /// A trait's own body for a function.
    Default(Item),
    /// One of an `impl` of a trait.
    Impl {
        item: Item,
        /// The function of this name and signature among std's operators and `From`, which may be
        /// `item` itself.
        operator: Option<Item>,
        /// Whether `Self` is known to have an inherent function of this name that is not device
        /// code.
        is_hidden: bool,
        /// Whether the `impl` calls a macro, whose functions `#[device]` cannot see.
        has_macros: bool,
        /// For a required method of an iterator or a comparison, the names of the `impl`'s
        /// functions.
        siblings: &'static [&'static str],
        /// Those of them that could not be made device code.
        host_siblings: &'static [&'static str],
        /// For `Iterator`, the inherent host methods of `Self` that could hide one of its own.
        /// `None` if they are not known.
        host_methods: Option<&'static [&'static str]>,
        /// For `index`, a call of the `index_mut` of the same types, if there is one.
        index_mut: Option<fn()>,
    },
    /// One of an `impl` of a trait that has type parameters of its own. It may bound them less than
    /// the trait does, and then cannot name itself, so it gives the `type_name`s of `Self` and of a
    /// closure in its body.
    GenericImpl {
        owner: &'static str,
        closure: &'static str,
    },
}

impl Identity {
    /// Whether a call of `callee` runs this function and nothing else.
    pub(crate) fn is(&self, callee: Item) -> bool {
        match *self {
            Self::Free(item)
            | Self::Inherent { item, .. }
            | Self::Default(item)
            | Self::Impl { item, .. } => item.id == callee.id,
            Self::GenericImpl { owner, closure } => paths::encloses(callee.path, owner, closure),
        }
    }

    /// Whether this is the function of its name in one of std's operators or conversions, or one
    /// that Rust calls implicitly.
    pub(crate) fn is_operator(&self) -> bool {
        match self {
            Self::Impl { item, operator, .. } => operator.is_some_and(|it| it.id == item.id),
            _ => false,
        }
    }
}

/// Whether code in the module `from` can name an item of the module `home` that has this
/// `visibility`.
pub(crate) fn is_visible(visibility: &str, home: &str, from: &str) -> bool {
    if visibility.is_empty() {
        return true;
    }
    let mut scope: Vec<_> = home.split("::").collect();
    for segment in visibility.split("::") {
        match segment {
            "self" => {}
            "super" => {
                scope.pop();
            }
            "crate" => scope.truncate(1),
            module => scope.push(module),
        }
    }
    let caller: Vec<_> = from.split("::").collect();
    caller.starts_with(&scope)
}

/// A function of an `impl` for `Owner`, by its name and by the types of its first two parameters.
pub struct Signature<Owner: ?Sized, First, Second, const NAME: u64>(
    PhantomData<(First, Second, Box<Owner>)>,
);

/// Holds for the [`Signature`] of one of std's operators or conversions, or of a method that Rust
/// calls implicitly.
pub trait Operator {
    /// That function.
    fn item() -> Item;
}

impl<Owner: ?Sized, First, Second, const NAME: u64> Signature<Owner, First, Second, NAME>
where
    Self: Operator,
{
    /// Hides [`Fallback::operator`].
    pub fn operator() -> Option<Item> {
        Some(Self::item())
    }
}

impl<A, B> Signature<A, &A, B, { key("index") }>
where
    A: ops::IndexMut<B> + DeviceType + ?Sized,
    B: DeviceType,
{
    /// Hides [`Fallback::index_mut`].
    pub fn index_mut() -> Option<fn()> {
        Some(|| {
            let _ = A::index_mut(&mut A::placeholder(), placeholder());
        })
    }
}

/// Implements [`Operator`] from lines of `[generics] (first, second): Trait => functions, ..;`. `A`
/// is `Self`, and the brackets hold the types of the first two parameters.
macro_rules! operators {
    ($($generics:tt $parameters:tt: $($bound:path => $($name:ident)*),*;)*) => {
        $($($(operators!(@ $generics $parameters $bound, $name);)*)*)*
    };
    (@ [$($generics:tt)*] ($first:ty, $second:ty) $bound:path, $name:ident) => {
        impl<$($generics)*> Operator for Signature<A, $first, $second, { key(stringify!($name)) }>
        where
            A: $bound,
        {
            fn item() -> Item {
                item(&<A as $bound>::$name)
            }
        }
    };
}

operators! {
    [A] (A, ()): ops::Neg => neg, ops::Not => not;
    [A] (A, ()): IntoIterator => into_iter;
    [A: ?Sized] (&A, ()): ops::Deref => deref, Iterator => size_hint, ExactSizeIterator => len;
    [A: ?Sized] (&mut A, ()):
        ops::DerefMut => deref_mut,
        Iterator => next,
        DoubleEndedIterator => next_back;
    [A, B] (B, ()): From<B> => from, TryFrom<B> => try_from;
    [A, B] (A, B):
        ops::Add<B> => add,
        ops::Sub<B> => sub,
        ops::Mul<B> => mul,
        ops::Div<B> => div,
        ops::Rem<B> => rem,
        ops::BitAnd<B> => bitand,
        ops::BitOr<B> => bitor,
        ops::BitXor<B> => bitxor,
        ops::Shl<B> => shl,
        ops::Shr<B> => shr;
    [A: ?Sized, B] (&mut A, B):
        ops::AddAssign<B> => add_assign,
        ops::SubAssign<B> => sub_assign,
        ops::MulAssign<B> => mul_assign,
        ops::DivAssign<B> => div_assign,
        ops::RemAssign<B> => rem_assign,
        ops::BitAndAssign<B> => bitand_assign,
        ops::BitOrAssign<B> => bitor_assign,
        ops::BitXorAssign<B> => bitxor_assign,
        ops::ShlAssign<B> => shl_assign,
        ops::ShrAssign<B> => shr_assign,
        ops::IndexMut<B> => index_mut;
    [A: ?Sized, B] (&A, B): ops::Index<B> => index;
    [A] (A, A): Ord => min max;
    [A: ?Sized] (&A, &A): Ord => cmp;
    [A: ?Sized, B: ?Sized] (&A, &B):
        PartialEq<B> => eq ne,
        PartialOrd<B> => partial_cmp lt le gt ge;
}

/// A type, in which to look for an inherent function of this name that is not device code.
pub struct Owner<T: ?Sized, const NAME: u64>(PhantomData<Box<T>>);

impl<T: Derived + ?Sized, const NAME: u64> Owner<T, NAME> {
    /// Hides [`Fallback::IS_DERIVED`].
    pub const IS_DERIVED: bool = true;
}

impl<T: DeviceInherent<NAME> + ?Sized, const NAME: u64> Owner<T, NAME> {
    /// Hides [`Fallback::IS_DEVICE`].
    pub const IS_DEVICE: bool = true;
}

/// The type to look in: the owner if `WANTED`, and otherwise one that has no functions.
pub trait Searched<const WANTED: bool> {
    /// That type.
    type Type: ?Sized;
}

impl<T: ?Sized, const NAME: u64> Searched<true> for Owner<T, NAME> {
    type Type = T;
}

impl<T: ?Sized, const NAME: u64> Searched<false> for Owner<T, NAME> {
    type Type = ();
}

/// What is found on a [`Signature`] or an [`Owner`] that lacks the trait which is asked about.
pub trait Fallback {
    /// Whether the type is a user's.
    const IS_DERIVED: bool = false;
    /// Whether its inherent function of that name is device code.
    const IS_DEVICE: bool = false;

    /// The function of std that has this signature.
    fn operator() -> Option<Item> {
        None
    }

    /// A call of the `index_mut` that goes with this `index`.
    fn index_mut() -> Option<fn()> {
        None
    }
}

impl<Owner: ?Sized, First, Second, const NAME: u64> Fallback
    for Signature<Owner, First, Second, NAME>
{
}
impl<T: ?Sized, const NAME: u64> Fallback for Owner<T, NAME> {}
