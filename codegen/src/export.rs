//! A module as files: for another program to load, and for a person to read.

use std::hash::BuildHasher;
use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};
use spirl_trace::{Parameter, ParameterKind};

use crate::error::Result;
use crate::ir::Param;
use crate::module::FAULT_RECORD_BYTES;
use crate::{CompileError, Module, spirv};

/// It rises when a reader of the last one could misread the next. Adding a key does not raise it.
const REFLECTION_VERSION: u32 = 1;

/// That of a module with spilled arguments, which a reader of version 1 would misplace.
const SPILLING_VERSION: u32 = 2;

/// The alignment of the arguments' structure behind a descriptor, to which wgpu pads it.
const WGPU_ARGUMENT_ALIGNMENT: u32 = 8;

impl Module {
    /// What a program needs to know to run the module without spirl, as JSON. `docs/embedding.md`
    /// defines it.
    ///
    /// It is an error if the kernel prints or takes images, which only spirl's runtime can set up.
    pub fn reflection(&self) -> Result<String> {
        let ir = &self.ir;
        if !ir.prints.is_empty() || !ir.images.is_empty() {
            let name = ir.name;
            return Err(CompileError::unsupported(format!(
                "`{name}` prints or takes images, so it needs spirl's runtime"
            )));
        }
        let requirements = spirv::requirements(ir, &self.target)?;
        let mut argument_bytes = self.layout.bytes;
        if self.target.uses_descriptors {
            argument_bytes = argument_bytes.next_multiple_of(WGPU_ARGUMENT_ALIGNMENT);
        }
        let parameters: Vec<_> = self
            .parameters
            .iter()
            .map(|parameter| self.reflect_parameter(parameter))
            .collect();
        let mut reflection = json!({
            "version": REFLECTION_VERSION,
            "kernel": ir.name,
            "target": self.target.name,
            "entry_point": self.entry_point,
            "workgroup_size": ir.workgroup,
            "subgroup_size": ir.dispatched_subgroup_size(),
            "shared_bytes": self.shared_bytes(),
            "capabilities": requirements.capabilities,
            "extensions": requirements.extensions,
            "argument_bytes": argument_bytes,
            "parameters": parameters,
            "faults": self.reflect_faults(),
        });
        if let Some(spill) = &self.layout.spill {
            reflection["version"] = SPILLING_VERSION.into();
            reflection["spill"] = json!({"offset": spill.address, "bytes": spill.bytes});
        }
        Ok(format!("{reflection:#}\n"))
    }

    /// One parameter of the Rust function, which is any number of the IR's.
    fn reflect_parameter(&self, parameter: &Parameter) -> Value {
        let names = &self.ir.param_names;
        let words: Vec<_> = (0..names.len())
            .filter(|&word| names[word] == parameter.name)
            .collect();
        let is_buffer = |word: usize| matches!(self.ir.params[word], Param::Buffer { .. });
        let mut reflection = match words[..] {
            [address, _] if is_buffer(address) && parameter.kind != ParameterKind::Compound => {
                self.reflect_slice(address)
            }
            _ => {
                let is_length = |word: usize| word > 0 && is_buffer(word - 1);
                let numbers = words
                    .iter()
                    .filter(|&&word| !is_buffer(word) && !is_length(word));
                let fields: Vec<_> = numbers.map(|&word| self.reflect_word(word)).collect();
                json!({"fields": fields})
            }
        };
        if parameter.kind == ParameterKind::Compound {
            let addresses = words.iter().filter(|&&word| is_buffer(word));
            reflection["slices"] = addresses.map(|&word| self.reflect_slice(word)).collect();
        }
        reflection["name"] = parameter.name.into();
        reflection["type"] = parameter.type_name.into();
        reflection
    }

    /// A slice or a reference, by the position of its address among the IR's parameters.
    fn reflect_slice(&self, address: usize) -> Value {
        let Param::Buffer {
            element_bytes,
            writable,
        } = self.ir.params[address]
        else {
            return Value::Null;
        };
        json!({
            "name": self.ir.buffer_names.get(&(address as u32)),
            "element_bytes": element_bytes,
            "writable": writable,
            "address": self.reflect_word(address),
            "binding": self.layout.bindings[address],
            "length": self.reflect_word(address + 1),
        })
    }

    /// Where one of the IR's parameters lies among the arguments, or null if it is never read.
    fn reflect_word(&self, word: usize) -> Value {
        let spill = self.layout.spill.as_ref();
        if let Some((offset, size)) = spill.and_then(|spill| spill.params[word]) {
            return json!({"offset": offset, "size": size, "spilled": true});
        }
        match self.layout.params[word] {
            Some((offset, size)) => json!({"offset": offset, "size": size}),
            None => Value::Null,
        }
    }

    fn reflect_faults(&self) -> Value {
        if !self.layout.can_fault {
            return Value::Null;
        }
        let messages: Vec<_> = self.ir.faults.iter().map(ToString::to_string).collect();
        json!({
            "offset": self.layout.fault_record,
            "bytes": FAULT_RECORD_BYTES,
            "messages": messages,
        })
    }

    /// Writes `NAME.spv`, and its [reflection](Self::reflection) as `NAME.json`, in a folder that
    /// it makes if need be.
    ///
    /// With the same source and versions of spirl and rustc, the bytes are the same every time.
    pub fn save(&self, folder: impl AsRef<Path>, name: &str) -> io::Result<()> {
        let reflection = self.reflection().map_err(io::Error::other)?;
        let files = Files {
            folder: folder.as_ref(),
            name,
        };
        files.write("spv", bytes(&self.words))?;
        files.write("json", reflection)
    }

    /// If `SPIRL_DUMP` names a folder, writes the IR and the annotated SPIR-V there.
    ///
    /// A hash of the code tells variants apart, so a second run replaces the first's files.
    pub(crate) fn dump(&self) -> Result<()> {
        let folder = std::env::var_os("SPIRL_DUMP").unwrap_or_default();
        if folder.is_empty() {
            return Ok(());
        }
        let hash = rustc_hash::FxBuildHasher.hash_one(&self.words) as u32;
        let files = Files {
            folder: folder.as_ref(),
            name: &format!("{}-{hash:08x}", self.ir.name),
        };
        let annotated = spirv::annotate(&self.ir, &self.target)?;
        let failed = |error| CompileError::unsupported(format!("SPIRL_DUMP is set, but {error}"));
        files
            .write("ir", format!("{:#}", self.ir))
            .map_err(failed)?;
        files
            .write("spv", bytes(&annotated.words))
            .map_err(failed)?;
        files.write("spvasm", annotated.text).map_err(failed)
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Files in one folder that differ only in their extensions.
struct Files<'a> {
    folder: &'a Path,
    name: &'a str,
}

impl Files<'_> {
    fn write(&self, extension: &str, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let Self { folder, name } = self;
        let explain = |error: io::Error| {
            let folder = folder.display();
            let message = format!("`{name}` cannot be written in {folder}: {error}");
            io::Error::new(error.kind(), message)
        };
        fs::create_dir_all(folder).map_err(explain)?;
        fs::write(folder.join(format!("{name}.{extension}")), contents).map_err(explain)
    }
}
