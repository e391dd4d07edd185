//! Every operation on floats, for formats that are values.

use spirl_macros::device;

use super::{Accuracy, Control, Rounding, Subnormals, small};
use crate::fixed::{Overflow, Quantisation, quantise};
use crate::format::{Format, Operand};
use crate::functions::{self, FULL, GUARD_DIGITS};
use crate::wide::{mask, shift_sticky};
use crate::{op::Op, real::Real};

/// The digits past its format's that a faithful result is computed to.
const FAITHFUL_GUARD_DIGITS: u32 = 16;

/// The codes of the results, of which only `SinCos` and `SinCosPi` have two. A comparison gives 0
/// or 1. An operation of one operand takes it twice.
#[device]
#[portable(Number::Float)]
pub fn apply(op: Op, a: Operand, b: Operand, to: Format, control: Control) -> [u64; 2] {
    if small::covers(op, a.format, b.format, to) {
        [small::apply(op, a, b, to, control) as u64; 2]
    } else {
        apply_in_general(op, a, b, to, control)
    }
}

/// [`apply()`] with no fast path.
#[device]
pub fn apply_in_general(op: Op, a: Operand, b: Operand, to: Format, control: Control) -> [u64; 2] {
    if matches!(op, Op::Gt | Op::Ge | Op::Lt | Op::Le | Op::Eq) {
        return [u64::from(compare(op, a, b)); 2];
    }
    let flushes = control.subnormals == Subnormals::Flush;
    let x = a.flushed(flushes).value();
    let y = b.flushed(flushes).value();
    if op == Op::ToInt {
        return [to_int(x, to, control); 2];
    }
    // The hardest cases of a function need about twice the digits of its format.
    let widest = a
        .format
        .precision()
        .max(b.format.precision())
        .max(to.precision());
    let goal = if control.accuracy == Accuracy::Faithful {
        to.precision() + FAITHFUL_GUARD_DIGITS
    } else {
        (2 * widest + GUARD_DIGITS).min(FULL)
    };
    let result = match op {
        Op::Add | Op::Sub => add(x, y.negated_if(op == Op::Sub), control.direction()),
        Op::Mul => multiply(x, y),
        Op::Div | Op::Recip => divide(if op == Op::Div { x } else { Real::ONE }, y, to.precision()),
        Op::Sqrt | Op::Rsqrt => root(x, op == Op::Rsqrt, to.precision()),
        Op::Hypot => hypot(x, y, to.precision()),
        Op::Exp | Op::Exp2 | Op::Exp10 | Op::ExpM1 => functions::exponential(op, x, goal),
        Op::Ln | Op::Log2 | Op::Log10 | Op::Ln1p => functions::logarithm(op, x, goal),
        Op::Cbrt | Op::Powf | Op::Powr | Op::Powi => {
            functions::power(op, x, y, to.exponent(), goal)
        }
        Op::Asin | Op::AsinPi | Op::Acos | Op::AcosPi | Op::Atan | Op::AtanPi | Op::Atan2 => {
            functions::inverse_circular(op, x, y, goal)
        }
        Op::Sin | Op::Cos | Op::SinCos | Op::SinPi | Op::CosPi | Op::SinCosPi => {
            let [first, second] = functions::sin_cos(op, x, a.format.reach(), goal);
            return [round(first, to, control), round(second, to, control)];
        }
        _ => x,
    };
    [round(result, to, control); 2]
}

/// The code of an integer. It saturates.
#[device]
fn to_int(x: Real, to: Format, control: Control) -> u64 {
    let quantisation = match control.direction() {
        Rounding::NearestEven => Quantisation::NearestEven,
        Rounding::TowardZero => Quantisation::TowardZero,
        _ => Quantisation::Down,
    };
    let is_ceiling = control.direction() == Rounding::Up;
    quantise(x, to, quantisation, is_ceiling, Overflow::Saturate)
}

