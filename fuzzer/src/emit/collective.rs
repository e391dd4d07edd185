//! What a subgroup or a workgroup does together.

use spirl_codegen::ir::intrinsic::{Atomic, AtomicOp, Group, Reach, Reduction, Span};
use spirl_codegen::ir::{
    Binary, Builtin, Compare, Component, Convert, Intrinsic, Layout, MatrixAccess, MatrixType, Op,
    Role, Scope, Type, Value,
};

use super::memory::{Allocation, access, relaxed};
use super::{Emitter, Result, misused, result_type};
use crate::data::WORKGROUP;
use crate::program::{Operation, Statement, members};

/// The rows and the columns of a product.
const SIDE: u16 = 16;

/// Each factor fills this much workgroup memory, whatever its type.
const FACTOR_BYTES: u64 = 512;

impl Emitter<'_> {
    pub(super) fn collective(&mut self, statement: &Statement) -> Result<Option<Value>> {
        let operands = self.all_operands(&statement.operands)?;
        let operands: Vec<Value> = operands.iter().map(|operand| operand.id).collect();
        Ok(Some(match (statement.operation, &operands[..]) {
            (Operation::Barrier, []) => {
                self.barrier();
                return Ok(None);
            }
            (Operation::Exchange, &[value, source]) => self.exchange(value, source),
            (Operation::WorkgroupTally(op), &[condition, value]) => {
                self.workgroup_tally(op, condition, value)
            }
            (Operation::Product(component), &[left, right, index, layouts]) => {
                let layouts = self
                    .writer
                    .kernel
                    .constant(layouts)
                    .ok_or_else(|| misused(statement))?;
                self.product(component, [left, right], index, layouts)
            }
            (Operation::Any, &[condition]) => self.writer.op(Type::Bool, Op::Any(condition)),
            (Operation::All, &[condition]) => self.group(Type::Bool, Group::All, condition),
            (Operation::Ballot, &[condition]) => self.group(Type::I32x4, Group::Ballot, condition),
            (Operation::Rank, &[condition]) => {
                let ballot = self.group(Type::I32x4, Group::Ballot, condition);
                self.group(Type::I32, Group::Count(Span::Inclusive), ballot)
            }
            (Operation::Shuffle, &[value, lane]) => self.shuffle(value, lane),
            (Operation::Reduce(reduction, span), &[value]) => {
                self.reduce(reduction, span, value, result_type(statement)?)
            }
            _ => return Err(misused(statement)),
        }))
    }

    fn barrier(&mut self) {
        self.writer.effect(Op::Barrier(Scope::Workgroup));
    }

    fn group(&mut self, ty: Type, op: Group, operand: Value) -> Value {
        self.writer
            .op(ty, Intrinsic::Group(op).call(None, [operand]))
    }

    fn reduce(&mut self, reduction: Reduction, span: Span, value: Value, ty: Type) -> Value {
        let is_on_floats = members::FLOAT_REDUCTIONS.contains(&reduction);
        let value = if is_on_floats {
            self.small_float(value, ty)
        } else {
            value
        };
        let result = self.group(ty, Group::Reduce(reduction, span), value);
        if !is_on_floats {
            return result;
        }
        // A driver may take either zero for the identity of a sum. Adding one drops that sign.
        let one = self.writer.float(ty, 1.0);
        self.writer.binary(Binary::FAdd, result, one)
    }

    fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        let yes = self.writer.constant(Type::Bool, 1);
        let active = self.group(Type::I32x4, Group::Ballot, yes);
        let writer = &mut self.writer;
        let wanted = writer.immediate(Binary::And, lane, (self.abilities.lanes() - 1).into());
        let low = writer.op(Type::I32, Op::Extract(active, 0));
        let high = writer.op(Type::I32, Op::Extract(active, 1));
        let is_low = writer.compare_immediate(Compare::ULt, wanted, 32);
        let word = writer.select(is_low, low, high);
        let position = writer.immediate(Binary::And, wanted, 31);
        let shifted = writer.binary(Binary::UShr, word, position);
        let bit = writer.immediate(Binary::And, shifted, 1);
        let is_active = writer.compare_immediate(Compare::Ne, bit, 0);
        let own = writer.op(Type::I32, Op::Builtin(Builtin::Lane));
        let lane = writer.select(is_active, wanted, own);
        writer.op(Type::I32, Op::Shuffle { value, lane })
    }

    fn exchange(&mut self, value: Value, source: Value) -> Value {
        let root = self.allocation(Allocation::Exchange);
        let ty = self.writer.ty(value);
        let bytes = u64::from(ty.bytes());
        let own = self.writer.immediate(Binary::Mul, self.local, bytes);
        self.writer.effect(Op::Store(access(root, own), value));
        self.barrier();
        let source = self
            .writer
            .immediate(Binary::URem, source, WORKGROUP.into());
        let other = self.writer.immediate(Binary::Mul, source, bytes);
        let result = self.writer.op(ty, Op::Load(access(root, other)));
        self.barrier();
        result
    }

    fn workgroup_tally(&mut self, op: AtomicOp, condition: Value, value: Value) -> Value {
        let ty = self.writer.ty(value);
        let start = self.writer.word(0);
        let cell = access(self.allocation(Allocation::Tally(ty)), start);
        let is_first = self.writer.compare_immediate(Compare::Eq, self.local, 0);
        self.writer.open();
        self.writer.effect(Atomic::relaxed(cell, Some(value)));
        self.writer.close_when(is_first);
        self.barrier();
        self.writer.open();
        self.writer
            .op(ty, relaxed(op, Reach::Workgroup).call(Some(cell), [value]));
        self.writer.close_when(condition);
        self.barrier();
        let total = self.writer.op(ty, Atomic::relaxed(cell, None));
        self.barrier();
        total
    }

    /// Writes the invocation's share of a factor, an element from -8 to 7 for each four bits of
    /// `source`.
    fn fill_factor(&mut self, component: Component, start: u64, source: Value) {
        let root = self.allocation(Allocation::Factors);
        let writer = &mut self.writer;
        let bytes = u64::from(component.bytes());
        let share = FACTOR_BYTES / u64::from(WORKGROUP);
        let first = writer.immediate(Binary::Mul, self.local, share);
        for position in 0..share / bytes {
            let shifted = writer.immediate(Binary::UShr, source, 4 * position);
            let digit = writer.immediate(Binary::And, shifted, 15);
            let number = writer.immediate(Binary::Sub, digit, 8);
            let element = if component.is_float() {
                let float = writer.convert(Convert::FromSigned, number, Type::F32);
                if component == Component::F16 {
                    writer.convert(Convert::ToHalf, float, Type::I16)
                } else {
                    let bits = writer.convert(Convert::Bits, float, Type::I32);
                    let high = writer.immediate(Binary::UShr, bits, 16);
                    writer.resize(high, Type::I16)
                }
            } else {
                writer.resize(number, Type::I8)
            };
            let offset = writer.immediate(Binary::Add, first, start + position * bytes);
            writer.effect(Op::Store(access(root, offset), element));
        }
    }

    /// A dense matrix in workgroup memory. The lowest bit of `layouts` chooses its layout.
    fn dense(
        &mut self,
        allocation: Allocation,
        start: u64,
        matrix: MatrixType,
        layouts: u64,
    ) -> MatrixAccess {
        let (layout, line) = match layouts & 1 {
            0 => (Layout::RowMajor, matrix.columns),
            _ => (Layout::ColumnMajor, matrix.rows),
        };
        let offset = self.writer.word(start);
        MatrixAccess {
            access: access(self.allocation(allocation), offset),
            layout,
            stride: self
                .writer
                .word(u64::from(line) * u64::from(matrix.component.bytes())),
        }
    }

    fn product(
        &mut self,
        component: Component,
        sources: [Value; 2],
        index: Value,
        layouts: u64,
    ) -> Value {
        let depth = (FACTOR_BYTES / u64::from(component.bytes())) as u16 / SIDE;
        let sum_component = if component.is_float() {
            Component::F32
        } else {
            Component::I32
        };
        let sum_type = Type::of(sum_component);
        let matrix = |component, role, rows, columns| MatrixType {
            component,
            role,
            rows,
            columns,
            scope: Scope::Subgroup,
        };
        let left = matrix(component, Role::A, SIDE, depth);
        let right = matrix(component, Role::B, depth, SIDE);
        let sum = matrix(sum_component, Role::Accumulator, SIDE, SIDE);

        self.fill_factor(component, 0, sources[0]);
        self.fill_factor(component, FACTOR_BYTES, sources[1]);
        self.barrier();

        // One subgroup multiplies, so that one writes the result.
        let subgroup = self.writer.op(Type::I32, Op::Builtin(Builtin::SubgroupId));
        let is_first = self.writer.compare_immediate(Compare::Eq, subgroup, 0);
        self.writer.open();
        let from = self.dense(Allocation::Factors, 0, left, layouts);
        let a = self.writer.op(Type::Matrix(left), Op::MatrixLoad(from));
        let from = self.dense(Allocation::Factors, FACTOR_BYTES, right, layouts >> 1);
        let b = self.writer.op(Type::Matrix(right), Op::MatrixLoad(from));
        let zero = self.writer.constant(sum_type, 0);
        let zeros = self.writer.op(Type::Matrix(sum), Op::MatrixSplat(zero));
        let product = self
            .writer
            .op(Type::Matrix(sum), Op::MatrixMulAdd([a, b, zeros]));
        let to = self.dense(Allocation::Product, 0, sum, layouts >> 2);
        self.writer.effect(Op::MatrixStore(to, product));
        self.writer.close_when(is_first);
        self.barrier();

        let root = self.allocation(Allocation::Product);
        let index = self
            .writer
            .immediate(Binary::URem, index, sum.elements().into());
        let offset = self.writer.immediate(Binary::Mul, index, 4);
        let element = self.writer.op(sum_type, Op::Load(access(root, offset)));
        self.writer.convert(Convert::ToSigned, element, Type::I32)
    }
}
