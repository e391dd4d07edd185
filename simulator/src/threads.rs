//! Shares a launch's workgroups among threads.
//!
//! Workgroups that use no atomics on buffers cannot see each other unless they race. So each thread
//! runs some on its own copy of what they write, and the copies are merged. If anything at all goes
//! wrong, the launch runs again on one thread, so that what is reported depends on the seed alone.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use crate::memory::{Changes, Memory};
use crate::observe::Footprints;
use crate::program::Program;
use crate::schedule::Ending;
use crate::subgroup::Context;
use crate::{Profile, Report, add_profile, room, schedule};

/// Below this many steps, a thread costs more than it saves.
const STEPS_PER_THREAD: u64 = 20_000;

/// How many steps a loop's body is guessed to be run.
const TRIPS_PER_LOOP: usize = 16;

/// A thread takes its share in this many parts, so that a slow one can leave some to the others.
const BATCHES: u64 = 4;

/// What a launch came to.
pub struct Outcome {
    /// What was written to each argument.
    pub changes: Vec<Changes>,
    pub report: Option<Box<Report>>,
    pub fault: Option<u32>,
    pub profile: Profile,
}

/// What one thread's workgroups came to.
struct Share<'a> {
    memory: Memory<'a>,
    is_out_of_memory: bool,
    report: Option<Box<Report>>,
    fault: Option<u32>,
    profile: Profile,
    /// `None` unless races are looked for.
    footprints: Option<Footprints>,
}

impl<'a> Share<'a> {
    /// Runs the workgroups with these numbers on this thread.
    fn run(
        program: &'a Program<'a>,
        allocations: &[&'a [u8]],
        numbers: impl Iterator<Item = u32>,
    ) -> Self {
        let mut context = Context::new(program, allocations);
        let ending = schedule::run(program, &mut context, numbers);
        let Context {
            memory,
            mut observers,
        } = context;
        Self {
            memory,
            is_out_of_memory: matches!(ending, Ok(Ending::OutOfMemory)),
            report: ending.err(),
            fault: observers.fault,
            profile: observers.take_profile(program),
            footprints: observers.take_footprints(),
        }
    }

    fn is_clean(&self) -> bool {
        !self.is_out_of_memory && self.report.is_none() && self.fault.is_none()
    }
}

/// Hands out the numbers of workgroups, a batch at a time, to whichever thread asks.
struct Batches {
    next: AtomicU64,
    size: u64,
    total: u64,
}

impl Batches {
    fn take(&self) -> Option<Range<u32>> {
        let start = self.next.fetch_add(self.size, Relaxed);
        let end = self.total.min(start + self.size);
        (start < end).then_some(start as u32..end as u32)
    }

    /// Hands out no more.
    fn close(&self) {
        self.next.fetch_max(self.total, Relaxed);
    }
}

/// Runs every workgroup. `None` if the host has no room for that.
pub fn run<'a>(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Option<Outcome> {
    let on_one_thread = || {
        let all = 0..program.workgroups();
        room::has(table_bytes(program)).then(|| Share::run(program, allocations, all))
    };
    let whole = in_parallel(program, allocations).or_else(on_one_thread)?;
    if whole.is_out_of_memory {
        return None;
    }
    Some(Outcome {
        changes: whole.memory.into_changes(),
        report: whole.report,
        fault: whole.fault,
        profile: whole.profile,
    })
}

/// A bound on what a thread takes before it starts, for the tables that list its pages. They have
/// up to four words for every 128 granules that can be written.
fn table_bytes(program: &Program<'_>) -> usize {
    let writable = program.regions.iter().filter(|region| region.is_writable);
    let granules: usize = writable.map(|it| it.len / it.granule.max(1) as usize).sum();
    granules / 128 * size_of::<[usize; 4]>()
}

/// How many threads a launch has enough work for, by a guess at its steps.
fn useful_threads(program: &Program<'_>) -> u64 {
    let workgroups = u64::from(program.workgroups());
    let in_loops: usize = program.loops.iter().map(|repeat| repeat.steps.len()).sum();
    let steps = program.steps.len() + in_loops * TRIPS_PER_LOOP;
    let work = workgroups.saturating_mul((steps * program.subgroups()) as u64);
    workgroups.min(work / STEPS_PER_THREAD)
}

/// The merged shares of several threads. `None` if the launch must run on one.
fn in_parallel<'a>(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Option<Share<'a>> {
    let threads = useful_threads(program).min(program.settings.threads as u64);
    if threads < 2 || program.workgroups_interact() {
        return None;
    }
    if !room::has(threads as usize * table_bytes(program)) {
        return None;
    }
    let total = u64::from(program.workgroups());
    let batches = Batches {
        next: AtomicU64::new(0),
        size: total.div_ceil(threads * BATCHES),
        total,
    };
    let shares = on_threads(threads, || {
        let numbers = std::iter::from_fn(|| batches.take()).flatten();
        let share = Share::run(program, allocations, numbers);
        // A thread that stops early has found a bug, so the others' work would be thrown away.
        batches.close();
        share
    });
    if !shares.iter().all(Share::is_clean) || overlap(&shares) {
        return None;
    }

    let mut shares = shares.into_iter();
    let mut whole = shares.next()?;
    for share in shares {
        whole.memory.absorb(share.memory);
        add_profile(&mut whole.profile, &share.profile);
    }
    Some(whole)
}

/// Calls `work` on this thread and on others, up to `threads` in all.
fn on_threads<T: Send>(threads: u64, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let mut others = Vec::new();
        for _ in 1..threads {
            let builder = thread::Builder::new().name("spirl simulator".into());
            // A thread that cannot be started leaves its share to the others.
            if let Ok(other) = builder.spawn_scoped(scope, &work) {
                others.push(other);
            }
        }
        let mut results = vec![work()];
        for other in others {
            match other.join() {
                Ok(result) => results.push(result),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    })
}

/// Whether one thread wrote anything that another touched.
fn overlap(shares: &[Share<'_>]) -> bool {
    let all = || shares.iter().filter_map(|share| share.footprints.as_ref());
    all().any(|ours| all().any(|theirs| !std::ptr::eq(ours, theirs) && ours.clobber(theirs)))
}
