//! Device bodies for the functions of other people's crates, each behind a feature of its name.
//!
//! They are bound with `foreign!`, as a user's would be, and `spec/crates.md` lists them. The types
//! get their `DeviceType` in `trace/src/foreign/crates.rs`, which Rust's orphan rule demands.

#[cfg(feature = "num-complex")]
mod complex;
#[cfg(feature = "glam")]
mod glam;
#[cfg(feature = "libm")]
mod libm;
#[cfg(feature = "num-traits")]
mod traits;

use spirl_trace::foreign::{Foreign, Table};

/// The bindings of every feature that is on. Each device function has them without asking.
pub struct Crates;

impl Foreign for Crates {
    const TABLES: &[&Table] = &[
        #[cfg(feature = "num-complex")]
        complex::Complexes::TABLES[0],
        #[cfg(feature = "glam")]
        glam::Vectors::TABLES[0],
        #[cfg(feature = "glam")]
        glam::Masks::TABLES[0],
        #[cfg(feature = "glam")]
        glam::Matrices::TABLES[0],
        #[cfg(feature = "glam")]
        glam::Quaternions::TABLES[0],
        #[cfg(feature = "glam")]
        glam::Swizzles::TABLES[0],
        #[cfg(feature = "libm")]
        libm::Libm::TABLES[0],
        #[cfg(feature = "num-traits")]
        traits::Traits::TABLES[0],
        #[cfg(feature = "num-traits")]
        traits::Identities::TABLES[0],
    ];
}
