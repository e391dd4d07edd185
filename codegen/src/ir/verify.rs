//! The verifier. It accepts the IR of every stage, and runs after each pass in a build with debug
//! assertions. These are the invariants that it checks.
//!
//! Tables:
//!
//! - Every value, variable, label, parameter, allocation and fault that the body names is in its
//!   table.
//! - A constant is a scalar, and fits its type.
//! - A constant table has as many entries as its variable has elements, and each fits.
//! - A scalar parameter is an `I32` or an `I64`, and a buffer is followed by its length.
//! - An allocation of workgroup memory is a multiple of 16 bytes, and is not empty if it is used.
//!
//! Values:
//!
//! - A value that is not a constant is defined once, and used only where it is visible: after its
//!   instruction, in the same block or in one nested there.
//! - An instruction has a result exactly when its operation gives one.
//! - The types of the operands and of the result are those that [`Op`] states, or that an
//!   intrinsic's family accepts.
//!
//! Control flow:
//!
//! - A label names one construct, and every `break` to it is inside that construct.
//! - A `break` or a `return` is the last instruction of its block.
//!
//! Variables and memory:
//!
//! - A variable that is used has elements, and a constant index is in range.
//! - A constant table is never set.
//! - An alignment is a power of two, up to 16.
//! - A read-only buffer is never written.
//!
//! What depends on values at run time is for the simulator to check: that an access is in bounds
//! and aligned, and that a whole scope reaches each collective.

use super::{
    Access, Binary, Builtin, Call, Compare, Component, Convert, Inst, Kernel, Label, MatrixAccess,
    MatrixType, Op, Param, Role, Root, Type, Unary, Value, Var, VarInfo,
};

/// Checks the invariants of the IR. The error names the first instruction that breaks one.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    tables(kernel)?;
    let values = kernel.values.iter().map(|info| match info.constant {
        Some(_) => State::Open,
        None => State::Ahead,
    });
    let mut verifier = Verifier {
        kernel,
        values: values.collect(),
        labels: vec![State::Ahead; kernel.labels as usize],
    };
    verifier.block(&kernel.body)
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

fn is_number(ty: Type) -> bool {
    ty.is_int() || ty.is_float()
}

fn is_scalar(ty: Type) -> bool {
    ty == Type::Bool || is_number(ty)
}

fn is_index(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

/// The number of words in a vector, and zero for any other type.
fn words(ty: Type) -> u32 {
    if matches!(ty, Type::I32x2 | Type::I32x4) {
        ty.bytes() / 4
    } else {
        0
    }
}

fn tables(kernel: &Kernel) -> Result<(), String> {
    let fits = |ty: Type, bits: u64| is_scalar(ty) && bits <= ty.mask();
    for (index, info) in kernel.values.iter().enumerate() {
        ensure!(
            info.constant.is_none_or(|bits| fits(info.ty, bits)),
            "constant {index} does not fit {}",
            info.ty
        );
    }
    for (index, var) in kernel.vars.iter().enumerate() {
        let Some(table) = &var.table else { continue };
        let whole = table.len() == var.len as usize && table.iter().all(|&bits| fits(var.ty, bits));
        ensure!(
            whole,
            "table {index} does not fit [{}; {}]",
            var.ty,
            var.len
        );
    }
    for (index, param) in kernel.params.iter().enumerate() {
        match param {
            Param::Scalar(ty) => ensure!(is_index(*ty), "parameter {index} has type {ty}"),
            Param::Buffer { .. } => {
                let has_length = matches!(kernel.params.get(index + 1), Some(Param::Scalar(_)));
                ensure!(has_length, "buffer {index} has no length");
            }
        }
    }
    for (index, shared) in kernel.shared.iter().enumerate() {
        ensure!(
            shared.bytes.is_multiple_of(Access::MAX_ALIGN),
            "allocation {index} is not a multiple of 16 bytes"
        );
    }
    Ok(())
}

/// Where the walk is, relative to the scope of a value or a label.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The walk has not met its definition yet.
    Ahead,
    /// It may be used.
    Open,
    /// Its scope has ended.
    Closed,
}

