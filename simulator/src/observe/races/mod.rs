//! Data races. Each granule of memory remembers its last write and two of its reads, and [`order`]
//! says whether those happen before the next access.
//!
//! The two reads are the farthest apart. Where only whole barriers order them, any write that races
//! with some read races with one of those. With atomics or split barriers a race with a third
//! reader can be missed, but none is made up.

mod clock;
mod order;

use std::ops::Range;

use order::{Knowledge, Order, Stamp};
use spirl_codegen::ir::intrinsic::{Atomic, AtomicOp, Reach};
use spirl_codegen::ir::{Location, Root};

use super::{Access, Actor, Event, Meeting, Observer, Verdict};
use crate::bytecode::Place;
use crate::pages::Pages;
use crate::program::{Manner, Program, Region};
use crate::{Report, ReportKind, lanes};

type Plane<T> = Pages<T, 128>;

/// The accesses to each granule of one region.
struct Shadow {
    writes: Plane<Stamp>,
    reads: Plane<[Stamp; 2]>,
    /// The reads, and the writes.
    atomics: Plane<[[Stamp; 2]; 2]>,
}

pub struct Races {
    order: Order,
    /// By [`Program::instance`].
    shadows: Vec<Shadow>,
    buffers: usize,
}

/// What the workgroups of one thread did to the buffers.
pub struct Footprints(Vec<Shadow>);

impl Footprints {
    /// Whether these workgroups wrote anything that those of another thread touched.
    pub fn clobber(&self, other: &Self) -> bool {
        fn meet<T: Copy + Default>(
            ours: &Plane<Stamp>,
            theirs: &Plane<T>,
            stamp: impl Fn(&T) -> Stamp,
        ) -> bool {
            let pages = ours
                .iter()
                .filter_map(|(number, page)| Some((page, theirs.page(number)?)));
            pages
                .flat_map(|(ours, theirs)| ours.iter().zip(theirs))
                .any(|(a, b)| a.time != 0 && stamp(b).time != 0)
        }
        self.0.iter().zip(&other.0).any(|(ours, theirs)| {
            meet(&ours.writes, &theirs.writes, |&write| write)
                || meet(&ours.writes, &theirs.reads, |reads| reads[0])
        })
    }
}

impl Observer for Races {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        match *event {
            Event::Start => self.start(actor),
            Event::Access(access) if actor.program.regions[access.place.region].is_writable => {
                return self.access(actor, access);
            }
            Event::Atomic {
                place,
                atomic,
                lane,
                offset,
                bytes,
                update,
                ..
            } => {
                return self.atomic(
                    actor,
                    place,
                    atomic,
                    lane,
                    offset..offset + u64::from(bytes),
                    update.is_some(),
                );
            }
            Event::Fence(ordering, reach) => {
                lanes::each(actor.active)
                    .for_each(|lane| self.order.fence(actor, lane, ordering, reach));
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
        if self.shadows.len() == actor.program.instance(self.buffers, actor.slot) {
            self.shadows.extend(
                actor.program.regions[self.buffers..]
                    .iter()
                    .map(Shadow::new),
            );
        }
    }

