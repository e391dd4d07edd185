//! [`DeviceType`] for tuples, ranges, `Reverse` and `PhantomData`.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::{
    Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};

use super::{Builtin, DeviceType, decode, placeholder, std_adt};
use crate::{Field, Type, Variant};

/// Gives the fields of a struct: from words if it has any, and otherwise as placeholders.
struct Parts<'a, 'w>(Option<&'a mut &'w [u64]>);

impl Parts<'_, '_> {
    fn take<T: DeviceType>(&mut self) -> Option<T> {
        match &mut self.0 {
            Some(words) => decode(words),
            None => Some(placeholder()),
        }
    }
}

/// Makes a value field by field, which serves both `decode` and `placeholder`.
trait Assemble {
    fn assemble(words: Option<&mut &[u64]>) -> Option<Box<Self>>;
}

/// An inclusive range can be made exhausted only by running it, so `Debug` shows one as if it were
/// not.
fn inclusive<T>(start: T, end: T, _is_exhausted: bool) -> RangeInclusive<T> {
    start..=end
}

/// A row gives a type's generics, the type, its name, how to make a value from its parts in order,
/// and then each field as `name: type = value, offset;`.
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
            const HAS_OUTPUT: bool = false $(|| $generic::HAS_OUTPUT)*;

            fn describe() -> Type {
                let fields = vec![
                    $(Field::new(stringify!($field), <$field_ty>::describe(), $offset)),*
                ];
                std_adt::<Self>($name, vec![Variant::of_struct(fields)])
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
    [T] Reverse<T>, "Reverse", |part| Reverse(part.take()?), |reversed| {
        0: T = reversed.0, 0;
    }
    [T] Range<T>, "Range", |part| part.take()?..part.take()?, |range| {
        start: T = range.start, 0;
        end: T = range.end, 0;
    }
    [T] RangeFrom<T>, "RangeFrom", |part| part.take()?.., |range| {
        start: T = range.start, 0;
    }
    [T] RangeTo<T>, "RangeTo", |part| ..part.take()?, |range| {
        end: T = range.end, 0;
    }
    [T] RangeToInclusive<T>, "RangeToInclusive", |part| ..=part.take()?, |range| {
        end: T = range.end, 0;
    }
    [T] RangeInclusive<T>, "RangeInclusive",
    |part| inclusive(part.take()?, part.take()?, part.take()?), |range| {
        start: T = range.start(), 0;
        end: T = range.end(), 0;
        exhausted: bool = matches!(range.end_bound(), Bound::Excluded(_)), 0;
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
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}
