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
//! A range is *spoiled* while it may hold the results of a launch that faulted, and *mended* when
//! a write, a fill or a copy of sound data replaces all of it. A launch never mends what it writes,
//! since nothing says that it writes all of it.

mod findings;
mod inbox;
mod journal;
mod lease;
mod spoiled;
mod table;
mod ticket;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use self::findings::{Findings, Order, Read};
use self::inbox::Author;
use self::journal::Journal;
pub(crate) use self::journal::{Effect, Script};
pub(crate) use self::lease::Lease;
pub(crate) use self::spoiled::Span;
pub(crate) use self::table::{Code, FaultTable, RECORD_BYTES, codes};
pub(crate) use self::ticket::Ticket;
use crate::backend::{Access, Allocated, Backend, Binding, Fill, Handle};
use crate::{Error, Result, lock};

/// The entries in a full journal, and so the records that a device has for its launches.
const JOURNAL_ENTRIES: usize = 1024;

/// With more closed journals than this, the host waits. They hold as many launches as Vulkan's
/// largest batch.
const MOST_CLOSED: usize = 64;

/// Whether a launch can fault. One that can is given a [`Record`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Faults {
    Never,
    Possible,
}

/// The fault record of one dispatch.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Launches count as readers, since no two have the same record.
    pub binding: Binding<'a>,
    pub address: u64,
}

impl<'a> Record<'a> {
    /// The record with this index in an allocation of records.
    pub fn at(records: &'a Allocated, index: usize) -> Self {
        let start = index * RECORD_BYTES;
        Self {
            binding: Binding {
                memory: &records.memory,
                start,
                bytes: RECORD_BYTES,
                access: Access::Read,
            },
            address: records.address + start as u64,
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
    /// A journal that has been settled and emptied, kept for its capacity.
    spare: Option<Journal>,
    /// The records of launches, which are allocated when the first is needed.
    records: Option<Allocated>,
    findings: Findings,
    /// How many allocations may be spoiled before the freed ones are looked for again.
    tidy_at: usize,
    /// How many reads have begun. A read's number is its key in [`Findings::reads`].
    reads: u64,
    /// How many replays have begun, by which a read notices one that came while it waited.
    replays: u64,
    /// The ranges that the host has a [`Lease`] of.
    leased: Vec<Span>,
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

    /// Enters a read, and gives its key.
    fn begin_read(&mut self, range: &Binding<'_>, order: Order) -> u64 {
        let key = self.reads;
        self.reads += 1;
        let read = Read {
            span: range.into(),
            order,
            is_exposed: false,
            cause: None,
        };
        self.findings.reads.insert(key, read);
        self.open.read(key);
        key
    }

    /// Closes the open journal, and gives the number of journals that have been closed so far.
    fn close(&mut self, backend: &dyn Backend) -> Result<usize> {
        if !self.open.is_empty() {
            let own = self.records.as_ref().map(|records| &records.memory);
            let records = self.open.records(own);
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
            for span in freed {
                self.open.mend(span);
            }
        }
    }

    /// Closes the open journal, and settles the earlier ones whose records have arrived. It waits
    /// only if too many are closed.
    fn close_without_waiting(&mut self, backend: &dyn Backend) -> Result<()> {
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
        while self.settled < count
            && let Some(oldest) = self.closed.front()
        {
            let codes = match &oldest.copy {
                Some(copy) => backend.codes(copy)?,
                None => Vec::new(),
            };
            oldest.journal.settle(&codes, &mut self.findings);
            self.settled += 1;
            if let Some(Closed { mut journal, .. }) = self.closed.pop_front() {
                journal.clear();
                self.spare = Some(journal);
            }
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
            state.close_without_waiting(&*self.backend)?;
        }
        Ok(state)
    }

    /// Makes a dispatch that takes `slices`. It is given a record if it can fault.
    pub fn launch(
        &self,
        slices: &[Binding<'_>],
        faults: Faults,
        dispatch: impl FnOnce(Option<Record<'_>>) -> Result<()>,
    ) -> Result<()> {
        let state = &mut *self.state()?;
        let can_fault = faults == Faults::Possible;
        if can_fault && state.records.is_none() {
            let bytes = JOURNAL_ENTRIES * RECORD_BYTES;
            state.records = Some(self.backend.allocate(bytes, Fill::Zeros)?);
        }
        let record = match &state.records {
            Some(records) if can_fault => Some(Record::at(records, state.open.launch_records)),
            _ => None,
        };
        dispatch(record)?;
        if can_fault || !state.is_quiet() {
            state.open.launch(slices, faults);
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
        let is_used = |leased| script.spans().any(|span| span.overlaps(leased));
        if state.leased.iter().any(is_used) {
            return Err(Error::InvalidArgument(
                "cannot replay a recording while one of its buffers is mapped; drop the `Mapping` \
                 first"
                    .into(),
            ));
        }
        let can_fault = script.records.is_some();
        if (can_fault || !state.is_quiet()) && !state.open.repeat(script, &steps) {
            // Its records are part of its commands, so an earlier replay's codes must be copied out
            // first.
            if can_fault && state.open.has_replayed(script) {
                state.close_without_waiting(&*self.backend)?;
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

    /// Has `run` replace all of `to` with what `from` holds, sound or spoiled.
    pub fn copy(
        &self,
        from: Binding<'_>,
        to: Binding<'_>,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state()?;
        run()?;
        if !state.is_quiet() {
            state.open.mend((&to).into());
            state.open.launch(&[from, to], Faults::Never);
        }
        Ok(())
    }

    /// Spoils a range with another device's fault.
    pub fn spoil(&self, range: &Binding<'_>, fault: Error) -> Result<()> {
        let cause = self.backend.fault_table().intern(fault);
        self.state()?.open.spoil(range.into(), cause);
        Ok(())
    }

    /// Has `copy` wait for the device and copy a range out. It fails if that range was spoiled, or
    /// if this thread has a fault to be told of.
    pub fn read(&self, range: &Binding<'_>, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let cause = self.cause(range, copy)?;
        self.raise(
            lock(&self.state)
                .findings
                .inbox
                .take_for_read(&Author::current(), cause),
        )
    }

    /// Like [`read`](Self::read), but gives the fault that has spoiled the range as a value, and
    /// leaves every fault pending that was.
    pub fn inspect(
        &self,
        range: &Binding<'_>,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Error>> {
        let cause = self.cause(range, copy)?;
        Ok(cause.map(|code| self.backend.fault_table().decode(code)))
    }

    fn cause(
        &self,
        range: &Binding<'_>,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Code>> {
        let mut state = lock(&self.state);
        let replays = state.replays;
        let key = state.begin_read(range, Order::Loose);
        drop(state);

        let mut outcome = self.catch_up(copy);
        // Another thread's replay may have written the range before the copy, so it is settled too.
        if outcome.is_ok() && lock(&self.state).replays != replays {
            outcome = self.catch_up(|| self.backend.sync());
        }
        let findings = &mut lock(&self.state).findings;
        let cause = findings.reads.remove(&key).and_then(|read| read.cause);
        outcome.map(|()| cause)
    }

    /// Waits for the device. It fails if this thread has a fault to be told of.
    pub fn sync(&self) -> Result<()> {
        self.catch_up(|| self.backend.sync())?;
        self.raise(
            lock(&self.state)
                .findings
                .inbox
                .take_for_wait(&Author::current()),
        )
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
            .map(|code| self.backend.fault_table().decode(code))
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
        match code {
            Some(code) => Err(self.backend.fault_table().decode(code)),
            None => Ok(()),
        }
    }
}
