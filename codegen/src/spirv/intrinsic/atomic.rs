//! Emits atomics and fences.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{LoopControl, MemorySemantics, Op as Code, StorageClass};

use crate::catalog::atomic as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Atomic, AtomicOp, Ordering, Reach};
use crate::ir::{Access, Call, Root, Type};
use crate::spirv::dialect::Pointee;
use crate::spirv::memory::needs_addresses;
use crate::spirv::writer::{Id, ids};
use crate::spirv::{Emitter, kernel, vulkan};

impl Emitter<'_> {
    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let ty = result.or(call.operands.first().map(|&value| self.kernel.ty(value)));
        let (Some(access), Some(ty)) = (&call.access, ty) else {
            return Err(CompileError::internal("an atomic has no access"));
        };
        let values: Vec<_> = call
            .operands
            .iter()
            .map(|&value| self.value(value))
            .collect();
        if ty == Type::I16 && !atomic.op.is_on_floats() {
            return self.half_of_a_word(atomic, access, &values).map(Some);
        }
        let pointee = match access.root {
            _ if ty == Type::I16 => Pointee::Half,
            Root::Shared(index) if self.is_vulkan() => {
                self.usage.atomics[index as usize].unwrap_or(ty).into()
            }
            _ => ty.into(),
        };
        let held = pointee.ty(&mut self.w);
        let is_cast = pointee != ty.into();
        let pointer = self.atomic_pointer(access, pointee)?;
        let mut operands = self.atomic_operands(atomic, pointer);
        for value in values {
            operands.push(if is_cast {
                self.w.compute(Code::Bitcast, held, ids(&[value]))
            } else {
                value
            });
        }
        let old = self.encode_as(
            rows::of(atomic.op, ty),
            result.map(|_| held),
            ids(&operands),
        )?;
        Ok(old.map(|old| {
            if is_cast {
                self.w.op(Code::Bitcast, ty, &[old])
            } else {
                old
            }
        }))
    }

    /// The operands before the values.
    fn atomic_operands(
        &mut self,
        Atomic {
            op,
            ordering,
            reach,
        }: Atomic,
        pointer: Id,
    ) -> Vec<Id> {
        let mut operands = vec![pointer, self.scope(reach), self.semantics(ordering, true)];
        if let AtomicOp::CompareExchange(failure) = op {
            operands.push(self.semantics(failure, true));
        }
        operands
    }

    fn atomic_pointer(&mut self, access: &Access, pointee: Pointee) -> Result<Id> {
        match (access.root, pointee) {
            // Such an allocation holds nothing but atomics of this type.
            (Root::Shared(index), Pointee::Value(ty)) if self.is_vulkan() && ty != Type::I32 => {
                let array = *self.shared[index as usize].get_or_insert_with(|| {
                    let array = self
                        .w
                        .array_type(ty, self.kernel.shared[index as usize].bytes / ty.bytes());
                    self.w.global(StorageClass::Workgroup, array)
                });
                let element = self.count(access.offset, ty.bytes());
                Ok(vulkan::shared_pointer(&mut self.w, ty, &[array, element]).id)
            }
            _ => Ok(self.pointer(access, pointee)?.id),
        }
    }

    /// A pointer to the word that holds a 16-bit access, and the byte of the word at which that
    /// starts. The word lies inside the allocation, since those are aligned and padded.
    fn holding_word(&mut self, access: &Access) -> Result<[Id; 2]> {
        let (class, address) = match access.root {
            Root::Shared(_) if self.is_vulkan() => {
                let operands = [self.value(access.offset), self.w.int(2)];
                return Ok([
                    self.pointer(access, Type::I32)?.id,
                    self.w.op(Code::BitwiseAnd, Type::I32, &operands),
                ]);
            }
            Root::Shared(_) => (StorageClass::Workgroup, self.pointer(access, Type::I8)?.id),
            Root::Buffer(_) if self.target.uses_descriptors => {
                return Err(needs_addresses("a 16-bit atomic"));
            }
            Root::Buffer(index) => (
                StorageClass::CrossWorkgroup,
                self.address(index, access.offset),
            ),
        };
        let bits = if self.is_vulkan() {
            address
        } else {
            self.w.op(Code::ConvertPtrToU, Type::I64, &[address])
        };
        let two = self.w.constant(Type::I64, 2);
        let byte = self.w.op(Code::BitwiseAnd, Type::I64, &[bits, two]);
        let back = self.w.op(Code::SNegate, Type::I64, &[byte]);
        let pointer = if class == StorageClass::Workgroup {
            let ty = self.w.ty(Type::I8);
            let ty = self.w.pointer_type(class, ty);
            let word = self
                .w
                .compute(Code::PtrAccessChain, ty, ids(&[address, back]));
            kernel::typed(&mut self.w, class, word, Type::I32.into(), 4)
        } else {
            let word = self.dialect.advance(&mut self.w, address, back);
            self.dialect
                .buffer_pointer(&mut self.w, word, Type::I32.into(), 4, true)
        };
        Ok([pointer.id, self.w.op(Code::UConvert, Type::I32, &[byte])])
    }

    /// A load, a store or an exchange of 16 bits. A write tries again for as long as others change
    /// the word.
    fn half_of_a_word(&mut self, atomic: Atomic, access: &Access, values: &[Id]) -> Result<Id> {
        let [pointer, byte] = self.holding_word(access)?;
        let three = self.w.int(3);
        let shift = self.w.op(Code::ShiftLeftLogical, Type::I32, &[byte, three]);
        let half = |this: &mut Self, word| {
            let low = this
                .w
                .op(Code::ShiftRightLogical, Type::I32, &[word, shift]);
            this.w.op(Code::UConvert, Type::I16, &[low])
        };
        let load = |this: &mut Self, ordering| {
            let operands = this.atomic_operands(
                Atomic {
                    op: AtomicOp::Load,
                    ordering,
                    ..atomic
                },
                pointer,
            );
            this.w.op(Code::AtomicLoad, Type::I32, &operands)
        };
        if atomic.op == AtomicOp::Load {
            let word = load(self, atomic.ordering);
            return Ok(half(self, word));
        }

        let [header, body, next, merge] = [(); 4].map(|()| self.w.id());
        self.w.terminate(Code::Branch, &[header]);
        self.w.begin(header);
        self.w.run(
            Code::LoopMerge,
            vec![IdRef(merge), IdRef(next), LoopControl::NONE.into()],
        );
        self.w.terminate(Code::Branch, &[body]);
        self.w.begin(body);
        let word = load(self, Ordering::Relaxed);
        let held = half(self, word);
        let with = |this: &mut Self, value| {
            let change = this.w.op(Code::BitwiseXor, Type::I16, &[held, value]);
            let change = this.w.op(Code::UConvert, Type::I32, &[change]);
            let change = this
                .w
                .op(Code::ShiftLeftLogical, Type::I32, &[change, shift]);
            this.w.op(Code::BitwiseXor, Type::I32, &[word, change])
        };
        let (op, expected) = match (atomic.op, values.get(1)) {
            (op, Some(&expected)) => (op, with(self, expected)),
            _ => (AtomicOp::CompareExchange(Ordering::Relaxed), word),
        };
        let mut operands = self.atomic_operands(Atomic { op, ..atomic }, pointer);
        operands.extend([with(self, values[0]), expected]);
        let seen = self.w.op(Code::AtomicCompareExchange, Type::I32, &operands);
        let old = half(self, seen);
        let mut is_done = self.w.op(Code::IEqual, Type::Bool, &[seen, expected]);
        if let Some(&wanted) = values.get(1) {
            let has_failed = self.w.op(Code::INotEqual, Type::Bool, &[old, wanted]);
            is_done = self
                .w
                .op(Code::LogicalOr, Type::Bool, &[is_done, has_failed]);
        }
        self.w
            .terminate(Code::BranchConditional, &[is_done, merge, next]);
        self.w.begin(next);
        self.w.terminate(Code::Branch, &[header]);
        self.w.begin(merge);
        Ok(old)
    }

    pub(super) fn fence(&mut self, ordering: Ordering, reach: Reach) -> Result<Option<Id>> {
        let operands = [self.scope(reach), self.semantics(ordering, true)];
        self.encode(&rows::FENCE, None, ids(&operands))
    }

    /// Vulkan's memory model has no such fence. Updates of one word that all acquire and release
    /// are as strong (Lahav, Giannarakis and Vafeiadis, "Taming release-acquire consistency", POPL
    /// 2016), and the fault record is such a word.
    pub(super) fn sequential_fence(&mut self, reach: Reach) -> Result<Option<Id>> {
        if !self.is_vulkan() {
            let both = self.dialect.semantics(Ordering::AcquireRelease, true);
            let semantics = (both - MemorySemantics::ACQUIRE_RELEASE)
                | MemorySemantics::SEQUENTIALLY_CONSISTENT;
            let operands = [self.scope(reach), self.w.int(semantics.bits())];
            return self.encode(&rows::FENCE, None, ids(&operands));
        }
        self.fence(Ordering::AcquireRelease, reach)?;
        let mut operands = self.on_fault_record(AtomicOp::Or, Ordering::AcquireRelease);
        operands.push(self.w.int(0));
        self.w.op(Code::AtomicOr, Type::I32, &operands);
        self.fence(Ordering::AcquireRelease, reach)
    }

    pub(super) fn has_faulted(&mut self) -> Id {
        let operands = self.on_fault_record(AtomicOp::Load, Ordering::Relaxed);
        let operands = [
            self.w.op(Code::AtomicLoad, Type::I32, &operands),
            self.w.int(0),
        ];
        self.w.op(Code::INotEqual, Type::Bool, &operands)
    }

    fn on_fault_record(&mut self, op: AtomicOp, ordering: Ordering) -> Vec<Id> {
        let pointer = self.fault_word();
        self.atomic_operands(
            Atomic {
                op,
                ordering,
                reach: Reach::Device,
            },
            pointer,
        )
    }
}
