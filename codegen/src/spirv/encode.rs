//! Emits the instruction that a row of the [catalog](crate::catalog) names. The families in
//! [`intrinsic`](super::intrinsic) only gather its operands.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, OpenclStd100Op};

use super::writer::{Id, ids};
use super::{Emitter, vendor};
use crate::catalog::{Opcode, Row};
use crate::error::{CompileError, Result};
use crate::ir::{Type, Value};
use crate::workarounds::floats;

impl Emitter<'_> {
    /// Emits a row's instruction in this dialect, and declares its capabilities. It has a result if
    /// it has a type.
    pub(super) fn encode(
        &mut self,
        row: &Row,
        result: Option<Type>,
        operands: Vec<Operand>,
    ) -> Result<Option<Id>> {
        let ty = result.map(|ty| self.w.ty(ty));
        self.encode_as(row, ty, operands)
    }

    /// Like [`Emitter::encode`], for an instruction whose result has any type of SPIR-V.
    pub(super) fn encode_value(&mut self, row: &Row, ty: Id, operands: Vec<Operand>) -> Result<Id> {
        self.encode_as(row, Some(ty), operands)?
            .ok_or_else(|| lacks(row, "a result"))
    }

    /// Like [`Emitter::encode_value`], where there may be no result.
    pub(super) fn encode_as(
        &mut self,
        row: &Row,
        ty: Option<Id>,
        operands: Vec<Operand>,
    ) -> Result<Option<Id>> {
        let Some(encoding) = row.encoding(self.target.dialect) else {
            return Err(lacks(row, "an instruction"));
        };
        for &capability in encoding.needs {
            self.w.need(capability);
        }
        Ok(match encoding.opcode {
            Opcode::Core(code) => self.w.emit(code, ty, operands),
            Opcode::Vendor(name, number) => {
                let opcode = vendor::Opcode { name, number };
                self.w.vendor(opcode, ty, operands)
            }
            Opcode::Glsl(op) => Some(self.w.glsl(op, ty, operands)),
            Opcode::OpenCl(op) => Some(self.opencl(op, ty, operands)),
            Opcode::BuiltIn(name, number) => {
                let ty = ty.ok_or_else(|| lacks(row, "a result"))?;
                let builtin = match BuiltIn::from_u32(number) {
                    Some(known) => known.into(),
                    None => vendor::word(name, number),
                };
                Some(self.w.builtin(builtin, ty))
            }
        })
    }

    /// An instruction of `OpenCL.std`.
    pub(super) fn opencl(
        &mut self,
        op: OpenclStd100Op,
        ty: Option<Id>,
        operands: Vec<Operand>,
    ) -> Id {
        let op = floats::accurate_enough(self.target, op);
        self.w.opencl(op, ty, operands)
    }

    /// Values of the IR, as operands.
    pub(super) fn operands(&mut self, values: &[Value]) -> Vec<Operand> {
        ids(&self.values(values))
    }
}

fn lacks(row: &Row, what: &str) -> CompileError {
    CompileError::internal(format!("`{}` reached the emitter without {what}", row.rust))
}
