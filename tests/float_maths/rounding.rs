//! Quotients and roots that spirl works out itself, in place of NVIDIA's subroutines, are the
//! host's bit for bit.

use spirl::prelude::*;
use spirl_test_support::*;

#[kernel]
fn divide_singles(#[each] pair: &[f32; 2], #[each] results: &mut [f32; 2]) {
    *results = [pair[0] / pair[1], pair[1].recip()];
}

#[kernel]
fn invert_roots(#[each] pair: &[f32; 2], #[each] results: &mut [f32; 2]) {
    let root = pair[0].sqrt();
    *results = [root, 1.0 / root];
}

#[kernel]
fn divide_doubles(#[each] pair: &[f64; 2], #[each] results: &mut [f64; 2]) {
    *results = [pair[0] / pair[1], pair[0].sqrt()];
}

/// Bits of floats that have `fraction` bits of fraction and `width` in all. They favour the ends of
/// the range, and significands that are nearly all ones or all zeros.
fn operands(width: u32, fraction: u32) -> Vec<[u64; 2]> {
    let mut random = fastrand::Rng::with_seed(754);
    let ones = (1u64 << fraction) - 1;
    let top = (1u64 << (width - fraction - 1)) - 1;
    let mut operand = || {
        let exponent = match random.u8(..8) {
            0 => 0,
            1 => top - random.u64(..2),
            2 => random.u64(..64),
            3 => random.u64(..top),
            _ => top / 2 + random.u64(..64) - 32,
        };
        let few = ones >> random.u32(..=fraction);
        let significand = match random.u8(..6) {
            0 => random.u64(..3),
            1 => ones - random.u64(..3),
            2 => random.u64(..) & few,
            3 => random.u64(..) & ones & !few,
            _ => random.u64(..) & ones,
        };
        u64::from(random.bool()) << (width - 1) | exponent << fraction | significand
    };
    (0..40_000).map(|_| [operand(), operand()]).collect()
}

/// The simulators that run the H100's code and a saved module's, and NVIDIA's own devices.
fn with_own_sequences() -> Vec<Device> {
    let mut all = pipelines();
    all.retain(|device| {
        let quirks = device.target().quirks();
        quirks.faults.faulty_beside_calls
    });
    if all.is_empty() {
        missing("a device that gets those sequences");
    }
    all
}

fn is_same(found: f64, wanted: f64) -> bool {
    found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan()
}

fn singles() -> Vec<[f32; 2]> {
    let floats = |pair: [u64; 2]| pair.map(|bits| f32::from_bits(bits as u32));
    operands(32, 23).into_iter().map(floats).collect()
}

#[test]
fn reciprocals_of_roots_are_correctly_rounded() {
    let pairs = singles();
    on(with_own_sequences(), |device| {
        let input = device.upload(&pairs).unwrap();
        let mut output = device.zeros(pairs.len()).unwrap();
        invert_roots::launch(device, &input, &mut output).unwrap();
        for [root, found] in output.read().unwrap() {
            assert!(
                is_same(found.into(), root.recip().into()),
                "1 / {root:e} is {found:e}"
            );
        }
    });
}

#[test]
fn quotients_of_f32_are_correctly_rounded() {
    let pairs = singles();
    on(with_own_sequences(), |device| {
        let input = device.upload(&pairs).unwrap();
        let mut output = device.zeros(pairs.len()).unwrap();
        divide_singles::launch(device, &input, &mut output).unwrap();
        for ([x, y], [found, reciprocal]) in pairs.iter().zip(output.read().unwrap()) {
            assert!(
                is_same(reciprocal.into(), y.recip().into()),
                "1 / {y:e} is {reciprocal:e}"
            );
            let wanted = x / y;
            assert!(
                is_same(found.into(), wanted.into()),
                "{x:e} / {y:e} is {found:e}"
            );
        }
    });
}

#[test]
fn quotients_and_roots_of_f64_are_correctly_rounded() {
    let pairs: Vec<[f64; 2]> = operands(64, 52)
        .into_iter()
        .map(|pair| pair.map(f64::from_bits))
        .collect();
    on(with_own_sequences(), |device| {
        let input = device.upload(&pairs).unwrap();
        let mut output = device.zeros(pairs.len()).unwrap();
        divide_doubles::launch(device, &input, &mut output).unwrap();
        for ([x, y], [quotient, root]) in pairs.iter().zip(output.read().unwrap()) {
            assert!(is_same(quotient, x / y), "{x:e} / {y:e} is {quotient:e}");
            assert!(is_same(root, x.sqrt()), "the root of {x:e} is {root:e}");
        }
    });
}
