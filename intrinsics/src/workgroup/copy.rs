//! Copies that a workgroup makes while it does other work, and prefetching.

#![expect(unused_variables, reason = "these bodies are the compiler's")]

use spirl_macros::device;

use super::invocations;
use crate::{Number, barrier, device_only, local_id, workgroup_size};

/// Sets each `destination[i]` to `source[i * stride]`, and runs `work` meanwhile. It starts and
/// ends with a barrier.
///
/// Every invocation must pass the same slices and stride. It is a fault if `source` is too short,
/// or `stride` is zero. The copy borrows `destination` until it has ended, so `work` cannot see
/// that half written.
///
/// ```compile_fail,E0502
/// # use spirl_intrinsics::workgroup;
/// # fn kernel(tile: &mut [f32], x: &[f32]) {
/// workgroup::gather(tile, x, 1, || tile[0]);
/// # }
/// ```
#[device]
#[doc(alias = "__spirv_GroupAsyncCopy", alias = "__spirv_GroupWaitEvents")]
pub fn gather<T: Number, R>(
    destination: &mut [T],
    source: &[T],
    stride: usize,
    work: impl FnOnce() -> R,
) -> R {
    check_stride(source.len(), destination.len(), stride);
    barrier();
    let event = start_gather(destination, source, stride);
    let result = work();
    wait_for(event);
    barrier();
    result
}

/// Like [`gather()`], but sets each `destination[i * stride]` to `source[i]`.
#[device]
pub fn scatter<T: Number, R>(
    destination: &mut [T],
    source: &[T],
    stride: usize,
    work: impl FnOnce() -> R,
) -> R {
    check_stride(destination.len(), source.len(), stride);
    barrier();
    let event = start_scatter(destination, source, stride);
    let result = work();
    wait_for(event);
    barrier();
    result
}

/// Hints that this invocation will soon read a slice of a buffer. It changes no result, and is no
/// collective.
#[device]
#[portable(Transfer::Prefetch)]
#[doc(alias = "__spirv_ocl_prefetch")]
pub fn prefetch<T>(slice: &[T]) {}

/// Checks that `count` elements, `stride` apart, lie within `available`.
#[device]
fn check_stride(available: usize, count: usize, stride: usize) {
    assert!(stride > 0, "the stride of a copy is zero");
    let last = count.saturating_sub(1).saturating_mul(stride);
    assert!(
        count == 0 || last < available,
        "a strided copy leaves its slice"
    );
}

/// This invocation's position in its workgroup, with x fastest.
#[device]
fn flat_id() -> usize {
    (local_id().z * workgroup_size().y + local_id().y) * workgroup_size().x + local_id().x
}

/// Gives the event of a copy that is still in flight. The portable body has finished its copy.
#[device]
#[portable(Transfer::Gather)]
fn start_gather<T: Number>(destination: &mut [T], source: &[T], stride: usize) -> Option<u32> {
    for i in (flat_id()..destination.len()).step_by(invocations()) {
        destination[i] = source[i * stride];
    }
    None
}

/// Like [`start_gather()`].
#[device]
#[portable(Transfer::Scatter)]
fn start_scatter<T: Number>(destination: &mut [T], source: &[T], stride: usize) -> Option<u32> {
    for i in (flat_id()..source.len()).step_by(invocations()) {
        destination[i * stride] = source[i];
    }
    None
}

#[device]
#[intrinsic(Transfer::Wait)]
fn wait_for(event: Option<u32>) {
    device_only("workgroup::gather")
}
