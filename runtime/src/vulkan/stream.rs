//! The queue: commands in order, with barriers where they conflict, gathered into batches.
//!
//! A submission costs far more than a command, so commands go into an *open* batch, and [`pacing`]
//! decides when that is submitted. Batches are numbered from 1, and each sets a timeline semaphore
//! to its number as it ends. A buffer's history names the last batch that uses it, so a buffer that
//! is dropped earlier is kept until then.
//!
//! The first failure is final: work has been lost, so everything after it returns the same error
//! and waits for nothing.

mod pacing;
mod state;

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use ash::vk;

#[cfg(test)]
pub use self::pacing::MOST_BATCHES;
use self::state::Batch;
pub use self::state::State;
use super::barrier::{barrier, host_barrier};
use super::buffer::{Buffer, Residence};
use super::context::Context;
use super::failed;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::replay::Commands;
use crate::backend::Access;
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
    pub family: u32,
    pool: vk::CommandPool,
    timeline: vk::Semaphore,
    context: Arc<Context>,
}

impl Stream {
    /// # Safety
    ///
    /// The device must have a queue in `family` that nothing else uses.
    pub unsafe fn new(context: Arc<Context>, family: u32) -> Result<Self> {
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let timeline = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the caller vouches for the queue, and `drop` destroys whatever was made.
        unsafe {
            let mut stream = Self {
                state: Mutex::default(),
                wake: Condvar::new(),
                family,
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
        self.add(&mut *self.state()?, uses, |device, batch| {
            command(device, batch.commands);
            batch.len += 1;
        })
    }

    /// Like [`record`](Self::record) and then [`pace`](Self::pace), with `pipeline` bound for the
    /// command.
    pub fn dispatch<'a>(
        &self,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        pipeline: &Arc<Pipeline>,
        command: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let mut state = self.state()?;
        self.add(&mut state, uses, |_, batch| {
            if pipeline.raw != batch.bound {
                // SAFETY: the batch is recording, and holds the pipeline from here on.
                unsafe { pipeline.bind(batch.commands) };
                batch.bound = pipeline.raw;
                batch.pipelines.push(pipeline.clone());
            }
            command(batch.commands);
            batch.len += 1;
        })?;
        self.pace_locked(state)
    }

    /// Like [`record`](Self::record), for a whole recording.
    pub fn execute<'a>(
        &self,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        replay: &Arc<Commands>,
    ) -> Result<()> {
        self.add(&mut *self.state()?, uses, |device, batch| {
            // SAFETY: the batch is recording, and holds the commands from here on. They allow
            // simultaneous use.
            unsafe { device.cmd_execute_commands(batch.commands, &[replay.raw]) };
            batch.replays.push(replay.clone());
            // A secondary command buffer leaves the binding undefined.
            batch.bound = vk::Pipeline::null();
            batch.len += replay.len;
        })
    }

