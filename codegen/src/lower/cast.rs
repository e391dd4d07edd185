//! Rust's casts between scalars, from SPIR-V's conversions, which leave the corner cases undefined.

use spirl_trace::{Adt, Scalar};

use super::{
    Lowerer,
    value::{Num, ir_type},
};
use crate::{
    build::Val,
    ir::{Compare, Convert, Type},
};

/// The type at which an integer is converted to or from a float.
fn conversion_width(integer: Scalar) -> Type {
    if integer.bytes() >= 8 {
        ir_type(integer)
    } else {
        Type::I32
    }
}

/// An integer at another width, extended by its sign if it has one.
fn resize_integer(x: Num<'_>, ty: Type) -> Val<'_> {
    if x.ty.is_signed() && ty.bits() > x.val.ty().bits() {
        x.val.convert(Convert::Signed, ty)
    } else {
        x.val.resize(ty)
    }
}

fn integer_to_float(x: Num<'_>, ty: Type) -> Val<'_> {
    let convert = if x.ty.is_signed() {
        Convert::FromSigned
    } else {
        Convert::FromUnsigned
    };
    resize_integer(x, conversion_width(x.ty)).convert(convert, ty)
}

/// A float as an integer, saturating, with zero for NaN. The bounds are compared as powers of two,
/// which a float holds exactly.
fn float_to_integer(x: Val<'_>, to: Scalar) -> Val<'_> {
    let ty = ir_type(to);
    let is_signed = to.is_signed();
    let past_greatest = 2f64.powi(ty.bits() as i32 - i32::from(is_signed));
    let least = x.like_float(if is_signed { -past_greatest } else { 0.0 });
    let past_greatest = x.like_float(past_greatest);

    // Converting what does not fit is undefined behaviour, even if the result is not used. NaN
    // fails every test.
    let is_below_limit = x.compare(Compare::FLt, past_greatest);
    let capped = is_below_limit.select(x, x.like_float(0.0));
    let safe = x.compare(Compare::FLe, least).select(least, capped);
    let convert = if is_signed {
        Convert::ToSigned
    } else {
        Convert::ToUnsigned
    };
    let val = safe.convert(convert, conversion_width(to)).resize(ty);
    let is_too_large = past_greatest.compare(Compare::FLe, x);
    is_too_large.select(Num { ty: to, val }.greatest(), val)
}

impl<'b> Lowerer<'b> {
    /// `x as to`, and the conversions of `f16` and `bf16`. Each rounds once.
    pub fn cast(&self, x: Num<'b>, to: Scalar) -> Num<'b> {
        let from = x.ty;
        let ty = ir_type(to);
        let by_way_of = |ty, val| self.cast(Num { ty, val }, to).val;
        let val = if from == to {
            x.val
        } else if from.is_half() {
            by_way_of(Scalar::F32, self.widen(x))
        } else if to == Scalar::F16 && from.is_int() {
            // An integer that an `f32` cannot hold is far past the largest `f16`.
            self.narrow(self.cast(x, Scalar::F32).val, to)
        } else if to.is_half() {
            self.narrow(self.shorten(x), to)
        } else if from == Scalar::Bool {
            by_way_of(Scalar::U32, x.val.select(self.b.u32(1), 0))
        } else {
            match (from.is_float(), to.is_float()) {
                (true, true) => x.val.convert(Convert::Float, ty),
                (true, false) => float_to_integer(x.val, to),
                (false, true) => integer_to_float(x, ty),
                (false, false) => resize_integer(x, ty),
            }
        };
        Num { ty: to, val }
    }

    /// A number as an `f32` that rounds to `f16`, `bf16` or `tf32` as the number itself would.
    pub fn shorten(&self, mut x: Num<'b>) -> Val<'b> {
        if x.ty == Scalar::F64 {
            return x.val.shorten_float();
        }
        if x.ty.is_int() {
            x.val = x.val.shorten_integer(x.ty.is_signed());
        }
        self.cast(x, Scalar::F32).val
    }

    /// `value as to`, for an enum that holds the variant with the index `tag`.
    pub fn discriminant(&self, adt: &Adt, tag: Val<'b>, to: Scalar) -> Num<'b> {
        let mut val = tag.resize(ir_type(to));
        for (variant, index) in adt.variants.iter().zip(0u64..) {
            if variant.discriminant != index.into() {
                val = tag
                    .eq(index)
                    .select(val.like_integer(variant.discriminant.cast_unsigned()), val);
            }
        }
        Num { ty: to, val }
    }
}
