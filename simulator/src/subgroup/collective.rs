//! What the lanes of a subgroup do together: shuffles, reductions and matrices.

use spirl_codegen::ir::Type;
use spirl_codegen::ir::intrinsic::{Group, Reduction, Span};

use super::{Context, Subgroup};
use crate::JUNK;
use crate::bytecode::{Array, MatrixStep, Register, TilePlace};
use crate::combine::{combine, identity};
use crate::lanes::{self, Lanes, Mask};
use crate::matrix::{Footprint, Matrix};
use crate::observe::{Access, Event, Shape, Verdict};

impl Subgroup<'_> {
    pub(super) fn shuffle(
        &self,
        to: Register,
        from: Register,
        sources: Register,
        context: &mut Context<'_>,
    ) -> Verdict {
        let [to, from, sources] = [to, from, sources].map(|register| self.lanes(register));
        context
            .observers
            .observe(&self.actor(), Event::Shuffle(sources))?;
        lanes::map1(to, sources, |source| {
            from.get(source as usize)
                .map_or(JUNK & Type::I32.mask(), |lane| lane.get())
        });
        Ok(())
    }

    pub(super) fn group(
        &self,
        op: Group,
        ty: Type,
        to: Register,
        [from, other]: [Register; 2],
        context: &mut Context<'_>,
    ) -> Verdict {
        let result = self.lanes(to);
        match op {
            Group::Reduce(op, span) => self.reduce(op, span, ty, result, self.lanes(from)),
            Group::Ballot => {
                lanes::fill(result, self.active_where(from) as u64);
                lanes::fill(self.lanes(to + 1), (self.active_where(from) >> 64) as u64);
            }
            Group::Count(_) | Group::Lowest => {
                for lane in lanes::each(self.active) {
                    let [low, high] =
                        [from, from + 1].map(|part| Mask::from(self.lanes(part)[lane].get()));
                    let end = match op {
                        Group::Count(Span::Exclusive) => lane,
                        Group::Count(Span::Inclusive) => lane + 1,
                        _ => self.program.width,
                    };
                    let bits = (low | high << 64) & if end == 0 { 0 } else { lanes::first(end) };
                    result[lane].set(match op {
                        Group::Lowest => lanes::each(bits)
                            .next()
                            .map_or(JUNK & ty.mask(), |bit| bit as u64),
                        _ => bits.count_ones().into(),
                    });
                }
            }
            Group::All => lanes::fill(result, (self.active_where(from) == self.active).into()),
            Group::Broadcast => {
                self.uniform("source lane", other, context)?;
                self.shuffle(to, from, other, context)?;
            }
        }
        Ok(())
    }

    fn reduce(&self, op: Reduction, span: Span, ty: Type, to: &Lanes, from: &Lanes) {
        let size = if let Span::Cluster(size) = span {
            self.program.width.min(size as usize)
        } else {
            self.program.width
        };
        for start in (0..self.program.width).step_by(size) {
            let cluster: Mask = self.active & lanes::first(size) << start;
            let mut total = None;
            for lane in lanes::each(cluster) {
                let before = total;
                let value = from[lane].get();
                total = Some(before.map_or(value, |before| combine(op, ty, before, value)));
                to[lane].set(
                    if span == Span::Exclusive {
                        before
                    } else {
                        total
                    }
                    .unwrap_or_else(|| identity(op, ty)),
                );
            }
            if let (Span::All | Span::Cluster(_), Some(total)) = (span, total) {
                lanes::fill(&to[start..start + size], total);
            }
        }
    }

    pub(super) fn matrix(&mut self, step: &MatrixStep, context: &mut Context<'_>) -> Verdict {
        context.observers.observe(&self.actor(), Event::Matrix)?;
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
                is_of_columns,
                from,
            } => (to, matrix(from).reduce(ty, op, is_of_columns)),
            MatrixStep::Indices { to, ty, is_column } => {
                let columns = u64::from(ty.columns);
                let index = |at| {
                    if is_column {
                        at % columns
                    } else {
                        at / columns
                    }
                };
                (
                    to,
                    Matrix::from_bits(ty, (0..ty.elements().into()).map(index)),
                )
            }
            MatrixStep::Build {
                to,
                ty,
                ref shares,
                each,
                ref operands,
            } => {
                let mut elements = vec![JUNK; ty.elements() as usize];
                let bits = 8 * ty.component.bytes() as usize;
                for index in 0..operands.len() * each {
                    for (lane, word) in self.lanes(operands[index / each]).iter().enumerate() {
                        shares
                            .position(lane, index)
                            .into_iter()
                            .for_each(|at| elements[at] = word.get() >> (index % each * bits));
                    }
                }
                (to, Matrix::from_bits(ty, elements.into_iter()))
            }
            MatrixStep::Get { to, array, index } => (to, matrix(element(array, index)?).clone()),
            MatrixStep::Set { array, index, from } => {
                (element(array, index)?, matrix(from).clone())
            }
            MatrixStep::Load { to, ref tile } => match self.footprint(tile, false, context)? {
                Some(at) => (to, Matrix::load(self.memory(&tile.place, context), at)),
                None => (to, Matrix::junk(tile.ty)),
            },
            MatrixStep::Store { ref tile, from } => {
                if let Some(at) = self.footprint(tile, true, context)? {
                    matrix(from).store(self.memory(&tile.place, context), at);
                }
                return Ok(());
            }
        };
        self.matrices[to as usize] = result;
        Ok(())
    }

    /// Shows the access to a tile to the observers, and returns where it lies. `None` if it is not
    /// to be made.
    fn footprint(
        &self,
        tile: &TilePlace,
        writes: bool,
        context: &mut Context<'_>,
    ) -> Verdict<Option<Footprint>> {
        let TilePlace {
            ref place,
            layout,
            stride,
            ty,
        } = *tile;
        if place
            .guard
            .map(|guard| self.uniform("guard", guard, context))
            .transpose()?
            == Some(0)
        {
            return Ok(None);
        }
        let offset = self.uniform("address", place.offset, context)?;
        let stride = self.uniform("stride", stride, context)?;
        let (lines, len) = ty.lines(layout);
        let bytes = len * ty.component.bytes();
        let shape = Shape::Tile {
            offset,
            stride,
            lines,
        };
        let is_allowed = context.observers.access(
            &self.actor(),
            &Access {
                place,
                reads: !writes,
                writes,
                bytes,
                shape,
            },
        )?;
        Ok(is_allowed.then_some(Footprint {
            ty,
            layout,
            offset,
            stride,
        }))
    }

    /// The value that all active lanes should agree on.
    fn uniform(
        &self,
        name: &'static str,
        register: Register,
        context: &mut Context<'_>,
    ) -> Verdict<u64> {
        let actor = self.actor();
        let operand = self.lanes(register);
        context
            .observers
            .observe(&actor, Event::Uniform { name, operand })?;
        Ok(operand[actor.first_lane()].get())
    }
}