    fn access(&mut self, actor: &Actor<'_>, access: &Access<'_>) -> Verdict {
        if matches!(
            actor.program.sites[usize::from(access.place.site)].manner,
            Manner::Atomic(_)
        ) {
            return Ok(());
        }
        let mut judge = Judge::new(actor, access.place, &self.order, access.writes);
        let instance = actor.program.instance(access.place.region, actor.slot);
        let shadow = &mut self.shadows[instance];
        let has_atomics = judge.region.atomics.is_some();
        access.runs(|lane, offset| {
            judge.stamp.lane = lane.map_or(Stamp::ANY_LANE, |lane| lane as u8);
            for granule in judge.granules(offset..offset + u64::from(access.bytes)) {
                judge.against_plain(shadow, granule)?;
                if has_atomics {
                    judge.against_atomics(shadow, granule)?;
                }
                if access.writes {
                    *shadow.writes.entry(granule) = judge.stamp;
                } else {
                    judge.remember(shadow.reads.entry(granule));
                }
            }
            Ok(())
        })?;
        if has_atomics && access.writes {
            let step = judge.region.granule as usize;
            access.runs(|_, offset| {
                (offset..offset + u64::from(access.bytes))
                    .step_by(step)
                    .for_each(|at| self.order.overwrite((instance, at)));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        actor: &Actor<'_>,
        place: &Place,
        atomic: Atomic,
        lane: usize,
        bytes: Range<u64>,
        writes: bool,
    ) -> Verdict {
        let address = (
            actor.program.instance(place.region, actor.slot),
            bytes.start,
        );
        match atomic.op {
            AtomicOp::Store => self.order.overwrite(address),
            AtomicOp::CompareExchange(failure) if !writes => {
                self.order
                    .acquire(actor, lane, address, failure, atomic.reach)
            }
            _ => self
                .order
                .acquire(actor, lane, address, atomic.ordering, atomic.reach),
        }
        let mut judge = Judge::new(actor, place, &self.order, writes);
        let shadow = &mut self.shadows[address.0];
        judge.stamp.lane = lane as u8;
        let widest = if judge.is_shared {
            Reach::Workgroup
        } else {
            Reach::Device
        };
        for granule in judge.granules(bytes).filter(|_| judge.region.is_writable) {
            judge.against_plain(shadow, granule)?;
            if judge.region.atomics < Some(widest) {
                judge.against_atomics(shadow, granule)?;
            }
            judge.remember(&mut shadow.atomics.entry(granule)[usize::from(writes)]);
        }
        if writes {
            self.order
                .release(actor, lane, address, atomic.ordering, atomic.reach);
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

/// Compares one access with those before it.
struct Judge<'a> {
    actor: &'a Actor<'a>,
    place: &'a Place,
    region: &'a Region,
    knowledge: Knowledge<'a>,
    stamp: Stamp,
    writes: bool,
    is_shared: bool,
}

impl<'a> Judge<'a> {
    #[inline(always)]
    fn new(actor: &'a Actor<'a>, place: &'a Place, order: &'a Order, writes: bool) -> Self {
        let region = &actor.program.regions[place.region];
        let knowledge = order.knowledge(actor);
        let Actor {
            workgroup,
            subgroup,
            ..
        } = *actor;
        let stamp = Stamp {
            workgroup,
            time: knowledge.now,
            subgroup: subgroup as u8,
            lane: 0,
            site: place.site,
        };
        Self {
            actor,
            place,
            region,
            knowledge,
            stamp,
            writes,
            is_shared: matches!(region.root, Root::Shared(_)),
        }
    }

    #[inline(always)]
    fn granules(&self, bytes: Range<u64>) -> Range<usize> {
        let granule = |offset: u64| {
            (self.region.skew + offset as usize) >> self.region.granule.trailing_zeros()
        };
        granule(bytes.start)..granule(bytes.end)
    }

    /// Workgroup memory keeps the stamps of the workgroups that had the slot before, which mean
    /// nothing.
    #[inline(always)]
    fn follows(&self, earlier: Stamp) -> bool {
        earlier.time == 0
            || self.is_shared && earlier.workgroup != self.stamp.workgroup
            || self.knowledge.orders(earlier, self.stamp)
    }

    #[inline(always)]
    fn against(&self, earlier: Stamp, wrote: bool, granule: usize) -> Verdict {
        if self.follows(earlier) {
            Ok(())
        } else {
            self.unordered(earlier, wrote, granule)
        }
    }

    #[inline(always)]
    fn against_plain(&self, shadow: &Shadow, granule: usize) -> Verdict {
        if let Some(&write) = shadow.writes.get(granule) {
            self.against(write, true, granule)?;
        }
        if self.writes
            && let Some(&[one, other]) = shadow.reads.get(granule)
        {
            self.against(one, false, granule)?;
            self.against(other, false, granule)?;
        }
        Ok(())
    }

    fn against_atomics(&self, shadow: &Shadow, granule: usize) -> Verdict {
        let Some([reads, writes]) = shadow.atomics.get(granule) else {
            return Ok(());
        };
        writes
            .iter()
            .try_for_each(|&write| self.against(write, true, granule))?;
        reads
            .iter()
            .filter(|_| self.writes)
            .try_for_each(|&read| self.against(read, false, granule))
    }

    /// Keeps this access among a pair, in place of one that it follows, or else if that takes them
    /// no closer together.
    #[inline(always)]
    fn remember(&self, [first, second]: &mut [Stamp; 2]) {
        if self.follows(*first) {
            *first = self.stamp;
        } else if first.distance(self.stamp) >= first.distance(*second) || self.follows(*second) {
            *second = self.stamp;
        }
    }

    /// Two accesses conflict, and nothing orders them. That is a race unless their manners excuse
    /// it.
    fn unordered(&self, earlier: Stamp, wrote: bool, granule: usize) -> Verdict {
        let [theirs, ours] = [earlier, self.stamp]
            .map(|stamp| self.actor.program.sites[usize::from(stamp.site)].manner);
        let distance = earlier.distance(self.stamp);
        match (theirs, ours) {
            (Manner::Atomic(a), Manner::Atomic(b)) if distance <= a.reach.min(b.reach) => Ok(()),
            // Which lane has which element is unspecified, but it is the same each time.
            (Manner::Tile(..), Manner::Tile(..))
                if theirs == ours && distance == Reach::Subgroup =>
            {
                Ok(())
            }
            _ => Err(self.report(earlier, wrote, granule, [theirs, ours])),
        }
    }

    #[cold]
    fn report(
        &self,
        earlier: Stamp,
        wrote: bool,
        granule: usize,
        manners: [Manner; 2],
    ) -> Box<Report> {
        let text = |manner, writes| {
            let how = match manner {
                Manner::Plain => "by",
                Manner::Atomic(_) => "atomically by",
                Manner::Tile(..) => "by an unspecified lane in",
            };
            format!("{} {how} {{who}}", if writes { "written" } else { "read" })
        };
        let other = Actor {
            workgroup: earlier.workgroup,
            subgroup: earlier.subgroup.into(),
            ..*self.actor
        };
        let at = self.actor.program.sites[usize::from(earlier.site)].at;
        let report = (self.actor.report(
            ReportKind::DataRace,
            self.stamp.lane(),
            &text(manners[1], self.writes),
        ))
        .label(other.label(at, earlier.lane(), &text(manners[0], wrote)));
        let offset = (granule * self.region.granule as usize - self.region.skew) as u64;
        let (note, help) = match earlier.distance(self.stamp) {
            _ if matches!(manners, [Manner::Atomic(_), Manner::Atomic(_)]) => (
                "the scope of one atomic does not take in the other's invocation",
                "give both a wider scope",
            ),
            Reach::Subgroup => (
                "both are in one subgroup, whose lanes need not run in step",
                "put a `subgroup::barrier()` or a `barrier()` between the two, or keep them to \
                 different elements",
            ),
            Reach::Workgroup => (
                "they are in different subgroups, and nothing orders them",
                "put a `barrier()` between the two, or keep them to different elements",
            ),
            Reach::Device => (
                "they are in different workgroups, which no barrier orders",
                "use atomics, publish the data by a release that the other acquires, or launch \
                 twice",
            ),
        };
        self.actor
            .about(report, self.place.region, offset)
            .note(note)
            .help(help)
    }
}
