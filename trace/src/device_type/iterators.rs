//! [`DeviceType`] for std's iterators, so that they can pass between device functions.
//!
//! The lowering follows an iterator symbolically, so none has fields or an encoding.

use std::{array, iter, option, result, slice};

use super::{Builtin, DeviceType, pad, placeholder, std_adt};
use crate::{Field, Type, Variant, session};

const HOLDS_CLOSURE: &str = "an iterator that holds a closure can be passed only as an argument \
                             of its own, from the call or the `let` that makes it; pass the closure";

/// Refuses the call that needs a placeholder of an iterator with a closure in it.
fn holds_closure() -> ! {
    let reason = session::innermost(|frame| {
        let probe = frame.probe.as_ref()?;
        probe.left_out().or_else(|| probe.unproven_pipeline())
    });
    session::give_up(reason.flatten().unwrap_or_else(|| HOLDS_CLOSURE.into()))
}

fn empty<'a, T>() -> &'a mut [T] {
    &mut []
}

/// A row is `[generics] type => a placeholder`, or has no placeholder if the type holds a closure.
macro_rules! iterators {
    ($([$($generics:tt)*] $ty:ty $(=> $placeholder:expr)?;)*) => {$(
        impl<$($generics)*> DeviceType for $ty {
            fn describe() -> Type {
                Type::Iterator
            }

            fn placeholder() -> Box<Self> {
                iterators!(@ $($placeholder)?)
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    )*};
    (@) => {
        holds_closure()
    };
    (@ $placeholder:expr) => {
        Box::new($placeholder)
    };
}

iterators! {
    [T: DeviceType] slice::Iter<'_, T> => Self::default();
    [T: DeviceType] slice::IterMut<'_, T> => Self::default();
    [T: DeviceType] slice::Chunks<'_, T> => empty().chunks(1);
    [T: DeviceType] slice::ChunksMut<'_, T> => empty().chunks_mut(1);
    [T: DeviceType] slice::ChunksExact<'_, T> => empty().chunks_exact(1);
    [T: DeviceType] slice::ChunksExactMut<'_, T> => empty().chunks_exact_mut(1);
    [T: DeviceType] slice::RChunks<'_, T> => empty().rchunks(1);
    [T: DeviceType] slice::RChunksMut<'_, T> => empty().rchunks_mut(1);
    [T: DeviceType] slice::RChunksExact<'_, T> => empty().rchunks_exact(1);
    [T: DeviceType] slice::RChunksExactMut<'_, T> => empty().rchunks_exact_mut(1);
    [T: DeviceType] slice::Windows<'_, T> => empty().windows(1);
    [T: DeviceType, const N: usize] array::IntoIter<T, N> => placeholder::<[T; N]>().into_iter();

    [T: DeviceType] option::IntoIter<T> => None.into_iter();
    [T: DeviceType] option::Iter<'_, T> => placeholder::<&Option<T>>().iter();
    [T: DeviceType] option::IterMut<'_, T> => placeholder::<&mut Option<T>>().iter_mut();
    [T: DeviceType] result::IntoIter<T> => Err(()).into_iter();
    [T: DeviceType] result::Iter<'_, T> => placeholder::<&Result<T, ()>>().iter();
    [T: DeviceType] result::IterMut<'_, T> => placeholder::<&mut Result<T, ()>>().iter_mut();
    [T: DeviceType] iter::Empty<T> => iter::empty();
    [T: DeviceType] iter::Once<T> => iter::once(placeholder());
    [T: DeviceType + Clone] iter::Repeat<T> => iter::repeat(placeholder());
    [T: DeviceType + Clone] iter::RepeatN<T> => iter::repeat_n(placeholder(), 0);

    [I: DeviceType + DoubleEndedIterator] iter::Rev<I> => placeholder::<I>().rev();
    [I: DeviceType + Iterator] iter::StepBy<I> => placeholder::<I>().step_by(1);
    [I: DeviceType + Iterator] iter::Enumerate<I> => placeholder::<I>().enumerate();
    [I: DeviceType + Iterator] iter::Skip<I> => placeholder::<I>().skip(1);
    [I: DeviceType + Iterator] iter::Take<I> => placeholder::<I>().take(0);
    [I: DeviceType + Iterator] iter::Fuse<I> => placeholder::<I>().fuse();
    [I: DeviceType + Iterator] iter::Peekable<I> => placeholder::<I>().peekable();
    [I: DeviceType + Iterator + Clone] iter::Cycle<I> => placeholder::<I>().cycle();
    [I: DeviceType + Iterator<Item: IntoIterator>] iter::Flatten<I> => placeholder::<I>().flatten();
    ['a, T: Copy + 'a, I: DeviceType + Iterator<Item = &'a T>] iter::Copied<I>
        => placeholder::<I>().copied();
    ['a, T: Clone + 'a, I: DeviceType + Iterator<Item = &'a T>] iter::Cloned<I>
        => placeholder::<I>().cloned();
    [I: DeviceType + Iterator, J: DeviceType + Iterator] iter::Zip<I, J>
        => placeholder::<I>().zip(placeholder::<J>());
    [I: DeviceType + Iterator, J: DeviceType + Iterator<Item = I::Item>] iter::Chain<I, J>
        => placeholder::<I>().chain(placeholder::<J>());

    [I: DeviceType, F] iter::Map<I, F>;
    [I: DeviceType, F] iter::Filter<I, F>;
    [I: DeviceType, F] iter::FilterMap<I, F>;
    [I: DeviceType, U: IntoIterator, F] iter::FlatMap<I, U, F>;
    [I: DeviceType, F] iter::TakeWhile<I, F>;
    [I: DeviceType, F] iter::SkipWhile<I, F>;
    [I: DeviceType, F] iter::MapWhile<I, F>;
    [I: DeviceType, F] iter::Inspect<I, F>;
    [I: DeviceType, S, F] iter::Scan<I, S, F>;
    [F] iter::FromFn<F>;
    [F] iter::OnceWith<F>;
    [F] iter::RepeatWith<F>;
    [T: DeviceType, F] iter::Successors<T, F>;
    [T: DeviceType, F] slice::ChunkBy<'_, T, F>;
    [T: DeviceType, F] slice::ChunkByMut<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::Split<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::SplitMut<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::SplitInclusive<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::SplitInclusiveMut<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::RSplit<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::RSplitMut<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::SplitN<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::SplitNMut<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::RSplitN<'_, T, F>;
    [T: DeviceType, F: FnMut(&T) -> bool] slice::RSplitNMut<'_, T, F>;
}

// These have inherent methods in the table.
impl<I: Iterator> Builtin for iter::Peekable<I> {}
impl<T, const N: usize> Builtin for array::IntoIter<T, N> {}
impl<T> Builtin for slice::Iter<'_, T> {}
impl<T> Builtin for slice::IterMut<'_, T> {}
impl<T> Builtin for slice::ChunksExact<'_, T> {}
impl<T> Builtin for slice::ChunksExactMut<'_, T> {}
impl<T> Builtin for slice::RChunksExact<'_, T> {}
impl<T> Builtin for slice::RChunksExactMut<'_, T> {}

/// Only the type says how long a window is, so this one is described as a struct that holds one.
impl<T: DeviceType, const N: usize> DeviceType for slice::ArrayWindows<'_, T, N> {
    fn describe() -> Type {
        let window = Field::new("window", <&[T; N]>::describe(), 0);
        std_adt::<Self>("ArrayWindows", vec![Variant::of_struct(vec![window])])
    }

    fn placeholder() -> Box<Self> {
        Box::new(empty().array_windows())
    }

    fn encode(&self, words: &mut Vec<u64>) {
        pad(&Self::describe(), words);
    }
}
