//! Moves values between the lanes of a subgroup, a word at a time.

use spirl_trace::intrinsic::Shuffle;

use super::{Call, Lowered, support::ids};
use crate::{
    build::Val,
    catalog::{Row, subgroup as rows},
    ir::{
        self, Intrinsic, Op,
        intrinsic::{Group, Transfer},
    },
    lower::{Flow, Lowerer, value::Value},
};

impl<'b> Lowerer<'b> {
    pub(super) fn shuffle_intrinsic(
        &mut self,
        which: Shuffle,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        match which {
            Shuffle::FromLane => self.shuffle(call).map(Lowered::Value),
            Shuffle::Broadcast => self.broadcast(call),
            Shuffle::Xor => self.shuffle_xor(call),
            Shuffle::UpAcross => self.shuffle_across(&rows::SHUFFLE_UP, Transfer::ShuffleUp, call),
            Shuffle::DownAcross => {
                self.shuffle_across(&rows::SHUFFLE_DOWN, Transfer::ShuffleDown, call)
            }
        }
    }

    fn shuffle(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [value, source] = self.arguments(call)?;
        let lane = self.wrapped_lane(source)?;
        let is_intels = self.has_instruction(&rows::SHUFFLE_INTEL);
        self.move_words(value, |word| {
            if is_intels {
                return intels_shuffle(Transfer::Shuffle, &[word, lane]);
            }
            let shuffle = Op::Shuffle {
                value: word.id,
                lane: lane.id,
            };
            word.builder.op(ir::Type::I32, shuffle)
        })
    }

    /// The portable body is a shuffle.
    fn broadcast(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [value, source] = self.arguments(call)?;
        // Lanes that disagreed on the source would be undefined behaviour.
        if !source.is_constant() || !self.is_native(&rows::BROADCAST)? {
            return Ok(Lowered::Portable);
        }
        let lane = self.wrapped_lane(source)?;
        let moved = self.move_words(value, |word| {
            let broadcast = Intrinsic::Group(Group::Broadcast).call(None, [word.id, lane.id]);
            word.builder.op(ir::Type::I32, broadcast)
        })?;
        Ok(moved.into())
    }

    /// The portable body is a shuffle, which is as good as Intel's instruction.
    fn shuffle_xor(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [value, mask] = self.arguments(call)?;
        if !self.has_instruction(&rows::SHUFFLE_XOR) {
            return Ok(Lowered::Portable);
        }
        let mask = self.wrapped_lane(mask)?;
        self.move_words(value, |word| {
            intels_shuffle(Transfer::ShuffleXor, &[word, mask])
        })
        .map(Lowered::Value)
    }

    /// A shuffle from two sources, which pairs each word of one with the same word of the other.
    fn shuffle_across(
        &mut self,
        row: &'static Row,
        op: Transfer,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let [first, second, delta] = self.arguments(call)?;
        // Two values of one enum may have different words.
        let has_enum = first.any(&|part| matches!(part, Value::Enum(..)));
        if !self.is_native(row)? || has_enum {
            return Ok(Lowered::Portable);
        }
        self.pin_width()?;
        let mut seconds = self.words(second)?.into_iter();
        let delta = self.val_argument(delta)?.resize(ir::Type::I32);
        let moved = self.map_words(first, &mut |word| {
            intels_shuffle(op, &[word, seconds.next().unwrap_or(word), delta])
        })?;
        Ok(moved.into())
    }

    /// A lane's number, modulo the width of the subgroup.
    fn wrapped_lane(&mut self, lane: &Value<'b>) -> Flow<Val<'b>> {
        let lane = self.val_argument(lane)?.resize(ir::Type::I32);
        Ok(lane & u64::from(self.pin_width()? - 1))
    }

    /// Like [`Lowerer::map_words`]. A constant is the same in every lane, and stays where it is.
    fn move_words(
        &mut self,
        value: &Value<'b>,
        each: impl Fn(Val<'b>) -> Val<'b>,
    ) -> Flow<Value<'b>> {
        self.map_words(value, &mut |word| {
            if word.constant().is_some() {
                word
            } else {
                each(word)
            }
        })
    }
}

fn intels_shuffle<'b>(op: Transfer, operands: &[Val<'b>]) -> Val<'b> {
    let shuffle = Intrinsic::Transfer(op).call(None, ids(operands));
    operands[0].builder.op(ir::Type::I32, shuffle)
}
