//! Emits an FPGA's instructions on numbers of any width, each of which is an integer type of its
//! own.

use rspirv::{dr::Operand, spirv::Op as Code};

use crate::{
    error::Result,
    ir::{Call, Type, intrinsic::Number},
    spirv::{
        Emitter,
        writer::{Id, ids},
    },
};

impl Emitter<'_> {
    pub(super) fn number(&mut self, number: &Number, call: &Call) -> Result<Option<Id>> {
        let mut operands = Vec::new();
        for (&value, (width, literals)) in call.operands.iter().zip(&number.operands) {
            let code = self.value(value);
            operands.push(Operand::IdRef(self.resize_code(code, 64, *width)));
            operands.extend(literals.iter().map(|&literal| Operand::from(literal)));
        }
        let Some(width) = number.width else {
            return self.encode(number.row, Some(Type::Bool), operands);
        };
        let code = self.w.int_type(width, false);
        let pair = number.part.map(|_| {
            self.w.intern(
                Code::TypeVector,
                None,
                vec![Operand::IdRef(code), 2u32.into()],
            )
        });
        Ok(self
            .encode_as(number.row, pair.or(Some(code)), operands)?
            .map(|mut result| {
                if let Some(part) = number.part {
                    result = self.w.compute(
                        Code::CompositeExtract,
                        code,
                        vec![Operand::IdRef(result), part.into()],
                    );
                }
                self.resize_code(result, width, 64)
            }))
    }

    fn resize_code(&mut self, code: Id, from: u32, to: u32) -> Id {
        let ty = self.w.int_type(to, false);
        if from == to {
            code
        } else {
            self.w.compute(Code::UConvert, ty, ids(&[code]))
        }
    }
}
