//! Sorting slices, and searching sorted ones.
//!
//! One invocation sorts, in place. A short slice whose length is a constant goes through a sorting
//! network: it has no branch and every index is a constant, so a local array stays in registers.
//!
//! | | Short | Otherwise |
//! |---|---|---|
//! | Unstable | Batcher's merge exchange (Knuth, vol. 3, algorithm 5.2.2M) | Heapsort |
//! | Stable | Insertion, as a network | Merging in place (`merge.rs`) |
//!
//! No index depends on the order being consistent, so a wrong one cannot leave the slice.

use spirl_trace::Type;

use super::{order::Ranking, slice::Slice};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, compare::Relation, place::Place, value::Value},
};

/// Whether equal elements must stay in their order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stability {
    Stable,
    Unstable,
}

impl Stability {
    /// The pairs that a network compares, in order, if it is short enough. A closure is inlined
    /// for each, and the longest have 120 and 191.
    pub fn network(self, len: usize) -> Option<Vec<[usize; 2]>> {
        match self {
            Self::Stable if len <= 16 => {
                let sink = |end| (0..end).rev().map(|low| [low, low + 1]);
                Some((1..len).flat_map(sink).collect())
            }
            Self::Unstable if len <= 32 => Some(merge_exchange(len)),
            _ => None,
        }
    }
}

fn merge_exchange(len: usize) -> Vec<[usize; 2]> {
    let rounds = len.next_power_of_two().ilog2();
    let mut pairs = Vec::new();
    for round in (0..rounds).rev() {
        let bit = 1 << round;
        let mut pass = |distance: usize, side| {
            let lows = (0..len.saturating_sub(distance)).filter(|low| low & bit == side);
            pairs.extend(lows.map(|low| [low, low + distance]));
        };
        pass(bit, 0);
        for above in (round + 1..rounds).rev() {
            pass((1 << above) - bit, bit);
        }
    }
    pairs
}

/// Takes a reference to an element, and says how that relates to what is sought.
type Probe<'a, 'b> = dyn Fn(&mut Lowerer<'b>, Value<'b>) -> Flow<Relation<'b>> + 'a;

/// Where a binary search ends.
struct Boundary<'b> {
    /// The number of elements that are not greater than what is sought.
    count: Val<'b>,
    /// Whether the last of those is equal to it.
    is_found: Val<'b>,
}

