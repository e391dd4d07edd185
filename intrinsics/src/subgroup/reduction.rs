//! Reductions and scans among the active lanes.

use spirl_macros::device;
use spirl_trace::intrinsic::arguments::{Combiner, Span};

use super::{Ballot, ballot, lane, shuffle, size};
use crate::{
    Number,
    combine::{Combine, Max, Min, Product, Sum},
};

/// The `value`s of the active lanes, combined.
#[device]
pub fn reduce<T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    over(value, op, O::BUILTIN, Span::All, size())
}

/// Like [`reduce()`], within each aligned run of `N` lanes. `N` is a power of two, and at most
/// [`size()`].
#[device]
pub fn reduce_clusters<const N: usize, T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    over(value, op, O::BUILTIN, Span::All, N)
}

/// The `value`s of the active lanes up to this one, that included, combined.
#[device]
pub fn inclusive_scan<T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    over(value, op, O::BUILTIN, Span::Inclusive, size())
}

/// The `value`s of the active lanes before this one, combined. The first gets the identity.
#[device]
pub fn exclusive_scan<T: Copy, O: Combine<T>>(value: T, op: O) -> T {
    over(value, op, O::BUILTIN, Span::Exclusive, size())
}

/// [`reduce()`] with [`Sum`].
#[device]
pub fn sum<T: Number>(value: T) -> T {
    reduce(value, Sum)
}

/// [`reduce()`] with [`Product`].
#[device]
pub fn product<T: Number>(value: T) -> T {
    reduce(value, Product)
}

/// [`reduce()`] with [`Min`].
#[device]
pub fn min<T: Number>(value: T) -> T {
    reduce(value, Min)
}

/// [`reduce()`] with [`Max`].
#[device]
pub fn max<T: Number>(value: T) -> T {
    reduce(value, Max)
}

/// Combines the values of the active lanes within each aligned run of `cluster`.
///
/// The portable body uses pointer jumping (Wyllie, 1979), so that no shuffle names an inactive
/// lane. Each lane starts with a link to the active lane before it. In each round it takes in the
/// total of the lane that it links to, and then that lane's link, which doubles the lanes that it
/// covers.
#[device]
#[portable(Reduce::Subgroup)]
fn over<T: Copy, O: Combine<T>>(
    value: T,
    op: O,
    _builtin: Option<Combiner>,
    span: Span,
    cluster: usize,
) -> T {
    let start = lane() - lane() % cluster;
    let members = ballot(true).within(start, start + cluster);
    let previous = last_or_own(members.within(0, lane()));
    // `total` covers the lanes after `link`. A lane that links to itself is done.
    let mut total = value;
    let mut link = previous;
    #[unroll]
    for _ in 0..cluster.ilog2() {
        let (earlier, next) = shuffle((total, link), link as usize);
        if link != lane() as u32 {
            total = op.combine(earlier, total);
            link = if next == link { lane() as u32 } else { next };
        }
    }
    match span {
        Span::All => shuffle(total, last_or_own(members) as usize),
        Span::Inclusive => total,
        Span::Exclusive => {
            let before = shuffle(total, previous as usize);
            if previous == lane() as u32 {
                op.identity()
            } else {
                before
            }
        }
    }
}

/// The highest of some lanes, or this one if there are none.
#[device]
fn last_or_own(lanes: Ballot) -> u32 {
    lanes.last().unwrap_or(lane()) as u32
}
