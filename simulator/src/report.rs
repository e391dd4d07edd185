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
    pub(crate) element: Option<Element>,
    /// There is at least one.
    pub(crate) labels: Vec<Label>,
    /// The lines that follow the quoted source, each starting with `note:` or `help:`.
    pub(crate) notes: Vec<String>,
}

/// The part of a buffer or of workgroup memory that a [`Report`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub variable: &'static str,
    /// One for each level of nesting.
    pub index: Vec<u64>,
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
        self.element.as_ref().map(|element| element.variable)
    }

    /// The element concerned: one index for a buffer, and one for each level of an array in
    /// workgroup memory.
    pub fn index(&self) -> &[u64] {
        self.element.as_ref().map_or(&[], |element| &element.index)
    }

    pub(crate) fn label(mut self: Box<Self>, label: Label) -> Box<Self> {
        self.labels.push(label);
        self
    }

    pub(crate) fn note(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.notes.push(format!("note: {}", text.into()));
        self
    }

    pub(crate) fn help(mut self: Box<Self>, text: impl Into<String>) -> Box<Self> {
        self.notes.push(format!("help: {}", text.into()));
        self
    }

    /// Quotes the line of each label as rustc would, in order, starting in the first label's file.
    fn quote_source(&self, f: &mut fmt::Formatter<'_>, gutter: &str) -> fmt::Result {
        let first = self.labels[0].at;
        let mut labels: Vec<_> = self.labels.iter().enumerate().collect();
        labels.sort_by_key(|(_, label)| {
            let is_elsewhere = label.file() != first.source.file;
            (is_elsewhere, label.file(), label.line())
        });
        write!(f, "\n{gutter}--> {first}\n{gutter} |")?;
        let mut previous: Option<Location> = None;
        for (position, Label { at, text, .. }) in labels {
            let file = previous.unwrap_or(first).source.file;
            let previous_line = previous.map(|previous| previous.line);
            if file != at.source.file {
                write!(f, "\n{gutter} |\n{gutter}::: {at}\n{gutter} |")?;
            } else if previous_line.is_some_and(|line| at.line > line + 1) {
                write!(f, "\n...")?;
            }
            if file != at.source.file || previous_line != Some(at.line) {
                let width = gutter.len();
                let source = at.text().unwrap_or_default();
                write!(f, "\n{:width$} | {source}", at.line)?;
            }
            let marker = if position == 0 { '^' } else { '-' };
            let column = at.column as usize;
            write!(f, "\n{gutter} | {marker:>column$} {text}")?;
            previous = Some(*at);
        }
        write!(f, "\n{gutter} |")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        if let Some(element) = &self.element {
            write!(f, " at `{}", element.variable)?;
            for index in &element.index {
                write!(f, "[{index}]")?;
            }
            write!(f, "`")?;
        }
        write!(f, " in kernel `{}`", self.kernel)?;

        // The gutter is as wide as the longest line number.
        let last_line = self.labels.iter().map(Label::line).max().unwrap_or(0);
        let gutter = " ".repeat(last_line.to_string().len());
        self.quote_source(f, &gutter)?;
        for note in &self.notes {
            write!(f, "\n{gutter} = {note}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Report {}
