//! Kernels mean what the same Rust means on the host. Each case is its own oracle: see `oracle`.

#[macro_use]
mod oracle;

mod adapters;
mod casts;
mod closures;
mod control;
mod conversions;
mod coverage;
mod data;
mod fallible;
mod gathering;
mod implicit;
mod integers;
mod iterators;
mod jumps;
mod layout;
mod length;
mod numbers;
mod patterns;
mod pitfalls;
mod references;
mod slices;
mod sorting;
mod spelling;
mod stdlib;
mod traits;
mod wide;
mod wrappers;
