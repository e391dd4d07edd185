//! Integer operations that are never emitted in their plain form. The costlier workarounds, which
//! only one driver gets, are in [`idioms`](super::idioms).

use crate::build::Val;
use crate::ir::{Binary, Op};

/// `x == y` in another form, if one operand is the other's negation.
///
/// Only zero and the least integer are their own negation, so this tests the bits below the sign.
///
/// - **Driver:** lavapipe, seen in 26.2 with LLVM 23.
/// - **Fault:** it finds that any multiple of 64 equals its own negation.
/// - **Tests:** `a_value_is_not_compared_with_its_negation`. On the driver,
///   `only_zero_and_the_least_integer_are_their_own_negation` in `tests/regressions.rs`.
pub fn equals_own_negation<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    if !is_negation(x, y) && !is_negation(y, x) {
        return None;
    }
    let below_sign = x.ty().mask() >> 1;
    Some((x & below_sign).eq(0))
}

fn is_negation(x: Val<'_>, of: Val<'_>) -> bool {
    let Some(Op::Binary(Binary::Sub, minuend, subtrahend)) = x.op() else {
        return false;
    };
    subtrahend == of.id && x.builder.val(minuend).constant() == Some(0)
}

/// The remainder of a signed division, from its quotient. The IR has no operation for it.
///
/// - **Driver:** NVIDIA's, seen in 580.
/// - **Fault:** `OpSRem` is wrong on negative operands.
/// - **Tests:** `a_signed_remainder_follows_from_the_quotient`. On the driver,
///   `a_signed_remainder_has_the_dividends_sign` in `tests/language/pitfalls.rs`.
pub fn signed_remainder<'b>(dividend: Val<'b>, divisor: Val<'b>, quotient: Val<'b>) -> Val<'b> {
    dividend - quotient * divisor
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::testing::{input, kernel, output};
    use crate::ir::Type;
    use crate::ir::text::assert_ir;

    #[test]
    fn a_value_is_not_compared_with_its_negation() {
        let kernel = kernel(|b| {
            let x = input(b, Type::I32);
            output(x.eq(x.like(0) - x));
        });
        assert_ir(
            &kernel,
            "
            %0: i32 = load p0[0] align 16
            %1: i32 = sub 0, %0
            %2: i32 = and %0, 2147483647
            %3: bool = eq %2, 0
            store p2[0] align 16, 1 if %3
            ",
        );
    }

    #[test]
    fn a_signed_remainder_follows_from_the_quotient() {
        let kernel = kernel(|b| {
            let dividend = input(b, Type::I32);
            let divisor = input(b, Type::I32);
            let quotient = dividend.binary(Binary::SDiv, divisor);
            output(signed_remainder(dividend, divisor, quotient));
        });
        assert_ir(
            &kernel,
            "
            %0: i32 = load p0[0] align 16
            %1: i32 = load p0[0] align 16
            %2: i32 = sdiv %0, %1
            %3: i32 = mul %2, %1
            %4: i32 = sub %0, %3
            store p2[0] align 16, %4
            ",
        );
    }
}
