//! Matrix products: each kernel and tile, strides and batches, integers, and quantised weights.

use spirl::{DeviceKind, Recorder, prelude::*};
use spirl_kernels::{Epilogue, Gemm, GemmWeights, Q4_0, Q8_0, Real};
use spirl_test_support::*;

use super::{assert_refused, epsilon, read, upload, widths};

/// The weights in a quantised block.
const BLOCK: usize = 32;

/// One product, or a batch of them. Whatever its buffers hold beside the matrices is NaN, so a
/// stray read spoils the result and a stray write shows.
#[derive(Clone, Copy, Debug)]
struct Case {
    /// `m`, `n` and `k`.
    sizes: [usize; 3],
    transpose_a: bool,
    transpose_b: bool,
    /// Extra elements after each row, and before each matrix.
    padding: usize,
    alpha: f64,
    beta: f64,
    batches: usize,
    /// Whether the batch is given as a list of offsets, and not by its strides.
    is_listed: bool,
}

fn case(sizes: [usize; 3]) -> Case {
    Case {
        sizes,
        transpose_a: false,
        transpose_b: true,
        padding: 0,
        alpha: 1.0,
        beta: 0.0,
        batches: 1,
        is_listed: false,
    }
}

/// Where a batch of matrices lies in its buffer.
#[derive(Clone, Copy)]
struct Storage {
    rows: usize,
    columns: usize,
    is_transposed: bool,
    padding: usize,
    batches: usize,
    /// Whether the batch runs backwards through the buffer.
    is_reversed: bool,
}

impl Storage {
    fn leading_dimension(self) -> usize {
        let len = if self.is_transposed {
            self.rows
        } else {
            self.columns
        };
        len + self.padding
    }

    fn batch_stride(self) -> usize {
        let lines = if self.is_transposed {
            self.columns
        } else {
            self.rows
        };
        lines * self.leading_dimension() + self.padding
    }

    /// Where a matrix starts, counting from the end of the buffer's first padding.
    fn offset(self, batch: usize) -> usize {
        let position = if self.is_reversed {
            self.batches - 1 - batch
        } else {
            batch
        };
        position * self.batch_stride()
    }

    fn index(self, batch: usize, row: usize, column: usize) -> usize {
        let within = if self.is_transposed {
            column * self.leading_dimension() + row
        } else {
            row * self.leading_dimension() + column
        };
        self.padding + self.offset(batch) + within
    }

    /// A whole buffer of NaN.
    fn blank(self) -> Vec<f32> {
        vec![f32::NAN; self.batches * self.batch_stride() + self.padding]
    }

    /// A whole buffer, with random matrices in it.
    fn filled(self, seed: u64) -> Vec<f32> {
        let mut all = self.blank();
        let mut values = random(seed, self.batches * self.rows * self.columns).into_iter();
        for batch in 0..self.batches {
            for row in 0..self.rows {
                for column in 0..self.columns {
                    all[self.index(batch, row, column)] = values.next().unwrap();
                }
            }
        }
        all
    }
}

impl Case {
    fn storage(self, rows: usize, columns: usize, is_transposed: bool) -> Storage {
        Storage {
            rows,
            columns,
            is_transposed,
            padding: self.padding,
            batches: self.batches,
            is_reversed: false,
        }
    }

    fn a(self) -> Storage {
        let [m, _, k] = self.sizes;
        self.storage(m, k, self.transpose_a)
    }

    fn b(self) -> Storage {
        let [_, n, k] = self.sizes;
        self.storage(k, n, self.transpose_b)
    }

    /// A list runs backwards through the results.
    fn c(self) -> Storage {
        let [m, n, _] = self.sizes;
        Storage {
            is_reversed: self.is_listed,
            ..self.storage(m, n, false)
        }
    }

    fn gemm(self) -> Gemm {
        let [m, n, k] = self.sizes;
        let matrices = [self.a(), self.b(), self.c()];
        let [lda, ldb, ldc] = matrices.map(Storage::leading_dimension);
        let gemm = Gemm::new(m, n, k)
            .transpose_a(self.transpose_a)
            .transpose_b(self.transpose_b)
            .scale(self.alpha, self.beta)
            .leading_dimensions(lda, ldb, ldc);
        if self.is_listed {
            let offsets = |batch| matrices.map(|matrix| matrix.offset(batch));
            gemm.batch_list((0..self.batches).map(offsets).collect::<Vec<_>>())
        } else {
            gemm.batch(self.batches, matrices.map(Storage::batch_stride))
        }
    }

