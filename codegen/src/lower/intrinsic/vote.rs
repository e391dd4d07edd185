//! Votes and ballots of a subgroup.

use spirl_trace::{Scalar, intrinsic::Vote};

use super::{Call, Lowered, support::ids};
use crate::{
    build::Val,
    catalog::{Row, subgroup as rows},
    ir::{
        self, Intrinsic, Op,
        intrinsic::{Group, Span},
    },
    lower::{Flow, Lowerer, value::Value},
};

/// The 32-bit words of a ballot, which has room for 128 lanes.
const BALLOT_WORDS: u32 = 4;

impl<'b> Lowerer<'b> {
    pub(super) fn vote_intrinsic(&mut self, which: Vote, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [argument] = self.arguments(call)?;
        match which {
            Vote::Any => {
                let condition = self.val_argument(argument)?;
                self.pin_width()?;
                Ok(Value::bool(self.b.op(ir::Type::Bool, Op::Any(condition.id))).into())
            }
            Vote::All => {
                let condition = self.val_argument(argument)?;
                self.pin_width()?;
                Ok(Value::bool(self.group_op(ir::Type::Bool, Group::All, &[condition])).into())
            }
            Vote::Ballot => self.ballot(argument),
            Vote::Count => self.query_ballot(&rows::COUNT, Group::Count(Span::All), argument),
            Vote::CountBefore => {
                self.query_ballot(&rows::COUNT, Group::Count(Span::Exclusive), argument)
            }
            Vote::CountThrough => {
                self.query_ballot(&rows::COUNT, Group::Count(Span::Inclusive), argument)
            }
            Vote::Lowest => self.query_ballot(&rows::FIRST, Group::Lowest, argument),
        }
    }

    fn ballot(&mut self, condition: &Value<'b>) -> Flow<Lowered<'b>> {
        let condition = self.val_argument(condition)?;
        if !self.is_native(&rows::BALLOT)? {
            return Ok(Lowered::Portable);
        }
        let lanes = self.pin_width()?;
        let ballot = self.group_op(ir::Type::I32x4, Group::Ballot, &[condition]);
        let words = (0..BALLOT_WORDS).map(|index| {
            // A word past the last lane is a constant, so what is done with it folds.
            let word = if index * u32::BITS < lanes {
                ballot.bytes(index * 4, 4)
            } else {
                self.b.u32(0)
            };
            Value::scalar(Scalar::U32, word)
        });
        Ok(Value::Array(words.collect()).into())
    }

    /// An instruction that takes a ballot, and gives a count or a lane.
    fn query_ballot(
        &mut self,
        row: &'static Row,
        op: Group,
        ballot: &Value<'b>,
    ) -> Flow<Lowered<'b>> {
        if !self.is_native(row)? {
            return Ok(Lowered::Portable);
        }
        self.pin_width()?;
        let words = self.words(ballot)?;
        let answer = self.group_op(ir::Type::I32, op, &[self.b.join(&words)]);
        Ok(Value::usize(answer).into())
    }

    /// Emits an operation among the active lanes.
    pub(super) fn group_op(&self, result: ir::Type, op: Group, operands: &[Val<'b>]) -> Val<'b> {
        let call = Intrinsic::Group(op).call(None, ids(operands));
        self.b.op(result, call)
    }
}
