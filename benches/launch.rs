//! The host's time for one launch, and for one launch of a replayed recording. The device's own is
//! left out.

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
    let grid = Grid::threads(64);
    let launch = median(&device, || {
        (0..LAUNCHES).try_for_each(|_| saxpy::launch(&device, grid, 2.0, &x, &mut y))
    })?;
    println!("{}\n{launch:>10?} for a launch", device.info().name);
    for length in [10, 100, LAUNCHES] {
        let recorder = Recorder::new(&device);
        (0..length).try_for_each(|_| saxpy::launch(&recorder, grid, 2.0, &x, &mut y))?;
        let recording = recorder.finish()?;
        let replayed = median(&device, || {
            (0..LAUNCHES / length).try_for_each(|_| recording.replay())
        })?;
        println!("{replayed:>10?} for a launch in a recording of {length}");
    }
    Ok(())
}
