//! When the open batch is submitted.
//!
//! | The batch is submitted | By |
//! |---|---|
//! | When it is large | The thread that made it so |
//! | When someone waits for it | That thread |
//! | When the device is short of work and the last submission is [`GATHER`] old | See below |
//!
//! The thread that adds a batch's first command tests the last condition. If it does not hold yet,
//! the batch is left to the *feeder*, a thread that waits until it does. So work starts even if the
//! host makes no further call.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use super::{State, Stream};
use crate::{Result, lock};

/// The device is short of work with fewer batches than this: one to run, and one to follow without
/// a gap.
const ENOUGH_BATCHES: usize = 2;

/// A device that outruns the host is always short of work. Without this pause, each launch would
/// pay for a submission.
const GATHER: Duration = Duration::from_micros(50);

/// With this many in flight, the host waits.
pub const MOST_BATCHES: usize = 16;

/// The commands in a large batch.
const LARGE_BATCH: usize = 256;

/// The same while timing, where a split would let the host's pace into the measurement.
const LARGE_TIMED_BATCH: usize = 1 << 16;

/// How much longer the open batch should gather commands.
fn pause(state: &State) -> Duration {
    match state.submitted_at {
        Some(at) => GATHER.saturating_sub(at.elapsed()),
        None => Duration::ZERO,
    }
}

impl Stream {
    /// Sees to it that what has been recorded starts in time, and holds back a host that is far
    /// ahead.
    pub fn pace(&self) -> Result<()> {
        self.pace_locked(self.state()?)
    }

    pub(super) fn pace_locked(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        let is_timing = state.timers > 0;
        let Some(batch) = &mut state.open else {
            return Ok(());
        };
        let large = if is_timing {
            LARGE_TIMED_BATCH
        } else {
            LARGE_BATCH
        };
        if batch.len >= large {
            self.retire(&mut state)?;
        } else {
            // A small batch is considered once. If it is not submitted then, the feeder sees to it.
            if is_timing || batch.watched {
                return Ok(());
            }
            batch.watched = true;
            if !self.is_due(&mut state)? {
                self.wake.notify_one();
                return Ok(());
            }
        }
        self.submit(&mut state)?;
        if state.in_flight.len() < MOST_BATCHES {
            return Ok(());
        }
        self.wait_for_oldest(state)
    }

    /// Whether a small batch should be submitted now.
    fn is_due(&self, state: &mut State) -> Result<bool> {
        if !pause(state).is_zero() {
            return Ok(false);
        }
        self.retire(state)?;
        Ok(state.in_flight.len() < ENOUGH_BATCHES)
    }

    fn wait_for_oldest(&self, state: MutexGuard<'_, State>) -> Result<()> {
        let oldest = state.completed + 1;
        self.wait(state, oldest)
    }

    /// Keeps the open batch from being submitted early, until the matching
    /// [`resume`](Self::resume).
    pub fn hold(&self) {
        lock(&self.state).timers += 1;
    }

    pub fn resume(&self) {
        lock(&self.state).timers -= 1;
    }

    /// The body of a thread that submits a batch left open, when the device runs short, whatever
    /// the host is doing.
    pub fn feed(&self) -> Result<()> {
        let is_idle = |state: &mut State| {
            let has_batch = state.open.as_ref().is_some_and(|batch| batch.watched);
            !state.closing && (state.timers > 0 || !has_batch)
        };
        loop {
            let woken = self.wake.wait_while(self.state()?, is_idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner);
            if state.closing || state.failure.is_some() {
                return Ok(());
            }
            let pause = pause(&state);
            if !pause.is_zero() {
                // This sleeps with the lock released. The loop then looks at the state afresh.
                drop(self.wake.wait_timeout(state, pause));
            } else if state.in_flight.len() < ENOUGH_BATCHES {
                self.submit(&mut state)?;
            } else {
                self.wait_for_oldest(state)?;
            }
        }
    }

    /// Ends [`feed`](Self::feed).
    pub fn close(&self) {
        lock(&self.state).closing = true;
        self.wake.notify_one();
    }
}
