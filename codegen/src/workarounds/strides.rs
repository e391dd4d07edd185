//! Keeps a driver from holding the addresses of a matrix's lines in registers.
//!
//! - **Driver:** Mesa's for Intel's GPUs, seen in 26.2.
//! - **Fault:** none, but it moves a matrix line by line, with a register for each line's address.
//!   Accesses with the same stride share those, so they stay alive from the first access in a loop
//!   to the last. A few strides then take a third of the registers, and the sums are spilled.
//! - **Tests:** the one below. On the driver, `tests/gpus/resources.rs`.
//!
//! In a loop, each access to a matrix gets a stride that the driver cannot tell from any other:
//!
//! ```text
//! loop '0 {
//!   %m: accumulator<f32, 8x8> = matrix.load p0[0] align 16 rowmajor(32)
//!   matrix.store p2[0] align 16 rowmajor(32), %m
//! }
//! ```
//!
//! ```text
//! %count: i32 = workgroup_count.2
//! %zero: i32 = ushr %count, 31
//! loop '0 {
//!   %0: i32 = mul %zero, 48
//!   %1: i32 = add %0, 32
//!   %m: accumulator<f32, 8x8> = matrix.load p0[0] align 16 rowmajor(%1)
//!   %2: i32 = mul %zero, 80
//!   %3: i32 = add %2, 32
//!   matrix.store p2[0] align 16 rowmajor(%3), %m
//! }
//! ```
//!
//! - **Needs** the last of `ranges` to have run.
//! - **Leaves** perhaps an unused zero, which `dead` removes.

use std::cell::Cell;

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Access, Inst, Kernel, Op};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let pass = Pass {
            copy,
            zero: unknown::zero(copy.builder),
            factor: Cell::new(1),
        };
        copy.block(&copy.old.body, &|inst| pass.rewrite(false, inst));
    });
}

struct Pass<'a, 'b> {
    copy: &'a Rebuild<'b>,
    zero: Val<'b>,
    /// An odd number, which differs for each access.
    factor: Cell<u32>,
}

impl Pass<'_, '_> {
    fn rewrite(&self, is_in_loop: bool, inst: &Inst) {
        let copy = self.copy;
        if !is_in_loop || !matches!(inst.op, Op::MatrixLoad(_) | Op::MatrixStore(..)) {
            let is_in_loop = is_in_loop || matches!(inst.op, Op::Loop(..));
            return copy.copy_exactly(inst, &|inst| self.rewrite(is_in_loop, inst));
        }
        let mut op = copy.op(&inst.op);
        if let Op::MatrixLoad(memory) | Op::MatrixStore(memory, _) = &mut op {
            self.factor.set(self.factor.get() + 2);
            // The driver still sees that the stride is aligned.
            let zero = self.zero * u64::from(self.factor.get() * Access::MAX_ALIGN);
            memory.stride = (zero + copy.builder.val(memory.stride)).id;
        }
        copy.replace(inst, op);
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::text::assert_example;

    #[test]
    fn each_access_in_a_loop_has_its_own_stride() {
        assert_example(include_str!("strides.rs"), super::run);
    }
}
