//! Emits one row's instruction, and the address of a buffer.

use rspirv::spirv::{Capability, FPEncoding, Op as Code};

use crate::{
    catalog::{float, pointer::ADDRESS},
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
        if instruction.is(&float::FROM_E4M3) {
            return self.widen_float8(instruction, FPEncoding::Float8E4M3EXT, call);
        }
        if instruction.is(&float::FROM_E5M2) {
            return self.widen_float8(instruction, FPEncoding::Float8E5M2EXT, call);
        }
        if instruction.is(&float::TO_HALVES) {
            return self.narrow_pair(instruction, call);
        }
        let mut operands = self.operands(&call.operands);
        operands.extend(instruction.literal.map(Into::into));
        self.encode(instruction.row, Some(instruction.result), operands)
    }

    /// The instruction takes and gives vectors. The IR has two floats and a word.
    fn narrow_pair(&mut self, instruction: &Instruction, call: &Call) -> Result<Option<Id>> {
        self.w.require(Capability::RoundingModeRTE);
        let floats = self.operands(&call.operands);
        let wide_type = self.w.vector_type(Type::F32, 2);
        let half_type = self.w.float_type(16);
        let narrow_type = self.w.vector_of(half_type, 2);
        let wide = self.w.compute(Code::CompositeConstruct, wide_type, floats);
        let narrow = self.encode_value(instruction.row, narrow_type, ids(&[wide]))?;
        Ok(Some(self.w.op(Code::Bitcast, Type::I32, &[narrow])))
    }

    /// The IR holds both the 8-bit float and the `f16` as integers.
    fn widen_float8(
        &mut self,
        instruction: &Instruction,
        encoding: FPEncoding,
        call: &Call,
    ) -> Result<Option<Id>> {
        let code = self.operands(&call.operands);
        let narrow_type = self.w.encoded_float_type(8, encoding);
        let half_type = self.w.float_type(16);
        let narrow = self.w.compute(Code::Bitcast, narrow_type, code);
        let half = self.encode_value(instruction.row, half_type, ids(&[narrow]))?;
        Ok(Some(self.w.op(Code::Bitcast, Type::I16, &[half])))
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
