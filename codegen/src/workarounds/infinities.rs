//! Hides from a driver the float constants that it gets wrong.
//!
//! The constant's bits are combined with a zero that the driver cannot know, so that it reaches the
//! arithmetic as a value like any other:
//!
//! ```text
//! %1: f32 = fmul %0, inf_f32    =>    %1: i32 = xor %zero, 0x7f800000
//!                                     %2: f32 = convert.bits %1
//!                                     %3: f32 = fmul %0, %2
//! ```
//!
//! - **Needs** exact floats, and folded constants: one that is folded later is not hidden.
//! - **Leaves** perhaps an unused zero, which `dead` removes.

use super::unknown;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Inst, Kernel, Op, Value, eval};

/// Hides constant infinities, and each side of a division that may be zero.
///
/// - **Driver:** Mesa, seen in 26.2.
/// - **Fault:** arithmetic that an infinity reaches is taken not to be negative, and its `abs` is
///   dropped. On lavapipe, a quotient by what it finds to be zero is junk, and one of zero is +0
///   whatever the divisor.
/// - **Tests:** those below. On the driver, `a_product_with_infinity_is_added_to` and
///   `a_literal_zero_divides` in `tests/regressions.rs`, and `fuzzer/tests/found/mesa_*zero*.txt`.
pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero(copy.builder);
        copy.block(&copy.old.body, &|inst| rewrite(copy, zero, inst));
    });
}

fn rewrite<'b>(copy: &Rebuild<'b>, zero: Val<'b>, inst: &Inst) {
    if !unknown::leads_to_arithmetic(&inst.op) {
        return copy.copy_exactly(inst, &|inst| rewrite(copy, zero, inst));
    }
    let is_division = matches!(inst.op, Op::Binary(Binary::FDiv, ..));
    unknown::hide_operands(copy, inst, zero, |operand| {
        match float_constant(copy.old, operand) {
            Some(constant) => constant.is_infinite() || is_division && constant == 0.0,
            None => is_division,
        }
    });
}

fn float_constant(kernel: &Kernel, value: Value) -> Option<f64> {
    let ty = kernel.ty(value);
    let bits = kernel.constant(value)?;
    ty.is_float().then(|| eval::float(ty, bits))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output};
    use crate::ir::Type;
    use crate::ir::text::assert_ir;

    #[test]
    fn an_infinity_is_hidden_on_each_way_to_arithmetic() {
        let mut kernel = kernel(|b| {
            let x = input(b, Type::F32);
            let infinity = x.like_float(f64::INFINITY);
            output(x.binary(Binary::FMul, infinity));
            output(b.op(Type::F32, Op::MulAdd([x.id, x.id, infinity.id])));
            output(input(b, Type::I32).eq(0).select(infinity, x));
            b.local(infinity);
            output(infinity);
        });
        run(&mut kernel);
        assert_ir(
            &kernel,
            "
            var v0: f32
            %0: i32 = workgroup_count.2
            %1: i32 = ushr %0, 31
            %2: f32 = load p0[0] align 16
            %3: i32 = xor %1, 2139095040
            %4: f32 = convert.bits %3
            %5: f32 = fmul %2, %4
            store p2[0] align 16, %5
            %6: f32 = mul_add %2, %2, %4
            store p2[0] align 16, %6
            %7: i32 = load p0[0] align 16
            %8: bool = eq %7, 0
            %9: f32 = select %8, %4, %2
            store p2[0] align 16, %9
            v0 = %4
            store p2[0] align 16, inf_f32
            ",
        );
    }

    #[test]
    fn what_may_be_zero_is_hidden_in_a_division() {
        let mut kernel = kernel(|b| {
            let x = input(b, Type::F32);
            output(x.like_float(0.0).binary(Binary::FDiv, x));
            output(x.binary(Binary::FDiv, x.like_float(3.0)));
        });
        run(&mut kernel);
        assert_ir(
            &kernel,
            "
            %0: i32 = workgroup_count.2
            %1: i32 = ushr %0, 31
            %2: f32 = load p0[0] align 16
            %3: f32 = convert.bits %1
            %4: i32 = convert.bits %2
            %5: i32 = xor %4, %1
            %6: f32 = convert.bits %5
            %7: f32 = fdiv %3, %6
            store p2[0] align 16, %7
            %8: f32 = fdiv %6, 3.0_f32
            store p2[0] align 16, %8
            ",
        );
    }
}
