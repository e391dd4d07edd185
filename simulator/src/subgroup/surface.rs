//! Intel's two-dimensional block accesses, as `SPV_INTEL_2d_block_io` describes them.
//!
//! The extension deals a block's bytes to the lanes, and knows nothing of matrices. This follows
//! it, so that a block of the wrong shape for its matrix gives wrong elements here too.

use spirl_codegen::ir::MatrixType;
use spirl_codegen::ir::intrinsic::{Arrangement, BlockShape};

use super::{Context, Subgroup};
use crate::bytecode::{BlockStep, Pointer, Register, SurfacePlace};
use crate::matrix::Matrix;
use crate::observe::{Access, Direction, Shape, Verdict};
use crate::shares::Shares;
use crate::{JUNK, ReportKind};

const WORD_BYTES: u64 = 4;

/// The greatest width and pitch of a surface in bytes, and its greatest height.
const MAX_EXTENT: u64 = 1 << 24;

/// The operands that an instruction has at run time. All but the lines count bytes.
#[derive(Clone, Copy)]
struct Numbers {
    /// From the start of the slice, modulo 2⁶⁴.
    offset: u64,
    address: u64,
    width: u64,
    lines: u64,
    stride: u64,
    position: u64,
    line: u64,
}

impl Numbers {
    /// The first of the extension's restrictions that they break.
    fn broken_rule(self) -> Option<&'static str> {
        let is_forward = |coordinate: u64| i32::try_from(coordinate).is_ok();
        let rules = [
            (
                self.address.is_multiple_of(64),
                "start on a multiple of 64 bytes",
            ),
            (
                (64..=MAX_EXTENT).contains(&self.width) && self.width.is_multiple_of(WORD_BYTES),
                "be from 64 bytes to 16 MiB wide, in whole words",
            ),
            (
                (1..=MAX_EXTENT).contains(&self.lines),
                "have from 1 to 2²⁴ lines",
            ),
            (
                (self.width..=MAX_EXTENT).contains(&self.stride) && self.stride.is_multiple_of(16),
                "have a stride from its width to 16 MiB, in multiples of 16 bytes",
            ),
            (
                self.position.is_multiple_of(WORD_BYTES),
                "have the block start on a word",
            ),
            (
                is_forward(self.position) && is_forward(self.line),
                "not start after the block does",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map(|rule| rule.1)
    }
}

/// The part of a block that is inside its surface.
#[derive(Clone, Copy)]
struct Inside {
    offset: u64,
    stride: u64,
    lines: usize,
    bytes: usize,
}

impl Inside {
    /// The offset of each line.
    fn offsets(self) -> impl Iterator<Item = u64> {
        (0..self.lines as u64).map(move |line| self.offset + line * self.stride)
    }
}

fn line_bytes(shape: BlockShape) -> usize {
    (shape.width * shape.element_bytes) as usize
}

/// Where a byte of a lane's private storage comes from, in a block whose lines are joined.
fn source_of(shape: BlockShape, lanes: usize, lane: usize, byte: usize) -> usize {
    let size = shape.element_bytes as usize;
    let width = shape.width as usize;
    let height = shape.height as usize;
    // The length of a row and the size of a value, once the block is rearranged.
    let (row_len, value_bytes) = match shape.arrangement {
        Arrangement::Plain => (width, size),
        Arrangement::Transformed => (width, WORD_BYTES as usize),
        Arrangement::Transposed => (height, size),
    };
    let in_turn = row_len.div_ceil(lanes);
    let index = byte / value_bytes;
    let value = (index / in_turn * lanes + lane) * in_turn + index % in_turn;
    let row = value / row_len;
    let column = value % row_len;
    let in_value = byte % value_bytes;
    let element = match shape.arrangement {
        Arrangement::Plain => row * width + column,
        Arrangement::Transformed => (row * value_bytes + in_value) / size * width + column,
        Arrangement::Transposed => column * width + row,
    };
    element * size + in_value % size
}

/// For each element of a matrix, row by row, where it starts in a block whose lines are joined.
pub fn sources(ty: MatrixType, shape: BlockShape, lanes: usize) -> Box<[usize]> {
    let shares = Shares::in_columns(ty, lanes);
    let size = ty.component.bytes() as usize;
    let mut sources = vec![0; ty.elements() as usize];
    for lane in 0..lanes {
        let positions = (0..).map_while(|index| shares.position(lane, index));
        for (index, position) in positions.enumerate() {
            sources[position] = source_of(shape, lanes, lane, index * size);
        }
    }
    sources.into()
}

impl Subgroup<'_> {
    pub(super) fn load_block(
        &self,
        step: &BlockStep,
        context: &mut Context<'_>,
    ) -> Verdict<Matrix> {
        let Some(inside) = self.inside(step, Direction::Read, context)? else {
            return Ok(Matrix::splat(step.ty, JUNK));
        };
        let mut block = vec![0; step.ty.bytes() as usize];
        let memory = self.memory(&step.place.pointer, context);
        let lines = block.chunks_mut(line_bytes(step.shape));
        for (line, offset) in lines.zip(inside.offsets()) {
            memory.read_run(offset, &mut line[..inside.bytes]);
        }
        let size = step.ty.component.bytes() as usize;
        let element = |&start: &usize| {
            let mut bytes = [0; 8];
            bytes[..size].copy_from_slice(&block[start..][..size]);
            u64::from_le_bytes(bytes)
        };
        Ok(Matrix::from_bits(step.ty, step.sources.iter().map(element)))
    }

