//! Weights in ggml's block formats, and how the products read them.

use spirl::{Decode, Zeroable, prelude::*};

use crate::gemm::{
    GemmInput, GemmWeights, RUN,
    fetch::{BLOCK_WORDS, Grain, Piece},
    operand::Stored,
    sealed::{Input, Weights},
    vector::{LINES, ROWS, Sums, Work, accumulate},
};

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

/// What the two formats have in common.
#[device]
trait Block: Pod + DeviceType {
    /// The bits in a quant, and so the 32-bit words that a block's fill.
    const BITS: usize;

    /// Flipping these bits makes each quant of a word its value plus half of the range.
    const SIGNS: u32;
}

#[device]
impl Block for Q8_0 {
    const BITS: usize = 8;
    const SIGNS: u32 = 0x8080_8080;
}

#[device]
impl Block for Q4_0 {
    const BITS: usize = 4;
    const SIGNS: u32 = 0;
}

/// The reciprocal of the least `f16`.
const UNIT: f32 = 16_777_216.0;

/// The quant at the bottom of byte `i` of `word`, plus half of the range, over [`UNIT`].
///
/// Converting an integer is slow. Masked, the quant is a subnormal `f16`, which widens quickly. One
/// mask serves both halves of the word.
#[device]
fn quant_in_byte<B: Block>(word: u32, i: usize) -> f32 {
    let halves = (word ^ B::SIGNS) >> (i % 2 * 8) & (((1 << B::BITS) - 1) * 0x1_0001);
    f16::from_bits((halves >> (i / 2 * 16)) as u16).to_f32()
}

/// What [`quant_in_byte`] adds to a quant.
#[device]
fn half_range<B: Block>() -> f32 {
    (1 << (B::BITS - 1)) as f32
}

/// The value of the quant that starts at bit `first` of `word`, in two instructions.
///
/// The quant stays where it is, in the fraction of a float whose exponent makes bit `first` worth
/// 1. Subtracting the rest of that float is exact. Only the highest quants need a shift, and they
/// share it.
///
/// The exponent comes from `one`, and so lives in a register. NVIDIA's driver masks and merges in
/// one instruction only if they have no more than one constant between them.
#[device]
fn quant_at_bit<B: Block>(word: u32, first: usize, one: f32) -> f32 {
    const FRACTION: usize = 23;
    let shift = if first + B::BITS <= FRACTION { 0 } else { 16 };
    let first = first - shift;
    let mask = ((1 << B::BITS) - 1) << first;
    let rest = one.to_bits() + (((FRACTION - first) << FRACTION) as u32 | B::SIGNS & mask);
    let zero = (1 << (FRACTION - first)) + (1 << (B::BITS - 1));
    f32::from_bits(word >> shift & mask ^ rest) - zero as f32
}

/// The words that cover block `index` of a group of one or two.
///
/// A block is aligned to 2 bytes, and a pair of them to 4. So one of a pair is cut out of the
/// pair's whole words.
#[device]
fn covering_words<B: Block>(group: &[B], index: usize) -> [u32; BLOCK_WORDS] {
    let halves = cast_slice::<B, u16>(group);
    let whole = cast_slice::<u16, u32>(&halves[..halves.len() & !1]);
    let mut words = [0; BLOCK_WORDS];
    #[unroll]
    for i in 0..B::BITS {
        words[i] = whole[index * B::BITS + i];
    }
    words[B::BITS] = if group.len() == 2 {
        whole[(index + 1) * B::BITS]
    } else {
        halves[2 * B::BITS].into()
    };
    words
}

