use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{
    Real, Transpose, exclusive_sum, inclusive_sum, layer_norm, reduce, rms_norm, softmax,
};

use super::{assert_refused, read, upload, widths};
use spirl_test_support::*;

fn words(len: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.u32(..)).collect()
}

fn check_transpose(device: &Device, rows: usize, columns: usize, padding: usize) {
    let input = rows * (columns + padding);
    let output = columns * (rows + padding);
    let x = words(6 * input);
    let mut expected = vec![7; 6 * output];
    for (batch, row, column) in
        (0..6 * rows * columns).map(|i| (i / rows / columns, i / columns % rows, i % columns))
    {
        // The two axes of the batch change places too.
        let to = (batch / 3 + batch % 3 * 2) * output + column * (rows + padding) + row;
        expected[to] = x[batch * input + row * (columns + padding) + column];
    }
    let transpose =
        Transpose::new(rows, columns).leading_dimensions(columns + padding, rows + padding);
    let mut y = device.upload(&vec![7u32; 6 * output]).unwrap();
    let transpose = transpose.batch([2, 3], [3 * input, input], [output, 2 * output]);
    transpose
        .launch(device, &device.upload(&x).unwrap(), &mut y)
        .unwrap();
    assert!(y.read().unwrap() == expected, "{transpose:?}");
}

#[test]
fn transposes() {
    on_every_device(|device| {
        for (rows, columns, padding) in
            [(0, 3, 0), (1, 1, 0), (63, 65, 2), (65, 63, 2), (64, 128, 4)]
        {
            check_transpose(device, rows, columns, padding);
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
    let sums: Vec<_> = x
        .iter()
        .scan(0u32, |sum, &x| {
            Some(*sum).inspect(|_| *sum = sum.wrapping_add(x))
        })
        .collect();
    let buffer = device.upload(&x).unwrap();
    reduce(device, combine::Sum, &buffer, &mut total).unwrap();
    assert_eq!(
        total.read().unwrap(),
        [x.iter().fold(0, |sum, &x| x.wrapping_add(sum))],
        "{len} elements"
    );
    exclusive_sum(device, &buffer, &mut y).unwrap();
    assert!(y.read().unwrap() == sums, "{len} elements");
}

#[test]
fn reductions_and_scans() {
    on_every_device(|device| {
        [0, 1, 2047, 2049, 8191, 8193, 2048 * 40]
            .into_iter()
            .for_each(|len| check_sums(device, len));
        if device.info().kind == DeviceKind::Gpu {
            // NVIDIA's driver miscompiles the first of these, if it is left to reduce integers
            // itself.
            [(1 << 22) + 1, (1 << 26) + (1 << 14) - 1]
                .into_iter()
                .for_each(|len| check_sums(device, len));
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
            assert!(
                y.read()
                    .unwrap()
                    .into_iter()
                    .eq((1..=9001).map(|count| value * count as f32))
            );
            assert_eq!(most.read().unwrap(), [value]);
        }
    });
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
    let expect = |each: &dyn Fn(&[f64]) -> Vec<f64>| {
        exact
            .chunks(columns.max(1))
            .flat_map(each)
            .collect::<Vec<_>>()
    };
    let epsilon = f64::from(T::EPSILON.to_f32());
    let mean = |row: &[f64]| row.iter().sum::<f64>() / columns as f64;
    let scaled = |row: &[f64]| {
        let deviation = (mean(&row.iter().map(|x| x * x).collect::<Vec<_>>()) + 0.5).sqrt();
        row.iter()
            .zip(&gains)
            .map(|(x, gain)| x / deviation * gain)
            .collect::<Vec<_>>()
    };

    softmax(device, columns, &x, &mut y).unwrap();
    let expected = expect(&|row| {
        let total: f64 = row.iter().map(|x| x.exp()).sum();
        row.iter().map(|x| x.exp() / total).collect()
    });
    let ratios = read(&y)
        .into_iter()
        .zip(&expected)
        .map(|(found, expected)| (found + 1e-4) / (expected + 1e-4));
    assert_close(
        ratios,
        &vec![1.0; expected.len()],
        1e-5 + epsilon,
        &format!("softmax of {columns}"),
    );
    rms_norm(device, 0.5, &x, &weight, &mut y).unwrap();
    assert_close(
        read(&y),
        &expect(&scaled),
        1e-5 + epsilon,
        &format!("RMS norm of {columns}"),
    );
    layer_norm(device, 0.5, &x, &weight, &bias, &mut y).unwrap();
    let expected = expect(&|row| {
        let centre = mean(row);
        scaled(&row.iter().map(|x| x - centre).collect::<Vec<_>>())
            .iter()
            .zip(&shifts)
            .map(|(x, shift)| x + shift)
            .collect()
    });
    assert_close(
        read(&y),
        &expected,
        1e-4 + 2.0 * epsilon,
        &format!("layer norm of {columns}"),
    );
}

#[test]
fn softmax_and_norms() {
    on_every_device(|device| {
        [(0, 0), (0, 4), (3, 1), (2, 8191), (2, 8193)]
            .into_iter()
            .for_each(|(rows, len)| check_rows::<f32>(device, rows, len));
        check_rows::<f16>(device, 3, 512);
    });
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
