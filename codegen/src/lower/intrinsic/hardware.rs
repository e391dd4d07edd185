//! Clocks, and where an invocation runs.

use spirl_trace::{Instance, Scalar};

use crate::{
    catalog::hardware as rows,
    ir::{
        Effect,
        Type::{I32, I64},
        intrinsic::Instruction,
    },
    lower::{Flow, Lowerer, value::Value},
};

impl<'b> Lowerer<'b> {
    pub fn hardware(
        &mut self,
        name: &str,
        _: &'static Instance,
        _: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let clock = |this: &mut Self, row, scope: rspirv::spirv::Scope| {
            let read = Instruction {
                effect: Effect::Reads,
                ..Instruction::pure(row, &[I32], I64)
            };
            Ok(this
                .native(read, &[this.b.u32(scope as u32)])?
                .map(|ticks| Value::scalar(Scalar::U64, ticks)))
        };
        let id = |this: &mut Self, row| {
            Ok(this
                .native(Instruction::pure(row, &[], I32), &[])?
                .map(Value::usize))
        };
        match name {
            "subgroup_clock" => clock(self, &rows::SUBGROUP_CLOCK, rspirv::spirv::Scope::Subgroup),
            "device_clock" => clock(self, &rows::DEVICE_CLOCK, rspirv::spirv::Scope::Device),
            "hardware_thread" => id(self, &rows::THREAD),
            "sub_device" => id(self, &rows::SUB_DEVICE),
            _ => Ok(None),
        }
    }
}
