use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{Epilogue, Gemm, Q4_0, Q8_0, Real};

use super::{assert_refused, read, upload, widths};
use spirl_test_support::*;

/// One product, or a batch of them. Whatever its buffers hold beside the matrices is NaN, so a
/// stray read spoils the result and a stray write shows.
#[derive(Clone, Copy, Debug)]
struct Case {
    sizes: [usize; 3],
    transposes: [bool; 2],
    /// Extra elements after each row, and before each matrix.
    padding: usize,
    scale: [f64; 2],
    batches: usize,
    is_listed: bool,
}

fn case(sizes: [usize; 3]) -> Case {
    Case {
        sizes,
        transposes: [false, true],
        padding: 0,
        scale: [1.0, 0.0],
        batches: 1,
        is_listed: false,
    }
}

impl Case {
    fn check<T: Real, O: Real>(self, device: &Device) {
        let Self {
            sizes: [m, n, k],
            transposes,
            padding,
            scale: [alpha, beta],
            batches,
            is_listed,
        } = self;
        let shapes = [
            ([m, k], transposes[0]),
            ([k, n], transposes[1]),
            ([m, n], false),
        ];
        let stored = shapes.map(|([rows, columns], flip)| {
            if flip {
                [columns, rows]
            } else {
                [rows, columns]
            }
        });
        let leading = stored.map(|[_, len]| len + padding);
        let steps = stored.map(|[rows, len]| rows * (len + padding) + padding);
        // A list runs backwards through the results.
        let start = |matrix: usize, batch| {
            padding
                + steps[matrix]
                    * if is_listed && matrix == 2 {
                        batches - 1 - batch
                    } else {
                        batch
                    }
        };
        let at = |matrix: usize, batch, i, j| {
            start(matrix, batch)
                + if shapes[matrix].1 {
                    j * leading[matrix] + i
                } else {
                    i * leading[matrix] + j
                }
        };
        let [a, b, c] = [0, 1, 2].map(|matrix| {
            let [rows, columns] = shapes[matrix].0;
            let mut all = vec![f32::NAN; batches * steps[matrix] + padding];
            for (i, value) in random(matrix as u64, batches * rows * columns)
                .into_iter()
                .enumerate()
            {
                let value = if matrix == 2 && beta == 0.0 {
                    f32::NAN
                } else {
                    value
                };
                all[at(matrix, i / columns / rows, i / columns % rows, i % columns)] = value;
            }
            all
        });
        let (a, x) = upload::<T>(device, &a);
        let (b, y) = upload::<T>(device, &b);
        let (mut c, mut expected) = upload::<O>(device, &c);
        for batch in 0..batches {
            let sums = product(
                [m, n, k],
                |i, p| x[at(0, batch, i, p)],
                |p, j| y[at(1, batch, p, j)],
            );
            for (i, sum) in sums.into_iter().enumerate() {
                let slot = &mut expected[at(2, batch, i / n, i % n)];
                *slot = alpha * sum + if beta == 0.0 { 0.0 } else { beta * *slot };
            }
        }

        let gemm = Gemm::new(m, n, k)
            .transpose_a(transposes[0])
            .transpose_b(transposes[1])
            .scale(alpha, beta);
        let gemm = gemm.leading_dimensions(leading[0], leading[1], leading[2]);
        let list: Vec<_> = (0..batches)
            .map(|batch| [0, 1, 2].map(|matrix| start(matrix, batch) - padding))
            .collect();
        let gemm = if is_listed {
            gemm.batch_list(list)
        } else {
            gemm.batch(batches, steps)
        };
        let a = a.slice(padding..).unwrap();
        let b = b.slice(padding..).unwrap();
        gemm.launch(device, &a, &b, &mut c.slice_mut(padding..).unwrap())
            .unwrap();
        let epsilon = f64::from(O::EPSILON.to_f32());
        for (i, (found, expected)) in read(&c).into_iter().zip(expected).enumerate() {
            let is_close = (found - expected).abs() <= 2e-4 + epsilon * expected.abs();
            assert!(
                is_close || found.is_nan() && expected.is_nan(),
                "{self:?}: element {i} is {found}, not {expected}"
            );
        }
    }
}

