//! [`DeviceType`], and its impls for the types of std and `half`.

use std::{
    any::TypeId,
    cmp::Ordering,
    iter::{Cloned, Copied, Enumerate, Filter, Map, Rev, Skip, StepBy, Take, Zip},
    marker::PhantomData,
    mem::offset_of,
    ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive},
    slice,
    sync::{Arc, atomic},
};

use half::{bf16, f16};

use crate::{Adt, Field, Scalar, Type, Variant, print, session, trials};

/// A type that device code can hold. Derive it for your own structs and enums.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in device code",
    label = "not a device type",
    note = "add `#[derive(DeviceType)]` if the type is your own; a device has no heap, text, \
            `dyn` or function pointers"
)]
pub trait DeviceType {
    #[doc(hidden)]
    fn describe() -> Type;

    /// Some valid value, which only a host method could read.
    #[doc(hidden)]
    fn placeholder() -> Box<Self>;

    /// Like `placeholder`, in the variant with this index. `None` unless it is an enum, or a
    /// reference to one.
    #[doc(hidden)]
    fn placeholder_variant(_index: usize) -> Option<Box<Self>> {
        None
    }

    #[doc(hidden)]
    fn placeholders(count: usize) -> Vec<Self>
    where
        Self: Sized,
    {
        (0..count).map(|_| placeholder()).collect()
    }

    /// Appends the types that rustc's search for a method goes through: this one, its referents,
    /// and an array's slice.
    #[doc(hidden)]
    fn steps(steps: &mut Vec<TypeId>) {
        steps.push(typeid::of::<Self>());
    }

    /// Appends one word for each scalar. A slice starts with its length. An enum is its variant's
    /// index, then the fields of every variant, with [`pad`] for those that it does not hold.
    #[doc(hidden)]
    fn encode(&self, words: &mut Vec<u64>);

    /// The inverse of `encode`, which takes its words from the front. `None` for a type that holds
    /// a reference.
    #[doc(hidden)]
    fn decode(_words: &mut &[u64]) -> Option<Box<Self>> {
        None
    }
}

/// Marks the types whose methods are std's wherever the type is spelled out, as opposed to being a
/// type parameter.
pub trait Builtin {}

/// A placeholder, by value.
pub fn placeholder<T: DeviceType>() -> T {
    *T::placeholder()
}

/// [`DeviceType::decode`], by value.
fn decode<T: DeviceType>(words: &mut &[u64]) -> Option<T> {
    T::decode(words).map(|value| *value)
}

/// Appends the zeros that stand for an absent value of type `ty`.
pub fn pad(ty: &Type, words: &mut Vec<u64>) {
    match ty {
        Type::Scalar(_) | Type::Slice(_) => words.push(0),
        Type::Ref(referent, _) => pad(&referent(), words),
        Type::Array(element, len) => (0..*len).for_each(|_| pad(element, words)),
        Type::Vector(_, len) => words.resize(words.len() + len, 0),
        Type::Adt(adt) => {
            words.extend(adt.is_enum.then_some(0));
            adt.variants
                .iter()
                .flat_map(|variant| &variant.fields)
                .for_each(|field| pad(&field.ty, words));
        }
        Type::Matrix(..) | Type::Image(_) | Type::Iterator => {}
    }
}

macro_rules! scalars {
    ($($ty:ident $scalar:ident |$value:ident| $bits:expr, $decoded:expr;)*) => {$(
        impl Builtin for $ty {}

        impl DeviceType for $ty {
            fn describe() -> Type {
                Type::Scalar(Scalar::$scalar)
            }

            fn placeholder() -> Box<Self> {
                let word = trials::sample(Scalar::$scalar);
                Self::decode(&mut [word].as_slice()).unwrap_or_default()
            }

            fn placeholders(count: usize) -> Vec<Self> {
                vec![placeholder(); count]
            }

            fn encode(&self, words: &mut Vec<u64>) {
                let $value = *self;
                words.push($bits as u64);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                let $value = print::word(words)?;
                Some(Box::new($decoded))
            }
        }
    )*};
}

