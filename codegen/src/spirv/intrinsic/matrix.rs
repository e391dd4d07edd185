//! Emits the operations on a matrix's elements, and its conversions and reductions.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{CooperativeMatrixReduce, GlslStd450Op as Glsl, Op as Code};
use spirl_targets::Capability::CooperativeMatrixConversionsNV;

use crate::catalog::matrix as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Cooperative, Reduction};
use crate::ir::{Call, MatrixType, Type};
use crate::spirv::matrix::as_matrix;
use crate::spirv::writer::{Flavour, Id, Writer, ids};
use crate::spirv::{Emitter, bf16};
use crate::workarounds::matrices::{ElementVariable, unpack_word};

/// A value that has been emitted, and its type.
#[derive(Clone, Copy)]
struct Typed {
    id: Id,
    ty: Type,
}

impl Emitter<'_> {
    pub(super) fn cooperative(
        &mut self,
        op: Cooperative,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let first = call.operands.first().map(|&value| Typed {
            id: self.value(value),
            ty: self.kernel.ty(value),
        });
        let id = match (op, first, result) {
            (Cooperative::Length, Some(matrix), _) => self.length(matrix)?,
            (Cooperative::Coordinate(index, is_column), Some(matrix), _) => {
                let row_and_column = self.coordinates_of(matrix.id, index)?;
                self.w.extract(Type::I32, row_and_column, is_column.into())
            }
            (Cooperative::Indices(is_column), _, Some(ty)) => {
                self.indices(as_matrix(ty)?, is_column.into())?
            }
            (Cooperative::Element(index), Some(matrix), _) => self.element_of(matrix, index)?,
            (Cooperative::Build, _, Some(ty)) => self.build(call, as_matrix(ty)?)?,
            (Cooperative::Recast, Some(matrix), Some(to)) => self.recast_matrix(matrix, to)?,
            (Cooperative::Transpose, Some(matrix), _) => {
                return self.encode(&rows::TRANSPOSE, result, ids(&[matrix.id]));
            }
            (Cooperative::Reduce(reduction, is_of_columns), Some(matrix), _) => {
                let lines = if is_of_columns {
                    CooperativeMatrixReduce::COLUMN
                } else {
                    CooperativeMatrixReduce::ROW
                };
                self.reduce_lines(matrix, reduction, lines)?
            }
            (Cooperative::Decoded, Some(element), _) if let Some(ty) = self.decoded_type => {
                let element = self.w.recast(element.id, element.ty, ty);
                self.w.terminate(Code::ReturnValue, &[element]);
                return Ok(None);
            }
            (Cooperative::Clipped(_, layout, source), ..) => {
                return self.clipped(call, layout, source, result);
            }
            (Cooperative::FillClipped, _, Some(ty)) => {
                return self.fill_clipped(call, as_matrix(ty)?);
            }
            (Cooperative::Prefetch(component, size), ..) => {
                return self.prefetch_tile(call, component, size);
            }
            _ => {
                let message = format!("{op:?} reached the emitter");
                return Err(CompileError::internal(message));
            }
        };
        Ok(Some(id))
    }

    /// The number of elements that an invocation holds. One encoding asks it of a matrix, and the
    /// other of a type.
    fn length(&mut self, matrix: Typed) -> Result<Id> {
        let (row, operand) = match self.w.matrices {
            Flavour::Joint => (&rows::JOINT_LENGTH, matrix.id),
            Flavour::Vulkan | Flavour::Intel => (&rows::LENGTH, self.w.ty(matrix.ty)),
        };
        let word = self.w.ty(Type::I32);
        self.encode_value(row, word, ids(&[operand]))
    }

    /// The row and the column of one of the invocation's elements, as an `I32x2`.
    fn coordinates_of(&mut self, matrix: Id, index: u32) -> Result<Id> {
        let pair = self.w.ty(Type::I32x2);
        let index = self.w.int(index);
        self.encode_value(&rows::COORDINATES, pair, ids(&[matrix, index]))
    }

    /// A matrix in whose elements the low byte is the row (`axis` 0) or the column (`axis` 1). It
    /// is made by an instruction that calls a function on each element's row, column and value.
    fn indices(&mut self, matrix: MatrixType, axis: usize) -> Result<Id> {
        /// Its high bytes make a normal float of any width, which nothing flushes.
        const NORMAL_FLOAT: u32 = 0x3c00_0000;
        let word = self.w.ty(Type::I32);
        let component = self.w.component_type(matrix.component);
        let raw = Type::raw(matrix.component.bytes());
        let parameters = [word, word, component];
        let function = callback(&mut self.w, &parameters, component, |w, arguments| {
            let high_bytes = (NORMAL_FLOAT >> (u32::BITS - raw.bits())) & !0xff;
            let mut bits = w.op_by(Code::BitwiseOr, arguments[axis], high_bytes);
            if raw != Type::I32 {
                bits = w.op(Code::UConvert, raw, &[bits]);
            }
            w.recast(bits, raw, component)
        });
        let zeros = self.constant_splat(matrix, 0);
        let ty = self.w.ty(Type::Matrix(matrix));
        self.encode_value(&rows::COORDINATES, ty, ids(&[zeros, function]))
    }

    fn element_of(&mut self, value: Typed, index: u32) -> Result<Id> {
        let matrix = as_matrix(value.ty)?;
        if let Some(registers) = self.w.registers_of(matrix) {
            let element = Type::of(matrix.component);
            return Ok(registers.element(&mut self.w, value.id, element, index));
        }
        let component = self.w.component_type(matrix.component);
        let scalar = self.w.ty(Type::of(matrix.component));
        let element = match self.w.matrices {
            Flavour::Vulkan => self.w.extract_as(component, value.id, index),
            Flavour::Intel => {
                ElementVariable::new(&mut self.w, value.id, matrix).get(&mut self.w, index)
            }
            Flavour::Joint => {
                let index = self.w.constant(Type::I64, index.into());
                self.encode_value(&rows::JOINT_GET, component, ids(&[value.id, index]))?
            }
        };
        Ok(self.w.bitcast(element, component, scalar))
    }

    /// A matrix of the invocation's elements. An operand is one element, or a word of several.
    fn build(&mut self, call: &Call, matrix: MatrixType) -> Result<Id> {
        if let Some(registers) = self.w.registers_of(matrix) {
            let pieces = self.values(&call.operands);
            return Ok(registers.build(&mut self.w, &pieces, self.kernel.ty(call.operands[0])));
        }
        let component = self.w.component_type(matrix.component);
        let ty = self.w.ty(Type::Matrix(matrix));
        let mut elements = Vec::new();
        for &operand in &call.operands {
            let value = self.value(operand);
            let from = self.kernel.ty(operand);
            match from.bytes() / matrix.component.bytes() {
                1 => elements.push(self.w.recast(value, from, component)),
                count => elements.extend(unpack_word(&mut self.w, value, component, count)),
            }
        }

        let mut whole = self.constant_splat(matrix, 0);
        let elements = (0u32..).zip(elements);
        match self.w.matrices {
            Flavour::Vulkan => {
                for (index, element) in elements {
                    let operands = vec![IdRef(element), IdRef(whole), index.into()];
                    whole = self.w.compute(Code::CompositeInsert, ty, operands);
                }
            }
            Flavour::Intel => {
                let variable = ElementVariable::new(&mut self.w, whole, matrix);
                for (index, element) in elements {
                    variable.set(&mut self.w, index, element);
                }
                whole = variable.whole(&mut self.w);
            }
            Flavour::Joint => {
                for (index, element) in elements {
                    let index = self.w.constant(Type::I64, index.into());
                    let operands = ids(&[whole, element, index]);
                    whole = self.encode_value(&rows::JOINT_SET, ty, operands)?;
                }
            }
        }
        Ok(whole)
    }

    /// Changes a matrix's role. A conversion between floats can do that as it goes.
    fn recast_matrix(&mut self, matrix: Typed, to: Type) -> Result<Id> {
        if as_matrix(matrix.ty)?.component != as_matrix(to)?.component {
            self.w.need(CooperativeMatrixConversionsNV);
            let rounded = bf16::round_for(&mut self.w, matrix.id, matrix.ty, to);
            return Ok(self.w.op(Code::FConvert, to, &[rounded]));
        }
        let to = self.w.ty(to);
        self.encode_value(&rows::CONVERT, to, ids(&[matrix.id]))
    }

    fn reduce_lines(
        &mut self,
        matrix: Typed,
        reduction: Reduction,
        lines: CooperativeMatrixReduce,
    ) -> Result<Id> {
        let component = self.w.component_type(as_matrix(matrix.ty)?.component);
        let function = callback(&mut self.w, &[component; 2], component, |w, pair| {
            combine(w, reduction, component, pair)
        });
        let ty = self.w.ty(matrix.ty);
        let operands = vec![IdRef(matrix.id), lines.into(), IdRef(function)];
        self.encode_value(&rows::REDUCE, ty, operands)
    }
}

