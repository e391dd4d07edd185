//! Happens-before, as in C++ with the scopes of the Vulkan memory model.
//!
//! Each workgroup has a time, which advances whenever any of it releases. An access is stamped with
//! that time. To know of an access is to hold a later time for its invocation, its subgroup or its
//! workgroup. Barriers need only two such times, the *floors*. What comes by way of atomics and
//! split barriers is in [`Clock`]s.
//!
//! ```text
//! time 1   subgroup 0 writes x             stamped 1
//! time 2   the workgroup passes a barrier  its floor becomes 2
//!          subgroup 1 reads x              1 is below the floor, so the write happens before
//! ```

use rustc_hash::FxHashMap;
use spirl_codegen::ir::intrinsic::{Atomic, AtomicOp, Ordering, Reach, Sync};

use super::clock::{self, Clock};
use crate::bytecode::Step;
use crate::observe::{Actor, grown};
use crate::program::Program;

/// Who made an access, when and where. The default stands for none.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub workgroup: u32,
    pub time: u32,
    pub subgroup: u8,
    /// [`Stamp::ANY_LANE`] in a matrix access.
    pub lane: u8,
    /// An index into [`Program::sites`].
    pub site: u16,
}

impl Stamp {
    pub const ANY_LANE: u8 = u8::MAX;

    /// Whether it stands for an access. Times count from 1.
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.time != 0
    }

    pub fn lane(self) -> Option<usize> {
        (self.lane != Self::ANY_LANE).then_some(self.lane.into())
    }

    /// The least reach that takes in both.
    #[inline]
    pub fn distance(self, other: Self) -> Reach {
        if self.workgroup != other.workgroup {
            Reach::Device
        } else if self.subgroup != other.subgroup {
            Reach::Workgroup
        } else {
            Reach::Subgroup
        }
    }
}

/// What one invocation knew at some time.
#[derive(Clone)]
struct View {
    clock: Clock,
    workgroup_floor: u32,
    subgroup_floor: u32,
    now: u32,
}

#[derive(Clone, Default)]
struct InvocationState {
    /// What it has acquired, beyond what its whole subgroup knows.
    known: Clock,
    /// By reach: what its last release fence of at least that reach publishes through a later
    /// atomic write.
    fenced: [Option<View>; 3],
    /// By reach: what an acquire fence would take from its earlier atomic reads.
    seen: [Clock; 3],
}

#[derive(Clone, Default)]
struct SubgroupState {
    /// Its own accesses before this time are known to all its lanes.
    floor: u32,
    known: Clock,
}

#[derive(Default)]
struct WorkgroupState {
    now: u32,
    /// Its own accesses before this time are known to all of it.
    floor: u32,
    subgroups: Vec<SubgroupState>,
    /// Empty if the kernel never acquires.
    invocations: Vec<InvocationState>,
    /// What has arrived at the even split barriers, and at the odd ones. No subgroup can get two
    /// ahead of another.
    arrived: [Clock; 2],
}

impl WorkgroupState {
    fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }
}

/// Numbers the invocations, the subgroups and the workgroups of a launch, as the keys of clocks.
#[derive(Clone, Copy)]
struct Keys {
    width: u64,
    subgroups: u64,
    depth: u32,
}

impl Keys {
    fn workgroup(self, workgroup: u32) -> u64 {
        u64::from(workgroup) * (1 + self.subgroups * (1 + self.width))
    }

    fn subgroup(self, workgroup: u32, subgroup: usize) -> u64 {
        self.workgroup(workgroup) + 1 + subgroup as u64
    }

    fn invocation(self, workgroup: u32, subgroup: usize, lane: usize) -> u64 {
        self.workgroup(workgroup) + 1 + self.subgroups + subgroup as u64 * self.width + lane as u64
    }

    /// The instance of a scope that holds an actor.
    fn scope(self, actor: &Actor<'_>, reach: Reach) -> u64 {
        match reach {
            Reach::Subgroup => self.subgroup(actor.workgroup, actor.subgroup),
            Reach::Workgroup => self.workgroup(actor.workgroup),
            Reach::Device => u64::MAX,
        }
    }
}

/// Where an atomic is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    /// By [`Program::instance`].
    pub instance: usize,
    pub offset: u64,
}

/// Who knows of whose accesses, among the workgroups of one thread.
pub struct Order {
    keys: Keys,
    /// The reaches that the kernel's atomics and fences have. Empty if none of them acquires.
    reaches: Vec<Reach>,
    has_acquire_fences: bool,
    /// By slot.
    workgroups: Vec<WorkgroupState>,
    /// What the release sequence that ends at each atomic's present value publishes, to each
    /// instance of a scope.
    released: FxHashMap<Address, FxHashMap<u64, Clock>>,
}

fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease)
}

fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcquireRelease)
}

