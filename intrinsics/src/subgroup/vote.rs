//! Votes and ballots.

#![expect(unused_variables, reason = "some of these bodies are the compiler's")]

use spirl_macros::{DeviceType, device};

use super::{lane, shuffle, size};
use crate::device_only;

/// A set of lanes, from [`ballot()`].
#[derive(DeviceType, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ballot([u32; 4]);

/// Whether `condition` holds in any active lane.
#[device]
#[intrinsic(Vote::Any)]
#[doc(alias = "__spirv_GroupNonUniformAny")]
pub fn any(condition: bool) -> bool {
    device_only("subgroup::any")
}

/// Whether `condition` holds in every active lane.
#[device]
#[intrinsic(Vote::All)]
#[doc(alias = "__spirv_GroupNonUniformAll")]
pub fn all(condition: bool) -> bool {
    device_only("subgroup::all")
}

/// The active lanes in which `condition` holds.
#[device]
#[doc(alias = "__spirv_GroupNonUniformBallot")]
pub fn ballot(condition: bool) -> Ballot {
    Ballot(ballot_words(condition))
}

/// True in the first active lane alone.
#[device]
pub fn elect() -> bool {
    ballot(true).count_before() == 0
}

/// The active lanes whose `value` equals this lane's. That includes this lane, even if its value is
/// a NaN.
///
/// It takes one shuffle and one ballot for each distinct value.
#[device]
pub fn match_any<T: Copy + PartialEq>(value: T) -> Ballot {
    let mut peers = Ballot([0; 4]);
    let mut waiting = ballot(true);
    // All the lanes make every trip, so nothing depends on how a driver reconverges them.
    while waiting.0 != [0; 4] {
        let leader = waiting.lowest();
        let is_equal = shuffle(value, leader) == value;
        let is_matched = lane() == leader || (is_equal && waiting.contains(lane()));
        let matched = ballot(is_matched);
        if is_matched {
            peers = matched;
        }
        waiting = Ballot(std::array::from_fn(|word| {
            waiting.0[word] & !matched.0[word]
        }));
    }
    peers
}

/// The portable body takes one vote for each lane.
#[device]
#[portable(Vote::Ballot)]
fn ballot_words(condition: bool) -> [u32; 4] {
    let mut words = [0; 4];
    #[unroll]
    for word in 0..size().div_ceil(32) {
        for bit in 0..size().min(32) {
            words[word] |= (any(condition && lane() == word * 32 + bit) as u32) << bit;
        }
    }
    words
}

#[device]
impl Ballot {
    /// A bit for each lane. Lane 0 is the lowest bit of the first word.
    pub fn words(self) -> [u32; 4] {
        self.0
    }

    /// Whether it holds this lane.
    pub fn contains(self, lane: usize) -> bool {
        // The word is selected, since an index that is not constant would put the array in memory.
        let pair = if lane < 64 {
            [self.0[0], self.0[1]]
        } else {
            [self.0[2], self.0[3]]
        };
        lane < 128 && (if lane & 32 == 0 { pair[0] } else { pair[1] }) >> (lane % 32) & 1 == 1
    }

    /// The number of its lanes.
    #[portable(Vote::Count)]
    #[doc(alias = "__spirv_GroupNonUniformBallotBitCount")]
    pub fn count(self) -> usize {
        (self.0[0].count_ones()
            + self.0[1].count_ones()
            + self.0[2].count_ones()
            + self.0[3].count_ones()) as usize
    }

    /// The number of its lanes that come before this invocation's.
    #[portable(Vote::CountBefore)]
    pub fn count_before(self) -> usize {
        self.within(0, lane()).count()
    }

    /// The number of its lanes up to this invocation's, that one included.
    #[portable(Vote::CountThrough)]
    pub fn count_through(self) -> usize {
        self.within(0, lane() + 1).count()
    }

    /// Its lowest lane.
    #[doc(alias = "__spirv_GroupNonUniformBallotFindLSB")]
    pub fn first(self) -> Option<usize> {
        (self.0 != [0; 4]).then_some(self.lowest())
    }

    /// Its highest lane.
    pub fn last(self) -> Option<usize> {
        let mut found = None;
        #[unroll]
        for word in 0..4 {
            if self.0[word] != 0 {
                found = Some(word * 32 + 31 - self.0[word].leading_zeros() as usize);
            }
        }
        found
    }

    /// Its lowest lane, which is unspecified if it is empty.
    #[portable(Vote::Lowest)]
    pub(super) fn lowest(self) -> usize {
        let mut found = 0;
        #[unroll]
        for word in (0..4).rev() {
            if self.0[word] != 0 {
                found = word * 32 + self.0[word].trailing_zeros() as usize;
            }
        }
        found
    }

    /// Its lanes from `start` to just before `end`.
    pub(super) fn within(self, start: usize, end: usize) -> Self {
        Self(std::array::from_fn(|word| {
            self.0[word] & lanes_below(end, word) & !lanes_below(start, word)
        }))
    }
}

/// One word of the set of lanes before `end`.
#[device]
fn lanes_below(end: usize, word: usize) -> u32 {
    let count = (end as u32).saturating_sub(word as u32 * 32);
    if count >= 32 {
        u32::MAX
    } else {
        (1 << count) - 1
    }
}
