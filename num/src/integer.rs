//! [`ApInt`].

use std::{fmt, ops};

use bytemuck::{Pod, Zeroable};
use spirl_macros::{DeviceType, device};

use crate::format::{AnyFixed, AnyInteger, AnyNumber, Encoded, Format, Operand};
use crate::wide::mask;

/// An integer of `W` bits, from 1 to 64, that takes 8 bytes.
///
/// Arithmetic wraps, division rounds towards zero and panics on zero, and a shift by `W` or more
/// leaves only the sign. [`FixedControl`](crate::public::FixedControl) has arithmetic that
/// saturates.
///
/// ```
/// # use spirl_num::public::{ApInt, ApUint};
/// let x = ApInt::<5>::from_int(13);
/// assert_eq!((x + x).to_int::<i32>(), -6);
/// assert_eq!((!ApUint::<13>::ZERO >> 3).to_bits(), 1023);
/// ```
#[derive(Clone, Copy, Pod, Zeroable, DeviceType)]
#[repr(transparent)]
pub struct ApInt<const W: u32, const SIGNED: bool = true>(u64);

/// An [`ApInt`] with no sign.
pub type ApUint<const W: u32> = ApInt<W, false>;

#[device]
impl<const W: u32, const SIGNED: bool> Encoded for ApInt<W, SIGNED> {
    const FORMAT: Format = Format::fixed(W, W as i32, SIGNED);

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

impl<const W: u32, const SIGNED: bool> AnyNumber for ApInt<W, SIGNED> {}
impl<const W: u32, const SIGNED: bool> AnyFixed for ApInt<W, SIGNED> {}
impl<const W: u32, const SIGNED: bool> AnyInteger for ApInt<W, SIGNED> {}

impl<const W: u32, const SIGNED: bool> ApInt<W, SIGNED> {
    /// `W`.
    pub const BITS: u32 = Self::FORMAT.width;
    /// 0.
    pub const ZERO: Self = Self(Self::MIN.0 & Self::MAX.0);
    /// The least number.
    pub const MIN: Self = Self((SIGNED as u64) << (Self::BITS - 1));
    /// The greatest number.
    pub const MAX: Self = Self(u64::MAX >> (64 - Self::BITS) ^ Self::MIN.0);
}

/// An integer's bits, with copies of its sign above them.
#[device]
fn extended(integer: impl AnyInteger) -> u64 {
    let x = integer.encoded();
    if x.is_negative() {
        x.code | !mask(x.format.width)
    } else {
        x.code
    }
}

#[device]
impl<const W: u32, const SIGNED: bool> ApInt<W, SIGNED> {
    /// The number whose bits are the lowest `W` of `bits`.
    pub fn from_bits(bits: u64) -> Self {
        Self(bits & mask(Self::BITS))
    }

    /// Its `W` bits, in two's complement.
    pub fn to_bits(self) -> u64 {
        self.0 & mask(Self::BITS)
    }

    /// As `as` does, it wraps.
    pub fn from_int(value: impl AnyInteger) -> Self {
        Self::from_bits(extended(value))
    }

    /// As `as` does, it wraps.
    pub fn to_int<R: AnyInteger>(self) -> R {
        R::decoded(extended(self))
    }

    /// The magnitude. It wraps.
    pub fn abs(self) -> Self {
        Self(self.encoded().magnitude())
    }

    fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { -self } else { self }
    }

    fn is_negative(self) -> bool {
        self.encoded().is_negative()
    }
}

/// A row is an operator's trait and method, those of its assignment, and the bits of its result.
macro_rules! operators {
    ($(
        $trait:ident $method:ident $assign:ident $assign_method:ident
        |$x:ident, $y:ident: $right:ty| $result:expr;
    )*) => {$(
        #[device]
        #[allow(clippy::suspicious_arithmetic_impl)]
        impl<const W: u32, const SIGNED: bool> ops::$trait<$right> for ApInt<W, SIGNED> {
            type Output = Self;

            fn $method(self, $y: $right) -> Self {
                let $x = self;
                Self::from_bits($result)
            }
        }

        #[device]
        impl<const W: u32, const SIGNED: bool> ops::$assign<$right> for ApInt<W, SIGNED> {
            fn $assign_method(&mut self, right: $right) {
                *self = ops::$trait::$method(*self, right);
            }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign |x, y: Self| x.0.wrapping_add(y.0);
    Sub sub SubAssign sub_assign |x, y: Self| x.0.wrapping_sub(y.0);
    Mul mul MulAssign mul_assign |x, y: Self| x.0.wrapping_mul(y.0);
    Div div DivAssign div_assign |x, y: Self| {
        let magnitude = Self(x.abs().0 / y.abs().0);
        magnitude.negated_if(x.is_negative() != y.is_negative()).0
    };
    Rem rem RemAssign rem_assign |x, y: Self| {
        let magnitude = Self(x.abs().0 % y.abs().0);
        magnitude.negated_if(x.is_negative()).0
    };
    BitAnd bitand BitAndAssign bitand_assign |x, y: Self| x.0 & y.0;
    BitOr bitor BitOrAssign bitor_assign |x, y: Self| x.0 | y.0;
    BitXor bitxor BitXorAssign bitxor_assign |x, y: Self| x.0 ^ y.0;
    Shl shl ShlAssign shl_assign |x, count: u32| x.0.checked_shl(count).unwrap_or(0);
    Shr shr ShrAssign shr_assign |x, count: u32| {
        let sign = if x.is_negative() { u64::MAX } else { 0 };
        (extended(x) ^ sign).checked_shr(count).unwrap_or(0) ^ sign
    };
}

crate::op::ordered!([const W: u32, const SIGNED: bool] ApInt<W, SIGNED>);

#[device]
impl<const W: u32, const SIGNED: bool> ops::Not for ApInt<W, SIGNED> {
    type Output = Self;

    fn not(self) -> Self {
        Self::from_bits(!self.0)
    }
}

impl<const W: u32, const SIGNED: bool> fmt::Display for ApInt<W, SIGNED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad_integral(!self.is_negative(), "", &self.abs().0.to_string())
    }
}

impl<const W: u32, const SIGNED: bool> fmt::Debug for ApInt<W, SIGNED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
