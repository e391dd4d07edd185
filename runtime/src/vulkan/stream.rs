//! The work of one channel: commands in order, with barriers where they conflict, gathered into batches.
//!
//! A submission costs far more than a command, so commands go into an *open* batch, and [`pacing`]
//! and [`watchdog`] decide when that is submitted. Batches are numbered from 1, and each sets a
//! timeline semaphore to its number as it ends. A buffer's history names the last batch that uses
//! it, so a buffer that is dropped earlier is kept until then.
//!
//! The first failure is final: work has been lost, so everything after it returns the same error
//! and waits for nothing.

mod crossing;
mod pacing;
mod stamps;
mod state;
mod waiting;
mod watchdog;

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use ash::vk;

pub use self::crossing::Roster;
#[cfg(test)]
pub use self::pacing::MOST_BATCHES;
pub use self::stamps::Measurement;
use self::state::Batch;
pub use self::state::State;
pub use self::watchdog::LONGEST_BATCH;
use super::barrier::{self, Kinds};
use super::buffer::{Buffer, Residence};
use super::context::Context;
use super::durations::{self, Nanoseconds, Size};
use super::failed;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::queues::Queue;
use super::replay::Commands;
use crate::backend::{Access, Channel};
use crate::timing::Clock;
use crate::{Result, lock};

/// A buffer that a command uses, and how.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub memory: &'a Memory,
    pub access: Access,
}

pub struct Stream {
    /// Also guards the pool, which Vulkan leaves to the caller to synchronise.
    state: Mutex<State>,
    /// Wakes [`Stream::feed`].
    wake: Condvar,
    channel: Channel,
    /// What its commands may be.
    kinds: Kinds,
    /// `None` if the queue has no timestamps.
    pub clock: Option<Clock>,
    pool: vk::CommandPool,
    timeline: vk::Semaphore,
    context: Arc<Context>,
}

impl Stream {
    /// The context must have queues. `clock` is that of those which run kernels.
    pub fn new(context: Arc<Context>, channel: Channel, clock: Option<Clock>) -> Result<Self> {
        let (kinds, clock) = match channel {
            Channel::Main | Channel::Side(_) => (barrier::ANY, clock),
            Channel::Upload | Channel::Download => (barrier::COPIES, None),
        };
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(context.queues.of(channel).family);
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let timeline = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the device has that family, and `drop` destroys whatever was made.
        unsafe {
            let mut stream = Self {
                state: Mutex::new(State::new(context.memory_bytes)),
                wake: Condvar::new(),
                channel,
                kinds,
                clock,
                pool: vk::CommandPool::null(),
                timeline: vk::Semaphore::null(),
                context,
            };
            let device = &stream.context.device;
            stream.pool = device
                .create_command_pool(&pool, None)
                .map_err(failed("vkCreateCommandPool"))?;
            stream.timeline = device
                .create_semaphore(&timeline, None)
                .map_err(failed("vkCreateSemaphore"))?;
            Ok(stream)
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn queue(&self) -> &Queue {
        self.context.queues.of(self.channel)
    }

    /// The state, unless the stream has failed.
    pub fn state(&self) -> Result<MutexGuard<'_, State>> {
        let state = lock(&self.state);
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(state),
        }
    }

    /// Adds a command that uses the given buffers.
    ///
    /// Nothing is submitted: follow with [`pace`](Self::pace) or [`finish`](Self::finish).
    pub fn record<'a>(
        &self,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        command: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<()> {
        self.transfer(0, uses, command)
    }

    /// Like [`record`](Self::record), for a command that copies or fills so many bytes.
    pub fn transfer<'a>(
        &self,
        bytes: usize,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        command: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<()> {
        let uses = uses.into_iter();
        let mut state = self.state_for(uses.clone())?;
        let estimate = durations::of_transfer(bytes);
        if state.would_overrun(estimate) {
            self.cut(&mut state)?;
        }
        let batch = self.add(&mut state, uses, 1, estimate)?;
        command(&self.context.device, batch.commands);
        Ok(())
    }