    /// The whole buffer of `C` after the product, given the three buffers before it.
    fn reference(self, a: &[f64], b: &[f64], mut c: Vec<f64>) -> Vec<f64> {
        let [_, n, _] = self.sizes;
        for batch in 0..self.batches {
            let sums = product(
                self.sizes,
                |i, p| a[self.a().index(batch, i, p)],
                |p, j| b[self.b().index(batch, p, j)],
            );
            for (at, sum) in sums.into_iter().enumerate() {
                let element = &mut c[self.c().index(batch, at / n, at % n)];
                let kept = if self.beta == 0.0 {
                    0.0
                } else {
                    self.beta * *element
                };
                *element = self.alpha * sum + kept;
            }
        }
        c
    }

    /// Multiplies factors of `T` into a result of `O`.
    fn check<T: Real, O: Real>(self, device: &Device) {
        self.check_plans::<T, O>(device, |plans| plans.truncate(1));
    }

    /// The same, with each of the plans that `keep` leaves. They come from the best to the worst.
    fn check_plans<T: Real, O: Real>(self, device: &Device, keep: impl Fn(&mut Vec<Gemm>)) {
        let (a, exact_a) = upload::<T>(device, &self.a().filled(0));
        let (b, exact_b) = upload::<T>(device, &self.b().filled(1));
        // With a `beta` of zero, the old `C` must not reach the result.
        let old = if self.beta == 0.0 {
            self.c().blank()
        } else {
            self.c().filled(2)
        };
        let (_, exact_c) = upload::<O>(device, &old);
        let expected = self.reference(&exact_a, &exact_b, exact_c);

        let padding = self.padding;
        let a = a.slice(padding..).unwrap();
        let b = b.slice(padding..).unwrap();
        let mut plans = self.gemm().with_each_plan(device, &a, &b).unwrap();
        keep(&mut plans);
        if plans.is_empty() {
            plans.push(self.gemm());
        }
        for gemm in plans {
            let (mut c, _) = upload::<O>(device, &old);
            gemm.launch(device, &a, &b, &mut c.slice_mut(padding..).unwrap())
                .unwrap();
            for (i, (found, expected)) in read(&c).into_iter().zip(&expected).enumerate() {
                let is_close = (found - expected).abs() <= 2e-4 + epsilon::<O>() * expected.abs();
                assert!(
                    is_close || found.is_nan() && expected.is_nan(),
                    "{gemm:?}: element {i} is {found}, not {expected}"
                );
            }
        }
    }
}

/// Keeps the plans that leave their sums whole.
fn whole(plans: &mut Vec<Gemm>) {
    plans.retain(|gemm| gemm.kernel_and_parts().unwrap().1 == 1);
}

/// Keeps the best plan that has one of these kernels, if there is one, and otherwise the best of all.
fn preferring(kernels: &[&str]) -> impl Fn(&mut Vec<Gemm>) {
    |plans| {
        plans.sort_by_key(|gemm| !kernels.contains(&gemm.kernel_and_parts().unwrap().0));
        plans.truncate(1);
    }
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
        case([65, 63, 63]).check_plans::<f16, f32>(device, preferring(&["gemm_large"]));
    });
}

/// Each tile meets every edge, takes several trips, and has more than one band of the grid.
#[test]
fn every_tile() {
    let ragged = Case {
        transpose_a: true,
        transpose_b: false,
        ..case([131, 35, 267])
    };
    on(without_cpus(), |device| {
        case([136, 136, 264]).check_plans::<f16, f16>(device, whole);
        ragged.check_plans::<f16, f32>(device, whole);
        case([3, 19, 2200]).check_plans::<f32, f32>(device, whole);
        case([3, 19, 2203]).check_plans::<f32, f32>(device, whole);
        case([2100, 20, 8]).check_plans::<f16, f16>(device, |plans| {
            plans.retain(|gemm| gemm.kernel_and_parts().unwrap().0 == "gemm_large");
        });
        // With one core, the largest tile of `gemm_scalar` fills the device.
        case([129, 129, 9]).check::<f32, f32>(&device.with_cores(1));
        for sizes in [[20, 136, 320], [20, 21, 288]] {
            check_quantised::<Q4_0>(device, sizes, q4_quant, whole);
        }
    });
}

/// The GPUs, or else the simulator as one. A CPU's driver takes seconds to compile each kernel.
fn without_cpus() -> Vec<Device> {
    let mut devices = devices();
    if std::env::var_os("SPIRL_DEVICE").is_none() {
        devices.retain(|device| device.info().kind == DeviceKind::Gpu);
        devices.push(Device::simulator(Target::h100()));
    }
    devices
}

#[test]
fn transposes_strides_scales_and_batches() {
    let base = Case {
        alpha: 0.5,
        beta: -2.0,
        batches: 3,
        ..case([40, 24, 72])
    };
    let a_transposed = Case {
        transpose_a: true,
        transpose_b: false,
        padding: 8,
        ..base
    };
    let neither_transposed = Case {
        transpose_b: false,
        padding: 3,
        is_listed: true,
        ..base
    };
    let both_transposed = Case {
        transpose_a: true,
        transpose_b: true,
        padding: 16,
        is_listed: true,
        ..base
    };
    on_every_device(|device| {
        a_transposed.check::<f16, f16>(device);
        neither_transposed.check::<bf16, bf16>(device);
        both_transposed.check::<f32, f32>(device);
    });
}

