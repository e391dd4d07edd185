//! OpenAI's Whisper (Radford and others, 2022), on spirl's public interface and its kernel library.

pub mod audio;
mod decoder;
mod encoder;
mod files;
#[cfg(feature = "hub")]
mod hub;
mod layers;
mod spectrogram;
mod weights;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
pub use files::Files;
use spirl::prelude::*;
use spirl::{Recorder, Recording};
pub use weights::Precision;

use crate::{decoder::Decoder, spectrogram::HOP, weights::Store};

/// The tokens that are chosen between two looks at them. A look waits for the device.
const TOKENS_PER_LOOK: usize = 4;

/// A model on a device. All of its work is recorded once, and replayed for each window of sound and for each token.
pub struct Whisper {
    samples: Buffer<f32>,
    features: Buffer<f16>,
    decoder: Decoder,
    listen: Recording,
    step: Recording,
    /// The launches and the time of each kernel so far, if they are wanted.
    pub timings: Option<BTreeMap<&'static str, (usize, Duration)>>,
}

impl Whisper {
    /// Loads a model. Without a `precision` its weights are `f16`, unless it was saved in `Q8_0`. Without a
    /// `language` it detects that of each window.
    pub fn load(device: &Device, files: &Files, precision: Option<Precision>, language: Option<&str>) -> Result<Self> {
        let (config, bytes) = (files.config()?, files.weights()?);
        let store = Store::new(device, files, &bytes, precision)?;
        let samples = device.zeros(2 * config.max_source_positions * HOP)?;
        let (listen, step) = (Recorder::new(device), Recorder::new(device));
        let mels = spectrogram::record(&listen, &samples, config.num_mel_bins)?;
        let features = encoder::record(&listen, &store, &config, &mels)?;
        let decoder = Decoder::record([&listen, &step], &store, &config, &files.generation()?, language, &features)?;
        Ok(Self { samples, features, decoder, listen: listen.finish()?, step: step.finish()?, timings: None })
    }

    /// The samples in a window: 30 seconds' worth, for OpenAI's models.
    pub fn window(&self) -> usize {
        self.samples.len()
    }

    /// The tokens of the text in up to a window of samples.
    pub fn transcribe(&mut self, samples: &[f32]) -> Result<Vec<u32>> {
        let mut padded = samples.to_vec();
        padded.resize(self.window(), 0.0);
        self.samples.write(&padded)?;
        self.decoder.reset()?;
        let mut run = |recording: &Recording| match &mut self.timings {
            None => recording.replay(),
            Some(timings) => recording.time_each().map(|times| {
                for (kernel, time) in times {
                    let (count, total) = timings.entry(kernel).or_default();
                    (*count, *total) = (*count + 1, *total + time);
                }
            }),
        };
        run(&self.listen)?;
        let mut left = self.decoder.most_steps();
        loop {
            let steps = left.min(TOKENS_PER_LOOK);
            (0..steps).try_for_each(|_| run(&self.step))?;
            left -= steps;
            let (tokens, has_ended) = self.decoder.text()?;
            if has_ended || left == 0 {
                return Ok(tokens);
            }
        }
    }

    /// The encoder's output for the last window: a row for each position.
    pub fn features(&self) -> Result<Vec<f32>> {
        Ok(self.features.read()?.into_iter().map(f32::from).collect())
    }
}
