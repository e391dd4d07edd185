//! Matrices that may overhang the edge of a larger one, whose elements may be stored in blocks.
//!
//! Whether an instruction can take such a matrix depends on its address, which is known only at run
//! time. So the device code in `intrinsics/src/matrix/edges.rs` first asks (`Clips`, `Decodes`),
//! and then branches between the instruction and a portable body of its own.

use spirl_targets::Dialect;
use spirl_trace::intrinsic::MatrixEdges;

use super::{Lines, SliceStart};
use crate::{
    build::Val,
    catalog::{self, matrix as rows},
    ir::{
        self, Layout, MatrixType, Op, Root,
        intrinsic::{Cooperative, Source},
    },
    lower::{
        Flow, Lowerer,
        intrinsic::{Call, Lowered, support::ids},
        memory,
        value::Value,
    },
    passes::{columns::surfaces::moves_as_block, xmx},
};

/// The alignment in bytes that the instructions need of the larger matrix.
const ALIGNMENT: u32 = 16;

/// More rows or columns than any matrix has, which still fits an `I32`.
const PAST_ANY_SIDE: u64 = 1 << 16;

/// The device code's type of the same name: the size of the larger matrix, and where the clipped
/// one starts in it.
#[derive(Clone, Copy)]
struct Window<'b> {
    lines: Val<'b>,
    line_len: Val<'b>,
    first_line: Val<'b>,
    first_position: Val<'b>,
}

impl Window<'_> {
    fn resize(self, to: ir::Type) -> Self {
        Self {
            lines: self.lines.resize(to),
            line_len: self.line_len.resize(to),
            first_line: self.first_line.resize(to),
            first_position: self.first_position.resize(to),
        }
    }
}

/// The arguments that say where a clipped matrix is.
struct Clipped<'a, 'b> {
    slice: &'a Value<'b>,
    layout: &'a Value<'b>,
    window: &'a Value<'b>,
}

