//! Declares types and constants, each once, with the capabilities that they take.

use rspirv::dr::{Operand, Operand::IdRef};
use rspirv::spirv::{
    Capability, CooperativeMatrixLayout, CooperativeMatrixUse, Decoration, FPEncoding, Op as Code,
    Scope, StorageClass,
};
use spirl_targets::Capability::{JointMatrixINTEL, PackedCooperativeMatrixINTEL};
use spirl_targets::{Dialect, Target};

use super::{Id, Writer, ids};
use crate::ir::{self, Component, Layout, MatrixType, Role, Type};
use crate::spirv::{columns::Registers, vendor};

/// The way in which a module spells its matrices.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Flavour {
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

/// What a pointer points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pointee {
    Value(Type),
    /// A 16-bit float, which the IR has no type for.
    Half,
}

impl From<Type> for Pointee {
    fn from(ty: Type) -> Self {
        Self::Value(ty)
    }
}

impl Pointee {
    /// One element of a matrix, as a module for Level Zero holds it.
    pub fn element(component: Component) -> Self {
        if component == Component::F16 {
            Self::Half
        } else {
            Type::of(component).into()
        }
    }

    pub fn ty(self, w: &mut Writer) -> Id {
        match self {
            Self::Value(ty) => w.ty(ty),
            Self::Half => w.float_type(16),
        }
    }

    pub fn bytes(self) -> u32 {
        match self {
            Self::Value(ty) => ty.bytes(),
            Self::Half => 2,
        }
    }
}

/// The signedness of an integer type. Only Vulkan's matrices and images have signed ones.
#[derive(Clone, Copy)]
pub(crate) enum Sign {
    Unsigned = 0,
    Signed = 1,
}

impl Writer {
    /// A type of the IR.
    pub fn ty(&mut self, ty: Type) -> Id {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        let id = match ty {
            Type::Bool => self.plain_type(Code::TypeBool),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => {
                self.int_type(ty.bits(), Sign::Unsigned)
            }
            Type::F32 | Type::F64 => self.float_type(ty.bits()),
            Type::I32x2 => self.vector_type(Type::I32, 2),
            Type::I32x4 => self.vector_type(Type::I32, 4),
            Type::Matrix(matrix) => match self.registers_of(matrix) {
                Some(registers) => registers.declare(self),
                None => self.matrix_type(matrix),
            },
        };
        self.types.insert(ty, id);
        id
    }

    /// A type whose declaration has no operands.
    pub fn plain_type(&mut self, code: Code) -> Id {
        self.intern(code, None, Vec::new())
    }

    pub fn void_type(&mut self) -> Id {
        self.plain_type(Code::TypeVoid)
    }

