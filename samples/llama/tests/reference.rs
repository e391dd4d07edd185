//! A Llama in plain `f64`, with no cache.

use std::f64::consts::TAU;

use crate::model::{NORM_EPSILON, ROPE_BASE, Scaling, Seeded, Shape};

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(x, y)| x * y).sum()
}

fn add(sum: &mut [f64], terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(x, y)| *x += y);
}

pub fn softmax(logits: &[f64]) -> Vec<f64> {
    let greatest = logits.iter().copied().fold(f64::MIN, f64::max);
    let weights = logits.iter().map(|logit| (logit - greatest).exp());
    let total: f64 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}

impl Shape {
    /// The wavelength of a pair before any scaling, in positions.
    fn wavelength(&self, pair: usize) -> f64 {
        TAU * ROPE_BASE.powf(2.0 * pair as f64 / self.head_size as f64)
    }

    /// What the scaling multiplies that by.
    pub fn stretch(&self, pair: usize) -> f64 {
        let wavelength = self.wavelength(pair);
        match self.scaling {
            Scaling::None => 1.0,
            Scaling::Linear(factor) => factor,
            Scaling::Llama3 if wavelength < 32.0 / 4.0 => 1.0,
            Scaling::Llama3 if wavelength > 32.0 => 8.0,
            Scaling::Llama3 => {
                let smooth = (32.0 / wavelength - 1.0) / (4.0 - 1.0);
                1.0 / ((1.0 - smooth) / 8.0 + smooth)
            }
        }
    }

    fn rotated(&self, mut heads: Vec<f64>, position: usize) -> Vec<f64> {
        for head in heads.chunks_mut(self.head_size) {
            let (low, high) = head.split_at_mut(self.head_size / 2);
            for (pair, (x, y)) in low.iter_mut().zip(high).enumerate() {
                let turns = position as f64 / (self.wavelength(pair) * self.stretch(pair));
                let (sin, cos) = (TAU * turns).sin_cos();
                (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
            }
        }
        heads
    }

    fn attend(&self, queries: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
        let size = self.head_size;
        let first = keys.len().saturating_sub(self.window.unwrap_or(usize::MAX));
        let mut mixed = Vec::new();
        for (head, query) in queries.chunks(size).enumerate() {
            let start = head / (self.heads / self.key_heads) * size;
            let score = |key: &Vec<f64>| dot(query, &key[start..]) / (size as f64).sqrt();
            let weights = softmax(&Vec::from_iter(keys[first..].iter().map(score)));
            mixed.extend((start..start + size).map(|column| {
                let column = values[first..].iter().map(|value| value[column]);
                dot(&weights, &Vec::from_iter(column))
            }));
        }
        mixed
    }
}

impl Seeded {
    fn weights(&self, name: &str) -> &[f64] {
        &self.tensors[&format!("{name}.weight")].values
    }

    fn linear(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let rows = self.weights(name).chunks(x.len());
        rows.map(|row| dot(row, x)).collect()
    }

    fn normalised(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let rms = (dot(x, x) / x.len() as f64 + NORM_EPSILON).sqrt();
        let terms = x.iter().zip(self.weights(name));
        terms.map(|(x, weight)| x / rms * weight).collect()
    }

    /// The logits that follow each token.
    pub fn logits(&self, tokens: &[u32]) -> Vec<Vec<f64>> {
        let shape = &self.shape;
        let table = self.weights("model.embed_tokens");
        let embedding =
            |&token: &u32| table[token as usize * shape.width..][..shape.width].to_vec();
        let mut rows = Vec::from_iter(tokens.iter().map(embedding));
        for layer in 0..shape.layers {
            let name = |part| format!("model.layers.{layer}.{part}");
            let mut keys = Vec::new();
            let mut values = Vec::new();
            for (position, row) in rows.iter_mut().enumerate() {
                let x = self.normalised(&name("input_layernorm"), row);
                let queries = shape.rotated(self.linear(&name("self_attn.q_proj"), &x), position);
                keys.push(shape.rotated(self.linear(&name("self_attn.k_proj"), &x), position));
                values.push(self.linear(&name("self_attn.v_proj"), &x));
                let mixed = shape.attend(&queries, &keys, &values);
                add(row, &self.linear(&name("self_attn.o_proj"), &mixed));

                let x = self.normalised(&name("post_attention_layernorm"), row);
                let mut hidden = self.linear(&name("mlp.up_proj"), &x);
                for (up, gate) in hidden
                    .iter_mut()
                    .zip(self.linear(&name("mlp.gate_proj"), &x))
                {
                    *up *= gate / (1.0 + (-gate).exp());
                }
                add(row, &self.linear(&name("mlp.down_proj"), &hidden));
            }
        }
        let output = match shape.is_tied {
            true => "model.embed_tokens",
            false => "lm_head",
        };
        let logits = |row: &Vec<f64>| self.linear(output, &self.normalised("model.norm", row));
        rows.iter().map(logits).collect()
    }
}
