//! `num-traits`: `Float`, and the traits that generic code uses beside it.

use num_traits::{FloatConst, FromPrimitive, NumCast, One, ToPrimitive, Zero};
use spirl_macros::{DeviceType, device, foreign};

use super::Crates;
use crate::{Float, Number, number::convert};

foreign! {
    #[part_of(Crates)]
    pub struct Traits;

    #[each(T = f32, f64)]
    impl num_traits::Float for T {
        const fn nan();
        const fn infinity();
        const fn neg_infinity();
        const fn neg_zero();
        const fn min_value();
        const fn min_positive_value();
        const fn epsilon();
        const fn max_value();
        fn is_nan(self) = T::is_nan;
        fn is_infinite(self) = T::is_infinite;
        fn is_finite(self) = T::is_finite;
        fn is_normal(self) = T::is_normal;
        fn is_subnormal(self) = T::is_subnormal;
        fn classify(self) = T::classify;
        fn integer_decode(self) = T::parts;
        fn is_sign_positive(self) = T::is_sign_positive;
        fn is_sign_negative(self) = T::is_sign_negative;
        fn floor(self) = T::floor;
        fn ceil(self) = T::ceil;
        fn round(self) = T::round;
        fn trunc(self) = T::trunc;
        fn fract(self) = T::fract;
        fn abs(self) = T::abs;
        fn signum(self) = T::signum;
        fn recip(self) = T::recip;
        fn sqrt(self) = T::sqrt;
        fn cbrt(self) = T::cbrt;
        fn exp(self) = T::exp;
        fn exp2(self) = T::exp2;
        fn exp_m1(self) = T::exp_m1;
        fn ln(self) = T::ln;
        fn ln_1p(self) = T::ln_1p;
        fn log2(self) = T::log2;
        fn log10(self) = T::log10;
        fn to_degrees(self) = T::to_degrees;
        fn to_radians(self) = T::to_radians;
        fn sin(self) = T::sin;
        fn cos(self) = T::cos;
        fn tan(self) = T::tan;
        fn sin_cos(self) = T::sin_cos;
        fn asin(self) = T::asin;
        fn acos(self) = T::acos;
        fn atan(self) = T::atan;
        fn sinh(self) = T::sinh;
        fn cosh(self) = T::cosh;
        fn tanh(self) = T::tanh;
        fn asinh(self) = T::asinh;
        fn acosh(self) = T::acosh;
        fn atanh(self) = T::atanh;
        fn powi(self, n) = T::powi;
        fn powf(self, n) = T::powf;
        fn log(self, base) = T::log;
        fn max(self, other) = T::max;
        fn min(self, other) = T::min;
        fn hypot(self, other) = T::hypot;
        fn atan2(self, other) = T::atan2;
        fn copysign(self, sign) = T::copysign;
        fn clamp(self, min, max) = T::clamp;
        fn mul_add(self, a, b) = T::mul_add;
        fn abs_sub(self, other) = excess;
    }

    #[each(T = f32, f64)]
    impl FloatConst for T {
        const fn E();
        const fn PI();
        const fn TAU();
        const fn SQRT_2();
        const fn FRAC_1_SQRT_2();
        const fn FRAC_1_PI();
        const fn FRAC_2_PI();
        const fn FRAC_2_SQRT_PI();
        const fn FRAC_PI_2();
        const fn FRAC_PI_3();
        const fn FRAC_PI_4();
        const fn FRAC_PI_6();
        const fn FRAC_PI_8();
        const fn LN_2();
        const fn LN_10();
        const fn LOG2_E();
        const fn LOG10_E();
        const fn LOG2_10();
        const fn LOG10_2();
    }

    #[each(T = f32, f64)]
    #[each(U = f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)]
    impl NumCast for T {
        fn from::<U>(n) = nearest;
    }

    #[each(T = f32, f64)]
    #[each(U = f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize)]
    fn num_traits::cast::<U, T>(n) = nearest;

    #[each(T = f32, f64)]
    impl FromPrimitive for T {
        fn from_f32(n) = nearest;
        fn from_f64(n) = nearest;
        fn from_i8(n) = nearest;
        fn from_i16(n) = nearest;
        fn from_i32(n) = nearest;
        fn from_i64(n) = nearest;
        fn from_isize(n) = nearest;
        fn from_u8(n) = nearest;
        fn from_u16(n) = nearest;
        fn from_u32(n) = nearest;
        fn from_u64(n) = nearest;
        fn from_usize(n) = nearest;
    }

    #[each(T = f32, f64)]
    impl ToPrimitive for T {
        fn to_f32(&self) = to_float;
        fn to_f64(&self) = to_float;
        fn to_i8(&self) = to_integer;
        fn to_i16(&self) = to_integer;
        fn to_i32(&self) = to_integer;
        fn to_i64(&self) = to_integer;
        fn to_isize(&self) = to_integer;
        fn to_u8(&self) = to_integer;
        fn to_u16(&self) = to_integer;
        fn to_u32(&self) = to_integer;
        fn to_u64(&self) = to_integer;
        fn to_usize(&self) = to_integer;
    }
}

