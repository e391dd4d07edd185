//! Emits the accesses that know the whole of the matrix in memory, the *tensor*, and so can stop at
//! its edges: NVIDIA's tensor addressing, and Intel's checked instructions.
//!
//! A *line* is a row or a column, whichever has its elements adjacent.

use std::mem::take;

use rspirv::dr::Operand::IdRef;
use rspirv::spirv::{
    Decoration, Op as Code, StorageClass, TensorAddressingOperands, TensorClampMode,
};

use crate::catalog::matrix as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::Source;
use crate::ir::{Access, Call, Component, Layout, MatrixAccess, MatrixType, Param, Type, Value};
use crate::spirv::matrix::as_matrix;
use crate::spirv::writer::{Id, Pointee, Writer, ids};
use crate::spirv::{Emitter, exits};
use crate::workarounds::matrices;

/// The axes of a tensor: first that of its lines, and then that of the positions in one.
const AXES: u32 = 2;

/// A tensor, and where in it the matrix that moves starts. The ids are of `I32`s.
struct Tensor {
    access: Access,
    layout: Layout,
    /// Elements, or blocks, from one line to the next.
    stride: Id,
    lines: Id,
    line_len: Id,
    first_line: Id,
    first_position: Id,
    /// What happens past its edges.
    clamp: TensorClampMode,
}

fn access_of(call: &Call) -> Result<Access> {
    call.access
        .ok_or_else(|| CompileError::internal("a tile has no memory"))
}

impl Emitter<'_> {
    /// Loads or stores a matrix that may stick out of its tensor.
    pub(super) fn clipped(
        &mut self,
        call: &Call,
        layout: Layout,
        source: Source,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let mut operands = call.operands.iter().copied();
        let mut next = || self.value(operands.next().expect("a clipped access has five numbers"));
        let tensor = Tensor {
            access: access_of(call)?,
            layout,
            stride: next(),
            lines: next(),
            line_len: next(),
            first_line: next(),
            first_position: next(),
            clamp: TensorClampMode::Constant,
        };
        let stored = operands.next();
        let ty = result.or(stored.map(|value| self.kernel.ty(value)));
        let matrix = as_matrix(ty.expect("a clipped access loads or stores"))?;
        if self.is_vulkan() {
            self.tensor_access(&tensor, matrix, source, stored)
        } else {
            self.checked_access(&tensor, matrix, stored)
        }
    }

    /// Moves a workgroup's matrix that is known to be inside its buffer, as a tensor of its own
    /// size.
    pub(in crate::spirv) fn whole_tensor(
        &mut self,
        tile: &MatrixAccess,
        matrix: MatrixType,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let element_bytes = matrix.component.bytes();
        let stride = self.in_elements(tile.stride, element_bytes);
        let (lines, line_len) = matrix.lines(tile.layout);
        let w = &mut self.w;
        let tensor = Tensor {
            access: tile.access,
            layout: tile.layout,
            stride: matrices::visibly_aligned(w, stride, element_bytes),
            lines: w.int(lines),
            line_len: w.int(line_len),
            first_line: w.int(0),
            first_position: w.int(0),
            clamp: TensorClampMode::Undefined,
        };
        self.tensor_access(&tensor, matrix, Source::Elements, stored)
    }

    /// A matrix with one value in the elements that are inside a tensor.
    pub(super) fn fill_clipped(&mut self, call: &Call, matrix: MatrixType) -> Result<Option<Id>> {
        let [value, rows, columns, row, column] =
            std::array::from_fn(|i| self.value(call.operands[i]));
        let component = self.w.component_type(matrix.component);
        let value = self.w.recast(value, Type::of(matrix.component), component);
        let operands = ids(&[row, column, rows, columns, value]);
        self.encode(&rows::FILL_CLIPPED, Some(Type::Matrix(matrix)), operands)
    }

    pub(super) fn prefetch_tile(
        &mut self,
        call: &Call,
        component: Component,
        [lines, line_len]: [u16; 2],
    ) -> Result<Option<Id>> {
        const NEAREST_CACHE: u32 = 0;
        let pointee = Pointee::element(component);
        let zero = self.w.constant(Type::I64, 0);
        let pointer = self.pointer(&access_of(call)?, pointee)?.id;
        let element = pointee.ty(&mut self.w);
        let pointer = matrices::through_access_chain(&mut self.w, pointer, element, zero);
        let stride = self.in_elements(call.operands[0], component.bytes());
        let w = &mut self.w;
        let stride = w.op(Code::UConvert, Type::I64, &[stride]);
        let operands = vec![
            IdRef(pointer),
            IdRef(w.int(lines.into())),
            IdRef(w.int(line_len.into())),
            NEAREST_CACHE.into(),
            IdRef(w.layout(Layout::RowMajor)),
            IdRef(stride),
        ];
        self.encode(&rows::PREFETCH, None, operands)
    }

    /// Intel's form, which takes the tensor as plain operands.
    fn checked_access(
        &mut self,
        tensor: &Tensor,
        matrix: MatrixType,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let pointer = self.pointer(&tensor.access, Pointee::element(matrix.component))?;
        let mut operands = ids(&[pointer.id, tensor.first_line, tensor.first_position]);
        if let Some(value) = stored {
            operands.push(IdRef(self.value(value)));
        }
        let layout = self.w.layout(tensor.layout);
        operands.extend(ids(&[layout, tensor.lines, tensor.line_len, tensor.stride]));
        operands.push(matrices::access_without_alignment());
        match stored {
            Some(_) => self.encode(&rows::STORE_CLIPPED, None, operands),
            None => self.encode(&rows::LOAD_CLIPPED, Some(Type::Matrix(matrix)), operands),
        }
    }

    /// NVIDIA's form, which takes the tensor as an object.
    fn tensor_access(
        &mut self,
        tensor: &Tensor,
        matrix: MatrixType,
        source: Source,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let [line_axis, position_axis] = [0, 1].map(|axis| self.w.int(axis));
        let layout = tensor_layout(&mut self.w, tensor, matrix, source);
        // Each bit of the mask announces one more operand.
        let mut mask = TensorAddressingOperands::NONE;
        let mut announced = Vec::new();
        if tensor.layout == Layout::ColumnMajor {
            mask |= TensorAddressingOperands::TENSOR_VIEW;
            // With its axes swapped, the tensor's lines are the matrix's columns.
            announced.push(view(&mut self.w, [position_axis, line_axis]));
        }
        if let Source::Blocks { decoder, .. } = source {
            mask |= TensorAddressingOperands::DECODE_FUNC;
            announced.push(self.decoder(decoder, matrix.component)?);
        }

        let ty = Type::Matrix(matrix);
        let pointer = self.pointer(&tensor.access, Type::I32x4)?;
        // A load takes a matrix too, for the elements that a view leaves out. None does here.
        let object = match stored {
            Some(value) => self.value(value),
            None => self.unspecified(ty),
        };
        let mut operands = ids(&[pointer.id, object, layout]);
        operands.extend(pointer.operands);
        operands.push(mask.into());
        operands.extend(ids(&announced));
        match (source, stored) {
            (_, Some(_)) => self.encode(&rows::STORE_CLIPPED, None, operands),
            (Source::Blocks { .. }, None) => self.encode(&rows::LOAD_BLOCKS, Some(ty), operands),
            (_, None) => self.encode(&rows::LOAD_CLIPPED, Some(ty), operands),
        }
    }

    /// Writes the function that gives one element of a block. It takes a pointer to the block, the
    /// block's coordinates, and the element's in the block.
    fn decoder(&mut self, task: u32, component: Component) -> Result<Id> {
        let body = exits::lowered(&self.kernel.tasks[task as usize].body);
        let Some(&Param::Buffer { element_bytes, .. }) = body.params.first() else {
            return Err(CompileError::internal("a decoder has no block"));
        };
        let w = &mut self.w;
        let pointer_type = block_pointer_type(w, element_bytes);
        let coordinates_type = w.array_type(Type::I32, AXES);
        let result_type = w.component_type(component);

        let caller = w.suspend();
        let entry = w.id();
        let block = w.parameter(pointer_type);
        let _in_tensor = w.parameter(coordinates_type);
        let in_block = w.parameter(coordinates_type);
        w.decorate(block, Decoration::Aliased);
        w.begin(entry);
        // The IR takes the block as a slice, whose length it never reads. A block lies in one line.
        let address = w.op(Code::ConvertPtrToU, Type::I64, &[block]);
        let no_length = 0;
        let position = w.extract(Type::I32, in_block, 1);
        let params = [address, no_length, position];

        let mut emitter = Emitter::new(&body, self.target, take(w), Some(&params))?;
        emitter.decoded_type = Some(result_type);
        emitter.body(Code::Unreachable)?;
        self.w = emitter.w;
        Ok(self.w.resume(caller, result_type))
    }
}

