//! The tables that pair glam's functions with their bodies.

mod matrices;
mod quaternions;
mod vectors;

pub use matrices::Matrices;
pub use quaternions::Quaternions;
pub use vectors::Vectors;
