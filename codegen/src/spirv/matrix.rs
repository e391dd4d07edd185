//! Emits matrix types and operations.

use rspirv::dr::{Operand, Operand::IdRef};
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse, FPEncoding, Op as Code, Scope,
};
use spirl_trace::{Dialect, Target};

use super::Emitter;
use super::usage::tile_unit;
use super::writer::{Id, Writer, ids};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Component, Layout, MatrixType, Role, Tile, Type, Value};

/// The way in which a module spells its matrices.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flavour {
    /// `SPV_KHR_cooperative_matrix`, with the element type in the matrix type.
    #[default]
    Vulkan,
    /// The same extension with Intel's additions. Only a multiply says what its operands' bits mean.
    Intel,
}

impl Flavour {
    pub fn of(target: &Target) -> Self {
        if target.dialect == Dialect::Vulkan { Self::Vulkan } else { Self::Intel }
    }
}

impl Writer {
    pub fn component_type(&mut self, component: Component) -> Id {
        match component {
            Component::F16 => self.float_type(16),
            Component::BF16 => {
                self.require(Capability::BFloat16TypeKHR);
                self.require(Capability::BFloat16CooperativeMatrixKHR);
                self.intern(Code::TypeFloat, None, vec![16u32.into(), FPEncoding::BFloat16KHR.into()])
            }
            // Drivers match a matrix against the shapes that they list by its type, sign included.
            Component::I8 | Component::I32 => self.int_type(8 * component.bytes(), self.matrices == Flavour::Vulkan),
            _ => self.ty(Type::of(component)),
        }
    }

    pub fn matrix_type(&mut self, matrix: MatrixType) -> Id {
        self.require(Capability::CooperativeMatrixKHR);
        let role = match matrix.role {
            Role::A => CooperativeMatrixUse::MatrixAKHR,
            Role::B => CooperativeMatrixUse::MatrixBKHR,
            Role::Accumulator => CooperativeMatrixUse::MatrixAccumulatorKHR,
        };
        let component = self.component_type(matrix.component);
        let [scope, rows, columns, role] =
            [Scope::Subgroup as u32, matrix.rows.into(), matrix.columns.into(), role as u32].map(|n| self.int(n));
        self.intern(Code::TypeCooperativeMatrixKHR, None, ids(&[component, scope, rows, columns, role]))
    }
}

impl Emitter<'_> {
    /// The operands of a matrix load, or of a store of `stored`.
    pub(super) fn tile(&mut self, tile: &Tile, ty: Type, stored: Option<Value>) -> Result<Vec<Operand>> {
        let Tile { access, layout, stride } = *tile;
        // VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986
        super::memory::check_alignment(
            &access,
            tile_unit(&Tile { access: Access { align: 16, ..access }, ..*tile }, ty),
        )?;
        if self.kernel.ty(stride) != Type::I32 {
            return Err(CompileError::internal("a 64-bit stride reached the emitter"));
        }
        // The wider the pointee, the more of the stride's alignment the driver can see.
        let unit = self.unit(access.root).unwrap_or(tile_unit(tile, ty));
        let pointer = self.pointer(&access, Type::raw(unit))?;
        let layout = match layout {
            Layout::RowMajor => CooperativeMatrixLayout::RowMajorKHR,
            Layout::ColumnMajor => CooperativeMatrixLayout::ColumnMajorKHR,
        };
        let mut operands = vec![IdRef(pointer.id)];
        operands.extend(stored.map(|value| IdRef(self.value(value))));
        operands.extend(ids(&[self.w.int(layout as u32), self.count(stride, unit)]));
        operands.extend(pointer.operands);
        Ok(operands)
    }

    pub(super) fn splat(&mut self, ty: Type, value: Value) -> Result<Id> {
        let Type::Matrix(matrix) = ty else { return Err(CompileError::internal("a splat is not a matrix")) };
        let (ty, component) = (self.w.ty(ty), self.w.component_type(matrix.component));
        if let Some(bits) = self.kernel.constant(value) {
            // The literal of a narrow signed type is sign-extended to a word.
            let literal = if matrix.component == Component::I8 { bits as i8 as u32 } else { bits as u32 };
            let element = self.w.intern(Code::Constant, Some(component), vec![literal.into()]);
            return Ok(self.w.intern(Code::ConstantComposite, Some(ty), ids(&[element])));
        }
        let mut element = self.value(value);
        if component != self.w.ty(self.kernel.ty(value)) {
            element = self.w.compute(Code::Bitcast, component, ids(&[element]));
        }
        Ok(self.w.compute(Code::CompositeConstruct, ty, ids(&[element])))
    }

    pub(super) fn multiply(&mut self, ty: Type, all: [Value; 3]) -> Id {
        use CooperativeMatrixOperands as Signs;
        self.multiplies += 1;
        // It is this mask, not the component type, that says how an integer is extended.
        let masks = [
            Signs::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_C_SIGNED_COMPONENTS_KHR | Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        let signed = |ty| matches!(ty, Type::Matrix(m) if matches!(m.component, Component::I8 | Component::I32));
        let signs: Signs = (0..3).filter(|&i| signed(self.kernel.ty(all[i]))).map(|i| masks[i]).collect();
        let mut operands = ids(&all.map(|value| self.value(value)));
        operands.extend((!signs.is_empty()).then(|| signs.into()));
        let ty = self.w.ty(ty);
        self.w.compute(Code::CooperativeMatrixMulAddKHR, ty, operands)
    }
}
