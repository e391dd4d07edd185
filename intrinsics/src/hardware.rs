//! The device's clocks, and where on it an invocation runs.
//!
//! ```
//! # extern crate spirl_intrinsics as spirl;
//! # use {spirl::hardware, spirl_macros::device};
//! #[device]
//! fn ticks_to_copy(from: &[u32], to: &mut [u32]) -> u64 {
//!     let start = hardware::subgroup_clock();
//!     to.copy_from_slice(from);
//!     hardware::subgroup_clock().wrapping_sub(start)
//! }
//! ```

use spirl_macros::device;

use crate::{device_only, global_id, workgroup_count, workgroup_size};

/// A count that rises as the subgroup runs, in the device's own unit. Readings in different
/// subgroups are unrelated.
///
/// Arithmetic may be moved across a reading. A target without a clock refuses it.
#[doc(alias = "__spirv_ReadClockKHR")]
#[device]
#[intrinsic(Plain::SubgroupClock)]
pub fn subgroup_clock() -> u64 {
    device_only("hardware::subgroup_clock")
}

/// Like [`subgroup_clock()`], but one count for the whole device.
#[doc(alias = "__spirv_ReadClockKHR")]
#[device]
#[intrinsic(Plain::DeviceClock)]
pub fn device_clock() -> u64 {
    device_only("hardware::device_clock")
}

/// The hardware thread that runs this invocation. Several invocations may share one, at once or in
/// turn.
///
/// Where the target does not tell, each invocation counts as a thread, numbered through the grid
/// with x fastest.
#[doc(alias = "__spirv_BuiltInGlobalHWThreadIDINTEL")]
#[device]
#[portable(Plain::ThreadId)]
pub fn thread_id() -> usize {
    let id = global_id();
    let size = workgroup_size();
    let count = workgroup_count();
    (id.z * size.y * count.y + id.y) * size.x * count.x + id.x
}

/// The tile of the device that runs this invocation. Where the target does not tell, it is 0.
#[doc(alias = "__spirv_BuiltInSubDeviceIDINTEL")]
#[device]
#[portable(Plain::SubDeviceId)]
pub fn sub_device_id() -> usize {
    0
}
