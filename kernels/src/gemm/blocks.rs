//! How the products read any [`Quantised`] format.
//!
//! A piece of a block is one of its parts if it has those, and otherwise a run. The spans of a part
//! are loaded first, and unpacked later, so that the loads can be in flight meanwhile.
//!
//! A block whose size is not a multiple of four may start inside a word. If rows are whole groups
//! of such blocks, the aligned words that cover each span are loaded, and are shifted into place.

use spirl::prelude::*;

use super::{
    GemmInput, GemmWeights, RUN,
    fetch::Piece,
    format::{Format, Grain, PIECE_WORDS},
    operand::Stored,
    sealed::Weights,
    vector::{Sums, Work},
    vector_blocks::dots_by_pieces,
};
use crate::quantised::{MOST_WORDS, Quantised, Span, Words};

/// The words that are loaded for a span.
#[device]
fn loaded_words<B>(span: Span, grain: Grain) -> usize {
    // A span starts at an even byte of its block.
    let most_skew = 2 + size_of::<B>() % 2;
    if grain == Grain::Words && span.len > 0 {
        (span.len + most_skew).div_ceil(4)
    } else {
        span.len.div_ceil(4)
    }
}

/// The words of some bytes, the last of which may be short. The compiler makes each load as wide as
/// its alignment allows.
#[device]
fn words_of(bytes: &[u8]) -> [u32; PIECE_WORDS] {
    let mut words = [0; PIECE_WORDS];
    let (whole, rest) = bytes.split_at(bytes.len() / 4 * 4);
    let whole = cast_slice::<u8, u32>(whole);
    let in_fours = whole.len() / 4 * 4;
    #[unroll]
    for first in (0..in_fours).step_by(4) {
        let four = Vector::<u32, 4>::load(&whole[first..]);
        words[first..][..4].copy_from_slice(&four.to_array());
    }
    #[unroll]
    for i in in_fours..whole.len() {
        words[i] = whole[i];
    }
    if rest.len() == 2 {
        words[whole.len()] = cast_slice::<u8, u16>(rest)[0].into();
    } else if !rest.is_empty() {
        let last = rest.len() - 1;
        words[whole.len()] = u32::from_le_bytes(std::array::from_fn(|i| rest[i.min(last)]));
    }
    words
}

/// `count` words from `first` on. The last may hold none of its span, and then may lie past the end.
#[device]
fn covering(all: &[u32], first: usize, count: usize) -> [u32; PIECE_WORDS] {
    let mut words = [0; PIECE_WORDS];
    if count > 0 {
        let last = count - 1;
        #[unroll]
        for i in 0..last {
            words[i] = all[first..][..last][i];
        }
        words[last] = all[(first + last).min(all.len() - 1)];
    }
    words
}

/// The spans of a part, at their places in a group.
#[device]
fn spans_at<B: Quantised>(at: usize) -> [Span; 4] {
    B::spans(part_at::<B>(at)).map(|span| Span {
        start: at / B::LEN * size_of::<B>() + span.start,
        len: span.len,
    })
}

/// The part of its block that a weight of a group is in.
#[device]
fn part_at<B: Quantised>(at: usize) -> usize {
    at % B::LEN / B::PART.unwrap_or(RUN)
}

/// The run from a weight of a group on.
#[device]
fn run_in<B: Quantised>(group: &[B], at: usize) -> [f32; RUN] {
    std::array::from_fn(|i| {
        // Where a run lies in one block, the compiler should see that.
        if B::LEN.is_multiple_of(RUN) {
            group[at / B::LEN].element(at % B::LEN / RUN * RUN + i)
        } else {
            group[(at + i) / B::LEN].element((at + i) % B::LEN)
        }
    })
}

