//! The layers that the encoder and the decoder share. Each loads its weights and records its
//! launches.
//!
//! The residual stream is `f32`, and every other activation is `f16`.

use anyhow::Result;
use spirl::{Recorder, prelude::*};
use spirl_kernels::{Attention, Epilogue, Gemm, GemmOutput, layer_norm};

use crate::weights::{Store, Weights};

/// The width of a head, in every Whisper.
pub const HEAD: usize = 64;

/// What follows a product. The buffer holds the bias, and then any embeddings of positions.
#[derive(DeviceType, Clone, Copy)]
pub struct Bias;

#[derive(DeviceType, Clone, Copy)]
pub struct Gelu;

#[device]
impl Epilogue<f32, f32> for Bias {
    fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
        value + bias[column]
    }
}

#[device]
impl Epilogue<f32, f32> for Gelu {
    fn apply(self, value: f32, _row: usize, column: usize, bias: &[f32]) -> f32 {
        let x = value + bias[column];
        0.5 * x * (1.0 + Float::erf(x * std::f32::consts::FRAC_1_SQRT_2))
    }
}

pub struct Linear {
    pub weights: Weights,
    pub bias: Buffer<f32>,
    /// Outputs and inputs.
    pub shape: [usize; 2],
}

impl Linear {
    /// Several layers on one input, as one whose outputs lie side by side. Keys have no bias.
    pub fn load(
        store: &Store<'_>,
        prefix: &str,
        names: &[&str],
        [outputs, inputs]: [usize; 2],
    ) -> Result<Self> {
        let mut weights = Vec::new();
        let mut bias = Vec::new();
        for &name in names {
            weights.extend(store.get(&format!("{prefix}.{name}.weight"), &[outputs, inputs])?);
            let stored =
                (name != "k_proj").then(|| store.get(&format!("{prefix}.{name}.bias"), &[outputs]));
            bias.extend(stored.transpose()?.unwrap_or_else(|| vec![0.0; outputs]));
        }
        Ok(Self {
            weights: store.upload(&weights, inputs)?,
            bias: store.device.upload(&bias)?,
            shape: [bias.len(), inputs],
        })
    }

    pub fn gemm(&self, rows: usize) -> Gemm {
        Gemm::new(rows, self.shape[0], self.shape[1]).transpose_b(true)
    }

    pub fn launch<O: GemmOutput<f32>>(
        &self,
        queue: &Recorder,
        gemm: &Gemm,
        epilogue: impl Epilogue<f32, f32>,
        x: &impl AsSlice<f16>,
        y: &mut impl AsSliceMut<O>,
    ) -> Result<()> {
        Ok(match &self.weights {
            Weights::F16(weights) => gemm.launch_with(queue, x, weights, y, epilogue, &self.bias),
            Weights::Q8(weights) => gemm.launch_with(queue, x, weights, y, epilogue, &self.bias),
        }?)
    }
}

/// The activations of a stack of layers, with a row for each position.
pub struct Stream<'a> {
    pub queue: &'a Recorder,
    pub store: &'a Store<'a>,
    pub rows: usize,
    pub width: usize,
    pub residual: Buffer<f32>,
    /// The input of the next product.
    pub x: Buffer<f16>,
    pub queries: Buffer<f16>,
    hidden: Buffer<f16>,
}

impl<'a> Stream<'a> {
    pub fn new(
        queue: &'a Recorder,
        store: &'a Store<'a>,
        [rows, width, hidden]: [usize; 3],
    ) -> Result<Self> {
        let device = store.device;
        let len = rows * width;
        let residual = device.zeros(len)?;
        let hidden = device.zeros(rows.saturating_mul(hidden))?;
        Ok(Self {
            queue,
            store,
            rows,
            width,
            residual,
            x: device.zeros(len)?,
            queries: device.zeros(len)?,
            hidden,
        })
    }

    /// Sets `x` to the normalised residual.
    pub fn normalise(&mut self, name: &str) -> Result<()> {
        let load = |part| {
            anyhow::Ok(
                self.store
                    .device
                    .upload(&self.store.get(&format!("{name}.{part}"), &[self.width])?)?,
            )
        };
        Ok(layer_norm(
            self.queue,
            1e-5,
            &self.residual,
            &load("weight")?,
            &load("bias")?,
            &mut self.x,
        )?)
    }

    /// Starts the attention of this name: normalises, and projects the queries.
    pub fn ask(&mut self, name: &str) -> Result<()> {
        self.normalise(&format!("{name}_layer_norm"))?;
        let linear = Linear::load(self.store, name, &["q_proj"], [self.width; 2])?;
        linear.launch(
            self.queue,
            &linear.gemm(self.rows),
            Bias,
            &self.x,
            &mut self.queries,
        )
    }

    /// For each row of `x`, writes its keys and then its values.
    pub fn project(
        &self,
        queue: &Recorder,
        name: &str,
        x: &Buffer<f16>,
        pairs: &mut Buffer<f16>,
    ) -> Result<()> {
        let linear = Linear::load(self.store, name, &["k_proj", "v_proj"], [self.width; 2])?;
        linear.launch(queue, &linear.gemm(x.len() / self.width), Bias, x, pairs)
    }

    /// Ends that attention: attends to `pairs`, or to the first `count` of them, and adds the
    /// result to the residual.
    pub fn answer(
        &mut self,
        name: &str,
        pairs: &Buffer<f16>,
        count: Option<&Buffer<u32>>,
    ) -> Result<()> {
        let queue = self.queue;
        let width = self.width;
        let values = pairs.slice(self.width..)?;
        let attention = Attention::new(1, width / HEAD, self.rows, pairs.len() / (2 * width), HEAD);
        let attention = attention
            .query_strides(0, HEAD, width)
            .key_strides(0, HEAD, 2 * width);
        match count {
            Some(count) => {
                attention.launch_cached(queue, &self.queries, pairs, &values, count, &mut self.x)?
            }
            None => attention.launch(queue, &self.queries, pairs, &values, &mut self.x)?,
        }
        let linear = Linear::load(self.store, name, &["out_proj"], [width; 2])?;
        linear.launch(
            queue,
            &linear.gemm(self.rows).scale(1.0, 1.0),
            Bias,
            &self.x,
            &mut self.residual,
        )
    }

    pub fn feed_forward(&mut self, layer: &str) -> Result<()> {
        self.normalise(&format!("{layer}.final_layer_norm"))?;
        let hidden = self.hidden.len() / self.rows;
        let up = Linear::load(self.store, layer, &["fc1"], [hidden, self.width])?;
        up.launch(
            self.queue,
            &up.gemm(self.rows),
            Gelu,
            &self.x,
            &mut self.hidden,
        )?;
        let down = Linear::load(self.store, layer, &["fc2"], [self.width, hidden])?;
        down.launch(
            self.queue,
            &down.gemm(self.rows).scale(1.0, 1.0),
            Bias,
            &self.hidden,
            &mut self.residual,
        )
    }
}
