//! Finds a model's files, in a folder or on the Hugging Face hub, and reads its settings.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use tokenizers::Tokenizer;

#[cfg(feature = "hub")]
use crate::hub::download;

#[cfg(not(feature = "hub"))]
fn download(_model: &str, _file: &str) -> Result<Option<PathBuf>> {
    Err(anyhow!("this program was built without the feature `hub`"))
}

/// Where a model's files are.
pub enum Folder {
    /// On this machine.
    Local(PathBuf),
    /// On the hub, under this name. Each file is downloaded when it is first wanted.
    Hub(String),
}

impl Folder {
    /// `model` is a folder, or else a name such as `example`.
    pub fn find(model: &str, example: &str) -> Result<Self> {
        let path = PathBuf::from(model);
        if path.is_dir() {
            return Ok(Self::Local(path));
        }
        let is_name =
            model.split('/').count() == 2 && !model.starts_with(['.', '/', '~']) && !path.exists();
        ensure!(
            is_name,
            "there is no folder `{model}`, and it is not a name such as `{example}`"
        );
        Ok(Self::Hub(model.into()))
    }

    /// The path of a file that the model need not have.
    pub fn optional(&self, name: &str) -> Result<Option<PathBuf>> {
        // A name may come from another of the model's files.
        let mut parts = Path::new(name).components();
        ensure!(
            parts.all(|part| matches!(part, Component::Normal(_))),
            "the file `{name}` would lie outside the model's folder"
        );
        match self {
            Self::Local(folder) => Ok(Some(folder.join(name)).filter(|path| path.is_file())),
            Self::Hub(model) => download(model, name).with_context(|| {
                format!("there is no folder `{model}`, and its {name} cannot be downloaded")
            }),
        }
    }

    /// The path of a file that the model must have.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        self.optional(name)?.with_context(|| match self {
            Self::Local(folder) => {
                let folder = folder.display();
                format!("the model in {folder} is incomplete: it has no {name}")
            }
            Self::Hub(model) => {
                format!("there is no folder `{model}`, and the hub has no {name} under that name")
            }
        })
    }

    /// Reads a file. Any error names it.
    pub fn parse<T>(&self, name: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let path = self.file(name)?;
        fs::read(&path)
            .context("cannot read it")
            .and_then(|bytes| parse(&bytes))
            .with_context(|| path.display().to_string())
    }

    /// Reads a file of JSON.
    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.parse(name, |bytes| Ok(serde_json::from_slice(bytes)?))
    }

    /// Reads `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        self.parse("tokenizer.json", |bytes| {
            Tokenizer::from_bytes(bytes).map_err(|error| anyhow!(error))
        })
    }
}

/// Reads the setting `eos_token_id`, for serde's `deserialize_with`.
pub fn one_or_more<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<u32>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Tokens {
        One(u32),
        More(Vec<u32>),
    }
    match Tokens::deserialize(source) {
        Ok(Tokens::One(token)) => Ok(vec![token]),
        Ok(Tokens::More(tokens)) if !tokens.is_empty() => Ok(tokens),
        _ => Err(serde::de::Error::custom(
            "`eos_token_id` must be a token, or a list of one or more",
        )),
    }
}
