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
        across_subgroups(own, op).total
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
    let Across { before, total } = across_subgroups(inclusive, op);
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

/// The totals of several subgroups, combined.
#[derive(DeviceType)]
struct Across<T> {
    /// Those of the subgroups before this one.
    before: T,
    /// Those of all the subgroups.
    total: T,
}

/// Combines the subgroups' totals. `own` is this subgroup's, at least in its last lane.
#[device]
fn across_subgroups<T: Copy, O: Combine<T>>(own: T, op: O) -> Across<T> {
    let totals = scratch(own, subgroups());
    if subgroup::lane() == subgroup::size() - 1 {
        put(totals, subgroup::id(), own);
    }
    barrier();
    let mut before = op.identity();
    let mut all = op.identity();
    // There may be more subgroups than lanes. Each lane takes a run of them, which keeps their
    // order.
    let run = subgroups().div_ceil(subgroup::size());
    #[unroll]
    for step in 0..run {
        let position = subgroup::lane() * run + step;
        let value = take(totals, position.min(subgroups() - 1), own);
        if position < subgroups() {
            all = if step == 0 {
                value
            } else {
                op.combine(all, value)
            };
        }
        if position < subgroup::id() {
            before = all;
        }
    }
    // Each inlined call has its own memory, so only another trip of a loop can overwrite it.
    if is_in_a_loop() {
        barrier();
    }
    Across {
        before: subgroup::reduce(before, op),
        total: subgroup::reduce(all, op),
    }
}

/// The first word of room in workgroup memory for `count` values such as `like`. Loops may call it.
#[device]
#[intrinsic(Scratch::Allocate)]
fn scratch<T>(like: T, count: usize) -> &'static mut u32 {
    device_only("workgroup::reduce")
}

/// Writes one of the values that [`scratch()`] has room for.
#[device]
#[intrinsic(Scratch::Put)]
fn put<T>(totals: &mut u32, position: usize, value: T) {
    device_only("workgroup::reduce")
}

/// Reads what [`put()`] wrote. `like` says which variants an enum may be.
#[device]
#[intrinsic(Scratch::Take)]
fn take<T>(totals: &mut u32, position: usize, like: T) -> T {
    device_only("workgroup::reduce")
}

/// Whether the call is inside a run-time loop, once everything is inlined.
#[device]
#[intrinsic(Scratch::IsInLoop)]
fn is_in_a_loop() -> bool {
    device_only("workgroup::reduce")
}
