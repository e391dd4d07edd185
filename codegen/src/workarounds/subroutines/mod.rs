//! Writes out the operations on floats for which the driver would call a subroutine.
//!
//! - **Driver:** NVIDIA's, seen in 580.
//! - **Fault:** most of the idioms that it gets wrong, it gets wrong only in a kernel that calls one
//!   of its own subroutines, wherever in the kernel the call is. Those are the division of 64-bit
//!   integers, which [`divisions`](super::divisions) replaces, the quotients of floats, the roots of
//!   `f64`, and the conversions of an `f32` to any type of 64 bits. No other conversion, rounding or
//!   integer operation has that effect.
//! - **Tests:** the one below, and `tests/float_maths/rounding.rs`. On the driver, the programs in
//!   `fuzzer/tests/found` that divide, take a root or convert.
//!
//! Each quotient and root is correctly rounded, as the subroutine's is, and has two ways to it:
//!
//! | Way | Takes | Needs |
//! |---|---|---|
//! | Quick | Operands of moderate size | A `MulAdd` that rounds once |
//! | General | Any operands. It checks an estimate in integers | Nothing |
//!
//! ```text
//! %2: f64 = fdiv %0, %1    =>    result = the quick quotient
//!                                if an operand is not moderate { result = the general quotient }
//! ```
//!
//! The reciprocal of an `f32` root needs no general way, and so no branch.
//!
//! - **Needs** folded constants.
//! - **Leaves** a kernel without such an operation just as it was.

mod float;
mod quotient;
mod reciprocal;
mod root;
mod widening;

use spirl_targets::{Target, TargetInternals};

use self::reciprocal::Seed;
use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Convert, Inst, Kernel, Op, Type, Unary, walk};

pub fn run(kernel: &mut Kernel, target: &Target) {
    let pass = Subroutines {
        rounds_singles: target.features.nearest_rounding && !kernel.fast_math,
        is_known_to_fuse: target.quirks().fuses_mul_add,
        single_seed: if target.quirks().approximates_closely {
            Seed::InverseRoot
        } else {
            Seed::Bits
        },
    };
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        is_needed |= pass.is_call(kernel, inst);
    });
    if is_needed {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| pass.rewrite(copy, inst));
        });
    }
}

struct Subroutines {
    /// Whether the module asks for `f32` to be rounded to nearest. If it does not, the driver's
    /// quotient is an approximation, and no call.
    rounds_singles: bool,
    /// If this is not known, the module finds out when it runs.
    is_known_to_fuse: bool,
    /// The seed for an `F32`.
    single_seed: Seed,
}

/// A result that is right if a condition holds.
struct Quick<'b> {
    result: Val<'b>,
    is_right: Val<'b>,
}

impl Subroutines {
    fn is_call(&self, kernel: &Kernel, inst: &Inst) -> bool {
        match (&inst.op, inst.result.map(|result| kernel.ty(result))) {
            (Op::Binary(Binary::FDiv, ..) | Op::Unary(Unary::Sqrt, _), Some(Type::F64)) => true,
            (Op::Binary(Binary::FDiv, ..), Some(Type::F32)) => self.rounds_singles,
            (
                &Op::Convert(Convert::Float | Convert::ToSigned | Convert::ToUnsigned, x),
                Some(Type::F64 | Type::I64),
            ) => kernel.ty(x) == Type::F32,
            _ => false,
        }
    }

    fn rewrite(&self, copy: &Rebuild<'_>, inst: &Inst) {
        let result = match inst.op {
            Op::Binary(_, x, y) if self.is_call(copy.old, inst) => {
                self.quotient(copy.val(x), copy.val(y))
            }
            Op::Unary(_, x) if self.is_call(copy.old, inst) => {
                let x = copy.val(x);
                self.either(root::quick(x), || root::general(x))
            }
            Op::Convert(op, x) if self.is_call(copy.old, inst) => match op {
                Convert::Float => widening::widen(copy.val(x)),
                _ => widening::to_long(copy.val(x), op == Convert::ToSigned),
            },
            // The new variables are set and read within one trip of any loop.
            _ => return copy.copy_exactly(inst, &|inst| self.rewrite(copy, inst)),
        };
        copy.define(inst, result);
    }

    fn quotient<'b>(&self, x: Val<'b>, y: Val<'b>) -> Val<'b> {
        if let Some(product) = quotient::by_power_of_two(x, y) {
            return product;
        }
        let seed = match x.ty() {
            Type::F32 => self.single_seed,
            _ => Seed::Bits,
        };
        if seed == Seed::InverseRoot
            && self.is_known_to_fuse
            && quotient::is_one(x)
            && let Some(reciprocal) = reciprocal::without_branch(y)
        {
            return reciprocal;
        }
        self.either(quotient::quick(x, y, seed), || quotient::general(x, y))
    }

    fn either<'b>(&self, quick: Quick<'b>, general: impl FnOnce() -> Val<'b>) -> Val<'b> {
        let b = quick.result.builder;
        let is_fused = if self.is_known_to_fuse {
            b.bool(true)
        } else {
            float::fuses_mul_add(quick.result)
        };
        let result = b.local(quick.result);
        b.when(!(quick.is_right & is_fused), || result.set(general()));
        result.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output};
    use crate::ir::any_inst;

    /// The quotients and roots that are left, of one of each for both types.
    fn left(target: &Target, fast_math: bool) -> Vec<String> {
        let mut kernel = kernel(|b| {
            for ty in [Type::F32, Type::F64] {
                output(input(b, ty).binary(Binary::FDiv, input(b, ty)));
                output(input(b, ty).unary(Unary::Sqrt));
            }
        });
        kernel.fast_math = fast_math;
        run(&mut kernel, target);
        let mut left = Vec::new();
        walk(&kernel.body, &mut |inst| match inst.op {
            Op::Binary(Binary::FDiv, x, _) => left.push(format!("{} fdiv", kernel.ty(x))),
            Op::Unary(Unary::Sqrt, x) => left.push(format!("{} sqrt", kernel.ty(x))),
            Op::Unary(Unary::InverseSqrt, _) => left.push("seed".into()),
            _ => {}
        });
        left
    }

    #[test]
    fn only_the_reciprocal_of_a_moderate_multiple_of_a_root_has_no_branch() {
        let branches = |dividend: f64, factor: f64| {
            let mut kernel = kernel(|b| {
                let root = input(b, Type::F32).unary(Unary::Sqrt);
                let divisor = root.binary(Binary::FMul, root.like_float(factor));
                output(root.like_float(dividend).binary(Binary::FDiv, divisor));
            });
            run(&mut kernel, &Target::h100());
            any_inst(&kernel.body, |inst| matches!(inst.op, Op::If { .. }))
        };
        assert!(!branches(1.0, 1e-9));
        assert!(branches(1.0, 1e-20));
        assert!(branches(3.0, 1e-9));
    }

    #[test]
    fn only_what_the_driver_does_without_a_call_is_left() {
        assert_eq!(left(&Target::h100(), false), ["seed", "f32 sqrt"]);
        assert_eq!(left(&Target::h100(), true), ["f32 fdiv", "f32 sqrt"]);
        assert_eq!(left(&Target::vulkan(), false), ["f32 sqrt"]);
    }
}