scalars! {
    bool Bool |x| x, x != 0;
    u8 U8 |x| x, x as u8;
    u16 U16 |x| x, x as u16;
    u32 U32 |x| x, x as u32;
    u64 U64 |x| x, x;
    usize Usize |x| x, x as usize;
    i8 I8 |x| x.cast_unsigned(), x as i8;
    i16 I16 |x| x.cast_unsigned(), x as i16;
    i32 I32 |x| x.cast_unsigned(), x as i32;
    i64 I64 |x| x, x as i64;
    isize Isize |x| x, x as isize;
    f16 F16 |x| x.to_bits(), f16::from_bits(x as u16);
    bf16 BF16 |x| x.to_bits(), bf16::from_bits(x as u16);
    f32 F32 |x| x.to_bits(), f32::from_bits(x as u32);
    f64 F64 |x| x.to_bits(), f64::from_bits(x);
}

macro_rules! references {
    ($($reference:ty, $mutable:literal;)*) => {$(
        impl<T: Builtin + ?Sized> Builtin for $reference {}

        impl<T: DeviceType + ?Sized> DeviceType for $reference {
            fn describe() -> Type {
                Type::Ref(T::describe, $mutable)
            }

            // Each instance of a function is traced once in a process, which bounds what leaks
            // here.
            fn placeholder() -> Box<Self> {
                // A struct is built on the stack, so its size is checked before that frame is
                // entered.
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

impl<T> Builtin for [T] {}

impl<T: DeviceType> DeviceType for [T] {
    fn describe() -> Type {
        Type::Slice(Arc::new(T::describe()))
    }

    fn placeholder() -> Box<Self> {
        T::placeholders(usize::from(trials::fills(T::describe))).into()
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.len() as u64);
        self.iter().for_each(|element| element.encode(words));
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        (0..print::word(words)?).map(|_| decode(words)).collect()
    }
}

impl<T, const N: usize> Builtin for [T; N] {}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    fn describe() -> Type {
        Type::Array(Arc::new(T::describe()), N)
    }

    fn placeholder() -> Box<Self> {
        session::limit_bytes(size_of::<Self>());
        T::placeholders(N)
            .try_into()
            .unwrap_or_else(|_| unreachable!("there are N elements"))
    }

    fn steps(steps: &mut Vec<TypeId>) {
        steps.extend([typeid::of::<Self>(), typeid::of::<[T]>()]);
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.iter().for_each(|element| element.encode(words));
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        (0..N)
            .map(|_| decode(words))
            .collect::<Option<Vec<T>>>()?
            .try_into()
            .ok()
    }
}

fn std_adt<T>(name: &'static str, variants: Vec<Variant>) -> Type {
    let derives = &["Clone", "PartialEq", "PartialOrd"];
    let id = typeid::of::<T>();
    let bytes = size_of::<T>();
    let is_enum = variants.len() > 1;
    Adt {
        name,
        id,
        bytes,
        is_enum,
        is_std: true,
        derives,
        deref: None,
        variants,
    }
    .into()
}

/// Gives the fields of a struct: from words if it has any, and otherwise as placeholders.
struct Parts<'a, 'w>(Option<&'a mut &'w [u64]>);

impl Parts<'_, '_> {
    fn take<T: DeviceType>(&mut self) -> Option<T> {
        self.0
            .as_deref_mut()
            .map_or_else(|| Some(placeholder()), decode)
    }
}

trait Assemble {
    fn assemble(words: Option<&mut &[u64]>) -> Option<Box<Self>>;
}

/// An inclusive range can be made exhausted only by running it, so `Debug` shows one as if it were
/// not.
fn inclusive<T>(start: T, end: T, _is_exhausted: bool) -> RangeInclusive<T> {
    start..=end
}

/// `[generics] type, name, |part| a value made of `part`s, |self| { field: type = value at offset }`
macro_rules! structs {
    ($([$($generic:ident)*] $ty:ty, $name:literal, |$part:pat_param| $build:expr,
       |$this:pat_param| { $($field:tt: $field_ty:ty = $value:expr, $offset:expr;)* })*) => {$(
        impl<$($generic),*> Builtin for $ty {}

        impl<$($generic: DeviceType),*> Assemble for $ty {
            fn assemble(words: Option<&mut &[u64]>) -> Option<Box<Self>> {
                let $part = &mut Parts(words);
                Some(Box::new($build))
            }
        }

        impl<$($generic: DeviceType),*> DeviceType for $ty {
            fn describe() -> Type {
                let fields = vec![$(Field { name: stringify!($field), ty: <$field_ty>::describe(), offset: $offset }),*];
                std_adt::<Self>($name, vec![Variant { name: "", discriminant: 0, fields }])
            }

            fn placeholder() -> Box<Self> {
                Self::assemble(None).unwrap_or_else(|| unreachable!("placeholders do not run out"))
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Self::assemble(Some(words))
            }

            fn encode(&self, _words: &mut Vec<u64>) {
                let $this = self;
                $($value.encode(_words);)*
            }
        }
    )*};
}

structs! {
    [] (), "", |_| (), |_| {}
    [] RangeFull, "RangeFull", |_| .., |_| {}
    [T] PhantomData<T>, "PhantomData", |_| PhantomData, |_| {}
    [T] Range<T>, "Range", |part| part.take()?..part.take()?, |r| { start: T = r.start, 0; end: T = r.end, 0; }
    [T] RangeFrom<T>, "RangeFrom", |part| part.take()?.., |r| { start: T = r.start, 0; }
    [T] RangeTo<T>, "RangeTo", |part| ..part.take()?, |r| { end: T = r.end, 0; }
    [T] RangeToInclusive<T>, "RangeToInclusive", |part| ..=part.take()?, |r| { end: T = r.end, 0; }
    [T] RangeInclusive<T>, "RangeInclusive", |part| inclusive(part.take()?, part.take()?, part.take()?), |r| {
        start: T = r.start(), 0;
        end: T = r.end(), 0;
        exhausted: bool = matches!(std::ops::RangeBounds::end_bound(r), std::ops::Bound::Excluded(_)), 0;
    }
}

macro_rules! tuples {
    ($(($($element:ident $index:tt)*))*) => {
        structs! {$(
            [$($element)*] ($($element,)*), "", |part| ($(part.take::<$element>()?,)*), |tuple| {
                $($index: $element = tuple.$index, offset_of!(Self, $index);)*
            }
        )*}
    };
}

tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

impl<T> Builtin for Option<T> {}

impl<T: DeviceType> DeviceType for Option<T> {
    fn describe() -> Type {
        let fields = vec![Field {
            name: "0",
            ty: T::describe(),
            offset: 0,
        }];
        let none = Variant {
            name: "None",
            discriminant: 0,
            fields: Vec::new(),
        };
        std_adt::<Self>(
            "Option",
            vec![
                none,
                Variant {
                    name: "Some",
                    discriminant: 1,
                    fields,
                },
            ],
        )
    }

    fn placeholder() -> Box<Self> {
        Box::new(trials::fills(T::describe).then(placeholder))
    }

    fn placeholder_variant(index: usize) -> Option<Box<Self>> {
        Some(Box::new((index == 1).then(placeholder)))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.is_some().into());
        match self {
            Some(value) => value.encode(words),
            None => pad(&T::describe(), words),
        }
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        match print::word(words)? {
            0 => print::skip(&T::describe(), words).map(|()| Box::new(None)),
            _ => decode(words).map(|value| Box::new(Some(value))),
        }
    }
}

impl<T, E> Builtin for Result<T, E> {}

impl<T: DeviceType, E: DeviceType> DeviceType for Result<T, E> {
    fn describe() -> Type {
        let variant = |name, discriminant, ty| Variant {
            name,
            discriminant,
            fields: vec![Field {
                name: "0",
                ty,
                offset: 0,
            }],
        };
        std_adt::<Self>(
            "Result",
            vec![
                variant("Ok", 0, T::describe()),
                variant("Err", 1, E::describe()),
            ],
        )
    }

    fn placeholder() -> Box<Self> {
        Box::new(Ok(placeholder()))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(self.is_err().into());
        match self {
            Ok(value) => {
                value.encode(words);
                pad(&E::describe(), words);
            }
            Err(error) => {
                pad(&T::describe(), words);
                error.encode(words);
            }
        }
    }
}

const MEMORY_ORDERINGS: [(&str, atomic::Ordering); 5] = {
    use atomic::Ordering::*;
    [
        ("Relaxed", Relaxed),
        ("Release", Release),
        ("Acquire", Acquire),
        ("AcqRel", AcqRel),
        ("SeqCst", SeqCst),
    ]
};

impl DeviceType for atomic::Ordering {
    fn describe() -> Type {
        let variant = |(name, order)| Variant {
            name,
            discriminant: order as i128,
            fields: Vec::new(),
        };
        std_adt::<Self>("atomic::Ordering", MEMORY_ORDERINGS.map(variant).into())
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::Relaxed)
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push(
            MEMORY_ORDERINGS
                .iter()
                .position(|(_, order)| order == self)
                .unwrap_or(4) as u64,
        );
    }
}

impl Builtin for Ordering {}

impl DeviceType for Ordering {
    fn describe() -> Type {
        let variants = [("Less", -1), ("Equal", 0), ("Greater", 1)];
        let variant = |(name, discriminant)| Variant {
            name,
            discriminant,
            fields: Vec::new(),
        };
        std_adt::<Self>("Ordering", variants.map(variant).into())
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::Equal)
    }

    fn placeholder_variant(index: usize) -> Option<Box<Self>> {
        Some(Box::new(index.cmp(&1)))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        words.push((*self as i64 + 1) as u64);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        Some(Box::new(print::word(words)?.cmp(&1)))
    }
}

