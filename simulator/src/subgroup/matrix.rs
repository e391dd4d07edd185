//! The steps on cooperative matrices, in which every lane of the subgroup takes part.

use spirl_codegen::ir::MatrixType;

use super::{Context, Subgroup};
use crate::JUNK;
use crate::bytecode::{Array, MatrixPointer, MatrixStep, Register};
use crate::matrix::{Footprint, Matrix};
use crate::observe::{Access, Direction, Event, Shape, Verdict};
use crate::shares::Shares;

impl Subgroup<'_> {
    pub(super) fn matrix(&mut self, step: &MatrixStep, context: &mut Context<'_>) -> Verdict {
        self.tell(Event::Matrix, context)?;
        let matrix = |register: Register| &self.matrices[register as usize];
        let mut element = |array: Array, index| -> Verdict<Register> {
            let index = self.uniform("index", index, context)?;
            Ok(array.first + self.in_range(0, index, array.len)?)
        };
        let (to, result) = match *step {
            MatrixStep::Splat { to, ty, from } => {
                (to, Matrix::splat(ty, self.uniform("value", from, context)?))
            }
            MatrixStep::Convert {
                to,
                component,
                from,
            } => (to, matrix(from).convert(component)),
            MatrixStep::MulAdd { to, ty, operands } => {
                (to, Matrix::mul_add(ty, operands.map(matrix)))
            }
            MatrixStep::Transpose { to, ty, from } => (to, matrix(from).transpose(ty)),
            MatrixStep::Reduce {
                to,
                ty,
                op,
                line,
                from,
            } => (to, matrix(from).reduce(ty, op, line)),
            MatrixStep::Indices { to, ty, line } => {
                let positions = 0..ty.elements() as usize;
                let indices = positions.map(|at| line.of(at, ty.columns.into()) as u64);
                (to, Matrix::from_bits(ty, indices))
            }
            MatrixStep::Build {
                to,
                ty,
                ref shares,
                each,
                ref operands,
            } => (to, self.build(ty, shares, each, operands)),
            MatrixStep::Get { to, array, index } => (to, matrix(element(array, index)?).clone()),
            MatrixStep::Set { array, index, from } => {
                (element(array, index)?, matrix(from).clone())
            }
            MatrixStep::Load { to, ref in_memory } => {
                match self.footprint(in_memory, Direction::Read, context)? {
                    Some(at) => (
                        to,
                        Matrix::load(self.memory(&in_memory.pointer, context), at),
                    ),
                    None => (to, Matrix::junk(in_memory.ty)),
                }
            }
            MatrixStep::Store {
                ref in_memory,
                from,
            } => {
                if let Some(at) = self.footprint(in_memory, Direction::Write, context)? {
                    matrix(from).store(self.memory(&in_memory.pointer, context), at);
                }
                return Ok(());
            }
            MatrixStep::LoadBlock { to, ref block } => (to, self.load_block(block, context)?),
            MatrixStep::StoreBlock { ref block, from } => {
                return self.store_block(block, matrix(from), context);
            }
            MatrixStep::PrefetchBlock(ref place) => return self.prefetch_block(place, context),
        };
        self.matrices[to as usize] = result;
        Ok(())
    }

    /// Makes a matrix from the lanes' shares. Each operand holds `each` elements, from the low bits
    /// up.
    fn build(&self, ty: MatrixType, shares: &Shares, each: usize, operands: &[Register]) -> Matrix {
        let mut elements = vec![JUNK; ty.elements() as usize];
        let bits = 8 * ty.component.bytes() as usize;
        for index in 0..operands.len() * each {
            let shift = index % each * bits;
            for (lane, word) in self.lanes(operands[index / each]).iter().enumerate() {
                if let Some(position) = shares.position(lane, index) {
                    elements[position] = word.get() >> shift;
                }
            }
        }
        Matrix::from_bits(ty, elements.into_iter())
    }

    /// Shows the access to a matrix to the observers, and returns where it lies. `None` if it is
    /// not to be made.
    fn footprint(
        &self,
        in_memory: &MatrixPointer,
        direction: Direction,
        context: &mut Context<'_>,
    ) -> Verdict<Option<Footprint>> {
        let MatrixPointer {
            ref pointer,
            layout,
            stride,
            ty,
        } = *in_memory;
        if let Some(guard) = pointer.guard
            && self.uniform("guard", guard, context)? == 0
        {
            return Ok(None);
        }
        let offset = self.uniform("address", pointer.offset, context)?;
        let stride = self.uniform("stride", stride, context)?;
        let (lines, len) = ty.lines(layout);
        let bytes = len * ty.component.bytes();
        let shape = Shape::Matrix {
            offset,
            stride,
            lines,
        };
        let access = Access {
            pointer,
            direction,
            bytes,
            shape,
        };
        let is_allowed = context.observers.access(&self.actor(), &access)?;
        Ok(is_allowed.then_some(Footprint {
            ty,
            layout,
            offset,
            stride,
        }))
    }
}
