//! Computes again, after a loop of products, what was known before it and is not needed in it.
//!
//! - **Driver:** Mesa's for Intel's GPUs, seen in 26.2.
//! - **Fault:** none, but it spends a whole register on each value that the lanes share, and would
//!   rather spill one than compute it twice. A part's corner and batch are needed before the loop
//!   for the factors, and after it for the result.
//! - **Tests:** those below. On the driver, `tests/gpus/resources.rs`.
//!
//! The second computation starts from the arguments, the workgroup's id and the values that the loop
//! needs anyway. They are [hidden](unknown::hide), or the driver would merge it with the first.
//!
//! - **Leaves** unused values, which `dead` removes.

use rustc_hash::FxHashSet;

use super::unknown;
use crate::build::{Rebuild, rebuild};
use crate::ir::{Builtin, Inst, Kernel, Op, Type, Value, any_inst, walk};

pub fn run(kernel: &mut Kernel) {
    let Some(last_loop) = kernel.body.iter().rposition(has_loop_of_products) else {
        return;
    };
    rebuild(kernel, |copy| {
        let body = &copy.old.body;
        copy.block(body, &|inst| {
            copy_whole(copy, inst);
            if std::ptr::eq(inst, &body[last_loop]) {
                recompute(copy, &body[..last_loop], &read_by(inst));
            }
        });
    });
}

fn copy_whole(copy: &Rebuild<'_>, inst: &Inst) {
    copy.copy_exactly(inst, &|inst| copy_whole(copy, inst));
}

fn has_loop_of_products(inst: &Inst) -> bool {
    let is_product = |inst: &Inst| matches!(inst.op, Op::MatrixMulAdd(_));
    let is_such_loop =
        |inst: &Inst| matches!(&inst.op, Op::Loop(_, body) if any_inst(body, is_product));
    any_inst(std::slice::from_ref(inst), is_such_loop)
}

fn read_by(inst: &Inst) -> FxHashSet<Value> {
    let mut read = FxHashSet::default();
    walk(std::slice::from_ref(inst), &mut |inst| {
        inst.op.operands(|operand| _ = read.insert(operand));
    });
    read
}

/// Defines again what the `earlier` instructions compute. The values that the loop has `kept` are
/// in registers anyway.
fn recompute(copy: &Rebuild<'_>, earlier: &[Inst], kept: &FxHashSet<Value>) {
    if copy.builder.is_unreachable() {
        return;
    }
    let zero = unknown::zero(copy.builder);
    let is_matrix = |value| copy.old.ty(value).matrix().is_some();
    let mut fresh = FxHashSet::default();
    for inst in earlier {
        let Some(result) = inst.result else {
            continue;
        };
        let is_at_hand = kept.contains(&result)
            || matches!(inst.op, Op::Param(_) | Op::Builtin(Builtin::WorkgroupId(_)));
        let is_integer = matches!(copy.old.ty(result), Type::I32 | Type::I64);
        let is_arithmetic =
            inst.op.is_pure() && !is_matrix(result) && !inst.op.any_operand(is_matrix);
        copy.builder.at.set(inst.at);
        if is_at_hand && is_integer {
            copy.define(inst, unknown::hide(copy.val(result), zero));
            fresh.insert(result);
        } else if !is_at_hand && is_arithmetic && inst.op.any_operand(|it| fresh.contains(&it)) {
            copy.replace(inst, copy.op(&inst.op));
            fresh.insert(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::{assert_pass, assert_unchanged};
    use crate::{ir::Kernel, passes::dead};

    const LOOP: &str = "loop '0 {
          %a: a<f16, 8x16> = matrix.load p0[0] align 16 rowmajor(32)
          %b: b<f16, 16x8> = matrix.load p0[0] align 16 rowmajor(32)
          %c: accumulator<f32, 8x8> = matrix.load p2[0] align 16 rowmajor(32)
          %sum: accumulator<f32, 8x8> = matrix.mul_add %a, %b, %c
          matrix.store p2[0] align 16 rowmajor(32), %sum
          %is_done: bool = eq %row, 0
          if %is_done {
            break '0
          }
        }";

    const BEFORE: &str = "%id: i32 = workgroup_id.0
        %row: i32 = mul %id, 3
        %end: i32 = udiv %row, 7
        %word: i32 = load p0[0] align 4
        store p2[0] align 4, %end";

    fn run(kernel: &mut Kernel) {
        super::run(kernel);
        dead::run(kernel);
    }

    #[test]
    fn arithmetic_starts_again_from_what_the_loop_keeps() {
        assert_pass(
            run,
            &format!(
                "{BEFORE}
                 {LOOP}
                 store p2[4] align 4, %end
                 store p2[8] align 4, %word"
            ),
            &format!(
                "{BEFORE}
                 {LOOP}
                 %count: i32 = workgroup_count.2
                 %zero: i32 = ushr %count, 31
                 %hidden: i32 = xor %row, %zero
                 %again: i32 = udiv %hidden, 7
                 store p2[4] align 4, %again
                 store p2[8] align 4, %word"
            ),
        );
    }

    #[test]
    fn a_kernel_with_no_such_loop_is_left_alone() {
        assert_unchanged(run, &format!("{BEFORE}\nstore p2[4] align 4, %word"));
    }
}
