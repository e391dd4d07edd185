//! Decides who runs next, on one thread. Every choice follows from the seed.
//!
//! A subgroup runs until it meets a barrier, has done an atomic, or has been round loops for long.
//! Where workgroups talk through atomics, several are in progress at once. One that seems to be
//! waiting sleeps until an atomic changes, and more are started whenever all are asleep.

use fastrand::Rng;

use crate::memory::Memory;
use crate::observe::{Event, Observers, Verdict};
use crate::program::Program;
use crate::subgroup::{Context, Pause, Subgroup};

/// The workgroups that are in progress at once, if they interact and none is stuck.
const RESIDENT: usize = 4;

/// No more workgroups are started once those in progress have this many invocations, or are this
/// many.
const MOST_INVOCATIONS: usize = 1 << 18;
const MOST_RESIDENT: usize = 1024;

/// A workgroup seems to be waiting after this many fruitless polls for each of its subgroups.
const PATIENCE: u64 = 64;

/// A slot, which one workgroup after another runs in.
struct Workgroup<'p> {
    subgroups: Vec<Subgroup<'p>>,
    ready: Vec<usize>,
    at_barrier: Vec<usize>,
    /// Those at the second half of a split barrier.
    waiting: Vec<usize>,
    finished: usize,
    /// Its polls since it last changed an atomic.
    polls: u64,
    random: Rng,
}

impl<'p> Workgroup<'p> {
    fn new(program: &'p Program<'p>, slot: usize) -> Self {
        let subgroups = (0..program.subgroups())
            .map(|id| Subgroup::new(program, slot, id))
            .collect();
        let (ready, at_barrier, waiting) = Default::default();
        Self {
            subgroups,
            ready,
            at_barrier,
            waiting,
            finished: 0,
            polls: 0,
            random: Rng::with_seed(0),
        }
    }

    fn start(&mut self, number: u32, context: &mut Context<'_>) -> Verdict {
        self.subgroups
            .iter_mut()
            .for_each(|subgroup| subgroup.reset(number));
        self.ready.extend(0..self.subgroups.len());
        let actor = self.subgroups[0].actor();
        // A workgroup's schedule must not depend on which thread it falls to.
        self.random =
            Rng::with_seed(Rng::with_seed(actor.program.settings.seed).u64(..) ^ u64::from(number));
        (self.finished, self.polls) = (0, 0);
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
            let arrived = self
                .subgroups
                .iter()
                .map(|subgroup| subgroup.arrivals)
                .min()
                .unwrap_or(0);
            for id in self
                .waiting
                .extract_if(.., |&mut id| self.subgroups[id].arrivals <= arrived)
            {
                let subgroup = &self.subgroups[id];
                context
                    .observers
                    .observe(&subgroup.actor(), Event::Resume(subgroup.arrivals))?;
                self.ready.push(id);
            }
        }
        if self.at_barrier.len() == all {
            context
                .observers
                .observe(&self.subgroups[id].actor(), Event::Pass)?;
            self.ready.append(&mut self.at_barrier);
        }
        if self.finished == all {
            context
                .observers
                .observe(&self.subgroups[id].actor(), Event::Finish)?;
        }
        Ok(self.finished == all)
    }
}

/// Runs workgroups, in the order of their numbers but for those in progress together.
pub fn run<'p>(
    program: &'p Program<'p>,
    context: &mut Context<'_>,
    numbers: impl Iterator<Item = u32>,
) -> Verdict {
    let mut numbers = numbers.fuse();
    let interact = program.workgroups_interact();
    let (usual, most) = match interact {
        true => (
            RESIDENT,
            (MOST_INVOCATIONS / program.invocations.len()).clamp(RESIDENT, MOST_RESIDENT),
        ),
        false => (1, 1),
    };
    let mut slots = Vec::<Workgroup<'p>>::new();
    let mut awake = Vec::new();
    let mut asleep = Vec::new();
    let mut free = Vec::new();
    let mut random = Rng::with_seed(program.settings.seed);
    let patience = PATIENCE * program.subgroups() as u64;
    loop {
        let resident = awake.len() + asleep.len();
        let wanted = if awake.is_empty() {
            (2 * resident).clamp(usual, most)
        } else {
            usual
        };
        if awake.is_empty() {
            asleep
                .iter()
                .for_each(|&slot: &usize| slots[slot].polls = 0);
            awake.append(&mut asleep);
        }
        for number in numbers.by_ref().take(wanted.saturating_sub(resident)) {
            let slot = free.pop().unwrap_or_else(|| {
                slots.push(Workgroup::new(program, slots.len()));
                slots.len() - 1
            });
            slots[slot].start(number, context)?;
            awake.push(slot);
        }
        if awake.is_empty() {
            return Ok(());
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

impl<'a> Context<'a> {
    /// The state of a thread that has run nothing yet.
    pub fn new(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Self {
        Self {
            memory: Memory::new(program, allocations),
            observers: Observers::new(program),
        }
    }
}
