//! The kernels that memory bounds: transposes, reductions, prefix sums, softmax and the norms.

use spirl::simulator::LineProfile;
use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{
    Real, Transpose, exclusive_sum, inclusive_sum, layer_norm, reduce, rms_norm, softmax,
};

use super::{assert_refused, epsilon, read, upload, widths};
use spirl_test_support::*;

fn words(len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u32(..)).collect()
}

/// Transposes a batch of 2 by 3 matrices, with `padding` elements after each row on both sides.
fn check_transpose(device: &Device, rows: usize, columns: usize, padding: usize) {
    const OUTER: usize = 2;
    const INNER: usize = 3;
    const UNWRITTEN: u32 = 7;

    let input_row = columns + padding;
    let output_row = rows + padding;
    let input = rows * input_row;
    let output = columns * output_row;
    let x = words(OUTER * INNER * input);
    let mut expected = vec![UNWRITTEN; OUTER * INNER * output];
    let mut y = device.upload(&expected).unwrap();
    for batch in 0..OUTER * INNER {
        let from = batch * input;
        // The two axes of the batch change places too.
        let to = (batch / INNER + batch % INNER * OUTER) * output;
        for row in 0..rows {
            for column in 0..columns {
                expected[to + column * output_row + row] = x[from + row * input_row + column];
            }
        }
    }

    let transpose = Transpose::new(rows, columns)
        .leading_dimensions(input_row, output_row)
        .batch(
            [OUTER, INNER],
            [INNER * input, input],
            [output, OUTER * output],
        );
    let x = device.upload(&x).unwrap();
    transpose.launch(device, &x, &mut y).unwrap();
    assert!(y.read().unwrap() == expected, "{transpose:?}");
}

#[test]
fn transposes() {
    on_every_device(|device| {
        check_transpose(device, 0, 3, 0);
        check_transpose(device, 1, 1, 0);
        check_transpose(device, 63, 65, 2);
        check_transpose(device, 65, 63, 2);
        check_transpose(device, 64, 128, 4);
        if !device.target().features.float64 {
            return missing("f64");
        }

        let x: Vec<_> = (0..33 * 17)
            .map(|i| [f64::from(i), 0.5 + f64::from(i)])
            .collect();
        let mut y = device.zeros(x.len()).unwrap();
        Transpose::new(33, 17)
            .launch_complex(device, true, &device.upload(&x).unwrap(), &mut y)
            .unwrap();
        let expected = (0..x.len())
            .map(|i| x[i % 33 * 17 + i / 33])
            .map(|[real, imaginary]| [real, -imaginary]);
        assert_eq!(y.read().unwrap(), expected.collect::<Vec<_>>());
    });
}

fn check_sums(device: &Device, len: usize) {
    let x = words(len);
    let mut total = device.zeros(1).unwrap();
    let mut y = device.zeros(len).unwrap();
    let mut sums = Vec::with_capacity(len);
    let mut sum = 0u32;
    for &word in &x {
        sums.push(sum);
        sum = sum.wrapping_add(word);
    }
    let buffer = device.upload(&x).unwrap();
    reduce(device, combine::Sum, &buffer, &mut total).unwrap();
    assert_eq!(total.read().unwrap(), [sum], "{len} elements");
    exclusive_sum(device, &buffer, &mut y).unwrap();
    assert!(y.read().unwrap() == sums, "{len} elements");
}

#[test]
fn reductions_and_scans() {
    on_every_device(|device| {
        for len in [0, 1, 2047, 2049, 8191, 8193, 2048 * 40] {
            check_sums(device, len);
        }
        if device.info().kind == DeviceKind::Gpu {
            // NVIDIA's driver miscompiles the first of these, if it is left to reduce integers
            // itself.
            check_sums(device, (1 << 22) + 1);
            check_sums(device, (1 << 26) + (1 << 14) - 1);
        }

        // A replay must not see what the last one published.
        let mut x = device.zeros(9001).unwrap();
        let mut y = device.zeros(9001).unwrap();
        let mut most = device.zeros(1).unwrap();
        let recorder = Recorder::new(device);
        inclusive_sum(&recorder, &x, &mut y).unwrap();
        reduce(&recorder, combine::Max, &x, &mut most).unwrap();
        let recording = recorder.finish().unwrap();
        for value in [2.0f32, -3.0] {
            x.write(&[value; 9001]).unwrap();
            recording.replay().unwrap();
            let expected = (1..=9001).map(|count| value * count as f32);
            assert!(y.read().unwrap().into_iter().eq(expected));
            assert_eq!(most.read().unwrap(), [value]);
        }
    });
}

/// What the norms add to a variance. It is large, so that leaving it out shows.
const NORM_EPSILON: f32 = 0.5;

fn reference_softmax(row: &[f64]) -> Vec<f64> {
    let total: f64 = row.iter().map(|x| x.exp()).sum();
    row.iter().map(|x| x.exp() / total).collect()
}

fn reference_rms_norm(row: &[f64], gains: &[f64]) -> Vec<f64> {
    let mean_square = row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64;
    let deviation = (mean_square + f64::from(NORM_EPSILON)).sqrt();
    row.iter()
        .zip(gains)
        .map(|(x, gain)| x / deviation * gain)
        .collect()
}

