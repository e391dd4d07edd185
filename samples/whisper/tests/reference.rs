//! A small Whisper with seeded weights, and its arithmetic written plainly in `f64`.

use std::collections::BTreeMap;
use std::f64::consts::{SQRT_2, TAU};
use std::path::Path;

use safetensors::{Dtype, tensor::TensorView};
use serde_json::json;
use spirl_whisper::Padding;

const WIDTH: usize = 128;
const BANDS: usize = 16;
const POSITIONS: usize = 10;
const WORDS: usize = 40;
const LENGTH: usize = 12;
const END: u32 = 33;
const NO_SPEECH: usize = 38;

/// The samples in a window.
pub const WINDOW: usize = POSITIONS * 320;

type Rows = Vec<Vec<f64>>;

pub struct Model(pub BTreeMap<String, (Vec<usize>, Vec<f32>)>);

/// A greedy decoding.
pub struct Decoded {
    pub tokens: Vec<u32>,
    /// One for each token, and one for the end if there is one.
    pub log_probabilities: Vec<f64>,
    pub no_speech: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + libm::erf(x / SQRT_2))
}

fn add(a: &Rows, b: &Rows) -> Rows {
    a.iter()
        .zip(b)
        .map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + b).collect())
        .collect()
}

fn spectrogram(samples: &[f32], padding: Padding) -> Rows {
    let sample = |i: isize| {
        let i = if i >= WINDOW as isize {
            2 * (WINDOW as isize - 1) - i
        } else {
            i.abs()
        };
        samples.get(i as usize).map_or(0.0, |&x| f64::from(x))
    };
    let top = 15.0 + 27.0 * 8f64.log(6.4);
    let edges: Vec<_> = (0..BANDS + 2)
        .map(|i| top * i as f64 / (BANDS + 1) as f64)
        .collect();
    let edges: Vec<_> = edges
        .iter()
        .map(|&m| {
            if m < 15.0 {
                m / 0.015
            } else {
                1e3 * 6.4f64.powf((m - 15.0) / 27.0)
            }
        })
        .collect();
    let frame = |t: isize| {
        let windowed: Vec<_> = (0..400)
            .map(|n| sample(160 * t + n - 200) * (TAU * n as f64 / 800.0).sin().powi(2))
            .collect();
        let part = |bin: usize, wave: fn(f64) -> f64| {
            (0..400)
                .map(|n| windowed[n] * wave(TAU * (bin * n) as f64 / 400.0))
                .sum::<f64>()
        };
        let powers: Vec<_> = (0..=200)
            .map(|bin| part(bin, f64::cos).powi(2) + part(bin, f64::sin).powi(2))
            .collect();
        let band = |e: &[f64]| {
            let weight = |hertz: f64| {
                ((hertz - e[0]) / (e[1] - e[0]))
                    .min((e[2] - hertz) / (e[2] - e[1]))
                    .max(0.0)
            };
            let weights: Vec<_> = (0..=200)
                .map(|bin| weight(40.0 * f64::from(bin)) * 2.0 / (e[2] - e[0]))
                .collect();
            dot(&weights, &powers).max(1e-10).log10()
        };
        edges.windows(3).map(band).collect()
    };
    let levels: Rows = (0..2 * POSITIONS as isize).map(frame).collect();
    let floor = levels
        .iter()
        .flatten()
        .fold(f64::MIN, |most, &level| most.max(level))
        - 8.0;
    let mut rows: Rows = levels
        .iter()
        .map(|row| {
            row.iter()
                .map(|level| (level.max(floor) + 4.0) / 4.0)
                .collect()
        })
        .collect();
    if let Padding::Blank = padding {
        rows[samples.len() / 160..].fill(vec![0.0; BANDS]);
    }
    rows
}

