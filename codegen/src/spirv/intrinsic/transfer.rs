//! Emits the ways of moving data that Level Zero adds: shuffles, block accesses, asynchronous
//! copies and prefetches.

use rspirv::spirv::{Op as Code, StorageClass};

use crate::catalog::{subgroup, workgroup};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Reach, Transfer};
use crate::ir::{Access, Builtin, Call, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::dialect::Pointer;
use crate::spirv::writer::{Id, ids};

impl Emitter<'_> {
    pub(super) fn transfer(
        &mut self,
        op: Transfer,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let values = self.values(&call.operands);
        match (op, &call.access) {
            (Transfer::Shuffle, _) => self.encode(&subgroup::SHUFFLE_INTEL, result, ids(&values)),
            (Transfer::ShuffleXor, _) => self.encode(&subgroup::SHUFFLE_XOR, result, ids(&values)),
            (Transfer::ShuffleUp, _) => self.encode(&subgroup::SHUFFLE_UP, result, ids(&values)),
            (Transfer::ShuffleDown, _) => {
                self.encode(&subgroup::SHUFFLE_DOWN, result, ids(&values))
            }
            (Transfer::BlockLoad, Some(access)) => {
                let ty = result.expect("a load has a result");
                self.block_load(access, ty)
            }
            (Transfer::BlockStore, Some(access)) => {
                self.block_store(access, values[0], self.kernel.ty(call.operands[0]))
            }
            (Transfer::Stage(_) | Transfer::Copy { .. }, Some(access))
                if access.align < op.wanted_alignment() =>
            {
                Err(CompileError::unsupported(
                    "a slice of this copy is not known to be aligned for its elements; cast it \
                     before taking a part of it",
                ))
            }
            // The IR has no pointers, but the only use of this result is as a copy's first operand.
            (Transfer::Stage(element), Some(access)) => Ok(Some(self.pointer(access, element)?.id)),
            (Transfer::Copy { element, to_buffer }, Some(access)) => {
                let staged = values[0];
                let buffer = self.pointer(access, element)?.id;
                let copy = AsyncCopy {
                    to: if to_buffer { buffer } else { staged },
                    from: if to_buffer { staged } else { buffer },
                    count: values[1],
                    stride: values[2],
                };
                self.start_copy(copy).map(Some)
            }
            (Transfer::Await, _) => self.await_copy(values[0]),
            (Transfer::Prefetch, Some(access)) => {
                let operands = [self.pointer(access, Type::I8)?.id, values[0]];
                self.encode(&workgroup::PREFETCH, None, ids(&operands))
            }
            (Transfer::Load(how), Some(access)) => {
                let ty = result.expect("a load has a result");
                self.load_cached(access, ty, how).map(Some)
            }
            (Transfer::Store(how), Some(access)) => {
                self.store_cached(access, call.operands[0], how)?;
                Ok(None)
            }
            (_, None) => Err(CompileError::internal(format!("{op:?} has no access"))),
        }
    }

    /// Gives the copy's event.
    fn start_copy(&mut self, copy: AsyncCopy) -> Result<Id> {
        let event_type = self.w.plain_type(Code::TypeEvent);
        let no_event = self.w.null(event_type);
        let scope = self.scope(Reach::Workgroup);
        let operands = [scope, copy.to, copy.from, copy.count, copy.stride, no_event];
        self.encode_value(&workgroup::COPY, event_type, ids(&operands))
    }

    /// The instruction waits for a list of events, which it takes by a generic pointer.
    fn await_copy(&mut self, event: Id) -> Result<Option<Id>> {
        let w = &mut self.w;
        let event_type = w.plain_type(Code::TypeEvent);
        let list = w.local(event_type, None);
        let generic = w.pointer_type(StorageClass::Generic, event_type);
        w.run(Code::Store, ids(&[list, event]));
        let list = w.compute(Code::PtrCastToGeneric, generic, ids(&[list]));
        let scope = self.scope(Reach::Workgroup);
        let len = self.w.int(1);
        self.encode(&workgroup::AWAIT, None, ids(&[scope, len, list]))
    }

    fn block_load(&mut self, access: &Access, ty: Type) -> Result<Option<Id>> {
        if suits_block(Transfer::BlockLoad, access, ty) {
            let pointer = self.pointer(access, ty)?.id;
            return self.encode(&subgroup::BLOCK_LOAD, Some(ty), ids(&[pointer]));
        }
        let pointer = self.lanes_element(access, ty)?;
        Ok(Some(self.read(pointer, ty)))
    }

    fn block_store(&mut self, access: &Access, value: Id, ty: Type) -> Result<Option<Id>> {
        if suits_block(Transfer::BlockStore, access, ty) {
            let pointer = self.pointer(access, ty)?.id;
            return self.encode(&subgroup::BLOCK_STORE, None, ids(&[pointer, value]));
        }
        let pointer = self.lanes_element(access, ty)?;
        self.write(pointer, value);
        Ok(None)
    }

    /// Points at this lane's own element of a block.
    fn lanes_element(&mut self, access: &Access, ty: Type) -> Result<Pointer> {
        let Root::Buffer(buffer) = access.root else {
            return Err(CompileError::internal("a block is not in a buffer"));
        };
        let start = self.address(buffer, access.offset);
        let lane = self.builtin(Builtin::Lane);
        let offset = self.w.op_by(Code::IMul, lane, ty.bytes());
        let offset = self.w.op(Code::UConvert, Type::I64, &[offset]);
        let address = self.dialect.advance(&mut self.w, start, offset);
        Ok(self.writable_pointer(address, ty, access.align.min(ty.bytes())))
    }
}

/// The operands of a copy between a buffer and workgroup memory.
struct AsyncCopy {
    to: Id,
    from: Id,
    count: Id,
    /// Elements from one to the next in the buffer.
    stride: Id,
}

/// Whether an address is known to suit the instruction for a block. If not, each lane goes alone.
fn suits_block(op: Transfer, access: &Access, ty: Type) -> bool {
    access.align >= ty.bytes().max(op.wanted_alignment())
}