/// The kernel that a device compiled last.
fn last(device: &Device) -> &'static str {
    device.modules().last().unwrap().ir().name
}

#[test]
fn sizes_round_a_tile() {
    on_every_device(|device| {
        for sizes in [
            [0, 5, 3],
            [5, 0, 3],
            [9, 11, 0],
            [1, 1, 1],
            [63, 65, 65],
            [65, 63, 63],
            [64, 64, 64],
        ] {
            case(sizes).check::<f16, f32>(device);
        }
        assert_eq!(
            last(device),
            if Gemm::uses_matrix_units::<f16>(device.target()) {
                "gemm_large"
            } else {
                "gemm_scalar"
            }
        );
    });
}

/// A batch is the cheapest way to work enough for the larger tiles.
#[test]
fn every_tile() {
    on(
        devices()
            .into_iter()
            .filter(|device| device.info().kind != DeviceKind::Cpu),
        |device| {
            let is_gpu = device.info().kind == DeviceKind::Gpu;
            let sizes = [
                ([257, 129, 65], 30),
                ([255, 127, 63], 120),
                ([129, 129, 9], 30),
                ([127, 129, 9], 40),
            ];
            for (sizes, batches) in if is_gpu {
                &sizes[..]
            } else {
                &[([17, 65, 9], 120), ([9, 65, 9], 60)]
            } {
                Case {
                    batches: *batches,
                    ..case(*sizes)
                }
                .check::<f16, f16>(device);
                Case {
                    batches: *batches,
                    ..case(*sizes)
                }
                .check::<f32, f32>(device);
            }
        },
    );
}

#[test]
fn transposes_strides_scales_and_batches() {
    on_every_device(|device| {
        let base = Case {
            scale: [0.5, -2.0],
            batches: 3,
            ..case([40, 24, 72])
        };
        Case {
            transposes: [true, false],
            padding: 8,
            ..base
        }
        .check::<f16, f16>(device);
        Case {
            transposes: [false, false],
            padding: 3,
            is_listed: true,
            ..base
        }
        .check::<bf16, bf16>(device);
        Case {
            transposes: [true, true],
            padding: 16,
            is_listed: true,
            ..base
        }
        .check::<f32, f32>(device);
    });
}

#[test]
fn skinny_and_vector_shapes() {
    on_every_device(|device| {
        let has_matrices = Gemm::uses_matrix_units::<f16>(device.target());
        let shapes = [
            ([1, 9, 1025], true),
            ([15, 1, 264], true),
            ([17, 145, 513], true),
            ([31, 3, 511], false),
        ];
        for (sizes, transpose_b) in shapes {
            let case = Case {
                transposes: [false, transpose_b],
                padding: 8,
                scale: [2.0, 1.0],
                batches: 2,
                ..case(sizes)
            };
            case.check::<f16, f32>(device);
            assert_eq!(
                last(device),
                if sizes.contains(&1) {
                    "gemm_vector"
                } else if has_matrices {
                    "gemm_skinny"
                } else {
                    "gemm_scalar"
                }
            );
        }
        Case {
            transposes: [false, false],
            ..case([1, 40, 257])
        }
        .check::<f16, f32>(device);
    });
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| {
        for sizes in [[33, 34, 65], [3, 33, 70], [1, 9, 300]] {
            case(sizes).check::<f16, f32>(device);
        }
        case([9, 10, 17]).check::<f32, f32>(device);
    });
}

