//! Positions in the user's source.

use std::fmt;

/// A run of lines from one source file, which the macros embed so that errors can quote it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The path as rustc prints it.
    pub file: &'static str,
    /// The number of the first line of `text`.
    pub first_line: u32,
    /// The lines. Empty where the macro could not see them.
    pub text: &'static str,
}

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The lines that it lies among.
    pub source: &'static Source,
    /// The line in the whole file.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

impl Location {
    /// Stands for code that the compiler made up.
    pub const NONE: Self = Self {
        source: &Source {
            file: "<generated>",
            first_line: 0,
            text: "",
        },
        line: 0,
        column: 0,
    };

    /// The text of the line, where it is known.
    pub fn text(&self) -> Option<&'static str> {
        let index = self.line.checked_sub(self.source.first_line)?;
        self.source.text.lines().nth(index as usize)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.source.file, self.line, self.column)
    }
}