    /// Gives `command` the open batch, after a barrier if one is needed.
    fn add<'a>(
        &self,
        state: &mut State,
        uses: impl IntoIterator<Item = Use<'a>, IntoIter: Clone>,
        command: impl FnOnce(&ash::Device, &mut Batch),
    ) -> Result<()> {
        let device = &self.context.device;
        let uses = uses.into_iter();
        let mut batch = match state.open.take() {
            Some(batch) => batch,
            None => self.begin(state)?,
        };
        let conflicts = |used: Use<'_>| used.memory.history.conflicts(state.epoch(), used.access);
        if uses.clone().any(conflicts) {
            // SAFETY: the batch is recording, under the lock.
            unsafe { barrier(device, batch.commands) };
            state.barriers += 1;
        }
        let number = state.submitted() + 1;
        for Use { memory, access } in uses {
            memory.history.note(state.epoch(), access, number);
        }
        command(device, &mut batch);
        state.open = Some(batch);
        Ok(())
    }

    /// Waits for everything that has been recorded. The host can then read what it wrote.
    pub fn finish(&self) -> Result<()> {
        let state = self.state()?;
        let last = state.submitted() + u64::from(state.open.is_some());
        self.wait(state, last)?;
        // A host that waits is not running ahead, so what it does next should start at once.
        lock(&self.state).submitted_at = None;
        Ok(())
    }

    /// Like [`finish`](Self::finish), for one batch and those before it.
    pub fn finish_batch(&self, batch: u64) -> Result<()> {
        self.wait(self.state()?, batch)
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
                .queue_wait_idle(*lock(&self.context.queue))
        };
    }

    /// Destroys a buffer as soon as no batch needs it.
    pub fn release(&self, buffer: Buffer) {
        let mut state = lock(&self.state);
        if buffer.history.batch() > state.completed {
            state.released.push(buffer);
        }
    }

    /// Waits until the released buffers of one residence take up no more than `backlog` bytes.
    pub fn reclaim(&self, residence: Residence, backlog: u64) -> Result<()> {
        loop {
            let state = self.state()?;
            let held = || {
                state
                    .released
                    .iter()
                    .filter(|buffer| buffer.residence == residence)
            };
            let over = held().map(|buffer| buffer.held_bytes()).sum::<u64>() > backlog;
            match held().map(|buffer| buffer.history.batch()).min() {
                Some(oldest) if over => self.wait(state, oldest)?,
                _ => return Ok(()),
            }
        }
    }

    fn begin(&self, state: &mut State) -> Result<Batch> {
        let device = &self.context.device;
        let allocate = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let begin = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the lock is held, and a spare command buffer has finished running.
        unsafe {
            let commands = match state.spare.pop() {
                Some(commands) => commands,
                None => state.check(
                    "vkAllocateCommandBuffers",
                    device.allocate_command_buffers(&allocate),
                )?[0],
            };
            state.check(
                "vkBeginCommandBuffer",
                device.begin_command_buffer(commands, &begin),
            )?;
            Ok(Batch {
                commands,
                len: 0,
                pipelines: Vec::new(),
                bound: vk::Pipeline::null(),
                replays: Vec::new(),
                watched: false,
            })
        }
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        let Some(batch) = state.open.take() else {
            return Ok(());
        };
        let device = &self.context.device;
        let commands = batch.commands;
        state.in_flight.push_back(batch);
        state.submitted_at = Some(Instant::now());
        #[cfg(test)]
        if let Some(code) = state.injected {
            return state.check("vkQueueSubmit2", Err(code));
        }
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
        let signal = vk::SemaphoreSubmitInfo::default()
            .semaphore(self.timeline)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS);
        let signals = [signal.value(state.submitted())];
        let submit = vk::SubmitInfo2::default()
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        // SAFETY: the lock is held, and whatever the commands use lives until the semaphore reaches
        // their number.
        unsafe {
            host_barrier(device, commands);
            state.check("vkEndCommandBuffer", device.end_command_buffer(commands))?;
            state.check(
                "vkQueueSubmit2",
                device.queue_submit2(*lock(&self.context.queue), &[submit], vk::Fence::null()),
            )
        }
    }

    /// Waits for a batch, which may be the open one, and lets other threads at the stream
    /// meanwhile.
    fn wait(&self, mut state: MutexGuard<'_, State>, batch: u64) -> Result<()> {
        if batch <= state.completed {
            return Ok(());
        }
        if batch > state.submitted() {
            self.submit(&mut state)?;
        }
        drop(state);
        let semaphores = [self.timeline];
        let values = [batch];
        let info = vk::SemaphoreWaitInfo::default()
            .semaphores(&semaphores)
            .values(&values);
        // SAFETY: the semaphore is alive. The batch has been submitted, so it ends or the device is
        // lost.
        let waited = unsafe { self.context.device.wait_semaphores(&info, u64::MAX) };
        let mut state = self.state()?;
        state.check("vkWaitSemaphores", waited)?;
        self.retire(&mut state)
    }

    /// Frees what the finished batches held.
    fn retire(&self, state: &mut State) -> Result<()> {
        if state.in_flight.is_empty() {
            return Ok(());
        }
        // SAFETY: the semaphore is alive.
        let reached = unsafe {
            self.context
                .device
                .get_semaphore_counter_value(self.timeline)
        };
        // Some drivers release the waiters of a lost device by setting its semaphores to the
        // largest value.
        let reached = reached.and_then(|n| {
            if n > state.submitted() {
                Err(vk::Result::ERROR_DEVICE_LOST)
            } else {
                Ok(n)
            }
        });
        let reached = state.check("vkGetSemaphoreCounterValue", reached)?;
        let finished = state
            .in_flight
            .drain(..(reached - state.completed) as usize);
        state.spare.extend(finished.map(|batch| batch.commands));
        state.completed = reached;
        state
            .released
            .retain(|buffer| buffer.history.batch() > reached);
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.drain();
        let device = &self.context.device;
        // SAFETY: the queue has done with them.
        unsafe {
            device.destroy_command_pool(self.pool, None);
            device.destroy_semaphore(self.timeline, None);
        }
    }
}
