//! The emitter: final IR to SPIR-V.
//!
//! [`exits`] reshapes the control flow, and [`usage`] surveys the kernel. An [`Emitter`] then walks
//! the code once, and puts instructions into a [`Writer`], which knows SPIR-V and not the kernel.
//!
//! | Module | Emits |
//! |---|---|
//! | [`flow`] | Branches, blocks and loops |
//! | [`operations`] | Arithmetic, conversions and built-ins, by the opcodes in [`table`] |
//! | [`subgroup`] | The lanes, votes and shuffles of a subgroup |
//! | [`variables`] | Private variables and constant tables |
//! | [`memory`] | Loads and stores, and the fault record |
//! | [`sync`] | Barriers, scopes and semantics |
//! | [`matrix`] | The core operations on matrices |
//! | [`columns`] | The same where a matrix is Intel's plain vectors |
//! | [`intrinsic`] | The families of intrinsics, by the rows of the [catalog](crate::catalog) |
//! | [`arguments`] | The entry point's arguments |
//! | [`debug`] | Names and source lines, for `SPIRL_DUMP` |
//!
//! What Vulkan and Level Zero do differently throughout is behind [`dialect`]. Where one
//! instruction differs, its own code asks [`Emitter::is_vulkan`].
//!
//! Types and constants are declared when they are first asked for, and ids are handed out in that
//! order. So reordering calls to the writer changes the module, though not what it means.

mod arguments;
mod bf16;
mod blame;
mod columns;
mod debug;
mod dialect;
mod encode;
mod exits;
mod flow;
mod intrinsic;
mod matrix;
mod memory;
mod operations;
mod subgroup;
mod sync;
pub(crate) mod table;
#[cfg(test)]
mod tests;
mod usage;
mod variables;
mod vendor;
pub(crate) mod writer;

use rspirv::dr;
use rspirv::spirv::Op as Code;
use rustc_hash::FxHashMap;
use spirl_targets::Target;

use self::arguments::Arguments;
use self::dialect::Dialect;
use self::usage::Usage;
use self::writer::{Flavour, Id, Writer};
use crate::ArgumentLayout;
use crate::error::{CompileError, Result};
use crate::ir::{Inst, Kernel, Location, Op, Type, Value};
use crate::workarounds::{declarations, floats, undefined};

/// Emits a kernel that the verifier accepts and that has been through all the passes.
pub(crate) fn emit(kernel: &Kernel, target: &Target) -> Result<(Vec<u32>, ArgumentLayout)> {
    let written = write(kernel, target, None)?;
    Ok((vendor::assemble(&written.module), written.layout))
}

/// The text of what [`emit`] gives. It is written afresh, because no parser knows all of Intel's
/// instructions.
pub(crate) fn disassemble(kernel: &Kernel, target: &Target) -> Result<String> {
    Ok(vendor::disassemble(&write(kernel, target, None)?.module))
}

/// A module with Rust's names and source lines.
pub(crate) struct Annotated {
    pub words: Vec<u32>,
    /// The disassembly, in which each `OpLine` quotes its line.
    pub text: String,
}

/// The same code as [`emit`] gives, for a person to read.
pub(crate) fn annotate(kernel: &Kernel, target: &Target) -> Result<Annotated> {
    let written = write(kernel, target, Some(debug::Lines::default()))?;
    let lines = written.lines.unwrap_or_default();
    Ok(Annotated {
        words: vendor::assemble(&written.module),
        text: lines.quote_in(&vendor::disassemble(&written.module)),
    })
}

/// The names of what a module declares that it needs.
pub(crate) struct Requirements {
    pub capabilities: Vec<String>,
    pub extensions: Vec<String>,
}

pub(crate) fn requirements(kernel: &Kernel, target: &Target) -> Result<Requirements> {
    let text = disassemble(kernel, target)?;
    let names = |instruction| {
        let operands = text
            .lines()
            .filter_map(|line| line.strip_prefix(instruction));
        operands.map(|name| name.trim_matches('"').into()).collect()
    };
    Ok(Requirements {
        capabilities: names("OpCapability "),
        extensions: names("OpExtension "),
    })
}

/// The name of a module's entry point.
pub(crate) fn entry_point(kernel: &Kernel, target: &Target) -> String {
    new_dialect(target).entry_point(kernel)
}

fn new_dialect(target: &Target) -> Box<dyn Dialect> {
    if target.dialect == spirl_targets::Dialect::Vulkan {
        Box::new(dialect::Vulkan::new(target))
    } else {
        Box::new(dialect::OpenCl)
    }
}

struct Written {
    module: dr::Module,
    layout: ArgumentLayout,
    lines: Option<debug::Lines>,
}

/// Writes a whole module, which is annotated if there are `lines` to fill.
fn write(kernel: &Kernel, target: &Target, lines: Option<debug::Lines>) -> Result<Written> {
    let kernel = exits::lowered(kernel);
    let mut writer = Writer::new(Flavour::of(target));
    writer.column_lanes = kernel.subgroup_size.filter(|_| kernel.is_in_columns);
    let mut emitter = Emitter::new(&kernel, target, writer, None)
        .map_err(|error| error.at(kernel.name, blame::first_line(&kernel, None)))?;
    emitter.lines = lines;
    emitter.body(Code::Return)?;
    if emitter.lines.is_some() {
        emitter.name_all();
    }
    Ok(Written {
        module: emitter.dialect.finish(emitter.w, &kernel, target),
        layout: emitter.arguments.layout,
        lines: emitter.lines,
    })
}

