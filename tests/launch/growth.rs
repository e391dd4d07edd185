//! What a device keeps stays right and bounded in a long run. `benches/growth.rs` has the times.

use spirl::{Recorder, prelude::*};
use spirl_test_support::*;

#[kernel(workgroup = 1)]
fn add(#[comptime] amount: u32, sum: &mut [u32]) {
    sum[0] += amount;
}

#[test]
fn a_kernel_keeps_the_256_instances_that_it_used_last() -> spirl::Result<()> {
    let device = Device::open("sim")?;
    let mut sum = device.zeros(1)?;
    let one = Grid::threads(1);
    let recorder = Recorder::new(&device);
    add::launch(&recorder, one, 1_000_000, &mut sum)?;
    let recording = recorder.finish()?;
    add::launch(&device, one, 0, &mut sum)?;
    let favourite = device.modules().pop().unwrap();
    for amount in 1..=300 {
        add::launch(&device, one, amount, &mut sum)?;
        add::launch(&device, one, 0, &mut sum)?;
    }
    // Its instance has left the cache, and lives only as long as the recording.
    recording.replay()?;
    drop(recording);
    let kept = device.modules();
    assert_eq!(kept.len(), 256);
    assert!(std::sync::Arc::ptr_eq(&kept[0], &favourite));

    add::launch(&device, one, 1, &mut sum)?;
    assert_eq!(sum.read()?, [1_000_000 + 300 * 301 / 2 + 1]);
    Ok(())
}

#[test]
fn buffers_that_come_and_go_never_share_memory() {
    on_every_device(|device| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut alive: Vec<(u8, Buffer<u8>)> = Vec::new();
        for mark in 0..=255 {
            // Sizes lie on both sides of 1 MiB, up to which buffers share their allocations.
            let len = random.usize(..3 << 19) >> random.u32(..12).saturating_sub(3);
            let mut buffer = device.zeros(len).unwrap();
            buffer.fill(mark).unwrap();
            alive.push((mark, buffer));
            if random.u8(..3) == 0 {
                alive.swap_remove(random.usize(..alive.len()));
            }
        }
        for (mark, buffer) in alive {
            assert!(buffer.read().unwrap() == vec![mark; buffer.len()], "{mark}");
        }
    });
}

/// Its arrays are long enough to be filled by loops.
#[device]
fn look_up<const N: usize>(fill: u32, at: usize, from: usize) -> [u32; 2] {
    let mut flat = [fill; N];
    let mut nested = [[(7, Some(fill)); 23]; 23];
    flat[at] = 1;
    nested[at % 23][at % 20].1 = None;
    let (number, option) = nested[from % 23][from % 20];
    [flat[from], number + option.unwrap_or(0)]
}

/// It is apart so that each kernel's arrays fit the local memory of a large GPU.
#[device]
fn look_up_in_rows(fill: u32, at: usize, from: usize) -> u32 {
    let mut rows = [[1; 1025]; 2];
    rows[at % 2] = [fill; 1025];
    rows[from % 2][from % 1025]
}

#[kernel(workgroup = 1)]
fn look_up_each<const N: usize>(fill: u32, at: usize, places: &[usize], found: &mut [[u32; 2]]) {
    found[global_id().x] = look_up::<N>(fill, at, places[global_id().x]);
}

#[kernel(workgroup = 1)]
fn look_up_each_in_rows(fill: u32, at: usize, places: &[usize], found: &mut [u32]) {
    found[global_id().x] = look_up_in_rows(fill, at, places[global_id().x]);
}

fn agrees_with_the_host<const N: usize>(device: &Device) {
    let places = [0, 1, 999, 1024, N - 1];
    let grid = Grid::threads(places.len());
    let on_device = device.upload(&places).unwrap();
    let mut found = device.zeros(places.len()).unwrap();
    look_up_each::launch::<N>(device, grid, 5, 999, &on_device, &mut found).unwrap();
    let expected = places.map(|from| look_up::<N>(5, 999, from));
    assert_eq!(found.read().unwrap(), expected);

    let mut found = device.zeros(places.len()).unwrap();
    look_up_each_in_rows::launch(device, grid, 5, 999, &on_device, &mut found).unwrap();
    let expected = places.map(|from| look_up_in_rows(5, 999, from));
    assert_eq!(found.read().unwrap(), expected);
}

#[test]
fn long_local_arrays_are_filled_by_short_modules() {
    const LONGEST: usize = 65_536;
    let target = Target::vulkan();
    let flat = look_up_each::compile::<LONGEST>(&target).unwrap();
    let rows = look_up_each_in_rows::compile(&target).unwrap();
    let words = flat.words().len() + rows.words().len();
    assert!(words < 10_000, "{words}");
    on(
        [Device::open("sim").unwrap()],
        agrees_with_the_host::<LONGEST>,
    );
    on_every_device(agrees_with_the_host::<1100>);
}