/// The code of the float that a number rounds to.
#[device]
fn round(x: Real, to: Format, control: Control) -> u64 {
    // The exponent of the least normal number.
    let least = 1 - to.bias();
    let dropped = 63 - to.mantissa();
    let exponent = x.exponent.clamp(least - 64, to.bias() + 1);
    let top_word = x.digits.high | u64::from(x.digits.low != 0);
    // A subnormal result loses a digit for each step that it is below the normal numbers.
    let digits = shift_sticky(top_word, (least - exponent).max(0) as u32);
    let kept = digits >> dropped;
    let rest = digits & mask(dropped);
    let is_nearest = control.direction() == Rounding::NearestEven;
    let is_outward = control.is_outward(x.is_negative);
    let rises = if is_nearest {
        rest + (kept & 1) > 1 << (dropped - 1)
    } else {
        is_outward & (rest != 0)
    };
    // The leading 1 of `kept`, and any carry from rounding, add to the exponent's field.
    let field = ((exponent - least).max(0) as u64) << to.mantissa();
    let code = field + kept + u64::from(rises);
    // A finite number that is rounded towards zero stops at the greatest finite one.
    let infinity = to.infinity();
    let stays_finite = !is_nearest & !is_outward & x.is_finite();
    let code = code.min(infinity - u64::from(stays_finite));
    let sign = if x.is_negative { to.sign() } else { 0 };
    let signed = Operand {
        code: code | sign,
        format: to,
    };
    if x.is_nan() {
        to.nan()
    } else {
        signed.flushed(control.subnormals == Subnormals::Flush).code
    }
}

/// The result of one of the five comparisons, which is exact between any two formats.
#[device]
fn compare(op: Op, a: Operand, b: Operand) -> bool {
    let is_ordered =
        (a.magnitude() <= a.format.infinity()) & (b.magnitude() <= b.format.infinity());
    let (is_smaller, is_larger) = if a.format == b.format {
        (a.magnitude() < b.magnitude(), b.magnitude() < a.magnitude())
    } else {
        (
            a.value().is_smaller(b.value()),
            b.value().is_smaller(a.value()),
        )
    };
    // Whether each is below zero, which -0 is not.
    let a_is_low = a.is_negative() & (a.magnitude() != 0);
    let b_is_low = b.is_negative() & (b.magnitude() != 0);
    let is_less = if a_is_low {
        !b_is_low | is_larger
    } else {
        !b_is_low & is_smaller
    };
    let is_greater = if b_is_low {
        !a_is_low | is_smaller
    } else {
        !a_is_low & is_larger
    };
    let holds = match op {
        Op::Gt => is_greater,
        Op::Ge => !is_less,
        Op::Lt => is_less,
        Op::Le => !is_greater,
        _ => !is_less & !is_greater,
    };
    is_ordered & holds
}

// The functions below add IEEE 754's special values to the arithmetic of `Real`.

#[device]
fn add(x: Real, y: Real, rounding: Rounding) -> Real {
    let subtracts = x.is_negative != y.is_negative;
    if !x.is_finite() | !y.is_finite() {
        let larger = if x.exponent < y.exponent { y } else { x };
        return if subtracts & (x.exponent == y.exponent) {
            Real::NAN
        } else {
            larger
        };
    }
    let sum = x.plus(y);
    if subtracts & sum.is_zero() {
        sum.signed(rounding == Rounding::Down)
    } else {
        sum
    }
}

#[device]
fn multiply(x: Real, y: Real) -> Real {
    if x.is_finite() & y.is_finite() {
        return x.times(y);
    }
    let is_invalid = x.is_nan() | y.is_nan() | x.is_zero() | y.is_zero();
    if is_invalid {
        Real::NAN
    } else {
        Real::INFINITY.signed(x.is_negative != y.is_negative)
    }
}

#[device]
fn divide(x: Real, y: Real, precision: u32) -> Real {
    if x.is_finite() & y.is_finite() & !y.is_zero() {
        return x.quotient(y, precision + 2);
    }
    let extreme = if y.is_infinite() {
        Real::ZERO
    } else {
        Real::INFINITY
    };
    let extreme = extreme.signed(x.is_negative != y.is_negative);
    // Equal exponents here mean 0/0 or ∞/∞.
    if x.is_nan() | y.is_nan() | (x.exponent == y.exponent) {
        Real::NAN
    } else {
        extreme
    }
}

#[device]
fn root(x: Real, inverts: bool, precision: u32) -> Real {
    if x.is_nan() | x.is_below_zero() {
        Real::NAN
    } else if x.is_zero() | x.is_infinite() {
        let extreme = if x.is_zero() == inverts {
            Real::INFINITY
        } else {
            Real::ZERO
        };
        extreme.signed(x.is_negative)
    } else {
        x.root(inverts, precision + 1)
    }
}

#[device]
fn hypot(x: Real, y: Real, precision: u32) -> Real {
    if x.is_finite() & y.is_finite() {
        x.times(x).plus(y.times(y)).root(false, precision + 1)
    } else if x.is_infinite() | y.is_infinite() {
        Real::INFINITY
    } else {
        Real::NAN
    }
}
