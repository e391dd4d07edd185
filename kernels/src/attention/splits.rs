//! Merges the softmaxes of a query's keys, which were *split* among teams or workgroups.
//!
//! Whatever has gone wrong on the way leaves a result that is not finite, and the query then goes to
//! [`exact`].

use spirl::{Result, Scratch, Slice, SliceMut, native::exp2, prelude::*};

use super::{
    NO_SCORE, Problem,
    exact::{self, Inputs, Part},
};
use crate::Real;

/// No head has more elements.
pub const THREADS: usize = 128;

/// One workgroup merges all the splits of a query.
pub const MOST_SPLITS: usize = 128;

/// The parts whose loads a merge has in flight at once.
const AT_ONCE: usize = 8;

/// The floats that one split leaves for one query: the sums of a head, the greatest score, the total
/// of the weights, and padding.
#[device]
pub fn record_len(head_size: usize) -> usize {
    head_size + 4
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
    pub fn merge(count: usize, part: impl Fn(usize) -> Self) -> Self {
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

/// Where the query of this workgroup starts in `Q` and in the output, and its number among all the
/// queries.
#[device]
pub fn own_query(problem: Problem) -> (usize, usize) {
    let (id, queries) = (workgroup_id(), problem.queries);
    (
        queries.start(id.y as u32) + id.x * queries.token_stride as usize,
        id.y * queries.tokens as usize + id.x,
    )
}

/// The problem, with only the keys that a head of queries has yet.
#[device]
fn counted(mut problem: Problem, counts: &[u32], head: u32) -> Problem {
    let count = counts[(head / problem.queries.heads) as usize];
    problem.keys.tokens = problem.keys.tokens.min(count);
    problem
}

/// The same, or a fault. The merge does not check again, so that one mistake is one fault.
#[device]
pub fn checked(problem: Problem, counts: &[u32], head: u32) -> Problem {
    assert!(
        counts[(head / problem.queries.heads) as usize] <= problem.keys.tokens,
        "a count is above the number of keys"
    );
    counted(problem, counts, head)
}

/// Writes the output of this workgroup's query. Each of the first `HEAD` invocations brings one
/// element of it.
#[device]
pub fn finish<T: Real, const HEAD: usize>(
    merged: Partial,
    inputs: Inputs<'_, T>,
    output: &mut [T],
    problem: Problem,
    is_causal: bool,
) {
    // The total is zero if every score lay below `NO_SCORE`.
    let result = T::from_f32(merged.sum / merged.total);
    let is_doubtful = merged.total == 0.0 || !Float::is_finite(result);
    let first = subgroup::id() * subgroup::size();
    if first >= HEAD {
        return;
    }
    if subgroup::any(is_doubtful) {
        let id = workgroup_id();
        let part = Part {
            head: id.y as u32,
            token: id.x as u32,
            first,
            len: subgroup::size().min(HEAD),
        };
        exact::attend::<T, HEAD>(inputs, output, problem, is_causal, part);
    } else if workgroup::index() < HEAD {
        output[own_query(problem).0 + workgroup::index()] = result;
    }
}

#[kernel(workgroup = THREADS)]
fn merge_splits<T: Real, const HEAD: usize>(
    #[comptime] is_causal: bool,
    #[comptime] is_counted: bool,
    q: &[T],
    k: &[T],
    v: &[T],
    counts: &[u32],
    output: &mut [T],
    records: &[f32],
    problem: Problem,
) {
    let problem = if is_counted {
        counted(problem, counts, workgroup_id().y as u32)
    } else {
        problem
    };
    let len = record_len(HEAD);
    let splits = records.len() / (workgroup_count().x * workgroup_count().y * len);
    let first = own_query(problem).1 * splits;
    let merged = Partial::merge(splits, |i| {
        let record = &records[(first + i) * len..][..len];
        Partial {
            greatest: record[HEAD],
            total: record[HEAD + 1],
            sum: record[workgroup::index() % HEAD],
        }
    });
    finish::<T, HEAD>(merged, Inputs { q, k, v }, output, problem, is_causal);
}

/// The records of all the splits of each query. A query's are adjacent.
pub struct Splits {
    pub count: usize,
    pub records: Scratch<f32>,
}

impl Splits {
    pub fn new(queue: &impl Queue, count: usize, queries: usize, head_size: usize) -> Result<Self> {
        let records = queue.scratch(queries * count * record_len(head_size))?;
        Ok(Self { count, records })
    }

    /// Writes the output.
    pub fn merge<T: Real, const HEAD: usize>(
        self,
        queue: &impl Queue,
        problem: Problem,
        is_causal: bool,
        [q, k, v]: [Slice<'_, T>; 3],
        counts: Option<Slice<'_, u32>>,
        mut output: SliceMut<'_, T>,
    ) -> Result<()> {
        let tokens = problem.queries.tokens as usize;
        let heads = self.records.len() / (tokens * self.count * record_len(HEAD));
        let no_counts = queue.scratch(0)?;
        merge_splits::launch::<T, HEAD>(
            queue,
            Grid::groups([tokens, heads]),
            is_causal,
            counts.is_some(),
            &q,
            &k,
            &v,
            &counts.unwrap_or(no_counts.as_slice()),
            &mut output,
            &self.records,
            problem,
        )
    }
}
