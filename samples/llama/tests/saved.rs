//! Writes a seeded model as the transformers library would, and as llama.cpp would.

use std::fs;
use std::path::Path;

use gguf_rs_lib::format::MetadataArray;
use gguf_rs_lib::prelude::{GGUFBuilder, GGUFTensorType as Kind, MetadataValue as Setting};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Map, Value, json};

use crate::model::*;

/// It uses what real templates do: blocks on lines of their own, and Python's methods.
pub const TEMPLATE: &str = "\
{{ bos_token }}{% for message in messages %}
    {% if not message.content %}{{ raise_exception('say something') }}{% endif %}
{{ message.role[0].upper() }}{{ message['content'].strip() }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt and tools is none %}
>{% endif %}";

/// The spelling of each token. A byte that is not printable takes a character from U+0100 on.
fn spellings() -> Vec<String> {
    let mut spare = '\u{100}'..;
    let bytes = (0..=u8::MAX).map(|byte| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae.. => char::from(byte).to_string(),
        _ => spare.next().unwrap().to_string(),
    });
    let merged = MERGES.map(|merge| merge.replace(' ', ""));
    bytes
        .chain(merged)
        .chain(SPECIALS.map(Into::into))
        .collect()
}

fn tokenizer() -> Value {
    let ids = (0..).map(Value::from);
    let added = SPECIALS.iter().zip(BEGIN..).map(|(content, id)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
    json!({
        "added_tokens": Vec::from_iter(added),
        "truncation": { "max_length": 4, "strategy": "LongestFirst", "stride": 0 },
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {
            "type": "BPE",
            "vocab": Map::from_iter(spellings().into_iter().zip(ids)),
            "merges": MERGES,
        },
    })
}

pub fn list(values: impl IntoIterator<Item = Setting>) -> Setting {
    let values = Vec::from_iter(values);
    let array = MetadataArray::new(values[0].value_type(), values).unwrap();
    Setting::Array(array.into())
}

pub fn text(text: &str) -> Setting {
    Setting::String(text.into())
}

fn gguf_name(name: &str) -> String {
    let renames = [
        ("model.embed_tokens", "token_embd"),
        ("model.norm", "output_norm"),
        ("lm_head", "output"),
        ("model.layers", "blk"),
        ("input_layernorm", "attn_norm"),
        ("post_attention_layernorm", "ffn_norm"),
        ("self_attn.o", "attn_output"),
        ("self_attn.", "attn_"),
        ("mlp.", "ffn_"),
        ("_proj", ""),
    ];
    let rename = |name: String, (from, to)| name.replace::<&str>(from, to);
    renames.into_iter().fold(name.into(), rename)
}

impl Seeded {
    pub fn config(&self) -> Value {
        let shape = &self.shape;
        let scaling = match shape.scaling {
            Scaling::None => Value::Null,
            Scaling::Linear(factor) => json!({ "type": "linear", "factor": factor }),
            Scaling::Llama3 => json!({
                "rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
                "original_max_position_embeddings": 32,
            }),
        };
        json!({
            "model_type": if shape.window.is_some() { "mistral" } else { "llama" },
            "vocab_size": VOCABULARY,
            "max_position_embeddings": shape.context,
            "num_hidden_layers": shape.layers,
            "hidden_size": shape.width,
            "intermediate_size": shape.hidden,
            "num_attention_heads": shape.heads,
            "num_key_value_heads": shape.key_heads,
            "head_dim": shape.head_size,
            "rms_norm_eps": NORM_EPSILON,
            "sliding_window": shape.window,
            "tie_word_embeddings": shape.is_tied,
            "rope_theta": ROPE_BASE,
            "rope_scaling": scaling,
            "eos_token_id": [STOP, END_OF_TURN],
        })
    }

    pub fn save_folder(&self, folder: &Path, shards: usize) {
        fs::create_dir_all(folder).unwrap();
        let write = |name, json: Value| fs::write(folder.join(name), json.to_string()).unwrap();
        write("config.json", self.config());
        write("tokenizer.json", tokenizer());
        let settings = json!({
            "chat_template": TEMPLATE,
            "bos_token": SPECIALS[0],
            "eos_token": { "content": SPECIALS[1] },
        });
        write("tokenizer_config.json", settings);

        let mut places = Map::new();
        for shard in 0..shards {
            let file = match shards {
                1 => "model.safetensors".into(),
                _ => format!("part-{shard}.safetensors"),
            };
            let own = self.tensors.iter().skip(shard).step_by(shards);
            let views = own.map(|(name, tensor)| {
                places.insert(name.clone(), file.as_str().into());
                let dtype = match tensor.kind {
                    Kind::F16 => Dtype::F16,
                    Kind::BF16 => Dtype::BF16,
                    Kind::I32 => Dtype::I32,
                    _ => Dtype::F32,
                };
                let view = TensorView::new(dtype, tensor.shape.clone(), &tensor.bytes);
                (name, view.unwrap())
            });
            safetensors::serialize_to_file(views, None, &folder.join(&file)).unwrap();
        }
        if shards > 1 {
            write(
                "model.safetensors.index.json",
                json!({ "weight_map": places }),
            );
        }
    }

    /// Interleaves the rows of the two halves of each head.
    fn permuted(&self, tensor: &Tensor) -> Vec<u8> {
        let row_len = tensor.bytes.len() / tensor.shape[0];
        let heads = tensor.bytes.chunks(self.shape.head_size * row_len);
        let rows = heads.flat_map(|head| {
            let (low, high) = head.split_at(head.len() / 2);
            low.chunks(row_len).zip(high.chunks(row_len))
        });
        rows.flat_map(|(low, high)| [low, high].concat()).collect()
    }

    /// The settings and the vocabulary, and of the tensors only RoPE's.
    pub fn gguf_settings(&self) -> GGUFBuilder {
        let shape = &self.shape;
        let size = |size: usize| Setting::U32(size as u32);
        let kind = |id| Setting::I32(if id < BEGIN { 1 } else { 3 });
        let settings = [
            ("general.architecture", text("llama")),
            ("llama.context_length", size(shape.context)),
            ("llama.block_count", size(shape.layers)),
            ("llama.embedding_length", size(shape.width)),
            ("llama.feed_forward_length", size(shape.hidden)),
            ("llama.attention.head_count", size(shape.heads)),
            ("llama.attention.head_count_kv", size(shape.key_heads)),
            ("llama.attention.key_length", size(shape.head_size)),
            (
                "llama.attention.sliding_window",
                size(shape.window.unwrap_or(0)),
            ),
            (
                "llama.attention.layer_norm_rms_epsilon",
                Setting::F32(NORM_EPSILON as f32),
            ),
            ("llama.rope.freq_base", Setting::F32(ROPE_BASE as f32)),
            ("tokenizer.ggml.model", text("gpt2")),
            ("tokenizer.ggml.pre", text("llama-bpe")),
            (
                "tokenizer.ggml.tokens",
                list(spellings().into_iter().map(Setting::String)),
            ),
            (
                "tokenizer.ggml.token_type",
                list((0..VOCABULARY as u32).map(kind)),
            ),
            ("tokenizer.ggml.merges", list(MERGES.map(text))),
            ("tokenizer.ggml.bos_token_id", Setting::U32(BEGIN)),
            ("tokenizer.ggml.eos_token_id", Setting::U32(STOP)),
            ("tokenizer.chat_template", text(TEMPLATE)),
        ];
        let add = |file: GGUFBuilder, (key, value)| file.add_metadata(key, value);
        let file = settings.into_iter().fold(GGUFBuilder::new(), add);
        match shape.scaling {
            Scaling::None => file,
            Scaling::Linear(factor) => {
                file.add_metadata("llama.rope.scaling.factor", Setting::F32(factor as f32))
            }
            Scaling::Llama3 => {
                let factors = (0..shape.head_size / 2).map(|pair| shape.stretch(pair) as f32);
                let sizes = vec![factors.len() as u64];
                let file = file.add_f32_tensor("rope_freqs.weight", sizes, factors.collect());
                file.unwrap()
            }
        }
    }

    pub fn add_tensors(&self, mut file: GGUFBuilder) -> GGUFBuilder {
        for (name, tensor) in &self.tensors {
            let bytes = match name.contains("q_proj") || name.contains("k_proj") {
                true => self.permuted(tensor),
                false => tensor.bytes.clone(),
            };
            let sizes = tensor.shape.iter().rev().map(|&size| size as u64).collect();
            file = (file.add_tensor(gguf_name(name), sizes, tensor.kind, bytes)).unwrap();
        }
        file
    }

    pub fn gguf(&self) -> GGUFBuilder {
        self.add_tensors(self.gguf_settings())
    }
}
