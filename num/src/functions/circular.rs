//! Sines, cosines and their inverses, in radians and in half turns.

use spirl_macros::{DeviceType, device};

use super::constants::{FRAC_1_PI, FRAC_2_PI, FRAC_2_PI_MEDIUM, FRAC_2_PI_SHORT, PI};
use super::series;
use crate::real::{Real, Reduced};
use crate::{op::Op, wide::Wide};

/// The digits of a quotient that [`Real::inverse`] is sure to get right. Snapping to them makes a
/// short slope exact.
const SLOPE_DIGITS: u32 = 114;

/// The magnitudes of a point's two coordinates.
#[derive(Clone, Copy, DeviceType)]
struct Legs {
    short: Real,
    long: Real,
}

/// One word of 2/π, from the shortest table that serves angles up to `2^reach`. The index is
/// clamped so that it needs no bounds check.
#[device]
fn word_of_frac_2_pi(index: usize, reach: i64) -> u64 {
    match reach {
        ..=128 => FRAC_2_PI_SHORT[index.min(const { FRAC_2_PI_SHORT.len() - 1 })],
        129..=1024 => FRAC_2_PI_MEDIUM[index.min(const { FRAC_2_PI_MEDIUM.len() - 1 })],
        _ => FRAC_2_PI[index.min(const { FRAC_2_PI.len() - 1 })],
    }
}

/// A magnitude from 1/2 to `2^reach` radians, as the nearest number of quarter turns and what
/// remains of one.
///
/// This is Payne and Hanek's reduction: the digits of 2/π before a window of 256 add only whole
/// turns.
#[device]
fn quarter_turns(x: Real, reach: i64) -> Reduced {
    // The product's top two bits are then before its point.
    let start = (x.exponent.clamp(-1, 16384) + 63) as usize;
    let first = start / 64;
    let offset = (start % 64) as u32;
    // The product is made a word at a time from its low end, and its top three words are kept.
    let mut upper = Wide::ZERO;
    let mut lower = 0;
    let mut carry = 0;
    for step in 0..4 {
        let at = first + 3 - step;
        let words = Wide {
            high: word_of_frac_2_pi(at, reach),
            low: word_of_frac_2_pi(at + 1, reach),
        };
        let window = words.left(offset);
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
    Reduced {
        whole: (upper.high >> 62) + u64::from(is_over),
        rest,
    }
}

/// The sine and the cosine, or one of them twice if `op` asks for one. Magnitudes are at most
/// `2^reach`.
#[device]
pub fn sin_cos(op: Op, x: Real, reach: i64, goal: u32) -> [Real; 2] {
    if !x.is_finite() {
        return [Real::NAN; 2];
    }
    let in_radians = matches!(op, Op::Sin | Op::Cos | Op::SinCos);
    let quarters = if in_radians {
        quarter_turns(x, reach)
    } else {
        x.scaled(1).nearest()
    };
    // An angle below 1/2 radian is used as it is, which keeps all its digits.
    let is_small = in_radians & (x.exponent < -1);
    let (quadrant, angle) = if is_small {
        (0, x.signed(false))
    } else {
        (quarters.whole, quarters.rest.times(PI.scaled(-1)))
    };
    // A cosine is the sine of an angle that is one quadrant further on.
    let evaluate = |is_cosine: bool| {
        let quadrant = (quadrant & 3) + u64::from(is_cosine);
        let value =
            series::sin_or_cos(angle, quadrant & 1 == 0, goal).negated_if(quadrant & 2 != 0);
        value.signed(value.is_below_zero() != (x.is_negative & !is_cosine))
    };
    let first = evaluate(matches!(op, Op::Cos | Op::CosPi));
    let second = if matches!(op, Op::SinCos | Op::SinCosPi) {
        evaluate(true)
    } else {
        first
    };
    [first, second]
}

/// The angle of a point that has no NaN.
#[device]
fn angle(y: Real, x: Real, in_radians: bool, goal: u32) -> Real {
    let is_steep = x.is_smaller(y);
    let legs = if is_steep {
        Legs {
            short: x.signed(false),
            long: y.signed(false),
        }
    } else {
        Legs {
            short: y.signed(false),
            long: x.signed(false),
        }
    };
    // An infinite point, or the origin, lies on an axis or on the diagonal.
    let is_extreme = legs.long.is_infinite() | legs.long.is_zero();
    let Legs { short, long } = if is_extreme {
        let short = if legs.short.is_infinite() {
            Real::ONE
        } else {
            Real::ZERO
        };
        Legs {
            short,
            long: Real::ONE,
        }
    } else {
        legs
    };

    // Past tan(π/8), which is about 53/128, the angle is measured from the diagonal.
    let gap = (long.exponent.wrapping_sub(short.exponent) as u64).min(31);
    let is_diagonal = (short.digits.high >> 48 << 7) >> gap > (long.digits.high >> 48) * 53;
    let (rise, run) = if is_diagonal {
        (short.minus(long), short.plus(long))
    } else {
        (short, long)
    };
    let slope = rise.times(run.inverse()).snapped(SLOPE_DIGITS);
    let rest = series::atan(slope, false, goal);

    // The angle of that axis or diagonal, in eighths of a turn.
    let eighths = if is_steep {
        2 - u64::from(is_diagonal)
    } else {
        u64::from(is_diagonal)
    };
    let eighths = if x.is_negative { 4 - eighths } else { eighths };
    let base = Real::scaled_integer(false, eighths, -2);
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
    let has_nan = a.is_nan() | (op == Op::Atan2) & b.is_nan();
    let is_outside_domain = (is_sine | is_cosine) & Real::ONE.is_smaller(a);
    if has_nan | is_outside_domain {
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
    let in_radians = matches!(op, Op::Asin | Op::Acos | Op::Atan | Op::Atan2);
    angle(y, x, in_radians, goal)
}
