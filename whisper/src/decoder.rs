//! One step of the decoder: it reads the last token, and chooses the next. The position is on the device, so that one
//! recording serves every step.

use anyhow::{Context, Result, ensure};
use spirl::{Decode, Recorder, combine::Max, prelude::*};
use spirl_kernels::Q8_0;

use crate::files::{Config, Generation};
use crate::layers::{Bias, Linear, Stream};
use crate::weights::{Store, Weights};

/// Where a token may be chosen: as the language, as the first of the text, or later. A token has a bit for each.
const LANGUAGE: u32 = 0;
const FIRST: u32 = 1;
const LATER: u32 = 2;

/// A place in the list of tokens that is still to be chosen holds this, plus one of the above.
const OPEN: u32 = 1 << 31;

const THREADS: usize = 256;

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
        table[index / 32].element(index % 32)
    }
}

/// `count[0]` tokens are known.
#[kernel(workgroup = THREADS)]
fn embed<T: Table>(table: &[T], positions: &[f32], tokens: &[u32], count: &[u32], x: &mut [f32]) {
    let (i, position) = (global_id().x, count[0] as usize - 1);
    if i < x.len() {
        x[i] = T::entry(table, tokens[position] as usize * x.len() + i) + positions[position * x.len() + i];
    }
}

#[kernel(workgroup = THREADS)]
fn remember(pair: &[f16], count: &[u32], cache: &mut [f16]) {
    let i = global_id().x;
    if i < pair.len() {
        cache[(count[0] as usize - 1) * pair.len() + i] = pair[i];
    }
}

/// Takes the likeliest token that is allowed, and among equals the first, unless the next one is given.
#[kernel(workgroup = THREADS)]
fn choose(logits: &[f32], allowed: &[u8], tokens: &mut [u32], count: &mut [u32]) {
    let (position, mut best) = (count[0] as usize, (f32::NEG_INFINITY, 0));
    let place = tokens[position];
    for token in (local_id().x..logits.len()).step_by(THREADS) {
        let (logit, is_allowed) = (logits[token], allowed[token] >> (place % 4) & 1 == 1);
        assert!(logit.is_finite(), "the model's activations have overflowed");
        if is_allowed & (logit > best.0) {
            best = (logit, token as u32);
        }
    }
    let greatest = workgroup::reduce(best.0, Max);
    let token = workgroup::reduce(if best.0 == greatest { best.1 } else { u32::MAX }, combine::Min);
    barrier();
    if local_id().x == 0 {
        (tokens[position], count[0]) = (if place < OPEN { place } else { token }, position as u32 + 1);
    }
}

pub struct Decoder {
    /// The list of tokens as it starts, and where its text does.
    blank: Vec<u32>,
    text_start: usize,
    end: u32,
    tokens: Buffer<u32>,
    count: Buffer<u32>,
}

fn prompt(generation: &Generation, language: Option<&str>) -> Result<Vec<u32>> {
    let (languages, mut prompt) = (&generation.lang_to_id, vec![generation.decoder_start_token_id]);
    let unknown = |code| format!("the model has no language `{code}`; give a code such as `en`");
    match (generation.task_to_id.get("transcribe"), language) {
        (Some(&task), None) => prompt.extend([OPEN + LANGUAGE, task]),
        (Some(&task), Some(code)) => {
            prompt.extend([*languages.get(&format!("<|{code}|>")).with_context(|| unknown(code))?, task])
        }
        (None, code) => ensure!(code.is_none_or(|code| code == "en"), "the model knows English alone"),
    }
    Ok([prompt, vec![generation.no_timestamps_token_id]].concat())
}

fn allowed(generation: &Generation, token: u32) -> u8 {
    let is_text = token <= generation.eos_token_id && !generation.suppress_tokens.contains(&token);
    let may_start = is_text && !generation.begin_suppress_tokens.contains(&token);
    let is_language = token > generation.eos_token_id && generation.lang_to_id.values().any(|&id| id == token);
    u8::from(is_language) << LANGUAGE | u8::from(may_start) << FIRST | u8::from(is_text) << LATER
}

impl Decoder {
    /// What depends on the features alone goes to `listen`, and the rest to `step`.
    pub fn record(
        [listen, step]: [&Recorder; 2],
        store: &Store<'_>,
        config: &Config,
        generation: &Generation,
        language: Option<&str>,
        features: &Buffer<f16>,
    ) -> Result<Self> {
        let (device, width, length, words) =
            (store.device, config.d_model, config.max_target_positions, config.vocab_size);
        let table = store.upload(&store.get("decoder.embed_tokens.weight", &[words, width])?, width)?;
        let positions = device.upload(&store.get("decoder.embed_positions.weight", &[length, width])?)?;
        let (mut tokens, mut count) = (device.zeros(length)?, device.zeros(1)?);
        let (mut stream, grid) = (Stream::new(step, store, [1, width, config.decoder_ffn_dim])?, Grid::threads(width));
        match &table {
            Weights::F16(table) => embed::launch(step, grid, table, &positions, &tokens, &count, &mut stream.residual)?,
            Weights::Q8(table) => embed::launch(step, grid, table, &positions, &tokens, &count, &mut stream.residual)?,
        }

        let mut pair = device.zeros(2 * width)?;
        for layer in (0..config.decoder_layers).map(|layer| format!("decoder.layers.{layer}")) {
            let (attention, mut cache) = (format!("{layer}.self_attn"), device.zeros(length * pair.len())?);
            stream.ask(&attention)?;
            stream.project(step, &attention, &stream.x, &mut pair)?;
            remember::launch(step, Grid::threads(pair.len()), &pair, &count, &mut cache)?;
            stream.answer(&attention, &cache, Some(&count))?;

            let (attention, mut heard) = (format!("{layer}.encoder_attn"), device.zeros(2 * features.len())?);
            stream.project(listen, &attention, features, &mut heard)?;
            stream.ask(&attention)?;
            stream.answer(&attention, &heard, None)?;
            stream.feed_forward(&layer)?;
        }
        stream.normalise("decoder.layer_norm")?;

        let (head, mut logits) =
            (Linear { weights: table, bias: device.zeros(words)?, shape: [words, width] }, device.zeros(words)?);
        head.launch::<f32>(step, &head.gemm(1), Bias, &stream.x, &mut logits)?;
        let allowed = device.upload(&(0..words as u32).map(|token| allowed(generation, token)).collect::<Vec<_>>())?;
        choose::launch(step, Grid::groups(1), &logits, &allowed, &mut tokens, &mut count)?;

        let mut blank = prompt(generation, language)?;
        let is_known = |&token: &u32| token == OPEN + LANGUAGE || (token as usize) < words;
        ensure!(blank.iter().all(is_known), "generation_config.json names a token that the model lacks");
        let text_start = blank.len();
        blank.push(OPEN + FIRST);
        blank.resize(length, OPEN + LATER);
        Ok(Self { blank, text_start, end: generation.eos_token_id, tokens, count })
    }

    pub fn reset(&mut self) -> Result<()> {
        self.tokens.write(&self.blank)?;
        Ok(self.count.write(&[1])?)
    }

    /// The steps that fill the list.
    pub fn most_steps(&self) -> usize {
        self.blank.len() - 1
    }

    /// The text's tokens so far, and whether it has ended.
    pub fn text(&self) -> Result<(Vec<u32>, bool)> {
        let all = self.tokens.slice(self.text_start..)?.read()?;
        Ok((
            all.iter().copied().take_while(|&token| token != self.end && token < OPEN).collect(),
            all.contains(&self.end),
        ))
    }
}
