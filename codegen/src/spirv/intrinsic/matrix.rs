//! Emits the operations on a matrix's elements, and its conversions and reductions.

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{CooperativeMatrixReduce, GlslStd450Op as Glsl, Op as Code, StorageClass};

use crate::catalog::matrix as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Cooperative, Reduction};
use crate::ir::{Call, MatrixType, Type};
use crate::spirv::Emitter;
use crate::spirv::matrix::{Flavour, matrix};
use crate::spirv::writer::{Id, Writer, ids};

impl Emitter<'_> {
    pub(super) fn cooperative(
        &mut self,
        op: Cooperative,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let first = call
            .operands
            .first()
            .map(|&value| (self.value(value), self.kernel.ty(value)));
        let is_joint = self.w.matrices == Flavour::Joint;
        match (op, first, result) {
            (Cooperative::Length, Some((value, _)), _) if is_joint => {
                self.encode(&rows::JOINT_LENGTH, result, ids(&[value]))
            }
            (Cooperative::Length, Some((_, ty)), _) => {
                let ty = self.w.ty(ty);
                self.encode(&rows::LENGTH, result, ids(&[ty]))
            }
            (Cooperative::Coordinate(index, is_column), Some((value, _)), _) => {
                let pair = self.w.ty(Type::I32x2);
                let index = self.w.int(index);
                let pair = self.encode_as(&rows::COORDINATES, Some(pair), ids(&[value, index]))?;
                Ok(pair.map(|pair| self.w.extract(Type::I32, pair, is_column.into())))
            }
            (Cooperative::Indices(is_column), _, Some(ty)) => self.indices(matrix(ty)?, is_column),
            (Cooperative::Element(index), Some((value, ty)), _) => {
                self.element_of(value, matrix(ty)?, index).map(Some)
            }
            (Cooperative::Build, _, Some(ty)) => self.build(call, matrix(ty)?).map(Some),
            (Cooperative::Recast, Some((value, from)), Some(to))
                if matrix(from)?.component != matrix(to)?.component =>
            {
                self.w
                    .need(spirl_targets::Capability::CooperativeMatrixConversionsNV);
                Ok(Some(self.w.op(Code::FConvert, to, &[value])))
            }
            (Cooperative::Recast, Some((value, _)), _) => {
                self.encode(&rows::CONVERT, result, ids(&[value]))
            }
            (Cooperative::Transpose, Some((value, _)), _) => {
                self.encode(&rows::TRANSPOSE, result, ids(&[value]))
            }
            (Cooperative::Reduce(reduction, is_of_columns), Some((value, ty)), _) => {
                let component = self.w.component_type(matrix(ty)?.component);
                let combine = self.w.callback(&[component; 2], component, |w, operands| {
                    combine(w, reduction, component, operands)
                });
                let lines = if is_of_columns {
                    CooperativeMatrixReduce::COLUMN
                } else {
                    CooperativeMatrixReduce::ROW
                };
                self.encode(
                    &rows::REDUCE,
                    result,
                    vec![IdRef(value), lines.into(), IdRef(combine)],
                )
            }
            (Cooperative::Decoded, Some((value, ty)), _) => {
                let element = self.w.recast(value, ty, self.decoded);
                self.w.terminate(Code::ReturnValue, &[element]);
                Ok(None)
            }
            (Cooperative::Clipped(_, layout, source), ..) => {
                self.clipped(call, layout, source, result)
            }
            (Cooperative::FillClipped, _, Some(ty)) => self.fill_clipped(call, matrix(ty)?),
            (Cooperative::Prefetch(component, size), ..) => {
                self.prefetch_tile(call, component, size)
            }
            _ => Err(CompileError::internal(format_args!(
                "{op:?} reached the emitter"
            ))),
        }
    }

    fn indices(&mut self, matrix: MatrixType, is_column: bool) -> Result<Option<Id>> {
        let word = self.w.ty(Type::I32);
        let component = self.w.component_type(matrix.component);
        let bytes = matrix.component.bytes();
        let function = self
            .w
            .callback(&[word, word, component], component, |w, operands| {
                // The high bits make a normal float of it, which nothing flushes.
                let high = w.int(0x3c00_0000 >> (32 - 8 * bytes) & !0xff);
                let mut bits = w.op(
                    Code::BitwiseOr,
                    Type::I32,
                    &[operands[usize::from(is_column)], high],
                );
                if bytes < 4 {
                    bits = w.op(Code::UConvert, Type::raw(bytes), &[bits]);
                }
                w.recast(bits, Type::raw(bytes), component)
            });
        let ty = Type::Matrix(matrix);
        let zero = self.w.zeros(matrix);
        self.encode(&rows::COORDINATES, Some(ty), ids(&[zero, function]))
    }

    fn element_of(&mut self, value: Id, matrix: MatrixType, index: u32) -> Result<Id> {
        let component = self.w.component_type(matrix.component);
        let ty = self.w.ty(Type::of(matrix.component));
        let element = match self.w.matrices {
            Flavour::Vulkan => self.w.compute(
                Code::CompositeExtract,
                component,
                vec![IdRef(value), index.into()],
            ),
            Flavour::Joint => {
                let index = self.w.constant(Type::I64, index.into());
                self.encode_as(&rows::JOINT_GET, Some(component), ids(&[value, index]))?
                    .expect("it has a type")
            }
            Flavour::Intel => {
                let variable = self.w.variable_of(value, matrix);
                let pointer = self.w.element_pointer(variable, component, index);
                self.w.compute(Code::Load, component, ids(&[pointer]))
            }
        };
        Ok(if component == ty {
            element
        } else {
            self.w.compute(Code::Bitcast, ty, ids(&[element]))
        })
    }

    fn build(&mut self, call: &Call, matrix: MatrixType) -> Result<Id> {
        let component = self.w.component_type(matrix.component);
        let ty = self.w.ty(Type::Matrix(matrix));
        let mut elements = Vec::new();
        for &operand in &call.operands {
            let value = self.value(operand);
            let from = self.kernel.ty(operand);
            // NVIDIA's driver keeps a word in one register only if it is taken apart as a vector.
            match from.bytes() / matrix.component.bytes() {
                1 => elements.push(self.w.recast(value, from, component)),
                count => {
                    let vector =
                        self.w
                            .intern(Code::TypeVector, None, vec![IdRef(component), count.into()]);
                    let vector = self.w.compute(Code::Bitcast, vector, ids(&[value]));
                    let extract = |i: u32| {
                        self.w.compute(
                            Code::CompositeExtract,
                            component,
                            vec![IdRef(vector), i.into()],
                        )
                    };
                    elements.extend((0..count).map(extract));
                }
            }
        }
        let mut whole = self.w.zeros(matrix);
        let variable =
            (self.w.matrices == Flavour::Intel).then(|| self.w.variable_of(whole, matrix));
        for (element, index) in elements.into_iter().zip(0u32..) {
            if let Some(variable) = variable {
                let pointer = self.w.element_pointer(variable, component, index);
                self.w.run(Code::Store, ids(&[pointer, element]));
            } else if self.w.matrices == Flavour::Joint {
                let index = self.w.constant(Type::I64, index.into());
                whole = self
                    .encode_as(&rows::JOINT_SET, Some(ty), ids(&[whole, element, index]))?
                    .expect("it has a type");
            } else {
                whole = self.w.compute(
                    Code::CompositeInsert,
                    ty,
                    vec![IdRef(element), IdRef(whole), index.into()],
                );
            }
        }
        Ok(variable.map_or(whole, |variable| {
            self.w.compute(Code::Load, ty, ids(&[variable]))
        }))
    }
}

