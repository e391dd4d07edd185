//! Ranks the keys of a tile by one digit, so that equal digits keep their order.
//!
//! Each subgroup takes a stretch of the tile, a key in each lane at a time, and keeps its own count
//! of each digit. The lanes that hold the same digit find each other with a ballot for each bit
//! ("GPU Multisplit"; Ashkiani, Davidson, Meyer and Owens, 2016).

use spirl::{combine::Sum, prelude::*};

use super::tiling::{MOST_HELD, Tiling};
use crate::keys::{Bits, DIGIT_BITS, DIGITS};

/// The position in the tile of an invocation's key `i`.
#[device]
#[inline]
pub fn position(tiling: Tiling, i: usize) -> usize {
    (subgroup::id() * tiling.held + i) * subgroup::size() + subgroup::lane()
}

/// How many lanes have the same digit as this one.
#[derive(DeviceType)]
struct Peers {
    before: u32,
    all: u32,
}

#[device]
#[inline]
fn peers(digit: usize) -> Peers {
    let mut lanes = subgroup::ballot(true).words();
    #[unroll]
    for bit in 0..DIGIT_BITS {
        let is_set = digit as u32 & 1 << bit != 0;
        let set = subgroup::ballot(is_set).words();
        let flip = if is_set { 0 } else { u32::MAX };
        lanes = std::array::from_fn(|word| lanes[word] & (set[word] ^ flip));
    }
    let mut peers = Peers { before: 0, all: 0 };
    #[unroll]
    for word in 0..subgroup::size().div_ceil(32) {
        let earlier_lanes = subgroup::lane().saturating_sub(32 * word) as u32;
        let earlier = !u32::MAX.unbounded_shl(earlier_lanes);
        peers.before += (lanes[word] & earlier).count_ones();
        peers.all += lanes[word].count_ones();
    }
    peers
}

/// Gives the place of each key in the sorted tile, and subtracts from each of `bases` the place of
/// the first key with that digit. The whole workgroup calls this.
#[device]
pub fn rank<K: Bits>(
    tiling: Tiling,
    keys: [K; MOST_HELD],
    digit_of: impl Fn(K) -> usize,
    bases: &mut [u32; DIGITS],
) -> [u32; MOST_HELD] {
    let subgroups = tiling.threads / subgroup::size();
    let counts = shared_slice::<[u32; DIGITS]>(subgroups);
    let own = subgroup::id();
    #[unroll]
    for step in 0..DIGITS / subgroup::size() {
        counts[own][step * subgroup::size() + subgroup::lane()] = 0;
    }

    let mut ranks = [0; MOST_HELD];
    #[unroll]
    for i in 0..tiling.held {
        let digit = digit_of(keys[i]);
        let peers = peers(digit);
        subgroup::barrier();
        let earlier = counts[own][digit];
        subgroup::barrier();
        if peers.before == 0 {
            counts[own][digit] = earlier + peers.all;
        }
        ranks[i] = earlier + peers.before;
    }
    barrier();
    counts_to_starts(tiling, counts, bases);
    barrier();
    #[unroll]
    for i in 0..tiling.held {
        ranks[i] += counts[own][digit_of(keys[i])];
    }
    ranks
}

/// Replaces each subgroup's count of each digit with the place of the first of those keys.
#[device]
#[inline]
fn counts_to_starts(tiling: Tiling, counts: &mut [[u32; DIGITS]], bases: &mut [u32; DIGITS]) {
    let subgroups = tiling.threads / subgroup::size();
    let mut total = 0;
    tiling.share_digits(|digit| {
        #[unroll]
        for subgroup in 0..subgroups {
            total += counts[subgroup][digit];
        }
    });
    let mut start = workgroup::scan(total, Sum).exclusive;
    tiling.share_digits(|digit| {
        bases[digit] = bases[digit].wrapping_sub(start);
        #[unroll]
        for subgroup in 0..subgroups {
            start += std::mem::replace(&mut counts[subgroup][digit], start);
        }
    });
}
