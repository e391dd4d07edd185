//! Races that a barrier, an atomic or another index mends.

use spirl::prelude::*;

super::cases! {
    "races.rs", Target::h100();
    read_after_write: 1, DataRace, "tile";
    write_after_read: 1, DataRace, "tile";
    everyone_writes_the_same_value: 1, DataRace, "total";
    reduction_trusts_lockstep: 1, DataRace, "tile";
    subgroup_barrier_between_subgroups: 1, DataRace, "tile";
    scan_in_place: 1, DataRace, "tile";
    transpose_in_place: 1, DataRace, "tile";
    histogram_without_atomics: 1, DataRace, "out";
    neighbours_in_a_buffer: 1, DataRace, "out";
    local_id_for_global_id: 3, DataRace, "out";
    barrier_between_workgroups: 2, DataRace, "out";
    bytes_and_their_word: 1, DataRace, "bytes";
    vectors_overlap: 1, DataRace, "out";
    matrix_store_then_scalar_reads: 1, DataRace, "tile";
    scalar_writes_then_matrix_load: 1, DataRace, "tile";
    matrix_reloaded_in_another_layout: 1, DataRace, "out";
    subgroups_store_one_tile: 1, DataRace, "out";
    a_vote_is_no_barrier: 1, DataRace, "tile";
}

#[kernel(subgroups = 2)]
fn read_after_write(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i]; // !
    if mended {
        barrier();
    }
    out[i] = tile[n - 1 - i]; // !
}

#[kernel(subgroups = 2)]
fn write_after_read(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    let mut sum = 0;
    for step in 0..x[3] as usize {
        tile[i] = x[step * n + i]; // !
        barrier();
        sum += tile[(i + 1) % n]; // !
        if mended {
            barrier();
        }
    }
    out[i] = sum;
}

#[kernel(subgroups = 2)]
fn everyone_writes_the_same_value(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let total = shared::<u32>();
    if !mended || local_id().x == 0 {
        *total = 7; // !
    }
    barrier();
    out[local_id().x] = *total;
}

#[kernel(subgroups = 2)]
fn reduction_trusts_lockstep(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i];
    barrier();
    let mut half = n / 2;
    while half > 0 {
        if i < half {
            tile[i] += tile[i + half]; // !
        }
        if mended || half > subgroup::size() {
            barrier();
        }
        half /= 2;
    }
    if i == 0 {
        out[0] = tile[0];
    }
}

#[kernel(subgroups = 2)]
fn subgroup_barrier_between_subgroups(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i]; // !
    if mended {
        barrier()
    } else {
        subgroup::barrier()
    }
    out[i] = tile[n - 1 - i]; // !
}

#[kernel(subgroups = 2)]
fn scan_in_place(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let i = local_id().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i];
    barrier();
    let left = if i > 0 { tile[i - 1] } else { 0 }; // !
    if mended {
        barrier();
    }
    tile[i] += left; // !
    barrier();
    out[i] = tile[i];
}

#[kernel(subgroups = 2)]
fn transpose_in_place(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    let i = local_id().x;
    let tile = shared::<[[u32; 4]; 4]>();
    let row = i / 4 % 4;
    let column = i % 4;
    if i < 16 {
        tile[row][column] = x[i];
    }
    barrier();
    let mirrored = tile[column][row]; // !
    if mended {
        barrier();
    }
    if i < 16 {
        tile[row][column] = mirrored; // !
    }
}

#[kernel(subgroups = 2)]
fn histogram_without_atomics(
    #[comptime] mended: bool,
    x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let bin = x[local_id().x] as usize % 4;
    if mended {
        flags[bin].fetch_add(1, Ordering::Relaxed);
    } else {
        out[bin] += 1; // !
    }
}

#[kernel(subgroups = 2)]
fn neighbours_in_a_buffer(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    out[i] = x[i]; // !
    if mended {
        barrier();
    }
    out[1024 + i] = out[i ^ 1]; // !
}

#[kernel(subgroups = 2)]
fn local_id_for_global_id(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = if mended { global_id().x } else { local_id().x };
    out[i] = x[i]; // !
}

#[kernel(subgroups = 2)]
fn barrier_between_workgroups(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = global_id().x;
    let n = workgroup_size().x;
    out[i] = x[i]; // !
    barrier();
    let other = if mended { i ^ 1 } else { i ^ n };
    out[1024 + i] = out[other]; // !
}

#[kernel(subgroups = 2)]
fn bytes_and_their_word(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let bytes = shared::<[u8; 256]>();
    bytes[i] = i as u8; // !
    if mended {
        barrier();
    }
    out[i] = cast_slice::<u8, u32>(bytes)[i / 4]; // !
}

#[kernel(subgroups = 2)]
fn vectors_overlap(#[comptime] mended: bool, x: &[u32], _flags: &[Atomic<u32>], out: &mut [u32]) {
    let start = local_id().x * if mended { 4 } else { 3 };
    Vector::<u32, 4>::load(&x[start..]).store(&mut out[start..]); // !
}

#[kernel(subgroups = 2)]
fn matrix_store_then_scalar_reads(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let tile = &mut shared::<[[u32; 256]; 2]>()[subgroup::id()];
    Matrix::<u32, MatAcc, 16, 16>::fill(3).store(tile, RowMajor(16)); // !
    if mended {
        subgroup::barrier();
    }
    out[local_id().x] = tile[subgroup::lane() ^ 1]; // !
    assert!(!mended || out[local_id().x] == 3);
}

#[kernel(subgroups = 2)]
fn scalar_writes_then_matrix_load(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let tile = &mut shared::<[[u32; 256]; 2]>()[subgroup::id()];
    for i in (subgroup::lane()..256).step_by(subgroup::size()) {
        tile[i] = x[i]; // !
    }
    if mended {
        subgroup::barrier();
    }
    let loaded = Matrix::<u32, MatAcc, 16, 16>::load(tile, RowMajor(16)); // !
    loaded.store(&mut out[subgroup::id() * 256..], RowMajor(16));
}

#[kernel(subgroups = 2)]
fn matrix_reloaded_in_another_layout(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let own = &mut out[subgroup::id() * 512..];
    Matrix::<u32, MatAcc, 16, 16>::load(x, RowMajor(16)).store(own, RowMajor(16)); // !
    if mended {
        subgroup::barrier();
    }
    let transposed = Matrix::<u32, MatAcc, 16, 16>::load(own, ColMajor(16)); // !
    transposed.store(&mut own[256..], RowMajor(16));
}

/// In its twin, each subgroup loads a tile and stores it to the same place, which needs no barrier.
#[kernel(subgroups = 2)]
fn subgroups_store_one_tile(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let own = &mut out[if mended { subgroup::id() * 256 } else { 0 }..];
    let tile = Matrix::<u32, MatAcc, 16, 16>::load(if mended { &*own } else { x }, RowMajor(16));
    tile.store(own, RowMajor(16)); // !
}

/// The compiler votes before the branch, since a fault could steer it.
#[kernel(subgroups = 2)]
fn a_vote_is_no_barrier(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i]; // !
    if x[0] == 1 || mended {
        barrier();
    }
    out[i] = tile[n - 1 - i]; // !
}
