//! The leaf that the other crates of spirl share: device types, syntax trees, the tracer and targets.
//!
//! Internal, apart from what `spirl` re-exports.

mod callee;
mod captures;
mod device_type;
mod entry;
mod frames;
pub mod image;
mod location;
mod methods;
pub mod names;
pub mod print;
mod reflection;
mod target;
mod tracer;
pub mod tree;
mod types;
pub mod witness;

pub use device_type::{DeviceType, pad, placeholder};
pub use entry::{Entry, Library, Workgroup, type_id_of};
pub use location::{Location, Source};
pub use reflection::{Parameter, ParameterKind};
pub use target::{Capability, Component, Dialect, Driver, Features, Limits, MatrixShape, Quirks, Target};
pub use tracer::{Instance, Site, TraceError, Tracer, answer, on_host, trace, tracing};
pub use types::{Adt, Field, Role, Scalar, Type, Variant};

/// The traits that probes have in scope.
pub mod probe_traits {
    pub use crate::{
        methods::{
            AnyFloatMirror as _, ArrayRival as _, BoolMirror as _, ChunkMirror as _, FloatMirror as _, HalfMirror as _,
            IntegerMirror as _, NumberRival as _, OptionMirror as _, OptionReadRival as _, OptionRival as _,
            RangeRival as _, SignedMirror as _, SliceMirror as _, SliceMutMirror as _, UnsignedMirror as _,
        },
        print::{NoFormat as _, NoReference as _},
        witness::{
            KnownBuiltin as _, KnownExactSize as _, KnownExactSizeBehind as _, KnownIntoIterator as _,
            KnownIterator as _, KnownNoIterator as _, KnownOpaque as _, KnownOrdered as _, Writable as _,
        },
    };
}

/// Defines the twins. After `@` come the alternatives that `blame` in `macros/src/body/call.rs` offers.
macro_rules! twins {
    ($d:tt $($name:ident [$($skipped:ident)*])*) => {$(
        /// Every free device function has one of these as a twin of the same name, which lets a caller ask rustc
        /// whether a path names one. Macros have a namespace of their own, so it never clashes with a module or a type.
        ///
        /// The number is that of the parameter which an unmet bound is blamed on.
        #[macro_export]
        macro_rules! $name {
            (@ $({$d($d $skipped:tt)*})* {$d($d chosen:tt)*} $d($d rest:tt)*) => { $d($d chosen)* };
            (@ {$d($d first:tt)*} $d($d rest:tt)*) => { $d($d first)* };
            ($d accepted:block $d refused:block) => { $d accepted };
        }
    )*};
}

twins! {
    $ device_function [] device_function_0 [a] device_function_1 [a b] device_function_2 [a b c]
    device_function_3 [a b c e] device_function_4 [a b c e f] device_function_5 [a b c e f g]
}

/// What a caller finds when a function has no twin.
#[macro_export]
macro_rules! host_function {
    ($accepted:block $refused:block) => {
        $refused
    };
}
