//! Split barriers, asynchronous copies, and the memory that a workgroup's reductions go through.

use spirl_targets::TargetInternals;
use spirl_trace::{Instance, Scalar, Type, intrinsic};

use crate::{
    build::Val,
    catalog::workgroup as rows,
    ir::{
        self, Access, Intrinsic, Op, Param, Root, Scope, Shared,
        intrinsic::{Sync, Transfer},
    },
    lower::{
        Flow, Frame, Lowerer, memory,
        place::{Place, Referent},
        value::{Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub fn workgroup(
        &mut self,
        name: &str,
        _: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let is_split = |frame: &Frame<'_>| {
            frame.instance.function.intrinsic()
                == Some(intrinsic::Intrinsic::Barrier(intrinsic::Barrier::Split))
        };
        match (name, arguments) {
            ("barrier" | "split_barrier", _) if self.frames.iter().any(is_split) => {
                return self.refuse(
                    "a barrier cannot be inside the work of `split_barrier`; move it before or \
                     after that",
                );
            }
            ("split_arrive", []) if self.is_native(&rows::WAIT)? => {
                b.effect(Intrinsic::Sync(Sync::Arrive).call(None, []))
            }
            ("split_arrive", []) => {}
            ("split_wait", []) if self.is_native(&rows::WAIT)? => {
                b.effect(Intrinsic::Sync(Sync::Wait).call(None, []))
            }
            ("split_wait", []) => b.effect(Op::Barrier(Scope::Workgroup)),

            ("gather", [dense, strided, stride]) if self.is_native(&rows::COPY)? => {
                return self.start_copy(dense, strided, stride, false);
            }
            ("scatter", [strided, dense, stride]) if self.is_native(&rows::COPY)? => {
                return self.start_copy(dense, strided, stride, true);
            }
            ("wait_for_copy", [Value::Enum(_, _, variants)]) => {
                if let Some(Value::Record(_, event)) = &variants[1] {
                    b.effect(
                        Intrinsic::Transfer(Transfer::Await).call(None, [self.val(&event[0])?.id]),
                    );
                }
            }
            ("prefetch", [slice])
                if self.is_native(&rows::PREFETCH)?
                    || self.target.quirks().prefetches_by_loading =>
            {
                let (place, len) = self.slice(slice)?;
                self.with_target(&place, &|_, target| {
                    if let Referent::Memory(root @ Root::Buffer(_), offset, ty) = target {
                        let access = memory::access(*root, *offset);
                        let bytes = len * ty.bytes() as u64;
                        b.effect(
                            Intrinsic::Transfer(Transfer::Prefetch).call(Some(access), [bytes.id]),
                        );
                    }
                    Ok(Value::unit())
                })?;
            }

            ("is_in_a_loop", []) => return Ok(Some(Value::bool(b.bool(!self.loops.is_empty())))),
            ("scratch", [like, Value::Scalar(count)]) if let Some(count) = count.val.constant() => {
                let bytes = (self.words(like)?.len() as u64 * 4 * count)
                    .max(1)
                    .next_multiple_of(16);
                b.kernel_mut()
                    .shared
                    .push(Shared::new(bytes.try_into().unwrap_or(!15), b.here()));
                let root = Root::Shared(b.kernel().shared.len() as u32 - 1);
                return self
                    .reference(Place::of(Referent::Memory(
                        root,
                        b.u64(0),
                        Type::Scalar(Scalar::U32),
                    )))
                    .map(Some);
            }
            ("scratch_put", [slots, slot, value]) => {
                let mut next = self.scratch_words(slots, slot, value)?;
                self.words(value)?
                    .into_iter()
                    .for_each(|word| b.effect(Op::Store(next(), word.id)));
            }
            ("scratch_take", [slots, slot, like]) => {
                let mut next = self.scratch_words(slots, slot, like)?;
                return self
                    .map_words(like, &mut |_| b.op(ir::Type::I32, Op::Load(next())))
                    .map(Some);
            }
            _ => return Ok(None),
        }
        Ok(Some(Value::unit()))
    }

    /// Gives the words of a slot one after another.
    fn scratch_words(
        &mut self,
        slots: &Value<'b>,
        slot: &Value<'b>,
        like: &Value<'b>,
    ) -> Flow<impl FnMut() -> Access + use<'b>> {
        let place = self.peel(Place::frozen(slots.clone()))?;
        let [Referent::Memory(root, ..)] = place.referents[..] else {
            return self.mismatch("workgroup memory");
        };
        let start: Val<'b> = self.val(slot)? * (self.words(like)?.len() as u64 * 4);
        let mut word: u64 = 0;
        Ok(move || {
            word += 1;
            memory::access(root, start + (word - 1) * 4)
        })
    }

    /// `None` unless the copy is between workgroup memory and a buffer, with the stride in the
    /// buffer.
    fn start_copy(
        &mut self,
        dense: &Value<'b>,
        strided: &Value<'b>,
        stride: &Value<'b>,
        to_buffer: bool,
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let (dense, count) = self.slice(dense)?;
        let (strided, _) = self.slice(strided)?;
        let (
            &[Referent::Memory(near @ Root::Shared(_), near_offset, Type::Scalar(scalar))],
            &[Referent::Memory(far @ Root::Buffer(param), far_offset, _)],
        ) = (&dense.referents[..], &strided.referents[..])
        else {
            return Ok(None);
        };
        // A cast from narrower elements may leave the slice unaligned.
        let is_narrower = |bytes: u32| !bytes.is_multiple_of(scalar.bytes());
        if matches!(b.kernel().params[param as usize], Param::Buffer { element_bytes, .. } if is_narrower(element_bytes))
        {
            return Ok(None);
        }
        let element = ir_type(scalar);
        let stride = self.val(stride)?;
        let stage = Intrinsic::Transfer(Transfer::Stage(element))
            .call(Some(memory::access(near, near_offset)), []);
        let operands = [b.op(ir::Type::I32, stage).id, count.id, stride.id];
        let copy = Intrinsic::Transfer(Transfer::Copy { element, to_buffer })
            .call(Some(memory::access(far, far_offset)), operands);
        Ok(Some(self.some(Value::scalar(
            Scalar::U32,
            b.op(ir::Type::I32, copy),
        ))))
    }
}
