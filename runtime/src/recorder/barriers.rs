//! Decides which steps of a recording must wait for those before them.

use std::collections::BTreeMap;

use super::step::{Held, Step};

/// A set of bytes in any allocations, as the end of each stretch by its allocation's id and its
/// start. Stretches do not overlap, and none is empty.
#[derive(Default)]
struct Bytes(BTreeMap<(usize, usize), usize>);

impl Bytes {
    /// The start and the end of a stretch that overlaps a slice, if any does.
    fn overlapping(&self, slice: &Held) -> Option<(usize, usize)> {
        let id = slice.memory.id();
        // If any reaches into the slice, the last one that starts before the slice's end does.
        let (&(_, start), &end) = self.0.range((id, 0)..(id, slice.range.end)).next_back()?;
        (end > slice.range.start && !slice.range.is_empty()).then_some((start, end))
    }

    fn insert(&mut self, slice: &Held) {
        let id = slice.memory.id();
        let mut merged = slice.range.clone();
        while let Some((start, end)) = self.overlapping(slice) {
            self.0.remove(&(id, start));
            merged = merged.start.min(start)..merged.end.max(end);
        }
        if !merged.is_empty() {
            self.0.insert((id, merged.start), merged.end);
        }
    }
}

/// What the steps since the last barrier do.
#[derive(Default)]
struct Epoch {
    used: Bytes,
    written: Bytes,
}

impl Epoch {
    fn conflicts(&self, slice: &Held) -> bool {
        let rivals = if slice.access.is_write() {
            &self.used
        } else {
            &self.written
        };
        rivals.overlapping(slice).is_some()
    }

    fn add(&mut self, slice: &Held) {
        self.used.insert(slice);
        if slice.access.is_write() {
            self.written.insert(slice);
        }
    }
}

pub(super) fn place_barriers(steps: &mut [Step]) {
    let mut epoch = Epoch::default();
    for step in steps {
        step.waits = step.slices.iter().any(|slice| epoch.conflicts(slice));
        if step.waits {
            epoch = Epoch::default();
        }
        for slice in &step.slices {
            epoch.add(slice);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Access, Binding, Handle, overlap};
    use crate::recorder::Action;
    use crate::transfer::Operation;

    #[test]
    fn barriers_agree_with_comparing_every_pair() {
        let memories = [Handle::new(0), Handle::new(1)];
        let mut random = fastrand::Rng::with_seed(1);
        let mut binding = || Binding {
            memory: &memories[random.usize(..2)],
            start: random.usize(..60),
            bytes: random.usize(..8),
            access: if random.u8(..6) == 0 {
                Access::Write
            } else {
                Access::Read
            },
        };
        let all: Vec<_> = (0..3000).map(|_| [binding(), binding()]).collect();
        let action = || Action::Transfer {
            name: "copy",
            operation: Operation::Copy,
            is_first: true,
        };
        let mut steps: Vec<_> = all.iter().map(|it| Step::new(action(), it, None)).collect();
        place_barriers(&mut steps);

        let conflict = |a: &Binding<'_>, b: &Binding<'_>| {
            a.memory.id() == b.memory.id()
                && a.access.max(b.access).is_write()
                && overlap(&a.range(), &b.range())
        };
        let mut first = 0;
        for (index, step) in steps.iter().enumerate() {
            let mut earlier = all[first..index].iter().flatten();
            let waits = earlier.any(|a| all[index].iter().any(|b| conflict(a, b)));
            assert_eq!(step.waits, waits, "step {index}");
            if waits {
                first = index;
            }
        }
    }
}
