//! The types that an atomic can hold: how the host stores each, and the arithmetic of the portable
//! bodies.

use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable, cast};
use half::f16;
use spirl_macros::device;
use spirl_trace::intrinsic::arguments::Change;

use crate::Number;

/// The types that an [`Atomic`](super::Atomic) can hold: integers of 32 and 64 bits, `f16`, `f32`
/// and `f64`.
#[diagnostic::on_unimplemented(
    message = "there are no atomics on `{Self}`",
    note = "an atomic holds an integer of 32 or 64 bits, an `f16`, an `f32` or an `f64`"
)]
pub trait AtomicElement: Number + std::fmt::Debug + Stored + Changes {}

/// The integers that an [`Atomic`](super::Atomic) can hold.
pub trait AtomicInteger: AtomicElement {}

/// The arithmetic of a read-modify-write, for the loop that emulates it.
#[device]
pub trait Changes: Sized {
    fn changed(old: Self, change: Change, value: Self) -> Self;
}

/// Which of std's atomics holds the type on the host.
pub trait Stored: Sized {
    type Cell: Cell<Self>;
}

/// One of std's atomics, holding the bits of a `T`.
pub trait Cell<T>: Default + Zeroable + Send + Sync {
    fn get(&self, order: Ordering) -> T;
    fn set(&self, value: T, order: Ordering);
    fn replace_if(&self, current: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T>;
}

macro_rules! cells {
    ($($cell:ident: $($ty:ty)*;)*) => {$(
        impl<T: Pod> Cell<T> for $cell {
            fn get(&self, order: Ordering) -> T {
                cast(self.load(order))
            }

            fn set(&self, value: T, order: Ordering) {
                self.store(cast(value), order);
            }

            fn replace_if(
                &self,
                current: T,
                new: T,
                success: Ordering,
                failure: Ordering,
            ) -> Result<T, T> {
                self.compare_exchange(cast(current), cast(new), success, failure)
                    .map(cast)
                    .map_err(cast)
            }
        }

        $(
            impl AtomicElement for $ty {}

            impl Stored for $ty {
                type Cell = $cell;
            }
        )*
    )*};
}

cells! {
    AtomicU16: f16;
    AtomicU32: u32 i32 f32;
    AtomicU64: u64 i64 usize isize f64;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl AtomicInteger for $ty {}

        #[device]
        impl Changes for $ty {
            fn changed(old: Self, change: Change, value: Self) -> Self {
                match change {
                    Change::Swap => value,
                    Change::Add => old.wrapping_add(value),
                    Change::Sub => old.wrapping_sub(value),
                    Change::Min => old.min(value),
                    Change::Max => old.max(value),
                    Change::And => old & value,
                    Change::Or => old | value,
                    Change::Xor => old ^ value,
                    Change::Nand => !(old & value),
                }
            }
        }
    )*};
}

integers!(u32 i32 u64 i64 usize isize);

macro_rules! floats {
    ($($ty:ty)*) => {$(
        #[device]
        impl Changes for $ty {
            fn changed(old: Self, change: Change, value: Self) -> Self {
                match change {
                    Change::Add => old + value,
                    Change::Sub => old - value,
                    Change::Min if value < old || old.is_nan() => value,
                    Change::Max if value > old || old.is_nan() => value,
                    Change::Swap => value,
                    // The old value wins. Floats have no bitwise operations.
                    _ => old,
                }
            }
        }
    )*};
}

floats!(f16 f32 f64);