/// One `foreign!` must bind all the types that have a trait's method, so it is given the complex
/// numbers too.
macro_rules! identities {
    ($($number:ty),*) => {
        foreign! {
            #[part_of(Crates)]
            pub struct Identities;

            #[each(T = f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize $(, $number)*)]
            impl Zero for T {
                const fn zero();
                fn is_zero(&self) = is_zero;
            }

            #[each(T = f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize $(, $number)*)]
            impl One for T {
                const fn one();
                fn is_one(&self) = is_one;
            }
        }
    };
}

#[cfg(feature = "num-complex")]
identities!(num_complex::Complex32, num_complex::Complex64);
#[cfg(not(feature = "num-complex"))]
identities!();

#[device]
fn excess<T: Float>(x: T, y: T) -> T {
    if x <= y { T::ZERO } else { x - y }
}

#[device]
fn is_zero<T: Default + PartialEq>(x: &T) -> bool {
    *x == T::default()
}

/// Its default is one. A `default()` runs on the host, when a kernel is compiled.
#[derive(DeviceType)]
struct Unit<T>(T);

impl<T: One> Default for Unit<T> {
    fn default() -> Self {
        Self(T::one())
    }
}

#[device]
fn is_one<T: One + PartialEq>(x: &T) -> bool {
    *x == Unit::<T>::default().0
}

#[device]
trait Parts {
    /// A significand, an exponent of two and a sign, whose product is `x`.
    fn parts(x: Self) -> (u64, i16, i8);
}

macro_rules! parts {
    ($($float:ident)*) => {$(
        #[device]
        impl Parts for $float {
            fn parts(x: Self) -> (u64, i16, i8) {
                const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
                const OFFSET: i16 = $float::MAX_EXP as i16 - 1 + FRACTION_BITS as i16;
                let magnitude = $float::to_bits(x) << 1 >> 1;
                let biased = (magnitude >> FRACTION_BITS) as i16;
                let fraction = magnitude % (1 << FRACTION_BITS);
                // A subnormal has no hidden bit, and the scale of the exponent above its own.
                let significand = match biased {
                    0 => fraction * 2,
                    _ => fraction + (1 << FRACTION_BITS),
                };
                let sign = if $float::is_sign_negative(x) { -1 } else { 1 };
                (significand.into(), biased - OFFSET, sign)
            }
        }
    )*};
}

parts!(f32 f64);

/// A conversion to a float never fails, and may give an infinity.
#[device]
fn nearest<T: Number, F: Float>(n: T) -> Option<F> {
    Some(convert(n))
}

#[device]
fn to_float<T: Float, F: Float>(x: &T) -> Option<F> {
    nearest(*x)
}

/// The whole part, if the integer type holds it.
#[device]
fn to_integer<T: Float, I: Number>(x: &T) -> Option<I> {
    // Casts saturate. Both ends are zero or a power of two, so a float holds them exactly.
    let least: T = convert::<I, T>(convert(T::NEG_INFINITY));
    let past_greatest = convert::<I, T>(convert(T::INFINITY)) + T::ONE;
    let whole = T::trunc(*x);
    (least <= whole && whole < past_greatest).then_some(convert(whole))
}
