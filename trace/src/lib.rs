//! The leaf that the other crates of spirl share. Internal, apart from what `spirl` re-exports.

mod entry;
mod location;
mod target;

pub use entry::{Entry, Library, Workgroup};
pub use location::{Location, Source};
pub use target::{Component, Features, Limits, MatrixShape, Target};

/// A type that device code can hold.
pub trait DeviceType {
    /// Appends one word for each scalar in the value.
    fn encode(&self, words: &mut Vec<u64>);
}
