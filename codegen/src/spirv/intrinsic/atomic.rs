//! Emits atomics and fences.

use rspirv::spirv::{MemorySemantics, Op as Code};

use crate::catalog::atomic as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Atomic, AtomicOp, Ordering, Reach};
use crate::ir::{Access, Call, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::dialect::Ordered;
use crate::spirv::writer::{Id, Pointee, ids};

impl Emitter<'_> {
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        // A load has no operand, and a store has no result.
        let operand_type = call.operands.first().map(|&value| self.kernel.ty(value));
        let (Some(access), Some(ty)) = (&call.access, result.or(operand_type)) else {
            return Err(CompileError::internal("an atomic has no access"));
        };
        let values = self.values(&call.operands);
        if ty == Type::I16 && !atomic.op.is_on_floats() {
            return self.short_atomic(atomic, access, &values).map(Some);
        }

        // The instruction works on the type that memory holds, which may have only `ty`'s size.
        let pointee = self.atomic_pointee(access.root, ty);
        let held_type = pointee.ty(&mut self.w);
        let is_cast = pointee != ty.into();
        let pointer = self.atomic_pointer(access, pointee)?;
        let mut operands = self.atomic_operands(atomic, pointer);
        for mut value in values {
            if is_cast {
                value = self.w.compute(Code::Bitcast, held_type, ids(&[value]));
            }
            operands.push(value);
        }
        let row = rows::of(atomic.op, ty);
        match self.encode_as(row, result.and(Some(held_type)), ids(&operands))? {
            Some(old) if is_cast => Ok(Some(self.w.op(Code::Bitcast, ty, &[old]))),
            old => Ok(old),
        }
    }

    /// What a native atomic on the IR's type `ty` points at.
    fn atomic_pointee(&self, root: Root, ty: Type) -> Pointee {
        match root {
            _ if ty == Type::I16 => Pointee::Half,
            Root::Shared(index) => {
                let allocation = &self.usage.allocations[index as usize];
                allocation.atomic_type.unwrap_or(ty).into()
            }
            Root::Buffer(_) => ty.into(),
        }
    }

    fn atomic_pointer(&mut self, access: &Access, pointee: Pointee) -> Result<Id> {
        match (access.root, pointee) {
            // Such an allocation holds nothing but atomics of this type.
            (Root::Shared(allocation), Pointee::Value(ty))
                if self.has_units() && ty != Type::I32 =>
            {
                let array = self.shared_array(allocation, ty);
                let index = self.in_elements(access.offset, ty.bytes());
                Ok(self.shared_part(ty, &[array, index]).id)
            }
            _ => Ok(self.pointer(access, pointee)?.id),
        }
    }

    /// The operands before the values.
    pub(super) fn atomic_operands(&mut self, atomic: Atomic, pointer: Id) -> Vec<Id> {
        let scope = self.scope(atomic.reach);
        let semantics = self.semantics(atomic.ordering, Ordered::All);
        let mut operands = vec![pointer, scope, semantics];
        if let AtomicOp::CompareExchange(failure) = atomic.op {
            operands.push(self.semantics(failure, Ordered::All));
        }
        operands
    }

    pub(super) fn fence(&mut self, ordering: Ordering, reach: Reach) -> Result<Option<Id>> {
        let operands = [self.scope(reach), self.semantics(ordering, Ordered::All)];
        self.encode(&rows::FENCE, None, ids(&operands))
    }

    /// Emits a sequentially consistent fence.
    ///
    /// Vulkan's memory model has no such fence. Updates of one word that all acquire and release
    /// are as strong (Lahav, Giannarakis and Vafeiadis, "Taming release-acquire consistency", POPL
    /// 2016), and the fault record is such a word.
    pub(super) fn sequential_fence(&mut self, reach: Reach) -> Result<Option<Id>> {
        if !self.is_vulkan() {
            let mut semantics = self
                .dialect
                .semantics(Ordering::AcquireRelease, Ordered::All);
            semantics.remove(MemorySemantics::ACQUIRE_RELEASE);
            semantics.insert(MemorySemantics::SEQUENTIALLY_CONSISTENT);
            let operands = [self.scope(reach), self.w.int(semantics.bits())];
            return self.encode(&rows::FENCE, None, ids(&operands));
        }
        self.fence(Ordering::AcquireRelease, reach)?;
        let mut operands = self.on_fault_record(AtomicOp::Or, Ordering::AcquireRelease);
        operands.push(self.w.int(0));
        self.w.op(Code::AtomicOr, Type::I32, &operands);
        self.fence(Ordering::AcquireRelease, reach)
    }

    /// Whether a fault is on record.
    pub(super) fn has_faulted(&mut self) -> Id {
        let operands = self.on_fault_record(AtomicOp::Load, Ordering::Relaxed);
        let code = self.w.op(Code::AtomicLoad, Type::I32, &operands);
        let no_fault = self.w.int(0);
        self.w.op(Code::INotEqual, Type::Bool, &[code, no_fault])
    }

    /// The first operands of an atomic on the first word of the fault record.
    fn on_fault_record(&mut self, op: AtomicOp, ordering: Ordering) -> Vec<Id> {
        let pointer = self.fault_word();
        let atomic = Atomic {
            op,
            ordering,
            reach: Reach::Device,
        };
        self.atomic_operands(atomic, pointer)
    }
}
