//! The meaning of the scalar operations, shared by constant folding and the simulator.
//!
//! Scalars are their bits, zero-extended. `None` means that SPIR-V leaves the result undefined.

use half::f16;

use super::{Binary, Compare, Convert, Type, Unary};

/// The value of `bits` as a signed integer of type `ty`.
#[inline]
pub fn signed(ty: Type, bits: u64) -> i64 {
    let spare = 64 - ty.bits();
    (bits << spare) as i64 >> spare
}

/// The value of `bits` as a float of type `ty`.
#[inline]
pub fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 {
        f32::from_bits(bits as u32).into()
    } else {
        f64::from_bits(bits)
    }
}

/// The bits of the float of type `ty` that is nearest to `value`.
///
/// An `f64` has more than twice the digits of an `f32`, so a sum, product, quotient or root that
/// is rounded to `f64` and then to `f32` equals one that is rounded once.
#[inline]
pub fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 {
        (value as f32).to_bits().into()
    } else {
        value.to_bits()
    }
}

/// Evaluates a [`Unary`] on type `ty`.
#[inline]
pub fn unary(op: Unary, ty: Type, a: u64) -> Option<u64> {
    let on_float = |f: fn(f64) -> f64| float_bits(ty, f(float(ty, a)));
    let sign = 1 << (ty.bits() - 1);
    Some(match op {
        Unary::Not => !a & ty.mask(),
        Unary::CountOnes => a.count_ones().into(),
        Unary::ReverseBits => (a as u32).reverse_bits().into(),
        Unary::HighestBit => a.checked_ilog2().unwrap_or(u32::MAX).into(),
        Unary::FNeg => a ^ sign,
        Unary::FAbs => a & !sign,
        Unary::Floor => on_float(f64::floor),
        Unary::Ceil => on_float(f64::ceil),
        Unary::Trunc => on_float(f64::trunc),
        Unary::RoundEven => on_float(f64::round_ties_even),
        Unary::Sqrt if float(ty, a) < 0.0 => return None,
        Unary::Sqrt => on_float(f64::sqrt),
        Unary::InverseSqrt if float(ty, a) < 0.0 => return None,
        Unary::InverseSqrt => on_float(|x| x.sqrt().recip()),
        Unary::Exp2 => on_float(f64::exp2),
        Unary::Log2 if float(ty, a) <= 0.0 => return None,
        Unary::Log2 => on_float(f64::log2),
        Unary::Sin => on_float(f64::sin),
        Unary::Cos => on_float(f64::cos),
    })
}

/// Evaluates a [`Binary`] on type `ty`.
#[inline]
pub fn binary(op: Binary, ty: Type, a: u64, b: u64) -> Option<u64> {
    let on_floats = |f: fn(f64, f64) -> f64| float_bits(ty, f(float(ty, a), float(ty, b)));
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UDiv => a.checked_div(b)?,
        Binary::URem => a.checked_rem(b)?,
        Binary::SDiv if b == ty.mask() && a == 1 << (ty.bits() - 1) => return None,
        Binary::SDiv => signed(ty, a).checked_div(signed(ty, b))? as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl | Binary::UShr | Binary::SShr if b >= ty.bits().into() => return None,
        Binary::Shl => a << b,
        Binary::UShr => a >> b,
        Binary::SShr => (signed(ty, a) >> b) as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SMin => signed(ty, a).min(signed(ty, b)) as u64,
        Binary::SMax => signed(ty, a).max(signed(ty, b)) as u64,
        Binary::FAdd => on_floats(|a, b| a + b),
        Binary::FSub => on_floats(|a, b| a - b),
        Binary::FMul => on_floats(|a, b| a * b),
        Binary::FDiv => on_floats(|a, b| a / b),
        Binary::FMin => on_floats(|a, b| if b < a || a.is_nan() { b } else { a }),
        Binary::FMax => on_floats(|a, b| if b > a || a.is_nan() { b } else { a }),
    };
    Some(bits & ty.mask())
}

/// Evaluates a [`Compare`] on operands of type `ty`.
#[inline]
pub fn compare(op: Compare, ty: Type, a: u64, b: u64) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::SLt => signed(ty, a) < signed(ty, b),
        Compare::SLe => signed(ty, a) <= signed(ty, b),
        Compare::FEq => float(ty, a) == float(ty, b),
        Compare::FNe => float(ty, a) != float(ty, b),
        Compare::FLt => float(ty, a) < float(ty, b),
        Compare::FLe => float(ty, a) <= float(ty, b),
    }
}

/// Evaluates `a * b + c` in one rounding.
#[inline]
pub fn mul_add(ty: Type, operands: [u64; 3]) -> u64 {
    if ty == Type::F32 {
        let [a, b, c] = operands.map(|bits| f32::from_bits(bits as u32));
        a.mul_add(b, c).to_bits().into()
    } else {
        let [a, b, c] = operands.map(f64::from_bits);
        a.mul_add(b, c).to_bits()
    }
}

/// Evaluates a [`Convert`] between scalars.
#[inline]
pub fn convert(op: Convert, from: Type, to: Type, a: u64) -> Option<u64> {
    let truncated = |low: f64, high: f64| {
        let whole = float(from, a).trunc();
        (low..high).contains(&whole).then_some(whole)
    };
    let half_range = || 2f64.powi(to.bits() as i32 - 1);
    let bits = match op {
        Convert::Unsigned | Convert::Bits => a,
        Convert::Signed => signed(from, a) as u64,
        Convert::Float => float_bits(to, float(from, a)),
        // Going through `f64` would round a 64-bit integer twice.
        Convert::FromUnsigned if to == Type::F32 => (a as f32).to_bits().into(),
        Convert::FromUnsigned => (a as f64).to_bits(),
        Convert::FromSigned if to == Type::F32 => (signed(from, a) as f32).to_bits().into(),
        Convert::FromSigned => (signed(from, a) as f64).to_bits(),
        Convert::ToUnsigned => truncated(0.0, 2.0 * half_range())? as u64,
        Convert::ToSigned => truncated(-half_range(), half_range())? as i64 as u64,
        Convert::FromHalf => f16::from_bits(a as u16).to_f32().to_bits().into(),
        Convert::ToHalf => f16::from_f32(f32::from_bits(a as u32)).to_bits().into(),
    };
    Some(bits & to.mask())
}
