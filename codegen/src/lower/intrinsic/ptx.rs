//! The dot product of bytes, and what the portable bodies of PTX's warp instructions demand.

use spirl_trace::{Instance, Scalar};

use crate::{
    catalog::ptx as rows,
    ir::{Type::I32, intrinsic::Instruction},
    lower::{Flow, Lowerer, value::Value},
};

/// `PackedVectorFormat4x8Bit`.
const FOUR_BYTES: u32 = 0;

impl<'b> Lowerer<'b> {
    pub fn ptx(
        &mut self,
        name: &str,
        _: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        match (name, arguments) {
            ("dot_bytes", [Value::Scalar(a), Value::Scalar(b), Value::Array(signed)]) => {
                let (row, operands) = match (
                    self.val(&signed[0])?.is_true(),
                    self.val(&signed[1])?.is_true(),
                ) {
                    (false, false) => (&rows::UNSIGNED_DOT, [a.val, b.val]),
                    (true, true) => (&rows::SIGNED_DOT, [a.val, b.val]),
                    (true, false) => (&rows::MIXED_DOT, [a.val, b.val]),
                    (false, true) => (&rows::MIXED_DOT, [b.val, a.val]),
                };
                let dot = Instruction {
                    literal: Some(FOUR_BYTES),
                    ..Instruction::pure(row, &[I32, I32], I32)
                };
                Ok(self
                    .native(dot, &operands)?
                    .map(|dot| Value::scalar(Scalar::I32, dot)))
            }
            ("require_lanes", [Value::Scalar(width)]) if let Some(width) = width.val.constant() => {
                self.require_lanes(width).map(|()| Some(Value::unit()))
            }
            ("ldmatrix" | "mma", _) => {
                self.require_lanes(32)?;
                self.is_native(if name == "mma" {
                    &rows::MMA
                } else {
                    &rows::LDMATRIX
                })
                .map(|_| None)
            }
            _ => Ok(None),
        }
    }

    fn require_lanes(&self, width: u64) -> Flow<()> {
        let lanes = self.lanes;
        let offered = &self.target.subgroup_sizes;
        if u64::from(lanes) >= width {
            return Ok(());
        }
        let advice = match offered
            .iter()
            .filter(|&&size| u64::from(size) >= width)
            .min()
        {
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