impl Order {
    pub fn new(program: &Program<'_>) -> Self {
        let mut reaches = Vec::new();
        let mut has_acquires = false;
        let mut has_acquire_fences = false;
        for step in &program.steps {
            match *step {
                Step::Atomic(ref step) => {
                    let Atomic {
                        op,
                        ordering,
                        reach,
                    } = step.atomic;
                    has_acquires |= acquires(ordering)
                        || matches!(op, AtomicOp::CompareExchange(on) if acquires(on));
                    reaches.push(reach);
                }
                Step::Sync(Sync::Fence(ordering, reach)) => {
                    has_acquire_fences |= acquires(ordering);
                    reaches.push(reach);
                }
                _ => {}
            }
        }
        if !has_acquires && !has_acquire_fences {
            reaches.clear();
        }
        reaches.sort_unstable();
        reaches.dedup();
        let mut keys = Keys {
            width: program.width as u64,
            subgroups: program.subgroups() as u64,
            depth: 0,
        };
        keys.depth = clock::depth(keys.workgroup(program.workgroups()));
        Self {
            keys,
            reaches,
            has_acquire_fences,
            workgroups: Vec::new(),
            released: FxHashMap::default(),
        }
    }

    pub fn start(&mut self, actor: &Actor<'_>) {
        let invocations = if self.reaches.is_empty() {
            0
        } else {
            actor.program.invocations.len()
        };
        *grown(&mut self.workgroups, actor.slot) = WorkgroupState {
            now: 1,
            floor: 1,
            subgroups: vec![SubgroupState::default(); actor.program.subgroups()],
            invocations: vec![InvocationState::default(); invocations],
            arrived: Default::default(),
        };
    }

    /// What an actor knows now.
    #[inline]
    pub fn knowledge(&self, actor: &Actor<'_>) -> Knowledge<'_> {
        let workgroup = &self.workgroups[actor.slot];
        let lanes = workgroup
            .invocations
            .get(actor.program.members(actor.subgroup))
            .unwrap_or_default();
        let WorkgroupState { now, floor, .. } = *workgroup;
        Knowledge {
            keys: self.keys,
            now,
            floor,
            subgroup: &workgroup.subgroups[actor.subgroup],
            lanes,
        }
    }

    /// Pools what the lanes of a subgroup know.
    fn pool(&mut self, actor: &Actor<'_>, subgroup: usize) -> &mut SubgroupState {
        let workgroup = &mut self.workgroups[actor.slot];
        let pooled = &mut workgroup.subgroups[subgroup];
        let lanes = workgroup
            .invocations
            .get_mut(actor.program.members(subgroup));
        for lane in lanes.unwrap_or_default() {
            pooled.known.join(&std::mem::take(&mut lane.known));
        }
        pooled
    }

    pub fn subgroup_barrier(&mut self, actor: &Actor<'_>) {
        let now = self.workgroups[actor.slot].tick();
        self.pool(actor, actor.subgroup).floor = now;
    }

    pub fn barrier(&mut self, actor: &Actor<'_>) {
        let mut known = Clock::default();
        for subgroup in 0..actor.program.subgroups() {
            known.join(&self.pool(actor, subgroup).known);
        }
        let workgroup = &mut self.workgroups[actor.slot];
        workgroup.floor = workgroup.tick();
        for subgroup in &mut workgroup.subgroups {
            subgroup.known = known.clone();
        }
    }

    /// The first half of a split barrier. It gives the subgroup's own lanes nothing yet.
    pub fn arrive(&mut self, actor: &Actor<'_>, number: u64) {
        let keys = self.keys;
        let workgroup = &mut self.workgroups[actor.slot];
        let now = workgroup.tick();
        let arrived = &mut workgroup.arrived[number as usize % 2];
        arrived.join(&workgroup.subgroups[actor.subgroup].known);
        let lanes = workgroup
            .invocations
            .get(actor.program.members(actor.subgroup))
            .unwrap_or_default();
        for lane in lanes {
            arrived.join(&lane.known);
        }
        arrived.raise(
            keys.subgroup(actor.workgroup, actor.subgroup),
            keys.depth,
            now,
        );
    }

    /// The second half of a split barrier.
    pub fn wait(&mut self, actor: &Actor<'_>, number: u64) {
        let workgroup = &mut self.workgroups[actor.slot];
        workgroup.subgroups[actor.subgroup]
            .known
            .join(&workgroup.arrived[number as usize % 2]);
    }

    /// What a lane would publish by releasing now.
    fn view(&mut self, actor: &Actor<'_>, lane: usize) -> View {
        let workgroup = &mut self.workgroups[actor.slot];
        let now = workgroup.tick();
        let subgroup = &workgroup.subgroups[actor.subgroup];
        let mut clock = workgroup.invocations[actor.invocation(lane)].known.clone();
        clock.join(&subgroup.known);
        View {
            clock,
            workgroup_floor: workgroup.floor,
            subgroup_floor: subgroup.floor,
            now,
        }
    }

    pub fn fence(&mut self, actor: &Actor<'_>, lane: usize, ordering: Ordering, reach: Reach) {
        let Some(InvocationState { known, seen, .. }) = self.workgroups[actor.slot]
            .invocations
            .get_mut(actor.invocation(lane))
        else {
            return;
        };
        if acquires(ordering) {
            for seen in &mut seen[..=reach as usize] {
                known.join(&std::mem::take(seen));
            }
        }
        if releases(ordering) {
            let view = Some(self.view(actor, lane));
            let invocation = &mut self.workgroups[actor.slot].invocations[actor.invocation(lane)];
            invocation.fenced[..=reach as usize].fill(view);
        }
    }

    /// The reading half of an atomic.
    pub fn acquire(
        &mut self,
        actor: &Actor<'_>,
        lane: usize,
        address: Address,
        ordering: Ordering,
        reach: Reach,
    ) {
        if self.reaches.is_empty() || !acquires(ordering) && !self.has_acquire_fences {
            return;
        }
        let Some(released) = self.released.get(&address) else {
            return;
        };
        let InvocationState { known, seen, .. } =
            &mut self.workgroups[actor.slot].invocations[actor.invocation(lane)];
        for &reach in self.reaches.iter().filter(|&&shared| shared <= reach) {
            if let Some(clock) = released.get(&self.keys.scope(actor, reach)) {
                if acquires(ordering) {
                    known.join(clock);
                } else {
                    seen[reach as usize].join(clock);
                }
            }
        }
    }

    /// The writing half of an atomic. It adds to the release sequence, so a store must call
    /// [`Order::overwrite`] first.
    pub fn release(
        &mut self,
        actor: &Actor<'_>,
        lane: usize,
        address: Address,
        ordering: Ordering,
        reach: Reach,
    ) {
        if self.reaches.is_empty() {
            return;
        }
        let keys = self.keys;
        let own = releases(ordering).then(|| self.view(actor, lane));
        let fenced = &self.workgroups[actor.slot].invocations[actor.invocation(lane)].fenced;
        for &reach in self.reaches.iter().filter(|&&shared| shared <= reach) {
            let Some(view) = own.as_ref().or(fenced[reach as usize].as_ref()) else {
                continue;
            };
            let clock = self
                .released
                .entry(address)
                .or_default()
                .entry(keys.scope(actor, reach))
                .or_default();
            let workgroup = keys.workgroup(actor.workgroup);
            let subgroup = keys.subgroup(actor.workgroup, actor.subgroup);
            let invocation = keys.invocation(actor.workgroup, actor.subgroup, lane);
            clock.join(&view.clock);
            clock.raise(workgroup, keys.depth, view.workgroup_floor);
            clock.raise(subgroup, keys.depth, view.subgroup_floor);
            clock.raise(invocation, keys.depth, view.now);
        }
    }

    /// A write that reads nothing ends the release sequence.
    pub fn overwrite(&mut self, address: Address) {
        if !self.released.is_empty() {
            self.released.remove(&address);
        }
    }
}

/// What the lanes of one subgroup know.
pub struct Knowledge<'a> {
    keys: Keys,
    pub now: u32,
    floor: u32,
    subgroup: &'a SubgroupState,
    lanes: &'a [InvocationState],
}

