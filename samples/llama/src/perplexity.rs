//! `--perplexity`, by the method of llama-perplexity. The text is cut into chunks, and a short last
//! one is dropped. Each is read from an empty cache, and the tokens after its middle are scored.

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use spirl::Device;
use spirl_llama::{Files, Model, Sampling, Session};

use crate::Options;

/// No shorter chunk has a token after its middle.
const SHORTEST_CHUNK: usize = 3;

pub fn run(options: &Options, device: &Device, path: &Path) -> Result<()> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let files = Files::find(&options.model)?;
    let chunk_len = options.chunk;
    let context = files.config.context;
    ensure!(
        (SHORTEST_CHUNK..=context).contains(&chunk_len),
        "a chunk of {chunk_len} tokens must have from {SHORTEST_CHUNK} to the model's context of \
         {context}"
    );
    let mut vocabulary = files.vocabulary()?;
    vocabulary.ignore_special_tokens();
    let mut tokens = vocabulary.encode(text.strip_suffix('\n').unwrap_or(&text))?;
    ensure!(
        tokens.len() >= chunk_len,
        "{} has {} tokens, which is less than a chunk of {chunk_len}",
        path.display(),
        tokens.len()
    );
    let begin = vocabulary.encode("")?.first().copied();

    let model = Model::load(device, &files, options.half)?;
    let mut session = Session::new(&model, chunk_len, Sampling::GREEDY)?;
    session.batch = options.batch;
    session.timings = options.timings.then(Default::default);
    let first_scored = NonZeroUsize::MIN.saturating_add(chunk_len / 2);
    let mut scores = Vec::new();
    for chunk in tokens.chunks_exact_mut(chunk_len) {
        chunk[0] = begin.unwrap_or(chunk[0]);
        scores.extend(session.scores(chunk, first_scored)?);
    }

    let total: f64 = scores.iter().copied().map(f64::from).sum();
    let perplexity = (-total / scores.len() as f64).exp();
    writeln!(
        io::stdout(),
        "perplexity {perplexity:.4} on {} tokens of {} chunks",
        scores.len(),
        tokens.len() / chunk_len
    )?;
    if let Some(timings) = session.timings {
        timings.print(device);
    }
    Ok(())
}
