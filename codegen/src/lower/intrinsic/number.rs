//! The operations of `spirl-num`, where they are instructions. The operands are in the order of
//! Intel's extensions.

use spirl_trace::{Instance, Scalar};

use crate::{
    build::Val,
    catalog::number as rows,
    ir::{Intrinsic, Type, intrinsic::Number},
    lower::{Flow, Lowerer, value::Value},
};

/// `spirl_num`'s type of the same name.
#[derive(Clone, Copy)]
struct Format {
    width: u32,
    /// A negative one is in two's complement, as SPIR-V wants it.
    fraction: u32,
    is_signed: u32,
    is_float: bool,
}

/// The numbers and the variants in a record, if all are known.
fn constants<const N: usize>(record: &Value<'_>) -> Option<[u32; N]> {
    let Value::Record(_, fields) = record else {
        return None;
    };
    let constant = |field: &Value<'_>| match field {
        Value::Scalar(num) => num.val.constant(),
        Value::Enum(_, tag, _) => tag.constant(),
        _ => None,
    };
    fields
        .iter()
        .map(|field| Some(constant(field)? as u32))
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

fn format(record: &Value<'_>) -> Option<Format> {
    let [width, fraction, is_signed, is_float] = constants(record)?;
    Some(Format {
        width,
        fraction,
        is_signed,
        is_float: is_float != 0,
    })
}

fn operand<'b>(record: &Value<'b>) -> Option<(Val<'b>, Format)> {
    let Value::Record(_, fields) = record else {
        return None;
    };
    let [Value::Scalar(code), described] = &fields[..] else {
        return None;
    };
    Some((code.val, format(described)?))
}

/// The literals after each operand of a float instruction, if it can take these formats.
fn float_literals(op: &str, [a, b, to]: [Format; 3], control: &Value<'_>) -> Option<Vec<Vec<u32>>> {
    let [rounding, subnormals, accuracy] = constants(control)?;
    let ending = |first: &[u32]| [first, &[subnormals, rounding, accuracy]].concat();
    Some(match op {
        "Gt" | "Ge" | "Lt" | "Le" | "Eq" => vec![vec![a.fraction], vec![b.fraction]],
        "FromInt" if a.fraction != 0 => return None,
        "FromInt" => vec![ending(&[to.fraction, a.is_signed])],
        "ToInt" => vec![ending(&[a.fraction, to.is_signed])],
        "Powi" => vec![vec![a.fraction], ending(&[b.is_signed, to.fraction])],
        "Add" | "Sub" | "Mul" | "Div" | "Hypot" | "Atan2" | "Powf" | "Powr" => {
            vec![vec![a.fraction], ending(&[b.fraction, to.fraction])]
        }
        _ => vec![ending(&[a.fraction, to.fraction])],
    })
}

/// The same for fixed point, where one sign covers the operand and the result.
fn fixed_literals([a, _, to]: [Format; 3], control: &Value<'_>) -> Option<Vec<Vec<u32>>> {
    let [quantisation, overflow] = constants(control)?;
    let whole = |it: Format| it.width.wrapping_sub(it.fraction);
    let suits = !a.is_float && a.is_signed == to.is_signed;
    suits.then(|| {
        vec![vec![
            a.is_signed,
            whole(a),
            whole(to),
            quantisation,
            overflow,
        ]]
    })
}

impl<'b> Lowerer<'b> {
    pub fn number(
        &mut self,
        name: &str,
        _: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let ("apfloat" | "fixed", [Value::Enum(ops, tag, _), a, b, to, control]) =
            (name, arguments)
        else {
            return Ok(None);
        };
        let Some(op) = tag.constant().map(|tag| ops.variants[tag as usize].name) else {
            return Ok(None);
        };
        let Some(row) = (if name == "fixed" {
            rows::fixed(op)
        } else {
            rows::float(op)
        }) else {
            return Ok(None);
        };
        let known = || {
            let operands = [operand(a)?, operand(b)?];
            let to = format(to)?;
            let formats = [operands[0].1, operands[1].1, to];
            let literals = if name == "fixed" {
                fixed_literals(formats, control)
            } else {
                float_literals(op, formats, control)
            };
            Some((operands, to, literals?))
        };
        let known = known();
        let is_native = self.is_native_if(row, known.is_some())?;
        let Some((operands, to, literals)) = known.filter(|_| is_native) else {
            return Ok(None);
        };

        let width = (!matches!(op, "Gt" | "Ge" | "Lt" | "Le" | "Eq")).then_some(to.width);
        let described: Vec<_> = operands
            .iter()
            .map(|operand| operand.1.width)
            .zip(literals)
            .collect();
        let result = |part: u32| {
            let part = op.starts_with("SinCos").then_some(part);
            let call = Intrinsic::Number(Box::new(Number {
                row,
                operands: described.clone(),
                width,
                part,
            }));
            let call = call.call(
                None,
                operands[..described.len()]
                    .iter()
                    .map(|operand| operand.0.id),
            );
            let code = match width {
                Some(_) => self.b.op(Type::I64, call),
                None => self.b.op(Type::Bool, call).select(self.b.u64(1), 0),
            };
            Value::scalar(Scalar::U64, code)
        };
        Ok(Some(Value::Array([0, 1].map(result).into())))
    }
}
