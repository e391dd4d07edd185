//! Timing on the device's own clock.
//!
//! A GPU slows down within seconds of idling, even for a compile, and again when it reaches its
//! power cap. So everything is compiled first, then the device is warmed up, and then the
//! *rivals*, the launches that are being compared, take turns.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use spirl::Device;

/// Bounds the host's work on a batch of tiny launches.
const MOST_LAUNCHES: u32 = 200;

const FEWEST_ROUNDS: usize = 3;

/// The mean time of `count` launches in a row.
pub fn batch(
    device: &Device,
    count: u32,
    launch: &mut dyn FnMut() -> Result<()>,
) -> Result<Duration> {
    // `Device::time` passes on spirl's own errors only.
    let mut launched = Ok(());
    let time = device.time(|| {
        launched = (0..count).try_for_each(|_| launch());
        Ok(())
    });
    launched?;
    Ok(mean(time?, count))
}

/// It is never zero, so that a rate can be divided by it.
pub(crate) fn mean(total: Duration, count: u32) -> Duration {
    (total / count).max(Duration::from_nanos(1))
}

pub(crate) fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

/// How long a measurement takes.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The launches of this first while do not count.
    pub warm_up: Duration,
    /// Launches are timed in batches of about this length, in which a submission's cost vanishes.
    pub batch: Duration,
    /// The batches of each rival.
    pub rounds: usize,
    /// On a slow device, the rounds end after this long, once there have been three.
    pub patience: Duration,
}

impl Pace {
    /// For a device that may have been idle.
    pub const THOROUGH: Self = Self {
        warm_up: Duration::from_millis(500),
        batch: Duration::from_millis(10),
        rounds: 21,
        patience: Duration::from_secs(2),
    };

    /// The median time of a launch, for each of some rivals. `launch` takes the index of one.
    pub fn medians(
        self,
        device: &Device,
        rivals: usize,
        launch: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Vec<Duration>> {
        // The first launch compiles.
        for rival in 0..rivals {
            launch(rival)?;
        }
        device.sync()?;

        // The warm-up also finds how many launches of each rival fill a batch.
        let mut counts = vec![1; rivals];
        let start = Instant::now();
        while rivals > 0 && start.elapsed() < self.warm_up {
            for (rival, count) in counts.iter_mut().enumerate() {
                let time = batch(device, *count, &mut || launch(rival))?;
                *count = (self.batch.div_duration_f64(time) as u32).clamp(1, MOST_LAUNCHES);
            }
        }

        let mut times = vec![Vec::new(); rivals];
        let start = Instant::now();
        for round in 0..self.rounds {
            if round >= FEWEST_ROUNDS && start.elapsed() >= self.patience {
                break;
            }
            // Each round starts with another rival, so that none always runs on a cool device.
            for turn in 0..rivals {
                let rival = (turn + round) % rivals;
                times[rival].push(batch(device, counts[rival], &mut || launch(rival))?);
            }
        }
        Ok(times.into_iter().map(median).collect())
    }
}

/// [`Pace::medians`], at the thorough pace.
pub fn medians(
    device: &Device,
    rivals: usize,
    launch: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<Vec<Duration>> {
    Pace::THOROUGH.medians(device, rivals, launch)
}

/// What a launch is counted in. It prints as the unit of a rate.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Multiplications and additions of floats.
    FloatOperations,
    /// Multiplications and additions of integers.
    IntegerOperations,
    /// Bytes read or written.
    Bytes,
    /// Anything else.
    Items,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FloatOperations => "FLOPS",
            Self::IntegerOperations => "OPS",
            Self::Bytes => "B/s",
            Self::Items => "/s",
        })
    }
}

/// How much one launch does.
#[derive(Clone, Copy)]
pub struct Amount {
    count: f64,
    /// What it is counted in.
    pub unit: Unit,
}

impl Amount {
    /// `count` of `unit`.
    pub const fn new(count: f64, unit: Unit) -> Self {
        Self { count, unit }
    }

    /// The rate of doing this much in `time`.
    pub fn over(self, time: Duration) -> Rate {
        Rate {
            per_second: self.count / time.as_secs_f64(),
            unit: self.unit,
        }
    }
}

/// A rate, which prints with a metric prefix.
pub struct Rate {
    /// The amount in a second.
    pub per_second: f64,
    unit: Unit,
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
        let fitting = prefixes
            .into_iter()
            .find(|&(scale, _)| self.per_second >= scale);
        let (scale, prefix) = fitting.unwrap_or((1.0, ""));
        f.pad(&format!(
            "{:.2} {prefix}{}",
            self.per_second / scale,
            self.unit
        ))
    }
}
