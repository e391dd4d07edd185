//! ggml's K formats. A block has 256 weights, in *sub-blocks* whose own scales are quantised too.
//!
//! In all three, a quant times both its scales fits in an `f32`. So a weight is rounded at most
//! once, whether or not its last multiplication is fused.

#![allow(non_camel_case_types)]

use std::hint::select_unpredictable;

use spirl::{Decode, Zeroable, prelude::*};

use super::{Quantised, Span, UNIT, Words, byte_over_unit, low_half};

const BLOCK: usize = 256;
const PART: usize = 32;

/// 256 weights in ggml's `Q4_K` format, in eight sub-blocks of 32.
///
/// A weight is `scale * s * quant - min * m`, where `s` and `m` are its sub-block's two numbers of
/// six bits in `scales`. Each 32 bytes of `quants` hold two sub-blocks, the first in the low halves.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q4_K {
    pub scale: f16,
    pub min: f16,
    pub scales: [u8; 12],
    pub quants: [u8; 128],
}

/// 256 weights in ggml's `Q5_K` format. It is [`Q4_K`] with a fifth bit on each quant: for weight
/// `i` of sub-block `j`, bit `j` of `high_bits[i]`.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q5_K {
    pub scale: f16,
    pub min: f16,
    pub scales: [u8; 12],
    pub high_bits: [u8; 32],
    pub quants: [u8; 128],
}

/// 256 weights in ggml's `Q6_K` format. Weight `i` is `scale * scales[i / 16] * (quant - 32)`.
///
/// Each half of the block has 64 bytes of `quants`, whose low halves come first, and 32 bytes of
/// `high_bits`, whose lowest two bits come first.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q6_K {
    pub quants: [u8; 128],
    pub high_bits: [u8; 64],
    pub scales: [i8; 16],
    pub scale: f16,
}

/// What turns the quants of a sub-block of `Q4_K` or `Q5_K` into weights.
#[derive(DeviceType, Clone, Copy)]
struct Line {
    step_over_unit: f32,
    least: f32,
}

#[device]
impl Line {
    /// The first four sub-blocks have the low six bits of a byte of each of the first two words of
    /// `scales`. The others have the halves of a byte of the third, below the two bits that those
    /// leave. The shifts and masks depend on the sub-block alone, so a loop finds them once.
    fn new(scale: f32, min: f32, scales: [u32; 3], sub_block: usize) -> Self {
        let is_late = sub_block >= 4;
        let first = sub_block % 4 * 8;
        let own_shift = first + select_unpredictable(is_late, 2, 0);
        let own_mask = select_unpredictable(is_late, 0x30, 0x3f);
        let shared_mask = select_unpredictable(is_late, 0x0f, 0);
        let over_unit = |own: u32, shared_shift: usize| {
            low_half(own >> own_shift & own_mask | scales[2] >> shared_shift & shared_mask)
        };
        Self {
            step_over_unit: scale * over_unit(scales[0], first),
            least: min * over_unit(scales[1], first + 4) * -UNIT,
        }
    }

    fn of_fields(scale: f16, min: f16, scales: [u8; 12], sub_block: usize) -> Self {
        Self::new(
            scale.to_f32(),
            min.to_f32(),
            bytemuck::cast(scales),
            sub_block,
        )
    }

    /// From the first four words of a block.
    fn of_words(words: &Words, sub_block: usize) -> Self {
        let scales = [words[1], words[2], words[3]];
        Self::new(
            low_half(words[0]),
            low_half(words[0] >> 16),
            scales,
            sub_block,
        )
    }

    fn weight(self, quant: u8) -> f32 {
        self.step_over_unit * UNIT * f32::from(quant) + self.least
    }
}

/// The low four bits of a quant of `Q4_K` or `Q5_K`.
#[device]
fn low_bits(quants: &[u8; 128], index: usize) -> u8 {
    quants[index / 64 * 32 + index % 32] >> (index / 32 % 2 * 4) & 15
}

