//! Small Llamas against a plain reference, and the command as its users run it. Nothing is
//! downloaded.

mod arithmetic;
mod command;
mod model;
mod reference;
mod saved;
mod text;

use std::path::PathBuf;

use gguf_rs_lib::prelude::GGUFBuilder;
use spirl_llama::Files;

use crate::model::Seeded;

/// A folder for a test's models.
struct Place(tempfile::TempDir);

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn find(&self, name: &str) -> Files {
        Files::find(self.path(name).to_str().unwrap()).unwrap()
    }

    /// Saves a model as the folder `m`.
    fn folder(&self, model: &Seeded, shards: usize) -> Files {
        model.save_folder(&self.path("m"), shards);
        self.find("m")
    }

    fn save(&self, name: &str, file: GGUFBuilder) {
        std::fs::write(self.path(name), file.build_to_bytes().unwrap().0).unwrap();
    }

    /// Saves a model as `m.gguf`.
    fn gguf(&self, file: GGUFBuilder) -> Files {
        self.save("m.gguf", file);
        self.find("m.gguf")
    }
}
