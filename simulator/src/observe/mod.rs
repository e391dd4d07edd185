//! The checks. The interpreter only executes: it tells each [`Observer`] of every [`Event`], and
//! they raise the alarms.
//!
//! An invocation that has faulted is poisoned, and records its fault only when it ends. Until then
//! it spreads junk, which may look like a bug of another kind. So an alarm that junk can explain is
//! *held* until its workgroup has finished, and a fault then takes its place.

mod actor;
mod bounds;
mod collectives;
mod profile;
mod progress;
mod races;
mod uninitialised;

pub use actor::Actor;
pub use profile::Profiler;
pub use races::Footprints;
use spirl_codegen::ir::intrinsic::{Atomic, Ordering, Reach};

use crate::bytecode::Place;
use crate::lanes::{self, Lanes, Mask};
use crate::program::Program;
use crate::{Report, ReportKind};

/// An error stops the launch.
pub type Verdict<T = ()> = Result<T, Box<Report>>;

/// One check.
trait Observer {
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict;
}

/// Something that a subgroup is about to do, unless it says otherwise.
pub enum Event<'a> {
    /// Its workgroup starts.
    Start,
    /// Its workgroup has finished.
    Finish,
    Access(&'a Access<'a>),
    /// One lane has done its part of an atomic [`Access`]. `update` is what it wrote, if it did.
    Atomic {
        place: &'a Place,
        atomic: Atomic,
        lane: usize,
        offset: u64,
        bytes: u32,
        old: u64,
        update: Option<u64>,
    },
    Fence(Ordering, Reach),
    SubgroupBarrier,
    /// It has reached a workgroup barrier, half of one, or the end, with this many trips of each
    /// loop behind it.
    Meet {
        meeting: Meeting,
        trips: &'a [u64],
    },
    /// Its whole workgroup passes a barrier.
    Pass,
    /// It passes the second half of the split barrier with this number.
    Resume(u64),
    /// A matrix operation, which needs every lane.
    Matrix,
    /// An operand that must be the same in all active lanes.
    Uniform {
        name: &'static str,
        operand: &'a Lanes,
    },
    /// Each active lane reads from the lane that it names.
    Shuffle(&'a Lanes),
    /// The lanes that take a branch.
    Branch(Mask),
    /// It goes round a loop again.
    Trip {
        trips: &'a [u64],
    },
}

/// What all subgroups of a workgroup must do in the same order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meeting {
    Barrier,
    /// The first half of the split barrier with this number.
    Arrive(u64),
    Wait,
    End,
}

/// One instruction's access to memory.
pub struct Access<'a> {
    pub place: &'a Place,
    pub reads: bool,
    pub writes: bool,
    /// The size of each lane's value, or of each line.
    pub bytes: u32,
    pub shape: Shape<'a>,
}

/// Which bytes an [`Access`] touches.
pub enum Shape<'a> {
    Lanes {
        mask: Mask,
        offsets: &'a Lanes,
    },
    Tile {
        offset: u64,
        stride: u64,
        lines: u32,
    },
}

impl Access<'_> {
    /// Visits the offset of each run of bytes, with the lane that touches it if that is specified.
    #[inline(always)]
    fn runs(&self, mut visit: impl FnMut(Option<usize>, u64) -> Verdict) -> Verdict {
        match self.shape {
            Shape::Lanes { mask, offsets } => {
                lanes::each(mask).try_for_each(|lane| visit(Some(lane), offsets[lane].get()))
            }
            Shape::Tile {
                offset,
                stride,
                lines,
            } => (0..lines.into())
                .try_for_each(|line: u64| visit(None, offset.saturating_add(line * stride))),
        }
    }
}

/// An alarm that waits for its workgroup to finish.
struct Held {
    report: Box<Report>,
    workgroup: u32,
    /// The invocation that raised it, if that was sound and no poison had shown. If it faults
    /// later, the bug is the cause.
    victim: Option<(usize, Mask)>,
    caused_fault: bool,
}

/// Every observer of one thread.
pub struct Observers {
    collectives: collectives::Collectives,
    progress: progress::Progress,
    races: Option<races::Races>,
    uninitialised: Option<uninitialised::Uninitialised>,
    profiler: Option<Profiler>,
    held: Option<Held>,
    /// Whether a guard has stopped an access, as it does in a poisoned invocation.
    saw_poison: bool,
    /// The first fault of the launch.
    pub fault: Option<u32>,
}

impl Observers {
    pub fn new(program: &Program<'_>) -> Self {
        let settings = program.settings;
        Self {
            collectives: Default::default(),
            progress: Default::default(),
            races: settings.races.then(|| races::Races::new(program)),
            uninitialised: settings.uninitialised.then(Default::default),
            profiler: settings.profile.then(|| Profiler::new(program)),
            held: None,
            saw_poison: false,
            fault: None,
        }
    }

