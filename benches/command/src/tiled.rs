//! The algorithms of the GEMMs in `benches/baseline`, written in spirl.
//!
//! Both work out `C = A * transpose(B)` for sizes that need no edge cases. A workgroup makes one
//! tile of C, of 128×128. It walks along k a *slab* at a time: 64 columns of its 128 rows of A,
//! and the same of B.

// The unchecked variants opt out of bounds checks.
#![allow(unsafe_code)]

use spirl::prelude::*;

pub const TILE: usize = 128;
const DEPTH: usize = 64;

/// Workgroups walk down this many rows of tiles before they move right.
const BAND: u32 = 8;

/// The elements in a 16-byte load. Rows in workgroup memory are padded by as many.
const RUN: usize = 8;
const PITCH: usize = DEPTH + RUN;

/// Where a part of a matrix starts.
#[derive(DeviceType, Clone, Copy)]
struct Corner {
    row: usize,
    column: usize,
}

/// One invocation's share of a slab, on its way to workgroup memory.
#[derive(DeviceType, Clone, Copy)]
struct Fetched {
    a: [Vector<f16, RUN>; 8],
    b: [Vector<f16, RUN>; 8],
}

/// The corner of this workgroup's tile in C.
#[device]
fn corner(n: u32) -> Corner {
    let id = workgroup_id().x as u32;
    let across = (n / TILE as u32).max(1);
    Corner {
        row: (id / (BAND * across) * BAND + id % BAND) as usize * TILE,
        column: (id / BAND % across) as usize * TILE,
    }
}

/// `len` elements from `start` on, with or without a bounds check.
#[device]
fn part(slice: &[f16], start: usize, len: usize, is_checked: bool) -> &[f16] {
    if is_checked {
        &slice[start..][..len]
    } else {
        // SAFETY: the benchmark's buffers hold whole square matrices.
        unsafe { slice.get_unchecked(start..start + len) }
    }
}

#[device]
fn part_mut(slice: &mut [f16], start: usize, len: usize, is_checked: bool) -> &mut [f16] {
    if is_checked {
        &mut slice[start..][..len]
    } else {
        // SAFETY: the benchmark's buffers hold whole square matrices.
        unsafe { slice.get_unchecked_mut(start..start + len) }
    }
}

/// `gemm_subgroup.comp`: while one slab is multiplied out of workgroup memory, the next is on its
/// way into registers.
#[kernel(subgroups = 4, subgroup_size = 32)]
pub fn by_subgroups(
    #[comptime] is_checked: bool,
    a: &[f16],
    b: &[f16],
    c: &mut [f16],
    n: u32,
    k: u32,
) {
    let tile = corner(n);
    let n = n as usize;
    let k = k as usize;
    // Each subgroup makes a quarter of the tile.
    let own = Corner {
        row: subgroup::id() / 2 * TILE / 2,
        column: subgroup::id() % 2 * TILE / 2,
    };
    let row = local_id().x / (DEPTH / RUN);
    let column = local_id().x % (DEPTH / RUN) * RUN;
    // A window holds this invocation's part of one slab. All are as long, so only the first needs
    // checks.
    let len = 7 * 16 * k + RUN;
    let rows = |matrix, top: usize| {
        part(
            matrix,
            (top + row) * k + column,
            len + k - DEPTH,
            is_checked,
        )
    };
    let a = rows(a, tile.row);
    let b = rows(b, tile.column);
    let fetch = |window: &[f16]| -> [Vector<f16, RUN>; 8] {
        std::array::from_fn(|i| Vector::load(part(window, i * 16 * k, RUN, is_checked)))
    };
    let a_block = shared::<[[f16; PITCH]; TILE]>().as_flattened_mut();
    let b_block = shared::<[[f16; PITCH]; TILE]>().as_flattened_mut();

    let mut sums = [[Matrix::<f32, MatAcc, 16, 16>::zero(); 4]; 4];
    // The last slab is multiplied first. The last trip fetches it again, which costs less than a
    // branch.
    let mut next = Fetched {
        a: fetch(&a[k - DEPTH..][..len]),
        b: fetch(&b[k - DEPTH..][..len]),
    };
    for (a, b) in a
        .windows(len)
        .step_by(DEPTH)
        .zip(b.windows(len).step_by(DEPTH))
    {
        barrier();
        #[unroll]
        for i in 0..8 {
            next.a[i].store(&mut a_block[(row + i * 16) * PITCH + column..]);
            next.b[i].store(&mut b_block[(row + i * 16) * PITCH + column..]);
        }
        barrier();
        next = Fetched {
            a: fetch(a),
            b: fetch(b),
        };
        #[unroll]
        for p in (0..DEPTH).step_by(16) {
            let left: [Matrix<f16, MatA, 16, 16>; 4] = std::array::from_fn(|i| {
                Matrix::load(&a_block[(own.row + i * 16) * PITCH + p..], RowMajor(PITCH))
            });
            #[unroll]
            for j in 0..4 {
                let right = Matrix::<f16, MatB, 16, 16>::load(
                    &b_block[(own.column + j * 16) * PITCH + p..],
                    ColMajor(PITCH),
                );
                #[unroll]
                for i in 0..4 {
                    sums[i][j] = left[i].mul_add(right, sums[i][j]);
                }
            }
        }
    }
    #[unroll]
    for fragment in 0..16 {
        let i = fragment / 4;
        let j = fragment % 4;
        let start = (tile.row + own.row + i * 16) * n + tile.column + own.column + j * 16;
        sums[i][j]
            .cast::<f16>()
            .store(part_mut(c, start, 15 * n + 16, is_checked), RowMajor(n));
    }
}

/// `gemm_workgroup.comp`: the compiler decides how the workgroup's tiles reach the matrix units.
#[kernel(workgroup = 128)]
pub fn by_workgroups(
    #[comptime] is_checked: bool,
    a: &[f16],
    b: &[f16],
    c: &mut [f16],
    n: u32,
    k: u32,
) {
    let tile = corner(n);
    let n = n as usize;
    let k = k as usize;
    let mut sums = Matrix::<f32, MatAcc, TILE, TILE, Workgroup>::zero();
    for first in (0..k).step_by(2 * DEPTH) {
        // One check covers both steps of a trip.
        let len = (TILE - 1) * k + 2 * DEPTH;
        let a = part(a, tile.row * k + first, len, is_checked);
        let b = part(b, tile.column * k + first, len, is_checked);
        #[unroll]
        for start in [0, DEPTH] {
            let left = Matrix::<f16, MatA, TILE, DEPTH, Workgroup>::load(&a[start..], RowMajor(k));
            sums = left.mul_add(
                Matrix::<f16, MatB, DEPTH, TILE, Workgroup>::load(&b[start..], ColMajor(k)),
                sums,
            );
        }
    }
    sums.cast::<f16>().store(
        part_mut(
            c,
            tile.row * n + tile.column,
            (TILE - 1) * n + TILE,
            is_checked,
        ),
        RowMajor(n),
    );
}
