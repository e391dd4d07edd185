//! libm.

use crate::oracle::{Bound, cases, random, special};

const SINGLE: f64 = f32::EPSILON as f64;

cases! {
    plain_f32(input) {
        let x = input[0] as f32;
        let y = input[1] as f32;
    } [
        libm::acosf(x), libm::acoshf(x), libm::asinf(x), libm::asinhf(x), libm::atanf(x),
        libm::atanhf(x), libm::cbrtf(x), libm::ceilf(x), libm::cosf(x), libm::coshf(x),
        libm::expf(x), libm::exp2f(x), libm::expm1f(x), libm::fabsf(x), libm::floorf(x),
        libm::logf(x), libm::log10f(x), libm::log1pf(x), libm::log2f(x), libm::rintf(x),
        libm::roundf(x), libm::roundevenf(x), libm::sinf(x), libm::sincosf(x), libm::sinhf(x),
        libm::sqrtf(x), libm::tanf(x), libm::tanhf(x), libm::truncf(x), libm::erff(x),
        libm::exp10f(x), libm::modff(x), libm::frexpf(x), libm::ilogbf(x), libm::atan2f(x, y),
        libm::copysignf(x, y), libm::fmaxf(x, y), libm::fminf(x, y), libm::fmodf(x, y),
        libm::hypotf(x, y), libm::powf(x, y), libm::fdimf(x, y), libm::remainderf(x, y),
        libm::fmaf(x, y, x), libm::ldexpf(x, (y * 9.0) as i32),
        libm::scalbnf(x, -5), libm::remquof(x, y), libm::remquof(x * 1e12, y).1 % 256,
        [libm::fmaximumf(x, y), libm::fminimumf(x, y)].map(f32::recip),
        [libm::fmaximum_numf(x, y), libm::fminimum_numf(x, y)].map(f32::recip),
        libm::nextafterf(x, y).to_bits() as u8 * (x.abs() >= 0.1 && y == y) as u8,
    ]
    within Bound::Relative(10.0 * SINGLE),
    on [random(0.05, 1.0), random(1.0, 9.0), special()].concat()
}

cases! {
    tails_f32(input) {
        let x = input[0] as f32;
    } [
        libm::erfcf(x), libm::tgammaf(x),
    ]
    within Bound::Relative(64.0 * SINGLE),
    on [random(0.001, 2.0), random(1.0, 9.0), special()].concat()
}

cases! {
    gamma_f32(input) {
        let x = input[0] as f32;
    } [
        libm::lgammaf(x), libm::lgammaf(x * 1024.5), libm::tgammaf(x.abs() * 4.0),
        libm::lgammaf_r(x),
    ]
    within Bound::Mixed(64.0 * SINGLE),
    on [random(0.001, 2.0), random(1.0, 10.0), special()].concat()
}

cases! {
    plain_f64(input) {
        let x = input[0];
        let y = input[1];
    } [
        libm::acos(x), libm::acosh(x), libm::asin(x), libm::asinh(x), libm::atan(x),
        libm::atanh(x), libm::cbrt(x), libm::ceil(x), libm::cos(x), libm::cosh(x), libm::exp(x),
        libm::exp2(x), libm::expm1(x), libm::fabs(x), libm::floor(x), libm::log(x), libm::log10(x),
        libm::log1p(x), libm::log2(x), libm::rint(x), libm::round(x), libm::roundeven(x),
        libm::sin(x), libm::sincos(x), libm::sinh(x), libm::sqrt(x), libm::tan(x), libm::tanh(x),
        libm::trunc(x), libm::erf(x), libm::exp10(x), libm::modf(x), libm::frexp(x),
        libm::ilogb(x), libm::atan2(x, y), libm::copysign(x, y), libm::fmax(x, y),
        libm::fmin(x, y), libm::fmod(x, y), libm::hypot(x, y), libm::pow(x, y), libm::fdim(x, y),
        libm::remainder(x, y), libm::nextafter(x, y), libm::fma(x, y, x),
        libm::ldexp(x, (y * 9.0) as i32), libm::scalbn(x, -5), libm::remquo(x, y),
        libm::remquo(x * 1e12, y).1,
        [libm::fmaximum(x, y), libm::fminimum(x, y)].map(f64::recip),
        [libm::fmaximum_num(x, y), libm::fminimum_num(x, y)].map(f64::recip),
        libm::nextafter(x, y).to_bits() as u8 * (x.abs() >= 0.1 && y == y) as u8,
    ]
    within Bound::Relative(10.0 * f64::EPSILON),
    on [random(0.05, 1.0), random(1.0, 9.0), special()].concat()
}

cases! {
    tails_f64(input) {
        let x = input[0];
    } [
        libm::erfc(x), libm::tgamma(x),
    ]
    within Bound::Relative(64.0 * f64::EPSILON),
    on [random(0.001, 2.0), random(1.0, 26.0), special()].concat()
}

cases! {
    gamma_f64(input) {
        let x = input[0];
    } [
        libm::lgamma(x), libm::lgamma(x * 1024.5), libm::tgamma(x.abs() * 16.0),
        libm::lgamma_r(x),
    ]
    within Bound::Mixed(64.0 * f64::EPSILON),
    on [random(0.001, 2.0), random(1.0, 10.0), special()].concat()
}

cases! {
    bessel_f32(input) {
        let x = input[0] as f32;
        let n = (input[1] % 40.0) as i32;
    } [
        libm::j0f(x), libm::j1f(x), libm::jnf(n, x), libm::y0f(x), libm::y1f(x),
        libm::ynf(n, x.abs()),
    ]
    within Bound::Mixed(64.0 * SINGLE),
    on [random(0.001, 4.0), random(4.0, 40.0), random(40.0, 1e6), special()].concat()
}

cases! {
    bessel_f64(input) {
        let x = input[0];
        let n = (input[1] % 40.0) as i32;
    } [
        libm::j0(x), libm::j1(x), libm::jn(n, x), libm::y0(x), libm::y1(x),
        libm::yn(n, x.abs()),
    ]
    within Bound::Mixed(64.0 * f64::EPSILON),
    on [random(0.001, 4.0), random(4.0, 40.0), random(40.0, 1e6), special()].concat()
}

#[test]
fn a_function_can_be_imported_and_passed_by_name() {
    use libm::{erff, sqrtf};
    use spirl::prelude::*;

    #[kernel(workgroup = 1)]
    fn run(x: &mut [[f32; 2]]) {
        x[0] = x[0].map(sqrtf);
        x[0][0] = erff(x[0][0]);
    }

    spirl_test_support::on_every_device(|device| {
        let mut x = device.upload(&[[100.0, 0.0]]).unwrap();
        run::launch(device, Grid::groups(1), &mut x).unwrap();
        assert_eq!(x.read().unwrap(), [[1.0, 0.0]]);
    });
}
