//! A scan over a workgroup of any size, which uses no subgroups.
//!
//! The `n` invocations are cut into runs of about √n. Each combines the values before it in its own
//! run, and the last of each run publishes that run's total. Each then combines those totals. So
//! there are two barriers and about 2√n steps.

use spirl_macros::device;

use super::{
    invocations,
    reduction::{Scan, linear_id},
    scratch::{common_scratch, put, scratch, take},
};
use crate::{barrier, combine::Combine};

/// The values are read only between the two barriers, so every call can use the same memory for
/// them. The totals are not written again until after the first barrier of a loop's next trip.
#[device]
pub(super) fn scan<T: Copy, O: Combine<T>>(value: T, op: O) -> Scan<T> {
    let count = invocations();
    // An odd length starts the runs in different banks of the memory.
    let length = (1 << count.ilog2().div_ceil(2)) | 1;
    let runs = count.div_ceil(length);
    let position = linear_id();
    let own_run = position / length;

    let values = common_scratch(value, count);
    put(values, position, value);
    barrier();
    let mut earlier = op.identity();
    for other in own_run * length..position {
        earlier = op.combine(earlier, take(values, other, value));
    }
    let through = op.combine(earlier, value);

    let totals = scratch(through, runs);
    if position % length == length - 1 || position == count - 1 {
        put(totals, own_run, through);
    }
    barrier();
    let mut before = op.identity();
    let mut total = op.identity();
    for run in 0..runs {
        total = op.combine(total, take(totals, run, through));
        if run < own_run {
            before = total;
        }
    }
    Scan {
        exclusive: op.combine(before, earlier),
        inclusive: op.combine(before, through),
        total,
    }
}
