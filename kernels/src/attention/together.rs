//! Attention on matrix units for few queries and many keys.
//!
//! The queries of all the heads that share a head of keys are the rows of one [`Tile`], so each key
//! is read once, where it lies. The keys are [split](super::splits) among workgroups.

use spirl::{
    Result, Slice, SliceMut,
    combine::{Max, Sum},
    native::exp2,
    prelude::*,
};

use super::{
    HIDDEN, NO_SCORE, Problem,
    splits::{MOST_SPLITS, Splits, checked, record_len},
    tiles::{LIFT, MOST_SCORE},
};
use crate::{
    GemmInput, Real,
    gemm::{RUN, operand::SIDE},
    machine::{Machine, has_matrices},
};

/// The rows of the two tiles.
const FEW_ROWS: usize = 16;
const MANY_ROWS: usize = 64;

/// Each [`SIDE`] rows have a subgroup, or this many invocations if that is more.
const FEWEST_HOLDERS: usize = 32;

/// The keys of one trip. The one subgroup that takes few rows has all the trip's keys in its own
/// registers, and with more of them a core would hold too few subgroups.
const FEW_KEYS: usize = 16;
const MANY_KEYS: usize = 32;

/// The keys are split until a core has as many rows of queries as it runs at once.
const CORE_ROWS: usize = 128;

/// Splitting leaves each workgroup at least this many keys.
const FEWEST_KEYS: usize = 128;

/// With fewer rows, it takes no longer to read the keys again for each. A CPU pays in full for the
/// rows of a tile that go unused.
const FEWEST_ROWS: usize = 3;
const FEWEST_CPU_ROWS: usize = 8;

/// The queries that a workgroup of [`tiles`](super::tiles) takes on a large GPU.
const PACKED_QUERIES: usize = 128;

/// The queries that go together.
#[derive(DeviceType, Clone, Copy)]
struct Group {
    heads: u32,
    /// The elements from each query to the next, through all those heads.
    stride: u32,
}

impl Group {
    /// All the heads that share their keys, if one stride leads through them, and otherwise one.
    fn of(Problem { queries, keys, .. }: Problem) -> Self {
        let heads = queries.heads / keys.heads;
        if queries.tokens == 1 {
            return Self {
                heads,
                stride: queries.head_stride,
            };
        }
        let is_even = queries.tokens.checked_mul(queries.token_stride) == Some(queries.head_stride);
        Self {
            heads: if is_even { heads } else { 1 },
            stride: queries.token_stride,
        }
    }
}

/// Names the sums by their trait, since only that says what they accumulate.
#[device]
fn multiply<T: GemmInput, const M: usize, const K: usize, const N: usize>(
    left: Tile<T, M, K>,
    right: Tile<T, K, N>,
    sums: Tile<T::Sum, M, N>,
) -> Tile<T::Sum, M, N> {
    left.mul_add(right, sums)
}

#[kernel(workgroup = threads)]
fn attend_together<T: Real, const HEAD: usize, const ROWS: usize, const KEYS: usize>(
    #[comptime] threads: usize,
    #[comptime] is_causal: bool,
    #[comptime] is_counted: bool,
    q: &[T],
    k: &[T],
    v: &[T],
    counts: &[u32],
    records: &mut [f32],
    problem: Problem,
    group: Group,
) {
    let id = workgroup_id();
    let splits = workgroup_count().z;
    let head = id.y as u32 * group.heads;
    let problem = if is_counted {
        checked(problem, counts, head)
    } else {
        problem
    };
    let tokens = problem.queries.tokens;
    let rows = (group.heads * tokens) as usize;
    let top = id.x * ROWS;
    let q = &q[problem.queries.start(head)..];
    let queries = Tile::<T, ROWS, HEAD>::load_clipped(
        q,
        RowMajor(group.stride as usize),
        [rows, HEAD],
        [top, 0],
    );

    let key_start = problem.keys.start(problem.key_head(head));
    let (k, v) = (&k[key_start..], &v[key_start..]);
    let stride = problem.keys.token_stride as usize;
    let len = problem.keys.tokens as usize;
    let share = len.div_ceil(splits * KEYS) * KEYS;
    let visible = |row: usize| problem.visible((top + row) as u32 % tokens, is_causal) as usize;
    let always_visible = problem.visible(0, is_causal) as usize;

    let mut greatest = Tile::<f32, ROWS, 1>::fill(NO_SCORE);
    let mut total = Tile::<f32, ROWS, 1>::zero();
    let mut sums = Tile::<f32, ROWS, HEAD>::zero();
    let lifted = |score: f32, earlier: f32| score.mul_add(problem.scale, -LIFT).max(earlier);
    let weigh = |score: f32, most: f32| exp2(score.mul_add(problem.scale, -most));
    for first in (id.z * share..len.min((id.z + 1) * share)).step_by(KEYS) {
        let keys =
            Tile::<T, HEAD, KEYS>::load_clipped(k, ColMajor(stride), [HEAD, len], [0, first]);
        let mut scores = multiply(queries, keys, Tile::<f32, ROWS, KEYS>::zero());
        if Float::to_f32(T::MAX) > f16::MAX.to_f32() {
            // A dot product that has overflowed downwards would pass for a key of no weight.
            scores = scores.map(|score| if score.is_finite() { score } else { f32::NAN });
        }
        if first + KEYS > always_visible {
            scores = scores.mask(HIDDEN, |row, key| first + key < visible(row));
        }
        let most = scores.fold_rows(Max).zip_with(greatest, lifted);
        let weights = scores.zip_with(most.broadcast(), weigh);
        let shrink = (greatest - most).map(exp2);
        greatest = most;
        total = total * shrink + weights.fold_rows(Sum);
        sums *= shrink.broadcast();
        let values =
            Tile::<T, KEYS, HEAD>::load_clipped(v, RowMajor(stride), [len, HEAD], [first, 0]);
        sums = multiply(weights.cast::<T>(), values, sums);
    }

    let total = total.zip_with(greatest, |total, most| {
        if most.abs() > MOST_SCORE && most != NO_SCORE {
            f32::NAN
        } else {
            total
        }
    });
    let pitch = splits * record_len(HEAD);
    let records = &mut records[(id.y * rows + top) * pitch + id.z * record_len(HEAD)..];
    let height = (rows - top).min(ROWS);
    sums.store_clipped(records, RowMajor(pitch), [height, HEAD], [0, 0]);
    greatest.store_clipped(&mut records[HEAD..], RowMajor(pitch), [height, 1], [0, 0]);
    total.store_clipped(
        &mut records[HEAD + 1..],
        RowMajor(pitch),
        [height, 1],
        [0, 0],
    );
}

