//! The fast path of Intel's GPUs, for a kernel that is ported from SYCL or OpenCL.
//!
//! [`Matrix`](crate::Matrix) and [`Tile`](crate::Tile) use these instructions by themselves, and are
//! the better choice for new code. Here each lane holds a column of a block in a plain array. Every
//! function also runs on other devices, by a portable body. `spec/intel.md` has the details.
//!
//! ```
//! # extern crate spirl_intrinsics as spirl;
//! # use {half::f16, spirl::{RowMajor, intel}, spirl_macros::device};
//! /// The first 8 rows of `a * b`, and a column for each lane.
//! #[device]
//! fn corner(a: &[f16], b: &[f16], [m, n, k]: [usize; 3]) -> [f32; 8] {
//!     let mut sums = [0.0; 8];
//!     for p in (0..k).step_by(16) {
//!         let left: [[f16; 1]; 8] = intel::load_2d(a, RowMajor(k), [m, k], [0, p]);
//!         let right: [f16; 16] = intel::load_2d_packed(b, RowMajor(n), [k, n], [p, 0]);
//!         sums = intel::multiply_accumulate(left, right, sums);
//!     }
//!     sums
//! }
//! ```

#![expect(unused_variables, reason = "some of these bodies are the compiler's")]

mod blocks;
mod multiply;

pub use blocks::{load_2d, load_2d_packed, load_2d_transposed, store_2d};
pub use multiply::multiply_accumulate;
use spirl_macros::device;
pub use spirl_trace::intrinsic::arguments::Caching;

use crate::Number;

/// `*source`, with a hint of which caches should keep it. The hint changes only the speed, and only
/// for a number in a buffer.
#[device]
#[portable(Intel::Load)]
pub fn load<T: Number>(source: &T, caching: Caching) -> T {
    *source
}

/// `*destination = value`, with a hint like that of [`load()`].
#[device]
#[portable(Intel::Store)]
pub fn store<T: Number>(destination: &mut T, value: T, caching: Caching) {
    *destination = value;
}

/// Has the whole kernel compiled with 256 registers for each subgroup in place of 128, at which
/// half as many subgroups are in flight.
///
/// It does nothing on other devices, or in a workgroup of more than 32 subgroups, which would no
/// longer fit.
#[device]
#[intrinsic(Intel::LargeRegisterFile)]
pub fn use_large_register_file() {}
