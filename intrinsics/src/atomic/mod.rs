//! Atomics and fences, with the methods and the orderings of std's. `spec/atomics.md` has the
//! details.
//!
//! ```
//! # extern crate spirl_intrinsics as spirl;
//! # use {spirl::atomic::{Atomic, Ordering}, spirl_macros::device};
//! #[device]
//! fn record(sample: f32, total: &Atomic<f32>, count: &Atomic<u32>) -> u32 {
//!     total.fetch_add(sample, Ordering::Relaxed);
//!     count.fetch_add(1, Ordering::Relaxed)
//! }
//!
//! let total = Atomic::new(1.0);
//! let count = Atomic::new(7);
//! assert_eq!(record(0.5, &total, &count), 7);
//! assert_eq!(total.load(Ordering::Relaxed), 1.5);
//! assert_eq!(count.load(Ordering::Relaxed), 8);
//! ```
//!
//! Only integers have the bitwise operations.
//!
//! ```compile_fail,E0599
//! # use spirl_intrinsics::atomic::{Atomic, Ordering};
//! Atomic::new(1.0f32).fetch_or(2.0, Ordering::Relaxed);
//! ```

mod element;

use std::fmt;
pub use std::sync::atomic::Ordering;

use bytemuck::Zeroable;
use element::Cell;
pub use element::{AtomicElement, AtomicInteger};
use spirl_macros::{DeviceType, device};
pub use spirl_trace::intrinsic::arguments::Scope;
use spirl_trace::{Adt, DeviceType, Field, Type, Variant, intrinsic::arguments::Change};

/// A number that invocations can change at the same time.
///
/// A kernel's parameter `&[Atomic<T>]` is fed from `&mut` a buffer of `T`, and
/// `shared::<[Atomic<T>; N]>()` gives atomics in workgroup memory. An access is atomic among all
/// who can see that memory, unless [`Atomic::within`] narrows it. Orderings must be known at
/// compile time, and one that std would panic on is refused.
#[derive(Default, Zeroable)]
#[zeroable(bound = "")]
#[repr(transparent)]
pub struct Atomic<T: AtomicElement>(T::Cell);

/// An [`Atomic`] whose accesses have a narrower [`Scope`]. Those from outside it race with them.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Scoped<'a, T: AtomicElement> {
    atomic: &'a Atomic<T>,
    scope: Scope,
}

impl<T: AtomicElement> DeviceType for Atomic<T> {
    fn describe() -> Type {
        let fields = vec![Field {
            name: Adt::ATOMIC_FIELD,
            ty: T::describe(),
            offset: 0,
        }];
        let variant = Variant {
            name: "",
            discriminant: 0,
            fields,
        };
        Adt::of::<Self>("Atomic", false, &[], vec![variant]).into()
    }

    fn placeholder() -> Box<Self> {
        Box::default()
    }

    fn encode(&self, words: &mut Vec<u64>) {
        self.0.get(Ordering::Relaxed).encode(words);
    }

    fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
        let atomic = Self::default();
        atomic.0.set(*T::decode(words)?, Ordering::Relaxed);
        Some(Box::new(atomic))
    }
}

impl<T: AtomicElement> fmt::Debug for Atomic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.get(Ordering::Relaxed).fmt(f)
    }
}

#[device]
impl<T: AtomicElement> Atomic<T> {
    /// An atomic that holds `value`. On a device it must be put in workgroup memory or a buffer
    /// before it is used.
    #[intrinsic(Atomic::New)]
    pub fn new(value: T) -> Self {
        let atomic = Self::default();
        atomic.0.set(value, Ordering::Relaxed);
        atomic
    }

    /// The same atomic, with accesses that are atomic and ordered only within `scope`.
    pub fn within(&self, scope: Scope) -> Scoped<'_, T> {
        Scoped {
            atomic: self,
            scope,
        }
    }
}

