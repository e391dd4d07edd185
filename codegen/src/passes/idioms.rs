//! Hides from a driver the integer idioms that it recognises and then gets wrong.
//!
//! A value is hidden by an exclusive or with a zero that the driver cannot know to be zero. These were seen on
//! NVIDIA's driver 580, each in a module that is valid and that other drivers run rightly:
//!
//! | Idiom | Fault |
//! |---|---|
//! | Negating an `i8` or an `i16`, then widening it | `MIN` comes out positive |
//! | Swapping the bytes of 16 bits by shifts | The result is wrong |
//! | A saturating subtraction in 64 bits, written as a select | It is wrong in some kernels, and loops on it never end |
//! | The sign of an `i64`, written as selects | Some kernels fail to compile |
//! | `f32` to `f16` and back | The rounding is skipped |
//! | The low word of a float converted to 64 bits | It saturates at 32 bits |
//!
//! Arithmetic on 8 and 16 bits is done in 32, which is the width of a register anyway.

use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{Binary, Builtin, Compare, Convert, Inst, Kernel, Op, Type},
};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        // No driver that needs this allows 2³¹ workgroups along z.
        let zero = copy.builder.op(Type::I32, Op::Builtin(Builtin::WorkgroupCount(2))) >> 31;
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    let hide = |value: Val<'b>| match value.ty() {
        Type::I64 => value ^ (zero.resize(Type::I64) << 32 | zero.resize(Type::I64)),
        ty => value ^ zero.resize(ty),
    };
    let hide_minus_one = |value| match copy.old.constant(value) {
        Some(u64::MAX) => hide(copy.val(value)),
        _ => copy.val(value),
    };
    let is_short = |value| matches!(copy.old.ty(value), Type::I8 | Type::I16);
    let extend = |value, is_signed| {
        copy.val(value).convert(if is_signed { Convert::Signed } else { Convert::Unsigned }, Type::I32)
    };
    let result = match (&inst.op, inst.result.map(|result| copy.old.ty(result))) {
        (&Op::Binary(op, x, y), Some(ty)) if is_short(x) => {
            let is_signed = matches!(op, Binary::SDiv | Binary::SShr | Binary::SMin | Binary::SMax);
            hide(extend(x, is_signed).binary(op, extend(y, is_signed))).resize(ty)
        }
        (&Op::Compare(op, x, y), _) if is_short(x) => {
            let [x, y] = [x, y].map(|value| extend(value, matches!(op, Compare::SLt | Compare::SLe)));
            hide(x).compare(op, y)
        }
        (&Op::Binary(Binary::Sub, x, y), Some(Type::I64)) => hide(copy.val(x)) - copy.val(y),
        (&Op::Select([condition, x, y]), _) => copy.val(condition).select(hide_minus_one(x), hide_minus_one(y)),
        (&Op::Set { var, index, value }, _) => return copy.builder.set(var, copy.val(index), hide_minus_one(value)),
        (Op::Convert(Convert::ToSigned | Convert::ToUnsigned, _), Some(ty @ Type::I64)) => {
            // The low word must seem to depend on the high one.
            let whole = copy.builder.op(ty, copy.op(&inst.op));
            whole ^ whole >> 32 & zero.resize(ty)
        }
        (Op::Convert(Convert::ToHalf | Convert::ToSigned | Convert::ToUnsigned, _), Some(ty)) => {
            hide(copy.builder.op(ty, copy.op(&inst.op)))
        }
        _ => return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst)),
    };
    copy.define(inst, result);
}
