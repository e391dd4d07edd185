//! [`Control`]: how a float operation rounds, and the operations between different formats.

use spirl_macros::{DeviceType, device};

use super::apply;
use crate::format::{AnyFloat, AnyInteger, AnyNumber, Operand};
use crate::op::Op;

// The variants of these enums are in the order of SPIR-V's numbers for them.

/// Which neighbour an inexact result takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Rounding {
    /// The nearer, and on a tie the even one.
    NearestEven,
    /// The one of less magnitude.
    TowardZero,
    /// The greater.
    Up,
    /// The lesser.
    Down,
}

/// What becomes of subnormal numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Subnormals {
    /// An operand, or a result once it is rounded, becomes a zero of its sign.
    Flush,
    /// They are numbers like any other.
    Keep,
}

/// How near a result must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Accuracy {
    /// The neighbour that [`Rounding`] names.
    Correct,
    /// Either neighbour, whatever the rounding. Series are shorter.
    Faithful,
}

/// How to round. Its methods take floats of any formats, and round the exact result once, to the
/// format `R`.
///
/// ```
/// # use spirl_num::public::*;
/// let up = Control { rounding: Rounding::Up, ..Control::IEEE };
/// let third: ApFloat<4, 3> = up.div(ApFloat::<5, 2>::ONE, 3.0f32);
/// assert_eq!(third.to_f32(), 0.34375);
/// assert_eq!(up.to_int::<u8>(third), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct Control {
    /// Which neighbour an inexact result takes.
    pub rounding: Rounding,
    /// What becomes of subnormal numbers.
    pub subnormals: Subnormals,
    /// How near a result must be.
    pub accuracy: Accuracy,
}

impl Control {
    /// What operators and methods use: correct rounding to nearest-even, with subnormals.
    pub const IEEE: Self = Self {
        rounding: Rounding::NearestEven,
        subnormals: Subnormals::Keep,
        accuracy: Accuracy::Correct,
    };
}

impl Default for Control {
    fn default() -> Self {
        Self::IEEE
    }
}

#[device]
impl Control {
    /// The rounding in effect. Only rounding to nearest keeps a short approximation faithful.
    pub(super) fn direction(self) -> Rounding {
        if self.accuracy == Accuracy::Faithful {
            Rounding::NearestEven
        } else {
            self.rounding
        }
    }

    /// Whether every inexact number of this sign rounds away from zero.
    pub(super) fn is_outward(self, is_negative: bool) -> bool {
        (self.direction() == Rounding::Up) & !is_negative
            | (self.direction() == Rounding::Down) & is_negative
    }

    pub(super) fn run<R: AnyNumber>(self, op: Op, x: Operand, y: Operand) -> R {
        R::decoded(apply(op, x, y, R::FORMAT, self)[0])
    }

    fn run_pair<R: AnyFloat>(self, op: Op, x: Operand) -> (R, R) {
        let [sine, cosine] = apply(op, x, x, R::FORMAT, self);
        (R::decoded(sine), R::decoded(cosine))
    }

    /// Rounds a float, an integer or a fixed-point number.
    #[doc(
        alias = "__spirv_ArbitraryFloatCastINTEL",
        alias = "__spirv_ArbitraryFloatCastFromIntINTEL"
    )]
    pub fn cast<R: AnyFloat>(self, x: impl AnyNumber) -> R {
        let x = x.encoded();
        let op = if x.format.is_float {
            Op::Cast
        } else {
            Op::FromInt
        };
        self.run(op, x, x)
    }

    /// Rounds to an integer. As with `as`, it saturates, and a NaN gives 0.
    #[doc(alias = "__spirv_ArbitraryFloatCastToIntINTEL")]
    pub fn to_int<R: AnyInteger>(self, x: impl AnyFloat) -> R {
        self.run(Op::ToInt, x.encoded(), x.encoded())
    }

    /// `x^n`.
    #[doc(alias = "__spirv_ArbitraryFloatPowNINTEL")]
    pub fn powi<R: AnyFloat>(self, x: impl AnyFloat, n: impl AnyInteger) -> R {
        self.run(Op::Powi, x.encoded(), n.encoded())
    }

    /// The sine. The angle has at most 15 bits of exponent.
    #[doc(alias = "__spirv_ArbitraryFloatSinINTEL")]
    pub fn sin<R: AnyFloat>(self, x: impl AnyFloat) -> R {
        self.run(Op::Sin, radians(x), radians(x))
    }

    /// The cosine. The angle has at most 15 bits of exponent.
    #[doc(alias = "__spirv_ArbitraryFloatCosINTEL")]
    pub fn cos<R: AnyFloat>(self, x: impl AnyFloat) -> R {
        self.run(Op::Cos, radians(x), radians(x))
    }

    /// The sine and the cosine. The angle has at most 15 bits of exponent.
    #[doc(alias = "__spirv_ArbitraryFloatSinCosINTEL")]
    pub fn sin_cos<R: AnyFloat>(self, x: impl AnyFloat) -> (R, R) {
        self.run_pair(Op::SinCos, radians(x))
    }

    /// `sin(πx)` and `cos(πx)`.
    #[doc(alias = "__spirv_ArbitraryFloatSinCosPiINTEL")]
    pub fn sin_cos_pi<R: AnyFloat>(self, x: impl AnyFloat) -> (R, R) {
        self.run_pair(Op::SinCosPi, x.encoded())
    }
}

/// An angle as an operand. It does not compile for a format whose angles cannot be reduced.
#[device]
fn radians<T: AnyFloat>(x: T) -> Operand {
    Operand {
        code: x.encoded().code,
        format: const { T::FORMAT.for_radians() },
    }
}
