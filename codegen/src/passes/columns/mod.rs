//! Rewrites the operations on native matrices for `SPV_INTEL_subgroup_matrix_multiply_accumulate`.
//!
//! That extension has no type of matrix. It multiplies plain vectors, and says that each lane holds
//! a *column* of the sums ([`layout`]). So a conversion is work on a lane's own elements, and an
//! access to memory needs no workgroup memory and no barrier. It is one two-dimensional block where
//! the target has those and the address suits them ([`surfaces`]). Otherwise each lane moves its
//! own elements, as many at once as are neighbours. Before, on `dg2`:
//!
//! ```text
//! %0: b<f16, 16x8> = matrix.load p0[0] align 16 columnmajor(64)
//! matrix.store p2[0] align 16 columnmajor(32), %0
//! ```
//!
//! After, in outline:
//!
//! ```text
//! %0: i32x4 = load p0[lane * 64] align 16
//! %1: i32x4 = load p0[lane * 64 + 16] align 16
//! %2: b<f16, 16x8> = build the words of %0 and %1
//! store p2[lane * 32] align 16, elements 0 to 7 of %2
//! store p2[lane * 32 + 16] align 16, elements 8 to 15 of %2
//! ```
//!
//! It needs every matrix to be native, so it follows `matrices` and `tiles`, and takes the place of
//! `xmx`. It leaves only multiplies, splats, elements and blocks, and sets
//! [`Kernel::is_in_columns`].

pub mod layout;
pub mod surfaces;
#[cfg(test)]
mod tests;

pub use layout::applies;
use spirl_targets::{Capability, Target};
use surfaces::{Cursor, Lines, has_surfaces, moves_as_block};

use super::matrices::memory::{copy_matrix_access, element};
use crate::{
    build::{Builder, Rebuild, Val, rebuild},
    ir::{
        Access, Call, Inst, Intrinsic, Kernel, Layout, MatrixAccess, MatrixType, Op, Role, Root,
        Type, any_inst, intrinsic::Cooperative,
    },
};

const WORD_BYTES: u32 = 4;

/// Whether a workgroup of so many subgroups can have twice the target's registers. Every GPU of
/// Intel's that has matrix engines offers that, at half the subgroups in a core.
pub fn has_large_register_file(target: &Target, subgroups: u32) -> bool {
    /// A workgroup must fit in one core, which then has room for at least this many.
    const MOST_SUBGROUPS: u32 = 32;
    let engines = Capability::SubgroupMatrixMultiplyAccumulateINTEL;
    target.capabilities.contains(&engines) && subgroups <= MOST_SUBGROUPS
}

/// For a kernel to which the layout [`applies`].
pub fn run(kernel: &mut Kernel, target: &Target) {
    let has_matrices = any_inst(&kernel.body, |inst| match &inst.op {
        Op::Intrinsic(call) if matches!(call.intrinsic, Intrinsic::Matrix(_)) => true,
        _ => (inst.result).is_some_and(|result| kernel.ty(result).matrix().is_some()),
    });
    let Some(lanes) = kernel.subgroup_size.filter(|_| has_matrices) else {
        return;
    };
    rebuild(kernel, |copy| {
        let pass = Pass {
            copy,
            b: copy.builder,
            target,
            lanes,
            has_surfaces: has_surfaces(copy.old, target),
        };
        copy.block(&copy.old.body, &|inst| pass.inst(inst));
    });
    kernel.is_in_columns = true;
}

struct Pass<'a, 'b> {
    copy: &'a Rebuild<'b>,
    b: &'b Builder,
    target: &'a Target,
    lanes: u32,
    has_surfaces: bool,
}

