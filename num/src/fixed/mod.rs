//! [`Fixed`], and the methods that it shares with [`FixedControl`].

mod apply;
mod control;
mod quantise;

use std::fmt;

pub use apply::apply;
use bytemuck::{Pod, Zeroable};
pub use control::{FixedControl, Overflow, Quantisation};
pub use quantise::quantise;
use spirl_macros::{DeviceType, device};

use crate::float::Control;
use crate::format::{AnyFixed, AnyNumber, Encoded, Format, Operand};
use crate::{op::Op, wide::mask};

/// A number of `W` bits, from 1 to 64, with `I` of them before the point: an integer times
/// `2^(I - W)`.
///
/// `I` counts the sign, and may be negative or above `W`. Operators and methods round down and
/// wrap. [`FixedControl`] has the other modes, and takes operands of different formats. Every
/// format takes 8 bytes.
///
/// ```
/// # use spirl_num::public::Fixed;
/// let x = Fixed::<12, 4>::from_f32(2.0);
/// assert_eq!(x.sqrt().to_f32(), 362.0 / 256.0);
/// assert_eq!((x * x * x).to_f32(), -8.0);
/// ```
///
/// ```compile_fail,E0080
/// spirl_num::public::Fixed::<65, 1>::from_bits(0);
/// ```
#[derive(Clone, Copy, Pod, Zeroable, DeviceType)]
#[repr(transparent)]
pub struct Fixed<const W: u32, const I: i32, const SIGNED: bool = true>(u64);

/// A [`Fixed`] with no sign.
pub type UFixed<const W: u32, const I: i32> = Fixed<W, I, false>;

/// How a float becomes a number where no control is named.
const NEAREST: FixedControl = FixedControl {
    quantisation: Quantisation::NearestEven,
    overflow: Overflow::Saturate,
};

#[device]
impl<const W: u32, const I: i32, const SIGNED: bool> Encoded for Fixed<W, I, SIGNED> {
    const FORMAT: Format = Format::fixed(W, I, SIGNED);

    fn encoded(self) -> Operand {
        Operand {
            code: self.to_bits(),
            format: Self::FORMAT,
        }
    }

    fn decoded(code: u64) -> Self {
        Self::from_bits(code)
    }
}

impl<const W: u32, const I: i32, const SIGNED: bool> AnyNumber for Fixed<W, I, SIGNED> {}
impl<const W: u32, const I: i32, const SIGNED: bool> AnyFixed for Fixed<W, I, SIGNED> {}

impl<const W: u32, const I: i32, const SIGNED: bool> Fixed<W, I, SIGNED> {
    /// `W`.
    pub const BITS: u32 = Self::FORMAT.width;
    /// 0.
    pub const ZERO: Self = Self(Self::MIN.0 & Self::MAX.0);
    /// The least number.
    pub const MIN: Self = Self((SIGNED as u64) << (Self::BITS - 1));
    /// The greatest number.
    pub const MAX: Self = Self(u64::MAX >> (64 - Self::BITS) ^ Self::MIN.0);
}

#[device]
impl<const W: u32, const I: i32, const SIGNED: bool> Fixed<W, I, SIGNED> {
    /// The number whose bits are the lowest `W` of `bits`.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits & mask(Self::BITS))
    }

    /// Its `W` bits, in two's complement.
    pub fn to_bits(self) -> u64 {
        self.0 & mask(Self::BITS)
    }

    /// The nearest number, with ties to even. It saturates, and a NaN gives 0.
    pub fn from_f32(value: f32) -> Self {
        NEAREST.cast(value)
    }

    /// The nearest number, with ties to even. It saturates, and a NaN gives 0.
    pub fn from_f64(value: f64) -> Self {
        NEAREST.cast(value)
    }

    /// The nearest `f32`.
    pub fn to_f32(self) -> f32 {
        Control::IEEE.cast(self)
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        Control::IEEE.cast(self)
    }

    /// The number in another format, or as an integer. It rounds down and wraps.
    pub fn cast<R: AnyFixed>(self) -> R {
        FixedControl::TRUNCATE.cast(self)
    }

    /// The magnitude. It wraps.
    pub fn abs(self) -> Self {
        Self(self.encoded().magnitude())
    }

    /// The sine and the cosine.
    pub fn sin_cos(self) -> (Self, Self) {
        FixedControl::TRUNCATE.sin_cos(self)
    }

    /// `sin(πx)` and `cos(πx)`.
    pub fn sin_cos_pi(self) -> (Self, Self) {
        FixedControl::TRUNCATE.sin_cos_pi(self)
    }
}

/// Makes each function a method of both the control and the number. A row is its name, its [`Op`],
/// SPIR-V's name for it, and its doc.
macro_rules! functions {
    (unary: $($name:ident $op:ident $alias:literal $doc:literal;)*) => {
        #[device]
        impl FixedControl {$(
            #[doc = $doc]
            #[doc(alias = $alias)]
            pub fn $name<R: AnyFixed>(self, x: impl AnyFixed) -> R {
                self.run(Op::$op, x.encoded(), x.encoded())
            }
        )*}

        #[device]
        impl<const W: u32, const I: i32, const SIGNED: bool> Fixed<W, I, SIGNED> {$(
            #[doc = $doc]
            pub fn $name(self) -> Self {
                FixedControl::TRUNCATE.$name(self)
            }
        )*}
    };
}

functions! {
    unary:
        recip Recip "__spirv_FixedRecipINTEL" "`1 / x`. It panics on zero.";
        sqrt Sqrt "__spirv_FixedSqrtINTEL" "The square root. It panics below zero.";
        rsqrt Rsqrt "__spirv_FixedRsqrtINTEL" "`1 / sqrt(x)`. It panics unless `x` is positive.";
        ln Ln "__spirv_FixedLogINTEL" "The natural logarithm. It panics unless `x` is positive.";
        exp Exp "__spirv_FixedExpINTEL" "`e^x`.";
        sin Sin "__spirv_FixedSinINTEL" "The sine.";
        cos Cos "__spirv_FixedCosINTEL" "The cosine.";
        sin_pi SinPi "__spirv_FixedSinPiINTEL" "`sin(πx)`.";
        cos_pi CosPi "__spirv_FixedCosPiINTEL" "`cos(πx)`.";
}

crate::op::operators!(
    [const W: u32, const I: i32, const SIGNED: bool] Fixed<W, I, SIGNED>,
    FixedControl::TRUNCATE
);
crate::op::ordered!([const W: u32, const I: i32, const SIGNED: bool] Fixed<W, I, SIGNED>);

/// The nearest `f64`, and the bits, which are exact.
impl<const W: u32, const I: i32, const SIGNED: bool> fmt::Debug for Fixed<W, I, SIGNED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({:#x})", self.to_f64(), self.to_bits())
    }
}

/// The nearest `f64`.
impl<const W: u32, const I: i32, const SIGNED: bool> fmt::Display for Fixed<W, I, SIGNED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_f64(), f)
    }
}
