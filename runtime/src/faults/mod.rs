//! Tells each thread of its own faults, and keeps anyone from reading what a fault has spoiled.
//!
//! Each launch that can fault gets a *record* of its own in the device's memory, where it leaves a
//! code if it does. The host does not know those codes when it makes later launches, so it keeps a
//! [`journal`] of the ranges that each one takes. Before a wait, or when the journal is full, the
//! journal is *closed*: the device is asked to copy the records out and clear them. Once the copy
//! has arrived the journal is *settled*, entry by entry:
//!
//! ```text
//! launch  reads x, writes y    code 7    y is spoiled by fault 7, which goes to the thread's inbox
//! launch  reads y, writes z    no code   z is spoiled by fault 7
//! write   y                              y is sound again
//! read    z                              gives fault 7
//! ```
//!
//! A launch never mends what it writes, since nothing says that it writes all of it.

mod inbox;
mod journal;
mod spoiled;
mod table;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use self::journal::{Effect, Script};
use self::journal::{Findings, Journal, Read};
pub(crate) use self::spoiled::Span;
pub(crate) use self::table::{Code, FaultTable, RECORD_BYTES, codes};
use crate::backend::{Backend, Binding, Handle};
use crate::{Error, Result, lock};

/// The entries in a full journal, and so the records that a device has for its launches.
const JOURNAL_ENTRIES: usize = 1024;

/// With more closed journals than this, the host waits. They hold as many launches as Vulkan's
/// largest batch.
const MOST_CLOSED: usize = 64;

/// The fault record of one dispatch.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Launches count as readers, since no two have the same record.
    pub binding: Binding<'a>,
    pub address: u64,
}

impl<'a> Record<'a> {
    /// The record with this index in an allocation, whose address is `first`.
    pub fn at(memory: &'a Handle, first: u64, index: usize) -> Self {
        let start = index * RECORD_BYTES;
        Self {
            binding: Binding {
                memory,
                start,
                bytes: RECORD_BYTES,
                writable: false,
            },
            address: first + start as u64,
        }
    }
}

/// Everything that changes a device's memory, or shows it to the host, goes through here.
///
/// The lock is held while a command is given to the back end, so that the journal has the device's
/// own order.
pub(crate) struct Ledger {
    state: Mutex<State>,
    backend: Arc<dyn Backend>,
}

#[derive(Default)]
struct State {
    open: Journal,
    /// Oldest first, and numbered from `settled`.
    closed: VecDeque<Closed>,
    settled: usize,
    spare: Option<Journal>,
    /// The allocation that holds the records of launches, and its address.
    records: Option<(Handle, u64)>,
    findings: Findings,
    /// How many allocations may be spoiled before the freed ones are looked for again.
    tidy_at: usize,
    reads: u64,
    replays: u64,
}

struct Closed {
    journal: Journal,
    /// Its records on their way to the host, if it has any.
    copy: Option<Handle>,
}

impl State {
    /// Whether nothing is spoiled or may turn out to be, so that what cannot fault needs no entry.
    fn is_quiet(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty() && self.findings.spoiled.is_empty()
    }

    /// Closes the open journal, and gives the number of journals that have been closed so far.
    fn close(&mut self, backend: &dyn Backend) -> Result<usize> {
        if !self.open.is_empty() {
            let records = self
                .open
                .records(self.records.as_ref().map(|(memory, _)| memory));
            let copy = if records.is_empty() {
                None
            } else {
                Some(backend.take_records(&records)?)
            };
            self.forget_freed();
            let journal = std::mem::replace(&mut self.open, self.spare.take().unwrap_or_default());
            self.closed.push_back(Closed { journal, copy });
        }
        Ok(self.settled + self.closed.len())
    }

    /// Earlier entries may still name a freed allocation, so it is mended in its turn.
    fn forget_freed(&mut self) {
        let spoiled = &self.findings.spoiled;
        if spoiled.len() >= self.tidy_at {
            let freed: Vec<Span> = spoiled.freed().collect();
            self.tidy_at = 2 * (spoiled.len() - freed.len());
            freed.into_iter().for_each(|span| self.open.mend(span));
        }
    }

    /// Closes the open journal with no wait to follow, and settles the earlier ones that are ready.
    fn turn_page(&mut self, backend: &dyn Backend) -> Result<()> {
        self.close(backend)?;
        let is_ready = |closed: &Closed| {
            closed
                .copy
                .as_ref()
                .is_none_or(|copy| backend.has_arrived(copy))
        };
        while self.closed.len() > MOST_CLOSED || self.closed.front().is_some_and(is_ready) {
            self.settle(backend, self.settled + 1)?;
        }
        Ok(())
    }

