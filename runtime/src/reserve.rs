//! Allocations that have been dropped, and are kept for the next request of about their size.
//!
//! A driver takes from tens of microseconds to milliseconds over an allocation, and a program's
//! loop asks for the same sizes again and again.

use std::collections::VecDeque;

/// A reserve is searched from end to end, so it holds no more than this.
const MOST_KEPT: usize = 64;

/// A reserve of a device's memory holds at most one part in this many.
const DEVICE_SHARE: u64 = 16;

/// The most in a reserve of the host's memory, which is enough for a staged transfer each way.
const HOST_BYTES: usize = 128 << 20;

pub(crate) struct Reserve<T> {
    /// The longest unused first.
    kept: VecDeque<Kept<T>>,
    bytes: usize,
    most_bytes: usize,
}

struct Kept<T> {
    allocation: T,
    bytes: usize,
}

impl<T> Reserve<T> {
    /// A reserve for a device that has so much memory.
    pub fn of_device(memory_bytes: u64) -> Self {
        Self::new((memory_bytes / DEVICE_SHARE) as usize)
    }

    pub fn of_host() -> Self {
        Self::new(HOST_BYTES)
    }

    fn new(most_bytes: usize) -> Self {
        Self {
            kept: VecDeque::new(),
            bytes: 0,
            most_bytes,
        }
    }

    /// Takes the most recently used allocation that is ready and large enough, and wastes little.
    pub fn take(&mut self, needed: usize, is_ready: impl Fn(&T) -> bool) -> Option<T> {
        let sizes = needed..=needed.saturating_add(needed / 8).saturating_add(256);
        let suits = |kept: &Kept<T>| sizes.contains(&kept.bytes) && is_ready(&kept.allocation);
        let position = self.kept.iter().rposition(suits)?;
        self.remove(position)
    }

    /// Keeps an allocation if it can. Returns what it has no room for.
    #[must_use]
    pub fn put(&mut self, allocation: T, bytes: usize) -> Vec<T> {
        if bytes > self.most_bytes {
            return vec![allocation];
        }
        let mut evicted = Vec::new();
        while self.kept.len() == MOST_KEPT || self.bytes + bytes > self.most_bytes {
            evicted.extend(self.remove(0));
        }
        self.bytes += bytes;
        self.kept.push_back(Kept { allocation, bytes });
        evicted
    }

    /// Gives up all that it holds.
    #[must_use]
    pub fn clear(&mut self) -> Vec<T> {
        self.bytes = 0;
        self.kept.drain(..).map(|kept| kept.allocation).collect()
    }

    fn remove(&mut self, position: usize) -> Option<T> {
        let kept = self.kept.remove(position)?;
        self.bytes -= kept.bytes;
        Some(kept.allocation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allocation_serves_only_sizes_just_below_its_own() {
        let mut reserve = Reserve::new(100_000);
        assert!(reserve.put("old", 9000).is_empty());
        assert!(reserve.put("new", 9000).is_empty());
        assert_eq!(reserve.take(9001, |_| true), None);
        assert_eq!(reserve.take(7000, |_| true), None);
        assert_eq!(reserve.take(9000, |_| false), None);
        assert_eq!(reserve.take(8000, |_| true), Some("new"));
        assert_eq!(reserve.clear(), ["old"]);
    }

    #[test]
    fn the_longest_unused_make_room() {
        let mut reserve = Reserve::new(100);
        for allocation in 0..3 {
            assert!(reserve.put(allocation, 30).is_empty());
        }
        assert_eq!(reserve.put(3, 101), [3]);
        assert_eq!(reserve.put(4, 50), [0, 1]);
        let evicted = (0..MOST_KEPT - 1).flat_map(|_| reserve.put(5, 0));
        assert_eq!(evicted.collect::<Vec<_>>(), [2]);
    }
}
