//! Measures the error of each function in units in the last place (ULP), and holds it to its bound.

use std::cell::RefCell;

use spirl::prelude::*;
use spirl_test_support::*;

use super::{
    functions::{Function, evaluate, functions},
    inputs::inputs,
};

/// A float type, as the checks see it.
pub trait Width: Float + Into<f64> {
    const LEAST_NORMAL: f64;

    fn nearest(value: f64) -> Self;
}

impl Width for f32 {
    const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Width for f64 {
    const LEAST_NORMAL: f64 = f64::MIN_POSITIVE;

    fn nearest(value: f64) -> Self {
        value
    }
}

/// The error in ULP. It is infinite for a wrong special value or a wrong sign.
pub fn ulps<T: Width>(actual: f64, expected: f64) -> f64 {
    let rounded: f64 = T::nearest(expected).into();
    let epsilon: f64 = T::EPSILON.into();
    if actual.is_nan() && expected.is_nan() || actual.to_bits() == rounded.to_bits() {
        return 0.0;
    }
    let is_special = !actual.is_finite() || !rounded.is_finite();
    if is_special || actual.is_sign_negative() != expected.is_sign_negative() {
        return f64::INFINITY;
    }
    // Masking all but the exponent leaves the power of two at or below the magnitude.
    let binade = f64::from_bits(expected.to_bits() & f64::INFINITY.to_bits()).max(T::LEAST_NORMAL);
    (actual - expected).abs() / binade / epsilon
}

fn is_subnormal<T: Width>(x: f64) -> bool {
    x != 0.0 && x.abs() < T::LEAST_NORMAL
}

/// Like [`ulps`]. A device that `flushes` may take a subnormal argument for zero, and lose a
/// subnormal from a result.
fn error<T: Width>(function: &Function<T>, [x, y]: [T; 2], actual: f64, flushes: bool) -> f64 {
    let flushed = |x: T| {
        if flushes && is_subnormal::<T>(x.into()) {
            T::ZERO.copysign(x)
        } else {
            x
        }
    };
    let mut least = f64::INFINITY;
    for x in [x, flushed(x)] {
        for y in [y, flushed(y)] {
            let expected = (function.oracle)(x, y);
            if flushes && is_subnormal::<T>(actual - expected) {
                return 0.0;
            }
            least = least.min(ulps::<T>(actual, expected));
        }
    }
    least
}

/// What a device made of one pair of arguments.
struct Sample<T> {
    pair: [T; 2],
    actual: f64,
    error: f64,
}

impl<T: Width> Sample<T> {
    fn describe(&self, function: &Function<T>) -> String {
        let Function { name, bound, .. } = function;
        let Self {
            pair,
            actual,
            error,
        } = self;
        let expected = (function.oracle)(pair[0], pair[1]);
        let [x, y] = pair.map(Into::<f64>::into);
        format!("{name:24} {error:5.2} of {bound} ULP: {actual:e} for {expected:e} at {x:e}, {y:e}")
    }
}

/// Prints the worst error of every function on every device, and only then fails.
pub fn check_bounds<T: Width>(devices: Vec<Device>, keeps_subnormals: fn(&Target) -> bool) {
    let pairs = inputs::<T>();
    let failures = RefCell::new(Vec::new());
    on(devices, |device| {
        let arguments = device.upload(&pairs).unwrap();
        let mut results = device.zeros(pairs.len()).unwrap();
        let grid = Grid::threads(pairs.len());
        evaluate::launch::<T>(device, grid, &arguments, &mut results).unwrap();
        let results = results.read().unwrap();

        let flushes = !keeps_subnormals(device.target());
        for (column, function) in functions::<T>().iter().enumerate() {
            let samples = pairs.iter().zip(&results).map(|(&pair, row)| {
                let actual = row[column].into();
                let error = error(function, pair, actual, flushes);
                Sample {
                    pair,
                    actual,
                    error,
                }
            });
            let worst = samples.max_by(|a, b| a.error.total_cmp(&b.error)).unwrap();
            let line = worst.describe(function);
            println!("{line}");
            if worst.error > function.bound {
                let name = &device.info().name;
                failures.borrow_mut().push(format!("{name}: {line}"));
            }
        }
    });
    let failures = failures.into_inner();
    assert!(
        failures.is_empty(),
        "out of bounds:\n{}",
        failures.join("\n")
    );
}
