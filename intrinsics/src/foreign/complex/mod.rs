//! `num-complex`: `Complex<f32>` and `Complex<f64>`.

mod bodies;

use num_complex::Complex;
use num_traits::{FloatConst, Num, Signed, float::FloatCore};
use spirl_macros::foreign;

use self::bodies::*;
use super::Crates;

foreign! {
    #[part_of(Crates)]
    pub struct Complexes;

    fn num_complex::c32::<f32>(re, im) = new;
    fn num_complex::c64::<f64>(re, im) = new;

    #[each(T = f32, f64)]
    impl<T: Clone + Num> Complex<T> {
        const fn i();
        fn new(re, im) = new;
        fn norm_sqr(&self) = norm_sqr;
        fn scale(&self, t) = scale;
        fn unscale(&self, t) = unscale;
        fn powu(&self, n) = powu;
    }

    #[each(T = f32, f64)]
    impl<T: Clone + Num + std::ops::Neg<Output = T>> Complex<T> {
        fn conj(&self) = conj;
        fn inv(&self) = inv;
        fn powi(&self, n) = powi;
    }

    #[each(T = f32, f64)]
    impl<T: Clone + Signed> Complex<T> {
        fn l1_norm(&self) = l1_norm;
    }

    #[each(T = f32, f64)]
    impl<T: num_traits::Float> Complex<T> {
        fn cis(phase) = cis;
        fn from_polar(r, theta) = from_polar;
        fn norm(self) = norm;
        fn arg(self) = arg;
        fn to_polar(self) = to_polar;
        fn finv(self) = finv;
        fn exp(self) = exp;
        fn ln(self) = ln;
        fn sqrt(self) = sqrt;
        fn cbrt(self) = cbrt;
        fn sin(self) = sin;
        fn cos(self) = cos;
        fn tan(self) = tan;
        fn asin(self) = asin;
        fn acos(self) = acos;
        fn atan(self) = atan;
        fn sinh(self) = sinh;
        fn cosh(self) = cosh;
        fn tanh(self) = tanh;
        fn asinh(self) = asinh;
        fn acosh(self) = acosh;
        fn atanh(self) = atanh;
        fn fdiv(self, other) = fdiv;
        fn powf(self, exponent) = powf;
        fn powc(self, exponent) = powc;
        fn expf(self, base) = expf;
        fn log(self, base) = log;
    }

    #[each(T = f32, f64)]
    impl<T: num_traits::Float + FloatConst> Complex<T> {
        fn exp2(self) = exp2;
        fn log2(self) = log2;
        fn log10(self) = log10;
    }

    #[each(T = f32, f64)]
    impl<T: FloatCore> Complex<T> {
        fn is_nan(self) = is_nan;
        fn is_infinite(self) = is_infinite;
        fn is_finite(self) = is_finite;
        fn is_normal(self) = is_normal;
    }

    #[each(T = f32, f64)]
    impl From<T> for Complex<T> { fn from(re) = real; }
    #[each(T = f32, f64)]
    impl From<Complex<T>> for Complex<T> { fn from(z) = same; }

    #[each(T = f32, f64)]
    #[every_form]
    impl Neg for Complex<T> { fn neg(self) = neg; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Add for Complex<T> { fn add(self, other) = add; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Add<T> for Complex<T> { fn add(self, other) = add_real; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Add<Complex<T>> for T { fn add(self, other) = real_add; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Sub for Complex<T> { fn sub(self, other) = sub; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Sub<T> for Complex<T> { fn sub(self, other) = sub_real; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Sub<Complex<T>> for T { fn sub(self, other) = real_sub; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Mul for Complex<T> { fn mul(self, other) = mul; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Mul<T> for Complex<T> { fn mul(self, other) = mul_real; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Mul<Complex<T>> for T { fn mul(self, other) = real_mul; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Div for Complex<T> { fn div(self, other) = div; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Div<T> for Complex<T> { fn div(self, other) = div_real; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Div<Complex<T>> for T { fn div(self, other) = real_div; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Rem for Complex<T> { fn rem(self, other) = rem; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Rem<T> for Complex<T> { fn rem(self, other) = rem_real; }
    #[each(T = f32, f64)]
    #[every_form]
    impl Rem<Complex<T>> for T { fn rem(self, other) = real_rem; }
}
