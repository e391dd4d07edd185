//! Finds a model's files, in a folder or on the Hugging Face hub, and reads its settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer};
use spirl_sample_models::{Folder, one_or_more};
use tokenizers::Tokenizer;

use crate::{layers::HEAD, weights};

const CONFIG: &str = "config.json";
const GENERATION: &str = "generation_config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const NAMES: [&str; 4] = [CONFIG, GENERATION, TOKENIZER, WEIGHTS];

/// The folder of a model in the format of the transformers library.
pub struct Files(Folder);

/// The shape of a model, under the names that `config.json` has.
#[derive(Deserialize)]
pub struct Config {
    pub d_model: usize,
    pub num_mel_bins: usize,
    pub vocab_size: usize,
    pub max_source_positions: usize,
    pub max_target_positions: usize,
    pub encoder_layers: usize,
    pub decoder_layers: usize,
    pub encoder_ffn_dim: usize,
    pub decoder_ffn_dim: usize,
    encoder_attention_heads: usize,
    decoder_attention_heads: usize,
}

/// Its special tokens. A model for English alone has no languages and no tasks.
#[derive(Deserialize)]
pub struct Generation {
    pub decoder_start_token_id: u32,
    #[serde(deserialize_with = "one_or_more")]
    pub eos_token_id: Vec<u32>,
    pub no_timestamps_token_id: u32,
    #[serde(default, deserialize_with = "empty_if_null")]
    pub suppress_tokens: Vec<u32>,
    #[serde(default, deserialize_with = "empty_if_null")]
    pub begin_suppress_tokens: Vec<u32>,
    #[serde(default, deserialize_with = "empty_if_null")]
    pub lang_to_id: BTreeMap<String, u32>,
    #[serde(default, deserialize_with = "empty_if_null")]
    pub task_to_id: BTreeMap<String, u32>,
}

/// The transformers library writes `null` for a setting that it has not been given.
fn empty_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    source: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(source)?.unwrap_or_default())
}

impl Generation {
    /// Whether a token is neither text nor its end. Those follow the end in the vocabulary.
    pub fn is_special(&self, token: u32) -> bool {
        !self.eos_token_id.contains(&token) && self.eos_token_id.iter().any(|&end| end < token)
    }

    /// The token that says that nobody speaks. No setting names it, and its spelling varies, but in
    /// OpenAI's vocabularies it comes just before the one for no timestamps.
    pub fn no_speech_token(&self) -> Option<u32> {
        let mut others = self
            .lang_to_id
            .values()
            .chain(self.task_to_id.values())
            .chain([&self.decoder_start_token_id]);
        let token = self.no_timestamps_token_id.checked_sub(1)?;
        (self.is_special(token) && others.all(|&other| other != token)).then_some(token)
    }
}

impl Files {
    /// `model` is a folder, or else a name such as `openai/whisper-tiny`, which is downloaded
    /// unless it is cached.
    pub fn find(model: &str) -> Result<Self> {
        let folder = Folder::find(model, "openai/whisper-tiny")?;
        for name in NAMES {
            folder.file(name)?;
        }
        Ok(Self(folder))
    }

    pub(crate) fn config(&self) -> Result<Config> {
        self.0.parse(CONFIG, |bytes| {
            let config: Config =
                serde_json::from_slice(bytes).context("it does not describe a Whisper")?;
            let heads = [
                config.encoder_attention_heads,
                config.decoder_attention_heads,
            ];
            ensure!(
                heads.map(|heads| heads.checked_mul(HEAD)) == [Some(config.d_model); 2],
                "its heads are not {HEAD} wide"
            );
            let sizes = [
                config.d_model,
                config.num_mel_bins,
                config.max_source_positions,
                config.max_target_positions,
            ];
            ensure!(
                sizes.iter().all(|size| (5..=16384).contains(size)),
                "its sizes {sizes:?} are not all from 5 to 16384"
            );
            Ok(config)
        })
    }

    pub(crate) fn generation(&self) -> Result<Generation> {
        self.0.json(GENERATION)
    }

    /// The file of its tensors.
    pub(crate) fn weights(&self) -> Result<PathBuf> {
        self.0.file(WEIGHTS)
    }

    /// What turns its tokens into text.
    pub(crate) fn tokenizer(&self) -> Result<Tokenizer> {
        self.0.tokenizer()
    }

    /// Writes a copy whose matrices are in `Q8_0`. The folder is new, and appears whole or not at
    /// all.
    pub fn save_quantised(&self, folder: &Path) -> Result<()> {
        let quantised = weights::quantise_file(&self.weights()?)?;
        let save = || {
            ensure!(!folder.exists(), "it exists already");
            let beside = tempfile::tempdir_in(std::path::absolute(folder)?.with_file_name(""))?;
            let draft = beside.path().join("model");
            fs::create_dir(&draft)?;
            for name in [CONFIG, GENERATION, TOKENIZER] {
                fs::write(draft.join(name), fs::read(self.0.file(name)?)?)?;
            }
            fs::write(draft.join(WEIGHTS), quantised)?;
            Ok(fs::rename(draft, folder)?)
        };
        save().with_context(|| format!("cannot save the model in {}", folder.display()))
    }
}
