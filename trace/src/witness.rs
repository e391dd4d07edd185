//! How a device function learns the types in its own body.
//!
//! The macro gives each binding and each interesting expression a zero-sized [`Slot`], and rustc's
//! inference fills in the slot's type. While tracing, each becomes a [`Witness`], which describes
//! that type and makes placeholders.
//!
//! ```text
//! let y = (x, 1);                   // as it is written
//!
//! let y = (x, Wrap(slots.0, 1).1);  // the literal's type is now that of slot 0
//! if false { loop {} slots.1.tie(&y); }
//! ```
//!
//! rustc checks the types of code after `loop {}`, and drops it before it checks borrows. Such
//! *dead code* can mention any variable without changing what the body may do.

use std::{any::TypeId, convert::Infallible, marker::PhantomData, ops::Deref};

use crate::{DeviceType, Tracer, Type, callee::Operand, placeholder, session, trials};

/// Stands for a type that rustc will infer.
pub struct Slot<T: ?Sized>(PhantomData<fn() -> Box<T>>);

/// `Wrap(slot, value).1` is `value`, and ties its type to the slot. Unlike a call, it adds nothing
/// to rustc's errors and keeps the lifetime of temporaries.
pub struct Wrap<T>(pub Slot<T>, pub T);

/// Like [`Wrap`], for a place: `*Borrowed(slot, &place).1`.
pub struct Borrowed<'a, T: ?Sized>(pub Slot<T>, pub &'a T);

/// Like [`Wrap`], but lets the expected type reach `value`, as a coercion inside it needs.
#[inline(always)]
pub fn pass<T>(_: Slot<T>, value: T) -> T {
    value
}

/// A tuple of twelve slots. Until it is opened, its type is a single inference variable.
pub trait Group {
    /// A constant, since a function would be compiled anew for each group.
    const NEW: Self;
}

/// The type of the slots that the last group has no use for.
pub type Spare = Slot<()>;

macro_rules! group {
    ($($name:ident)*) => {
        impl<$($name: ?Sized),*> Group for ($(Slot<$name>,)*) {
            const NEW: Self = ($(Slot::<$name>::NEW,)*);
        }
    };
}

group!(A B C D E F G H I J K L);

impl<T: ?Sized> Slot<T> {
    /// A slot that is tied to nothing yet.
    pub const NEW: Self = Self(PhantomData);

    /// Ties a place's type to the slot. Only dead code calls it, so the borrow checker never sees
    /// the borrow.
    pub fn tie(self, _: &T) {}

    /// Like [`Slot::tie`], for a place that may not be aligned.
    pub fn tie_raw(self, _: *const T) {}

    /// Stands for a value, in code that never runs.
    pub fn imagine(self) -> Box<T> {
        never()
    }

    /// Demands a device type, and reports it as that of the next slot.
    pub fn witness(self, tracer: &mut Tracer) -> Witness<T>
    where
        T: DeviceType,
    {
        tracer.slot(self.vetted())
    }

    /// Demands a device type. rustc prints identical errors once, so every demand of a parameter's
    /// type goes through here.
    pub fn vetted(self) -> Vetted<T>
    where
        T: DeviceType,
    {
        Vetted {
            describe: T::describe,
            placeholder: trials::operand::<T>,
            variant: T::placeholder_variant,
            encode: T::encode,
            steps: T::steps,
        }
    }
}

/// A type's [`DeviceType`] impl, which can be used without the bound.
#[allow(missing_docs)]
pub struct Vetted<T: ?Sized> {
    pub describe: fn() -> Type,
    pub placeholder: fn() -> Box<T>,
    pub variant: fn(usize) -> Option<Box<T>>,
    pub encode: fn(&T, &mut Vec<u64>),
    pub steps: fn(&mut Vec<TypeId>),
}

#[allow(drop_bounds)]
impl<T: Drop> Slot<T> {
    /// Hides [`Lacks::HAS_DROP`]. Unlike `needs_drop`, it does not blame a type for its fields.
    pub const HAS_DROP: bool = true;
}

/// What a derive finds on `Slot<T>` when `T` lacks the trait that it asks about.
pub trait Lacks {
    /// Whether it implements `Drop`.
    const HAS_DROP: bool = false;
}

impl<T> Lacks for Slot<T> {}