#[test]
fn integers_are_exact() {
    on_every_device(|device| {
        for [m, n, k] in [[33, 35, 130], [2, 17, 513], [1, 9, 33]] {
            let bytes = |seed, len| {
                random(seed, len)
                    .into_iter()
                    .map(|x| (x * 129.0) as i8)
                    .collect::<Vec<_>>()
            };
            let a = bytes(1, m * k);
            let b = bytes(2, n * k);
            let mut c = device.upload(&vec![7; m * n]).unwrap();
            let expected = product(
                [m, n, k],
                |i, p| a[i * k + p].into(),
                |p, j| b[j * k + p].into(),
            );
            let a = device.upload(&a).unwrap();
            let b = device.upload(&b).unwrap();
            Gemm::new(m, n, k)
                .transpose_b(true)
                .scale(-3.0, 2.0)
                .launch(device, &a, &b, &mut c)
                .unwrap();
            assert_eq!(
                c.read().unwrap(),
                expected
                    .into_iter()
                    .map(|sum| sum as i32 * -3 + 14)
                    .collect::<Vec<_>>()
            );
        }
    });
}

/// The bytes are read as ggml's documentation lays them out, with no help from the library.
#[test]
fn quantised_weights() {
    fn check<W: spirl_kernels::GemmWeights<f16>>(
        device: &Device,
        [m, n, k]: [usize; 3],
        quant: fn(&[u8], usize) -> f64,
    ) {
        let mut rng = fastrand::Rng::with_seed(5);
        let size = size_of::<W>();
        let mut bytes: Vec<_> = (0..n * k / 32 * size).map(|_| rng.u8(..)).collect();
        // Powers of two leave the weights exact in `f16`.
        let scale = |block: usize| [0.125, -0.0625, 0.015625][block % 3];
        for (i, block) in bytes.chunks_mut(size).enumerate() {
            block[..2].copy_from_slice(&f16::from_f64(scale(i)).to_le_bytes());
        }
        let weight = |at: usize| scale(at / 32) * quant(&bytes[at / 32 * size + 2..], at % 32);
        let (a, x) = upload::<f16>(device, &random(1, m * k));
        let mut c = device.zeros::<f32>(m * n).unwrap();
        let b = device
            .upload(&bytemuck::pod_collect_to_vec::<u8, W>(&bytes))
            .unwrap();
        Gemm::new(m, n, k)
            .transpose_b(true)
            .launch(device, &a, &b, &mut c)
            .unwrap();
        let expected = product([m, n, k], |i, p| x[i * k + p], |p, j| weight(j * k + p));
        assert_close(
            read(&c),
            &expected,
            1e-3,
            &format!("{m} x {n} x {k} on blocks of {size} bytes"),
        );
    }

    on_every_device(|device| {
        let q4 = |q: &[u8], i: usize| f64::from(q[i % 16] >> (i / 16 * 4) & 15) - 8.0;
        let q8 = |q: &[u8], i: usize| f64::from(q[i] as i8);
        [[1, 10, 96], [1, 9, 96], [5, 41, 96], [33, 17, 96]]
            .into_iter()
            .for_each(|sizes| check::<Q4_0>(device, sizes, q4));
        let shapes = [
            [1, 10, 96],
            [1, 8, 128],
            [1, 9, 0],
            [9, 1, 96],
            [33, 17, 96],
        ];
        shapes
            .into_iter()
            .for_each(|sizes| check::<Q8_0>(device, sizes, q8));
    });
}

#[test]
fn quantising_loses_at_most_a_step() {
    let weights: [f32; 32] = random(3, 32).try_into().unwrap();
    let q4 = Q4_0::quantise(&weights);
    let q8 = Q8_0::quantise(&weights);
    assert_close(
        q4.dequantise().map(f64::from),
        &weights.map(f64::from),
        1.0 / 8.0,
        "Q4_0",
    );
    assert_close(
        q8.dequantise().map(f64::from),
        &weights.map(f64::from),
        0.6 / 127.0,
        "Q8_0",
    );
    assert_eq!(
        (
            Q4_0::quantise(&[0.0; 32]).dequantise(),
            Q8_0::quantise(&[0.0; 32]).dequantise()
        ),
        ([0.0; 32], [0.0; 32])
    );
}

