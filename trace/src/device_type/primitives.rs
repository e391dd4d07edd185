//! [`DeviceType`] for numbers, `bool`, references, slices and arrays.

use std::{any::TypeId, sync::Arc};

use half::{bf16, f16};

use super::{Builtin, DeviceType, decode, placeholder};
use crate::{Scalar, Type, print, session, trials};

/// A row is `type Variant |value| its bits, the value of those bits`.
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

/// A 128-bit integer is two words, the low one first.
macro_rules! wide_integers {
    ($($ty:ident $scalar:ident;)*) => {$(
        impl Builtin for $ty {}

        impl DeviceType for $ty {
            fn describe() -> Type {
                Type::Scalar(Scalar::$scalar)
            }

            fn placeholder() -> Box<Self> {
                Box::new(trials::sample(Scalar::$scalar).cast_signed() as Self)
            }

            fn encode(&self, words: &mut Vec<u64>) {
                words.extend([*self as u64, (*self >> 64) as u64]);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                let low = Self::from(print::word(words)?);
                let high = Self::from(print::word(words)?);
                Some(Box::new(high << 64 | low))
            }
        }
    )*};
}

wide_integers! { u128 U128; i128 I128; }

macro_rules! references {
    ($($reference:ty, $mutable:literal;)*) => {$(
        impl<T: Builtin + ?Sized> Builtin for $reference {}

        impl<T: DeviceType + ?Sized> DeviceType for $reference {
            const IS_DERIVED: bool = T::IS_DERIVED;
            const HAS_OUTPUT: bool = $mutable;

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
        for element in self {
            element.encode(words);
        }
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        (0..print::word(words)?).map(|_| decode(words)).collect()
    }
}

impl<T, const N: usize> Builtin for [T; N] {}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const HAS_OUTPUT: bool = T::HAS_OUTPUT;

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
        for element in self {
            element.encode(words);
        }
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        (0..N)
            .map(|_| decode(words))
            .collect::<Option<Vec<T>>>()?
            .try_into()
            .ok()
    }
}
