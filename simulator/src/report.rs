//! What the simulator says of a kernel's bug.

use std::fmt;

use spirl_codegen::ir::Location;

/// The kinds of bug that the simulator finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReportKind {
    /// Two invocations access the same bytes, at least one writes, and nothing orders them.
    DataRace,
    /// A barrier that some invocations reach and others do not.
    DivergentBarrier,
    /// A matrix operation that only part of a subgroup reaches.
    DivergentMatrix,
    /// An operand that must be the same in every lane, and is not.
    MismatchedOperand,
    /// A shuffle or a broadcast from a lane that does not take part.
    InactiveLane,
    /// Invocations wait for an atomic that nothing can change.
    Deadlock,
    /// Loops have used up their budget of trips.
    EndlessLoop,
    /// A read of workgroup memory that nothing has written.
    UninitialisedRead,
    /// An unchecked access that leaves its buffer or array.
    OutOfBounds,
    /// Anything else that no device defines, such as a misaligned access.
    Undefined,
}

impl fmt::Display for ReportKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DataRace => "data race",
            Self::DivergentBarrier => "divergent barrier",
            Self::DivergentMatrix => "divergent matrix operation",
            Self::MismatchedOperand => "mismatched operand",
            Self::InactiveLane => "read from an inactive lane",
            Self::Deadlock => "deadlock",
            Self::EndlessLoop => "endless loop",
            Self::UninitialisedRead => "uninitialised read",
            Self::OutOfBounds => "out-of-bounds access",
            Self::Undefined => "undefined behaviour",
        })
    }
}

/// A place in the source that a [`Report`] points at, and who was there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub(crate) at: Location,
    pub(crate) text: String,
    pub(crate) workgroup: [u32; 3],
    pub(crate) invocation: Option<[u32; 3]>,
}

impl Label {
    /// The source file, as rustc names it.
    pub fn file(&self) -> &'static str {
        self.at.source.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> u32 {
        self.at.line
    }

    /// The id of the workgroup.
    pub fn workgroup(&self) -> [u32; 3] {
        self.workgroup
    }

    /// The local id of the invocation, if a single one is meant.
    pub fn invocation(&self) -> Option<[u32; 3]> {
        self.invocation
    }
}

/// A bug that the simulator found in a kernel. It prints as a diagnostic that quotes the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub(crate) kind: ReportKind,
    pub(crate) kernel: &'static str,
    /// The variable's name, and the index at each level of nesting.
    pub(crate) element: Option<(&'static str, Vec<u64>)>,
    pub(crate) labels: Vec<Label>,
    pub(crate) notes: Vec<(&'static str, String)>,
}

impl Report {
    /// What the kernel did.
    pub fn kind(&self) -> ReportKind {
        self.kind
    }

    /// Where the bug showed, and then any other place that has a part in it.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// The name of the buffer or the workgroup memory concerned.
    pub fn variable(&self) -> Option<&'static str> {
        self.element.as_ref().map(|(name, _)| *name)
    }

    /// The element concerned: one index for a buffer, and one for each level of an array in
    /// workgroup memory.
    pub fn index(&self) -> &[u64] {
        self.element.as_ref().map_or(&[], |(_, index)| index)
    }

    pub(crate) fn label(mut self: Box<Self>, label: Label) -> Box<Self> {
        self.labels.push(label);
        self
    }

    pub(crate) fn note(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.notes.push(("note", text.into()));
        self
    }

    pub(crate) fn help(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.notes.push(("help", text.into()));
        self
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Some((name, index)) = &self.element {
            write!(
                f,
                " at `{name}{}`",
                index
                    .iter()
                    .map(|index| format!("[{index}]"))
                    .collect::<String>()
            )?;
        }
        write!(f, " in kernel `{}`", self.kernel)?;

        let first = self.labels[0].at;
        let mut labels: Vec<_> = self.labels.iter().enumerate().collect();
        labels.sort_by_key(|(_, label)| {
            (
                label.file() != first.source.file,
                label.file(),
                label.line(),
            )
        });
        let width = labels
            .iter()
            .map(|(_, label)| label.line().to_string().len())
            .max()
            .unwrap_or(0);
        let gutter = " ".repeat(width);
        write!(f, "\n{gutter}--> {first}\n{gutter} |")?;
        let mut previous = None;
        for (position, Label { at, text, .. }) in labels {
            let (file, line) = previous.unwrap_or((first.source.file, at.line));
            if file != at.source.file {
                write!(f, "\n{gutter} |\n{gutter}::: {at}\n{gutter} |")?;
            } else if at.line > line + 1 {
                write!(f, "\n...")?;
            }
            if previous.replace((at.source.file, at.line)) != Some((at.source.file, at.line)) {
                write!(
                    f,
                    "\n{:width$} | {}",
                    at.line,
                    at.text().unwrap_or_default()
                )?;
            }
            write!(
                f,
                "\n{gutter} | {:>1$} {text}",
                if position == 0 { '^' } else { '-' },
                at.column as usize
            )?;
        }
        write!(f, "\n{gutter} |")?;
        self.notes
            .iter()
            .try_for_each(|(kind, text)| write!(f, "\n{gutter} = {kind}: {text}"))
    }
}

impl std::error::Error for Report {}
