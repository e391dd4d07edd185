//! Races that an ordering, a scope or a fence mends, and waits that do not end.

use spirl::{atomic::Scope, prelude::*};

super::cases! {
    "ordering.rs", Target::bmg();
    relaxed_store: 2, DataRace, "out";
    relaxed_load: 2, DataRace, "out";
    flag_before_data: 2, DataRace, "out";
    no_release_fence: 2, DataRace, "out";
    acquire_fence_too_early: 2, DataRace, "out";
    narrow_fence: 2, DataRace, "out";
    store_ends_a_release_sequence: 3, DataRace, "out";
    narrow_atomic: 2, DataRace, "flags";
    one_lane_publishes_for_all: 2, DataRace, "out";
    one_lane_acquires_for_all: 2, DataRace, "out";
    last_workgroup_sums: 9, DataRace, "out";
    lock_released_relaxed: 5, DataRace, "out";
    write_inside_a_split_barrier: 1, DataRace, "tile";
    read_inside_a_split_barrier: 1, DataRace, "tile";
    flag_is_never_set: 2, Deadlock, "flags";
    lanes_fight_for_a_lock: 1, Deadlock, "flags";
    grid_waits_for_one_too_many: 7, Deadlock, "flags";
}

#[kernel(subgroups = 2)]
fn relaxed_store(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], out: &mut [u32]) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        // Only a release publishes the write above. The other workgroup's acquire is not enough
        // without one.
        let ordering = if mended {
            Ordering::Release
        } else {
            Ordering::Relaxed
        };
        flags[0].store(1, ordering);
    } else if is_first {
        while flags[0].load(Ordering::Acquire) == 0 {}
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn relaxed_load(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], out: &mut [u32]) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        flags[0].store(1, Ordering::Release);
    } else if is_first {
        let ordering = if mended {
            Ordering::Acquire
        } else {
            Ordering::Relaxed
        };
        while flags[0].load(ordering) == 0 {}
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn flag_before_data(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], out: &mut [u32]) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        if !mended {
            flags[0].store(1, Ordering::Release);
        }
        out[0] = 5; // !
        if mended {
            flags[0].store(1, Ordering::Release);
        }
    } else if is_first {
        while flags[0].load(Ordering::Acquire) == 0 {}
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn no_release_fence(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], out: &mut [u32]) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        if mended {
            atomic::fence(Ordering::Release);
        }
        flags[0].store(1, Ordering::Relaxed);
    } else if is_first {
        while flags[0].load(Ordering::Acquire) == 0 {}
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn acquire_fence_too_early(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        flags[0].store(1, Ordering::Release);
    } else if is_first {
        atomic::fence(Ordering::Acquire);
        while flags[0].load(Ordering::Relaxed) == 0 {}
        if mended {
            atomic::fence(Ordering::Acquire);
        }
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn narrow_fence(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], out: &mut [u32]) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        // The reader is in another workgroup, which a fence of this workgroup's scope does not
        // reach.
        let scope = if mended {
            Scope::Device
        } else {
            Scope::Workgroup
        };
        atomic::fence_within(scope, Ordering::Release);
        flags[0].store(1, Ordering::Relaxed);
    } else if is_first {
        while flags[0].load(Ordering::Acquire) == 0 {}
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn store_ends_a_release_sequence(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let group = workgroup_id().x;
    let is_first = local_id().x == 0;
    if is_first && group == 0 {
        out[0] = 5; // !
        flags[0].store(1, Ordering::Release);
    } else if is_first && group == 1 {
        while flags[0].load(Ordering::Relaxed) == 0 {}
        if mended {
            flags[0].fetch_add(1, Ordering::Relaxed);
        } else {
            flags[0].store(2, Ordering::Relaxed);
        }
    } else if is_first {
        while flags[0].load(Ordering::Relaxed) != 2 {}
        flags[0].load(Ordering::Acquire);
        out[group] = out[0]; // !
    }
}

#[kernel(subgroups = 2)]
fn narrow_atomic(#[comptime] mended: bool, _x: &[u32], flags: &[Atomic<u32>], _out: &mut [u32]) {
    let scope = if mended {
        Scope::Device
    } else {
        Scope::Workgroup
    };
    flags[0].within(scope).fetch_add(1, Ordering::Relaxed); // !
}

#[kernel(subgroups = 2)]
fn one_lane_publishes_for_all(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    if workgroup_id().x == 0 {
        out[i] = 5; // !
        if mended {
            barrier();
        }
        if i == 0 {
            flags[0].store(1, Ordering::Release);
        }
    } else {
        while flags[0].load(Ordering::Acquire) == 0 {}
        out[1024 + i] = out[i]; // !
    }
}

#[kernel(subgroups = 2)]
fn one_lane_acquires_for_all(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    if workgroup_id().x == 0 {
        out[i] = 5; // !
        barrier();
        if i == 0 {
            flags[0].store(1, Ordering::Release);
        }
    } else {
        if i == 0 {
            while flags[0].load(Ordering::Acquire) == 0 {}
        }
        if mended {
            barrier();
        }
        out[1024 + i] = out[i]; // !
    }
}

#[kernel(subgroups = 2)]
fn last_workgroup_sums(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    if local_id().x == 0 {
        out[workgroup_id().x] = 1; // !
        // Each workgroup releases its element as it counts itself. The last one to count itself
        // reads the other eight elements, and so it must acquire as well. A release alone orders
        // nothing that follows it.
        let ordering = if mended {
            Ordering::AcqRel
        } else {
            Ordering::Release
        };
        if flags[0].fetch_add(1, ordering) == 8 {
            for group in 0..9 {
                out[100] += out[group]; // !
            }
            assert_eq!(out[100], 9);
        }
    }
}

#[kernel(subgroups = 2)]
fn lock_released_relaxed(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    if subgroup::lane() == 0 {
        while flags[0]
            .compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed)
            .is_err()
        {}
        out[0] += 1; // !
        // The next holder acquires the lock, but it sees the sum above only if this store
        // releases.
        let ordering = if mended {
            Ordering::Release
        } else {
            Ordering::Relaxed
        };
        flags[0].store(0, ordering);
    }
}

