//! The free ranges of an address space, searched in logarithmic time however many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Free ranges, of which no two touch.
#[derive(Default)]
pub struct Holes {
    /// The end of each, by its start.
    ends: BTreeMap<u64, u64>,
    /// The length and the start of each.
    by_length: BTreeSet<(u64, u64)>,
}

impl Holes {
    /// Takes the start of the shortest hole that is long enough.
    pub fn take(&mut self, len: u64) -> Option<Range<u64>> {
        let &(length, start) = self.by_length.range((len, 0)..).next()?;
        self.remove(start..start + length);
        if len < length {
            self.insert(start + len..start + length);
        }
        Some(start..start + len)
    }

    /// Frees a range, and returns the hole that it is then a part of.
    pub fn give(&mut self, mut range: Range<u64>) -> Range<u64> {
        if let Some((&start, &end)) = self.ends.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    /// Takes the whole of one hole.
    pub fn remove(&mut self, hole: Range<u64>) {
        self.ends.remove(&hole.start);
        self.by_length.remove(&(hole.end - hole.start, hole.start));
    }

    fn insert(&mut self, hole: Range<u64>) {
        self.ends.insert(hole.start, hole.end);
        self.by_length.insert((hole.end - hole.start, hole.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holes_agree_with_a_flag_for_each_address() {
        const SPACE: usize = 64;
        let mut random = fastrand::Rng::with_seed(1);
        let mut is_free = [true; SPACE];
        let mut taken: Vec<Range<u64>> = Vec::new();
        let mut holes = Holes::default();
        holes.give(0..SPACE as u64);
        let flags = |range: &Range<u64>| range.start as usize..range.end as usize;
        for _ in 0..5000 {
            if random.bool() && !taken.is_empty() {
                let range = taken.swap_remove(random.usize(..taken.len()));
                is_free[flags(&range)].fill(true);
                holes.give(range);
                continue;
            }
            let len = random.usize(1..12);
            let has_room = is_free.windows(len).any(|run| !run.contains(&false));
            let range = holes.take(len as u64);
            assert_eq!(range.is_some(), has_room);
            if let Some(range) = range {
                assert_eq!(is_free[flags(&range)], vec![true; len]);
                is_free[flags(&range)].fill(false);
                taken.push(range);
            }
        }
    }
}
