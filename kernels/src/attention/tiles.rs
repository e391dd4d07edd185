//! Attention on matrix units, with the running softmax of FlashAttention (Dao and others, 2022).
//!
//! `K` and `V` are packed as a product's factors are. Each subgroup then takes a few rows of
//! queries past all their keys on its own, with no barrier, and never lets the scores leave its
//! registers.
//!
//! A subgroup that has met numbers out of the ordinary says so, and a second kernel takes its
//! queries to [`exact`].

use spirl::{Result, Slice, SliceMut, native::exp2, prelude::*};

use super::{
    HIDDEN, NO_SCORE, Problem,
    exact::{self, Inputs, Part},
};
use crate::{
    GemmInput, Real,
    gemm::{
        RUN,
        operand::{At, Form, SIDE, Strided, View},
        pack::{BLOCK, Outer, Panels, packed, prefetch},
    },
};

/// The queries of a workgroup.
const QUERIES: usize = 128;

/// The most fragments down a subgroup's queries, across one trip's keys, and across a head.
const MOST: [usize; 3] = [2, 4, 8];

const FRAGMENT: usize = SIDE * SIDE;

/// The greatest weight is 2 to this power, near the top of `f16`, so that the small ones do not
/// round to zero.
const LIFT: f32 = 15.0;

/// The greatest magnitude of a row's greatest score. Subtracting that from itself leaves its
/// rounding error, which must stay well below 1.
const MOST_SCORE: f32 = 1_048_576.0;

/// The subgroups in a workgroup of [`attend_again`].
const AGAIN_SUBGROUPS: usize = 4;

type Sums = Matrix<f32, MatAcc, SIDE, SIDE>;

/// The fragments down a subgroup's queries, and across one trip's keys.
#[derive(DeviceType, Clone, Copy)]
struct Tile {
    rows: usize,
    keys: usize,
    /// Whether the queries stay in registers, and are not read from workgroup memory on each trip.
    holds_queries: bool,
    /// The trips between a prefetch and its use.
    ahead: usize,
}

/// Whether a target has the workgroup memory for the queries, and the registers for a subgroup's
/// sums.
pub fn fits(target: &Target) -> bool {
    target.limits.shared_bytes >= 48 << 10 && target.subgroup_size >= 16
}

#[device]
fn multiply<T: GemmInput>(
    left: Matrix<T, MatA, SIDE, SIDE>,
    right: Matrix<T, MatB, SIDE, SIDE>,
    sums: Matrix<T::Sum, MatAcc, SIDE, SIDE>,
) -> Matrix<T::Sum, MatAcc, SIDE, SIDE> {
    left.mul_add(right, sums)
}

/// Combines this invocation's elements of a fragment with `start`.
#[device]
fn fold(fragment: Sums, start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let mut all = start;
    #[unroll]
    for i in 0..Sums::share_len() {
        all = combine(all, fragment.get(i));
    }
    all
}

