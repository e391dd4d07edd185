//! Loads, stores and atomics.

use fastrand::Rng;
use spirl_codegen::ir::Type;
use spirl_codegen::ir::intrinsic::AtomicOp;

use super::{Context, Subgroup};
use crate::JUNK;
use crate::bytecode::{AtomicStep, Pointer, Register, span};
use crate::combine::update;
use crate::lanes::{self, Mask};
use crate::observe::{Access, AtomicAccess, Direction, Event, Shape, Verdict};

impl Subgroup<'_> {
    /// Shows an access to the observers, and returns the lanes that go on to make it.
    #[inline]
    fn announce(
        &self,
        pointer: &Pointer,
        ty: Type,
        direction: Direction,
        context: &mut Context<'_>,
    ) -> Verdict<Mask> {
        let mask = pointer
            .guard
            .map_or(self.active, |guard| self.active_where(guard));
        let shape = Shape::Lanes {
            mask,
            offsets: self.lanes(pointer.offset),
        };
        let access = Access {
            pointer,
            direction,
            bytes: ty.bytes(),
            shape,
        };
        let is_allowed = context.observers.access(&self.actor(), &access)?;
        Ok(if is_allowed { mask } else { 0 })
    }

    /// Loads `N` bytes in each lane. A value of more than 8 takes two registers.
    pub(super) fn load<const N: usize>(
        &self,
        to: Register,
        ty: Type,
        pointer: &Pointer,
        context: &mut Context<'_>,
    ) -> Verdict {
        let mask = self.announce(pointer, ty, Direction::Read, context)?;
        let memory = self.memory(pointer, context);
        let offsets = self.lanes(pointer.offset);
        let parts = [self.lanes(to), self.lanes(to + span(ty) - 1)];
        if mask != self.active {
            for part in parts {
                lanes::fill(part, JUNK & ty.mask());
            }
        }
        for lane in lanes::each(mask) {
            let mut bytes = [[0; 8]; 2];
            bytes.as_flattened_mut()[..N].copy_from_slice(&memory.read::<N>(offsets[lane].get()));
            for part in 0..N.div_ceil(8) {
                parts[part][lane].set(u64::from_le_bytes(bytes[part]));
            }
        }
        Ok(())
    }

    /// Stores `N` bytes from each lane.
    pub(super) fn store<const N: usize>(
        &self,
        pointer: &Pointer,
        ty: Type,
        from: Register,
        context: &mut Context<'_>,
    ) -> Verdict {
        let mask = self.announce(pointer, ty, Direction::Write, context)?;
        let memory = self.memory(pointer, context);
        let offsets = self.lanes(pointer.offset);
        let parts = [self.lanes(from), self.lanes(from + span(ty) - 1)];
        for lane in lanes::each(mask) {
            let bytes = parts.map(|part| part[lane].get().to_le_bytes());
            memory.write(offsets[lane].get(), &bytes.as_flattened()[..N]);
        }
        Ok(())
    }

    /// The lanes take their turns from a random one onwards.
    pub(super) fn atomic(
        &self,
        step: &AtomicStep,
        context: &mut Context<'_>,
        random: &mut Rng,
    ) -> Verdict {
        let AtomicStep {
            atomic,
            ty,
            ref pointer,
            ..
        } = *step;
        let direction = match atomic.op {
            AtomicOp::Load => Direction::Read,
            AtomicOp::Store => Direction::Write,
            _ => Direction::ReadWrite,
        };
        let mask = self.announce(pointer, ty, direction, context)?;
        let result = step.to.map(|to| self.lanes(to));
        if let Some(result) = result {
            lanes::fill(result, JUNK & ty.mask());
        }
        let late = lanes::first(random.usize(1..=self.program.width));
        let actor = self.actor();
        let bytes = ty.bytes();
        for lane in lanes::each(mask & !late).chain(lanes::each(mask & late)) {
            let memory = self.memory(pointer, context);
            let offset = self.lanes(pointer.offset)[lane].get();
            let mut old = [0; 8];
            memory.read_run(offset, &mut old[..bytes as usize]);
            let old = u64::from_le_bytes(old);
            let value = self.lanes(step.value)[lane].get();
            let expected = self.lanes(step.expected)[lane].get();
            let update = update(atomic.op, ty, old, value, expected);
            if let Some(new) = update {
                memory.write(offset, &new.to_le_bytes()[..bytes as usize]);
            }
            if let Some(result) = result {
                result[lane].set(old);
            }
            let done = AtomicAccess {
                pointer,
                atomic,
                lane,
                offset,
                bytes,
                old,
                update,
            };
            context.observers.observe(&actor, Event::Atomic(&done))?;
        }
        Ok(())
    }
}
