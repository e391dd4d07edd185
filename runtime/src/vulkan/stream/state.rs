//! The stream's batches, from the one that is open to those that have finished.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;

use super::crossing::Batches;
use crate::reserve::Reserve;
use crate::vulkan::buffer::{Buffer, Residence};
use crate::vulkan::durations::{Nanoseconds, Size};
use crate::vulkan::failed;
use crate::vulkan::pipeline::Pipeline;
use crate::vulkan::replay::Commands;
use crate::{Error, Result};

/// All that the stream's lock guards.
pub struct State {
    /// The batch that is recording.
    pub open: Option<Batch>,
    /// Numbered from `completed + 1`.
    pub in_flight: VecDeque<Batch>,
    /// The number of the last batch that has been seen to end.
    pub(super) completed: u64,
    /// When the last batch was submitted, unless someone has waited for it since.
    pub(super) submitted_at: Option<Instant>,
    /// Finished batches, emptied for new ones to use.
    pub(super) spare: Vec<Batch>,
    /// How many barriers have been put between conflicting commands.
    pub barriers: u64,
    /// The memory of all the batches' [released](Batch::released) buffers, by their residence.
    pub released_bytes: [u64; Residence::COUNT],
    /// Dropped buffers that wait for a new owner, by their residence. Those of the device may still
    /// be in use, and their histories order the new owner's commands. Those of the host are not.
    reserves: [Reserve<Buffer>; Residence::COUNT],
    /// Dropped buffers that other streams still use, oldest first. Only the main one has any.
    orphans: VecDeque<Buffer>,
    orphan_bytes: u64,
    /// The batches of other streams that all its later commands come after.
    pub followed: Batches,
    /// Those of them that no submission has waited for yet.
    pub(super) waits: Batches,
    /// Measurements in progress.
    pub(super) timers: Vec<Timer>,
    /// Where the stamps of the batches that are submitted now should go, for the timeline.
    pub(super) measuring: Option<Arc<Ticks>>,
    /// The first failure, which everything after it returns.
    pub(super) failure: Option<Error>,
    /// Whether the feeder should end.
    pub(super) closing: bool,
    /// What the next submission returns, in place of reaching the driver.
    #[cfg(test)]
    pub injected: Option<vk::Result>,
}

/// One command buffer, and what it keeps alive until it has run.
#[derive(Default)]
pub struct Batch {
    pub commands: vk::CommandBuffer,
    /// The number of its commands.
    pub len: usize,
    /// How long they should take.
    pub estimate: Nanoseconds,
    pub pipelines: Vec<Arc<Pipeline>>,
    /// The pipeline that is bound at its end, or null.
    pub bound: vk::Pipeline,
    pub replays: Vec<Arc<Commands>>,
    /// Whether the feeder has been left to submit it.
    pub watched: bool,
    /// The buffers that have been dropped, and that it is the last to use.
    pub released: Vec<Buffer>,
    /// Its two timestamps. Null until it first needs them.
    pub queries: vk::QueryPool,
    pub is_stamped: bool,
    /// The timeline's measurement that it is a part of.
    pub ticks: Option<Arc<Ticks>>,
    /// The size of its one launch, if that is being measured.
    pub probe: Option<Size>,
    /// When it was submitted.
    pub submitted_at: Option<Instant>,
}

/// From the first stamp of some batches to the last, as far as they have finished.
pub type Ticks = Mutex<Option<Range<u64>>>;

/// A call of `Device::time` that is in progress.
pub(super) struct Timer {
    pub first_batch: u64,
    /// The time of the batches from that one on that have finished.
    pub total: Duration,
}

impl Batch {
    /// The pipelines of its launches and of its recordings.
    pub fn all_pipelines(&self) -> impl Iterator<Item = &Arc<Pipeline>> {
        let replayed = self.replays.iter().flat_map(|replay| &replay.pipelines);
        self.pipelines.iter().chain(replayed)
    }

    /// Lets go of all that it holds, and keeps what a later batch can use.
    fn clear(&mut self) {
        self.len = 0;
        self.estimate = 0;
        self.pipelines.clear();
        self.bound = vk::Pipeline::null();
        self.replays.clear();
        self.watched = false;
        self.is_stamped = false;
        self.ticks = None;
        self.probe = None;
        self.submitted_at = None;
    }
}

