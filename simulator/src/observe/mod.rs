//! The checks. The interpreter only executes: it tells each [`Observer`] of every [`Event`], and
//! they raise the alarms.
//!
//! An invocation that has faulted is poisoned, and records its fault only when it ends. Until then
//! it spreads junk, which may look like a bug of another kind. So an alarm that junk can explain is
//! *held* until its workgroup has finished, and a fault then takes its place.

mod actor;
mod bounds;
mod collectives;
mod event;
mod profile;
mod progress;
mod races;
mod uninitialised;

pub use actor::Actor;
pub use event::{Access, AtomicAccess, Direction, Event, Meeting, Shape};
use profile::Profiler;
pub use races::Footprints;

use crate::lanes::Mask;
use crate::program::Program;
use crate::{Profile, Report, ReportKind};

/// An error stops the launch.
pub type Verdict<T = ()> = Result<T, Box<Report>>;

/// One check.
trait Observer {
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict;
}

/// An alarm that waits for its workgroup to finish.
struct Held {
    report: Box<Report>,
    workgroup: u32,
    /// Who raised it, if the alarm does not come from junk and no poison had shown. If they fault
    /// later, the bug is the cause of the fault and not its result.
    victim: Option<Victim>,
    caused_fault: bool,
}

/// Some lanes of one subgroup.
#[derive(Clone, Copy)]
struct Victim {
    subgroup: usize,
    lanes: Mask,
}

impl Victim {
    /// The invocation that a report's first label names, or else all the active lanes.
    fn of(report: &Report, actor: &Actor<'_>) -> Self {
        let members = &actor.program.invocations[actor.program.members(actor.subgroup)];
        let named = report.labels[0].invocation;
        let lane = members.iter().position(|&id| Some(id) == named);
        Self {
            subgroup: actor.subgroup,
            lanes: lane.map_or(actor.active, |lane| 1 << lane),
        }
    }

    fn is_among(self, actor: &Actor<'_>) -> bool {
        self.subgroup == actor.subgroup && self.lanes & actor.active != 0
    }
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
            Event::Finish => self.settle(actor),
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
            Err(report) if access.pointer.guard.is_some() => {
                self.raise(actor, report).map(|()| false)
            }
            Err(report) => Err(report),
        }
    }

    /// The active lanes record a fault.
    pub fn report_fault(&mut self, actor: &Actor<'_>, fault: u32) {
        self.fault.get_or_insert(fault);
        if let Some(held) = &mut self.held
            && held.workgroup == actor.workgroup
            && held.victim.is_some_and(|victim| victim.is_among(actor))
        {
            held.caused_fault = true;
        }
    }

    /// What atomics have done since the last call.
    pub fn take_activity(&mut self) -> progress::Activity {
        std::mem::take(&mut self.progress.activity)
    }

    /// What the thread's workgroups did to the buffers, if races are still being looked for.
    pub fn take_footprints(&mut self) -> Option<Footprints> {
        self.races.take().map(races::Races::into_footprints)
    }

    /// The thread's counts, which are empty unless a profile was asked for.
    pub fn take_profile(&mut self, program: &Program<'_>) -> Profile {
        match self.profiler.take() {
            Some(profiler) => profiler.into_profile(program),
            None => Profile::default(),
        }
    }

    /// The report to give when the launch cannot go on. One that is held came first, and may be the
    /// cause.
    #[cold]
    pub fn stop(&mut self, report: Box<Report>) -> Box<Report> {
        match self.held.take() {
            Some(held) if self.stands(&held) => held.report,
            _ => report,
        }
    }

    /// Decides what an alarm comes to: it stops the launch, is held, or is dropped.
    #[cold]
    fn raise(&mut self, actor: &Actor<'_>, report: Box<Report>) -> Verdict {
        // Whether the invocation that raised it is known not to be poisoned. The checks of memory
        // raise one alarm each, and are then turned off.
        let is_sound = match report.kind {
            ReportKind::DataRace => self.races.take().is_some(),
            ReportKind::UninitialisedRead => self.uninitialised.take().is_some(),
            ReportKind::OutOfBounds => true,
            // No guard keeps a poisoned invocation from these.
            ReportKind::InactiveLane | ReportKind::MismatchedOperand => false,
            ReportKind::Deadlock | ReportKind::EndlessLoop if let Some(fault) = self.fault => {
                return Err(report.note(fault_note(actor.program, fault)));
            }
            _ => return Err(report),
        };
        if let Some(held) = &mut self.held {
            // Where the write only came too late, its line is worth having.
            let is_late_write = held.report.kind == ReportKind::UninitialisedRead
                && report.kind == ReportKind::DataRace
                && held.report.variable() == report.variable();
            if is_late_write {
                held.report = report;
            }
            return Ok(());
        }
        if self.fault.is_some() {
            return Ok(());
        }
        // A kernel that cannot fault has no poison. An uninitialised read is held all the same, in
        // case a race explains it.
        if actor.program.kernel.faults.is_empty() && report.kind != ReportKind::UninitialisedRead {
            return Err(report);
        }
        let victim = (is_sound && !self.saw_poison).then(|| Victim::of(&report, actor));
        self.held = Some(Held {
            report,
            workgroup: actor.workgroup,
            victim,
            caused_fault: false,
        });
        Ok(())
    }

    /// Gives the alarm that was held for a workgroup that has finished, if it stands.
    fn settle(&mut self, actor: &Actor<'_>) -> Verdict {
        match self.held.take_if(|held| held.workgroup == actor.workgroup) {
            Some(held) if self.stands(&held) => Err(held.report),
            _ => Ok(()),
        }
    }

    /// Whether a held alarm is a bug of its own, and not the result of a fault.
    fn stands(&self, held: &Held) -> bool {
        self.fault.is_none() || held.caused_fault
    }
}

/// The message and the location of a fault, as one line.
fn fault_note(program: &Program<'_>, fault: u32) -> String {
    let fault = program.kernel.faults[fault as usize].to_string();
    let summary: Vec<_> = fault.lines().take(2).map(str::trim).collect();
    format!("an invocation had faulted: {}", summary.join(" "))
}

/// A check that is turned off sees nothing.
impl<T: Observer> Observer for Option<T> {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match self {
            Some(observer) => observer.observe(actor, event),
            None => Ok(()),
        }
    }
}

/// The entry of a table that grows as slots come into use.
fn grown<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
