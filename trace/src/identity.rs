//! What a device function says about itself, so that a probe can tell it from a host function that
//! calls it.

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
    ops,
};

use crate::{
    lookup::{Derived, DeviceInherent, key},
    type_id_of,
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
            Self::GenericImpl { owner, closure } => is_printed_alike(callee.path, owner, closure),
        }
    }

    /// Whether this is the function of its name in one of std's operators, or in `From`.
    pub(crate) fn is_operator(&self) -> bool {
        matches!(self, Self::Impl { item, operator: Some(operator), .. } if item.id == operator.id)
    }
}

/// Whether `closure` is in the function `<owner as Trait>::name<..>` that `callee` names. rustc
/// prints the closure in the same way, or as `module::<impl Trait for owner>::name<..>`, by where
/// the `impl` is.
fn is_printed_alike(callee: &str, owner: &str, closure: &str) -> bool {
    let Some(rest) = callee.strip_prefix(&format!("<{owner} as ")) else {
        return false;
    };
    let Some((bound, function)) = split_at_closing_bracket(rest) else {
        return false;
    };
    let name = function.split('<').next().unwrap_or(function);
    let heads = [
        format!("<{owner} as {bound}>{name}<"),
        format!("<impl {bound} for {owner}>{name}<"),
    ];
    // Inside brackets, the same text would be part of a generic argument.
    let mut depth = 0;
    closure.char_indices().any(|(at, c)| {
        let is_outside = depth == 0;
        depth += i32::from(c == '<') - i32::from(c == '>');
        is_outside && heads.iter().any(|head| closure[at..].starts_with(head))
    })
}

/// Splits `Trait<A>>::name` round the bracket that closes nothing in it.
fn split_at_closing_bracket(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    text.split_once(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth < 0
    })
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
            "super" => drop(scope.pop()),
            "crate" => scope.truncate(1),
            module => scope.push(module),
        }
    }
    from.split("::").collect::<Vec<_>>().starts_with(&scope)
}

/// A function of an `impl` for `Owner`, by its name and by the types of its first two parameters.
pub struct Signature<Owner: ?Sized, First, Second, const NAME: u64>(
    PhantomData<(First, Second, Box<Owner>)>,
);

/// Holds for the [`Signature`] of one of std's operators, or of `From::from`.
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

/// `[generics] (first, second): Trait::function ..`, where `A` is `Self`.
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
    [A, B] (B, ()): From<B> => from;
    [A, B] (A, B): ops::Add<B> => add, ops::Sub<B> => sub, ops::Mul<B> => mul, ops::Div<B> => div, ops::Rem<B> => rem,
        ops::BitAnd<B> => bitand, ops::BitOr<B> => bitor, ops::BitXor<B> => bitxor, ops::Shl<B> => shl,
        ops::Shr<B> => shr;
    [A: ?Sized, B] (&mut A, B): ops::AddAssign<B> => add_assign, ops::SubAssign<B> => sub_assign,
        ops::MulAssign<B> => mul_assign, ops::DivAssign<B> => div_assign, ops::RemAssign<B> => rem_assign,
        ops::BitAndAssign<B> => bitand_assign, ops::BitOrAssign<B> => bitor_assign,
        ops::BitXorAssign<B> => bitxor_assign, ops::ShlAssign<B> => shl_assign, ops::ShrAssign<B> => shr_assign,
        ops::IndexMut<B> => index_mut;
    [A: ?Sized, B] (&A, B): ops::Index<B> => index;
    [A: ?Sized, B: ?Sized] (&A, &B): PartialEq<B> => eq ne, PartialOrd<B> => partial_cmp lt le gt ge;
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
}

impl<Owner: ?Sized, First, Second, const NAME: u64> Fallback
    for Signature<Owner, First, Second, NAME>
{
}
impl<T: ?Sized, const NAME: u64> Fallback for Owner<T, NAME> {}
