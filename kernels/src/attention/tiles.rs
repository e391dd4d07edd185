//! Attention on matrix units, with the running softmax of FlashAttention (Dao and others, 2022).
//!
//! `K` and `V` are [packed](crate::packing) as a product's factors are. Each subgroup then takes a
//! few rows of queries past all their keys on its own, and never waits for another.
//!
//! A subgroup that has met numbers out of the ordinary says so, and a second kernel takes its
//! queries to [`exact`].

use std::{iter::StepBy, slice::Windows};

use spirl::{
    Capability, DeviceKind, Result, Slice, SliceMut,
    combine::{Max, Sum},
    native::exp2,
    prelude::*,
    shared_slice,
};

use super::{
    HIDDEN, NO_SCORE, Problem,
    exact::{self, Inputs, Part},
};
use crate::{
    Real,
    gemm::{
        RUN,
        operand::{At, Form, SIDE, View},
    },
    machine::{Machine, multiplies_rows},
    packing::{Panels, multiply, prefetch},
};

const SUBGROUPS: usize = 8;

/// The subgroups in a workgroup of [`attend_again`].
const AGAIN_SUBGROUPS: usize = 4;

/// The trips between a prefetch and its use.
const AHEAD: usize = 1;

/// The greatest weight is 2 to this power, near the top of `f16`, so that the small ones do not
/// round to zero.
pub const LIFT: f32 = 15.0;

/// The greatest magnitude of a row's greatest score. Subtracting that from itself leaves its
/// rounding error, which must stay well below 1.
pub const MOST_SCORE: f32 = 1_048_576.0;

type Sums<const ROWS: usize, const COLUMNS: usize> = Matrix<f32, MatAcc, ROWS, COLUMNS>;

/// What the kernel knows at compile time, besides its sizes.
#[derive(DeviceType, Clone, Copy)]
struct Plan {
    is_causal: bool,
    /// Whether registers are so few that the queries are read from workgroup memory on each trip,
    /// and products go [a block at a time](in_blocks).
    is_frugal: bool,
    keys: Panels,
    values: Panels,
}

/// Whether a device has the workgroup memory for the queries, and the lanes to move them. A CPU's
/// driver takes too long to compile the kernel for narrow subgroups.
pub fn fits(device: &Device) -> bool {
    let fewest_lanes = if device.info().kind == DeviceKind::Cpu {
        16
    } else {
        8
    };
    let target = device.target();
    target.limits.shared_bytes >= 48 << 10 && target.subgroup_size >= fewest_lanes
}

/// A subgroup takes `ROWS` queries, and `KEYS` keys on each trip. It sums `WIDTH` elements of each
/// output. If that is less than a head, workgroups that find the same weights sum the others. What
/// it knows of each query fills a row of `SPAN` columns, which are whole fragments.
///
/// `doubts` gets a word for each subgroup, which is not zero if its outputs cannot be trusted.
#[kernel(subgroups = SUBGROUPS, fast_math)]
fn attend<
    T: Real,
    const HEAD: usize,
    const ROWS: usize,
    const KEYS: usize,
    const WIDTH: usize,
    const SPAN: usize,