/// Gives a type its methods. `$scoped` makes a [`Scoped`] of `$this`.
macro_rules! methods {
    ($ty:ty, |$this:ident| $scoped:expr) => {
        #[device]
        impl<T: AtomicElement> $ty {
            /// Reads the value.
            #[doc(alias = "__spirv_AtomicLoad")]
            pub fn load(&$this, order: Ordering) -> T {
                load($scoped, order)
            }

            /// Writes the value.
            #[doc(alias = "__spirv_AtomicStore")]
            pub fn store(&$this, value: T, order: Ordering) {
                store($scoped, value, order)
            }

            /// Writes the value, and returns the one before.
            #[doc(alias = "__spirv_AtomicExchange")]
            pub fn swap(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Swap, value, order)
            }

            /// Writes `new` if the value has the bits of `current`. Returns the value before, in
            /// `Ok` if it wrote.
            #[doc(alias = "__spirv_AtomicCompareExchange")]
            pub fn compare_exchange(
                &$this,
                current: T,
                new: T,
                success: Ordering,
                failure: Ordering,
            ) -> Result<T, T> {
                compare_exchange($scoped, current, new, success, failure)
            }

            /// The same as `compare_exchange`: SPIR-V has no weak form.
            pub fn compare_exchange_weak(
                &$this,
                current: T,
                new: T,
                success: Ordering,
                failure: Ordering,
            ) -> Result<T, T> {
                compare_exchange($scoped, current, new, success, failure)
            }

            /// Adds, and returns the value before. Integers wrap.
            #[doc(alias = "__spirv_AtomicIAdd", alias = "__spirv_AtomicFAddEXT")]
            pub fn fetch_add(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Add, value, order)
            }

            /// Subtracts, and returns the value before. Integers wrap.
            #[doc(alias = "__spirv_AtomicISub")]
            pub fn fetch_sub(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Sub, value, order)
            }

            /// Keeps the lesser, and returns the value before. A NaN loses to a number.
            #[doc(alias = "__spirv_AtomicSMin", alias = "__spirv_AtomicUMin")]
            #[doc(alias = "__spirv_AtomicFMinEXT")]
            pub fn fetch_min(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Min, value, order)
            }

            /// Keeps the greater, and returns the value before. A NaN loses to a number.
            #[doc(alias = "__spirv_AtomicSMax", alias = "__spirv_AtomicUMax")]
            #[doc(alias = "__spirv_AtomicFMaxEXT")]
            pub fn fetch_max(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Max, value, order)
            }

            /// Replaces the value with `f` of it, unless that is `None`. Returns the value before,
            /// in `Ok` if it wrote. `f` runs again whenever another invocation gets in first.
            pub fn try_update(
                &$this,
                set: Ordering,
                fetch: Ordering,
                f: impl FnMut(T) -> Option<T>,
            ) -> Result<T, T> {
                try_update($scoped, set, fetch, f)
            }

            /// The older name of `try_update`.
            pub fn fetch_update(
                &$this,
                set: Ordering,
                fetch: Ordering,
                f: impl FnMut(T) -> Option<T>,
            ) -> Result<T, T> {
                try_update($scoped, set, fetch, f)
            }

            /// Like `try_update`, with an `f` that always gives a value.
            pub fn update(&$this, set: Ordering, fetch: Ordering, mut f: impl FnMut(T) -> T) -> T {
                try_update($scoped, set, fetch, |old| Some(f(old))).unwrap_or_else(|old| old)
            }
        }

        #[device]
        impl<T: AtomicInteger> $ty {
            /// Bitwise "and". Returns the value before.
            #[doc(alias = "__spirv_AtomicAnd")]
            pub fn fetch_and(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::And, value, order)
            }

            /// Bitwise "or". Returns the value before.
            #[doc(alias = "__spirv_AtomicOr")]
            pub fn fetch_or(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Or, value, order)
            }

            /// Bitwise "exclusive or". Returns the value before.
            #[doc(alias = "__spirv_AtomicXor")]
            pub fn fetch_xor(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Xor, value, order)
            }

            /// Bitwise "not and". Returns the value before.
            pub fn fetch_nand(&$this, value: T, order: Ordering) -> T {
                modify($scoped, Change::Nand, value, order)
            }
        }
    };
}

methods!(Atomic<T>, |self| self.within(Scope::Device));
methods!(Scoped<'_, T>, |self| *self);

/// Orders this invocation's accesses to buffers and workgroup memory, as
/// [`std::sync::atomic::fence`] does.
#[device]
#[doc(alias = "__spirv_MemoryBarrier")]
pub fn fence(order: Ordering) {
    fence_within(Scope::Device, order)
}

/// Like [`fence()`], as seen from within `scope` alone.
#[device]
#[intrinsic(Atomic::Fence)]
pub fn fence_within(scope: Scope, order: Ordering) {
    let _ = scope;
    std::sync::atomic::fence(order)
}

#[device]
#[intrinsic(Atomic::Load)]
fn load<T: AtomicElement>(this: Scoped<'_, T>, order: Ordering) -> T {
    this.atomic.0.get(order)
}

#[device]
#[intrinsic(Atomic::Store)]
fn store<T: AtomicElement>(this: Scoped<'_, T>, value: T, order: Ordering) {
    this.atomic.0.set(value, order)
}

#[device]
#[intrinsic(Atomic::CompareExchange)]
fn compare_exchange<T: AtomicElement>(
    this: Scoped<'_, T>,
    old: T,
    new: T,
    success: Ordering,
    failure: Ordering,
) -> Result<T, T> {
    this.atomic.0.replace_if(old, new, success, failure)
}

/// The exchange compares bits, so a NaN equals itself and the loop ends.
#[device]
fn try_update<T: AtomicElement>(
    this: Scoped<'_, T>,
    set: Ordering,
    fetch: Ordering,
    mut f: impl FnMut(T) -> Option<T>,
) -> Result<T, T> {
    let mut old = load(this, fetch);
    while let Some(new) = f(old) {
        match compare_exchange(this, old, new, set, fetch) {
            Ok(_) => return Ok(old),
            Err(seen) => old = seen,
        }
    }
    Err(old)
}

/// A read-modify-write, which gives the value before.
#[device]
#[portable(Atomic::Modify)]
fn modify<T: AtomicElement>(this: Scoped<'_, T>, change: Change, value: T, order: Ordering) -> T {
    try_update(this, order, Ordering::Relaxed, |old| {
        Some(T::changed(old, change, value))
    })
    .unwrap_or_else(|old| old)
}
