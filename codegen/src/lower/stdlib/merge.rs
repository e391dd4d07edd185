//! The stable sort: a merge sort with no buffer and no stack, in O(n log² n).
//!
//! Two sorted runs in a block are merged by halving it. A binary search finds which elements of
//! each run belong in the first half, and one rotation puts them there. Each half is then again two
//! sorted runs, and no element has to cross between the halves:
//!
//! ```text
//! 1 4 6 7 | 2 3 5 8   →   1 4 | 2 3     6 7 | 5 8
//! ```
//!
//! Recursion would remember where the runs of each half meet. Here one *pass* halves every block of
//! one size, and finds that place as the block's only descent. The scan costs no more than the
//! rotation does. A short block is sorted by insertion.
//!
//! So to merge runs into blocks of 64, there are passes over blocks of 64, of 32 and of 16.

use super::{order::Ranking, slice::Slice};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// The size of the blocks that are sorted by insertion.
const SHORT_BLOCK: u64 = 16;

/// Up to this constant length, insertion alone is as quick, and is far less code.
const SHORT_SLICE: u64 = 64;

impl<'b> Lowerer<'b> {
    pub(super) fn merge_sort(
        &mut self,
        slice: &Slice<'b>,
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<()> {
        if slice.len.constant().is_some_and(|len| len <= SHORT_SLICE) {
            return self.insertion_sort(slice, ranking);
        }
        let b = self.b;
        // The size of the runs that are being made, and that of this pass's blocks.
        let run_size = b.local(b.u64(SHORT_BLOCK));
        let block_size = b.local(b.u64(SHORT_BLOCK));
        self.repeat(&mut |this, exit| {
            let run = run_size.get();
            let size = block_size.get();
            let is_merged = this.merge_pass(slice, size, ranking)?;
            this.when(is_merged & slice.len.ule(run), |this| {
                this.leave(exit, &Value::unit())
            })?;
            run_size.set(is_merged.select(run * 2, run));
            block_size.set(is_merged.select(run * 2, size >> 1));
            Ok(())
        })?;
        Ok(())
    }

    /// Halves or sorts each block of this size, and says whether all are now sorted.
    fn merge_pass(
        &mut self,
        slice: &Slice<'b>,
        size: Val<'b>,
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<Val<'b>> {
        let b = self.b;
        let next_start = b.local(slice.zero);
        let are_sorted = b.local(b.bool(true));
        self.repeat(&mut |this, exit| {
            let start = next_start.get();
            this.when(!start.ult(slice.len), |this| {
                this.leave(exit, &Value::unit())
            })?;
            next_start.set(start + size);
            let block = this.sub_slice(slice, start, size.umin(slice.len - start))?;
            let is_short = size.eq(SHORT_BLOCK);
            this.when(is_short, |this| this.insertion_sort(&block, ranking))?;
            this.when(!is_short, |this| {
                let descent = this.first_index(block.len - 1, &mut |this, index| {
                    this.is_reversed(&block, [index, index + 1], ranking)
                })?;
                let seam = descent + 1;
                this.when(seam.ult(block.len), |this| {
                    are_sorted.set(b.bool(false));
                    // The last block may lie wholly in its first half.
                    this.divide_runs(&block, seam, block.len.umin(size >> 1), ranking)
                })
            })
        })?;
        Ok(are_sorted.get())
    }

    /// Moves the `half` least elements of a block to its front. Its runs meet at `seam`.
    fn divide_runs(
        &mut self,
        block: &Slice<'b>,
        seam: Val<'b>,
        half: Val<'b>,
        ranking: &Ranking<Place<'b>>,
    ) -> Flow<()> {
        // The bounds on how many of them the first run has.
        let fewest = self.b.local(half - half.umin(block.len - seam));
        let most = self.b.local(half.umin(seam));
        self.repeat(&mut |this, exit| {
            let low = fewest.get();
            let high = most.get();
            this.when(!low.ult(high), |this| this.leave(exit, &Value::unit()))?;
            // The first run's next element is one of them unless it belongs after the last that the
            // second run would give. So a tie goes to the first run, and the sort is stable.
            let count = low + ((high - low) >> 1);
            let rival = seam + (half - count) - 1;
            let is_enough = this.is_reversed(block, [count, rival], ranking)?;
            fewest.set(is_enough.select(low, count + 1));
            most.set(is_enough.select(count, high));
            Ok(())
        })?;
        let kept = fewest.get();
        let leaving = seam - kept;
        let arriving = half - kept;
        let moved = self.sub_slice(block, kept, leaving + arriving)?;
        self.rotate_at(&moved, leaving)?;
        Ok(())
    }

    fn insertion_sort(&mut self, slice: &Slice<'b>, ranking: &Ranking<Place<'b>>) -> Flow<()> {
        self.for_indices(slice.len, &Value::unit(), &mut |this, _, sorted| {
            this.first_index(sorted, &mut |this, step| {
                let index = sorted - step;
                Ok(!this.put_in_order(slice, [index - 1, index], ranking)?)
            })?;
            Ok(())
        })?;
        Ok(())
    }
}
