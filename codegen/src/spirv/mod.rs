//! The emitter: final IR to SPIR-V.
//!
//! [`exits`] reshapes the control flow and [`usage`] surveys the kernel. One walk then writes the
//! code: [`flow`] the constructs, [`memory`] the accesses, [`matrix`] the matrices, [`intrinsic`]
//! the families, and this file the rest. Opcodes and capabilities are in [`table`], and what
//! differs between Vulkan and Level Zero is behind [`dialect`].

mod arguments;
mod bindings;
mod debug;
mod dialect;
mod encode;
mod exits;
mod flow;
mod intrinsic;
mod kernel;
mod matrix;
mod memory;
mod table;
#[cfg(test)]
mod tests;
mod usage;
mod variables;
mod vendor;
mod vulkan;
mod wrapping;
mod writer;

use rspirv::dr;
use rspirv::spirv::{BuiltIn, Capability, Decoration, FPFastMathMode, Op as Code, OpenclStd100Op};
use rustc_hash::FxHashMap;
use spirl_targets::{Target, TargetInternals};

use self::arguments::Arguments;
use self::dialect::Dialect;
use self::table::Opcode;
use self::usage::Usage;
use self::writer::{Id, Writer, ids};
use crate::ArgumentLayout;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Binary, Builtin, Convert, Inst, Kernel, Op, Scope, Type, Unary, Value};

/// Emits a kernel that the verifier accepts and that has been through all the passes.
pub(crate) fn emit(kernel: &Kernel, target: &Target) -> Result<(Vec<u32>, ArgumentLayout)> {
    write(kernel, target, None).map(|(module, layout, _)| (vendor::assemble(&module), layout))
}

/// The text of what [`emit`] gives. It is written afresh, because no parser knows all of Intel's
/// instructions.
pub(crate) fn disassemble(kernel: &Kernel, target: &Target) -> Result<String> {
    write(kernel, target, None).map(|(module, ..)| vendor::disassemble(&module))
}

/// The same code with Rust's names and source lines, as words and as text.
pub(crate) fn annotate(kernel: &Kernel, target: &Target) -> Result<(Vec<u32>, String)> {
    let (module, _, lines) = write(kernel, target, Some(debug::Lines::default()))?;
    let texts = lines.unwrap_or_default().texts;
    let quote = |line: &str| {
        texts
            .get(line.trim())
            .map_or_else(|| format!("{line}\n"), |text| format!("{line} ; {text}\n"))
    };
    Ok((
        vendor::assemble(&module),
        vendor::disassemble(&module).lines().map(quote).collect(),
    ))
}

/// The names of the capabilities and of the extensions that a module declares.
pub(crate) fn requirements(kernel: &Kernel, target: &Target) -> Result<(Vec<String>, Vec<String>)> {
    let text = disassemble(kernel, target)?;
    let names = |op| {
        text.lines()
            .filter_map(|line| Some(line.strip_prefix(op)?.trim_matches('"').to_owned()))
            .collect()
    };
    Ok((names("OpCapability "), names("OpExtension ")))
}

pub(crate) fn entry_point(kernel: &Kernel, target: &Target) -> String {
    if target.dialect == spirl_targets::Dialect::Vulkan {
        vulkan::ENTRY_POINT.into()
    } else {
        kernel::entry_point(kernel)
    }
}

fn write(
    kernel: &Kernel,
    target: &Target,
    lines: Option<debug::Lines>,
) -> Result<(dr::Module, ArgumentLayout, Option<debug::Lines>)> {
    let mut kernel = kernel.clone();
    exits::lower(&mut kernel);
    let mut emitter = Emitter::new(&kernel, target, Writer::default(), None)?;
    emitter.lines = lines;
    emitter.block(&kernel.body)?;
    if emitter.lines.is_some() {
        emitter.name_all();
    }
    if emitter.w.current().is_some() {
        emitter.w.terminate(Code::Return, &[]);
    }
    Ok((
        emitter.dialect.finish(emitter.w, &kernel, target),
        emitter.arguments.layout,
        emitter.lines,
    ))
}