/// The scale and the quants in the words that cover block `index`. The first block's quants start
/// in the middle of a word. They are not shifted into place: their first two bytes come last.
#[device]
fn read_block<B: Block>(covering: [u32; BLOCK_WORDS], index: usize) -> (f32, [u32; 8]) {
    let head = covering[0];
    let mut words: [u32; 8] = std::array::from_fn(|i| covering[i + 1]);
    let from_head = if index == 0 { 0xffff_0000 } else { 0 };
    words[B::BITS - 1] = head & from_head | covering[B::BITS] & !from_head;
    (
        f16::from_bits((head >> (16 * index)) as u16).to_f32(),
        words,
    )
}

/// Puts a block of the vector in the order in which [`read_block`] leaves the quants.
#[device]
fn in_read_order<B: Block>(x: [f32; BLOCK], index: usize) -> [f32; BLOCK] {
    let bytes = 4 * B::BITS;
    std::array::from_fn(|i| {
        let straight = x[i];
        let turned = x[i / bytes * bytes + (i + 2) % bytes];
        if index == 0 { turned } else { straight }
    })
}

/// Undoes the turn that [`read_block`] leaves in the quants of a group's first block.
#[device]
fn straightened<B: Block>(words: [u32; 8], index: usize) -> [u32; 8] {
    std::array::from_fn(|i| {
        let word = words[i % B::BITS];
        let turned = words[(i + B::BITS - 1) % B::BITS] >> 16 | word << 16;
        if index == 0 { turned } else { word }
    })
}

/// The value of quant `i` of a block, whose quants are in `words`.
#[device]
fn quant<B: Block>(words: [u32; 8], i: usize, one: f32) -> f32 {
    quant_at_bit::<B>(words[i / 4 % B::BITS], i % 4 * 8 + i / 4 / B::BITS * 4, one)
}

/// [`Weights::dots`], a block at a time. `small` holds plain numbers.
///
/// Each quant gets its true value before it meets a vector. With an offset left in and taken off
/// the sum, a large element of the vector would drown the others even where its own weight is zero.
#[device]
fn dots_by_blocks<T: GemmInput<Sum = f32>, V: GemmWeights<T>, B: Block, const GROUP: usize>(
    small: Stored<'_, V>,
    large: Stored<'_, B>,
    work: Work,
) -> Sums<f32> {
    let count = large.view.len / (GROUP * BLOCK);
    let mut sums = [[0.0; LINES]; ROWS];
    // Empty lines may start outside their buffers.
    if count == 0 {
        return sums;
    }
    // All are cut to one length, so that the loop needs no bounds check.
    let vectors: [_; ROWS] = std::array::from_fn(|row| {
        let vector = &small.data[work.vector(small.view, row % work.rows)..][..large.view.len];
        &cast_slice::<V, [[V; BLOCK]; GROUP]>(vector)[..count]
    });
    let step = large.view.stride / (GROUP * BLOCK);
    let mut rest = &large.data.as_chunks::<GROUP>().0
        [large.view.start / (GROUP * BLOCK) + work.first * step..];
    let lines: [_; LINES] = std::array::from_fn(|i| {
        let is_inside = work.form.fills_workgroups || work.first + i < large.view.lines;
        rest = &rest[if i > 0 && is_inside { step } else { 0 }..];
        &rest[..count]
    });

    let index = local_id().x % GROUP;
    for group in (local_id().x / GROUP..count).step_by(workgroup_size().x / GROUP) {
        let run =
            |row: usize, first: usize| V::run(&vectors[row][group][index], first, RUN).to_array();
        let read = |line: usize| read_block::<B>(covering_words(&lines[line][group], index), index);
        if work.rows == 1 {
            // The vector's block stays in registers, and each scale is applied just once.
            let runs: [_; BLOCK / RUN] = std::array::from_fn(|i| run(0, i * RUN));
            let x = in_read_order::<B>(
                std::array::from_fn(|i| Input::widen(runs[i / RUN][i % RUN])),
                index,
            );
            #[unroll]
            for first in (0..LINES).step_by(work.lines_at_once) {
                // The test always holds. But a driver moves no load out of a branch, and would
                // otherwise start those of all the lines together. Equal tests would be merged.
                if first == 0 || work.one > -(first as f32) {
                    #[unroll]
                    for line in first..first + work.lines_at_once {
                        let (scale, words) = read(line);
                        let mut total = 0.0;
                        #[unroll]
                        for i in 0..BLOCK {
                            total = quant::<B>(words, i, work.one).mul_add(x[i], total);
                        }
                        sums[0][line] = scale.mul_add(total, sums[0][line]);
                    }
                }
            }
        } else {
            // The lines' blocks stay in registers, and the vectors pass them a run at a time.
            let blocks: [_; LINES] = std::array::from_fn(|line| {
                let (scale, words) = read(line);
                (scale, straightened::<B>(words, index))
            });
            #[unroll]
            for first in (0..BLOCK).step_by(RUN) {
                let xs: [_; ROWS] =
                    std::array::from_fn(|row| run(row % work.rows, first).map(Input::widen));
                #[unroll]
                for line in 0..LINES {
                    let (scale, words) = blocks[line];
                    let weights =
                        std::array::from_fn(|i| quant::<B>(words, first + i, work.one) * scale);
                    sums = accumulate(sums, work.rows, line, weights, xs);
                }
            }
        }
    }
    sums
}

