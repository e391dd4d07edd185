//! Every operation on fixed point, for formats that are values.

use spirl_macros::{DeviceType, device};

use super::{FixedControl, Overflow, Quantisation};
use crate::format::{Format, Operand};
use crate::functions::{self, FULL};
use crate::wide::{Wide, mask, shift_sticky};
use crate::{op::Op, real::Real};

/// An irrational result of 2 to this power of units or more has too few known digits to wrap, so it
/// saturates.
const MOST_WRAPPED: i64 = 80;

/// An exact result, in units of its format's last place.
#[derive(Clone, Copy, DeviceType)]
struct Units {
    is_negative: bool,
    /// Whether the magnitude is 2⁶⁴ or more.
    is_huge: bool,
    /// The magnitude's whole part, modulo 2⁶⁴.
    whole: u64,
    /// The magnitude's fraction, with a sticky bit.
    fraction: u64,
}

#[device]
impl Units {
    /// `magnitude * 2^scale`.
    fn scaled(is_negative: bool, magnitude: u64, scale: i32) -> Self {
        let distance = scale.unsigned_abs();
        if scale >= 0 {
            let is_huge = (magnitude != 0) & (magnitude.leading_zeros() < distance);
            return Self {
                is_negative,
                is_huge,
                whole: Wide::new(magnitude).left(distance).low,
                fraction: 0,
            };
        }
        let shifted = Wide {
            high: magnitude,
            low: 0,
        }
        .right(distance);
        let fraction = if distance > 64 {
            shift_sticky(magnitude, distance - 64)
        } else {
            shifted.low
        };
        Self {
            is_negative,
            is_huge: false,
            whole: shifted.high,
            fraction,
        }
    }

    /// With `is_ceiling`, a quantisation of `Down` is turned into its opposite.
    fn code(
        self,
        to: Format,
        quantisation: Quantisation,
        is_ceiling: bool,
        overflow: Overflow,
    ) -> u64 {
        let is_negative = self.is_negative;
        let is_odd = self.whole & 1 != 0;
        let nearest = |tie_rises: bool| self.fraction > (1 << 63) - u64::from(tie_rises);
        let rises = match quantisation {
            Quantisation::Down => (is_negative != is_ceiling) & (self.fraction != 0),
            Quantisation::TowardZero => false,
            Quantisation::NearestUp => nearest(!is_negative),
            Quantisation::NearestTowardZero => nearest(false),
            Quantisation::NearestAway => nearest(true),
            Quantisation::NearestDown => nearest(is_negative),
            Quantisation::NearestEven => nearest(is_odd),
            Quantisation::NearestOdd => nearest(!is_odd),
        };
        let (magnitude, carries) = self.whole.overflowing_add(u64::from(rises));
        let greatest = if to.is_signed {
            to.sign() - 1
        } else {
            mask(to.width)
        };
        let least = if to.is_signed {
            to.sign() - u64::from(overflow == Overflow::Symmetric)
        } else {
            0
        };
        let limit = if is_negative { least } else { greatest };
        let overflows = self.is_huge | carries | (magnitude > limit);
        let magnitude = match overflow {
            Overflow::Saturate | Overflow::Symmetric if overflows => limit,
            Overflow::Zero if overflows => 0,
            _ => magnitude,
        };
        (if is_negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        }) & mask(to.width)
    }
}

/// The code of any number. An infinity overflows, and wraps to 0. A NaN gives 0. See `Units::code`
/// for `is_ceiling`.
#[device]
pub fn quantise(
    x: Real,
    to: Format,
    quantisation: Quantisation,
    is_ceiling: bool,
    overflow: Overflow,
) -> u64 {
    let units = Real {
        exponent: x.exponent.clamp(-1 << 20, 1 << 20) + to.fraction as i64,
        ..x
    };
    let (whole, fraction) = units.split();
    let fraction = fraction.high | u64::from(fraction.low != 0);
    let units = Units {
        is_negative: x.is_negative,
        is_huge: units.exponent >= 64,
        whole,
        fraction,
    };
    if x.is_nan() {
        0
    } else {
        units.code(to, quantisation, is_ceiling, overflow)
    }
}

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
    let goal = (digits + 40).min(FULL);
    let result = match op {
        Op::Add | Op::Sub => sum(x, y.negated_if(op == Op::Sub), to, wraps),
        Op::Mul => x.times(y),
        Op::Div | Op::Recip => {
            let x = if op == Op::Div { x } else { Real::ONE };
            let places =
                (x.exponent.max(-1 << 20) - y.exponent + to.fraction as i64 + 2).max(2) as u32;
            x.quotient(
                y,
                if wraps {
                    places
                } else {
                    places.min(digits + 1)
                },
            )
        }
        Op::Sqrt | Op::Rsqrt => x.root(op == Op::Rsqrt, digits),
        Op::Ln => functions::logarithm(Op::Ln, x, goal),
        Op::Exp => functions::exponential(Op::Exp, x, goal),
        Op::Sin | Op::Cos | Op::SinCos | Op::SinPi | Op::CosPi | Op::SinCosPi => {
            let (first, second) = functions::sin_cos(op, x, a.format.reach(), goal);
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

#[device]
fn quantise_function(x: Real, to: Format, control: FixedControl) -> u64 {
    let is_lost =
        (control.overflow == Overflow::Wrap) & (x.exponent >= MOST_WRAPPED - to.fraction as i64);
    quantise(
        x,
        to,
        control.quantisation,
        false,
        if is_lost {
            Overflow::Saturate
        } else {
            control.overflow
        },
    )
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
        Op::Cast => Some(Units::scaled(
            a.is_negative(),
            a.magnitude(),
            to.fraction - first.fraction,
        )),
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
        Op::Mul if first.width + second.width <= 64 => Some(Units::scaled(
            differ,
            a.magnitude() * b.magnitude(),
            to.fraction - first.fraction - second.fraction,
        )),
        Op::Div if first.width + places < 64 => {
            let dividend = a.magnitude() << places;
            let divisor = b.magnitude().max(1);
            let quotient = dividend / divisor;
            let scale = to.fraction + second.fraction - first.fraction - places as i32 - 1;
            Some(Units::scaled(
                differ,
                quotient << 1 | u64::from(quotient * divisor != dividend),
                scale,
            ))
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
