//! Divides a query's keys into *splits*, one for each of several workgroups, and merges the
//! softmaxes of those.
//!
//! Whatever has gone wrong on the way leaves a result that is not finite, and the query then goes to
//! [`exact`].

use spirl::{native::exp2, prelude::*};

use super::{
    MOST_SCORE, NO_SCORE,
    exact::{self, Part},
    mask::Mask,
    problem::{Form, Head, Inputs, Span},
};
use crate::Real;

const THREADS: usize = 128;

/// One workgroup merges all the splits of a query.
pub const MOST_SPLITS: usize = 128;

/// The parts whose loads a merge has in flight at once.
const AT_ONCE: usize = 8;

/// The floats that one split leaves for one query: the sums of a head, the greatest score, the total
/// of the weights, and padding. A query's records are adjacent.
#[device]
pub fn record_len(head_size: usize) -> usize {
    head_size + 4
}

/// Some keys, dealt into splits. Only the device knows how many keys there are, so it may have
/// fewer splits than workgroups.
#[derive(DeviceType, Clone, Copy)]
pub struct Splits {
    keys: Span,
    /// The keys in each but the last.
    each: u32,
    pub count: usize,
}

#[device]
impl Splits {
    /// From one to `most` splits, each of which is a whole number of trips.
    pub fn new(keys: Span, most: usize, trip: usize) -> Self {
        let trips = keys.len().div_ceil(trip as u32).max(1);
        let each = trips.div_ceil(most as u32);
        Self {
            keys,
            each: each * trip as u32,
            count: trips.div_ceil(each) as usize,
        }
    }

    pub fn whole(keys: Span) -> Self {
        Self {
            keys,
            each: keys.len(),
            count: 1,
        }
    }

    pub fn get(self, index: usize) -> Span {
        let first = self.keys.first + index as u32 * self.each;
        Span {
            first,
            end: self.keys.end.min(first + self.each),
        }
    }
}

/// The running softmax of some keys, for one element of a head.
#[derive(DeviceType, Clone, Copy)]
pub struct Partial {
    pub greatest: f32,
    pub total: f32,
    pub sum: f32,
}

#[device]
impl Partial {
    /// Merges the first `count` of some records.
    pub fn merge(records: &[f32], count: usize, head_size: usize, element: usize) -> Self {
        let len = record_len(head_size);
        let part = |i: usize| {
            let record = &records[i * len..][..len];
            Self {
                greatest: record[head_size],
                total: record[head_size + 1],
                sum: record[element],
            }
        };
        let mut all = Self {
            greatest: NO_SCORE,
            total: 0.0,
            sum: 0.0,
        };
        for first in (0..count).step_by(AT_ONCE) {
            // The last part stands in for those past the end, and weighs nothing there.
            let parts: [Self; AT_ONCE] = std::array::from_fn(|i| part((first + i).min(count - 1)));
            let mut greatest = all.greatest;
            #[unroll]
            for part in parts {
                greatest = greatest.max(part.greatest);
            }
            let shrink = exp2(all.greatest - greatest);
            all = Self {
                greatest,
                total: all.total * shrink,
                sum: all.sum * shrink,
            };
            #[unroll]
            for (i, part) in parts.into_iter().enumerate() {
                let weight = if first + i < count {
                    exp2(part.greatest - greatest)
                } else {
                    0.0
                };
                all.total = part.total.mul_add(weight, all.total);
                all.sum = part.sum.mul_add(weight, all.sum);
            }
        }
        all
    }
}

/// The number of this workgroup's query among all the queries.
#[device]
pub fn own_query() -> usize {
    workgroup_id().y * workgroup_count().x + workgroup_id().x
}

/// Writes the output of this workgroup's query. `merged` gives the softmax of all its keys for an
/// element. If that `is_bounded`, it holds only for scores up to [`MOST_SCORE`].
#[device]
pub fn finish<T: Real, M: Mask<X>, X: Copy>(
    head: Head<'_, T, M, X>,
    is_bounded: bool,
    merged: impl Fn(usize) -> Partial,
    output: &mut [T],
) {
    let query = workgroup_id().x as u32;
    let size = head.form.head_size;
    let lanes = subgroup::size();
    for first in (subgroup::id() * lanes..size).step_by(workgroup_size().x) {
        let element = first + subgroup::lane();
        let merged = merged(element.min(size - 1));
        let mean = T::from_f32(merged.sum / merged.total);
        // Without a mask, a query also has no score if every one lay below `NO_SCORE`.
        let has_no_score = merged.total == 0.0 && merged.greatest <= NO_SCORE;
        let is_blind = head.lacks(query) || head.is_masked() && has_no_score;
        let is_doubtful = merged.total == 0.0
            || !Float::is_finite(mean)
            || is_bounded && merged.greatest.abs() > MOST_SCORE;
        if subgroup::any(is_doubtful && !is_blind) {
            let part = Part {
                query,
                first,
                held: 1,
            };
            exact::attend(head, part, output);
        } else if element < size {
            output[head.query_start(query) + element] = if is_blind { T::ZERO } else { mean };
        }
    }
}

/// The kernel that has left the records, and the keys in each of its trips.
#[derive(DeviceType, Clone, Copy)]
pub enum Splitter {
    Together { trip: usize },
    Once { trip: usize },
}

/// Each query has room for `most` records.
#[kernel(workgroup = THREADS)]
pub fn merge_splits<T: Real, M: Mask<X>, X: Pod>(
    #[comptime] form: Form,
    #[comptime] splitter: Splitter,
    records: &[f32],
    output: &mut [T],
    most: u32,
    inputs: Inputs<'_, T, M, X>,
) {
    let head = Head::unchecked(form, inputs, workgroup_id().y);
    let (keys, trip, is_bounded) = match splitter {
        Splitter::Together { trip } => (head.reach_in_trips(trip), trip, true),
        Splitter::Once { trip } => (head.needed(workgroup_id().x as u32), trip, head.is_masked()),
    };
    let count = Splits::new(keys, most as usize, trip).count;
    let records = &records[own_query() * most as usize * record_len(form.head_size)..];
    let merged = |element: usize| Partial::merge(records, count, form.head_size, element);
    finish(head, is_bounded, merged, output);
}
