//! The part of Rust's standard library that device code can use: its functions, its operators, and
//! the types and derives that the compiler knows by name.
//!
//! The macros, the tracer and the compiler must all agree on these, so they are stated once, in a
//! crate that depends on nothing. [`table!`] has a row for each function, and says how to add one.
//!
//! Internal to spirl.

mod functions;
mod left_out;
mod operators;
mod table;
mod types;

pub use functions::*;
pub use left_out::LeftOut;
pub use operators::{BinaryOp, Comparison, Operator, UnaryOp};
pub use table::HOST_CONSTANTS;
pub use types::{Derive, StdType};

/// A function's name as a const generic argument, which cannot be a string: its FNV-1a hash.
pub const fn key(name: &str) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;

    let mut hash = OFFSET_BASIS;
    let mut index = 0;
    while index < name.len() {
        hash = (hash ^ name.as_bytes()[index] as u64).wrapping_mul(PRIME);
        index += 1;
    }
    hash
}
