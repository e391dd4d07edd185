//! Complex arithmetic, and the elementary functions. One with a branch cut gives its principal
//! value.

use std::f64::consts::{FRAC_PI_2, LN_2, LN_10};

use num_complex::Complex;
use spirl_macros::device;

use crate::Float;

#[device]
pub(super) fn new<T: Float>(re: T, im: T) -> Complex<T> {
    Complex { re, im }
}

#[device]
pub(super) fn real<T: Float>(re: T) -> Complex<T> {
    new(re, T::ZERO)
}

#[device]
pub(super) fn same<T: Float>(z: Complex<T>) -> Complex<T> {
    z
}

#[device]
pub(super) fn neg<T: Float>(z: Complex<T>) -> Complex<T> {
    new(-z.re, -z.im)
}

#[device]
pub(super) fn conj<T: Float>(z: &Complex<T>) -> Complex<T> {
    new(z.re, -z.im)
}

#[device]
pub(super) fn times_i<T: Float>(z: Complex<T>) -> Complex<T> {
    new(-z.im, z.re)
}

#[device]
pub(super) fn over_i<T: Float>(z: Complex<T>) -> Complex<T> {
    new(z.im, -z.re)
}

#[device]
pub(super) fn add<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    new(z.re + w.re, z.im + w.im)
}

#[device]
pub(super) fn sub<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    new(z.re - w.re, z.im - w.im)
}

#[device]
pub(super) fn mul<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
}

#[device]
pub(super) fn div<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    div_real(mul(z, conj(&w)), norm_sqr(&w))
}

#[device]
pub(super) fn add_real<T: Float>(z: Complex<T>, t: T) -> Complex<T> {
    new(z.re + t, z.im)
}

#[device]
pub(super) fn sub_real<T: Float>(z: Complex<T>, t: T) -> Complex<T> {
    new(z.re - t, z.im)
}

#[device]
pub(super) fn mul_real<T: Float>(z: Complex<T>, t: T) -> Complex<T> {
    new(z.re * t, z.im * t)
}

#[device]
pub(super) fn div_real<T: Float>(z: Complex<T>, t: T) -> Complex<T> {
    new(z.re / t, z.im / t)
}

#[device]
pub(super) fn real_add<T: Float>(t: T, z: Complex<T>) -> Complex<T> {
    add_real(z, t)
}

#[device]
pub(super) fn real_sub<T: Float>(t: T, z: Complex<T>) -> Complex<T> {
    sub(real(t), z)
}

#[device]
pub(super) fn real_mul<T: Float>(t: T, z: Complex<T>) -> Complex<T> {
    mul_real(z, t)
}

#[device]
pub(super) fn real_div<T: Float>(t: T, z: Complex<T>) -> Complex<T> {
    div_real(mul_real(conj(&z), t), norm_sqr(&z))
}

/// `z` less a multiple of `w`: that of the quotient with both its parts rounded towards zero.
#[device]
pub(super) fn rem<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    let quotient = div(z, w);
    sub(z, mul(w, new(T::trunc(quotient.re), T::trunc(quotient.im))))
}

#[device]
pub(super) fn rem_real<T: Float>(z: Complex<T>, t: T) -> Complex<T> {
    new(z.re % t, z.im % t)
}

#[device]
pub(super) fn real_rem<T: Float>(t: T, z: Complex<T>) -> Complex<T> {
    rem(real(t), z)
}

#[device]
pub(super) fn scale<T: Float>(z: &Complex<T>, t: T) -> Complex<T> {
    mul_real(*z, t)
}

#[device]
pub(super) fn unscale<T: Float>(z: &Complex<T>, t: T) -> Complex<T> {
    div_real(*z, t)
}

#[device]
pub(super) fn inv<T: Float>(z: &Complex<T>) -> Complex<T> {
    div_real(conj(z), norm_sqr(z))
}

/// Unlike [`inv`], it squares nothing, and so does not overflow on the way.
#[device]
pub(super) fn finv<T: Float>(z: Complex<T>) -> Complex<T> {
    let size = norm(z);
    div_real(div_real(conj(&z), size), size)
}

#[device]
pub(super) fn fdiv<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
    mul(z, finv(w))
}

#[device]
pub(super) fn norm_sqr<T: Float>(z: &Complex<T>) -> T {
    z.re * z.re + z.im * z.im
}

#[device]
pub(super) fn l1_norm<T: Float>(z: &Complex<T>) -> T {
    T::abs(z.re) + T::abs(z.im)
}

#[device]
pub(super) fn norm<T: Float>(z: Complex<T>) -> T {
    T::hypot(z.re, z.im)
}

#[device]
pub(super) fn arg<T: Float>(z: Complex<T>) -> T {
    T::atan2(z.im, z.re)
}

#[device]
pub(super) fn to_polar<T: Float>(z: Complex<T>) -> (T, T) {
    (norm(z), arg(z))
}

#[device]
pub(super) fn cis<T: Float>(phase: T) -> Complex<T> {
    let (sine, cosine) = T::sin_cos(phase);
    new(cosine, sine)
}

#[device]
pub(super) fn from_polar<T: Float>(r: T, theta: T) -> Complex<T> {
    mul_real(cis(theta), r)
}

#[device]
pub(super) fn is_nan<T: Float>(z: Complex<T>) -> bool {
    T::is_nan(z.re) || T::is_nan(z.im)
}

#[device]
pub(super) fn is_finite<T: Float>(z: Complex<T>) -> bool {
    T::is_finite(z.re) && T::is_finite(z.im)
}

