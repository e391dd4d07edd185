//! What the host spends: on the first product of a process, on a launch, and on a replayed launch.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spirl::{Recorder, prelude::*};
use spirl_kernels::Gemm;

use super::{contest::Bench, products::check};
use crate::reference::Noise;

#[kernel(workgroup = 32)]
fn count(step: u32, counts: &mut [u32]) {
    counts[local_id().x] += step;
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let device = bench.device;
    // This comes before all other work, so that nothing has been traced or compiled.
    if bench.wants("first-gemm") {
        let size = bench.side(4096);
        let data = Noise::new(1, size * size, f16::from_f32);
        let a = data.upload(device)?;
        let mut c = device.zeros::<f16>(size * size)?;
        let start = Instant::now();
        Gemm::new(size, size, size)
            .transpose_b(true)
            .launch(device, &a, &a, &mut c)?;
        device.sync()?;
        let time = start.elapsed();
        let element = |i| data.at(i).into();
        check(&c, [size; 3], [&element, &element], 1e-3)?;
        bench.heading(
            "first-gemm",
            &format!("the first product of {size}³, from its call to its result"),
        )?;
        bench.row("first-gemm", "spirl", time, (1.0, "/s"), None)?;
    }
    if !bench.wants("launch") {
        return Ok(());
    }
    const ROUNDS: u32 = 31;
    let launches = bench.side(500) as u32;
    let mut counts = device.zeros::<u32>(32)?;
    let recorder = Recorder::new(device);
    (0..launches).try_for_each(|_| count::launch(&recorder, Grid::groups(1), 1, &mut counts))?;
    let recording = recorder.finish()?;
    let median = |work: &mut dyn FnMut() -> spirl::Result<()>| -> Result<Duration> {
        let mut round = || {
            let start = Instant::now();
            work()?;
            let time = start.elapsed();
            device.sync().map(|()| time)
        };
        let mut times = (0..ROUNDS)
            .map(|_| round())
            .collect::<spirl::Result<Vec<_>>>()?;
        times.sort_unstable();
        Ok((times[times.len() / 2] / launches).max(Duration::from_nanos(1)))
    };
    let direct = median(&mut || {
        (0..launches).try_for_each(|_| count::launch(device, Grid::groups(1), 1, &mut counts))
    })?;
    let replayed = median(&mut || recording.replay())?;
    ensure!(
        counts.read()? == [2 * ROUNDS * launches; 32],
        "wrong result: a launch was lost"
    );
    bench.heading(
        "launch",
        &format!("the host's time for each of {launches} dependent launches"),
    )?;
    bench.row("launch", "spirl", direct, (1.0, "/s"), None)?;
    bench.row("launch", "spirl, replayed", replayed, (1.0, "/s"), None)
}
