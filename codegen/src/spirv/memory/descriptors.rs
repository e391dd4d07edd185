//! Buffers behind descriptors, for a target that has no addresses. Each is an array of words in set
//! 0.

use rspirv::spirv::{Decoration, Op as Code, StorageClass};

use super::raw::{self, WORD};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Type};
use crate::spirv::Emitter;
use crate::spirv::dialect::{Mutability, Pointer};
use crate::spirv::writer::{Id, Pointee, Writer, ids};

impl Emitter<'_> {
    pub(super) fn load_words(&mut self, buffer: u32, access: &Access, ty: Type) -> Result<Id> {
        check_whole_words(ty)?;
        let mut words = Vec::new();
        for step in 0..ty.bytes() / WORD {
            let pointer = self.word_pointer(buffer, access, step);
            words.push(self.read(pointer, Type::I32));
        }
        let whole = raw::join(&mut self.w, &words, WORD);
        Ok(raw::to_type(&mut self.w, whole, ty))
    }

    pub(super) fn store_words(
        &mut self,
        buffer: u32,
        access: &Access,
        value: Id,
        ty: Type,
    ) -> Result<()> {
        check_whole_words(ty)?;
        let whole = raw::from_type(&mut self.w, value, ty);
        let words = raw::split(&mut self.w, whole, ty.bytes(), WORD);
        for (step, word) in (0..).zip(words) {
            let pointer = self.word_pointer(buffer, access, step);
            self.write(pointer, word);
        }
        Ok(())
    }

    pub(super) fn first_word(
        &mut self,
        buffer: u32,
        access: &Access,
        pointee: Pointee,
    ) -> Result<Pointer> {
        if pointee != Type::I32.into() {
            let what = "an atomic that is not a 32-bit integer, or a native matrix";
            return Err(needs_addresses(what));
        }
        Ok(self.word_pointer(buffer, access, 0))
    }

    /// Points `step` words past the start of an access, or at the buffer's first word if a guard
    /// fails.
    fn word_pointer(&mut self, buffer: u32, access: &Access, step: u32) -> Pointer {
        let mut bytes = self.value(access.offset);
        if self.kernel.ty(access.offset) == Type::I64 {
            // A binding has less than 4 GiB.
            bytes = self.w.op(Code::UConvert, Type::I32, &[bytes]);
        }
        let first = self.w.op_by(Code::ShiftRightLogical, bytes, WORD.ilog2());
        let mut index = self.w.op_by(Code::IAdd, first, step);
        if let Some(guard) = access.guard {
            let operands = [self.value(guard), index, self.w.int(0)];
            index = self.w.op(Code::Select, Type::I32, &operands);
        }
        let binding = self.arguments.layout.bindings[buffer as usize];
        let binding = binding.expect("a slice that is used has a binding");
        Pointer {
            id: self.bound_word(binding, self.mutability(buffer), index),
            operands: Vec::new(),
        }
    }

    /// Points at a word of the buffer at a binding.
    pub(super) fn bound_word(&mut self, binding: u32, mutability: Mutability, index: Id) -> Id {
        let w = &mut self.w;
        let known = self.bound.entry(binding);
        let variable = *known.or_insert_with(|| declare_buffer(w, binding, mutability));
        let path = [variable, w.int(0), index];
        w.chain(StorageClass::StorageBuffer, Type::I32, &path)
    }
}

fn declare_buffer(w: &mut Writer, binding: u32, mutability: Mutability) -> Id {
    let word = w.ty(Type::I32);
    let array = w.declare(Code::TypeRuntimeArray, None, ids(&[word]));
    let block = w.block_type(array, WORD);
    let decoration = match mutability {
        Mutability::ReadOnly => Decoration::NonWritable,
        // Without Vulkan's memory model, a barrier passes on only what is coherent.
        Mutability::Writable => Decoration::Coherent,
    };
    w.decorate_member(block, 0, decoration);
    let variable = w.global(StorageClass::StorageBuffer, block);
    w.bind(variable, binding);
    variable
}

fn check_whole_words(ty: Type) -> Result<()> {
    if ty.bytes() < WORD {
        return Err(needs_addresses("an access of 8 or 16 bits"));
    }
    Ok(())
}

/// The error for what cannot be done to a buffer behind a descriptor.
pub(in crate::spirv) fn needs_addresses(what: &str) -> CompileError {
    CompileError::unsupported(format!(
        "this target's buffers are words behind descriptors, so it cannot have {what}"
    ))
}
