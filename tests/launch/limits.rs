//! Launches at and past the limits of a device.

use spirl::{DeviceKind, Error, Recorder, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = [2, 1, 2])]
fn places(out: &mut [[u32; 7]]) {
    let group = workgroup_id();
    let count = workgroup_count();
    let at = global_id();
    let cell = &mut out[(at.z * count.y + at.y) * count.x * 2 + at.x];
    *cell = [
        group.x,
        group.y,
        group.z,
        count.x,
        count.y,
        count.z,
        cell[6] as usize + 1,
    ]
    .map(|n| n as u32);
}

#[derive(Clone, Copy)]
enum Launched {
    Directly,
    ByReplay,
}

/// Checks that each invocation of a grid runs once, and sees its workgroup's id and the count.
fn check_places(device: &Device, [x, y, z]: [usize; 3], launched: Launched) {
    let grid = Grid::groups([x, y, z]);
    let mut out = device.zeros(4 * x * y * z).unwrap();
    match launched {
        Launched::Directly => places::launch(device, grid, &mut out).unwrap(),
        Launched::ByReplay => {
            let recorder = Recorder::new(device);
            places::launch(&recorder, grid, &mut out).unwrap();
            recorder.finish().unwrap().replay().unwrap();
        }
    }
    for (i, cell) in out.read().unwrap().into_iter().enumerate() {
        assert_eq!(
            cell,
            [i / 2 % x, i / (2 * x) % y, i / (4 * x * y), x, y, z, 1].map(|n| n as u32)
        );
    }
}

#[test]
fn a_grid_is_cut_on_any_axis_and_costs_others_nothing() {
    let narrow = |mut target: Target| {
        target.limits.workgroup_count = [3, 2, 4];
        target
    };
    on(
        devices().iter().map(|device| device.retarget(narrow)),
        |device| {
            check_places(device, [3, 2, 4], Launched::Directly);
            check_places(device, [7, 5, 9], Launched::Directly);
            check_places(device, [6, 4, 8], Launched::ByReplay);
            check_places(device, [1, 3, 1], Launched::Directly);
            let words: Vec<_> = device
                .modules()
                .iter()
                .map(|module| module.ir().params.len())
                .collect();
            assert_eq!(words, [2, 8, 4]);
        },
    );
}

#[kernel(workgroup = 256)]
fn increment(x: &mut [u8]) {
    if let Some(x) = x.get_mut(global_id().x) {
        *x += 1;
    }
}

#[test]
fn more_than_65535_groups_on_an_axis() {
    on_every_device(|device| {
        // The simulator would take long over the threads, and knows nothing of them that it does
        // not of the groups.
        if device.info().kind != DeviceKind::Simulator {
            let mut x = device.zeros(16_777_217).unwrap();
            increment::launch(device, Grid::threads(x.len()), &mut x).unwrap();
            assert!(x.read().unwrap() == vec![1; 16_777_217]);
        }
        check_places(device, [1, 1, 65_537], Launched::Directly);
        let huge = increment::launch(
            device,
            Grid::groups([1, 1 << 32]),
            &mut device.zeros(1).unwrap(),
        );
        let Err(Error::Limit(message)) = huge else {
            panic!("{huge:?}")
        };
        assert!(message.contains("4294967296 workgroups along y"));
    });
}

#[kernel(workgroup = 1)]
fn put(index: usize, value: u32, x: &mut [u32]) {
    x[index] = value;
}

#[test]
fn an_offset_past_4_gib_does_not_wrap() {
    const FAR: usize = (1 << 30) + 3;
    on_every_device(|device| match device.zeros(FAR + 1) {
        Ok(mut x) => {
            put::launch(device, Grid::threads(1), FAR, 7, &mut x).unwrap();
            assert_eq!(
                [3, FAR].map(|at| x.slice(at..=at).unwrap().read().unwrap()),
                [[0], [7]]
            );
        }
        Err(error) => assert!(
            matches!(error, Error::OutOfMemory { bytes, .. } if bytes > 1 << 32),
            "{error}"
        ),
    });
}

#[kernel(workgroup = 256)]
fn number(checks: bool, x: &mut [u64], right: &[Atomic<u32>]) {
    let i = global_id().x;
    let last = x.len() - 1;
    if !checks {
        x[i] += i as u64;
    } else if workgroup::sum(u32::from(x[last - i] == (last - i) as u64)) == 256
        && local_id().x == 0
    {
        right[0].fetch_add(256, Ordering::Relaxed);
    }
}

