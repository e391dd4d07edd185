//! Keeps a driver from two mistakes with the most that it thinks a value can be.
//!
//! - **Driver:** Mesa, seen in 26.2.
//! - **Faults:** if a loop is left when `counter < limit`, it takes the limit's bound for the limit,
//!   and ends the loop too early. And it takes 8 or 16 bits that are shifted right with their sign
//!   not to be negative.
//! - **Tests:** those below. On the driver, `mesa_exit_below_a_limit.txt` and
//!   `mesa_signed_shift_of_a_byte.txt` in `fuzzer/tests/found`.
//!
//! Such a shift is done in 32 bits. As a limit, the result of arithmetic gets no bound. So in a loop,
//! the greater side of a comparison is [hidden](super::idioms), whichever way that is used:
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
use crate::ir::{Binary, Compare, Convert, Inst, Kernel, Op, Type};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, false, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, is_in_loop: bool, inst: &Inst) {
    let old = copy.old;
    match inst.op {
        // The builder writes `x <= y` as `!(y < x)`, so these two are the only orders.
        Op::Compare(Compare::ULt | Compare::SLt, x, y)
            if is_in_loop
                && old.ty(x) != Type::I64
                && old.constant(x).or(old.constant(y)).is_none() =>
        {
            unknown::hide_operands(copy, inst, zero, |operand| operand == y);
        }
        Op::Binary(Binary::SShr, x, amount) if old.ty(x).bits() < 32 => {
            let word = copy.val(x).convert(Convert::Signed, Type::I32);
            let shifted = word.binary(Binary::SShr, copy.val(amount).resize(Type::I32));
            copy.define(inst, shifted.resize(old.ty(x)));
        }
        _ => {
            let is_in_loop = is_in_loop || matches!(inst.op, Op::Loop(..));
            copy.copy_exactly(inst, &|inst| rewrite(copy, zero, is_in_loop, inst));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::{assert_example, assert_pass};

    #[test]
    fn the_greater_side_is_hidden_in_a_loop() {
        assert_example(include_str!("upper_bounds.rs"), super::run);
    }

    #[test]
    fn a_byte_is_shifted_as_a_word() {
        assert_pass(
            super::run,
            "%byte: i8 = load p0[0] align 1
             %sign: i8 = sshr %byte, 7_i8
             store p2[0] align 1, %sign",
            "%count: i32 = workgroup_count.2
             %zero: i32 = ushr %count, 31
             %byte: i8 = load p0[0] align 1
             %word: i32 = convert.signed %byte
             %shifted: i32 = sshr %word, 7
             %sign: i8 = convert.unsigned %shifted
             store p2[0] align 1, %sign",
        );
    }
}
