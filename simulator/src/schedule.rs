//! Decides who runs next, on one thread. Every choice follows from the seed.
//!
//! A subgroup runs until it meets a barrier, has done an atomic, or has been round loops for long. Where workgroups
//! talk through atomics, several are in progress at once, and more join them whenever all seem to be waiting.

use fastrand::Rng;

use crate::memory::Memory;
use crate::observe::{Event, Observers, Verdict};
use crate::program::Program;
use crate::subgroup::{Context, Pause, Subgroup};

/// The workgroups that are in progress at once, if they interact and none is stuck.
const RESIDENT: usize = 4;

/// No more workgroups are started once those in progress have this many invocations, or are this many.
const MOST_INVOCATIONS: usize = 1 << 18;
const MOST_RESIDENT: usize = 1024;

/// The workgroups in progress count as stuck after this many fruitless polls for each of their subgroups.
const PATIENCE: u64 = 64;

/// A slot, which one workgroup after another runs in.
struct Workgroup<'p> {
    subgroups: Vec<Subgroup<'p>>,
    ready: Vec<usize>,
    at_barrier: Vec<usize>,
    /// Those at the second half of a split barrier.
    waiting: Vec<usize>,
    finished: usize,
    random: Rng,
}

impl<'p> Workgroup<'p> {
    fn new(program: &'p Program<'p>, slot: usize) -> Self {
        let subgroups = (0..program.subgroups()).map(|id| Subgroup::new(program, slot, id)).collect();
        let (ready, at_barrier, waiting) = Default::default();
        Self { subgroups, ready, at_barrier, waiting, finished: 0, random: Rng::with_seed(0) }
    }

    fn start(&mut self, number: u32, context: &mut Context<'_>) -> Verdict {
        self.subgroups.iter_mut().for_each(|subgroup| subgroup.reset(number));
        self.ready.extend(0..self.subgroups.len());
        let actor = self.subgroups[0].actor();
        // A workgroup's schedule must not depend on which thread it falls to.
        self.random = Rng::with_seed(Rng::with_seed(actor.program.settings.seed).u64(..) ^ u64::from(number));
        self.finished = 0;
        context.memory.start(actor.slot);
        context.observers.observe(&actor, Event::Start)
    }

    /// Gives one subgroup a turn, and returns whether the workgroup has finished.
    fn turn(&mut self, context: &mut Context<'_>) -> Verdict<bool> {
        // The observers stop subgroups that go to different barriers, so one is always ready.
        let (id, all) = (self.ready.swap_remove(self.random.usize(..self.ready.len())), self.subgroups.len());
        match self.subgroups[id].resume(context, &mut self.random)? {
            Pause::Yield => self.ready.push(id),
            Pause::Barrier => self.at_barrier.push(id),
            Pause::Wait => self.waiting.push(id),
            Pause::End => self.finished += 1,
        }
        if !self.waiting.is_empty() {
            let arrived = self.subgroups.iter().map(|subgroup| subgroup.arrivals).min().unwrap_or(0);
            for id in self.waiting.extract_if(.., |&mut id| self.subgroups[id].arrivals <= arrived) {
                let subgroup = &self.subgroups[id];
                context.observers.observe(&subgroup.actor(), Event::Resume(subgroup.arrivals))?;
                self.ready.push(id);
            }
        }
        if self.at_barrier.len() == all {
            context.observers.observe(&self.subgroups[id].actor(), Event::Pass)?;
            self.ready.append(&mut self.at_barrier);
        }
        if self.finished == all {
            context.observers.observe(&self.subgroups[id].actor(), Event::Finish)?;
        }
        Ok(self.finished == all)
    }
}

/// Runs workgroups, in the order of their numbers but for those in progress together.
pub fn run<'p>(program: &'p Program<'p>, context: &mut Context<'_>, numbers: impl Iterator<Item = u32>) -> Verdict {
    let (mut numbers, interact) = (numbers.fuse(), program.workgroups_interact());
    let (usual, most) = match interact {
        true => (RESIDENT, (MOST_INVOCATIONS / program.invocations.len()).clamp(RESIDENT, MOST_RESIDENT)),
        false => (1, 1),
    };
    let (mut slots, mut resident, mut free) = (Vec::new(), Vec::new(), Vec::new());
    let mut random = Rng::with_seed(program.settings.seed);
    loop {
        let is_stuck = context.observers.polls() > PATIENCE * (resident.len() * program.subgroups()) as u64;
        let wanted = if is_stuck { (2 * resident.len()).clamp(usual, most) } else { usual };
        for number in numbers.by_ref().take(wanted.saturating_sub(resident.len())) {
            let slot = free.pop().unwrap_or_else(|| {
                slots.push(Workgroup::new(program, slots.len()));
                slots.len() - 1
            });
            slots[slot].start(number, context)?;
            resident.push(slot);
        }
        if resident.is_empty() {
            return Ok(());
        }
        let position = random.usize(..resident.len());
        if slots[resident[position]].turn(context)? {
            free.push(resident.swap_remove(position));
        }
    }
}

impl<'a> Context<'a> {
    /// The state of a thread that has run nothing yet.
    pub fn new(program: &'a Program<'a>, allocations: &[&'a [u8]]) -> Self {
        Self { memory: Memory::new(program, allocations), observers: Observers::new(program) }
    }
}
