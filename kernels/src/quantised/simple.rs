//! ggml's formats of 32 weights with one scale.

use spirl::{Decode, Zeroable, prelude::*};

use super::{Quantised, Span, UNIT, Words, byte_over_unit, low_half};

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

/// 32 weights in ggml's `Q4_0` format. Weight `i` is the low half of `quants[i]`, less 8, times
/// `scale`. Weight `16 + i` comes from the high half.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q4_0 {
    pub scale: f16,
    pub quants: [u8; 16],
}

/// 32 weights in ggml's `Q5_0` format. A quant has its low four bits as in [`Q4_0`], and bit `i` of
/// `high_bits` above those. Weight `i` is that quant, less 16, times `scale`.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Q5_0 {
    pub scale: f16,
    pub high_bits: [u8; 4],
    pub quants: [u8; 16],
}

/// The weight of the greatest magnitude, or a NaN if there is one.
#[inline]
fn extreme(weights: &[f32; BLOCK]) -> f32 {
    weights.iter().fold(0.0, |best: f32, &weight| {
        if weight.abs() > best.abs() || weight.is_nan() {
            weight
        } else {
            best
        }
    })
}

/// The step between the quants of a block.
struct Step {
    stored: f16,
    /// What turns a weight into a number of steps.
    inverse: f32,
}

impl Step {
    /// The step that makes `extreme` the quant `last`.
    #[inline]
    fn new(extreme: f32, last: f32) -> Self {
        let step = extreme / last;
        let nearest = f16::from_f32(step);
        if !nearest.is_finite() {
            return Self {
                stored: f16::NAN,
                inverse: 0.0,
            };
        }
        if step == 0.0 {
            return Self {
                stored: nearest,
                inverse: 0.0,
            };
        }
        // ggml counts steps before it rounds them. That holds while the rounding moves no weight by
        // half a step.
        if ((nearest.to_f32() - step) * last).abs() <= 0.5 * step.abs().min(nearest.to_f32().abs())
        {
            return Self {
                stored: nearest,
                inverse: 1.0 / step,
            };
        }
        // Subnormal steps are far apart. One that is rounded away from zero still reaches the
        // extreme.
        let is_short = nearest.to_f32().abs() < step.abs();
        let stored = f16::from_bits(nearest.to_bits() + u16::from(is_short));
        Self {
            stored,
            inverse: 1.0 / stored.to_f32(),
        }
    }
}

impl Q8_0 {
    /// Rounds weights on the host, so that the largest in magnitude becomes ±127. None moves by
    /// more than the scale.
    ///
    /// If one is not finite, or is above about 8.3 million, no scale can hold the block, and all
    /// its weights are NaN.
    #[inline]
    pub fn quantise(weights: &[f32; 32]) -> Self {
        let step = Step::new(extreme(weights).abs(), 127.0);
        Self {
            scale: step.stored,
            quants: weights.map(|weight| (weight * step.inverse).round() as i8),
        }
    }

    /// The weights that it stands for.
    pub fn dequantise(&self) -> [f32; 32] {
        std::array::from_fn(|i| Decode::element(self, i))
    }
}

impl Q4_0 {
    /// Rounds weights on the host, so that the largest in magnitude becomes -8. The quants end at
    /// 7, so a weight of the other sign may move by a whole step.
    ///
    /// If one is not finite, or is above about 524,000, no scale can hold the block, and all its
    /// weights are NaN.
    #[inline]
    pub fn quantise(weights: &[f32; 32]) -> Self {
        let step = Step::new(extreme(weights), -8.0);
        let quant = |i: usize| ((weights[i] * step.inverse + 8.5) as u8).min(15);
        Self {
            scale: step.stored,
            quants: std::array::from_fn(|i| quant(i) | quant(16 + i) << 4),
        }
    }

    /// The weights that it stands for.
    pub fn dequantise(&self) -> [f32; 32] {
        std::array::from_fn(|i| Decode::element(self, i))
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
        T::from_f32(
            self.scale.to_f32()
                * (f32::from(self.quants[index % 16] >> (index / 16 * 4) & 15) - 8.0),
        )
    }
}

#[device]
impl<T: Float> Decode<T> for Q5_0 {
    const LEN: usize = BLOCK;

