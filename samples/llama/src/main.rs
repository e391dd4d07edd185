//! The `spirl-llama` command.

mod bench;
mod perplexity;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{ArgGroup, Parser};
use spirl::Device;
use spirl_llama::{DEFAULT_MODEL, Files, Model, Sampling, Session};
use spirl_sample_models::{exit_code, open_device};

/// Prints a language model's answer to a prompt, as it is written.
#[derive(Parser)]
#[command(name = "spirl-llama", allow_negative_numbers = true)]
#[command(group(ArgGroup::new("task").required(true).args(["prompt", "perplexity", "bench"])))]
struct Options {
    /// What the user says, in the model's chat template if it has one
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// The most tokens of the answer
    #[arg(long, value_name = "N", default_value_t = 256)]
    tokens: usize,
    /// A GGUF file, a folder, a name on the Hugging Face hub, or such a name and `/FILE.gguf`
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// The system's message [default: the template's]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Continue the prompt as it stands, with no chat template
    #[arg(long, conflicts_with = "system")]
    raw: bool,
    /// Zero takes the likeliest token [default: 1 with --top-k, --top-p or --seed, and otherwise 0]
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// Draw from the K likeliest tokens [default: from all]
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Draw from the likeliest tokens that together have this probability [default: 1]
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// What the draws depend on [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Round the weights and the activations to f16, as those of a quantised model always are
    #[arg(long)]
    half: bool,
    /// The most tokens of a prompt that go through the model at once
    #[arg(long, value_name = "N", default_value_t = Session::BATCH)]
    batch: NonZeroUsize,
    /// Print the model's perplexity on this text, as llama-perplexity measures it
    #[arg(long, value_name = "FILE")]
    perplexity: Option<PathBuf>,
    /// The tokens in each chunk of that text
    #[arg(long, value_name = "N", default_value_t = 512, requires = "perplexity")]
    chunk: usize,
    /// Print the tokens a second for a prompt of 512 and for generating 128, as llama-bench does
    #[arg(long)]
    bench: bool,
    /// Print each kernel's time on standard error
    #[arg(long)]
    timings: bool,
    /// `sim`, `vulkan[:N]` or `level-zero[:N]` [default: SPIRL_DEVICE if it is set, or else the
    /// best device]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
}

impl Options {
    fn sampling(&self) -> Sampling {
        let draws = self.top_k.is_some() || self.top_p.is_some() || self.seed.is_some();
        Sampling {
            temperature: self.temperature.unwrap_or(if draws { 1.0 } else { 0.0 }),
            top_k: self.top_k.unwrap_or(0),
            top_p: self.top_p.unwrap_or(1.0),
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        }
    }
}

fn answer(options: &Options, device: &Device, prompt: &str) -> Result<()> {
    // Bad settings are refused before any download, and a bad prompt before the weights are read.
    let sampling = options.sampling();
    sampling.check()?;
    let files = Files::find(&options.model)?;
    let vocabulary = files.vocabulary()?;
    let is_chat = !options.raw && (vocabulary.has_template() || options.system.is_some());
    let prompt = if is_chat {
        vocabulary.encode_chat(options.system.as_deref(), prompt)?
    } else {
        vocabulary.encode(prompt)?
    };
    files.config.check_prompt(&prompt)?;

    let model = Model::load(device, &files, options.half)?;
    let capacity = prompt.len().saturating_add(options.tokens);
    let mut session = Session::new(&model, capacity, sampling)?;
    session.batch = options.batch;
    session.timings = options.timings.then(Default::default);
    let mut stream = vocabulary.stream(if is_chat { &[] } else { &prompt });
    let mut out = io::stdout();
    let mut count = 0;
    let mut has_ended = false;
    let start = Instant::now();
    session.generate(&prompt, options.tokens, |token| {
        count += 1;
        has_ended = vocabulary.is_end(token);
        if !has_ended {
            write!(out, "{}", stream.push(token)?)?;
            out.flush()?;
        }
        Ok(!has_ended)
    })?;
    writeln!(out, "{}", stream.pending()?)?;

    if !has_ended && count < options.tokens {
        let context = files.config.context;
        eprintln!("the answer was cut off, since the model's context of {context} tokens is full");
    }
    let seed = match sampling.temperature {
        0.0 => String::new(),
        _ => format!(", with the seed {}", sampling.seed),
    };
    eprintln!(
        "read {} tokens and wrote {count} in {:.2?} on {}{seed}",
        prompt.len(),
        start.elapsed(),
        device.info().name
    );
    if let Some(timings) = session.timings {
        timings.print(device);
    }
    Ok(())
}

fn run(options: &Options) -> Result<()> {
    let device = open_device(options.device.as_deref())?;
    match (&options.prompt, &options.perplexity) {
        (Some(prompt), _) => answer(options, &device, prompt),
        (None, Some(path)) => perplexity::run(options, &device, path),
        (None, None) => bench::run(options, &device),
    }
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}
