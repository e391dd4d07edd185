//! Lets a device function hold a type that cannot implement [`DeviceType`].
//!
//! Rust lets no crate implement one crate's trait for another's type. It does let a crate implement
//! `Held<Tag, _>` for any type, if the `Tag` is its own. So a function that is marked
//! `foreign = Tag` asks that of its types in place of `DeviceType`, and rustc infers the *route*:
//! [`Own`] for a device type, or [`Declared`] for one that has a declared type somewhere in it.

use std::{any::TypeId, iter, marker::PhantomData, slice, sync::Arc};

use crate::{
    DeviceType, Type, session,
    trials::{self, End, Seen},
    witness::{Slot, Vetted},
};

/// [`DeviceType`], with the same methods, as a function that is marked `foreign = Tag` sees it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in device code",
    label = "not a device type",
    note = "add `#[derive(DeviceType)]` if the type is your own, or declare it in the `foreign!` \
            of `{Tag}` if it is another crate's"
)]
#[allow(missing_docs)]
pub trait Held<Tag, Route> {
    fn describe() -> Type;

    fn placeholder() -> Box<Self>;

    fn placeholder_variant(_index: usize) -> Option<Box<Self>> {
        None
    }

    fn steps(steps: &mut Vec<TypeId>) {
        steps.push(typeid::of::<Self>());
    }

    fn encode(&self, words: &mut Vec<u64>);

    fn decode(_words: &mut &[u64]) -> Option<Box<Self>> {
        None
    }

    /// A placeholder that a probe is about to pass. A trial sees only those of device types, at
    /// either end of a call.
    fn operand() -> Box<Self> {
        Self::placeholder()
    }

    /// Shows a trial a callee's result, likewise.
    fn show_result(&self) {}
}

/// The route of a [`DeviceType`].
pub struct Own;

/// The route of a declared type, and of what holds one. `Parts` has the routes of a tuple's fields.
pub struct Declared<Parts = ()>(PhantomData<Parts>);

impl<T: ?Sized> Slot<T> {
    /// Like [`Slot::vetted`], in a function that is marked `foreign = Tag`.
    pub fn held<Tag, Route>(self) -> Vetted<T>
    where
        T: Held<Tag, Route>,
    {
        Vetted {
            describe: T::describe,
            placeholder: T::operand,
            variant: T::placeholder_variant,
            encode: T::encode,
            steps: T::steps,
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType + ?Sized, Tag> Held<Tag, Own> for T {
    fn describe() -> Type {
        <T as DeviceType>::describe()
    }

    fn placeholder() -> Box<Self> {
        <T as DeviceType>::placeholder()
    }

    fn placeholder_variant(index: usize) -> Option<Box<Self>> {
        <T as DeviceType>::placeholder_variant(index)
    }

    fn steps(steps: &mut Vec<TypeId>) {
        <T as DeviceType>::steps(steps);
    }

    fn encode(&self, words: &mut Vec<u64>) {
        DeviceType::encode(self, words);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        <T as DeviceType>::decode(words)
    }

    fn operand() -> Box<Self> {
        trials::operand()
    }

    fn show_result(&self) {
        Seen(End::Callee, self).result();
    }
}

/// A held type as a device type, so that std's types can describe themselves around it.
#[repr(transparent)]
struct Wrapped<T, Tag, Route>(T, PhantomData<(Tag, Route)>);

impl<T: Held<Tag, Route>, Tag, Route> DeviceType for Wrapped<T, Tag, Route> {
    fn describe() -> Type {
        T::describe()
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self(*T::placeholder(), PhantomData))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.0.encode(words);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        Some(Box::new(Self(*T::decode(words)?, PhantomData)))
    }
}

macro_rules! references {
    ($($reference:ty, $is_mutable:literal;)*) => {$(
        impl<T: Held<Tag, Declared<P>> + ?Sized, Tag, P> Held<Tag, Declared<P>> for $reference {
            fn describe() -> Type {
                Type::Ref(T::describe, $is_mutable)
            }

            fn placeholder() -> Box<Self> {
                session::limit_bytes(T::describe().bytes());
                Box::new(Box::leak(T::placeholder()))
            }

            fn placeholder_variant(index: usize) -> Option<Box<Self>> {
                Some(Box::new(Box::leak(T::placeholder_variant(index)?)))
            }

            fn steps(steps: &mut Vec<TypeId>) {
                steps.push(typeid::of::<Self>());
                T::steps(steps);
            }

            fn encode(&self, words: &mut Vec<u64>) {
                T::encode(self, words);
            }
        }
    )*};
}

references! { &T, false; &mut T, true; }

impl<T: Held<Tag, Declared<P>>, Tag, P> Held<Tag, Declared<P>> for [T] {
    fn describe() -> Type {
        Type::Slice(Arc::new(T::describe()))
    }

    fn placeholder() -> Box<Self> {
        let elements = trials::fills(T::describe).then(|| *T::placeholder());
        elements.into_iter().collect()
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.len() as u64);
        for element in self {
            element.encode(words);
        }
    }
}

impl<T: Held<Tag, Declared<P>>, Tag, P, const N: usize> Held<Tag, Declared<P>> for [T; N] {
    fn describe() -> Type {
        Type::Array(Arc::new(T::describe()), N)
    }

