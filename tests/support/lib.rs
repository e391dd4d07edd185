//! What spirl's tests and benchmarks share. A test imports all of it.

mod callees;
mod children;
mod devices;
mod encodings;
mod futures;
mod gpus;
mod numbers;
mod releases;
mod skipping;
mod soak;
mod tools;

pub use callees::Callees;
pub use children::{child, role};
pub use devices::*;
pub use encodings::encodings;
pub use futures::block_on;
pub use gpus::*;
pub use numbers::*;
pub use releases::release_folders;
pub use skipping::{large, missing};
pub use soak::soak;
pub use spirl_codegen::ModuleInternals;
pub use spirl_runtime::DeviceInternals;
pub use spirl_targets::TargetInternals;
pub use tools::*;
