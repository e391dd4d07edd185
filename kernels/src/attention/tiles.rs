//! Attention on matrix units, with the running softmax of FlashAttention (Dao and others, 2022).
//!
//! `K` and `V` are [packed](super::pack) as a product's factors are. Each subgroup then takes a few
//! rows of queries past all their keys on its own, and never waits for another.
//!
//! A subgroup that has met numbers out of the ordinary says so, and a second kernel takes its
//! queries to [`exact`].

use std::{iter::StepBy, slice::Windows};

use spirl::{
    Capability, DeviceKind, Result, SliceMut,
    combine::{Max, Sum},
    native::exp2,
    prelude::*,
};

use super::{
    LIFT, MOST_SCORE, NO_SCORE,
    exact::{self, MOST_HELD, Part},
    mask::Mask,
    may_overflow,
    order::Order,
    pack::{Packing, pack},
    problem::{Form, Head, Inputs, Shape},
    strip::{Strip, Sums, fold_share, multiply_in},
};
use crate::{
    Real,
    gemm::{
        RUN,
        operand::{self, At, SIDE, View},
    },
    machine::{Machine, multiplies_rows},
    packing::prefetch,
};

/// The subgroups in a workgroup. There are fewer for a wide head, whose queries would not fit in
/// workgroup memory, in workgroups that are [paired](Order::Paired), and in [`attend_again`].
const SUBGROUPS: usize = 8;
const FEW_SUBGROUPS: usize = 4;

/// The widest head whose queries fit in the registers beside its sums.
const MOST_HELD_SIZE: usize = 128;

/// The trips between a prefetch and its use.
const AHEAD: usize = 1;

