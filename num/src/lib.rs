//! Floats, fixed point and integers of any width. Use it through `spirl::num`.
//!
//! It is all `#[device]` integer code, so the host and every device give the same bits. The public
//! types are thin: each passes a code and a [`Format`](format::Format) to one function that is not
//! generic, and the compiler folds the format away.
//!
//! A number's *code* is its bits. An operation unpacks the codes of its operands to `Real`s, which
//! have 128 digits, computes on those, and rounds the result once:
//!
//! ```text
//! code -> Operand::value -> Real -> arithmetic, or `functions` -> Real -> round, quantise -> code
//! ```
//!
//! Small formats skip this for a path in one word. Conditions are joined by `&` and `|`, and not by
//! `&&` and `||`, wherever they depend on data, so that a device has no branch to diverge on.

extern crate self as spirl;

mod declared;
mod fixed;
mod float;
mod format;
mod functions;
mod integer;
mod minifloat;
mod ml;
mod op;
mod packing;
mod real;
mod wide;

/// What `spirl::num` holds.
pub mod public {
    pub use crate::fixed::{Fixed, FixedControl, Overflow, Quantisation, UFixed};
    pub use crate::float::{Accuracy, ApFloat, Control, Rounding, Subnormals};
    pub use crate::format::{AnyFixed, AnyFloat, AnyInteger, AnyNumber};
    pub use crate::integer::{ApInt, ApUint};
    pub use crate::minifloat::Minifloat;
    pub use crate::ml::{E2M1, E2M3, E3M2, E4M3, E5M2, E8M0};
    pub use crate::packing::{pack, unpack};
}

/// The operations on formats that are values, for tests and benchmarks. It may change in any
/// version.
#[doc(hidden)]
pub mod raw {
    pub use crate::fixed::apply as apply_fixed;
    pub use crate::float::{apply as apply_float, apply_in_general as apply_float_in_general};
    pub use crate::format::{Format, Operand};
    pub use crate::op::Op;
}

/// What the macros' expansions use.
mod __private {
    pub use spirl_trace::*;
}