>(
    #[comptime] plan: Plan,
    q: &[T],
    keys: &[T],
    values: &[T],
    output: &mut [T],
    doubts: &mut [u32],
    problem: Problem,
) {
    // Under a causal mask the last queries have the most to do, so they start first.
    let first = (workgroup_count().x - 1 - workgroup_id().x) * SUBGROUPS * ROWS;
    let top = first + subgroup::id() * ROWS;
    let head = workgroup_id().y as u32;
    let part = if WIDTH < HEAD { workgroup_id().z } else { 0 };
    let view = view_of_queries(problem, head, HEAD);
    let size = At(SUBGROUPS * ROWS, HEAD);
    let pitch = view.pitch::<T>(size);
    let block = shared_slice::<T>(size.0 * pitch);
    view.stash(&view.fetch::<T>(q, At(first, 0), size), size, block);
    barrier();
    let block = &mut block[subgroup::id() * ROWS * pitch..][..ROWS * pitch];
    let held = Matrix::<T, MatA, ROWS, HEAD>::load(block, RowMajor(pitch));

    let visible = |row: usize| problem.visible((top + row) as u32, plan.is_causal);
    let trips = (visible(ROWS - 1) as usize).div_ceil(KEYS);
    let key_head = problem.key_head(head) as usize;
    let tokens = problem.keys.tokens as usize;
    let keys = &keys[key_head * plan.keys.all(tokens, HEAD)..];
    let values = &values[(key_head * (HEAD / WIDTH) + part) * plan.values.each(tokens)..];

    // Every element of a row of `greatest` is the same. A row of `totals` is added up at the end.
    let mut greatest = Sums::<ROWS, SPAN>::fill(NO_SCORE);
    let mut totals = Sums::<ROWS, SPAN>::zero();
    let mut sums = Sums::<ROWS, WIDTH>::zero();
    let mut all_scores = 0.0f32;
    let mut first_key = 0;
    let lifted = |score: f32, earlier: f32| score.mul_add(problem.scale, -LIFT).max(earlier);
    let weigh = |score: f32, most: f32| exp2(score.mul_add(problem.scale, -most));
    for (keys, values) in
        windows(keys, trips, KEYS * HEAD).zip(windows(values, trips, KEYS * WIDTH))
    {
        prefetch(&keys[AHEAD * KEYS * HEAD..], subgroup::id(), SUBGROUPS);
        prefetch(&values[AHEAD * KEYS * WIDTH..], subgroup::id(), SUBGROUPS);
        let mut scores = if plan.is_frugal {
            let query = |step| Matrix::load(&block[step * SIDE..], RowMajor(pitch));
            in_blocks(query, plan.keys, keys, HEAD, |_| Matrix::zero())
        } else {
            plan.keys.mul_add(held, keys, Sums::<ROWS, KEYS>::zero())
        };
        all_scores = watch_for_overflow::<T, ROWS, KEYS, SPAN>(scores, all_scores);
        if first_key + KEYS as u32 > visible(0) {
            scores = scores.mask(HIDDEN, |row, key| first_key + (key as u32) < visible(row));
        }
        first_key += KEYS as u32;
        let most = scores
            .fold_blocks(Max)
            .reduce_rows(Max)
            .zip_with(greatest, lifted);
        let shrink = (greatest - most).map(exp2);
        let weights = scores.zip_with(most.repeat(), weigh);
        greatest = most;
        totals = totals * shrink + weights.fold_blocks::<ROWS, SPAN>(Sum);
        let weights = weights.convert::<T, MatA>();
        sums = if plan.is_frugal {
            let shrunk = |across| sums.block::<ROWS, SIDE>(0, across) * shrink.repeat();
            in_blocks(
                |step| weights.block(0, step),
                plan.values,
                values,
                KEYS,
                shrunk,
            )
        } else {
            plan.values.mul_add(weights, values, sums * shrink.repeat())
        };
    }

    let largest = fold_share(greatest, 0.0, |most, score| most.max(score.abs()));
    let totals = totals.reduce_rows(Sum);
    let shares = totals.map(|total| if total == 0.0 { 0.0 } else { 1.0 / total });
    // Matrices of one type are moved by the same lanes, and others need not be.
    if WIDTH < HEAD || plan.is_frugal {
        subgroup::barrier();
    }
    let are_finite = write(
        sums * shares.repeat(),
        block,
        view,
        At(top, part * WIDTH),
        output,
    );
    let is_doubtful = subgroup::any(!all_scores.is_finite() | (largest > MOST_SCORE) | !are_finite);
    if subgroup::lane() == 0 {
        let own = head as usize * workgroup_count().x * SUBGROUPS + top / ROWS;
        doubts[own * (HEAD / WIDTH) + part] = is_doubtful.into();
    }
}