#[test]
fn skinny_and_vector_shapes() {
    let padded = |sizes| Case {
        padding: 8,
        alpha: 2.0,
        beta: 1.0,
        batches: 2,
        ..case(sizes)
    };
    let untransposed = |case| Case {
        transpose_b: false,
        ..case
    };
    on_every_device(|device| {
        for case in [padded([1, 9, 1025]), padded([15, 1, 264])] {
            case.check_plans::<f16, f32>(device, preferring(&["gemm_vector"]));
        }
        for case in [padded([17, 145, 513]), untransposed(padded([31, 3, 511]))] {
            case.check_plans::<f16, f32>(device, preferring(&["gemm_staged"]));
        }
        untransposed(case([1, 40, 257])).check::<f16, f32>(device);
    });
}

#[test]
fn every_subgroup_width() {
    on(widths(), |device| {
        let cases = [
            ([33, 34, 65], "gemm_large"),
            ([6, 41, 70], "gemm_staged"),
            ([3, 33, 72], "gemm_vector"),
            ([1, 9, 300], "gemm_vector"),
        ];
        for (sizes, kernel) in cases {
            case(sizes).check_plans::<f16, f32>(device, preferring(&[kernel]));
        }
        if [4, 64].contains(&device.target().subgroup_size) {
            case([9, 17, 264]).check::<f16, f32>(device);
        }
        case([9, 10, 17]).check::<f32, f32>(device);
    });
}

/// Seeded bytes, which reach both ends of their range.
fn random_bytes(seed: u64, len: usize) -> Vec<i8> {
    let values = random(seed, len);
    values.into_iter().map(|x| (x * 129.0) as i8).collect()
}

#[test]
fn integers_are_exact() {
    on_every_device(|device| {
        for [m, n, k] in [[33, 35, 130], [6, 41, 513], [1, 9, 33]] {
            let a = random_bytes(1, m * k);
            let b = random_bytes(2, n * k);
            let mut c = device.upload(&vec![7; m * n]).unwrap();
            let sums = product(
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
            let expected: Vec<_> = sums.iter().map(|&sum| -3 * sum as i32 + 2 * 7).collect();
            assert_eq!(c.read().unwrap(), expected);
        }
    });
}

/// The weight at an index of a block, before its scale. `quants` are the bytes after the scale.
type Quant = fn(quants: &[u8], index: usize) -> f64;

/// The low halves of the 16 bytes come first, and then the high halves.
fn q4_quant(quants: &[u8], index: usize) -> f64 {
    f64::from(quants[index % 16] >> (index / 16 * 4) & 15) - 8.0
}

fn q8_quant(quants: &[u8], index: usize) -> f64 {
    f64::from(quants[index] as i8)
}

fn check_quantised<W: GemmWeights<f16>>(
    device: &Device,
    [m, n, k]: [usize; 3],
    quant: Quant,
    keep: impl Fn(&mut Vec<Gemm>),
) {
    const SCALE_BYTES: usize = size_of::<f16>();

    let mut rng = fastrand::Rng::with_seed(5);
    let size = size_of::<W>();
    let mut bytes: Vec<_> = (0..n * k / BLOCK * size).map(|_| rng.u8(..)).collect();
    let mut weights = Vec::new();
    for (index, block) in bytes.chunks_mut(size).enumerate() {
        // Powers of two leave the weights exact in `f16`.
        let scale = [0.125, -0.0625, 0.015625][index % 3];
        block[..SCALE_BYTES].copy_from_slice(&f16::from_f64(scale).to_le_bytes());
        weights.extend((0..BLOCK).map(|i| scale * quant(&block[SCALE_BYTES..], i)));
    }

    let (a, exact_a) = upload::<f16>(device, &random(1, m * k));
    let blocks: Vec<W> = bytemuck::pod_collect_to_vec(&bytes);
    let b = device.upload(&blocks).unwrap();
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    let mut plans = gemm.with_each_plan(device, &a, &b).unwrap();
    keep(&mut plans);
    let expected = product(
        [m, n, k],
        |i, p| exact_a[i * k + p],
        |p, j| weights[j * k + p],
    );
    for gemm in plans {
        let mut c = device.zeros::<f32>(m * n).unwrap();
        gemm.launch(device, &a, &b, &mut c).unwrap();
        let what = format!("{gemm:?} on blocks of {size} bytes");
        assert_close(read(&c), &expected, 1e-3, &what);
    }
}

/// The bytes are read as ggml's documentation lays them out, with no help from the library.
#[test]
fn quantised_weights() {
    on_every_device(|device| {
        for sizes in [[1, 10, 96], [1, 9, 96], [6, 41, 96], [33, 17, 96]] {
            check_quantised::<Q4_0>(device, sizes, q4_quant, preferring(&[]));
        }
        for sizes in [
            [1, 10, 96],
            [1, 8, 128],
            [1, 9, 0],
            [9, 1, 96],
            [33, 17, 96],
        ] {
            check_quantised::<Q8_0>(
                device,
                sizes,
                q8_quant,
                preferring(&["gemm_vector", "gemm_large"]),
            );
        }
    });
}

#[test]
fn quantising_loses_at_most_a_step() {
    let weights: [f32; BLOCK] = random(3, BLOCK).try_into().unwrap();
    let exact = weights.map(f64::from);
    let q4 = Q4_0::quantise(&weights).dequantise();
    let q8 = Q8_0::quantise(&weights).dequantise();
    assert_close(q4.map(f64::from), &exact, 1.0 / 8.0, "Q4_0");
    assert_close(q8.map(f64::from), &exact, 0.6 / 127.0, "Q8_0");

    let zeros = [0.0; BLOCK];
    assert_eq!(Q4_0::quantise(&zeros).dequantise(), zeros);
    assert_eq!(Q8_0::quantise(&zeros).dequantise(), zeros);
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
            let (a, exact_a) = upload::<f16>(device, &random(1, m * k));
            let (b, exact_b) = upload::<f16>(device, &random(2, k * n));
            let (bias, exact_bias) = upload::<f32>(device, &random(3, n));
            let mut c = device.zeros::<f32>(m * n).unwrap();
            let recorder = Recorder::new(device);
            Gemm::new(m, n, k)
                .launch_with(&recorder, &a, &b, &mut c, Shift(3.0), &bias)
                .unwrap();
            recorder.finish().unwrap().replay().unwrap();
            let mut expected = product(
                [m, n, k],
                |i, p| exact_a[i * k + p],
                |p, j| exact_b[p * n + j],
            );
            for (at, sum) in expected.iter_mut().enumerate() {
                *sum += exact_bias[at % n] + 3.0 * (at / n) as f64;
            }
            assert_close(read(&c), &expected, 1e-4, "with an epilogue");
        }
    });
}

