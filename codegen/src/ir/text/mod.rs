//! Tests of passes, written as IR in the printer's syntax.
//!
//! A test gives a body, after any declarations of its own. The rest of the kernel is always this:
//!
//! ```text
//! kernel test, workgroup [64, 1, 1], subgroup size 32 {
//!   param p0: &[4 bytes]
//!   param p1: i64
//!   param p2: &mut [4 bytes]
//!   param p3: i64
//!   param p4: i32
//! ```
//!
//! The text may go beyond what the printer writes in three ways. Values, labels and variables may
//! have names in place of numbers. A line may end in a `//` comment. And a check may leave out its
//! fault's kind.

mod parse;

use std::fmt::Write;

pub(crate) use parse::parse;
use rustc_hash::FxHashMap;

use super::{Kernel, verify};

/// Asserts that `pass` turns `before` into `after`.
#[track_caller]
pub(crate) fn assert_pass(pass: impl FnOnce(&mut Kernel), before: &str, after: &str) {
    let mut kernel = parse(before);
    pass(&mut kernel);
    assert_ir(&kernel, after);
}

/// Asserts that `pass` leaves `text` as it is.
#[track_caller]
pub(crate) fn assert_unchanged(pass: impl FnOnce(&mut Kernel), text: &str) {
    assert_pass(pass, text, text);
}

/// Asserts that `pass` does what the opening comment of a module shows. `source` is the module's
/// text, whose first two blocks of IR are the kernel before and after.
#[track_caller]
pub(crate) fn assert_example(source: &str, pass: impl FnOnce(&mut Kernel)) {
    let examples = examples(source);
    assert_pass(pass, &examples[0], &examples[1]);
}

/// The blocks that are fenced as `text` in a module's opening comment.
pub(crate) fn examples(source: &str) -> Vec<String> {
    let comment: Vec<_> = source
        .lines()
        .map_while(|line| line.strip_prefix("//!"))
        .collect();
    let comment = comment.join("\n");
    let fenced = comment.split("```");
    fenced
        .filter_map(|block| Some(block.strip_prefix("text\n")?.to_owned()))
        .collect()
}

/// Asserts that a kernel is valid, and is the one that `expected` describes.
#[track_caller]
pub(crate) fn assert_ir(kernel: &Kernel, expected: &str) {
    let found = listing(kernel);
    assert_eq!(verify(kernel), Ok(()), "in:\n{found}");
    let expected = numbered(expected);
    assert!(found == expected, "expected:\n{expected}\nfound:\n{found}");
}

/// The printed kernel, without the lines that every test has.
pub(crate) fn listing(kernel: &Kernel) -> String {
    let usual = parse("").to_string();
    let text = kernel.to_string();
    let own_lines = text
        .lines()
        .skip(1)
        .filter(|line| !usual.lines().any(|usual| usual == *line));
    numbered(&own_lines.collect::<Vec<_>>().join("\n"))
}

/// The lines of a text that hold code, without their comments and their indentation.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim())
        .filter(|line| !line.is_empty())
}

/// The text with numbers in place of names, indented as the printer does, and with no comments and
/// no kinds of fault. Two texts of one kernel are then equal.
fn numbered(text: &str) -> String {
    let mut names = Names::default();
    let mut result = String::new();
    let mut depth = 0;
    for line in code_lines(text) {
        let line = line.trim_end_matches(" (OutOfBounds)");
        depth -= usize::from(line.starts_with('}'));
        writeln!(result, "{}{}", "  ".repeat(depth), names.number(line)).unwrap();
        depth += usize::from(line.ends_with('{'));
    }
    result
}

/// The numbers that the printer would give to the names met so far.
#[derive(Default)]
struct Names {
    values: FxHashMap<String, usize>,
    labels: FxHashMap<String, usize>,
    vars: FxHashMap<String, usize>,
}

impl Names {
    fn number(&mut self, line: &str) -> String {
        let is_in_word = |c: char| c.is_alphanumeric() || "_%'".contains(c);
        let mut is_declared_next = false;
        let mut result = String::new();
        for piece in line.split_inclusive(|c| !is_in_word(c)) {
            let word = piece.trim_end_matches(|c| !is_in_word(c));
            result += &if word.starts_with('%') {
                format!("%{}", number_of(&mut self.values, word))
            } else if word.starts_with('\'') {
                format!("'{}", number_of(&mut self.labels, word))
            } else if is_declared_next || self.vars.contains_key(word) {
                format!("v{}", number_of(&mut self.vars, word))
            } else {
                word.to_owned()
            };
            result += &piece[word.len()..];
            is_declared_next = word == "var" || word == "table";
        }
        result
    }
}

fn number_of(numbers: &mut FxHashMap<String, usize>, name: &str) -> usize {
    let next = numbers.len();
    *numbers.entry(name.to_owned()).or_insert(next)
}
