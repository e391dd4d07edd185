//! Weights in ggml's block formats, and how the products read them.

use spirl::{Zeroable, prelude::*};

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
    pub fn quantize(weights: &[f32; 32]) -> Self {
        let scale = extreme(weights).abs() / 127.0;
        Self { scale: f16::from_f32(scale), quants: weights.map(|weight| (weight * inverse(scale)).round() as i8) }
    }

    /// The weights that it stands for.
    pub fn dequantize(&self) -> [f32; 32] {
        self.quants.map(|quant| self.scale.to_f32() * f32::from(quant))
    }
}

impl Q4_0 {
    /// Rounds weights on the host, so that the largest in magnitude becomes -8.
    pub fn quantize(weights: &[f32; 32]) -> Self {
        let scale = extreme(weights) / -8.0;
        let quant = |i: usize| ((weights[i] * inverse(scale) + 8.5) as u8).min(15);
        Self { scale: f16::from_f32(scale), quants: std::array::from_fn(|i| quant(i) | quant(16 + i) << 4) }
    }

    /// The weights that it stands for.
    pub fn dequantize(&self) -> [f32; 32] {
        std::array::from_fn(|i| self.scale.to_f32() * (f32::from(self.quants[i % 16] >> (i / 16 * 4) & 15) - 8.0))
    }
}

/// The `bits` bits of `word` from `start` on, less half of their range.
///
/// They are set into the mantissa of a float whose exponent gives the lowest of them the weight 1. That takes two
/// quick instructions, where a conversion from an integer is a slow one.
#[device]
fn field(word: u32, start: usize, bits: usize) -> f32 {
    let (word, start) = (word >> (start / 16 * 16), start % 16);
    let base = (1 << (23 - start)) as f32;
    f32::from_bits(word & ((1 << bits) - 1) << start | base.to_bits()) - (base + (1 << (bits - 1)) as f32)
}

/// What the two formats have in common.
#[device]
trait Block: Pod + DeviceType {
    /// The 32-bit words that the quants fill.
    const WORDS: usize;

    /// The word that holds weight `i`.
    fn word_of(i: usize) -> usize;

    /// Weight `i` before scaling, from its word.
    fn unscaled(word: u32, i: usize) -> f32;
}

#[device]
impl Block for Q8_0 {
    const WORDS: usize = 8;

    fn word_of(i: usize) -> usize {
        i / 4
    }

    fn unscaled(word: u32, i: usize) -> f32 {
        field(word ^ 0x8080_8080, i % 4 * 8, 8)
    }
}

#[device]
impl Block for Q4_0 {
    const WORDS: usize = 4;

    fn word_of(i: usize) -> usize {
        i % 16 / 4
    }

    fn unscaled(word: u32, i: usize) -> f32 {
        field(word, i % 4 * 8 + i / 16 * 4, 4)
    }
}

/// The scale and the words of one block.
///
/// A block is aligned to 2 bytes, and a pair of them to 4. With `in_pairs` it is cut out of whole words of its pair.
#[device]
fn read_block<B: Block>(blocks: &[B], index: usize, in_pairs: bool) -> (f32, [u32; 8]) {
    let mut words = [0; 8];
    let scale = if in_pairs {
        let (pair, odd) = (cast_slice::<B, u32>(&blocks[index & !1..][..2]), index % 2);
        #[unroll]
        for i in 0..B::WORDS {
            let both = u64::from(pair[odd * B::WORDS + i + 1]) << 32 | u64::from(pair[odd * B::WORDS + i]);
            words[i] = (both >> (16 + 16 * odd)) as u32;
        }
        (pair[odd * B::WORDS] >> (16 * odd)) as u16
    } else {
        let halves = cast_slice::<B, u16>(&blocks[index..][..1]);
        #[unroll]
        for i in 0..B::WORDS {
            words[i] = cast_slice::<u16, u32>(&halves[1..])[i];
        }
        halves[0]
    };
    (f16::from_bits(scale).to_f32(), words)
}

macro_rules! weights {
    ($($block:ident)*) => {$(
        impl<T: GemmInput<Sum = f32> + Float> GemmWeights<T> for $block {}

        #[device]
        impl<T: GemmInput<Sum = f32> + Float> Weights<T> for $block {
            const BLOCK: usize = BLOCK;
            const DOT: usize = BLOCK;

            fn run(blocks: &[Self], at: usize, _available: usize) -> Vector<T, RUN> {
                let (block, first) = (&blocks[at / BLOCK], at % BLOCK / RUN * RUN);
                let words: [u32; 2] = std::array::from_fn(|i| cast_slice(&block.quants)[Self::word_of(first) + i]);
                let words = words.map(|word| if Self::WORDS == 4 { word >> (first / 16 * 4) } else { word });
                let scale = block.scale.to_f32();
                Vector::from_array(std::array::from_fn(|i| T::from_f32(scale * Self::unscaled(words[i / 4], i))))
            }

            fn dot(blocks: &[Self], at: usize, _available: usize, in_pairs: bool, x: &[f32; BLOCK], sum: f32) -> f32 {
                let ((scale, words), mut total) = (read_block(blocks, at / BLOCK, in_pairs), 0.0);
                #[unroll]
                for i in 0..BLOCK {
                    total = Self::unscaled(words[Self::word_of(i)], i).mul_add(x[i], total);
                }
                scale.mul_add(total, sum)
            }
        }
    )*};
}

weights!(Q8_0 Q4_0);
