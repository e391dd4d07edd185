//! Products in which each two columns make one element.

use spirl::prelude::*;
use spirl_kernels::{Gate, Gemm, Q8_0, Real, SwiGlu};
use spirl_test_support::*;

use super::{assert_refused, lesser_devices, one_of_each_kind, read, upload};

/// It tells apart its two sums, and shows where it was called.
#[derive(DeviceType, Clone, Copy)]
struct Marked;

#[device]
impl Gate<f32, f32> for Marked {
    fn apply(self, gate: f32, value: f32, row: usize, column: usize, bias: &[f32]) -> f32 {
        gate - 0.25 * value + bias[column] + row as f32 / 8.0
    }
}

/// Two products, into rows with a gap after each.
fn check<T: Real, O: Real>(device: &Device, sizes @ [m, n, k]: [usize; 3]) {
    const UNTOUCHED: f32 = 7.0;
    let stride = n / 2 + 4;
    let (a, exact_a) = upload::<T>(device, &random(1, 2 * m * k));
    let (b, exact_b) = upload::<T>(device, &random(2, n * k));
    let (bias, exact_bias) = upload::<f32>(device, &random(3, n / 2));
    let sums = product(
        [2 * m, n, k],
        |i, p| exact_a[i * k + p],
        |p, j| 0.5 * exact_b[j * k + p],
    );
    let element = |at: usize| {
        let row = at / stride;
        let column = at % stride;
        let Some(bias) = exact_bias.get(column) else {
            return UNTOUCHED.into();
        };
        let pair = &sums[row * n + 2 * column..];
        pair[0] - 0.25 * pair[1] + bias + (row % m) as f64 / 8.0
    };
    let expected: Vec<_> = (0..2 * m * stride).map(element).collect();

    let gemm = Gemm::new(m, n, k)
        .transpose_b(true)
        .scale(0.5, 0.0)
        .leading_dimensions(k, k, stride)
        .batch(2, [m * k, 0, m * stride]);
    for gemm in one_of_each_kind(gemm.with_each_plan(device, &a, &b).unwrap()) {
        let (mut c, _) = upload::<O>(device, &vec![UNTOUCHED; expected.len()]);
        gemm.launch_gated(device, &a, &b, &mut c, Marked, &bias)
            .unwrap();
        assert_close(read(&c), &expected, 1e-2, &format!("{gemm:?} of {sizes:?}"));
    }
}

#[test]
fn a_gate_takes_each_pair_in_every_kernel() {
    let device = &Device::simulator(Target::h100());
    for sizes in [[1, 22, 256], [3, 40, 256], [19, 38, 40], [9, 2, 40]] {
        check::<f16, f16>(device, sizes);
    }
    check::<f16, f32>(device, [17, 72, 40]);
    check::<f32, f32>(device, [9, 70, 256]);
    for device in lesser_devices() {
        check::<f16, f16>(&device, [9, 24, 40]);
    }
}

fn swiglu(sums: &[f64]) -> Vec<f64> {
    let gated = |pair: &[f64]| pair[0] / (1.0 + (-pair[0]).exp()) * pair[1];
    sums.chunks(2).map(gated).collect()
}

/// The first line's weights are beyond the range of `f16`, so matrix units must take its sum again.
#[test]
fn swiglu_of_quantised_weights() {
    let [n, k] = [12, 64];
    let mut weights = random(2, n * k);
    weights[..k].iter_mut().for_each(|weight| *weight *= 1e6);
    weights[k..2 * k].fill(0.0);
    let blocks: Vec<_> = weights.as_chunks().0.iter().map(Q8_0::quantise).collect();
    let weights: Vec<_> = blocks.iter().flat_map(Q8_0::dequantise).collect();
    on(quick_devices(), |device| {
        for m in [1, 7] {
            let (a, exact_a) = upload::<f16>(device, &random(1, m * k));
            let b = device.upload(&blocks).unwrap();
            let mut c = device.zeros::<f32>(m * n / 2).unwrap();
            let gemm = Gemm::new(m, n, k).transpose_b(true);
            gemm.launch_gated(device, &a, &b, &mut c, SwiGlu, &a)
                .unwrap();
            let sums = product(
                [m, n, k],
                |i, p| exact_a[i * k + p],
                |p, j| weights[j * k + p].into(),
            );
            assert_close(read(&c), &swiglu(&sums), 2e-2, "SwiGLU");
        }
    });
}

#[test]
fn swiglu_of_packed_weights_and_what_is_refused() {
    let device = &Device::simulator(Target::h100());
    let sizes @ [m, n, k] = [5, 24, 16];
    let (a, exact_a) = upload::<f16>(device, &random(1, m * k));
    let (b, exact_b) = upload::<f16>(device, &random(2, k * n));
    let mut c = device.zeros::<f32>(m * n / 2).unwrap();
    let gemm = Gemm::new(m, n, k);
    let packed = gemm.pack_b(device, &b).unwrap();
    gemm.launch_packed_gated(device, &a, &packed, &mut c, SwiGlu, &a)
        .unwrap();
    let sums = product(sizes, |i, p| exact_a[i * k + p], |p, j| exact_b[p * n + j]);
    assert_close(read(&c), &swiglu(&sums), 1e-4, "packed");

    let mut launch = |gemm: Gemm| gemm.launch_gated(device, &a, &b, &mut c, SwiGlu, &a);
    assert_refused(
        launch(Gemm::new(m, n - 1, k)),
        "a gated product needs an even n and a beta of 0, and they are 23 and 0",
    );
    assert_refused(
        launch(gemm.scale(1.0, 1.0)),
        "a gated product needs an even n and a beta of 0, and they are 24 and 1",
    );
}
