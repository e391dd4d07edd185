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

/// What a layer norm adds to the variance.
const NORM_EPSILON: f32 = 1e-5;

/// The epilogue of a product that adds the bias.
#[derive(DeviceType, Clone, Copy)]
pub struct Bias;

/// The epilogue that adds the bias, and applies the activation.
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

/// The lengths of a linear layer's rows.
#[derive(Clone, Copy)]
pub struct Widths {
    pub inputs: usize,
    pub outputs: usize,
}

/// A linear layer on the device.
pub struct Linear {
    pub weights: Weights,
    /// One for each output. An epilogue's own data may follow them.
    pub bias: Buffer<f32>,
    pub widths: Widths,
}

impl Linear {
    /// Several layers on one input, as one whose outputs lie side by side. Keys have no bias.
    pub fn load(
        store: &Store<'_>,
        prefix: &str,
        names: &[&str],
        Widths { inputs, outputs }: Widths,
    ) -> Result<Self> {
        let mut weights = Vec::new();
        let mut bias = Vec::new();
        for &name in names {
            weights.extend(store.get(&format!("{prefix}.{name}.weight"), &[outputs, inputs])?);
            if name == "k_proj" {
                bias.extend(vec![0.0; outputs]);
            } else {
                bias.extend(store.get(&format!("{prefix}.{name}.bias"), &[outputs])?);
            }
        }
        Ok(Self {
            weights: store.upload(&weights, inputs)?,
            bias: store.device.upload(&bias)?,
            widths: Widths {
                inputs,
                outputs: bias.len(),
            },
        })
    }

    /// The product that applies this layer to so many rows.
    pub fn gemm(&self, rows: usize) -> Gemm {
        Gemm::new(rows, self.widths.outputs, self.widths.inputs).transpose_b(true)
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
    queue: &'a Recorder,
    store: &'a Store<'a>,
    rows: usize,
    width: usize,
    pub residual: Buffer<f32>,
    /// The input of the next product.
    pub x: Buffer<f16>,
    queries: Buffer<f16>,
    hidden: Buffer<f16>,
}

impl<'a> Stream<'a> {
    pub fn new(
        queue: &'a Recorder,
        store: &'a Store<'a>,
        rows: usize,
        width: usize,
        hidden_width: usize,
    ) -> Result<Self> {
        let device = store.device;
        let len = rows * width;
        let residual = device.zeros(len)?;
        let hidden = device.zeros(rows.saturating_mul(hidden_width))?;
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
        let shape = [self.width];
        let weight = self
            .store
            .upload_floats(&format!("{name}.weight"), &shape)?;
        let bias = self.store.upload_floats(&format!("{name}.bias"), &shape)?;
        layer_norm(
            self.queue,
            NORM_EPSILON,
            &self.residual,
            &weight,
            &bias,
            &mut self.x,
        )?;
        Ok(())
    }

    /// Loads projections of an attention, each of which keeps the width of a row.
    fn projections(&self, attention: &str, names: &[&str]) -> Result<Linear> {
        let widths = Widths {
            inputs: self.width,
            outputs: self.width,
        };
        Linear::load(self.store, attention, names, widths)
    }

    /// Starts the attention of this name: normalises, and projects the queries.
    pub fn start_attention(&mut self, name: &str) -> Result<()> {
        self.normalise(&format!("{name}_layer_norm"))?;
        let linear = self.projections(name, &["q_proj"])?;
        let gemm = linear.gemm(self.rows);
        linear.launch(self.queue, &gemm, Bias, &self.x, &mut self.queries)
    }

    /// For each row of `x`, writes its keys and then its values.
    pub fn project_pairs(
        &self,
        queue: &Recorder,
        name: &str,
        x: &Buffer<f16>,
        pairs: &mut Buffer<f16>,
    ) -> Result<()> {
        let linear = self.projections(name, &["k_proj", "v_proj"])?;
        linear.launch(queue, &linear.gemm(x.len() / self.width), Bias, x, pairs)
    }

    /// Ends that attention: attends to `pairs`, or to the first `count` of them, and adds the
    /// result to the residual.
    pub fn finish_attention(
        &mut self,
        name: &str,
        pairs: &Buffer<f16>,
        count: Option<&Buffer<u32>>,
    ) -> Result<()> {
        let queue = self.queue;
        let width = self.width;
        let values = pairs.slice(self.width..)?;
        let keys = pairs.len() / (2 * width);
        let attention = Attention::new(1, width / HEAD, self.rows, keys, HEAD)
            .query_strides(0, HEAD, width)
            .key_strides(0, HEAD, 2 * width);
        match count {
            Some(count) => {
                attention.launch_cached(queue, &self.queries, pairs, &values, count, &mut self.x)?
            }
            None => attention.launch(queue, &self.queries, pairs, &values, &mut self.x)?,
        }
        let linear = self.projections(name, &["out_proj"])?;
        let adding = linear.gemm(self.rows).scale(1.0, 1.0);
        linear.launch(queue, &adding, Bias, &self.x, &mut self.residual)
    }

    /// Widens each row, applies the activation, narrows it again, and adds it to the residual.
    pub fn feed_forward(&mut self, layer: &str) -> Result<()> {
        self.normalise(&format!("{layer}.final_layer_norm"))?;
        let hidden = self.hidden.len() / self.rows;
        let widening = Widths {
            inputs: self.width,
            outputs: hidden,
        };
        let up = Linear::load(self.store, layer, &["fc1"], widening)?;
        let gemm = up.gemm(self.rows);
        up.launch(self.queue, &gemm, Gelu, &self.x, &mut self.hidden)?;

        let narrowing = Widths {
            inputs: hidden,
            outputs: self.width,
        };
        let down = Linear::load(self.store, layer, &["fc2"], narrowing)?;
        let adding = down.gemm(self.rows).scale(1.0, 1.0);
        down.launch(self.queue, &adding, Bias, &self.hidden, &mut self.residual)
    }
}
