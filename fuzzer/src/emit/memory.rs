//! Private arrays, an invocation's own memory, and atomics that need no barrier.

use spirl_codegen::ir::intrinsic::{Atomic, AtomicOp, Ordering, Reach};
use spirl_codegen::ir::{Access, Binary, Intrinsic, Op, Root, Shared, Type, Value, Var};

use super::{Binding, Emitter, Known, Reader, Result, misused, result_type};
use crate::data::{INPUT_WORDS, TALLIES_START, TALLY_BYTES, WORKGROUP, param, part};
use crate::program::{Operand, Operation, Program, Space, Statement, members};

/// The bytes of workgroup memory that `Load` and `Store` reach in each invocation.
const OWN_WORKGROUP_BYTES: u64 = 32;

/// The uses of workgroup memory. Each has one allocation, made when it is first needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Allocation {
    Own,
    /// For atomics of one type. On Vulkan, their memory may take no plain store.
    Cells(Type),
    Tally(Type),
    Exchange,
    Factors,
    Product,
}

impl Allocation {
    fn bytes(self) -> u32 {
        match self {
            Self::Own => WORKGROUP * OWN_WORKGROUP_BYTES as u32,
            Self::Cells(ty) => WORKGROUP * ty.bytes(),
            Self::Tally(_) => 16,
            Self::Exchange => WORKGROUP * 8,
            Self::Factors | Self::Product => 1024,
        }
    }
}

/// As in the lowering, the compiler is left to prove the alignment.
pub fn access(root: Root, offset: Value) -> Access {
    Access {
        root,
        offset,
        align: 1,
        guard: None,
    }
}

pub fn relaxed(op: AtomicOp, reach: Reach) -> Intrinsic {
    Intrinsic::Atomic(Atomic {
        op,
        ordering: Ordering::Relaxed,
        reach,
    })
}

