//! Keeps from a vectoriser the two kinds of private array that it gets wrong.
//!
//! - **Driver:** Intel's runtime for CPUs, seen in 2026.2, in a kernel that depends on its
//!   subgroups. Any other kernel has the vectoriser
//!   [switched off](super::loops::hint_against_vectorising).
//! - **Fault:** it interleaves the arrays of a subgroup's lanes. It then finds the wrong element if
//!   the array holds `bool`s, or if the index is one of two constants.
//! - **Tests:** the one below. On the driver, `fuzzer/tests/found/intel_cpu_*.txt`.
//!
//! So an array of `bool`s holds words, and an index is hidden as [`idioms`](super::idioms) hides
//! values:
//!
//! ```text
//! var flags: [bool; 4]
//! %i: i32 = p4
//! %flag: bool = flags[%i]
//! flags[1] = %flag
//! ```
//!
//! ```text
//! var flags: [i32; 4]
//! %id: i32 = workgroup_id.2
//! %count: i32 = workgroup_count.2
//! %greater: i32 = umax %id, %count
//! %zero: i32 = sub %greater, %count
//! %i: i32 = p4
//! %hidden: i32 = xor %i, %zero
//! %word: i32 = flags[%hidden]
//! %is_clear: bool = eq %word, 0
//! %flag: bool = not %is_clear
//! %stored: i32 = select %is_clear, 0, 1
//! flags[1] = %stored
//! ```
//!
//! - **Needs** `split` to have made plain variables of the arrays that only constants index.
//! - **Leaves** a kernel without arrays just as it was, and perhaps an unused zero.

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Inst, Kernel, Op, Type, Value, Var, walk};

pub fn run(kernel: &mut Kernel) {
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        if let Op::Get { var, .. } = inst.op {
            is_needed |= is_array(kernel, var);
        }
    });
    if !is_needed {
        return;
    }
    rebuild(kernel, |copy| {
        for info in &mut copy.builder.kernel_mut().vars {
            if info.len > 1 && info.ty == Type::Bool {
                info.ty = Type::I32;
            }
        }
        let zero = unknown::zero_in_any_grid(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn is_array(kernel: &Kernel, var: Var) -> bool {
    kernel.vars[var.index()].len > 1
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    let b = copy.builder;
    let holds_bools = |var: Var| copy.old.vars[var.index()].ty == Type::Bool;
    let hidden = |old: Value| {
        let index = copy.val(old);
        if index.constant().is_some() {
            index
        } else {
            index ^ zero
        }
    };
    match inst.op {
        Op::Get { var, index } if is_array(copy.old, var) => {
            let mut element = b.get(var, hidden(index));
            if holds_bools(var) {
                element = !element.eq(0);
            }
            copy.define(inst, element);
        }
        Op::Set { var, index, value } if is_array(copy.old, var) => {
            let mut element = copy.val(value);
            if holds_bools(var) {
                element = element.select(b.u32(1), 0);
            }
            b.set(var, hidden(index), element);
        }
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst)),
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn bools_become_words_and_indices_are_hidden() {
        assert_example(include_str!("arrays.rs"), super::run);
    }
}
