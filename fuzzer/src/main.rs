//! The fuzzer, for those who work on spirl. The `check` command of the samples runs it for users.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use clap::Parser;
use spirl_fuzzer::{Campaign, Event, Program, Setup, judge, worker};

/// Compares random programs on a device with the simulator's result on unoptimised IR.
#[derive(Parser)]
struct Options {
    /// Run these stored programs in this process, and no random ones
    files: Vec<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// The first seed
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first: u64,
    /// The number of programs
    #[arg(long, value_name = "N", default_value_t = 1000)]
    count: u64,
    /// Start no program after this long
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// The number of worker processes [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    /// The seconds after which a program has hung
    #[arg(long, value_name = "N", default_value_t = 120)]
    patience: u64,
    /// The most seconds that go on shrinking one program
    #[arg(long, value_name = "N", default_value_t = 300)]
    reduce: u64,
    /// Start no program after this many have failed
    #[arg(long, value_name = "N", default_value_t = 10)]
    findings: usize,
    /// The folder for reports
    #[arg(long, value_name = "FOLDER", default_value = "target/findings")]
    reports: PathBuf,
    /// Print the first seed's program, and run nothing
    #[arg(long)]
    show: bool,
    #[arg(long, hide = true)]
    worker: bool,
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Result<ExitCode> {
    let all_agree = if options.worker {
        worker::serve(&options.setup)?;
        true
    } else if options.show {
        let target = options.setup.target(&options.setup.open()?);
        let program = Program::generate(options.first, &target, options.setup.focus);
        print!("{program}");
        true
    } else if options.files.is_empty() {
        run_seeds(options)?
    } else {
        run_files(options)?
    };
    Ok(if all_agree {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn run_files(options: &Options) -> Result<bool> {
    let device = options.setup.open()?;
    let mut all_agree = true;
    for path in &options.files {
        let name = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| format!("{name}: {error}"))?;
        let program: Program = text.parse().map_err(|error| format!("{name}: {error}"))?;
        match judge(&program, &device, &options.setup, &|_| ()) {
            Ok(()) => println!("{name}: agrees"),
            Err(failure) => {
                println!("{name}: {failure}");
                all_agree = false;
            }
        }
    }
    Ok(all_agree)
}

fn run_seeds(options: &Options) -> Result<bool> {
    let this_program = std::env::current_exe()?;
    let worker = || {
        let mut command = Command::new(&this_program);
        command.arg("--worker").args(std::env::args_os().skip(1));
        command
    };
    let jobs = options
        .jobs
        .map_or_else(std::thread::available_parallelism, Ok)?;
    let campaign = Campaign {
        setup: &options.setup,
        worker: &worker,
        seeds: options.first..options.first.saturating_add(options.count),
        time_limit: options.seconds.map(Duration::from_secs),
        jobs: jobs.get(),
        patience: Duration::from_secs(options.patience),
        reduction_time: Duration::from_secs(options.reduce),
        most_findings: options.findings,
        reports: options.reports.clone(),
    };
    let start = Instant::now();
    let summary = campaign.run(&|event| {
        if let Event::Found(finding) = event {
            println!(
                "seed {}, {}\n{}\n{}",
                finding.seed,
                finding.failure,
                finding.folder.display(),
                finding.program
            );
        }
    })?;
    println!(
        "seeds {:?}: {} programs in {} s, of which {} failed",
        summary.seeds,
        summary.seeds.end - summary.seeds.start,
        start.elapsed().as_secs(),
        summary.findings.len()
    );
    Ok(summary.findings.is_empty())
}
