//! The float methods that are an instruction or a few bit operations. The rest have portable
//! bodies.

use spirl_trace::{Scalar, Type};

use crate::{
    ir::{self, Binary, Compare, Op, Unary},
    lower::{
        Flow, Lowerer,
        compare::Relation,
        value::{Num, Value},
    },
};

impl<'b> Lowerer<'b> {
    pub(super) fn float_method(
        &mut self,
        name: &str,
        x: Num<'b>,
        others: &[Num<'b>],
        output: &Type,
    ) -> Flow<Value<'b>> {
        let (mantissa, ty) = match x.ty {
            Scalar::F16 => (10, ir::Type::I16),
            Scalar::BF16 => (7, ir::Type::I16),
            Scalar::F32 => (23, ir::Type::I32),
            Scalar::F64 => (52, ir::Type::I64),
            _ => return self.unsupported_method("`bool`", name),
        };
        // Tests on the bits hold under fast maths too, and on a device that flushes subnormals.
        let bits = x.val.bits(ty);
        let sign = 1 << (ty.bits() - 1);
        let magnitude = bits & (sign - 1);
        let least_normal = 1 << mantissa;
        let infinity = (sign - 1) >> mantissa << mantissa;
        let is_nan = !magnitude.ule(infinity);
        let from_bits = |bits: crate::build::Val<'b>| x.with(bits.bits(x.val.ty()));
        Ok(match (name, others, output) {
            ("to_bits", [], &Type::Scalar(to)) => Value::scalar(to, bits),
            ("is_nan", [], _) if x.ty.is_float() && !self.entry.fast_math => {
                Value::bool(x.val.compare(Compare::FNe, x.val))
            }
            ("is_nan", [], _) => Value::bool(is_nan),
            ("is_infinite", [], _) => Value::bool(magnitude.eq(infinity)),
            ("is_finite", [], _) => Value::bool(magnitude.ult(infinity)),
            ("is_normal", [], _) => {
                Value::bool(magnitude.ult(infinity) & !magnitude.ult(least_normal))
            }
            ("is_subnormal", [], _) => Value::bool(magnitude.ult(least_normal) & !magnitude.eq(0)),
            ("is_sign_positive", [], _) => Value::bool(bits.ult(sign)),
            ("is_sign_negative", [], _) => Value::bool(!bits.ult(sign)),
            ("copysign", [y], _) => from_bits(magnitude | y.val.bits(ty) & sign),
            ("signum", [], _) => {
                from_bits(is_nan.select(bits, bits & sign | infinity >> 1 & infinity))
            }
            ("total_cmp", [y], _) => {
                let [a, b] =
                    [bits, y.val.bits(ty)].map(|bits| bits.ult(sign).select(bits | sign, !bits));
                Relation::of_integers(
                    Num {
                        ty: Scalar::U64,
                        val: a,
                    },
                    b,
                )
                .ordering()
            }
            _ if x.ty.is_half() => return self.unsupported_method(x.ty.name(), name),
            ("abs", [], _) => from_bits(magnitude),
            ("floor", [], _) => x.with(x.val.unary(Unary::Floor)),
            ("ceil", [], _) => x.with(x.val.unary(Unary::Ceil)),
            ("trunc", [], _) => x.with(x.val.unary(Unary::Trunc)),
            ("round_ties_even", [], _) => x.with(x.val.unary(Unary::RoundEven)),
            ("recip", [], _) => x.with(x.val.like_float(1.0).binary(Binary::FDiv, x.val)),
            ("mul_add", [y, z], _) => x.with(
                self.b
                    .op(x.val.ty(), Op::MulAdd([x.val.id, y.val.id, z.val.id])),
            ),
            _ => self.portable(
                x.ty.name(),
                name,
                [&[x], others]
                    .concat()
                    .into_iter()
                    .map(Value::from)
                    .collect(),
            )?,
        })
    }
}
