//! The order between the streams of one device, each of which serves a [`Channel`].
//!
//! A buffer has a history for each channel. Before a command is added, those of the other channels
//! name the batches that it must follow. Those batches are submitted, and this stream's next one
//! waits for their semaphores. So a wait is always for work that is already in a queue, and streams
//! cannot deadlock, even where they share one.
//!
//! No thread holds the locks of two streams. Nothing can come between looking at the histories and
//! adding the command, because the commands that conflict are ordered by a borrow or by the ledger.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, MutexGuard, OnceLock, Weak};

use ash::vk;

use super::{State, Stream, Use};
use crate::Result;
use crate::backend::Channel;
use crate::vulkan::buffer::Buffer;

/// A batch of each channel by its index, or zero for none.
pub type Batches = [u64; Channel::COUNT];

/// What the streams of a device know of each other, by their channels' indices.
#[derive(Default)]
pub struct Roster {
    streams: [OnceLock<Weak<Stream>>; Channel::COUNT],
    /// The last batch of each that has been seen to end.
    completed: [AtomicU64; Channel::COUNT],
    /// Whether there is any but the main one.
    has_others: AtomicBool,
}

impl Roster {
    pub fn enrol(&self, stream: &Arc<Stream>) {
        _ = self.streams[stream.channel.index()].set(Arc::downgrade(stream));
        if stream.channel != Channel::Main {
            self.has_others.store(true, Release);
        }
    }

    pub fn completed(&self, index: usize) -> u64 {
        self.completed[index].load(Acquire)
    }

    pub(super) fn note_completed(&self, channel: Channel, batch: u64) {
        self.completed[channel.index()].store(batch, Release);
    }

    fn get(&self, index: usize) -> Option<Arc<Stream>> {
        self.streams[index].get()?.upgrade()
    }

    /// Those that exist, apart from the main one.
    pub fn others(&self) -> impl Iterator<Item = Arc<Stream>> {
        (1..Channel::COUNT).filter_map(|index| self.get(index))
    }

    /// Waits until no stream uses a buffer.
    pub fn wait_for(&self, buffer: &Buffer) -> Result<()> {
        for (index, history) in buffer.histories().enumerate() {
            if let Some(stream) = self.get(index) {
                stream.finish_batch(history.batch())?;
            }
        }
        Ok(())
    }

    /// What a submission must say to follow some batches.
    pub(super) fn waits(&self, batches: Batches) -> Vec<vk::SemaphoreSubmitInfo<'static>> {
        let wait = |(index, batch)| {
            let info = vk::SemaphoreSubmitInfo::default()
                .semaphore(self.get(index)?.timeline)
                .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS);
            Some(info.value(batch))
        };
        let numbered = batches.into_iter().enumerate();
        let wanted = numbered.filter(|&(_, batch)| batch > 0);
        wanted.filter_map(wait).collect()
    }
}

impl Stream {
    /// The state, made ready for a command that has these uses.
    pub(super) fn state_for<'a>(
        &self,
        uses: impl Iterator<Item = Use<'a>>,
    ) -> Result<MutexGuard<'_, State>> {
        if !self.context.streams.has_others.load(Acquire) {
            return self.state();
        }
        let mut needed = Batches::default();
        for Use { memory, access } in uses {
            for (batch, history) in needed.iter_mut().zip(memory.histories()) {
                *batch = history.last_conflict(access).max(*batch);
            }
        }
        self.follow(needed)
    }

    /// Has all its later work wait for all that the others have been given.
    pub fn join_others(&self) -> Result<()> {
        let mut needed = Batches::default();
        for other in self.context.streams.others() {
            needed[other.channel.index()] = other.flush()?;
        }
        let mut state = self.follow(needed)?;
        if state.waits == Batches::default() {
            return Ok(());
        }
        // Only a batch can carry the waits.
        if state.open.is_none() {
            self.begin(&mut state)?;
        }
        self.submit(&mut state)
    }

    /// The state, with every command from now on ordered after some batches of the others.
    fn follow(&self, mut needed: Batches) -> Result<MutexGuard<'_, State>> {
        needed[self.channel.index()] = 0;
        let state = self.state()?;
        let followed = state.followed;
        let new = || (0..Channel::COUNT).filter(|&index| needed[index] > followed[index]);
        if new().next().is_none() {
            return Ok(state);
        }
        drop(state);
        for other in new().filter_map(|index| self.context.streams.get(index)) {
            let mut state = other.state()?;
            if needed[other.channel.index()] > state.submitted() {
                other.submit(&mut state)?;
            }
        }

        let mut state = self.state()?;
        // A wait holds up a whole batch, and what is in the open one need not wait.
        self.cut(&mut state)?;
        for index in new() {
            state.followed[index] = state.followed[index].max(needed[index]);
            state.waits[index] = state.followed[index];
        }
        Ok(state)
    }
}
