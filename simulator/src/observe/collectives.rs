//! Collectives that not everyone reaches, or that they reach with different operands.
//!
//! Within a subgroup, a collective needs every lane to be active. Across a workgroup, all subgroups
//! must come to the same [`Meeting`]s in the same order, and on the same trips of the loops around
//! them. The first subgroup to come to one makes an [`Appointment`], with which the others are
//! compared.

use std::collections::VecDeque;

use super::actor::list;
use super::{Actor, Event, Meeting, Observer, Verdict, grown};
use crate::lanes::{self, Lanes, Mask};
use crate::{Report, ReportKind};

const BARRIER_HELP: &str = "every invocation must reach the same barriers in the same order; make \
                            the work conditional, and not the barrier";

#[derive(Default)]
pub struct Collectives {
    /// By slot.
    workgroups: Vec<Agenda>,
}

/// The meetings of a workgroup that some of its subgroups have reached, and others not yet.
#[derive(Default)]
struct Agenda {
    open: VecDeque<Appointment>,
    /// For each subgroup, how many of those it has reached.
    reached: Vec<usize>,
    /// For each subgroup, the step of the split barrier that it has arrived at and not yet waited
    /// for.
    arrived: Vec<Option<usize>>,
}

/// A meeting, as the first subgroup to reach it saw it.
#[derive(Clone, Copy)]
struct Appointment {
    meeting: Meeting,
    step: usize,
    /// A hash of the trips of the loops around it.
    trips: u64,
    /// The subgroup that reached it first.
    first: usize,
    /// How many subgroups have reached it.
    present: usize,
}

impl Observer for Collectives {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match *event {
            Event::Start => {
                let agenda = grown(&mut self.workgroups, actor.slot);
                let subgroups = actor.program.subgroups();
                agenda.reached.resize(subgroups, 0);
                agenda.arrived.clear();
                agenda.arrived.resize(subgroups, None);
                Ok(())
            }
            Event::Meet { meeting, trips } => {
                self.workgroups[actor.slot].meet(actor, meeting, trips)
            }
            Event::SubgroupBarrier => converged(actor, ReportKind::DivergentBarrier),
            Event::Matrix => converged(actor, ReportKind::DivergentMatrix),
            Event::Uniform { name, operand } => uniform(actor, name, operand),
            Event::Shuffle(sources) => shuffle(actor, sources),
            _ => Ok(()),
        }
    }
}

impl Agenda {
    fn meet(&mut self, actor: &Actor<'_>, meeting: Meeting, trips: &[u64]) -> Verdict {
        if meeting != Meeting::End {
            converged(actor, ReportKind::DivergentBarrier)?;
        }
        self.alternate(actor, meeting)?;
        let around = actor
            .program
            .loops_around(actor.step)
            .map(|repeat| trips[repeat.join as usize]);
        let trips = around.fold(0, |hash: u64, trips| hash.rotate_left(21) ^ trips);
        let ours = Appointment {
            meeting,
            step: actor.step,
            trips,
            first: actor.subgroup,
            present: 0,
        };
        let position = self.reached[actor.subgroup];
        if position == self.open.len() {
            self.open.push_back(ours);
        }
        let theirs = &mut self.open[position];
        if theirs.step != ours.step || theirs.trips != ours.trips {
            return Err(mismatch(actor, [ours, *theirs]));
        }
        theirs.present += 1;
        self.reached[actor.subgroup] += 1;
        if theirs.present == self.reached.len() {
            self.open.pop_front();
            for reached in &mut self.reached {
                *reached -= 1;
            }
        }
        Ok(())
    }

    /// The halves of split barriers must alternate.
    fn alternate(&mut self, actor: &Actor<'_>, meeting: Meeting) -> Verdict {
        let arrived = &mut self.arrived[actor.subgroup];
        let report = |text| actor.report(ReportKind::DivergentBarrier, None, text);
        match (meeting, *arrived) {
            (Meeting::Arrive(_), None) => *arrived = Some(actor.step),
            (Meeting::Wait, Some(_)) => *arrived = None,
            (Meeting::Arrive(_), Some(step)) => {
                let earlier = actor.label(
                    actor.program.blame(step),
                    None,
                    "it has not waited since it arrived here",
                );
                return Err(report("{who} arrives again").label(earlier));
            }
            (Meeting::Wait, None) => return Err(report("{who} waits without having arrived")),
            _ => {}
        }
        Ok(())
    }
}

#[cold]
fn mismatch(actor: &Actor<'_>, mut both: [Appointment; 2]) -> Box<Report> {
    // The report should not depend on which came first, and should start at a barrier.
    both.sort_by_key(|it| (it.meeting == Meeting::End, it.step, it.first));
    let actor_at = |appointment: Appointment| Actor {
        subgroup: appointment.first,
        step: appointment.step,
        ..*actor
    };
    let one = actor_at(both[0]);
    let other = actor_at(both[1]);
    let report = one.report(ReportKind::DivergentBarrier, None, "{who} waits here");
    let at = actor.program.blame(other.step);
    let report = if both[1].meeting == Meeting::End {
        report.note(format!(
            "subgroup {} finished without reaching it",
            other.subgroup
        ))
    } else if one.step == other.step {
        report.note(format!(
            "subgroup {} reaches it on another trip of the loop",
            other.subgroup
        ))
    } else {
        report.label(other.label(at, None, "{who} waits here instead"))
    };
    report.help(BARRIER_HELP)
}

/// Checks that every lane of the subgroup is active.
#[inline]
fn converged(actor: &Actor<'_>, kind: ReportKind) -> Verdict {
    let absent = lanes::first(actor.program.members(actor.subgroup).len()) & !actor.active;
    if absent == 0 {
        return Ok(());
    }
    let report = actor.report(
        kind,
        None,
        &format!("reached by only {} in {{who}}", list(actor.active)),
    );
    let report = report.note(format!(
        "{} returned, left a loop or took another branch",
        list(absent)
    ));
    Err(report.help(match kind {
        ReportKind::DivergentBarrier => BARRIER_HELP,
        _ => "a subgroup holds a matrix between its lanes, so all of them must take part",
    }))
}

/// Checks that the active lanes agree on an operand.
fn uniform(actor: &Actor<'_>, name: &str, operand: &Lanes) -> Verdict {
    let first = actor.first_lane();
    let Some(lane) = lanes::each(actor.active).find(|&lane| operand[lane] != operand[first]) else {
        return Ok(());
    };
    let text = format!("{{who}} gives another {name} than lane {first} of its subgroup");
    let report = actor.report(ReportKind::MismatchedOperand, Some(lane), &text);
    Err(report.help(format!(
        "the {name} must be the same in every lane of the subgroup"
    )))
}

/// Checks that each active lane reads from an active lane.
fn shuffle(actor: &Actor<'_>, sources: &Lanes) -> Verdict {
    let is_active = |lane: u64| lane < Mask::BITS.into() && actor.active >> lane & 1 != 0;
    let Some(lane) = lanes::each(actor.active).find(|&lane| !is_active(sources[lane].get())) else {
        return Ok(());
    };
    let text = format!("{{who}} reads from lane {}", sources[lane].get());
    let note = format!(
        "subgroups have {} lanes, and {} of this one got here",
        actor.program.width,
        list(actor.active)
    );
    Err(actor
        .report(ReportKind::InactiveLane, Some(lane), &text)
        .note(note))
}
