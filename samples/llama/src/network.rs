//! The layers of a Llama, and the launches of one pass through them.
//!
//! The residual stream and the logits are `f32`. All other activations are `T`.

use std::slice;

use anyhow::Result;
use spirl::{Recorder, Scratch, Slice, SliceMut, prelude::*};
use spirl_kernels::{Attention, rms_norm};

use crate::Config;
use crate::files::{LayerTensors, Tensors};
use crate::kernels::rotate_and_cache;
use crate::weights::{Activation, Linear, Order};

/// One text, on the device.
pub struct State {
    pub tokens: Buffer<u32>,
    /// How many tokens are known. A pass ends with the last of them.
    pub count: Buffer<u32>,
    /// For each layer, a row of keys and values for each position, in the network's own type.
    pub caches: Vec<Buffer<u8>>,
}

/// A network, whatever the type of its activations.
pub trait Network {
    /// Records a pass over `rows` tokens, and gives the logits that follow each of the last
    /// `outputs` of them.
    fn record(
        &self,
        queue: &Recorder,
        state: &mut State,
        rows: usize,
        outputs: usize,
    ) -> Result<Scratch<f32>>;
}

struct Layer<T> {
    attention_norm: Buffer<f32>,
    queries_keys_values: Linear<T>,
    attention_output: Linear<T>,
    feed_forward_norm: Buffer<f32>,
    gate_and_up: Linear<T>,
    down: Linear<T>,
}

impl<T: Activation> Layer<T> {
    fn load(device: &Device, tensors: &LayerTensors) -> Result<Self> {
        let stacked = |matrices| Linear::load(device, matrices, Order::Stacked);
        Ok(Self {
            attention_norm: device.upload(&tensors.attention_norm.floats()?)?,
            queries_keys_values: stacked(&tensors.queries_keys_values)?,
            attention_output: stacked(slice::from_ref(&tensors.attention_output))?,
            feed_forward_norm: device.upload(&tensors.feed_forward_norm.floats()?)?,
            gate_and_up: Linear::load(device, &tensors.gate_and_up, Order::Interleaved)?,
            down: stacked(slice::from_ref(&tensors.down))?,
        })
    }
}

pub struct Llama<T> {
    config: Config,
    frequencies: Buffer<f32>,
    embeddings: Linear<T>,
    layers: Vec<Layer<T>>,
    final_norm: Buffer<f32>,
    output: Option<Linear<T>>,
}

impl<T: Activation> Llama<T> {
    pub fn load(device: &Device, config: &Config, tensors: &Tensors) -> Result<Self> {
        let layers = tensors.layers.iter();
        let linear = |matrix| Linear::load(device, slice::from_ref(matrix), Order::Stacked);
        Ok(Self {
            config: config.clone(),
            frequencies: device.upload(&config.frequencies())?,
            embeddings: linear(&tensors.embeddings)?,
            layers: layers
                .map(|layer| Layer::load(device, layer))
                .collect::<Result<_>>()?,
            final_norm: device.upload(&tensors.final_norm.floats()?)?,
            output: tensors.output.as_ref().map(linear).transpose()?,
        })
    }

    fn normalise(
        &self,
        queue: &Recorder,
        residual: Slice<'_, f32>,
        weight: &Buffer<f32>,
    ) -> Result<Scratch<T>> {
        let mut x = queue.scratch(residual.len())?;
        rms_norm(queue, self.config.norm_epsilon, &residual, weight, &mut x)?;
        Ok(x)
    }

