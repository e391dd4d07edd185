//! `SPIRL_DUMP=folder`: writes out every kernel that a launch compiles.

use std::hash::BuildHasher;
use std::path::Path;

use rustc_hash::FxBuildHasher;
use spirl_codegen::Module;

use crate::{Error, Result};

/// Variants of one kernel are told apart by a hash of their code, so that a second run overwrites the first's files.
pub(crate) fn dump(module: &Module) -> Result<()> {
    let Some(folder) = std::env::var_os("SPIRL_DUMP").filter(|folder| !folder.is_empty()) else { return Ok(()) };
    let (folder, name) = (Path::new(&folder), module.ir().name);
    let write = |extension: &str, contents: &[u8]| {
        let hash = FxBuildHasher.hash_one(module.words()) as u32;
        std::fs::write(folder.join(format!("{name}-{hash:08x}.{extension}")), contents)
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| write("ir", format!("{:#}", module.ir()).as_bytes()))
        .and_then(|()| write("spv", bytemuck::cast_slice(module.words())))
        .and_then(|()| write("spvasm", module.disassemble().as_bytes()))
        .map_err(|error| {
            Error::InvalidArgument(format!("cannot write to {} for SPIRL_DUMP: {error}", folder.display()))
        })
}
