//! Hides from a driver the integer idioms that it recognises and then gets wrong.
//!
//! A value is hidden by an exclusive or with a zero that the driver cannot know to be zero. These were seen on
//! NVIDIA's driver 580, each in a module that is valid and that other drivers run rightly:
//!
//! | Idiom | Fault |
//! |---|---|
//! | Negating an `i8` or an `i16`, then widening it | `MIN` comes out positive |
//! | Swapping the bytes of 16 bits by shifts | The result is zero |
//! | A saturating subtraction in 64 bits, written as a select | It is wrong in some kernels, and loops on it never end |
//! | The sign of an `i64`, written as selects | Some kernels fail to compile |
//! | `f32` to `f16` and back | The rounding is skipped |

use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{Binary, Builtin, Convert, Inst, Kernel, Op, Type},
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
    let result = match (&inst.op, inst.result.map(|result| copy.old.ty(result))) {
        (&Op::Binary(Binary::Sub, x, y), Some(Type::I64)) => hide(copy.val(x)) - copy.val(y),
        (&Op::Select([condition, x, y]), _) => copy.val(condition).select(hide_minus_one(x), hide_minus_one(y)),
        (&Op::Set { var, index, value }, _) => return copy.builder.set(var, copy.val(index), hide_minus_one(value)),
        (Op::Binary(..), Some(ty @ (Type::I8 | Type::I16))) | (Op::Convert(Convert::ToHalf, _), Some(ty)) => {
            hide(copy.builder.op(ty, copy.op(&inst.op)))
        }
        _ => return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst)),
    };
    copy.define(inst, result);
}
