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
use crate::ir::{Binary, Inst, Kernel, Op, Type, Value, eval};

/// Hides constant infinities, and constant divisors of zero.
///
/// - **Driver:** Mesa, seen in 26.2.
/// - **Fault:** arithmetic that an infinity reaches is taken not to be negative, and its `abs` is
///   dropped. On lavapipe, a quotient by zero is junk.
/// - **Tests:** those below. On the driver, `a_product_with_infinity_is_added_to` and
///   `a_literal_zero_divides` in `tests/regressions.rs`.
pub fn run(kernel: &mut Kernel) {
    rebuild(kernel, |copy| {
        let zero = unknown::zero(copy.builder);
        let pass = Infinities { copy, zero };
        copy.block(&copy.old.body, &|inst| pass.rewrite(inst));
    });
}

struct Infinities<'a, 'b> {
    copy: &'a Rebuild<'b>,
    /// The `I32` zero that hides constants.
    zero: Val<'b>,
}

impl<'b> Infinities<'_, 'b> {
    fn rewrite(&self, inst: &Inst) {
        let copy = self.copy;
        let result = match inst.op {
            Op::Binary(Binary::FDiv, x, y) => self.operand(x).binary(Binary::FDiv, self.divisor(y)),
            Op::Binary(op, x, y) => self.operand(x).binary(op, self.operand(y)),
            Op::MulAdd(operands) => {
                let ty = copy.old.ty(operands[0]);
                let operands = operands.map(|old| self.operand(old).id);
                copy.builder.op(ty, Op::MulAdd(operands))
            }
            // The driver follows a constant through a selection or a variable to the arithmetic.
            Op::Select([condition, x, y]) => {
                copy.val(condition).select(self.operand(x), self.operand(y))
            }
            Op::Set { var, index, value } => {
                return copy.builder.set(var, copy.val(index), self.operand(value));
            }
            _ => return copy.copy_exactly(inst, &|inst| self.rewrite(inst)),
        };
        copy.define(inst, result);
    }

    /// An old operand, hidden if it is an infinity.
    fn operand(&self, old: Value) -> Val<'b> {
        if self.float_constant(old).is_some_and(f64::is_infinite) {
            self.hide(old)
        } else {
            self.copy.val(old)
        }
    }

    /// An old divisor, hidden if it is an infinity or a zero.
    fn divisor(&self, old: Value) -> Val<'b> {
        if self.float_constant(old) == Some(0.0) {
            self.hide(old)
        } else {
            self.operand(old)
        }
    }

    fn float_constant(&self, old: Value) -> Option<f64> {
        let ty = self.copy.old.ty(old);
        let bits = self.copy.old.constant(old)?;
        ty.is_float().then(|| eval::float(ty, bits))
    }

    fn hide(&self, old: Value) -> Val<'b> {
        let float = self.copy.val(old);
        let integer = if float.ty() == Type::F32 {
            Type::I32
        } else {
            Type::I64
        };
        (float.bits(integer) ^ self.zero.resize(integer)).bits(float.ty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output};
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
    fn a_zero_is_hidden_only_as_a_divisor() {
        let mut kernel = kernel(|b| {
            let x = input(b, Type::F64);
            let zero = x.like_float(0.0);
            output(zero.binary(Binary::FDiv, x));
            output(x.binary(Binary::FDiv, zero));
        });
        run(&mut kernel);
        assert_ir(
            &kernel,
            "
            %0: i32 = workgroup_count.2
            %1: i32 = ushr %0, 31
            %2: f64 = load p0[0] align 16
            %3: f64 = fdiv 0.0_f64, %2
            store p2[0] align 16, %3
            %4: i64 = convert.unsigned %1
            %5: f64 = convert.bits %4
            %6: f64 = fdiv %2, %5
            store p2[0] align 16, %6
            ",
        );
    }
}
