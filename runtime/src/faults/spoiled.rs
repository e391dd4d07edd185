//! The ranges of memory that a fault has spoiled, and the fault that is to blame for each.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Code;
use crate::backend::{Access, Binding, WeakHandle, overlap};

/// A [`Binding`] that outlasts its launch, without keeping its allocation alive.
#[derive(Clone, PartialEq)]
pub(crate) struct Span {
    memory: WeakHandle,
    bytes: Range<usize>,
    pub access: Access,
}

impl From<&Binding<'_>> for Span {
    fn from(binding: &Binding<'_>) -> Self {
        Self {
            memory: binding.memory.downgrade(),
            bytes: binding.range(),
            access: binding.access,
        }
    }
}

impl Span {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.memory == other.memory && overlap(&self.bytes, &other.bytes)
    }
}

/// Bytes that one fault has spoiled. Their start is the key under which they are kept.
#[derive(Clone, Copy, PartialEq)]
struct Stretch {
    end: usize,
    cause: Code,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Spoiled {
    /// By their first bytes. An allocation's stretches do not overlap, none is empty, and it has at
    /// least one.
    allocations: FxHashMap<WeakHandle, BTreeMap<usize, Stretch>>,
}

impl Spoiled {
    /// The number of allocations that are spoiled anywhere.
    pub fn len(&self) -> usize {
        self.allocations.len()
    }

    pub fn is_empty(&self) -> bool {
        self.allocations.is_empty()
    }

    /// A fault that has spoiled some part of the span.
    pub fn cause(&self, span: &Span) -> Option<Code> {
        let stretches = self.allocations.get(&span.memory)?;
        // Stretches do not overlap. So if any reaches into the span, the last one that starts
        // before the span's end does.
        let (_, last) = stretches.range(..span.bytes.end).next_back()?;
        (last.end > span.bytes.start && !span.bytes.is_empty()).then_some(last.cause)
    }

    pub fn spoil(&mut self, span: &Span, cause: Code) {
        if !span.bytes.is_empty() {
            self.mend(span);
            let stretches = self.allocations.entry(span.memory.clone()).or_default();
            stretches.insert(
                span.bytes.start,
                Stretch {
                    end: span.bytes.end,
                    cause,
                },
            );
        }
    }

    pub fn mend(&mut self, span: &Span) {
        let Range { start, end } = span.bytes;
        if start >= end {
            return;
        }
        let Some(stretches) = self.allocations.get_mut(&span.memory) else {
            return;
        };
        // Each stretch that overlaps the span is removed, and its parts outside are put back.
        while let Some((&first, &stretch)) = stretches.range(..end).next_back()
            && stretch.end > start
        {
            stretches.remove(&first);
            if first < start {
                stretches.insert(
                    first,
                    Stretch {
                        end: start,
                        ..stretch
                    },
                );
            }
            if end < stretch.end {
                stretches.insert(end, stretch);
            }
        }
        if stretches.is_empty() {
            self.allocations.remove(&span.memory);
        }
    }

    /// The spoiled allocations that have been freed, whole.
    pub fn freed(&self) -> impl Iterator<Item = Span> {
        let freed = self.allocations.keys().filter(|memory| memory.is_freed());
        freed.map(|memory| Span {
            memory: memory.clone(),
            bytes: 0..usize::MAX,
            access: Access::Write,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Handle;

    #[test]
    fn stretches_agree_with_a_flag_for_each_byte() {
        const BYTES: usize = 24;
        let memory = Handle::new(());
        let mut random = fastrand::Rng::with_seed(1);
        let mut spoiled = Spoiled::default();
        let mut each_byte = [None; BYTES];
        for _ in 0..5000 {
            let start = random.usize(..=BYTES);
            let bytes = random.usize(..=BYTES - start);
            let span = Span::from(&Binding {
                memory: &memory,
                start,
                bytes,
                access: Access::Write,
            });
            let part = &mut each_byte[start..][..bytes];
            assert_eq!(
                spoiled.cause(&span),
                part.iter().rev().find_map(|cause| *cause)
            );

            let cause = Code::new(random.u32(..3));
            part.fill(cause);
            match cause {
                Some(cause) => spoiled.spoil(&span, cause),
                None => spoiled.mend(&span),
            }
            assert_eq!(spoiled.is_empty(), each_byte == [None; BYTES]);
        }
    }
}
