//! Runs passes over one text. Each kind of pass is recorded when it is first needed.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};
use spirl::{Recorder, Recording, prelude::*};
use spirl_sample_models::{Timings, replay};

use crate::model::within_memory;
use crate::network::State;
use crate::sampling::record_scores;
use crate::{Config, Model, Sampling};

/// The tokens that the device has been asked for while the host waits for the first of them. With
/// two, it has work while the host prints.
const TOKENS_IN_FLIGHT: usize = 2;

/// What a pass does once it has filled the cache.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Ending {
    /// It chooses the next token, and counts it.
    Choose,
    /// It scores the given tokens that follow this many of its last rows, which may be none.
    Score(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pass {
    rows: usize,
    ending: Ending,
}

/// The pass that decodes.
const STEP: Pass = Pass {
    rows: 1,
    ending: Ending::Choose,
};

/// A model with a cache for one text at a time.
pub struct Session<'a> {
    model: &'a Model,
    sampling: Sampling,
    /// The positions in the cache.
    capacity: usize,
    state: State,
    /// A log-probability for each position.
    scores: Buffer<f32>,
    recordings: HashMap<Pass, Recording>,
    /// The most tokens of a prompt that one pass takes. Its activations grow with that.
    pub batch: NonZeroUsize,
    /// The launches and the time of each kernel so far, if they are wanted.
    pub timings: Option<Timings>,
}

impl Config {
    /// Refuses a prompt that the model cannot read.
    pub fn check_prompt(&self, prompt: &[u32]) -> Result<()> {
        ensure!(!prompt.is_empty(), "the prompt has no tokens");
        ensure!(
            prompt.len() <= self.context,
            "the prompt has {} tokens, which is past the model's context of {}",
            prompt.len(),
            self.context
        );
        if let Some(token) = prompt.iter().find(|&&it| it as usize >= self.vocabulary) {
            let known = self.vocabulary;
            bail!("the prompt has the token {token}, and the model knows only {known}");
        }
        Ok(())
    }
}

impl<'a> Session<'a> {
    /// The first value of [`Session::batch`].
    pub const BATCH: NonZeroUsize = NonZeroUsize::new(512).unwrap();

    /// A session for texts of up to `capacity` tokens, or the model's context if that is less.
    pub fn new(model: &'a Model, capacity: usize, sampling: Sampling) -> Result<Self> {
        sampling.check()?;
        let device = &model.device;
        let layers = model.config.layers;
        let capacity = capacity.min(model.config.context);
        let cache_bytes = capacity.saturating_mul(model.cache_row_bytes);
        let bytes = model.bytes + cache_bytes as u128 * layers as u128;
        let what = format!("its weights and a cache of {capacity} tokens");
        let caches = within_memory(device, &what, bytes, || {
            (0..layers)
                .map(|_| Ok(device.zeros(cache_bytes)?))
                .collect()
        })?;
        Ok(Self {
            model,
            sampling,
            capacity,
            state: State {
                // The token after the last position is chosen, and never read.
                tokens: device.zeros(capacity + 1)?,
                count: device.zeros(1)?,
                caches,
            },
            scores: device.zeros(capacity)?,
            recordings: HashMap::new(),
            batch: Self::BATCH,
            timings: None,
        })
    }

    fn run(&mut self, pass: Pass) -> Result<()> {
        let recording = match self.recordings.entry(pass) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let Model {
                    device,
                    network,
                    config,
                    ..
                } = self.model;
                let queue = Recorder::new(device);
                let state = &mut self.state;
                match pass.ending {
                    Ending::Choose => {
                        let logits = network.record(&queue, state, pass.rows, 1)?;
                        self.sampling.record(&queue, logits.as_slice(), state)?;
                    }
                    Ending::Score(outputs) => {
                        let logits = network.record(&queue, state, pass.rows, outputs)?;
                        if outputs > 0 {
                            let logits = logits.tensor([outputs, config.vocabulary])?;
                            record_scores(&queue, logits, state, &mut self.scores)?;
                        }
                    }
                }
                entry.insert(queue.finish()?)
            }
        };
        replay(recording, &mut self.timings)
    }

    /// Starts a new text.
    fn start(&mut self, text: &[u32]) -> Result<()> {
        self.model.config.check_prompt(text)?;
        ensure!(
            text.len() <= self.capacity,
            "the prompt has {} tokens, and the session has room for {}",
            text.len(),
            self.capacity
        );
        Ok(self.state.tokens.slice_mut(..text.len())?.write(text)?)
    }

    /// Reads the first `len` tokens, in batches. `ending` is given each one's end and rows.
    fn read(&mut self, len: usize, ending: impl Fn(usize, usize) -> Ending) -> Result<()> {
        for start in (0..len).step_by(self.batch.get()) {
            let rows = self.batch.get().min(len - start);
            let end = start + rows;
            self.state.count.write(&[end.try_into()?])?;
            let ending = ending(end, rows);
            self.run(Pass { rows, ending })?;
        }
        Ok(())
    }

    /// Chooses up to `limit` tokens that follow a prompt, and hands each to `take`, which says
    /// whether it wants another. It also stops when the cache is full.
    pub fn generate(
        &mut self,
        prompt: &[u32],
        limit: usize,
        mut take: impl FnMut(u32) -> Result<bool>,
    ) -> Result<()> {
        self.start(prompt)?;
        let mut positions = (prompt.len()..=self.capacity).take(limit);
        let mut coming = VecDeque::new();
        loop {
            for position in positions.by_ref().take(TOKENS_IN_FLIGHT - coming.len()) {
                if position == prompt.len() {
                    self.read(position, |end, _| match end == position {
                        true => Ending::Choose,
                        false => Ending::Score(0),
                    })?;
                } else {
                    self.run(STEP)?;
                }
                coming.push_back(self.state.tokens.slice(position..=position)?.read_async());
            }
            let Some(token) = coming.pop_front() else {
                return Ok(());
            };
            if !take(pollster::block_on(token)?[0])? {
                return Ok(());
            }
        }
    }

    /// The log-probability of each token of a text from `first` on, given those before it.
    pub fn scores(&mut self, text: &[u32], first: NonZeroUsize) -> Result<Vec<f32>> {
        self.start(text)?;
        let first = first.get().min(text.len());
        self.read(text.len() - 1, |end, rows| {
            Ending::Score(rows.min((end + 1).saturating_sub(first)))
        })?;
        Ok(self.scores.slice(first..text.len())?.read()?)
    }
}
