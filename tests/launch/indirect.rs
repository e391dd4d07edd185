//! Launches whose grid is read from a buffer.

use spirl::{Error, IndirectGrid, Recorder, Result, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
fn count_odd(x: &[u32], count: &[Atomic<u32>]) {
    count[0].fetch_add(x[global_id().x] % 2, Ordering::Relaxed);
}

/// Counts its invocations, and notes its workgroups on each axis.
#[kernel(workgroup = [4, 2])]
fn survey(total: &[Atomic<u32>], groups: &mut [u32]) {
    total[0].fetch_add(1, Ordering::Relaxed);
    let id = global_id();
    if id.x + id.y + id.z == 0 {
        let count = workgroup_count();
        groups[0] = count.x as u32;
        groups[1] = count.y as u32;
        groups[2] = count.z as u32;
    }
}

#[kernel(workgroup = 1)]
fn greet(step: &[u32]) {
    println!("{}", step[0]);
}

fn on_each(test: impl Fn(&Device) -> Result<()>) {
    on_every_device(|device| test(device).unwrap());
}

/// Checks that a grid has so many workgroups, or none.
fn assert_runs(device: &Device, grid: IndirectGrid<'_>, expected: [u32; 3]) -> Result<()> {
    let mut total = device.zeros(1)?;
    let mut groups = device.zeros(3)?;
    survey::launch(device, grid, &mut total, &mut groups)?;
    assert_eq!(groups.read()?, expected);
    assert_eq!(total.read()?, [8 * expected.iter().product::<u32>()]);
    Ok(())
}

#[test]
fn counts_replace_the_first_axes_in_the_unit_of_the_bound() {
    on_each(|device| {
        let all = device.upload(&[0, 5, 3, 2])?;
        let groups = Grid::groups([5, 4, 3]);
        let threads = Grid::threads([9, 7, 3]);
        for (range, most, expected) in [
            (1..4, groups, [5, 3, 2]),
            (2..4, groups, [3, 2, 3]),
            (1..4, threads, [2, 2, 2]),
            (3..4, threads, [1, 4, 3]),
            (0..2, threads, [0; 3]),
        ] {
            let counts = all.slice(range)?;
            assert_runs(device, IndirectGrid::new(&counts, most), expected)?;
        }
        let mut output = String::new();
        let two = all.slice(3..)?;
        let grid = IndirectGrid::new(&two, Grid::groups(9));
        device.capture(&mut output, || {
            greet::launch(device, grid, &all.slice(1..)?)
        })?;
        assert_eq!(output, "5\n5\n");
        Ok(())
    });
}

#[test]
fn each_replay_reads_the_grid_that_its_own_launches_have_left() {
    on_each(|device| {
        let mut x = device.zeros(6)?;
        let mut groups = device.zeros(3)?;
        let recorder = Recorder::new(device);
        let mut count = recorder.zeros(1)?;
        let mut total = recorder.zeros(1)?;
        count_odd::launch(&recorder, Grid::threads(6), &x, &mut count)?;
        let grid = IndirectGrid::new(&count, Grid::groups(6));
        survey::launch(&recorder, grid, &mut total, &mut groups)?;
        let recording = recorder.finish()?;
        for odd in [2, 6, 0, 5, 1] {
            x.fill(2)?;
            x.slice_mut(..odd)?.fill(1)?;
            recording.replay()?;
            assert_eq!(total.read()?, [8 * odd as u32]);
        }
        Ok(())
    });
}

#[test]
fn a_count_above_the_bound_is_a_fault_that_runs_nothing_and_spoils_the_outputs() {
    on_each(|device| {
        let mut counts = device.upload(&[1, u32::MAX])?;
        let most = Grid::groups([2, 2]);
        let mut total = device.zeros(1)?;
        let mut groups = device.zeros(3)?;
        survey::launch(
            device,
            IndirectGrid::new(&counts, most),
            &mut total,
            &mut groups,
        )?;
        for _ in 0..2 {
            let fault = total.read().unwrap_err().to_string();
            assert!(fault.contains("above its bound"), "{fault}");
        }
        assert_eq!(total.read_despite_faults()?, [0]);

        counts.write(&[1, 2])?;
        assert_runs(device, IndirectGrid::new(&counts, most), [1, 2, 1])
    });
}

#[test]
fn a_grid_that_cannot_be_read_or_dispatched_is_an_error() {
    let foreign = Device::open("sim").unwrap().upload(&[1]).unwrap();
    on_each(|device| {
        let device = &device.retarget(|mut target| {
            target.limits.workgroup_count = [10; 3];
            target
        });
        let refusal = |counts: &Buffer<u32>, most: usize| {
            let grid = IndirectGrid::new(counts, Grid::groups(most));
            assert_runs(device, grid, [0; 3]).unwrap_err()
        };
        let too_many = refusal(&device.zeros(4)?, 1).to_string();
        assert!(too_many.contains("1, 2 or 3 counts"), "{too_many}");
        assert!(matches!(refusal(&device.zeros(1)?, 11), Error::Limit(_)));
        assert!(matches!(refusal(&foreign, 1), Error::WrongDevice { .. }));
        Ok(())
    });
}
