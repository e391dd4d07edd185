//! What the invocations of a workgroup do together. Every one of them must reach each of these.
//!
//! `spec/workgroups.md` has the details.

mod barriers;
mod copy;
mod reduction;
mod runs;
mod scratch;

pub use barriers::{Arrival, Barrier, barrier_within, split_barrier};
pub use copy::{gather, prefetch, scatter};
pub use reduction::{Scan, all, any, broadcast, index, reduce, scan, sum};
use spirl_macros::device;

use crate::workgroup_size;

#[device]
fn invocations() -> usize {
    workgroup_size().x * workgroup_size().y * workgroup_size().z
}
