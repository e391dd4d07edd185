//! The grid, the arguments and the buffers that every program runs on.
//!
//! A kernel takes the input buffer, the output buffer, an `I32` and an `I64`. Each invocation has
//! its own part of both buffers. After the last part of the output come the cells of the tallies.

use std::ops::Range;

use spirl_codegen::ir::{Param, Type};

use crate::program::members::TALLIES;

/// The invocations in a workgroup.
pub(crate) const WORKGROUP: u32 = 64;
pub(crate) const GROUPS: [u32; 3] = [2, 1, 1];
pub(crate) const INVOCATIONS: usize = (WORKGROUP * GROUPS[0]) as usize;

/// The 64-bit words of input that an invocation has.
pub(crate) const INPUT_WORDS: u64 = 8;

/// Indices into [`PARAMS`].
pub(crate) mod param {
    pub const INPUT: u32 = 0;
    pub const OUTPUT: u32 = 2;
    pub const WORD: u32 = 4;
    pub const LONG: u32 = 5;
}

pub(crate) const PARAMS: [(&str, Param); 6] = [
    (
        "input",
        Param::Buffer {
            writable: false,
            element_bytes: 8,
        },
    ),
    ("input", Param::Scalar(Type::I64)),
    (
        "output",
        Param::Buffer {
            writable: true,
            element_bytes: 8,
        },
    ),
    ("output", Param::Scalar(Type::I64)),
    ("word", Param::Scalar(Type::I32)),
    ("long", Param::Scalar(Type::I64)),
];

/// Byte offsets in an invocation's part of the output.
pub(crate) mod part {
    /// What `Load` and `Store` reach comes first.
    pub const MEMORY_BYTES: u64 = 64;
    /// What `Observe` has gathered of 64-bit values, and of the others.
    pub const LONG_DIGEST: u64 = 64;
    pub const WORD_DIGEST: u64 = 72;
    /// Only the oracle writes here: one more than the number of the check that failed first.
    pub const FAILED_CHECK: u64 = 76;
    /// The `f32`s that need only be close.
    pub const QUOTIENT: u64 = 80;
    pub const ROOT: u64 = 84;
    /// The cells of `Atomic`.
    pub const LONG_CELL: u64 = 88;
    pub const WORD_CELL: u64 = 96;
    pub const BYTES: u64 = 112;
}

/// Each kind of tally has an `I64` cell, and then an `I32` one.
pub(crate) const TALLY_BYTES: u64 = 16;
pub(crate) const TALLIES_START: u64 = part::BYTES * INVOCATIONS as u64;
const OUTPUT_BYTES: u64 = TALLIES_START + TALLY_BYTES * TALLIES.len() as u64;

/// The arguments of one launch.
pub(crate) struct Data {
    pub input: Vec<u64>,
    /// What the output holds before the launch.
    pub output: Vec<u64>,
    pub word: u32,
    pub long: u64,
}

impl Data {
    pub fn new(seed: u64) -> Self {
        let mut numbers = Numbers(seed);
        let input_words = INVOCATIONS * INPUT_WORDS as usize;
        let input = (0..input_words).map(|_| numbers.awkward()).collect();
        let mut output: Vec<u64> = (0..OUTPUT_BYTES / 8).map(|_| numbers.awkward()).collect();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut output);
        for invocation in 0..INVOCATIONS {
            for offset in [part::FAILED_CHECK, part::QUOTIENT, part::ROOT] {
                bytes[word_in_part(invocation, offset)].fill(0);
            }
        }
        Self {
            input,
            output,
            word: numbers.awkward() as u32,
            // A launch specialises on a small `I64`, as most lengths are.
            long: if seed.is_multiple_of(4) {
                numbers.awkward()
            } else {
                numbers.next() % 100
            },
        }
    }

    /// One word for each of [`PARAMS`], as if both buffers were at address zero.
    pub fn words(&self) -> [u64; 6] {
        [
            0,
            self.input.len() as u64,
            0,
            self.output.len() as u64,
            self.word.into(),
            self.long,
        ]
    }
}

/// The four bytes of the output at an offset in an invocation's part.
pub(crate) fn word_in_part(invocation: usize, offset: u64) -> Range<usize> {
    let start = invocation * part::BYTES as usize + offset as usize;
    start..start + 4
}

/// SplitMix64. A stored program's data must never change, which no crate's generator promises.
struct Numbers(u64);

impl Numbers {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number that is often small, or next to the limit of some type.
    fn awkward(&mut self) -> u64 {
        const LIMITS: [u32; 8] = [0, 7, 8, 15, 16, 31, 32, 63];
        let random = self.next();
        let nudge = (random >> 8) % 5;
        let near_a_limit = (1u64 << LIMITS[random as usize % 8])
            .wrapping_add(nudge)
            .wrapping_sub(2);
        match self.next() % 8 {
            0 | 1 => random % 8,
            2 => near_a_limit,
            3 => near_a_limit.wrapping_neg(),
            4 => random >> (self.next() % 64),
            _ => random,
        }
    }
}
