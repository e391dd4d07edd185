//! Keeps a vectoriser from knowing what an index or a divisor can be.
//!
//! - **Driver:** Intel's runtime for CPUs, seen in 2026.2, in a kernel that depends on its
//!   subgroups. Any other kernel has the vectoriser
//!   [switched off](super::loops::hint_against_vectorising).
//! - **Fault:** it finds the wrong element of a private array if the index is one of two constants.
//!   A write at a constant index can reach a lane that has left its loop. And if no active lane's
//!   divisor can be zero, it divides by those of the other lanes unguarded.
//! - **Tests:** the one below. On the driver, `intel_cpu_chosen_index.txt`,
//!   `intel_cpu_store_after_an_exit.txt` and `intel_cpu_idle_lane_divides.txt` in
//!   `fuzzer/tests/found`.
//!
//! So all three are [hidden](super::idioms):
//!
//! ```text
//! var words: [i32; 4]
//! %i: i32 = p4
//! %word: i32 = words[%i]
//! %quotient: i32 = udiv %word, %i
//! words[1] = %quotient
//! ```
//!
//! ```text
//! var words: [i32; 4]
//! %id: i32 = workgroup_id.2
//! %count: i32 = workgroup_count.2
//! %greater: i32 = umax %id, %count
//! %zero: i32 = sub %greater, %count
//! %i: i32 = p4
//! %hidden: i32 = xor %i, %zero
//! %word: i32 = words[%hidden]
//! %quotient: i32 = udiv %word, %hidden
//! %one: i32 = xor %zero, 1
//! words[%one] = %quotient
//! ```
//!
//! - **Needs** folded constants.
//! - **Leaves** perhaps an unused zero, which `dead` removes.

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Inst, Kernel, Op};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero_in_any_grid(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    let suspect = match inst.op {
        Op::Set { var, index, .. } if !copy.old.vars[var.index()].is_plain() => {
            // The value that is stored may be the same constant, and hiding that too is harmless.
            return unknown::hide_operands(copy, inst, zero, |operand| operand == index);
        }
        Op::Get { index, .. } => index,
        Op::Binary(_, _, divisor) if inst.op.divides() => divisor,
        _ => return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst)),
    };
    let is_constant = copy.old.constant(suspect).is_some();
    unknown::hide_operands(copy, inst, zero, |operand| {
        operand == suspect && !is_constant
    });
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn indices_and_divisors_are_hidden() {
        assert_example(include_str!("lanes.rs"), super::run);
    }
}