/// [`Panels::mul_add`] on sums that are `depth` long. It asks for each fragment of the left factor,
/// and for each of the sums, only when it needs that, so few are in registers at once.
#[device]
fn in_blocks<T: Real, const ROWS: usize, const COLUMNS: usize>(
    left: impl Fn(usize) -> Matrix<T, MatA, ROWS, SIDE>,
    panels: Panels,
    right: &[T],
    depth: usize,
    sums: impl Fn(usize) -> Sums<ROWS, SIDE>,
) -> Sums<ROWS, COLUMNS> {
    Matrix::from_blocks(|_, across| {
        let mut sum = sums(across);
        #[unroll]
        for step in 0..depth / SIDE {
            sum = multiply::<T, ROWS>(left(step), panels.fragment(right, step, across), sum);
        }
        sum
    })
}

/// For each trip, the `len` elements that it multiplies, and what follows as far as its prefetch.
#[device]
fn windows<T>(packed: &[T], trips: usize, len: usize) -> StepBy<Windows<'_, T>> {
    packed[..(trips + AHEAD) * len]
        .windows((AHEAD + 1) * len)
        .step_by(len)
}

/// One head of the queries, or of the output.
#[device]
fn view_of_queries(problem: Problem, head: u32, len: usize) -> View {
    View {
        form: Form {
            is_along: true,
            listed: None,
            has_whole_runs: true,
        },
        lines: problem.queries.tokens as usize,
        len,
        stride: problem.queries.token_stride as usize,
        start: problem.queries.start(head),
    }
}

/// Combines this invocation's elements of a matrix with `start`.
#[device]
fn fold_share<const ROWS: usize, const COLUMNS: usize>(
    matrix: Sums<ROWS, COLUMNS>,
    start: f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let mut all = start;
    #[unroll]
    for i in 0..Sums::<ROWS, COLUMNS>::share_len() {
        all = combine(all, matrix.get(i));
    }
    all
}

/// Adds the scores to `sum`, unless they are dot products of `f16`s, which cannot overflow. One
/// that has overflowed downwards would pass for a key of no weight, but shows in that sum.
#[device]
fn watch_for_overflow<T: Real, const ROWS: usize, const KEYS: usize, const SPAN: usize>(
    scores: Sums<ROWS, KEYS>,
    sum: f32,
) -> f32 {
    if Float::to_f32(T::MAX) <= f16::MAX.to_f32() {
        return sum;
    }
    sum + fold_share(scores.fold_blocks::<ROWS, SPAN>(Sum), 0.0, |sum, score| {
        sum + score
    })
}

/// Writes the output from `corner` on, and returns whether this invocation's part of it is finite.
/// The results take the place of the queries in `block`, and leave from there in whole runs.
#[device]
fn write<T: Real, const ROWS: usize, const WIDTH: usize>(
    results: Sums<ROWS, WIDTH>,
    block: &mut [T],
    view: View,
    At(top, left): At,
    output: &mut [T],
) -> bool {
    let pitch = block.len() / ROWS;
    // A device that multiplies `T`s has factors of them, and may have no such accumulator.
    results.convert::<T, MatA>().store(block, RowMajor(pitch));
    subgroup::barrier();
    let mut are_finite = true;
    for run in (subgroup::lane()..ROWS * WIDTH / RUN).step_by(subgroup::size()) {
        let row = run * RUN / WIDTH;
        let column = run * RUN % WIDTH;
        if top + row < view.lines {
            let elements = Vector::<T, RUN>::load(&block[row * pitch + column..]);
            elements.store(&mut output[view.start + (top + row) * view.stride + left + column..]);
            #[unroll]
            for element in elements.to_array() {
                are_finite &= Float::is_finite(element);
            }
        }
    }
    are_finite
}

