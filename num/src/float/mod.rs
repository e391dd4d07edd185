//! [`ApFloat`], and the methods that it shares with [`Control`].

mod apply;
mod control;
mod small;

use std::{cmp::Ordering, fmt, ops};

pub use apply::{apply, apply_in_general};
use bytemuck::{Pod, Zeroable};
pub use control::{Accuracy, Control, Rounding, Subnormals};
use spirl_macros::{DeviceType, device};

use crate::format::{AnyFloat, AnyInteger, AnyNumber, Encoded, Format, Operand};
use crate::{op::Op, wide::mask};

/// A float with a sign, `E` bits of exponent and `M` of mantissa, at most 64 in all.
///
/// The bias, the subnormals, the infinities and the NaNs are those of IEEE 754, so `ApFloat<8, 23>`
/// is `f32`. Operators and methods round to nearest-even and keep subnormals. [`Control`] has the
/// other modes, and takes operands of different formats. Every format takes 8 bytes;
/// [`pack`](crate::public::pack()) stores it densely.
///
/// ```
/// # use spirl_num::public::ApFloat;
/// type Tiny = ApFloat<4, 3>;
/// let two = Tiny::ONE + Tiny::ONE;
/// assert_eq!(two.sqrt().to_f32(), 1.375);
/// assert_eq!(two.exp().to_bits(), 0b0_1001_111);
/// assert_eq!(Tiny::MAX.to_f32(), 240.0);
/// ```
///
/// A format that cannot exist does not compile.
///
/// ```compile_fail,E0080
/// spirl_num::public::ApFloat::<12, 52>::from_bits(0);
/// ```
///
/// ```compile_fail,E0080
/// spirl_num::public::ApFloat::<8, 0>::from_bits(0);
/// ```
#[doc(alias(
    "__spirv_ArbitraryFloatEQINTEL",
    "__spirv_ArbitraryFloatLTINTEL",
    "__spirv_ArbitraryFloatLEINTEL"
))]
#[doc(alias("__spirv_ArbitraryFloatGTINTEL", "__spirv_ArbitraryFloatGEINTEL"))]
#[derive(Clone, Copy, Pod, Zeroable, DeviceType)]
#[repr(transparent)]
pub struct ApFloat<const E: u32, const M: u32>(u64);

#[device]
impl<const E: u32, const M: u32> Encoded for ApFloat<E, M> {
    const FORMAT: Format = Format::float(E, M);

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

impl<const E: u32, const M: u32> AnyNumber for ApFloat<E, M> {}
impl<const E: u32, const M: u32> AnyFloat for ApFloat<E, M> {}

impl<const E: u32, const M: u32> ApFloat<E, M> {
    /// `1 + E + M`.
    pub const BITS: u32 = Self::FORMAT.width;
    /// Positive zero.
    pub const ZERO: Self = Self(Self::MIN_POSITIVE.0 - (1 << M));
    /// 1.
    pub const ONE: Self = Self(Self::INFINITY.0 >> (M + 1) << M);
    /// The least positive normal number.
    pub const MIN_POSITIVE: Self = Self(1 << Self::FORMAT.fraction);
    /// The greatest finite number.
    pub const MAX: Self = Self(Self::INFINITY.0 - 1);
    /// The least finite number.
    pub const MIN: Self = Self(Self::NEG_INFINITY.0 - 1);
    /// +∞.
    pub const INFINITY: Self = Self((1 << (Self::BITS - 1)) - (1 << M));
    /// −∞.
    pub const NEG_INFINITY: Self = Self(Self::INFINITY.0 | 1 << (Self::BITS - 1));
    /// The NaN that every operation gives.
    pub const NAN: Self = Self(Self::INFINITY.0 | 1 << (M - 1));
}

#[device]
impl<const E: u32, const M: u32> ApFloat<E, M> {
    /// The number whose bits are the lowest `1 + E + M` of `bits`.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits & mask(Self::BITS))
    }

    /// The sign, the exponent and the mantissa, in the lowest bits.
    pub fn to_bits(self) -> u64 {
        self.0 & mask(Self::BITS)
    }

    /// The nearest number.
    pub fn from_f32(value: f32) -> Self {
        Control::IEEE.cast(value)
    }

    /// The nearest number.
    pub fn from_f64(value: f64) -> Self {
        Control::IEEE.cast(value)
    }

    /// The nearest number.
    pub fn from_int(value: impl AnyInteger) -> Self {
        Control::IEEE.cast(value)
    }

    /// The nearest `f32`.
    pub fn to_f32(self) -> f32 {
        self.cast()
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        self.cast()
    }

    /// As `as` does: it rounds towards zero and saturates, and a NaN gives 0.
    pub fn to_int<R: AnyInteger>(self) -> R {
        let truncate = Control {
            rounding: Rounding::TowardZero,
            ..Control::IEEE
        };
        truncate.to_int(self)
    }

    /// The nearest number of another format.
    pub fn cast<R: AnyFloat>(self) -> R {
        Control::IEEE.cast(self)
    }

