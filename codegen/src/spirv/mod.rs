//! The emitter: final IR to SPIR-V.
//!
//! [`exits`] reshapes the control flow and [`usage`] surveys the kernel. One walk then writes the code: [`flow`] the
//! constructs, [`memory`] the accesses, and this file the rest. Opcodes and capabilities are in [`table`], and what
//! another dialect would do differently is in [`vulkan`].

mod exits;
mod flow;
mod intrinsic;
mod memory;
mod table;
#[cfg(test)]
mod tests;
mod usage;
mod vulkan;
mod writer;

use rspirv::spirv::{Capability, CooperativeMatrixOperands, Decoration, Op as Code, Scope, StorageClass};
use spirl_trace::Target;

use rustc_hash::FxHashMap;

use self::table::Opcode;
use self::usage::Usage;
use self::vulkan::Vulkan;
use self::writer::{Id, Writer, ids};
use crate::ArgumentLayout;
use crate::error::{CompileError, Result};
use crate::ir::{Binary, Component, Convert, Inst, Kernel, Op, Type, Value, Var};

/// An instruction has at most 65535 words, and three of a composite constant's are not elements.
const LONGEST_TABLE: u32 = 0xffff - 3;

/// Emits a kernel that the verifier accepts and that has been through all the passes.
pub(crate) fn emit(kernel: &Kernel, target: &Target) -> Result<(Vec<u32>, ArgumentLayout)> {
    let mut kernel = kernel.clone();
    exits::lower(&mut kernel);
    let usage = Usage::of(&kernel)?;
    let mut w = Writer::default();
    let mut emitter = Emitter {
        kernel: &kernel,
        target,
        vulkan: Vulkan::begin(&mut w, &kernel, target, &usage)?,
        w,
        usage,
        values: vec![0; kernel.values.len()],
        vars: vec![None; kernel.vars.len()],
        shared: vec![None; kernel.shared.len()],
        exits: vec![flow::Exit::default(); kernel.labels as usize],
        sums: FxHashMap::default(),
        multiplies: 0,
        granted: 0,
    };
    emitter.block(&kernel.body)?;
    if emitter.w.current().is_some() {
        emitter.w.terminate(Code::Return, &[]);
    }
    Ok(emitter.vulkan.finish(emitter.w, &kernel, target))
}

struct Emitter<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    usage: Usage,
    w: Writer,
    vulkan: Vulkan,
    /// The ids of the instructions' results so far.
    values: Vec<Id>,
    /// Variables are declared where they are first used, as are allocations.
    vars: Vec<Option<Id>>,
    shared: Vec<Option<Id>>,
    /// Where each label leads.
    exits: Vec<flow::Exit>,
    /// The `I32` values that are another plus a constant.
    sums: FxHashMap<Value, (Value, u32)>,
    /// The number of matrix multiplies so far.
    multiplies: usize,
    /// How many of the writer's capabilities the target is known to have.
    granted: usize,
}

