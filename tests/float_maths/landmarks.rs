//! Kernels whose results must be exact.

use spirl::prelude::*;

/// Answers that a bound in ULP would let be wrong, by std's own methods, on values and on
/// references.
#[device]
#[allow(clippy::needless_borrow)]
pub fn landmarks(one: f32) -> [f32; 16] {
    let half = f16::from_f32(one * -4.0);
    let large = &(one * 200.0);
    [
        large.tanh(),
        (-large).tanh(),
        (one * f32::NEG_INFINITY).exp(),
        (one - 1.0).exp(),
        (one * 100.0).exp2(),
        (one * 0.125).log2(),
        (one * 1000.0).log10(),
        one.ln(),
        (one * -3.0).powf(3.0),
        (one * 21.0).div_euclid(one * 7.0),
        (one * 49.0).powi(-1),
        (one - 1.0).cos(),
        Float::erf(*large),
        (&half).abs().sqrt().to_f32(),
        (&half).signum().max(half).to_f32(),
        large.max(one).to_f32(),
    ]
}

#[kernel(workgroup = 1)]
pub fn visit_landmarks(one: f32, results: &mut [[f32; 16]]) {
    results[0] = landmarks(one);
    results[1] = landmarks(1.0);
}

#[kernel(workgroup = 1)]
pub fn wide_landmarks(angle: f64, odd: f64, results: &mut [[f64; 5]]) {
    let narrow = odd as f32;
    let half = f16::from_f32(narrow / 1024.0);
    let whole = narrow as i32;
    results[0] = [
        angle.cos(),
        whole as f64,
        narrow as f64,
        half.to_f32() as f64,
        half.to_f32() as i32 as f64,
    ];
}
