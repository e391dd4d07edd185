//! [`FixedControl`]: how a fixed-point operation rounds and overflows.

use spirl_macros::{DeviceType, device};

use super::apply;
use crate::format::{AnyFixed, AnyNumber, Operand};
use crate::op::Op;

// The variants of these enums are in the order of SPIR-V's numbers for them.

/// Which neighbour an inexact result takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Quantisation {
    /// The lesser.
    #[doc(alias = "TRN")]
    Down,
    /// The one of less magnitude.
    #[doc(alias = "TRN_ZERO")]
    TowardZero,
    /// The nearer, and on a tie the greater.
    #[doc(alias = "RND")]
    NearestUp,
    /// The nearer, and on a tie the one of less magnitude.
    #[doc(alias = "RND_ZERO")]
    NearestTowardZero,
    /// The nearer, and on a tie the one of more magnitude.
    #[doc(alias = "RND_INF")]
    NearestAway,
    /// The nearer, and on a tie the lesser.
    #[doc(alias = "RND_MIN_INF")]
    NearestDown,
    /// The nearer, and on a tie the even one.
    #[doc(alias = "RND_CONV")]
    NearestEven,
    /// The nearer, and on a tie the odd one.
    #[doc(alias = "RND_CONV_ODD")]
    NearestOdd,
}

/// What becomes of a result that, once quantised, is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub enum Overflow {
    /// It keeps its lowest bits.
    Wrap,
    /// It becomes the least or the greatest number.
    Saturate,
    /// It becomes 0.
    Zero,
    /// It saturates, and a signed format's least number is minus its greatest.
    Symmetric,
}

/// How to quantise. Its methods take numbers of any formats, and quantise the exact result once, to
/// the format `R`.
///
/// ```
/// # use spirl_num::public::*;
/// let control = FixedControl {
///     quantisation: Quantisation::NearestEven,
///     overflow: Overflow::Saturate,
/// };
/// let x: Fixed<8, 4> = control.cast(2.5f32);
/// assert_eq!(control.mul::<Fixed<16, 8>>(x, x).to_f32(), 6.25);
/// assert_eq!(control.exp::<Fixed<8, 4>>(x), Fixed::MAX);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct FixedControl {
    /// Which neighbour an inexact result takes.
    pub quantisation: Quantisation,
    /// What becomes of a result that is out of range.
    pub overflow: Overflow,
}

impl FixedControl {
    /// What operators and methods use: it drops the bits that do not fit, at both ends.
    pub const TRUNCATE: Self = Self {
        quantisation: Quantisation::Down,
        overflow: Overflow::Wrap,
    };
}

impl Default for FixedControl {
    fn default() -> Self {
        Self::TRUNCATE
    }
}

#[device]
#[allow(clippy::should_implement_trait)]
impl FixedControl {
    pub(super) fn run<R: AnyFixed>(self, op: Op, x: Operand, y: Operand) -> R {
        R::decoded(apply(op, x, y, R::FORMAT, self)[0])
    }

    fn run_pair<R: AnyFixed>(self, op: Op, x: Operand) -> (R, R) {
        let [sine, cosine] = apply(op, x, x, R::FORMAT, self);
        (R::decoded(sine), R::decoded(cosine))
    }

    /// Quantises a fixed-point number, an integer or a float. A NaN gives 0, and so does an
    /// infinity that wraps.
    pub fn cast<R: AnyFixed>(self, x: impl AnyNumber) -> R {
        self.run(Op::Cast, x.encoded(), x.encoded())
    }

    /// `x + y`.
    pub fn add<R: AnyFixed>(self, x: impl AnyFixed, y: impl AnyFixed) -> R {
        self.run(Op::Add, x.encoded(), y.encoded())
    }

    /// `x - y`.
    pub fn sub<R: AnyFixed>(self, x: impl AnyFixed, y: impl AnyFixed) -> R {
        self.run(Op::Sub, x.encoded(), y.encoded())
    }

    /// `x * y`.
    pub fn mul<R: AnyFixed>(self, x: impl AnyFixed, y: impl AnyFixed) -> R {
        self.run(Op::Mul, x.encoded(), y.encoded())
    }

    /// `x / y`. It panics if `y` is zero.
    pub fn div<R: AnyFixed>(self, x: impl AnyFixed, y: impl AnyFixed) -> R {
        self.run(Op::Div, x.encoded(), y.encoded())
    }

    /// The sine and the cosine.
    #[doc(alias = "__spirv_FixedSinCosINTEL")]
    pub fn sin_cos<R: AnyFixed>(self, x: impl AnyFixed) -> (R, R) {
        self.run_pair(Op::SinCos, x.encoded())
    }

    /// `sin(πx)` and `cos(πx)`.
    #[doc(alias = "__spirv_FixedSinCosPiINTEL")]
    pub fn sin_cos_pi<R: AnyFixed>(self, x: impl AnyFixed) -> (R, R) {
        self.run_pair(Op::SinCosPi, x.encoded())
    }
}