struct Emitter<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    usage: Usage,
    w: Writer,
    dialect: Box<dyn Dialect>,
    arguments: Arguments,
    images: intrinsic::Images,
    /// The ids of the instructions' results so far.
    values: Vec<Id>,
    /// Variables are declared where they are first used, as are allocations.
    vars: Vec<Option<Id>>,
    shared: Vec<Option<Id>>,
    /// The variables of descriptors, by binding.
    bound: FxHashMap<u32, Id>,
    /// Present if the module is to be annotated.
    lines: Option<debug::Lines>,
    /// Where each label leads.
    exits: Vec<flow::Exit>,
    /// The values that are another plus a constant.
    sums: FxHashMap<Value, (Value, u32)>,
    /// The number of matrix multiplies so far.
    multiplies: usize,
    /// The number of [wrapping] tests so far in the innermost loop.
    wraps: usize,
    /// How many of the writer's capabilities the target is known to have.
    granted: usize,
    fpga: intrinsic::fpga::State,
    /// In a decoder, the type that it returns.
    decoded: Id,
}

impl<'a> Emitter<'a> {
    /// Begins a function, or goes on with one that has the values of its `params` already.
    fn new(
        kernel: &'a Kernel,
        target: &'a Target,
        mut w: Writer,
        params: Option<&[Id]>,
    ) -> Result<Self> {
        let usage = Usage::of(kernel, target)?;
        w.matrices = matrix::Flavour::of(target);
        w.uses_descriptors = target.uses_descriptors;
        let mut dialect: Box<dyn Dialect> = match target.dialect {
            spirl_targets::Dialect::Vulkan => Box::new(vulkan::Vulkan::new(target)),
            _ => Box::new(kernel::OpenCl),
        };
        let mut emitter = Emitter {
            kernel,
            target,
            arguments: match params {
                Some(params) => Arguments::given(kernel, target, &usage, params),
                None => Arguments::read(&mut w, &mut *dialect, kernel, target, &usage)?,
            },
            images: intrinsic::Images::declare(&mut w, kernel),
            dialect,
            w,
            usage,
            values: vec![0; kernel.values.len()],
            vars: vec![None; kernel.vars.len()],
            shared: vec![None; kernel.shared.len()],
            exits: vec![flow::Exit::default(); kernel.labels as usize],
            sums: FxHashMap::default(),
            bound: FxHashMap::default(),
            lines: None,
            multiplies: 0,
            wraps: 0,
            granted: 0,
            decoded: 0,
            fpga: intrinsic::fpga::State::default(),
        };
        if !emitter.is_vulkan() {
            emitter.define_variables()?;
        }
        Ok(emitter)
    }

    /// Emits an instruction that is not control flow. A guard is left to the caller, except on a
    /// load from a buffer.
    fn inst(&mut self, inst: &Inst) -> Result<()> {
        if let (Op::Binary(Binary::Add, rest, term), Some(sum)) = (&inst.op, inst.result)
            && let Some(term) = self.kernel.constant(*term).filter(|&term| term < 1 << 24)
        {
            self.sums.insert(sum, (*rest, term as u32));
        }
        self.wraps += usize::from(
            inst.result
                .is_some_and(|result| self.usage.wrapping.contains(&result)),
        );
        self.locate(inst.at);
        let done = match (&inst.op, inst.result) {
            (Op::Intrinsic(call), result) => self
                .intrinsic(call, result.map(|result| self.kernel.ty(result)))
                .map(|id| {
                    result
                        .into_iter()
                        .zip(id)
                        .for_each(|(result, id)| self.values[result.index()] = id);
                }),
            (_, Some(result)) => self
                .expression(&inst.op, self.kernel.ty(result))
                .map(|id| self.values[result.index()] = id),
            (_, None) => self.statement(inst),
        };
        done.and_then(|()| self.grant())
            .map_err(|error| error.at(self.kernel.name, inst.at))
    }

    /// Refuses the capabilities that have been asked for since the last call, if the target lacks
    /// them.
    fn grant(&mut self) -> Result<()> {
        // Intel's drivers end the process when they meet an extension that they lack.
        if let Some(capability) = self
            .w
            .needs
            .iter()
            .find(|need| !self.target.capabilities.contains(need))
        {
            let message = format!(
                "this needs the capability `{capability:?}`, which target `{}` lacks",
                self.target.name
            );
            return Err(CompileError::unsupported(message));
        }
        let new = &self.w.capabilities[self.granted..];
        self.granted += new.len();
        match new
            .iter()
            .find_map(|&capability| table::missing(capability, self.target))
        {
            Some((purpose, feature)) => Err(CompileError::unsupported(format!(
                "this needs {purpose}, but target `{}` lacks the feature `{feature}`",
                self.target.name
            ))),
            None => Ok(()),
        }
    }

