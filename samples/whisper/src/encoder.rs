//! From a spectrogram to features: two convolutions, and a stack of layers.

use anyhow::Result;
use spirl::{Recorder, prelude::*};
use spirl_kernels::Epilogue;

use crate::files::Config;
use crate::layers::{Gelu, Linear, Stream};
use crate::weights::Store;

/// Adds each row's embedding after the activation. It holds the length of a row.
#[derive(DeviceType, Clone, Copy)]
struct Placed(u32);

#[device]
impl Epilogue<f32, f32> for Placed {
    fn apply(self, value: f32, row: usize, column: usize, extra: &[f32]) -> f32 {
        Gelu.apply(value, row, column, extra) + extra[(row + 1) * self.0 as usize + column]
    }
}

/// A convolution over three frames is a linear layer on three neighbouring rows. `extra` follows
/// its bias.
fn convolution(
    store: &Store<'_>,
    name: &str,
    [outputs, inputs]: [usize; 2],
    extra: &[f32],
) -> Result<Linear> {
    let stored = store.get(&format!("encoder.{name}.weight"), &[outputs, inputs, 3])?;
    let by_frame = |filter: &[f32]| {
        (0..3 * inputs)
            .map(|i| filter[i % inputs * 3 + i / inputs])
            .collect::<Vec<_>>()
    };
    let weights = store.upload(
        &stored
            .chunks(3 * inputs)
            .flat_map(by_frame)
            .collect::<Vec<_>>(),
        3 * inputs,
    )?;
    let bias = [
        &store.get(&format!("encoder.{name}.bias"), &[outputs])?,
        extra,
    ]
    .concat();
    Ok(Linear {
        weights,
        bias: store.device.upload(&bias)?,
        shape: [outputs, 3 * inputs],
    })
}

pub fn record(
    queue: &Recorder,
    store: &Store<'_>,
    config: &Config,
    mels: &Buffer<f16>,
) -> Result<Buffer<f16>> {
    let rows = config.max_source_positions;
    let width = config.d_model;
    let bands = config.num_mel_bins;
    let first = convolution(store, "conv1", [width, bands], &[])?;
    let positions = store.get("encoder.embed_positions.weight", &[rows, width])?;
    let second = convolution(store, "conv2", [width; 2], &positions)?;

    let mut stream = Stream::new(queue, store, [rows, width, config.encoder_ffn_dim])?;
    let mut frames = store.device.zeros::<f16>((2 * rows + 1) * width)?;
    first.launch(
        queue,
        &first.gemm(2 * rows).sliding(bands),
        Gelu,
        mels,
        &mut frames.slice_mut(width..)?,
    )?;
    second.launch(
        queue,
        &second.gemm(rows).sliding(2 * width),
        Placed(width as u32),
        &frames,
        &mut stream.residual,
    )?;

    let mut pairs = store.device.zeros(rows * 2 * width)?;
    for layer in (0..config.encoder_layers).map(|layer| format!("encoder.layers.{layer}")) {
        let attention = format!("{layer}.self_attn");
        stream.ask(&attention)?;
        stream.project(queue, &attention, &stream.x, &mut pairs)?;
        stream.answer(&attention, &pairs, None)?;
        stream.feed_forward(&layer)?;
    }
    stream.normalise("encoder.layer_norm")?;
    Ok(stream.x)
}
