//! When the open batch is submitted.
//!
//! | The batch is submitted | By |
//! |---|---|
//! | When it is large | The thread that made it so |
//! | When it would run for [too long](super::watchdog) | The thread that adds the next command |
//! | When someone waits for it, or flushes | That thread |
//! | When the device is short of work and the last submission is [`GATHER`] old | See below |
//!
//! The thread that adds a batch's first command tests the last condition. If it does not hold yet,
//! the batch is left to the *feeder*, a thread that waits until it does. So work starts even if the
//! host makes no further call.

use std::sync::{MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{State, Stream};
use crate::{Result, lock};

/// The device is short of work with fewer batches than this: one to run, and one to follow without
/// a gap.
const ENOUGH_BATCHES: usize = 2;

/// A device that outruns the host is always short of work. Without this pause, each launch would
/// pay for a submission.
const GATHER: Duration = Duration::from_micros(50);

/// Windows rounds a timed wait up to a millisecond or more, during which the device would be idle.
const CAN_SLEEP_BRIEFLY: bool = !cfg!(windows);

/// With this many in flight, the host waits.
pub const MOST_BATCHES: usize = 16;

/// The commands in a large batch.
const LARGE_BATCH: usize = 256;

/// The same while timing, where a split would keep launches from overlapping.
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
        let is_timing = state.is_timing();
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
                // The batch before this one may have been cut short, which waits for nothing.
                return self.throttle(state);
            }
        }
        self.submit(&mut state)?;
        self.throttle(state)
    }

    /// Submits what has been recorded, and gives the number of its last batch.
    pub fn flush(&self) -> Result<u64> {
        let mut state = self.state()?;
        self.cut(&mut state)?;
        let last = state.submitted();
        self.throttle(state).map(|()| last)
    }

    /// Waits if too many batches are in flight.
    pub(super) fn throttle(&self, state: MutexGuard<'_, State>) -> Result<()> {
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

    pub(super) fn wait_for_oldest(&self, state: MutexGuard<'_, State>) -> Result<()> {
        let oldest = state.completed + 1;
        self.wait(state, oldest, Duration::ZERO)
    }

    /// The body of a thread that submits a batch left open, when the device runs short, whatever
    /// the host is doing.
    pub fn feed(&self) -> Result<()> {
        let is_idle = |state: &mut State| {
            let has_batch = state.open.as_ref().is_some_and(|batch| batch.watched);
            let has_work = has_batch && !state.is_timing();
            !state.closing && !has_work
        };
        loop {
            let woken = self.wake.wait_while(self.state()?, is_idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner);
            if state.closing || state.failure.is_some() {
                return Ok(());
            }
            let pause = pause(&state);
            if !pause.is_zero() {
                // The loop then looks at the state afresh.
                self.rest(state, pause);
            } else if state.in_flight.len() < ENOUGH_BATCHES {
                self.submit(&mut state)?;
            } else {
                self.wait_for_oldest(state)?;
            }
        }
    }

    /// Lets a time of at most [`GATHER`] pass, with the lock released.
    fn rest(&self, state: MutexGuard<'_, State>, pause: Duration) {
        if CAN_SLEEP_BRIEFLY {
            drop(self.wake.wait_timeout(state, pause));
            return;
        }
        drop(state);
        let start = Instant::now();
        while start.elapsed() < pause {
            thread::yield_now();
        }
    }

    /// Ends [`feed`](Self::feed).
    pub fn close(&self) {
        lock(&self.state).closing = true;
        self.wake.notify_one();
    }
}
