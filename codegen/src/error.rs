//! What can go wrong: in compiling a kernel, and in running it.

use std::fmt;

use spirl_trace::Location;

/// The innermost calls that a message lists. The kernel is always listed.
const SHOWN_CALLS: usize = 8;

/// A place in the source, and the device calls that lead to it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trail {
    /// Each function's name and the position in it, from the innermost call out to the kernel.
    pub frames: Vec<(&'static str, Location)>,
}

impl fmt::Display for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(((name, at), callers)) = self.frames.split_first() else {
            return Ok(());
        };
        write!(f, "\n  --> {at}, in `{name}`")?;
        // The text starts at a body's brace, which stands for the whole function.
        if let Some(text) = at.text()
            && text.trim() != "{"
        {
            let number = at.line.to_string();
            let gutter = " ".repeat(number.len());
            let column = at.column as usize;
            write!(f, "\n {number} | {text}")?;
            write!(f, "\n {gutter} | {:>column$}", "^")?;
        }
        for (index, (name, at)) in callers.iter().enumerate() {
            let is_kernel = index + 1 == callers.len();
            if index < SHOWN_CALLS || is_kernel {
                write!(f, "\n  called from `{name}` at {at}")?;
            } else if index == SHOWN_CALLS {
                write!(f, "\n  ... {} more", callers.len() - SHOWN_CALLS - 1)?;
            }
        }
        Ok(())
    }
}

/// Why a kernel was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompileErrorKind {
    /// The kernel says something that no device can do, or that this target cannot.
    Unsupported,
    /// The kernel is past a limit of the target or of the compiler.
    Limit,
    /// A bug in spirl.
    Internal,
}

/// A kernel that cannot be compiled for a target. The message shows the source line and the calls
/// that lead to it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}{trail}")]
pub struct CompileError {
    kind: CompileErrorKind,
    message: String,
    trail: Trail,
}

impl CompileError {
    /// Why the kernel was refused.
    pub fn kind(&self) -> CompileErrorKind {
        self.kind
    }

    fn new(kind: CompileErrorKind, message: String) -> Self {
        Self {
            kind,
            message,
            trail: Trail::default(),
        }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(CompileErrorKind::Unsupported, message.into())
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(CompileErrorKind::Limit, message.into())
    }

    /// One of the compiler's own invariants is broken.
    pub(crate) fn internal(message: impl fmt::Display) -> Self {
        Self::new(
            CompileErrorKind::Internal,
            format!("a bug in spirl: {message}"),
        )
    }

    /// Says where the error is, unless that is known already.
    pub(crate) fn along(mut self, trail: impl FnOnce() -> Trail) -> Self {
        if self.trail.frames.is_empty() {
            self.trail = trail();
        }
        self
    }

    /// Adds the calls that lead to the outermost function which the error knows of.
    pub(crate) fn called_from(mut self, callers: Trail) -> Self {
        self.trail.frames.extend(callers.frames);
        self
    }

    /// Like [`CompileError::along`], for a place whose callers are not known.
    pub(crate) fn at(self, function: &'static str, at: Location) -> Self {
        if at == Location::NONE {
            return self;
        }
        self.along(|| Trail {
            frames: vec![(function, at)],
        })
    }
}

/// What a kernel did where Rust would have panicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An index, a range or a tile left its slice or array.
    OutOfBounds,
    /// An integer was divided by zero.
    DivisionByZero,
    /// The least value of a signed type was divided by -1.
    Overflow,
    /// An `assert!` failed, or `panic!`, `unwrap` or the like was reached.
    Panic,
}

/// A panic on the device. The message names its kind and its place in the kernel's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{message}{trail}")]
pub struct Fault {
    kind: FaultKind,
    message: String,
    trail: Trail,
}

impl Fault {
    /// What the kernel did.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    pub(crate) fn new(kind: FaultKind, message: impl Into<String>, trail: Trail) -> Self {
        Self {
            kind,
            message: message.into(),
            trail,
        }
    }
}

pub(crate) type Result<T, E = CompileError> = std::result::Result<T, E>;

/// A panic with no place in any source, for IR that the lowering did not make.
pub fn plain_fault(message: String) -> Fault {
    Fault::new(FaultKind::Panic, message, Trail::default())
}
