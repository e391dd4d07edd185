//! Runs a range of seeds on all cores, and reduces the programs that fail.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use spirl_runtime::DeviceInfo;
use spirl_targets::Target;

use crate::abilities::Abilities;
use crate::emit::{Reader, emit};
use crate::worker::Worker;
use crate::{Error, Failure, FailureKind, Program, Setup, reduce::reduce, report};

/// How many times less patience the reducer has with a hang.
const HASTE: u32 = 4;

/// What to run, and for how long.
pub struct Campaign<'c> {
    /// The device, and how to compile for it.
    pub setup: &'c Setup,
    /// Makes the command of a process that calls [`serve`](crate::worker::serve) with that setup.
    pub worker: &'c (dyn Fn() -> Command + Sync),
    /// The programs.
    pub seeds: Range<u64>,
    /// No program starts after this long.
    pub time_limit: Option<Duration>,
    /// The number of workers.
    pub jobs: usize,
    /// A program that takes longer has hung.
    pub patience: Duration,
    /// The most time that goes on shrinking one program.
    pub reduction_time: Duration,
    /// No program starts after this many have failed.
    pub most_findings: usize,
    /// Each finding gets a folder in this one.
    pub reports: PathBuf,
}

/// A program that failed.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The seed of the program as it was generated.
    pub seed: u64,
    /// What is left of it.
    pub program: Program,
    /// What is wrong with what is left.
    pub failure: Failure,
    /// Where its report is.
    pub folder: PathBuf,
}

/// What a campaign tells of its progress.
pub enum Event<'e> {
    /// One more program has run.
    Judged {
        /// How many have so far.
        programs: u64,
    },
    /// A program has failed, and has been reduced.
    Found(&'e Finding),
}

/// What a campaign came to.
#[derive(Debug)]
pub struct Summary {
    /// The seeds that ran. None between them was left out.
    pub seeds: Range<u64>,
    /// In the order of their seeds.
    pub findings: Vec<Finding>,
}

/// What the threads of a campaign share.
struct Run<'r> {
    campaign: &'r Campaign<'r>,
    tell: &'r (dyn Fn(Event<'_>) + Sync),
    device: &'r DeviceInfo,
    target: Target,
    start: Instant,
    next_seed: AtomicU64,
    judged: AtomicU64,
    failures: AtomicUsize,
    is_abandoned: AtomicBool,
    findings: Mutex<Vec<Finding>>,
}

impl Campaign<'_> {
    /// Runs until the seeds or the time are spent.
    pub fn run(&self, tell: &(dyn Fn(Event<'_>) + Sync)) -> Result<Summary, Error> {
        let device = self.setup.open()?;
        let run = Run {
            campaign: self,
            tell,
            device: device.info(),
            target: self.setup.target(&device),
            start: Instant::now(),
            next_seed: AtomicU64::new(self.seeds.start),
            judged: AtomicU64::new(0),
            failures: AtomicUsize::new(0),
            is_abandoned: AtomicBool::new(false),
            findings: Mutex::default(),
        };
        std::thread::scope(|scope| {
            let work = || {
                run.work()
                    .inspect_err(|_| run.is_abandoned.store(true, Ordering::Relaxed))
            };
            let threads: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("the fuzzer panicked"))
        })?;
        let mut findings = run.findings.into_inner().expect("no thread has panicked");
        findings.sort_by_key(|finding| finding.seed);
        Ok(Summary {
            seeds: self.seeds.start..run.next_seed.into_inner(),
            findings,
        })
    }
}

impl Run<'_> {
    fn take_seed(&self) -> Option<u64> {
        let campaign = self.campaign;
        let is_over = self.is_abandoned.load(Ordering::Relaxed)
            || self.failures.load(Ordering::Relaxed) >= campaign.most_findings
            || campaign
                .time_limit
                .is_some_and(|limit| self.start.elapsed() >= limit);
        let advance = |seed| (!is_over && seed < campaign.seeds.end).then(|| seed + 1);
        self.next_seed
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance)
            .ok()
    }

    fn work(&self) -> Result<(), Error> {
        let mut worker = Worker::new(self.campaign.worker);
        while let Some(seed) = self.take_seed() {
            let program = Program::generate(seed, &self.target, self.campaign.setup.focus);
            let failure = worker.judge(&program, self.campaign.patience)?;
            let programs = self.judged.fetch_add(1, Ordering::Relaxed) + 1;
            (self.tell)(Event::Judged { programs });
            let Some(failure) = failure else { continue };
            self.failures.fetch_add(1, Ordering::Relaxed);
            let folder = self.campaign.reports.join(format!("seed-{seed}"));
            let finding = self.shrink(
                Finding {
                    seed,
                    program,
                    failure,
                    folder,
                },
                &mut worker,
            );
            report::write(&finding.folder, &finding, self.device, &self.target).map_err(
                |source| Error::Report {
                    folder: finding.folder.clone(),
                    source,
                },
            )?;
            (self.tell)(Event::Found(&finding));
            self.findings
                .lock()
                .expect("no thread has panicked")
                .push(finding);
        }
        Ok(())
    }

    fn shrink(&self, finding: Finding, worker: &mut Worker<'_>) -> Finding {
        let start = Instant::now();
        let mut failure = finding.failure;
        // Each step that keeps a hang waits it out, and the candidates are small.
        let patience = match failure.kind {
            FailureKind::Hang => self.campaign.patience / HASTE,
            _ => self.campaign.patience,
        };
        let program = reduce(&finding.program, &mut |candidate| {
            let is_worth_running = start.elapsed() < self.campaign.reduction_time
                && emit(candidate, Abilities(&self.target), Reader::Compiler).is_ok();
            if !is_worth_running {
                return false;
            }
            // If no worker starts, the program stays as it is, and the next seed gives the error.
            match worker.judge(candidate, patience) {
                Ok(Some(again)) if again.kind == failure.kind && again.stage == failure.stage => {
                    failure = again;
                    true
                }
                _ => false,
            }
        });
        Finding {
            program,
            failure,
            ..finding
        }
    }
}
