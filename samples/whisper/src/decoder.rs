//! One step of the decoder: it reads the last token, and chooses the next. The position is on the
//! device, so that one recording serves every step.

use anyhow::{Context, Result, ensure};
use spirl::{Decode, Recorder, prelude::*};
use spirl_kernels::Q8_0;

use crate::choice::{FIRST, LANGUAGE, LATER, OPEN, VERDICT, allowed, choose};
use crate::files::{Config, Generation};
use crate::layers::{Bias, Linear, Stream, Widths};
use crate::weights::{BLOCK, Store, Weights};

const THREADS: usize = 256;

/// A type that the embeddings of tokens may be held in.
#[device]
trait Table: Pod + DeviceType {
    fn entry(table: &[Self], index: usize) -> f32;
}

#[device]
impl Table for f16 {
    fn entry(table: &[Self], index: usize) -> f32 {
        table[index].to_f32()
    }
}

#[device]
impl Table for Q8_0 {
    fn entry(table: &[Self], index: usize) -> f32 {
        table[index / BLOCK].element(index % BLOCK)
    }
}

/// Embeds the last token that is known, of `count[0]`, and its position.
#[kernel(workgroup = THREADS)]
fn embed<T: Table>(table: &[T], positions: &[f32], tokens: &[u32], count: &[u32], x: &mut [f32]) {
    let i = global_id().x;
    let position = count[0] as usize - 1;
    if i < x.len() {
        x[i] = T::entry(table, tokens[position] as usize * x.len() + i)
            + positions[position * x.len() + i];
    }
}

/// Adds the last token's key and value to the cache.
#[kernel(workgroup = THREADS)]
fn remember(pair: &[f16], count: &[u32], cache: &mut [f16]) {
    let i = global_id().x;
    if i < pair.len() {
        cache[(count[0] as usize - 1) * pair.len() + i] = pair[i];
    }
}

/// The state of a decoding, on the device.
pub struct Decoder {
    /// The list of tokens as it starts, and where its text does.
    blank: Vec<u32>,
    text_start: usize,
    /// The tokens that end a text.
    ends: Vec<u32>,
    /// Whether the model has a token that says that nobody speaks.
    has_verdict: bool,
    tokens: Buffer<u32>,
    /// A log-probability for each position in the list.
    scores: Buffer<f32>,
    count: Buffer<u32>,
    temperature: Buffer<f32>,
}

/// The text's tokens so far.
pub struct Progress {
    pub tokens: Vec<u32>,
    pub has_ended: bool,
}

pub struct Scores {
    /// The sum over the text, with its end if it has one.
    pub log_probability: f32,
    pub no_speech: f32,
}

/// The tokens before the text. A language that is not given is left for the model to choose.
fn prompt(generation: &Generation, language: Option<&str>) -> Result<Vec<u32>> {
    let start = generation.decoder_start_token_id;
    let no_timestamps = generation.no_timestamps_token_id;
    let Some(&task) = generation.task_to_id.get("transcribe") else {
        ensure!(
            language.is_none_or(|code| code == "en"),
            "the model knows English alone"
        );
        return Ok(vec![start, no_timestamps]);
    };
    let language = match language {
        None => OPEN + LANGUAGE,
        Some(code) => {
            let token = generation.lang_to_id.get(&format!("<|{code}|>"));
            let unknown =
                || format!("the model has no language `{code}`; give a code such as `en`");
            *token.with_context(unknown)?
        }
    };
    Ok(vec![start, language, task, no_timestamps])
}

