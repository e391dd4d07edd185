//! The invocations that run in lockstep. Using any of this pins the width of the kernel's
//! subgroups.
//!
//! Votes, shuffles and reductions are among the *active* lanes: those that reach the call together.
//! `spec/subgroups.md` has the details.

mod reduction;
mod shuffles;
mod vote;

pub use reduction::{
    exclusive_scan, inclusive_scan, max, min, product, reduce, reduce_clusters, sum,
};
pub use shuffles::{
    block_load, block_store, broadcast, broadcast_first, shuffle, shuffle_down,
    shuffle_down_across, shuffle_up, shuffle_up_across, shuffle_xor,
};
use spirl_macros::device;
pub use vote::{Ballot, all, any, ballot, elect, match_any};

use crate::device_only;

/// The lanes in a subgroup. It is known at compile time, so it can bound an `#[unroll]` loop.
#[device]
#[intrinsic(Position::SubgroupSize)]
pub fn size() -> usize {
    device_only("subgroup::size")
}

/// This invocation's position in its subgroup. It has no fixed relation to `local_id`.
#[device]
#[intrinsic(Position::Lane)]
pub fn lane() -> usize {
    device_only("subgroup::lane")
}

/// The subgroup's position in its workgroup.
#[device]
#[intrinsic(Position::SubgroupId)]
pub fn id() -> usize {
    device_only("subgroup::id")
}

/// Waits for the whole subgroup, and orders its accesses to memory. Every lane must reach it.
#[device]
#[intrinsic(Barrier::Subgroup)]
pub fn barrier() {
    device_only("subgroup::barrier")
}
