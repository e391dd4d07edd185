//! The iterators that cut a slice where a closure says: `split`, `chunk_by` and their like.

use super::{End, advance::Demand, stateful::Stateful};
use crate::{
    build::Val,
    lower::{Flow, Lowerer, place::Place, value::Value},
};

/// Where a slice is cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// At an element that matches, which belongs to no piece.
    At,
    /// After an element that matches.
    After,
    /// Between two neighbours that do not match.
    Between,
}

impl<'b> Lowerer<'b> {
    /// An iterator over the pieces of a sequence, of which there are at most `allowed`.
    pub(super) fn pieces(
        &mut self,
        cut: Cut,
        sequence: &Place<'b>,
        predicate: &Value<'b>,
        allowed: Option<&Value<'b>>,
    ) -> Flow<Value<'b>> {
        let rest = self.reference(sequence.clone())?;
        let unlimited = Value::usize(self.b.u64(u64::MAX));
        let allowed = allowed.cloned().unwrap_or(unlimited);
        Ok(Stateful::Pieces(cut).of([rest, predicate.clone(), allowed]))
    }

    /// The first of `0..count` that passes `test`, or `count`.
    pub(super) fn first_index(
        &mut self,
        count: Val<'b>,
        test: &mut dyn FnMut(&mut Self, Val<'b>) -> Flow<Val<'b>>,
    ) -> Flow<Val<'b>> {
        let found = self.for_indices(count, &Value::usize(count), &mut |this, exit, index| {
            let passes = test(this, index)?;
            this.when(passes, |this| this.leave(exit, &Value::usize(index)))
        })?;
        self.val(&found)
    }

    pub(super) fn next_piece(
        &mut self,
        cut: Cut,
        record: &Place<'b>,
        from: End,
        demand: &mut Demand<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let [rest, predicate, allowed] = self.parts(record)?;
        let sequence = self.deref(&rest)?;
        let (sequence, len) = self.sequence(&sequence)?;
        let zero = len.like(0);
        let matches = |this: &mut Self, indices: &[Val<'b>]| {
            let mut arguments = Vec::new();
            for &index in indices {
                let element = this.element(&sequence, index)?;
                arguments.push(this.reference(element)?);
            }
            let verdict = this.invoke(&predicate, arguments)?;
            this.val(&verdict)
        };
        // The index that is `step` in from this end of `0..count`.
        let inwards = |step, count: Val<'b>| match from {
            End::Front => step,
            End::Back => count - 1 - step,
        };

        // How long the piece is, and how many elements it uses up.
        let (size, used) = if cut == Cut::At {
            let pieces_left = self.get_num(&allowed)?.val;
            demand(self, !pieces_left.eq(0))?;
            // The last piece that is allowed is all the rest.
            let searched = pieces_left.eq(1).select(zero, len);
            let step = self.first_index(searched, &mut |this, step| {
                matches(this, &[inwards(step, len)])
            })?;
            let is_found = step.ult(searched);
            self.write(&allowed, &Value::usize(is_found.select(pieces_left - 1, 0)))?;
            (is_found.select(step, len), is_found.select(step + 1, len))
        } else {
            demand(self, !len.eq(0))?;
            // Gap `i` lies after element `i`.
            let gaps = len - 1;
            let step = self.first_index(gaps, &mut |this, step| {
                let gap = inwards(step, gaps);
                if cut == Cut::After {
                    matches(this, &[gap])
                } else {
                    Ok(!matches(this, &[gap, gap + 1])?)
                }
            })?;
            (step + 1, step + 1)
        };

        let (piece_start, rest_start) = match from {
            End::Front => (zero, used),
            End::Back => (len - size, zero),
        };
        let remaining = self.subsequence(&sequence, rest_start, len - used)?;
        let remaining = self.reference(remaining)?;
        self.write(&rest, &remaining)?;
        let piece = self.subsequence(&sequence, piece_start, size)?;
        self.reference(piece)
    }
}