    /// Adds each row's keys and values to the cache, and gives its queries.
    fn project(
        &self,
        queue: &Recorder,
        layer: &Layer<T>,
        residual: Slice<'_, f32>,
        count: &Buffer<u32>,
        mut cache: SliceMut<'_, T>,
    ) -> Result<Scratch<T>> {
        let config = &self.config;
        let rows = residual.len() / config.width;
        let cache_width = 2 * config.key_width();
        let capacity = cache.len() / cache_width;
        let width = config.query_width() + cache_width;

        let x = self.normalise(queue, residual, &layer.attention_norm)?;
        let mut projected = queue.scratch(rows * width)?;
        (layer.queries_keys_values).apply(queue, x.as_slice(), projected.as_slice_mut())?;
        let mut queries = queue.scratch(rows * config.query_width())?;
        rotate_and_cache::launch(
            queue,
            Grid::threads([width / 2, rows]),
            config.rope.pairing,
            config.head_size,
            &self.frequencies,
            count,
            projected.tensor([rows, width])?,
            queries.tensor_mut([rows, config.query_width()])?,
            cache.tensor_mut([capacity, cache_width])?,
        )?;
        Ok(queries)
    }

    fn attend(
        &self,
        queue: &Recorder,
        layer: &Layer<T>,
        queries: Slice<'_, T>,
        count: &Buffer<u32>,
        cache: Slice<'_, T>,
        residual: SliceMut<'_, f32>,
    ) -> Result<()> {
        let config = &self.config;
        let rows = residual.len() / config.width;
        let cache_width = 2 * config.key_width();
        let capacity = cache.len() / cache_width;
        let mut attention = Attention::new(1, config.heads, rows, capacity, config.head_size)
            .key_heads(config.key_heads)
            .causal(true)
            .query_strides(0, config.head_size, config.query_width())
            .key_strides(0, config.head_size, cache_width);
        if let Some(keys) = config.window.filter(|&keys| keys < capacity) {
            attention = attention.window(keys);
        }
        let values = cache.slice(config.key_width()..)?;
        let mut mixed = queue.scratch(queries.len())?;
        attention.launch_cached(queue, &queries, &cache, &values, count, &mut mixed)?;
        (layer.attention_output).add(queue, mixed.as_slice(), residual)
    }

    fn feed_forward(
        &self,
        queue: &Recorder,
        layer: &Layer<T>,
        residual: SliceMut<'_, f32>,
    ) -> Result<()> {
        let rows = residual.len() / self.config.width;
        let x = self.normalise(queue, residual.as_slice(), &layer.feed_forward_norm)?;
        let mut hidden = queue.scratch(rows * self.config.hidden)?;
        (layer.gate_and_up).gated(queue, x.as_slice(), hidden.as_slice_mut())?;
        layer.down.add(queue, hidden.as_slice(), residual)
    }
}

impl<T: Activation> Network for Llama<T> {
    fn record(
        &self,
        queue: &Recorder,
        state: &mut State,
        rows: usize,
        outputs: usize,
    ) -> Result<Scratch<f32>> {
        let config = &self.config;
        let count = &state.count;
        let mut residual = queue.scratch(rows * config.width)?;
        let mut residual = residual.as_slice_mut();
        let table = self.embeddings.matrix();
        table.embed(queue, &state.tokens, count, residual.as_slice_mut())?;

        for (index, (layer, cache)) in self.layers.iter().zip(&mut state.caches).enumerate() {
            let mut cache = cache.as_slice_mut().cast()?;
            let queries = self.project(
                queue,
                layer,
                residual.as_slice(),
                count,
                cache.as_slice_mut(),
            )?;
            // The last layer owes the other rows only their keys and values.
            let is_last = index + 1 == config.layers;
            let first = if is_last { rows - outputs } else { 0 };
            if first < rows {
                let queries = queries.as_slice().slice(first * config.query_width()..)?;
                let mut residual = residual.slice_mut(first * config.width..)?;
                let cache = cache.as_slice();
                self.attend(queue, layer, queries, count, cache, residual.as_slice_mut())?;
                self.feed_forward(queue, layer, residual)?;
            }
        }

        let mut logits = queue.scratch(outputs * config.vocabulary)?;
        if outputs > 0 {
            let residual = residual.slice((rows - outputs) * config.width..)?;
            let x = self.normalise(queue, residual, &self.final_norm)?;
            let output = self.output.as_ref().unwrap_or(&self.embeddings);
            output.apply(queue, x.as_slice(), logits.as_slice_mut())?;
        }
        Ok(logits)
    }
}
