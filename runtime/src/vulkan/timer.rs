//! Timestamps round a stretch of the queue's work.

use std::time::Duration;

use ash::vk;

use super::barrier::barrier;
use super::failed;
use super::stream::Stream;
use crate::Result;
use crate::backend::Work;
use crate::timing::Clock;

// The two queries of a measurement.
const START: u32 = 0;
const END: u32 = 1;
const QUERIES: u32 = 2;

/// One measurement. Dropping it tidies up, even if the work fails or panics.
struct Timer<'a> {
    stream: &'a Stream,
    queries: vk::QueryPool,
}

/// Measures the commands that `work` records, and waits for them.
pub fn time(clock: Clock, stream: &Stream, work: Work<'_>) -> Result<Duration> {
    const AFTER_ALL: vk::PipelineStageFlags2 = vk::PipelineStageFlags2::ALL_COMMANDS;
    let device = &stream.context().device;
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(QUERIES);
    // SAFETY: the structure is complete.
    let queries =
        unsafe { device.create_query_pool(&info, None) }.map_err(failed("vkCreateQueryPool"))?;
    stream.hold();
    let timer = Timer { stream, queries };

    // SAFETY: the batch is recording, and the timer keeps the pool until it has run.
    stream.record([], |device, commands| unsafe {
        device.cmd_reset_query_pool(commands, timer.queries, START, QUERIES);
        // Without this, the work could start beside earlier work, and so before the timestamp.
        barrier(device, commands);
        device.cmd_write_timestamp2(commands, AFTER_ALL, timer.queries, START);
    })?;
    work()?;
    // SAFETY: as above.
    stream.record([], |device, commands| unsafe {
        device.cmd_write_timestamp2(commands, AFTER_ALL, timer.queries, END);
    })?;
    stream.finish()?;

    let mut stamps = [0u64; QUERIES as usize];
    // SAFETY: both queries have been written.
    unsafe {
        device.get_query_pool_results(timer.queries, 0, &mut stamps, vk::QueryResultFlags::TYPE_64)
    }
    .map_err(failed("vkGetQueryPoolResults"))?;
    Ok(clock.between(stamps[START as usize], stamps[END as usize]))
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.stream.resume();
        if self.stream.finish().is_err() {
            self.stream.drain();
        }
        // SAFETY: the queue has done with every command that names the pool, or will never be given
        // it.
        unsafe {
            self.stream
                .context()
                .device
                .destroy_query_pool(self.queries, None)
        }
    }
}