impl<'b> Lowerer<'b> {
    pub(super) fn sort(
        &mut self,
        slice: &Slice<'b>,
        stability: Stability,
        ranking: Ranking<&Value<'b>>,
    ) -> Flow<Value<'b>> {
        let ranking = self.ranking(ranking)?;
        let len = slice.len.constant();
        match (
            len.and_then(|len| stability.network(len as usize)),
            stability,
        ) {
            (Some(pairs), _) => self.sort_by_network(slice, &pairs, &ranking)?,
            (None, Stability::Stable) => self.merge_sort(slice, &ranking)?,
            (None, Stability::Unstable) => self.heapsort(slice, &ranking)?,
        }
        Ok(Value::unit())
    }

    fn sort_by_network(
        &mut self,
        slice: &Slice<'b>,
        pairs: &[[usize; 2]],
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let Value::Array(values) = self.read(&slice.elements)? else {
            return self.broken("a sequence to be read as an array");
        };
        let mut values = values.to_vec();
        for &[low, high] in pairs {
            let [x, y] = [low, high].map(|index| values[index].clone());
            let [first, second] = [&x, &y].map(|value| Place::frozen(value.clone()));
            let is_reversed = self.ranks_after(ranking, &first, &second)?;
            values[low] = self.choose(is_reversed, &y, &x)?;
            values[high] = self.choose(is_reversed, &x, &y)?;
        }
        self.write(&slice.elements, &Value::Array(values.into()))
    }

    /// Whether the element at the first index belongs strictly after that at the second.
    pub(super) fn is_reversed(
        &mut self,
        slice: &Slice<'b>,
        [first, second]: [Val<'b>; 2],
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<Val<'b>> {
        let first = self.element(&slice.elements, first)?;
        let second = self.element(&slice.elements, second)?;
        self.ranks_after(ranking, &first, &second)
    }

    pub(super) fn swap_elements(
        &mut self,
        slice: &Slice<'b>,
        [first, second]: [Val<'b>; 2],
    ) -> Flow<()> {
        let first = self.element(&slice.elements, first)?;
        let second = self.element(&slice.elements, second)?;
        self.swap_places(&first, &second)
    }

    /// Swaps two elements if the first belongs after the second, and says whether it did.
    pub(super) fn put_in_order(
        &mut self,
        slice: &Slice<'b>,
        pair: [Val<'b>; 2],
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<Val<'b>> {
        let is_reversed = self.is_reversed(slice, pair, ranking)?;
        self.when(is_reversed, |this| this.swap_elements(slice, pair))?;
        Ok(is_reversed)
    }

    pub(super) fn heapsort(&mut self, slice: &Slice<'b>, ranking: &Ranking<Place<'b>>) -> Flow<()> {
        let parents = slice.len / 2;
        self.for_indices(parents, &Value::unit(), &mut |this, _, step| {
            this.sift_down(slice, parents - 1 - step, slice.len, ranking)
        })?;
        self.for_indices(slice.len, &Value::unit(), &mut |this, _, step| {
            let end = slice.len - 1 - step;
            this.swap_elements(slice, [slice.zero, end])?;
            this.sift_down(slice, slice.zero, end, ranking)
        })?;
        Ok(())
    }

    /// Moves an element down the heap in `..end` until no child of it is greater.
    fn sift_down(
        &mut self,
        slice: &Slice<'b>,
        start: Val<'b>,
        end: Val<'b>,
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<()> {
        let position = self.b.local(start);
        self.repeat(&mut |this, exit| {
            let parent = position.get();
            let left = parent * 2 + 1;
            this.when(!left.ult(end), |this| this.leave(exit, &Value::unit()))?;
            let right_is_greater = this.and((left + 1).ult(end), |this| {
                this.is_reversed(slice, [left + 1, left], ranking)
            })?;
            let child = right_is_greater.select(left + 1, left);
            position.set(child);
            let has_moved = this.put_in_order(slice, [child, parent], ranking)?;
            this.when(!has_moved, |this| this.leave(exit, &Value::unit()))
        })?;
        Ok(())
    }

    fn bisect(&mut self, slice: &Slice<'b>, probe: &Probe<'_, 'b>) -> Flow<Boundary<'b>> {
        let b = self.b;
        let low = b.local(slice.zero);
        let high = b.local(slice.len);
        let is_found = b.local(b.bool(false));
        self.repeat(&mut |this, exit| {
            let start = low.get();
            let end = high.get();
            this.when(!start.ult(end), |this| this.leave(exit, &Value::unit()))?;
            let middle = start + (end - start) / 2;
            let element = this.element(&slice.elements, middle)?;
            let element = this.reference(element)?;
            let Relation { equal, greater, .. } = probe(this, element)?;
            low.set(greater.select(start, middle + 1));
            high.set(greater.select(middle, end));
            is_found.set(greater.select(is_found.get(), equal));
            Ok(())
        })?;
        Ok(Boundary {
            count: low.get(),
            is_found: is_found.get(),
        })
    }

    pub(super) fn partition_point(
        &mut self,
        slice: &Slice<'b>,
        predicate: &Value<'b>,
    ) -> Flow<Value<'b>> {
        let predicate = self.callee(predicate)?;
        let boundary = self.bisect(slice, &|this, element| {
            let verdict = this.invoke(&predicate, vec![element])?;
            let less = this.val(&verdict)?;
            Ok(Relation {
                less,
                equal: this.b.bool(false),
                greater: !less,
            })
        })?;
        Ok(Value::usize(boundary.count))
    }

    /// `binary_search` and its forms. A closure that gives an `Ordering` needs nothing `sought`.
    pub(super) fn binary_search(
        &mut self,
        slice: &Slice<'b>,
        sought: &Value<'b>,
        ranking: Ranking<&Value<'b>>,
        output: &Type,
    ) -> Flow<Value<'b>> {
        let ranking = self.ranking(ranking)?;
        let Boundary { count, is_found } = self.bisect(slice, &|this, element| {
            let key = match &ranking {
                Ranking::Natural => element,
                Ranking::ByKey(key) => this.invoke(key, vec![element])?,
                Ranking::By(closure) => {
                    let ordering = Place::frozen(this.invoke(closure, vec![element])?);
                    return Ok(Relation::of_ordering(this.tag(&ordering)?));
                }
            };
            this.total_order_of(Place::frozen(key), Place::frozen(sought.clone()))
        })?;
        let Type::Adt(result) = output else {
            return self.broken("a search that gives a `Result`");
        };
        let [found, absent] = [count - 1, count].map(Value::usize);
        Ok(Value::result(result, is_found, found, absent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network sorts everything if it sorts all zeros and ones. The longer ones get a sample.
    #[test]
    fn networks_sort_zeros_and_ones() {
        for stability in [Stability::Stable, Stability::Unstable] {
            for (len, pairs) in (0..).map_while(|len| Some((len, stability.network(len)?))) {
                for case in 0..1_u64 << len.min(12) {
                    let bits = case.wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    let mut values: Vec<_> = (0..len).map(|index| bits >> index & 1).collect();
                    for &[low, high] in &pairs {
                        if values[low] > values[high] {
                            values.swap(low, high);
                        }
                    }
                    assert!(values.is_sorted(), "{len} elements from {bits:#x}");
                }
            }
        }
    }
}
