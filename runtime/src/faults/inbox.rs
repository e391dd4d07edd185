//! The faults that have not yet been returned to the threads whose launches made them.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use super::Code;

thread_local! {
    /// Dropped as its thread ends, which a `Weak` to it shows.
    static ALIVE: Arc<()> = Arc::new(());
}

/// A thread, which can be asked whether it has ended.
#[derive(Clone, Default)]
pub(super) struct Author(Weak<()>);

impl Author {
    pub fn current() -> Self {
        ALIVE
            .try_with(|alive| Self(Arc::downgrade(alive)))
            .unwrap_or_default()
    }

    pub fn is_current(&self) -> bool {
        ALIVE
            .try_with(|alive| Arc::as_ptr(alive) == self.0.as_ptr())
            .unwrap_or(false)
    }

    fn is(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }

    fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }

    /// Threads that have ended count as one, since any thread may be told of their faults.
    fn counts_as(&self, other: &Self) -> bool {
        self.is(other) || (self.has_ended() && other.has_ended())
    }
}

/// A fault, and the thread whose launch made it.
struct Letter {
    author: Author,
    code: Code,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Inbox(VecDeque<Letter>);

impl Inbox {
    /// Adds a fault, unless it is already waiting for that thread. So a loop of launches that all
    /// fail in the same way makes one error, and not one for each.
    pub fn post(&mut self, author: &Author, code: Code) {
        let is_repeat = |letter: &Letter| letter.code == code && letter.author.counts_as(author);
        if !self.0.iter().any(is_repeat) {
            self.0.push_back(Letter {
                author: author.clone(),
                code,
            });
        }
    }

    /// What a wait returns: the asker's oldest fault, or else that of a thread which can no
    /// longer ask.
    pub fn take_for_wait(&mut self, asker: &Author) -> Option<Code> {
        self.take(|letter| letter.author.is(asker))
            .or_else(|| self.take(|letter| letter.author.has_ended()))
    }

    /// What a read returns, given the fault that has spoiled its range, if one has.
    pub fn take_for_read(&mut self, asker: &Author, cause: Option<Code>) -> Option<Code> {
        let is_cause = |letter: &Letter| Some(letter.code) == cause;
        self.take(|letter| is_cause(letter) && letter.author.is(asker))
            .or_else(|| self.take(|letter| letter.author.is(asker)))
            .or_else(|| self.take(|letter| is_cause(letter) && letter.author.has_ended()))
            .or(cause)
    }

    pub fn take_all(&mut self) -> Vec<Code> {
        self.0.drain(..).map(|letter| letter.code).collect()
    }

    fn take(&mut self, is_wanted: impl Fn(&Letter) -> bool) -> Option<Code> {
        let position = self.0.iter().position(is_wanted)?;
        self.0.remove(position).map(|letter| letter.code)
    }
}
