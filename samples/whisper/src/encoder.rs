//! From a spectrogram to features: two convolutions, and a stack of layers.

use anyhow::Result;
use spirl::{Recorder, prelude::*};
use spirl_kernels::Epilogue;

use crate::files::Config;
use crate::layers::{Gelu, Linear, Stream, Widths};
use crate::weights::Store;

/// The frames that a convolution looks at.
const TAPS: usize = 3;

/// The epilogue that adds the embedding of each row's position, after the activation. The
/// embeddings follow the bias, which is as long as one of them.
#[derive(DeviceType, Clone, Copy)]
struct Placed {
    width: u32,
}

#[device]
impl Epilogue<f32, f32> for Placed {
    fn apply(self, value: f32, row: usize, column: usize, extra: &[f32]) -> f32 {
        Gelu.apply(value, row, column, extra) + extra[(row + 1) * self.width as usize + column]
    }
}

/// A convolution over three frames is a linear layer on three neighbouring rows. `extra` follows
/// its bias.
fn convolution(
    store: &Store<'_>,
    name: &str,
    inputs: usize,
    outputs: usize,
    extra: &[f32],
) -> Result<Linear> {
    let stored = store.get(&format!("encoder.{name}.weight"), &[outputs, inputs, TAPS])?;
    // The file has a filter channel by channel, and the product needs it frame by frame.
    let mut by_frame = Vec::new();
    for filter in stored.chunks(TAPS * inputs) {
        for tap in 0..TAPS {
            by_frame.extend(filter.iter().skip(tap).step_by(TAPS));
        }
    }
    let weights = store.upload(&by_frame, TAPS * inputs)?;
    let mut bias = store.get(&format!("encoder.{name}.bias"), &[outputs])?;
    bias.extend(extra);
    Ok(Linear {
        weights,
        bias: store.device.upload(&bias)?,
        widths: Widths {
            inputs: TAPS * inputs,
            outputs,
        },
    })
}

/// Records the encoder, and gives the buffer that its features will be in.
pub fn record(
    queue: &Recorder,
    store: &Store<'_>,
    config: &Config,
    mels: &Buffer<f16>,
) -> Result<Buffer<f16>> {
    let rows = config.max_source_positions;
    let width = config.d_model;
    let bands = config.num_mel_bins;
    let first = convolution(store, "conv1", bands, width, &[])?;
    let positions = store.get("encoder.embed_positions.weight", &[rows, width])?;
    let second = convolution(store, "conv2", width, width, &positions)?;

    let mut stream = Stream::new(queue, store, rows, width, config.encoder_ffn_dim)?;
    // The first row stays zero, to pad the second convolution.
    let mut frames = store.device.zeros::<f16>((2 * rows + 1) * width)?;
    let every_frame = first.gemm(2 * rows).sliding(bands);
    first.launch(
        queue,
        &every_frame,
        Gelu,
        mels,
        &mut frames.slice_mut(width..)?,
    )?;
    let every_other = second.gemm(rows).sliding(2 * width);
    let placed = Placed {
        width: width as u32,
    };
    second.launch(queue, &every_other, placed, &frames, &mut stream.residual)?;

    let mut pairs = store.device.zeros(rows * 2 * width)?;
    for layer in (0..config.encoder_layers).map(|layer| format!("encoder.layers.{layer}")) {
        let attention = format!("{layer}.self_attn");
        stream.start_attention(&attention)?;
        stream.project_pairs(queue, &attention, &stream.x, &mut pairs)?;
        stream.finish_attention(&attention, &pairs, None)?;
        stream.feed_forward(&layer)?;
    }
    stream.normalise("encoder.layer_norm")?;
    Ok(stream.x)
}
