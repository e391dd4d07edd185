//! The log-mel spectrogram. Its Fourier transform is a product, whose rows are windows that slide
//! over the samples.

use std::f64::consts::TAU;

use anyhow::Result;
use spirl::{Recorder, prelude::*};
use spirl_kernels::{Gemm, reduce};

use crate::audio::RATE;

/// The samples between two frames, and in one.
pub const HOP: usize = 160;
const FRAME: usize = 400;

const BINS: usize = FRAME / 2 + 1;

/// Adds half a frame at each end, as in a mirror.
#[kernel(workgroup = 256)]
fn reflect(samples: &[f32], padded: &mut [f32]) {
    let i = global_id().x;
    let last = samples.len() - 1;
    if i < padded.len() {
        padded[i] = samples[last - last.abs_diff(i.abs_diff(FRAME / 2))];
    }
}

/// A triangle over some bins of the spectrum.
#[derive(DeviceType, Clone, Copy, Pod, spirl::Zeroable)]
#[repr(C)]
struct Filter {
    /// Where it starts, peaks and ends, in bins.
    corners: [f32; 3],
    height: f32,
}

/// The logarithm of each frame's power under each filter.
#[kernel(workgroup = 256)]
fn log_mel(spectra: &[[f32; 2]], filters: &[Filter], levels: &mut [f32]) {
    let i = global_id().x;
    if i < levels.len() {
        let spectrum = &spectra[i / filters.len() * BINS..][..BINS];
        let filter = filters[i % filters.len()];
        let [start, peak, end] = filter.corners;
        let powers = (start.ceil() as usize..BINS.min(end as usize + 1)).map(|bin| {
            let at = bin as f32;
            let [real, imaginary] = spectrum[bin];
            ((at - start) / (peak - start)).min((end - at) / (end - peak))
                * (real * real + imaginary * imaginary)
        });
        levels[i] = (powers.sum::<f32>() * filter.height).max(1e-10).log10();
    }
}

/// Keeps the top 80 dB of the first `kept[0]` frames, and leaves the rest blank.
#[kernel(workgroup = 256)]
fn rescale(levels: &[f32], loudest: &[f32], kept: &[u32], bands: u32, mels: &mut [f16]) {
    let i = global_id().x;
    if i < levels.len() {
        let level = (levels[i].max(loudest[0] - 8.0) + 4.0) / 4.0;
        mels[i] = f16::from_f32(if i < kept[0] as usize * bands as usize {
            level
        } else {
            0.0
        });
    }
}

/// Slaney's filters: equally spaced on a scale that is linear up to 1 kHz and logarithmic above,
/// with equal areas.
fn filters(count: usize) -> Vec<Filter> {
    // 1 kHz is 15 mels, and each 27 more multiply the frequency by 6.4.
    let growth = 6.4f64.ln() / 27.0;
    let rate = f64::from(RATE);
    let highest = 15.0 + (rate / 2000.0).ln() / growth;
    let hertz = |i: usize| match i as f64 * highest / (count + 1) as f64 {
        mel @ ..15.0 => mel * 200.0 / 3.0,
        mel => 1000.0 * (growth * (mel - 15.0)).exp(),
    };
    let filter = |i| Filter {
        corners: [i, i + 1, i + 2].map(|corner| (hertz(corner) * FRAME as f64 / rate) as f32),
        height: (2.0 / (hertz(i + 2) - hertz(i))) as f32,
    };
    (0..count).map(filter).collect()
}

/// The rows of the Fourier transform: a cosine and a sine for each bin, under a Hann window.
fn waves() -> Vec<f32> {
    let mut waves = Vec::new();
    for bin in 0..BINS {
        for phase in [0.0, TAU / 4.0] {
            for sample in 0..FRAME {
                let turn = TAU * sample as f64 / FRAME as f64;
                let window = 0.5 - 0.5 * turn.cos();
                waves.push((window * (turn * bin as f64 - phase).cos()) as f32);
            }
        }
    }
    waves
}

/// Gives a row of `bands` for each frame, between two rows of zeros. Frames from `kept[0]` on are
/// zeros too.
pub fn record(
    queue: &Recorder,
    samples: &Buffer<f32>,
    kept: &Buffer<u32>,
    bands: usize,
) -> Result<Buffer<f16>> {
    let device = queue.device();
    let frames = samples.len() / HOP;
    let waves = device.upload(&waves())?;
    let mut padded = device.zeros(samples.len() + FRAME)?;
    let mut spectra = device.zeros::<[f32; 2]>(frames * BINS)?;
    reflect::launch(queue, Grid::threads(padded.len()), samples, &mut padded)?;
    let transform = Gemm::new(frames, 2 * BINS, FRAME)
        .transpose_b(true)
        .sliding(HOP);
    transform.launch(
        queue,
        &padded,
        &waves,
        &mut spectra.slice_mut(..)?.cast::<f32>()?,
    )?;

    let mut levels = device.zeros(frames * bands)?;
    let mut loudest = device.zeros(1)?;
    let mut mels = device.zeros((frames + 2) * bands)?;
    let grid = Grid::threads(levels.len());
    let filters = device.upload(&filters(bands))?;
    log_mel::launch(queue, grid, &spectra, &filters, &mut levels)?;
    reduce(queue, combine::Max, &levels, &mut loudest)?;
    rescale::launch(
        queue,
        grid,
        &levels,
        &loudest,
        kept,
        bands as u32,
        &mut mels.slice_mut(bands..)?,
    )?;
    Ok(mels)
}
