//! [`DeviceType`] for the types of std that are one number inside: `Wrapping`, `Saturating`,
//! `NonZero` and `Discriminant`.

use std::{
    mem::{Discriminant, discriminant},
    num::{NonZero, Saturating, Wrapping},
};

use super::{Builtin, DeviceType, decode, placeholder, std_adt};
use crate::{Field, Type, Variant};

/// Describes `T` as a struct whose one field is a `Number`.
fn wrapper<T, Number: DeviceType>(name: &'static str) -> Type {
    let number = Field::new("0", Number::describe(), 0);
    std_adt::<T>(name, vec![Variant::of_struct(vec![number])])
}

macro_rules! transparent {
    ($($wrapper:ident)*) => {$(
        impl<T: DeviceType> DeviceType for $wrapper<T> {
            fn describe() -> Type {
                wrapper::<Self, T>(stringify!($wrapper))
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self(placeholder()))
            }

            fn encode(&self, words: &mut Vec<u64>) {
                self.0.encode(words);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Some(Box::new(Self(decode(words)?)))
            }
        }
    )*};
}

transparent!(Wrapping Saturating);

/// std has its methods for each integer apart, so generic code cannot call them. `NonZero`'s bound
/// is unstable, so no impl can be generic over it. `#[inline]` leaves each to the crate that uses
/// it.
macro_rules! integers {
    ($($integer:ident)*) => {$(
        impl Builtin for Wrapping<$integer> {}
        impl Builtin for Saturating<$integer> {}
        impl Builtin for NonZero<$integer> {}

        impl DeviceType for NonZero<$integer> {
            #[inline]
            fn describe() -> Type {
                wrapper::<Self, $integer>("NonZero")
            }

            #[inline]
            fn placeholder() -> Box<Self> {
                Box::new(Self::new(placeholder()).unwrap_or(Self::MAX))
            }

            #[inline]
            fn encode(&self, words: &mut Vec<u64>) {
                self.get().encode(words);
            }

            #[inline]
            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Self::new(decode(words)?).map(Box::new)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// On a device it is the index of the variant.
impl<T: DeviceType> DeviceType for Discriminant<T> {
    fn describe() -> Type {
        wrapper::<Self, u32>("Discriminant")
    }

    fn placeholder() -> Box<Self> {
        Box::new(discriminant(&*T::placeholder()))
    }

    fn encode(&self, words: &mut Vec<u64>) {
        let is_this = |value: Box<T>| discriminant(&*value) == *self;
        let index = (0..).map_while(T::placeholder_variant).position(is_this);
        // A struct and a `Result` list no variants, and their placeholder is in the first.
        words.push(index.unwrap_or_else(|| usize::from(!is_this(T::placeholder()))) as u64);
    }
}
