//! Lends a range of pinned memory to the host.
//!
//! A read waits for all earlier work. A lease must not, or the host could not fill one buffer while
//! the device works on another. So it settles journals only up to the last that writes its range.

use super::inbox::Author;
use super::{Ledger, Span, State};
use crate::backend::Binding;
use crate::{Result, lock};

/// While it lives, no recording that uses its range can be replayed.
pub(crate) struct Lease<'a> {
    ledger: &'a Ledger,
    span: Span,
}

impl Ledger {
    /// Waits for the work that uses a range, and then fails as a [read](Self::read) would.
    pub fn lease(&self, range: &Binding<'_>) -> Result<Lease<'_>> {
        let backend = &*self.backend;
        let span = Span::from(range);
        lock(&self.state).leased.push(span.clone());
        let lease = Lease { ledger: self, span };

        let mut state = lock(&self.state);
        if state.open.writes(&lease.span) {
            state.close(backend)?;
        }
        let needed = state.closed_up_to_write(&lease.span);
        let count = state.settled + needed;
        let mut journals = state.closed.range(..needed).rev();
        let last_copy = journals.find_map(|closed| closed.copy.clone());
        drop(state);

        // Other threads are free to use the device during these waits.
        backend.wait_for(range.memory)?;
        if let Some(copy) = last_copy {
            backend.codes(&copy)?;
        }
        let mut state = lock(&self.state);
        state.settle(backend, count)?;
        let cause = state.findings.spoiled.cause(&lease.span);
        let fault = state
            .findings
            .inbox
            .take_for_read(&Author::current(), cause);
        drop(state);
        self.raise(fault).map(|()| lease)
    }

    /// Asks for the fault records now, so that a lease of what has just been written need not wait
    /// for what comes next.
    pub fn checkpoint(&self) -> Result<()> {
        lock(&self.state).close_without_waiting(&*self.backend)
    }
}

impl State {
    /// How many of the closed journals there are, up to the last that may write a span.
    fn closed_up_to_write(&self, span: &Span) -> usize {
        let mut journals = self.closed.iter();
        let last = journals.rposition(|closed| closed.journal.writes(span));
        last.map_or(0, |position| position + 1)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let leased = &mut lock(&self.ledger.state).leased;
        leased.retain(|span| *span != self.span);
    }
}
