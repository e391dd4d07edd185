//! How the weights of a factor are stored, and so in what steps they can be read.

use spirl::{Decode, prelude::*};

use super::{
    RUN,
    operand::{Form, Strided},
};
use crate::quantised::{MOST_WORDS, Quantised};

/// What the alignment of a factor's rows lets an invocation read at once.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub enum Grain {
    /// Single numbers. Neighbouring invocations take neighbouring ones.
    Element,
    /// A run of numbers, or a piece of a quantised block.
    Piece,
    /// A piece of a block that is not a whole number of words, out of a group that is.
    Words,
}

/// The facts of a type of weights.
#[derive(DeviceType, Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub is_quantised: bool,
    /// The weights in one stored element, and its bytes.
    pub len: usize,
    pub size: usize,
    /// The weights that an invocation takes at once.
    piece: usize,
    /// The fewest weights that are whole elements and can be read alone, and the fewest that are
    /// also whole words, where that matters. Rows start and end at multiples of the first.
    pub least: usize,
    pub in_words: usize,
}

pub const fn common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

pub const fn common_multiple(a: usize, b: usize) -> usize {
    a / common_divisor(a, b) * b
}

impl Format {
    pub const fn of_numbers<W>() -> Self {
        Self {
            is_quantised: false,
            len: 1,
            size: size_of::<W>(),
            piece: RUN,
            least: 1,
            in_words: 1,
        }
    }

    pub const fn of_blocks<B: Quantised>() -> Self {
        let len = <B as Decode<f32>>::LEN;
        let size = size_of::<B>();
        assert!(len > 0 && size > 0, "a quantised block must not be empty");
        let (piece, members) = match B::PART {
            Some(part) => {
                assert!(
                    matches!(part, 8 | 16 | 32) && len.is_multiple_of(part),
                    "`Quantised::PART` must be 8, 16 or 32, and must divide `Decode::LEN`"
                );
                (part, 4 / common_divisor(size, 4))
            }
            None => (RUN, 1),
        };
        let least = common_multiple(len, piece);
        Self {
            is_quantised: true,
            len,
            size,
            piece,
            least,
            in_words: members * least,
        }
    }

    pub fn grain(self, form: Form, factor: Strided) -> Grain {
        if !self.is_quantised && !factor.is_aligned(form, self.piece(Grain::Piece)) {
            Grain::Element
        } else if self.in_words > self.least && factor.is_aligned(form, self.in_words) {
            Grain::Words
        } else {
            Grain::Piece
        }
    }
}

#[device]
impl Format {
    /// The weights in a piece. One of plain bytes has two runs, which make the widest load.
    pub fn piece(self, grain: Grain) -> usize {
        if !self.is_quantised && self.size == 1 && grain == Grain::Piece {
            2 * RUN
        } else {
            self.piece
        }
    }

    /// The weights in a *group* of stored elements. Rows are whole groups, and a quantised piece is
    /// read out of one.
    pub fn group(self, grain: Grain) -> usize {
        if grain == Grain::Words {
            self.in_words
        } else {
            self.least
        }
    }

    /// The stored elements before the group that holds a weight. The compiler sees that groups are
    /// aligned.
    pub fn stored(self, grain: Grain, weight: usize) -> usize {
        let group = self.group(grain);
        weight / group * (group / self.len)
    }
}

/// The most words that cover a piece. Each of its spans may straddle one more than it fills.
pub const PIECE_WORDS: usize = MOST_WORDS + 4;
