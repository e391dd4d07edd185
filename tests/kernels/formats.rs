//! Block formats as the weights of a product: ggml's, and a user's of each kind.

use std::any::type_name;

use spirl::{Decode, Zeroable, num::E4M3, prelude::*};
use spirl_kernels::{Gemm, Q4_0, Q4_K, Q5_0, Q5_K, Q6_K, Q8_0, Quantised, Real, Span};
use spirl_test_support::*;

use super::{assert_refused, epsilon, lesser_devices, one_of_each_kind, read, upload};

/// Blocks of any bytes at all, from the top of a linear congruential generator.
fn noise<B: Pod>(count: usize) -> Vec<B> {
    let mut state = 1u32;
    let mut byte = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    let bytes: Vec<u8> = (0..count * size_of::<B>()).map(|_| byte()).collect();
    bytemuck::pod_collect_to_vec(&bytes)
}

fn weights_of<B: Decode<f32>>(blocks: &[B]) -> Vec<f32> {
    let each = |block: &B| (0..B::LEN).map(|i| block.element(i)).collect::<Vec<_>>();
    blocks.iter().flat_map(each).collect()
}

/// A hash of the bits of some weights, in which all NaNs are alike.
fn digest(weights: &[f32]) -> u64 {
    let bits = |weight: &f32| {
        if weight.is_nan() {
            !0
        } else {
            weight.to_bits()
        }
    };
    let mix = |hash: u64, bits: u32| (hash ^ u64::from(bits)).wrapping_mul(0x100_0000_01b3);
    weights.iter().map(bits).fold(0, mix)
}

#[kernel(workgroup = 64)]
fn dequantise<B: Decode<f32>>(blocks: &[B], weights: &mut [f32]) {
    let at = global_id().x;
    weights[at] = blocks[at / B::LEN].element(at % B::LEN);
}

fn check_digest<B: Decode<f32>>(expected: u64) {
    const WEIGHTS: usize = 16_384;
    let blocks = noise::<B>(WEIGHTS / B::LEN);
    let name = type_name::<B>();
    assert_eq!(digest(&weights_of(&blocks)), expected, "{name}");
    on_every_device(|device| {
        let stored = device.upload(&blocks).unwrap();
        let mut weights = device.zeros(WEIGHTS).unwrap();
        dequantise::launch::<B>(device, Grid::threads(WEIGHTS), &stored, &mut weights).unwrap();
        assert_eq!(digest(&weights.read().unwrap()), expected, "{name}");
    });
}

/// The digests are of what ggml 0.12's `dequantize_row_*` makes of the same bytes.
#[test]
fn each_format_decodes_bit_for_bit_as_in_ggml() {
    check_digest::<Q4_0>(0x8475_911b_91f6_3260);
    check_digest::<Q5_0>(0x7946_8b68_2529_4780);
    check_digest::<Q8_0>(0xcd32_e21f_8e67_9200);
    check_digest::<Q4_K>(0xe012_c067_bac6_6412);
    check_digest::<Q5_K>(0x1d23_015b_915d_6cb3);
    check_digest::<Q6_K>(0x0086_ced3_5fcb_7238);
}

/// A row of the identity picks one weight out of each line, through the words that a product loads.
fn check_exact<B: Quantised>(device: &Device, k: usize) {
    let n = 8;
    let is_finite = |block: &B| weights_of(&[*block]).iter().all(|x| x.is_finite());
    let all = noise::<B>(2 * n * k / B::LEN).into_iter();
    let blocks: Vec<_> = all.filter(is_finite).take(n * k / B::LEN).collect();
    let weights = weights_of(&blocks);
    let identity: Vec<_> = (0..k * k).map(|at| f32::from(at / k == at % k)).collect();
    let a = device.upload(&identity).unwrap();
    let b = device.upload(&blocks).unwrap();
    let expected: Vec<_> = (0..k * n).map(|at| weights[at % n * k + at / n]).collect();
    for m in [1, 2] {
        let mut c = device.zeros::<f32>(k * n).unwrap();
        let gemm = Gemm::new(m, n, k).transpose_b(true);
        let gemm = gemm.batch(k / m, [m * k, 0, m * n]);
        gemm.launch(device, &a, &b, &mut c).unwrap();
        assert!(c.read().unwrap() == expected, "{} by {m}", type_name::<B>());
    }
}

