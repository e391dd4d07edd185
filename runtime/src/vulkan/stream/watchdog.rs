//! Keeps each batch short, since operating systems reset a GPU whose submission runs for about 2 s.
//!
//! Every command has an estimate of its [duration](crate::vulkan::durations), and one that would
//! take the open batch past [`LONGEST_BATCH`] starts a new one. If that command is a launch, it is
//! a *probe*: it has the batch to itself, between timestamps, and its time is the next estimate.
//!
//! | An estimate that is | Is corrected because |
//! |---|---|
//! | Missing | It counts as more than a batch, so the launch is a probe |
//! | Too high | It soon fills a batch, and the launch that does so is a probe |
//! | Too low | A wait that takes far longer than expected makes the stream forget it |
//!
//! So short launches are measured once, and from then on cost an addition and a comparison.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{State, Stream};
use crate::Result;
use crate::vulkan::durations::Nanoseconds;

/// The most estimated work in a batch. It leaves room for an estimate that is 20 times too low, and
/// the gap between two batches is still under a thousandth of it.
pub const LONGEST_BATCH: Nanoseconds = 100_000_000;

impl State {
    /// Whether a command is too long for the open batch, or for any.
    pub(super) fn would_overrun(&self, estimate: Nanoseconds) -> bool {
        let so_far = self.open.as_ref().map_or(0, |batch| batch.estimate);
        so_far + estimate > LONGEST_BATCH
    }

    /// Takes note of how long a wait for a batch, and for those before it, has lasted.
    pub(in crate::vulkan) fn review_wait(&self, batch: u64, waited: Duration) {
        let count = batch.saturating_sub(self.completed) as usize;
        let batches = || self.in_flight.iter().take(count);
        let expected: Nanoseconds = batches().map(|batch| batch.estimate).sum();
        if waited <= Duration::from_nanos(2 * expected + LONGEST_BATCH) {
            return;
        }
        for batch in batches() {
            for pipeline in batch.all_pipelines() {
                pipeline.durations.forget();
            }
            for replay in &batch.replays {
                replay.is_stale.store(true, Relaxed);
            }
        }
    }
}

impl Stream {
    /// Submits the open batch, unless it has no command.
    #[cold]
    pub(super) fn cut(&self, state: &mut State) -> Result<()> {
        if state.open.as_ref().is_some_and(|batch| batch.len > 0) {
            self.submit(state)?;
        }
        Ok(())
    }
}
