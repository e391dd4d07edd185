//! The GEMM kernel. A workgroup of 2×2 subgroups computes one square tile of C, a slab of K at a time.
//!
//! While one slab is multiplied out of workgroup memory, the next is already on its way into registers.

use spirl::{Accumulates, MatrixFloat, prelude::*};

/// The greatest extent of a slab along K.
const MAX_DEPTH: usize = 64;

/// The side of a fragment: the matrix that one multiply takes.
const SIDE: usize = 16;

/// The elements in a 16-byte load. Rows in workgroup memory are padded by as many, to spread them over the banks.
const RUN: usize = 8;

/// The most loads that one invocation makes for a slab of one operand. Those that go unused cost nothing.
const MAX_LOADS: usize = 16;

/// Workgroups walk down this many rows of tiles before they move right, so that they share what is in the L2 cache.
const BAND: usize = 8;

#[derive(DeviceType, Clone, Copy)]
pub struct Variant {
    /// The extent of a slab along K: at most a tile's side.
    pub depth: usize,
    pub transpose_b: bool,
    /// Whether a tile or a slab can cross the edge of a matrix.
    pub is_ragged: bool,
}

/// A row and a column, or a number of each.
#[derive(DeviceType, Clone, Copy)]
struct At(usize, usize);

/// The number of runs that each invocation moves of a block, where its first starts, and the rows between its runs.
#[device]
fn share(size: At) -> (usize, At, usize) {
    let (thread, across) = (subgroup::id() * subgroup::size() + subgroup::lane(), size.1 / RUN);
    let step = workgroup_size().x / across;
    (size.0.div_ceil(step), At(thread / across, thread % across * RUN), step)
}

/// Reads this invocation's share of the block at `corner` of a matrix. Beyond its edges are zeros.
#[device]
fn fetch<T: MatrixFloat>(
    matrix: &[T],
    shape: At,
    corner: At,
    size: At,
    is_ragged: bool,
) -> [Vector<T, RUN>; MAX_LOADS] {
    let (count, first, step) = share(size);
    let (top, column) = (corner.0 + first.0, corner.1 + first.1);
    let mut runs = [Vector::fill(T::default()); MAX_LOADS];
    #[unroll]
    for i in 0..count {
        let start = top * shape.1 + column + i * step * shape.1;
        let is_inside = !is_ragged || top + i * step < shape.0 && column < shape.1;
        if first.0 + i * step < size.0 && is_inside {
            runs[i] = if !is_ragged || shape.1 % RUN == 0 || column + RUN <= shape.1 {
                Vector::load(&matrix[start..])
            } else {
                Vector::from_array(std::array::from_fn(|j| {
                    if column + j < shape.1 { matrix[start + j] } else { T::default() }
                }))
            };
        }
    }
    runs
}

/// Writes what [`fetch`] read to its place in workgroup memory.
#[device]
fn stash<T: MatrixFloat>(runs: &[Vector<T, RUN>; MAX_LOADS], size: At, block: &mut [T]) {
    let (count, first, step) = share(size);
    #[unroll]
    for i in 0..count {
        if first.0 + i * step < size.0 {
            runs[i].store(&mut block[(first.0 + i * step) * (size.1 + RUN) + first.1..]);
        }
    }
}

/// Writes the part of a fragment that lies inside C, through this subgroup's `scratch`.
#[device]
fn store_clipped<O: MatrixFloat>(
    fragment: Matrix<O, MatAcc, SIDE, SIDE>,
    c: &mut [O],
    shape: At,
    corner: At,
    scratch: &mut [O],
) {
    subgroup::barrier();
    fragment.store(scratch, RowMajor(SIDE));
    subgroup::barrier();
    for element in (subgroup::lane()..SIDE * SIDE).step_by(subgroup::size()) {
        let (row, column) = (corner.0 + element / SIDE, corner.1 + element % SIDE);
        if row < shape.0 && column < shape.1 {
            c[row * shape.1 + column] = scratch[element];
        }
    }
}

