//! Emits the operations of [`crate::ir::intrinsic`], a file for each family.

mod atomic;
mod caching;
pub(super) mod fpga;
mod group;
mod image;
mod instruction;
mod matrix;
mod number;
mod raw;
mod short_atomic;
mod surface;
mod tensor;
mod transfer;

pub(super) use image::Images;

use super::{Emitter, writer::Id};
use crate::{
    catalog::workgroup,
    error::Result,
    ir::{
        Call, Intrinsic, Type,
        intrinsic::{Ordering, Sync},
    },
};

impl Emitter<'_> {
    /// Gives the id of the result, if the call has one. A guard is left to the caller.
    pub(super) fn intrinsic(&mut self, call: &Call, result: Option<Type>) -> Result<Option<Id>> {
        match call.intrinsic {
            Intrinsic::Atomic(atomic) => self.atomic(atomic, call, result),
            Intrinsic::Sync(Sync::Fence(ordering, reach)) => self.fence(ordering, reach),
            Intrinsic::Sync(Sync::Sequential(reach)) => self.sequential_fence(reach),
            Intrinsic::Sync(Sync::Arrive) => {
                self.half_of_a_barrier(&workgroup::ARRIVE, Ordering::Release)
            }
            Intrinsic::Sync(Sync::Wait) => {
                self.half_of_a_barrier(&workgroup::WAIT, Ordering::Acquire)
            }
            Intrinsic::Sync(Sync::Faulted) => Ok(Some(self.has_faulted())),
            Intrinsic::Group(op) => self.group(op, call, result),
            Intrinsic::Transfer(op) => self.transfer(op, call, result),
            Intrinsic::Image(op) => self.image(op, call),
            Intrinsic::Matrix(op) => self.cooperative(op, call, result),
            Intrinsic::Surface(op) => self.surface(op, call, result),
            Intrinsic::Address(address) => self.buffer_address(address),
            Intrinsic::Instruction(ref instruction) => self.instruction(instruction, call),
            Intrinsic::Number(ref number) => self.number(number, call),
            Intrinsic::Raw(ref raw) => Ok(self.raw(raw, call, result)),
            Intrinsic::Fpga(ref op) => self.fpga(op, call, result),
        }
    }
}