/// Writes one function: the entry point, an FPGA's task, or a decoder of a matrix's blocks. The
/// last two borrow the writer from the emitter that calls them.
struct Emitter<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    usage: Usage,
    w: Writer,
    dialect: Box<dyn Dialect>,
    arguments: Arguments,

    /// The id of each instruction's result, once that has been emitted.
    values: Vec<Id>,
    /// Each private variable, once it has been used.
    vars: Vec<Option<variables::Variable>>,
    /// The variable of each allocation of workgroup memory, once it has been used.
    shared: Vec<Option<Id>>,
    /// The variables of descriptors, by binding.
    bound: FxHashMap<u32, Id>,
    /// The values so far that are another plus a small constant.
    sums: FxHashMap<Value, memory::Sum>,

    /// Where each label leads.
    exits: Vec<flow::Exit>,
    /// What the innermost loop has held so far.
    in_loop: flow::LoopContents,

    /// How many of the writer's core capabilities the target is known to have.
    checked_capabilities: usize,
    /// Present if the module is to be annotated.
    lines: Option<debug::Lines>,
    images: intrinsic::Images,
    fpga: intrinsic::fpga::State,
    /// In a decoder, the type that it returns.
    decoded_type: Option<Id>,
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
        let mut dialect = new_dialect(target);
        let arguments = match params {
            Some(params) => Arguments::given(kernel, target, &usage, params),
            None => Arguments::read(&mut w, &mut *dialect, kernel, target, &usage)?,
        };
        let images = intrinsic::Images::declare(&mut w, kernel);
        let mut emitter = Emitter {
            kernel,
            target,
            usage,
            w,
            dialect,
            arguments,
            values: vec![0; kernel.values.len()],
            vars: vec![None; kernel.vars.len()],
            shared: vec![None; kernel.shared.len()],
            bound: FxHashMap::default(),
            sums: FxHashMap::default(),
            exits: vec![flow::Exit::default(); kernel.labels as usize],
            in_loop: flow::LoopContents::default(),
            checked_capabilities: 0,
            lines: None,
            images,
            fpga: intrinsic::fpga::State::default(),
            decoded_type: None,
        };
        emitter.check_prologue(None)?;
        if undefined::needs_defined_values(target) {
            emitter.define_variables()?;
        }
        Ok(emitter)
    }

    /// Emits the function's code. `end` is the terminator for control that runs off it.
    fn body(&mut self, end: Code) -> Result<()> {
        self.block(&self.kernel.body)?;
        if self.w.is_reachable() {
            self.w.terminate(end, &[]);
        }
        Ok(())
    }

    /// Emits an instruction that is not control flow. A guard is left to the caller, except on a
    /// load from a buffer.
    fn inst(&mut self, inst: &Inst) -> Result<()> {
        let kernel = self.kernel;
        let located = |error: CompileError| {
            let at = Some(inst.at).filter(|&at| at != Location::NONE);
            let elsewhere = || blame::first_line(kernel, blame::subject(kernel, inst));
            error.at(kernel.name, at.unwrap_or_else(elsewhere))
        };
        self.locate(inst.at);
        let id = match (&inst.op, inst.result.map(|result| kernel.ty(result))) {
            (Op::Intrinsic(call), ty) => self.intrinsic(call, ty),
            (op, Some(ty)) => self.expression(op, ty).map(Some),
            (_, None) => self.statement(inst).map(|()| None),
        };
        if let (Some(result), Some(id)) = (inst.result, id.map_err(located)?) {
            self.values[result.index()] = id;
            self.note_sum(result, &inst.op);
            self.in_loop.has_wrapping_test |= self.usage.wrapping_tests.contains(&result);
        }
        self.check_capabilities().map_err(located)
    }

    /// Like [`Emitter::check_capabilities`], for what comes before the first instruction. It blames
    /// the first line that has a value of type `ty`.
    fn check_prologue(&mut self, ty: Option<Type>) -> Result<()> {
        let kernel = self.kernel;
        self.check_capabilities()
            .map_err(|error| error.at(kernel.name, blame::first_line(kernel, ty)))
    }

    /// Refuses what has been declared so far, if the target lacks it. This runs after each
    /// instruction, so that the error names the line that needs it.
    fn check_capabilities(&mut self) -> Result<()> {
        declarations::check_capabilities(&self.w.needs, self.target)?;
        for &capability in &self.w.capabilities[self.checked_capabilities..] {
            if let Some(feature) = table::feature(capability, self.target)
                && !feature.is_present
            {
                return Err(CompileError::unsupported(format!(
                    "this needs {}, but target `{}` lacks the feature `{}`{}",
                    feature.purpose,
                    self.target.name,
                    feature.name,
                    blame::remedy(capability)
                )));
            }
        }
        self.checked_capabilities = self.w.capabilities.len();
        Ok(())
    }

    fn is_vulkan(&self) -> bool {
        self.target.dialect == spirl_targets::Dialect::Vulkan
    }

    /// The id of a constant, or of a result that has been emitted.
    fn value(&mut self, value: Value) -> Id {
        let Some(bits) = self.kernel.constant(value) else {
            return self.values[value.index()];
        };
        let ty = self.kernel.ty(value);
        if floats::needs_bitcast(self.target, ty, bits) {
            let word = self.w.constant(Type::I32, bits);
            return self.w.op(Code::Bitcast, ty, &[word]);
        }
        self.w.constant(ty, bits)
    }

    /// [`Emitter::value`] of each, in order.
    fn values(&mut self, values: &[Value]) -> Vec<Id> {
        values.iter().map(|&value| self.value(value)).collect()
    }
}