/// The weights outlive their source, serve any number of rows, and give the same bits on a replay.
#[test]
fn packed_weights_serve_every_product() {
    let (n, k) = (70, 520);
    let check = |device: &Device| {
        let (b, exact_b) = upload::<f16>(device, &random(2, k * n));
        let packed = Gemm::new(0, n, k).pack_b(device, &b).unwrap();
        drop(b);
        for (batches, m) in [(2, 1), (1, 67)] {
            let (a, exact_a) = upload::<f16>(device, &random(1, batches * m * k));
            let mut c = device.zeros::<f32>(batches * m * n).unwrap();
            let gemm = Gemm::new(m, n, k).batch(batches, [m * k, 0, m * n]);
            gemm.launch_packed(device, &a, &packed, &mut c).unwrap();
            let first = read(&c);
            let expected = product(
                [batches * m, n, k],
                |i, p| exact_a[i * k + p],
                |p, j| exact_b[p * n + j],
            );
            assert_close(first.clone(), &expected, 1e-3, "with packed weights");

            let recorder = Recorder::new(device);
            recorder.fill(&mut c, f32::NAN).unwrap();
            gemm.launch_packed(&recorder, &a, &packed, &mut c).unwrap();
            let recording = recorder.finish().unwrap();
            recording.replay().unwrap();
            assert_eq!(read(&c), first);
        }
    };
    let presets = [
        Target::h100(),
        Target::arc_a(),
        Target::bmg(),
        Target::vulkan(),
    ];
    on(presets.map(Device::simulator), check);
}

#[test]
fn packed_weights_that_do_not_fit_are_named() {
    let device = Device::simulator(Target::h100());
    let x = device.zeros::<f16>(12).unwrap();
    let mut c = device.zeros::<f32>(16).unwrap();
    assert_refused(
        Gemm::new(1, 2, 3).batch(2, [3, 6, 2]).pack_b(&device, &x),
        "a packed B is one matrix, so a batch must have a stride of 0 in B",
    );
    let packed = Gemm::new(1, 2, 3).pack_b(&device, &x).unwrap();
    assert_refused(
        Gemm::new(1, 3, 2).launch_packed(&device, &x, &packed, &mut c),
        "B was packed with n = 2 and k = 3, but the product has 3 and 2",
    );
    let other = Device::simulator(Target::rdna3());
    assert_refused(
        Gemm::new(1, 2, 3).launch_packed(&other, &x, &packed, &mut c),
        "B was packed for another target (h100), and must be packed again for this one",
    );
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