    pub(super) fn store_block(
        &self,
        step: &BlockStep,
        matrix: &Matrix,
        context: &mut Context<'_>,
    ) -> Verdict {
        let Some(inside) = self.inside(step, Direction::Write, context)? else {
            return Ok(());
        };
        let component = step.ty.component;
        let size = component.bytes() as usize;
        let mut block = vec![0; step.ty.bytes() as usize];
        for (position, &start) in step.sources.iter().enumerate() {
            let bytes = matrix.bits(component, position).to_le_bytes();
            block[start..][..size].copy_from_slice(&bytes[..size]);
        }
        let memory = self.memory(&step.place.pointer, context);
        for (line, offset) in block.chunks(line_bytes(step.shape)).zip(inside.offsets()) {
            memory.write_run(offset, &line[..inside.bytes]);
        }
        Ok(())
    }

    /// A prefetch changes nothing, but is held to the same restrictions.
    pub(super) fn prefetch_block(
        &self,
        place: &SurfacePlace,
        context: &mut Context<'_>,
    ) -> Verdict {
        self.numbers(place, context).map(drop)
    }

    /// Shows the access to the observers. `None` if it is not to be made.
    fn inside(
        &self,
        step: &BlockStep,
        direction: Direction,
        context: &mut Context<'_>,
    ) -> Verdict<Option<Inside>> {
        let Some(surface) = self.numbers(&step.place, context)? else {
            return Ok(None);
        };
        let clip = |len: usize, start: u64, side: u64| len.min(side.saturating_sub(start) as usize);
        let bytes = clip(line_bytes(step.shape), surface.position, surface.width);
        let lines = clip(step.shape.height as usize, surface.line, surface.lines);
        let distance = surface.line * surface.stride + surface.position;
        let inside = Inside {
            offset: surface.offset.wrapping_add(distance),
            stride: surface.stride,
            lines: if bytes == 0 { 0 } else { lines },
            bytes,
        };
        if inside.lines == 0 {
            return Ok(Some(inside));
        }
        let access = Access {
            pointer: &step.place.pointer,
            direction,
            bytes: bytes as u32,
            shape: Shape::Matrix {
                offset: inside.offset,
                stride: inside.stride,
                lines: lines as u32,
            },
        };
        let is_allowed = context.observers.access(&self.actor(), &access)?;
        Ok(is_allowed.then_some(inside))
    }

    /// Reads and checks the operands. `None` if a guard turns the instruction off.
    fn numbers(&self, place: &SurfacePlace, context: &mut Context<'_>) -> Verdict<Option<Numbers>> {
        let Pointer { guard, offset, .. } = place.pointer;
        let mut read = |name, register: Register| self.uniform(name, register, context);
        if let Some(guard) = guard
            && read("guard", guard)? == 0
        {
            return Ok(None);
        }
        let offset = read("address", offset)?;
        let numbers = Numbers {
            offset,
            address: place.slice_address.wrapping_add(offset),
            width: read("width", place.width)?,
            lines: read("height", place.lines)?,
            stride: read("stride", place.stride)?,
            position: read("corner", place.position)?,
            line: read("corner", place.line)?,
        };
        let Some(rule) = numbers.broken_rule() else {
            return Ok(Some(numbers));
        };
        let text = "{who} moves a two-dimensional block";
        let report = self.actor().report(ReportKind::Undefined, None, text);
        Err(report.note(format!("its surface must {rule}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_restriction_is_checked() {
        let broken = |change: fn(&mut Numbers)| {
            let mut least = Numbers {
                offset: 0,
                address: 64,
                width: 64,
                lines: 1,
                stride: 64,
                position: 4,
                line: 0,
            };
            change(&mut least);
            least.broken_rule().unwrap_or("none")
        };
        assert_eq!(broken(|_| ()), "none");
        assert!(broken(|it| it.address = 32).contains("64 bytes"));
        assert!(broken(|it| it.width = 60).contains("wide"));
        assert!(broken(|it| it.width = 66).contains("wide"));
        assert!(broken(|it| it.lines = 0).contains("lines"));
        assert!(broken(|it| it.lines = MAX_EXTENT + 1).contains("lines"));
        assert!(broken(|it| it.stride = 48).contains("stride"));
        assert!(broken(|it| it.stride = 72).contains("stride"));
        assert!(broken(|it| it.position = 2).contains("word"));
        assert!(broken(|it| it.line = u32::MAX.into()).contains("after"));
    }
}
