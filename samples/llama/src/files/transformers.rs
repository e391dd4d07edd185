//! A model in the format of the transformers library: settings in JSON, and tensors in one
//! safetensors file or several.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use spirl_sample_models::{Folder, SafeFile, one_or_more};

use super::{Files, Names, Source, Tensors};
use crate::config::{Config, Pairing, Rope, Scaling};
use crate::text::{Template, Vocabulary};
use crate::weights::{Format, Stored};

const CONFIG: &str = "config.json";
const GENERATION: &str = "generation_config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

const NAMES: Names = Names {
    embeddings: "model.embed_tokens",
    final_norm: "model.norm",
    output: "lm_head",
    layer: "model.layers",
    attention_norm: "input_layernorm",
    queries: "self_attn.q_proj",
    keys: "self_attn.k_proj",
    values: "self_attn.v_proj",
    attention_output: "self_attn.o_proj",
    feed_forward_norm: "post_attention_layernorm",
    gate: "mlp.gate_proj",
    up: "mlp.up_proj",
    down: "mlp.down_proj",
};

/// `config.json`. What it leaves out takes that library's default.
#[derive(Deserialize)]
struct Settings {
    vocab_size: usize,
    max_position_embeddings: usize,
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rms_norm_eps: Option<f32>,
    #[serde(default = "mistral_window")]
    sliding_window: Option<usize>,
    #[serde(default)]
    tie_word_embeddings: bool,
    rope_theta: Option<f64>,
    rope_scaling: Option<RopeSettings>,
    /// Version 5 of the library writes this in place of the last two.
    rope_parameters: Option<RopeSettings>,
}

fn mistral_window() -> Option<usize> {
    Some(4096)
}

#[derive(Deserialize, Default)]
struct RopeSettings {
    rope_type: Option<String>,
    /// The older name of `rope_type`. A file may have both.
    r#type: Option<String>,
    rope_theta: Option<f64>,
    factor: Option<f64>,
    low_freq_factor: Option<f64>,
    high_freq_factor: Option<f64>,
    original_max_position_embeddings: Option<f64>,
}

impl RopeSettings {
    fn scaling(&self) -> Result<Option<Scaling>> {
        let need = |value: Option<f64>, name| {
            value.with_context(|| format!("its RoPE scaling has no `{name}`"))
        };
        let kind = self.rope_type.as_deref().or(self.r#type.as_deref());
        Ok(match kind {
            None | Some("default") => None,
            Some("linear") => Some(Scaling::Linear(need(self.factor, "factor")?)),
            Some("llama3") => Some(Scaling::Llama3 {
                factor: need(self.factor, "factor")?,
                slow_turns: need(self.low_freq_factor, "low_freq_factor")?,
                fast_turns: need(self.high_freq_factor, "high_freq_factor")?,
                original_context: need(
                    self.original_max_position_embeddings,
                    "original_max_position_embeddings",
                )?,
            }),
            Some(other) => {
                bail!("the RoPE scaling `{other}` is not supported; `linear` and `llama3` are")
            }
        })
    }
}

/// Refuses the settings that would make it another kind of model.
fn check_architecture(json: &Value) -> Result<()> {
    let kind = json["model_type"].as_str();
    let kind = kind.context("it has no `model_type`")?;
    ensure!(
        ["llama", "mistral"].contains(&kind),
        "the architecture `{kind}` is not supported; `llama` and `mistral` are"
    );
    let classes = json["architectures"].as_array().into_iter().flatten();
    for class in classes.filter_map(Value::as_str) {
        ensure!(
            ["LlamaForCausalLM", "LLaMAForCausalLM", "MistralForCausalLM"].contains(&class),
            "the architecture `{class}` is not supported; LlamaForCausalLM and \
             MistralForCausalLM are"
        );
    }
    for (setting, supported) in [
        ("/hidden_act", Value::from("silu")),
        ("/attention_bias", false.into()),
        ("/mlp_bias", false.into()),
        ("/rope_interleaved", false.into()),
        ("/partial_rotary_factor", 1.0.into()),
        ("/rope_parameters/partial_rotary_factor", 1.0.into()),
        ("/layer_types", Value::Null),
        ("/quantization_config/quant_method", Value::Null),
    ] {
        if let Some(value) = json.pointer(setting).filter(|value| !value.is_null()) {
            ensure!(
                *value == supported,
                "its `{}` is {value}, which is not supported",
                &setting[1..]
            );
        }
    }
    Ok(())
}

struct Described {
    config: Config,
    is_tied: bool,
}

fn describe(bytes: &[u8]) -> Result<Described> {
    let json: Value = serde_json::from_slice(bytes)?;
    check_architecture(&json)?;
    let is_mistral = json["model_type"] == "mistral";
    let settings = Settings::deserialize(json)?;
    let heads = settings.num_attention_heads;
    let rope = (settings.rope_scaling)
        .or(settings.rope_parameters)
        .unwrap_or_default();
    let config = Config {
        vocabulary: settings.vocab_size,
        context: settings.max_position_embeddings,
        layers: settings.num_hidden_layers,
        width: settings.hidden_size,
        hidden: settings.intermediate_size,
        heads,
        key_heads: settings.num_key_value_heads.unwrap_or(heads),
        head_size: (settings.head_dim).unwrap_or(settings.hidden_size / heads.max(1)),
        window: settings.sliding_window.filter(|_| is_mistral),
        norm_epsilon: settings.rms_norm_eps.unwrap_or(1e-6),
        rope: Rope {
            base: rope.rope_theta.or(settings.rope_theta).unwrap_or(1e4),
            scalings: Vec::from_iter(rope.scaling()?),
            pairing: Pairing::Halves,
        },
    };
    Ok(Described {
        config: config.checked()?,
        is_tied: settings.tie_word_embeddings,
    })
}

/// The names of the files that hold the tensors.
fn shards(folder: &Folder) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    if folder.optional(WEIGHTS)?.is_some() || folder.optional(INDEX)?.is_none() {
        return Ok([WEIGHTS.into()].into());
    }
    let index: Index = folder.json(INDEX)?;
    Ok(index.weight_map.into_values().collect())
}

