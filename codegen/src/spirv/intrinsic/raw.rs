//! Emits an instruction that the user has spelt out.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, Op as Code};

use crate::{
    ir::{Call, Type, intrinsic::Raw},
    spirv::{
        Emitter, vendor,
        writer::{Id, directive},
    },
};

impl Emitter<'_> {
    pub(super) fn raw(&mut self, raw: &Raw, call: &Call, result: Option<Type>) -> Option<Id> {
        let mut values = self.operands(&call.operands).into_iter();
        let operands = raw
            .literals
            .iter()
            .filter_map(|word| word.map(Operand::from).or_else(|| values.next()))
            .collect();
        let capability = raw.capability.map(|number| {
            Capability::from_u32(number)
                .map_or_else(|| vendor::word(&number.to_string(), number), Operand::from)
        });
        let module = &mut self.w.module;
        for (section, code, operand) in [
            (&mut module.capabilities, Code::Capability, capability),
            (
                &mut module.extensions,
                Code::Extension,
                raw.extension.clone().map(Operand::from),
            ),
        ] {
            let declaration = operand.map(|operand| directive(code, vec![operand]));
            section.extend(declaration.filter(|declaration| !section.contains(declaration)));
        }
        let ty = result.map(|ty| self.w.ty(ty));
        match &raw.set {
            Some(set) => Some(self.w.extended(set, raw.opcode, ty, operands)),
            None => {
                let name = Code::from_u32(raw.opcode)
                    .map_or_else(|| raw.opcode.to_string(), |code| format!("{code:?}"));
                self.w.vendor((&name, raw.opcode as u16), ty, operands)
            }
        }
    }
}