    pub fn int_type(&mut self, bits: u32, sign: Sign) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.intern(Code::TypeInt, None, vec![bits.into(), (sign as u32).into()])
    }

    pub fn float_type(&mut self, bits: u32) -> Id {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        if !self.has_floats(bits) {
            self.float_widths.push(bits);
        }
        self.intern(Code::TypeFloat, None, vec![bits.into()])
    }

    /// A float type that is not IEEE's. The caller declares its capability.
    pub fn encoded_float_type(&mut self, bits: u32, encoding: FPEncoding) -> Id {
        self.intern(Code::TypeFloat, None, vec![bits.into(), encoding.into()])
    }

    /// Whether the IEEE float type of this width has been declared.
    pub fn has_floats(&self, bits: u32) -> bool {
        self.float_widths.contains(&bits)
    }

    pub fn vector_type(&mut self, element: Type, len: u32) -> Id {
        let element = self.ty(element);
        self.vector_of(element, len)
    }

    /// Like [`Writer::vector_type`], on any type of SPIR-V.
    pub fn vector_of(&mut self, element: Id, len: u32) -> Id {
        self.intern(Code::TypeVector, None, vec![IdRef(element), len.into()])
    }

    pub fn array_type(&mut self, element: Type, len: u32) -> Id {
        let operands = [self.ty(element), self.int(len)];
        self.intern(Code::TypeArray, None, ids(&operands))
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Code::TypePointer, None, vec![class.into(), IdRef(pointee)])
    }

    /// Declares the structure that a Vulkan buffer must be, round an array type that is not shared.
    pub fn block_type(&mut self, array: Id, stride: u32) -> Id {
        self.decorate_with(array, Decoration::ArrayStride, stride);
        let block = self.declare(Code::TypeStruct, None, ids(&[array]));
        self.decorate(block, Decoration::Block);
        self.place_member(block, 0, 0);
        block
    }

    /// A type whose opcode `rspirv` lacks.
    pub fn vendor_type(&mut self, opcode: vendor::Opcode<'_>, operands: Vec<Operand>) -> Id {
        self.intern(vendor::CARRIER, None, opcode.before(operands))
    }

    /// The type of a matrix's elements.
    pub fn component_type(&mut self, component: Component) -> Id {
        let is_vulkan = self.matrices == Flavour::Vulkan;
        match component {
            Component::F16 => self.float_type(16),
            Component::BF16 if is_vulkan => {
                self.require(Capability::BFloat16TypeKHR);
                self.require(Capability::BFloat16CooperativeMatrixKHR);
                self.encoded_float_type(16, FPEncoding::BFloat16KHR)
            }
            // Drivers match a matrix against the shapes that they list by its type, sign included.
            Component::I8 | Component::I32 if is_vulkan => {
                self.int_type(8 * component.bytes(), Sign::Signed)
            }
            _ => self.ty(Type::of(component)),
        }
    }

    /// What a lane holds of a matrix, if matrices are plain vectors.
    pub(in crate::spirv) fn registers_of(&self, matrix: MatrixType) -> Option<Registers> {
        self.column_lanes.map(|lanes| Registers::of(matrix, lanes))
    }

    fn matrix_type(&mut self, matrix: MatrixType) -> Id {
        let component = self.component_type(matrix.component);
        let scope = self.int(match matrix.scope {
            ir::Scope::Subgroup => Scope::Subgroup,
            ir::Scope::Workgroup => Scope::Workgroup,
        } as u32);
        let rows = self.int(matrix.rows.into());
        let columns = self.int(matrix.columns.into());
        let role = self.int(match matrix.role {
            Role::A => CooperativeMatrixUse::MatrixAKHR,
            Role::B => CooperativeMatrixUse::MatrixBKHR,
            Role::Accumulator => CooperativeMatrixUse::MatrixAccumulatorKHR,
        } as u32);
        if self.matrices == Flavour::Joint {
            self.need(JointMatrixINTEL);
            let layout = self.int(match matrix.role {
                Role::A => CooperativeMatrixLayout::RowMajorKHR as u32,
                Role::B => vendor::PACKED_LAYOUT,
                Role::Accumulator => vendor::DYNAMIC_LAYOUT,
            });
            let operands = [component, rows, columns, layout, scope, role];
            return self.vendor_type(vendor::JOINT_MATRIX_TYPE, ids(&operands));
        }
        self.require(Capability::CooperativeMatrixKHR);
        let operands = [component, scope, rows, columns, role];
        self.intern(Code::TypeCooperativeMatrixKHR, None, ids(&operands))
    }

    /// A scalar constant.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        let id = Some(self.ty(ty));
        match ty {
            Type::Bool if bits == 0 => self.intern(Code::ConstantFalse, id, Vec::new()),
            Type::Bool => self.intern(Code::ConstantTrue, id, Vec::new()),
            _ if ty.bits() == 64 => self.intern(Code::Constant, id, vec![bits.into()]),
            _ => self.intern(Code::Constant, id, vec![(bits as u32).into()]),
        }
    }

    /// An `I32` constant.
    pub fn int(&mut self, value: u32) -> Id {
        self.constant(Type::I32, value.into())
    }

    /// The constant of any type whose bits are all zero.
    pub fn null(&mut self, ty: Id) -> Id {
        self.intern(Code::ConstantNull, Some(ty), Vec::new())
    }

    /// A constant array, structure or matrix.
    pub fn composite(&mut self, ty: Id, parts: &[Id]) -> Id {
        self.intern(Code::ConstantComposite, Some(ty), ids(parts))
    }

    /// The constant for a matrix's layout in memory.
    pub fn layout(&mut self, layout: Layout) -> Id {
        match layout {
            Layout::RowMajor => self.int(CooperativeMatrixLayout::RowMajorKHR as u32),
            Layout::ColumnMajor => self.int(CooperativeMatrixLayout::ColumnMajorKHR as u32),
            Layout::Packed => {
                self.need(PackedCooperativeMatrixINTEL);
                self.int(vendor::PACKED_LAYOUT)
            }
        }
    }
}
