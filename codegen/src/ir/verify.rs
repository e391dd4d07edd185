//! The verifier. It accepts the IR of every stage, and checks that:
//!
//! - every handle, parameter, allocation and fault that the body names is in its table;
//! - a value is a scalar constant that fits its type, or is defined once and used only where it is
//!   visible;
//! - an instruction has a result exactly when its operation gives one, and the types are those that
//!   [`Op`] states;
//! - a label names one construct, and a `break` is inside it;
//! - a `break` or a `return` is the last instruction of its block;
//! - a variable that is used has elements, a constant index is in range, and a table is whole and
//!   is never set;
//! - an alignment is a power of two up to 16, and a read-only buffer is not written;
//! - a buffer parameter is followed by its length, and an allocation is a multiple of 16 bytes, not
//!   zero if used.

use std::mem::replace;

use super::{
    Access, Binary, Builtin, Compare, Component, Convert, Inst, Kernel, Label, MatrixType, Op,
    Param, Role, Root, Tile, Type, Unary, Value, Var, VarInfo,
};

/// Checks the invariants of the IR. The error names the first instruction that breaks one.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    tables(kernel)?;
    let values = kernel.values.iter().map(|info| {
        if info.constant.is_some() {
            State::Open
        } else {
            State::Ahead
        }
    });
    let labels = vec![State::Ahead; kernel.labels as usize];
    Verifier {
        kernel,
        values: values.collect(),
        labels,
    }
    .block(&kernel.body)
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
                ensure!(
                    matches!(kernel.params.get(index + 1), Some(Param::Scalar(_))),
                    "buffer {index} has no length"
                )
            }
        }
    }
    for (index, shared) in kernel.shared.iter().enumerate() {
        ensure!(
            shared.bytes % 16 == 0,
            "allocation {index} is not a multiple of 16 bytes"
        );
    }
    Ok(())
}

