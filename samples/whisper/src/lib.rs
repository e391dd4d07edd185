//! OpenAI's Whisper (Radford and others, 2022), on spirl's public interface and its kernel library.
//!
//! Sound is taken a *window* at a time, which is 30 seconds for OpenAI's models. Loading a model
//! makes two recordings. `listen` turns a window's samples into a spectrogram, and that into the
//! encoder's *features*. `step` runs the decoder on those for one token, and chooses the next. The
//! host only replays them, and judges each finished text ([`Attempt`]).

mod attempt;
pub mod audio;
mod choice;
mod decoder;
mod encoder;
mod files;
mod layers;
mod spectrogram;
mod weights;

use anyhow::{Result, anyhow};
pub use attempt::Attempt;
pub use files::Files;
use spirl::prelude::*;
use spirl::{Recorder, Recording};
use spirl_sample_models::{Timings, replay};
use tokenizers::Tokenizer;
pub use weights::Precision;

use crate::decoder::{Decoder, Progress, Scores};
use crate::{spectrogram::HOP, weights::Store};

/// The tokens that are chosen between two looks at them. A look waits for the device.
const TOKENS_PER_LOOK: usize = 4;

/// A window is decoded at each of these in turn, until its text is plausible.
const TEMPERATURES: [f32; 6] = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0];

/// A window whose samples all stay below this is silence, which is not worth the model's time.
const SILENCE: f32 = 1e-4;

/// What fills a window after its last sample.
#[derive(Clone, Copy, Debug)]
pub enum Padding {
    /// Samples of zero, as in the model's training and in the transformers library.
    Silence,
    /// Zeros in the spectrogram, as in OpenAI's program.
    Blank,
}

/// A model on a device. All of its work is recorded once, and replayed for each window of sound and
/// for each token.
pub struct Whisper {
    samples: Buffer<f32>,
    /// The frames of the spectrogram that are not blank.
    frames: Buffer<u32>,
    features: Buffer<f16>,
    decoder: Decoder,
    tokenizer: Tokenizer,
    listen: Recording,
    step: Recording,
    /// The launches and the time of each kernel so far, if they are wanted.
    pub timings: Option<Timings>,
}

impl Whisper {
    /// Loads a model. Without a `precision` its weights are `f16`, unless it was saved in `Q8_0`.
    /// Without a `language` it detects that of each window.
    pub fn load(
        device: &Device,
        files: &Files,
        precision: Option<Precision>,
        language: Option<&str>,
    ) -> Result<Self> {
        let tokenizer = files.tokenizer()?;
        let config = files.config()?;
        let store = Store::new(device, files, precision)?;
        // The encoder makes one position of two frames.
        let samples = device.zeros(2 * config.max_source_positions * HOP)?;
        let frames = device.zeros(1)?;
        let listen = Recorder::new(device);
        let step = Recorder::new(device);
        let mels = spectrogram::record(&listen, &samples, &frames, config.num_mel_bins)?;
        let features = encoder::record(&listen, &store, &config, &mels)?;
        let generation = files.generation()?;
        let decoder = Decoder::record(
            &listen,
            &step,
            &store,
            &config,
            &generation,
            language,
            &features,
        )?;
        Ok(Self {
            samples,
            frames,
            features,
            decoder,
            tokenizer,
            listen: listen.finish()?,
            step: step.finish()?,
            timings: None,
        })
    }

    /// The samples in a window: 30 seconds' worth, for OpenAI's models.
    pub fn window(&self) -> usize {
        self.samples.len()
    }

    /// The text of up to a window of samples, or `None` if they are silence or noise.
    pub fn transcribe(&mut self, samples: &[f32]) -> Result<Option<Attempt>> {
        if samples.iter().all(|sample| sample.abs() < SILENCE) {
            return Ok(None);
        }
        self.listen(samples, Padding::Silence)?;
        let mut attempt = self.decode(TEMPERATURES[0])?;
        if samples.len() < self.window() && (attempt.suspects_noise() || !attempt.is_plausible()) {
            // Noise that stops dead sounds like speech: 20 s of hiss can have a no-speech
            // probability of 0.45 before silence, and 0.96 before blanks. The thresholds are meant
            // for blanks.
            self.listen(samples, Padding::Blank)?;
            attempt = self.decode(TEMPERATURES[0])?;
        }
        let mut failed = Vec::new();
        for &temperature in &TEMPERATURES[1..] {
            if attempt.is_noise() || attempt.is_plausible() {
                break;
            }
            failed.push(attempt);
            attempt = self.decode(temperature)?;
        }
        if attempt.is_noise() {
            return Ok(None);
        }
        if attempt.is_plausible() {
            return Ok(Some(attempt));
        }
        // Speech that is hard to hear fails at every temperature, and the hottest guess at it is
        // seldom the best.
        let guesses = failed
            .iter()
            .chain([&attempt])
            .filter(|guess| !guess.is_repetitive());
        let likeliest = guesses.max_by(|a, b| {
            a.mean_log_probability()
                .total_cmp(&b.mean_log_probability())
        });
        Ok(Some(likeliest.unwrap_or(&attempt).clone()))
    }

    /// Encodes up to a window of samples.
    pub fn listen(&mut self, samples: &[f32], padding: Padding) -> Result<()> {
        let mut padded = samples.to_vec();
        padded.resize(self.window(), 0.0);
        let kept = match padding {
            Padding::Silence => self.window(),
            Padding::Blank => samples.len().min(self.window()),
        };
        self.samples.write(&padded)?;
        self.frames.write(&[(kept / HOP) as u32])?;
        replay(&self.listen, &mut self.timings)
    }

    /// Decodes what was last listened to, once. The same temperature gives the same text.
    pub fn decode(&mut self, temperature: f32) -> Result<Attempt> {
        self.decoder.reset(temperature)?;
        let usual = self.decoder.usual_steps();
        let progress = self.advance(usual)?;
        let attempt = self.attempt(&progress, temperature)?;
        if progress.has_ended || !attempt.is_plausible() {
            return Ok(attempt);
        }
        // Fast speech in some scripts takes more tokens, and with no timestamps the next window
        // cannot resume it.
        let progress = self.advance(self.decoder.most_steps() - usual)?;
        self.attempt(&progress, temperature)
    }

    /// Takes steps until the text ends, or none is left.
    fn advance(&mut self, mut left: usize) -> Result<Progress> {
        loop {
            let steps = left.min(TOKENS_PER_LOOK);
            for _ in 0..steps {
                replay(&self.step, &mut self.timings)?;
            }
            left -= steps;
            let progress = self.decoder.progress()?;
            if progress.has_ended || left == 0 {
                return Ok(progress);
            }
        }
    }

    fn attempt(&self, progress: &Progress, temperature: f32) -> Result<Attempt> {
        let Scores {
            log_probability,
            no_speech,
        } = self.decoder.scores(progress)?;
        let skip_special_tokens = true;
        let text = self.tokenizer.decode(&progress.tokens, skip_special_tokens);
        Ok(Attempt {
            text: text.map_err(|error| anyhow!(error))?.trim().into(),
            tokens: progress.tokens.clone(),
            log_probability,
            no_speech,
            temperature,
        })
    }

    /// The encoder's output for the last window: a row for each position.
    pub fn features(&self) -> Result<Vec<f32>> {
        Ok(self.features.read()?.into_iter().map(f32::from).collect())
    }
}