/// The largest array that a device function may make, in bytes.
const MAX_ARRAY_BYTES: usize = 16 << 20;

/// A slot whose type is known to be a [`DeviceType`]. Its methods need no bound, so a bad type is
/// reported once.
pub struct Witness<T: ?Sized> {
    pub(crate) placeholder: fn() -> Box<T>,
    pub(crate) variant: fn(usize) -> Option<Box<T>>,
}

impl<T: ?Sized> Witness<T> {
    /// A placeholder that can be a receiver.
    pub fn boxed(self) -> Box<T> {
        (self.placeholder)()
    }

    /// Ties a place's type to the slot.
    pub fn tie(self, _: &T) {}

    /// Ties another slot's type to this one.
    pub fn equals(self, _: Self) {}
}

impl<T> Witness<T> {
    /// A placeholder.
    pub fn value(self) -> T {
        *self.boxed()
    }

    /// Ties a call's result to the slot.
    pub fn eat(self, _: T) {}

    /// Has rustc refuse an array that would overflow the stack. Tracing enters the function's
    /// frame, locals and all, so the tracer would be too late.
    pub fn fits_a_stack(self) {
        const {
            assert!(
                size_of::<T>() <= MAX_ARRAY_BYTES,
                "this array is too large for a device function; use a buffer"
            )
        }
    }
}

impl<T: DeviceType + ?Sized> Witness<&T> {
    /// Hides [`Writable::writable`]. Only the body should report a write through a shared
    /// reference.
    pub fn writable(self) -> Box<T> {
        T::placeholder()
    }
}

/// A placeholder that can be written.
pub trait Writable<T: ?Sized> {
    /// The placeholder.
    fn writable(self) -> Box<T>;
}

impl<T: ?Sized> Writable<T> for Witness<T> {
    fn writable(self) -> Box<T> {
        self.boxed()
    }
}

/// Stands in for a function whose name rustc cannot resolve. A call of it adds no error to that
/// one.
pub enum Unresolved<T> {
    /// The stand-in.
    Function,
    /// Gives `T` a use.
    Never(Infallible, T),
}

impl<T> Deref for Unresolved<T> {
    type Target = T;

    fn deref(&self) -> &T {
        never()
    }
}

/// No function has this trait, so to demand it is to refuse one, unless rustc has refused its name
/// already.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device function",
    label = "device code cannot call this",
    note = "add `#[device]` to its definition if it is your own",
    note = "device code takes a name in lower case for a function: write a constant or a static \
            in capitals"
)]
pub trait DeviceFunction {}

#[diagnostic::do_not_recommend]
impl<T> DeviceFunction for Unresolved<T> {}

/// See [`DeviceFunction`].
pub fn refuse(_: impl DeviceFunction) {}

/// What a local's name is bound to among the probes: its binding's number, and its witness or a
/// maker of its stub. So it is rustc that resolves each name, with the hygiene of `macro_rules!`.
#[derive(Clone, Copy)]
pub struct Local<W>(pub u32, pub W);

/// The body of a stub: a closure of the right signature, in place of one whose captures no
/// placeholder can supply. Only a host function could get here, and the probe that called it is
/// refused.
pub fn never() -> ! {
    session::abandon()
}

/// A derive would demand `T: Copy`.
macro_rules! always_copy {
    ($($name:ident)*) => {$(
        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

always_copy!(Slot Witness);

/// A function that can be passed where a closure is expected.
#[diagnostic::on_unimplemented(
    message = "device code cannot pass this function by name; pass a closure that calls it"
)]
pub trait Callable<Arguments> {
    /// The type of its result.
    type Output: DeviceType;

    /// The types of its arguments.
    fn operands() -> Vec<Operand>;

    /// Calls it on placeholders.
    fn probe(&self);
}

macro_rules! callable {
    ($(($($argument:ident)*))*) => {$(
        impl<F, R, $($argument),*> Callable<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: DeviceType,
            $($argument: DeviceType,)*
        {
            type Output = R;

            fn operands() -> Vec<Operand> {
                vec![$(Operand::of::<$argument>()),*]
            }

            fn probe(&self) {
                self($(placeholder::<$argument>()),*);
            }
        }
    )*};
}

callable!(() (A) (A B) (A B C) (A B C D));
