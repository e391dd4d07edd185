//! Timing on the device's own clock.
//!
//! A GPU slows down within seconds of idling, even for a compile, and again when it reaches its
//! power cap. So everything is compiled first, then the device is warmed up, and then the rivals
//! take turns.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use spirl::Device;

const WARM_UP: Duration = Duration::from_millis(500);

/// Launches are timed in batches of about this length, in which the cost of a submission vanishes.
const BATCH: Duration = Duration::from_millis(10);

/// Bounds the host's work on a batch of tiny launches.
const MOST_LAUNCHES: u32 = 200;

const ROUNDS: usize = 21;

/// On a slow device, the rounds end after this long, once there have been [`FEWEST_ROUNDS`].
const PATIENCE: Duration = Duration::from_secs(2);
const FEWEST_ROUNDS: usize = 3;

/// The mean time of `count` launches in a row.
pub fn batch(
    device: &Device,
    count: u32,
    mut launch: impl FnMut() -> Result<()>,
) -> Result<Duration> {
    let mut launched = Ok(());
    let time = device.time(|| {
        launched = (0..count).try_for_each(|_| launch());
        Ok(())
    });
    launched?;
    Ok((time? / count).max(Duration::from_nanos(1)))
}

/// The median time of a launch, for each of some rivals. `launch` takes the index of one.
pub fn medians(
    device: &Device,
    rivals: usize,
    mut launch: impl FnMut(usize) -> Result<()>,
) -> Result<Vec<Duration>> {
    // The first launch compiles.
    (0..rivals).try_for_each(&mut launch)?;
    device.sync()?;

    let mut counts = vec![1; rivals];
    let start = Instant::now();
    while rivals > 0 && start.elapsed() < WARM_UP {
        for (rival, count) in counts.iter_mut().enumerate() {
            let time = batch(device, *count, || launch(rival))?;
            *count = (BATCH.div_duration_f64(time) as u32).clamp(1, MOST_LAUNCHES);
        }
    }

    let mut times = vec![Vec::new(); rivals];
    let start = Instant::now();
    for round in
        (0..ROUNDS).take_while(|&round| round < FEWEST_ROUNDS || start.elapsed() < PATIENCE)
    {
        for rival in (0..rivals).map(|turn| (turn + round) % rivals) {
            times[rival].push(batch(device, counts[rival], || launch(rival))?);
        }
    }
    let median = |mut times: Vec<_>| {
        times.sort_unstable();
        times[times.len() / 2]
    };
    Ok(times.into_iter().map(median).collect())
}

/// An amount for each second, and its unit. It prints with a metric prefix.
pub struct Rate(pub f64, pub &'static str);

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
        let (scale, prefix) = prefixes
            .into_iter()
            .find(|&(scale, _)| self.0 >= scale)
            .unwrap_or((1.0, ""));
        f.pad(&format!("{:.2} {prefix}{}", self.0 / scale, self.1))
    }
}
