//! The immediate command list: commands start as they are appended, with barriers where they
//! conflict.
//!
//! Commands are counted off in batches, each ended by a barrier that signals an event. A batch
//! holds what its commands use until then, since Level Zero frees at once whatever it is told to.
//!
//! The first failure is final: work has been lost, so everything after it returns the same error
//! and waits for nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use super::api::*;
use super::bindings::Status;
use super::context::{Context, destroyed};
use super::event::Event;
use super::kernel::Kernel;
use super::list::List;
use super::memory::Reserves;
use crate::backend::Access;
use crate::history::History;
use crate::{Error, Result, lock};

/// With this many in flight, the host waits.
pub const MOST_BATCHES: usize = 16;
/// The commands in a batch that nobody has waited for.
const LARGE_BATCH: usize = 256;

/// Something on the device that commands read or write.
pub trait Resource: Send + Sync {
    fn history(&self) -> &History;
}

/// A resource that a command uses, and how.
pub struct Use {
    pub resource: Arc<dyn Resource>,
    pub access: Access,
}

pub struct Stream {
    /// Also guards the list and the arguments of kernels, which Level Zero leaves to the caller to
    /// synchronise.
    state: Mutex<State>,
    list: ze_command_list_handle_t,
    pub reserves: Arc<Reserves>,
    context: Arc<Context>,
}

/// All that the stream's lock guards.
#[derive(Default)]
pub struct State {
    /// The commands since the last batch ended.
    open: Batch,
    /// Numbered from `completed + 1`.
    pub in_flight: VecDeque<InFlight>,
    /// The number of the last batch that has been seen to finish.
    completed: u64,
    /// Events that have been reset, for later batches.
    spare: Vec<Event>,
    /// How many barriers have been appended.
    pub barriers: u64,
    /// The first failure, which everything after it returns.
    failure: Option<Error>,
    /// What the next wait returns, once it has really waited.
    #[cfg(test)]
    pub injected: Option<super::bindings::Failure>,
}

/// A batch that has ended, and the event that is signalled when it has finished.
pub struct InFlight {
    batch: Batch,
    event: Arc<Event>,
}

/// What a run of commands keeps alive.
#[derive(Default)]
struct Batch {
    len: usize,
    uses: Vec<Use>,
    kernels: Vec<Arc<Kernel>>,
}

impl State {
    /// The stretch between two barriers that the next command falls in, counted from 1.
    fn epoch(&self) -> u64 {
        self.barriers + 1
    }

    /// The names of the kernels that are not known to have finished, sorted and each once.
    fn running_kernels(&self) -> Vec<&'static str> {
        let ended = self.in_flight.iter().map(|in_flight| &in_flight.batch);
        let kernels = ended.chain([&self.open]).flat_map(|batch| &batch.kernels);
        let mut names: Vec<_> = kernels.map(|kernel| kernel.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The number of the last batch that has ended.
    fn ended(&self) -> u64 {
        self.completed + self.in_flight.len() as u64
    }

    /// Makes a failed call final.
    fn check<T>(&mut self, status: Status<T>) -> Result<T> {
        status.map_err(|failure| {
            let mut error = Error::from(failure);
            if let Error::DeviceLost { kernels } = &mut error {
                *kernels = self.running_kernels();
            }
            self.failure.get_or_insert(error).clone()
        })
    }

    /// Frees what the batches up to this one held. They have finished.
    fn retire(&mut self, last: u64) -> Result<()> {
        while self.completed < last {
            let Some(InFlight { event, .. }) = self.in_flight.pop_front() else {
                break;
            };
            self.completed += 1;
            // An event that another thread still waits on must stay signalled.
            if let Some(mut event) = Arc::into_inner(event) {
                self.check(event.reset())?;
                self.spare.push(event);
            }
        }
        Ok(())
    }
}

impl Stream {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        let ordinal = context.adapter.ordinal;
        let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let desc = ze_command_queue_desc_t {
            ordinal,
            mode,
            ..Default::default()
        };
        let mut list = Default::default();
        // SAFETY: the device is the context's, and has that group of queues.
        unsafe {
            context.api.zeCommandListCreateImmediate(
                context.raw,
                context.adapter.device,
                &desc,
                &mut list,
            )
        }?;
        Ok(Self {
            state: Mutex::default(),
            list,
            reserves: Arc::new(Reserves::new(&context)),
            context,
        })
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

    /// Fails if the stream has.
    pub fn check(&self) -> Result<()> {
        self.state().map(drop)
    }

