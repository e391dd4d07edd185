//! Weights in ggml's block formats, and how the products read them.

use spirl::{Decode, Zeroable, prelude::*, ptx::dp4a};

use crate::gemm::{GemmInput, GemmWeights, RUN, sealed::Weights};

/// The weights in a block.
const BLOCK: usize = 32;

/// 32 weights in ggml's `Q8_0` format: weight `i` is `scale * quants[i]`.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q8_0 {
    pub scale: f16,
    pub quants: [i8; 32],
}

/// 32 weights in ggml's `Q4_0` format. Weight `i` is the low half of `quants[i]`, less 8, times `scale`. Weight
/// `16 + i` comes from the high half.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q4_0 {
    pub scale: f16,
    pub quants: [u8; 16],
}

/// The weight of the greatest magnitude.
fn extreme(weights: &[f32; BLOCK]) -> f32 {
    weights.iter().fold(0.0, |best: f32, &weight| if weight.abs() > best.abs() { weight } else { best })
}

fn inverse(scale: f32) -> f32 {
    if scale == 0.0 { 0.0 } else { 1.0 / scale }
}

impl Q8_0 {
    /// Rounds weights on the host, so that the largest in magnitude becomes ±127.
    pub fn quantise(weights: &[f32; 32]) -> Self {
        let scale = extreme(weights).abs() / 127.0;
        Self { scale: f16::from_f32(scale), quants: weights.map(|weight| (weight * inverse(scale)).round() as i8) }
    }

    /// The weights that it stands for.
    pub fn dequantise(&self) -> [f32; 32] {
        std::array::from_fn(|i| self.element(i))
    }
}

impl Q4_0 {
    /// Rounds weights on the host, so that the largest in magnitude becomes -8.
    pub fn quantise(weights: &[f32; 32]) -> Self {
        let scale = extreme(weights) / -8.0;
        let quant = |i: usize| ((weights[i] * inverse(scale) + 8.5) as u8).min(15);
        Self { scale: f16::from_f32(scale), quants: std::array::from_fn(|i| quant(i) | quant(16 + i) << 4) }
    }

    /// The weights that it stands for.
    pub fn dequantise(&self) -> [f32; 32] {
        std::array::from_fn(|i| self.element(i))
    }
}

#[device]
impl<T: Float> Decode<T> for Q8_0 {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        T::from_f32(self.scale.to_f32() * f32::from(self.quants[index]))
    }
}

#[device]
impl<T: Float> Decode<T> for Q4_0 {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        T::from_f32(self.scale.to_f32() * (f32::from(self.quants[index % 16] >> (index / 16 * 4) & 15) - 8.0))
    }
}

/// Byte `i` of `word`, of which only the low `bits` bits count, times 2⁻²⁴.
///
/// That is a subnormal `f16`. Widening one is quick, where converting an integer is slow, and one mask serves both
/// halves of the word.
#[device]
fn byte(word: u32, i: usize, bits: usize) -> f32 {
    let halves = word >> (i % 2 * 8) & (((1 << bits) - 1) * 0x1_0001);
    f16::from_bits((halves >> (i / 2 * 16)) as u16).to_f32()
}

/// Undoes the factor in [`byte`].
const UNIT: f32 = 16_777_216.0;

/// What the two formats have in common.
#[device]
trait Block: Pod + DeviceType {
    /// The bits in a quant, and so the 32-bit words that a block's fill.
    const BITS: usize;

    /// Flipping these bits makes each quant of a word its weight plus half of the range.
    const SIGNS: u32;

    /// The sum of each element of `x` times its quant, as [`Block::SIGNS`] leaves that.
    fn dot_quants(words: [u32; 8], x: &[f32; BLOCK]) -> f32;

    fn half_range() -> f32 {
        (1 << (Self::BITS - 1)) as f32
    }
}

#[device]
impl Block for Q8_0 {
    const BITS: usize = 8;
    const SIGNS: u32 = 0x8080_8080;

    fn dot_quants(words: [u32; 8], x: &[f32; BLOCK]) -> f32 {
        let mut total = 0.0;
        #[unroll]
        for i in 0..BLOCK {
            total = byte(words[i / 4] ^ Self::SIGNS, i % 4, 8).mul_add(x[i], total);
        }
        total * UNIT
    }
}

#[device]
impl Block for Q4_0 {
    const BITS: usize = 4;
    const SIGNS: u32 = 0;

