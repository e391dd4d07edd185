//! Rust's names and source lines, for a module that a person will read.

use rspirv::dr::{Instruction, Operand::IdRef};
use rspirv::spirv::Op as Code;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::writer::{Id, directive};
use crate::ir::Location;

/// What has been said so far.
#[derive(Default)]
pub(super) struct Lines {
    files: FxHashMap<&'static str, Id>,
    /// The source's text for each `OpLine`, by how that is disassembled.
    pub texts: FxHashMap<String, String>,
    last: Option<(Option<Id>, Location)>,
}

impl Emitter<'_> {
    /// Says where the next instructions come from. That holds to the end of their basic block.
    pub(super) fn locate(&mut self, at: Location) {
        let here = Some((self.w.current(), at));
        let Some(lines) = self
            .lines
            .as_mut()
            .filter(|lines| lines.last != here && at != Location::NONE)
        else {
            return;
        };
        let file = *lines.files.entry(at.source.file).or_insert_with(|| {
            let id = self.w.id();
            self.w.module.debug_string_source.push(Instruction::new(
                Code::String,
                None,
                Some(id),
                vec![at.source.file.into()],
            ));
            id
        });
        lines.last = here;
        lines.texts.insert(
            format!("OpLine %{file} {} {}", at.line, at.column),
            at.text().unwrap_or_default().trim().into(),
        );
        self.w.run(
            Code::Line,
            vec![IdRef(file), at.line.into(), at.column.into()],
        );
    }

    /// Names the arguments and the workgroup memory.
    pub(super) fn name_all(&mut self) {
        let words = (0..)
            .zip(&self.kernel.param_names)
            .filter(|&(word, _)| self.arguments.layout.params[word as usize].is_some());
        let arguments = words.map(|(word, &name)| (self.arguments.param(word), name));
        let shared = self
            .shared
            .iter()
            .zip(&self.kernel.shared)
            .filter_map(|(id, shared)| id.zip(shared.name));
        let names = arguments
            .chain(shared)
            .map(|(id, name)| directive(Code::Name, vec![IdRef(id), name.into()]));
        self.w.module.debug_names.extend(names);
    }
}