    /// Whether it is a NaN.
    pub fn is_nan(self) -> bool {
        self.abs().0 > Self::INFINITY.0
    }

    /// Whether it is +∞ or −∞.
    pub fn is_infinite(self) -> bool {
        self.abs().0 == Self::INFINITY.0
    }

    /// Whether it is neither infinite nor a NaN.
    pub fn is_finite(self) -> bool {
        self.abs().0 < Self::INFINITY.0
    }

    /// Whether it is finite, and neither zero nor subnormal.
    pub fn is_normal(self) -> bool {
        self.is_finite() & (self.abs().0 >= Self::MIN_POSITIVE.0)
    }

    /// Whether its magnitude is between zero and [`Self::MIN_POSITIVE`].
    pub fn is_subnormal(self) -> bool {
        (self.abs().0 != 0) & (self.abs().0 < Self::MIN_POSITIVE.0)
    }

    /// Whether the sign bit is set.
    pub fn is_sign_negative(self) -> bool {
        self.encoded().is_negative()
    }

    /// Whether the sign bit is clear.
    pub fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    /// Clears the sign bit.
    pub fn abs(self) -> Self {
        Self(self.encoded().magnitude())
    }

    /// Takes the sign bit of `sign`.
    pub fn copysign(self, sign: Self) -> Self {
        Self(self.abs().0 | sign.0 & Self::FORMAT.sign())
    }

    /// The lesser. A NaN loses to a number.
    pub fn min(self, other: Self) -> Self {
        if self.is_nan() | (other < self) {
            other
        } else {
            self
        }
    }

    /// The greater. A NaN loses to a number.
    pub fn max(self, other: Self) -> Self {
        if self.is_nan() | (other > self) {
            other
        } else {
            self
        }
    }

    /// `x^n`.
    pub fn powi(self, n: i32) -> Self {
        Control::IEEE.powi(self, n)
    }

    /// The sine. It does not compile for more than 15 bits of exponent.
    ///
    /// ```compile_fail,E0080
    /// spirl_num::public::ApFloat::<16, 15>::ONE.sin();
    /// ```
    pub fn sin(self) -> Self {
        Control::IEEE.sin(self)
    }

    /// The cosine. It does not compile for more than 15 bits of exponent.
    pub fn cos(self) -> Self {
        Control::IEEE.cos(self)
    }

    /// The sine and the cosine. It does not compile for more than 15 bits of exponent.
    pub fn sin_cos(self) -> (Self, Self) {
        Control::IEEE.sin_cos(self)
    }

    /// `sin(πx)` and `cos(πx)`.
    pub fn sin_cos_pi(self) -> (Self, Self) {
        Control::IEEE.sin_cos_pi(self)
    }

    /// Whether a comparison holds.
    fn is(self, op: Op, other: impl AnyFloat) -> bool {
        let x = self.encoded();
        let y = other.encoded();
        let [holds, _] = apply(op, x, y, Self::FORMAT, Control::IEEE);
        holds != 0
    }
}

/// Makes each function a method of the control and, unless it is `mixed`, of the number. A row is
/// its name, its [`Op`], SPIR-V's name for it, and its doc.
macro_rules! functions {
    (unary: $($name:ident $op:ident $alias:literal $doc:literal;)*) => {
        #[device]
        impl Control {$(
            #[doc = $doc]
            #[doc(alias = $alias)]
            pub fn $name<R: AnyFloat>(self, x: impl AnyFloat) -> R {
                self.run(Op::$op, x.encoded(), x.encoded())
            }
        )*}

        #[device]
        impl<const E: u32, const M: u32> ApFloat<E, M> {$(
            #[doc = $doc]
            pub fn $name(self) -> Self {
                Control::IEEE.$name(self)
            }
        )*}
    };
    (mixed: $($name:ident $op:ident $alias:literal $doc:literal;)*) => {
        #[device]
        #[allow(clippy::should_implement_trait)]
        impl Control {$(
            #[doc = $doc]
            #[doc(alias = $alias)]
            pub fn $name<R: AnyFloat>(self, x: impl AnyFloat, y: impl AnyFloat) -> R {
                self.run(Op::$op, x.encoded(), y.encoded())
            }
        )*}
    };
    (binary: $($name:ident $op:ident $alias:literal $doc:literal;)*) => {
        functions!(mixed: $($name $op $alias $doc;)*);

        #[device]
        impl<const E: u32, const M: u32> ApFloat<E, M> {$(
            #[doc = $doc]
            pub fn $name(self, y: Self) -> Self {
                Control::IEEE.$name(self, y)
            }
        )*}
    };
}

