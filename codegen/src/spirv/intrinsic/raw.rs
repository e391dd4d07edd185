//! Emits an instruction that the user has spelt out. Nothing here checks it against the target.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, Op as Code};

use crate::ir::intrinsic::Raw;
use crate::ir::{Call, Type};
use crate::spirv::writer::Id;
use crate::spirv::{Emitter, vendor};

impl Emitter<'_> {
    pub(super) fn raw(&mut self, raw: &Raw, call: &Call, result: Option<Type>) -> Option<Id> {
        // The values fill the gaps between the literals, in order.
        let mut values = self.operands(&call.operands).into_iter();
        let mut operands = Vec::new();
        for literal in &raw.literals {
            match *literal {
                Some(word) => operands.push(Operand::from(word)),
                None => operands.extend(values.next()),
            }
        }
        if let Some(number) = raw.capability {
            let capability = match Capability::from_u32(number) {
                Some(known) => known.into(),
                None => vendor::word(&number.to_string(), number),
            };
            self.w.unchecked_capability(capability);
        }
        if let Some(name) = &raw.extension {
            self.w.extension(name);
        }

        let ty = result.map(|ty| self.w.ty(ty));
        if let Some(set) = &raw.set {
            return Some(self.w.extended(set, raw.opcode, ty, operands));
        }
        let name = match Code::from_u32(raw.opcode) {
            Some(known) => format!("{known:?}"),
            None => raw.opcode.to_string(),
        };
        let opcode = vendor::Opcode {
            name: &name,
            number: raw.opcode as u16,
        };
        self.w.vendor(opcode, ty, operands)
    }
}
