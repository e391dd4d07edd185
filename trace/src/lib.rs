//! What the macros expand to call: device types, syntax trees, and the tracer that gives a tree its
//! types and callees.
//!
//! Internal, apart from what `spirl` re-exports.

mod callee;
mod captures;
mod device_type;
mod entry;
mod frames;
pub mod identity;
pub mod image;
pub mod intrinsic;
mod location;
pub mod lookup;
mod methods;
pub mod names;
pub mod print;
mod reflection;
mod session;
mod tracer;
pub mod tree;
pub mod trials;
mod types;
pub mod witness;

pub use device_type::{DeviceType, pad, placeholder};
pub use entry::{Entry, Library, Workgroup, type_id_of};
pub use location::{Location, Source};
pub use reflection::{Parameter, ParameterKind};
pub use session::{TraceError, on_host, trace, tracing};
pub use tracer::{Instance, Site, Tracer, answer};
pub use types::{Adt, Field, Role, Scalar, Type, Variant};

/// The traits that probes have in scope.
pub mod probe_traits {
    pub use crate::{
        identity::Fallback as _,
        lookup::{
            BehindUnique as _, Indexed as _, Judged as _, Known as _, Planned as _, SizedSlot as _,
        },
        print::{NoFormat as _, NoReference as _},
        trials::Unseen as _,
        witness::Writable as _,
    };
}

/// The traits that the dead repeats of a method call have in scope. See [`lookup`].
pub mod mirrors {
    pub use crate::methods::{
        AnyFloatMirror as _, ArrayMirror as _, ArraySharedMirror as _, ArrayUniqueMirror as _,
        BoolMirror as _, CloneMirror as _, FloatMirror as _, FloatOrderMirror as _,
        HalfMirror as _, IntegerMirror as _, IteratorMirror as _, OptionMirror as _,
        OptionSharedMirror as _, OptionUniqueMirror as _, OrderingMirror as _, RangeMirror as _,
        ResultMirror as _, ResultSharedMirror as _, SignedMirror as _, SliceMirror as _,
        SliceMutMirror as _, UnsignedMirror as _,
    };
}

/// Defines the twins. After `@` come the alternatives that `blame` in `macros/src/body/call.rs`
/// offers.
macro_rules! twins {
    ($d:tt $($name:ident [$($skipped:ident)*])*) => {$(
        /// Every free device function has one of these as a twin of the same name, which lets a
        /// caller ask rustc whether a path names one. Macros have a namespace of their own, so it
        /// never clashes with a module or a type.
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
