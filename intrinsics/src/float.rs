//! [`Float`], which gives generic code the methods of `f32`.

use std::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};

use half::{bf16, f16};
use spirl_macros::device;

use crate::{Number, number::convert, portable};

macro_rules! constants {
    ($ty:ident $zero:expr, $one:expr) => {
        const ZERO: Self = $zero;
        const ONE: Self = $one;
        const INFINITY: Self = $ty::INFINITY;
        const NEG_INFINITY: Self = $ty::NEG_INFINITY;
        const NAN: Self = $ty::NAN;
        const EPSILON: Self = $ty::EPSILON;
        const MIN: Self = $ty::MIN;
        const MAX: Self = $ty::MAX;
    };
}

/// Defines the trait, whose own bodies go through `f32`, and `f64`'s, which has to replace them
/// all.
///
/// Every method takes `self` by value. Method lookup then meets a type's inherent method first,
/// from a reference too.
macro_rules! float {
    ([$($name:ident($($argument:ident),*))*] [$($test:ident)*]) => {
        /// The float types: `f16`, `bf16`, `f32` and `f64`.
        ///
        /// `f16` and `bf16` compute in `f32`, and round the result, but `bf16`'s `mul_add` rounds
        /// only once. `spec/floats.md` lists each method's accuracy.
        ///
        /// ```
        /// # extern crate spirl_intrinsics as spirl;
        /// # use {half::f16, spirl::Float, spirl_macros::device};
        /// #[device]
        /// fn gelu<T: Float>(x: T) -> T {
        ///     T::from_f32(0.5) * x * (T::ONE + (x / T::from_f32(2.0).sqrt()).erf())
        /// }
        ///
        /// assert!((gelu(1.0f32) - 0.841_344_7).abs() < 1e-6);
        /// assert_eq!(gelu(f16::from_f32(25.0)).to_f32(), 25.0);
        /// ```
        #[doc(alias = "__clc_fabs", alias = "__clc_fma")]
        #[doc(alias = "__clc_fmin", alias = "__clc_fmax")]
        #[device]
        pub trait Float:
            Number
            + Neg<Output = Self>
            + Add<Output = Self>
            + Sub<Output = Self>
            + Mul<Output = Self>
            + Div<Output = Self>
            + Rem<Output = Self>
            + AddAssign
            + SubAssign
            + MulAssign
            + DivAssign
            + RemAssign
        {
            /// Positive zero.
            const ZERO: Self;
            /// One.
            const ONE: Self;
            /// Positive infinity.
            const INFINITY: Self;
            /// Negative infinity.
            const NEG_INFINITY: Self;
            /// Not a number.
            const NAN: Self;
            /// The gap between 1 and the next larger value.
            const EPSILON: Self;
            /// The most negative finite value.
            const MIN: Self;
            /// The largest finite value.
            const MAX: Self;

            /// The nearest value, with ties to even.
            fn from_f32(value: f32) -> Self;

            /// The nearest `f32`, with ties to even.
            fn to_f32(self) -> f32;

            /// The nearest value, with ties to even. A constant is converted when the kernel is
            /// compiled, so that needs no `f64` on the device.
            fn from_f64(value: f64) -> Self {
                convert(value)
            }

            /// The same value, which an `f64` always holds.
            fn to_f64(self) -> f64 {
                convert(self)
            }

            $(
                #[doc = concat!("Like [`f32::", stringify!($name), "`].")]
                fn $name(self $(, $argument: Self)*) -> Self {
                    Self::from_f32(f32::$name(self.to_f32() $(, $argument.to_f32())*))
                }
            )*

            $(
                #[doc = concat!("Like [`f32::", stringify!($test), "`].")]
                #[allow(clippy::wrong_self_convention)]
                fn $test(self) -> bool {
                    f32::$test(self.to_f32())
                }
            )*

            /// Like [`f32::powi`].
            fn powi(self, n: i32) -> Self {
                Self::from_f32(f32::powi(self.to_f32(), n))
            }

            /// Like [`f32::sin_cos`].
            fn sin_cos(self) -> (Self, Self) {
                let (sine, cosine) = f32::sin_cos(self.to_f32());
                (Self::from_f32(sine), Self::from_f32(cosine))
            }

            /// The error function. On a plain `f32` or `f64`, write `Float::erf(x)`: std has an
            /// unstable method of this name, so rustc warns about `x.erf()`.
            fn erf(self) -> Self {
                Self::from_f32(portable::erf(self.to_f32()))
            }
        }

        #[device]
        impl Float for f64 {
            constants!(f64 0.0, 1.0);

            fn from_f32(value: f32) -> Self {
                value as f64
            }

            fn to_f32(self) -> f32 {
                self as f32
            }

            $(fn $name(self $(, $argument: Self)*) -> Self {
                f64::$name(self $(, $argument)*)
            })*

            $(fn $test(self) -> bool {
                f64::$test(self)
            })*

            fn powi(self, n: i32) -> Self {
                f64::powi(self, n)
            }

            fn sin_cos(self) -> (Self, Self) {
                f64::sin_cos(self)
            }

            fn erf(self) -> Self {
                portable::erf(self)
            }
        }
    };
}

float!(
    [abs() signum() floor() ceil() trunc() round() round_ties_even() fract() recip() sqrt() cbrt() exp() exp2() exp_m1()
     ln() log2() log10() ln_1p() sin() cos() tan() asin() acos() atan() sinh() cosh() tanh() asinh() acosh() atanh()
     to_degrees() to_radians() copysign(sign) min(other) max(other) clamp(min, max) midpoint(other) mul_add(a, b)
     powf(n) log(base) hypot(other) atan2(other) div_euclid(divisor) rem_euclid(divisor)]
    [is_nan is_infinite is_finite is_sign_positive is_sign_negative]
);

#[device]
impl Float for f32 {
    constants!(f32 0.0, 1.0);

    fn from_f32(value: f32) -> Self {
        value
    }

    fn to_f32(self) -> f32 {
        self
    }
}

/// The bits of an `f16` or a `bf16`, apart from its sign.
const HALF_MAGNITUDE: u16 = 0x7fff;

/// Implements the trait for a 16-bit float, with any methods that are its own.
macro_rules! halves {
    ($($ty:ident { $($own:tt)* })*) => {$(
        #[device]
        impl Float for $ty {
            constants!($ty $ty::ZERO, $ty::ONE);

            fn from_f32(value: f32) -> Self {
                $ty::from_f32(value)
            }

            fn to_f32(self) -> f32 {
                $ty::to_f32(self)
            }

            fn abs(self) -> Self {
                $ty::from_bits(self.to_bits() & HALF_MAGNITUDE)
            }

            $($own)*
        }
    )*};
}

halves! {
    f16 {}
    bf16 {
        fn mul_add(self, a: Self, b: Self) -> Self {
            portable::bf16_mul_add(self, a, b)
        }
    }
}
