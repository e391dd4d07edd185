//! One decoding of a window, and the tests that judge it. The thresholds are those of OpenAI's
//! program.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};

/// Text that compresses by more than this is repeating itself.
const MOST_COMPRESSION: f64 = 2.4;

/// Below this mean log-probability, the model is guessing.
const LEAST_LOG_PROBABILITY: f32 = -1.0;

/// Above this probability, the model believes that nobody speaks.
const MOST_NO_SPEECH: f32 = 0.6;

/// What the model made of a window at one temperature.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// The text, trimmed.
    pub text: String,
    /// Its tokens, without the prompt or the end.
    pub tokens: Vec<u32>,
    /// The sum over those tokens and the end, as they were at a temperature of 1.
    pub log_probability: f32,
    /// The model's probability that the window has no speech.
    pub no_speech: f32,
    /// Zero takes the likeliest token at each step, and 1 draws each by its probability.
    pub temperature: f32,
}

impl Attempt {
    fn compression_ratio(&self) -> f64 {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
        let compressed = encoder
            .write_all(self.text.as_bytes())
            .and_then(|()| encoder.finish());
        self.text.len() as f64 / compressed.expect("a vector takes any bytes").len() as f64
    }

    pub(crate) fn is_repetitive(&self) -> bool {
        self.compression_ratio() > MOST_COMPRESSION
    }

    pub(crate) fn mean_log_probability(&self) -> f32 {
        self.log_probability / (self.tokens.len() + 1) as f32
    }

    /// Whether the text is neither a guess nor a repetition.
    pub(crate) fn is_plausible(&self) -> bool {
        self.mean_log_probability() >= LEAST_LOG_PROBABILITY && !self.is_repetitive()
    }

    pub(crate) fn suspects_noise(&self) -> bool {
        self.no_speech > MOST_NO_SPEECH
    }

    /// Whether the model suspects noise, and has no text that it is sure of.
    pub(crate) fn is_noise(&self) -> bool {
        // In noise the model guesses one word, and is then sure of the end. Counting the end would
        // halve that doubt. OpenAI's program can afford to, since it also decodes timestamps, which
        // are as doubtful as the word.
        let mean = self.log_probability / self.tokens.len().max(1) as f32;
        self.suspects_noise() && mean <= LEAST_LOG_PROBABILITY
    }
}
