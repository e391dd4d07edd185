//! What the macros expand to call: device types, syntax trees, and the tracer that gives a tree its
//! types and callees.
//!
//! Internal, apart from what `spirl` re-exports.
//!
//! # Why there is a tracer
//!
//! `#[device]` sees syntax only. In this function it cannot know what `T` is, which `*` is meant,
//! or which function `clamped` names:
//!
//! ```text
//! #[device]
//! fn scale<T: Number>(x: T, k: T) -> T { clamped(x * k) }
//! ```
//!
//! rustc knows, for each instance that it compiles. So the macro embeds the [syntax tree](tree),
//! with a number for everything that it does not know, and adds code that finds those out at run
//! time. That code runs in place of the body while the thread is *tracing*, which [`trace`] turns
//! on.
//!
//! | Word | Meaning | In `scale` |
//! |---|---|---|
//! | *slot* | A zero-sized value, whose type rustc infers to be that of a binding or an expression ([`witness`]) | `x`, `k`, `x * k` and the result |
//! | *placeholder* | A harmless value of a slot's type, usually zeros | `0.0`, if `T` is `f32` |
//! | *site* | A call, an operator or a constant, whose meaning depends on types | `*` and `clamped` |
//! | *probe* | A copy of one site's call, on placeholders. rustc resolves it as it does the original | `clamped(0.0)` |
//! | *answer* | What a device function does when a probe calls it: it traces itself, and hands over the result ([`answer`]) | That of `clamped::<f32>` |
//!
//! The result is an [`Instance`]: the tree, the type of each slot, and the meaning of each site,
//! which may be another instance. The compiler lowers that.
//!
//! # Where things are
//!
//! | Module | Job |
//! |---|---|
//! | `tracer` | Takes the probes' reports. Start here |
//! | [`tree`], `decode` | The syntax tree, and the text that the macros embed it as |
//! | `settled` | The sites that need no probe |
//! | `session` | The state of a tracing thread, and its errors |
//! | `callee`, [`identity`], `paths` | Whether an answer comes from the function that was called, and not from one that a host function calls |
//! | [`lookup`], `frames`, [`trials`] | The same for a method call, which is harder |
//! | [`foreign`] | The functions and the types of other crates |
//! | `methods`, [`mirrors`] | Whether a call is std's, and which row of [`stdlib`] it is |
//! | `defaults` | The default values that std's functions ask for |
//! | [`gather`] | A user's `Sum` and its like, and the calls of std that run them |
//! | [`constructor`] | A constructor that is passed as a function |
//! | [`names`], `captures` | Checks of what the macros had to guess from spelling |
//! | `device_type`, `types` | Describing, encoding and making placeholders of Rust types |

mod callee;
mod captures;
pub mod constructor;
mod decode;
mod defaults;
mod device_type;
mod entry;
pub mod foreign;
mod frames;
mod function;
pub mod gather;
pub mod identity;
pub mod image;
pub mod intrinsic;
mod location;
pub mod lookup;
mod methods;
pub mod mirrors;
pub mod names;
mod paths;
pub mod print;
mod reflection;
mod session;
mod settled;
mod tracer;
pub mod tree;
pub mod trials;
mod twins;
mod types;
pub mod witness;

pub use decode::Encoded;
pub use device_type::{DeviceType, pad, placeholder};
pub use entry::{Entry, Fact, Known, Library, Portable, WorkgroupSize, type_id_of};
pub use function::{Callee, Captures, Closure, DeviceFn, FunctionArgument};
pub use location::{Location, Source};
pub use methods::StdCallee;
pub use reflection::{Parameter, ParameterKind, parameter, written_type};
pub use session::{TraceError, TraceErrorKind, on_host, trace, tracing};
pub use spirl_stdlib as stdlib;
pub use tracer::{Instance, Site, Tracer, answer, answer_held};
pub use types::{Adt, Field, Role, Scalar, Type, Variant};

/// Drops items that need the runtime, in the crates of device code that lie below it. `spirl` hides
/// this with a macro that keeps them.
#[macro_export]
macro_rules! with_runtime {
    ($($item:tt)*) => {};
}

/// The names that a rewritten body has in scope. rustc takes longer over an import of each than
/// over one glob.
#[doc(hidden)]
pub mod body_names {
    pub use crate::witness::{
        Borrowed as __Borrowed, Group as __Group, Slot as __Slot, Spare as __Spare, Wrap as __Wrap,
    };
}

/// Like [`body_names`], for the further names and the traits of the probes.
#[doc(hidden)]
pub mod probe_names {
    pub use core::option::Option::Some as __Some;

    pub use crate::{
        Encoded as __Encoded, answer as __answer,
        defaults::Defaulted as _,
        identity::Fallback as _,
        identity::item as __item_of,
        lookup::Findings as __Findings,
        lookup::{
            BehindUnique as _, Compounded as _, Indexed as _, InnerUnique as _, Judged as _,
            Known as _, NotInherent as _, Peeled as _, Planned as _, SizedSlot as _,
        },
        print::{NoFormat as _, NoReference as _},
        trials::Unseen as _,
        trials::{End::Caller as __Caller, Seen as __Seen},
        witness::Writable as _,
        witness::refuse as __refuse,
    };
}
