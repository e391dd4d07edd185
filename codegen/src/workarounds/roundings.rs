//! Rounds `f64` to whole numbers by integer arithmetic on its bits.
//!
//! The exponent says how many bits of the fraction lie after the binary point. Clearing those
//! rounds towards zero. The other directions first add a carry, which may run on into the exponent.
//!
//! ```text
//! %1: f64 = trunc %0    =>    %bits: i64 = convert.bits %0
//!                             %fraction: i64 = ushr 0xfffffffffffff, %power
//!                             ...
//!                             %1: f64 = convert.bits (%bits & !%fraction)
//! ```
//!
//! - **Needs** nothing.
//! - **Leaves** no `floor`, `ceil`, `trunc` or `roundeven` of an `F64`, and a kernel without one
//!   just as it was.

use crate::{
    build::{Rebuild, Val, rebuild},
    ir::{Inst, Kernel, Op, Type, Unary, walk},
};

/// The layout of an `f64`.
const SIGN: u64 = 1 << 63;
const FRACTION_BITS: u64 = 52;
const BIAS: u64 = 1023;

#[derive(Clone, Copy)]
enum Direction {
    Down,
    Up,
    TowardsZero,
    NearestEven,
}

/// The direction in which an instruction rounds, if it rounds an `F64`.
fn direction(kernel: &Kernel, inst: &Inst) -> Option<Direction> {
    let Op::Unary(op, x) = inst.op else {
        return None;
    };
    if kernel.ty(x) != Type::F64 {
        return None;
    }
    match op {
        Unary::Floor => Some(Direction::Down),
        Unary::Ceil => Some(Direction::Up),
        Unary::Trunc => Some(Direction::TowardsZero),
        Unary::RoundEven => Some(Direction::NearestEven),
        _ => None,
    }
}

/// Replaces each rounding of an `F64`.
///
/// - **Driver:** lavapipe, seen in 26.2.
/// - **Fault:** it has an instruction for these only where eight `f64` fit one register, which
///   takes AVX-512. Elsewhere it uses a routine that was written for `f32`, and returns any number
///   above 2²⁴ unchanged.
/// - **Tests:** those below. On the driver, `a_double_above_two_to_the_24_is_rounded` in
///   `tests/regressions.rs`.
pub fn run(kernel: &mut Kernel) {
    let mut is_needed = false;
    walk(&kernel.body, &mut |inst| {
        is_needed |= direction(kernel, inst).is_some()
    });
    if is_needed {
        rebuild(kernel, |copy| {
            copy.block(&copy.old.body, &|inst| rewrite(copy, inst))
        });
    }
}

fn rewrite(copy: &Rebuild<'_>, inst: &Inst) {
    match (&inst.op, direction(copy.old, inst)) {
        (&Op::Unary(_, x), Some(direction)) => copy.define(inst, round(copy.val(x), direction)),
        _ => copy.copy_exactly(inst, &|inst| rewrite(copy, inst)),
    }
}

fn round(x: Val<'_>, direction: Direction) -> Val<'_> {
    let bits = x.bits(Type::I64);
    let magnitude = bits & !SIGN;
    let is_negative = bits.slt(0);
    let exponent = (magnitude >> FRACTION_BITS).resize(Type::I32);
    // The bits after the binary point. From 2⁵² on there are none, which covers infinity and NaN
    // too.
    let power = (exponent - BIAS).umin(FRACTION_BITS).resize(Type::I64);
    let fraction = bits.like((1 << FRACTION_BITS) - 1) >> power;

    // What to add before those bits are dropped, and whether a magnitude below one becomes one.
    let zero = bits.like(0);
    let (carry, reaches_one) = match direction {
        Direction::TowardsZero => (zero, x.builder.bool(false)),
        Direction::Down => (
            is_negative.select(fraction, zero),
            is_negative & !magnitude.eq(0),
        ),
        Direction::Up => (
            is_negative.select(zero, fraction),
            !is_negative & !magnitude.eq(0),
        ),
        Direction::NearestEven => {
            // From 1 to 2 this is the lowest bit of the exponent, which is set as it should be.
            let is_even = (magnitude & (fraction + 1)).eq(0);
            let carry = is_even.select(fraction >> 1, (fraction + 1) >> 1);
            (carry, !magnitude.ule(0.5f64.to_bits()))
        }
    };
    let zero_or_one = reaches_one.select(bits.like(1f64.to_bits()), zero);
    let is_below_one = exponent.ult(BIAS);
    let rounded = is_below_one.select(zero_or_one, (magnitude + carry) & !fraction);
    (rounded | (bits & SIGN)).bits(Type::F64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::Builder;
    use crate::build::testing::{input, kernel, output};

    #[test]
    fn only_the_roundings_of_doubles_are_replaced() {
        for op in [Unary::Floor, Unary::Ceil, Unary::Trunc, Unary::RoundEven] {
            let is_kept = |ty| {
                let mut kernel = kernel(|b| output(input(b, ty).unary(op)));
                run(&mut kernel);
                kernel
                    .body
                    .iter()
                    .any(|inst| matches!(inst.op, Op::Unary(kept, _) if kept == op))
            };
            assert!(is_kept(Type::F32) && !is_kept(Type::F64), "{op:?}");
        }
    }

    /// The builder folds the whole routine on a constant.
    #[test]
    fn each_direction_agrees_with_std() {
        let builder = Builder::new(Kernel::default());
        let mut random = fastrand::Rng::with_seed(1);
        let mut inputs = vec![
            0.0,
            5e-324,
            0.49999999999999994,
            0.5,
            0.5000000000000001,
            1.5,
            2.5,
            f64::MAX,
            f64::INFINITY,
        ];
        for power in -3..56 {
            let scale = 2f64.powi(power);
            inputs.extend([
                scale,
                scale.next_down(),
                scale + 0.5,
                scale + 1.5,
                scale * (1.0 + random.f64()),
            ]);
        }
        for x in inputs.into_iter().flat_map(|x| [x, -x]) {
            let cases = [
                (Direction::Down, x.floor()),
                (Direction::Up, x.ceil()),
                (Direction::TowardsZero, x.trunc()),
                (Direction::NearestEven, x.round_ties_even()),
            ];
            for (direction, expected) in cases {
                let rounded = round(builder.constant(Type::F64, x.to_bits()), direction);
                assert_eq!(
                    rounded.constant(),
                    Some(expected.to_bits()),
                    "{x:e} should round to {expected:e}"
                );
            }
        }
    }
}