impl State {
    /// `memory_bytes` is the size of the device's memory.
    pub(super) fn new(memory_bytes: u64) -> Self {
        Self {
            open: None,
            in_flight: VecDeque::new(),
            completed: 0,
            submitted_at: None,
            spare: Vec::new(),
            barriers: 0,
            released_bytes: [0; Residence::COUNT],
            reserves: [Reserve::of_device(memory_bytes), Reserve::of_host()],
            orphans: VecDeque::new(),
            orphan_bytes: 0,
            followed: Batches::default(),
            waits: Batches::default(),
            timers: Vec::new(),
            measuring: None,
            failure: None,
            closing: false,
            #[cfg(test)]
            injected: None,
        }
    }

    /// The number of the last batch that has been submitted.
    pub fn submitted(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// The number of the last batch, submitted or open.
    pub fn last_batch(&self) -> u64 {
        self.submitted() + u64::from(self.open.is_some())
    }

    /// Whether every batch is stamped, and is held back until it is large or is waited for.
    pub fn is_timing(&self) -> bool {
        !self.timers.is_empty() || self.measuring.is_some()
    }

    /// The stretch between two barriers that the next command falls in, counted from 1.
    pub fn epoch(&self) -> u64 {
        self.barriers + 1
    }

    /// A dropped buffer that can serve as a new one.
    pub fn reuse(&mut self, bytes: usize, residence: Residence) -> Option<Buffer> {
        // One that is still in use would tie its next stream to its last.
        let is_ready = |buffer: &Buffer| {
            let is_idle_here = buffer.history.batch() <= self.completed;
            !buffer.is_shared() || (is_idle_here && buffer.is_idle_elsewhere())
        };
        self.reserves[residence as usize].take(bytes, is_ready)
    }

    /// Takes over a buffer that has been dropped.
    pub(super) fn release(&mut self, buffer: Buffer) {
        let is_idle = buffer.history.batch() <= self.completed && buffer.is_idle_elsewhere();
        if !buffer.is_reusable() || (buffer.residence == Residence::Host && !is_idle) {
            return self.discard(buffer);
        }
        let bytes = buffer.size as usize;
        for evicted in self.reserves[buffer.residence as usize].put(buffer, bytes) {
            self.discard(evicted);
        }
    }

    pub(super) fn has_orphans(&self) -> bool {
        !self.orphans.is_empty()
    }

    /// Lets go of the oldest orphans that the other streams have done with, and gives the memory of
    /// the rest.
    pub fn sweep_orphans(&mut self) -> u64 {
        while let Some(buffer) = self.orphans.pop_front_if(|it| it.is_idle_elsewhere()) {
            self.orphan_bytes -= buffer.held_bytes();
            match buffer.residence {
                Residence::Host => self.release(buffer),
                Residence::Device => self.discard(buffer),
            }
        }
        self.orphan_bytes
    }

    /// Empties the reserves.
    pub(super) fn trim(&mut self) {
        let all = self.reserves.each_mut().map(Reserve::clear);
        for buffer in all.into_iter().flatten() {
            self.discard(buffer);
        }
    }

    /// Keeps a buffer until the last batch that uses it has finished, or else drops it.
    fn discard(&mut self, buffer: Buffer) {
        if !buffer.is_idle_elsewhere() {
            self.orphan_bytes += buffer.held_bytes();
            return self.orphans.push_back(buffer);
        }
        let Some(position) = buffer.history.batch().checked_sub(self.completed + 1) else {
            return;
        };
        self.released_bytes[buffer.residence as usize] += buffer.held_bytes();
        let last_user = self
            .in_flight
            .get_mut(position as usize)
            .or(self.open.as_mut());
        let last_user = last_user.expect("a batch is open until it is in flight");
        last_user.released.push(buffer);
    }

    /// Frees what a finished batch held.
    pub(super) fn recycle(&mut self, mut batch: Batch) {
        for buffer in batch.released.drain(..) {
            self.released_bytes[buffer.residence as usize] -= buffer.held_bytes();
            if buffer.residence == Residence::Host {
                self.release(buffer);
            }
        }
        batch.clear();
        self.spare.push(batch);
    }

    /// The names of the kernels in flight, sorted and each once.
    fn running_kernels(&self) -> Vec<&'static str> {
        let pipelines = self.in_flight.iter().flat_map(Batch::all_pipelines);
        let mut names: Vec<_> = pipelines.map(|pipeline| pipeline.name).collect();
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
