//! The queue: commands in order, with barriers where they conflict, gathered into batches.
//!
//! A submission costs far more than a command. So a batch is submitted at once only while the
//! device is short of work and the last submission is [`GATHER`] old. Otherwise it stays open until
//! it is large, until someone waits, or until [`Stream::feed`] sees both of those hold. Batches are
//! numbered from 1, and each sets a timeline semaphore to its number as it ends.
//!
//! The first failure is final: work has been lost, so everything after it returns the same error
//! and waits for nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stage};

use super::buffer::{Buffer, Place};
use super::context::Context;
use super::failed;
use super::memory::Memory;
use super::pipeline::Pipeline;
use super::replay::Commands;
use crate::{Error, Result, lock};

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

const STAGES: Stage =
    Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::ALL_TRANSFER.as_raw());
const WRITES: Access =
    Access::from_raw(Access::SHADER_WRITE.as_raw() | Access::TRANSFER_WRITE.as_raw());
const READS: Access =
    Access::from_raw(Access::SHADER_READ.as_raw() | Access::TRANSFER_READ.as_raw());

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

#[derive(Default)]
pub struct State {
    pub open: Option<Batch>,
    /// Numbered from `completed + 1`.
    pub in_flight: VecDeque<Batch>,
    completed: u64,
    /// When the last batch was submitted, unless someone has waited for it since.
    submitted_at: Option<Instant>,
    spare: Vec<vk::CommandBuffer>,
    pub barriers: u64,
    /// Buffers that only unfinished batches still need.
    pub released: Vec<Buffer>,
    /// Measurements in progress.
    timers: usize,
    failure: Option<Error>,
    closing: bool,
    /// What the next submission returns, in place of reaching the driver.
    #[cfg(test)]
    pub injected: Option<vk::Result>,
}

pub struct Batch {
    commands: vk::CommandBuffer,
    len: usize,
    pipelines: Vec<Arc<Pipeline>>,
    bound: vk::Pipeline,
    replays: Vec<Arc<Commands>>,
    /// Whether [`Stream::feed`] has been told of it.
    watched: bool,
}

impl State {
    pub fn submitted(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// How much longer the open batch should gather commands.
    fn pause(&self) -> Duration {
        self.submitted_at
            .map_or(Duration::ZERO, |at| GATHER.saturating_sub(at.elapsed()))
    }

    /// Makes a failed call final.
    fn check<T>(&mut self, call: &'static str, result: VkResult<T>) -> Result<T> {
        result.map_err(|code| {
            let mut error = failed(call)(code);
            if let Error::DeviceLost { kernels } = &mut error {
                for batch in &self.in_flight {
                    let replayed = batch.replays.iter().flat_map(|replay| &replay.pipelines);
                    kernels.extend(
                        batch
                            .pipelines
                            .iter()
                            .chain(replayed)
                            .map(|pipeline| pipeline.name),
                    );
                }
                kernels.sort_unstable();
                kernels.dedup();
            }
            self.failure.get_or_insert(error).clone()
        })
    }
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
        state.failure.clone().map_or(Ok(state), Err)
    }

