//! The steps for the intrinsics on cooperative matrices.

use spirl_codegen::ir::intrinsic::{Cooperative, Surface};
use spirl_codegen::ir::{Access, Location, MatrixType, Type, Value};

use super::Flattener;
use super::operation::Output;
use crate::bytecode::{BlockStep, Line, MatrixStep, Step, SurfacePlace};
use crate::program::{Manner, Site};
use crate::shares::Shares;
use crate::subgroup::surface;

impl<'k> Flattener<'k> {
    pub(super) fn cooperative(
        &mut self,
        op: Cooperative,
        operands: &[Value],
        output: Output,
    ) -> Result<Step<'k>, String> {
        let Output { to, at, .. } = output;
        // The matrix is the result if that is one, and otherwise an operand.
        let values = output.value.iter().chain(operands);
        let types: Vec<_> = values.map(|&value| self.ty(value)).collect();
        let matrix = types.iter().find(|ty| matches!(ty, Type::Matrix(_)));
        let ty = matrix_type(matrix.copied().unwrap_or(Type::Bool), at)?;
        let component = ty.component;
        let width = self.program.width;
        let seed = self.program.settings.seed;
        let is_in_quads = self.program.kernel.counts_on_quads && [ty.rows, ty.columns] == [16; 2];
        let is_in_columns = self.program.kernel.is_in_columns;
        let shares = || match is_in_quads {
            false if is_in_columns => Shares::in_columns(ty, width),
            true => Shares::in_quads(),
            false => Shares::new(ty, width, seed),
        };
        let operands: Vec<_> = operands.iter().map(|&value| self.read(value)).collect();
        let line = |is_column| if is_column { Line::Column } else { Line::Row };
        Ok(match (op, &operands[..]) {
            (Cooperative::Length, _) => Step::Fill {
                to,
                bits: u64::from(ty.elements()).div_ceil(width as u64),
            },
            (Cooperative::Element(index), &[from]) => {
                let shares = shares();
                let positions = (0..width).map(|lane| shares.position(lane, index as usize));
                let Some(positions) = positions.collect() else {
                    return Err(format!("{at} reads past the end of a matrix's share"));
                };
                Step::Element {
                    to,
                    from,
                    component,
                    positions,
                }
            }
            (Cooperative::Build, _) => {
                let operand_bytes = types.last().map_or(0, |ty| ty.bytes());
                Step::Matrix(MatrixStep::Build {
                    to,
                    ty,
                    shares: shares(),
                    each: (operand_bytes / component.bytes()) as usize,
                    operands,
                })
            }
            (Cooperative::Indices(is_column), _) => Step::Matrix(MatrixStep::Indices {
                to,
                ty,
                line: line(is_column),
            }),
            (Cooperative::Recast, &[from]) => Step::Matrix(MatrixStep::Convert {
                to,
                component,
                from,
            }),
            (Cooperative::Transpose, &[from]) => {
                Step::Matrix(MatrixStep::Transpose { to, ty, from })
            }
            (Cooperative::Reduce(op, is_of_columns), &[from]) => Step::Matrix(MatrixStep::Reduce {
                to,
                ty,
                op,
                line: line(is_of_columns),
                from,
            }),
            _ => return Err(format!("{op:?} at {at} cannot be simulated")),
        })
    }

    /// `slice_address` is that of the slice that `start` is in.
    pub(super) fn surface(
        &mut self,
        op: Surface,
        start: Access,
        slice_address: u64,
        operands: &[Value],
        output: Output,
    ) -> Result<MatrixStep, String> {
        /// The part of a block that is inside its surface is whole words.
        const WORD_BYTES: u32 = 4;
        let Output { to, at, .. } = output;
        let registers: Vec<_> = operands.iter().map(|&value| self.read(value)).collect();
        let [width, lines, stride, position, line, ref stored @ ..] = registers[..] else {
            return Err(format!("the block at {at} has no surface"));
        };
        let moved = match op {
            Surface::Load(layout) => Some((matrix_type(output.ty, at)?, layout)),
            Surface::Store(layout) => Some((matrix_type(self.ty(operands[5]), at)?, layout)),
            Surface::Prefetch { .. } => None,
        };
        let manner = moved.map_or(Manner::Plain, |(ty, layout)| Manner::Matrix(ty, layout));
        let in_words = Access {
            align: WORD_BYTES,
            ..start
        };
        let place = SurfacePlace {
            pointer: self.pointer(in_words, WORD_BYTES, Site { at, manner })?,
            slice_address,
            width,
            lines,
            stride,
            position,
            line,
        };
        let Some((ty, _)) = moved else {
            return Ok(MatrixStep::PrefetchBlock(Box::new(place)));
        };
        let shape = (op.block(ty)).ok_or_else(|| format!("no block moves the matrix at {at}"))?;
        let block = Box::new(BlockStep {
            place,
            ty,
            shape,
            sources: surface::sources(ty, shape, self.program.width),
        });
        Ok(match stored.first() {
            Some(&from) => MatrixStep::StoreBlock { block, from },
            None => MatrixStep::LoadBlock { to, block },
        })
    }
}

pub fn matrix_type(ty: Type, at: Location) -> Result<MatrixType, String> {
    match ty {
        Type::Matrix(matrix) => Ok(matrix),
        _ => Err(format!("the matrix operation at {at} has type {ty:?}")),
    }
}