/// A device that cannot have such a buffer says so in the test above. A GPU must have it here.
#[test]
fn a_buffer_past_4_gib_is_indexed_from_end_to_end() {
    const LEN: usize = 5 << 27;
    if !large() {
        return;
    }
    let is_gpu = |device: &Device| device.info().kind == DeviceKind::Gpu;
    on(devices().into_iter().filter(is_gpu), |device| {
        let grid = Grid::threads(LEN);
        let mut right = device.zeros(1).unwrap();
        // Memory that has been used shows a fill that stops short.
        let mut used = device.zeros(LEN).unwrap();
        number::launch(device, grid, false, &mut used, &mut right).unwrap();
        drop(used);
        device.sync().unwrap();

        let mut x = device.zeros(LEN).unwrap();
        for checks in [false, true] {
            number::launch(device, grid, checks, &mut x, &mut right).unwrap();
        }
        assert_eq!(right.read().unwrap(), [LEN as u32]);
        for at in [0, (1 << 28) - 1, (1 << 29) - 1, LEN - 2] {
            let pair = x.slice(at..at + 2).unwrap().read().unwrap();
            assert_eq!(pair, [at as u64, at as u64 + 1]);
        }
    });
}

#[kernel(workgroup = 64)]
fn sum(#[comptime] returns_early: bool, x: &[u32], total: &mut [u32]) {
    let i = local_id().x;
    let parts = shared::<[u32; 64]>();
    if returns_early && i >= x.len() {
        return;
    }
    parts[i] = if i < x.len() { x[i] } else { 0 };
    barrier();
    if i == 0 {
        total[0] = parts.iter().sum();
        total[1] = x.len() as u32;
    }
}

#[test]
fn a_masked_sum_is_right_of_37_elements_and_of_none() {
    on_every_device(|device| {
        for len in [37, 0] {
            let x = device.upload(&vec![1; len]).unwrap();
            let mut total = device.upload(&[9, 9]).unwrap();
            sum::launch(device, Grid::groups(1), false, &x, &mut total).unwrap();
            assert_eq!(total.read().unwrap(), [len as u32; 2]);
            assert_eq!(x.read().unwrap(), vec![1; len]);
        }
    });
}

#[test]
fn a_return_before_a_barrier_is_diagnosed() {
    let device = simulator(|_| ());
    let x = device.upload(&[1; 37]).unwrap();
    let mut total = device.zeros(2).unwrap();
    sum::launch(&device, Grid::groups(1), true, &x, &mut total).unwrap();
    let error = device.sync().unwrap_err().to_string();
    assert!(
        error.contains("barrier") && error.contains("limits.rs"),
        "{error}"
    );
}

#[kernel(workgroup = 1)]
fn through_an_array<const LEN: usize>(places: &mut [u32]) {
    let mut array = [0; LEN];
    array[places[0] as usize] = 7;
    places[0] = array[places[1] as usize];
}

#[test]
fn every_device_takes_local_arrays_of_10_kib() {
    const LEN: usize = 2560;
    on_every_device(|device| {
        let mut places = device.upload(&[LEN as u32 - 1; 2]).unwrap();
        through_an_array::launch::<LEN>(device, Grid::threads(1), &mut places).unwrap();
        assert_eq!(places.read().unwrap()[0], 7);
    });
}

#[test]
fn the_longest_local_array_works_and_vulkan_refuses_a_longer_one() {
    const LONGEST: usize = 16_384;
    on_every_device(|device| {
        let mut places = device.upload(&[LONGEST as u32 - 1; 2]).unwrap();
        let grid = Grid::threads(1);
        if device.info().id.starts_with("vulkan") {
            let refusal = through_an_array::launch::<{ LONGEST + 1 }>(device, grid, &mut places);
            let refusal = refusal.unwrap_err().to_string();
            assert!(refusal.contains("16385 elements at ") && refusal.contains("limits.rs:"));
        }
        match through_an_array::launch::<LONGEST>(device, grid, &mut places) {
            // A large GPU has less local memory for each invocation.
            Err(spirl::Error::Limit(refusal)) if device.info().driver.contains("NVIDIA") => {
                assert!(
                    refusal.contains("local arrays have 65536 bytes"),
                    "{refusal}"
                );
            }
            launched => {
                launched.unwrap();
                assert_eq!(places.read().unwrap()[0], 7);
            }
        }
    });
}
