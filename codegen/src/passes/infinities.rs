//! Hides from Mesa the float constants that it gets wrong. Both faults were seen in 26.2.
//!
//! | Constant | Fault |
//! |---|---|
//! | An infinity that reaches arithmetic | The result is taken not to be negative, and its `abs` is dropped |
//! | A divisor of zero | The quotient is junk, on lavapipe |

use super::idioms::unknown_zero;
use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{Binary, Inst, Kernel, Op, Type, Value, eval},
};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown_zero(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    let hide_if = |value: Value, is_risky: fn(f64) -> bool| {
        let ty = copy.old.ty(value);
        let val = copy.val(value);
        if !ty.is_float()
            || !copy
                .old
                .constant(value)
                .is_some_and(|bits| is_risky(eval::float(ty, bits)))
        {
            return val;
        }
        let integer = if ty == Type::F32 {
            Type::I32
        } else {
            Type::I64
        };
        (val.bits(integer) ^ zero.resize(integer)).bits(ty)
    };
    let hide = |value| hide_if(value, f64::is_infinite);
    let result = match inst.op {
        Op::Binary(Binary::FDiv, x, y) => {
            hide(x).binary(Binary::FDiv, hide_if(y, |y| y.is_infinite() || y == 0.0))
        }
        Op::Binary(op, x, y) if copy.old.ty(x).is_float() => hide(x).binary(op, hide(y)),
        Op::MulAdd(all) => copy.builder.op(
            copy.old.ty(all[0]),
            Op::MulAdd(all.map(|value| hide(value).id)),
        ),
        Op::Select([condition, x, y]) if copy.old.ty(x).is_float() => {
            copy.val(condition).select(hide(x), hide(y))
        }
        Op::Set { var, index, value } if copy.old.ty(value).is_float() => {
            return copy.builder.set(var, copy.val(index), hide(value));
        }
        _ => return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst)),
    };
    copy.define(inst, result);
}
