//! Emits an FPGA's instructions on numbers of any width.
//!
//! The IR holds the bits of such a number in an `I64`. SPIR-V has an integer type for each width.

use rspirv::dr::Operand;
use rspirv::spirv::Op as Code;

use crate::error::Result;
use crate::ir::intrinsic::Number;
use crate::ir::{Call, Type};
use crate::spirv::Emitter;
use crate::spirv::writer::{Id, Sign, ids};

impl Emitter<'_> {
    pub(super) fn number(&mut self, number: &Number, call: &Call) -> Result<Option<Id>> {
        let mut operands = Vec::new();
        for (&value, (width, literals)) in call.operands.iter().zip(&number.operands) {
            let held = self.value(value);
            operands.push(Operand::IdRef(self.resize_number(held, u64::BITS, *width)));
            operands.extend(literals.iter().copied().map(Operand::from));
        }
        // A comparison has no width.
        let Some(width) = number.width else {
            return self.encode(number.row, Some(Type::Bool), operands);
        };
        let ty = self.w.int_type(width, Sign::Unsigned);
        let result = match number.part {
            None => self.encode_value(number.row, ty, operands)?,
            // The instruction gives two numbers, of which this call wants one.
            Some(part) => {
                let pair_type = self.w.vector_of(ty, 2);
                let pair = self.encode_value(number.row, pair_type, operands)?;
                self.w.extract_as(ty, pair, part)
            }
        };
        Ok(Some(self.resize_number(result, width, u64::BITS)))
    }

    fn resize_number(&mut self, bits: Id, from: u32, to: u32) -> Id {
        let ty = self.w.int_type(to, Sign::Unsigned);
        if from == to {
            bits
        } else {
            self.w.compute(Code::UConvert, ty, ids(&[bits]))
        }
    }
}
