//! Emits the core operations on native matrices: loads, stores, splats and multiplies.

use rspirv::dr::{Operand, Operand::IdRef};
use rspirv::spirv::{CooperativeMatrixOperands, MemoryAccess, Op as Code, Scope};
use spirl_targets::Capability::{
    CooperativeMatrixBFloat16ComponentTypeINTEL, CooperativeMatrixTF32ComponentTypeINTEL,
    CooperativeMatrixTensorAddressingNV,
};

use super::memory::check_alignment;
use super::usage::{WIDEST_UNIT, tile_unit};
use super::writer::{Flavour, Id, Pointee, ids};
use super::{Emitter, vendor};
use crate::catalog::matrix as rows;
use crate::error::{CompileError, Result};
use crate::ir::{self, Component, MatrixAccess, MatrixType, Root, Type, Value};
use crate::workarounds::matrices;

impl Emitter<'_> {
    /// Loads a matrix of type `ty`, or stores `stored`.
    pub(super) fn move_matrix(
        &mut self,
        tile: &MatrixAccess,
        ty: Type,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let matrix = as_matrix(ty)?;
        let capabilities = &self.target.capabilities;
        if matrix.scope == ir::Scope::Workgroup
            && matches!(tile.access.root, Root::Buffer(_))
            && capabilities.contains(&CooperativeMatrixTensorAddressingNV)
        {
            check_alignment(&tile.access, WIDEST_UNIT)?;
            return self.whole_tensor(tile, matrix, stored);
        }
        let operands = self.access_operands(tile, matrix, stored)?;
        match (self.w.matrices, stored) {
            (Flavour::Joint, Some(_)) => self.encode(&rows::JOINT_STORE, None, operands),
            (Flavour::Joint, None) => self.encode(&rows::JOINT_LOAD, Some(ty), operands),
            (_, Some(_)) => self.encode(&rows::STORE, None, operands),
            (_, None) => self.encode(&rows::LOAD, Some(ty), operands),
        }
    }

    /// The operands of a matrix load, or of a store of `stored`.
    fn access_operands(
        &mut self,
        tile: &MatrixAccess,
        matrix: MatrixType,
        stored: Option<Value>,
    ) -> Result<Vec<Operand>> {
        let access = &tile.access;
        // VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986
        check_alignment(access, tile_unit(matrix, tile.layout, WIDEST_UNIT))?;
        if self.kernel.ty(tile.stride) != Type::I32 {
            return Err(CompileError::internal(
                "a 64-bit stride reached the emitter",
            ));
        }
        // A stride is counted in pointees.
        let pointee = match self.w.matrices {
            // The wider the pointee, the more of the stride's alignment the driver can see.
            Flavour::Vulkan => {
                let widest = tile_unit(matrix, tile.layout, access.align);
                Type::raw(self.unit(access.root).unwrap_or(widest)).into()
            }
            // Intel's compiler counts in the matrix's elements, whatever the pointee.
            Flavour::Intel | Flavour::Joint => Pointee::element(matrix.component),
        };
        let pointer = self.pointer(access, pointee)?;
        let mut operands = vec![IdRef(pointer.id)];
        if let Some(value) = stored {
            operands.push(IdRef(self.value(value)));
        }
        let layout = self.w.layout(tile.layout);
        let stride = self.in_elements(tile.stride, pointee.bytes());
        match self.w.matrices {
            Flavour::Vulkan => {
                operands.extend(ids(&[layout, stride]));
                operands.extend(pointer.operands);
            }
            Flavour::Intel => {
                operands.extend(ids(&[layout, stride]));
                operands.push(matrices::access_without_alignment());
            }
            Flavour::Joint => {
                let stride = self.w.op(Code::UConvert, Type::I64, &[stride]);
                let scope = self.w.int(Scope::Subgroup as u32);
                let memory_access = self.w.int(MemoryAccess::NONE.bits());
                operands.extend(ids(&[stride, layout, scope, memory_access]));
            }
        }
        Ok(operands)
    }

    /// A matrix with one value in every element.
    pub(super) fn splat(&mut self, ty: Type, value: Value) -> Result<Id> {
        let matrix = as_matrix(ty)?;
        if let Some(registers) = self.w.registers_of(matrix) {
            let element = self.value(value);
            return Ok(registers.splat(&mut self.w, element, self.kernel.ty(value)));
        }
        if let Some(bits) = self.kernel.constant(value)
            && matrices::has_constant_splats(self.w.matrices)
        {
            return Ok(self.constant_splat(matrix, bits));
        }
        let ty = self.w.ty(ty);
        let component = self.w.component_type(matrix.component);
        let element = self.value(value);
        let element = self.w.recast(element, self.kernel.ty(value), component);
        Ok(self
            .w
            .compute(Code::CompositeConstruct, ty, ids(&[element])))
    }

    /// A matrix with these bits in every element.
    pub(super) fn constant_splat(&mut self, matrix: MatrixType, bits: u64) -> Id {
        let w = &mut self.w;
        let ty = w.ty(Type::Matrix(matrix));
        let component = w.component_type(matrix.component);
        // The literal of a narrow signed type is sign-extended to a word.
        let literal = match matrix.component {
            Component::I8 => bits as i8 as u32,
            _ => bits as u32,
        };
        let element = w.intern(Code::Constant, Some(component), vec![literal.into()]);
        if matrices::has_constant_splats(w.matrices) {
            w.composite(ty, &[element])
        } else {
            w.compute(Code::CompositeConstruct, ty, ids(&[element]))
        }
    }

    /// `a * b + c`.
    pub(super) fn multiply(&mut self, ty: Type, [a, b, c]: [Value; 3]) -> Result<Id> {
        self.in_loop.has_multiply = true;
        if let Some(lanes) = self.w.column_lanes {
            return self.multiply_columns([a, b, c], lanes);
        }
        let mut operands = self.operands(&[a, b, c]);
        let mut row = &rows::MUL_ADD;
        match (self.w.matrices, self.component(a)?) {
            (Flavour::Joint, _) => {
                row = &rows::JOINT_MAD;
                operands.push(IdRef(self.w.int(Scope::Subgroup as u32)));
            }
            (Flavour::Intel, Component::BF16) => {
                self.w.need(CooperativeMatrixBFloat16ComponentTypeINTEL);
                operands.push(vendor::bf16_factors());
            }
            (Flavour::Intel, Component::TF32) => {
                self.w.need(CooperativeMatrixTF32ComponentTypeINTEL);
                operands.push(vendor::tf32_factors());
            }
            _ => {
                let signs = self.signs([a, b, c])?;
                if !signs.is_empty() {
                    operands.push(signs.into());
                }
            }
        }
        let ty = self.w.ty(ty);
        self.encode_value(row, ty, operands)
    }

    /// The operands of a multiply that hold signed integers. It is this mask, and not the component
    /// type, that says how an integer is extended.
    fn signs(&self, [a, b, c]: [Value; 3]) -> Result<CooperativeMatrixOperands> {
        use CooperativeMatrixOperands as Signs;
        let is_signed = |value| -> Result<bool> {
            Ok(matches!(
                self.component(value)?,
                Component::I8 | Component::I32
            ))
        };
        let mut signs = Signs::empty();
        signs.set(Signs::MATRIX_A_SIGNED_COMPONENTS_KHR, is_signed(a)?);
        signs.set(Signs::MATRIX_B_SIGNED_COMPONENTS_KHR, is_signed(b)?);
        signs.set(Signs::MATRIX_C_SIGNED_COMPONENTS_KHR, is_signed(c)?);
        signs.set(Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR, is_signed(c)?);
        Ok(signs)
    }

    fn component(&self, matrix: Value) -> Result<Component> {
        Ok(as_matrix(self.kernel.ty(matrix))?.component)
    }
}

pub(super) fn as_matrix(ty: Type) -> Result<MatrixType> {
    match ty {
        Type::Matrix(matrix) => Ok(matrix),
        _ => Err(CompileError::internal(format!("{ty:?} is not a matrix"))),
    }
}
