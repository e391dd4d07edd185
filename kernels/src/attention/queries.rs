//! Attention one query at a time, for decoding and for devices without matrix units.
//!
//! A *team* of lanes shares each key, and keeps a running softmax over the keys that fall to it.
//! The teams of a workgroup then merge theirs. With few queries the keys are split between
//! workgroups too, and a second kernel merges those.
//!
//! Whatever goes wrong on the way leaves a result that is not finite, and the query then goes to
//! [`exact`].

use spirl::{Result, Slice, SliceMut, native::exp2, prelude::*};

use super::{
    HIDDEN, NO_SCORE, Problem,
    exact::{self, Inputs, Part},
};
use crate::Real;

const THREADS: usize = 128;
const RUN: usize = 8;

/// The most teams in a workgroup. The sums of more would not fit in 16 KiB.
const MOST_TEAMS: usize = 16;

/// The most runs of a head that one lane holds.
const MOST_RUNS: usize = 4;

/// The keys that a team has in flight at once.
const KEYS: usize = 4;

/// Splitting aims for this many workgroups, which an H100 runs all at once. A few more would leave
/// it nearly idle while they ran.
const WORKGROUPS: usize = 768;

/// Splitting leaves each workgroup at least this many keys.
const FEWEST_KEYS: usize = 256;

/// The running softmax of some keys, for one element of a head.
#[derive(DeviceType, Clone, Copy, Pod, spirl::Zeroable)]
#[repr(C)]
struct Partial {
    greatest: f32,
    total: f32,
    sum: f32,
}

#[device]
impl Partial {
    fn merge(count: usize, part: impl Fn(usize) -> Self) -> Self {
        let greatest = (0..count).fold(NO_SCORE, |greatest, i| greatest.max(part(i).greatest));
        (0..count).fold(
            Self {
                greatest,
                total: 0.0,
                sum: 0.0,
            },
            |all, i| {
                let (part, weight) = (part(i), exp2(part(i).greatest - greatest));
                Self {
                    greatest,
                    total: part.total.mul_add(weight, all.total),
                    sum: part.sum.mul_add(weight, all.sum),
                }
            },
        )
    }
}

/// Where the query of this workgroup starts in `Q` and in the output, and its number among all the
/// queries.
#[device]
fn own_query(problem: Problem) -> (usize, usize) {
    let (id, queries) = (workgroup_id(), problem.queries);
    (
        queries.start(id.y as u32) + id.x * queries.token_stride as usize,
        id.y * queries.tokens as usize + id.x,
    )
}

/// How many keys this workgroup's item of the batch has yet.
#[device]
fn own_count(problem: Problem, counts: &[u32]) -> u32 {
    counts[(workgroup_id().y as u32 / problem.queries.heads) as usize]
}

/// The problem, with only those keys.
#[device]
fn counted(mut problem: Problem, counts: &[u32]) -> Problem {
    problem.keys.tokens = problem.keys.tokens.min(own_count(problem, counts));
    problem
}

