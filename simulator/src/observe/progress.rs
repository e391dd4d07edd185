//! Loops that do not end. They get a budget of trips, which every workgroup that finishes renews.
//!
//! When the budget runs out, a loop that has been polling an atomic which no longer changes is a
//! deadlock. Any other is endless.

use spirl_codegen::ir::intrinsic::AtomicOp;
use spirl_codegen::ir::{Location, Root};

use super::actor::list;
use super::{Actor, AtomicAccess, Event, Observer, Verdict};
use crate::program::Loop;
use crate::{Report, ReportKind, lanes};

/// How many trips past the budget the check waits for the turn of a subgroup that polls.
const GRACE_TRIPS: u64 = 4096;

#[derive(Default)]
pub struct Progress {
    /// Those of all subgroups since a workgroup last finished.
    trips: u64,
    pub activity: Activity,
    /// The value of `trips` when an atomic last changed.
    changed_at: u64,
    last_poll: Option<Poll>,
}

/// What the scheduler needs to know of a turn.
#[derive(Default)]
pub struct Activity {
    /// Whether an atomic took a new value.
    pub changed: bool,
    /// Whether there was a [`Poll`].
    pub polled: bool,
}

/// An atomic access that changed nothing, of a kind that can be used to wait.
#[derive(Clone, Copy)]
struct Poll {
    slot: usize,
    subgroup: usize,
    step: usize,
    lane: usize,
    region: usize,
    offset: u64,
}

impl Progress {
    fn atomic(&mut self, actor: &Actor<'_>, access: &AtomicAccess<'_>) {
        if access.update.is_some_and(|new| new != access.old) {
            self.activity.changed = true;
            self.changed_at = self.trips;
        } else if can_wait(actor, access) {
            self.activity.polled = true;
            self.last_poll = Some(Poll {
                slot: actor.slot,
                subgroup: actor.subgroup,
                step: actor.step,
                lane: access.lane,
                region: access.pointer.region,
                offset: access.offset,
            });
        }
    }

    /// Judges a trip that is past the budget.
    #[cold]
    fn overrun(&self, actor: &Actor<'_>, trips: &[u64]) -> Verdict {
        let budget = actor.program.settings.budget;
        let around = actor.program.loops_around(actor.step);
        let Some(longest) = around.max_by_key(|repeat| trips[repeat.join as usize]) else {
            return Ok(());
        };
        let Some(poll) = self.last_poll else {
            return Err(endless_loop(actor, longest));
        };
        let is_ours = poll.slot == actor.slot
            && poll.subgroup == actor.subgroup
            && longest.steps.contains(&poll.step);
        if is_ours && self.changed_at <= budget / 2 {
            return Err(deadlock(actor, poll));
        }
        // The blame should go to a subgroup that polls, and not to those that only go round with
        // it.
        if self.trips - budget <= GRACE_TRIPS {
            return Ok(());
        }
        Err(endless_loop(actor, longest))
    }
}

/// Whether a kernel could wait by repeating this access. The compiler's votes do not wait, and it
/// is ordinary for a store, a minimum or a maximum to change nothing.
fn can_wait(actor: &Actor<'_>, access: &AtomicAccess<'_>) -> bool {
    use AtomicOp::*;
    let is_vote = match actor.program.regions[access.pointer.region].root {
        Root::Shared(index) => actor.program.kernel.shared[index as usize].at == Location::NONE,
        Root::Buffer(_) => false,
    };
    !is_vote
        && !matches!(
            access.atomic.op,
            Store | UMin | UMax | SMin | SMax | FMin | FMax
        )
}

fn endless_loop(actor: &Actor<'_>, longest: &Loop) -> Box<Report> {
    let budget = actor.program.settings.budget;
    let lane = Some(actor.first_lane());
    let mut report = actor.report(ReportKind::EndlessLoop, lane, "{who} is still in this loop");
    report.labels[0].at = longest.at;
    report
        .note(format!(
            "subgroups have made {budget} trips of loops, and no workgroup has finished"
        ))
        .help("if the kernel is only slow, raise `simulator::Options::budget`")
}

fn deadlock(actor: &Actor<'_>, poll: Poll) -> Box<Report> {
    let quiet_trips = actor.program.settings.budget / 2;
    let poller = Actor {
        step: poll.step,
        ..*actor
    };
    let text = "{who} waits for this to change";
    let report = poller.report(ReportKind::Deadlock, Some(poll.lane), text);
    let report = actor
        .about(report, poll.region, poll.offset)
        .note(format!("no atomic has changed in {quiet_trips} trips"));
    let stalled = lanes::first(actor.program.members(actor.subgroup).len()) & !actor.active;
    if stalled == 0 {
        return report;
    }
    let stalled = list(stalled);
    report.note(format!(
        "{stalled} of its subgroup may not go on until it leaves the loop"
    ))
}

impl Observer for Progress {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match *event {
            Event::Finish => *self = Self::default(),
            Event::Atomic(access) => self.atomic(actor, access),
            Event::Trip { trips } => {
                self.trips += 1;
                if self.trips > actor.program.settings.budget {
                    return self.overrun(actor, trips);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
