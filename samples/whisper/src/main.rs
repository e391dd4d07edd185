//! The `transcribe` command.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use spirl::Device;
use spirl_whisper::{Files, Precision, Timing, Timings, Whisper, audio::Audio};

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

    let device = match &options.device {
        Some(id) => Device::open(id)?,
        None => Device::best()?,
    };
    let language = options.language.as_deref();
    let mut whisper = Whisper::load(&device, &files, options.weights, language)?;
    whisper.timings = options.timings.then(Default::default);
    transcribe(&mut whisper, audio, path, &mut io::stdout())?;

    if let Some(timings) = whisper.timings.take() {
        print_timings(timings, &device);
    }
    if let Some(report) = &options.bench {
        bench(&mut whisper, path, report)?;
    }
    Ok(())
}

/// Prints a row for each kernel, the slowest first.
fn print_timings(timings: Timings, device: &Device) {
    let mut rows = Vec::from_iter(timings);
    rows.sort_by_key(|(_, timing)| std::cmp::Reverse(timing.time));
    let name = &device.info().name;
    eprintln!(
        "{:16}{:>10}{:>12}   on {name}",
        "kernel", "launches", "time"
    );
    for (kernel, Timing { launches, time }) in rows {
        eprintln!("{kernel:16}{launches:10}{time:>12.2?}");
    }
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
    let Err(error) = run(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    // The reader, such as `head`, may have seen enough.
    if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}
