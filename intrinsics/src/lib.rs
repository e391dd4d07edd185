//! What a spirl kernel can say, one module for each family. Use it through the `spirl` crate.
//!
//! A function marked `#[intrinsic(Family::Variant)]` has its device body in the compiler. One
//! marked `#[portable(Family::Variant)]` has too, where the target has the instruction, and runs
//! its own body elsewhere. `trace/src/intrinsic` has the table of them, and says how to add one.

extern crate self as spirl;

pub mod atomic;
pub mod combine;
mod declared;
mod float;
mod foreign;
pub mod hardware;
mod image;
pub mod intel;
mod matrix;
mod memory;
pub mod native;
mod number;
mod operators;
pub mod pipe;
pub mod pointer;
mod portable;
mod position;
pub mod ptx;
pub mod raw;
pub mod subgroup;
mod task;
// A module cannot share the name of its type.
#[path = "tf32.rs"]
mod tensor_float;
mod vector;
pub mod workgroup;

pub use float::Float;
pub use image::{Image, Linear, Nearest, Sampler};
pub use matrix::{
    Accumulates, ColMajor, Decode, MatA, MatAcc, MatB, Matrix, MatrixCorner, MatrixElement,
    MatrixLayout, MatrixRole, MatrixScope, Multiplies, Packed, RowMajor, Subgroup, Tile, Workgroup,
};
pub use memory::{barrier, cast_slice, cast_slice_mut, shared, shared_slice};
pub use number::Number;
pub use position::{Axes, global_id, local_id, workgroup_count, workgroup_id, workgroup_size};
pub use task::{Task, TaskSequence};
pub use tensor_float::tf32;
pub use vector::Vector;

/// What the macros' expansions use.
#[doc(hidden)]
pub mod __private {
    pub use spirl_trace::*;

    pub use crate::{foreign::Crates, portable::portable};
}

/// Only this crate can implement the traits that have it as a supertrait.
mod sealed {
    pub trait Sealed {}

    macro_rules! sealed {
        ($($ty:ty)*) => { $(impl Sealed for $ty {})* };
    }

    sealed!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize half::f16 half::bf16 f32 f64);
}

/// The host's body of whatever only has a meaning among the invocations of a launch.
#[track_caller]
fn device_only(name: &str) -> ! {
    panic!(
        "`{name}` has a meaning only inside a launch; to run a kernel without a GPU, launch it on \
         `Device::open(\"sim\")`"
    )
}
