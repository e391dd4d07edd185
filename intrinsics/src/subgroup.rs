//! The invocations that run in lockstep. Using any of this pins the width of the kernel's subgroups.

use spirl_macros::device;

use crate::device_only;

/// The lanes in a subgroup. It is known at compile time, so it can bound an `#[unroll]` loop.
#[device]
#[intrinsic("subgroup_size")]
pub fn size() -> usize {
    device_only("subgroup::size")
}

/// This invocation's position in its subgroup. It has no fixed relation to `local_id`.
#[device]
#[intrinsic("lane")]
pub fn lane() -> usize {
    device_only("subgroup::lane")
}

/// The subgroup's position in its workgroup.
#[device]
#[intrinsic("subgroup_id")]
pub fn id() -> usize {
    device_only("subgroup::id")
}

/// Waits for the whole subgroup, and orders its accesses to memory. Every lane must reach it.
#[device]
#[intrinsic("subgroup_barrier")]
pub fn barrier() {
    device_only("subgroup::barrier")
}