    fn is_vulkan(&self) -> bool {
        self.target.dialect == spirl_targets::Dialect::Vulkan
    }

    fn lanes(&self) -> u32 {
        self.kernel
            .subgroup_size
            .unwrap_or(self.target.subgroup_size)
    }

    /// An instruction of `OpenCL.std`.
    fn opencl(&mut self, op: OpenclStd100Op, ty: Option<Id>, operands: Vec<dr::Operand>) -> Id {
        let op = if self.target.quirks().approximates_coarsely {
            table::accurate(op)
        } else {
            op
        };
        self.w.opencl(op, ty, operands)
    }

    fn value(&mut self, value: Value) -> Id {
        match self.kernel.constant(value) {
            // wgpu refuses a literal that is infinite or NaN.
            Some(bits)
                if self.target.uses_descriptors
                    && self.kernel.ty(value) == Type::F32
                    && !f32::from_bits(bits as u32).is_finite() =>
            {
                let bits = self.w.int(bits as u32);
                self.w.op(Code::Bitcast, Type::F32, &[bits])
            }
            Some(bits) => self.w.constant(self.kernel.ty(value), bits),
            None => self.values[value.index()],
        }
    }

    fn expression(&mut self, op: &Op, ty: Type) -> Result<Id> {
        Ok(match *op {
            Op::Unary(Unary::ReverseBits, a) if !self.is_vulkan() => {
                let a = self.value(a);
                kernel::reverse_bits(&mut self.w, a)
            }
            Op::Unary(op @ Unary::HighestBit, a) if !self.is_vulkan() => {
                let operands = [self.w.int(31), self.apply(table::unary(op, ty), ty, &[a])];
                self.w.op(Code::ISub, ty, &operands)
            }
            Op::Unary(op, a) => self.apply(table::unary(op, ty), ty, &[a]),
            Op::Binary(op, a, b) => self.apply(table::binary(op, ty), ty, &[a, b]),
            Op::Compare(op, a, b) => self.apply(table::compare(op), ty, &[a, b]),
            Op::Convert(op, a) => self.convert(op, ty, a),
            Op::MulAdd(all) => self.apply(table::MUL_ADD, ty, &all),
            Op::Select(all) => self.apply(Opcode::Core(Code::Select), ty, &all),
            Op::Pack(ref all) => self.apply(Opcode::Core(Code::CompositeConstruct), ty, all),
            Op::Extract(vector, word) => self.w.extract(ty, self.values[vector.index()], word),
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Param(index) => self.arguments.param(index),
            Op::Get { var, index } => {
                let pointer = self.element(var, index)?;
                self.w.op(Code::Load, ty, &[pointer])
            }
            Op::Load(ref access) => self.load(access, ty)?,
            Op::Any(a) => {
                let operands = [self.scope(Reach::Subgroup), self.value(a)];
                self.w.op(Code::GroupNonUniformAny, ty, &operands)
            }
            Op::Shuffle { value, lane } => {
                let operands = [
                    self.scope(Reach::Subgroup),
                    self.value(value),
                    self.value(lane),
                ];
                self.w.op(Code::GroupNonUniformShuffle, ty, &operands)
            }
            Op::MatrixSplat(a) => self.splat(ty, a)?,
            Op::MatrixLoad(ref tile) => self
                .move_matrix(tile, ty, None)?
                .expect("a load has a result"),
            Op::MatrixMulAdd(all) => self.multiply(ty, all)?,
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
            Op::MatrixStore(ref tile, value) => {
                self.move_matrix(tile, self.kernel.ty(value), Some(value))?;
            }
            Op::Barrier(scope) => self.barrier(scope, self.usage.orders_buffers(inst)),
            Op::Report(index) => {
                let index = self.value(index);
                self.report(index);
            }
            ref op => {
                return Err(CompileError::internal(format_args!(
                    "{op:?} reached the emitter"
                )));
            }
        }
        Ok(())
    }

    fn builtin(&mut self, builtin: Builtin) -> Id {
        let (name, axis) = match builtin {
            Builtin::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Builtin::WorkgroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Builtin::WorkgroupCount(axis) => (BuiltIn::NumWorkgroups, Some(axis)),
            Builtin::SubgroupId => (BuiltIn::SubgroupId, None),
            Builtin::Lane => (BuiltIn::SubgroupLocalInvocationId, None),
        };
        let Some(axis) = axis else {
            if self.is_vulkan() {
                self.w.require(Capability::GroupNonUniform);
            }
            let ty = self.w.ty(Type::I32);
            return self.w.builtin(name.into(), ty);
        };
        let element = self.dialect.position_type();
        let ty = self.w.vector_type(element, 3);
        let vector = self.w.builtin(name.into(), ty);
        let value = self.w.extract(element, vector, axis.into());
        if element == Type::I32 {
            value
        } else {
            self.w.op(Code::UConvert, Type::I32, &[value])
        }
    }

    fn barrier(&mut self, scope: Scope, buffers: bool) {
        // A portable module's 32 lanes may be NVIDIA's, which do run apart. lavapipe never has more
        // than 16.
        let is_lockstep = self.target.quirks().lockstep_subgroups && self.lanes() <= 16;
        let waits = scope == Scope::Workgroup || !is_lockstep;
        let reach = if scope == Scope::Subgroup {
            Reach::Subgroup
        } else {
            Reach::Workgroup
        };
        // Without chains, one invocation's release cannot pass on what a barrier has brought it
        // from another.
        let is_direct = self.is_vulkan()
            && !self.target.features.memory_chains
            && !self.target.uses_descriptors;
        let memory = self
            .usage
            .publishes
            .filter(|_| is_direct)
            .map_or(reach, |widest| widest.max(reach));
        let [scope, memory] = [reach, memory].map(|reach| self.scope(reach));
        let semantics = self.semantics(Ordering::AcquireRelease, buffers);
        if waits {
            self.w
                .run(Code::ControlBarrier, ids(&[scope, memory, semantics]));
        } else {
            self.w.run(Code::MemoryBarrier, ids(&[memory, semantics]));
        }
    }

    fn apply(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Id {
        let operands = self.operands(operands);
        let ty = self.w.ty(ty);
        let id = match opcode {
            Opcode::Core(code) => self.w.compute(code, ty, operands),
            Opcode::Extended(op, _) if self.is_vulkan() => self.w.glsl(op, Some(ty), operands),
            Opcode::Extended(_, op) if self.kernel.fast_math => {
                self.opencl(table::fast(op), Some(ty), operands)
            }
            Opcode::Extended(_, op) => self.w.opencl(op, Some(ty), operands),
        };
        self.mark_float(opcode, id);
        id
    }

    /// Vulkan's floats are loose unless the entry point or each result says otherwise, and OpenCL's
    /// are exact.
    fn mark_float(&mut self, opcode: Opcode, result: Id) {
        match (self.is_vulkan(), self.kernel.fast_math, opcode) {
            (true, false, _) if opcode.contracts() && !self.target.features.exact_floats => {
                self.w.decorate(result, Decoration::NoContraction, None);
            }
            // With the other flags a NaN would be undefined behaviour, which could take a bounds
            // check with it.
            (false, true, Opcode::Core(Code::FAdd | Code::FSub | Code::FMul | Code::FDiv)) => {
                let mode = FPFastMathMode::NSZ | FPFastMathMode::ALLOW_RECIP;
                self.w
                    .decorate(result, Decoration::FPFastMathMode, Some(mode.into()));
            }
            _ => {}
        }
    }

    fn convert(&mut self, op: Convert, ty: Type, value: Value) -> Id {
        let code = table::convert(op);
        let [first, second] = match op {
            Convert::FromHalf => [Code::Bitcast, code],
            Convert::ToHalf => [code, Code::Bitcast],
            _ => return self.apply(Opcode::Core(code), ty, &[value]),
        };
        if self.is_vulkan() {
            self.w.require(Capability::RoundingModeRTE);
        }
        let value = self.value(value);
        let half = self.w.float_type(16);
        let half = self.w.compute(first, half, ids(&[value]));
        let result = self.w.op(second, ty, &[half]);
        self.mark_float(
            Opcode::Core(code),
            if first == code { half } else { result },
        );
        result
    }
}
