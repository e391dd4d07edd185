//! Every operation on fixed point, for formats that are values.

use spirl_macros::device;

use super::quantise::{EXPONENT_LIMIT, Units, quantise};
use super::{FixedControl, Overflow};
use crate::format::{Format, Operand};
use crate::functions::{self, FULL, GUARD_DIGITS};
use crate::wide::Wide;
use crate::{op::Op, real::Real};

/// An irrational result of 2 to this power of units or more has too few known digits to wrap, so it
/// saturates.
const MOST_WRAPPED: i64 = 80;

/// The codes of the results, of which only `SinCos` and `SinCosPi` have two. An operation of one
/// operand takes it twice.
#[device]
pub fn apply(op: Op, a: Operand, b: Operand, to: Format, control: FixedControl) -> [u64; 2] {
    match op {
        Op::Div | Op::Recip => assert!(
            b.code != 0,
            "attempt to divide a fixed-point number by zero"
        ),
        Op::Sqrt => assert!(
            !a.is_negative(),
            "`sqrt` needs a fixed-point number that is not negative"
        ),
        Op::Rsqrt | Op::Ln => {
            assert!(
                !a.is_negative() & (a.code != 0),
                "`rsqrt` and `ln` need a positive fixed-point number"
            )
        }
        _ => {}
    }
    compute(op, a, b, to, control)
}

/// [`apply()`], once the operands are known to be in the operation's domain.
#[device]
#[portable(Number::Fixed)]
fn compute(op: Op, a: Operand, b: Operand, to: Format, control: FixedControl) -> [u64; 2] {
    if let Some(units) = in_one_word(op, a, b, to) {
        return [units.code(to, control.quantisation, false, control.overflow); 2];
    }
    let x = a.value();
    let y = b.value();
    let wraps = control.overflow == Overflow::Wrap;
    // A result that does not wrap needs no digit past those that tell whether it fits.
    let digits = if wraps { MOST_WRAPPED as u32 } else { to.width } + 2;
    let goal = (digits + GUARD_DIGITS).min(FULL);
    let result = match op {
        Op::Add | Op::Sub => sum(x, y.negated_if(op == Op::Sub), to, wraps),
        Op::Mul => x.times(y),
        Op::Div | Op::Recip => {
            let x = if op == Op::Div { x } else { Real::ONE };
            // The quotient's digits, down to two places below the format's last.
            let exponent = x.exponent.max(-EXPONENT_LIMIT) - y.exponent;
            let places = (exponent + to.fraction as i64 + 2).max(2) as u32;
            let count = if wraps {
                places
            } else {
                places.min(digits + 1)
            };
            x.quotient(y, count)
        }
        Op::Sqrt | Op::Rsqrt => x.root(op == Op::Rsqrt, digits),
        Op::Ln => functions::logarithm(Op::Ln, x, goal),
        Op::Exp => functions::exponential(Op::Exp, x, goal),
        Op::Sin | Op::Cos | Op::SinCos | Op::SinPi | Op::CosPi | Op::SinCosPi => {
            let [first, second] = functions::sin_cos(op, x, a.format.reach(), goal);
            return [
                quantise_function(first, to, control),
                quantise_function(second, to, control),
            ];
        }
        _ => x,
    };
    if matches!(op, Op::Sqrt | Op::Rsqrt | Op::Ln | Op::Exp) {
        [quantise_function(result, to, control); 2]
    } else {
        [quantise(result, to, control.quantisation, false, control.overflow); 2]
    }
}

/// The code of a result that may be irrational.
#[device]
fn quantise_function(x: Real, to: Format, control: FixedControl) -> u64 {
    let is_lost =
        (control.overflow == Overflow::Wrap) & (x.exponent >= MOST_WRAPPED - to.fraction as i64);
    let overflow = if is_lost {
        Overflow::Saturate
    } else {
        control.overflow
    };
    quantise(x, to, control.quantisation, false, overflow)
}

/// The fast path, for formats whose exact results fit a word.
#[device]
fn in_one_word(op: Op, a: Operand, b: Operand, to: Format) -> Option<Units> {
    if a.format.is_float {
        return None;
    }
    let first = a.format;
    let second = b.format;
    let differ = a.is_negative() != b.is_negative();
    let finest = first.fraction.max(second.fraction);
    // A quotient gets two more places, and then a sticky bit.
    let places = (to.fraction + second.fraction - first.fraction + 2).max(0) as u32;
    match op {
        Op::Cast => {
            let is_negative = a.is_negative();
            let magnitude = a.magnitude();
            let scale = to.fraction - first.fraction;
            Some(Units::scaled(is_negative, magnitude, scale))
        }
        // Both terms and their sum fit an `i64`.
        Op::Add | Op::Sub if first.reach().max(second.reach()) + finest as i64 <= 62 => {
            let term = |x: Operand, is_negated: bool| {
                let aligned = (x.magnitude() << (finest - x.format.fraction)) as i64;
                if x.is_negative() != is_negated {
                    -aligned
                } else {
                    aligned
                }
            };
            let sum = term(a, false) + term(b, op == Op::Sub);
            Some(Units::scaled(
                sum < 0,
                sum.unsigned_abs(),
                to.fraction - finest,
            ))
        }
        Op::Mul if first.width + second.width <= 64 => {
            let product = a.magnitude() * b.magnitude();
            let scale = to.fraction - first.fraction - second.fraction;
            Some(Units::scaled(differ, product, scale))
        }
        Op::Div if first.width + places < 64 => {
            let dividend = a.magnitude() << places;
            let divisor = b.magnitude().max(1);
            let quotient = dividend / divisor;
            let scale = to.fraction + second.fraction - first.fraction - places as i32 - 1;
            let digits = quotient << 1 | u64::from(quotient * divisor != dividend);
            Some(Units::scaled(differ, digits, scale))
        }
        _ => None,
    }
}

/// `x + y`, or a number that has the same code.
///
/// Terms far apart have no exact sum in 128 digits, and a result that wraps may need the lowest. So
/// each loses what is above the format, apart from one bit that keeps their order.
#[device]
fn sum(x: Real, y: Real, to: Format, wraps: bool) -> Real {
    let is_far = wraps && x.exponent.abs_diff(y.exponent) > 62;
    let shorten = |term: Real, is_larger: bool| {
        let marker = to.reach() + if is_larger { 2 } else { 0 };
        if !is_far || term.exponent <= marker {
            return term;
        }
        let below = term.digits.left((term.exponent - marker) as u32);
        Real {
            exponent: marker,
            digits: Wide {
                high: below.high | 1 << 63,
                low: 0,
            },
            ..term
        }
    };
    shorten(x, y.exponent < x.exponent).plus(shorten(y, x.exponent < y.exponent))
}
