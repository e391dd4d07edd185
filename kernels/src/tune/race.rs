//! Times variants against each other.

use std::time::Duration;

use spirl::{Device, Result};

use super::code::{Launch, Trial};

/// A sample repeats the launch until it is about this long, which keeps the clock's own cost out of
/// it.
const SAMPLE: Duration = Duration::from_millis(1);
const MOST_REPEATS: u128 = 100;
/// Each round samples every variant in turn, so that a drifting clock speed favours none.
const ROUNDS: usize = 5;

/// After the first round, a variant that takes more than this many times the leader's time will not
/// win, and is dropped.
const HOPELESS: u32 = 2;

/// A variant that is still in the race.
pub struct Runner {
    pub index: usize,
    /// The least time of one launch so far. Noise only ever adds to it.
    pub best: Duration,
}

impl Runner {
    fn take_sample(&mut self, device: &Device, launch: Launch<'_>) -> Result<()> {
        let fitting = SAMPLE.as_nanos() / self.best.as_nanos().max(1);
        let repeats = fitting.clamp(1, MOST_REPEATS) as u32;
        let time = device.time(|| (0..repeats).try_for_each(|_| launch(self.index)))?;
        self.best = self.best.min(time / repeats);
        Ok(())
    }
}

/// The fastest of the variants that have had these trials, or `None` if there are none.
pub fn fastest(device: &Device, trials: Vec<Trial>, launch: Launch<'_>) -> Result<Option<Runner>> {
    let mut runners = Vec::new();
    let mut refusal = None;
    for (index, trial) in trials.into_iter().enumerate() {
        match trial {
            Trial::Refused(error) => {
                tracing::debug!(index, %error, "skipped a variant");
                refusal.get_or_insert(error);
            }
            Trial::Ran { .. } => runners.push(Runner {
                index,
                best: device.time(|| launch(index))?,
            }),
        }
    }
    for round in 0..ROUNDS {
        if runners.len() < 2 {
            break;
        }
        for runner in &mut runners {
            runner.take_sample(device, launch)?;
        }
        if round > 0 {
            let leader = runners
                .iter()
                .map(|runner| runner.best)
                .min()
                .unwrap_or_default();
            runners.retain(|runner| runner.best <= leader * HOPELESS);
        }
    }
    match refusal {
        Some(error) if runners.is_empty() => Err(error),
        _ => Ok(runners.into_iter().min_by_key(|runner| runner.best)),
    }
}
