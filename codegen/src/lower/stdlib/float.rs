//! The methods of floats. Those that are an instruction or a few bit operations are here, and the
//! rest have portable bodies.

use spirl_trace::{
    Portable, Scalar,
    stdlib::{AnyFloatFn, FloatFn, HalfFn, MathsFn, OrderFn},
};

use super::{
    MethodCall,
    convert::{Endian, to_bytes},
};
use crate::{
    build::Val,
    ir::{self, Binary, Compare, Op, Unary},
    lower::{
        Flow, Lowerer,
        compare::Relation,
        value::{Num, Value},
    },
};

/// A float, taken apart as an integer. Tests on its bits hold under fast maths too, and on a device
/// that flushes subnormals.
struct Float<'b> {
    x: Num<'b>,
    /// The method's arguments.
    arguments: Vec<Num<'b>>,
    bits: Val<'b>,
    /// The bits without the sign.
    magnitude: Val<'b>,
    is_nan: Val<'b>,
    /// The sign bit, and the bits of two values of its type.
    sign: u64,
    least_normal: u64,
    infinity: u64,
}

impl<'b> Float<'b> {
    /// The float of its type that has these bits.
    fn with_bits(&self, bits: Val<'b>) -> Value<'b> {
        self.x.with(bits.bits(self.x.val.ty()))
    }

    fn argument_bits(&self) -> Val<'b> {
        self.arguments[0].val.bits(self.bits.ty())
    }

    fn is_finite(&self) -> Val<'b> {
        self.magnitude.ult(self.infinity)
    }

    /// Whether it is zero or subnormal.
    fn is_tiny(&self) -> Val<'b> {
        self.magnitude.ult(self.least_normal)
    }

    fn is_sign_positive(&self) -> Val<'b> {
        self.bits.ult(self.sign)
    }

    fn signum(&self) -> Value<'b> {
        // The exponent of 1.0 has every bit set but the highest.
        let one = (self.infinity >> 1) & self.infinity;
        let signed_one = (self.bits & self.sign) | one;
        self.with_bits(self.is_nan.select(self.bits, signed_one))
    }

    fn copysign(&self) -> Value<'b> {
        let sign = self.argument_bits() & self.sign;
        self.with_bits(self.magnitude | sign)
    }

    /// The index of its variant of `FpCategory`.
    fn category(&self) -> Val<'b> {
        let b = self.bits.builder;
        let [nan, infinite, zero, subnormal, normal] = [0, 1, 2, 3, 4].map(|index| b.u32(index));
        let tiny = self.magnitude.eq(0).select(zero, subnormal);
        let finite = self.is_tiny().select(tiny, normal);
        self.is_finite()
            .select(finite, self.is_nan.select(nan, infinite))
    }

    /// The next float towards the infinity that has this sign bit. Floats of one sign are in the
    /// order of their bits.
    fn neighbour(&self, sign: u64) -> Value<'b> {
        let grows = (self.bits & self.sign).eq(sign);
        let stepped = grows.select(self.bits + 1, self.bits - 1);
        let next = self
            .magnitude
            .eq(0)
            .select(self.bits.like(sign | 1), stepped);
        let stays = self.is_nan | self.bits.eq(sign | self.infinity);
        self.with_bits(stays.select(self.bits, next))
    }

    fn total_cmp(&self) -> Value<'b> {
        // As unsigned integers, these keys are in IEEE 754's total order.
        let key = |bits: Val<'b>| bits.ult(self.sign).select(bits | self.sign, !bits);
        let other = self.argument_bits();
        let left = Num {
            ty: Scalar::U64,
            val: key(self.bits),
        };
        Relation::of_integers(left, key(other)).ordering()
    }
}

