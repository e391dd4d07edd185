//! Rust's names and source lines, for a module that a person will read.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::Op as Code;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::writer::Id;
use crate::ir::Location;

/// The `OpLine`s so far.
#[derive(Default)]
pub(super) struct Lines {
    /// The `OpString` that holds each file's path.
    files: FxHashMap<&'static str, Id>,
    /// The source's text for each `OpLine`, by how that is disassembled.
    texts: FxHashMap<String, String>,
    last: Option<Position>,
}

/// An `OpLine` holds to the end of its basic block, so it is repeated in each.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Position {
    block: Option<Id>,
    at: Location,
}

impl Lines {
    /// Adds the source's text to each `OpLine` of a disassembly, as a comment.
    pub fn quote_in(&self, disassembly: &str) -> String {
        let mut quoted = String::new();
        for line in disassembly.lines() {
            quoted += line;
            if let Some(text) = self.texts.get(line.trim()) {
                quoted += " ; ";
                quoted += text;
            }
            quoted += "\n";
        }
        quoted
    }
}

impl Emitter<'_> {
    /// In an annotated module, says where the next instructions come from.
    pub(super) fn locate(&mut self, at: Location) {
        let Some(lines) = &mut self.lines else {
            return;
        };
        let w = &mut self.w;
        let block = w.current();
        let here = Some(Position { block, at });
        if at == Location::NONE || lines.last == here {
            return;
        }
        lines.last = here;

        let path = at.source.file;
        let file = *lines.files.entry(path).or_insert_with(|| w.string(path));
        w.run(
            Code::Line,
            vec![IdRef(file), at.line.into(), at.column.into()],
        );
        let disassembled = format!("OpLine %{file} {} {}", at.line, at.column);
        let text = at.text().unwrap_or_default().trim().into();
        lines.texts.insert(disassembled, text);
    }

    /// Names the arguments and the workgroup memory.
    pub(super) fn name_all(&mut self) {
        for (index, name) in self.kernel.param_names.iter().enumerate() {
            if self.arguments.layout.params[index].is_some() {
                self.w.name(self.arguments.param(index as u32), name);
            }
        }
        for (&variable, allocation) in self.shared.iter().zip(&self.kernel.shared) {
            if let (Some(variable), Some(name)) = (variable, allocation.name) {
                self.w.name(variable, name);
            }
        }
    }
}