impl Emitter<'_> {
    /// Emits an instruction that is not control flow. A guard is left to the caller, except on a load from a buffer.
    fn inst(&mut self, inst: &Inst) -> Result<()> {
        if let (Op::Binary(Binary::Add, rest, term), Some(sum)) = (&inst.op, inst.result)
            && let Some(term) = self.kernel.constant(*term).filter(|&term| term < 1 << 24)
        {
            self.sums.insert(sum, (*rest, term as u32));
        }
        let done = match (&inst.op, inst.result) {
            (Op::Intrinsic(call), result) => {
                self.intrinsic(call, result.map(|result| self.kernel.ty(result))).map(|id| {
                    result.into_iter().zip(id).for_each(|(result, id)| self.values[result.index()] = id);
                })
            }
            (_, Some(result)) => {
                self.expression(&inst.op, self.kernel.ty(result)).map(|id| self.values[result.index()] = id)
            }
            (_, None) => self.statement(inst),
        };
        done.and_then(|()| self.grant()).map_err(|error| error.at(self.kernel.name, inst.at))
    }

    /// Refuses the capabilities that have been asked for since the last call, if the target lacks them.
    fn grant(&mut self) -> Result<()> {
        let new = &self.w.capabilities[self.granted..];
        self.granted += new.len();
        match new.iter().find_map(|&capability| table::missing(capability, &self.target.features)) {
            Some((purpose, feature)) => Err(CompileError::unsupported(format!(
                "this needs {purpose}, but target `{}` lacks the feature `{feature}`",
                self.target.name
            ))),
            None => Ok(()),
        }
    }

    fn value(&mut self, value: Value) -> Id {
        match self.kernel.constant(value) {
            Some(bits) => self.w.constant(self.kernel.ty(value), bits),
            None => self.values[value.index()],
        }
    }

    fn expression(&mut self, op: &Op, ty: Type) -> Result<Id> {
        Ok(match *op {
            Op::Unary(op, a) => self.apply(table::unary(op, ty), ty, &[a]),
            Op::Binary(op, a, b) => self.apply(table::binary(op, ty), ty, &[a, b]),
            Op::Compare(op, a, b) => self.apply(table::compare(op), ty, &[a, b]),
            Op::Convert(op, a) => self.convert(op, ty, a),
            Op::MulAdd(all) => self.apply(table::MUL_ADD, ty, &all),
            Op::Select(all) => self.apply(Opcode::Core(Code::Select), ty, &all),
            Op::Pack(ref all) => self.apply(Opcode::Core(Code::CompositeConstruct), ty, all),
            Op::Extract(vector, word) => self.w.extract(ty, self.values[vector.index()], word),
            Op::Builtin(builtin) => self.vulkan.builtin(&mut self.w, builtin),
            Op::Param(index) => self.vulkan.param(index),
            Op::Get { var, index } => {
                let pointer = self.element(var, index)?;
                self.w.op(Code::Load, ty, &[pointer])
            }
            Op::Load(ref access) => self.load(access, ty)?,
            Op::AtomicLoad(ref access) => {
                let operands = self.atomic(access);
                self.w.op(Code::AtomicLoad, ty, &operands)
            }
            Op::Any(a) => {
                let operands = [self.w.int(Scope::Subgroup as u32), self.value(a)];
                self.w.op(Code::GroupNonUniformAny, ty, &operands)
            }
            Op::Shuffle { value, lane } => {
                let operands = [self.w.int(Scope::Subgroup as u32), self.value(value), self.value(lane)];
                self.w.op(Code::GroupNonUniformShuffle, ty, &operands)
            }
            Op::MatrixSplat(a) => self.splat(ty, a)?,
            Op::MatrixLoad(ref tile) => {
                let (operands, ty) = (self.tile(tile, ty, None)?, self.w.ty(ty));
                self.w.compute(Code::CooperativeMatrixLoadKHR, ty, operands)
            }
            Op::MatrixMulAdd(all) => self.multiply(ty, all),
            _ => return Err(CompileError::internal(format_args!("{op:?} has a result"))),
        })
    }

    fn statement(&mut self, inst: &Inst) -> Result<()> {
        match inst.op {
            Op::Set { var, index, value } => {
                let operands = [self.element(var, index)?, self.value(value)];
                self.w.run(Code::Store, ids(&operands));
            }
            Op::Store(ref access, value) => self.store(access, value)?,
            Op::AtomicStore(ref access, value) => {
                let ([pointer, scope, semantics], value) = (self.atomic(access), self.value(value));
                self.w.run(Code::AtomicStore, ids(&[pointer, scope, semantics, value]));
            }
            Op::MatrixStore(ref tile, value) => {
                let operands = self.tile(tile, self.kernel.ty(value), Some(value))?;
                self.w.run(Code::CooperativeMatrixStoreKHR, operands);
            }
            Op::Barrier(scope) => Vulkan::barrier(&mut self.w, scope, self.usage.orders_buffers(inst), self.target),
            Op::Report(index) => {
                let index = self.value(index);
                self.vulkan.report(&mut self.w, index);
            }
            ref op => return Err(CompileError::internal(format_args!("{op:?} reached the emitter"))),
        }
        Ok(())
    }

    fn apply(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Id {
        let operands: Vec<_> = operands.iter().map(|&value| self.value(value)).collect();
        let id = match opcode {
            Opcode::Core(code) => self.w.op(code, ty, &operands),
            Opcode::Extended(op) => self.vulkan.extended(&mut self.w, op, ty, &operands),
        };
        self.keep_exact(opcode, id);
        id
    }

    fn keep_exact(&mut self, opcode: Opcode, result: Id) {
        if opcode.contracts() && !self.kernel.fast_math {
            self.w.decorate(result, Decoration::NoContraction, None);
        }
    }

    fn convert(&mut self, op: Convert, ty: Type, value: Value) -> Id {
        let code = table::convert(op);
        let [first, second] = match op {
            Convert::FromHalf => [Code::Bitcast, code],
            Convert::ToHalf => [code, Code::Bitcast],
            _ => return self.apply(Opcode::Core(code), ty, &[value]),
        };
        self.w.require(Capability::RoundingModeRTE);
        let (value, half) = (self.value(value), self.w.float_type(16));
        let half = self.w.compute(first, half, ids(&[value]));
        let result = self.w.op(second, ty, &[half]);
        self.keep_exact(Opcode::Core(code), if first == code { half } else { result });
        result
    }

    /// A pointer to one element of a variable.
    fn element(&mut self, var: Var, index: Value) -> Result<Id> {
        let info = &self.kernel.vars[var.index()];
        if info.table.is_some() && info.len > LONGEST_TABLE {
            return Err(CompileError::limit(format!(
                "this constant table has {} entries, and SPIR-V allows {LONGEST_TABLE}: pass it in a buffer",
                info.len
            )));
        }
        let w = &mut self.w;
        let variable = *self.vars[var.index()].get_or_insert_with(|| {
            let ty = if info.len == 1 { w.ty(info.ty) } else { w.array_type(info.ty, info.len) };
            let initial = info.table.as_ref().map(|table| {
                let entries: Vec<_> = table.iter().map(|&bits| w.constant(info.ty, bits)).collect();
                if info.len == 1 { entries[0] } else { w.intern(Code::ConstantComposite, Some(ty), ids(&entries)) }
            });
            w.local(ty, initial)
        });
        if info.len == 1 {
            return Ok(variable);
        }
        let index = self.value(index);
        Ok(self.w.chain(StorageClass::Function, info.ty, &[variable, index]))
    }

    fn splat(&mut self, ty: Type, value: Value) -> Result<Id> {
        let Type::Matrix(matrix) = ty else { return Err(CompileError::internal("a splat is not a matrix")) };
        let (ty, component) = (self.w.ty(ty), self.w.component_type(matrix.component));
        if let Some(bits) = self.kernel.constant(value) {
            // The literal of a narrow signed type is sign-extended to a word.
            let literal = if matrix.component == Component::I8 { bits as i8 as u32 } else { bits as u32 };
            let element = self.w.intern(Code::Constant, Some(component), vec![literal.into()]);
            return Ok(self.w.intern(Code::ConstantComposite, Some(ty), ids(&[element])));
        }
        let mut element = self.value(value);
        if component != self.w.ty(self.kernel.ty(value)) {
            element = self.w.compute(Code::Bitcast, component, ids(&[element]));
        }
        Ok(self.w.compute(Code::CompositeConstruct, ty, ids(&[element])))
    }

    fn multiply(&mut self, ty: Type, all: [Value; 3]) -> Id {
        use CooperativeMatrixOperands as Signs;
        self.multiplies += 1;
        // It is this mask, not the component type, that says how an integer is extended.
        let masks = [
            Signs::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_C_SIGNED_COMPONENTS_KHR | Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        let signed = |ty| matches!(ty, Type::Matrix(m) if matches!(m.component, Component::I8 | Component::I32));
        let signs: Signs = (0..3).filter(|&i| signed(self.kernel.ty(all[i]))).map(|i| masks[i]).collect();
        let mut operands = ids(&all.map(|value| self.value(value)));
        operands.extend((!signs.is_empty()).then(|| signs.into()));
        let ty = self.w.ty(ty);
        self.w.compute(Code::CooperativeMatrixMulAddKHR, ty, operands)
    }
}