    /// Adds a command that uses the given buffers, and writes those paired with `true`.
    ///
    /// Nothing is submitted: follow with [`pace`](Self::pace) or [`finish`](Self::finish).
    pub fn record<'a>(
        &self,
        uses: impl IntoIterator<Item = (&'a Memory, bool), IntoIter: Clone>,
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
        uses: impl IntoIterator<Item = (&'a Memory, bool), IntoIter: Clone>,
        pipeline: &Arc<Pipeline>,
        command: impl FnOnce(vk::CommandBuffer),
    ) -> Result<()> {
        let mut state = self.state()?;
        self.add(&mut state, uses, |device, batch| {
            if pipeline.raw != batch.bound {
                // SAFETY: the batch is recording, and holds the pipeline from here on.
                unsafe {
                    device.cmd_bind_pipeline(
                        batch.commands,
                        vk::PipelineBindPoint::COMPUTE,
                        pipeline.raw,
                    )
                };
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
        uses: impl Iterator<Item = (&'a Memory, bool)> + Clone,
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
        uses: impl IntoIterator<Item = (&'a Memory, bool), IntoIter: Clone>,
        command: impl FnOnce(&ash::Device, &mut Batch),
    ) -> Result<()> {
        let device = &self.context.device;
        let uses = uses.into_iter();
        let mut batch = match state.open.take() {
            Some(batch) => batch,
            None => self.begin(state)?,
        };
        if uses
            .clone()
            .any(|(memory, writes)| memory.history.conflicts(state.barriers + 1, writes))
        {
            // SAFETY: the batch is recording, under the lock.
            unsafe { barrier(device, batch.commands) };
            state.barriers += 1;
        }
        uses.for_each(|(memory, writes)| {
            memory
                .history
                .note(state.barriers + 1, writes, state.submitted() + 1)
        });
        command(device, &mut batch);
        state.open = Some(batch);
        Ok(())
    }

    /// Sees to it that what has been recorded starts in time, and holds back a host that is far
    /// ahead.
    pub fn pace(&self) -> Result<()> {
        self.pace_locked(self.state()?)
    }

    fn pace_locked(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        let timing = state.timers > 0;
        let Some(batch) = &mut state.open else {
            return Ok(());
        };
        let large = batch.len
            >= if timing {
                LARGE_TIMED_BATCH
            } else {
                LARGE_BATCH
            };
        if !large && (timing || std::mem::replace(&mut batch.watched, true)) {
            return Ok(());
        }
        let is_early = !large && !state.pause().is_zero();
        if !is_early {
            self.retire(&mut state)?;
        }
        if is_early || !large && state.in_flight.len() >= ENOUGH_BATCHES {
            self.wake.notify_one();
            return Ok(());
        }
        self.submit(&mut state)?;
        if state.in_flight.len() < MOST_BATCHES {
            return Ok(());
        }
        let oldest = state.completed + 1;
        self.wait(state, oldest)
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

    /// Waits until the released buffers of one place take up no more than `backlog` bytes.
    pub fn reclaim(&self, place: Place, backlog: u64) -> Result<()> {
        loop {
            let state = self.state()?;
            let held = || state.released.iter().filter(|buffer| buffer.place == place);
            let over = held().map(|buffer| buffer.held_bytes()).sum::<u64>() > backlog;
            match held().map(|buffer| buffer.history.batch()).min() {
                Some(oldest) if over => self.wait(state, oldest)?,
                _ => return Ok(()),
            }
        }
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
        loop {
            let idle = |state: &mut State| {
                !state.closing
                    && (state.timers > 0 || state.open.as_ref().is_none_or(|batch| !batch.watched))
            };
            let mut state = self
                .wake
                .wait_while(self.state()?, idle)
                .unwrap_or_else(PoisonError::into_inner);
            if state.closing || state.failure.is_some() {
                return Ok(());
            }
            let pause = state.pause();
            if !pause.is_zero() {
                drop(self.wake.wait_timeout(state, pause));
            } else if state.in_flight.len() < ENOUGH_BATCHES {
                self.submit(&mut state)?;
            } else {
                let oldest = state.completed + 1;
                self.wait(state, oldest)?;
            }
        }
    }

    /// Ends [`feed`](Self::feed).
    pub fn close(&self) {
        lock(&self.state).closing = true;
        self.wake.notify_one();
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
            .stage_mask(Stage::ALL_COMMANDS);
        let signals = [signal.value(state.submitted())];
        let submit = vk::SubmitInfo2::default()
            .command_buffer_infos(&buffers)
            .signal_semaphore_infos(&signals);
        // SAFETY: the lock is held, and whatever the commands use lives until the semaphore reaches
        // their number.
        unsafe {
            order(device, commands, Stage::HOST, Access::HOST_READ);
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
        } else if batch > state.submitted() {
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

/// Orders every later command after every earlier one, in this batch and across batches.
///
/// # Safety
///
/// `commands` must be recording, on this thread alone.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    // SAFETY: passed on to the caller.
    unsafe { order(device, commands, STAGES, READS | WRITES) }
}

/// Like [`barrier`], for the later accesses of the given stages only.
pub unsafe fn order(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    stages: Stage,
    access: Access,
) {
    let earlier = vk::MemoryBarrier2::default()
        .src_stage_mask(STAGES)
        .src_access_mask(WRITES);
    let barriers = [earlier.dst_stage_mask(stages).dst_access_mask(access)];
    // SAFETY: the caller vouches for the command buffer.
    unsafe {
        device.cmd_pipeline_barrier2(
            commands,
            &vk::DependencyInfo::default().memory_barriers(&barriers),
        )
    }
}