    fn element(&self, index: usize) -> T {
        let low = self.quants[index % 16] >> (index / 16 * 4) & 15;
        let high = self.high_bits[index / 8] >> (index % 8) & 1;
        T::from_f32(self.scale.to_f32() * (f32::from(low | high << 4) - 16.0))
    }
}

/// The weight of a quant that is stored as its value plus `middle`.
#[device]
fn scaled(stored_over_unit: f32, middle: f32, scale: f32) -> f32 {
    stored_over_unit.mul_add(UNIT * scale, -middle * scale)
}

/// The value of the quant of `bits` bits that starts at bit `first` of a block, in two instructions.
///
/// The quant stays where it is, in the fraction of a float whose exponent makes its lowest bit worth
/// 1. Subtracting the rest of that float is exact. Only the highest quants of a word need a shift,
/// and they share it.
///
/// The exponent comes from `one`, and so lives in a register. NVIDIA's driver masks and merges in
/// one instruction only if they have no more than one constant between them.
#[device]
fn quant_at_bit(words: &Words, first: usize, bits: usize, is_signed: bool, one: f32) -> f32 {
    const FRACTION: usize = 23;
    let word = words[first / 32];
    let shift = if first % 32 + bits <= FRACTION { 0 } else { 16 };
    let first = first % 32 - shift;
    let mask = ((1 << bits) - 1) << first;
    let sign = u32::from(is_signed) << (first + bits - 1);
    let rest = one.to_bits() + (((FRACTION - first) << FRACTION) as u32 | sign);
    let zero = (1 << (FRACTION - first)) + (1 << (bits - 1));
    f32::from_bits(word >> shift & mask ^ rest) - zero as f32
}

/// The bytes of a block that come before its quants.
const SCALE_BYTES: usize = 2;

#[device]
impl Quantised for Q8_0 {
    fn unpack(words: &Words, _part: usize, first: usize) -> [f32; 8] {
        std::array::from_fn(|i| {
            let byte = SCALE_BYTES + first + i;
            let stored = byte_over_unit(words[byte / 4] ^ 0x8080_8080, byte % 4, 0xff);
            scaled(stored, 128.0, low_half(words[0]))
        })
    }

    fn factored(words: &Words, _part: usize, first: usize, one: f32) -> (Option<f32>, [f32; 8]) {
        let quant = |i: usize| quant_at_bit(words, 8 * (SCALE_BYTES + first + i), 8, true, one);
        (Some(low_half(words[0])), std::array::from_fn(quant))
    }
}

#[device]
impl Quantised for Q4_0 {
    fn unpack(words: &Words, _part: usize, first: usize) -> [f32; 8] {
        std::array::from_fn(|i| {
            let byte = SCALE_BYTES + first % 16 + i;
            let stored = byte_over_unit(words[byte / 4] >> (first / 16 * 4), byte % 4, 15);
            scaled(stored, 8.0, low_half(words[0]))
        })
    }

    fn factored(words: &Words, _part: usize, first: usize, one: f32) -> (Option<f32>, [f32; 8]) {
        let start = 8 * (SCALE_BYTES + first % 16) + first / 16 * 4;
        let quant = |i: usize| quant_at_bit(words, start + 8 * i, 4, false, one);
        (Some(low_half(words[0])), std::array::from_fn(quant))
    }
}

#[device]
impl Quantised for Q5_0 {
    fn spans(_part: usize) -> [Span; 4] {
        let scale = Span::new(0, SCALE_BYTES);
        [scale, Span::new(SCALE_BYTES, 20), Span::NONE, Span::NONE]
    }

    fn unpack(words: &Words, _part: usize, first: usize) -> [f32; 8] {
        // Multiplying by this moves bit `i` of four to bit 4 of byte `i`, among other places.
        const SPREAD: u32 = 0x0204_0810;
        std::array::from_fn(|i| {
            let four = (first + i) / 4;
            let low = words[2 + four % 4] >> (four / 4 * 4) & 0x0f0f_0f0f;
            let high = ((words[1] >> (4 * four) & 15) * SPREAD) & 0x1010_1010;
            let stored = byte_over_unit(low | high, i % 4, 0xff);
            scaled(stored, 16.0, low_half(words[0]))
        })
    }
}
