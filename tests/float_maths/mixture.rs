//! A mixture of operations in generic code, checked to a tolerance. It serves where no bound in ULP
//! is promised: on 16-bit floats, and under `fast_math`.

use spirl::prelude::*;

#[device]
fn mixture<T: Float>(x: T) -> [T; 14] {
    let mut y = -x;
    y += T::ONE;
    y *= x;
    y -= T::EPSILON;
    y /= T::from_f32(4.0);
    y %= T::from_f32(0.25);
    let root = x.sqrt();
    let logarithm = x.ln();
    let power = x.powf(x);
    let limits = T::MAX.min(T::INFINITY) + T::MIN.max(T::NEG_INFINITY);
    [
        y,
        limits,
        root,
        logarithm,
        power,
        x.exp(),
        x.exp2(),
        x.log2(),
        x.log10(),
        x.sin(),
        x.cos(),
        x.tanh(),
        x.erf(),
        x.atan(),
    ]
}

#[kernel(workgroup = 64)]
fn mix<T: Float>(x: &[T], results: &mut [[T; 14]]) {
    results[global_id().x] = mixture(x[global_id().x]);
}

#[kernel(workgroup = 64, fast_math)]
fn mix_fast<T: Float>(x: &[T], results: &mut [[T; 14]]) {
    results[global_id().x] = mixture(x[global_id().x]);
}

/// Whether a kernel is compiled with `fast_math`.
#[derive(Clone, Copy)]
pub enum Maths {
    Precise,
    Fast,
}

/// Checks to a tolerance that is relative above 1, and absolute below.
pub fn check_mixture<T: Float + Into<f64>>(device: &Device, maths: Maths, tolerance: f64) {
    let x: Vec<T> = (1..=192u8)
        .map(|n| T::from_f32(f32::from(n) / 64.0))
        .collect();
    let input = device.upload(&x).unwrap();
    let mut results = device.zeros(x.len()).unwrap();
    let grid = Grid::threads(x.len());
    match maths {
        Maths::Precise => mix::launch::<T>(device, grid, &input, &mut results).unwrap(),
        Maths::Fast => mix_fast::launch::<T>(device, grid, &input, &mut results).unwrap(),
    }
    for (&x, row) in x.iter().zip(results.read().unwrap()) {
        for (column, expected) in mixture(x).into_iter().enumerate() {
            let x: f64 = x.into();
            let actual: f64 = row[column].into();
            let expected: f64 = expected.into();
            let is_close = (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(
                is_close,
                "function {column} of {x} is {actual}, not {expected}"
            );
        }
    }
}
