//! Attention one query at a time, for decoding and for devices without matrix units.
//!
//! A *team* of lanes shares each key, and keeps a running softmax over the keys that fall to it.
//! The teams of a workgroup then merge theirs. With few queries the keys are split between
//! workgroups too, and a second kernel [merges](super::splits) those.

use spirl::{Result, Slice, SliceMut, native::exp2, prelude::*};

use super::{
    HIDDEN, NO_SCORE, Problem,
    exact::Inputs,
    splits::{MOST_SPLITS, Partial, Splits, THREADS, checked, finish, own_query, record_len},
};
use crate::{Real, machine::Machine};

const RUN: usize = 8;

/// The most teams in a workgroup. The sums of more would not fit in 16 KiB.
const MOST_TEAMS: usize = 16;

/// The most runs of a head that one lane holds.
const MOST_RUNS: usize = 4;

/// The keys that a team has in flight at once.
const KEYS: usize = 4;

/// The keys are split until a core has as many workgroups as it runs at once. A few more would leave
/// the device nearly idle while they ran.
const CORE_WORKGROUPS: usize = 6;

/// Splitting leaves each workgroup at least this many keys.
const FEWEST_KEYS: usize = 256;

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
    records: &mut [f32],
    problem: Problem,
) {
    let problem = if is_counted {
        checked(problem, counts, workgroup_id().y as u32)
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
        let len = record_len(HEAD);
        let record = &mut records[(number * workgroup_count().z + id.z) * len..][..len];
        record[element] = merged.sum;
        if element == 0 {
            record[HEAD] = merged.greatest;
            record[HEAD + 1] = merged.total;
        }
    }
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
    let cores = Machine::of(queue.device()).cores;
    let count = (cores * CORE_WORKGROUPS / (tokens * heads))
        .min(keys / FEWEST_KEYS)
        .clamp(1, MOST_SPLITS);
    let is_split = count > 1;
    let mut splits = Splits::new(
        queue,
        count,
        if is_split { tokens * heads } else { 0 },
        HEAD,
    )?;
    let no_counts = queue.scratch(0)?;
    attend_once::launch::<T, HEAD>(
        queue,
        Grid::groups([tokens, heads, count]),
        is_causal,
        is_split,
        counts.is_some(),
        &q,
        &k,
        &v,
        &counts.unwrap_or(no_counts.as_slice()),
        &mut output,
        &mut splits.records,
        problem,
    )?;
    if is_split {
        splits.merge::<T, HEAD>(queue, problem, is_causal, [q, k, v], counts, output)?;
    }
    Ok(())
}
