//! The host's side of a measurement: random inputs, the references that check a result, and timing.
//! The `bench` command, the samples' demo and this package's benchmark of shapes share it.
//!
//! A release build optimises this crate, and not those that instantiate the library's kernels (see
//! the profiles in the workspace's Cargo.toml). So loops over data belong here, in functions that
//! are not generic, since a generic function is compiled in the crate that calls it.

pub mod launches;
pub mod noise;
pub mod order;
pub mod reference;
pub mod samples;
pub mod square;
pub mod timing;
