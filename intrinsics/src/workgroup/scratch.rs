//! Workgroup memory through which invocations pass values of any type.

#![expect(unused_variables, reason = "these bodies are the compiler's")]

use spirl_macros::device;

use crate::device_only;

/// The first word of room in workgroup memory for `count` values such as `like`. Loops may call it.
#[device]
#[intrinsic(Scratch::Allocate)]
pub(super) fn scratch<T>(like: T, count: usize) -> &'static mut u32 {
    device_only("workgroup::reduce")
}

/// Like [`scratch()`], but all the calls in a kernel get the same memory.
#[device]
#[intrinsic(Scratch::Common)]
pub(super) fn common_scratch<T>(like: T, count: usize) -> &'static mut u32 {
    device_only("workgroup::reduce")
}

/// Writes one of the values that [`scratch()`] has room for.
#[device]
#[intrinsic(Scratch::Put)]
pub(super) fn put<T>(totals: &mut u32, position: usize, value: T) {
    device_only("workgroup::reduce")
}

/// Reads what [`put()`] wrote. `like` says which variants an enum may be.
#[device]
#[intrinsic(Scratch::Take)]
pub(super) fn take<T>(totals: &mut u32, position: usize, like: T) -> T {
    device_only("workgroup::reduce")
}

/// Whether the call is inside a run-time loop, once everything is inlined.
#[device]
#[intrinsic(Scratch::IsInLoop)]
pub(super) fn is_in_a_loop() -> bool {
    device_only("workgroup::reduce")
}