pub fn open(folder: Folder) -> Result<Files> {
    let Described { config, is_tied } = folder.parse(CONFIG, describe)?;
    let mut all = BTreeMap::new();
    for shard in shards(&folder)? {
        let path = folder.file(&shard)?;
        for (name, tensor) in SafeFile::open(&path)?.tensors {
            let float_type = tensor.float_type();
            let float_type =
                float_type.with_context(|| format!("{}: tensor `{name}`", path.display()))?;
            let stored = Stored {
                name: name.clone(),
                format: Format::Floats(float_type),
                shape: tensor.shape,
                extent: tensor.extent,
            };
            all.insert(name, stored);
        }
    }
    // Early files hold RoPE's frequencies, which follow from the settings.
    all.retain(|name, _| !name.ends_with(".rotary_emb.inv_freq"));
    let tensors = Tensors::assign(all, &NAMES, &config)?;
    ensure!(
        is_tied || tensors.output.is_some(),
        "the model has no tensor `lm_head.weight`, and {CONFIG} does not tie it to the embeddings"
    );
    Ok(Files {
        config,
        tensors,
        source: Source::Transformers(folder),
    })
}

/// The tokens that end a text.
fn ends(folder: &Folder) -> Result<Vec<u32>> {
    for name in [GENERATION, CONFIG] {
        if folder.optional(name)?.is_some() {
            let json: Value = folder.json(name)?;
            if let Some(ends) = json.get("eos_token_id").filter(|ends| !ends.is_null()) {
                return one_or_more(ends).context(name);
            }
        }
    }
    Ok(Vec::new())
}

fn template(folder: &Folder) -> Result<Option<Template>> {
    let settings = match folder.optional(TOKENIZER_CONFIG)? {
        Some(_) => folder.json(TOKENIZER_CONFIG)?,
        None => Value::Null,
    };
    let source = if folder.optional(TEMPLATE)?.is_some() {
        Some(folder.parse(TEMPLATE, |bytes| Ok(str::from_utf8(bytes)?.to_owned()))?)
    } else {
        let source = match &settings["chat_template"] {
            Value::Array(named) => {
                let default = named.iter().find(|it| it["name"] == "default");
                default.and_then(|it| it["template"].as_str())
            }
            single => single.as_str(),
        };
        source.map(str::to_owned)
    };
    // A special token is its text, or an object that has that as its content.
    let token = |name: &str| {
        let token = &settings[name];
        let text = token.as_str().or(token["content"].as_str());
        text.unwrap_or_default().to_owned()
    };
    Ok(source.map(|source| Template {
        source,
        begin: token("bos_token"),
        end: token("eos_token"),
    }))
}

pub fn vocabulary(folder: &Folder) -> Result<Vocabulary> {
    Vocabulary::new(folder.tokenizer()?, template(folder)?, ends(folder)?)
}