    /// Settles journals until `count` have been.
    fn settle(&mut self, backend: &dyn Backend, count: usize) -> Result<()> {
        while let Some(oldest) = self.closed.front().filter(|_| self.settled < count) {
            let codes = oldest
                .copy
                .as_ref()
                .map(|copy| backend.codes(copy))
                .transpose()?;
            oldest
                .journal
                .settle(&codes.unwrap_or_default(), &mut self.findings);
            self.settled += 1;
            self.spare = self.closed.pop_front().map(|closed| closed.journal);
            self.spare.iter_mut().for_each(Journal::clear);
        }
        Ok(())
    }
}

impl Ledger {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            state: Mutex::default(),
            backend,
        }
    }

    /// The state, with room for one more entry.
    fn state(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        if state.open.len() >= JOURNAL_ENTRIES {
            state.turn_page(&*self.backend)?;
        }
        Ok(state)
    }

    /// Makes a dispatch that takes `slices`. It is given a record if it `can_fault`.
    pub fn launch(
        &self,
        slices: &[Binding<'_>],
        can_fault: bool,
        dispatch: impl FnOnce(Option<Record<'_>>) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *self.state()?;
        if can_fault && state.records.is_none() {
            state.records = Some(
                self.backend
                    .allocate(JOURNAL_ENTRIES * RECORD_BYTES, true)?,
            );
        }
        let records = state.records.as_ref().filter(|_| can_fault);
        dispatch(
            records
                .map(|(memory, address)| Record::at(memory, *address, state.open.launch_records)),
        )?;
        if can_fault || !state.is_quiet() {
            state.open.launch(slices, can_fault);
        }
        Ok(())
    }

    /// Has `run` start some steps of a recording.
    pub fn replay(
        &self,
        script: &Arc<Script>,
        steps: Range<usize>,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state()?;
        let can_fault = script.records.is_some();
        if (can_fault || !state.is_quiet()) && !state.open.repeat(script, &steps) {
            // Its records are part of its commands, so an earlier replay's codes must be copied out
            // first.
            if can_fault && state.open.has_replayed(script) {
                state.turn_page(&*self.backend)?;
            }
            state.open.replay(script, steps);
        }
        state.replays += 1;
        run()
    }

    /// Has `write` replace all that a range holds.
    pub fn mend(&self, range: &Binding<'_>, write: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut state = self.state()?;
        write()?;
        if !state.is_quiet() {
            state.open.mend(range.into());
        }
        Ok(())
    }

    /// Has `copy` wait for the device and copy a range out. It fails if that range was spoiled, or
    /// if this thread has a fault to be told of.
    pub fn read(&self, range: &Binding<'_>, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut state = lock(&self.state);
        let key = state.reads;
        let replays = state.replays;
        state.reads += 1;
        state.findings.reads.insert(
            key,
            Read {
                span: range.into(),
                has_started: false,
                cause: None,
            },
        );
        state.open.read(key);
        drop(state);

        let mut outcome = self.catch_up(copy);
        if outcome.is_ok() && lock(&self.state).replays != replays {
            outcome = self.catch_up(|| self.backend.sync());
        }
        let findings = &mut lock(&self.state).findings;
        let cause = findings.reads.remove(&key).and_then(|read| read.cause);
        outcome.and_then(|()| self.raise(findings.inbox.take_for_read(cause)))
    }

    /// Waits for the device. It fails if this thread has a fault to be told of.
    pub fn sync(&self) -> Result<()> {
        self.catch_up(|| self.backend.sync())?;
        self.raise(lock(&self.state).findings.inbox.take_for_wait())
    }

    /// Waits for the device, and gives the faults that no thread has been told of.
    pub fn unclaimed(&self) -> Vec<Error> {
        if !lock(&self.state).is_quiet() {
            // A device that has failed has no more faults to show, and those that are known still
            // count.
            _ = self.catch_up(|| Ok(()));
        }
        let codes = lock(&self.state).findings.inbox.take_all();
        codes
            .into_iter()
            .map(|code| self.backend.faults().decode(code))
            .collect()
    }

    /// Settles every entry so far. `wait` does the waiting for that, while other threads are free
    /// to use the device.
    fn catch_up(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let count = lock(&self.state).close(&*self.backend)?;
        wait()?;
        lock(&self.state).settle(&*self.backend, count)
    }

    fn raise(&self, code: Option<Code>) -> Result<()> {
        code.map_or(Ok(()), |code| Err(self.backend.faults().decode(code)))
    }
}
