//! An inherent host method is never taken for std's of the same name. One in another file than its
//! type is rustc's to refuse (`ui/namesakes.rs`).

use std::{
    cmp::Ordering,
    iter::{Rev, Take},
    ops::Range,
};

use spirl::prelude::*;

/// Counts down to zero.
#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Countdown<T>(u32, T);

#[device]
impl<T> Iterator for Countdown<T> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0 as usize, Some(self.0 as usize))
    }
}

impl<T: DeviceType> ExactSizeIterator for Countdown<T> {}

#[allow(clippy::should_implement_trait)]
impl<T: DeviceType> Countdown<T> {
    fn take(self, count: usize) -> Take<Self> {
        Iterator::take(self, 2 * count)
    }

    fn skip(self, _: usize) -> Rev<Range<u32>> {
        (0..2).rev()
    }

    fn len(&self) -> usize {
        7
    }

    fn by_ref(&mut self) -> &mut Self {
        self.0 /= 2;
        self
    }

    fn into_iter(self) -> Self {
        Self(1, self.1)
    }

    fn count(self) -> usize {
        self.filter(|it| it % 2 == 0).count()
    }
}

#[device]
impl<T> Countdown<T> {
    fn position(&self) -> u32 {
        self.0
    }
}

#[device]
fn countdown(x: f32) -> Countdown<u8> {
    Countdown(x as u32, 0)
}

#[device]
fn length(items: impl Iterator) -> usize {
    items.count()
}

cases! {
    an_adapter_of_the_same_type: |x| countdown(x[1]).take(1).sum::<u32>() as f32 => "`take` of";
    an_adapter_of_another_type: |x| countdown(x[1]).skip(1).sum::<u32>() as f32 => "`skip` of";
    a_length: |x| countdown(x[1]).len() as f32 => "`len` of";
    a_borrow: |x| countdown(x[1]).by_ref().sum::<u32>() as f32 => "`by_ref` of";
    a_conversion: |x| countdown(x[1]).into_iter().sum::<u32>() as f32 => "`into_iter` of";
    a_consumer: |x| countdown(x[1]).count() as f32 => "`count` of";

    other_names: |x| countdown(x[1]).map(|it| it * it).sum::<u32>() as f32;
    a_device_namesake: |x| countdown(x[1]).position() as f32;
    generic_code_sees_none: |x| length(countdown(x[1])) as f32;
}

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u32);

#[derive(DeviceType, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Keyed<T>(T);

/// Its order is device code, which std's methods call.
#[derive(DeviceType, Clone, Copy, PartialEq, Eq)]
struct Cost(u32);

#[device]
impl PartialOrd for Cost {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[device]
impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

mod private_to_another_module {
    use super::{Cost, Keyed, Rank};

    impl Rank {
        fn max(self, other: Self) -> Self {
            Self(self.0.min(other.0))
        }

        #[allow(clippy::should_implement_trait)]
        fn clone(&self) -> Self {
            Self(0)
        }
    }

    impl Cost {
        fn max(self, other: Self) -> Self {
            Ord::min(self, other)
        }
    }

    impl Keyed<u32> {
        fn min<Other>(self, _: Other) -> Self {
            self
        }
    }

    cases! {
        a_derived_order: |x| Rank(x[0] as u32).max(Rank(9)).0 as f32 => "`max` of";
        a_derived_clone: |x| Rank(x[0] as u32).clone().0 as f32 => "`clone` of";
        a_written_order: |x| Cost(x[0] as u32).max(Cost(9)).0 as f32 => "`max` of";
        a_generic_type: |x| Keyed(x[1] as u32).min(Keyed(1)).0 as f32 => "`min` of";
        by_path: |x| Ord::max(Rank(x[0] as u32), Rank(9)).0 as f32;
        other_names: |x| {
            let n = x[0] as u32;
            (Rank(n).min(Rank(9)).0 + Cost(n).min(Cost(9)).0 + Keyed(n).max(Keyed(9)).0) as f32
        };
    }
}
