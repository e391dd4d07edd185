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
        memory::needs_addresses,
        writer::{Id, ids},
    },
};

impl Emitter<'_> {
    /// A row whose operands are just the call's, and then perhaps one literal.
    pub(super) fn instruction(
        &mut self,
        instruction: &Instruction,
        call: &Call,
    ) -> Result<Option<Id>> {
        let mut operands = self.operands(&call.operands);
        operands.extend(instruction.literal.map(Into::into));
        self.encode(instruction.row, Some(instruction.result), operands)
    }

    /// The address of a buffer as an `I64`, which on Vulkan it is already.
    pub(super) fn buffer_address(&mut self, Address(param): Address) -> Result<Option<Id>> {
        if self.target.uses_descriptors {
            return Err(needs_addresses("an address"));
        }
        let address = self.arguments.param(param);
        if self.is_vulkan() {
            Ok(Some(address))
        } else {
            self.encode(&ADDRESS, Some(Type::I64), ids(&[address]))
        }
    }
}