#[device]
pub(super) fn is_normal<T: Float>(z: Complex<T>) -> bool {
    let is_normal = |part: T| {
        if const { size_of::<T>() > 4 } {
            f64::is_normal(T::to_f64(part))
        } else {
            f32::is_normal(T::to_f32(part))
        }
    };
    is_normal(z.re) && is_normal(z.im)
}

#[device]
pub(super) fn is_infinite<T: Float>(z: Complex<T>) -> bool {
    !is_nan(z) && !is_finite(z)
}

#[device]
pub(super) fn powu<T: Float>(z: &Complex<T>, n: u32) -> Complex<T> {
    let mut power = real(T::ONE);
    let mut square = *z;
    let mut bits = n;
    while bits != 0 {
        if bits & 1 == 1 {
            power = mul(power, square);
        }
        square = mul(square, square);
        bits >>= 1;
    }
    power
}

#[device]
pub(super) fn powi<T: Float>(z: &Complex<T>, n: i32) -> Complex<T> {
    let base = if n < 0 { inv(z) } else { *z };
    powu(&base, i32::unsigned_abs(n))
}

#[device]
pub(super) fn exp<T: Float>(z: Complex<T>) -> Complex<T> {
    from_polar(T::exp(z.re), z.im)
}

#[device]
pub(super) fn exp2<T: Float>(z: Complex<T>) -> Complex<T> {
    from_polar(T::exp2(z.re), z.im * T::from_f64(LN_2))
}

#[device]
pub(super) fn expf<T: Float>(z: Complex<T>, base: T) -> Complex<T> {
    from_polar(T::powf(base, z.re), z.im * T::ln(base))
}

#[device]
pub(super) fn ln<T: Float>(z: Complex<T>) -> Complex<T> {
    new(T::ln(norm(z)), arg(z))
}

#[device]
pub(super) fn log<T: Float>(z: Complex<T>, base: T) -> Complex<T> {
    div_real(ln(z), T::ln(base))
}

#[device]
pub(super) fn log2<T: Float>(z: Complex<T>) -> Complex<T> {
    div_real(ln(z), T::from_f64(LN_2))
}

#[device]
pub(super) fn log10<T: Float>(z: Complex<T>) -> Complex<T> {
    div_real(ln(z), T::from_f64(LN_10))
}

/// The larger part comes from a sum, which cannot cancel, and the smaller from a quotient.
#[device]
pub(super) fn sqrt<T: Float>(z: Complex<T>) -> Complex<T> {
    let half = T::from_f32(0.5);
    let larger = T::sqrt(half * T::abs(z.re) + half * norm(z));
    let smaller = half * T::abs(z.im) / larger;
    if larger == T::ZERO {
        new(T::ZERO, z.im)
    } else if z.re < T::ZERO {
        new(smaller, T::copysign(larger, z.im))
    } else {
        new(larger, T::copysign(smaller, z.im))
    }
}

#[device]
pub(super) fn cbrt<T: Float>(z: Complex<T>) -> Complex<T> {
    from_polar(T::cbrt(norm(z)), arg(z) / T::from_f32(3.0))
}

#[device]
pub(super) fn powf<T: Float>(z: Complex<T>, exponent: T) -> Complex<T> {
    from_polar(T::powf(norm(z), exponent), arg(z) * exponent)
}

#[device]
pub(super) fn powc<T: Float>(z: Complex<T>, exponent: Complex<T>) -> Complex<T> {
    if l1_norm(&exponent) == T::ZERO {
        real(T::ONE)
    } else if l1_norm(&z) == T::ZERO && exponent.re > T::ZERO {
        real(T::ZERO)
    } else {
        exp(mul(exponent, ln(z)))
    }
}

#[device]
pub(super) fn sinh<T: Float>(z: Complex<T>) -> Complex<T> {
    let turn = cis(z.im);
    new(T::sinh(z.re) * turn.re, T::cosh(z.re) * turn.im)
}

#[device]
pub(super) fn cosh<T: Float>(z: Complex<T>) -> Complex<T> {
    let turn = cis(z.im);
    new(T::cosh(z.re) * turn.re, T::sinh(z.re) * turn.im)
}

#[device]
pub(super) fn tanh<T: Float>(z: Complex<T>) -> Complex<T> {
    div(sinh(z), cosh(z))
}

#[device]
pub(super) fn sin<T: Float>(z: Complex<T>) -> Complex<T> {
    over_i(sinh(times_i(z)))
}

#[device]
pub(super) fn cos<T: Float>(z: Complex<T>) -> Complex<T> {
    cosh(times_i(z))
}

#[device]
pub(super) fn tan<T: Float>(z: Complex<T>) -> Complex<T> {
    over_i(tanh(times_i(z)))
}

#[device]
pub(super) fn asinh<T: Float>(z: Complex<T>) -> Complex<T> {
    ln(add(z, sqrt(add(real(T::ONE), mul(z, z)))))
}

#[device]
pub(super) fn acosh<T: Float>(z: Complex<T>) -> Complex<T> {
    let root = mul(sqrt(add_real(z, T::ONE)), sqrt(sub_real(z, T::ONE)));
    ln(add(z, root))
}

#[device]
pub(super) fn atanh<T: Float>(z: Complex<T>) -> Complex<T> {
    let one = real(T::ONE);
    mul_real(sub(ln(add(one, z)), ln(sub(one, z))), T::from_f32(0.5))
}

#[device]
pub(super) fn asin<T: Float>(z: Complex<T>) -> Complex<T> {
    over_i(asinh(times_i(z)))
}

#[device]
pub(super) fn acos<T: Float>(z: Complex<T>) -> Complex<T> {
    real_sub(T::from_f64(FRAC_PI_2), asin(z))
}

#[device]
pub(super) fn atan<T: Float>(z: Complex<T>) -> Complex<T> {
    over_i(atanh(times_i(z)))
}
