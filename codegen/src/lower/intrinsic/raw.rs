//! `raw::emit`: an instruction that the user spells out.

use std::any::TypeId;

use spirl_trace::{
    Type,
    intrinsic::{self, arguments::Literal},
};

use super::Call;
use crate::{
    ir::{Intrinsic, intrinsic::Raw},
    lower::{
        Flow, Lowerer,
        value::{Kind, Value, ir_type},
    },
};

impl<'b> Lowerer<'b> {
    pub(super) fn raw_intrinsic(
        &mut self,
        which: intrinsic::Raw,
        call: Call<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match which {
            intrinsic::Raw::Emit => self.emit_raw(call),
        }
    }

    fn emit_raw(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [instruction, operands] = self.arguments(call)?;
        let mut raw = self.raw_instruction(instruction)?;
        let Value::Record(Kind::Tuple, operands) = operands else {
            return self.refuse("the operands must be a tuple");
        };
        // `literals` has an entry for every operand, which is `None` for the next of `values`.
        let mut values = Vec::new();
        for operand in operands.iter() {
            if let Value::Scalar(num) = operand {
                values.push(num.val.id);
                raw.literals.push(None);
            } else if let Some(word) = literal(operand) {
                raw.literals.push(Some(word));
            } else {
                return self.refuse(
                    "an operand must be a number, a `bool`, or a `Literal` that is known at \
                     compile time",
                );
            }
        }
        let op = Intrinsic::Raw(Box::new(raw)).call(None, values);
        match call.output {
            &Type::Scalar(scalar) => Ok(Value::scalar(scalar, self.b.op(ir_type(scalar), op))),
            Type::Adt(unit) if unit.bytes == 0 && !unit.is_enum => {
                self.b.effect(op);
                Ok(Value::unit())
            }
            _ => self.refuse("a raw instruction's result must be a number, a `bool` or `()`"),
        }
    }

    /// Reads a `raw::Instruction`. The result has no operands yet.
    fn raw_instruction(&self, instruction: &Value<'b>) -> Flow<Raw> {
        if !instruction.is_constant() {
            return self
                .refuse("a raw instruction must be known at compile time; make it a constant");
        }
        let [opcode, capability, set, extension] = self.argument_parts(instruction)?;
        let capability = match self.option_argument(capability)? {
            Some(number) => Some(self.constant_argument(number)? as u32),
            None => None,
        };
        Ok(Raw {
            opcode: self.constant_argument(opcode)? as u32,
            capability,
            set: self.raw_name(set)?,
            extension: self.raw_name(extension)?,
            literals: Vec::new(),
        })
    }

    /// The text in an array of bytes, up to the first zero. `None` if it is empty.
    fn raw_name(&self, name: &Value<'b>) -> Flow<Option<String>> {
        let Value::Array(bytes) = name else {
            return self.broken("the bytes of a name");
        };
        let mut text = Vec::new();
        for byte in bytes.iter() {
            match self.constant_argument(byte)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(String::from_utf8(text).ok().filter(|name| !name.is_empty()))
    }
}

/// The word in a [`Literal`], if the operand is one and is a constant.
fn literal(operand: &Value<'_>) -> Option<u32> {
    if let Value::Record(Kind::Adt(adt, _), fields) = operand
        && adt.id == TypeId::of::<Literal>()
        && let [Value::Scalar(word)] = &fields[..]
    {
        return word.val.constant().map(|word| word as u32);
    }
    None
}
