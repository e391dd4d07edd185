//! The operations of `spirl-num`, where they are an FPGA's instructions.
//!
//! An instruction states its formats and its rounding as literal words, so it can be used only
//! where those are constants. The literals are in the order of Intel's extensions.

use spirl_trace::{
    Scalar,
    intrinsic::{self, arguments::NumberOp},
};

use super::{Call, Lowered};
use crate::{
    build::Val,
    catalog::number as rows,
    ir::{Intrinsic, Type, intrinsic::Number},
    lower::{Flow, Lowerer, value::Value},
};

/// `spirl_num`'s type of the same name, as literal words.
#[derive(Clone, Copy)]
struct Format {
    width: u32,
    /// A negative one is in two's complement, as SPIR-V wants it.
    fraction: u32,
    is_signed: u32,
    is_float: bool,
}

impl Format {
    /// The bits before the point.
    fn whole(self) -> u32 {
        self.width.wrapping_sub(self.fraction)
    }
}

/// The formats of a call. An operation of one operand has it as both `a` and `b`.
#[derive(Clone, Copy)]
struct Formats {
    a: Format,
    b: Format,
    result: Format,
}

/// For each operand that an instruction takes, the literals that follow it.
type Literals = Vec<Vec<u32>>;

/// What a float instruction takes and gives, which decides its literals.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Unary,
    /// One operand, and two results.
    Pair,
    Binary,
    Comparison,
    FromInt,
    ToInt,
    /// A float to the power of an integer.
    WholePower,
}

impl Form {
    fn of(op: NumberOp) -> Self {
        use NumberOp::*;
        match op {
            Cast | Recip | Rsqrt | Cbrt | Sqrt => Self::Unary,
            Ln | Log2 | Log10 | Ln1p | Exp | Exp2 | Exp10 | ExpM1 => Self::Unary,
            Sin | Cos | SinPi | CosPi | Asin | AsinPi | Acos | AcosPi | Atan | AtanPi => {
                Self::Unary
            }
            SinCos | SinCosPi => Self::Pair,
            Add | Sub | Mul | Div | Hypot | Atan2 | Powf | Powr => Self::Binary,
            Gt | Ge | Lt | Le | Eq => Self::Comparison,
            FromInt => Self::FromInt,
            ToInt => Self::ToInt,
            Powi => Self::WholePower,
        }
    }
}

impl<'b> Lowerer<'b> {
    pub(super) fn number_intrinsic(
        &mut self,
        which: intrinsic::Number,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let [op, a, b, to, control] = self.arguments(call)?;
        let [a_code, a_format] = self.argument_parts(a)?;
        let [b_code, b_format] = self.argument_parts(b)?;
        let codes = [self.val_argument(a_code)?, self.val_argument(b_code)?];

        // An operation that is chosen at run time, or that no FPGA has, misses no instruction.
        let Some(op) = self.selector_if_known(op)? else {
            return Ok(Lowered::Portable);
        };
        let row = match which {
            intrinsic::Number::Float => Some(rows::float(op)),
            intrinsic::Number::Fixed => rows::fixed(op),
        };
        let Some(row) = row else {
            return Ok(Lowered::Portable);
        };

        let form = Form::of(op);
        let formats = match (
            self.format(a_format)?,
            self.format(b_format)?,
            self.format(to)?,
        ) {
            (Some(a), Some(b), Some(result)) => Some(Formats { a, b, result }),
            _ => None,
        };
        let literals = match (formats, which) {
            (Some(formats), intrinsic::Number::Float) => {
                self.float_literals(form, formats, control)?
            }
            (Some(formats), intrinsic::Number::Fixed) => self.fixed_literals(formats, control)?,
            (None, _) => None,
        };
        let is_native = self.is_native_if(row, literals.is_some())?;
        let Some((formats, literals)) = formats.zip(literals).filter(|_| is_native) else {
            return Ok(Lowered::Portable);
        };

        let widths = [formats.a.width, formats.b.width];
        let instruction = Number {
            row,
            operands: widths.into_iter().zip(literals).collect(),
            width: (form != Form::Comparison).then_some(formats.result.width),
            part: None,
        };
        // The declaration always gives two results. Where they are the same, the builder shares
        // them.
        let results = [0, 1].map(|part| {
            let part = (form == Form::Pair).then_some(part);
            self.number_instruction(
                Number {
                    part,
                    ..instruction.clone()
                },
                &codes,
            )
        });
        Ok(Value::Array(results.into()).into())
    }

