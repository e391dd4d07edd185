//! A model in GGUF, llama.cpp's format: settings, vocabulary and tensors in one file, or in several
//! numbered ones.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gguf_rs_lib::format::TensorInfo;
use gguf_rs_lib::prelude::{GGUFError, GGUFHeader, GGUFTensorType, Metadata, MetadataValue};
use spirl_sample_models::{Extent, FloatType, Folder};

use super::{Files, Names, Source, Tensors};
use crate::config::{Config, Pairing, Rope, Scaling};
use crate::weights::{BlockType, Format, Stored};

const NAMES: Names = Names {
    embeddings: "token_embd",
    final_norm: "output_norm",
    output: "output",
    layer: "blk",
    attention_norm: "attn_norm",
    queries: "attn_q",
    keys: "attn_k",
    values: "attn_v",
    attention_output: "attn_output",
    feed_forward_norm: "ffn_norm",
    gate: "ffn_gate",
    up: "ffn_up",
    down: "ffn_down",
};

/// A file's metadata. A setting of the wrong type is an error, and not a reason for its default.
pub struct Settings {
    pub path: PathBuf,
    metadata: Metadata,
}

/// A whole number of any width and sign, if it is not negative.
pub fn size(value: &MetadataValue) -> Option<usize> {
    let signed = || value.as_i64()?.try_into().ok();
    value.as_u64().or_else(signed)?.try_into().ok()
}

impl Settings {
    pub fn optional<'a, T>(
        &'a self,
        key: &str,
        convert: impl Fn(&'a MetadataValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let convert = |value| {
            convert(value).with_context(|| format!("its `{key}` has a type that is not supported"))
        };
        self.metadata.get(key).map(convert).transpose()
    }

    pub fn required<'a, T>(
        &'a self,
        key: &str,
        convert: impl Fn(&'a MetadataValue) -> Option<T>,
    ) -> Result<T> {
        let value = self.optional(key, convert)?;
        value.with_context(|| format!("it has no `{key}`"))
    }

    fn check_architecture(&self) -> Result<()> {
        let architecture = self.required("general.architecture", MetadataValue::as_str)?;
        ensure!(
            architecture == "llama",
            "the architecture `{architecture}` is not supported; `llama` is"
        );
        let experts = self.optional("llama.expert_count", size)?.unwrap_or(0);
        ensure!(
            experts == 0,
            "it is a mixture of {experts} experts, an architecture that is not supported"
        );
        Ok(())
    }

    fn linear_scaling(&self) -> Result<Option<Scaling>> {
        let kind = self.optional("llama.rope.scaling.type", MetadataValue::as_str)?;
        let factor = self.optional("llama.rope.scaling.factor", MetadataValue::as_f64)?;
        let older = self.optional("llama.rope.scale_linear", MetadataValue::as_f64)?;
        match kind {
            Some("none") => Ok(None),
            // Zero stands for no factor.
            None | Some("linear") => Ok(factor
                .or(older)
                .filter(|&it| it != 0.0)
                .map(Scaling::Linear)),
            Some(other) => bail!("the RoPE scaling `{other}` is not supported; `linear` is"),
        }
    }

    /// `rope_factors` is the tensor in which Llama 3's scaling is worked out.
    fn config(&self, vocabulary: usize, rope_factors: Option<Vec<f32>>) -> Result<Config> {
        let width = self.required("llama.embedding_length", size)?;
        let heads = self.required("llama.attention.head_count", size)?;
        let key_heads = self.optional("llama.attention.head_count_kv", size)?;
        let head_size = self.optional("llama.attention.key_length", size)?;
        let head_size = head_size.unwrap_or(width / heads.max(1));
        for key in ["llama.attention.value_length", "llama.rope.dimension_count"] {
            let len = self.optional(key, size)?.unwrap_or(head_size);
            ensure!(
                len == head_size,
                "its `{key}` is {len}, which is not supported with heads of {head_size}"
            );
        }
        let window = self.optional("llama.attention.sliding_window", size)?;
        let epsilon = "llama.attention.layer_norm_rms_epsilon";
        let base = self.optional("llama.rope.freq_base", MetadataValue::as_f64)?;
        let scalings = [self.linear_scaling()?, rope_factors.map(Scaling::Each)];
        let config = Config {
            vocabulary,
            context: self.required("llama.context_length", size)?,
            layers: self.required("llama.block_count", size)?,
            width,
            hidden: self.required("llama.feed_forward_length", size)?,
            heads,
            key_heads: key_heads.unwrap_or(heads),
            head_size,
            window: window.filter(|&keys| keys > 0),
            norm_epsilon: self.required(epsilon, MetadataValue::as_f64)? as f32,
            rope: Rope {
                base: base.unwrap_or(1e4),
                scalings: scalings.into_iter().flatten().collect(),
                pairing: Pairing::Neighbours,
            },
        };
        config.checked()
    }
}

/// What precedes the tensors in one file.
struct Header {
    settings: Settings,
    tensors: Vec<TensorInfo>,
    data_start: u64,
    file_len: u64,
}

fn explain(error: impl Into<GGUFError>) -> anyhow::Error {
    match error.into() {
        GGUFError::Io(error) if error.kind() != ErrorKind::UnexpectedEof => {
            anyhow!("cannot read it: {error}")
        }
        GGUFError::Io(_) | GGUFError::UnexpectedEof => anyhow!("it is cut short, in its header"),
        error => anyhow!("its header is cut short or damaged: {error}"),
    }
}