impl Knowledge<'_> {
    /// Whether an access happens before one that this subgroup is making.
    #[inline(always)]
    pub fn orders(&self, earlier: Stamp, later: Stamp) -> bool {
        if earlier.workgroup == later.workgroup {
            if earlier.time < self.floor {
                return true;
            }
            if earlier.subgroup == later.subgroup {
                let is_same_lane = earlier.lane == later.lane && later.lane().is_some();
                if earlier.time < self.subgroup.floor || is_same_lane {
                    return true;
                }
            }
        }
        let has_clocks = !self.lanes.is_empty() || !self.subgroup.known.is_empty();
        has_clocks && self.has_learnt(earlier, later)
    }

    /// Whether clocks order the two. Any lane may make part of a matrix access, so then all must
    /// know.
    fn has_learnt(&self, earlier: Stamp, later: Stamp) -> bool {
        if let Some(lane) = later.lane() {
            return self.knows(self.lanes.get(lane), earlier);
        }
        let all_lanes_know = || self.lanes.iter().all(|own| self.knows(Some(own), earlier));
        self.knows(None, earlier) || (!self.lanes.is_empty() && all_lanes_know())
    }

    /// Whether the subgroup's clock, or that of one lane, holds a time after an access.
    fn knows(&self, own: Option<&InvocationState>, earlier: Stamp) -> bool {
        let keys = self.keys;
        let is_later = |clock: &Clock, key| clock.get(key, keys.depth) > earlier.time;
        let has = |key| {
            is_later(&self.subgroup.known, key) || own.is_some_and(|own| is_later(&own.known, key))
        };
        let workgroup = earlier.workgroup;
        let subgroup = earlier.subgroup.into();
        if has(keys.workgroup(workgroup)) || has(keys.subgroup(workgroup, subgroup)) {
            return true;
        }
        let has_lane = |lane| has(keys.invocation(workgroup, subgroup, lane));
        match earlier.lane() {
            Some(lane) => has_lane(lane),
            None => (0..keys.width as usize).all(has_lane),
        }
    }
}
