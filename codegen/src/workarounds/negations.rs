//! Keeps a driver from seeing negations.
//!
//! - **Driver:** Intel's runtime for CPUs, seen in 2026.2.
//! - **Faults:** it takes a negated float to be the same in every invocation, and so keeps only one
//!   invocation's across a barrier. And where it spreads the sign of a negated integer, it takes
//!   `-MIN` to be positive.
//! - **Tests:** those below. On the driver, `fuzzer/tests/found/intel_cpu_*negation*.txt`.
//!
//! A float's negation becomes an exclusive or with the sign. The optimiser would make a negation of
//! that again, or of a product by -1, so such constants are [hidden](super::idioms). So are the zero
//! that an integer is subtracted from, and the amount of a shift that spreads a sign.
//!
//! ```text
//! %x: f32 = load p0[0] align 4
//! %negated: f32 = fneg %x
//! store p2[0] align 4, %negated
//! ```
//!
//! ```text
//! %id: i32 = workgroup_id.2
//! %count: i32 = workgroup_count.2
//! %greater: i32 = umax %id, %count
//! %zero: i32 = sub %greater, %count
//! %x: f32 = load p0[0] align 4
//! %bits: i32 = convert.bits %x
//! %sign: i32 = xor %zero, 0x80000000
//! %flipped: i32 = xor %bits, %sign
//! %negated: f32 = convert.bits %flipped
//! store p2[0] align 4, %negated
//! ```
//!
//! - **Needs** folded constants.
//! - **Leaves** no `FNeg`, and perhaps an unused zero, which `dead` removes.

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Inst, Kernel, Op, Type, Unary, Value, eval};

pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero_in_any_grid(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    if let Op::Unary(Unary::FNeg, x) = inst.op {
        let float = copy.val(x);
        let bits = float.bits(unknown::integer_like(float.ty()));
        let sign = unknown::hide(bits.like(top_bit(bits.ty())), zero);
        copy.define(inst, (bits ^ sign).bits(float.ty()));
    } else if let Some(suspect) = integer_suspect(copy.old, &inst.op) {
        unknown::hide_operands(copy, inst, zero, |operand| operand == suspect);
    } else if unknown::leads_to_arithmetic(&inst.op) {
        unknown::hide_operands(copy, inst, zero, |operand| may_negate(copy.old, operand));
    } else {
        copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst));
    }
}

fn integer_suspect(kernel: &Kernel, op: &Op) -> Option<Value> {
    match *op {
        Op::Binary(Binary::Sub, x, _) => (kernel.constant(x) == Some(0)).then_some(x),
        Op::Binary(Binary::SShr, x, amount) => {
            let spreads_sign = kernel.constant(amount) == Some(u64::from(kernel.ty(x).bits()) - 1);
            spreads_sign.then_some(amount)
        }
        _ => None,
    }
}

/// Whether a value is a constant with which some arithmetic is a negation.
fn may_negate(kernel: &Kernel, value: Value) -> bool {
    let ty = kernel.ty(value);
    match (ty, kernel.constant(value)) {
        (Type::I32 | Type::I64, Some(bits)) => bits == top_bit(ty),
        (Type::F32 | Type::F64, Some(bits)) => [0.0, -1.0].contains(&eval::float(ty, bits)),
        _ => false,
    }
}

fn top_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

#[cfg(test)]
mod tests {
    use crate::ir::text::{assert_example, assert_pass};

    #[test]
    fn a_negation_flips_a_hidden_sign() {
        assert_example(include_str!("negations.rs"), super::run);
    }

    #[test]
    fn the_sign_of_a_negated_integer_is_hidden() {
        let zero = "%id: i32 = workgroup_id.2
                    %count: i32 = workgroup_count.2
                    %greater: i32 = umax %id, %count
                    %zero: i32 = sub %greater, %count";
        assert_pass(
            super::run,
            "%x: i32 = p4
             %negated: i32 = sub 0, %x
             %sign: i32 = sshr %negated, 31",
            &format!(
                "{zero}
                 %x: i32 = p4
                 %negated: i32 = sub %zero, %x
                 %amount: i32 = xor %zero, 31
                 %sign: i32 = sshr %negated, %amount"
            ),
        );
    }
}
