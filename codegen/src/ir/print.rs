//! The IR as text, for people and for snapshots.
//!
//! Values, variables and labels are numbered in order of appearance, and source locations are left
//! out, so the text changes only when the code does. `{:#}` puts the locations in.
//!
//! IR that the verifier rejects must print too, so no handle is trusted to be in its table.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{
    Access, Builtin, Call, Inst, Kernel, Label, Location, MatrixAccess, MatrixType, Op, Param,
    Root, Scope, Type, Value, Var, VarInfo, eval,
};

/// Integers from here up to -1 are printed as negative numbers. Others with the top bit set are
/// more likely masks, and are printed in hexadecimal.
const LEAST_NEGATIVE: i64 = -0x10000;

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Matrix(matrix) = self else {
            return f.write_str(&name(self));
        };
        let MatrixType {
            component,
            role,
            rows,
            columns,
            scope,
        } = matrix;
        let scope = match scope {
            Scope::Subgroup => "",
            Scope::Workgroup => ", workgroup",
        };
        write!(f, "{}<{component}, {rows}x{columns}{scope}>", name(role))
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The body comes first, since it decides which variables are declared, and their numbers.
        let mut printer = Printer::new(self, f.alternate());
        printer.block(&self.body, 1)?;

        write!(f, "kernel {}, workgroup {:?}", self.name, self.workgroup)?;
        if let Some(size) = self.subgroup_size {
            write!(f, ", subgroup size {size}")?;
        }
        if let Some(lanes) = self.dispatch.wider_subgroups {
            write!(f, " of {lanes}")?;
        }
        if self.fast_math {
            write!(f, ", fast math")?;
        }
        writeln!(f, " {{")?;
        for (index, &param) in self.params.iter().enumerate() {
            writeln!(f, "  param p{index}: {}", param_type(param))?;
        }
        for (index, shared) in self.shared.iter().enumerate() {
            writeln!(f, "  shared s{index}: {} bytes", shared.bytes)?;
        }
        for (number, &var) in printer.vars.order.iter().enumerate() {
            if let Some(info) = self.vars.get(var as usize) {
                writeln!(f, "  {}", declaration(number, info))?;
            }
        }
        writeln!(f, "{}}}", printer.text)
    }
}

fn param_type(param: Param) -> String {
    match param {
        Param::Scalar(ty) => ty.to_string(),
        Param::Buffer {
            writable,
            element_bytes,
        } => {
            let reference = if writable { "&mut " } else { "&" };
            format!("{reference}[{element_bytes} bytes]")
        }
    }
}

fn declaration(number: usize, VarInfo { ty, len, table }: &VarInfo) -> String {
    match table {
        Some(table) => {
            let entries: Vec<_> = table.iter().map(|&bits| constant(*ty, bits)).collect();
            format!("table v{number}: [{ty}; {len}] = [{}]", entries.join(", "))
        }
        None if *len == 1 => format!("var v{number}: {ty}"),
        None => format!("var v{number}: [{ty}; {len}]"),
    }
}

/// The name of a variant, in lower case.
pub(super) fn name(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// An `I32` is bare, and other numbers carry their type.
fn constant(ty: Type, bits: u64) -> String {
    let signed = || eval::signed(ty, bits);
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 | Type::F64 if eval::float(ty, bits).is_nan() => format!("nan({bits:#x})"),
        Type::F32 => format!("{:?}_f32", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}_f64", f64::from_bits(bits)),
        Type::I32 if signed() >= LEAST_NEGATIVE => signed().to_string(),
        Type::I32 => format!("{bits:#x}"),
        Type::I64 if signed() >= LEAST_NEGATIVE => format!("{}_i64", signed()),
        Type::I64 => format!("{bits:#x}_i64"),
        _ => format!("{bits}_{ty}"),
    }
}

pub(super) fn builtin(builtin: Builtin) -> String {
    match builtin {
        Builtin::LocalId(axis) => format!("local_id.{axis}"),
        Builtin::WorkgroupId(axis) => format!("workgroup_id.{axis}"),
        Builtin::WorkgroupCount(axis) => format!("workgroup_count.{axis}"),
        Builtin::SubgroupId => "subgroup_id".into(),
        Builtin::Lane => "lane".into(),
    }
}

/// Numbers handles in the order in which they are first met.
#[derive(Default)]
struct Numbering {
    numbers: FxHashMap<u32, usize>,
    order: Vec<u32>,
}

impl Numbering {
    fn of(&mut self, handle: u32) -> usize {
        *self.numbers.entry(handle).or_insert_with(|| {
            self.order.push(handle);
            self.order.len() - 1
        })
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    text: String,
    values: Numbering,
    vars: Numbering,
    labels: Numbering,
    quotes_source: bool,
    /// The last line of source that has been quoted.
    quoted: Location,
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel, quotes_source: bool) -> Self {
        Self {
            kernel,
            text: String::new(),
            values: Numbering::default(),
            vars: Numbering::default(),
            labels: Numbering::default(),
            quotes_source,
            quoted: Location::NONE,
        }
    }