#[test]
fn an_epilogue_sees_coordinates_and_survives_a_replay() {
    #[derive(DeviceType, Clone, Copy)]
    struct Shift(f32);

    #[device]
    impl Epilogue<f32, f32> for Shift {
        fn apply(self, value: f32, row: usize, column: usize, bias: &[f32]) -> f32 {
            value + bias[column] + self.0 * row as f32
        }
    }

    on_every_device(|device| {
        for [m, n, k] in [[19, 21, 8], [40, 2, 8]] {
            let (a, x) = upload::<f16>(device, &random(1, m * k));
            let (b, y) = upload::<f16>(device, &random(2, k * n));
            let (bias, z) = upload::<f32>(device, &random(3, n));
            let mut c = device.zeros::<f32>(m * n).unwrap();
            let recorder = Recorder::new(device);
            Gemm::new(m, n, k)
                .launch_with(&recorder, &a, &b, &mut c, Shift(3.0), &bias)
                .unwrap();
            recorder.finish().unwrap().replay().unwrap();
            let sums = product([m, n, k], |i, p| x[i * k + p], |p, j| y[p * n + j])
                .into_iter()
                .enumerate();
            let expected: Vec<_> = sums
                .map(|(i, sum)| sum + z[i % n] + 3.0 * (i / n) as f64)
                .collect();
            assert_close(read(&c), &expected, 1e-4, "with an epilogue");
        }
    });
}

#[test]
fn what_does_not_fit_is_named() {
    let device = Device::open("sim").unwrap();
    let a = device.zeros::<f16>(11).unwrap();
    let mut c = device.zeros::<f32>(16).unwrap();
    let mut refuses =
        |gemm: Gemm, message| assert_refused(gemm.launch(&device, &a, &a, &mut c), message);
    refuses(
        Gemm::new(2, 4, 3),
        "B is 3 x 4 with strides [4, 1], which takes 12 elements, but its buffer has 11",
    );
    refuses(
        Gemm::new(1 << 63, 2, 2),
        "m is 9223372036854775808, and must be less than 2^31",
    );
    let small = || Gemm::new(2, 2, 3);
    refuses(
        small().leading_dimensions(2, 2, 2),
        "the leading dimension of A is 2, but its rows have 3",
    );
    refuses(
        small().batch(2, [6, 0, 4]),
        "A is 2 x 2 x 3 with strides [6, 3, 1], which takes 12 elements, but its buffer has 11",
    );
    refuses(
        small().batch(2, [0, 0, 3]),
        "C is 2 x 2 x 2 with strides [3, 2, 1], so its elements would overwrite each other",
    );
    refuses(
        small().batch_list([[0, 0, 9], [0, 0, 0], [0, 0, 6]]),
        "the Cs of entries 2 and 0 would overwrite each other",
    );
    refuses(
        small().batch_list([[0, 0, 0], [0, 6, 4]]),
        "B of entry 1, from 6 on, is 3 x 2 with strides [2, 1], which takes 6 elements, but its \
         buffer has 5",
    );
    refuses(
        small().scale(1e39, 0.0),
        "alpha and beta are [1e39, 0.0], and must be within the range of `f32`",
    );
    small()
        .leading_dimensions(3, 2, 4)
        .batch_list([[0, 0, 0], [0, 0, 2]])
        .launch(&device, &a, &a, &mut c)
        .unwrap();

    let bytes = device.zeros::<i8>(1).unwrap();
    let blocks = device.zeros::<Q4_0>(1).unwrap();
    let halved = Gemm::new(1, 1, 1).scale(0.5, 0.0).launch(
        &device,
        &bytes,
        &bytes,
        &mut device.zeros::<i32>(1).unwrap(),
    );
    assert_refused(
        halved,
        "alpha and beta are [0.5, 0.0], and must be `i32`s for integers",
    );
    assert_refused(
        Gemm::new(1, 1, 8)
            .transpose_b(true)
            .launch(&device, &a, &blocks, &mut c),
        "a quantised B must be transposed, and k (8), its leading dimension (8) and the starts of \
         its matrices must be multiples of 32",
    );
}
