//! The host's time for one launch, and for one launch of a replayed recording. The device's own is
//! left out: `cargo bench -p spirl --bench launch`.

use std::time::{Duration, Instant};

use spirl::{Recorder, prelude::*};

/// Few enough that the queue never makes the host wait for the device.
const LAUNCHES: u32 = 1000;
const SAMPLES: usize = 51;

#[kernel(workgroup = 64)]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    y[i] += a * x[i];
}

fn launch_all(
    queue: &impl Queue,
    count: u32,
    x: &Buffer<f32>,
    y: &mut Buffer<f32>,
) -> spirl::Result<()> {
    let grid = Grid::threads(64);
    for _ in 0..count {
        saxpy::launch(queue, grid, 2.0, x, y)?;
    }
    Ok(())
}

/// The median time of one launch, where `work` makes [`LAUNCHES`] of them.
fn median(device: &Device, mut work: impl FnMut() -> spirl::Result<()>) -> spirl::Result<Duration> {
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        let start = Instant::now();
        work()?;
        samples.push(start.elapsed() / LAUNCHES);
        device.sync()?;
    }
    samples.sort();
    Ok(samples[SAMPLES / 2])
}

fn main() -> spirl::Result<()> {
    let device = Device::best()?;
    let x = device.zeros(64)?;
    let mut y = device.zeros(64)?;
    let launch = median(&device, || launch_all(&device, LAUNCHES, &x, &mut y))?;
    println!("{}\n{launch:>10?} for a launch", device.info().name);
    for length in [10, 100, LAUNCHES] {
        let recorder = Recorder::new(&device);
        launch_all(&recorder, length, &x, &mut y)?;
        let recording = recorder.finish()?;
        let replay_all = || (0..LAUNCHES / length).try_for_each(|_| recording.replay());
        let replayed = median(&device, replay_all)?;
        println!("{replayed:>10?} for a launch in a recording of {length}");
    }
    Ok(())
}
