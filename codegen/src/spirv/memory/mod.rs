//! Emits loads and stores.
//!
//! The IR names memory by a root and an offset in bytes. A root is reached in one of four ways:
//!
//! | Root | Where | How |
//! |---|---|---|
//! | A buffer | Vulkan and Level Zero | The offset is added to its address ([`addresses`]) |
//! | A buffer | wgpu | It is an array of words behind a descriptor ([`descriptors`]) |
//! | Workgroup memory | Level Zero | It is an array of bytes, and a pointer to one is cast ([`shared`]) |
//! | Workgroup memory | Vulkan and wgpu | It is an array of units of one size ([`shared`]) |
//!
//! Where memory is an array of one type, a value of another size is split or joined ([`raw`]).

mod addresses;
mod descriptors;
mod faults;
mod raw;
mod shared;

use rspirv::spirv::Op as Code;

pub(super) use self::descriptors::needs_addresses;
use super::Emitter;
use super::dialect::{Mutability, Pointer};
use super::writer::{Id, Pointee, ids};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Binary, Op, Param, Root, Type, Value};

/// A larger constant term may stand for a negative number.
const LARGEST_TERM: u64 = (1 << 24) - 1;

/// A value that is another plus a small constant. In an offset, a driver can make that constant
/// part of the instruction.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    rest: Value,
    term: u32,
}

impl Emitter<'_> {
    /// Emits a load. It heeds the guard only if the root is a buffer.
    pub(super) fn load(&mut self, access: &Access, ty: Type) -> Result<Id> {
        check_alignment(access, ty.bytes())?;
        match access.root {
            Root::Buffer(buffer) if self.target.uses_descriptors => {
                self.load_words(buffer, access, ty)
            }
            Root::Buffer(buffer) if let Some(guard) = access.guard => {
                Ok(self.load_or_harmless(buffer, access, guard, ty))
            }
            Root::Shared(allocation) if self.has_units() => {
                Ok(self.load_units(allocation, access.offset, ty))
            }
            _ => {
                let pointer = self.pointer(access, ty)?;
                Ok(self.read(pointer, ty))
            }
        }
    }

    /// Emits a store. A guard is left to the caller.
    pub(super) fn store(&mut self, access: &Access, value: Value) -> Result<()> {
        let ty = self.kernel.ty(value);
        let value = self.value(value);
        check_alignment(access, ty.bytes())?;
        match access.root {
            Root::Buffer(buffer) if self.target.uses_descriptors => {
                self.store_words(buffer, access, value, ty)?
            }
            Root::Shared(allocation) if self.has_units() => {
                self.store_units(allocation, access.offset, value, ty)
            }
            _ => {
                let pointer = self.pointer(access, ty)?;
                self.write(pointer, value);
            }
        }
        Ok(())
    }

    /// Points at where an access starts, whatever its guard. Where there is a [unit](Self::unit),
    /// `pointee` must be that.
    pub(super) fn pointer(
        &mut self,
        access: &Access,
        pointee: impl Into<Pointee>,
    ) -> Result<Pointer> {
        let pointee = pointee.into();
        match access.root {
            Root::Buffer(buffer) if self.target.uses_descriptors => {
                self.first_word(buffer, access, pointee)
            }
            Root::Buffer(buffer) => {
                let address = self.address(buffer, access.offset);
                Ok(self.buffer_pointer(buffer, address, pointee, access.align))
            }
            Root::Shared(allocation) if self.has_units() => {
                self.first_unit(allocation, access.offset, pointee)
            }
            Root::Shared(allocation) => Ok(self.cast_shared(allocation, access, pointee)),
        }
    }

    /// Remembers a result that is a [`Sum`].
    pub(super) fn note_sum(&mut self, result: Value, op: &Op) {
        if let Op::Binary(Binary::Add, rest, term) = *op
            && let Some(term @ ..=LARGEST_TERM) = self.kernel.constant(term)
        {
            let term = term as u32;
            self.sums.insert(result, Sum { rest, term });
        }
    }

    /// The number of whole elements in `bytes`, an `I32`. Their `size` is a power of two.
    pub(super) fn in_elements(&mut self, bytes: Value, size: u32) -> Id {
        if let Some(bytes) = self.kernel.constant(bytes) {
            return self.w.int(bytes as u32 / size);
        }
        let bytes = self.value(bytes);
        if size == 1 {
            bytes
        } else {
            self.w.op_by(Code::ShiftRightLogical, bytes, size.ilog2())
        }
    }

    fn mutability(&self, buffer: u32) -> Mutability {
        match self.kernel.params[buffer as usize] {
            Param::Buffer { writable: true, .. } => Mutability::Writable,
            _ => Mutability::ReadOnly,
        }
    }

    pub(super) fn read(&mut self, pointer: Pointer, ty: Type) -> Id {
        let ty = self.w.ty(ty);
        let mut operands = ids(&[pointer.id]);
        operands.extend(pointer.operands);
        self.w.compute(Code::Load, ty, operands)
    }

    pub(super) fn write(&mut self, pointer: Pointer, value: Id) {
        let mut operands = ids(&[pointer.id, value]);
        operands.extend(pointer.operands);
        self.w.run(Code::Store, operands);
    }
}

/// A pass that leaves an access less aligned than this would get wrong results from the driver, and
/// no error.
pub(super) fn check_alignment(access: &Access, needed: u32) -> Result<()> {
    if access.align < needed {
        let message = format!("an access aligned to {} needs {needed}", access.align);
        return Err(CompileError::internal(message));
    }
    Ok(())
}
