//! The dot product of bytes, and what the portable bodies of PTX's warp instructions demand.

use spirl_trace::{Scalar, intrinsic::Ptx};

use super::{Call, Lowered};
use crate::{
    catalog::{
        Row,
        ptx::{self as rows, WARP_LANES},
    },
    ir::{Type::I32, intrinsic::Instruction},
    lower::{Flow, Lowerer, value::Value},
};

/// SPIR-V's `PackedVectorFormat4x8Bit`.
const FOUR_BYTES: u32 = 0;

impl<'b> Lowerer<'b> {
    pub(super) fn ptx_intrinsic(&mut self, which: Ptx, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        match which {
            Ptx::DotBytes => self.dot_bytes(call),
            Ptx::RequireLanes => {
                let [width] = self.arguments(call)?;
                self.require_lanes(self.constant_argument(width)?)?;
                Ok(Value::unit().into())
            }
            Ptx::Ldmatrix => self.emulate_on_warp(&rows::LDMATRIX),
            Ptx::Mma => self.emulate_on_warp(&rows::MMA),
        }
    }

    fn dot_bytes(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [a, b, signs] = self.arguments(call)?;
        let a = self.val_argument(a)?;
        let b = self.val_argument(b)?;
        let [a_is_signed, b_is_signed] = self.argument_parts(signs)?;
        let a_is_signed = self.flag_argument(a_is_signed)?;
        let b_is_signed = self.flag_argument(b_is_signed)?;
        let row = match (a_is_signed, b_is_signed) {
            (false, false) => &rows::UNSIGNED_DOT,
            (true, true) => &rows::SIGNED_DOT,
            (true, false) | (false, true) => &rows::MIXED_DOT,
        };
        if !self.is_native(row)? {
            return Ok(Lowered::Portable);
        }
        // The mixed instruction takes the signed word first.
        let operands = if b_is_signed && !a_is_signed {
            [b, a]
        } else {
            [a, b]
        };
        let dot = Instruction {
            literal: Some(FOUR_BYTES),
            ..Instruction::pure(row, &[I32, I32], I32)
        };
        Ok(Value::scalar(Scalar::I32, self.emit_instruction(dot, &operands)).into())
    }

    /// SPIR-V has no such instruction. Asking the row notes the emulation, or refuses it.
    fn emulate_on_warp(&mut self, row: &'static Row) -> Flow<Lowered<'b>> {
        self.require_lanes(WARP_LANES.into())?;
        self.pin_subgroups()?;
        self.is_native(row)?;
        Ok(Lowered::Portable)
    }

    /// Refuses a kernel whose subgroups are narrower than `width`.
    fn require_lanes(&self, width: u64) -> Flow<()> {
        let lanes = self.shape.lanes;
        if u64::from(lanes) >= width {
            return Ok(());
        }
        let offered = &self.target.subgroup_sizes;
        let wide_enough = offered.iter().filter(|&&size| u64::from(size) >= width);
        let advice = match wide_enough.min() {
            Some(size) => format!("demand them with `#[kernel(subgroup_size = {size})]`"),
            None => format!(
                "target `{}` offers only {offered:?}; `Matrix` and `subgroup` work at any width",
                self.target.name
            ),
        };
        self.refuse(format!(
            "this needs subgroups of {width} lanes or more, and the kernel's have {lanes}: \
             {advice}"
        ))
    }
}