/// What the kernel knows at compile time, besides its sizes and the [`Form`].
#[derive(DeviceType, Clone, Copy)]
struct Plan {
    subgroups: usize,
    /// Whether the queries stay in registers. Otherwise each trip reads them from workgroup memory.
    holds_queries: bool,
    /// Whether registers are so few that each product finishes one fragment before it starts the next.
    is_frugal: bool,
    packing: Packing,
    order: Order,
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

/// A subgroup takes `ROWS` queries, and `KEYS` keys on each trip. It sums one part of each output,
/// and workgroups that find the same weights sum the others. What it knows of each query fills a row
/// of `SPAN` columns, which are whole fragments.
///
/// `doubts` gets a word for each subgroup, which is not zero if its outputs cannot be trusted.
#[kernel(subgroups = plan.subgroups, fast_math)]
fn attend<T: Real, M: Mask<X>, X: Pod, const ROWS: usize, const KEYS: usize, const SPAN: usize>(
    #[comptime] form: Form,
    #[comptime] plan: Plan,
    keys: &[T],
    values: &[T],
    output: &mut [T],
    doubts: &mut [u32],
    room: u32,
    inputs: Inputs<'_, T, M, X>,
) {
    let turn = plan.order.turn();
    let packing = plan.packing;
    let depth = packing.depth();
    let width = packing.width();
    let head = Head::unchecked(form, inputs, turn.head);
    let first = turn.block * plan.subgroups * ROWS;
    let top = (first + subgroup::id() * ROWS) as u32;
    let bottom = top + ROWS as u32 - 1;
    let part = if packing.parts > 1 {
        workgroup_id().z
    } else {
        0
    };

    let pitch = depth + RUN;
    let block = shared_slice::<T>(plan.subgroups * ROWS * pitch);
    stash_queries(head, first, At(plan.subgroups * ROWS, depth), block);
    let block = &mut block[subgroup::id() * ROWS * pitch..][..ROWS * pitch];
    let stashed = |step: usize| Matrix::load(&block[step * SIDE..], RowMajor(pitch));
    let held = Strip::<T, MatA, ROWS>::new(depth, stashed);
    let query = |step: usize| {
        if plan.holds_queries {
            held.get(step)
        } else {
            stashed(step)
        }
    };

    let base = head.reach().first;
    let skipped = (head.seen(top).first - base) as usize / KEYS;
    let last = ((head.seen(bottom).end - base) as usize).div_ceil(KEYS);
    let trips = if head.lacks(top) { 0 } else { last - skipped };
    let group = inputs.problem.queries.heads / inputs.problem.keys.heads;
    let key_head = (turn.head as u32 / group) as usize;
    let room = room as usize;
    let keys = &keys[(key_head * room + skipped * KEYS) * depth..];
    let values = &values[((key_head * packing.parts + part) * room + skipped * KEYS) * width..];

    // Every element of a row of `greatest` is the same. A row of `totals` is added up at the end.
    let mut greatest = Sums::<ROWS, SPAN>::fill(NO_SCORE);
    let mut totals = Sums::<ROWS, SPAN>::zero();
    let mut sums = Strip::<f32, MatAcc, ROWS>::zero();
    let mut all_dots = 0.0f32;
    let mut first_key = base + (skipped * KEYS) as u32;
    let scale = head.exponent_scale();
    let lifted = |score: f32, earlier: f32| score.mul_add(scale, -LIFT).max(earlier);
    let weigh = |score: f32, most: f32| exp2(score.mul_add(scale, -most));
    for (keys, values) in
        windows(keys, trips, KEYS * depth).zip(windows(values, trips, KEYS * width))
    {
        let reader = subgroup::id();
        prefetch(&keys[AHEAD * KEYS * depth..], reader, plan.subgroups);
        prefetch(&values[AHEAD * KEYS * width..], reader, plan.subgroups);
        let none = |_: usize| Matrix::zero();
        let dots = multiply_in(plan.is_frugal, query, depth, packing.keys, keys, none);
        let mut scores = Sums::<ROWS, KEYS>::from_blocks(|_, across| dots.get(across));
        if may_overflow::<T>() {
            // A dot product that has overflowed downwards would pass for a key of no weight.
            let dots = scores.fold_blocks::<ROWS, SPAN>(Sum);
            all_dots += fold_share(dots, 0.0, |sum, dot| sum + dot);
        }
        let has_all_rows = !head.is_masked() || bottom < head.queries;
        if !(has_all_rows && head.sees_all([top, bottom], first_key, KEYS)) {
            scores = scores.map_indexed(|row, key, dot| {
                head.score(dot, top + row as u32, first_key + key as u32)
            });
        } else if head.is_masked() {
            // With no branch around each call, the calls share what they have in common.
            scores = scores.map_indexed(|row, key, dot| {
                head.masked_score(dot, top + row as u32, first_key + key as u32)
            });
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
        let weight = |step: usize| weights.block(0, step);
        let shrunk = |across: usize| sums.get(across) * shrink.repeat();
        sums = multiply_in(plan.is_frugal, weight, KEYS, packing.values, values, shrunk);
    }

    // Under a mask, a query that is left with no score has seen no key.
    let largest = fold_share(greatest, 0.0, |most, score| {
        let is_blind = head.is_masked() && score <= NO_SCORE;
        if is_blind {
            most
        } else {
            most.max(score.abs())
        }
    });
    let totals = totals.reduce_rows(Sum);
    let shares = totals.map(|total| if total == 0.0 { 0.0 } else { 1.0 / total });
    // Matrices of one type are moved by the same lanes, but only if they are in the same place.
    if packing.parts > 1 || !plan.holds_queries {
        subgroup::barrier();
    }
    #[unroll]
    for across in 0..width / SIDE {
        // A device that multiplies `T`s has factors of them, and may have no such accumulator.
        let results = (sums.get(across) * shares.repeat()).convert::<T, MatA>();
        results.store(&mut block[across * SIDE..], RowMajor(pitch));
    }
    subgroup::barrier();
    let corner = At(top as usize, part * width);
    let are_finite = write(head, block, corner, At(ROWS, width), output);
    let is_doubtful = subgroup::any(!all_dots.is_finite() | (largest > MOST_SCORE) | !are_finite);
    if subgroup::lane() == 0 {
        let own = turn.head * turn.blocks * plan.subgroups + top as usize / ROWS;
        doubts[own * packing.parts + part] = is_doubtful.into();
    }
}

/// For each trip, the `len` elements that it multiplies, and what follows as far as its prefetch.
#[device]
fn windows<T>(packed: &[T], trips: usize, len: usize) -> StepBy<Windows<'_, T>> {
    packed[..(trips + AHEAD) * len]
        .windows((AHEAD + 1) * len)
        .step_by(len)
}

/// Copies a block of queries from `first` on to workgroup memory. What the sequence lacks is zero.
#[device]
fn stash_queries<T: Real, M: Mask<X>, X: Copy>(
    head: Head<'_, T, M, X>,
    first: usize,
    At(rows, depth): At,
    block: &mut [T],
) {
    let view = View {
        form: operand::Form {
            is_along: true,
            listed: None,
            has_whole_runs: true,
        },
        lines: head.queries as usize,
        len: head.form.head_size,
        stride: head.inputs.problem.queries.token_stride as usize,
        start: head.query_start(0),
    };
    // A wide head goes in two halves, so that no more is in registers at once.
    let size = At(rows / depth.div_ceil(MOST_HELD_SIZE), depth);
    #[unroll]
    for row in (0..rows).step_by(size.0) {
        let runs = view.fetch::<T>(head.inputs.q, At(first + row, 0), size);
        view.stash(&runs, size, &mut block[row * view.pitch::<T>(size)..]);
    }
    barrier();
}

/// Writes the output from a corner on, in whole runs out of `block`. Returns whether this
/// invocation's part of it is finite.
#[device]
fn write<T: Real, M: Mask<X>, X: Copy>(
    head: Head<'_, T, M, X>,
    block: &[T],
    At(top, left): At,
    At(rows, width): At,
    output: &mut [T],
) -> bool {
    let pitch = block.len() / rows;
    let mut are_finite = true;
    for run in (subgroup::lane()..rows * width / RUN).step_by(subgroup::size()) {
        let row = run * RUN / width;
        let column = run * RUN % width;
        let query = (top + row) as u32;
        if query < head.inputs.problem.queries.tokens && left + column < head.form.head_size {
            let elements = if head.lacks(query) {
                Vector::fill(T::ZERO)
            } else {
                Vector::<T, RUN>::load(&block[row * pitch + column..])
            };
            elements.store(&mut output[head.query_start(query) + left + column..]);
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
#[kernel(subgroups = FEW_SUBGROUPS)]
fn attend_again<T: Real, M: Mask<X>, X: Pod>(
    #[comptime] form: Form,
    #[comptime] rows: usize,
    #[comptime] parts: usize,
    output: &mut [T],
    doubts: &[u32],
    inputs: Inputs<'_, T, M, X>,
) {
    let id = workgroup_id();
    let own = id.x * FEW_SUBGROUPS + subgroup::id();
    let first = (id.y * workgroup_count().x * FEW_SUBGROUPS + own) * parts;
    let mut doubt = 0;
    #[unroll]
    for part in 0..parts {
        doubt |= doubts[first + part];
    }
    if doubt == 0 {
        return;
    }
    let head = Head::unchecked(form, inputs, id.y);
    let held = form.head_size.div_ceil(subgroup::size()).min(MOST_HELD);
    for query in (own * rows) as u32..head.queries.min(((own + 1) * rows) as u32) {
        for first in (0..form.head_size).step_by(held * subgroup::size()) {
            exact::attend(head, Part { query, first, held }, output);
        }
    }
}

pub fn launch<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    inputs: Host<Inputs<'_, T, M, X>>,
    output: SliceMut<'_, T>,
) -> Result<()> {
    // The sums take at most a quarter of a subgroup's registers, if the matrix units allow that. A
    // wide head may take half.
    let has_short_fragments = multiplies_rows::<T>(queue.device().target(), 8);
    match Machine::of(queue.device()).subgroup_registers() {
        ..2048 if has_short_fragments => {
            launch_sized::<T, M, X, 8, 16, 8>(queue, shape, 32, inputs, output)
        }
        ..4096 if has_short_fragments => {
            launch_sized::<T, M, X, 8, 16, SIDE>(queue, shape, 64, inputs, output)
        }
        _ => launch_sized::<T, M, X, 16, 64, SIDE>(queue, shape, 256, inputs, output),
    }
}

/// Whether the queries fit beside the sums after all. On Level Zero, Intel's compiler doubles the
/// registers of a kernel that needs that, which is enough at 16 lanes.
fn holds_more(target: &Target) -> bool {
    let engines = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
    target.capabilities.contains(&engines) && target.subgroup_size >= 16
}

/// A subgroup sums at most `most_width` elements of each output.
fn launch_sized<
    T: Real,
    M: Mask<X>,
    X: Pod + DeviceType,
    const ROWS: usize,
    const KEYS: usize,
    const SPAN: usize,
>(
    queue: &impl Queue,
    shape: Shape,
    most_width: usize,
    inputs: Host<Inputs<'_, T, M, X>>,
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let target = queue.device().target();
    let form = shape.form;
    let packing = Packing::new(target, form.head_size, KEYS, most_width);
    let is_wide = packing.depth() > MOST_HELD_SIZE;
    let is_frugal = ROWS < SIDE && !holds_more(target);
    let heads = shape.heads();
    let large_workgroups = heads * shape.tokens().div_ceil(SUBGROUPS * ROWS);
    let cores = Machine::of(queue.device()).cores;
    let order = Order::of::<T>(shape, ROWS == SIDE && large_workgroups <= cores);
    let is_small = is_wide || order == Order::Paired;
    let plan = Plan {
        subgroups: if is_small { FEW_SUBGROUPS } else { SUBGROUPS },
        holds_queries: !is_frugal && !is_wide,
        is_frugal,
        packing,
        order,
    };
    let packed = pack(queue, shape, packing, inputs, AHEAD * KEYS)?;

    let workgroups = shape.tokens().div_ceil(plan.subgroups * ROWS);
    let subgroups = workgroups * plan.subgroups;
    let parts = packing.parts;
    let mut doubts = queue.scratch(heads * subgroups * parts)?;
    attend::launch::<T, M, X, ROWS, KEYS, SPAN>(
        queue,
        order.grid(heads, workgroups, parts),
        form,
        plan,
        &packed.keys,
        &packed.values,
        &mut output,
        &mut doubts,
        packed.room as u32,
        inputs,
    )?;
    let grid = Grid::groups([subgroups / FEW_SUBGROUPS, heads]);
    attend_again::launch::<T, M, X>(queue, grid, form, ROWS, parts, &mut output, &doubts, inputs)
}
