//! Emits native matrices as the plain vectors of `SPV_INTEL_subgroup_matrix_multiply_accumulate`,
//! in a kernel that has been through the [`columns`](crate::passes::columns) pass.

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, MatrixMultiplyAccumulateOperands as Meaning, Op as Code};

use super::Emitter;
use super::matrix::as_matrix;
use super::writer::{Id, Writer, ids};
use crate::catalog::intel as rows;
use crate::error::Result;
use crate::ir::{Component, MatrixType, Role, Type, Value};
use crate::passes::columns::layout::neighbours;
use crate::workarounds::matrices::unpack_word;

const WORD_BYTES: u32 = 4;

/// The longest vector that needs no capability.
const LONGEST_PLAIN_VECTOR: u32 = 4;

/// What a lane holds of a matrix: a vector, or a scalar if there is one register.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    /// The type of each. It may hold several elements, the first in its low bits.
    pub ty: Type,
    count: u32,
}

impl Registers {
    pub fn of(matrix: MatrixType, lanes: u32) -> Self {
        let size = matrix.component.bytes();
        let ty = match matrix.role {
            _ if size == WORD_BYTES => Type::of(matrix.component),
            Role::B => Type::I32,
            Role::A | Role::Accumulator => Type::raw(size * neighbours(matrix, lanes)),
        };
        Self {
            ty,
            count: matrix.bytes() / lanes / ty.bytes(),
        }
    }

    pub fn declare(self, w: &mut Writer) -> Id {
        let scalar = w.ty(self.ty);
        self.declare_as(w, scalar)
    }

    /// As many of another scalar of SPIR-V.
    fn declare_as(self, w: &mut Writer, scalar: Id) -> Id {
        if self.count == 1 {
            return scalar;
        }
        if self.count > LONGEST_PLAIN_VECTOR {
            w.require(Capability::Vector16);
        }
        w.vector_of(scalar, self.count)
    }

    /// The matrix whose share is `pieces`, end to end. Each is of type `piece`.
    pub fn build(self, w: &mut Writer, pieces: &[Id], piece: Type) -> Id {
        let register = w.ty(self.ty);
        let mut registers = Vec::new();
        if piece.bytes() > self.ty.bytes() {
            for &word in pieces {
                let count = piece.bytes() / self.ty.bytes();
                registers.extend(unpack_word(w, word, register, count));
            }
        } else {
            for group in pieces.chunks((self.ty.bytes() / piece.bytes()) as usize) {
                registers.push(match *group {
                    [only] => w.recast(only, piece, register),
                    _ => {
                        let vector = w.vector_type(piece, group.len() as u32);
                        let joined = w.compute(Code::CompositeConstruct, vector, ids(group));
                        w.bitcast(joined, vector, register)
                    }
                });
            }
        }
        if let [only] = registers[..] {
            return only;
        }
        let ty = self.declare(w);
        w.compute(Code::CompositeConstruct, ty, ids(&registers))
    }

    /// The matrix that has `value`, of type `element`, everywhere.
    pub fn splat(self, w: &mut Writer, value: Id, element: Type) -> Id {
        let share = self.count * self.ty.bytes() / element.bytes();
        self.build(w, &vec![value; share as usize], element)
    }

    /// One of the lane's elements, which are of type `element`.
    pub fn element(self, w: &mut Writer, matrix: Id, element: Type, index: u32) -> Id {
        let in_register = self.ty.bytes() / element.bytes();
        let register = match self.count {
            1 => matrix,
            _ => w.extract(self.ty, matrix, index / in_register),
        };
        if in_register == 1 {
            return register;
        }
        let vector = w.vector_type(element, in_register);
        let elements = w.recast(register, self.ty, vector);
        w.extract(element, elements, index % in_register)
    }
}

impl Emitter<'_> {
    /// `a * b + c`.
    pub(super) fn multiply_columns(&mut self, [a, b, c]: [Value; 3], lanes: u32) -> Result<Id> {
        let left = as_matrix(self.kernel.ty(a))?;
        let right = as_matrix(self.kernel.ty(b))?;
        let sums = as_matrix(self.kernel.ty(c))?;
        let [a, b, c] = [a, b, c].map(|value| self.value(value));

        // The IR holds an `f16` in an integer, and the instruction wants its sums as floats.
        let w = &mut self.w;
        let registers = Registers::of(sums, lanes);
        let held = registers.declare(w);
        let scalar = w.component_type(sums.component);
        let wanted = registers.declare_as(w, scalar);
        let depth = w.int(left.columns.into());
        let c = w.bitcast(c, held, wanted);
        let mut operands = ids(&[depth, a, b, c]);
        let meaning = meanings(left.component)[0] | meanings(right.component)[1];
        operands.push(Operand::MatrixMultiplyAccumulateOperands(meaning));
        let result = self.encode_value(&rows::MULTIPLY, wanted, operands)?;
        Ok(self.w.bitcast(result, wanted, held))
    }
}

/// The flags that say what a factor's bits mean: as the left factor, and as the right.
fn meanings(component: Component) -> [Meaning; 2] {
    let bytes = [
        Meaning::MATRIX_A_PACKED_INT8_INTEL,
        Meaning::MATRIX_B_PACKED_INT8_INTEL,
    ];
    match component {
        Component::F16 => [
            Meaning::MATRIX_A_PACKED_FLOAT16_INTEL,
            Meaning::MATRIX_B_PACKED_FLOAT16_INTEL,
        ],
        Component::BF16 => [
            Meaning::MATRIX_A_PACKED_B_FLOAT16_INTEL,
            Meaning::MATRIX_B_PACKED_B_FLOAT16_INTEL,
        ],
        Component::TF32 => [Meaning::MATRIX_ATF32INTEL, Meaning::MATRIX_BTF32INTEL],
        Component::I8 => [
            bytes[0] | Meaning::MATRIX_A_SIGNED_COMPONENTS_INTEL,
            bytes[1] | Meaning::MATRIX_B_SIGNED_COMPONENTS_INTEL,
        ],
        Component::U8 => bytes,
        _ => unreachable!("no engine multiplies {component}"),
    }
}