functions! {
    unary:
        recip Recip "__spirv_ArbitraryFloatRecipINTEL" "`1 / x`.";
        sqrt Sqrt "__spirv_ArbitraryFloatSqrtINTEL" "The square root.";
        rsqrt Rsqrt "__spirv_ArbitraryFloatRSqrtINTEL" "`1 / sqrt(x)`.";
        cbrt Cbrt "__spirv_ArbitraryFloatCbrtINTEL" "The cube root.";
        ln Ln "__spirv_ArbitraryFloatLogINTEL" "The natural logarithm.";
        log2 Log2 "__spirv_ArbitraryFloatLog2INTEL" "The logarithm to base 2.";
        log10 Log10 "__spirv_ArbitraryFloatLog10INTEL" "The logarithm to base 10.";
        ln_1p Ln1p "__spirv_ArbitraryFloatLog1pINTEL" "`ln(1 + x)`.";
        exp Exp "__spirv_ArbitraryFloatExpINTEL" "`e^x`.";
        exp2 Exp2 "__spirv_ArbitraryFloatExp2INTEL" "`2^x`.";
        exp10 Exp10 "__spirv_ArbitraryFloatExp10INTEL" "`10^x`.";
        exp_m1 ExpM1 "__spirv_ArbitraryFloatExpm1INTEL" "`e^x - 1`.";
        sin_pi SinPi "__spirv_ArbitraryFloatSinPiINTEL" "`sin(πx)`.";
        cos_pi CosPi "__spirv_ArbitraryFloatCosPiINTEL" "`cos(πx)`.";
        asin Asin "__spirv_ArbitraryFloatASinINTEL" "The arcsine.";
        asin_pi AsinPi "__spirv_ArbitraryFloatASinPiINTEL" "`asin(x) / π`.";
        acos Acos "__spirv_ArbitraryFloatACosINTEL" "The arccosine.";
        acos_pi AcosPi "__spirv_ArbitraryFloatACosPiINTEL" "`acos(x) / π`.";
        atan Atan "__spirv_ArbitraryFloatATanINTEL" "The arctangent.";
        atan_pi AtanPi "__spirv_ArbitraryFloatATanPiINTEL" "`atan(x) / π`.";
}

functions! {
    binary:
        hypot Hypot "__spirv_ArbitraryFloatHypotINTEL" "`sqrt(x² + y²)`.";
        atan2 Atan2 "__spirv_ArbitraryFloatATan2INTEL"
            "The angle of a point, whose ordinate comes first.";
        powf Powf "__spirv_ArbitraryFloatPowINTEL" "`x^y`.";
        powr Powr "__spirv_ArbitraryFloatPowRINTEL"
            "`exp(y * ln(x))`, so a negative `x` and `0^0` give NaN.";
}

functions! {
    mixed:
        add Add "__spirv_ArbitraryFloatAddINTEL" "`x + y`.";
        sub Sub "__spirv_ArbitraryFloatSubINTEL" "`x - y`.";
        mul Mul "__spirv_ArbitraryFloatMulINTEL" "`x * y`.";
        div Div "__spirv_ArbitraryFloatDivINTEL" "`x / y`.";
}

crate::op::operators!([const E: u32, const M: u32] ApFloat<E, M>, Control::IEEE);

#[device]
impl<const E: u32, const M: u32> ops::Neg for ApFloat<E, M> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.to_bits() ^ Self::FORMAT.sign())
    }
}

/// Numbers of different formats compare exactly.
#[device]
impl<const E: u32, const M: u32, const F: u32, const N: u32> PartialEq<ApFloat<F, N>>
    for ApFloat<E, M>
{
    fn eq(&self, other: &ApFloat<F, N>) -> bool {
        self.is(Op::Eq, *other)
    }
}

#[device]
impl<const E: u32, const M: u32, const F: u32, const N: u32> PartialOrd<ApFloat<F, N>>
    for ApFloat<E, M>
{
    fn partial_cmp(&self, other: &ApFloat<F, N>) -> Option<Ordering> {
        match (self.is(Op::Le, *other), self.is(Op::Ge, *other)) {
            (true, true) => Some(Ordering::Equal),
            (true, false) => Some(Ordering::Less),
            (false, true) => Some(Ordering::Greater),
            (false, false) => None,
        }
    }

    fn lt(&self, other: &ApFloat<F, N>) -> bool {
        self.is(Op::Lt, *other)
    }

    fn le(&self, other: &ApFloat<F, N>) -> bool {
        self.is(Op::Le, *other)
    }

    fn gt(&self, other: &ApFloat<F, N>) -> bool {
        self.is(Op::Gt, *other)
    }

    fn ge(&self, other: &ApFloat<F, N>) -> bool {
        self.is(Op::Ge, *other)
    }
}

impl<const E: u32, const M: u32> Default for ApFloat<E, M> {
    fn default() -> Self {
        Self::ZERO
    }
}

/// The nearest `f64`, and the bits, which are exact.
impl<const E: u32, const M: u32> fmt::Debug for ApFloat<E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({:#x})", self.to_f64(), self.to_bits())
    }
}

/// The nearest `f64`.
impl<const E: u32, const M: u32> fmt::Display for ApFloat<E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_f64(), f)
    }
}