/// Builds the object that describes a tensor, and the slice of it that a matrix covers.
fn tensor_layout(w: &mut Writer, tensor: &Tensor, matrix: MatrixType, source: Source) -> Id {
    let (lines, line_len) = matrix.lines(tensor.layout);
    let one = w.int(1);
    let axes = w.int(AXES);
    let clamp = w.int(tensor.clamp as u32);
    let lines = w.int(lines);
    let line_len = w.int(line_len);

    let ty = w.intern(Code::TypeTensorLayoutNV, None, ids(&[axes, clamp]));
    let mut layout = w.compute(Code::CreateTensorLayoutNV, ty, Vec::new());
    if let Source::Blocks { len, .. } = source {
        let operands = [layout, one, w.int(len)];
        layout = w.compute(Code::TensorLayoutSetBlockSizeNV, ty, ids(&operands));
    }
    let operands = [layout, tensor.lines, tensor.line_len];
    layout = w.compute(Code::TensorLayoutSetDimensionNV, ty, ids(&operands));
    let operands = [layout, tensor.stride, one];
    layout = w.compute(Code::TensorLayoutSetStrideNV, ty, ids(&operands));
    let operands = [
        layout,
        tensor.first_line,
        lines,
        tensor.first_position,
        line_len,
    ];
    w.compute(Code::TensorLayoutSliceNV, ty, ids(&operands))
}

/// A view of a tensor that only puts its axes in another order.
fn view(w: &mut Writer, [outer, inner]: [Id; 2]) -> Id {
    let has_dimensions = w.constant(Type::Bool, 0);
    let operands = [w.int(AXES), has_dimensions, outer, inner];
    let ty = w.intern(Code::TypeTensorViewNV, None, ids(&operands));
    w.compute(Code::CreateTensorViewNV, ty, Vec::new())
}

/// The type of a decoder's pointer to a block of this many bytes. All that the driver reads from
/// the pointee is its size, so that is an array of the widest integers that fit, up to a word.
fn block_pointer_type(w: &mut Writer, bytes: u32) -> Id {
    let unit = 1 << (bytes | Type::I32.bytes()).trailing_zeros();
    w.require_storage(unit);
    let operands = [w.ty(Type::raw(unit)), w.int(bytes / unit)];
    let array = w.declare(Code::TypeArray, None, ids(&operands));
    let block = w.block_type(array, unit);
    w.pointer_type(StorageClass::PhysicalStorageBuffer, block)
}