/// Opens the scope of the entry at `index`. Returns false if there is no such entry, or if it has
/// been defined before.
fn open(states: &mut [State], index: usize) -> bool {
    match states.get_mut(index) {
        Some(state @ State::Ahead) => {
            *state = State::Open;
            true
        }
        _ => false,
    }
}

/// Whether an operation is intact, in which case the `bool` says whether its types are right too.
/// Wrong types get one message for all operations, in [`Verifier::types`].
type Typed = Result<bool, String>;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    values: Vec<State>,
    labels: Vec<State>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Inst]) -> Result<(), String> {
        for (position, inst) in block.iter().enumerate() {
            let is_last = position + 1 == block.len();
            self.inst(inst, is_last)
                .map_err(|message| describe(inst, &message))?;
            for nested in inst.op.blocks() {
                self.block(nested)?;
            }
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                self.labels[label.index()] = State::Closed;
            }
        }
        for value in block.iter().filter_map(|inst| inst.result) {
            self.values[value.index()] = State::Closed;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, is_last: bool) -> Result<(), String> {
        if let Some(value) = self.hidden_operand(&inst.op) {
            return Err(format!("{value:?} is not visible"));
        }
        if let Some(value) = inst.result {
            ensure!(
                open(&mut self.values, value.index()),
                "{value:?} is defined twice, is a constant, or is not in the table"
            );
        }
        match inst.op {
            Op::Block(label, _) | Op::Loop(label, _) => ensure!(
                open(&mut self.labels, label.index()),
                "{label:?} names two constructs, or is not in the table"
            ),
            Op::Break(label) => ensure!(self.encloses(label), "{label:?} is not in scope"),
            _ => {}
        }
        ensure!(
            is_last || !inst.op.is_terminator(),
            "it is not last in its block"
        );
        self.types(inst)
    }

    /// The first operand that may not be used here.
    fn hidden_operand(&self, op: &Op) -> Option<Value> {
        let mut hidden = None;
        op.operands(|value| {
            if self.values.get(value.index()) != Some(&State::Open) {
                hidden = hidden.or(Some(value));
            }
        });
        hidden
    }

    fn encloses(&self, label: Label) -> bool {
        self.labels.get(label.index()) == Some(&State::Open)
    }

    fn types(&self, inst: &Inst) -> Result<(), String> {
        let result = inst.result.map(|value| self.kernel.ty(value));
        let is_well_typed = match (&inst.op, result) {
            (Op::Intrinsic(call), _) => self.intrinsic(call, result)?,
            (op, Some(ty)) => self.expression(op, ty)?,
            (op, None) => self.statement(op)?,
        };
        if is_well_typed {
            return Ok(());
        }
        let mut operands = Vec::new();
        inst.op
            .operands(|value| operands.push(self.kernel.ty(value).to_string()));
        let operands = operands.join(", ");
        let result = result.map_or("nothing".into(), |ty| ty.to_string());
        Err(format!("wrong types: ({operands}) -> {result}"))
    }

    fn intrinsic(&self, call: &Call, result: Option<Type>) -> Typed {
        let usage = if call.writes_access() {
            Use::Write
        } else {
            Use::Read
        };
        if let Some(access) = &call.access
            && !self.access(access, usage)?
        {
            return Ok(false);
        }
        let operands: Vec<_> = call
            .operands
            .iter()
            .map(|&value| self.kernel.ty(value))
            .collect();
        let family = call.intrinsic.family();
        Ok(family.accepts(&operands, result, call.access.is_some()))
    }

    /// Whether the types are right for an operation that gives a `result`.
    fn expression(&self, op: &Op, result: Type) -> Typed {
        let ty = |value: Value| self.kernel.ty(value);
        Ok(match *op {
            Op::Unary(op, a) => ty(a) == result && unary(op, result),
            Op::Binary(op, a, b) => ty(a) == result && ty(b) == result && binary(op, result),
            Op::Compare(op, a, b) => result == Type::Bool && ty(a) == ty(b) && compare(op, ty(a)),
            Op::Convert(op, a) => convert(op, ty(a), result),
            Op::MulAdd(all) => result.is_float() && all.map(ty) == [result; 3],
            Op::Select(all) => is_scalar(result) && all.map(ty) == [Type::Bool, result, result],
            Op::Pack(ref all) => {
                !all.is_empty()
                    && all.len() == words(result) as usize
                    && all.iter().all(|&a| ty(a) == Type::I32)
            }
            Op::Extract(a, word) => result == Type::I32 && word < words(ty(a)),
            Op::Builtin(builtin) => {
                if let Builtin::LocalId(axis)
                | Builtin::WorkgroupId(axis)
                | Builtin::WorkgroupCount(axis) = builtin
                {
                    ensure!(axis < 3, "there is no axis {axis}");
                }
                result == Type::I32
            }
            Op::Param(index) => match self.kernel.params.get(index as usize) {
                Some(Param::Scalar(ty)) => result == *ty,
                _ => return Err(format!("parameter {index} is not a scalar")),
            },
            Op::Get { var, index } => {
                self.element(var, index)?.ty == result && ty(index) == Type::I32
            }
            Op::Load(access) => self.access(&access, Use::Read)? && result.bytes() > 0,
            Op::Any(a) => result == Type::Bool && ty(a) == Type::Bool,
            Op::Shuffle { value, lane } => {
                matches!(result, Type::I32 | Type::F32)
                    && ty(value) == result
                    && ty(lane) == Type::I32
            }
            Op::MatrixSplat(a) => {
                matches!(result, Type::Matrix(matrix) if Type::of(matrix.component) == ty(a))
            }
            Op::MatrixLoad(memory) => self.matrix_access(&memory, result, Use::Read)?,
            Op::MatrixMulAdd(all) => match all.map(ty) {
                [Type::Matrix(a), Type::Matrix(b), Type::Matrix(c)] => {
                    result == Type::Matrix(c) && product(a, b, c)
                }
                _ => false,
            },
            _ => false,
        })
    }

    /// Whether the types are right for an operation that gives nothing.
    fn statement(&self, op: &Op) -> Typed {
        let ty = |value: Value| self.kernel.ty(value);
        Ok(match *op {
            Op::Set { var, index, value } => {
                let info = self.element(var, index)?;
                ensure!(info.table.is_none(), "a table is set");
                info.ty == ty(value) && ty(index) == Type::I32
            }
            Op::Store(access, value) => self.access(&access, Use::Write)? && ty(value).bytes() > 0,
            Op::MatrixStore(memory, value) => self.matrix_access(&memory, ty(value), Use::Write)?,
            Op::Check(condition, fault) => {
                let is_listed = (fault as usize) < self.kernel.faults.len();
                ensure!(is_listed, "fault {fault} is not in the table");
                ty(condition) == Type::Bool
            }
            // A constant index is not checked: one that stands for "no fault" may be folded into a
            // dead branch.
            Op::Report(index) => ty(index) == Type::I32,
            Op::If { condition, .. } => ty(condition) == Type::Bool,
            Op::Barrier(_) | Op::Block(..) | Op::Loop(..) | Op::Break(_) | Op::Return => true,
            _ => false,
        })
    }

    fn element(&self, var: Var, index: Value) -> Result<&VarInfo, String> {
        let info = self
            .kernel
            .vars
            .get(var.index())
            .ok_or_else(|| format!("{var:?} is not in the table"))?;
        let index = self.kernel.constant(index).unwrap_or(0);
        ensure!(
            index < info.len.into(),
            "index {index} is out of range for length {}",
            info.len
        );
        Ok(info)
    }

    fn access(&self, access: &Access, usage: Use) -> Typed {
        let align = access.align;
        ensure!(
            align.is_power_of_two() && align <= Access::MAX_ALIGN,
            "{align} is not an alignment"
        );
        let offset = self.kernel.ty(access.offset);
        let offset_fits = match access.root {
            Root::Buffer(index) => {
                let param = self.kernel.params.get(index as usize);
                let Some(&Param::Buffer { writable, .. }) = param else {
                    return Err(format!("parameter {index} is not a buffer"));
                };
                ensure!(
                    writable || usage == Use::Read,
                    "buffer {index} is read-only"
                );
                is_index(offset)
            }
            Root::Shared(index) => {
                let allocation = self.kernel.shared.get(index as usize);
                ensure!(
                    allocation.is_some_and(|shared| shared.bytes > 0),
                    "allocation {index} is empty, or is not in the table"
                );
                offset == Type::I32
            }
        };
        let guard = access.guard.map(|guard| self.kernel.ty(guard));
        Ok(offset_fits && matches!(guard, None | Some(Type::Bool)))
    }

    fn matrix_access(&self, memory: &MatrixAccess, ty: Type, usage: Use) -> Typed {
        Ok(self.access(&memory.access, usage)?
            && matches!(ty, Type::Matrix(_))
            && is_index(self.kernel.ty(memory.stride)))
    }
}

