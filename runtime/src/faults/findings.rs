//! What follows from the codes in fault records: which ranges are spoiled, and who is to be told.

use rustc_hash::FxHashMap;

use super::Code;
use super::inbox::{Author, Inbox};
use super::journal::Replay;
use super::spoiled::{Span, Spoiled};
use crate::backend::Access;

/// A read by the host that has not returned yet.
pub(super) struct Read {
    pub span: Span,
    pub order: Order,
    /// Whether the entries that are settled from now on may have come before its copy.
    pub is_exposed: bool,
    /// The fault that has spoiled what it reads.
    pub cause: Option<Code>,
}

/// Where a read's copy is, in the device's order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// At its entry.
    Exact,
    /// At its entry or later. A recording borrows no buffer, so another thread's replay can come
    /// between the two.
    Loose,
}

/// What the journals that have been settled add up to.
#[derive(Default)]
pub(super) struct Findings {
    pub spoiled: Spoiled,
    pub inbox: Inbox,
    pub reads: FxHashMap<u64, Read>,
}

impl Findings {
    /// Spoils what a launch could write, if it faulted or took anything that was spoiled.
    pub fn launch(&mut self, author: &Author, spans: &[Span], fault: Option<Code>) {
        if let Some(code) = fault {
            self.inbox.post(author, code);
        } else if self.spoiled.is_empty() {
            return;
        }
        let inherited = |access: Access| {
            spans
                .iter()
                .filter(|span| span.access == access)
                .find_map(|span| self.spoiled.cause(span))
        };
        // A spoiled input is the likely reason for the launch's own fault, so it is blamed first.
        // An output that was already spoiled says the least.
        let cause = inherited(Access::Read)
            .or(fault)
            .or_else(|| inherited(Access::Write));
        let Some(cause) = cause else { return };
        for span in spans.iter().filter(|span| span.access.is_write()) {
            self.spoiled.spoil(span, cause);
            for read in self.reads.values_mut() {
                if read.is_exposed && read.span.overlaps(span) {
                    read.cause.get_or_insert(cause);
                }
            }
        }
    }

    /// The runs of one entry share their records, so a step that faulted in any of them counts as
    /// faulting in all.
    pub fn replay(&mut self, author: &Author, replay: &Replay, codes: &[Option<Code>]) {
        if self.spoiled.is_empty() && codes.iter().all(Option::is_none) {
            return;
        }
        let effects = &replay.script.effects[replay.steps.clone()];
        for run in 1..=replay.times {
            // Once a run changes nothing, no later one can.
            let before = (run < replay.times).then(|| self.spoiled.clone());
            for (step, effect) in effects.iter().enumerate() {
                for span in &effect.mends {
                    self.spoiled.mend(span);
                }
                self.launch(author, &effect.takes, codes.get(step).copied().flatten());
            }
            if before.is_some_and(|before| before == self.spoiled) {
                break;
            }
        }
    }
}
