//! The types that tell the compiler which form of an intrinsic a call wants.
//!
//! Device code passes them as arguments, and the lowering reads them back as the same Rust types.
//! So the two cannot disagree on a variant. The public ones are re-exported beside their functions.

use std::{any::TypeId, mem::offset_of, sync::atomic::Ordering};

use crate::{Adt, DeviceType, Field, Type, Variant, lookup::Derived};

/// An enum with no fields, by which a call selects one form of an intrinsic.
pub trait Selector: Copy + 'static {
    /// The variant at `index`, if `adt` describes this type.
    fn from_variant(adt: &Adt, index: usize) -> Option<Self>;
}

impl Selector for Ordering {
    fn from_variant(adt: &Adt, index: usize) -> Option<Self> {
        use Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
        if adt.id != TypeId::of::<Self>() {
            return None;
        }
        let discriminant = adt.variants.get(index)?.discriminant;
        [Relaxed, Release, Acquire, AcqRel, SeqCst]
            .into_iter()
            .find(|&order| order as i128 == discriminant)
    }
}

/// Declares selectors. `#[derive(DeviceType)]` is not available in this crate.
macro_rules! selectors {
    ($($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            #[doc(hidden)]
            pub const ALL: [Self; [$(stringify!($variant)),*].len()] = [$(Self::$variant),*];
        }

        impl Selector for $name {
            fn from_variant(adt: &Adt, index: usize) -> Option<Self> {
                let is_own = adt.id == TypeId::of::<Self>();
                Self::ALL.get(index).copied().filter(|_| is_own)
            }
        }

        #[doc(hidden)]
        impl Derived for $name {}

        impl DeviceType for $name {
            fn describe() -> Type {
                let variants = vec![$(Variant {
                    name: stringify!($variant),
                    discriminant: Self::$variant as i128,
                    fields: Vec::new(),
                }),*];
                Adt::of::<Self>(stringify!($name), true, &["Clone", "PartialEq"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self::ALL[0])
            }

            fn placeholder_variant(index: usize) -> Option<Box<Self>> {
                Self::ALL.get(index).copied().map(Box::new)
            }

            fn encode(&self, words: &mut Vec<u64>) {
                words.push(*self as u64);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                Self::placeholder_variant(*u32::decode(words)? as usize)
            }
        }
    )*};
}

selectors! {
    /// The invocations among which an access is atomic, or a fence orders memory. It must be known
    /// at compile time.
    #[non_exhaustive]
    Scope {
        /// The lanes of one subgroup.
        Subgroup,
        /// The invocations of one workgroup.
        Workgroup,
        /// Every invocation on the device.
        Device,
    }

    /// An address space.
    Space {
        /// Buffers.
        Global,
        /// What `shared()` gives. OpenCL calls it local memory.
        Workgroup,
        /// An invocation's own values, constants and statics among them.
        Private,
    }

    /// The caches that should keep what an access touches. It must be known at compile time.
    Caching {
        /// All of them.
        Everywhere,
        /// All of them, but the nearest gives it up first. For data that is used once or twice.
        Streaming,
        /// Only the one that the whole device shares.
        LastLevel,
        /// None.
        Nowhere,
    }

    /// What an atomic read-modify-write does to the value.
    #[allow(missing_docs)]
    Change { Swap, Add, Sub, Min, Max, And, Or, Xor, Nand, }

    /// An operation that devices can reduce with.
    #[allow(missing_docs)]
    Combiner { Sum, Product, Min, Max, And, Or, Xor, }

    /// The lanes whose values a subgroup combines into one lane's result.
    Span {
        /// All the lanes of its cluster.
        All,
        /// The lanes up to it.
        Inclusive,
        /// The lanes before it.
        Exclusive,
    }

    /// An operation on an image that a target may have an instruction for.
    #[allow(missing_docs)]
    ImageOp { Size, ChannelType, ChannelOrder, Read, Write, Sample, SampleLevel, SampleGrad, }

    /// An operation on floats or fixed point of any width.
    #[allow(missing_docs)]
    NumberOp {
        Cast, FromInt, ToInt, Add, Sub, Mul, Div, Gt, Ge, Lt, Le, Eq,
        Recip, Rsqrt, Cbrt, Hypot, Sqrt, Ln, Log2, Log10, Ln1p, Exp, Exp2, Exp10, ExpM1,
        Sin, Cos, SinCos, SinPi, CosPi, SinCosPi, Asin, AsinPi, Acos, AcosPi, Atan, AtanPi, Atan2,
        Powf, Powr, Powi,
    }
}

/// Declares structs of one number, which the lowering tells apart by their `TypeId`.
macro_rules! wrappers {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub $inner);

        #[doc(hidden)]
        impl Derived for $name {}

        impl DeviceType for $name {
            fn describe() -> Type {
                let ty = <$inner>::describe();
                let fields = vec![Field { name: "0", ty, offset: offset_of!(Self, 0) }];
                let variants = vec![Variant { name: "", discriminant: 0, fields }];
                Adt::of::<Self>(stringify!($name), false, &["Clone"], variants).into()
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self(crate::placeholder()))
            }

            fn encode(&self, words: &mut Vec<u64>) {
                self.0.encode(words);
            }

            fn decode(words: &mut &[u64]) -> Option<Box<Self>> {
                <$inner>::decode(words).map(|inner| Box::new(Self(*inner)))
            }
        }
    )*};
}

wrappers! {
    /// A tile whose rows are contiguous, and start this many elements apart.
    RowMajor(usize);

    /// A tile whose columns are contiguous, and start this many elements apart.
    ColMajor(usize);

    /// A right factor whose rows are interleaved, so that each 4 bytes hold neighbours from one
    /// column. Intel calls this VNNI. The groups of rows start this many elements apart.
    Packed(usize);

    /// An operand that is a word of the instruction itself, and not a value.
    Literal(u32);
}