/// Instructions.
impl<'b> Pass<'_, 'b> {
    fn inst(&self, inst: &Inst) {
        let copy = self.copy;
        let result = inst.result.and_then(|value| copy.old.ty(value).matrix());
        match (&inst.op, result) {
            (&Op::MatrixLoad(old), Some(matrix)) => {
                copy.define(inst, self.load(copy_matrix_access(copy, old), matrix));
            }
            (&Op::MatrixStore(old, value), _) => {
                self.store(copy_matrix_access(copy, old), copy.val(value));
            }
            (&Op::Convert(_, value), Some(to)) => {
                copy.define(inst, self.convert(copy.val(value), to));
            }
            (Op::Intrinsic(call), _)
                if let Intrinsic::Matrix(Cooperative::Clipped(_, layout, _)) = call.intrinsic =>
            {
                self.clipped(inst, call, layout, result);
            }
            (Op::Intrinsic(call), _)
                if let Intrinsic::Matrix(Cooperative::Prefetch(component, [lines, len])) =
                    call.intrinsic =>
            {
                self.prefetch(call, lines.into(), u32::from(len) * component.bytes());
            }
            _ => copy.copy(inst, &|inst| self.inst(inst)),
        }
    }

    fn load(&self, memory: MatrixAccess, matrix: MatrixType) -> Val<'b> {
        let b = self.b;
        let Some(cursor) = self.cursor(memory, matrix) else {
            return self.load_by_lanes(memory, matrix);
        };
        let result = b.var(Type::Matrix(matrix), 1);
        b.either(
            cursor.is_valid,
            || b.set(result, b.u32(0), cursor.load(matrix, memory.layout)),
            || b.set(result, b.u32(0), self.load_by_lanes(memory, matrix)),
        );
        b.get(result, b.u32(0))
    }

    fn store(&self, memory: MatrixAccess, value: Val<'b>) {
        match self.cursor(memory, type_of(value)) {
            Some(cursor) => self.b.either(
                cursor.is_valid,
                || cursor.store(value, memory.layout),
                || self.store_by_lanes(memory, value),
            ),
            None => self.store_by_lanes(memory, value),
        }
    }

    fn convert(&self, value: Val<'b>, to: MatrixType) -> Val<'b> {
        let features = &self.target.features;
        let from = type_of(value).component;
        let elements = self.elements(value).into_iter();
        let wide = elements.map(|element| element.widen_float(from, features));
        let rounded = wide.map(|element| element.narrow_float(to.component, features).id);
        let build = Cooperative::Build.call(None, rounded);
        self.b.op(Type::Matrix(to), build)
    }

    fn elements(&self, value: Val<'b>) -> Vec<Val<'b>> {
        let matrix = type_of(value);
        let element = |index| {
            let op = Cooperative::Element(index).call(None, [value.id]);
            self.b.op(Type::of(matrix.component), op)
        };
        (0..matrix.elements() / self.lanes).map(element).collect()
    }
}

fn type_of(value: Val<'_>) -> MatrixType {
    value.ty().matrix().expect("the operand is a matrix")
}

/// Blocks.
impl<'b> Pass<'_, 'b> {
    /// Where a matrix starts in a surface. `None` if it is known that no block can move it.
    fn cursor(&self, memory: MatrixAccess, matrix: MatrixType) -> Option<Cursor<'b>> {
        let b = self.b;
        let access = memory.access;
        let Root::Buffer(buffer) = access.root else {
            return None;
        };
        let tile = Lines {
            buffer,
            offset: b.val(access.offset),
            stride: b.val(memory.stride),
            count: b.u32(matrix.lines(memory.layout).0),
            bytes: b.u32(matrix.line_bytes(memory.layout)),
        };
        let suits = self.has_surfaces
            && access.align == Access::MAX_ALIGN
            && moves_as_block(self.copy.old, buffer, matrix, memory.layout);
        suits.then(|| Cursor::around(tile, access.align))
    }

    /// The start of an access that the lowering has seen to be in a buffer.
    fn start_of(&self, call: &Call) -> (u32, Val<'b>) {
        match call.access {
            Some(Access {
                root: Root::Buffer(buffer),
                offset,
                ..
            }) => (buffer, self.copy.val(offset)),
            _ => unreachable!("a block is in a buffer"),
        }
    }

    /// The lowering has tested that the larger matrix is a surface.
    fn clipped(&self, inst: &Inst, call: &Call, layout: Layout, loaded: Option<MatrixType>) {
        let operands: Vec<_> = call.operands.iter().map(|&it| self.copy.val(it)).collect();
        let [stride, count, len, line, position, ref stored @ ..] = operands[..] else {
            unreachable!("a clipped access has five numbers");
        };
        let matrix = loaded.unwrap_or_else(|| type_of(stored[0]));
        let size = u64::from(matrix.component.bytes());
        let (buffer, offset) = self.start_of(call);
        let whole = Lines {
            buffer,
            offset,
            stride: stride * size,
            count,
            bytes: len * size,
        };
        let cursor = Cursor::within(whole, line, position * size);
        match stored.first() {
            Some(&value) => cursor.store(value, layout),
            None => self.copy.define(inst, cursor.load(matrix, layout)),
        }
    }

    fn prefetch(&self, call: &Call, lines: u32, bytes: u32) {
        let b = self.b;
        let (buffer, offset) = self.start_of(call);
        let tile = Lines {
            buffer,
            offset,
            stride: self.copy.val(call.operands[0]),
            count: b.u32(lines),
            bytes: b.u32(bytes),
        };
        let cursor = Cursor::around(tile, 1);
        b.when(cursor.is_valid, || cursor.prefetch(lines, bytes));
    }
}