#[device]
impl<T: Float> Decode<T> for Q4_K {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        let line = Line::of_fields(self.scale, self.min, self.scales, index / PART);
        T::from_f32(line.weight(low_bits(&self.quants, index)))
    }
}

#[device]
impl<T: Float> Decode<T> for Q5_K {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        let line = Line::of_fields(self.scale, self.min, self.scales, index / PART);
        let high = self.high_bits[index % 32] >> (index / 32) & 1;
        let quant = low_bits(&self.quants, index) | high << 4;
        T::from_f32(line.weight(quant))
    }
}

#[device]
impl<T: Float> Decode<T> for Q6_K {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        let half = index / 128;
        let low = self.quants[half * 64 + index % 64] >> (index / 64 % 2 * 4) & 15;
        let high = self.high_bits[half * 32 + index % 32] >> (index / 32 % 4 * 2) & 3;
        let step = self.scale.to_f32() * f32::from(self.scales[index / 16]);
        T::from_f32(step * (f32::from(low | high << 4) - 32.0))
    }
}

#[device]
impl Quantised for Q4_K {
    const PART: Option<usize> = Some(PART);

    fn spans(part: usize) -> [Span; 4] {
        let quants = Span::new(16 + part / 2 * 32, 32);
        [Span::new(0, 16), quants, Span::NONE, Span::NONE]
    }

    fn unpack(words: &Words, part: usize, first: usize) -> [f32; 8] {
        let line = Line::of_words(words, part);
        // A high half is not shifted down. Its step makes up for that.
        let is_high = part % 2 == 1;
        let mask = select_unpredictable(is_high, 0xf0, 0x0f);
        let step =
            line.step_over_unit * select_unpredictable(is_high, UNIT * UNIT / 16.0, UNIT * UNIT);
        std::array::from_fn(|i| {
            byte_over_unit(words[4 + (first + i) / 4], i % 4, mask).mul_add(step, line.least)
        })
    }
}

#[device]
impl Quantised for Q5_K {
    const PART: Option<usize> = Some(PART);

    fn spans(part: usize) -> [Span; 4] {
        let quants = Span::new(48 + part / 2 * 32, 32);
        [Span::new(0, 48), quants, Span::NONE, Span::NONE]
    }

    fn unpack(words: &Words, part: usize, first: usize) -> [f32; 8] {
        let line = Line::of_words(words, part);
        std::array::from_fn(|i| {
            let four = (first + i) / 4;
            let low = words[12 + four] >> (part % 2 * 4);
            let high = words[4 + four] >> part << 4;
            let quants = low & 0x0f0f_0f0f | high & 0xf0f0_f0f0;
            byte_over_unit(quants, i % 4, 31)
                .mul_add(line.step_over_unit * (UNIT * UNIT), line.least)
        })
    }
}

#[device]
impl Quantised for Q6_K {
    const PART: Option<usize> = Some(PART);

    fn spans(part: usize) -> [Span; 4] {
        let half = part / 4;
        [
            Span::new(half * 64 + part % 2 * 32, 32),
            Span::new(128 + half * 32, 32),
            Span::new(192 + part * 2, 2),
            Span::new(208, 2),
        ]
    }

    fn unpack(words: &Words, part: usize, first: usize) -> [f32; 8] {
        let own_scale = (words[16] >> (first / 16 * 8)) as i8;
        let step = low_half(words[17]) * f32::from(own_scale);
        std::array::from_fn(|i| {
            let four = (first + i) / 4;
            let low = words[four] >> (part / 2 % 2 * 4);
            let high = words[8 + four] >> (part % 4 * 2) << 4;
            let quants = low & 0x0f0f_0f0f | high & 0xf0f0_f0f0;
            byte_over_unit(quants, i % 4, 63).mul_add(step * UNIT, -32.0 * step)
        })
    }
}
