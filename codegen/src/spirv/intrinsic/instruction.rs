//! Emits one row's instruction, and the address of a buffer.

use crate::{
    catalog::pointer::ADDRESS,
    error::Result,
    ir::{
        Call, Type,
        intrinsic::{Address, Instruction},
    },
    spirv::{
        Emitter,
        writer::{Id, ids},
    },
};

impl Emitter<'_> {
    pub(super) fn instruction(
        &mut self,
        instruction: &Instruction,
        call: &Call,
    ) -> Result<Option<Id>> {
        let mut operands = self.operands(&call.operands);
        operands.extend(instruction.literal.map(Into::into));
        self.encode(instruction.row, Some(instruction.result), operands)
    }

    pub(super) fn buffer_address(&mut self, Address(param): Address) -> Result<Option<Id>> {
        if self.target.uses_descriptors {
            return Err(crate::spirv::memory::needs_addresses("an address"));
        }
        let address = self.arguments.param(param);
        if self.is_vulkan() {
            Ok(Some(address))
        } else {
            self.encode(&ADDRESS, Some(Type::I64), ids(&[address]))
        }
    }
}
