//! The algorithms of `baseline/`'s GEMMs, written in spirl. `C = A * transpose(B)`, in whole tiles
//! of 128×128×64.

// The unchecked variants opt out of bounds checks.
#![allow(unsafe_code)]

use spirl::prelude::*;

const TILE: usize = 128;
const DEPTH: usize = 64;

/// Workgroups walk down this many rows of tiles before they move right.
const BAND: u32 = 8;

/// The elements in a 16-byte load. Rows in workgroup memory are padded by as many.
const RUN: usize = 8;
const PITCH: usize = DEPTH + RUN;

/// The first row and column of this workgroup's tile.
#[device]
fn corner(n: u32) -> (usize, usize) {
    let id = workgroup_id().x as u32;
    let across = (n / TILE as u32).max(1);
    (
        (id / (BAND * across) * BAND + id % BAND) as usize * TILE,
        (id / BAND % across) as usize * TILE,
    )
}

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
    let own = (subgroup::id() / 2 * TILE / 2, subgroup::id() % 2 * TILE / 2);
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
    let a = rows(a, tile.0);
    let b = rows(b, tile.1);
    let fetch = |window: &[f16]| -> [Vector<f16, RUN>; 8] {
        std::array::from_fn(|i| Vector::load(part(window, i * 16 * k, RUN, is_checked)))
    };
    let a_block = shared::<[[f16; PITCH]; TILE]>().as_flattened_mut();
    let b_block = shared::<[[f16; PITCH]; TILE]>().as_flattened_mut();

    let mut sums = [[Matrix::<f32, MatAcc, 16, 16>::zero(); 4]; 4];
    // The last slab is multiplied first. The last trip fetches it again, which costs less than a
    // branch.
    let mut next = (fetch(&a[k - DEPTH..][..len]), fetch(&b[k - DEPTH..][..len]));
    for (a, b) in a
        .windows(len)
        .step_by(DEPTH)
        .zip(b.windows(len).step_by(DEPTH))
    {
        barrier();
        #[unroll]
        for i in 0..8 {
            next.0[i].store(&mut a_block[(row + i * 16) * PITCH + column..]);
            next.1[i].store(&mut b_block[(row + i * 16) * PITCH + column..]);
        }
        barrier();
        next = (fetch(a), fetch(b));
        #[unroll]
        for p in (0..DEPTH).step_by(16) {
            let left: [Matrix<f16, MatA, 16, 16>; 4] = std::array::from_fn(|i| {
                Matrix::load(&a_block[(own.0 + i * 16) * PITCH + p..], RowMajor(PITCH))
            });
            #[unroll]
            for j in 0..4 {
                let right = Matrix::<f16, MatB, 16, 16>::load(
                    &b_block[(own.1 + j * 16) * PITCH + p..],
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
        let start = (tile.0 + own.0 + i * 16) * n + tile.1 + own.1 + j * 16;
        sums[i][j]
            .cast::<f16>()
            .store(part_mut(c, start, 15 * n + 16, is_checked), RowMajor(n));
    }
}

/// `gemm_workgroup.comp`: the driver decides how the workgroup's tiles reach the matrix units.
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
        let a = part(a, tile.0 * k + first, len, is_checked);
        let b = part(b, tile.1 * k + first, len, is_checked);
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
        part_mut(c, tile.0 * n + tile.1, (TILE - 1) * n + TILE, is_checked),
        RowMajor(n),
    );
}