macro_rules! weights {
    ($($block:ident)*) => {$(
        impl<T: GemmInput<Sum = f32> + Float> GemmWeights<T> for $block {}

        #[device]
        impl<T: GemmInput<Sum = f32> + Float> Weights<T> for $block {
            const BLOCK: usize = BLOCK;
            const DOT: usize = BLOCK;
            type Exact = f32;

            fn run(blocks: &[Self], at: usize, _available: usize) -> Vector<f32, RUN> {
                let block = &blocks[at / BLOCK];
                let scale = block.scale.to_f32();
                let first = at % BLOCK / RUN * 2;
                let word = |i: usize| cast_slice::<_, u32>(&block.quants)[first % Self::BITS + i];
                let words = [0, 1].map(|i| word(i) >> (first / Self::BITS * 4));
                Vector::from_array(std::array::from_fn(|i| {
                    quant_in_byte::<Self>(words[i / 4], i % 4).mul_add(UNIT, -half_range::<Self>()) * scale
                }))
            }

            fn piece(group: &[Self], member: usize) -> Piece<f32> {
                Piece { words: covering_words(group, member), ..Piece::zero() }
            }

            fn decoded(piece: Piece<f32>, member: usize, first: usize) -> Vector<T, RUN> {
                let (scale, words) = read_block::<Self>(piece.words, member);
                let words = straightened::<Self>(words, member);
                // Both forms are exact. In the quicker, an infinite scale gives NaNs, but a product in
                // `f16` takes such sums again.
                let is_mended = Float::to_f32(T::MAX) <= f16::MAX.to_f32();
                let half_range = half_range::<Self>();
                Vector::from_array(std::array::from_fn(|i| {
                    let word = words[(first + i) / 4 % Self::BITS] >> (first / 4 / Self::BITS * 4);
                    let quant = quant_in_byte::<Self>(word, i % 4);
                    T::from_f32(if is_mended {
                        quant.mul_add(UNIT * scale, -half_range * scale)
                    } else {
                        quant.mul_add(UNIT, -half_range) * scale
                    })
                }))
            }

            fn element(blocks: &[Self], at: usize) -> T {
                Decode::<T>::element(&blocks[at / BLOCK], at % BLOCK)
            }

            fn dots<V: GemmWeights<T>>(small: Stored<'_, V>, large: Stored<'_, Self>, work: Work) -> Sums<f32> {
                if work.form.grain == Grain::Pair {
                    dots_by_blocks::<T, V, Self, 2>(small, large, work)
                } else {
                    dots_by_blocks::<T, V, Self, 1>(small, large, work)
                }
            }
        }
    )*};
}

weights!(Q8_0 Q4_0);
