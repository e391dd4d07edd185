//! `select_nth_unstable`: Hoare's selection, which takes linear time on average.
//!
//! Each round partitions the range that holds the index, and keeps the side that still does.
//! Heapsort finishes the range once it is short, or once the pivots have been so bad that the
//! rounds have used up their budget. So the worst case is O(n log n).

use super::{order::Ranking, slice::Slice, sort::Stability};
use crate::{
    FaultKind,
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// A range of up to this many elements is sorted.
const SHORT_RANGE: u64 = 4;

/// The rounds may visit this many times the slice's length. A median takes 3.4 on average.
const BUDGET: u64 = 8;

/// 2⁶⁴ over the golden ratio, whose multiples pick pivots with no pattern that data is likely to
/// share.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

impl<'b> Lowerer<'b> {
    pub(super) fn select_nth(
        &mut self,
        slice: &Slice<'b>,
        index: &Value<'b>,
        ranking: Ranking<&Value<'b>>,
    ) -> Flow<Value<'b>> {
        let index = self.val(index)?;
        let message = "`select_nth_unstable` out of bounds";
        self.check(index.ult(slice.len), FaultKind::OutOfBounds, message)?;
        let has_network = |len| Stability::Unstable.network(len as usize).is_some();
        if slice.len.constant().is_some_and(has_network) {
            // Of a network, only what is used remains.
            self.sort(slice, Stability::Unstable, ranking)?;
        } else {
            let ranking = self.ranking(ranking)?;
            let rest = self.narrow_to(slice, index, &ranking)?;
            self.heapsort(&rest, &ranking)?;
        }
        let before = self.part(slice, slice.zero, index)?;
        let element = self.element(&slice.elements, index)?;
        let element = self.reference(element)?;
        let after = self.part(slice, index + 1, slice.len - index - 1)?;
        Ok(Value::tuple([before, element, after]))
    }

    /// Runs the rounds, and gives the part round `index` that is left to sort.
    fn narrow_to(
        &mut self,
        slice: &Slice<'b>,
        index: Val<'b>,
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<Slice<'b>> {
        let b = self.b;
        let low = b.local(slice.zero);
        let high = b.local(slice.len);
        let visits = b.local(slice.zero);
        self.repeat(&mut |this, exit| {
            let start = low.get();
            let end = high.get();
            let range = this.sub_slice(slice, start, end - start)?;
            let visited = visits.get() + range.len;
            let goes_on = !range.len.ule(SHORT_RANGE) & visited.ule(slice.len * BUDGET);
            this.when(!goes_on, |this| this.leave(exit, &Value::unit()))?;
            visits.set(visited);
            let chosen = (visited * SCATTER).high_product(range.len);
            this.swap_elements(&range, [range.zero, chosen])?;
            let pivot = start + this.partition(&range, ranking)?;
            // If the pivot has landed on the index, both bounds move there.
            low.set(index.ult(pivot).select(start, index.umin(pivot + 1)));
            high.set(pivot.ult(index).select(end, pivot));
            Ok(())
        })?;
        self.sub_slice(slice, low.get(), high.get() - low.get())
    }

    /// Moves the first element to where a sort could put it, with nothing greater before it and
    /// nothing less after it, and gives that index. Both scans stop at its equals, which so end up
    /// evenly divided.
    fn partition(&mut self, range: &Slice<'b>, ranking: &Ranking<Place<'b>>) -> Flow<Val<'b>> {
        let pivot = range.zero;
        // The elements in `low..high` have yet to be placed.
        let low = self.b.local(pivot + 1);
        let high = self.b.local(range.len);
        let place = self.repeat(&mut |this, exit| {
            let start = low.get();
            let end = high.get();
            let lesser = this.first_index(end - start, &mut |this, step| {
                Ok(!this.is_reversed(range, [pivot, start + step], ranking)?)
            })?;
            let front = start + lesser;
            let greater = this.first_index(end - front, &mut |this, step| {
                Ok(!this.is_reversed(range, [end - 1 - step, pivot], ranking)?)
            })?;
            let back = end - 1 - greater;
            this.when(back.ule(front), |this| {
                this.leave(exit, &Value::usize(back))
            })?;
            this.swap_elements(range, [front, back])?;
            low.set(front + 1);
            high.set(back);
            Ok(())
        })?;
        let place = self.val(&place)?;
        self.swap_elements(range, [pivot, place])?;
        Ok(place)
    }
}
