//! What Intel's compiler can do with a native matrix.
//!
//! It implements each instruction by a routine for one type, layout and subgroup width, and refuses
//! a module that needs one which it lacks. The lowering asks here before it uses an extended
//! instruction, and the pass before it keeps a load or a store.

use spirl_targets::{Capability, Target};

use crate::{
    build::Val,
    ir::{Layout, MatrixType, Role},
};

/// From this width on, a matrix in a buffer moves in one *block message*, which addresses a
/// rectangle within a two-dimensional *surface* of memory.
pub const BLOCK_LANES: u32 = 16;

/// A surface starts on a multiple of this many bytes.
pub const SURFACE_ALIGN: u32 = 64;

/// A surface's stride is a multiple of this many bytes.
pub const STRIDE_ALIGN: u32 = 16;

/// A surface's width, and a block's position in it, are multiples of this many bytes.
const WIDTH_ALIGN: u32 = 4;

/// The least width of a surface in bytes.
pub const MIN_WIDTH: u32 = 64;

/// The greatest stride of a surface in bytes, and its greatest number of lines.
pub const MAX_EXTENT: u64 = 1 << 24;

/// Which way a matrix moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// Whether there is a plain load or store for a layout.
pub fn has_layout(matrix: MatrixType, layout: Layout, direction: Direction, lanes: u32) -> bool {
    let bytes = matrix.component.bytes();
    let has_blocks = lanes >= BLOCK_LANES;
    match (matrix.role, layout) {
        (Role::A, Layout::ColumnMajor) => has_blocks && matrix.rows == 8 && bytes < 4,
        (Role::B, Layout::ColumnMajor) => bytes < 4,
        (Role::B, Layout::RowMajor) => has_blocks || bytes > 1 || direction == Direction::Load,
        (Role::Accumulator, Layout::ColumnMajor) => bytes == 4 && matrix.rows <= 8,
        _ => true,
    }
}

/// Whether the block message of a plain load or store reaches all of a matrix with this stride.
///
/// The routine makes up a surface that starts at the boundary below the matrix and is one stride
/// wide. It drops whatever lies past that width, so the stride must leave room for the gap.
pub fn block_covers<'b>(matrix: MatrixType, layout: Layout, stride: Val<'b>) -> Val<'b> {
    let widest_gap = SURFACE_ALIGN - STRIDE_ALIGN;
    let shortest = (matrix.line_bytes(layout) + widest_gap).max(MIN_WIDTH);
    stride.builder.u32(shortest).ule(stride) & stride.ule(MAX_EXTENT)
}

/// Whether there is a clipped fill for a native type.
pub fn fills(part: MatrixType, target: &Target, lanes: u32) -> bool {
    let is_short_accumulator = part.role == Role::Accumulator && part.component.bytes() == 2;
    lanes == BLOCK_LANES
        && part.rows.is_multiple_of(8)
        && !is_short_accumulator
        && !target.capabilities.contains(&Capability::JointMatrixINTEL)
}

/// Whether there is a clipped load, or with `stores` a clipped store, for a native type.
pub fn clips(part: MatrixType, layout: Layout, stores: bool, target: &Target, lanes: u32) -> bool {
    fills(part, target, lanes)
        && layout == Layout::RowMajor
        && (!stores || part.role == Role::Accumulator)
}

/// Whether the matrix that a clipped access lies in is a surface. `len` is the length of its lines,
/// and `position` is that of the window in a line. All are `I64`s, and all but `lines` count bytes.
pub fn is_surface<'b>(
    address: Val<'b>,
    stride: Val<'b>,
    lines: Val<'b>,
    [len, position]: [Val<'b>; 2],
) -> Val<'b> {
    let excess = |value: Val<'b>, align: u32| value & u64::from(align - 1);
    let misalignment = excess(address, SURFACE_ALIGN)
        | excess(stride, STRIDE_ALIGN)
        | excess(len | position, WIDTH_ALIGN);
    misalignment.eq(0)
        & !len.ult(u64::from(MIN_WIDTH))
        & len.ule(stride)
        & stride.ule(MAX_EXTENT)
        & (lines - 1).ult(MAX_EXTENT)
}

/// Whether there is a prefetch for a matrix of so many lines of so many bytes.
pub fn prefetches(lines: u32, bytes: u32, lanes: u32) -> bool {
    lanes == BLOCK_LANES && matches!(lines, 1 | 2 | 4 | 8 | 16 | 32) && matches!(bytes, 32 | 64)
}
