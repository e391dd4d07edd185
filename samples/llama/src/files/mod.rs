//! Finds a model, and describes it in the same terms whatever its format. Only headers and settings
//! are read here.

mod gguf;
mod gguf_vocabulary;
mod transformers;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use spirl_sample_models::Folder;

use crate::weights::{Format, Stored};
use crate::{Config, Vocabulary};

/// The name on the hub of the model that the command runs unless it is given another.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// A model whose settings are supported, and whose tensors are all there with the right shapes.
pub struct Files {
    /// Its sizes.
    pub config: Config,
    pub(crate) tensors: Tensors,
    source: Source,
}

/// Where the vocabulary is.
enum Source {
    Transformers(Folder),
    Gguf(gguf::Settings),
}

/// Each matrix has a row for each output.
pub(crate) struct Tensors {
    pub embeddings: Stored,
    pub layers: Vec<LayerTensors>,
    pub final_norm: Stored,
    /// Without one, the embeddings serve.
    pub output: Option<Stored>,
}

pub(crate) struct LayerTensors {
    pub attention_norm: Stored,
    pub queries_keys_values: [Stored; 3],
    pub attention_output: Stored,
    pub feed_forward_norm: Stored,
    pub gate_and_up: [Stored; 2],
    pub down: Stored,
}

/// What a format calls each tensor. Those of a layer follow `layer` and its number.
struct Names {
    embeddings: &'static str,
    final_norm: &'static str,
    output: &'static str,
    layer: &'static str,
    attention_norm: &'static str,
    queries: &'static str,
    keys: &'static str,
    values: &'static str,
    attention_output: &'static str,
    feed_forward_norm: &'static str,
    gate: &'static str,
    up: &'static str,
    down: &'static str,
}

impl Files {
    /// `model` is a GGUF file, a folder in the format of the transformers library, or a name on the
    /// hub. A name may be followed by a slash and a GGUF file. What is not cached is downloaded.
    pub fn find(model: &str) -> Result<Self> {
        let path = Path::new(model);
        if path.is_file() {
            let folder = Folder::Local(path.with_file_name(""));
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            return gguf::open(&folder, &name);
        }
        if !model.ends_with(".gguf") || path.is_dir() {
            return transformers::open(Folder::find(model, DEFAULT_MODEL)?);
        }
        match *model.splitn(3, '/').collect::<Vec<_>>() {
            [owner, name, file]
                if !model.starts_with(['.', '/', '~']) && !Path::new(owner).exists() =>
            {
                gguf::open(&Folder::Hub(format!("{owner}/{name}")), file)
            }
            _ => bail!("there is no file `{model}`"),
        }
    }

    /// Reads its tokenizer and its chat template.
    pub fn vocabulary(&self) -> Result<Vocabulary> {
        match &self.source {
            Source::Transformers(folder) => transformers::vocabulary(folder),
            Source::Gguf(settings) => gguf_vocabulary::read(settings),
        }
    }
}

impl Tensors {
    /// Gives each tensor its part. One that has none is an error, since the model may depend on it.
    fn assign(mut all: BTreeMap<String, Stored>, names: &Names, config: &Config) -> Result<Self> {
        let is_tied = !all.contains_key(&format!("{}.weight", names.output));
        let mut take = |name: &str, shape: &[usize]| {
            let name = format!("{name}.weight");
            let tensor = all.remove(&name);
            let tensor = tensor.with_context(|| format!("the model has no tensor `{name}`"))?;
            ensure!(
                tensor.shape == shape,
                "{tensor}: its shape is {:?}, and the model's settings call for {shape:?}",
                tensor.shape
            );
            Ok(tensor)
        };
        let Config {
            width,
            hidden,
            vocabulary,
            ..
        } = *config;
        let mut layers = Vec::new();
        for layer in 0..config.layers {
            let mut take =
                |name, shape: &[usize]| take(&format!("{}.{layer}.{name}", names.layer), shape);
            layers.push(LayerTensors {
                attention_norm: take(names.attention_norm, &[width])?,
                queries_keys_values: [
                    take(names.queries, &[config.query_width(), width])?,
                    take(names.keys, &[config.key_width(), width])?,
                    take(names.values, &[config.key_width(), width])?,
                ],
                attention_output: take(names.attention_output, &[width, config.query_width()])?,
                feed_forward_norm: take(names.feed_forward_norm, &[width])?,
                gate_and_up: [
                    take(names.gate, &[hidden, width])?,
                    take(names.up, &[hidden, width])?,
                ],
                down: take(names.down, &[width, hidden])?,
            });
        }
        let tensors = Self {
            embeddings: take(names.embeddings, &[vocabulary, width])?,
            layers,
            final_norm: take(names.final_norm, &[width])?,
            output: (!is_tied)
                .then(|| take(names.output, &[vocabulary, width]))
                .transpose()?,
        };
        if let Some(tensor) = all.values().next() {
            bail!(
                "{tensor}: it is not supported, since a dense Llama of these sizes has no such part"
            );
        }
        Ok(tensors)
    }

    pub fn matrices(&self) -> impl Iterator<Item = &Stored> {
        let layers = self.layers.iter().flat_map(|layer| {
            let joined = layer.queries_keys_values.iter().chain(&layer.gate_and_up);
            joined.chain([&layer.attention_output, &layer.down])
        });
        layers.chain([&self.embeddings]).chain(&self.output)
    }

    pub fn is_quantised(&self) -> bool {
        self.matrices()
            .any(|matrix| matches!(matrix.format, Format::Blocks(_)))
    }
}
