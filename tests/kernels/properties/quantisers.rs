//! The host's rounding of weights to blocks.

use spirl::prelude::*;
use spirl_kernels::{Q4_0, Q8_0};

use super::data::{Kind, seeded};

// The magnitude of the quant that a block's largest weight becomes.
const LAST_Q4: f32 = 8.0;
const LAST_Q8: f32 = 127.0;

/// Checks what a block of `weights` was `rounded` to. `last` is one of the constants above.
fn check(weights: &[f32; 32], scale: f16, rounded: [f32; 32], last: f32) {
    let largest = weights
        .iter()
        .fold(0.0, |most: f32, weight| most.max(weight.abs()));
    if weights.iter().any(|weight| weight.is_nan()) || f16::from_f32(largest / last).is_infinite() {
        assert!(
            rounded.iter().all(|weight| weight.is_nan()),
            "{weights:?} became {rounded:?}"
        );
        return;
    }
    let step = scale.to_f32().abs();
    assert!(
        step <= largest / last * 1.001 + f16::MIN_POSITIVE_SUBNORMAL.to_f32(),
        "{weights:?} has steps of {step}"
    );
    for (weight, rounded) in weights.iter().zip(rounded) {
        // `Q4_0` has no quant of 8.
        let steps = if last == LAST_Q4 && weight / scale.to_f32() > 7.0 {
            1.5
        } else {
            1.0
        };
        assert!(
            (rounded - weight).abs() <= 1.001 * steps * step,
            "{weight} became {rounded}, in steps of {step}"
        );
    }
}

#[test]
fn a_weight_moves_by_a_step_or_its_block_is_nan() {
    let rng = &mut seeded(1);
    for round in 0..2000 {
        let scale = 2f32.powi(rng.i32(-30..10));
        let weights = Kind::nth(round).numbers::<f16>(rng, 32);
        let weights = std::array::from_fn(|i| weights[i] * scale);
        let block = Q8_0::quantise(&weights);
        check(&weights, block.scale, block.dequantise(), LAST_Q8);
        let block = Q4_0::quantise(&weights);
        check(&weights, block.scale, block.dequantise(), LAST_Q4);
    }
}
