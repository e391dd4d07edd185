//! Emits the operations of subgroups, split barriers, and the Kernel dialect's ways of moving data.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{GroupOperation, Op as Code, StorageClass};

use crate::catalog::{subgroup, workgroup};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Group, Ordering, Reach, Span, Transfer};
use crate::ir::{Access, Builtin, Call, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::writer::{Id, ids};

impl Emitter<'_> {
    pub(super) fn group(
        &mut self,
        op: Group,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let (row, span) = match op {
            Group::Reduce(op, span) => (
                subgroup::of(op, self.kernel.ty(call.operands[0])),
                Some(span),
            ),
            Group::Count(span) => (&subgroup::COUNT, Some(span)),
            Group::Lowest => (&subgroup::FIRST, None),
            Group::Ballot => (&subgroup::BALLOT, None),
            Group::All => (&subgroup::ALL, None),
            Group::Broadcast => (&subgroup::BROADCAST, None),
        };
        let mut operands = vec![IdRef(self.scope(Reach::Subgroup))];
        operands.extend(span.map(|span| {
            match span {
                Span::All => GroupOperation::Reduce,
                Span::Inclusive => GroupOperation::InclusiveScan,
                Span::Exclusive => GroupOperation::ExclusiveScan,
                Span::Cluster(_) => GroupOperation::ClusteredReduce,
            }
            .into()
        }));
        operands.extend(self.operands(&call.operands));
        if let Some(Span::Cluster(size)) = span {
            let clusters = subgroup::CLUSTERS.encoding(self.target.dialect);
            clusters
                .iter()
                .flat_map(|encoding| encoding.needs)
                .for_each(|&need| self.w.need(need));
            operands.push(IdRef(self.w.int(size)));
        }
        self.encode(row, result, operands)
    }

    pub(super) fn half_of_a_barrier(&mut self, is_wait: bool) -> Result<Option<Id>> {
        let (row, ordering) = if is_wait {
            (&workgroup::WAIT, Ordering::Acquire)
        } else {
            (&workgroup::ARRIVE, Ordering::Release)
        };
        let operands = [
            self.scope(Reach::Workgroup),
            self.scope(Reach::Workgroup),
            self.semantics(ordering, true),
        ];
        self.encode(row, None, ids(&operands))
    }

    pub(super) fn transfer(
        &mut self,
        op: Transfer,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let values: Vec<_> = call
            .operands
            .iter()
            .map(|&value| self.value(value))
            .collect();
        match (op, &call.access) {
            (Transfer::Shuffle, _) => self.encode(&subgroup::SHUFFLE_INTEL, result, ids(&values)),
            (Transfer::ShuffleXor, _) => self.encode(&subgroup::SHUFFLE_XOR, result, ids(&values)),
            (Transfer::ShuffleUp, _) => self.encode(&subgroup::SHUFFLE_UP, result, ids(&values)),
            (Transfer::ShuffleDown, _) => {
                self.encode(&subgroup::SHUFFLE_DOWN, result, ids(&values))
            }
            (Transfer::BlockLoad | Transfer::BlockStore, Some(access)) => {
                let ty = result.unwrap_or_else(|| self.kernel.ty(call.operands[0]));
                self.block_access(op, access, ty, values.first().copied())
            }
            (Transfer::Stage(_) | Transfer::Copy { .. }, Some(access))
                if access.align < op.wanted_alignment() =>
            {
                Err(CompileError::unsupported(
                    "a slice of this copy is not known to be aligned for its elements; cast it \
                     before taking a part of it",
                ))
            }
            (Transfer::Stage(element), Some(access)) => Ok(Some(self.pointer(access, element)?.id)),
            (Transfer::Copy { element, to_buffer }, Some(access)) => {
                let near = values[0];
                let far = self.pointer(access, element)?.id;
                let [to, from] = if to_buffer { [far, near] } else { [near, far] };
                let event = self.w.intern(Code::TypeEvent, None, Vec::new());
                let none = self.w.intern(Code::ConstantNull, Some(event), Vec::new());
                let operands = [
                    self.scope(Reach::Workgroup),
                    to,
                    from,
                    values[1],
                    values[2],
                    none,
                ];
                self.encode_as(&workgroup::COPY, Some(event), ids(&operands))
            }
            (Transfer::Await, _) => {
                let event = self.w.intern(Code::TypeEvent, None, Vec::new());
                let list = self.w.local(event, None);
                let generic = self.w.pointer_type(StorageClass::Generic, event);
                self.w.run(Code::Store, ids(&[list, values[0]]));
                let list = self
                    .w
                    .compute(Code::PtrCastToGeneric, generic, ids(&[list]));
                let operands = [self.scope(Reach::Workgroup), self.w.int(1), list];
                self.encode(&workgroup::AWAIT, None, ids(&operands))
            }
            (Transfer::Prefetch, Some(access)) => {
                let operands = [self.pointer(access, Type::I8)?.id, values[0]];
                self.encode(&workgroup::PREFETCH, None, ids(&operands))
            }
            (_, None) => Err(CompileError::internal(format_args!("{op:?} has no access"))),
        }
    }

    /// Where the address is not known to suit the instruction, each lane goes alone.
    fn block_access(
        &mut self,
        op: Transfer,
        access: &Access,
        ty: Type,
        stored: Option<Id>,
    ) -> Result<Option<Id>> {
        let row = if stored.is_some() {
            &subgroup::BLOCK_STORE
        } else {
            &subgroup::BLOCK_LOAD
        };
        let result = stored.is_none().then_some(ty);
        if access.align >= ty.bytes().max(op.wanted_alignment()) {
            let operands: Vec<_> = [self.pointer(access, ty)?.id]
                .into_iter()
                .chain(stored)
                .collect();
            return self.encode(row, result, ids(&operands));
        }
        let Root::Buffer(index) = access.root else {
            return Err(CompileError::internal("a block is not in a buffer"));
        };
        let start = self.address(index, access.offset);
        let lane = self.builtin(Builtin::Lane);
        let size = self.w.int(ty.bytes());
        let offset = self.w.op(Code::IMul, Type::I32, &[lane, size]);
        let offset = self.w.op(Code::UConvert, Type::I64, &[offset]);
        let address = self.dialect.advance(&mut self.w, start, offset);
        let pointer = self.dialect.buffer_pointer(
            &mut self.w,
            address,
            ty.into(),
            access.align.min(ty.bytes()),
            true,
        );
        let operands = [pointer.id]
            .into_iter()
            .chain(stored)
            .map(IdRef)
            .chain(pointer.operands)
            .collect();
        let result = result.map(|ty| self.w.ty(ty));
        Ok(self.w.emit(
            if stored.is_some() {
                Code::Store
            } else {
                Code::Load
            },
            result,
            operands,
        ))
    }
}
