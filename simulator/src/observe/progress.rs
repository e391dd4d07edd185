//! Loops that do not end. They get a budget of trips, which every workgroup that finishes renews.

use spirl_codegen::ir::intrinsic::AtomicOp;
use spirl_codegen::ir::{Location, Root};

use super::actor::list;
use super::{Actor, Event, Observer, Verdict};
use crate::{Report, ReportKind, lanes};

#[derive(Default)]
pub struct Progress {
    trips: u64,
    pub activity: Activity,
    /// The value of `trips` when an atomic last changed.
    changed_at: u64,
    last_poll: Option<Poll>,
}

/// What the scheduler needs to know of a turn.
#[derive(Default)]
pub struct Activity {
    pub changed: bool,
    pub polled: bool,
}

/// An atomic access that changed nothing, of a kind that can be used to wait.
#[derive(Clone, Copy)]
struct Poll {
    /// The slot and the subgroup.
    who: (usize, usize),
    step: usize,
    lane: usize,
    region: usize,
    offset: u64,
}

impl Progress {
    #[cold]
    fn report(&self, actor: &Actor<'_>, trips: &[u64]) -> Option<Box<Report>> {
        let program = actor.program;
        let budget = actor.program.settings.budget;
        let longest = program
            .loops_around(actor.step)
            .max_by_key(|repeat| trips[repeat.join as usize])?;
        let poll = self.last_poll.filter(|&Poll { who, step, .. }| {
            who == (actor.slot, actor.subgroup)
                && longest.steps.contains(&step)
                && self.changed_at <= budget / 2
        });
        let Some(Poll {
            step,
            lane,
            region,
            offset,
            ..
        }) = poll
        else {
            let mut report = actor.report(
                ReportKind::EndlessLoop,
                Some(actor.first_lane()),
                "{who} is still in this loop",
            );
            report.labels[0].at = longest.at;
            let report = report.note(format!(
                "subgroups have made {budget} trips of loops, and no workgroup has finished"
            ));
            return Some(
                report.help("if the kernel is only slow, raise `simulator::Options::budget`"),
            );
        };
        let report = Actor { step, ..*actor }.report(
            ReportKind::Deadlock,
            Some(lane),
            "{who} waits for this to change",
        );
        let report = actor
            .about(report, region, offset)
            .note(format!("no atomic has changed in {} trips", budget / 2));
        let stalled = lanes::first(program.members(actor.subgroup).len()) & !actor.active;
        Some(match stalled {
            0 => report,
            _ => report.note(format!(
                "{} of its subgroup may not go on until it leaves the loop",
                list(stalled)
            )),
        })
    }
}

impl Observer for Progress {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match *event {
            Event::Finish => *self = Self::default(),
            Event::Atomic {
                old,
                update: Some(new),
                ..
            } if old != new => (self.activity.changed, self.changed_at) = (true, self.trips),
            Event::Atomic {
                place,
                atomic,
                lane,
                offset,
                ..
            } => {
                use AtomicOp::*;
                let is_vote = matches!(actor.program.regions[place.region].root,
                    Root::Shared(index) if actor.program.kernel.shared[index as usize].at == Location::NONE);
                if !is_vote && !matches!(atomic.op, Store | UMin | UMax | SMin | SMax | FMin | FMax)
                {
                    self.activity.polled = true;
                    let who = (actor.slot, actor.subgroup);
                    self.last_poll = Some(Poll {
                        who,
                        step: actor.step,
                        lane,
                        region: place.region,
                        offset,
                    });
                }
            }
            Event::Trip { trips } => {
                self.trips += 1;
                // The blame should go to a subgroup that polls, and not to those that only go round
                // with it.
                let budget = actor.program.settings.budget;
                if self.trips > budget
                    && let Some(report) = self.report(actor, trips)
                    && (report.kind == ReportKind::Deadlock
                        || self.last_poll.is_none()
                        || self.trips - budget > 4096)
                {
                    return Err(report);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