#[test]
fn a_product_with_vectors_takes_each_weight_exactly() {
    let device = &Device::simulator(Target::h100());
    for k in [32, 64] {
        check_exact::<Q4_0>(device, k);
        check_exact::<Q5_0>(device, k);
        check_exact::<Q8_0>(device, k);
    }
    check_exact::<Q4_K>(device, 256);
    check_exact::<Q5_K>(device, 256);
    check_exact::<Q6_K>(device, 256);
}

/// `Q4_1`'s layout, which is whole words.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offset {
    scale: f16,
    min: f16,
    quants: [u8; 16],
}

#[device]
impl Decode<f32> for Offset {
    const LEN: usize = 32;

    fn element(&self, index: usize) -> f32 {
        let quant = self.quants[index % 16] >> (index / 16 * 4) & 15;
        self.scale.to_f32() * f32::from(quant) + self.min.to_f32()
    }
}

impl Quantised for Offset {}

/// Sixteen indices into a table, in an odd number of bytes.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Looked {
    scale: i8,
    indices: [u8; 8],
}

#[device]
impl Decode<f32> for Looked {
    const LEN: usize = 16;

    fn element(&self, index: usize) -> f32 {
        const TABLE: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, -6.0];
        let entry = self.indices[index / 2] >> (index % 2 * 4) & 7;
        f32::from(self.scale) / 64.0 * TABLE[entry as usize]
    }
}

impl Quantised for Looked {}

/// A block that is longer than a slab, and has no parts.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Long {
    scale: f16,
    pairs: [u8; 32],
}

#[device]
impl Decode<f32> for Long {
    const LEN: usize = 128;

    fn element(&self, index: usize) -> f32 {
        self.scale.to_f32() * (f32::from(self.pairs[index / 4] >> (index % 4 * 2) & 3) - 1.5)
    }
}

impl Quantised for Long {}

/// Five digits in base three, so that runs straddle blocks.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ternary {
    digits: u8,
}

#[device]
impl Decode<f32> for Ternary {
    const LEN: usize = 5;

    fn element(&self, index: usize) -> f32 {
        f32::from(self.digits / [1, 3, 9, 27, 81][index] % 3) - 1.0
    }
}

impl Quantised for Ternary {}

/// A block of one.
#[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Byte {
    weight: E4M3,
}

#[device]
impl Decode<f32> for Byte {
    const LEN: usize = 1;

    fn element(&self, _index: usize) -> f32 {
        self.weight.to_f32()
    }
}

impl Quantised for Byte {}

/// Checks a product with one plan of each kind. Its lines are `padding` weights apart.
fn check<T: Real, B: Quantised>(device: &Device, sizes @ [m, n, k]: [usize; 3], padding: usize) {
    let stride = k + padding;
    let count = n * stride / B::LEN;
    let is_modest = |block: &B| {
        let weights = weights_of(&[*block]);
        weights.iter().all(|x| x.abs() < 100.0) && weights.iter().any(|x| x.abs() > 0.1)
    };
    let candidates = noise::<B>(600).into_iter().filter(is_modest);
    let blocks: Vec<_> = candidates.cycle().take(count).collect();
    let weights = weights_of(&blocks);
    let (a, exact_a) = upload::<T>(device, &random(1, m * k));
    let b = device.upload(&blocks).unwrap();
    let gemm = Gemm::new(m, n, k).transpose_b(true);
    let gemm = gemm.leading_dimensions(k, stride, n);
    for gemm in one_of_each_kind(gemm.with_each_plan(device, &a, &b).unwrap()) {
        let (kernel, _) = gemm.kernel_and_parts().unwrap();
        let weight = |p: usize, j: usize| {
            let exact = weights[j * stride + p];
            let is_rounded = ["gemm_staged", "gemm_large"].contains(&kernel);
            f64::from(if is_rounded {
                T::from_f32(exact).to_f32()
            } else {
                exact
            })
        };
        let expected = product(sizes, |i, p| exact_a[i * k + p], weight);
        let mut c = device.zeros::<f32>(m * n).unwrap();
        gemm.launch(device, &a, &b, &mut c).unwrap();
        let what = format!("{gemm:?} on {}", type_name::<B>());
        assert_close(
            read(&c),
            &expected,
            100.0 * k as f64 * epsilon::<f32>(),
            &what,
        );
    }
}