/// Where the walk is, relative to the scope of a value or a label.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Ahead,
    Open,
    Closed,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    values: Vec<State>,
    labels: Vec<State>,
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Inst]) -> Result<(), String> {
        for (position, inst) in block.iter().enumerate() {
            self.inst(inst, position + 1 == block.len())
                .map_err(|message| describe(inst, &message))?;
            inst.op.blocks().try_for_each(|block| self.block(block))?;
            if let Op::Block(label, _) | Op::Loop(label, _) = inst.op {
                self.labels[label.index()] = State::Closed;
            }
        }
        block
            .iter()
            .filter_map(|inst| inst.result)
            .for_each(|value| self.values[value.index()] = State::Closed);
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, last: bool) -> Result<(), String> {
        let mut hidden = None;
        inst.op.operands(|value| {
            if self.values.get(value.index()) != Some(&State::Open) {
                hidden.get_or_insert(value);
            }
        });
        if let Some(value) = hidden {
            return Err(format!("{value:?} is not visible"));
        }
        if let Some(value) = inst.result {
            let state = self
                .values
                .get_mut(value.index())
                .map(|state| replace(state, State::Open));
            ensure!(
                state == Some(State::Ahead),
                "{value:?} is defined twice, is a constant, or is not in the table"
            );
        }
        match inst.op {
            Op::Block(label, _) | Op::Loop(label, _) => self.open(label)?,
            Op::Break(label) => {
                ensure!(
                    self.labels.get(label.index()) == Some(&State::Open),
                    "{label:?} is not in scope"
                )
            }
            _ => {}
        }
        ensure!(
            last || !matches!(inst.op, Op::Break(_) | Op::Return),
            "it is not last in its block"
        );

        let result = inst.result.map(|value| self.kernel.ty(value));
        let typed = match (&inst.op, result) {
            (Op::Intrinsic(call), _) => {
                let operands: Vec<_> = call
                    .operands
                    .iter()
                    .map(|&value| self.kernel.ty(value))
                    .collect();
                call.access
                    .as_ref()
                    .map_or(Ok(true), |access| self.access(access, call.writes_access()))?
                    && call
                        .intrinsic
                        .family()
                        .accepts(&operands, result, call.access.is_some())
            }
            (op, Some(ty)) => self.expression(op, ty)?,
            (op, None) => self.statement(op)?,
        };
        if !typed {
            let mut operands = Vec::new();
            inst.op
                .operands(|value| operands.push(self.kernel.ty(value).to_string()));
            let result = result.map_or("nothing".into(), |ty| ty.to_string());
            return Err(format!(
                "wrong types: ({}) -> {result}",
                operands.join(", ")
            ));
        }
        Ok(())
    }

    fn open(&mut self, label: Label) -> Result<(), String> {
        let state = self
            .labels
            .get_mut(label.index())
            .map(|state| replace(state, State::Open));
        ensure!(
            state == Some(State::Ahead),
            "{label:?} names two constructs, or is not in the table"
        );
        Ok(())
    }

    /// Whether the types are right for an operation that gives a `result`.
    fn expression(&self, op: &Op, result: Type) -> Result<bool, String> {
        let ty = |value: Value| self.kernel.ty(value);
        Ok(match *op {
            Op::Unary(op, a) => ty(a) == result && unary(op, result),
            Op::Binary(op, a, b) => ty(a) == result && ty(b) == result && binary(op, result),
            Op::Compare(op, a, b) => {
                let on_floats = matches!(
                    op,
                    Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe
                );
                result == Type::Bool
                    && ty(a) == ty(b)
                    && if on_floats {
                        ty(a).is_float()
                    } else {
                        ty(a).is_int()
                    }
            }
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
            Op::Load(access) => self.access(&access, false)? && result.bytes() > 0,
            Op::Any(a) => result == Type::Bool && ty(a) == Type::Bool,
            Op::Shuffle { value, lane } => {
                matches!(result, Type::I32 | Type::F32)
                    && ty(value) == result
                    && ty(lane) == Type::I32
            }
            Op::MatrixSplat(a) => {
                matches!(result, Type::Matrix(matrix) if Type::of(matrix.component) == ty(a))
            }
            Op::MatrixLoad(tile) => self.tile(&tile, result, false)?,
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
    fn statement(&self, op: &Op) -> Result<bool, String> {
        let ty = |value: Value| self.kernel.ty(value);
        let fault = |index: u64| {
            ensure!(
                index < self.kernel.faults.len() as u64,
                "fault {index} is not in the table"
            );
            Ok(())
        };
        Ok(match *op {
            Op::Set { var, index, value } => {
                let info = self.element(var, index)?;
                ensure!(info.table.is_none(), "a table is set");
                info.ty == ty(value) && ty(index) == Type::I32
            }
            Op::Store(access, value) => self.access(&access, true)? && ty(value).bytes() > 0,
            Op::MatrixStore(tile, value) => self.tile(&tile, ty(value), true)?,
            Op::Check(condition, index) => {
                fault(index.into()).map(|()| ty(condition) == Type::Bool)?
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

    fn access(&self, access: &Access, writes: bool) -> Result<bool, String> {
        ensure!(
            access.align.is_power_of_two() && access.align <= 16,
            "{} is not an alignment",
            access.align
        );
        let offset = self.kernel.ty(access.offset);
        let addressed = match access.root {
            Root::Buffer(index) => {
                let Some(&Param::Buffer { writable, .. }) = self.kernel.params.get(index as usize)
                else {
                    return Err(format!("parameter {index} is not a buffer"));
                };
                ensure!(writable || !writes, "buffer {index} is read-only");
                is_index(offset)
            }
            Root::Shared(index) => {
                let bytes = self
                    .kernel
                    .shared
                    .get(index as usize)
                    .map_or(0, |shared| shared.bytes);
                ensure!(
                    bytes > 0,
                    "allocation {index} is empty, or is not in the table"
                );
                offset == Type::I32
            }
        };
        Ok(addressed
            && access
                .guard
                .is_none_or(|guard| self.kernel.ty(guard) == Type::Bool))
    }

    fn tile(&self, tile: &Tile, ty: Type, writes: bool) -> Result<bool, String> {
        Ok(self.access(&tile.access, writes)?
            && matches!(ty, Type::Matrix(_))
            && is_index(self.kernel.ty(tile.stride)))
    }
}

fn describe(inst: &Inst, message: &str) -> String {
    let op = match &inst.op {
        Op::If { .. } => "If".into(),
        Op::Block(..) => "Block".into(),
        Op::Loop(..) => "Loop".into(),
        op => format!("{op:?}"),
    };
    format!("{message}, in {op} from {}", inst.at)
}

fn unary(op: Unary, ty: Type) -> bool {
    use Unary::*;
    match op {
        Not => ty.is_int() || ty == Type::Bool,
        CountOnes | ReverseBits | HighestBit => ty == Type::I32,
        FNeg | FAbs | Floor | Ceil | Trunc | RoundEven | Sqrt => ty.is_float(),
        Exp2 | Log2 | Sin | Cos => ty == Type::F32,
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

fn convert(op: Convert, from: Type, to: Type) -> bool {
    let is_float =
        |component| matches!(component, Component::F16 | Component::BF16 | Component::F32);
    from != to
        && match (op, from, to) {
            (Convert::Unsigned, ..) => from.is_int() && to.is_int(),
            (Convert::Signed, ..) => from.is_int() && to.is_int() && from.bits() < to.bits(),
            (Convert::Bits, ..) => from.bits() == to.bits() && from.bits() > 0,
            (Convert::Float, Type::Matrix(a), Type::Matrix(b)) => {
                is_float(a.component)
                    && is_float(b.component)
                    && MatrixType {
                        component: b.component,
                        ..a
                    } == b
            }
            (Convert::Float, ..) => from.is_float() && to.is_float(),
            (Convert::FromUnsigned | Convert::FromSigned, ..) => from.is_int() && to.is_float(),
            (Convert::ToUnsigned | Convert::ToSigned, ..) => from.is_float() && is_index(to),
            (Convert::FromHalf, ..) => (from, to) == (Type::I16, Type::F32),
            (Convert::ToHalf, ..) => (from, to) == (Type::F32, Type::I16),
        }
}

fn product(a: MatrixType, b: MatrixType, c: MatrixType) -> bool {
    [a.role, b.role, c.role] == [Role::A, Role::B, Role::Accumulator]
        && (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
}
