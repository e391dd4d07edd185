//! What a device has been asked to do since its fault records were last copied out.

use std::ops::Range;
use std::sync::Arc;

use super::findings::{Findings, Order};
use super::inbox::Author;
use super::spoiled::Span;
use super::{Code, Faults, RECORD_BYTES};
use crate::backend::{Access, Binding, Handle};

/// What one step of a recording does to memory.
#[derive(Default)]
pub(crate) struct Effect {
    /// The ranges whose earlier contents stop mattering, just before it.
    pub mends: Vec<Span>,
    /// The ranges that a fault can reach it from, or that its own can spoil.
    pub takes: Vec<Span>,
}

/// What a recording does to memory.
pub(crate) struct Script {
    pub effects: Vec<Effect>,
    /// A fault record for each step, unless no step can fault.
    pub records: Option<Handle>,
}

impl Script {
    /// Every range that it uses.
    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        let effects = self.effects.iter();
        effects.flat_map(|effect| effect.mends.iter().chain(&effect.takes))
    }
}

/// Some steps of a recording, run one or more times with nothing in between.
pub(super) struct Replay {
    pub script: Arc<Script>,
    pub steps: Range<usize>,
    pub times: usize,
}

enum Entry {
    /// The entries that follow are this thread's.
    Author(Author),
    /// `spans` is a range of [`Journal::spans`].
    Launch {
        spans: Range<usize>,
        faults: Faults,
    },
    Replay(Replay),
    /// The host replaces all that a range holds.
    Mend(Span),
    /// The host brings a fault into a range, from another device.
    Spoil(Span, Code),
    /// The host starts to read, under this key of [`Findings::reads`].
    Read(u64),
}

/// Entries in the order in which the device was given them.
#[derive(Default)]
pub(super) struct Journal {
    entries: Vec<Entry>,
    /// The ranges of all its launches, in one vector so that a launch allocates nothing.
    spans: Vec<Span>,
    /// The thread of the last [`Entry::Author`].
    author: Author,
    /// How many of the device's own records its launches have, which are the first ones.
    pub launch_records: usize,
}

impl Journal {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Empties it, and keeps its capacity.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.spans.clear();
        self.author = Author::default();
        self.launch_records = 0;
    }

    /// Makes the entries that follow the current thread's.
    fn sign(&mut self) {
        if !self.author.is_current() {
            self.author = Author::current();
            self.entries.push(Entry::Author(self.author.clone()));
        }
    }

    pub fn launch(&mut self, slices: &[Binding<'_>], faults: Faults) {
        self.sign();
        let first = self.spans.len();
        self.spans.extend(slices.iter().map(Span::from));
        self.entries.push(Entry::Launch {
            spans: first..self.spans.len(),
            faults,
        });
        if faults == Faults::Possible {
            self.launch_records += 1;
        }
    }

    /// Counts one more run of the last entry, if that is this thread's replay of the same steps.
    pub fn repeat(&mut self, script: &Arc<Script>, steps: &Range<usize>) -> bool {
        let Some(Entry::Replay(last)) = self.entries.last_mut() else {
            return false;
        };
        let is_same =
            Arc::ptr_eq(&last.script, script) && last.steps == *steps && self.author.is_current();
        if is_same {
            last.times += 1;
        }
        is_same
    }

    pub fn replay(&mut self, script: &Arc<Script>, steps: Range<usize>) {
        self.sign();
        self.entries.push(Entry::Replay(Replay {
            script: script.clone(),
            steps,
            times: 1,
        }));
    }

    pub fn mend(&mut self, span: Span) {
        self.entries.push(Entry::Mend(span));
    }

    pub fn spoil(&mut self, span: Span, cause: Code) {
        self.entries.push(Entry::Spoil(span, cause));
    }

    pub fn read(&mut self, key: u64) {
        self.entries.push(Entry::Read(key));
    }

    /// Whether any of its entries may spoil or mend a part of a span.
    pub fn writes(&self, span: &Span) -> bool {
        let writes = |other: &Span| other.access.is_write() && other.overlaps(span);
        let by_entry = |entry: &Entry| match entry {
            Entry::Mend(other) | Entry::Spoil(other, _) => other.overlaps(span),
            Entry::Replay(replay) => replay.script.spans().any(writes),
            Entry::Author(_) | Entry::Launch { .. } | Entry::Read(_) => false,
        };
        self.spans.iter().any(writes) || self.entries.iter().any(by_entry)
    }

    fn replays(&self) -> impl DoubleEndedIterator<Item = &Replay> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Replay(replay) => Some(replay),
            _ => None,
        })
    }

    pub fn has_replayed(&self, script: &Arc<Script>) -> bool {
        self.replays()
            .rev()
            .any(|replay| Arc::ptr_eq(&replay.script, script))
    }

    /// The records that its entries use: those of the launches, which are in `own`, and then each
    /// replay's.
    pub fn records<'a>(&'a self, own: Option<&'a Handle>) -> Vec<Binding<'a>> {
        let run = |memory, records: Range<usize>| Binding {
            memory,
            start: records.start * RECORD_BYTES,
            bytes: records.len() * RECORD_BYTES,
            access: Access::Write,
        };
        let mut runs = Vec::new();
        if let Some(memory) = own {
            runs.push(run(memory, 0..self.launch_records));
        }
        for replay in self.replays() {
            if let Some(memory) = &replay.script.records {
                runs.push(run(memory, replay.steps.clone()));
            }
        }
        runs.retain(|run| run.bytes > 0);
        runs
    }

    /// Goes through the entries in order. `codes` are those that were found in its
    /// [records](Self::records).
    pub fn settle(&self, codes: &[Option<Code>], findings: &mut Findings) {
        let (mut launched, mut replayed) = codes.split_at(self.launch_records);
        let mut author = &Author::default();
        for entry in &self.entries {
            match entry {
                Entry::Author(next) => author = next,
                Entry::Launch { spans, faults } => {
                    let code = match faults {
                        Faults::Possible => launched.split_off_first().copied().flatten(),
                        Faults::Never => None,
                    };
                    findings.launch(author, &self.spans[spans.clone()], code);
                }
                Entry::Replay(replay) => {
                    let count = if replay.script.records.is_some() {
                        replay.steps.len()
                    } else {
                        0
                    };
                    let codes = replayed.split_off(..count).unwrap_or_default();
                    findings.replay(author, replay, codes);
                }
                Entry::Mend(span) => findings.spoiled.mend(span),
                Entry::Spoil(span, cause) => findings.spoiled.spoil(span, *cause),
                Entry::Read(key) => {
                    if let Some(read) = findings.reads.get_mut(key) {
                        read.is_exposed = read.order == Order::Loose;
                        read.cause = findings.spoiled.cause(&read.span);
                    }
                }
            }
        }
    }
}
