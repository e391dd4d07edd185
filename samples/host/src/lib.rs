//! The samples' work on the host: reading and writing files of arrays and pictures, and converting
//! their elements to what a device takes.
//!
//! A release build optimises this crate, and not the program that instantiates the library's
//! kernels (see the profiles in the workspace's Cargo.toml). So loops over data belong here, in
//! functions that are not generic, since a generic function is compiled in the crate that calls it.

pub mod array;
pub mod files;
pub mod memory;
pub mod picture;
pub mod rounding;
pub mod weights;
