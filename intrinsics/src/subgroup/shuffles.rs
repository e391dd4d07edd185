//! Values that move between lanes, and between the lanes and memory.

#![expect(unused_variables, reason = "some of these bodies are the compiler's")]

use spirl_macros::device;

use super::{ballot, lane, size};
use crate::{Number, device_only};

/// The `value` of the lane `source % size()`, which must be active.
///
/// `T` is any data: a number, a `bool`, a vector, or an array, a struct or an enum of them.
#[device]
#[intrinsic(Shuffle::FromLane)]
#[doc(
    alias = "__spirv_GroupNonUniformShuffle",
    alias = "__spirv_SubgroupShuffleINTEL"
)]
pub fn shuffle<T: Copy>(value: T, source: usize) -> T {
    device_only("subgroup::shuffle")
}

/// Like [`shuffle()`], and on some devices faster where `source` is known at compile time.
#[device]
#[portable(Shuffle::Broadcast)]
#[doc(alias = "__spirv_GroupNonUniformBroadcast")]
pub fn broadcast<T: Copy>(value: T, source: usize) -> T {
    shuffle(value, source)
}

/// The `value` of the first active lane.
#[device]
pub fn broadcast_first<T: Copy>(value: T) -> T {
    shuffle(value, ballot(true).lowest())
}

/// The `value` of the lane `(lane() ^ mask) % size()`, which must be active.
#[device]
#[portable(Shuffle::Xor)]
#[doc(alias = "__spirv_SubgroupShuffleXorINTEL")]
pub fn shuffle_xor<T: Copy>(value: T, mask: usize) -> T {
    shuffle(value, lane() ^ mask)
}

/// The `value` of the lane `lane() - delta`, which must be active. If there is no such lane, this
/// one's.
#[device]
pub fn shuffle_up<T: Copy>(value: T, delta: usize) -> T {
    let source = if delta <= lane() {
        lane() - delta
    } else {
        lane()
    };
    shuffle(value, source)
}

/// The `value` of the lane `lane() + delta`, which must be active. If there is no such lane, this
/// one's.
#[device]
pub fn shuffle_down<T: Copy>(value: T, delta: usize) -> T {
    let source = if delta < size() - lane() {
        lane() + delta
    } else {
        lane()
    };
    shuffle(value, source)
}

/// Like [`shuffle_up()`] on `current`, where the lanes before the first hold `previous`.
///
/// It is a fault if `delta` is more than [`size()`].
#[device]
#[doc(alias = "__spirv_SubgroupShuffleUpINTEL")]
pub fn shuffle_up_across<T: Copy>(previous: T, current: T, delta: usize) -> T {
    assert!(delta <= size(), "a shuffle reaches past its two sources");
    up_across(previous, current, delta)
}

/// Like [`shuffle_down()`] on `current`, where the lanes after the last hold `next`.
///
/// It is a fault if `delta` is more than [`size()`].
#[device]
#[doc(alias = "__spirv_SubgroupShuffleDownINTEL")]
pub fn shuffle_down_across<T: Copy>(current: T, next: T, delta: usize) -> T {
    assert!(delta <= size(), "a shuffle reaches past its two sources");
    down_across(current, next, delta)
}

#[device]
#[portable(Shuffle::UpAcross)]
fn up_across<T: Copy>(previous: T, current: T, delta: usize) -> T {
    let (previous, current) = shuffle((previous, current), lane() + size() - delta);
    if delta <= lane() { current } else { previous }
}

#[device]
#[portable(Shuffle::DownAcross)]
fn down_across<T: Copy>(current: T, next: T, delta: usize) -> T {
    let (current, next) = shuffle((current, next), lane() + delta);
    if lane() + delta < size() {
        current
    } else {
        next
    }
}

/// Reads the first `N * size()` elements of `source`. Element `k` of the result is
/// `source[k * size() + lane()]`.
///
/// Every lane must reach it, with the same slice. It is a fault if the slice is too short.
#[device]
#[portable(Transfer::BlockLoad)]
#[doc(alias = "__spirv_SubgroupBlockReadINTEL")]
pub fn block_load<T: Number, const N: usize>(source: &[T]) -> [T; N] {
    let block = &source[..N * size()];
    std::array::from_fn(|k| block[k * size() + lane()])
}

/// Writes what [`block_load()`] reads, on the same conditions.
#[device]
#[portable(Transfer::BlockStore)]
#[doc(alias = "__spirv_SubgroupBlockWriteINTEL")]
pub fn block_store<T: Number, const N: usize>(destination: &mut [T], values: [T; N]) {
    let block = &mut destination[..N * size()];
    #[unroll]
    for k in 0..N {
        block[k * size() + lane()] = values[k];
    }
}
