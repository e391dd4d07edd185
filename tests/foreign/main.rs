//! Kernels that call other crates, against those crates on the host.

mod bindings;
mod complex;
mod coverage;
mod libm;
mod matrices;
mod oracle;
mod swizzles;
mod takeovers;
mod traits;
mod vectors;
