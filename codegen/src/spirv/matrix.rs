//! Emits matrix types and operations.

use rspirv::dr::{Operand, Operand::IdRef};
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, CooperativeMatrixOperands, CooperativeMatrixUse,
    FPEncoding, MemoryAccess, Op as Code, Scope,
};
use spirl_targets::{Capability::*, Dialect, Target};

use super::dialect::Pointee;
use super::memory::check_alignment;
use super::usage::tile_unit;
use super::writer::{Id, Writer, ids};
use super::{Emitter, vendor};
use crate::catalog::{Row, matrix as rows};
use crate::error::{CompileError, Result};
use crate::ir::{Access, Component, Layout, MatrixType, Role, Root, Tile, Type, Value};

/// The way in which a module spells its matrices.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Flavour {
    /// `SPV_KHR_cooperative_matrix`, with the element type in the matrix type.
    #[default]
    Vulkan,
    /// The same extension with Intel's additions. Only a multiply says what its operands' bits
    /// mean.
    Intel,
    /// Intel's older `JointMatrixINTEL`.
    Joint,
}

impl Flavour {
    pub fn of(target: &Target) -> Self {
        match target.dialect {
            Dialect::Vulkan => Self::Vulkan,
            _ if target.capabilities.contains(&JointMatrixINTEL) => Self::Joint,
            _ => Self::Intel,
        }
    }
}

impl Writer {
    pub fn component_type(&mut self, component: Component) -> Id {
        match component {
            Component::F16 => self.float_type(16),
            Component::BF16 if self.matrices == Flavour::Vulkan => {
                self.require(Capability::BFloat16TypeKHR);
                self.require(Capability::BFloat16CooperativeMatrixKHR);
                self.intern(
                    Code::TypeFloat,
                    None,
                    vec![16u32.into(), FPEncoding::BFloat16KHR.into()],
                )
            }
            // Drivers match a matrix against the shapes that they list by its type, sign included.
            Component::I8 | Component::I32 => {
                self.int_type(8 * component.bytes(), self.matrices == Flavour::Vulkan)
            }
            _ => self.ty(Type::of(component)),
        }
    }

    /// What Intel's compiler wants a pointer to. It counts a stride in the matrix's elements,
    /// whatever the pointee.
    pub fn pointee(&self, component: Component) -> Pointee {
        if component == Component::F16 {
            Pointee::Half
        } else {
            Type::of(component).into()
        }
    }

    pub fn layout(&mut self, layout: Layout) -> Id {
        if layout == Layout::Packed {
            self.need(PackedCooperativeMatrixINTEL);
        }
        self.int(match layout {
            Layout::RowMajor => CooperativeMatrixLayout::RowMajorKHR as u32,
            Layout::ColumnMajor => CooperativeMatrixLayout::ColumnMajorKHR as u32,
            Layout::Packed => vendor::PACKED_LAYOUT,
        })
    }

    pub fn matrix_type(&mut self, matrix: MatrixType) -> Id {
        let role = match matrix.role {
            Role::A => CooperativeMatrixUse::MatrixAKHR,
            Role::B => CooperativeMatrixUse::MatrixBKHR,
            Role::Accumulator => CooperativeMatrixUse::MatrixAccumulatorKHR,
        };
        let component = self.component_type(matrix.component);
        let scope = if matrix.scope == crate::ir::Scope::Subgroup {
            Scope::Subgroup
        } else {
            Scope::Workgroup
        };
        let [scope, rows, columns, role] = [
            scope as u32,
            matrix.rows.into(),
            matrix.columns.into(),
            role as u32,
        ]
        .map(|n| self.int(n));
        if self.matrices == Flavour::Joint {
            self.need(JointMatrixINTEL);
            let layout = self.int(match matrix.role {
                Role::A => CooperativeMatrixLayout::RowMajorKHR as u32,
                Role::B => vendor::PACKED_LAYOUT,
                Role::Accumulator => vendor::DYNAMIC_LAYOUT,
            });
            return self.vendor_type(
                vendor::JOINT_TYPE,
                ids(&[component, rows, columns, layout, scope, role]),
            );
        }
        self.require(Capability::CooperativeMatrixKHR);
        self.intern(
            Code::TypeCooperativeMatrixKHR,
            None,
            ids(&[component, scope, rows, columns, role]),
        )
    }
}

