//! What a device has been asked to do since its fault records were last copied out, and what
//! follows from their codes.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::inbox::{Author, Inbox};
use super::spoiled::{Span, Spoiled};
use super::{Code, RECORD_BYTES};
use crate::backend::{Binding, Handle};

/// What one step of a recording does to memory.
#[derive(Default)]
pub(crate) struct Effect {
    /// The ranges whose earlier contents stop mattering, just before it.
    pub mends: Vec<Span>,
    pub takes: Vec<Span>,
}

/// What a recording does to memory.
pub(crate) struct Script {
    pub effects: Vec<Effect>,
    /// A fault record for each step, unless no step can fault.
    pub records: Option<Handle>,
}

/// Some steps of a recording, run one or more times with nothing in between.
struct Replay {
    script: Arc<Script>,
    steps: Range<usize>,
    times: usize,
}

enum Entry {
    /// The entries that follow are this thread's.
    Author(Author),
    /// `spans` is a range of [`Journal::spans`].
    Launch {
        spans: Range<usize>,
        has_record: bool,
    },
    Replay(Replay),
    Mend(Span),
    /// The host starts to read, under this key of [`Findings::reads`].
    Read(u64),
}

#[derive(Default)]
pub(super) struct Journal {
    entries: Vec<Entry>,
    spans: Vec<Span>,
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

    fn sign(&mut self) {
        if !self.author.is_current() {
            self.author = Author::current();
            self.entries.push(Entry::Author(self.author.clone()));
        }
    }

    pub fn launch(&mut self, slices: &[Binding<'_>], has_record: bool) {
        self.sign();
        let first = self.spans.len();
        self.spans.extend(slices.iter().map(Span::from));
        self.entries.push(Entry::Launch {
            spans: first..self.spans.len(),
            has_record,
        });
        self.launch_records += usize::from(has_record);
    }

    /// Counts one more run of the last entry, if that is this thread's replay of the same steps.
    pub fn repeat(&mut self, script: &Arc<Script>, steps: &Range<usize>) -> bool {
        let Some(Entry::Replay(last)) = self.entries.last_mut() else {
            return false;
        };
        let is_same =
            Arc::ptr_eq(&last.script, script) && last.steps == *steps && self.author.is_current();
        last.times += usize::from(is_same);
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

    pub fn read(&mut self, key: u64) {
        self.entries.push(Entry::Read(key));
    }

    fn replays(&self) -> impl DoubleEndedIterator<Item = &Replay> {
        self.entries.iter().filter_map(|entry| {
            if let Entry::Replay(replay) = entry {
                Some(replay)
            } else {
                None
            }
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
            writable: true,
        };
        let launched = own.map(|memory| run(memory, 0..self.launch_records));
        let replayed = self
            .replays()
            .filter_map(|it| Some(run(it.script.records.as_ref()?, it.steps.clone())));
        launched
            .into_iter()
            .chain(replayed)
            .filter(|binding| binding.bytes > 0)
            .collect()
    }

    /// Goes through the entries in order. `codes` are those that were found in its
    /// [records](Self::records).
    pub fn settle(&self, codes: &[Option<Code>], findings: &mut Findings) {
        let (mut launched, mut replayed) = codes.split_at(self.launch_records);
        let mut author = &Author::default();
        for entry in &self.entries {
            match entry {
                Entry::Author(next) => author = next,
                Entry::Launch { spans, has_record } => {
                    let code = if *has_record {
                        launched.split_off_first().copied().flatten()
                    } else {
                        None
                    };
                    findings.launch(author, &self.spans[spans.clone()], code);
                }
                Entry::Replay(replay) => {
                    let count = if replay.script.records.is_some() {
                        replay.steps.len()
                    } else {
                        0
                    };
                    findings.replay(
                        author,
                        replay,
                        replayed.split_off(..count).unwrap_or_default(),
                    );
                }
                Entry::Mend(span) => findings.spoiled.mend(span),
                Entry::Read(key) => {
                    if let Some(read) = findings.reads.get_mut(key) {
                        read.has_started = true;
                        read.cause = findings.spoiled.cause(&read.span);
                    }
                }
            }
        }
    }
}

/// A read by the host that has not returned yet.
pub(super) struct Read {
    pub span: Span,
    /// Whether its entry has been settled. A recording borrows no buffer, so another thread's
    /// replay can still come between that entry and the copy.
    pub has_started: bool,
    pub cause: Option<Code>,
}

/// What the journals that have been settled add up to.
#[derive(Default)]
pub(super) struct Findings {
    pub spoiled: Spoiled,
    pub inbox: Inbox,
    pub reads: FxHashMap<u64, Read>,
}

impl Findings {
    fn launch(&mut self, author: &Author, spans: &[Span], fault: Option<Code>) {
        if let Some(code) = fault {
            self.inbox.post(author, code);
        } else if self.spoiled.is_empty() {
            return;
        }
        let inherited = |writable: bool| {
            spans
                .iter()
                .filter(|span| span.writable == writable)
                .find_map(|span| self.spoiled.cause(span))
        };
        // Junk in an input is the likely reason for the launch's own fault. Junk in an output is
        // only older news.
        let Some(cause) = inherited(false).or(fault).or_else(|| inherited(true)) else {
            return;
        };
        for span in spans.iter().filter(|span| span.writable) {
            self.spoiled.spoil(span, cause);
            for read in self
                .reads
                .values_mut()
                .filter(|read| read.has_started && read.span.overlaps(span))
            {
                read.cause.get_or_insert(cause);
            }
        }
    }

    /// The runs of one entry share their records, so a step that faulted in any of them counts as
    /// faulting in all.
    fn replay(&mut self, author: &Author, replay: &Replay, codes: &[Option<Code>]) {
        if self.spoiled.is_empty() && codes.iter().all(Option::is_none) {
            return;
        }
        for run in 1..=replay.times {
            let before = (run < replay.times).then(|| self.spoiled.clone());
            for (step, effect) in replay.script.effects[replay.steps.clone()]
                .iter()
                .enumerate()
            {
                effect.mends.iter().for_each(|span| self.spoiled.mend(span));
                self.launch(author, &effect.takes, codes.get(step).copied().flatten());
            }
            if before.is_some_and(|before| before == self.spoiled) {
                break;
            }
        }
    }
}
