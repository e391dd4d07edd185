//! What becomes of logits, on the device: the choice of the next token, or the score of a given one.

use anyhow::{Result, ensure};
use spirl::combine::{Max, Sum};
use spirl::{Recorder, Slice, prelude::*};
use spirl_kernels::{Philox, top_k};

use crate::network::State;

const THREADS: usize = 256;

/// How the next token is chosen. The temperature applies first, then top-k and then top-p, as in the
/// transformers library.
#[derive(DeviceType, Clone, Copy, Debug)]
pub struct Sampling {
    /// What the logits are divided by. Zero takes the likeliest token, and among equals the first.
    pub temperature: f32,
    /// Only so many of the likeliest tokens may be chosen. Zero allows all.
    pub top_k: usize,
    /// Only the fewest of the likeliest tokens that together have this probability may be chosen.
    pub top_p: f32,
    /// A draw depends on this and on the token's position.
    pub seed: u64,
}

impl Sampling {
    /// Always takes the likeliest token.
    pub const GREEDY: Self = Self {
        temperature: 0.0,
        top_k: 0,
        top_p: 1.0,
        seed: 0,
    };

    /// Refuses settings that mean nothing.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.temperature.is_finite() && self.temperature >= 0.0,
            "the temperature is {}, and must be a number from 0 up",
            self.temperature
        );
        ensure!(
            (0.0..=1.0).contains(&self.top_p),
            "top-p is {}, and must be from 0 to 1",
            self.top_p
        );
        Ok(())
    }

    /// Records the choice of a token, which is added to the text.
    pub(crate) fn record(
        mut self,
        queue: &Recorder,
        logits: Slice<'_, f32>,
        state: &mut State,
    ) -> Result<()> {
        // A device may take a subnormal divisor for zero.
        if !self.temperature.is_normal() {
            self.temperature = 1.0;
            self.top_k = 1;
        }
        let k = match self.top_k {
            0 => logits.len(),
            k => k.min(logits.len()),
        };
        let mut best = queue.scratch(k)?;
        let mut candidates = queue.scratch(k)?;
        top_k(queue, logits.len(), k, &logits, &mut best, &mut candidates)?;
        let State { tokens, count, .. } = state;
        let grid = Grid::groups(1);
        Ok(draw::launch(
            queue,
            grid,
            self,
            &best,
            &candidates,
            tokens,
            count,
        )?)
    }
}

/// Draws one of the candidates, whose logits descend, and adds it to the text.
///
/// Their weights lie end to end, and each invocation walks its own run of them. A point is drawn on
/// the stretch that top-p keeps, and the winner is the last that starts at or before it.
#[kernel(workgroup = THREADS)]
fn draw(
    sampling: Sampling,
    logits: &[f32],
    candidates: &[u32],
    tokens: &mut [u32],
    count: &mut u32,
) {
    let position = *count;
    let greatest = logits[0];
    assert!(
        greatest.is_finite(),
        "the model's activations have overflowed"
    );
    let weight = |rank: usize| ((logits[rank] - greatest) / sampling.temperature).exp();
    let run_len = logits.len().div_ceil(THREADS);
    let first = workgroup::index() * run_len;
    let last = logits.len().min(first + run_len);
    let mass = workgroup::scan((first..last).map(weight).sum::<f32>(), Sum);

    let limit = sampling.top_p * mass.total;
    let mut start = mass.exclusive;
    let mut kept = 0.0;
    for rank in first..last {
        if start < limit {
            start += weight(rank);
            kept = start;
        }
    }
    let [uniform, ..] = Philox::new(sampling.seed).uniform(u64::from(position));
    let point = uniform * workgroup::reduce(kept, Max);

    let mut start = mass.exclusive;
    let mut winner = 0;
    for rank in first..last {
        if start <= point && start < limit {
            winner = rank as u32;
        }
        start += weight(rank);
    }
    let winner = workgroup::reduce(winner, Max);
    barrier();
    if workgroup::index() == 0 {
        tokens[position as usize] = candidates[winner as usize];
        *count = position + 1;
    }
}

/// Records the scores of the tokens that follow each row of `logits`. The last is the one after the
/// pass.
pub(crate) fn record_scores(
    queue: &Recorder,
    logits: TensorView<'_, f32>,
    state: &State,
    scores: &mut Buffer<f32>,
) -> Result<()> {
    let grid = Grid::groups(logits.shape()[0]);
    Ok(score::launch(
        queue,
        grid,
        logits,
        &state.tokens,
        &state.count,
        scores,
    )?)
}

/// Writes a token's log-probability at its position. A vocabulary is too long for a `Row`, so each
/// workgroup loops over one.
#[kernel(workgroup = THREADS)]
fn score(logits: Tensor<f32, 2>, tokens: &[u32], count: &u32, scores: &mut [f32]) {
    let [rows, vocabulary] = logits.shape();
    let row = workgroup_id().x;
    let own = || {
        let tokens = (local_id().x..vocabulary).step_by(THREADS);
        tokens.map(|token| logits[[row, token]])
    };
    let greatest = workgroup::reduce(own().fold(f32::MIN, f32::max), Max);
    let total = workgroup::sum(own().map(|logit| (logit - greatest).exp()).sum::<f32>());
    assert!(total.is_finite(), "the model's activations have overflowed");
    if local_id().x == 0 {
        let position = *count as usize + 1 - rows + row;
        scores[position] = logits[[row, tokens[position] as usize]] - greatest - total.ln();
    }
}
