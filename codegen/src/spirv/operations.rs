//! Emits the core operations of the IR, or hands each to the module for its kind.

use rspirv::spirv::{BuiltIn, Capability, Op as Code};

use super::table::{self, Opcode};
use super::writer::{Id, ids};
use super::{Emitter, bf16};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::Reach;
use crate::ir::{Builtin, Component, Convert, Inst, Op, Type, Unary, Value};

impl Emitter<'_> {
    /// Emits an operation whose result has type `ty`.
    pub(super) fn expression(&mut self, op: &Op, ty: Type) -> Result<Id> {
        Ok(match *op {
            Op::Unary(op, x) => self.unary(op, ty, x),
            Op::Binary(op, x, y) => self.apply(table::binary(op, ty), ty, &[x, y]),
            Op::Compare(op, x, y) => self.apply(table::compare(op), ty, &[x, y]),
            Op::Convert(op, x) => self.convert(op, ty, x),
            Op::MulAdd(operands) => self.apply(table::MUL_ADD, ty, &operands),
            Op::Select(operands) => self.apply(Opcode::Core(Code::Select), ty, &operands),
            Op::Pack(ref words) => self.apply(Opcode::Core(Code::CompositeConstruct), ty, words),
            Op::Extract(vector, word) => {
                let vector = self.value(vector);
                self.w.extract(ty, vector, word)
            }
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Param(index) => self.arguments.param(index),
            Op::Get { var, index } => {
                let pointer = self.element(var, index)?;
                self.w.op(Code::Load, ty, &[pointer])
            }
            Op::Load(ref access) => self.load(access, ty)?,
            Op::Any(condition) => {
                let scope = self.scope(Reach::Subgroup);
                let condition = self.value(condition);
                self.any(scope, condition)
            }
            Op::Shuffle { value, lane } => {
                let scope = self.scope(Reach::Subgroup);
                let value = self.value(value);
                let lane = self.value(lane);
                self.shuffle(ty, scope, value, lane)
            }
            Op::MatrixSplat(element) => self.splat(ty, element)?,
            Op::MatrixLoad(ref tile) => self
                .move_matrix(tile, ty, None)?
                .expect("a load has a result"),
            Op::MatrixMulAdd(operands) => self.multiply(ty, operands)?,
            _ => return Err(CompileError::internal(format_args!("{op:?} has a result"))),
        })
    }

    /// Emits an operation that has no result.
    pub(super) fn statement(&mut self, inst: &Inst) -> Result<()> {
        match inst.op {
            Op::Set { var, index, value } => {
                let operands = [self.element(var, index)?, self.value(value)];
                self.w.run(Code::Store, ids(&operands));
            }
            Op::Store(ref access, value) => self.store(access, value)?,
            Op::MatrixStore(ref tile, value) => {
                self.move_matrix(tile, self.kernel.ty(value), Some(value))?;
            }
            Op::Barrier(scope) => self.barrier(scope, self.usage.barriers.ordered_by(inst)),
            Op::Report(index) => self.report(index),
            ref op => {
                let message = format!("{op:?} reached the emitter");
                return Err(CompileError::internal(message));
            }
        }
        Ok(())
    }

    /// Emits an instruction whose operands are just these values.
    fn apply(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Id {
        let operands = self.operands(operands);
        let ty = self.w.ty(ty);
        let id = match opcode {
            Opcode::Core(code) => self.w.compute(code, ty, operands),
            Opcode::Extended(glsl, _) if self.is_vulkan() => self.w.glsl(glsl, Some(ty), operands),
            Opcode::Extended(_, opencl) if self.kernel.fast_math => {
                self.opencl(table::fast(opencl), Some(ty), operands)
            }
            Opcode::Extended(_, opencl) => self.opencl(opencl, Some(ty), operands),
        };
        self.mark_float(opcode, id);
        id
    }

    fn mark_float(&mut self, opcode: Opcode, result: Id) {
        let fast_math = self.kernel.fast_math;
        self.dialect
            .mark_float(&mut self.w, opcode, result, fast_math);
    }

    fn unary(&mut self, op: Unary, ty: Type, x: Value) -> Id {
        match op {
            Unary::ReverseBits if !self.is_vulkan() => self.reverse_bits(x),
            // OpenCL counts the zeros above the highest bit.
            Unary::HighestBit if !self.is_vulkan() => {
                let top = self.w.int(u32::BITS - 1);
                let zeros = self.apply(table::unary(op, ty), ty, &[x]);
                self.w.op(Code::ISub, ty, &[top, zeros])
            }
            _ => self.apply(table::unary(op, ty), ty, &[x]),
        }
    }

    /// `OpBitReverse` takes an extension on Level Zero. This swaps neighbouring bits, then pairs,
    /// and so on up to halves, which compilers know as an idiom for it.
    fn reverse_bits(&mut self, x: Value) -> Id {
        const LOW_PARTS: [u32; 5] = [
            0x5555_5555,
            0x3333_3333,
            0x0f0f_0f0f,
            0x00ff_00ff,
            0x0000_ffff,
        ];
        let mut word = self.value(x);
        let w = &mut self.w;
        for mask in LOW_PARTS {
            let width = w.int(mask.trailing_ones());
            let mask = w.int(mask);
            let shifted = w.op(Code::ShiftRightLogical, Type::I32, &[word, width]);
            let low = w.op(Code::BitwiseAnd, Type::I32, &[word, mask]);
            let moved_down = w.op(Code::BitwiseAnd, Type::I32, &[shifted, mask]);
            let moved_up = w.op(Code::ShiftLeftLogical, Type::I32, &[low, width]);
            word = w.op(Code::BitwiseOr, Type::I32, &[moved_down, moved_up]);
        }
        word
    }

    /// The IR holds an `f16` as its bits, so a conversion of one goes through SPIR-V's own type.
    fn convert(&mut self, op: Convert, ty: Type, x: Value) -> Id {
        let opcode = Opcode::Core(table::convert(op));
        if ty
            .matrix()
            .is_some_and(|it| it.component == Component::BF16)
        {
            let matrix = self.value(x);
            let rounded = bf16::round_for(&mut self.w, matrix, self.kernel.ty(x), ty);
            return self.w.op(Code::FConvert, ty, &[rounded]);
        }
        if !matches!(op, Convert::FromHalf | Convert::ToHalf) {
            return self.apply(opcode, ty, &[x]);
        }
        if self.is_vulkan() {
            self.w.require(Capability::RoundingModeRTE);
        }
        let x = self.value(x);
        let half_type = self.w.float_type(16);
        if op == Convert::FromHalf {
            let half = self.w.compute(Code::Bitcast, half_type, ids(&[x]));
            let float = self.w.op(Code::FConvert, ty, &[half]);
            self.mark_float(opcode, float);
            float
        } else {
            let half = self.w.compute(Code::FConvert, half_type, ids(&[x]));
            self.mark_float(opcode, half);
            self.w.op(Code::Bitcast, ty, &[half])
        }
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Id {
        match builtin {
            Builtin::LocalId(axis) => self.local_id(axis),
            Builtin::WorkgroupId(axis) => self.position(BuiltIn::WorkgroupId, axis),
            Builtin::WorkgroupCount(axis) => self.position(BuiltIn::NumWorkgroups, axis),
            Builtin::SubgroupId => self.subgroup_id(),
            Builtin::Lane => self.lane(),
        }
    }

    fn local_id(&mut self, axis: u8) -> Id {
        let size = self.kernel.workgroup;
        if self.kernel.dispatched_workgroup() == size {
            return self.position(BuiltIn::LocalInvocationId, axis);
        }
        let in_row = self.position(BuiltIn::LocalInvocationId, 0);
        let stride = size[..axis.into()].iter().product();
        let steps = self.w.op_by(Code::UDiv, in_row, stride);
        self.w.op_by(Code::UMod, steps, size[usize::from(axis)])
    }

    /// One component of a built-in that has three, as an `I32`.
    fn position(&mut self, name: BuiltIn, axis: u8) -> Id {
        let component = self.dialect.position_type();
        let ty = self.w.vector_type(component, 3);
        let vector = self.w.builtin(name.into(), ty);
        let value = self.w.extract(component, vector, axis.into());
        if component == Type::I32 {
            value
        } else {
            self.w.op(Code::UConvert, Type::I32, &[value])
        }
    }
}
