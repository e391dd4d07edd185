//! Attention on matrix units for few queries and many keys.
//!
//! The queries of all the heads that share a head of keys are the rows of one [`Tile`], so each key
//! is read once, where it lies. The keys are [split](super::splits) among workgroups.

use spirl::{
    Result, SliceMut,
    combine::{Max, Sum},
    native::exp2,
    prelude::*,
};

use super::{
    LIFT, NO_SCORE,
    mask::Mask,
    may_overflow,
    problem::{Form, Head, Inputs, Problem, Shape},
    splits::{MOST_SPLITS, Splits, Splitter, merge_splits, record_len},
};
use crate::{
    GemmInput, Real,
    gemm::{RUN, operand::SIDE},
    machine::{Machine, has_matrices},
};

/// The rows of the two tiles.
const FEW_ROWS: usize = 16;
const MANY_ROWS: usize = 64;

/// The columns of the tiles. A head takes the first that it fits, and is filled out with zeros. The
/// registers hold only few rows of the widest.
const NARROW: usize = 64;
const USUAL: usize = 128;
const WIDE: usize = 256;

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

/// The rows of the tile that a problem takes, and the keys of its trips.
fn tile_size(shape: Shape) -> (usize, usize) {
    let rows = Group::of(shape.problem).heads as usize * shape.tokens();
    let has_room = shape.form.head_size <= USUAL;
    let fits_pages = !shape.is_paged || (shape.form.page_size as usize).is_multiple_of(MANY_KEYS);
    if rows > FEW_ROWS && has_room && fits_pages {
        (MANY_ROWS, MANY_KEYS)
    } else {
        (FEW_ROWS, FEW_KEYS)
    }
}

#[kernel(workgroup = threads)]
fn attend_together<
    T: Real,
    M: Mask<X>,
    X: Pod,
    const HEAD: usize,
    const ROWS: usize,
    const KEYS: usize,
>(
    #[comptime] form: Form,
    #[comptime] threads: usize,
    records: &mut [f32],
    group: Group,
    inputs: Inputs<'_, T, M, X>,
) {
    let id = workgroup_id();
    let head = Head::checked(form, inputs, id.y * group.heads as usize);
    let splits = Splits::new(head.reach_in_trips(KEYS), workgroup_count().z, KEYS);
    if id.z >= splits.count {
        return;
    }
    let size = form.head_size;
    let tokens = inputs.problem.queries.tokens;
    let rows = (group.heads * tokens) as usize;
    let top = id.x * ROWS;
    let queries = Tile::<T, ROWS, HEAD>::load_clipped(
        &inputs.q[head.query_start(0)..],
        RowMajor(group.stride as usize),
        [rows, size],
        [top, 0],
    );

    let stride = inputs.problem.keys.token_stride as usize;
    let own = splits.get(id.z);
    // Where the matrix that holds a trip starts, its keys, and the trip's place among them.
    let locate = |first: u32| {
        if inputs.table.is_some() {
            let len = (own.end - first).min(KEYS as u32);
            (head.key_start(first), len as usize, 0)
        } else {
            (head.key_start(0), own.end as usize, first as usize)
        }
    };

    let mut greatest = Tile::<f32, ROWS, 1>::fill(NO_SCORE);
    let mut total = Tile::<f32, ROWS, 1>::zero();
    let mut sums = Tile::<f32, ROWS, HEAD>::zero();
    let scale = head.exponent_scale();
    let lifted = |score: f32, earlier: f32| score.mul_add(scale, -LIFT).max(earlier);
    let weigh = |score: f32, most: f32| exp2(score.mul_add(scale, -most));
    for first in (own.first..own.end).step_by(KEYS) {
        let (start, len, at) = locate(first);
        let k = &inputs.k[start..];
        let keys = Tile::<T, HEAD, KEYS>::load_clipped(k, ColMajor(stride), [size, len], [0, at]);
        let mut scores = multiply(queries, keys, Tile::<f32, ROWS, KEYS>::zero());
        if head.is_masked() || !head.sees_all([0, tokens - 1], first, KEYS) {
            scores = scores.map_indexed(|row, key, dot| {
                // The rows past the end are never written.
                let row = (top + row).min(rows - 1) as u32;
                let head = head.neighbour(row / tokens);
                let score = head.score(dot, row % tokens, first + key as u32);
                let is_lost = head.is_masked() && may_overflow::<T>() && !dot.is_finite();
                if is_lost { f32::NAN } else { score }
            });
        }
        if may_overflow::<T>() {
            // A dot product that has overflowed downwards would pass for a key of no weight.
            scores = scores.map(|score| if score.is_finite() { score } else { f32::NAN });
        }
        let most = scores.fold_rows(Max).zip_with(greatest, lifted);
        let weights = scores.zip_with(most.broadcast(), weigh);
        let shrink = (greatest - most).map(exp2);
        greatest = most;
        total = total * shrink + weights.fold_rows(Sum);
        sums *= shrink.broadcast();
        let v = &inputs.v[start..];
        let values = Tile::<T, KEYS, HEAD>::load_clipped(v, RowMajor(stride), [len, size], [at, 0]);
        sums = multiply(weights.cast::<T>(), values, sums);
    }

    let pitch = workgroup_count().z * record_len(size);
    let records = &mut records[(id.y * rows + top) * pitch + id.z * record_len(size)..];
    let height = (rows - top).min(ROWS);
    let layout = RowMajor(pitch);
    sums.store_clipped(records, layout, [height, size], [0, 0]);
    greatest.store_clipped(&mut records[size..], layout, [height, 1], [0, 0]);
    total.store_clipped(&mut records[size + 1..], layout, [height, 1], [0, 0]);
}

