//! num-complex.

use num_complex::{Complex, c32, c64};
use num_traits::{One, Zero};
use spirl::device;

use crate::{
    oracle::{Bound, cases, pairs, random, special},
    vectors::same,
};

/// Generic code, as a host crate would write it.
#[device]
fn polynomial<T: num_traits::Float>(z: Complex<T>, t: T) -> Complex<T> {
    (z * z + t).exp().conj() / Complex::new(t, z.norm())
}

macro_rules! at_width {
    ($($name:ident: $ty:ty, $bound:expr;)*) => {$(
        mod $name {
            use super::*;
            type T = $ty;

            cases! {
                is_as_on_the_host(input) {
                    let z = Complex::new(input[0] as T, input[1] as T);
                    let w = Complex { re: input[2] as T, im: input[3] as T };
                    let t = input[4] as T;
                    let mut sum = z;
                    sum += w;
                    sum *= t;
                    sum /= &w;
                } [
                    z.norm_sqr(), z.conj(), z.inv(), z.l1_norm(), z.norm(), z.arg(), z.to_polar(),
                    z.finv(), z.exp(), z.ln(), z.sqrt(), z.cbrt(), z.sin(), z.cos(), z.tan(),
                    z.asin(), z.acos(), z.atan(), z.sinh(), z.cosh(), z.tanh(), z.asinh(),
                    z.acosh(), z.atanh(), z.exp2(), z.log2(), z.log10(), z.scale(t), z.unscale(t),
                    z.powu(5), z.powi(-3), z.powi(t as i32), z.fdiv(w), z.powf(t), z.powc(w),
                    z.expf(2.5), z.log(2.5), Complex::<T>::i(), Complex::<T>::I,
                    Complex::<T>::zero(), Complex::<T>::one(), Complex::cis(t),
                    Complex::from_polar(t, z.re), Complex::from(t), -z, &z * &w, z == w, sum,
                    polynomial(z, t),
                    (0..3).map(|k| z * k as T + w).sum::<Complex<T>>(),
                    z + w, z + t, t + z, z - w, z - t, t - z, z * w, z * t,
                    t * z, z / w, z / t, t / z, z % w, z % t, t % z, same::<Complex<T>>(z),
                    [z.is_nan(), z.is_infinite(), z.is_finite(), z.is_normal()],
                ]
                within Bound::Mixed($bound), on random(0.25, 2.0)
            }
        }
    )*};
}

at_width! {
    single: f32, 1e-5;
    double: f64, 2e-14;
}

cases! {
    on_the_axes(input) {
        let z = c64(input[0], input[1]);
    } [
        z.sqrt(), z.ln(), z.cbrt(), z.arg(), z.powf(0.0), z.powu(0), z.powc(Complex::ZERO),
        z.powc(Complex::ONE * 2.0), c32(z.re as f32, z.im as f32),
    ]
    within Bound::Mixed(2e-14), on pairs(&[0.0, -0.0, 4.0, -4.0])
}

cases! {
    special_numbers(input) {
        let z = c64(input[0], input[1]);
    } [
        z.is_nan(), z.is_infinite(), z.is_finite(), z.is_normal(), z.norm(), z * z.conj(),
    ]
    within Bound::Mixed(2e-14), on special()
}
