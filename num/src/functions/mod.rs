//! The elementary functions on `Real`, with the special values of IEEE 754.
//!
//! Each takes a `goal`: the digits that its series aim for, which is at most [`FULL`]. Two kinds of
//! result need more than accuracy to round rightly:
//!
//! - One that is all but a short number, as `sin(x)` is for a tiny `x`. A series is summed as
//!   `1 + tail`, whose sticky bit keeps the side that the tail is on.
//! - One that is exactly a short number, as `log10(1000)` is. Such functions snap their results.

mod circular;
mod constants;
mod exponential;
mod series;

pub use circular::{inverse_circular, sin_cos};
pub use exponential::{exponential, logarithm, power};

/// The highest goal.
pub const FULL: u32 = 120;

/// The digits past those that a result needs, which a goal adds so that the result rounds rightly.
pub const GUARD_DIGITS: u32 = 40;
