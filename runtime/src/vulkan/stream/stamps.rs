//! Timestamps round a batch, which measure a probe or a stretch of the queue's work.
//!
//! While a timer runs, every batch is *stamped*, and the timer adds up their times. So whatever the
//! host does between two of them is left out.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::state::{Batch, Ticks, Timer};
use super::{State, Stream};
use crate::backend::Work;
use crate::timing::Clock;
use crate::vulkan::barrier::barrier;
use crate::{Result, lock};

// The two queries of a batch.
const START: u32 = 0;
const END: u32 = 1;
const QUERIES: u32 = 2;

const AFTER_ALL: vk::PipelineStageFlags2 = vk::PipelineStageFlags2::ALL_COMMANDS;

/// Removes its timer from the stream, even if the work fails or panics.
struct Running<'a> {
    stream: &'a Stream,
    first_batch: u64,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // The feeder was not told of what has been held back. A failure stays in the stream.
        _ = self.stream.finish();
        lock(&self.stream.state)
            .timers
            .retain(|timer| timer.first_batch != self.first_batch);
        self.stream.wake.notify_one();
    }
}

/// The stamps round some commands that have been submitted.
pub struct Measurement {
    stream: Arc<Stream>,
    last_batch: u64,
    ticks: Arc<Ticks>,
}

impl Measurement {
    /// `None` until the commands have finished. The range is empty if the driver gave no stamps.
    pub fn ticks(&self) -> Result<Option<Range<u64>>> {
        self.stream.poll()?;
        let has_ended = self.stream.has_finished(self.last_batch);
        Ok(has_ended.then(|| lock(&self.ticks).clone().unwrap_or_default()))
    }
}

impl Stream {
    /// Gives the commands that `work` records batches of their own, and submits those. The queue
    /// must [have a clock](Self::has_clock).
    pub fn measure(self: &Arc<Self>, work: Work<'_>) -> Result<Measurement> {
        let ticks = Arc::<Ticks>::default();
        let mut state = self.state()?;
        self.cut(&mut state)?;
        self.open_stamped(&mut state)?;
        state.measuring = Some(ticks.clone());
        drop(state);

        let outcome = work();
        let mut state = self.state()?;
        self.submit(&mut state)?;
        state.measuring = None;
        let last_batch = state.submitted();
        self.throttle(state)?;
        outcome.map(|()| Measurement {
            stream: self.clone(),
            last_batch,
            ticks,
        })
    }

    /// Whether a call of [`time`](Self::time) is in progress.
    pub fn has_timer(&self) -> bool {
        !lock(&self.state).timers.is_empty()
    }

    pub fn has_clock(&self) -> bool {
        self.clock.is_some()
    }

    /// Measures the commands that `work` records, and waits for them. The queue must
    /// [have a clock](Self::has_clock).
    pub fn time(&self, work: Work<'_>) -> Result<Duration> {
        let running = self.start_timer()?;
        work()?;
        self.finish()?;
        let state = self.state()?;
        let mut timers = state.timers.iter();
        let own = timers.find(|timer| timer.first_batch == running.first_batch);
        Ok(own.expect("it is running").total)
    }

    fn start_timer(&self) -> Result<Running<'_>> {
        let mut state = self.state()?;
        // A batch has one pair of stamps, so no two timers start in the same one.
        if state.open.as_ref().is_some_and(|batch| batch.is_stamped) {
            self.submit(&mut state)?;
        }
        self.open_stamped(&mut state)?;
        let first_batch = state.submitted() + 1;
        state.timers.push(Timer {
            first_batch,
            total: Duration::ZERO,
        });
        Ok(Running {
            stream: self,
            first_batch,
        })
    }

    /// Opens a batch if none is open, and sees to it that the commands from here on are stamped.
    pub(super) fn open_stamped(&self, state: &mut State) -> Result<()> {
        if state.open.is_none() {
            self.begin(state)?;
        }
        let batch = state.open.as_mut().expect("it has just been opened");
        if batch.is_stamped || !self.has_clock() {
            return Ok(());
        }
        let device = &self.context.device;
        if batch.queries == vk::QueryPool::null() {
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(QUERIES);
            // SAFETY: the structure is complete.
            match unsafe { device.create_query_pool(&info, None) } {
                Ok(queries) => batch.queries = queries,
                Err(code) => return state.check("vkCreateQueryPool", Err(code)),
            }
        }
        // SAFETY: the batch is recording, under the lock, and the queries are its own.
        unsafe {
            device.cmd_reset_query_pool(batch.commands, batch.queries, START, QUERIES);
            // Without this, the work could start beside earlier work, and so before the timestamp.
            barrier(device, batch.commands);
            device.cmd_write_timestamp2(batch.commands, AFTER_ALL, batch.queries, START);
        }
        batch.is_stamped = true;
        Ok(())
    }

    /// Writes the second stamp of a batch that has the first, and is about to be submitted.
    pub(super) fn stamp_end(&self, batch: &Batch) {
        let device = &self.context.device;
        // SAFETY: the batch is recording, under the lock, and the query has been reset.
        unsafe { device.cmd_write_timestamp2(batch.commands, AFTER_ALL, batch.queries, END) };
    }

    /// Gives the time of a batch that has just finished to those who want it.
    pub(super) fn read_stamps(&self, state: &mut State, batch: &Batch) -> Result<()> {
        if !batch.is_stamped && batch.probe.is_none() {
            return Ok(());
        }
        // The host's clock gives too much, which is the safe side.
        let on_host = || Some(batch.submitted_at?.elapsed());
        let stamps = self.stamps(state, batch)?;
        let between = |(clock, ticks): (Clock, Range<u64>)| clock.between(ticks.start, ticks.end);
        let on_device = self.clock.zip(stamps.clone()).map(between);
        let elapsed = on_device.or_else(on_host).unwrap_or_default();
        if let Some((ticks, own)) = batch.ticks.as_ref().zip(stamps) {
            lock(ticks).get_or_insert(own.clone()).end = own.end;
        }
        if let Some(size) = batch.probe {
            batch.pipelines[0].durations.learn(size, elapsed);
        }
        for timer in &mut state.timers {
            if timer.first_batch <= state.completed {
                timer.total += elapsed;
            }
        }
        Ok(())
    }

    /// A batch's stamps. `None` if the driver has none to give.
    fn stamps(&self, state: &mut State, batch: &Batch) -> Result<Option<Range<u64>>> {
        if !self.has_clock() {
            return Ok(None);
        }
        let device = &self.context.device;
        let mut stamps = [0u64; QUERIES as usize];
        let flags = vk::QueryResultFlags::TYPE_64;
        // SAFETY: the batch has written both queries.
        let read = unsafe { device.get_query_pool_results(batch.queries, 0, &mut stamps, flags) };
        if read == Err(vk::Result::NOT_READY) {
            return Ok(None);
        }
        state.check("vkGetQueryPoolResults", read)?;
        Ok(Some(stamps[START as usize]..stamps[END as usize]))
    }
}