/// Each subgroup holds `FRAGMENTS`×`FRAGMENTS` accumulators, so `TILE` is `2 * FRAGMENTS * SIDE`.
#[kernel(subgroups = 4)]
pub fn product<T: MatrixFloat, O: MatrixFloat, const TILE: usize, const FRAGMENTS: usize>(
    #[comptime] variant: Variant,
    a: &[T],
    b: &[T],
    c: &mut [O],
    m: usize,
    n: usize,
    k: usize,
) where
    f32: Accumulates<T, T>,
{
    let Variant { depth, transpose_b, is_ragged } = variant;
    let (tiles, id) =
        (At(m.div_ceil(TILE), n.div_ceil(TILE)), workgroup_id().y * workgroup_count().x + workgroup_id().x);
    if id >= tiles.0 * tiles.1 {
        return;
    }
    let (id, band_len) = (id as u32, (BAND * tiles.1) as u32);
    let top = (id / band_len) as usize * BAND;
    let height = (tiles.0 - top).min(BAND) as u32;
    let tile = At((top + (id % band_len % height) as usize) * TILE, (id % band_len / height) as usize * TILE);
    let own = At(subgroup::id() / 2 * TILE / 2, subgroup::id() % 2 * TILE / 2);

    let a_size = At(TILE, depth);
    let (b_shape, b_size) = if transpose_b { (At(n, k), a_size) } else { (At(k, n), At(depth, TILE)) };
    let fetch_both = |start: usize| {
        let b_corner = if transpose_b { At(tile.1, start) } else { At(start, tile.1) };
        (fetch(a, At(m, k), At(tile.0, start), a_size, is_ragged), fetch(b, b_shape, b_corner, b_size, is_ragged))
    };
    let a_block = shared::<[[T; MAX_DEPTH + RUN]; TILE]>().as_flattened_mut();
    let b_block = shared::<[[T; MAX_DEPTH + RUN]; TILE]>().as_flattened_mut();
    let (a_pitch, b_pitch) = (a_size.1 + RUN, b_size.1 + RUN);

    let mut sums = [[Matrix::<f32, MatAcc, SIDE, SIDE>::zero(); FRAGMENTS]; FRAGMENTS];
    let mut next = fetch_both(0);
    for start in (0..k).step_by(depth) {
        barrier();
        stash(&next.0, a_size, a_block);
        stash(&next.1, b_size, b_block);
        barrier();
        // The last trip fetches its own slab again, which costs less than a branch.
        next = fetch_both(if start + depth < k { start + depth } else { start });
        #[unroll]
        for p in (0..depth).step_by(SIDE) {
            let left: [Matrix<T, MatA, SIDE, SIDE>; FRAGMENTS] =
                std::array::from_fn(|i| Matrix::load(&a_block[(own.0 + i * SIDE) * a_pitch + p..], RowMajor(a_pitch)));
            #[unroll]
            for j in 0..FRAGMENTS {
                let right = match transpose_b {
                    true => Matrix::<T, MatB, SIDE, SIDE>::load(
                        &b_block[(own.1 + j * SIDE) * b_pitch + p..],
                        ColMajor(b_pitch),
                    ),
                    false => Matrix::load(&b_block[p * b_pitch + own.1 + j * SIDE..], RowMajor(b_pitch)),
                };
                #[unroll]
                for i in 0..FRAGMENTS {
                    sums[i][j] = left[i].mul_add(right, sums[i][j]);
                }
            }
        }
    }

    let scratch = &mut shared::<[[O; SIDE * SIDE]; 4]>()[subgroup::id()];
    #[unroll]
    for i in 0..FRAGMENTS {
        #[unroll]
        for j in 0..FRAGMENTS {
            let (fragment, corner) = (sums[i][j].cast::<O>(), At(tile.0 + own.0 + i * SIDE, tile.1 + own.1 + j * SIDE));
            if !is_ragged || n % RUN == 0 && corner.0 + SIDE <= m && corner.1 + SIDE <= n {
                fragment.store(&mut c[corner.0 * n + corner.1..], RowMajor(n));
            } else {
                store_clipped(fragment, c, At(m, n), corner, scratch);
            }
        }
    }
}
