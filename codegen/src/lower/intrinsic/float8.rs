//! Widens the two 8-bit floats of `SPV_EXT_float8`.
//!
//! Vulkan promises to keep their subnormals only on the way to `f16`, so a code goes through that.
//! It promises neither subnormals nor a rounding in the other direction, which is therefore never
//! native.

use spirl_trace::{Scalar, intrinsic::Float8};

use super::{Call, Lowered};
use crate::{
    catalog::{Row, float as rows},
    ir::{
        Component,
        Type::{F32, I8, I16, I32},
        intrinsic::Instruction,
    },
    lower::{Flow, Lowerer, value::Value},
};

const SIGN: u64 = 0x80;

/// The NaN that the portable body gives, apart from its sign.
const QUIET_NAN: u64 = 0x7fc0_0000;

struct Format {
    /// Those of its `Minifloat`: the bits of the exponent and of the mantissa, and which codes are
    /// special.
    fields: [u32; 3],
    row: &'static Row,
    /// The least magnitude that is a NaN.
    first_nan: u64,
}

static FORMATS: [Format; 2] = [
    Format {
        fields: [4, 3, 1],
        row: &rows::FROM_E4M3,
        first_nan: 0x7f,
    },
    Format {
        fields: [5, 2, 0],
        row: &rows::FROM_E5M2,
        first_nan: 0x7d,
    },
];

impl<'b> Lowerer<'b> {
    pub(super) fn float8_intrinsic(
        &mut self,
        Float8::Widen: Float8,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        let [format, code] = self.arguments(call)?;
        let fields = self.constant_fields(format)?;
        let code = self.val_argument(code)?;
        let format = FORMATS.iter().find(|it| Some(it.fields) == fields);
        // A constant is better off with code that folds.
        let is_native = |it: &&Format| self.has_instruction(it.row) && code.constant().is_none();
        let Some(format) = format.filter(is_native) else {
            return Ok(Lowered::Portable);
        };

        let to_half = Instruction::pure(format.row, &[I8], I16);
        let half = self.emit_instruction(to_half, &[code.resize(I8)]);
        let number = half.widen_float(Component::F16, &self.target.features);
        // A driver may give any NaN, and every device is to give the host's bits.
        let nan = (code & SIGN) << 24 | QUIET_NAN;
        let is_number = (code & (SIGN - 1)).ult(format.first_nan);
        let bits = is_number.select(number.bits(I32), nan);
        Ok(Value::scalar(Scalar::F32, bits.bits(F32)).into())
    }
}
