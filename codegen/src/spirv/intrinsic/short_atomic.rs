//! Emits atomic loads, stores and exchanges of 16 bits, which SPIR-V lacks, as atomics on the word
//! that holds them.
//!
//! A load reads the word and takes its half. A write must leave the other half as it is, so it
//! exchanges the whole word, and tries again for as long as others change that:
//!
//! ```text
//! loop {
//!     word = load(pointer)
//!     seen = compare_exchange(pointer, word, word with the new half)
//!     if seen == word { break }
//! }
//! ```

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{LoopControl, Op as Code, StorageClass};

use crate::error::Result;
use crate::ir::intrinsic::{Atomic, AtomicOp, Ordering};
use crate::ir::{Access, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::memory::needs_addresses;
use crate::spirv::writer::{Id, Writer, ids};

/// The bit of an address that is set in the upper half of a word.
const UPPER_HALF: u32 = 2;

/// One half of a word in memory. The word lies inside the allocation, since those are aligned and
/// padded.
#[derive(Clone, Copy)]
struct Half {
    /// Points at the word.
    pointer: Id,
    /// The bit of the word at which the half starts, as an `I32`.
    shift: Id,
}

impl Half {
    /// `byte` is the `I32` position of the half in the word.
    fn new(w: &mut Writer, pointer: Id, byte: Id) -> Self {
        let shift = w.op_by(Code::ShiftLeftLogical, byte, u8::BITS.ilog2());
        Self { pointer, shift }
    }

    /// This half of a value of the word.
    fn extract(self, w: &mut Writer, word: Id) -> Id {
        let shifted = w.op(Code::ShiftRightLogical, Type::I32, &[word, self.shift]);
        w.op(Code::UConvert, Type::I16, &[shifted])
    }

    /// A value of the word, in which this half is `old`, with `new` in its place.
    fn replace(self, w: &mut Writer, word: Id, old: Id, new: Id) -> Id {
        let change = w.op(Code::BitwiseXor, Type::I16, &[old, new]);
        let change = w.op(Code::UConvert, Type::I32, &[change]);
        let change = w.op(Code::ShiftLeftLogical, Type::I32, &[change, self.shift]);
        w.op(Code::BitwiseXor, Type::I32, &[word, change])
    }
}

impl Emitter<'_> {
    /// Gives the 16 bits that memory held. `values` are the operands of the IR's atomic.
    pub(super) fn short_atomic(
        &mut self,
        atomic: Atomic,
        access: &Access,
        values: &[Id],
    ) -> Result<Id> {
        let half = self.find_half(access)?;
        if atomic.op == AtomicOp::Load {
            let word = self.load_word(atomic, half);
            return Ok(half.extract(&mut self.w, word));
        }

        let [header, body, next_trip, merge] = std::array::from_fn(|_| self.w.id());
        self.w.terminate(Code::Branch, &[header]);
        self.w.begin(header);
        let targets = vec![IdRef(merge), IdRef(next_trip), LoopControl::NONE.into()];
        self.w.run(Code::LoopMerge, targets);
        self.w.terminate(Code::Branch, &[body]);
        self.w.begin(body);
        let attempt = self.try_to_write(atomic, half, values[0], values.get(1).copied());
        let targets = [attempt.is_done, merge, next_trip];
        self.w.terminate(Code::BranchConditional, &targets);
        self.w.begin(next_trip);
        self.w.terminate(Code::Branch, &[header]);
        self.w.begin(merge);
        Ok(attempt.old)
    }

    fn load_word(&mut self, load: Atomic, half: Half) -> Id {
        let operands = self.atomic_operands(load, half.pointer);
        self.w.op(Code::AtomicLoad, Type::I32, &operands)
    }

    /// One trip of a write's loop. If the atomic compares, it writes only over `wanted`.
    fn try_to_write(&mut self, atomic: Atomic, half: Half, new: Id, wanted: Option<Id>) -> Attempt {
        let load = Atomic {
            op: AtomicOp::Load,
            ordering: Ordering::Relaxed,
            ..atomic
        };
        let word = self.load_word(load, half);
        let held = half.extract(&mut self.w, word);

        let mut exchange = atomic;
        let mut expected = word;
        match wanted {
            Some(wanted) => expected = half.replace(&mut self.w, word, held, wanted),
            None => exchange.op = AtomicOp::CompareExchange(Ordering::Relaxed),
        }
        let mut operands = self.atomic_operands(exchange, half.pointer);
        let w = &mut self.w;
        operands.extend([half.replace(w, word, held, new), expected]);
        let seen = w.op(Code::AtomicCompareExchange, Type::I32, &operands);

        let old = half.extract(w, seen);
        let mut is_done = w.op(Code::IEqual, Type::Bool, &[seen, expected]);
        if let Some(wanted) = wanted {
            // A difference in this half is a failure, and only one in the other is worth a retry.
            let has_failed = w.op(Code::INotEqual, Type::Bool, &[old, wanted]);
            is_done = w.op(Code::LogicalOr, Type::Bool, &[is_done, has_failed]);
        }
        Attempt { old, is_done }
    }

    fn find_half(&mut self, access: &Access) -> Result<Half> {
        let address = match access.root {
            // The units are words, so a pointer is rounded down to one already.
            Root::Shared(_) if self.has_units() => {
                let operands = [self.value(access.offset), self.w.int(UPPER_HALF)];
                let pointer = self.pointer(access, Type::I32)?.id;
                let byte = self.w.op(Code::BitwiseAnd, Type::I32, &operands);
                return Ok(Half::new(&mut self.w, pointer, byte));
            }
            Root::Shared(_) => self.pointer(access, Type::I8)?.id,
            Root::Buffer(_) if self.target.uses_descriptors => {
                return Err(needs_addresses("a 16-bit atomic"));
            }
            Root::Buffer(buffer) => self.address(buffer, access.offset),
        };
        let bits = if self.is_vulkan() {
            address
        } else {
            self.w.op(Code::ConvertPtrToU, Type::I64, &[address])
        };
        let mask = self.w.constant(Type::I64, UPPER_HALF.into());
        let byte = self.w.op(Code::BitwiseAnd, Type::I64, &[bits, mask]);
        let back = self.w.op(Code::SNegate, Type::I64, &[byte]);
        let pointer = self.word_at(access.root, address, back);
        let byte = self.w.op(Code::UConvert, Type::I32, &[byte]);
        Ok(Half::new(&mut self.w, pointer, byte))
    }

    /// Points at the word that is `bytes`, an `I64`, past a byte of a root.
    fn word_at(&mut self, root: Root, address: Id, bytes: Id) -> Id {
        let w = &mut self.w;
        match root {
            Root::Shared(_) => {
                let byte = w.ty(Type::I8);
                let ty = w.pointer_type(StorageClass::Workgroup, byte);
                let start = w.compute(Code::PtrAccessChain, ty, ids(&[address, bytes]));
                w.cast_byte_pointer(StorageClass::Workgroup, start, Type::I32.into())
            }
            Root::Buffer(_) => {
                let start = self.dialect.advance(w, address, bytes);
                self.writable_pointer(start, Type::I32, Type::I32.bytes())
                    .id
            }
        }
    }
}

/// The outcome of one trip of a write's loop.
struct Attempt {
    /// The half that the exchange saw.
    old: Id,
    is_done: Id,
}