impl Emitter<'_> {
    pub(super) fn memory(&mut self, statement: &Statement) -> Result<Option<Value>> {
        Ok(match statement.operation {
            Operation::Input => Some(self.input(statement)?),
            Operation::Declare | Operation::Table => {
                self.declare(statement)?;
                None
            }
            Operation::Get | Operation::Set => self.element(statement)?,
            Operation::Load(space) => {
                let [index] = self.operands(statement)?;
                let ty = result_type(statement)?;
                let access = self.own_memory(statement, space, index, ty)?;
                Some(self.load(access, ty))
            }
            Operation::Store(space) => {
                let [index, value] = self.operands(statement)?;
                let access = self.own_memory(statement, space, index, self.writer.ty(value.id))?;
                self.store(access, value.id);
                None
            }
            Operation::Atomic(space, op) => {
                let ty = result_type(statement)?;
                let operands = self.all_operands(&statement.operands)?;
                let cell = self.own_cell(space, ty);
                let ids = operands.iter().map(|operand| operand.id);
                Some(
                    self.writer
                        .op(ty, relaxed(op, Reach::Device).call(Some(cell), ids)),
                )
            }
            Operation::Tally(op) => {
                let [value] = self.operands(statement)?;
                self.tally(op, value.id);
                None
            }
            _ => return Err(misused(statement)),
        })
    }

    fn input(&mut self, statement: &Statement) -> Result<Value> {
        let [index] = self.operands(statement)?;
        let ty = result_type(statement)?;
        if !ty.is_int() {
            return Err(misused(statement));
        }
        let index = self.index(statement, index, INPUT_WORDS);
        let writer = &mut self.writer;
        let index = writer.resize(index, Type::I64);
        let invocation = writer.resize(self.global, Type::I64);
        let first = writer.immediate(Binary::Mul, invocation, INPUT_WORDS);
        let word = writer.binary(Binary::Add, first, index);
        let offset = writer.immediate(Binary::Mul, word, 8);
        Ok(writer.op(ty, Op::Load(access(Root::Buffer(param::INPUT), offset))))
    }

    fn declare(&mut self, statement: &Statement) -> Result {
        let array = statement.result.ok_or_else(|| misused(statement))?;
        let elements = self.all_operands(&statement.operands)?;
        if elements.is_empty() {
            return Err(misused(statement));
        }
        let var = self.writer.kernel.add_var(array.ty, elements.len() as u32);
        if statement.operation == Operation::Table {
            let constants = elements
                .iter()
                .map(|element| self.writer.kernel.constant(element.id));
            let table = constants
                .collect::<Option<_>>()
                .ok_or_else(|| misused(statement))?;
            self.writer.kernel.vars[var.index()].table = Some(table);
        } else {
            for (element, position) in elements.iter().zip(0..) {
                let index = self.writer.word(position);
                self.writer.effect(Op::Set {
                    var,
                    index,
                    value: element.id,
                });
            }
        }
        self.bindings.insert(array.name, Binding::Array(var));
        Ok(())
    }

    fn array(&self, operand: Operand) -> Option<Var> {
        let Operand::Named(definition) = operand else {
            return None;
        };
        match *self.bindings.get(&definition.name)? {
            Binding::Array(var) => Some(var),
            Binding::Value(_) => None,
        }
    }

    fn element(&mut self, statement: &Statement) -> Result<Option<Value>> {
        let [array, index, rest @ ..] = &statement.operands[..] else {
            return Err(misused(statement));
        };
        let var = self.array(*array).ok_or_else(|| misused(statement))?;
        let index = self.operand(*index)?;
        let len = self.writer.kernel.vars[var.index()].len;
        let index = self.index(statement, index, len.into());
        let index = self.writer.resize(index, Type::I32);
        match (statement.operation, rest) {
            (Operation::Get, []) => Ok(Some(self.writer.op(array.ty(), Op::Get { var, index }))),
            (Operation::Set, &[value]) => {
                let value = self.operand(value)?.id;
                self.writer.effect(Op::Set { var, index, value });
                Ok(None)
            }
            _ => Err(misused(statement)),
        }
    }

    /// A place for a value of type `ty`. A vector may start at any word, so that it is not always
    /// aligned.
    fn own_memory(
        &mut self,
        statement: &Statement,
        space: Space,
        index: Known,
        ty: Type,
    ) -> Result<Access> {
        let is_vector = members::VECTORS.contains(&ty);
        if !ty.is_int() && !is_vector {
            return Err(misused(statement));
        }
        let bytes = u64::from(ty.bytes());
        let step = if is_vector { 4 } else { bytes };
        let room = match space {
            Space::Buffer => part::MEMORY_BYTES,
            Space::Workgroup => OWN_WORKGROUP_BYTES,
        };
        let index = self.index(statement, index, (room - bytes) / step + 1);
        let index = self.writer.resize(index, Type::I64);
        let offset = self.writer.immediate(Binary::Mul, index, step);
        Ok(match space {
            Space::Buffer => self.in_part(offset),
            Space::Workgroup => {
                let offset = self.writer.resize(offset, Type::I32);
                self.in_own_workgroup_memory(offset)
            }
        })
    }

    /// The words of a vector in memory, if it must move in those. The simulator takes only aligned
    /// accesses, and leaves it to a pass to split the others.
    fn separate_words(&mut self, whole: Access, ty: Type) -> Option<Vec<Access>> {
        if self.reader == Reader::Compiler || !members::VECTORS.contains(&ty) {
            return None;
        }
        let starts = (0..ty.bytes().into()).step_by(4);
        let word = |start| {
            access(
                whole.root,
                self.writer.immediate(Binary::Add, whole.offset, start),
            )
        };
        Some(starts.map(word).collect())
    }

    fn load(&mut self, from: Access, ty: Type) -> Value {
        let Some(words) = self.separate_words(from, ty) else {
            return self.writer.op(ty, Op::Load(from));
        };
        let words = words
            .into_iter()
            .map(|word| self.writer.op(Type::I32, Op::Load(word)));
        let words = words.collect();
        self.writer.op(ty, Op::Pack(words))
    }

    fn store(&mut self, to: Access, value: Value) {
        let Some(words) = self.separate_words(to, self.writer.ty(value)) else {
            return self.writer.effect(Op::Store(to, value));
        };
        for (word, position) in words.into_iter().zip(0..) {
            let part = self.writer.op(Type::I32, Op::Extract(value, position));
            self.writer.effect(Op::Store(word, part));
        }
    }

    fn in_part(&mut self, offset: Value) -> Access {
        let invocation = self.writer.resize(self.global, Type::I64);
        let start = self.writer.immediate(Binary::Mul, invocation, part::BYTES);
        let offset = self.writer.binary(Binary::Add, start, offset);
        access(Root::Buffer(param::OUTPUT), offset)
    }

    pub(super) fn store_in_part(&mut self, offset: u64, value: Value) {
        let offset = self.writer.constant(Type::I64, offset);
        let access = self.in_part(offset);
        self.writer.effect(Op::Store(access, value));
    }

    fn in_own_workgroup_memory(&mut self, offset: Value) -> Access {
        let start = self
            .writer
            .immediate(Binary::Mul, self.local, OWN_WORKGROUP_BYTES);
        let offset = self.writer.binary(Binary::Add, start, offset);
        access(self.allocation(Allocation::Own), offset)
    }

    fn own_cell(&mut self, space: Space, ty: Type) -> Access {
        match space {
            Space::Buffer => {
                let offset = if ty == Type::I64 {
                    part::LONG_CELL
                } else {
                    part::WORD_CELL
                };
                let offset = self.writer.constant(Type::I64, offset);
                self.in_part(offset)
            }
            Space::Workgroup => {
                let offset = self
                    .writer
                    .immediate(Binary::Mul, self.local, ty.bytes().into());
                access(self.allocation(Allocation::Cells(ty)), offset)
            }
        }
    }

    fn tally(&mut self, op: AtomicOp, value: Value) {
        let ty = self.writer.ty(value);
        let kind = members::TALLIES
            .iter()
            .take_while(|&&other| other != op)
            .count() as u64;
        let within = if ty == Type::I64 { 0 } else { 8 };
        let offset = self
            .writer
            .constant(Type::I64, TALLIES_START + kind * TALLY_BYTES + within);
        let cell = access(Root::Buffer(param::OUTPUT), offset);
        self.writer
            .op(ty, relaxed(op, Reach::Device).call(Some(cell), [value]));
    }

    pub(super) fn allocation(&mut self, allocation: Allocation) -> Root {
        let writer = &mut self.writer;
        *self.allocations.entry(allocation).or_insert_with(|| {
            let index = writer.kernel.shared.len() as u32;
            writer
                .kernel
                .shared
                .push(Shared::new(allocation.bytes(), writer.at));
            Root::Shared(index)
        })
    }

    /// Workgroup memory starts unspecified, so each invocation clears the parts that it may read.
    pub(super) fn clear_own_workgroup_memory(&mut self, program: &Program) {
        if program.has(|operation| operation == Operation::Load(Space::Workgroup)) {
            let zero = self.writer.word(0);
            let zeros = self.writer.op(Type::I32x4, Op::Pack(vec![zero; 4]));
            for offset in (0..OWN_WORKGROUP_BYTES).step_by(16) {
                let offset = self.writer.word(offset);
                let access = self.in_own_workgroup_memory(offset);
                self.writer.effect(Op::Store(access, zeros));
            }
        }
        for ty in [Type::I32, Type::I64] {
            let is_used = program.statements().iter().any(|statement| {
                matches!(statement.operation, Operation::Atomic(Space::Workgroup, _))
                    && statement.result.is_some_and(|result| result.ty == ty)
            });
            if is_used {
                let cell = self.own_cell(Space::Workgroup, ty);
                let zero = self.writer.constant(ty, 0);
                self.writer.effect(Atomic::relaxed(cell, Some(zero)));
            }
        }
    }
}
