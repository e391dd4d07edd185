//! The workgroup memory through which a workgroup's reductions pass values of any type.
//!
//! It is an array of *entries*, each of which holds the words of one value.

use spirl_trace::{Scalar, Type, intrinsic::Scratch};

use super::{Call, memory::SHARED_ALIGNMENT, words::WORD_BYTES};
use crate::{
    build::Val,
    ir::{self, Access, Op, Root, Shared},
    lower::{
        Flow, Lowerer, memory,
        place::{Place, Referent},
        value::Value,
    },
};

/// Steps through the words of one entry.
struct Cursor<'b> {
    root: Root,
    /// The offset of the entry.
    start: Val<'b>,
    /// The bytes of the entry that have been passed.
    passed: u64,
}

impl Cursor<'_> {
    fn next_word(&mut self) -> Access {
        let access = memory::access(self.root, self.start + self.passed);
        self.passed += u64::from(WORD_BYTES);
        access
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn scratch_intrinsic(
        &mut self,
        which: Scratch,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let b = self.b;
        match which {
            Scratch::Allocate | Scratch::Common => {
                let [like, count] = self.arguments(call)?;
                let bytes = self.scratch_bytes(like, self.constant_argument(count)?)?;
                let root = if matches!(which, Scratch::Common) {
                    self.common_scratch(bytes)
                } else {
                    self.allocate_shared(Shared::new(bytes, b.here()))
                };
                let first_word = Referent::Memory(root, b.u64(0), Type::Scalar(Scalar::U32));
                self.reference(Place::of(first_word))
            }
            Scratch::Put => {
                let [scratch, index, value] = self.arguments(call)?;
                let mut cursor = self.scratch_entry(scratch, index, value)?;
                for word in self.words(value)? {
                    b.effect(Op::Store(cursor.next_word(), word.id));
                }
                Ok(Value::unit())
            }
            Scratch::Take => {
                let [scratch, index, like] = self.arguments(call)?;
                let mut cursor = self.scratch_entry(scratch, index, like)?;
                self.map_words(like, &mut |_| {
                    b.op(ir::Type::I32, Op::Load(cursor.next_word()))
                })
            }
            Scratch::IsInLoop => Ok(Value::bool(b.bool(!self.loops.is_empty()))),
        }
    }

    /// The size of an allocation of `count` entries for values such as `like`.
    fn scratch_bytes(&mut self, like: &Value<'b>, count: u64) -> Flow<u32> {
        const LARGEST: u32 = u32::MAX - (SHARED_ALIGNMENT - 1);
        let needed = self.scratch_entry_bytes(like)? * count;
        let padded = needed.max(1).next_multiple_of(SHARED_ALIGNMENT.into());
        // A size that does not fit is past every target's limit, and is refused with the total.
        Ok(u32::try_from(padded).unwrap_or(LARGEST))
    }

    /// The kernel's one common allocation, grown to at least `bytes`.
    fn common_scratch(&self, bytes: u32) -> Root {
        /// No variable has this name.
        const NAME: Option<&str> = Some("workgroup::scan");
        for (index, shared) in (0..).zip(&mut self.b.kernel_mut().shared) {
            if shared.name == NAME {
                shared.bytes = shared.bytes.max(bytes);
                return Root::Shared(index);
            }
        }
        self.allocate_shared(Shared {
            name: NAME,
            ..Shared::new(bytes, self.b.here())
        })
    }

    fn scratch_entry_bytes(&mut self, like: &Value<'b>) -> Flow<u64> {
        Ok(self.words(like)?.len() as u64 * u64::from(WORD_BYTES))
    }

    fn scratch_entry(
        &mut self,
        scratch: &Value<'b>,
        index: &Value<'b>,
        like: &Value<'b>,
    ) -> Flow<Cursor<'b>> {
        let place = self.peel(Place::frozen(scratch.clone()))?;
        let [Referent::Memory(root, ..)] = place.referents[..] else {
            return self.broken("one allocation of workgroup memory");
        };
        Ok(Cursor {
            root,
            start: self.val_argument(index)? * self.scratch_entry_bytes(like)?,
            passed: 0,
        })
    }
}