impl Model {
    pub fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(2);
        let mut tensors = BTreeMap::new();
        let mut make = |name: String, shape: &[usize], centre: f32, spread: f32| {
            let values = (0..shape.iter().product())
                .map(|_| centre + spread * (2.0 * random.f32() - 1.0))
                .collect();
            tensors.insert(format!("model.{name}"), (shape.to_vec(), values));
        };
        make(
            "encoder.embed_positions.weight".into(),
            &[POSITIONS, WIDTH],
            0.0,
            0.5,
        );
        make(
            "decoder.embed_positions.weight".into(),
            &[LENGTH, WIDTH],
            0.0,
            1.0,
        );
        make(
            "decoder.embed_tokens.weight".into(),
            &[WORDS, WIDTH],
            0.0,
            0.3,
        );
        let mut layer = |name: String, shape: &[usize]| {
            let spread = if shape.len() == 1 {
                0.2
            } else {
                3.0 / (shape[1..].iter().product::<usize>() as f32).sqrt()
            };
            make(
                format!("{name}.weight"),
                shape,
                f32::from(shape.len() == 1),
                spread,
            );
            make(
                format!("{name}.bias"),
                &shape[..1],
                0.0,
                if name.ends_with("k_proj") { 0.0 } else { 0.2 },
            );
        };
        layer("encoder.conv1".into(), &[WIDTH, BANDS, 3]);
        layer("encoder.conv2".into(), &[WIDTH, WIDTH, 3]);
        for (stack, attentions) in [
            ("encoder", &["self_attn"][..]),
            ("decoder", &["self_attn", "encoder_attn"]),
        ] {
            layer(format!("{stack}.layer_norm"), &[WIDTH]);
            for name in [0, 1].map(|i| format!("{stack}.layers.{i}")) {
                for attention in attentions {
                    layer(format!("{name}.{attention}_layer_norm"), &[WIDTH]);
                    ["q", "k", "v", "out"]
                        .iter()
                        .for_each(|it| layer(format!("{name}.{attention}.{it}_proj"), &[WIDTH; 2]));
                }
                layer(format!("{name}.final_layer_norm"), &[WIDTH]);
                layer(format!("{name}.fc1"), &[160, WIDTH]);
                layer(format!("{name}.fc2"), &[WIDTH, 160]);
            }
        }
        Self(tensors)
    }

    /// Token `n` is the word `wn`.
    pub fn save(&self, folder: &Path) {
        let config = json!({
            "d_model": WIDTH, "num_mel_bins": BANDS, "vocab_size": WORDS, "max_source_positions": POSITIONS,
            "max_target_positions": LENGTH, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 160,
            "decoder_ffn_dim": 160, "encoder_attention_heads": 2, "decoder_attention_heads": 2,
        });
        let generation = json!({
            "eos_token_id": END, "decoder_start_token_id": 34, "lang_to_id": {"<|en|>": 35, "<|fr|>": 36},
            "task_to_id": {"transcribe": 37}, "no_timestamps_token_id": 39,
            "suppress_tokens": Vec::from_iter(0..8), "begin_suppress_tokens": Vec::from_iter(20..=END),
        });
        let vocab: BTreeMap<_, _> = (0..WORDS)
            .map(|token| (format!("w{token}"), token))
            .collect();
        let tokenizer = json!({"version": "1.0", "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "w0"}});
        std::fs::create_dir_all(folder).unwrap();
        for (name, json) in [
            ("config", config),
            ("generation_config", generation),
            ("tokenizer", tokenizer),
        ] {
            std::fs::write(folder.join(format!("{name}.json")), json.to_string()).unwrap();
        }
        let views = self.0.iter().map(|(name, (shape, values))| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap(),
            )
        });
        std::fs::write(
            folder.join("model.safetensors"),
            safetensors::serialize(views, None).unwrap(),
        )
        .unwrap();
    }

    fn rows(&self, name: &str) -> Rows {
        let (shape, values) = &self.0[&format!("model.{name}")];
        let len = if shape.len() == 1 {
            values.len()
        } else {
            values.len() / shape[0]
        };
        values
            .chunks(len)
            .map(|row| row.iter().copied().map(f64::from).collect())
            .collect()
    }

    fn linear(&self, name: &str, x: &Rows, activation: fn(f64) -> f64) -> Rows {
        let weights = self.rows(&format!("{name}.weight"));
        let bias = self.rows(&format!("{name}.bias")).remove(0);
        x.iter()
            .map(|x| {
                weights
                    .iter()
                    .zip(&bias)
                    .map(|(row, bias)| activation(dot(row, x) + bias))
                    .collect()
            })
            .collect()
    }

    fn norm(&self, name: &str, x: &Rows) -> Rows {
        let [weight, bias] =
            ["weight", "bias"].map(|part| self.rows(&format!("{name}.{part}")).remove(0));
        let row = |x: &Vec<f64>| {
            let centred: Vec<_> = x
                .iter()
                .map(|one| one - x.iter().sum::<f64>() / WIDTH as f64)
                .collect();
            let deviation = (dot(&centred, &centred) / WIDTH as f64 + 1e-5).sqrt();
            (0..WIDTH)
                .map(|i| centred[i] / deviation * weight[i] + bias[i])
                .collect()
        };
        x.iter().map(row).collect()
    }

    fn attend(&self, name: &str, x: &Rows, source: Option<&Rows>, is_causal: bool) -> Rows {
        let normal = self.norm(&format!("{name}_layer_norm"), x);
        let project = |it: &str, x: &Rows| self.linear(&format!("{name}.{it}_proj"), x, |x| x);
        let [keys, values] = ["k", "v"].map(|it| project(it, source.unwrap_or(&normal)));
        let head = |(t, query): (usize, &Vec<f64>), start: usize| {
            let seen = &keys[..if is_causal { t + 1 } else { keys.len() }];
            let weights: Vec<_> = seen
                .iter()
                .map(|key| (dot(&query[start..][..64], &key[start..]) / 8.0).exp())
                .collect();
            let mix = |i: usize| {
                weights
                    .iter()
                    .zip(&values)
                    .map(|(weight, value)| weight * value[i])
                    .sum::<f64>()
            };
            (start..start + 64)
                .map(|i| mix(i) / weights.iter().sum::<f64>())
                .collect::<Vec<_>>()
        };
        let mixed = project("q", &normal)
            .iter()
            .enumerate()
            .map(|query| [head(query, 0), head(query, 64)].concat())
            .collect();
        add(x, &project("out", &mixed))
    }

    fn stack(&self, stack: &str, x: &Rows, features: Option<&Rows>) -> Rows {
        let mut x = add(x, &self.rows(&format!("{stack}.embed_positions.weight")));
        for name in [0, 1].map(|i| format!("{stack}.layers.{i}")) {
            x = self.attend(&format!("{name}.self_attn"), &x, None, features.is_some());
            if features.is_some() {
                x = self.attend(&format!("{name}.encoder_attn"), &x, features, false);
            }
            let hidden = self.linear(
                &format!("{name}.fc1"),
                &self.norm(&format!("{name}.final_layer_norm"), &x),
                gelu,
            );
            x = add(&x, &self.linear(&format!("{name}.fc2"), &hidden, |x| x));
        }
        self.norm(&format!("{stack}.layer_norm"), &x)
    }

    pub fn encode(&self, samples: &[f32], padding: Padding) -> Rows {
        let convolve = |name: &str, x: &Rows, stride: usize| {
            let tap = |t: usize, i: usize| {
                x.get((t + i % 3).wrapping_sub(1))
                    .map_or(0.0, |row| row[i / 3])
            };
            let patches = (0..x.len())
                .step_by(stride)
                .map(|t| (0..3 * x[0].len()).map(|i| tap(t, i)).collect());
            self.linear(name, &patches.collect(), gelu)
        };
        self.stack(
            "encoder",
            &convolve(
                "encoder.conv2",
                &convolve("encoder.conv1", &spectrogram(samples, padding), 1),
                2,
            ),
            None,
        )
    }

    /// The whole sequence goes through the decoder again for each token: there is no cache.
    pub fn decode(&self, features: &Rows) -> Decoded {
        let table = self.rows("decoder.embed_tokens.weight");
        let weights = |tokens: &[u32]| -> Vec<f64> {
            let embedded = tokens
                .iter()
                .map(|&token| table[token as usize].clone())
                .collect();
            let last = self
                .stack("decoder", &embedded, Some(features))
                .pop()
                .unwrap();
            table.iter().map(|row| dot(row, &last).exp()).collect()
        };
        let likeliest = |tokens: &[u32], allowed: std::ops::Range<usize>| {
            let weights = weights(tokens);
            let token = allowed
                .clone()
                .max_by(|&a, &b| weights[a].total_cmp(&weights[b]))
                .unwrap();
            (
                token as u32,
                (weights[token] / weights[allowed].iter().sum::<f64>()).ln(),
            )
        };
        let at_start = weights(&[34]);
        let mut tokens = vec![34, likeliest(&[34], 35..37).0, 37, 39];
        let mut log_probabilities = Vec::new();
        while tokens.len() < LENGTH && !tokens.contains(&END) {
            let (token, log_probability) = likeliest(
                &tokens,
                8..if tokens.len() == 4 {
                    20
                } else {
                    END as usize + 1
                },
            );
            tokens.push(token);
            log_probabilities.push(log_probability);
            let is_a_guess = log_probabilities.iter().sum::<f64>() < -((LENGTH / 2 + 1) as f64);
            if log_probabilities.len() == LENGTH / 2 && is_a_guess {
                break;
            }
        }
        let tokens = tokens
            .into_iter()
            .skip(4)
            .filter(|&token| token != END)
            .collect();
        Decoded {
            tokens,
            log_probabilities,
            no_speech: at_start[NO_SPEECH] / at_start.iter().sum::<f64>(),
        }
    }
}
