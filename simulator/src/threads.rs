//! Shares a launch's workgroups among threads.
//!
//! Workgroups that use no atomics on buffers cannot see each other unless they race. So each thread
//! runs some on its own copy of what they write, and the copies are merged. If anything at all goes
//! wrong, the launch runs again on one thread, so that what is reported depends on the seed alone.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::memory::{Changes, Memory};
use crate::observe::Footprints;
use crate::program::Program;
use crate::subgroup::Context;
use crate::{Profile, Report, schedule};

/// Below this many steps, a thread costs more than it saves.
const STEPS_PER_THREAD: u64 = 20_000;

/// How many steps a loop's body is guessed to be run.
const TRIPS_PER_LOOP: usize = 16;

/// A thread takes its share in this many parts, so that a slow one can leave some to the others.
const BATCHES: u64 = 4;

/// What a launch, or a thread's share of one, came to.
pub struct Outcome<M> {
    pub memory: M,
    pub report: Option<Box<Report>>,
    pub fault: Option<u32>,
    pub profile: Profile,
}

/// Runs every workgroup.
pub fn run<'a>(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Outcome<Vec<Changes>> {
    let Outcome {
        memory,
        report,
        fault,
        profile,
    } = in_parallel(program, allocations)
        .unwrap_or_else(|| run_some(program, allocations, 0..program.workgroups()).0);
    Outcome {
        memory: memory.into_changes(),
        report,
        fault,
        profile,
    }
}

fn run_some<'a>(
    program: &'a Program<'a>,
    allocations: &[&'a [u8]],
    numbers: impl Iterator<Item = u32>,
) -> (Outcome<Memory<'a>>, Option<Footprints>) {
    let mut context = Context::new(program, allocations);
    let report = schedule::run(program, &mut context, numbers).err();
    let fault = context.observers.fault;
    let (footprints, profiler) = context.observers.finish();
    let profile = profiler
        .map(|profiler| profiler.into_profile(program))
        .unwrap_or_default();
    (
        Outcome {
            memory: context.memory,
            report,
            fault,
            profile,
        },
        footprints,
    )
}

/// `None` if the launch must run on one thread.
fn in_parallel<'a>(
    program: &'a Program<'a>,
    allocations: &[&'a [u8]],
) -> Option<Outcome<Memory<'a>>> {
    let total = u64::from(program.workgroups());
    let steps = program.steps.len()
        + program
            .loops
            .iter()
            .map(|repeat| repeat.steps.len() * TRIPS_PER_LOOP)
            .sum::<usize>();
    let work = total.saturating_mul((steps * program.subgroups()) as u64);
    let threads = (program.settings.threads as u64)
        .min(total)
        .min(work / STEPS_PER_THREAD);
    if threads < 2 || program.workgroups_interact() {
        return None;
    }
    let next = AtomicU64::new(0);
    let batch = total.div_ceil(threads * BATCHES);
    let share = || {
        let starts = std::iter::repeat_with(|| next.fetch_add(batch, Relaxed))
            .take_while(|&start| start < total);
        let result = run_some(
            program,
            allocations,
            starts.flat_map(|start| start as u32..total.min(start + batch) as u32),
        );
        let is_clean = result.0.report.is_none() && result.0.fault.is_none();
        next.fetch_max(total, Relaxed);
        is_clean.then_some(result)
    };
    let shares = std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let spawn = |_| {
            std::thread::Builder::new()
                .name("spirl simulator".into())
                .spawn_scoped(scope, share)
                .ok()
        };
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let own = share();
        let others = others.into_iter().map(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        std::iter::once(own)
            .chain(others)
            .collect::<Option<Vec<_>>>()
    })?;

    let footprints = || {
        shares
            .iter()
            .filter_map(|(_, footprints)| footprints.as_ref())
    };
    if footprints()
        .any(|ours| footprints().any(|theirs| !std::ptr::eq(ours, theirs) && ours.clobber(theirs)))
    {
        return None;
    }
    shares
        .into_iter()
        .map(|(outcome, _)| outcome)
        .reduce(|mut all, other| {
            all.memory.absorb(other.memory);
            all.profile.absorb(other.profile);
            all
        })
}
