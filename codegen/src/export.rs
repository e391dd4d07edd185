//! A module as files: for another program to load, and for a person to read.

use std::hash::BuildHasher;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};
use spirl_trace::{Parameter, ParameterKind};

use crate::{CompileError, Module, error::Result, ir::Param, spirv};

/// It rises when a reader of the last one could misread the next. Adding a key does not raise it.
const REFLECTION_VERSION: u32 = 1;

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Module {
    /// What a program needs to know to run the module without spirl, as JSON. `docs/embedding.md`
    /// defines it.
    ///
    /// It is an error if the kernel prints or takes images, which only spirl's runtime can set up.
    pub fn reflection(&self) -> Result<String> {
        let ir = &self.ir;
        let layout = &self.layout;
        if !ir.prints.is_empty() || !ir.images.is_empty() {
            let name = ir.name;
            return Err(CompileError::unsupported(format!(
                "`{name}` prints or takes images, so it needs spirl's runtime"
            )));
        }
        let field = |word: usize| {
            layout.params[word].map(|(offset, size)| json!({"offset": offset, "size": size}))
        };
        let parameter = |&Parameter {
                             name,
                             kind,
                             type_name,
                             ..
                         }: &Parameter| {
            let words: Vec<_> = (0..ir.param_names.len())
                .filter(|&word| ir.param_names[word] == name)
                .collect();
            let Some(Param::Buffer { element_bytes, .. }) =
                words.first().map(|&word| ir.params[word])
            else {
                return json!({"name": name, "type": type_name, "fields": words.into_iter().map(field).collect::<Vec<_>>()});
            };
            json!({
                "name": name, "type": type_name, "element_bytes": element_bytes, "writable": kind == ParameterKind::SliceMut,
                "address": field(words[0]), "binding": layout.bindings[words[0]], "length": field(words[1]),
            })
        };
        let (capabilities, extensions) = spirv::requirements(ir, &self.target)?;
        let faults = layout.can_fault.then(|| {
            let messages: Vec<_> = ir.faults.iter().map(ToString::to_string).collect();
            json!({"offset": layout.fault_record, "bytes": 16 + crate::HARMLESS_BYTES, "messages": messages})
        });
        // wgpu pads a structure to its alignment.
        let argument_bytes = layout
            .bytes
            .next_multiple_of(if self.target.uses_descriptors { 8 } else { 1 });
        let reflection = json!({
            "version": REFLECTION_VERSION, "kernel": ir.name, "target": self.target.name, "entry_point": self.entry_point,
            "workgroup_size": ir.workgroup, "subgroup_size": ir.subgroup_size, "shared_bytes": self.shared_bytes(),
            "capabilities": capabilities, "extensions": extensions, "argument_bytes": argument_bytes,
            "parameters": self.parameters.iter().map(parameter).collect::<Vec<Value>>(), "faults": faults,
        });
        Ok(format!("{reflection:#}\n"))
    }

    /// Writes `NAME.spv`, and its [reflection](Self::reflection) as `NAME.json`, in a folder that
    /// it makes if need be.
    ///
    /// With the same source and versions of spirl and rustc, the bytes are the same every time.
    pub fn save(&self, folder: impl AsRef<Path>, name: &str) -> io::Result<()> {
        let reflection = self.reflection().map_err(io::Error::other)?;
        write(
            folder.as_ref(),
            name,
            &[
                ("spv", &bytes(&self.words)),
                ("json", reflection.as_bytes()),
            ],
        )
    }

    /// Does what `SPIRL_DUMP` asks. A hash of the code tells variants apart, so a second run
    /// replaces the first's files.
    pub(crate) fn dump(&self) -> Result<()> {
        let Some(folder) = std::env::var_os("SPIRL_DUMP").filter(|folder| !folder.is_empty())
        else {
            return Ok(());
        };
        let name = format!(
            "{}-{:08x}",
            self.ir.name,
            rustc_hash::FxBuildHasher.hash_one(&self.words) as u32
        );
        let (words, text) = spirv::annotate(&self.ir, &self.target)?;
        let ir = format!("{:#}", self.ir);
        write(
            folder.as_ref(),
            &name,
            &[
                ("ir", ir.as_bytes()),
                ("spv", &bytes(&words)),
                ("spvasm", text.as_bytes()),
            ],
        )
        .map_err(|error| CompileError::unsupported(format!("SPIRL_DUMP is set, but {error}")))
    }
}

fn write(folder: &Path, name: &str, files: &[(&str, &[u8])]) -> io::Result<()> {
    let each = |&(extension, contents): &(&str, &[u8])| {
        fs::write(folder.join(format!("{name}.{extension}")), contents)
    };
    fs::create_dir_all(folder)
        .and_then(|()| files.iter().try_for_each(each))
        .map_err(|error| {
            io::Error::new(
                error.kind(),
                format!(
                    "`{name}` cannot be written in {}: {error}",
                    folder.display()
                ),
            )
        })
}
