//! [`DeviceType`] for std's iterators, so that they can pass between device functions.
//!
//! The lowering follows an iterator symbolically, so none has fields or an encoding.

use std::iter::{Cloned, Copied, Enumerate, Filter, Map, Rev, Skip, StepBy, Take, Zip};
use std::slice;

use super::{DeviceType, placeholder};
use crate::{Type, session};

const HOLDS_CLOSURE: &str =
    "an iterator that holds a closure cannot pass between device functions; pass the closure";

/// A row is `[generics] type => a placeholder, if one can be made`.
macro_rules! iterators {
    ($([$($generics:tt)*] $ty:ty => $placeholder:expr;)*) => {$(
        impl<$($generics)*> DeviceType for $ty {
            fn describe() -> Type {
                Type::Iterator
            }

            fn placeholder() -> Box<Self> {
                $placeholder.map(Box::new).unwrap_or_else(|| {
                    session::give_up(HOLDS_CLOSURE.into())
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
    [T: DeviceType] slice::ChunksExactMut<'_, T>
        => Some(<&mut [T]>::default().chunks_exact_mut(1));
    [T: DeviceType] slice::Chunks<'_, T> => Some(<&[T]>::default().chunks(1));
    [T: DeviceType] slice::ChunksMut<'_, T> => Some(<&mut [T]>::default().chunks_mut(1));
    [T: DeviceType] slice::Windows<'_, T> => Some(<&[T]>::default().windows(1));
    [T: DeviceType, const N: usize] std::array::IntoIter<T, N>
        => Some(placeholder::<[T; N]>().into_iter());
    [I: DeviceType + DoubleEndedIterator] Rev<I> => Some(placeholder::<I>().rev());
    [I: DeviceType + Iterator] StepBy<I> => Some(placeholder::<I>().step_by(1));
    [I: DeviceType + Iterator] Enumerate<I> => Some(placeholder::<I>().enumerate());
    [I: DeviceType + Iterator] Skip<I> => Some(placeholder::<I>().skip(1));
    [I: DeviceType + Iterator] Take<I> => Some(placeholder::<I>().take(0));
    ['a, T: Copy + 'a, I: DeviceType + Iterator<Item = &'a T>] Copied<I>
        => Some(placeholder::<I>().copied());
    ['a, T: Clone + 'a, I: DeviceType + Iterator<Item = &'a T>] Cloned<I>
        => Some(placeholder::<I>().cloned());
    [I: DeviceType + Iterator, J: DeviceType + Iterator] Zip<I, J>
        => Some(placeholder::<I>().zip(placeholder::<J>()));
    [I: DeviceType, F] Map<I, F> => None;
    [I: DeviceType, F] Filter<I, F> => None;
}
