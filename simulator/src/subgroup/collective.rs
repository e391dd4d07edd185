//! What the lanes of a subgroup do together: shuffles, ballots and reductions.

use spirl_codegen::ir::Type;
use spirl_codegen::ir::intrinsic::{Group, Reduction, Span};

use super::{Context, Subgroup};
use crate::JUNK;
use crate::bytecode::Register;
use crate::combine::{combine, identity};
use crate::lanes::{self, Lanes, Mask};
use crate::observe::{Event, Verdict};

impl Subgroup<'_> {
    pub(super) fn shuffle(
        &self,
        to: Register,
        from: Register,
        sources: Register,
        context: &mut Context<'_>,
    ) -> Verdict {
        let to = self.lanes(to);
        let from = self.lanes(from);
        let sources = self.lanes(sources);
        self.tell(Event::Shuffle(sources), context)?;
        lanes::map1(to, sources, |source| {
            from.get(source as usize)
                .map_or(JUNK & Type::I32.mask(), |lane| lane.get())
        });
        Ok(())
    }

    pub(super) fn group(
        &self,
        op: Group,
        ty: Type,
        to: Register,
        from: Register,
        source: Register,
        context: &mut Context<'_>,
    ) -> Verdict {
        let result = self.lanes(to);
        match op {
            Group::Reduce(op, span) => self.reduce(op, span, ty, result, self.lanes(from)),
            Group::Ballot => {
                let ballot = self.active_where(from);
                lanes::fill(result, ballot as u64);
                lanes::fill(self.lanes(to + 1), (ballot >> 64) as u64);
            }
            Group::Count(span) => {
                for lane in lanes::each(self.active) {
                    let counted = match span {
                        Span::Exclusive => lanes::first(lane + 1) >> 1,
                        Span::Inclusive => lanes::first(lane + 1),
                        Span::All | Span::Cluster(_) => Mask::MAX,
                    };
                    let bits = self.ballot_in(from, lane) & counted;
                    result[lane].set(bits.count_ones().into());
                }
            }
            Group::Lowest => {
                for lane in lanes::each(self.active) {
                    let lowest = lanes::each(self.ballot_in(from, lane)).next();
                    result[lane].set(lowest.map_or(JUNK & ty.mask(), |bit| bit as u64));
                }
            }
            Group::All => lanes::fill(result, (self.active_where(from) == self.active).into()),
            Group::Broadcast => {
                self.uniform("source lane", source, context)?;
                self.shuffle(to, from, source, context)?;
            }
        }
        Ok(())
    }

    /// The ballot that one lane holds in a pair of registers, without the bits past the width.
    fn ballot_in(&self, first: Register, lane: usize) -> Mask {
        let low = Mask::from(self.lanes(first)[lane].get());
        let high = Mask::from(self.lanes(first + 1)[lane].get());
        (low | high << 64) & lanes::first(self.program.width)
    }

    /// A reduction or a scan, over the active lanes of each cluster in order.
    fn reduce(&self, op: Reduction, span: Span, ty: Type, to: &Lanes, from: &Lanes) {
        let size = if let Span::Cluster(size) = span {
            self.program.width.min(size as usize)
        } else {
            self.program.width
        };
        for start in (0..self.program.width).step_by(size) {
            let cluster: Mask = self.active & lanes::first(size) << start;
            let mut total = None;
            for lane in lanes::each(cluster) {
                let before = total;
                let value = from[lane].get();
                total = Some(before.map_or(value, |before| combine(op, ty, before, value)));
                let scanned = if span == Span::Exclusive {
                    before
                } else {
                    total
                };
                to[lane].set(scanned.unwrap_or_else(|| identity(op, ty)));
            }
            if let (Span::All | Span::Cluster(_), Some(total)) = (span, total) {
                lanes::fill(&to[start..start + size], total);
            }
        }
    }

    /// The value that all active lanes should agree on.
    pub(super) fn uniform(
        &self,
        name: &'static str,
        register: Register,
        context: &mut Context<'_>,
    ) -> Verdict<u64> {
        let actor = self.actor();
        let operand = self.lanes(register);
        context
            .observers
            .observe(&actor, Event::Uniform { name, operand })?;
        Ok(operand[actor.first_lane()].get())
    }
}
