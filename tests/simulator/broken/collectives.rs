//! Collectives that not everyone reaches, or not with the same operands, and loops that do not end.

use spirl::prelude::*;

super::cases! {
    "collectives.rs", Target::h100();
    return_before_a_barrier: 1, DivergentBarrier;
    barrier_in_a_loop_with_a_count_for_each_lane: 1, DivergentBarrier;
    barrier_in_a_loop_with_a_count_from_memory: 1, DivergentBarrier;
    one_subgroup_skips_a_barrier: 1, DivergentBarrier;
    a_barrier_in_each_arm: 1, DivergentBarrier;
    one_barrier_on_different_trips: 1, DivergentBarrier;
    part_of_a_subgroup_at_its_barrier: 1, DivergentBarrier;
    workgroup_sum_in_a_branch: 1, DivergentBarrier;
    matrix_in_one_lane: 1, DivergentMatrix;
    tile_address_follows_the_lane: 1, MismatchedOperand;
    fill_follows_the_lane: 1, MismatchedOperand;
    shuffle_in_a_branch: 1, InactiveLane;
    broadcast_from_a_lane_that_returned: 1, InactiveLane;
    counter_steps_over_its_end: 1, EndlessLoop;
}

#[kernel(subgroups = 2)]
fn return_before_a_barrier(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    let count = 37.min(n - 3);
    if i >= count && !mended {
        return;
    }
    tile[i] = u32::from(i < count);
    barrier(); // !
    if i == 0 {
        out[0] = tile[..n].iter().sum();
        assert_eq!(out[0], count as u32);
    }
}

#[kernel(subgroups = 2)]
fn barrier_in_a_loop_with_a_count_for_each_lane(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    for start in (if mended { 0 } else { i }..37).step_by(n) {
        out[i] += u32::from(!mended || start + i < 37);
        barrier(); // !
    }
}

#[kernel(subgroups = 2)]
fn barrier_in_a_loop_with_a_count_from_memory(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    for _ in 0..x[if mended { 3 } else { local_id().x }] {
        barrier(); // !
    }
}

#[kernel(subgroups = 2)]
fn one_subgroup_skips_a_barrier(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    if mended || subgroup::id() == 0 {
        barrier(); // !
    }
}

#[kernel(subgroups = 2)]
fn a_barrier_in_each_arm(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let id = if mended {
        workgroup_id().x
    } else {
        subgroup::id()
    };
    if id == 0 {
        out[local_id().x] = 1;
        barrier(); // !
    } else {
        barrier(); // !
    }
}

#[kernel(subgroups = 2)]
fn one_barrier_on_different_trips(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    for trip in 0..x.len().min(2) {
        if trip == if mended { 1 } else { subgroup::id() } {
            barrier(); // !
        }
    }
}

#[kernel(subgroups = 2)]
fn part_of_a_subgroup_at_its_barrier(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    let id = if mended {
        subgroup::id()
    } else {
        subgroup::lane()
    };
    if id == 0 {
        subgroup::barrier(); // !
    }
}

#[kernel(subgroups = 2)]
fn workgroup_sum_in_a_branch(
    #[comptime] mended: bool,
    _x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    if mended || i < 5 {
        out[i] = workgroup::sum(u32::from(i < 5)); // !
    }
}

#[kernel(subgroups = 2)]
fn matrix_in_one_lane(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let tile = Matrix::<u32, MatAcc, 16, 16>::load(x, RowMajor(16));
    if subgroup::id() == 0 && (mended || subgroup::lane() == 0) {
        tile.store(out, RowMajor(16)); // !
    }
}

#[kernel(subgroups = 2)]
fn tile_address_follows_the_lane(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let start = if mended { subgroup::id() } else { local_id().x } * 4;
    let tile = Matrix::<u32, MatAcc, 16, 16>::load(&x[start..], RowMajor(16)); // !
    tile.store(&mut out[subgroup::id() * 256..], RowMajor(16));
}

#[kernel(subgroups = 2)]
fn fill_follows_the_lane(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    // Every lane must give the same value.
    let at = if mended {
        subgroup::id()
    } else {
        subgroup::lane()
    };
    let tile = Matrix::<u32, MatAcc, 16, 16>::fill(x[at]); // !
    tile.store(&mut out[subgroup::id() * 256..], RowMajor(16));
}

#[kernel(subgroups = 2)]
fn shuffle_in_a_branch(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    if mended || subgroup::lane() < 3 {
        out[i] = subgroup::shuffle_xor(x[i], 1); // !
    }
}

#[kernel(subgroups = 2)]
fn broadcast_from_a_lane_that_returned(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    if subgroup::lane() == usize::from(mended) {
        return;
    }
    out[local_id().x] = subgroup::broadcast(x[local_id().x], 0); // !
}

#[kernel(subgroups = 2)]
#[rustfmt::skip]
fn counter_steps_over_its_end(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let mut at = 0;
    let end = x[7];
    while if mended { at < end } else { at != end } { // !
        for _ in 0..x[2] {
            at += 1;
        }
    }
    out[local_id().x] = at;
}