/// Adds the instruction to a message, without the blocks nested in it.
fn describe(inst: &Inst, message: &str) -> String {
    let op = match &inst.op {
        Op::If { .. } => "If".into(),
        Op::Block(..) => "Block".into(),
        Op::Loop(..) => "Loop".into(),
        op => format!("{op:?}"),
    };
    format!("{message}, in {op} from {}", inst.at)
}

// Each function below says whether an operation is defined on the types.

fn unary(op: Unary, ty: Type) -> bool {
    use Unary::*;
    match op {
        Not => ty.is_int() || ty == Type::Bool,
        CountOnes | ReverseBits | HighestBit => ty == Type::I32,
        FNeg | FAbs | Floor | Ceil | Trunc | RoundEven | Sqrt => ty.is_float(),
        InverseSqrt | Exp2 | Log2 | Sin | Cos => ty == Type::F32,
    }
}

fn binary(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        And | Or | Xor => ty.is_int() || ty == Type::Bool,
        Add | Sub | Mul | UDiv | URem | SDiv | Shl | UShr | SShr | UMin | UMax | SMin | SMax => {
            ty.is_int()
        }
        FAdd | FSub | FMul | FDiv | FMin | FMax => ty.is_float(),
    }
}

fn compare(op: Compare, ty: Type) -> bool {
    use Compare::*;
    match op {
        Eq | Ne | ULt | ULe | SLt | SLe => ty.is_int(),
        FEq | FNe | FLt | FLe => ty.is_float(),
    }
}

