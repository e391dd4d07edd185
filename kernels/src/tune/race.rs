//! Times variants against each other.

use std::time::Duration;

use spirl::{CompileErrorKind, Device, Error, Result};

/// A sample repeats the launch until it is about this long, which keeps the clock's own cost out of
/// it.
const SAMPLE: Duration = Duration::from_millis(1);
const MOST_REPEATS: u128 = 100;
/// Each round samples every variant in turn, so that a drifting clock speed favours none.
const ROUNDS: usize = 5;

struct Runner {
    index: usize,
    /// The least time of one launch so far. Noise only ever adds to it.
    best: Duration,
}

fn is_refusal(error: &Error) -> bool {
    match error {
        Error::Compile(error) => matches!(
            error.kind(),
            CompileErrorKind::Limit | CompileErrorKind::Unsupported
        ),
        other => matches!(other, Error::Limit(_)),
    }
}

/// The index of the fastest of `count` variants, and the time of one launch. `None` if there are
/// none.
pub fn fastest(
    device: &Device,
    count: usize,
    launch: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<Option<(usize, Duration)>> {
    let (mut runners, mut refusal) = (Vec::new(), None);
    for index in 0..count {
        // The first launch compiles, and is not timed.
        match launch(index) {
            Err(error) if is_refusal(&error) => {
                tracing::debug!(index, %error, "skipped a variant");
                refusal.get_or_insert(error);
            }
            launched => {
                launched.and_then(|()| device.sync())?;
                runners.push(Runner {
                    index,
                    best: device.time(|| launch(index))?,
                });
            }
        }
    }
    for round in 0..ROUNDS {
        if runners.len() < 2 {
            break;
        }
        for Runner { index, best } in &mut runners {
            let repeats =
                (SAMPLE.as_nanos() / best.as_nanos().max(1)).clamp(1, MOST_REPEATS) as u32;
            *best = (*best)
                .min(device.time(|| (0..repeats).try_for_each(|_| launch(*index)))? / repeats);
        }
        // After three samples, one that takes twice the leader's time will not win.
        let leader = runners
            .iter()
            .map(|runner| runner.best)
            .min()
            .unwrap_or_default();
        runners.retain(|runner| round == 0 || runner.best <= leader * 2);
    }
    match runners.iter().min_by_key(|runner| runner.best) {
        Some(runner) => Ok(Some((runner.index, runner.best))),
        None => refusal.map_or(Ok(None), Err),
    }
}