    /// Tells everyone of an event.
    #[inline(always)]
    pub fn observe(&mut self, actor: &Actor<'_>, event: Event<'_>) -> Verdict {
        self.collectives
            .observe(actor, &event)
            .or_else(|report| self.raise(actor, report))?;
        self.progress
            .observe(actor, &event)
            .or_else(|report| self.raise(actor, report))?;
        self.races
            .observe(actor, &event)
            .or_else(|report| self.raise(actor, report))?;
        self.uninitialised
            .observe(actor, &event)
            .or_else(|report| self.raise(actor, report))?;
        self.profiler.observe(actor, &event)?;
        match event {
            Event::Finish => self.settle(actor).map_or(Ok(()), Err),
            _ => Ok(()),
        }
    }

    /// Tells everyone of an access, and returns whether it can be made.
    pub fn access(&mut self, actor: &Actor<'_>, access: &Access<'_>) -> Verdict<bool> {
        self.saw_poison |=
            matches!(access.shape, Shape::Lanes { mask, .. } if mask != actor.active);
        match bounds::Bounds.observe(actor, &Event::Access(access)) {
            Ok(()) => self.observe(actor, Event::Access(access)).map(|()| true),
            // A guard means that there may be poison about, and that this invocation is sound.
            Err(report) if access.place.guard.is_some() => {
                self.raise(actor, report).map(|()| false)
            }
            Err(report) => Err(report),
        }
    }

    /// The active lanes record a fault.
    pub fn report_fault(&mut self, actor: &Actor<'_>, fault: u32) {
        self.fault.get_or_insert(fault);
        if let Some(held) = self
            .held
            .as_mut()
            .filter(|held| held.workgroup == actor.workgroup)
        {
            held.caused_fault |= held
                .victim
                .is_some_and(|(id, lanes)| id == actor.subgroup && lanes & actor.active != 0);
        }
    }

    /// What atomics have done since the last call.
    pub fn take_activity(&mut self) -> progress::Activity {
        std::mem::take(&mut self.progress.activity)
    }

    /// What outlives the thread.
    pub fn finish(self) -> (Option<Footprints>, Option<Profiler>) {
        (self.races.map(races::Races::into_footprints), self.profiler)
    }

    /// The report to give when the launch cannot go on. One that is held came first, and may be the
    /// cause.
    #[cold]
    pub fn stop(&mut self, report: Box<Report>) -> Box<Report> {
        self.held
            .take()
            .filter(|held| self.fault.is_none() || held.caused_fault)
            .map_or(report, |held| held.report)
    }

    #[cold]
    fn raise(&mut self, actor: &Actor<'_>, report: Box<Report>) -> Verdict {
        let is_sound = match report.kind {
            ReportKind::DataRace => self.races.take().is_some(),
            ReportKind::UninitialisedRead => self.uninitialised.take().is_some(),
            ReportKind::OutOfBounds => true,
            // No guard keeps a poisoned invocation from these.
            ReportKind::InactiveLane | ReportKind::MismatchedOperand => false,
            ReportKind::Deadlock | ReportKind::EndlessLoop if let Some(fault) = self.fault => {
                let fault = actor.program.kernel.faults[fault as usize].to_string();
                let summary: Vec<_> = fault.lines().take(2).map(str::trim).collect();
                return Err(
                    report.note(format!("an invocation had faulted: {}", summary.join(" ")))
                );
            }
            _ => return Err(report),
        };
        match &mut self.held {
            // Where the write only came too late, its line is worth having.
            Some(Held { report: held, .. }) => {
                if (held.kind, report.kind) == (ReportKind::UninitialisedRead, ReportKind::DataRace)
                    && held.variable() == report.variable()
                {
                    *held = report;
                }
            }
            None if self.fault.is_some() => {}
            None if actor.program.kernel.faults.is_empty()
                && report.kind != ReportKind::UninitialisedRead =>
            {
                return Err(report);
            }
            None => {
                let members = &actor.program.invocations[actor.program.members(actor.subgroup)];
                let lane = members
                    .iter()
                    .position(|&id| Some(id) == report.labels[0].invocation);
                let lanes = lane.map_or(actor.active, |lane| 1 << lane);
                let victim = (is_sound && !self.saw_poison).then_some((actor.subgroup, lanes));
                self.held = Some(Held {
                    report,
                    workgroup: actor.workgroup,
                    victim,
                    caused_fault: false,
                });
            }
        }
        Ok(())
    }

    fn settle(&mut self, actor: &Actor<'_>) -> Option<Box<Report>> {
        let held = self
            .held
            .take_if(|held| held.workgroup == actor.workgroup)?;
        (self.fault.is_none() || held.caused_fault).then_some(held.report)
    }
}

impl<T: Observer> Observer for Option<T> {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        self.as_mut()
            .map_or(Ok(()), |observer| observer.observe(actor, event))
    }
}

/// The entry of a table that grows as slots come into use.
fn grown<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
