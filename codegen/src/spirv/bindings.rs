//! Buffers behind descriptors, for a target that has no addresses. Each is an array of words in set
//! 0.

use rspirv::spirv::{Decoration, Op as Code, StorageClass};

use super::Emitter;
use super::writer::{Id, Writer, ids};
use crate::ir::{Param, Type};

/// The bindings of the arguments and of the fault record. The slices follow, in order.
pub(super) const ARGUMENTS: u32 = 0;
pub(super) const FAULTS: u32 = 1;
pub(super) const FIRST_SLICE: u32 = 2;

impl Writer {
    /// Declares the variable of a block with this many members.
    pub fn bind(&mut self, block: Id, members: u32, binding: u32, writable: bool) -> Id {
        // Without Vulkan's memory model, a barrier passes on only what is coherent.
        let access = if writable {
            Decoration::Coherent
        } else {
            Decoration::NonWritable
        };
        (0..members).for_each(|member| self.decorate_member(block, member, access, None));
        let variable = self.global(StorageClass::StorageBuffer, block);
        self.decorate(variable, Decoration::DescriptorSet, Some(0u32.into()));
        self.decorate(variable, Decoration::Binding, Some(binding.into()));
        variable
    }
}

impl Emitter<'_> {
    /// Points at a word of a slice, or with `None` of the fault record.
    pub(super) fn bound_word(&mut self, buffer: Option<u32>, index: Id) -> Id {
        let (binding, param) = match buffer.map(|param| param as usize) {
            Some(param) => (
                self.arguments.layout.bindings[param],
                Some(self.kernel.params[param]),
            ),
            None => (Some(FAULTS), None),
        };
        let w = &mut self.w;
        let binding = binding.expect("a slice that is used has a binding");
        let variable = *self.bound.entry(binding).or_insert_with(|| {
            let word = w.ty(Type::I32);
            let array = w.declare(Code::TypeRuntimeArray, None, ids(&[word]));
            w.decorate(array, Decoration::ArrayStride, Some(4u32.into()));
            let block = w.declare(Code::TypeStruct, None, ids(&[array]));
            w.decorate(block, Decoration::Block, None);
            w.decorate_member(block, 0, Decoration::Offset, Some(0u32.into()));
            w.bind(
                block,
                1,
                binding,
                !matches!(
                    param,
                    Some(Param::Buffer {
                        writable: false,
                        ..
                    })
                ),
            )
        });
        let member = w.int(0);
        w.chain(
            StorageClass::StorageBuffer,
            Type::I32,
            &[variable, member, index],
        )
    }

    /// Points at the first word of the fault record.
    pub(super) fn fault_word(&mut self) -> Id {
        if self.target.uses_descriptors {
            let first = self.w.int(0);
            return self.bound_word(None, first);
        }
        let [record, _] = self.arguments.fault_record();
        self.dialect
            .buffer_pointer(&mut self.w, record, Type::I32.into(), 4, true)
            .id
    }
}