fn convert(op: Convert, from: Type, to: Type) -> bool {
    if from == to {
        return false;
    }
    match op {
        Convert::Unsigned => from.is_int() && to.is_int(),
        Convert::Signed => from.is_int() && to.is_int() && from.bits() < to.bits(),
        Convert::Bits => from.bits() == to.bits() && from.bits() > 0,
        Convert::Float => match (from, to) {
            (Type::Matrix(from), Type::Matrix(to)) => convert_matrix(from, to),
            _ => from.is_float() && to.is_float(),
        },
        Convert::FromUnsigned | Convert::FromSigned => from.is_int() && to.is_float(),
        Convert::ToUnsigned | Convert::ToSigned => from.is_float() && is_index(to),
        Convert::FromHalf => from == Type::I16 && to == Type::F32,
        Convert::ToHalf => from == Type::F32 && to == Type::I16,
    }
}

fn convert_matrix(from: MatrixType, to: MatrixType) -> bool {
    let converts =
        |component| matches!(component, Component::F16 | Component::BF16 | Component::F32);
    let converted = MatrixType {
        component: to.component,
        ..from
    };
    converts(from.component) && converts(to.component) && converted == to
}

fn product(a: MatrixType, b: MatrixType, c: MatrixType) -> bool {
    let have_roles = a.role == Role::A && b.role == Role::B && c.role == Role::Accumulator;
    have_roles && a.rows == c.rows && a.columns == b.rows && b.columns == c.columns
}