/// `doubts` gets a word for each fragment of queries, which is not zero if their outputs cannot be
/// trusted.
#[kernel(subgroups = QUERIES / SIDE / tile.rows, fast_math)]
fn attend<T: Real, const HEAD: usize, const PITCH: usize>(
    #[comptime] tile: Tile,
    #[comptime] is_causal: bool,
    q: &[T],
    keys: &[T],
    values: &[T],
    output: &mut [T],
    doubts: &mut [u32],
    problem: Problem,
) {
    // Under a causal mask the last queries have the most to do, so they start first.
    let (first, head) = (
        (workgroup_count().x - 1 - workgroup_id().x) * QUERIES,
        workgroup_id().y as u32,
    );
    let view = View {
        form: Form {
            is_along: true,
            listed: None,
            has_whole_runs: true,
        },
        lines: problem.queries.tokens as usize,
        len: HEAD,
        stride: problem.queries.token_stride as usize,
        start: problem.queries.start(head),
    };
    let (block, size) = (
        shared::<[[T; PITCH]; QUERIES]>().as_flattened_mut(),
        At(QUERIES, HEAD),
    );
    view.stash(&view.fetch::<T, T>(q, At(first, 0), size), size, block);
    barrier();

    let (rows, steps, subgroups) = (tile.rows * SIDE, HEAD / SIDE, QUERIES / SIDE / tile.rows);
    let (top, block) = (
        first + subgroup::id() * rows,
        &mut block[subgroup::id() * rows * PITCH..][..rows * PITCH],
    );
    let query = |block: &[T], i: usize, step: usize| {
        Matrix::<T, MatA, SIDE, SIDE>::load(
            &block[i % tile.rows * SIDE * PITCH + step % steps * SIDE..],
            RowMajor(PITCH),
        )
    };
    let held: [[_; MOST[2]]; MOST[0]] =
        std::array::from_fn(|i| std::array::from_fn(|step| query(block, i, step)));

    let visible = |row: usize| problem.visible((top + row) as u32, is_causal);
    let (trip, trips) = (
        tile.keys * SIDE * HEAD,
        (visible(rows - 1) as usize).div_ceil(tile.keys * SIDE),
    );
    let start = problem.key_head(head) as usize
        * (problem.keys.tokens as usize).next_multiple_of(BLOCK)
        * HEAD;
    let (len, window) = ((trips + tile.ahead) * trip, (tile.ahead + 1) * trip);
    let (keys, values) = (
        keys[start..][..len].windows(window),
        values[start..][..len].windows(window),
    );

    // Every element of a row of `greatest` is the same. A row of `totals` is added up at the end.
    let (mut greatest, mut totals) = ([Sums::fill(NO_SCORE); MOST[0]], [Sums::zero(); MOST[0]]);
    let (mut sums, mut first_key) = ([[Sums::zero(); MOST[2]]; MOST[0]], 0);
    let mut all_scores = 0.0f32;
    for (keys, values) in keys.step_by(trip).zip(values.step_by(trip)) {
        prefetch(&keys[tile.ahead * trip..], subgroup::id(), subgroups);
        prefetch(&values[tile.ahead * trip..], subgroup::id(), subgroups);
        let mut scores = [[Sums::zero(); MOST[1]]; MOST[0]];
        #[unroll]
        for step in 0..steps {
            let left: [_; MOST[0]] = std::array::from_fn(|i| {
                if tile.holds_queries {
                    held[i][step]
                } else {
                    query(block, i, step)
                }
            });
            #[unroll]
            for j in 0..tile.keys {
                let right = Matrix::<T, MatB, SIDE, SIDE>::load_fragments(
                    &keys[(step * tile.keys + j) * FRAGMENT..],
                );
                #[unroll]
                for i in 0..tile.rows {
                    scores[i][j] = multiply(left[i], right, scores[i][j]);
                }
            }
        }
        // A dot product that has overflowed downwards would pass for a key of no weight, but shows
        // in their sum. Those of `f16`s cannot overflow.
        if Float::to_f32(T::MAX) > f16::MAX.to_f32() {
            #[unroll]
            for tile_number in 0..tile.rows * tile.keys {
                all_scores += fold(
                    scores[tile_number / tile.keys][tile_number % tile.keys],
                    0.0,
                    |sum, x| sum + x,
                );
            }
        }
        if first_key + (tile.keys * SIDE) as u32 > visible(0) {
            #[unroll]
            for tile_number in 0..tile.rows * tile.keys {
                let (i, j) = (tile_number / tile.keys, tile_number % tile.keys);
                scores[i][j] = scores[i][j].map_indexed(|row, column, score| {
                    if first_key + ((j * SIDE + column) as u32) < visible(i * SIDE + row) {
                        score
                    } else {
                        HIDDEN
                    }
                });
            }
        }
        first_key += (tile.keys * SIDE) as u32;

        let mut weights = [[Matrix::<T, MatA, SIDE, SIDE>::zero(); MOST[1]]; MOST[0]];
        #[unroll]
        for i in 0..tile.rows {
            let mut most = scores[i][0];
            #[unroll]
            for j in 1..tile.keys {
                most = most.zip_with(scores[i][j], f32::max);
            }
            let lifted = |most: f32, earlier: f32| most.mul_add(problem.scale, -LIFT).max(earlier);
            let most = most.reduce_rows(combine::Max).zip_with(greatest[i], lifted);
            let shrink = (greatest[i] - most).map(exp2);
            let mut total = totals[i] * shrink;
            #[unroll]
            for j in 0..tile.keys {
                let weight = scores[i][j].zip_with(most, |score, most| {
                    exp2(score.mul_add(problem.scale, -most))
                });
                (total, weights[i][j]) = (total + weight, weight.convert());
            }
            (greatest[i], totals[i]) = (most, total);
            #[unroll]
            for step in 0..steps {
                sums[i][step] = sums[i][step] * shrink;
            }
        }
        #[unroll]
        for fragment in 0..tile.keys * steps {
            let right =
                Matrix::<T, MatB, SIDE, SIDE>::load_fragments(&values[fragment * FRAGMENT..]);
            #[unroll]
            for i in 0..tile.rows {
                sums[i][fragment % steps] = multiply(
                    weights[i][fragment / steps],
                    right,
                    sums[i][fragment % steps],
                );
            }
        }
    }

    // The results take the place of the queries, and leave from there in whole runs.
    subgroup::barrier();
    let mut is_doubtful = !all_scores.is_finite();
    #[unroll]
    for i in 0..tile.rows {
        is_doubtful |= fold(greatest[i], 0.0, |most, score| most.max(score.abs())) > MOST_SCORE;
        let share = totals[i]
            .reduce_rows(combine::Sum)
            .map(|total| if total == 0.0 { 0.0 } else { 1.0 / total });
        #[unroll]
        for step in 0..steps {
            (sums[i][step] * share).cast::<T>().store(
                &mut block[i * SIDE * PITCH + step * SIDE..],
                RowMajor(PITCH),
            );
        }
    }
    subgroup::barrier();
    for run in (subgroup::lane()..rows * HEAD / RUN).step_by(subgroup::size()) {
        let (row, column) = (run * RUN / HEAD, run * RUN % HEAD);
        if top + row < view.lines {
            let at = view.start + (top + row) * view.stride + column;
            let results = Vector::<T, RUN>::load(&block[row * PITCH + column..]);
            results.store(&mut output[at..]);
            #[unroll]
            for result in results.to_array() {
                is_doubtful |= !Float::is_finite(result);
            }
        }
    }
    let is_doubtful = subgroup::any(is_doubtful);
    if subgroup::lane() < tile.rows {
        let fragment =
            (head as usize * workgroup_count().x * QUERIES + top) / SIDE + subgroup::lane();
        doubts[fragment] = is_doubtful.into();
    }
}

