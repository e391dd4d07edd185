//! Surfaces for [two-dimensional block accesses](crate::ir::intrinsic::Surface), and what
//! `SPV_INTEL_2d_block_io` demands of them. Much of that is known only at run time, so each comes
//! with a test, and its user branches to another way where that fails.

use spirl_targets::Target;

use super::applies;
use crate::{
    build::Val,
    catalog::{Support, intel as rows},
    ir::{
        Access, Intrinsic, Kernel, Layout, MatrixType, Op, Param, Root, Type,
        intrinsic::{Address, Surface},
    },
    passes::xmx::{self, MAX_EXTENT, MIN_WIDTH, STRIDE_ALIGN, SURFACE_ALIGN},
};

/// Whether a kernel's native matrices can move as blocks of a surface.
pub fn has_surfaces(kernel: &Kernel, target: &Target) -> bool {
    let all = [&rows::LOAD, &rows::LOAD_PACKED, &rows::LOAD_TRANSPOSED];
    applies(kernel, target)
        && kernel.subgroup_size == Some(xmx::BLOCK_LANES)
        && all.iter().all(|row| row.support(target) == Support::Native)
}

/// Whether a native matrix is to move to or from a buffer as a block, in a kernel that [has
/// surfaces](has_surfaces).
///
/// A subgroup may load what it has stored, with no barrier, if the type and the layout are the
/// same. So a buffer that can be written gets blocks both ways or neither.
pub fn moves_as_block(kernel: &Kernel, buffer: u32, native: MatrixType, layout: Layout) -> bool {
    let op = match kernel.params[buffer as usize] {
        Param::Buffer { writable: true, .. } => Surface::Store(layout),
        _ => Surface::Load(layout),
    };
    op.block(native).is_some()
}

/// A place in a surface. All its numbers but `offset` are `I32`s, and all but the lines count bytes.
#[derive(Clone, Copy)]
pub struct Cursor<'b> {
    root: Root,
    /// From the start of the root to that of the surface.
    offset: Val<'b>,
    width: Val<'b>,
    lines: Val<'b>,
    stride: Val<'b>,
    line: Val<'b>,
    position: Val<'b>,
    /// Whether the instructions take it. They must not run otherwise.
    pub is_valid: Val<'b>,
}

/// Lines in a buffer.
#[derive(Clone, Copy)]
pub struct Lines<'b> {
    /// The buffer's index among the parameters.
    pub buffer: u32,
    /// The bytes from the start of the buffer to that of the first line.
    pub offset: Val<'b>,
    /// The `I32` bytes from one to the next.
    pub stride: Val<'b>,
    /// The `I32` number of them.
    pub count: Val<'b>,
    /// The `I32` length of each.
    pub bytes: Val<'b>,
}

impl<'b> Lines<'b> {
    fn address(self) -> Val<'b> {
        let start = Intrinsic::Address(Address(self.buffer)).call(None, []);
        self.offset.builder.op(Type::I64, start) + self.offset.resize(Type::I64)
    }
}

impl<'b> Cursor<'b> {
    /// A place in a matrix whose edges are to be those of the surface.
    pub fn within(matrix: Lines<'b>, line: Val<'b>, position: Val<'b>) -> Self {
        let wide = |number: Val<'b>| number.resize(Type::I64);
        let is_surface = xmx::is_surface(
            matrix.address(),
            wide(matrix.stride),
            wide(matrix.count),
            [wide(matrix.bytes), wide(position)],
        );
        Self {
            root: Root::Buffer(matrix.buffer),
            offset: matrix.offset,
            width: matrix.bytes,
            lines: matrix.count,
            stride: matrix.stride,
            line,
            position,
            // The extension does not say whether a block may start before its surface.
            is_valid: is_surface & !(line | position).slt(0),
        }
    }

    /// The start of a tile of a constant size, in a surface that is made up to cover it. `align` is
    /// known to divide the address of each of its lines, and so do 4 bytes their length.
    ///
    /// The surface starts at the boundary below the tile, and may be wider than needed. No block
    /// inside the tile touches those margins.
    pub fn around(tile: Lines<'b>, align: u32) -> Self {
        let b = tile.offset.builder;
        let stride = tile.stride;
        let gap = tile.address().resize(Type::I32) & u64::from(SURFACE_ALIGN - 1);
        let covering = |gap: Val<'b>| {
            let needed = gap + tile.bytes;
            let least = b.u32(MIN_WIDTH);
            needed.ult(least).select(least, needed)
        };
        let is_aligned =
            b.bool(align >= STRIDE_ALIGN) | ((gap | stride) & u64::from(STRIDE_ALIGN - 1)).eq(0);
        // Where the stride has room for any gap, or for none, nothing depends on the address.
        let may_have_room = covering(b.u32(0)).ule(stride);
        let widest = covering(b.u32(SURFACE_ALIGN - STRIDE_ALIGN));
        let has_room = widest.ule(stride);
        let width = has_room.select(widest, covering(gap));
        Self {
            root: Root::Buffer(tile.buffer),
            offset: tile.offset.resize(Type::I64) - gap.resize(Type::I64),
            width,
            lines: tile.count,
            stride,
            line: b.u32(0),
            position: gap,
            is_valid: is_aligned & may_have_room & width.ule(stride) & stride.ule(MAX_EXTENT),
        }
    }

    /// The place that is further on by some lines, and by a multiple of 4 bytes.
    pub fn moved(self, lines: Val<'b>, bytes: Val<'b>) -> Self {
        Self {
            line: self.line + lines,
            position: self.position + bytes,
            ..self
        }
    }

    pub fn load(self, native: MatrixType, layout: Layout) -> Val<'b> {
        let load = self.op(Surface::Load(layout), None);
        self.offset.builder.op(Type::Matrix(native), load)
    }

    pub fn store(self, matrix: Val<'b>, layout: Layout) {
        let store = self.op(Surface::Store(layout), Some(matrix));
        self.offset.builder.effect(store);
    }

    pub fn prefetch(self, lines: u32, bytes: u32) {
        let hint = self.op(Surface::Prefetch { lines, bytes }, None);
        self.offset.builder.effect(hint);
    }

    fn op(self, op: Surface, stored: Option<Val<'b>>) -> Op {
        let start = Access {
            root: self.root,
            offset: self.offset.id,
            align: Access::MAX_ALIGN,
            guard: None,
        };
        let numbers = [
            self.width,
            self.lines,
            self.stride,
            self.position,
            self.line,
        ];
        op.call(start, numbers.into_iter().chain(stored).map(|it| it.id))
    }
}