/// Writes a function of one basic block, for an instruction to call. `body` takes its arguments and
/// gives its result.
fn callback(
    w: &mut Writer,
    parameter_types: &[Id],
    result_type: Id,
    body: impl FnOnce(&mut Writer, &[Id]) -> Id,
) -> Id {
    let caller = w.suspend();
    let entry = w.id();
    let arguments: Vec<_> = parameter_types.iter().map(|&ty| w.parameter(ty)).collect();
    w.begin(entry);
    let result = body(w, &arguments);
    w.terminate(Code::ReturnValue, &[result]);
    w.resume(caller, result_type)
}

/// One step of a reduction, on a pair of values of type `ty`.
fn combine(w: &mut Writer, reduction: Reduction, ty: Id, pair: &[Id]) -> Id {
    let pair = ids(pair);
    match reduction {
        Reduction::Add => w.compute(Code::IAdd, ty, pair),
        Reduction::Mul => w.compute(Code::IMul, ty, pair),
        Reduction::And => w.compute(Code::BitwiseAnd, ty, pair),
        Reduction::Or => w.compute(Code::BitwiseOr, ty, pair),
        Reduction::Xor => w.compute(Code::BitwiseXor, ty, pair),
        Reduction::FAdd => w.compute(Code::FAdd, ty, pair),
        Reduction::FMul => w.compute(Code::FMul, ty, pair),
        Reduction::UMin => w.glsl(Glsl::UMin, Some(ty), pair),
        Reduction::UMax => w.glsl(Glsl::UMax, Some(ty), pair),
        Reduction::SMin => w.glsl(Glsl::SMin, Some(ty), pair),
        Reduction::SMax => w.glsl(Glsl::SMax, Some(ty), pair),
        Reduction::FMin => w.glsl(Glsl::NMin, Some(ty), pair),
        Reduction::FMax => w.glsl(Glsl::NMax, Some(ty), pair),
    }
}