    fn block(&mut self, block: &[Inst], depth: usize) -> fmt::Result {
        for inst in block {
            self.inst(inst, depth)?;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        if self.quotes_source {
            self.quote(inst.at, &indent)?;
        }
        self.text += &indent;
        if let Some(result) = inst.result {
            let info = self.kernel.values.get(result.index());
            let ty = info.map_or("?".into(), |info| info.ty.to_string());
            write!(self.text, "%{}: {ty} = ", self.values.of(result.0))?;
        }
        let head = self.head(&inst.op);
        self.text += &head;

        let mut blocks = inst.op.blocks();
        if let Some(first) = blocks.next() {
            self.text += " {\n";
            self.block(first, depth + 1)?;
            if let Some(otherwise) = blocks.next().filter(|block| !block.is_empty()) {
                writeln!(self.text, "{indent}}} else {{")?;
                self.block(otherwise, depth + 1)?;
            }
            write!(self.text, "{indent}}}")?;
        }
        if let Some(guard) = inst.op.access().and_then(|access| access.guard) {
            let guard = self.value(guard);
            write!(self.text, " if {guard}")?;
        }
        writeln!(self.text)
    }

    /// Quotes a line of source as a comment, unless it is the one that was quoted last.
    fn quote(&mut self, at: Location, indent: &str) -> fmt::Result {
        let at = Location { column: 0, ..at };
        if at == Location::NONE || at == self.quoted {
            return Ok(());
        }
        self.quoted = at;
        let file = at.source.file;
        let source = at.text().unwrap_or_default().trim();
        writeln!(self.text, "{indent}// {file}:{}: {source}", at.line)
    }

    /// An operation without its guard and its blocks.
    fn head(&mut self, op: &Op) -> String {
        match op {
            Op::Unary(kind, _) => self.plain(&name(kind), op),
            Op::Binary(kind, ..) => self.plain(&name(kind), op),
            Op::Compare(kind, ..) => self.plain(&name(kind), op),
            Op::Convert(kind, _) => self.plain(&format!("convert.{}", name(kind)), op),
            Op::MulAdd(_) => self.plain("mul_add", op),
            Op::Select(_) => self.plain("select", op),
            Op::Pack(_) => self.plain("pack", op),
            Op::Extract(vector, word) => format!("{}.{word}", self.value(*vector)),
            Op::Builtin(id) => builtin(*id),
            Op::Param(index) => format!("p{index}"),
            Op::Get { var, index } => self.element(*var, *index),
            Op::Set { var, index, value } => {
                format!("{} = {}", self.element(*var, *index), self.value(*value))
            }
            Op::Load(access) => format!("load {}", self.access(access)),
            Op::Store(access, value) => {
                format!("store {}, {}", self.access(access), self.value(*value))
            }
            Op::Barrier(scope) => format!("barrier.{}", name(scope)),
            Op::Any(_) => self.plain("any", op),
            Op::Shuffle { .. } => self.plain("shuffle", op),
            Op::MatrixSplat(_) => self.plain("matrix.splat", op),
            Op::MatrixLoad(memory) => format!("matrix.load {}", self.matrix_access(memory)),
            Op::MatrixStore(memory, value) => {
                format!(
                    "matrix.store {}, {}",
                    self.matrix_access(memory),
                    self.value(*value)
                )
            }
            Op::MatrixMulAdd(_) => self.plain("matrix.mul_add", op),
            Op::Check(condition, fault) => self.check(*condition, *fault),
            Op::Intrinsic(call) => self.call(call),
            Op::Report(_) => self.plain("report", op),
            Op::If { .. } => self.plain("if", op),
            Op::Block(label, _) => format!("block {}", self.label(*label)),
            Op::Loop(label, _) => format!("loop {}", self.label(*label)),
            Op::Break(label) => format!("break {}", self.label(*label)),
            Op::Return => "return".into(),
        }
    }

    /// A mnemonic and then the operands.
    fn plain(&mut self, mnemonic: &str, op: &Op) -> String {
        let mut operands = Vec::new();
        op.operands(|value| operands.push(self.value(value)));
        format!("{mnemonic} {}", operands.join(", "))
    }

    fn check(&mut self, condition: Value, fault: u32) -> String {
        let check = format!("check {} else fault {fault}", self.value(condition));
        match self.kernel.faults.get(fault as usize) {
            Some(info) => format!("{check} ({:?})", info.kind()),
            None => check,
        }
    }

    fn call(&mut self, call: &Call) -> String {
        let mut operands = Vec::new();
        if let Some(access) = &call.access {
            operands.push(self.access(access));
        }
        for &operand in &call.operands {
            operands.push(self.value(operand));
        }
        format!("{} {}", name(call.intrinsic.family()), operands.join(", "))
    }

    fn value(&mut self, value: Value) -> String {
        if let Some(info) = self.kernel.values.get(value.index())
            && let Some(bits) = info.constant
        {
            return constant(info.ty, bits);
        }
        format!("%{}", self.values.of(value.0))
    }

    fn label(&mut self, label: Label) -> String {
        format!("'{}", self.labels.of(label.0))
    }

    fn element(&mut self, var: Var, index: Value) -> String {
        let number = self.vars.of(var.0);
        let index = self.value(index);
        let info = self.kernel.vars.get(var.index());
        if index == "0" && info.is_some_and(|info| info.len == 1) {
            format!("v{number}")
        } else {
            format!("v{number}[{index}]")
        }
    }

    fn access(&mut self, access: &Access) -> String {
        let root = match access.root {
            Root::Buffer(index) => format!("p{index}"),
            Root::Shared(index) => format!("s{index}"),
        };
        let offset = self.value(access.offset);
        format!("{root}[{offset}] align {}", access.align)
    }

    fn matrix_access(&mut self, memory: &MatrixAccess) -> String {
        let access = self.access(&memory.access);
        let stride = self.value(memory.stride);
        format!("{access} {}({stride})", name(memory.layout))
    }
}
