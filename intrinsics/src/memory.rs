//! Workgroup memory, the barrier that orders it, and views of memory as another type.

use bytemuck::{Pod, Zeroable};
use spirl_macros::device;

use crate::device_only;

/// Memory that the invocations of a workgroup share. Its contents start unspecified.
///
/// `T` is made of numbers and [atomics](crate::atomic::Atomic), in arrays and structs.
///
/// Each inlined call gets an allocation of its own, which the trips of a run-time loop use in
/// turn, as they do CUDA's `__shared__`. So put a [`barrier()`] between one trip's last read and
/// the next one's first write.
///
/// The reference is exclusive to the workgroup, not to the invocation: put a [`barrier()`] between
/// a write and another invocation's use.
#[device]
#[intrinsic(Memory::Shared)]
pub fn shared<T: Zeroable>() -> &'static mut T {
    device_only("shared")
}

/// Like [`shared()`], for `len` elements. The length need not be a `const`, but must be known when
/// the kernel is compiled, as a `#[comptime]` value is.
///
/// In a kernel's own body, `shared::<[T; len]>()` means this if `len` uses a variable.
#[device]
#[intrinsic(Memory::SharedSlice)]
pub fn shared_slice<T: Zeroable>(len: usize) -> &'static mut [T] {
    let _ = len;
    device_only("shared_slice")
}

/// Waits for the whole workgroup, and orders its accesses to memory. Every invocation must reach
/// it.
#[device]
#[intrinsic(Barrier::Workgroup)]
#[doc(alias = "__spirv_ControlBarrier")]
pub fn barrier() {
    device_only("barrier")
}

/// The same bytes as a slice of another type. On a device it must be in a buffer or in workgroup
/// memory.
///
/// # Panics
///
/// If the bytes are not a whole number of `U`s. On the host, also if they are not aligned for `U`.
#[device]
#[intrinsic(Memory::CastSlice)]
pub fn cast_slice<T: Pod, U: Pod>(slice: &[T]) -> &[U] {
    bytemuck::cast_slice(slice)
}

/// Like [`cast_slice()`], for writing.
#[device]
#[intrinsic(Memory::CastSliceMut)]
pub fn cast_slice_mut<T: Pod, U: Pod>(slice: &mut [T]) -> &mut [U] {
    bytemuck::cast_slice_mut(slice)
}