impl<'b> Lowerer<'b> {
    fn float_receiver(&mut self, call: &MethodCall<'_, 'b>) -> Flow<Float<'b>> {
        let mut arguments = self.scalar_operands(call)?;
        let x = arguments.remove(0);
        let (mantissa_bits, ty) = match x.ty {
            Scalar::F16 => (10, ir::Type::I16),
            Scalar::BF16 => (7, ir::Type::I16),
            Scalar::F32 => (23, ir::Type::I32),
            Scalar::F64 => (52, ir::Type::I64),
            _ => return self.broken("a float"),
        };
        let sign = 1 << (ty.bits() - 1);
        let least_normal = 1 << mantissa_bits;
        let infinity = sign - least_normal;
        let bits = x.val.bits(ty);
        let magnitude = bits & (sign - 1);
        Ok(Float {
            x,
            arguments,
            bits,
            magnitude,
            is_nan: !magnitude.ule(infinity),
            sign,
            least_normal,
            infinity,
        })
    }

    pub(super) fn any_float_method(
        &mut self,
        method: AnyFloatFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let mut float = || self.float_receiver(call);
        Ok(match method {
            AnyFloatFn::IsNan => {
                let float = float()?;
                let Float { x, is_nan, .. } = float;
                let can_compare = x.ty.is_float() && !self.entry.fast_math;
                Value::bool(if can_compare {
                    x.val.compare(Compare::FNe, x.val)
                } else {
                    is_nan
                })
            }
            AnyFloatFn::IsInfinite => {
                let float = float()?;
                Value::bool(float.magnitude.eq(float.infinity))
            }
            AnyFloatFn::IsFinite => Value::bool(float()?.is_finite()),
            AnyFloatFn::IsNormal => {
                let float = float()?;
                Value::bool(float.is_finite() & !float.is_tiny())
            }
            AnyFloatFn::Classify => {
                let category = float()?.category();
                self.bare_variant(call.output, category)?
            }
            AnyFloatFn::IsSignPositive => Value::bool(float()?.is_sign_positive()),
            AnyFloatFn::IsSignNegative => Value::bool(!float()?.is_sign_positive()),
            AnyFloatFn::Signum => float()?.signum(),
            AnyFloatFn::Copysign => float()?.copysign(),
            AnyFloatFn::TotalCmp => float()?.total_cmp(),
            AnyFloatFn::ToBits => {
                let bits = float()?.bits;
                Value::scalar(self.result_scalar(call)?, bits)
            }
            AnyFloatFn::Min => self.order_method(OrderFn::Min, call)?,
            AnyFloatFn::Max => self.order_method(OrderFn::Max, call)?,
            AnyFloatFn::Clamp => self.order_method(OrderFn::Clamp, call)?,
            AnyFloatFn::ToLeBytes | AnyFloatFn::ToNeBytes => {
                to_bytes(self.scalar_receiver(call)?, Endian::Little)
            }
            AnyFloatFn::ToBeBytes => to_bytes(self.scalar_receiver(call)?, Endian::Big),
        })
    }

    pub(super) fn float_method(
        &mut self,
        method: FloatFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let float = self.float_receiver(call)?;
        let x = float.x;
        Ok(match method {
            FloatFn::Abs => float.with_bits(float.magnitude),
            FloatFn::Floor => x.with(x.val.unary(Unary::Floor)),
            FloatFn::Ceil => x.with(x.val.unary(Unary::Ceil)),
            FloatFn::Trunc => x.with(x.val.unary(Unary::Trunc)),
            FloatFn::RoundTiesEven => x.with(x.val.unary(Unary::RoundEven)),
            FloatFn::Recip => x.with(x.val.like_float(1.0).binary(Binary::FDiv, x.val)),
            FloatFn::IsSubnormal => Value::bool(float.is_tiny() & !float.magnitude.eq(0)),
            FloatFn::NextUp => float.neighbour(0),
            FloatFn::NextDown => float.neighbour(float.sign),
            FloatFn::ToIntUnchecked => self.convert_receiver(call)?,
            FloatFn::MulAdd => {
                let factor = float.arguments[0].val;
                let addend = float.arguments[1].val;
                let op = Op::MulAdd([x.val.id, factor.id, addend.id]);
                x.with(self.b.op(x.val.ty(), op))
            }
        })
    }

    pub(super) fn maths_method(
        &mut self,
        method: MathsFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        let Float { x, arguments, .. } = self.float_receiver(call)?;
        let operands = std::iter::once(x).chain(arguments).map(Value::from);
        self.call_portable(x.ty, Portable::Method(method), operands.collect())
    }

    pub(super) fn half_method(
        &mut self,
        method: HalfFn,
        call: &MethodCall<'_, 'b>,
    ) -> Flow<Value<'b>> {
        match method {
            HalfFn::ToF32 | HalfFn::ToF64 => self.convert_receiver(call),
        }
    }
}