impl Writer {
    /// The same bits in a type of SPIR-V.
    pub fn recast(&mut self, value: Id, from: Type, to: Id) -> Id {
        if self.ty(from) == to {
            value
        } else {
            self.compute(Code::Bitcast, to, ids(&[value]))
        }
    }

    pub fn zeros(&mut self, matrix: MatrixType) -> Id {
        let ty = self.ty(Type::Matrix(matrix));
        let component = self.component_type(matrix.component);
        let zero = self.intern(Code::Constant, Some(component), vec![0u32.into()]);
        match self.matrices {
            Flavour::Vulkan => self.intern(Code::ConstantComposite, Some(ty), ids(&[zero])),
            _ => self.compute(Code::CompositeConstruct, ty, ids(&[zero])),
        }
    }

    /// Writes a function of one block, for an instruction to call.
    fn callback(
        &mut self,
        parameters: &[Id],
        result: Id,
        body: impl FnOnce(&mut Self, &[Id]) -> Id,
    ) -> Id {
        let caller = self.suspend();
        let entry = self.id();
        let parameters: Vec<_> = parameters.iter().map(|&ty| self.parameter(ty)).collect();
        self.begin(entry);
        let value = body(self, &parameters);
        self.terminate(Code::ReturnValue, &[value]);
        self.resume(caller, result)
    }

    /// Intel's compiler reaches elements only through a variable.
    fn variable_of(&mut self, value: Id, matrix: MatrixType) -> Id {
        let ty = self.ty(Type::Matrix(matrix));
        let variable = self.local(ty, None);
        self.run(Code::Store, ids(&[variable, value]));
        variable
    }

    fn element_pointer(&mut self, variable: Id, component: Id, index: u32) -> Id {
        let ty = self.pointer_type(StorageClass::Function, component);
        let index = self.constant(Type::I64, index.into());
        self.compute(Code::AccessChain, ty, ids(&[variable, index]))
    }
}

fn combine(w: &mut Writer, reduction: Reduction, ty: Id, operands: &[Id]) -> Id {
    let op = match reduction {
        Reduction::FMin => Glsl::NMin,
        Reduction::FMax => Glsl::NMax,
        Reduction::UMin => Glsl::UMin,
        Reduction::UMax => Glsl::UMax,
        Reduction::SMin => Glsl::SMin,
        Reduction::SMax => Glsl::SMax,
        Reduction::FAdd => return w.compute(Code::FAdd, ty, ids(operands)),
        _ => return w.compute(Code::IAdd, ty, ids(operands)),
    };
    w.glsl(op, Some(ty), ids(operands))
}
