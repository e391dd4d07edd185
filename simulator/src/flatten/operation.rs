//! The step for each instruction that is not control flow.

use spirl_codegen::ir::{Binary, Builtin, Inst, Location, Op, Type, Value, Var};

use super::Flattener;
use super::matrix::matrix_type;
use crate::bytecode::{MatrixStep, Register, Step};
use crate::program::{Manner, Site};
use crate::{Argument, lanes};

/// An instruction's result, and its place in the source.
#[derive(Clone, Copy)]
pub struct Output {
    /// `None` if it has no result. Then `to` and `ty` mean nothing.
    pub value: Option<Value>,
    pub to: Register,
    pub ty: Type,
    pub at: Location,
}

impl<'k> Flattener<'k> {
    pub(super) fn operation(&mut self, inst: &Inst) -> Result<(), String> {
        let at = inst.at;
        let to = inst.result.map_or(0, |value| self.define(value));
        let ty = inst.result.map_or(Type::Bool, |value| self.ty(value));
        let output = Output {
            value: inst.result,
            to,
            ty,
            at,
        };
        let plain = Site {
            at,
            manner: Manner::Plain,
        };
        let step = match inst.op {
            Op::Unary(op, a) => Step::Map1 {
                map: lanes::unary(op),
                operand_ty: ty,
                ty,
                to,
                a: self.read(a),
            },
            Op::Binary(op, a, b) => {
                let a = self.read(a);
                let b = self.read(b);
                if matches!(op, Binary::UDiv | Binary::URem | Binary::SDiv) {
                    Step::Divide { op, ty, to, a, b }
                } else {
                    let map = lanes::binary(op);
                    Step::Map2 { map, ty, to, a, b }
                }
            }
            Op::Compare(op, a, b) => Step::Map2 {
                map: lanes::compare(op),
                ty: self.ty(a),
                to,
                a: self.read(a),
                b: self.read(b),
            },
            Op::Convert(op, a) => match ty {
                Type::Matrix(matrix) => Step::Matrix(MatrixStep::Convert {
                    to,
                    component: matrix.component,
                    from: self.read(a),
                }),
                _ => Step::Map1 {
                    map: lanes::convert(op),
                    operand_ty: self.ty(a),
                    ty,
                    to,
                    a: self.read(a),
                },
            },
            Op::MulAdd(operands) => Step::MulAdd {
                ty,
                to,
                operands: operands.map(|value| self.read(value)),
            },
            Op::Select([condition, then, otherwise]) => Step::Select {
                to,
                condition: self.read(condition),
                then: self.read(then),
                otherwise: self.read(otherwise),
            },
            // Each register of a vector holds two of its words.
            Op::Pack(ref words) => {
                for (pair, to) in words.chunks_exact(2).zip(to..) {
                    let low = self.read(pair[0]);
                    let high = self.read(pair[1]);
                    self.push(Step::Pack { to, low, high }, at);
                }
                return Ok(());
            }
            Op::Extract(vector, word) => Step::Extract {
                to,
                from: self.read(vector) + word / 2,
                shift: word % 2 * 32,
            },
            Op::Builtin(builtin) => self.builtin(builtin, to),
            Op::Param(index) => match self.program.arguments[index as usize] {
                Argument::Scalar(bits) => Step::Fill {
                    to,
                    bits: bits & ty.mask(),
                },
                Argument::Slice { .. } => return Err(format!("{at} reads a slice as a scalar")),
            },
            Op::Get { var, index } => self.get(var, index, output),
            Op::Set { var, index, value } => self.set(var, index, value),
            Op::Load(access) => Step::Load {
                to,
                ty,
                pointer: self.pointer(access, ty.bytes(), plain)?,
            },
            Op::Store(access, value) => {
                let ty = self.ty(value);
                Step::Store {
                    pointer: self.pointer(access, ty.bytes(), plain)?,
                    ty,
                    from: self.read(value),
                }
            }
            Op::Barrier(_) if Some(at) == self.program.settings.dropped_barrier => return Ok(()),
            Op::Barrier(scope) => Step::Barrier(scope),
            Op::Any(value) => Step::Any {
                to,
                from: self.read(value),
            },
            Op::Shuffle { value, lane } => Step::Shuffle {
                to,
                from: self.read(value),
                lane: self.read(lane),
            },
            Op::MatrixSplat(value) => Step::Matrix(MatrixStep::Splat {
                to,
                ty: matrix_type(ty, at)?,
                from: self.read(value),
            }),
            Op::MatrixLoad(tile) => Step::Matrix(MatrixStep::Load {
                to,
                in_memory: self.matrix_pointer(tile, ty, at)?,
            }),
            Op::MatrixStore(tile, value) => Step::Matrix(MatrixStep::Store {
                in_memory: self.matrix_pointer(tile, self.ty(value), at)?,
                from: self.read(value),
            }),
            Op::MatrixMulAdd(operands) => Step::Matrix(MatrixStep::MulAdd {
                to,
                ty: matrix_type(ty, at)?,
                operands: operands.map(|value| self.read(value)),
            }),
            Op::Intrinsic(ref call) => match self.intrinsic(call, output)? {
                Some(step) => step,
                None => return Ok(()),
            },
            Op::Report(fault) => Step::Report(self.read(fault)),
            Op::Check(..) => return Err(format!("the check at {at} has not been lowered")),
            Op::If { .. } | Op::Block(..) | Op::Loop(..) | Op::Break(_) | Op::Return => {
                unreachable!("`inst` deals with control flow")
            }
        };
        self.push(step, at);
        Ok(())
    }

    fn builtin(&self, builtin: Builtin, to: Register) -> Step<'k> {
        match builtin {
            Builtin::LocalId(axis) => Step::LocalId {
                to,
                axis: axis.into(),
            },
            Builtin::WorkgroupId(axis) => Step::WorkgroupId {
                to,
                axis: axis.into(),
            },
            Builtin::WorkgroupCount(axis) => Step::Fill {
                to,
                bits: self.program.groups[axis as usize].into(),
            },
            Builtin::SubgroupId => Step::SubgroupId { to },
            Builtin::Lane => Step::Lane { to },
        }
    }

    /// Reads an element of a variable.
    fn get(&mut self, var: Var, index: Value, output: Output) -> Step<'k> {
        let Output { to, ty, .. } = output;
        let kernel = self.program.kernel;
        if let Some(table) = &kernel.vars[var.index()].table {
            let index = self.read(index);
            return Step::LookUp { to, table, index };
        }
        let array = self.array(var);
        if let Type::Matrix(_) = ty {
            let index = self.read(index);
            Step::Matrix(MatrixStep::Get { to, array, index })
        } else if let Some(from) = self.element(var, index) {
            Step::Move { to, from }
        } else {
            let index = self.read(index);
            Step::Get { to, array, index }
        }
    }

    /// Writes an element of a variable.
    fn set(&mut self, var: Var, index: Value, value: Value) -> Step<'k> {
        let array = self.array(var);
        let from = self.read(value);
        if let Type::Matrix(_) = array.ty {
            let index = self.read(index);
            Step::Matrix(MatrixStep::Set { array, index, from })
        } else if let Some(to) = self.element(var, index) {
            Step::Move { to, from }
        } else {
            let index = self.read(index);
            Step::Set { array, index, from }
        }
    }
}
