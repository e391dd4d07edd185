//! Loads, stores and atomics.

use fastrand::Rng;
use spirl_codegen::ir::Type;
use spirl_codegen::ir::intrinsic::{Atomic, AtomicOp};

use super::{Context, Subgroup};
use crate::JUNK;
use crate::bytecode::{Place, Register, span};
use crate::combine::update;
use crate::lanes::{self, Mask};
use crate::observe::{Access, Event, Shape, Verdict};

impl Subgroup<'_> {
    /// Shows an access to the observers, and returns the lanes that go on to make it.
    #[inline]
    fn announce(
        &self,
        place: &Place,
        ty: Type,
        [reads, writes]: [bool; 2],
        context: &mut Context<'_>,
    ) -> Verdict<Mask> {
        let mask = place
            .guard
            .map_or(self.active, |guard| self.active_where(guard));
        let shape = Shape::Lanes {
            mask,
            offsets: self.lanes(place.offset),
        };
        let is_allowed = context.observers.access(
            &self.actor(),
            &Access {
                place,
                reads,
                writes,
                bytes: ty.bytes(),
                shape,
            },
        )?;
        Ok(if is_allowed { mask } else { 0 })
    }

    pub(super) fn load<const N: usize>(
        &self,
        to: Register,
        ty: Type,
        place: &Place,
        context: &mut Context<'_>,
    ) -> Verdict {
        let mask = self.announce(place, ty, [true, false], context)?;
        let memory = self.memory(place, context);
        let offsets = self.lanes(place.offset);
        let parts = [self.lanes(to), self.lanes(to + span(ty) - 1)];
        if mask != self.active {
            parts
                .iter()
                .for_each(|part| lanes::fill(part, JUNK & ty.mask()));
        }
        for lane in lanes::each(mask) {
            let mut bytes = [[0; 8]; 2];
            bytes.as_flattened_mut()[..N].copy_from_slice(&memory.read::<N>(offsets[lane].get()));
            (0..N.div_ceil(8))
                .for_each(|part| parts[part][lane].set(u64::from_le_bytes(bytes[part])));
        }
        Ok(())
    }

    pub(super) fn store<const N: usize>(
        &self,
        place: &Place,
        ty: Type,
        from: Register,
        context: &mut Context<'_>,
    ) -> Verdict {
        let mask = self.announce(place, ty, [false, true], context)?;
        let memory = self.memory(place, context);
        let offsets = self.lanes(place.offset);
        let parts = [self.lanes(from), self.lanes(from + span(ty) - 1)];
        for lane in lanes::each(mask) {
            memory.write(
                offsets[lane].get(),
                &parts
                    .map(|part| part[lane].get().to_le_bytes())
                    .as_flattened()[..N],
            );
        }
        Ok(())
    }

    /// The lanes take their turns from a random one onwards.
    pub(super) fn atomic(
        &self,
        (atomic, ty, to): (Atomic, Type, Option<Register>),
        place: &Place,
        operands: [Register; 2],
        context: &mut Context<'_>,
        random: &mut Rng,
    ) -> Verdict {
        let mask = self.announce(
            place,
            ty,
            [atomic.op != AtomicOp::Store, atomic.op != AtomicOp::Load],
            context,
        )?;
        to.into_iter()
            .for_each(|to| lanes::fill(self.lanes(to), JUNK & ty.mask()));
        let late = lanes::first(random.usize(1..=self.program.width));
        let actor = self.actor();
        let bytes = ty.bytes();
        for lane in lanes::each(mask & !late).chain(lanes::each(mask & late)) {
            let memory = self.memory(place, context);
            let offset = self.lanes(place.offset)[lane].get();
            let mut old = [0; 8];
            memory.read_run(offset, &mut old[..bytes as usize]);
            let old = u64::from_le_bytes(old);
            let update = update(
                atomic.op,
                ty,
                old,
                operands.map(|operand| self.lanes(operand)[lane].get()),
            );
            update
                .into_iter()
                .for_each(|new| memory.write(offset, &new.to_le_bytes()[..bytes as usize]));
            to.into_iter().for_each(|to| self.lanes(to)[lane].set(old));
            context.observers.observe(
                &actor,
                Event::Atomic {
                    place,
                    atomic,
                    lane,
                    offset,
                    bytes,
                    old,
                    update,
                },
            )?;
        }
        Ok(())
    }
}
