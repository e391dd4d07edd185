//! What the families in [`intrinsic`](super::intrinsic) build on: a row's instruction, scopes and
//! semantics.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Capability, MemorySemantics};

use super::writer::Id;
use super::{Emitter, vendor};
use crate::catalog::{Opcode, Row, image::Backing};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Ordering, Reach};
use crate::ir::{Type, Value};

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

    /// Like [`Emitter::encode`], with any type of SPIR-V for the result.
    pub(super) fn encode_as(
        &mut self,
        row: &Row,
        ty: Option<Id>,
        operands: Vec<Operand>,
    ) -> Result<Option<Id>> {
        let lacks = |what| {
            CompileError::internal(format_args!(
                "`{}` reached the emitter without {what}",
                row.rust
            ))
        };
        let encoding = row
            .encoding(self.target.dialect)
            .ok_or_else(|| lacks("an instruction"))?;
        encoding
            .needs
            .iter()
            .for_each(|&capability| self.w.need(capability));
        let w = &mut self.w;
        Ok(match (encoding.opcode, ty) {
            (Opcode::Core(code), _) => w.emit(code, ty, operands),
            (Opcode::Vendor(name, number), _) => w.vendor((name, number), ty, operands),
            (Opcode::Glsl(op), _) => Some(w.glsl(op, ty, operands)),
            (Opcode::OpenCl(op), _) => Some(self.opencl(op, ty, operands)),
            (Opcode::BuiltIn(name, number), Some(ty)) => Some(w.builtin(
                BuiltIn::from_u32(number).map_or_else(|| vendor::word(name, number), Operand::from),
                ty,
            )),
            (Opcode::BuiltIn(..), None) => return Err(lacks("a result")),
        })
    }

    /// Values of the IR, as operands.
    pub(super) fn operands(&mut self, values: &[Value]) -> Vec<Operand> {
        values
            .iter()
            .map(|&value| Operand::IdRef(self.value(value)))
            .collect()
    }

    /// The constant for a scope.
    pub(super) fn scope(&mut self, reach: Reach) -> Id {
        // VUID-StandaloneSpirv-SubgroupVoteKHR-07951
        if reach == Reach::Subgroup && self.is_vulkan() {
            self.w.require(Capability::GroupNonUniform);
        }
        self.w.int(self.dialect.scope(reach) as u32)
    }

    /// The constant for semantics that order workgroup memory, and `buffers` too.
    pub(super) fn semantics(&mut self, ordering: Ordering, buffers: bool) -> Id {
        let mut semantics = self.dialect.semantics(ordering, buffers);
        let images = self
            .kernel
            .images
            .iter()
            .any(|image| image.writable && image.backing != Backing::Buffer);
        semantics.set(
            MemorySemantics::IMAGE_MEMORY,
            buffers && images && !semantics.is_empty(),
        );
        self.w.int(semantics.bits())
    }
}
