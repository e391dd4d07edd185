//! Keeps a driver from counting a loop's trips by the most that a limit could be.
//!
//! - **Driver:** Mesa, seen in 26.2.
//! - **Fault:** if a loop is left when `counter < limit`, and it knows a bound on the limit, it takes
//!   that bound for the limit. So it ends the loop too early.
//! - **Tests:** the one below. On the driver, `fuzzer/tests/found/mesa_exit_below_a_limit.txt`.
//!
//! It looks for no bound on the result of arithmetic. So in a loop, the greater side of each such
//! comparison is [hidden](super::idioms), whichever way the comparison is used:
//!
//! ```text
//! %counter: i32 = p4
//! loop '0 {
//!   %limit: i32 = local_id.0
//!   %is_below: bool = ult %counter, %limit
//!   if %is_below {
//!     break '0
//!   }
//! }
//! ```
//!
//! ```text
//! %count: i32 = workgroup_count.2
//! %zero: i32 = ushr %count, 31
//! %counter: i32 = p4
//! loop '0 {
//!   %limit: i32 = local_id.0
//!   %hidden: i32 = xor %limit, %zero
//!   %is_below: bool = ult %counter, %hidden
//!   if %is_below {
//!     break '0
//!   }
//! }
//! ```
//!
//! - **Needs** `narrow` to have run, since the driver finds no bound on 64 bits.
//! - **Leaves** perhaps an unused zero, which `dead` removes.

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Compare, Inst, Kernel, Op, Type};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero(copy.builder);
        copy.block(&copy.old.body, &|inst| outside_loops(copy, zero, inst));
    });
}

fn outside_loops<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    if matches!(inst.op, Op::Loop(..)) {
        in_loop(copy, zero, inst);
    } else {
        copy.copy_exactly(inst, &|inst| outside_loops(copy, zero, inst));
    }
}

/// The builder writes `x <= y` as `!(y < x)`, so these two are the only orders.
fn in_loop<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    match inst.op {
        Op::Compare(Compare::ULt | Compare::SLt, x, y)
            if copy.old.ty(x) != Type::I64
                && copy.old.constant(x).or(copy.old.constant(y)).is_none() =>
        {
            unknown::hide_operands(copy, inst, zero, |operand| operand == y);
        }
        _ => copy.copy_exactly(inst, &|inst| in_loop(copy, zero, inst)),
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn the_greater_side_is_hidden_in_a_loop() {
        assert_example(include_str!("limits.rs"), super::run);
    }
}
