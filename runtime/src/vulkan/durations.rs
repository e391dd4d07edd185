//! How long a pipeline's launches take, as far as that has been measured.
//!
//! A launch's work is usually a product of its grid and some of its arguments, such as a length or
//! a count of trips. So launches are sorted by [`Size`], the logarithm of the product of them all,
//! and one measurement stands for all those of its size. A word that says nothing about the work,
//! such as an address or a float, seldom changes its logarithm, and then only costs a measurement.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// Sizes that are this far apart share a measurement. Their work would differ by 2¹²⁸.
const SIZES: usize = 128;

/// The bytes that a copy or a fill is taken to move in a nanosecond, which integrated GPUs about
/// do.
const TRANSFER_RATE: u64 = 32;

/// An estimate of the device's time, in nanoseconds.
pub type Nanoseconds = u64;

/// The estimate of a launch that has never been measured, and the largest of any. It is over 4 s.
pub const UNKNOWN: Nanoseconds = u32::MAX as u64;

/// A class of launches of one pipeline that should take about as long as each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(u32);

impl Size {
    pub fn of(groups: [u32; 3], words: impl IntoIterator<Item = u64>) -> Self {
        let logarithm = |word: u64| (word | 1).ilog2();
        let workgroups = groups
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        let of_words: u32 = words.into_iter().map(logarithm).sum();
        Self(logarithm(workgroups) + of_words)
    }
}

/// The last measurement of each size.
pub struct Durations([AtomicU32; SIZES]);

impl Default for Durations {
    fn default() -> Self {
        Self([const { AtomicU32::new(UNKNOWN as u32) }; SIZES])
    }
}

impl Durations {
    fn slot(&self, size: Size) -> &AtomicU32 {
        &self.0[size.0 as usize % SIZES]
    }

    pub fn estimate(&self, size: Size) -> Nanoseconds {
        self.slot(size).load(Relaxed).into()
    }

    pub fn learn(&self, size: Size, measured: Duration) {
        let nanoseconds = measured.as_nanos().min(u128::from(UNKNOWN - 1));
        self.slot(size).store(nanoseconds as u32, Relaxed);
    }

    pub fn forget(&self) {
        for slot in &self.0 {
            slot.store(UNKNOWN as u32, Relaxed);
        }
    }
}

/// The estimate for a copy or a fill.
pub fn of_transfer(bytes: usize) -> Nanoseconds {
    bytes as u64 / TRANSFER_RATE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measurement_stands_only_for_launches_of_its_size() {
        const ADDRESS: u64 = 0x7f00_0000_1000;
        let durations = Durations::default();
        let estimate = |groups, words: [u64; 2]| durations.estimate(Size::of(groups, words));
        let measured = Size::of([64, 1, 1], [ADDRESS, 1000]);
        durations.learn(measured, Duration::from_micros(7));

        assert_eq!(estimate([64, 1, 1], [ADDRESS + 4096, 1001]), 7000);
        assert_eq!(estimate([8, 8, 1], [ADDRESS, 1000]), 7000);
        assert_eq!(estimate([64, 1, 1], [ADDRESS, 2000]), UNKNOWN);
        assert_eq!(estimate([64, 2, 1], [ADDRESS, 1000]), UNKNOWN);

        durations.learn(measured, Duration::from_secs(60));
        assert!((4_000_000_000..UNKNOWN).contains(&durations.estimate(measured)));
        durations.forget();
        assert_eq!(durations.estimate(measured), UNKNOWN);
    }
}
