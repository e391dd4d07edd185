//! Reductions, scans and broadcasts over a workgroup.
//!
//! Each subgroup publishes its total, and each combines those. A workgroup that is not made of full
//! subgroups takes the way in `runs` instead.

use spirl_macros::{DeviceType, device};

use super::{
    invocations, runs,
    scratch::{is_in_a_loop, put, scratch, take},
};
use crate::{
    Number, barrier,
    combine::{And, Combine, Or, Sum},
    device_only, local_id, subgroup, workgroup_size,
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
    if has_full_subgroups() {
        subgroup::id() * subgroup::size() + subgroup::lane()
    } else {
        linear_id()
    }
}

/// `local_id` as one number, in which x changes fastest.
#[device]
pub(super) fn linear_id() -> usize {
    let id = local_id();
    let size = workgroup_size();
    (id.z * size.y + id.y) * size.x + id.x
}

/// Whether the target has subgroups, and the workgroup is a whole number of them.
#[device]
#[intrinsic(Position::HasFullSubgroups)]
fn has_full_subgroups() -> bool {
    device_only("workgroup::reduce")
}

/// The `value`s of the whole workgroup, combined. Every invocation gets the result.
#[device]
pub fn reduce<T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    if !has_full_subgroups() {
        return runs::scan(value, op).total;
    }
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

/// Whether `condition` holds in any invocation.
#[device]
pub fn any(condition: bool) -> bool {
    reduce(condition, Or)
}

/// Whether `condition` holds in every invocation.
#[device]
pub fn all(condition: bool) -> bool {
    reduce(condition, And)
}

/// The `value` of one invocation, which every invocation names alike.
///
/// `source` counts `local_id`s with x changing fastest, so in a workgroup of one row it is
/// `local_id().x`. It is a fault if there is no such invocation.
#[device]
pub fn broadcast<T: Copy>(value: T, source: usize) -> T {
    assert!(
        source < invocations(),
        "`workgroup::broadcast`: the workgroup has no such invocation"
    );
    let room = scratch(value, 1);
    if linear_id() == source {
        put(room, 0, value);
    }
    barrier();
    let received = take(room, 0, value);
    // Each inlined call has its own memory, so only another trip of a loop can overwrite it.
    if is_in_a_loop() {
        barrier();
    }
    received
}

/// Combines the `value`s in the order of [`index()`]. A field that is not used costs nothing.
#[device]
pub fn scan<T: Copy, O: Combine<T>>(value: T, op: O) -> Scan<T> {
    if !has_full_subgroups() {
        return runs::scan(value, op);
    }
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
