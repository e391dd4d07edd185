//! Keeps the driver from merging a conversion to or from a float with what is next to it, and
//! from moving signs.
//!
//! | Idiom | What goes wrong | Shown by |
//! |---|---|---|
//! | `f32` to `f16` and back | The rounding is skipped | `nvidia_half_and_back.txt` |
//! | A 64-bit integer to `f32`, negated, to `f16` | The sign is lost | `nvidia_sign_of_a_half.txt` |
//! | An integer's magnitude to a float | That of `MIN` comes out negative | `nvidia_magnitude_as_a_float.txt` |
//! | The magnitude of a choice between -0 and another float | -0 keeps its sign | `nvidia_magnitude_of_negative_zero.txt` |
//! | A variable that is -0 or an integer's float | -0 loses its sign | `nvidia_negative_zero_in_a_variable.txt` |
//! | The greater of an `f16` and zero | -0 loses its sign | `nvidia_half_above_zero.txt` |
//! | The low word of a float converted to 64 bits | It saturates at 32 bits | `nvidia_low_word_of_a_float.txt`, `nvidia_large_float_as_an_index.txt` |

use super::Idioms;
use crate::build::Val;
use crate::catalog::float;
use crate::ir::{Binary, Convert, Intrinsic, Op, Type, Value, eval};
use crate::workarounds::unknown;

/// One unknown bit is enough here, and more would cost attention 2% of its speed.
pub fn to_half<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let lowest_bits = match op {
        Op::Convert(Convert::ToHalf, _) => 1,
        Op::Intrinsic(call)
            if let Intrinsic::Instruction(instruction) = &call.intrinsic
                && instruction.is(&float::TO_HALVES) =>
        {
            0x1_0001
        }
        _ => return None,
    };
    let zero = unknown::zero(pass.copy.builder).resize(ty) * lowest_bits;
    Some(pass.unchanged(op, ty) ^ zero)
}

/// Every bit of the low word must seem to depend on the high word, or the driver converts to 32
/// bits instead.
pub fn to_long<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::ToSigned | Convert::ToUnsigned, _) = op else {
        return None;
    };
    if ty != Type::I64 {
        return None;
    }
    let whole = pass.unchanged(op, ty);
    let high_word = whole >> 32;
    Some(whole ^ (high_word & pass.zero.resize(ty)))
}

/// The word may be on its way to `f16`.
pub fn to_word<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::ToSigned | Convert::ToUnsigned, _) = op else {
        return None;
    };
    Some(pass.hide(pass.unchanged(op, ty)))
}

pub fn from_long<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(Convert::FromSigned | Convert::FromUnsigned, x) = *op else {
        return None;
    };
    if pass.ty(x) != Type::I64 || ty != Type::F32 {
        return None;
    }
    let bits = pass.unchanged(op, ty).bits(Type::I32);
    Some(pass.hide(bits).bits(ty))
}

/// A magnitude is a selection or a maximum, and the driver makes it part of the conversion.
pub fn from_magnitude<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Convert(op @ (Convert::FromSigned | Convert::FromUnsigned), x) = *op else {
        return None;
    };
    let integer = pass.val(x);
    if !matches!(
        integer.op(),
        Some(Op::Select(_) | Op::Binary(Binary::SMax, ..))
    ) {
        return None;
    }
    Some(pass.hide(integer).convert(op, ty))
}

/// Fast maths does not promise the sign of a zero.
pub fn chosen_zero<'b>(pass: &Idioms<'_, 'b>, op: &Op, ty: Type) -> Option<Val<'b>> {
    let Op::Select([condition, then, otherwise]) = *op else {
        return None;
    };
    if !ty.is_float() || pass.copy.old.fast_math {
        return None;
    }
    let [then, otherwise] = [then, otherwise].map(|old| {
        let arm = pass.val(old);
        let is_zero = arm
            .constant()
            .is_some_and(|bits| eval::float(ty, bits) == 0.0);
        if is_zero {
            unknown::hide(arm, pass.zero)
        } else {
            arm
        }
    });
    Some(pass.val(condition).select(then, otherwise))
}

/// The driver makes a choice of a variable that is set in a branch or a loop.
pub fn assigned_negative_zero<'b>(pass: &Idioms<'_, 'b>, old: Value) -> Option<Val<'b>> {
    let ty = pass.ty(old);
    let is_negative_zero = ty.is_float() && pass.constant(old) == Some(eval::float_bits(ty, -0.0));
    is_negative_zero.then(|| unknown::hide(pass.val(old), pass.zero))
}
