//! Copies a kernel through the builder, which folds constants, shares equal values and forwards
//! variables once more.
//!
//! That finds what other passes have exposed. It also finds more than the lowering could, which had
//! to assume that a loop might set any variable: here the whole loop is in view.
//!
//! The pass has one rule of its own. An `if` with an arm that does nothing but panic, as `assert!`
//! and `unwrap` give, becomes a check and then the other arm. Before:
//!
//! ```text
//! %0: i32 = p4
//! %1: bool = ult %0, 10
//! if %1 {
//!   %2: i32 = add 3, 4
//!   store p2[0] align 4, %2
//! } else {
//!   check false else fault 0 (OutOfBounds)
//! }
//! ```
//!
//! After:
//!
//! ```text
//! %0: i32 = p4
//! %1: bool = ult %0, 10
//! check %1 else fault 0 (OutOfBounds)
//! store p2[0] align 4, 7
//! ```
//!
//! It takes any valid IR. It leaves values that are no longer used, so `dead` should follow it.

use crate::{
    build::{Rebuild, rebuild},
    ir::{Block, Inst, Kernel, Op},
};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| block(copy, &copy.old.body));
}

fn block(copy: &Rebuild<'_>, block: &Block) {
    copy.block(block, &|inst| simplify(copy, inst));
}

fn simplify(copy: &Rebuild<'_>, inst: &Inst) {
    if let Op::If {
        condition,
        then,
        otherwise,
    } = &inst.op
    {
        let condition = copy.val(*condition);
        if let Some(fault) = only_panics(copy.old, otherwise) {
            copy.builder.effect(Op::Check(condition.id, fault));
            return block(copy, then);
        }
        if let Some(fault) = only_panics(copy.old, then) {
            copy.builder.effect(Op::Check((!condition).id, fault));
            return block(copy, otherwise);
        }
    }
    copy.copy_exactly(inst, &|inst| simplify(copy, inst));
}

/// The fault of an arm that is nothing but a check which always fails.
fn only_panics(kernel: &Kernel, arm: &[Inst]) -> Option<u32> {
    let [only] = arm else {
        return None;
    };
    match only.op {
        Op::Check(condition, fault) if kernel.constant(condition) == Some(0) => Some(fault),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::run;
    use crate::ir::text::{assert_example, assert_pass, assert_unchanged};

    #[test]
    fn a_panic_in_the_second_arm_becomes_a_check() {
        assert_example(include_str!("simplify.rs"), run);
    }

    #[test]
    fn a_panic_in_the_first_arm_checks_the_opposite() {
        assert_pass(
            run,
            "%n: i32 = p4
             %is_zero: bool = eq %n, 0
             if %is_zero {
               check false else fault 0
             } else {
               store p2[0] align 4, %n
             }",
            "%n: i32 = p4
             %is_zero: bool = eq %n, 0
             %is_not_zero: bool = not %is_zero
             check %is_not_zero else fault 0
             store p2[0] align 4, %n",
        );
    }

    #[test]
    fn an_arm_that_does_more_than_panic_or_may_not_panic_stays() {
        assert_unchanged(
            run,
            "%n: i32 = p4
             %is_zero: bool = eq %n, 0
             %is_small: bool = ult %n, 10
             if %is_zero {
               store p2[0] align 4, 1
               check false else fault 0
             }
             if %is_small {
               check %is_zero else fault 0
             }",
        );
    }

    #[test]
    fn a_variable_is_forwarded_into_a_loop_only_if_the_loop_leaves_it_alone() {
        assert_pass(
            run,
            "var step: i32
             var sum: i32
             step = 4
             sum = 0
             loop 'forever {
               %step: i32 = step
               %sum: i32 = sum
               %next: i32 = add %sum, %step
               sum = %next
             }",
            "var step: i32
             var sum: i32
             step = 4
             sum = 0
             loop 'forever {
               %sum: i32 = sum
               %next: i32 = add %sum, 4
               sum = %next
             }",
        );
    }

    #[test]
    fn a_constant_condition_leaves_one_arm_and_no_check() {
        assert_pass(
            run,
            "check true else fault 0
             if false {
               store p2[0] align 4, 1
             } else {
               store p2[0] align 4, 2
             }",
            "store p2[0] align 4, 2",
        );
    }
}
