//! Compares one access with those that its granules remember, and words the report of a race.

use std::ops::Range;

use spirl_codegen::ir::Root;
use spirl_codegen::ir::intrinsic::Reach;

use super::order::{Knowledge, Order, Stamp};
use super::{Pair, Shadow};
use crate::bytecode::Pointer;
use crate::observe::{Actor, Direction, Verdict};
use crate::program::{Manner, Region, Site};
use crate::{Report, ReportKind};

/// Compares one access with those before it.
pub(super) struct Judge<'a> {
    actor: &'a Actor<'a>,
    pointer: &'a Pointer,
    pub region: &'a Region,
    knowledge: Knowledge<'a>,
    /// The access that is being judged. The caller sets its lane.
    pub stamp: Stamp,
    direction: Direction,
    /// Whether the region is workgroup memory.
    pub is_shared: bool,
}

impl<'a> Judge<'a> {
    #[inline(always)]
    pub fn new(
        actor: &'a Actor<'a>,
        pointer: &'a Pointer,
        order: &'a Order,
        direction: Direction,
    ) -> Self {
        let region = &actor.program.regions[pointer.region];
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
            site: pointer.site,
        };
        Self {
            actor,
            pointer,
            region,
            knowledge,
            stamp,
            direction,
            is_shared: matches!(region.root, Root::Shared(_)),
        }
    }

    #[inline(always)]
    pub fn granules(&self, bytes: Range<u64>) -> Range<usize> {
        let granule = |offset: u64| {
            (self.region.skew + offset as usize) >> self.region.granule.trailing_zeros()
        };
        granule(bytes.start)..granule(bytes.end)
    }

    /// Whether this access is ordered after an earlier one. Workgroup memory keeps the stamps of
    /// the workgroups that had the slot before, which mean nothing.
    #[inline(always)]
    fn follows(&self, earlier: Stamp) -> bool {
        !earlier.exists()
            || (self.is_shared && earlier.workgroup != self.stamp.workgroup)
            || self.knowledge.orders(earlier, self.stamp)
    }

    #[inline(always)]
    fn against(&self, earlier: Stamp, direction: Direction, granule: usize) -> Verdict {
        if self.follows(earlier) {
            Ok(())
        } else {
            self.unordered(earlier, direction, granule)
        }
    }

    #[inline(always)]
    pub fn against_plain(&self, shadow: &Shadow, granule: usize) -> Verdict {
        if let Some(&write) = shadow.writes.get(granule) {
            self.against(write, Direction::Write, granule)?;
        }
        if self.direction.writes()
            && let Some(&[one, other]) = shadow.reads.get(granule)
        {
            self.against(one, Direction::Read, granule)?;
            self.against(other, Direction::Read, granule)?;
        }
        Ok(())
    }

    pub fn against_atomics(&self, shadow: &Shadow, granule: usize) -> Verdict {
        let Some(atomics) = shadow.atomics.get(granule) else {
            return Ok(());
        };
        for write in atomics.writes {
            self.against(write, Direction::Write, granule)?;
        }
        if self.direction.writes() {
            for read in atomics.reads {
                self.against(read, Direction::Read, granule)?;
            }
        }
        Ok(())
    }

    /// Keeps this access among a pair, in place of one that it follows, or else if that takes them
    /// no closer together.
    #[inline(always)]
    pub fn remember(&self, [first, second]: &mut Pair) {
        if self.follows(*first) {
            *first = self.stamp;
        } else if first.distance(self.stamp) >= first.distance(*second) || self.follows(*second) {
            *second = self.stamp;
        }
    }

    /// Two accesses conflict, and nothing orders them. That is a race unless their manners excuse
    /// it.
    fn unordered(&self, earlier: Stamp, direction: Direction, granule: usize) -> Verdict {
        let theirs = self.site(earlier).manner;
        let ours = self.site(self.stamp).manner;
        let distance = earlier.distance(self.stamp);
        match (theirs, ours) {
            (Manner::Atomic(a), Manner::Atomic(b)) if distance <= a.reach.min(b.reach) => Ok(()),
            // Which lane has which element is unspecified, but it is the same each time.
            (Manner::Matrix(..), Manner::Matrix(..))
                if theirs == ours && distance == Reach::Subgroup =>
            {
                Ok(())
            }
            _ => Err(self.report(earlier, direction, granule)),
        }
    }

    fn site(&self, stamp: Stamp) -> Site {
        self.actor.program.sites[usize::from(stamp.site)]
    }

    #[cold]
    fn report(&self, earlier: Stamp, direction: Direction, granule: usize) -> Box<Report> {
        let theirs = self.site(earlier);
        let ours = self.site(self.stamp);
        let text = |manner, direction: Direction| {
            let how = match manner {
                Manner::Plain => "by",
                Manner::Atomic(_) => "atomically by",
                Manner::Matrix(..) => "by an unspecified lane in",
            };
            let verb = if direction.writes() {
                "written"
            } else {
                "read"
            };
            format!("{verb} {how} {{who}}")
        };
        let other = Actor {
            workgroup: earlier.workgroup,
            subgroup: earlier.subgroup.into(),
            ..*self.actor
        };
        let our_text = text(ours.manner, self.direction);
        let their_text = text(theirs.manner, direction);
        let report = self
            .actor
            .report(ReportKind::DataRace, self.stamp.lane(), &our_text)
            .label(other.label(theirs.at, earlier.lane(), &their_text));
        let is_atomic = |site: Site| matches!(site.manner, Manner::Atomic(_));
        let offset = (granule * self.region.granule as usize - self.region.skew) as u64;
        let (note, help) = match earlier.distance(self.stamp) {
            _ if is_atomic(ours) && is_atomic(theirs) => (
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
            .about(report, self.pointer.region, offset)
            .note(note)
            .help(help)
    }
}
