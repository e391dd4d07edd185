//! The leaf that the other crates of spirl share: device types, syntax trees, the tracer and targets.
//!
//! Internal, apart from what `spirl` re-exports.

mod callee;
mod device_type;
mod entry;
pub mod image;
mod location;
mod methods;
mod target;
mod tracer;
pub mod tree;
mod types;
pub mod witness;

pub use device_type::{DeviceType, pad, placeholder};
pub use entry::{Entry, Library, Workgroup, type_id_of};
pub use location::{Location, Source};
pub use target::{Capability, Component, Dialect, Features, Limits, MatrixShape, Target};
pub use tracer::{Instance, Site, TraceError, Tracer, answer, on_host, trace, tracing};
pub use types::{Adt, Field, Role, Scalar, Type, Variant};

/// The traits that probes have in scope.
pub mod probe_traits {
    pub use crate::{
        methods::{
            AnyFloatMirror as _, BoolMirror as _, ChunkMirror as _, FloatMirror as _, HalfMirror as _,
            IntegerMirror as _, OptionMirror as _, SignedMirror as _, SliceMirror as _, SliceMutMirror as _,
            UnsignedMirror as _,
        },
        witness::{
            KnownBuiltin as _, KnownExactSize as _, KnownExactSizeBehind as _, KnownIntoIterator as _,
            KnownIterator as _, KnownNoIterator as _, KnownOpaque as _, KnownOrdered as _, Writable as _,
        },
    };
}

/// Every free device function has this macro as a twin of the same name, which lets a caller ask rustc whether a
/// path names one. Macros have a namespace of their own, so the twin never clashes with a module or a type.
#[macro_export]
macro_rules! device_function {
    ($accepted:block $refused:block) => {
        $accepted
    };
}

/// What a caller finds when a function has no twin.
#[macro_export]
macro_rules! host_function {
    ($accepted:block $refused:block) => {
        $refused
    };
}