impl<'b> Lowerer<'b> {
    pub(in crate::lower::intrinsic) fn matrix_edges_intrinsic(
        &mut self,
        which: MatrixEdges,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            MatrixEdges::Clips => Value::bool(self.can_clip(call)?).into(),
            MatrixEdges::Load => self.load_clipped(call)?.into(),
            MatrixEdges::Store => self.store_clipped(call)?.into(),
            MatrixEdges::Fill => self.fill_clipped(call)?,
            MatrixEdges::Decodes => Value::bool(self.can_decode(call)?).into(),
            MatrixEdges::LoadBlocks => self.load_blocks(call)?.into(),
        })
    }

    /// Whether a clipped load or store can be an instruction.
    fn can_clip(&mut self, call: Call<'_, 'b>) -> Flow<Val<'b>> {
        let [like, slice, layout, window, writes] = self.arguments(call)?;
        let matrix = self.matrix_argument(like)?.ty;
        let writes = self.flag_argument(writes)?;
        let Lines { layout, stride } = self.layout_argument(layout)?;
        if self.is_dealt(matrix) {
            let is_in_memory = self.memory_start(slice)?.is_some();
            return Ok(self.b.bool(is_in_memory && layout != Layout::Packed));
        }
        let start = self.buffer_start(slice)?;
        let is_vulkan = self.target.dialect == Dialect::Vulkan;

        let suits = match self.native_part(matrix) {
            Some(_) if is_vulkan => layout != Layout::Packed,
            Some(part) if self.is_in_columns() => self.clips_as_block(part, start, layout),
            Some(part) => xmx::clips(part, layout, writes, self.target, self.shape.lanes),
            None => false,
        };
        let row = match (suits && self.is_in_columns(), writes) {
            (true, true) => &catalog::intel::STORE,
            (true, false) => &catalog::intel::LOAD,
            (false, true) => &rows::STORE_CLIPPED,
            (false, false) => &rows::LOAD_CLIPPED,
        };
        let is_native = self.is_native_if(row, suits && start.is_some())?;
        let Some(start) = start.filter(|_| is_native) else {
            return Ok(self.b.bool(false));
        };

        let address = self.buffer_address(start);
        let [_, _, first_line, first_position] = self.argument_parts(window)?;
        let is_negative =
            self.val_argument(first_line)?.slt(0) | self.val_argument(first_position)?.slt(0);
        let window = self.window_argument(window)?.resize(ir::Type::I64);
        if is_vulkan {
            return Ok(is_aligned(address) & !is_negative);
        }
        let bytes = u64::from(matrix.component.bytes());
        let is_surface = xmx::is_surface(
            address,
            stride * bytes,
            window.lines,
            [window.line_len * bytes, window.first_position * bytes],
        );
        Ok(is_surface & !is_negative)
    }

    /// Whether a two-dimensional block can clip a native part. It could not clip a packed one
    /// between the rows of a group.
    fn clips_as_block(
        &self,
        part: MatrixType,
        start: Option<SliceStart<'b>>,
        layout: Layout,
    ) -> bool {
        let Some(Root::Buffer(buffer)) = start.map(|start| start.root) else {
            return false;
        };
        self.has_surfaces()
            && layout != Layout::Packed
            && moves_as_block(&self.b.kernel(), buffer, part, layout)
    }

    /// Whether a load from blocks can be an instruction.
    fn can_decode(&mut self, call: Call<'_, 'b>) -> Flow<Val<'b>> {
        let [like, slice, layout, block_len, decode] = self.arguments(call)?;
        let matrix = self.matrix_argument(like)?.ty;
        let start = self.buffer_start(slice)?;
        // The decoder comes last, since asking for it compiles it.
        let suits = self.has_instruction(&rows::LOAD_BLOCKS)
            && self.native_part(matrix).is_some()
            && self.layout_argument(layout)?.layout != Layout::Packed
            && self.decoder(block_len, decode)?.is_some();
        let is_native = self.is_native_if(&rows::LOAD_BLOCKS, suits && start.is_some())?;
        Ok(match start.filter(|_| is_native) {
            Some(start) => is_aligned(self.buffer_address(start)),
            None => self.b.bool(false),
        })
    }

    fn load_clipped(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [slice, layout, window] = self.arguments(call)?;
        let clipped = Clipped {
            slice,
            layout,
            window,
        };
        let matrix = self.matrix_type(call.output)?;
        let load = self.clipped_op(matrix, clipped, Source::Elements, None)?;
        Ok(self.matrix_op(matrix, load))
    }

    fn store_clipped(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [matrix, slice, layout, window] = self.arguments(call)?;
        let clipped = Clipped {
            slice,
            layout,
            window,
        };
        let matrix = self.matrix_argument(matrix)?;
        let store = self.clipped_op(matrix.ty, clipped, Source::Operand, Some(matrix.val))?;
        self.b.effect(store);
        Ok(Value::unit())
    }

    fn load_blocks(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [slice, layout, window, block_len, decode] = self.arguments(call)?;
        let clipped = Clipped {
            slice,
            layout,
            window,
        };
        let matrix = self.matrix_type(call.output)?;
        let Some(source) = self.decoder(block_len, decode)? else {
            return self.broken("the decoder that `can_decode` found");
        };
        let load = self.clipped_op(matrix, clipped, source, None)?;
        Ok(self.matrix_op(matrix, load))
    }

    fn fill_clipped(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [value, size, corner] = self.arguments(call)?;
        let matrix = self.matrix_type(call.output)?;
        let part = self.native_part(matrix);
        // In columns the portable body is just a select for each element.
        if self.is_in_columns() && part.is_some() {
            return Ok(Lowered::Portable);
        }
        let suits = part.is_some_and(|part| xmx::fills(part, self.target, self.shape.lanes));
        if !self.is_native_if(&rows::FILL_CLIPPED, suits)? {
            return Ok(Lowered::Portable);
        }
        // The instruction is given only what is left past the corner, with its own corner at zero.
        let [rows, columns] = self.argument_parts(size)?;
        let [first_row, first_column] = self.argument_parts(corner)?;
        let rows = self.left_past(rows, first_row)?;
        let columns = self.left_past(columns, first_column)?;
        let zero = self.b.u32(0);
        let operands = [self.val_argument(value)?, rows, columns, zero, zero];
        let fill = Cooperative::FillClipped.call(None, ids(&operands));
        Ok(self.matrix_op(matrix, fill).into())
    }

    /// How much of a side is left from `first` on, cut to fit an `I32`.
    fn left_past(&self, side: &Value<'b>, first: &Value<'b>) -> Flow<Val<'b>> {
        let side = self.val_argument(side)?;
        let first = self.val_argument(first)?;
        let left = side - first.umin(side);
        Ok(left.umin(PAST_ANY_SIDE).resize(ir::Type::I32))
    }

    fn buffer_address(&self, start: SliceStart<'b>) -> Val<'b> {
        self.root_address(start.root) + start.offset
    }

    /// A window of `I32`s. The device code has checked that they fit.
    fn window_argument(&self, window: &Value<'b>) -> Flow<Window<'b>> {
        let [lines, line_len, first_line, first_position] = self.argument_parts(window)?;
        let window = Window {
            lines: self.val_argument(lines)?,
            line_len: self.val_argument(line_len)?,
            first_line: self.val_argument(first_line)?,
            first_position: self.val_argument(first_position)?,
        };
        Ok(window.resize(ir::Type::I32))
    }

    /// A load from `source`, or a store of `stored`.
    fn clipped_op(
        &mut self,
        matrix: MatrixType,
        clipped: Clipped<'_, 'b>,
        source: Source,
        stored: Option<Val<'b>>,
    ) -> Flow<Op> {
        let Some(start) = self.memory_start(clipped.slice)? else {
            return self.broken("a clipped matrix in memory");
        };
        let Lines { layout, stride } = self.layout_argument(clipped.layout)?;
        let stride = stride.resize(ir::Type::I32);
        let window = self.window_argument(clipped.window)?;
        if self.is_dealt(matrix) {
            let size = u64::from(matrix.component.bytes());
            let sides = (stride | window.line_len | window.first_position) * size;
            // The launch's facts settle this, before the `tiles` pass looks at it.
            let is_aligned = is_aligned(self.buffer_address(start)) & is_aligned(sides);
            let mut operands = vec![
                stride * size,
                window.lines,
                window.line_len,
                window.first_line,
                window.first_position,
                is_aligned,
            ];
            operands.extend(stored);
            let access = memory::access(start.root, start.offset);
            return Ok(Cooperative::Window(layout, source).call(Some(access), ids(&operands)));
        }
        let mut operands = vec![
            stride,
            window.lines,
            window.line_len,
            window.first_line,
            window.first_position,
        ];
        operands.extend(stored);
        let access = ir::Access {
            align: ALIGNMENT,
            ..memory::access(start.root, start.offset)
        };
        let op = Cooperative::Clipped(matrix.scope, layout, source);
        Ok(op.call(Some(access), ids(&operands)))
    }
}

fn is_aligned(address: Val<'_>) -> Val<'_> {
    (address & u64::from(ALIGNMENT - 1)).eq(0)
}
