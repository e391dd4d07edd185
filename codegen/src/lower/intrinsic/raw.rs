//! `raw::emit`.

use spirl_trace::{Instance, Type};

use crate::{
    ir::{Intrinsic, intrinsic::Raw},
    lower::{
        Flow, Lowerer,
        value::{Kind, Value, ir_type},
    },
};

fn word(value: &Value<'_>) -> Option<u32> {
    if let Value::Scalar(num) = value {
        Some(num.val.constant()? as u32)
    } else {
        None
    }
}

fn name(value: &Value<'_>) -> Option<String> {
    let Value::Array(bytes) = value else {
        return None;
    };
    let bytes = bytes
        .iter()
        .map_while(word)
        .take_while(|&byte| byte != 0)
        .map(|byte| byte as u8);
    String::from_utf8(bytes.collect())
        .ok()
        .filter(|name| !name.is_empty())
}

impl<'b> Lowerer<'b> {
    pub fn raw(
        &mut self,
        intrinsic: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let ("raw", [instruction @ Value::Record(_, fields), operands]) = (intrinsic, arguments)
        else {
            return Ok(None);
        };
        let [opcode, Value::Enum(_, tag, variants), set, extension] = &fields[..] else {
            return self.mismatch("an instruction");
        };
        let Some(opcode) = word(opcode).filter(|_| instruction.is_constant()) else {
            return self
                .refuse("a raw instruction must be known at compile time; make it a constant");
        };
        let capability = match (tag.constant(), &variants[1]) {
            (Some(1), Some(Value::Record(_, number))) => word(&number[0]),
            _ => None,
        };
        let Value::Record(Kind::Tuple, operands) = operands else {
            return self.refuse("the operands must be a tuple");
        };
        let mut literals = Vec::new();
        let mut values = Vec::new();
        for operand in operands.iter() {
            match operand {
                Value::Scalar(num) => values.push(num.val.id),
                Value::Record(Kind::Adt(adt, _), fields)
                    if adt.name == "Literal" && fields.first().and_then(word).is_some() =>
                {
                    literals.push(word(&fields[0]));
                    continue;
                }
                _ => {
                    return self.refuse(
                        "an operand must be a number, a `bool`, or a `Literal` that is known at \
                         compile time",
                    );
                }
            }
            literals.push(None);
        }
        let raw = Raw {
            opcode,
            capability,
            set: name(set),
            extension: name(extension),
            literals,
        };
        let call = Intrinsic::Raw(Box::new(raw)).call(None, values);
        Ok(Some(match &instance.output {
            &Type::Scalar(scalar) => Value::scalar(scalar, self.b.op(ir_type(scalar), call)),
            Type::Adt(adt) if adt.bytes == 0 && !adt.is_enum => {
                self.b.effect(call);
                Value::unit()
            }
            _ => {
                return self
                    .refuse("a raw instruction's result must be a number, a `bool` or `()`");
            }
        }))
    }
}