/// Starts to read the piece from a weight of a group on.
#[device]
pub fn fetch<B: Quantised>(group: &[B], grain: Grain, at: usize) -> Piece<f32> {
    let mut piece = Piece {
        at,
        ..Piece::zero()
    };
    if const { B::PART.is_none() } {
        piece.run = Vector::from_array(run_in(group, at));
        return piece;
    }
    let bytes = cast_slice::<B, u8>(group);
    let mut next = 0;
    #[unroll]
    for span in spans_at::<B>(at) {
        let count = loaded_words::<B>(span, grain);
        let words = if grain == Grain::Words {
            covering(cast_slice(bytes), span.start / 4, count)
        } else {
            words_of(&bytes[span.start..][..span.len])
        };
        #[unroll]
        for i in 0..count {
            piece.words[next + i] = words[i];
        }
        next += count;
    }
    piece
}

/// The words of a piece as its format takes them.
#[device]
fn straightened<B: Quantised>(piece: &Piece<f32>, grain: Grain) -> Words {
    if grain != Grain::Words {
        return std::array::from_fn(|i| piece.words[i]);
    }
    let mut words = [0; MOST_WORDS];
    let mut from = 0;
    let mut to = 0;
    #[unroll]
    for span in spans_at::<B>(piece.at) {
        let count = loaded_words::<B>(span, grain);
        let skew = (span.start % 4 * 8) as u32;
        #[unroll]
        for i in 0..span.len.div_ceil(4) {
            let low = piece.words[from + i];
            let high = if i + 1 < count {
                piece.words[from + i + 1]
            } else {
                0
            };
            words[to + i] = ((u64::from(high) << 32 | u64::from(low)) >> skew) as u32;
        }
        from += count;
        to += span.len.div_ceil(4);
    }
    words
}

/// The run of a piece from weight `first` on.
#[device]
fn unpacked<B: Quantised>(piece: &Piece<f32>, grain: Grain, first: usize) -> [f32; RUN] {
    if const { B::PART.is_none() } {
        return piece.run.to_array();
    }
    let words = straightened::<B>(piece, grain);
    B::unpack(&words, part_at::<B>(piece.at), first)
}

/// [`unpacked`], less any factor that the piece's weights share.
#[device]
pub fn factored<B: Quantised>(
    piece: &Piece<f32>,
    work: Work,
    first: usize,
) -> (Option<f32>, [f32; RUN]) {
    if const { B::PART.is_none() } {
        return (None, piece.run.to_array());
    }
    let words = straightened::<B>(piece, work.form.grain);
    B::factored(&words, part_at::<B>(piece.at), first, work.one)
}

impl<T: GemmInput<Sum = f32> + Float, B: Quantised> GemmWeights<T> for B {}

#[device]
impl<T: GemmInput<Sum = f32> + Float, B: Quantised> Weights<T> for B {
    const FORMAT: Format = Format::of_blocks::<B>();
    type Exact = f32;

    fn piece_words(grain: Grain) -> usize {
        if B::PART.is_none() {
            return RUN;
        }
        let spans = B::spans(0);
        spans
            .iter()
            .map(|&span| loaded_words::<B>(span, grain))
            .sum()
    }

    fn run(blocks: &[B], at: usize, _available: usize) -> Vector<f32, RUN> {
        let format = const { Format::of_blocks::<B>() };
        let group = &blocks[format.stored(Grain::Piece, at)..][..format.least / format.len];
        Vector::from_array(run_in(group, at % format.least))
    }

    fn exact(blocks: &[B], at: usize) -> f32 {
        blocks[at / B::LEN].element(at % B::LEN)
    }

    fn element(blocks: &[B], at: usize) -> T {
        T::from_f32(<B as Weights<T>>::exact(blocks, at))
    }

    fn piece(group: &[B], grain: Grain, at: usize) -> Piece<f32> {
        fetch(group, grain, at)
    }

    fn decoded(piece: &Piece<f32>, grain: Grain, first: usize) -> Vector<T, RUN> {
        Vector::from_array(unpacked::<B>(piece, grain, first).map(T::from_f32))
    }

    fn dots<V: GemmWeights<T>>(
        small: Stored<'_, V>,
        large: Stored<'_, B>,
        work: Work,
    ) -> Sums<f32> {
        dots_by_pieces::<T, V, B>(small, large, work)
    }
}
