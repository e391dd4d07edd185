//! Reductions and scans over a workgroup: each subgroup publishes its total, and each combines
//! those.

#![expect(unused_variables, reason = "these bodies are the compiler's")]

use spirl_macros::{DeviceType, device};

use super::invocations;
use crate::{
    Number, barrier,
    combine::{Combine, Sum},
    device_only, subgroup,
};

/// What [`scan()`] gives an invocation.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan<T> {
    /// The values before its own, combined. The first invocation gets the identity.
    pub exclusive: T,
    /// The values up to its own, that included.
    pub inclusive: T,
    /// Those of the whole workgroup.
    pub total: T,
}

/// This invocation's position in the order of a [`scan()`]. It has no fixed relation to `local_id`.
#[device]
pub fn index() -> usize {
    subgroup::id() * subgroup::size() + subgroup::lane()
}

/// The `value`s of the whole workgroup, combined. Every invocation gets the result.
#[device]
pub fn reduce<T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    let own = subgroup::reduce(value, op);
    if subgroups() == 1 {
        own
    } else {
        across_subgroups(own, op).1
    }
}

/// [`reduce()`] with [`Sum`].
#[device]
pub fn sum<T: Number>(value: T) -> T {
    reduce(value, Sum)
}

/// Combines the `value`s in the order of [`index()`]. A field that is not used costs nothing.
#[device]
pub fn scan<T: Copy, O: Combine<T>>(value: T, op: O) -> Scan<T> {
    let inclusive = subgroup::inclusive_scan(value, op);
    let shifted = subgroup::shuffle_up(inclusive, 1);
    let exclusive = if subgroup::lane() == 0 {
        op.identity()
    } else {
        shifted
    };
    if subgroups() == 1 {
        return Scan {
            exclusive,
            inclusive,
            total: subgroup::shuffle(inclusive, subgroup::size() - 1),
        };
    }
    let (before, total) = across_subgroups(inclusive, op);
    Scan {
        exclusive: op.combine(before, exclusive),
        inclusive: op.combine(before, inclusive),
        total,
    }
}

#[device]
fn subgroups() -> usize {
    invocations() / subgroup::size()
}

/// Combines what the last lanes hold: for the subgroups before this one, and for all.
#[device]
fn across_subgroups<T: Copy, O: Combine<T>>(own: T, op: O) -> (T, T) {
    let slots = scratch(own, subgroups());
    if subgroup::lane() == subgroup::size() - 1 {
        put(slots, subgroup::id(), own);
    }
    barrier();
    let mut before = op.identity();
    let mut all = op.identity();
    // There may be more subgroups than lanes. Each lane takes a run of them, which keeps their
    // order.
    let run = subgroups().div_ceil(subgroup::size());
    #[unroll]
    for step in 0..run {
        let slot = subgroup::lane() * run + step;
        let value = take(slots, slot.min(subgroups() - 1), own);
        if slot < subgroups() {
            all = if step == 0 {
                value
            } else {
                op.combine(all, value)
            };
        }
        if slot < subgroup::id() {
            before = all;
        }
    }
    // Each inlined call has its own slots, so only another trip of a loop can overwrite them.
    if is_in_a_loop() {
        barrier();
    }
    (subgroup::reduce(before, op), subgroup::reduce(all, op))
}

/// The first word of room in workgroup memory for `count` values such as `like`. Loops may call it.
#[device]
#[intrinsic(Scratch::Allocate)]
fn scratch<T>(like: T, count: usize) -> &'static mut u32 {
    device_only("workgroup::reduce")
}

#[device]
#[intrinsic(Scratch::Put)]
fn put<T>(slots: &mut u32, slot: usize, value: T) {
    device_only("workgroup::reduce")
}

#[device]
#[intrinsic(Scratch::Take)]
fn take<T>(slots: &mut u32, slot: usize, like: T) -> T {
    device_only("workgroup::reduce")
}

#[device]
#[intrinsic(Scratch::IsInLoop)]
fn is_in_a_loop() -> bool {
    device_only("workgroup::reduce")
}
