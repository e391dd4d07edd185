//! Sines, cosines and their inverses, in radians and in half turns.

use spirl_macros::device;

use super::constants::{FRAC_1_PI, FRAC_2_PI, FRAC_2_PI_MEDIUM, FRAC_2_PI_SHORT, PI};
use super::series;
use crate::{op::Op, real::Real, wide::Wide};

#[device]
fn word_of_frac_2_pi(index: usize, reach: i64) -> u64 {
    match reach {
        ..=128 => FRAC_2_PI_SHORT[index.min(7)],
        129..=1024 => FRAC_2_PI_MEDIUM[index.min(21)],
        _ => FRAC_2_PI[index.min(261)],
    }
}

/// A magnitude from 1/2 to `2^reach` radians, as the nearest number of quarter turns and what
/// remains of one.
///
/// This is Payne and Hanek's reduction: the digits of 2/π before a window of 256 add only whole
/// turns.
#[device]
fn quarter_turns(x: Real, reach: i64) -> (u64, Real) {
    // The product's top two bits are then before its point.
    let start = (x.exponent.clamp(-1, 16384) + 63) as usize;
    let first = start / 64;
    let offset = (start % 64) as u32;
    let mut upper = Wide::ZERO;
    let mut lower = 0;
    let mut carry = 0;
    for step in 0..4 {
        let at = first + 3 - step;
        let window = Wide {
            high: word_of_frac_2_pi(at, reach),
            low: word_of_frac_2_pi(at + 1, reach),
        }
        .left(offset);
        let sum = Wide::product(x.digits.high, window.high).plus(Wide::new(carry));
        lower = upper.low;
        upper = Wide {
            high: sum.low,
            low: upper.high,
        };
        carry = sum.high;
    }
    let fraction = upper.left(2);
    let is_over = fraction.top_bit();
    let rest = Real::new(is_over, -1, fraction.negated_if(is_over))
        .plus(Real::scaled_integer(false, lower, -190));
    ((upper.high >> 62) + u64::from(is_over), rest)
}

/// The sine and the cosine, or one of them twice if `op` asks for one. Magnitudes are at most
/// `2^reach`.
#[device]
pub fn sin_cos(op: Op, x: Real, reach: i64, goal: u32) -> (Real, Real) {
    if !x.is_finite() {
        return (Real::NAN, Real::NAN);
    }
    let in_radians = matches!(op, Op::Sin | Op::Cos | Op::SinCos);
    let (quadrant, rest) = if in_radians {
        quarter_turns(x, reach)
    } else {
        x.scaled(1).nearest()
    };
    let is_reduced = in_radians & (x.exponent < -1);
    let (quadrant, angle) = if is_reduced {
        (0, x.signed(false))
    } else {
        (quadrant, rest.times(PI.scaled(-1)))
    };
    let evaluate = |is_cosine: bool| {
        let quadrant = (quadrant & 3) + u64::from(is_cosine);
        let value =
            series::sin_or_cos(angle, quadrant & 1 == 0, goal).negated_if(quadrant & 2 != 0);
        value.signed(value.is_below_zero() != (x.is_negative & !is_cosine))
    };
    let first = evaluate(matches!(op, Op::Cos | Op::CosPi));
    (
        first,
        if matches!(op, Op::SinCos | Op::SinCosPi) {
            evaluate(true)
        } else {
            first
        },
    )
}

/// The angle of a point that has no NaN.
#[device]
fn angle(y: Real, x: Real, in_radians: bool, goal: u32) -> Real {
    let is_steep = x.is_smaller(y);
    let (short, long) = if is_steep {
        (x.signed(false), y.signed(false))
    } else {
        (y.signed(false), x.signed(false))
    };
    let is_extreme = long.is_infinite() | long.is_zero();
    let (short, long) = if is_extreme {
        (
            if short.is_infinite() {
                Real::ONE
            } else {
                Real::ZERO
            },
            Real::ONE,
        )
    } else {
        (short, long)
    };

    // Past tan(π/8), which is about 53/128, the angle is measured from the diagonal.
    let gap = (long.exponent.wrapping_sub(short.exponent) as u64).min(31);
    let is_diagonal = (short.digits.high >> 48 << 7) >> gap > (long.digits.high >> 48) * 53;
    let (rise, run) = if is_diagonal {
        (short.minus(long), short.plus(long))
    } else {
        (short, long)
    };
    let rest = series::atan(rise.times(run.inverse()).snapped(114), false, goal);

    let eighths = if is_steep {
        2 - u64::from(is_diagonal)
    } else {
        u64::from(is_diagonal)
    };
    let base = Real::scaled_integer(false, if x.is_negative { 4 - eighths } else { eighths }, -2);
    let rest = rest.negated_if(is_steep != x.is_negative);
    let (base, rest) = if in_radians {
        (base.times(PI), rest)
    } else {
        (base, rest.times(FRAC_1_PI))
    };
    base.plus(rest).signed(y.is_negative)
}

/// `asin`, `acos` or `atan` of `a`, in radians or in half turns, or `atan2` of `a` and `b`.
#[device]
pub fn inverse_circular(op: Op, a: Real, b: Real, goal: u32) -> Real {
    let is_sine = matches!(op, Op::Asin | Op::AsinPi);
    let is_cosine = matches!(op, Op::Acos | Op::AcosPi);
    if a.is_nan() | (op == Op::Atan2) & b.is_nan() | (is_sine | is_cosine) & Real::ONE.is_smaller(a)
    {
        return Real::NAN;
    }
    // This near to its argument, a root of `goal` digits could not tell which side the result is
    // on.
    if op == Op::Asin && a.exponent < 8 - goal as i64 / 2 {
        return a.nudged(true);
    }
    let other = match op {
        Op::Atan2 => b,
        Op::Atan | Op::AtanPi => Real::ONE,
        _ => Real::ONE.minus(a.times(a)).root(false, goal),
    };
    let (y, x) = if is_cosine { (other, a) } else { (a, other) };
    angle(
        y,
        x,
        matches!(op, Op::Asin | Op::Acos | Op::Atan | Op::Atan2),
        goal,
    )
}
