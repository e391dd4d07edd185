//! PTX's instructions, for kernels that are ported from CUDA. `spec/ptx.md` has the layouts.
//!
//! A *warp* is an aligned run of 32 lanes. Those that work on one need subgroups at least that
//! wide, which `#[kernel(subgroup_size = 32)]` demands, and every lane of the warp must reach them.
//!
//! ```
//! # use spirl_intrinsics::ptx;
//! assert_eq!(ptx::dp4a(0x01_02_03_04u32, -1i32, 100), 90);
//! assert_eq!(ptx::byte_perm(0x33_22_11_00, 0x77_66_55_44, 0x7140), 0x77_11_44_00);
//! ```

mod bytes;
mod fragment;
mod multiply;
mod warp;

pub use bytes::{DotBytes, Permute, byte_perm, dp4a, prmt, prmt_mode};
pub use fragment::{ColumnA, Fragment, Layout, Left, Right, RowB};
pub use multiply::mma;
pub use warp::{ldmatrix, ldmatrix_trans, shfl};