    /// Like [`record`](Self::record) and then [`pace`](Self::pace), with `pipeline` bound for the
    /// command.
    pub fn dispatch<'a>(
        &self,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        pipeline: &Arc<Pipeline>,
        size: Size,
        command: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let uses = uses.into_iter();
        let mut state = self.state_for(uses.clone())?;
        let estimate = pipeline.durations.estimate(size);
        let is_probe = state.would_overrun(estimate);
        if is_probe {
            self.cut(&mut state)?;
            self.open_stamped(&mut state)?;
        }
        let batch = self.add(&mut state, uses, 1, estimate)?;
        if pipeline.raw != batch.bound {
            // SAFETY: the batch is recording, and holds the pipeline from here on.
            unsafe { pipeline.bind(batch.commands) };
            batch.bound = pipeline.raw;
            batch.pipelines.push(pipeline.clone());
        }
        command(batch.commands);
        if !is_probe {
            return self.pace_locked(state);
        }
        batch.probe = Some(size);
        // An earlier probe may have ended, so that the next launch need not be one.
        self.retire(&mut state)?;
        self.submit(&mut state)?;
        self.throttle(state)
    }

    /// Like [`dispatch`](Self::dispatch), for a part of a recording.
    pub fn execute<'a>(
        &self,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        replay: &Arc<Commands>,
    ) -> Result<()> {
        let mut state = self.state_for(uses.clone())?;
        if state.would_overrun(replay.estimate) {
            self.cut(&mut state)?;
        }
        let batch = self.add(&mut state, uses, replay.len, replay.estimate)?;
        let device = &self.context.device;
        // SAFETY: the batch is recording, and holds the commands from here on. They allow
        // simultaneous use.
        unsafe { device.cmd_execute_commands(batch.commands, &[replay.raw]) };
        let is_held = |last| Arc::ptr_eq(last, replay);
        if !batch.replays.last().is_some_and(is_held) {
            batch.replays.push(replay.clone());
        }
        // A secondary command buffer leaves the binding undefined.
        batch.bound = vk::Pipeline::null();
        self.pace_locked(state)
    }

    /// Counts some commands into the open batch, after a barrier if they need one, and returns the
    /// batch for them to be recorded.
    fn add<'a, 's>(
        &self,
        state: &'s mut State,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        len: usize,
        estimate: Nanoseconds,
    ) -> Result<&'s mut Batch> {
        if state.open.is_none() {
            self.begin(state)?;
        }
        let history = |used: Use<'a>| used.memory.history_on(self.channel);
        let conflicts = |used| history(used).conflicts(state.epoch(), used.access);
        let waits = uses.clone().any(conflicts);
        state.barriers += u64::from(waits);
        let number = state.submitted() + 1;
        for used in uses {
            history(used).note(state.epoch(), used.access, number);
        }
        let batch = state.open.as_mut().expect("it has just been opened");
        if waits {
            // SAFETY: the batch is recording, under the lock.
            unsafe { self.kinds.barrier(&self.context.device, batch.commands) };
        }
        batch.len += len;
        batch.estimate += estimate;
        Ok(batch)
    }

    /// Takes over a buffer that has been dropped, to reuse it or to destroy it once no batch needs
    /// it.
    pub fn release(&self, buffer: Buffer) {
        lock(&self.state).release(buffer);
    }

    /// Waits until the released buffers of one residence take up no more than `backlog` bytes.
    pub fn reclaim(&self, residence: Residence, backlog: u64) -> Result<()> {
        if self.state()?.has_orphans() {
            self.context.streams.others().try_for_each(|it| it.poll())?;
            if self.state()?.sweep_orphans() > backlog {
                self.finish_others()?;
            }
        }
        loop {
            let state = self.state()?;
            if state.released_bytes[residence as usize] <= backlog {
                return Ok(());
            }
            self.wait_for_oldest(state)?;
        }
    }

    /// Frees the memory that is kept for reuse, without waiting for any that is still in use.
    pub fn trim(&self) {
        lock(&self.state).trim();
        lock(&self.context.allocator).trim();
    }

    /// Frees the memory of every buffer that has been dropped, and waits for that.
    pub fn free_all_unused(&self) -> Result<()> {
        self.finish_others()?;
        self.finish()?;
        self.trim();
        Ok(())
    }

    /// On the main stream, waits for all the others, and takes back the buffers that they held.
    pub fn finish_others(&self) -> Result<()> {
        for other in self.context.streams.others() {
            other.finish()?;
            self.state()?.sweep_orphans();
        }
        Ok(())
    }

    /// Opens a batch.
    fn begin(&self, state: &mut State) -> Result<()> {
        let device = &self.context.device;
        let allocate = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let mut batch = state.spare.pop().unwrap_or_default();
        if batch.commands == vk::CommandBuffer::null() {
            // SAFETY: the lock is held.
            let made = unsafe { device.allocate_command_buffers(&allocate) };
            batch.commands = state.check("vkAllocateCommandBuffers", made)?[0];
        }
        // SAFETY: the lock is held, and a spare command buffer has finished running.
        let begun = unsafe { device.begin_command_buffer(batch.commands, &begin) };
        state.open = Some(batch);
        state.check("vkBeginCommandBuffer", begun)?;
        if state.is_timing() {
            self.open_stamped(state)?;
        }
        Ok(())
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        let Some(mut batch) = state.open.take() else {
            return Ok(());
        };
        let device = &self.context.device;
        let commands = batch.commands;
        if batch.is_stamped {
            self.stamp_end(&batch);
            batch.ticks.clone_from(&state.measuring);
        }
        state.submitted_at = Some(Instant::now());
        batch.submitted_at = state.submitted_at;
        state.in_flight.push_back(batch);
        #[cfg(test)]
        if let Some(code) = state.injected {
            return state.check("vkQueueSubmit2", Err(code));
        }
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
        let signal = vk::SemaphoreSubmitInfo::default()
            .semaphore(self.timeline)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS);
        let signals = [signal.value(state.submitted())];
        let waits = self.context.streams.waits(std::mem::take(&mut state.waits));
        let submit = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&waits)
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        // SAFETY: the lock is held, and whatever the commands use lives until the semaphore reaches
        // their number.
        unsafe {
            self.kinds.host_barrier(device, commands);
            state.check("vkEndCommandBuffer", device.end_command_buffer(commands))?;
            state.check(
                "vkQueueSubmit2",
                device.queue_submit2(*lock(&self.queue().raw), &[submit], vk::Fence::null()),
            )
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.drain();
        let device = &self.context.device;
        let state = lock(&self.state);
        let batches = state
            .spare
            .iter()
            .chain(&state.in_flight)
            .chain(&state.open);
        // SAFETY: the queue has done with them. Null handles are ignored.
        unsafe {
            for batch in batches {
                device.destroy_query_pool(batch.queries, None);
            }
            device.destroy_command_pool(self.pool, None);
            device.destroy_semaphore(self.timeline, None);
        }
    }
}
