//! The `transcribe` command.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use spirl::Device;
use spirl_whisper::{Files, Precision, Whisper, audio::Audio};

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
    while let Some(samples) = audio
        .window(whisper.window())
        .with_context(|| path.display().to_string())?
    {
        if let Some(attempt) = whisper.transcribe(&samples)? {
            writeln!(out, "{}", attempt.text)?;
        }
    }
    Ok(())
}

fn run(options: &Options) -> Result<()> {
    let open = |path: &Path| Audio::open(path).with_context(|| path.display().to_string());
    // A bad recording is refused before any download.
    let audio = options.file.as_deref().map(open).transpose()?;
    let files = Files::find(&options.model)?;
    options
        .save
        .iter()
        .try_for_each(|folder| files.save_quantised(folder))?;
    let Some((audio, path)) = audio.zip(options.file.as_deref()) else {
        return Ok(());
    };

    let device = options
        .device
        .as_deref()
        .map_or_else(Device::best, Device::open)?;
    let mut whisper = Whisper::load(
        &device,
        &files,
        options.weights,
        options.language.as_deref(),
    )?;
    whisper.timings = options.timings.then(Default::default);
    transcribe(&mut whisper, audio, path, &mut io::stdout())?;

    if let Some(timings) = whisper.timings.take() {
        let mut rows = Vec::from_iter(timings);
        rows.sort_by_key(|&(_, (_, time))| std::cmp::Reverse(time));
        eprintln!(
            "{:16}{:>10}{:>12}   on {}",
            "kernel",
            "launches",
            "time",
            device.info().name
        );
        rows.iter()
            .for_each(|(kernel, (count, time))| eprintln!("{kernel:16}{count:10}{time:>12.2?}"));
    }
    let Some(report) = &options.bench else {
        return Ok(());
    };
    let once = |_| {
        let start = Instant::now();
        transcribe(&mut whisper, open(path)?, path, &mut io::sink()).map(|()| start.elapsed())
    };
    let mut times = (0..21).map(once).collect::<Result<Vec<Duration>>>()?;
    times.sort_unstable();
    let figures = serde_json::json!({"version": 1, "seconds": times[10].as_secs_f64(), "features": whisper.features()?});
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
