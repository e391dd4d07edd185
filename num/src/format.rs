//! Formats as values, and the traits by which each type tells its own.

use half::{bf16, f16};
use spirl_macros::{DeviceType, device};

use crate::{real::Real, wide::mask};

/// How the low bits of a `u64` hold a number. The compiler reads these fields in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceType)]
pub struct Format {
    /// All the bits.
    pub width: u32,
    /// The bits after the point. In fixed point it may be negative, or above the width.
    pub fraction: i32,
    /// Whether it has negative numbers.
    pub is_signed: bool,
    /// Whether it has an exponent.
    pub is_float: bool,
}

/// A number of any format.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Operand {
    /// Its bits, with none set above the format's width.
    pub code: u64,
    /// What they mean.
    pub format: Format,
}

impl Format {
    /// IEEE 754's layout.
    pub const fn float(exponent: u32, mantissa: u32) -> Self {
        assert!(
            exponent >= 2,
            "an `ApFloat` needs 2 bits of exponent or more, to have normal numbers"
        );
        assert!(
            mantissa >= 1,
            "an `ApFloat` needs 1 bit of mantissa or more, to tell NaN from infinity"
        );
        assert!(
            exponent.saturating_add(mantissa) < 64,
            "an `ApFloat` has at most 64 bits, its sign included"
        );
        Self {
            width: 1 + exponent + mantissa,
            fraction: mantissa as i32,
            is_signed: true,
            is_float: true,
        }
    }

    /// Two's complement, with `whole` bits before the point.
    pub const fn fixed(width: u32, whole: i32, is_signed: bool) -> Self {
        assert!(
            width >= 1 && width <= 64,
            "a `Fixed` or an `ApInt` has from 1 to 64 bits"
        );
        assert!(
            whole.unsigned_abs() <= 16384,
            "a `Fixed` has from -16384 to 16384 bits before its point"
        );
        Self {
            width,
            fraction: width as i32 - whole,
            is_signed,
            is_float: false,
        }
    }

    /// Itself, if the table of 2/π is long enough for its largest angle.
    pub(crate) const fn for_radians(self) -> Self {
        assert!(
            self.width - 1 - self.fraction as u32 <= 15,
            "`sin` and `cos` take at most 15 bits of exponent: cast the angle first, or use \
             `sin_pi` and `cos_pi`"
        );
        self
    }
}

#[device]
impl Format {
    /// The bits of a float's mantissa.
    pub(crate) fn mantissa(self) -> u32 {
        self.fraction as u32
    }

    /// The bits of a float's exponent.
    pub(crate) fn exponent(self) -> u32 {
        self.width - 1 - self.mantissa()
    }

    pub(crate) fn bias(self) -> i64 {
        mask(self.exponent() - 1) as i64
    }

    /// The mask of the sign bit.
    pub(crate) fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    /// The code of +∞, which is also the mask of the exponent.
    pub(crate) fn infinity(self) -> u64 {
        mask(self.exponent()) << self.mantissa()
    }

    /// The code of the NaN that every operation gives.
    pub(crate) fn nan(self) -> u64 {
        self.infinity() | 1 << (self.mantissa() - 1)
    }

    /// The most significant digits that a number has.
    pub(crate) fn precision(self) -> u32 {
        if self.is_float {
            self.mantissa() + 1
        } else {
            self.width
        }
    }

    /// Every finite magnitude is at most 2 to this power.
    pub(crate) fn reach(self) -> i64 {
        if self.is_float {
            self.bias() + 1
        } else {
            self.width as i64 - self.fraction as i64
        }
    }
}

#[device]
impl Operand {
    pub(crate) fn is_negative(self) -> bool {
        self.format.is_signed & (self.code & self.format.sign() != 0)
    }

    /// The bits of the absolute value.
    pub(crate) fn magnitude(self) -> u64 {
        if self.format.is_float {
            self.code & !self.format.sign()
        } else if self.is_negative() {
            self.code.wrapping_neg() & mask(self.format.width)
        } else {
            self.code
        }
    }

    /// A subnormal as a zero of its sign, if `flushes`.
    pub(crate) fn flushed(self, flushes: bool) -> Self {
        let is_flushed =
            flushes && self.format.is_float && self.magnitude() >> self.format.mantissa() == 0;
        let code = if is_flushed {
            self.code & self.format.sign()
        } else {
            self.code
        };
        Self { code, ..self }
    }

    /// The number that it stands for.
    pub(crate) fn value(self) -> Real {
        let format = self.format;
        let magnitude = self.magnitude();
        let is_negative = self.is_negative();
        if !format.is_float {
            return Real::scaled_integer(is_negative, magnitude, -format.fraction as i64);
        }
        // How far the exponent is above that of the subnormals. Taking this from the exponent's
        // field leaves a normal number's leading 1 there.
        let steps = (magnitude >> format.mantissa()).max(1) - 1;
        let scale = steps as i64 + 1 - format.bias() - format.fraction as i64;
        let digits = magnitude - (steps << format.mantissa());
        let finite = Real::scaled_integer(is_negative, digits, scale);
        let special = if magnitude == format.infinity() {
            Real::INFINITY.exponent
        } else {
            Real::NAN.exponent
        };
        let exponent = if magnitude < format.infinity() {
            finite.exponent
        } else {
            special
        };
        Real { exponent, ..finite }
    }
}

/// Seals the public traits.
#[device]
pub trait Encoded: Copy {
    /// How the type's bits hold a number.
    const FORMAT: Format;

    /// Its bits, with that format.
    fn encoded(self) -> Operand;
    /// The number with these bits. It ignores the bits above the format's width.
    fn decoded(code: u64) -> Self;
}

/// Every type that [`AnyFloat`] or [`AnyFixed`] lists.
pub trait AnyNumber: Encoded {}

/// [`ApFloat`](crate::public::ApFloat), `f16`, `bf16`, `f32` and `f64`.
pub trait AnyFloat: AnyNumber {}

/// [`Fixed`](crate::public::Fixed), and every [`AnyInteger`].
pub trait AnyFixed: AnyNumber {}

/// [`ApInt`](crate::public::ApInt), and Rust's integers from 8 to 64 bits.
pub trait AnyInteger: AnyFixed {}

/// A row is a float type, the type of its bits, and the bits of its exponent and its mantissa.
macro_rules! floats {
    ($($ty:ident $bits:ident $exponent:literal $mantissa:literal;)*) => {$(
        #[device]
        impl Encoded for $ty {
            const FORMAT: Format = Format::float($exponent, $mantissa);

            fn encoded(self) -> Operand {
                Operand { code: self.to_bits() as u64, format: Self::FORMAT }
            }

            fn decoded(code: u64) -> Self {
                $ty::from_bits(code as $bits)
            }
        }

        impl AnyNumber for $ty {}
        impl AnyFloat for $ty {}
    )*};
}

floats! {
    f16 u16 5 10;
    bf16 u16 8 7;
    f32 u32 8 23;
    f64 u64 11 52;
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        #[device]
        impl Encoded for $ty {
            const FORMAT: Format = Format::fixed($ty::BITS, $ty::BITS as i32, $ty::MIN != 0);

            fn encoded(self) -> Operand {
                Operand { code: self as u64 & mask($ty::BITS), format: Self::FORMAT }
            }

            fn decoded(code: u64) -> Self {
                code as $ty
            }
        }

        impl AnyNumber for $ty {}
        impl AnyFixed for $ty {}
        impl AnyInteger for $ty {}
    )*};
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);
