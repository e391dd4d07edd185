//! Every operation on floats, for formats that are values.

use spirl_macros::device;

use super::{Accuracy, Control, Rounding, Subnormals, small};
use crate::fixed::{Overflow, Quantisation, quantise};
use crate::format::{Format, Operand};
use crate::functions::{self, FULL};
use crate::wide::{mask, shift_sticky};
use crate::{op::Op, real::Real};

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

/// [`apply`] with no fast path.
#[device]
pub fn apply_in_general(op: Op, a: Operand, b: Operand, to: Format, control: Control) -> [u64; 2] {
    if matches!(op, Op::Gt | Op::Ge | Op::Lt | Op::Le | Op::Eq) {
        return [u64::from(compare(op, a, b)); 2];
    }
    let flushes = control.subnormals == Subnormals::Flush;
    let x = a.flushed(flushes).value();
    let y = b.flushed(flushes).value();
    if op == Op::ToInt {
        let quantisation = match control.direction() {
            Rounding::NearestEven => Quantisation::NearestEven,
            Rounding::TowardZero => Quantisation::TowardZero,
            _ => Quantisation::Down,
        };
        return [quantise(
            x,
            to,
            quantisation,
            control.direction() == Rounding::Up,
            Overflow::Saturate,
        ); 2];
    }
    // The hardest cases of a function need about twice the digits of its format.
    let widest = a
        .format
        .precision()
        .max(b.format.precision())
        .max(to.precision());
    let goal = if control.accuracy == Accuracy::Faithful {
        to.precision() + 16
    } else {
        (2 * widest + 40).min(FULL)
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
            let (first, second) = functions::sin_cos(op, x, a.format.reach(), goal);
            return [round(first, to, control), round(second, to, control)];
        }
        _ => x,
    };
    [round(result, to, control); 2]
}

#[device]
fn round(x: Real, to: Format, control: Control) -> u64 {
    let least = 1 - to.bias();
    let dropped = 63 - to.mantissa();
    let exponent = x.exponent.clamp(least - 64, to.bias() + 1);
    let digits = shift_sticky(
        x.digits.high | u64::from(x.digits.low != 0),
        (least - exponent).max(0) as u32,
    );
    let kept = digits >> dropped;
    let rest = digits & mask(dropped);
    let is_nearest = control.direction() == Rounding::NearestEven;
    let is_outward = control.is_outward(x.is_negative);
    let rises = if is_nearest {
        rest + (kept & 1) > 1 << (dropped - 1)
    } else {
        is_outward & (rest != 0)
    };
    let code = (((exponent - least).max(0) as u64) << to.mantissa()) + kept + u64::from(rises);
    let code = code.min(to.infinity() - u64::from(!is_nearest & !is_outward & x.is_finite()));
    let signed = Operand {
        code: code | if x.is_negative { to.sign() } else { 0 },
        format: to,
    };
    if x.is_nan() {
        to.nan()
    } else {
        signed.flushed(control.subnormals == Subnormals::Flush).code
    }
}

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
    is_ordered
        & match op {
            Op::Gt => is_greater,
            Op::Ge => !is_less,
            Op::Lt => is_less,
            Op::Le => !is_greater,
            _ => !is_less & !is_greater,
        }
}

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
    }
    .signed(x.is_negative != y.is_negative);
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
        if x.is_zero() == inverts {
            Real::INFINITY
        } else {
            Real::ZERO
        }
        .signed(x.is_negative)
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
