//! A small Whisper with seeded weights, and its folder in the format of the transformers library.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use safetensors::{Dtype, tensor::TensorView};
use serde_json::json;

pub const WIDTH: usize = 128;
pub const BANDS: usize = 16;
/// The longest list of tokens.
pub const LENGTH: usize = 12;
const HIDDEN: usize = 160;
const POSITIONS: usize = 10;
const WORDS: usize = 40;

/// The samples in a window.
pub const WINDOW: usize = POSITIONS * 320;

/// The tokens that are suppressed everywhere, and those that may not start a text.
pub const NEVER: Range<u32> = 0..8;
pub const NEVER_FIRST: Range<u32> = 20..END + 1;

pub const END: u32 = 33;
pub const START: u32 = 34;
pub const ENGLISH: u32 = 35;
pub const FRENCH: u32 = 36;
pub const TRANSCRIBE: u32 = 37;
pub const NO_SPEECH: u32 = 38;
pub const NO_TIMESTAMPS: u32 = 39;

pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

pub struct Model {
    pub tensors: BTreeMap<String, Tensor>,
}

/// Fills a model with random tensors.
struct Drawing {
    model: Model,
    random: fastrand::Rng,
}

impl Drawing {
    fn tensor(&mut self, name: &str, shape: &[usize], centre: f32, spread: f32) {
        let draw = |_| centre + spread * (2.0 * self.random.f32() - 1.0);
        let values = (0..shape.iter().product::<usize>()).map(draw).collect();
        self.model.insert(name, shape, values);
    }

    fn norm(&mut self, name: &str) {
        self.tensor(&format!("{name}.weight"), &[WIDTH], 1.0, 0.2);
        self.tensor(&format!("{name}.bias"), &[WIDTH], 0.0, 0.2);
    }

    fn linear(&mut self, name: &str, shape: &[usize]) {
        let inputs: usize = shape[1..].iter().product();
        self.tensor(
            &format!("{name}.weight"),
            shape,
            0.0,
            3.0 / (inputs as f32).sqrt(),
        );
        // Keys have no bias.
        let spread = if name.ends_with("k_proj") { 0.0 } else { 0.2 };
        self.tensor(&format!("{name}.bias"), &shape[..1], 0.0, spread);
    }

    fn stack(&mut self, stack: &str, attentions: &[&str]) {
        self.norm(&format!("{stack}.layer_norm"));
        for layer in [0, 1].map(|i| format!("{stack}.layers.{i}")) {
            for attention in attentions {
                self.norm(&format!("{layer}.{attention}_layer_norm"));
                for part in ["q", "k", "v", "out"] {
                    self.linear(&format!("{layer}.{attention}.{part}_proj"), &[WIDTH; 2]);
                }
            }
            self.norm(&format!("{layer}.final_layer_norm"));
            self.linear(&format!("{layer}.fc1"), &[HIDDEN, WIDTH]);
            self.linear(&format!("{layer}.fc2"), &[WIDTH, HIDDEN]);
        }
    }
}

impl Model {
    pub fn empty() -> Self {
        Self {
            tensors: BTreeMap::new(),
        }
    }

    /// Two layers in the encoder and two in the decoder, the same on every run.
    pub fn new() -> Self {
        let mut draw = Drawing {
            model: Self::empty(),
            random: fastrand::Rng::with_seed(2),
        };
        draw.tensor(
            "encoder.embed_positions.weight",
            &[POSITIONS, WIDTH],
            0.0,
            0.5,
        );
        draw.tensor("decoder.embed_positions.weight", &[LENGTH, WIDTH], 0.0, 1.0);
        draw.tensor("decoder.embed_tokens.weight", &[WORDS, WIDTH], 0.0, 0.3);
        draw.linear("encoder.conv1", &[WIDTH, BANDS, 3]);
        draw.linear("encoder.conv2", &[WIDTH, WIDTH, 3]);
        draw.stack("encoder", &["self_attn"]);
        draw.stack("decoder", &["self_attn", "encoder_attn"]);
        draw.model
    }

    pub fn insert(&mut self, name: &str, shape: &[usize], values: Vec<f32>) {
        let tensor = Tensor {
            shape: shape.into(),
            values,
        };
        self.tensors.insert(format!("model.{name}"), tensor);
    }

    /// Writes the whole folder of [`Model::new`]. Token `n` is the word `wn`.
    pub fn save(&self, folder: &Path) {
        self.save_weights(folder);
        let config = json!({
            "d_model": WIDTH,
            "num_mel_bins": BANDS,
            "vocab_size": WORDS,
            "max_source_positions": POSITIONS,
            "max_target_positions": LENGTH,
            "encoder_layers": 2,
            "decoder_layers": 2,
            "encoder_ffn_dim": HIDDEN,
            "decoder_ffn_dim": HIDDEN,
            "encoder_attention_heads": 2,
            "decoder_attention_heads": 2,
        });
        let generation = json!({
            "eos_token_id": END,
            "decoder_start_token_id": START,
            "lang_to_id": {"<|en|>": ENGLISH, "<|fr|>": FRENCH},
            "task_to_id": {"transcribe": TRANSCRIBE},
            "no_timestamps_token_id": NO_TIMESTAMPS,
            "suppress_tokens": Vec::from_iter(NEVER),
            "begin_suppress_tokens": Vec::from_iter(NEVER_FIRST),
        });
        let vocab: BTreeMap<_, _> = (0..WORDS)
            .map(|token| (format!("w{token}"), token))
            .collect();
        let tokenizer = json!({
            "version": "1.0",
            "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "w0"},
        });
        for (name, contents) in [
            ("config.json", config),
            ("generation_config.json", generation),
            ("tokenizer.json", tokenizer),
        ] {
            fs::write(folder.join(name), contents.to_string()).unwrap();
        }
    }

    pub fn save_weights(&self, folder: &Path) {
        let views = self.tensors.iter().map(|(name, tensor)| {
            let bytes = bytemuck::cast_slice(&tensor.values);
            let view = TensorView::new(Dtype::F32, tensor.shape.clone(), bytes).unwrap();
            (name, view)
        });
        let file = safetensors::serialize(views, None).unwrap();
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("model.safetensors"), file).unwrap();
    }
}
