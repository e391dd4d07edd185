//! [`DeviceType`] for std's enums: `Option`, `Result`, the two `Ordering`s and a few more.

use std::{
    cmp::Ordering, num::FpCategory, ops::ControlFlow, slice::GetDisjointMutError, sync::atomic,
};

use super::{Builtin, DeviceType, decode, pad, placeholder, std_adt};
use crate::{Type, Variant, print, trials};

impl<T> Builtin for Option<T> {}

impl<T: DeviceType> DeviceType for Option<T> {
    const HAS_OUTPUT: bool = T::HAS_OUTPUT;

    fn describe() -> Type {
        let none = Variant::unit("None", 0);
        let some = Variant::wrapping("Some", 1, T::describe());
        std_adt::<Self>("Option", vec![none, some])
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
        let ok = Variant::wrapping("Ok", 0, T::describe());
        let err = Variant::wrapping("Err", 1, E::describe());
        std_adt::<Self>("Result", vec![ok, err])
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

impl<B, C> Builtin for ControlFlow<B, C> {}

/// Its variants are in the order of `Result`'s, whose lowering it shares.
impl<B: DeviceType, C: DeviceType> DeviceType for ControlFlow<B, C> {
    fn describe() -> Type {
        let goes_on = Variant::wrapping("Continue", 0, C::describe());
        let stops = Variant::wrapping("Break", 1, B::describe());
        std_adt::<Self>("ControlFlow", vec![goes_on, stops])
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::Continue(placeholder()))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        let result = match self {
            Self::Continue(value) => Ok(value),
            Self::Break(value) => Err(value),
        };
        result.encode(words);
    }
}

/// A row is an enum whose variants have no fields, and those variants in order.
macro_rules! bare_enums {
    ($($ty:ident: $($variant:ident)*;)*) => {$(
        impl DeviceType for $ty {
            fn describe() -> Type {
                let variants = vec![$(
                    Variant::unit(stringify!($variant), Self::$variant as i128)
                ),*];
                std_adt::<Self>(stringify!($ty), variants)
            }

            fn placeholder() -> Box<Self> {
                let [first, ..] = [$(Self::$variant),*];
                Box::new(first)
            }

            fn placeholder_variant(index: usize) -> Option<Box<Self>> {
                [$(Self::$variant),*].get(index).cloned().map(Box::new)
            }

            fn encode(&self, words: &mut Vec<u64>) {
                words.push(self.clone() as u64);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Self::placeholder_variant(print::word(words)? as usize)
            }
        }
    )*};
}

bare_enums! {
    FpCategory: Nan Infinite Zero Subnormal Normal;
    GetDisjointMutError: IndexOutOfBounds OverlappingIndices;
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
        let variant = |(name, order)| Variant::unit(name, order as i128);
        std_adt::<Self>("atomic::Ordering", MEMORY_ORDERINGS.map(variant).into())
    }

    fn placeholder() -> Box<Self> {
        Box::new(Self::Relaxed)
    }

    fn placeholder_variant(index: usize) -> Option<Box<Self>> {
        Some(Box::new(MEMORY_ORDERINGS.get(index)?.1))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        // The enum may gain variants, and the strongest ordering is right for any of them.
        let strongest = MEMORY_ORDERINGS.len() - 1;
        let index = MEMORY_ORDERINGS.iter().position(|(_, order)| order == self);
        words.push(index.unwrap_or(strongest) as u64);
    }
}

impl Builtin for Ordering {}

/// A variant's index is its discriminant plus 1, so comparing an index with 1 gives the variant.
impl DeviceType for Ordering {
    fn describe() -> Type {
        let variants = [("Less", -1), ("Equal", 0), ("Greater", 1)];
        let variant = |(name, discriminant)| Variant::unit(name, discriminant);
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