    /// Emits an instruction on as many of `codes` as it takes. A comparison gives 0 or 1.
    fn number_instruction(&self, instruction: Number, codes: &[Val<'b>]) -> Value<'b> {
        let is_comparison = instruction.width.is_none();
        let operands = codes[..instruction.operands.len()]
            .iter()
            .map(|code| code.id);
        let op = Intrinsic::Number(Box::new(instruction)).call(None, operands);
        let code = if is_comparison {
            self.b.op(Type::Bool, op).select(self.b.u64(1), 0)
        } else {
            self.b.op(Type::I64, op)
        };
        Value::scalar(Scalar::U64, code)
    }

    /// `None` if the instruction cannot take these formats, or the control is not a constant.
    fn float_literals(
        &self,
        form: Form,
        Formats { a, b, result }: Formats,
        control: &Value<'b>,
    ) -> Flow<Option<Literals>> {
        let Some([rounding, subnormals, accuracy]) = self.constant_fields(control)? else {
            return Ok(None);
        };
        let with_control = |first, second| vec![first, second, subnormals, rounding, accuracy];
        Ok(Some(match form {
            Form::Unary | Form::Pair => vec![with_control(a.fraction, result.fraction)],
            Form::Binary => vec![vec![a.fraction], with_control(b.fraction, result.fraction)],
            Form::Comparison => vec![vec![a.fraction], vec![b.fraction]],
            // The operand is fixed point, and the instruction takes only integers.
            Form::FromInt if a.fraction != 0 => return Ok(None),
            Form::FromInt => vec![with_control(result.fraction, a.is_signed)],
            Form::ToInt => vec![with_control(a.fraction, result.is_signed)],
            Form::WholePower => vec![vec![a.fraction], with_control(b.is_signed, result.fraction)],
        }))
    }

    /// The same for fixed point, where one sign covers the operand and the result.
    fn fixed_literals(
        &self,
        Formats { a, result, .. }: Formats,
        control: &Value<'b>,
    ) -> Flow<Option<Literals>> {
        let Some([quantisation, overflow]) = self.constant_fields(control)? else {
            return Ok(None);
        };
        if a.is_float || a.is_signed != result.is_signed {
            return Ok(None);
        }
        let literals = vec![
            a.is_signed,
            a.whole(),
            result.whole(),
            quantisation,
            overflow,
        ];
        Ok(Some(vec![literals]))
    }

    /// `None` if it is not a constant.
    fn format(&self, format: &Value<'b>) -> Flow<Option<Format>> {
        let Some([width, fraction, is_signed, is_float]) = self.constant_fields(format)? else {
            return Ok(None);
        };
        Ok(Some(Format {
            width,
            fraction,
            is_signed,
            is_float: is_float != 0,
        }))
    }

    /// The fields of a struct as words, if all are constants. An enum gives the index of its
    /// variant.
    pub(super) fn constant_fields<const N: usize>(
        &self,
        record: &Value<'b>,
    ) -> Flow<Option<[u32; N]>> {
        let mut words = [0; N];
        for (word, field) in words.iter_mut().zip(self.argument_parts::<N>(record)?) {
            let val = match field {
                Value::Enum(_, tag, _) => *tag,
                scalar => self.val_argument(scalar)?,
            };
            let Some(bits) = val.constant() else {
                return Ok(None);
            };
            *word = bits as u32;
        }
        Ok(Some(words))
    }
}