fn reference_layer_norm(row: &[f64], gains: &[f64], shifts: &[f64]) -> Vec<f64> {
    let mean = row.iter().sum::<f64>() / row.len() as f64;
    let centred: Vec<_> = row.iter().map(|x| x - mean).collect();
    let scaled = reference_rms_norm(&centred, gains);
    scaled
        .iter()
        .zip(shifts)
        .map(|(x, shift)| x + shift)
        .collect()
}

fn check_rows<T: Real>(device: &Device, rows: usize, columns: usize) {
    // The offset would overflow a softmax, and cancel in a variance, that took no care.
    let values: Vec<_> = random(1, rows * columns)
        .iter()
        .map(|x| 100.0 + 4.0 * x)
        .collect();
    let (x, exact) = upload::<T>(device, &values);
    let mut y = device.zeros::<T>(rows * columns).unwrap();
    let (weight, gains) = upload::<T>(device, &random(2, columns));
    let (bias, shifts) = upload::<T>(device, &random(3, columns));
    let exact_rows = || exact.chunks(columns.max(1));
    let epsilon = epsilon::<T>();

    softmax(device, columns, &x, &mut y).unwrap();
    let expected: Vec<_> = exact_rows().flat_map(reference_softmax).collect();
    // The error is relative, apart from that of the smallest shares.
    let ratio = |(found, expected): (f64, &f64)| (found + 1e-4) / (expected + 1e-4);
    let ratios = read(&y).into_iter().zip(&expected).map(ratio);
    let what = format!("softmax of {columns}");
    assert_close(ratios, &vec![1.0; expected.len()], 1e-5 + epsilon, &what);

    rms_norm(device, NORM_EPSILON, &x, &weight, &mut y).unwrap();
    let expected: Vec<_> = exact_rows()
        .flat_map(|row| reference_rms_norm(row, &gains))
        .collect();
    let what = format!("RMS norm of {columns}");
    assert_close(read(&y), &expected, 1e-5 + epsilon, &what);

    layer_norm(device, NORM_EPSILON, &x, &weight, &bias, &mut y).unwrap();
    let expected: Vec<_> = exact_rows()
        .flat_map(|row| reference_layer_norm(row, &gains, &shifts))
        .collect();
    let what = format!("layer norm of {columns}");
    assert_close(read(&y), &expected, 1e-4 + 2.0 * epsilon, &what);
}

#[test]
fn softmax_and_norms() {
    on(quick_devices(), |device| {
        for (rows, columns) in [(0, 0), (0, 4), (3, 1), (2, 8191), (2, 8193)] {
            check_rows::<f32>(device, rows, columns);
        }
    });
    on_every_device(|device| check_rows::<f16>(device, 3, 512));
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| {
        check_sums(device, 2048 * 6 + 5);
        check_rows::<f32>(device, 2, 1030);
        check_transpose(device, 5, 66, 1);
    });
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let x = device.zeros::<f32>(6).unwrap();
    let w = device.zeros::<f32>(3).unwrap();
    let mut y = device.zeros::<f32>(6).unwrap();
    let spaced = Transpose::new(2, 3)
        .leading_dimensions(4, 2)
        .launch(&device, &x, &mut y);
    assert_refused(
        spaced,
        "the input is 2 x 3 with strides [4, 1], which takes 7 elements, but its buffer has 6",
    );
    let crowded = Transpose::new(2, 3)
        .leading_dimensions(3, 1)
        .launch(&device, &x, &mut y);
    assert_refused(
        crowded,
        "the output is 3 x 2 with strides [1, 1], so its elements would overwrite each other",
    );
    assert_refused(
        reduce(&device, combine::Sum, &x, &mut y),
        "the result of a reduction is 1 element, but its buffer has 6",
    );
    assert_refused(
        inclusive_sum(&device, &w, &mut y),
        "the input has 3 elements, but the output has 6",
    );
    assert_refused(
        softmax(&device, 4, &x, &mut y),
        "the input has 6 elements and the output 6, but both must be the same rows of 4",
    );
    assert_refused(
        layer_norm(&device, 0.1, &x, &w, &x, &mut y),
        "the weight has 3 elements, but the bias has 6",
    );
}

#[test]
fn a_scan_sums_a_tile_that_is_late() {
    let numbers: Vec<u32> = (0..2048 * 4).map(|i| i * 7919 % 1000).collect();
    let running = |sum: &mut u32, number: &u32| {
        *sum += number;
        Some(*sum)
    };
    let expected: Vec<_> = numbers.iter().scan(0, running).collect();
    let is_fallback = |line: &LineProfile| line.text.contains("let stalled") && line.sectors > 0;
    let has_late_tile = |seed: u64| {
        // Narrow subgroups take many turns, so the tiles drift far apart.
        let device = Device::open(&format!("sim:lanes=4,seed={seed}")).unwrap();
        let x = device.upload(&numbers).unwrap();
        let mut y = device.zeros(x.len()).unwrap();
        let profile = device.profile(|| inclusive_sum(&device, &x, &mut y));
        assert_eq!(y.read().unwrap(), expected, "seed {seed}");
        profile.unwrap().lines().any(is_fallback)
    };
    assert!((0..64).any(has_late_tile), "no tile was late");
}