macro_rules! iterators {
    ($([$($generics:tt)*] $ty:ty => $placeholder:expr;)*) => {$(
        impl<$($generics)*> DeviceType for $ty {
            fn describe() -> Type {
                Type::Iterator
            }

            fn placeholder() -> Box<Self> {
                $placeholder.map(Box::new).unwrap_or_else(|| {
                    session::give_up("an iterator that holds a closure cannot pass between device functions; pass the closure".into())
                })
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    )*};
}

iterators! {
    [T: DeviceType] slice::Iter<'_, T> => Some(Self::default());
    [T: DeviceType] slice::IterMut<'_, T> => Some(Self::default());
    [T: DeviceType] slice::ChunksExact<'_, T> => Some(<&[T]>::default().chunks_exact(1));
    [T: DeviceType] slice::ChunksExactMut<'_, T> => Some(<&mut [T]>::default().chunks_exact_mut(1));
    [T: DeviceType] slice::Chunks<'_, T> => Some(<&[T]>::default().chunks(1));
    [T: DeviceType] slice::ChunksMut<'_, T> => Some(<&mut [T]>::default().chunks_mut(1));
    [T: DeviceType] slice::Windows<'_, T> => Some(<&[T]>::default().windows(1));
    [T: DeviceType, const N: usize] std::array::IntoIter<T, N> => Some(placeholder::<[T; N]>().into_iter());
    [I: DeviceType + DoubleEndedIterator] Rev<I> => Some(placeholder::<I>().rev());
    [I: DeviceType + Iterator] StepBy<I> => Some(placeholder::<I>().step_by(1));
    [I: DeviceType + Iterator] Enumerate<I> => Some(placeholder::<I>().enumerate());
    [I: DeviceType + Iterator] Skip<I> => Some(placeholder::<I>().skip(1));
    [I: DeviceType + Iterator] Take<I> => Some(placeholder::<I>().take(0));
    ['a, T: Copy + 'a, I: DeviceType + Iterator<Item = &'a T>] Copied<I> => Some(placeholder::<I>().copied());
    ['a, T: Clone + 'a, I: DeviceType + Iterator<Item = &'a T>] Cloned<I> => Some(placeholder::<I>().cloned());
    [I: DeviceType + Iterator, J: DeviceType + Iterator] Zip<I, J> => Some(placeholder::<I>().zip(placeholder::<J>()));
    [I: DeviceType, F] Map<I, F> => None;
    [I: DeviceType, F] Filter<I, F> => None;
}
