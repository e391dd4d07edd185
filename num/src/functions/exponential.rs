//! Exponentials, logarithms and powers, all by way of base 2.

use spirl_macros::device;

use super::constants::{LN_2, LOG2_10, LOG2_E, LOG10_2, THIRD};
use super::{FULL, series};
use crate::op::Op;
use crate::real::{Real, Reduced, Split};

/// Below this exponent, `exp_m1` and `ln_1p` are nearer to their argument than a change of base can
/// keep track of.
const TINY: i64 = -100;

/// The top digits of √2.
const SQRT_2: u64 = 0xb504_f333_f9de_6484;

/// `2^t` for a finite `t`, less 1 if `subtracts`.
#[device]
fn exp2(t: Real, subtracts: bool, goal: u32) -> Real {
    let Reduced { whole, rest } = t.nearest();
    // No format reaches 2 to the power of 2⁶².
    let whole = if t.exponent >= 62 {
        1 << 62
    } else {
        whole as i64
    };
    let tail = series::exp_m1(rest.negated_if(t.is_negative).times(LN_2), goal);
    let power = Real::ONE
        .plus(tail)
        .scaled(if t.is_negative { -whole } else { whole });
    if !subtracts {
        power
    } else if whole == 0 {
        tail
    } else {
        power.minus(Real::ONE)
    }
}

/// `2^t`, where `t` is an approximation, and the true power may be a short number.
#[device]
fn exp2_snapped(t: Real, goal: u32) -> Real {
    let power = exp2(t, false, goal);
    // The digits of `t` before its point are lost to the fraction.
    let trusted = (goal - 8).min(104 - t.exponent.clamp(0, 63) as u32);
    // A power that is all but 1 is not 1.
    if t.exponent < 24 - trusted as i64 {
        power
    } else {
        power.snapped(trusted)
    }
}

/// `exp`, `exp2`, `exp10` or `exp_m1`.
#[device]
pub fn exponential(op: Op, x: Real, goal: u32) -> Real {
    let subtracts = op == Op::ExpM1;
    if !x.is_finite() {
        let least = if subtracts {
            Real::ONE.signed(true)
        } else {
            Real::ZERO
        };
        return if x.is_infinite() & x.is_negative {
            least
        } else {
            x
        };
    }
    if subtracts && x.exponent < TINY {
        return x.nudged(!x.is_negative);
    }
    let log2_of_base = match op {
        Op::Exp2 => Real::ONE,
        Op::Exp10 => LOG2_10,
        _ => LOG2_E,
    };
    let t = x.times(log2_of_base);
    if op == Op::Exp10 {
        exp2_snapped(t, goal)
    } else {
        exp2(t, subtracts, goal)
    }
}

/// `log2(x)`, or `log2(1 + x)` if `adds`, of what is finite and positive.
#[device]
fn log2(x: Real, adds: bool, goal: u32) -> Real {
    let whole = if adds { Real::ONE.plus(x) } else { x };
    // Scaling to between 1/√2 and √2 leaves `ln(m) = 2 atanh((m - 1) / (m + 1))` a short series.
    let scale = whole.exponent + (whole.digits.high > SQRT_2) as i64;
    let near_one = whole.scaled(-scale);
    let excess = if adds && scale == 0 {
        x
    } else {
        near_one.minus(Real::ONE)
    };
    let ratio = excess.times(near_one.plus(Real::ONE).inverse());
    let half_ln = series::atan(ratio, true, goal);
    Real::integer(scale).plus(half_ln.times(LOG2_E.scaled(1)))
}

/// `ln`, `log2`, `log10` or `ln_1p`.
#[device]
pub fn logarithm(op: Op, x: Real, goal: u32) -> Real {
    let adds = op == Op::Ln1p;
    let is_at_pole = if adds {
        x.is_negative & x.is_unit()
    } else {
        x.is_zero()
    };
    if is_at_pole {
        return Real::INFINITY.signed(true);
    }
    if x.is_negative & (!adds | (x.exponent >= 0)) {
        return Real::NAN;
    }
    if !x.is_finite() {
        return x;
    }
    if adds && x.exponent < TINY {
        return x.nudged(x.is_negative);
    }
    let binary = log2(x, adds, goal);
    match op {
        Op::Log2 => binary,
        Op::Log10 => binary.times(LOG10_2).snapped(goal - 8),
        _ => binary.times(LN_2),
    }
}

/// `powf`, `powr` or `powi`, or `cbrt` of `x`. The result's format has `range` bits of exponent.
#[device]
pub fn power(op: Op, x: Real, y: Real, range: u32, goal: u32) -> Real {
    let y = if op == Op::Cbrt { THIRD } else { y };
    let Split { whole, fraction } = y.split();
    // A cube root treats a negative `x` as an odd whole power does.
    let is_whole = (op == Op::Cbrt) | fraction.is_zero();
    let is_negative =
        x.is_negative & is_whole & ((op == Op::Cbrt) | (whole & 1 != 0)) & (op != Op::Powr);
    let is_extreme = x.is_zero() | x.is_infinite();
    let is_one = x.is_unit() & !x.is_negative;
    // `powr` is `exp(y * ln(x))`, so it has no value where that product is 0 × ∞.
    if op == Op::Powr
        && x.is_nan() | x.is_below_zero() | is_extreme & y.is_zero() | is_one & !y.is_finite()
    {
        return Real::NAN;
    }
    if y.is_zero() | is_one | x.is_unit() & y.is_infinite() {
        return Real::ONE;
    }
    if x.is_nan() | y.is_nan() | x.is_negative & !is_extreme & !is_whole {
        return Real::NAN;
    }
    if is_extreme | y.is_infinite() {
        let grows = (x.exponent < 0) == y.is_negative;
        let limit = if grows { Real::INFINITY } else { Real::ZERO };
        return limit.signed(is_negative);
    }
    // Up to `range` digits of the product lie before its point, so the logarithm needs that many
    // more.
    let logarithm = log2(x.signed(false), false, (goal + range).min(FULL));
    let t = y.times(logarithm);
    exp2_snapped(t, goal).signed(is_negative)
}
