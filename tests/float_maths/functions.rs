//! The table of functions and their bounds, from which follow the kernel that computes them all and
//! the host's oracle for each.

use std::f64::consts::LN_2;

use spirl::prelude::*;

use super::bounds::Width;

/// One row of the table.
pub struct Function<T> {
    pub name: &'static str,
    /// The bound in ULP.
    pub bound: f64,
    pub oracle: fn(T, T) -> f64,
}

fn widened<T: Width>(x: T, y: T, oracle: fn(f64, f64) -> f64) -> f64 {
    oracle(x.into(), y.into())
}

/// Defines the kernel that computes every function, and the table that judges it.
///
/// The oracle is the same expression on the host: in the kernel's own width for `same`, and in
/// `f64` for `wide`. The `other` functions bring their own.
macro_rules! functions {
    (
        |$x:ident, $y:ident|
        same { $($same_bound:literal: $($same:expr),*;)* }
        wide { $($wide_bound:literal: $($wide:expr),*;)* }
        other { $($other_bound:literal: $other:expr => $oracle:expr;)* }
    ) => {
        pub const COUNT: usize = [
            $($(stringify!($same),)*)*
            $($(stringify!($wide),)*)*
            $(stringify!($other),)*
        ].len();

        #[kernel(workgroup = 64)]
        pub fn evaluate<T: Float>(pairs: &[[T; 2]], results: &mut [[T; COUNT]]) {
            let i = global_id().x;
            if i < pairs.len() {
                let [$x, $y] = pairs[i];
                results[i] = [$($($same,)*)* $($($wide,)*)* $($other,)*];
            }
        }

        #[allow(unused_variables)]
        pub fn functions<T: Width>() -> [Function<T>; COUNT] {
            [
                $($(Function::<T> {
                    name: stringify!($same),
                    bound: f64::from($same_bound),
                    oracle: |$x, $y| $same.into(),
                },)*)*
                $($(Function::<T> {
                    name: stringify!($wide),
                    bound: f64::from($wide_bound),
                    oracle: |x, y| widened(x, y, |$x, $y| $wide),
                },)*)*
                $(Function::<T> {
                    name: stringify!($other),
                    bound: f64::from($other_bound),
                    oracle: |x, y| widened(x, y, |$x, $y| $oracle),
                },)*
            ]
        }
    };
}

// Each row starts with its bound in ULP.
functions! {
    |x, y|
    same {
        0: x.abs(), x.signum(), x.copysign(y), x.floor(), x.ceil(), x.trunc(), x.round(),
           x.round_ties_even(), x.fract(), x % y, x.rem_euclid(y), x.midpoint(y), x.to_degrees(),
           x.to_radians(), x.powi(2), x.powi(0), x.powi(exponent(y).abs()), classes(x),
           x.min(y).abs(), x.max(y).abs(), x.clamp(-T::ONE, T::ONE);
        1: x.abs().mul_add(T::from_f32(3.0), y.abs());
        3: moderate(x).recip(), moderate(x).powi(exponent(y) % 3), x.div_euclid(y);
    }
    wide {
        2: x.log10(), x.exp(), x.exp2(), x.powf(y), x.cbrt();
        3: x.sqrt(), x.exp_m1(), x.ln(), x.log2(), x.ln_1p(), x.cosh(), x.atan(), x.atan2(y);
        4: x.sin(), x.cos(), x.sin_cos().0, x.sin_cos().1, x.sinh(), x.hypot(y), x.acos();
        5: x.tanh(), x.asin();
        7: x.tan(), x.log(y);
    }
    other {
        // std's formulas for these three lose digits, or overflow, at the ends of their domains.
        5: x.asinh() => reference_asinh(x);
        5: x.acosh() => reference_acosh(x);
        5: x.atanh() => x.abs().atanh().copysign(x);
        // `erf_matches_a_table` vouches for the host.
        3: x.erf() => Float::erf(x);
    }
}

/// Past this, `asinh` and `acosh` are `ln(2x)` to the precision of `f64`.
const LOGARITHMIC: f64 = 1e10;

fn reference_asinh(x: f64) -> f64 {
    if x.abs() > LOGARITHMIC {
        (x.abs().ln() + LN_2).copysign(x)
    } else {
        x.asinh()
    }
}

fn reference_acosh(x: f64) -> f64 {
    if x > LOGARITHMIC {
        x.ln() + LN_2
    } else {
        ((x - 1.0).sqrt() * (x + 1.0).sqrt()).asinh()
    }
}

/// An argument for `powi`.
#[device]
fn exponent<T: Float>(y: T) -> i32 {
    y.to_f32() as i32 % 1000
}

/// Keeps a divisor, and its square, within the range where Vulkan bounds the error of a division.
#[device]
fn moderate<T: Float>(x: T) -> T {
    if x.is_finite() && x.abs() > T::from_f32(1e18) || x.abs() < T::from_f32(1e-18) {
        T::ZERO.copysign(x)
    } else {
        x
    }
}

/// The answers of the classifying methods, as the bits of a small whole number.
#[device]
fn classes<T: Float>(x: T) -> T {
    let tests = [
        x.is_nan(),
        x.is_infinite(),
        x.is_finite(),
        x.is_sign_positive(),
        x.is_sign_negative(),
    ];
    T::from_f32(tests.iter().fold(0, |bits, &test| bits * 2 + test as u32) as f32)
}
