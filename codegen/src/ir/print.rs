//! The IR as text, for people and for snapshots.
//!
//! Values, variables and labels are numbered in order of appearance, and source locations are left
//! out, so the text changes only when the code does. `{:#}` puts them in. IR that the verifier
//! rejects prints too.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{
    Access, Builtin, Inst, Kernel, Label, Location, MatrixType, Op, Param, Root, Tile, Type, Value,
    Var,
};

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matrix(MatrixType {
                component,
                role,
                rows,
                columns,
                scope,
            }) => {
                let scope = if *scope == super::Scope::Workgroup {
                    ", workgroup"
                } else {
                    ""
                };
                write!(f, "{}<{component}, {rows}x{columns}{scope}>", name(role))
            }
            _ => f.write_str(&name(self)),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        printer.line = f.alternate().then_some(Location::NONE);
        printer.block(&self.body, 1)?;

        write!(f, "kernel {}, workgroup {:?}", self.name, self.workgroup)?;
        if let Some(size) = self.subgroup_size {
            write!(f, ", subgroup size {size}")?;
        }
        writeln!(f, "{} {{", if self.fast_math { ", fast math" } else { "" })?;
        for (index, param) in self.params.iter().enumerate() {
            match *param {
                Param::Scalar(ty) => writeln!(f, "  param p{index}: {ty}")?,
                Param::Buffer {
                    writable,
                    element_bytes,
                } => writeln!(
                    f,
                    "  param p{index}: &{}[{element_bytes} bytes]",
                    if writable { "mut " } else { "" }
                )?,
            }
        }
        for (index, shared) in self.shared.iter().enumerate() {
            writeln!(f, "  shared s{index}: {} bytes", shared.bytes)?;
        }
        for (number, &var) in printer.vars.order.iter().enumerate() {
            let Some(info) = self.vars.get(var as usize) else {
                continue;
            };
            match &info.table {
                Some(table) => {
                    let entries: Vec<_> =
                        table.iter().map(|&bits| constant(info.ty, bits)).collect();
                    writeln!(
                        f,
                        "  table v{number}: [{}; {}] = [{}]",
                        info.ty,
                        info.len,
                        entries.join(", ")
                    )?
                }
                None if info.len == 1 => writeln!(f, "  var v{number}: {}", info.ty)?,
                None => writeln!(f, "  var v{number}: [{}; {}]", info.ty, info.len)?,
            }
        }
        writeln!(f, "{}}}", printer.text)
    }
}

/// The name of a variant, in lower case.
fn name(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// An `I32` is bare, and other numbers carry their type. Wide integers just below zero are shown
/// negative.
fn constant(ty: Type, bits: u64) -> String {
    let signed = || super::eval::signed(ty, bits);
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 | Type::F64 if super::eval::float(ty, bits).is_nan() => format!("nan({bits:#x})"),
        Type::F32 => format!("{:?}_f32", f32::from_bits(bits as u32)),
        Type::F64 => format!("{:?}_f64", f64::from_bits(bits)),
        Type::I32 if signed() >= -0x10000 => signed().to_string(),
        Type::I32 => format!("{bits:#x}"),
        Type::I64 if signed() >= -0x10000 => format!("{}_i64", signed()),
        Type::I64 => format!("{bits:#x}_i64"),
        _ => format!("{bits}_{ty}"),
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
    /// The last line of source that has been quoted, if any are to be.
    line: Option<Location>,
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let [values, vars, labels] = Default::default();
        Self {
            kernel,
            text: String::new(),
            values,
            vars,
            labels,
            line: None,
        }
    }

    fn block(&mut self, block: &[Inst], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for inst in block {
            let at = Location {
                column: 0,
                ..inst.at
            };
            if at != Location::NONE && self.line.is_some_and(|last| last != at) {
                writeln!(
                    self.text,
                    "{indent}// {}:{}: {}",
                    at.source.file,
                    at.line,
                    at.text().unwrap_or_default().trim()
                )?;
                self.line = Some(at);
            }
            self.text += &indent;
            if let Some(result) = inst.result {
                let ty = self
                    .kernel
                    .values
                    .get(result.index())
                    .map_or("?".into(), |info| info.ty.to_string());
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
            self.text.push('\n');
        }
        Ok(())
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
            Op::Builtin(Builtin::LocalId(axis)) => format!("local_id.{axis}"),
            Op::Builtin(Builtin::WorkgroupId(axis)) => format!("workgroup_id.{axis}"),
            Op::Builtin(Builtin::WorkgroupCount(axis)) => format!("workgroup_count.{axis}"),
            Op::Builtin(Builtin::SubgroupId) => "subgroup_id".into(),
            Op::Builtin(Builtin::Lane) => "lane".into(),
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
            Op::MatrixLoad(tile) => format!("matrix.load {}", self.tile(tile)),
            Op::MatrixStore(tile, value) => {
                format!("matrix.store {}, {}", self.tile(tile), self.value(*value))
            }
            Op::MatrixMulAdd(_) => self.plain("matrix.mul_add", op),
            Op::Check(condition, fault) => match self.kernel.faults.get(*fault as usize) {
                Some(info) => format!(
                    "check {} else fault {fault} ({:?})",
                    self.value(*condition),
                    info.kind()
                ),
                None => format!("check {} else fault {fault}", self.value(*condition)),
            },
            Op::Intrinsic(call) => {
                let mut operands: Vec<_> = call
                    .access
                    .iter()
                    .map(|access| self.access(access))
                    .collect();
                operands.extend(call.operands.iter().map(|&value| self.value(value)));
                format!("{} {}", name(call.intrinsic.family()), operands.join(", "))
            }
            Op::Report(_) => self.plain("report", op),
            Op::If { .. } => self.plain("if", op),
            Op::Block(label, _) => format!("block {}", self.label(*label)),
            Op::Loop(label, _) => format!("loop {}", self.label(*label)),
            Op::Break(label) => format!("break {}", self.label(*label)),
            Op::Return => "return".into(),
        }
    }

    fn plain(&mut self, name: &str, op: &Op) -> String {
        let mut operands = Vec::new();
        op.operands(|value| operands.push(self.value(value)));
        format!("{name} {}", operands.join(", "))
    }

    fn value(&mut self, value: Value) -> String {
        let inline = self
            .kernel
            .values
            .get(value.index())
            .and_then(|info| Some(constant(info.ty, info.constant?)));
        inline.unwrap_or_else(|| format!("%{}", self.values.of(value.0)))
    }

    fn label(&mut self, label: Label) -> String {
        format!("'{}", self.labels.of(label.0))
    }

    fn element(&mut self, var: Var, index: Value) -> String {
        let number = self.vars.of(var.0);
        let index = self.value(index);
        let plain = index == "0"
            && self
                .kernel
                .vars
                .get(var.index())
                .is_some_and(|info| info.len == 1);
        if plain {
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
        format!(
            "{root}[{}] align {}",
            self.value(access.offset),
            access.align
        )
    }

    fn tile(&mut self, tile: &Tile) -> String {
        format!(
            "{} {}({})",
            self.access(&tile.access),
            name(tile.layout),
            self.value(tile.stride)
        )
    }
}
