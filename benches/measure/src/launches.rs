//! What the host spends on a launch, and on a launch that a recording replays.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spirl::{Recorder, prelude::*};

use crate::timing;

const ROUNDS: u32 = 31;
const THREADS: usize = 32;

#[kernel(workgroup = THREADS)]
fn count(step: u32, counts: &mut [u32]) {
    counts[local_id().x] += step;
}

/// The host's time for one launch. The device's own is left out.
pub struct LaunchCost {
    /// When the program makes each launch.
    pub direct: Duration,
    /// When it replays a recording of them.
    pub replayed: Duration,
}

/// Times rounds of `launches` launches, each of which depends on the one before.
pub fn cost(device: &Device, launches: u32) -> Result<LaunchCost> {
    let mut counts = device.zeros::<u32>(THREADS)?;
    let recorder = Recorder::new(device);
    launch_all(&recorder, launches, &mut counts)?;
    let recording = recorder.finish()?;

    let direct = median_round(device, || launch_all(device, launches, &mut counts))?;
    let replayed = median_round(device, || recording.replay())?;
    ensure!(
        counts.read()? == [2 * ROUNDS * launches; THREADS],
        "wrong result: a launch was lost"
    );
    Ok(LaunchCost {
        direct: timing::mean(direct, launches),
        replayed: timing::mean(replayed, launches),
    })
}

fn launch_all(queue: &impl Queue, launches: u32, counts: &mut Buffer<u32>) -> spirl::Result<()> {
    for _ in 0..launches {
        count::launch(queue, Grid::groups(1), 1, counts)?;
    }
    Ok(())
}

fn median_round(device: &Device, mut round: impl FnMut() -> spirl::Result<()>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        round()?;
        times.push(start.elapsed());
        device.sync()?;
    }
    Ok(timing::median(times))
}
