//! Runs random programs through the compiler on any device, with no rustc, and shrinks those that
//! go wrong. `docs/internals/fuzzing.md` has the method and the figures.
//!
//! ```text
//! seed ─ generate ─ Program ─ emit ─┬─ IR ─ every pass ─ SPIR-V ─ the device ─┬─ judge
//!                                   └─ IR ───────────────── the simulator ────┘
//! ```
//!
//! A driver may crash or hang, so each program is judged in a [`worker`] process. A [`Campaign`]
//! keeps one of those busy on each core, reduces what fails, and writes a report on it.

mod abilities;
mod campaign;
mod data;
mod emit;
mod generate;
mod judge;
mod oracle;
mod planted;
mod program;
mod reduce;
mod report;
mod subject;
#[cfg(test)]
mod tests;
mod text;
pub mod worker;

pub use campaign::{Campaign, Event, Finding, Summary};
pub use generate::Focus;
pub use judge::{Failure, FailureKind, Stage, judge};
pub use planted::Planted;
pub use program::Program;
pub use subject::Setup;

/// A program that has no one meaning, or text that is not a program.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the program is malformed: {0}")]
pub struct Malformed(String);

impl Malformed {
    fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// Why the fuzzer itself cannot go on. What goes wrong with one program is a [`Failure`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device cannot be opened.
    #[error(transparent)]
    Device(#[from] spirl_runtime::Error),
    /// A worker cannot be started, or cannot open the device.
    #[error("cannot start a worker process: {0}")]
    Worker(String),
    /// A report cannot be written.
    #[error("cannot write the report in {}: {source}", folder.display())]
    Report {
        /// Where it was to go.
        folder: std::path::PathBuf,
        /// What stood in the way.
        source: std::io::Error,
    },
}