impl Decoder {
    /// What depends on the features alone goes to `listen`, and the rest to `step`.
    pub fn record(
        listen: &Recorder,
        step: &Recorder,
        store: &Store<'_>,
        config: &Config,
        generation: &Generation,
        language: Option<&str>,
        features: &Buffer<f16>,
    ) -> Result<Self> {
        let device = store.device;
        let width = config.d_model;
        let length = config.max_target_positions;
        let words = config.vocab_size;
        let table = store.get("decoder.embed_tokens.weight", &[words, width])?;
        let table = store.upload(&table, width)?;
        let positions = store.upload_floats("decoder.embed_positions.weight", &[length, width])?;
        let mut tokens = device.zeros(length)?;
        let mut count = device.zeros(1)?;
        let mut stream = Stream::new(step, store, 1, width, config.decoder_ffn_dim)?;
        let grid = Grid::threads(width);
        let x = &mut stream.residual;
        match &table {
            Weights::F16(table) => {
                embed::launch(step, grid, table, &positions, &tokens, &count, x)?
            }
            Weights::Q8(table) => embed::launch(step, grid, table, &positions, &tokens, &count, x)?,
        }

        let mut pair = device.zeros(2 * width)?;
        for layer in (0..config.decoder_layers).map(|layer| format!("decoder.layers.{layer}")) {
            let attention = format!("{layer}.self_attn");
            let mut cache = device.zeros(length * pair.len())?;
            stream.start_attention(&attention)?;
            stream.project_pairs(step, &attention, &stream.x, &mut pair)?;
            remember::launch(step, Grid::threads(pair.len()), &pair, &count, &mut cache)?;
            stream.finish_attention(&attention, &cache, Some(&count))?;

            let attention = format!("{layer}.encoder_attn");
            let mut heard = device.zeros(2 * features.len())?;
            stream.project_pairs(listen, &attention, features, &mut heard)?;
            stream.start_attention(&attention)?;
            stream.finish_attention(&attention, &heard, None)?;
            stream.feed_forward(&layer)?;
        }
        stream.normalise("decoder.layer_norm")?;

        // The embeddings also turn the last row back into logits.
        let head = Linear {
            weights: table,
            bias: device.zeros(words)?,
            widths: Widths {
                inputs: width,
                outputs: words,
            },
        };
        let mut logits = device.zeros(words)?;
        head.launch::<f32>(step, &head.gemm(1), Bias, &stream.x, &mut logits)?;
        let allowed: Vec<_> = (0..words as u32)
            .map(|token| allowed(generation, token))
            .collect();
        let allowed = device.upload(&allowed)?;

        let mut blank = prompt(generation, language)?;
        let is_known = |&token: &u32| token == OPEN + LANGUAGE || (token as usize) < words;
        ensure!(
            blank.iter().all(is_known),
            "generation_config.json names a token that the model lacks"
        );
        let text_start = blank.len();
        blank.push(OPEN + FIRST);
        blank.resize(length, OPEN + LATER);

        let temperature = device.zeros(1)?;
        let mut scores = device.zeros(length)?;
        let no_speech = generation.no_speech_token();
        let scored = no_speech.unwrap_or_default();
        choose::launch(
            step,
            Grid::groups(1),
            &logits,
            &allowed,
            scored,
            &temperature,
            &mut tokens,
            &mut scores,
            &mut count,
        )?;
        let ends = generation.eos_token_id.clone();
        Ok(Self {
            blank,
            text_start,
            ends,
            has_verdict: no_speech.is_some(),
            tokens,
            scores,
            count,
            temperature,
        })
    }

    /// Starts the text afresh.
    pub fn reset(&mut self, temperature: f32) -> Result<()> {
        self.tokens.write(&self.blank)?;
        self.temperature.write(&[temperature])?;
        Ok(self.count.write(&[1])?)
    }

    /// The steps that fill the list.
    pub fn most_steps(&self) -> usize {
        self.blank.len() - 1
    }

    /// The steps after which the text is half as long as the list. OpenAI's program stops there.
    pub fn usual_steps(&self) -> usize {
        (self.text_start - 1 + self.blank.len() / 2).min(self.most_steps())
    }

    pub fn progress(&self) -> Result<Progress> {
        let mut tokens = self.tokens.slice(self.text_start..)?.read()?;
        tokens.retain(|&token| token < OPEN);
        let end = tokens.iter().position(|token| self.ends.contains(token));
        tokens.truncate(end.unwrap_or(tokens.len()));
        Ok(Progress {
            tokens,
            has_ended: end.is_some(),
        })
    }

    pub fn scores(&self, progress: &Progress) -> Result<Scores> {
        let scores = self.scores.read()?;
        let chosen = progress.tokens.len() + usize::from(progress.has_ended);
        let text = &scores[self.text_start..][..chosen];
        let no_speech = if self.has_verdict {
            scores[VERDICT].exp()
        } else {
            0.0
        };
        Ok(Scores {
            log_probability: text.iter().sum(),
            no_speech,
        })
    }
}