/// Whether this is the way to take a problem. `could_pack` says whether the alternative is
/// [`tiles`](super::tiles), or one query at a time.
pub fn suits<T: Real>(
    device: &Device,
    problem: Problem,
    batch: usize,
    head_size: usize,
    could_pack: bool,
) -> bool {
    let Problem { queries, keys, .. } = problem;
    let machine = Machine::of(device);
    let group = Group::of(problem);
    let tokens = queries.tokens as usize;
    let rows = group.heads as usize * tokens;
    // What a tile needs, to load a matrix in whole runs.
    let is_loadable = |lines: usize, stride: u32| {
        let stride = stride as usize;
        stride >= head_size && stride.is_multiple_of(RUN) && lines * stride < 1 << 30
    };
    let is_possible = has_matrices::<T>(device.target())
        && machine.has_ample_registers()
        && is_loadable(rows, group.stride)
        && is_loadable(keys.tokens as usize, keys.token_stride);

    // The packed kernel is about twice as fast, if it has the queries to fill the device.
    let workgroups = batch * queries.heads as usize * tokens.div_ceil(PACKED_QUERIES);
    let would_idle = 2 * tokens <= PACKED_QUERIES || 3 * workgroups <= machine.cores;
    let fewest_rows = if machine.is_cpu {
        FEWEST_CPU_ROWS
    } else {
        FEWEST_ROWS
    };
    let is_few = rows >= fewest_rows && (would_idle || !could_pack);
    is_possible && is_few && keys.tokens as usize >= 2 * FEWEST_KEYS
}

pub fn launch<T: Real, const HEAD: usize>(
    queue: &impl Queue,
    problem: Problem,
    is_causal: bool,
    batch: usize,
    [q, k, v]: [Slice<'_, T>; 3],
    counts: Option<Slice<'_, u32>>,
    output: SliceMut<'_, T>,
) -> Result<()> {
    let group = Group::of(problem);
    let rows = (group.heads * problem.queries.tokens) as usize;
    let groups = batch * (problem.queries.heads / group.heads) as usize;
    let height = if rows <= FEW_ROWS {
        FEW_ROWS
    } else {
        MANY_ROWS
    };
    let launch = match height {
        FEW_ROWS => attend_together::launch::<T, HEAD, FEW_ROWS, FEW_KEYS>,
        _ => attend_together::launch::<T, HEAD, MANY_ROWS, MANY_KEYS>,
    };
    let lanes = queue.device().target().subgroup_size as usize;
    let threads = height / SIDE * lanes.max(FEWEST_HOLDERS);
    let down = rows.div_ceil(height);
    let cores = Machine::of(queue.device()).cores;
    let count = (cores * CORE_ROWS / (height * down * groups))
        .min(problem.keys.tokens as usize / FEWEST_KEYS)
        .clamp(1, MOST_SPLITS);
    let mut splits = Splits::new(queue, count, groups * rows, HEAD)?;
    let no_counts = queue.scratch(0)?;
    launch(
        queue,
        Grid::groups([down, groups, count]),
        threads,
        is_causal,
        counts.is_some(),
        &q,
        &k,
        &v,
        &counts.unwrap_or(no_counts.as_slice()),
        &mut splits.records,
        problem,
        group,
    )?;
    splits.merge::<T, HEAD>(queue, problem, is_causal, [q, k, v], counts, output)
}
