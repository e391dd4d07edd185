//! Decides who runs next, on one thread. Every choice follows from the seed.
//!
//! A subgroup runs until it meets a barrier, has done an atomic, or has been round loops for long.
//! Where workgroups talk through atomics, several are in progress at once. One that seems to be
//! waiting sleeps until an atomic changes, and more are started whenever all are asleep.

use fastrand::Rng;

use crate::observe::{Event, Verdict};
use crate::program::Program;
use crate::room;
use crate::subgroup::{Context, Pause, Subgroup};

/// The workgroups that are in progress at once, if they interact and none is stuck.
const RESIDENT: usize = 4;

/// No more workgroups are started once those in progress have this many invocations, or are this
/// many.
const MOST_INVOCATIONS: usize = 1 << 18;
const MOST_RESIDENT: usize = 1024;

/// A workgroup seems to be waiting after this many fruitless polls for each of its subgroups.
const PATIENCE: u64 = 64;

/// What a turn is taken to add to the clocks and the other tables that do not count for themselves.
const BYTES_PER_TURN: usize = 1024;

/// Why a thread has stopped, if its workgroups have no bug.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Finished,
    OutOfMemory,
}

/// The state of a workgroup in progress. One workgroup after another runs in it.
struct Slot<'p> {
    subgroups: Vec<Subgroup<'p>>,
    /// The subgroups that can take a turn.
    ready: Vec<usize>,
    /// Those at a whole barrier.
    at_barrier: Vec<usize>,
    /// Those at the second half of a split barrier.
    waiting: Vec<usize>,
    /// How many have reached the end.
    finished: usize,
    /// Its polls since it last changed an atomic.
    polls: u64,
    random: Rng,
}

impl<'p> Slot<'p> {
    fn new(program: &'p Program<'p>, slot: usize) -> Self {
        let subgroups = (0..program.subgroups())
            .map(|id| Subgroup::new(program, slot, id))
            .collect();
        Self {
            subgroups,
            ready: Vec::new(),
            at_barrier: Vec::new(),
            waiting: Vec::new(),
            finished: 0,
            polls: 0,
            random: Rng::with_seed(0),
        }
    }

    fn start(&mut self, number: u32, context: &mut Context<'_>) -> Verdict {
        for subgroup in &mut self.subgroups {
            subgroup.reset(number);
        }
        self.ready.extend(0..self.subgroups.len());
        let actor = self.subgroups[0].actor();
        // A workgroup's schedule must not depend on which thread it falls to.
        let launch_seed = Rng::with_seed(actor.program.settings.seed).u64(..);
        self.random = Rng::with_seed(launch_seed ^ u64::from(number));
        self.finished = 0;
        self.polls = 0;
        context.memory.start(actor.slot);
        context.observers.observe(&actor, Event::Start)
    }

    /// Gives one subgroup a turn, and returns whether the workgroup has finished.
    fn turn(&mut self, context: &mut Context<'_>) -> Verdict<bool> {
        // The observers stop subgroups that go to different barriers, so one is always ready.
        let id = self
            .ready
            .swap_remove(self.random.usize(..self.ready.len()));
        let all = self.subgroups.len();
        match self.subgroups[id].resume(context, &mut self.random)? {
            Pause::Yield => self.ready.push(id),
            Pause::Barrier => self.at_barrier.push(id),
            Pause::Wait => self.waiting.push(id),
            Pause::End => self.finished += 1,
        }
        if !self.waiting.is_empty() {
            self.resume_waiting(context)?;
        }
        if self.at_barrier.len() == all {
            self.subgroups[id].tell(Event::Pass, context)?;
            self.ready.append(&mut self.at_barrier);
        }
        if self.finished == all {
            self.subgroups[id].tell(Event::Finish, context)?;
        }
        Ok(self.finished == all)
    }

    /// Lets subgroups pass the second half of each split barrier at which all have arrived.
    fn resume_waiting(&mut self, context: &mut Context<'_>) -> Verdict {
        let arrivals = self.subgroups.iter().map(|subgroup| subgroup.arrivals);
        let complete = arrivals.min().unwrap_or(0);
        let may_pass = |id: &mut usize| self.subgroups[*id].arrivals <= complete;
        for id in self.waiting.extract_if(.., may_pass) {
            let subgroup = &self.subgroups[id];
            subgroup.tell(Event::Resume(subgroup.arrivals), context)?;
            self.ready.push(id);
        }
        Ok(())
    }
}

/// How many workgroups are in progress at once.
struct Residency {
    usual: usize,
    most: usize,
}

impl Residency {
    fn of(program: &Program<'_>) -> Self {
        if !program.workgroups_interact() {
            return Self { usual: 1, most: 1 };
        }
        let that_fit = MOST_INVOCATIONS / program.invocations.len();
        Self {
            usual: RESIDENT,
            most: that_fit.clamp(RESIDENT, MOST_RESIDENT),
        }
    }
}

/// Runs workgroups, in the order of their numbers but for those in progress together.
pub fn run<'p>(
    program: &'p Program<'p>,
    context: &mut Context<'_>,
    numbers: impl Iterator<Item = u32>,
) -> Verdict<Ending> {
    room::start();
    let mut numbers = numbers.fuse();
    let residency = Residency::of(program);
    let mut slots = Vec::<Slot<'p>>::new();
    // Each slot's number is in one of these three.
    let mut awake = Vec::new();
    let mut asleep = Vec::<usize>::new();
    let mut free = Vec::new();
    let mut random = Rng::with_seed(program.settings.seed);
    let patience = PATIENCE * program.subgroups() as u64;
    loop {
        let resident = awake.len() + asleep.len();
        let mut wanted = residency.usual;
        if awake.is_empty() {
            // All may be waiting for a workgroup that has not started, so twice as many are let in.
            wanted = (2 * resident).clamp(residency.usual, residency.most);
            for &slot in &asleep {
                slots[slot].polls = 0;
            }
            awake.append(&mut asleep);
        }
        for number in numbers.by_ref().take(wanted.saturating_sub(resident)) {
            let slot = free.pop().unwrap_or_else(|| {
                slots.push(Slot::new(program, slots.len()));
                slots.len() - 1
            });
            slots[slot].start(number, context)?;
            awake.push(slot);
        }
        if awake.is_empty() {
            return Ok(Ending::Finished);
        }
        room::count(BYTES_PER_TURN);
        if room::has_run_out() {
            return Ok(Ending::OutOfMemory);
        }
        let position = random.usize(..awake.len());
        let workgroup = &mut slots[awake[position]];
        let has_finished = workgroup.turn(context)?;
        let activity = context.observers.take_activity();
        workgroup.polls = if activity.changed {
            0
        } else {
            workgroup.polls + u64::from(activity.polled)
        };
        if has_finished {
            free.push(awake.swap_remove(position));
        } else if activity.polled && workgroup.polls > patience {
            asleep.push(awake.swap_remove(position));
        }
        if has_finished || activity.changed {
            awake.append(&mut asleep);
        }
    }
}
