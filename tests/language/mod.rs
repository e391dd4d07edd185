//! Kernels mean what the same Rust means on the host. Each case is its own oracle: see `oracle`.

#[macro_use]
mod oracle;

mod casts;
mod closures;
mod control;
mod conversions;
mod data;
mod implicit;
mod integers;
mod iterators;
mod layout;
mod length;
mod patterns;
mod pitfalls;
mod references;
mod stdlib;
mod traits;
mod wide;