/// A lane's own elements. A *run* is some of those that are neighbours in memory.
impl<'b> Pass<'_, 'b> {
    /// The bytes in each run, and the access to each.
    fn runs(&self, memory: MatrixAccess, matrix: MatrixType) -> (u32, Vec<Access>) {
        let b = self.b;
        let size = matrix.component.bytes();
        let share = matrix.elements() / self.lanes;
        let has_one_column = u32::from(matrix.columns) == self.lanes;
        let len = match (memory.layout, matrix.role) {
            (Layout::RowMajor, _) => layout::neighbours(matrix, self.lanes),
            (Layout::ColumnMajor, _) if has_one_column => share.min(Access::MAX_ALIGN / size),
            (Layout::Packed, Role::B) => WORD_BYTES / size,
            _ => 1,
        };
        // Only the first term depends on the lane, so all runs can share a register for it.
        let first = element(memory, matrix, layout::first_place(b, matrix, self.lanes));
        let from_first = MatrixAccess {
            access: first,
            ..memory
        };
        let run = |index| Access {
            align: memory.access.align.min(len * size),
            ..element(
                from_first,
                matrix,
                layout::distance(b, matrix, self.lanes, index),
            )
        };
        let starts = (0..share).step_by(len as usize);
        (len * size, starts.map(run).collect())
    }

    fn load_by_lanes(&self, memory: MatrixAccess, matrix: MatrixType) -> Val<'b> {
        let b = self.b;
        let (bytes, runs) = self.runs(memory, matrix);
        let piece = if bytes < WORD_BYTES {
            matrix.component.bytes()
        } else {
            WORD_BYTES
        };
        let mut pieces = Vec::new();
        for access in runs {
            let run = b.op(Type::raw(bytes), Op::Load(access));
            let starts = (0..bytes).step_by(piece as usize);
            pieces.extend(starts.map(|start| run.bytes(start, piece).id));
        }
        b.op(Type::Matrix(matrix), Cooperative::Build.call(None, pieces))
    }

    fn store_by_lanes(&self, memory: MatrixAccess, value: Val<'b>) {
        let b = self.b;
        let (_, runs) = self.runs(memory, type_of(value));
        let elements: Vec<_> = self.elements(value).into_iter().map(Val::to_raw).collect();
        for (run, access) in elements.chunks(elements.len() / runs.len()).zip(runs) {
            b.effect(Op::Store(access, b.join(run).id));
        }
    }
}