    /// Starts a command, which runs under the stream's lock, and holds back a host that is far
    /// ahead.
    pub fn record(
        &self,
        uses: impl IntoIterator<Item = Use>,
        kernel: Option<&Arc<Kernel>>,
        command: impl FnOnce(&List<'_>) -> Status,
    ) -> Result<()> {
        let mut guard = self.state()?;
        let state = &mut *guard;
        let first = state.open.uses.len();
        state.open.uses.extend(uses);
        state.open.len += 1;
        let conflicts = |used: &Use| {
            used.resource
                .history()
                .conflicts(state.epoch(), used.access)
        };
        if state.open.uses[first..].iter().any(conflicts) {
            self.barrier(state, NO_SIGNAL)?;
        }
        let number = state.ended() + 1;
        for Use { resource, access } in &state.open.uses[first..] {
            resource.history().note(state.epoch(), *access, number);
        }
        let kernels = &mut state.open.kernels;
        if let Some(kernel) = kernel
            && kernels.last().is_none_or(|last| last.raw != kernel.raw)
        {
            kernels.push(kernel.clone());
        }
        // SAFETY: the lock is held for as long as the command has the list.
        let list = unsafe { List::new(self.context.api, self.list) };
        state.check(command(&list))?;
        if state.open.len < LARGE_BATCH {
            return Ok(());
        }
        self.flush_locked(guard)
    }

    /// Ends the open batch, and gives the number of the last. It holds back a host that is far ahead.
    pub fn flush(&self) -> Result<u64> {
        let mut state = self.state()?;
        self.end_batch(&mut state)?;
        let last = state.ended();
        self.flush_locked(state).map(|()| last)
    }

    fn flush_locked(&self, mut guard: MutexGuard<'_, State>) -> Result<()> {
        let state = &mut *guard;
        self.end_batch(state)?;
        while let Some(oldest) = state.in_flight.front()
            && state.check(oldest.event.is_signalled())?
        {
            state.retire(state.completed + 1)?;
        }
        let oldest = state.completed + 1;
        if state.in_flight.len() < MOST_BATCHES {
            Ok(())
        } else {
            self.wait(guard, oldest)
        }
    }

    /// Waits for everything that has been recorded. The host can then read what it wrote.
    pub fn finish(&self) -> Result<()> {
        let mut state = self.state()?;
        self.end_batch(&mut state)?;
        let last = state.ended();
        self.wait(state, last)
    }

    /// Like [`finish`](Self::finish), for one batch and those before it.
    pub fn finish_batch(&self, batch: u64) -> Result<()> {
        let mut state = self.state()?;
        if batch > state.ended() {
            self.end_batch(&mut state)?;
        }
        self.wait(state, batch)
    }

    /// Frees every allocation that has been dropped, and waits for that.
    pub fn free_all_unused(&self) -> Result<()> {
        self.reserves.clear();
        self.finish()
    }

    /// Whether a batch has been seen to end.
    pub fn has_finished(&self, batch: u64) -> bool {
        batch <= lock(&self.state).completed
    }

    fn barrier(&self, state: &mut State, signal: Signal) -> Result<()> {
        // SAFETY: the lock is held, and the event, if there is one, has been reset and is held
        // until it is signalled.
        state.check(unsafe {
            self.context
                .api
                .zeCommandListAppendBarrier(self.list, signal, 0, None)
        })?;
        state.barriers += 1;
        Ok(())
    }

    /// Ends the open batch, unless it is empty, with a barrier that signals an event.
    fn end_batch(&self, state: &mut State) -> Result<()> {
        if state.open.len == 0 {
            return Ok(());
        }
        let event = match state.spare.pop() {
            Some(event) => event,
            None => state.check(Event::new(&self.context))?,
        };
        self.barrier(state, event.raw)?;
        state.in_flight.push_back(InFlight {
            batch: std::mem::take(&mut state.open),
            event: Arc::new(event),
        });
        Ok(())
    }

    /// Waits for a batch that has ended, and lets other threads at the stream meanwhile.
    fn wait(&self, state: MutexGuard<'_, State>, batch: u64) -> Result<()> {
        let Some(index) = batch.checked_sub(state.completed + 1) else {
            return Ok(());
        };
        let event = state.in_flight[index as usize].event.clone();
        drop(state);
        let waited = event.wait();
        drop(event);
        let mut state = self.state()?;
        #[cfg(test)]
        let waited = state.injected.map_or(waited, Err);
        state.check(waited)?;
        state.retire(batch)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // After any failure but the loss of the device, earlier commands may still be running.
        let failure = lock(&self.state).failure.take();
        let outcome = match failure {
            Some(lost @ Error::DeviceLost { .. }) => Err(lost),
            _ => self.finish(),
        };
        if let Ok(()) | Err(Error::DeviceLost { .. }) = outcome {
            // SAFETY: the device has done with the list.
            destroyed(unsafe { self.context.api.zeCommandListDestroy(self.list) });
        } else {
            // The device may still be using the list and the batches' memory, so they are leaked.
            std::mem::forget(std::mem::take(&mut *lock(&self.state)));
        }
    }
}
