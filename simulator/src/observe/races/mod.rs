//! Data races. Each granule of memory remembers its last write and two of its reads, and [`order`]
//! says whether those happen before the next access. A *granule* is the largest unit that no access
//! to its region divides.
//!
//! The two reads are the farthest apart. Where only whole barriers order them, any write that races
//! with some read races with one of those. With atomics or split barriers a race with a third
//! reader can be missed, but none is made up.

mod clock;
mod judge;
mod order;

use judge::Judge;
use order::{Address, Order, Stamp};
use spirl_codegen::ir::Location;
use spirl_codegen::ir::intrinsic::{AtomicOp, Reach};

use super::{Access, Actor, AtomicAccess, Direction, Event, Meeting, Observer, Verdict};
use crate::lanes;
use crate::pages::Pages;
use crate::program::{Manner, Program, Region};

/// One entry for each granule of a region.
type Plane<T> = Pages<T, 128>;

/// Two accesses of one kind, as far apart as any that have been seen.
type Pair = [Stamp; 2];

/// The atomic accesses to one granule.
#[derive(Clone, Copy, Default)]
struct Atomics {
    reads: Pair,
    writes: Pair,
}

/// The accesses to each granule of one region.
struct Shadow {
    writes: Plane<Stamp>,
    reads: Plane<Pair>,
    atomics: Plane<Atomics>,
}

pub struct Races {
    order: Order,
    /// By [`Program::instance`].
    shadows: Vec<Shadow>,
    /// How many of the shadows are of buffers, which come first.
    buffers: usize,
}

/// What the workgroups of one thread did to the buffers.
pub struct Footprints(Vec<Shadow>);

impl Footprints {
    /// Whether these workgroups wrote anything that those of another thread touched.
    pub fn clobber(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(ours, theirs)| {
            overlap(&ours.writes, &theirs.writes, |&write| write)
                || overlap(&ours.writes, &theirs.reads, |reads| reads[0])
        })
    }
}

/// Whether some granule has an access in both planes.
fn overlap<T: Copy + Default>(
    ours: &Plane<Stamp>,
    theirs: &Plane<T>,
    stamp: impl Fn(&T) -> Stamp,
) -> bool {
    ours.iter().any(|(number, our_page)| {
        let Some(their_page) = theirs.page(number) else {
            return false;
        };
        let mut granules = our_page.iter().zip(their_page);
        granules.any(|(ours, theirs)| ours.exists() && stamp(theirs).exists())
    })
}

impl Observer for Races {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match *event {
            Event::Start => self.start(actor),
            Event::Access(access) if actor.program.regions[access.pointer.region].is_writable => {
                return self.access(actor, access);
            }
            Event::Atomic(access) => return self.atomic(actor, access),
            Event::Fence(ordering, reach) => {
                for lane in lanes::each(actor.active) {
                    self.order.fence(actor, lane, ordering, reach);
                }
            }
            Event::SubgroupBarrier => self.order.subgroup_barrier(actor),
            Event::Meet {
                meeting: Meeting::Arrive(number),
                ..
            } => self.order.arrive(actor, number),
            Event::Resume(number) => self.order.wait(actor, number),
            // The compiler's votes come and go with its checks, so a kernel cannot count on them.
            Event::Pass if actor.program.locations[actor.step] != Location::NONE => {
                self.order.barrier(actor)
            }
            _ => {}
        }
        Ok(())
    }
}

impl Races {
    pub fn new(program: &Program<'_>) -> Self {
        let buffers = program.arguments.len();
        Self {
            order: Order::new(program),
            shadows: program.regions[..buffers].iter().map(Shadow::new).collect(),
            buffers,
        }
    }

    pub fn into_footprints(mut self) -> Footprints {
        self.shadows.truncate(self.buffers);
        Footprints(self.shadows)
    }

    fn start(&mut self, actor: &Actor<'_>) {
        self.order.start(actor);
        let is_new_slot = self.shadows.len() == actor.program.instance(self.buffers, actor.slot);
        if is_new_slot {
            let shared = &actor.program.regions[self.buffers..];
            self.shadows.extend(shared.iter().map(Shadow::new));
        }
    }

    fn access(&mut self, actor: &Actor<'_>, access: &Access<'_>) -> Verdict {
        // An atomic is judged lane by lane, as each has its turn.
        let site = &actor.program.sites[usize::from(access.pointer.site)];
        if matches!(site.manner, Manner::Atomic(_)) {
            return Ok(());
        }
        let writes = access.direction.writes();
        let mut judge = Judge::new(actor, access.pointer, &self.order, access.direction);
        let instance = actor.program.instance(access.pointer.region, actor.slot);
        let shadow = &mut self.shadows[instance];
        let has_atomics = judge.region.atomics.is_some();
        access.runs(|lane, offset| {
            judge.stamp.lane = lane.map_or(Stamp::ANY_LANE, |lane| lane as u8);
            for granule in judge.granules(offset..offset + u64::from(access.bytes)) {
                judge.against_plain(shadow, granule)?;
                if has_atomics {
                    judge.against_atomics(shadow, granule)?;
                }
                if writes {
                    *shadow.writes.entry(granule) = judge.stamp;
                } else {
                    judge.remember(shadow.reads.entry(granule));
                }
            }
            Ok(())
        })?;
        if has_atomics && writes {
            let step = judge.region.granule as usize;
            access.runs(|_, offset| {
                for offset in (offset..offset + u64::from(access.bytes)).step_by(step) {
                    self.order.overwrite(Address { instance, offset });
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn atomic(&mut self, actor: &Actor<'_>, access: &AtomicAccess<'_>) -> Verdict {
        let AtomicAccess {
            pointer,
            atomic,
            lane,
            offset,
            ..
        } = *access;
        let reach = atomic.reach;
        let writes = access.update.is_some();
        let instance = actor.program.instance(pointer.region, actor.slot);
        let address = Address { instance, offset };
        match atomic.op {
            AtomicOp::Store => self.order.overwrite(address),
            AtomicOp::CompareExchange(failure) if !writes => {
                self.order.acquire(actor, lane, address, failure, reach)
            }
            _ => self
                .order
                .acquire(actor, lane, address, atomic.ordering, reach),
        }

        let direction = if writes {
            Direction::Write
        } else {
            Direction::Read
        };
        let mut judge = Judge::new(actor, pointer, &self.order, direction);
        judge.stamp.lane = lane as u8;
        if judge.region.is_writable {
            let shadow = &mut self.shadows[instance];
            // Atomics can race with each other only if one reaches less far than the memory does.
            let widest = if judge.is_shared {
                Reach::Workgroup
            } else {
                Reach::Device
            };
            let atomics_can_race = judge.region.atomics < Some(widest);
            for granule in judge.granules(offset..offset + u64::from(access.bytes)) {
                judge.against_plain(shadow, granule)?;
                if atomics_can_race {
                    judge.against_atomics(shadow, granule)?;
                }
                let atomics = shadow.atomics.entry(granule);
                judge.remember(if writes {
                    &mut atomics.writes
                } else {
                    &mut atomics.reads
                });
            }
        }
        if writes {
            self.order
                .release(actor, lane, address, atomic.ordering, reach);
        }
        Ok(())
    }
}

impl Shadow {
    fn new(region: &Region) -> Self {
        let len = if region.is_writable {
            (region.skew + region.len).div_ceil(region.granule as usize)
        } else {
            0
        };
        let atomics = Pages::new(if region.atomics.is_some() { len } else { 0 });
        Self {
            writes: Pages::new(len),
            reads: Pages::new(len),
            atomics,
        }
    }
}
