//! The `check` command: random programs and the library's kernels, on the user's own device.
//!
//! A faulty driver may crash or hang, and that must end up in the report too. So the kernels run in
//! other processes, which are this program again with `--part`.

mod library;
mod verdict;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::{Context, Result};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use spirl_fuzzer::{Campaign, Event, Planted, Setup, Summary, worker};

use self::verdict::Verdict;
use crate::devices;

/// A program that takes longer than this has hung. One takes well under a second.
const PATIENCE: Duration = Duration::from_secs(30);

/// The most time that goes on shrinking a program that has failed.
const REDUCTION_TIME: Duration = Duration::from_secs(30);

/// A few reports say as much as many.
const MOST_FINDINGS: usize = 5;

/// Each worker opens the device, which takes some hundred megabytes of its memory.
const MOST_WORKERS: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// How long to run random programs
    #[arg(long, value_name = "N", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// The seed of the first program [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The folder for the report
    #[arg(short, long, value_name = "FOLDER", default_value = "spirl-check")]
    output: PathBuf,
    /// Check only the works of `bench` whose names contain this, among the library's kernels
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Add a faulty pass, so that the tests can see a report of a failure
    #[arg(long, hide = true)]
    plant: Option<Planted>,
    #[arg(long, hide = true)]
    part: Option<Part>,
}

/// What a process that this command starts is to do.
#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Programs,
    Library,
}

pub fn run(options: &Options, device: Option<&str>, out: &mut impl Write) -> Result<ExitCode> {
    let setup = Setup {
        device: device.map(String::from),
        plant: options.plant,
        ..Setup::default()
    };
    match options.part {
        None => return supervise(options, &setup, out),
        Some(Part::Programs) => worker::serve(&setup)?,
        Some(Part::Library) => spirl_bench::check(&setup.open()?, &options.only, out)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn supervise(options: &Options, setup: &Setup, out: &mut impl Write) -> Result<ExitCode> {
    let device = setup.open()?;
    devices::announce(&device, out)?;
    let folder = &options.output;
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let this_program = std::env::current_exe().context("cannot find this program's own file")?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} s, {msg}")?;
    let bar = ProgressBar::new(options.seconds).with_style(style);
    let (programs, library) = thread::scope(|scope| {
        let library = scope.spawn(|| library::run(part(&this_program, Part::Library), folder));
        let programs = run_programs(options, setup, &this_program, &bar);
        bar.set_message("waiting for the library's kernels");
        (programs, library.join().expect("it does not panic"))
    });
    bar.finish_and_clear();

    let verdict = Verdict {
        programs: programs?,
        library: library?,
    };
    let path = folder.join("report.txt");
    let report = verdict.report(device.info())?;
    fs::write(&path, report).with_context(|| format!("cannot write {}", path.display()))?;
    write!(out, "{verdict}")?;
    if verdict.is_pass() {
        writeln!(out, "The report is in {}.", path.display())?;
        Ok(ExitCode::SUCCESS)
    } else {
        writeln!(
            out,
            "Please attach the folder {} to a bug report.",
            folder.display()
        )?;
        Ok(ExitCode::FAILURE)
    }
}

/// This program with the same arguments, to do one part.
fn part(this_program: &Path, part: Part) -> Command {
    let name = part.to_possible_value().expect("no part is skipped");
    let mut command = Command::new(this_program);
    command.args(std::env::args_os().skip(1));
    command.args(["--part", name.get_name()]);
    command
}

fn run_programs(
    options: &Options,
    setup: &Setup,
    this_program: &Path,
    bar: &ProgressBar,
) -> Result<Summary> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let first_seed = options.seed.unwrap_or(now.as_micros() as u64);
    let campaign = Campaign {
        setup,
        worker: &|| part(this_program, Part::Programs),
        seeds: first_seed..u64::MAX,
        time_limit: Some(Duration::from_secs(options.seconds)),
        jobs: thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_WORKERS),
        patience: PATIENCE,
        reduction_time: REDUCTION_TIME,
        most_findings: MOST_FINDINGS,
        reports: options.output.clone(),
    };
    let start = Instant::now();
    let summary = campaign.run(&|event| {
        bar.set_position(start.elapsed().as_secs().min(options.seconds));
        match event {
            Event::Judged { programs } => bar.set_message(format!("{programs} programs")),
            Event::Found(finding) => bar.println(format!("seed {} failed", finding.seed)),
        }
    })?;
    Ok(summary)
}
