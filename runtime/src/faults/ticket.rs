//! Reads and waits that start in one call and end in another, perhaps on another thread.

use super::findings::Order;
use super::inbox::Author;
use super::{Ledger, State};
use crate::backend::{Backend, Binding};
use crate::{Result, lock};

/// A place in the device's order, up to which the faults can be asked for later.
pub(crate) struct Ticket {
    /// The number of journals that must be settled.
    journals: usize,
    /// The key of its read, if it has one.
    read: Option<u64>,
    author: Author,
}

impl State {
    fn ticket(&mut self, backend: &dyn Backend, read: Option<u64>) -> Result<Ticket> {
        self.close_without_waiting(backend)?;
        Ok(Ticket {
            journals: self.settled + self.closed.len(),
            read,
            author: Author::current(),
        })
    }
}

impl Ledger {
    /// The first half of [`sync`](Self::sync).
    pub fn ticket_to_wait(&self) -> Result<Ticket> {
        lock(&self.state).ticket(&*self.backend, None)
    }

    /// The first half of [`read`](Self::read). `copy` starts to copy the range, and does not wait.
    pub fn ticket_to_read(
        &self,
        range: &Binding<'_>,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<Ticket> {
        let mut state = lock(&self.state);
        copy()?;
        let key = state.begin_read(range, Order::Exact);
        let ticket = state.ticket(&*self.backend, Some(key));
        ticket.inspect_err(|_| _ = state.findings.reads.remove(&key))
    }

    /// The second half of either, once the device has finished all that it had been given.
    pub fn redeem(&self, ticket: &Ticket) -> Result<()> {
        let mut state = lock(&self.state);
        state.settle(&*self.backend, ticket.journals)?;
        let findings = &mut state.findings;
        let fault = match ticket.read.and_then(|key| findings.reads.remove(&key)) {
            Some(read) => findings.inbox.take_for_read(&ticket.author, read.cause),
            None => findings.inbox.take_for_wait(&ticket.author),
        };
        drop(state);
        self.raise(fault)
    }

    /// Forgets a ticket, and leaves every fault pending.
    pub fn cancel(&self, ticket: &Ticket) {
        if let Some(key) = ticket.read {
            lock(&self.state).findings.reads.remove(&key);
        }
    }
}