    /// Floats cannot keep up with the memory here. So `x` is rounded to 16-bit integers, in steps of at most 2⁻¹⁴ of
    /// its largest element, and each of their two bytes takes an integer dot product.
    fn dot_quants(words: [u32; 8], x: &[f32; BLOCK]) -> f32 {
        // The floor keeps the step and its inverse normal.
        let mut largest = 1u32 << 27;
        #[unroll]
        for element in x {
            largest = largest.max(element.abs().to_bits());
        }
        // The nudge keeps the largest from rounding up to 2¹⁵.
        let exponent = (largest + (1 << 9)) >> 23;
        let [step, inverse] = [exponent - 14, 268 - exponent].map(|exponent| f32::from_bits(exponent << 23));
        let (mut low, mut high) = (0, 0);
        #[unroll]
        for run in 0..BLOCK / 4 {
            // Adding 1.5 × 2²³ leaves the nearest integer in the low bits.
            let fixed: [u32; 4] = std::array::from_fn(|i| x[run * 4 + i].mul_add(inverse, 12_582_912.0).to_bits());
            let [even, odd] = [0, 1].map(|i| fixed[i] & 0xffff | fixed[i + 2] << 16);
            let quants = words[run % 4] >> (run / 4 * 4) & 0x0f0f_0f0f;
            low = dp4a(quants, even & 0x00ff_00ff | odd << 8 & 0xff00_ff00, low);
            high = dp4a(quants as i32, (even >> 8 & 0x00ff_00ff | odd & 0xff00_ff00) as i32, high);
        }
        (high * 256 + low as i32) as f32 * step
    }
}

/// The scale and the words of one block.
///
/// A block is aligned to 2 bytes, and a pair of them to 4. With `in_pairs` it is cut out of whole words of its pair.
#[device]
fn read_block<B: Block>(blocks: &[B], index: usize, in_pairs: bool) -> (f32, [u32; 8]) {
    let count = if in_pairs { 2 } else { 1 };
    let (halves, skipped) = (cast_slice::<B, u16>(&blocks[index / count * count..][..count]), index % count);
    let (wide, mut raw) = (cast_slice::<u16, u32>(&halves[skipped * 2 * B::BITS..halves.len() & !1]), [0; 9]);
    #[unroll]
    for i in 0..B::BITS {
        raw[i] = wide[i];
    }
    raw[B::BITS] = if in_pairs { wide[B::BITS] } else { halves[2 * B::BITS].into() };
    let word = |i: usize| ((u64::from(raw[i + 1]) << 32 | u64::from(raw[i])) >> (16 + 16 * skipped)) as u32;
    (f16::from_bits((raw[0] >> (16 * skipped)) as u16).to_f32(), std::array::from_fn(word))
}

macro_rules! weights {
    ($($block:ident)*) => {$(
        impl<T: GemmInput<Sum = f32> + Float> GemmWeights<T> for $block {}

        #[device]
        impl<T: GemmInput<Sum = f32> + Float> Weights<T> for $block {
            const BLOCK: usize = BLOCK;
            const DOT: usize = BLOCK;

            fn run(blocks: &[Self], at: usize, _available: usize) -> Vector<T, RUN> {
                let (block, first) = (&blocks[at / BLOCK], at % BLOCK / RUN * 2);
                let word = |i: usize| cast_slice::<_, u32>(&block.quants)[first % Self::BITS + i];
                let words = [0, 1].map(|i| (word(i) >> (first / Self::BITS * 4)) ^ Self::SIGNS);
                let weight = |i: usize| byte(words[i / 4], i % 4, Self::BITS).mul_add(UNIT, -Self::half_range());
                Vector::from_array(std::array::from_fn(|i| T::from_f32(weight(i) * block.scale.to_f32())))
            }

            fn dot(blocks: &[Self], at: usize, _available: usize, in_pairs: bool, x: &[f32; BLOCK], sum: f32) -> f32 {
                // What depends on `x` alone is computed once for all the lines. The offset also passes on a NaN.
                let ((scale, words), mut offset) = (read_block(blocks, at / BLOCK, in_pairs), 0.0);
                #[unroll]
                for element in x {
                    offset = element.mul_add(-Self::half_range(), offset);
                }
                scale.mul_add(Self::dot_quants(words, x) + offset, sum)
            }
        }
    )*};
}

weights!(Q8_0 Q4_0);