#[test]
fn every_kernel_takes_every_kind_of_format() {
    let device = &Device::simulator(Target::h100());
    check::<f16, Q4_K>(device, [7, 19, 768], 256);
    check::<bf16, Q5_K>(device, [7, 9, 256], 0);
    check::<f16, Q6_K>(device, [7, 9, 1024], 0);
    check::<f16, Q6_K>(device, [7, 9, 256], 0);
    check::<f16, Q5_0>(device, [7, 9, 128], 0);
    check::<f16, Offset>(device, [7, 9, 96], 32);
    check::<f16, Looked>(device, [7, 9, 128], 0);
    check::<f16, Looked>(device, [2, 9, 48], 16);
    check::<f16, Long>(device, [7, 9, 384], 0);
    check::<f16, Ternary>(device, [7, 9, 680], 40);
    check::<f16, Byte>(device, [7, 9, 72], 8);
    check::<f16, Ternary>(device, [3, 9, 360], 0);
    check::<f16, Long>(device, [1, 9, 384], 0);
    check::<f16, Q4_K>(device, [9, 2, 512], 0);
    check::<f32, Q6_K>(device, [7, 9, 512], 0);
}

#[test]
fn formats_on_each_device() {
    on(quick_devices(), |device| {
        check::<f16, Q4_K>(device, [7, 9, 256], 0);
        check::<f16, Q6_K>(device, [1, 9, 512], 0);
        check::<f16, Looked>(device, [2, 9, 64], 0);
    });
    for device in lesser_devices() {
        check::<f16, Q6_K>(&device, [6, 9, 512], 0);
    }
}

#[test]
fn rows_of_part_of_a_block_and_spans_that_are_too_long_are_refused() {
    #[derive(DeviceType, Clone, Copy, Pod, Zeroable)]
    #[repr(C)]
    struct Wide {
        weights: [f32; 32],
    }

    #[device]
    impl Decode<f32> for Wide {
        const LEN: usize = 32;

        fn element(&self, index: usize) -> f32 {
            self.weights[index]
        }
    }

    #[device]
    impl Quantised for Wide {
        const PART: Option<usize> = Some(32);

        fn spans(_part: usize) -> [Span; 4] {
            [0, 1, 2, 3].map(|i| Span::new(32 * i, 32))
        }
    }

    let device = &Device::simulator(Target::h100());
    let a = device.zeros::<f16>(256).unwrap();
    let mut c = device.zeros::<f32>(1).unwrap();
    let gemm = Gemm::new(1, 1, 32).transpose_b(true);
    assert_refused(
        gemm.launch(device, &a, &device.zeros::<Q4_K>(1).unwrap(), &mut c),
        "a quantised B must be transposed, and k (32), its leading dimension (32) and the starts \
         of its matrices must be multiples of 256",
    );
    assert_refused(
        gemm.launch(device, &a, &device.zeros::<Wide>(1).unwrap(), &mut c),
        &format!(
            "the spans of a part of `{}` fill more than 24 words",
            type_name::<Wide>()
        ),
    );
}