/// Each subgroup takes a fragment of queries, and does nothing unless [`attend`] was in doubt of
/// it.
#[kernel(subgroups = AGAIN_SUBGROUPS)]
fn attend_again<T: Real, const HEAD: usize>(
    #[comptime] is_causal: bool,
    q: &[T],
    k: &[T],
    v: &[T],
    output: &mut [T],
    doubts: &[u32],
    problem: Problem,
) {
    let head = workgroup_id().y;
    let fragment = workgroup_id().x * AGAIN_SUBGROUPS + subgroup::id();
    if doubts[head * workgroup_count().x * AGAIN_SUBGROUPS + fragment] != 0 {
        for token in fragment * SIDE..(problem.queries.tokens as usize).min((fragment + 1) * SIDE) {
            let part = Part {
                head: head as u32,
                token: token as u32,
                first: 0,
                len: HEAD,
            };
            exact::attend::<T, HEAD>(Inputs { q, k, v }, output, problem, is_causal, part);
        }
    }
}

pub fn launch<T: Real, const HEAD: usize, const PITCH: usize>(
    queue: &impl Queue,
    problem: Problem,
    is_causal: bool,
    batch: usize,
    [q, k, v]: [Slice<'_, T>; 3],
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let tile = Tile {
        rows: 1,
        keys: 4,
        holds_queries: true,
        ahead: 1,
    };
    let (keys, no_list) = (problem.keys, queue.scratch(0)?);
    let outer = Some(Outer {
        count: keys.heads,
        stride: keys.batch_stride,
    });
    // Hidden keys up to a whole block are packed as zeros, so that every head of both has the same
    // size.
    let pack = |data, is_along, fragments| {
        let (lines, len) = if is_along {
            (keys.tokens, HEAD as u32)
        } else {
            (HEAD as u32, keys.tokens)
        };
        let factor = Strided {
            lines,
            len,
            stride: keys.token_stride,
            batch_stride: keys.head_stride as usize,
        };
        let (form, panels) = (
            Form {
                is_along,
                listed: None,
                has_whole_runs: true,
            },
            Panels {
                is_left: false,
                fragments,
            },
        );
        let (batch, slack) = (
            (&no_list, batch * keys.heads as usize, outer),
            tile.ahead * BLOCK * HEAD,
        );
        packed::<T, T, SIDE>(queue, (data, form, factor), batch, panels, slack)
    };
    let packed_k = pack(&k, true, tile.keys)?;
    let packed_v = pack(&v, false, HEAD / SIDE)?;
    let heads = batch * problem.queries.heads as usize;
    let workgroups = (problem.queries.tokens as usize).div_ceil(QUERIES);
    let fragments = workgroups * QUERIES / SIDE;
    let mut doubts = queue.scratch(heads * fragments)?;
    let grid = Grid::groups([workgroups, heads]);
    attend::launch::<T, HEAD, PITCH>(
        queue,
        grid,
        tile,
        is_causal,
        &q,
        &packed_k,
        &packed_v,
        &mut output,
        &mut doubts,
        problem,
    )?;
    let grid = Grid::groups([fragments / AGAIN_SUBGROUPS, heads]);
    attend_again::launch::<T, HEAD>(
        queue,
        grid,
        is_causal,
        &q,
        &k,
        &v,
        &mut output,
        &doubts,
        problem,
    )
}
