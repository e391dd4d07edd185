//! Waiting for batches, and taking note of those that have finished.

use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;

use super::{State, Stream};
use crate::{Result, lock};

/// A wait for results first polls for this long. A thread that has gone to sleep takes tens of
/// microseconds to wake, which would be most of the time of a short launch.
const SPIN: Duration = Duration::from_micros(300);

impl Stream {
    /// Takes note of the batches that have finished, without waiting for any.
    pub fn poll(&self) -> Result<()> {
        self.retire(&mut *self.state()?)
    }

    /// Waits for everything that has been recorded. The host can then read what it wrote.
    pub fn finish(&self) -> Result<()> {
        let last = self.state()?.last_batch();
        self.finish_batch(last)
    }

    /// Like [`finish`](Self::finish), for one batch and those before it.
    pub fn finish_batch(&self, batch: u64) -> Result<()> {
        // Polling would take a core from a driver that works on them.
        let spin = match self.context.kind {
            vk::PhysicalDeviceType::CPU => Duration::ZERO,
            _ => SPIN,
        };
        self.wait(self.state()?, batch, spin)?;
        let mut state = lock(&self.state);
        if state.in_flight.is_empty() {
            // A host that waits is not running ahead, so what it does next should start at once.
            state.submitted_at = None;
        }
        Ok(())
    }

    /// Whether a batch has been seen to end.
    pub fn has_finished(&self, batch: u64) -> bool {
        batch <= lock(&self.state).completed
    }

    /// Waits until nothing that reached the queue is in use, even after a failure.
    pub fn drain(&self) {
        let _state = lock(&self.state);
        // SAFETY: the lock is held. The call returns on a lost device too, whose objects count as
        // unused.
        let _ = unsafe {
            self.context
                .device
                .queue_wait_idle(*lock(&self.queue().raw))
        };
    }

    /// The number of the last batch that has ended.
    fn reached(&self) -> VkResult<u64> {
        let device = &self.context.device;
        // SAFETY: the semaphore is alive.
        unsafe { device.get_semaphore_counter_value(self.timeline) }
    }

    /// Waits for a batch that has been submitted, by polling until `sleep_at`.
    fn block_until(&self, batch: u64, sleep_at: Instant) -> VkResult<()> {
        while Instant::now() < sleep_at {
            if self.reached()? >= batch {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        let semaphores = [self.timeline];
        let values = [batch];
        let info = vk::SemaphoreWaitInfo::default()
            .semaphores(&semaphores)
            .values(&values);
        // SAFETY: the semaphore is alive. The batch has been submitted, so it ends or the device is
        // lost.
        unsafe { self.context.device.wait_semaphores(&info, u64::MAX) }
    }

    /// Waits for a batch, which may be the open one, and lets other threads at the stream
    /// meanwhile. It polls for `spin` before it sleeps.
    pub(super) fn wait(
        &self,
        mut state: MutexGuard<'_, State>,
        batch: u64,
        spin: Duration,
    ) -> Result<()> {
        if batch <= state.completed {
            return Ok(());
        }
        if batch > state.submitted() {
            self.submit(&mut state)?;
        }
        drop(state);
        let start = Instant::now();
        let waited = self.block_until(batch, start + spin);
        let mut state = self.state()?;
        state.check("vkWaitSemaphores", waited)?;
        state.review_wait(batch, start.elapsed());
        self.retire(&mut state)
    }

    /// Frees what the finished batches held.
    pub(super) fn retire(&self, state: &mut State) -> Result<()> {
        if state.in_flight.is_empty() {
            return Ok(());
        }
        // Some drivers release the waiters of a lost device by setting its semaphores to the
        // largest value.
        let reached = self.reached().and_then(|n| {
            if n > state.submitted() {
                Err(vk::Result::ERROR_DEVICE_LOST)
            } else {
                Ok(n)
            }
        });
        let reached = state.check("vkGetSemaphoreCounterValue", reached)?;
        while state.completed < reached
            && let Some(batch) = state.in_flight.pop_front()
        {
            state.completed += 1;
            self.context
                .streams
                .note_completed(self.channel, state.completed);
            let read = self.read_stamps(state, &batch);
            state.recycle(batch);
            read?;
        }
        Ok(())
    }
}
