//! Values that spirl knows, and that a driver's optimiser cannot.
//!
//! Most rest on one limit: no driver that needs them allows 2³¹ workgroups along z, yet its
//! optimiser takes that count for any 32-bit number. The built-in counts one dispatch, so this
//! holds in a grid that is run as several too.

use crate::build::{Builder, Rebuild, Val};
use crate::ir::{Binary, Builtin, Inst, Op, Type, Value};

const Z_AXIS: u8 = 2;

fn workgroups_along_z(b: &Builder) -> Val<'_> {
    b.op(Type::I32, Op::Builtin(Builtin::WorkgroupCount(Z_AXIS)))
}

/// An `I32` that is always zero.
///
/// Only its lowest bit is unknown to the driver.
pub fn zero(b: &Builder) -> Val<'_> {
    workgroups_along_z(b) >> 31
}

/// An `I32` that is always zero, and of which the driver knows no bit.
///
/// An optimiser can take [`zero`] for a condition, and make a copy of a loop for each of its two
/// values. One of the copies then hides nothing. This value gives it no such choice.
pub fn wide_zero(b: &Builder) -> Val<'_> {
    workgroups_along_z(b).binary(Binary::SMin, 0)
}

/// Like [`wide_zero`], for a driver with no such limit: how far the workgroup lies past the grid.
pub fn zero_in_any_grid(b: &Builder) -> Val<'_> {
    let id = b.op(Type::I32, Op::Builtin(Builtin::WorkgroupId(Z_AXIS)));
    let count = workgroups_along_z(b);
    id.binary(Binary::UMax, count) - count
}

/// A `Bool` that is always false.
pub fn never(b: &Builder) -> Val<'_> {
    workgroups_along_z(b).slt(0)
}

/// A number, combined with one of the zeros above.
pub fn hide<'b>(number: Val<'b>, zero: Val<'b>) -> Val<'b> {
    let integer = integer_like(number.ty());
    (number.bits(integer) ^ zero.resize(integer)).bits(number.ty())
}

/// The integer type that has as many bits as a number's.
pub fn integer_like(ty: Type) -> Type {
    match ty {
        Type::F32 => Type::I32,
        Type::F64 => Type::I64,
        integer => integer,
    }
}

/// Copies an instruction that has no blocks, and hides those of its old operands that are suspect.
pub fn hide_operands<'b>(
    copy: &Rebuild<'b>,
    inst: &Inst,
    zero: Val<'b>,
    is_suspect: impl Fn(Value) -> bool,
) {
    let mut op = inst.op.clone();
    op.operands_mut(|operand| {
        let new = copy.val(*operand);
        *operand = if is_suspect(*operand) {
            hide(new, zero).id
        } else {
            new.id
        };
    });
    copy.replace(inst, op);
}

/// Whether an operation is arithmetic, or is a way by which a driver follows a constant to some.
pub fn leads_to_arithmetic(op: &Op) -> bool {
    matches!(
        op,
        Op::Binary(..) | Op::MulAdd(_) | Op::Select(_) | Op::Set { .. }
    )
}