/// Each subgroup takes the `rows` queries of one of [`attend`]'s, and does nothing unless that was
/// in doubt of one of their `parts`.
#[kernel(subgroups = AGAIN_SUBGROUPS)]
fn attend_again<T: Real, const HEAD: usize>(
    #[comptime] is_causal: bool,
    #[comptime] rows: usize,
    #[comptime] parts: usize,
    q: &[T],
    k: &[T],
    v: &[T],
    output: &mut [T],
    doubts: &[u32],
    problem: Problem,
) {
    let head = workgroup_id().y;
    let own = workgroup_id().x * AGAIN_SUBGROUPS + subgroup::id();
    let first = (head * workgroup_count().x * AGAIN_SUBGROUPS + own) * parts;
    let mut doubt = 0;
    #[unroll]
    for part in 0..parts {
        doubt |= doubts[first + part];
    }
    if doubt != 0 {
        for token in own * rows..(problem.queries.tokens as usize).min((own + 1) * rows) {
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

pub fn launch<T: Real, const HEAD: usize>(
    queue: &impl Queue,
    problem: Problem,
    is_causal: bool,
    batch: usize,
    inputs: [Slice<'_, T>; 3],
    output: SliceMut<'_, T>,
) -> Result<()> {
    // The sums take at most a quarter of a subgroup's registers, if the matrix units allow that.
    let target = queue.device().target();
    let has_short_fragments = multiplies_rows::<T>(target, 8);
    let launch = match Machine::of(queue.device()).subgroup_registers() {
        ..2048 if has_short_fragments => launch_sized::<T, HEAD, 8, 16, 32, 8>,
        ..4096 if has_short_fragments => launch_sized::<T, HEAD, 8, 16, 64, SIDE>,
        _ => launch_sized::<T, HEAD, 16, 64, HEAD, SIDE>,
    };
    launch(queue, problem, is_causal, batch, inputs, output)
}

/// Whether the queries fit beside the sums after all. On Level Zero, Intel's compiler doubles the
/// registers of a kernel that needs that, which is enough at 16 lanes.
fn holds_more(target: &Target) -> bool {
    let engines = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
    target.capabilities.contains(&engines) && target.subgroup_size >= 16
}

fn launch_sized<
    T: Real,
    const HEAD: usize,
    const ROWS: usize,
    const KEYS: usize,
    const WIDTH: usize,
    const SPAN: usize,
>(
    queue: &impl Queue,
    problem: Problem,
    is_causal: bool,
    batch: usize,
    [q, k, v]: [Slice<'_, T>; 3],
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let target = queue.device().target();
    let plan = Plan {
        is_causal,
        is_frugal: ROWS < SIDE && !holds_more(target),
        keys: Panels::in_trips(target, false, KEYS / SIDE, HEAD / SIDE),
        values: Panels::in_trips(target, false, WIDTH / SIDE, KEYS / SIDE),
    };
    let keys = problem.keys;
    let shape = [batch, keys.heads as usize, keys.tokens as usize, HEAD];
    let strides = [
        keys.batch_stride,
        keys.head_stride as usize,
        keys.token_stride as usize,
        1,
    ];
    let slack = AHEAD * KEYS * HEAD;
    let packed_k = plan
        .keys
        .pack(queue, k.strided_tensor(shape, strides)?.transpose(), slack)?;
    let packed_v = plan
        .values
        .pack(queue, v.strided_tensor(shape, strides)?, slack)?;

    let heads = batch * problem.queries.heads as usize;
    let workgroups = (problem.queries.tokens as usize).div_ceil(SUBGROUPS * ROWS);
    let parts = HEAD / WIDTH;
    let mut doubts = queue.scratch(heads * workgroups * SUBGROUPS * parts)?;
    let grid = Grid::groups([workgroups, heads, parts]);
    attend::launch::<T, HEAD, ROWS, KEYS, WIDTH, SPAN>(
        queue,
        grid,
        plan,
        &q,
        &packed_k,
        &packed_v,
        &mut output,
        &mut doubts,
        problem,
    )?;
    let grid = Grid::groups([workgroups * SUBGROUPS / AGAIN_SUBGROUPS, heads]);
    attend_again::launch::<T, HEAD>(
        queue,
        grid,
        is_causal,
        ROWS,
        parts,
        &q,
        &k,
        &v,
        &mut output,
        &doubts,
        problem,
    )
}
