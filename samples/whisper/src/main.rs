//! The `transcribe` command.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use spirl_sample_models::{exit_code, open_device};
use spirl_whisper::{Files, Precision, Whisper, audio::Audio};

/// How often `--bench` transcribes.
const BENCH_RUNS: usize = 21;

/// Prints the text of a recording, a line for each window of up to 30 seconds in which somebody
/// speaks.
#[derive(Parser)]
#[command(name = "transcribe")]
struct Options {
    /// A WAV, AIFF, FLAC, MP3, Ogg Vorbis or AAC file
    #[arg(required_unless_present = "save")]
    file: Option<PathBuf>,
    /// A Whisper's folder, or its name on the Hugging Face hub
    #[arg(long, default_value = "openai/whisper-tiny")]
    model: String,
    /// How the weights are held [default: f16, unless the model was saved in q8_0]
    #[arg(long)]
    weights: Option<Precision>,
    /// Save the model in this new folder, with its weights in q8_0
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// A code such as `en` [default: detected in each window]
    #[arg(long, value_name = "CODE")]
    language: Option<String>,
    /// Print each kernel's time on standard error
    #[arg(long, conflicts_with = "bench")]
    timings: bool,
    /// Transcribe 21 times more, and write the median time and the encoder's last output
    #[arg(long, value_name = "FILE.json")]
    bench: Option<PathBuf>,
    /// `sim`, `vulkan[:N]` or `level-zero[:N]` [default: SPIRL_DEVICE if it is set, or else the
    /// best device]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
}

fn transcribe(
    whisper: &mut Whisper,
    mut audio: Audio,
    path: &Path,
    out: &mut impl Write,
) -> Result<()> {
    let name = || path.display().to_string();
    while let Some(samples) = audio.window(whisper.window()).with_context(name)? {
        if let Some(attempt) = whisper.transcribe(&samples)? {
            writeln!(out, "{}", attempt.text)?;
        }
    }
    Ok(())
}

fn open(path: &Path) -> Result<Audio> {
    Audio::open(path).with_context(|| path.display().to_string())
}

fn run(options: &Options) -> Result<()> {
    // A bad recording is refused before any download.
    let audio = options.file.as_deref().map(open).transpose()?;
    let files = Files::find(&options.model)?;
    if let Some(folder) = &options.save {
        files.save_quantised(folder)?;
    }
    let Some((audio, path)) = audio.zip(options.file.as_deref()) else {
        return Ok(());
    };

    let device = open_device(options.device.as_deref())?;
    let language = options.language.as_deref();
    let mut whisper = Whisper::load(&device, &files, options.weights, language)?;
    whisper.timings = options.timings.then(Default::default);
    transcribe(&mut whisper, audio, path, &mut io::stdout())?;

    if let Some(timings) = whisper.timings.take() {
        timings.print(&device);
    }
    if let Some(report) = &options.bench {
        bench(&mut whisper, path, report)?;
    }
    Ok(())
}

/// Writes the report that `benches/peers/whisper_transformers.py` reads.
fn bench(whisper: &mut Whisper, recording: &Path, report: &Path) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..BENCH_RUNS {
        let start = Instant::now();
        transcribe(whisper, open(recording)?, recording, &mut io::sink())?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    let figures = serde_json::json!({
        "version": 1,
        "seconds": times[BENCH_RUNS / 2].as_secs_f64(),
        "features": whisper.features()?,
    });
    std::fs::write(report, figures.to_string())
        .with_context(|| format!("cannot write {}", report.display()))
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}
