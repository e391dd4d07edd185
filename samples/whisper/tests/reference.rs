//! Whisper's arithmetic, written plainly in `f64`.

use std::f64::consts::{SQRT_2, TAU};

use spirl_whisper::Padding;

use super::model::*;

/// The samples in a frame, and between two frames.
const FRAME: usize = 400;
const HOP: usize = 160;
const BINS: usize = FRAME / 2 + 1;

const HEAD: usize = 64;

/// The tokens before the text.
const PROMPT: usize = 4;

type Rows = Vec<Vec<f64>>;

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

/// A sample of the window, which is mirrored at each end. Beyond the sound it is silent.
fn mirrored(samples: &[f32], index: isize) -> f64 {
    let last = WINDOW as isize - 1;
    let index = if index > last {
        2 * last - index
    } else {
        index.abs()
    };
    samples.get(index as usize).map_or(0.0, |&x| f64::from(x))
}

/// The power at each frequency of one frame, under a Hann window.
fn powers(samples: &[f32], frame: usize) -> Vec<f64> {
    let start = (frame * HOP) as isize - (FRAME / 2) as isize;
    let turn = |n: usize| TAU * n as f64 / FRAME as f64;
    let windowed: Vec<_> = (0..FRAME)
        .map(|n| mirrored(samples, start + n as isize) * (turn(n) / 2.0).sin().powi(2))
        .collect();
    let part = |bin: usize, wave: fn(f64) -> f64| -> f64 {
        (0..FRAME).map(|n| windowed[n] * wave(turn(bin * n))).sum()
    };
    (0..BINS)
        .map(|bin| part(bin, f64::cos).powi(2) + part(bin, f64::sin).powi(2))
        .collect()
}

/// The weight of each bin in each of Slaney's filters.
fn mel_filters() -> Rows {
    let top = 15.0 + 27.0 * 8f64.log(6.4);
    let hertz = |edge: usize| match top * edge as f64 / (BANDS + 1) as f64 {
        mel @ ..15.0 => mel / 0.015,
        mel => 1e3 * 6.4f64.powf((mel - 15.0) / 27.0),
    };
    let filter = |band: usize| {
        let start = hertz(band);
        let peak = hertz(band + 1);
        let end = hertz(band + 2);
        let weight = |bin: usize| {
            let at = 16e3 * bin as f64 / FRAME as f64;
            let rising = (at - start) / (peak - start);
            let falling = (end - at) / (end - peak);
            rising.min(falling).max(0.0) * 2.0 / (end - start)
        };
        (0..BINS).map(weight).collect()
    };
    (0..BANDS).map(filter).collect()
}

fn spectrogram(samples: &[f32], padding: Padding) -> Rows {
    let filters = mel_filters();
    let mut rows = Rows::new();
    for frame in 0..WINDOW / HOP {
        let powers = powers(samples, frame);
        let level = |filter: &Vec<f64>| dot(filter, &powers).max(1e-10).log10();
        rows.push(filters.iter().map(level).collect());
    }
    let loudest = rows.iter().flatten().copied().fold(f64::MIN, f64::max);
    for level in rows.iter_mut().flatten() {
        *level = (level.max(loudest - 8.0) + 4.0) / 4.0;
    }
    if let Padding::Blank = padding {
        rows[samples.len() / HOP..].fill(vec![0.0; BANDS]);
    }
    rows
}

/// What one head of one query makes of the keys and values. `start` is the head's first column.
fn attend_head(query: &[f64], keys: &[Vec<f64>], values: &Rows, start: usize) -> Vec<f64> {
    let score = |key: &Vec<f64>| dot(&query[start..][..HEAD], &key[start..]) / (HEAD as f64).sqrt();
    let weights: Vec<_> = keys.iter().map(|key| score(key).exp()).collect();
    let total: f64 = weights.iter().sum();
    let mix = |column: usize| {
        let terms = weights.iter().zip(values);
        terms
            .map(|(weight, value)| weight * value[column])
            .sum::<f64>()
            / total
    };
    (start..start + HEAD).map(mix).collect()
}

impl Model {
    fn rows(&self, name: &str) -> Rows {
        let Tensor { shape, values } = &self.tensors[&format!("model.{name}")];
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
        let row = |x: &Vec<f64>| {
            let outputs = weights.iter().zip(&bias);
            outputs
                .map(|(row, bias)| activation(dot(row, x) + bias))
                .collect()
        };
        x.iter().map(row).collect()
    }

    fn norm(&self, name: &str, x: &Rows) -> Rows {
        let weight = self.rows(&format!("{name}.weight")).remove(0);
        let bias = self.rows(&format!("{name}.bias")).remove(0);
        let row = |x: &Vec<f64>| {
            let mean = x.iter().sum::<f64>() / WIDTH as f64;
            let centred: Vec<_> = x.iter().map(|one| one - mean).collect();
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
        let source = source.unwrap_or(&normal);
        let keys = project("k", source);
        let values = project("v", source);
        let mut mixed = Rows::new();
        for (position, query) in project("q", &normal).iter().enumerate() {
            let seen = if is_causal { &keys[..=position] } else { &keys };
            let heads = (0..WIDTH).step_by(HEAD);
            mixed.push(
                heads
                    .flat_map(|start| attend_head(query, seen, &values, start))
                    .collect(),
            );
        }
        add(x, &project("out", &mixed))
    }

    fn stack(&self, stack: &str, x: &Rows, features: Option<&Rows>) -> Rows {
        let mut x = add(x, &self.rows(&format!("{stack}.embed_positions.weight")));
        for name in [0, 1].map(|i| format!("{stack}.layers.{i}")) {
            x = self.attend(&format!("{name}.self_attn"), &x, None, features.is_some());
            if features.is_some() {
                x = self.attend(&format!("{name}.encoder_attn"), &x, features, false);
            }
            let normal = self.norm(&format!("{name}.final_layer_norm"), &x);
            let hidden = self.linear(&format!("{name}.fc1"), &normal, gelu);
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
        let first = convolve("encoder.conv1", &spectrogram(samples, padding), 1);
        let second = convolve("encoder.conv2", &first, 2);
        self.stack("encoder", &second, None)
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
        let likeliest = |tokens: &[u32], allowed: std::ops::Range<u32>| {
            let allowed = allowed.start as usize..allowed.end as usize;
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
        let at_start = weights(&[START]);
        let (language, _) = likeliest(&[START], ENGLISH..FRENCH + 1);
        let mut tokens = vec![START, language, TRANSCRIBE, NO_TIMESTAMPS];
        let mut log_probabilities = Vec::new();
        while tokens.len() < LENGTH && !tokens.contains(&END) {
            let allowed = match tokens.len() {
                PROMPT => NEVER.end..NEVER_FIRST.start,
                _ => NEVER.end..END + 1,
            };
            let (token, log_probability) = likeliest(&tokens, allowed);
            tokens.push(token);
            log_probabilities.push(log_probability);
            let is_a_guess = log_probabilities.iter().sum::<f64>() < -((LENGTH / 2 + 1) as f64);
            if log_probabilities.len() == LENGTH / 2 && is_a_guess {
                break;
            }
        }
        let tokens = tokens
            .into_iter()
            .skip(PROMPT)
            .filter(|&token| token != END)
            .collect();
        Decoded {
            tokens,
            log_probabilities,
            no_speech: at_start[NO_SPEECH as usize] / at_start.iter().sum::<f64>(),
        }
    }
}
