//! Reads of workgroup memory that nothing has written, and unchecked accesses out of bounds.
#![allow(unsafe_code)]

use spirl::prelude::*;

super::cases! {
    "memory.rs", Target::h100();
    half_is_filled: 1, UninitialisedRead, "tile";
    sum_starts_from_nothing: 1, UninitialisedRead, "tile";
    counter_is_not_cleared: 1, UninitialisedRead, "count";
    only_the_first_workgroup_fills: 2, UninitialisedRead, "tile";
    edge_of_a_tile_is_not_zeroed: 1, UninitialisedRead, "tile";
    junk_becomes_an_index: 1, UninitialisedRead, "tile";
    unchecked_read: 1, OutOfBounds, "x";
    unchecked_write: 1, OutOfBounds, "tile";
    unchecked_local_array: 1, OutOfBounds;
}

#[kernel(subgroups = 2)]
fn half_is_filled(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>(); // !
    if mended || i < n / 2 {
        tile[i] = x[i];
    }
    barrier();
    out[i] = tile[n - 1 - i]; // !
}

#[kernel(subgroups = 2)]
fn sum_starts_from_nothing(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>(); // !
    if mended {
        tile[i] = 0;
    }
    tile[i] += x[i]; // !
}

#[kernel(subgroups = 2)]
fn counter_is_not_cleared(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let count = shared::<Atomic<u32>>(); // !
    if mended && local_id().x == 0 {
        count.store(0, Ordering::Relaxed);
    }
    barrier();
    out[local_id().x] = count.fetch_add(1, Ordering::Relaxed); // !
}

#[kernel(subgroups = 2)]
fn only_the_first_workgroup_fills(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>(); // !
    if mended || workgroup_id().x == 0 {
        tile[i] = 1;
    }
    out[global_id().x] = tile[i]; // !
}

#[kernel(subgroups = 2)]
fn edge_of_a_tile_is_not_zeroed(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>(); // !
    for at in (i..if mended { 256 } else { 240 }).step_by(n) {
        tile[at] = x[at];
    }
    barrier();
    let loaded = Matrix::<u32, MatAcc, 16, 16>::load(tile, RowMajor(16)); // !
    loaded.store(&mut out[subgroup::id() * 256..], RowMajor(16));
}

/// The index faults too, but the read is the cause.
#[kernel(subgroups = 2)]
fn junk_becomes_an_index(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>(); // !
    if mended || i > 0 {
        tile[i] = 1;
    }
    barrier();
    out[i] = x[tile[i] as usize]; // !
}

#[kernel(subgroups = 2)]
fn unchecked_read(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let at = x.len() - local_id().x - usize::from(mended);
    // SAFETY: only in the twin.
    out[local_id().x] = unsafe { *x.get_unchecked(at) }; // !
}

#[kernel(subgroups = 2)]
fn unchecked_write(#[comptime] mended: bool, _x: &[u32], _flags: &[Atomic<u32>], _out: &mut [u32]) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    let at = i + 256 - n + usize::from(!mended);
    // SAFETY: only in the twin.
    unsafe { *tile.get_unchecked_mut(at) = 1 }; // !
}

#[kernel(subgroups = 2)]
fn unchecked_local_array(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let local = [x[1], x[2], x[3]];
    let at = i % if mended { 3 } else { 4 };
    // SAFETY: only in the twin.
    out[i] = unsafe { *local.get_unchecked(at) }; // !
}
