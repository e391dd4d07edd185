//! Buffers that a kernel is given the addresses of.

use rspirv::spirv::Op as Code;

use super::Sum;
use crate::HARMLESS_BYTES;
use crate::ir::{Access, Type, Value};
use crate::spirv::Emitter;
use crate::spirv::dialect::{Mutability, Pointer};
use crate::spirv::writer::{Id, Pointee, ids};

impl Emitter<'_> {
    /// The address that is `offset` bytes into a buffer.
    pub(in crate::spirv) fn address(&mut self, buffer: u32, offset: Value) -> Id {
        let start = self.arguments.param(buffer);
        let offset = match self.kernel.constant(offset) {
            Some(0) => return start,
            Some(bytes) => self.w.constant(Type::I64, bytes),
            None if self.kernel.ty(offset) == Type::I64 => self.value(offset),
            None => {
                let narrow = self.value(offset);
                self.w.op(Code::UConvert, Type::I64, &[narrow])
            }
        };
        self.dialect.advance(&mut self.w, start, offset)
    }

    /// Points at an address inside a buffer.
    pub(super) fn buffer_pointer(
        &mut self,
        buffer: u32,
        address: Id,
        pointee: Pointee,
        align: u32,
    ) -> Pointer {
        let mutability = self.mutability(buffer);
        self.dialect
            .buffer_pointer(&mut self.w, address, pointee, align, mutability)
    }

    /// Points at any address, and makes no promise that the memory is constant.
    pub(in crate::spirv) fn writable_pointer(
        &mut self,
        address: Id,
        pointee: Type,
        align: u32,
    ) -> Pointer {
        let w = &mut self.w;
        self.dialect
            .buffer_pointer(w, address, pointee.into(), align, Mutability::Writable)
    }

    /// A guarded load. Where the guard is false, it reads the harmless bytes of the fault record
    /// instead. Without a branch around it, the driver is free to issue the load early.
    pub(super) fn load_or_harmless(
        &mut self,
        buffer: u32,
        access: &Access,
        guard: Value,
        ty: Type,
    ) -> Id {
        let Sum { rest, term } = self.split_for_select(access, ty);
        let wanted = self.address(buffer, rest);
        let operands = ids(&[self.value(guard), wanted, self.harmless_address()]);
        let address_type = self.dialect.address_type(&mut self.w);
        let mut address = self.w.compute(Code::Select, address_type, operands);
        if term != 0 {
            let term = self.w.constant(Type::I64, term.into());
            address = self.dialect.advance(&mut self.w, address, term);
        }
        let pointer = self.buffer_pointer(buffer, address, ty.into(), access.align);
        self.read(pointer, ty)
    }

    /// A guarded load's offset, as a part to add before the choice of address and a term to add
    /// after it. Loads that differ only in that term then share one select.
    fn split_for_select(&self, access: &Access, ty: Type) -> Sum {
        // The term is added to the harmless address too, and must leave that aligned and harmless.
        // It is added in 64 bits, where a 32-bit sum might have wrapped.
        if let Some(&sum) = self.sums.get(&access.offset)
            && sum.term % access.align == 0
            && sum.term + ty.bytes() <= HARMLESS_BYTES
            && self.kernel.ty(access.offset) == Type::I64
        {
            return sum;
        }
        Sum {
            rest: access.offset,
            term: 0,
        }
    }
}
