//! The stream's batches, from the one that is open to those that have finished.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk;

use crate::vulkan::buffer::Buffer;
use crate::vulkan::failed;
use crate::vulkan::pipeline::Pipeline;
use crate::vulkan::replay::Commands;
use crate::{Error, Result};

/// All that the stream's lock guards.
#[derive(Default)]
pub struct State {
    /// The batch that is recording.
    pub open: Option<Batch>,
    /// Numbered from `completed + 1`.
    pub in_flight: VecDeque<Batch>,
    /// The number of the last batch that has been seen to end.
    pub(super) completed: u64,
    /// When the last batch was submitted, unless someone has waited for it since.
    pub(super) submitted_at: Option<Instant>,
    /// The command buffers of finished batches, for new ones to use.
    pub(super) spare: Vec<vk::CommandBuffer>,
    /// How many barriers have been put between conflicting commands.
    pub barriers: u64,
    /// Buffers that only unfinished batches still need.
    pub released: Vec<Buffer>,
    /// Measurements in progress.
    pub(super) timers: usize,
    /// The first failure, which everything after it returns.
    pub(super) failure: Option<Error>,
    /// Whether the feeder should end.
    pub(super) closing: bool,
    /// What the next submission returns, in place of reaching the driver.
    #[cfg(test)]
    pub injected: Option<vk::Result>,
}

/// One command buffer, and what it keeps alive until it has run.
pub struct Batch {
    pub commands: vk::CommandBuffer,
    /// The number of its commands.
    pub len: usize,
    pub pipelines: Vec<Arc<Pipeline>>,
    /// The pipeline that is bound at its end, or null.
    pub bound: vk::Pipeline,
    pub replays: Vec<Arc<Commands>>,
    /// Whether the feeder has been left to submit it.
    pub watched: bool,
}

impl State {
    /// The number of the last batch that has been submitted.
    pub fn submitted(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// The stretch between two barriers that the next command falls in, counted from 1.
    pub fn epoch(&self) -> u64 {
        self.barriers + 1
    }

    /// The names of the kernels in flight, sorted and each once.
    fn running_kernels(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for batch in &self.in_flight {
            let replayed = batch.replays.iter().flat_map(|replay| &replay.pipelines);
            names.extend(
                batch
                    .pipelines
                    .iter()
                    .chain(replayed)
                    .map(|pipeline| pipeline.name),
            );
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Makes a failed call final.
    pub fn check<T>(&mut self, call: &'static str, result: VkResult<T>) -> Result<T> {
        result.map_err(|code| {
            let mut error = failed(call)(code);
            if let Error::DeviceLost { kernels } = &mut error {
                *kernels = self.running_kernels();
            }
            self.failure.get_or_insert(error).clone()
        })
    }
}