impl Emitter<'_> {
    /// Loads a tile, or stores `stored` there.
    pub(super) fn move_matrix(
        &mut self,
        tile: &Tile,
        ty: Type,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let is_wide = matrix(ty)?.scope == crate::ir::Scope::Workgroup
            && matches!(tile.access.root, Root::Buffer(_));
        if is_wide
            && self
                .target
                .capabilities
                .contains(&CooperativeMatrixTensorAddressingNV)
        {
            check_alignment(&tile.access, 16)?;
            return self.whole_tensor(tile, matrix(ty)?, stored);
        }
        let operands = self.tile(tile, ty, stored)?;
        match stored {
            Some(_) => self.either([&rows::STORE, &rows::JOINT_STORE], None, operands),
            None => self.either([&rows::LOAD, &rows::JOINT_LOAD], Some(ty), operands),
        }
    }

    /// Emits the row of `SPV_KHR_cooperative_matrix`, or that of Intel's older encoding.
    fn either(
        &mut self,
        rows: [&Row; 2],
        ty: Option<Type>,
        operands: Vec<Operand>,
    ) -> Result<Option<Id>> {
        self.encode(
            rows[usize::from(self.w.matrices == Flavour::Joint)],
            ty,
            operands,
        )
    }

    /// The operands of a matrix load, or of a store of `stored`.
    fn tile(&mut self, tile: &Tile, ty: Type, stored: Option<Value>) -> Result<Vec<Operand>> {
        let Tile {
            access,
            layout,
            stride,
        } = *tile;
        let matrix = matrix(ty)?;
        // VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986
        check_alignment(
            &access,
            tile_unit(
                &Tile {
                    access: Access {
                        align: 16,
                        ..access
                    },
                    ..*tile
                },
                ty,
            ),
        )?;
        if self.kernel.ty(stride) != Type::I32 {
            return Err(CompileError::internal(
                "a 64-bit stride reached the emitter",
            ));
        }
        let pointee = match (self.w.matrices, matrix.component) {
            // The wider the pointee, the more of the stride's alignment the driver can see.
            (Flavour::Vulkan, _) => {
                Type::raw(self.unit(access.root).unwrap_or(tile_unit(tile, ty))).into()
            }
            (_, component) => self.w.pointee(component),
        };
        let pointer = self.pointer(&access, pointee)?;
        let mut operands = vec![IdRef(pointer.id)];
        operands.extend(stored.map(|value| IdRef(self.value(value))));
        let layout = self.w.layout(layout);
        let stride = self.count(stride, pointee.bytes());
        match self.w.matrices {
            Flavour::Vulkan => {
                operands.extend(ids(&[layout, stride]).into_iter().chain(pointer.operands))
            }
            // Intel's compiler takes the literal after `Aligned` for an id, and crashes unless that
            // is a value's.
            Flavour::Intel => {
                operands.extend([IdRef(layout), IdRef(stride), MemoryAccess::NONE.into()])
            }
            Flavour::Joint => {
                let stride = self.w.op(Code::UConvert, Type::I64, &[stride]);
                operands.extend(ids(&[stride, layout, self.w.int(Scope::Subgroup as u32)]));
                operands.push(IdRef(self.w.int(MemoryAccess::NONE.bits())));
            }
        }
        Ok(operands)
    }

    pub(super) fn splat(&mut self, ty: Type, value: Value) -> Result<Id> {
        let matrix = matrix(ty)?;
        let ty = self.w.ty(ty);
        let component = self.w.component_type(matrix.component);
        // Intel's compiler knows a splat as an instruction, and not as a constant.
        if let Some(bits) = self.kernel.constant(value).filter(|_| self.is_vulkan()) {
            // The literal of a narrow signed type is sign-extended to a word.
            let literal = if matrix.component == Component::I8 {
                bits as i8 as u32
            } else {
                bits as u32
            };
            let element = self
                .w
                .intern(Code::Constant, Some(component), vec![literal.into()]);
            return Ok(self
                .w
                .intern(Code::ConstantComposite, Some(ty), ids(&[element])));
        }
        let element = self.value(value);
        let element = self.w.recast(element, self.kernel.ty(value), component);
        Ok(self
            .w
            .compute(Code::CompositeConstruct, ty, ids(&[element])))
    }

    pub(super) fn multiply(&mut self, ty: Type, all: [Value; 3]) -> Result<Id> {
        use CooperativeMatrixOperands as Signs;
        self.multiplies += 1;
        // It is this mask, not the component type, that says how an integer is extended.
        let masks = [
            Signs::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Signs::MATRIX_C_SIGNED_COMPONENTS_KHR | Signs::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        let signed = |ty| matches!(ty, Type::Matrix(m) if matches!(m.component, Component::I8 | Component::I32));
        let signs: Signs = (0..3)
            .filter(|&i| signed(self.kernel.ty(all[i])))
            .map(|i| masks[i])
            .collect();
        let mut operands = ids(&all.map(|value| self.value(value)));
        let mut factors = |capability, (name, bit)| {
            self.w.need(capability);
            Some(vendor::word(name, bit))
        };
        let flavour = Flavour::of(self.target);
        operands.extend(
            match (
                flavour,
                matrix(self.kernel.ty(all[0])).map(|left| left.component),
            ) {
                (Flavour::Joint, _) => Some(IdRef(self.w.int(Scope::Subgroup as u32))),
                (Flavour::Intel, Ok(Component::BF16)) => factors(
                    CooperativeMatrixBFloat16ComponentTypeINTEL,
                    vendor::BF16_FACTORS,
                ),
                (Flavour::Intel, Ok(Component::TF32)) => factors(
                    CooperativeMatrixTF32ComponentTypeINTEL,
                    vendor::TF32_FACTORS,
                ),
                _ => (!signs.is_empty()).then(|| signs.into()),
            },
        );
        self.either([&rows::MUL_ADD, &rows::JOINT_MAD], Some(ty), operands)
            .map(|id| id.expect("it has a type"))
    }
}

pub(super) fn matrix(ty: Type) -> Result<MatrixType> {
    let Type::Matrix(matrix) = ty else {
        return Err(CompileError::internal(format_args!(
            "{ty:?} is not a matrix"
        )));
    };
    Ok(matrix)
}
