//! Divides 64-bit integers by products, in place of the driver's own subroutine.
//!
//! - **Driver:** NVIDIA's, seen in 580.
//! - **Fault:** where a kernel calls that subroutine twice, the second call may overwrite the first
//!   one's result.
//! - **Tests:** those below. On the driver, `fuzzer/tests/found/nvidia_two_long_divisions.txt`.
//!
//! A quotient is the high half of the dividend times 2⁶⁴ / divisor. That reciprocal is rounded
//! down, so the product may be a little short, and the remainder shows by how much. The reciprocal
//! of a constant is worked out here. Any other comes from Newton's method on integers, as in
//! Rodeheffer's "Software Integer Division" (2008).
//!
//! ```text
//! %1: i64 = udiv %0, 6_i64    =>    %estimate: i64 = the high half of %0 * 0x2aaaaaaaaaaaaaaa
//!                                   %1: i64 = %estimate + (%0 - %estimate * 6 >= 6)
//! ```
//!
//! - **Needs** `narrow` to have made every division that it can a 32-bit one.
//! - **Leaves** no division of an `I64`, and a kernel without one just as it was.

use crate::build::{Rebuild, Val, rebuild};
use crate::ir::{Binary, Inst, Kernel, Op, Type, Unary, walk};

/// The first guess has 14 right bits, and each step doubles them.
const NEWTON_STEPS: u32 = 3;

pub fn run(kernel: &mut Kernel) {
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        is_needed |= is_long_division(kernel, inst);
    });
    if is_needed {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| rewrite(copy, inst));
        });
    }
}

fn is_long_division(kernel: &Kernel, inst: &Inst) -> bool {
    inst.op.divides() && inst.result.is_some_and(|id| kernel.ty(id) == Type::I64)
}

fn rewrite(copy: &Rebuild<'_>, inst: &Inst) {
    match inst.op {
        Op::Binary(op, x, y) if is_long_division(copy.old, inst) => {
            let dividend = copy.val(x);
            let divisor = copy.val(y);
            let result = match op {
                Binary::SDiv => signed_quotient(dividend, divisor),
                Binary::URem => divide(dividend, divisor).remainder,
                _ => divide(dividend, divisor).quotient,
            };
            copy.define(inst, result);
        }
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, inst)),
    }
}

fn signed_quotient<'b>(dividend: Val<'b>, divisor: Val<'b>) -> Val<'b> {
    let negated_if = |condition: Val<'b>, x: Val<'b>| condition.select(x.like(0) - x, x);
    let magnitude = |x: Val<'b>| negated_if(x.slt(0), x);
    let quotient = divide(magnitude(dividend), magnitude(divisor)).quotient;
    negated_if(dividend.slt(0) ^ divisor.slt(0), quotient)
}

struct Division<'b> {
    quotient: Val<'b>,
    remainder: Val<'b>,
}

fn divide<'b>(dividend: Val<'b>, divisor: Val<'b>) -> Division<'b> {
    match divisor.constant() {
        // A check keeps a division by zero from running, so any result will do for one.
        Some(constant) => {
            let reciprocal = divisor.like(u64::MAX / constant.max(1));
            divide_with(dividend, divisor, reciprocal, 1)
        }
        None => divide_with(dividend, divisor, reciprocal(divisor), 2),
    }
}

/// A reciprocal that is too small by up to `error` gives a quotient that is too.
fn divide_with<'b>(
    dividend: Val<'b>,
    divisor: Val<'b>,
    reciprocal: Val<'b>,
    error: u32,
) -> Division<'b> {
    let mut quotient = high_product(dividend, reciprocal);
    let mut remainder = dividend - quotient * divisor;
    for _ in 0..error {
        let is_done = remainder.ult(divisor);
        quotient = is_done.select(quotient, quotient + 1);
        remainder = is_done.select(remainder, remainder - divisor);
    }
    Division {
        quotient,
        remainder,
    }
}

/// Less than 2⁶⁴ / `divisor`, by less than 2.
fn reciprocal(divisor: Val<'_>) -> Val<'_> {
    let low = divisor.resize(Type::I32);
    let high = (divisor >> 32).resize(Type::I32);
    let highest_bit = high.eq(0).select(
        low.unary(Unary::HighestBit),
        high.unary(Unary::HighestBit) + 32,
    );
    let highest_bit = highest_bit.resize(Type::I64);

    // The divisor's first 16 bits are rounded up, so that the guess is too small.
    let normalised = divisor << (divisor.like(63) - highest_bit);
    let leading = (normalised >> 48).resize(Type::I32) + 1;
    let guess = leading.like(u32::MAX.into()) / leading;
    let mut reciprocal = guess.resize(Type::I64) << 47 >> highest_bit;

    for _ in 0..NEWTON_STEPS {
        // This is 2⁶⁴ less the product, since it wraps.
        let shortfall = (divisor.like(0) - divisor) * reciprocal;
        reciprocal = reciprocal + high_product(reciprocal, shortfall);
    }
    reciprocal
}

/// The high 64 bits of a product, from the products of the words.
fn high_product<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let low = |long: Val<'b>| long.resize(Type::I32).resize(Type::I64);
    let high = |long: Val<'b>| long >> 32;
    let first = high(x) * low(y) + high(low(x) * low(y));
    let second = low(x) * high(y) + low(first);
    high(x) * high(y) + high(first) + high(second)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output};

    /// Powers of two and their neighbours, and random numbers of every length.
    fn samples() -> Vec<u64> {
        let mut random = fastrand::Rng::with_seed(64);
        let mut samples = vec![u64::MAX, u64::MAX - 1];
        for bits in 0..64 {
            let power = 1u64 << bits;
            samples.extend([power - 1, power, power + 1, random.u64(..) >> bits]);
        }
        samples
    }

    /// The builder folds arithmetic on constants, and so runs the sequences.
    #[test]
    fn both_reciprocals_give_the_hosts_quotient() {
        let samples = samples();
        for &divisor in samples.iter().filter(|&&divisor| divisor != 0) {
            kernel(|b| {
                let by = b.u64(divisor);
                let computed = reciprocal(by);
                let largest_multiple = u64::MAX / divisor * divisor;
                let edges = [u64::MAX, largest_multiple, largest_multiple - 1, divisor];
                for &dividend in samples.iter().step_by(23).chain(&edges) {
                    let x = b.u64(dividend);
                    for division in [divide(x, by), divide_with(x, by, computed, 2)] {
                        assert_eq!(division.quotient.constant(), Some(dividend / divisor));
                        assert_eq!(division.remainder.constant(), Some(dividend % divisor));
                    }
                }
            });
        }
    }

    #[test]
    fn a_signed_quotient_rounds_towards_zero() {
        let values = [i64::MIN, -7, -2, 1, 3, 7, i64::MAX];
        kernel(|b| {
            for dividend in values {
                for divisor in values {
                    let quotient = signed_quotient(b.u64(dividend as u64), b.u64(divisor as u64));
                    assert_eq!(quotient.constant(), Some((dividend / divisor) as u64));
                }
            }
        });
    }

    #[test]
    fn no_long_division_is_left() {
        let mut kernel = kernel(|b| {
            for op in [Binary::UDiv, Binary::URem, Binary::SDiv] {
                output(input(b, Type::I64).binary(op, input(b, Type::I64)));
            }
        });
        run(&mut kernel);
        walk(&kernel.body, &mut |inst| {
            assert!(!is_long_division(&kernel, inst), "{kernel}");
        });
    }
}