#[kernel(subgroups = 2)]
fn write_inside_a_split_barrier(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = 0;
    workgroup::split_barrier(|| {
        if !mended {
            tile[i] = x[i]; // !
        }
    });
    out[i] = tile[n - 1 - i]; // !
}

#[kernel(subgroups = 2)]
fn read_inside_a_split_barrier(
    #[comptime] mended: bool,
    x: &[u32],
    _flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    let i = local_id().x;
    let n = workgroup_size().x;
    let tile = shared::<[u32; 256]>();
    tile[i] = x[i]; // !
    let early = workgroup::split_barrier(|| {
        let other = if mended { i } else { i ^ 1 };
        tile[other] // !
    });
    out[i] = early + tile[n - 1 - i];
}

#[kernel(subgroups = 2)]
fn flag_is_never_set(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    if workgroup_id().x == 0 {
        flags[usize::from(!mended)].store(1, Ordering::Release);
    } else {
        while flags[0].load(Ordering::Acquire) == 0 {} // !
    }
}

/// The lane that takes the lock waits at the end of the loop for those that want it.
#[kernel(subgroups = 2)]
fn lanes_fight_for_a_lock(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    out: &mut [u32],
) {
    if mended {
        let mut is_done = false;
        while !is_done {
            if flags[0].swap(1, Ordering::Acquire) == 0 {
                out[0] += 1;
                flags[0].store(0, Ordering::Release);
                is_done = true;
            }
        }
    } else {
        while flags[0].swap(1, Ordering::Acquire) == 1 {} // !
        out[0] += 1;
        flags[0].store(0, Ordering::Release);
    }
}

#[kernel(subgroups = 2)]
fn grid_waits_for_one_too_many(
    #[comptime] mended: bool,
    _x: &[u32],
    flags: &[Atomic<u32>],
    _out: &mut [u32],
) {
    if local_id().x == 0 {
        flags[0].fetch_add(1, Ordering::AcqRel);
        let count = workgroup_count().x as u32 + u32::from(!mended);
        while flags[0].load(Ordering::Acquire) < count {} // !
    }
    barrier();
}