/// Writes the output of this workgroup's query. Each of the first `HEAD` invocations brings one
/// element of it.
#[device]
fn finish<T: Real, const HEAD: usize>(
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
fn attend_once<T: Real, const HEAD: usize>(
    #[comptime] is_causal: bool,
    #[comptime] is_split: bool,
    #[comptime] is_counted: bool,
    q: &[T],
    k: &[T],
    v: &[T],
    counts: &[u32],
    output: &mut [T],
    partials: &mut [Partial],
    problem: Problem,
) {
    if is_counted {
        // The merge does not check this again, so that one mistake is one fault.
        assert!(
            own_count(problem, counts) <= problem.keys.tokens,
            "a count is above the number of keys"
        );
    }
    let problem = if is_counted {
        counted(problem, counts)
    } else {
        problem
    };
    let share = problem.keys.tokens.div_ceil(workgroup_count().z as u32);
    let lanes = subgroup::size().min(HEAD / RUN);
    let teams = MOST_TEAMS.min(THREADS / lanes);
    let runs = HEAD / RUN / lanes;
    // On the narrowest subgroups some lanes are spare, and only keep the others company.
    let team = workgroup::index() / lanes;
    let is_spare = teams < THREADS / lanes && team >= teams;
    let member = workgroup::index() % lanes;
    let load = |tensor: &[T], start: usize| -> [[f32; RUN]; MOST_RUNS] {
        let head = &tensor[start..][..HEAD];
        std::array::from_fn(|i| {
            Vector::load(&head[(i % runs * lanes + member) * RUN..])
                .to_array()
                .map(Float::to_f32)
        })
    };
    let (id, (start, number)) = (workgroup_id(), own_query(problem));
    let (query, head) = (
        load(q, start),
        problem.keys.start(problem.key_head(id.y as u32)),
    );
    let end = problem
        .visible(id.x as u32, is_causal)
        .min((id.z as u32 + 1) * share);

    let (mut greatest, mut total, mut sums) = (NO_SCORE, 0.0f32, [[0.0f32; RUN]; MOST_RUNS]);
    let mut are_finite = true;
    for first in (id.z as u32 * share..end).step_by(teams * KEYS) {
        let keys: [u32; KEYS] = std::array::from_fn(|j| first + (j * teams + team) as u32);
        let starts =
            keys.map(|key| head + key.min(end - 1) as usize * problem.keys.token_stride as usize);
        let (all_keys, values) = (
            starts.map(|start| load(k, start)),
            starts.map(|start| load(v, start)),
        );
        let scores: [f32; KEYS] = std::array::from_fn(|j| {
            let mut dot = 0.0f32;
            #[unroll]
            for i in 0..runs * RUN {
                dot = query[i / RUN][i % RUN].mul_add(all_keys[j][i / RUN][i % RUN], dot);
            }
            #[unroll]
            for round in 0..lanes.ilog2() {
                dot += subgroup::shuffle_xor(dot, 1 << round);
            }
            // A dot product that has overflowed downwards would pass for a key of no weight.
            let score = dot * problem.scale;
            are_finite &= score.is_finite();
            if keys[j] < end { score } else { HIDDEN }
        });
        let most = scores.into_iter().fold(greatest, f32::max);
        let (shrink, weights) = (
            exp2(greatest - most),
            scores.map(|score| exp2(score - most)),
        );
        (greatest, total) = (most, total.mul_add(shrink, weights.into_iter().sum()));
        #[unroll]
        for i in 0..runs * RUN {
            let mut sum = sums[i / RUN][i % RUN] * shrink;
            #[unroll]
            for j in 0..KEYS {
                sum = weights[j].mul_add(values[j][i / RUN][i % RUN], sum);
            }
            sums[i / RUN][i % RUN] = sum;
        }
    }

    let all_sums = shared::<[[f32; HEAD]; MOST_TEAMS]>();
    let all_totals = shared::<[[f32; 2]; MOST_TEAMS]>();
    if !is_spare {
        #[unroll]
        for i in 0..runs {
            Vector::from_array(sums[i]).store(&mut all_sums[team][(i * lanes + member) * RUN..]);
        }
        if member == 0 {
            all_totals[team] = [greatest, if are_finite { total } else { f32::NAN }];
        }
    }
    barrier();
    let element = workgroup::index() % HEAD;
    let part = |i: usize| Partial {
        greatest: all_totals[i][0],
        total: all_totals[i][1],
        sum: all_sums[i][element],
    };
    let merged = Partial::merge(teams, part);
    if !is_split {
        finish::<T, HEAD>(merged, Inputs { q, k, v }, output, problem, is_causal);
    } else if workgroup::index() < HEAD {
        partials[(number * workgroup_count().z + id.z) * HEAD + element] = merged;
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
    partials: &[Partial],
    problem: Problem,
) {
    let problem = if is_counted {
        counted(problem, counts)
    } else {
        problem
    };
    let splits = partials.len() / (workgroup_count().x * workgroup_count().y * HEAD);
    let first = own_query(problem).1 * splits;
    let merged = Partial::merge(splits, |i| {
        partials[(first + i) * HEAD + workgroup::index() % HEAD]
    });
    finish::<T, HEAD>(merged, Inputs { q, k, v }, output, problem, is_causal);
}

pub fn launch<T: Real, const HEAD: usize>(
    queue: &impl Queue,
    problem: Problem,
    is_causal: bool,
    batch: usize,
    [q, k, v]: [Slice<'_, T>; 3],
    counts: Option<Slice<'_, u32>>,
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let (tokens, heads, keys) = (
        problem.queries.tokens as usize,
        batch * problem.queries.heads as usize,
        problem.keys.tokens as usize,
    );
    let splits = (WORKGROUPS / (tokens * heads))
        .min(keys / FEWEST_KEYS)
        .clamp(1, 64);
    let (is_split, no_counts) = (splits > 1, queue.scratch(0)?);
    let is_counted = counts.is_some();
    let counts = counts.unwrap_or(no_counts.as_slice());
    let mut partials = queue.scratch(if is_split {
        tokens * heads * splits * HEAD
    } else {
        0
    })?;
    let grid = Grid::groups([tokens, heads, splits]);
    attend_once::launch::<T, HEAD>(
        queue,
        grid,
        is_causal,
        is_split,
        is_counted,
        &q,
        &k,
        &v,
        &counts,
        &mut output,
        &mut partials,
        problem,
    )?;
    if is_split {
        let grid = Grid::groups([tokens, heads]);
        merge_splits::launch::<T, HEAD>(
            queue,
            grid,
            is_causal,
            is_counted,
            &q,
            &k,
            &v,
            &counts,
            &mut output,
            &partials,
            problem,
        )?;
    }
    Ok(())
}