/// Whether this is the way to take a problem. `could_pack` says whether the alternative is
/// [`tiles`](super::tiles), or one query at a time.
pub fn suits<T: Real>(device: &Device, shape: Shape, could_pack: bool) -> bool {
    let machine = Machine::of(device);
    let group = Group::of(shape.problem);
    let tokens = shape.tokens();
    let rows = group.heads as usize * tokens;
    // What a tile needs, to load a matrix in whole runs.
    let is_loadable = |lines: usize, stride: u32| {
        let stride = stride as usize;
        stride >= shape.form.head_size && stride.is_multiple_of(RUN) && lines * stride < 1 << 30
    };
    let keys = shape.problem.keys;
    let (_, trip) = tile_size(shape);
    let are_keys_loadable = if shape.is_paged {
        (shape.form.page_size as usize).is_multiple_of(trip) && is_loadable(trip, keys.token_stride)
    } else {
        is_loadable(keys.tokens as usize, keys.token_stride)
    };
    let is_possible = has_matrices::<T>(device.target())
        && machine.has_ample_registers()
        && is_loadable(rows, group.stride)
        && are_keys_loadable;

    // The packed kernel is about twice as fast, if it has the queries to fill the device.
    let workgroups = shape.heads() * tokens.div_ceil(PACKED_QUERIES);
    let would_idle = 2 * tokens <= PACKED_QUERIES || 3 * workgroups <= machine.cores;
    // Every row goes past all the keys in reach, most of which a short window would hide.
    let is_mostly_hidden = shape.reach(tokens) > 2 * shape.reach(1);
    let fewest_rows = if machine.is_cpu {
        FEWEST_CPU_ROWS
    } else {
        FEWEST_ROWS
    };
    let is_few = rows >= fewest_rows && (would_idle || !could_pack);
    is_possible && is_few && !is_mostly_hidden && shape.reach(tokens) >= 2 * FEWEST_KEYS
}

pub fn launch<T: Real, M: Mask<X>, X: Pod + DeviceType>(
    queue: &impl Queue,
    shape: Shape,
    inputs: Host<Inputs<'_, T, M, X>>,
    mut output: SliceMut<'_, T>,
) -> Result<()> {
    let form = shape.form;
    let group = Group::of(shape.problem);
    let rows = group.heads as usize * shape.tokens();
    let groups = shape.heads() / group.heads as usize;
    let (height, trip) = tile_size(shape);
    let launch = match (height, form.head_size) {
        (FEW_ROWS, ..=NARROW) => attend_together::launch::<T, M, X, NARROW, FEW_ROWS, FEW_KEYS>,
        (FEW_ROWS, ..=USUAL) => attend_together::launch::<T, M, X, USUAL, FEW_ROWS, FEW_KEYS>,
        (FEW_ROWS, _) => attend_together::launch::<T, M, X, WIDE, FEW_ROWS, FEW_KEYS>,
        (_, ..=NARROW) => attend_together::launch::<T, M, X, NARROW, MANY_ROWS, MANY_KEYS>,
        (_, _) => attend_together::launch::<T, M, X, USUAL, MANY_ROWS, MANY_KEYS>,
    };
    let lanes = queue.device().target().subgroup_size as usize;
    let threads = height / SIDE * lanes.max(FEWEST_HOLDERS);
    let down = rows.div_ceil(height);
    let cores = Machine::of(queue.device()).cores;
    let splits = (cores * CORE_ROWS / (height * down * groups))
        .min(shape.reach(shape.tokens()) / FEWEST_KEYS)
        .clamp(1, MOST_SPLITS);
    let mut records = queue.scratch(groups * rows * splits * record_len(form.head_size))?;
    let grid = Grid::groups([down, groups, splits]);
    launch(queue, grid, form, threads, &mut records, group, inputs)?;

    let grid = Grid::groups([shape.tokens(), shape.heads()]);
    let by = Splitter::Together { trip };
    let most = splits as u32;
    merge_splits::launch::<T, M, X>(queue, grid, form, by, &records, &mut output, most, inputs)
}