    fn placeholder() -> Box<Self> {
        session::limit_bytes(size_of::<Self>());
        Box::new(std::array::from_fn(|_| *T::placeholder()))
    }

    fn steps(steps: &mut Vec<TypeId>) {
        steps.extend([typeid::of::<Self>(), typeid::of::<[T]>()]);
    }

    fn encode(&self, words: &mut Vec<u64>) {
        for element in self {
            element.encode(words);
        }
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        let elements = (0..N).map(|_| Some(*T::decode(words)?));
        elements.collect::<Option<Vec<T>>>()?.try_into().ok()
    }
}

impl<T: Held<Tag, Declared<P>>, Tag, P> Held<Tag, Declared<P>> for Option<T> {
    fn describe() -> Type {
        <Option<Wrapped<T, Tag, Declared<P>>> as DeviceType>::describe()
    }

    fn placeholder() -> Box<Self> {
        Box::new(trials::fills(T::describe).then(|| *T::placeholder()))
    }

    fn placeholder_variant(index: usize) -> Option<Box<Self>> {
        Some(Box::new((index == 1).then(|| *T::placeholder())))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.is_some().into());
        match self {
            Some(payload) => payload.encode(words),
            None => crate::pad(&T::describe(), words),
        }
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        let wrapped = <Option<Wrapped<T, Tag, Declared<P>>> as DeviceType>::decode(words)?;
        Some(Box::new(wrapped.map(|it| it.0)))
    }
}

/// A row is `[the routes that are open] (each field: its route)`. The rows of one length differ in
/// which field is the first to be declared.
macro_rules! tuples {
    ($([$($open:ident)*] ($($field:ident $index:tt: $route:ty),*))*) => {$(
        impl<$($field: Held<Tag, $route>,)* Tag, $($open),*> Held<Tag, Declared<($($route,)*)>>
            for ($($field,)*)
        {
            fn describe() -> Type {
                <($(Wrapped<$field, Tag, $route>,)*) as DeviceType>::describe()
            }

            fn placeholder() -> Box<Self> {
                Box::new(($(*$field::placeholder(),)*))
            }

            fn encode(&self, words: &mut Vec<u64>) {
                $(self.$index.encode(words);)*
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Some(Box::new(($(*$field::decode(words)?,)*)))
            }
        }
    )*};
}

tuples! {
    [P Rb] (A 0: Declared<P>, B 1: Rb)
    [P] (A 0: Own, B 1: Declared<P>)
    [P Rb Rc] (A 0: Declared<P>, B 1: Rb, C 2: Rc)
    [P Rc] (A 0: Own, B 1: Declared<P>, C 2: Rc)
    [P] (A 0: Own, B 1: Own, C 2: Declared<P>)
}

/// A row is `[generics] type;`, in which `T` has a declared type in it.
macro_rules! iterators {
    ($([$($generic:tt)*] $ty:ty;)*) => {$(
        impl<T: Held<Tag, Declared<P>>, Tag, P, $($generic)*> Held<Tag, Declared<P>> for $ty {
            fn describe() -> Type {
                Type::Iterator
            }

            fn placeholder() -> Box<Self> {
                let message = "an iterator over a type that `foreign!` declares cannot pass \
                               between device functions; pass the slice";
                session::give_up(message.into())
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    )*};
}

iterators! {
    [] slice::Iter<'_, T>;
    [] slice::IterMut<'_, T>;
    [const N: usize] std::array::IntoIter<T, N>;
    [] iter::Copied<T>;
    [] iter::Enumerate<T>;
    [] iter::Rev<T>;
    [] iter::Skip<T>;
    [] iter::StepBy<T>;
    [] iter::Take<T>;
    [F] iter::Filter<T, F>;
    [F] iter::Map<T, F>;
    [Other] iter::Zip<T, Other>;
}

/// Holds for a type that has no `Deref`, where [`has_no_deref`] can infer the route.
pub trait NoDeref<Route> {}

impl<T> NoDeref<Own> for T {}
impl<T: std::ops::Deref> NoDeref<Declared> for T {}

/// Has rustc refuse a type with a `Deref`, whose coercions the macros cannot see.
pub const fn has_no_deref<T: NoDeref<Route>, Route>() {}