fn format(kind: GGUFTensorType) -> Result<Format> {
    Ok(match kind {
        GGUFTensorType::F32 => Format::Floats(FloatType::F32),
        GGUFTensorType::F16 => Format::Floats(FloatType::F16),
        GGUFTensorType::BF16 => Format::Floats(FloatType::Bf16),
        GGUFTensorType::Q4_0 => Format::Blocks(BlockType::Q4_0),
        GGUFTensorType::Q5_0 => Format::Blocks(BlockType::Q5_0),
        GGUFTensorType::Q8_0 => Format::Blocks(BlockType::Q8_0),
        GGUFTensorType::Q4_K => Format::Blocks(BlockType::Q4K),
        GGUFTensorType::Q5_K => Format::Blocks(BlockType::Q5K),
        GGUFTensorType::Q6_K => Format::Blocks(BlockType::Q6K),
        other => bail!(
            "its type {other} is not supported; F32, F16, BF16, Q4_0, Q5_0, Q8_0, Q4_K, Q5_K and \
             Q6_K are"
        ),
    })
}

impl Header {
    fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| path.display().to_string())
    }

    fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).context("cannot read it")?;
        let file_len = file.metadata()?.len();
        let mut file = BufReader::new(file);
        let mut start = [0; 8];
        file.read_exact(&mut start).map_err(explain)?;
        let [b'G', b'G', b'U', b'F', version @ ..] = start else {
            bail!("it is not a GGUF file; for a model in safetensors, give its folder");
        };
        let version = u32::from_le_bytes(version);
        ensure!(
            matches!(version, 2 | 3),
            "its version {version} is not supported; 2 and 3 are, if they are little-endian"
        );
        // The parser knows only version 3, which is version 2 with leave to be big-endian.
        let counts = GGUFHeader::read_from(&mut b"GGUF\x03\0\0\0".chain(&mut file));
        let counts = counts.map_err(explain)?;
        let metadata = Metadata::read_from(&mut file, counts.metadata_kv_count).map_err(explain)?;
        let tensors = (0..counts.tensor_count)
            .map(|_| TensorInfo::read_from(&mut file).map_err(explain))
            .collect::<Result<_>>()?;
        let alignment = metadata.tensor_alignment().map_err(explain)? as u64;
        Ok(Self {
            settings: Settings {
                path: path.to_owned(),
                metadata,
            },
            tensors,
            data_start: file.stream_position()?.next_multiple_of(alignment),
            file_len,
        })
    }

    fn locate(&self, info: &TensorInfo) -> Result<Stored> {
        let kind = GGUFTensorType::from_u32(info.tensor_type)
            .map_err(|_| anyhow!("its type, number {}, is not supported", info.tensor_type))?;
        let format = format(kind)?;
        let row_len = info.dimensions.first().copied().unwrap_or(1);
        ensure!(
            row_len.is_multiple_of(kind.block_size() as u64),
            "its rows of {row_len} are not whole blocks of {kind}"
        );
        let mut sizes = info.dimensions.iter();
        let len = sizes
            .try_fold(1, |count: u64, &size| count.checked_mul(size))
            .and_then(|count| kind.checked_calculate_size(count))
            .context("its shape is damaged")?;
        let start = self.data_start.saturating_add(info.offset);
        let end = start.saturating_add(len);
        ensure!(
            end <= self.file_len,
            "the file is cut short: it has {} bytes, and this tensor ends at {end}",
            self.file_len
        );
        Ok(Stored {
            name: info.name.clone(),
            format,
            // GGUF lists the axis that varies fastest first.
            shape: info
                .dimensions
                .iter()
                .rev()
                .map(|&it| it as usize)
                .collect(),
            extent: Extent {
                path: self.settings.path.clone(),
                start,
                len: len.try_into()?,
            },
        })
    }

    fn add_tensors(&self, all: &mut BTreeMap<String, Stored>) -> Result<()> {
        for info in &self.tensors {
            let place = || format!("{}: tensor `{}`", self.settings.path.display(), info.name);
            all.insert(info.name.clone(), self.locate(info).with_context(place)?);
        }
        Ok(())
    }
}

/// The names of the other files of a model that is split.
fn later_parts(settings: &Settings, name: &str) -> Result<impl Iterator<Item = String>> {
    let count = settings.optional("split.count", size)?.unwrap_or(1);
    let suffix = move |part| format!("-{part:05}-of-{count:05}.gguf");
    let stem = name.strip_suffix(&suffix(1));
    ensure!(
        count <= 1 || stem.is_some(),
        "it is one of {count} parts; give the first, whose name must end in `{}`",
        suffix(1)
    );
    Ok((2..=count).map(move |part| format!("{}{}", stem.unwrap_or_default(), suffix(part))))
}

pub fn open(folder: &Folder, name: &str) -> Result<Files> {
    let first = Header::open(&folder.file(name)?)?;
    let settings = &first.settings;
    let path = || settings.path.display().to_string();
    let later_parts = later_parts(settings, name).with_context(path)?;
    settings.check_architecture().with_context(path)?;

    let mut all = BTreeMap::new();
    first.add_tensors(&mut all)?;
    for part in later_parts {
        Header::open(&folder.file(&part)?)?.add_tensors(&mut all)?;
    }
    let rope_factors = all.remove("rope_freqs.weight");
    let rope_factors = rope_factors.as_ref().map(Stored::floats).transpose()?;
    let embeddings = all.get("token_embd.weight");
    let vocabulary = embeddings.and_then(|tensor| tensor.shape.first());
    let vocabulary = *vocabulary.context("the model has no tensor `token_embd.weight`")?;
    let config = settings
        .config(vocabulary, rope_factors)
        .with_context(path)?;
    Ok(Files {
        tensors: Tensors::assign(all, &NAMES, &config)?,
        config,
        source: Source::Gguf(first.settings),
    })
}
