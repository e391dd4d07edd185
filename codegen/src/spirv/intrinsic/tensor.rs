//! Emits the accesses that know a whole matrix: NVIDIA's tensor addressing, and Intel's checked
//! instructions.

use std::mem::take;

use rspirv::dr::Operand::{self, IdRef};
use rspirv::spirv::{
    Decoration, MemoryAccess, Op as Code, StorageClass, TensorAddressingOperands, TensorClampMode,
};

use crate::catalog::matrix as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::Source;
use crate::ir::{Access, Call, Component, Layout, MatrixType, Param, Tile, Type, Value};
use crate::spirv::matrix::matrix;
use crate::spirv::writer::{Id, ids};
use crate::spirv::{Emitter, exits};

/// A tile of a tensor, as ids of `I32`s. Each pair is of lines, and then of positions in them.
struct Tensor {
    access: Access,
    layout: Layout,
    stride: Id,
    size: [Id; 2],
    corner: [Id; 2],
    clamp: TensorClampMode,
}

fn access(call: &Call) -> Result<Access> {
    call.access
        .ok_or_else(|| CompileError::internal("a tile has no memory"))
}

impl Emitter<'_> {
    pub(super) fn clipped(
        &mut self,
        call: &Call,
        layout: Layout,
        source: Source,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        let [stride, lines, len, line, position] =
            std::array::from_fn(|i| self.value(call.operands[i]));
        let access = access(call)?;
        let stored = call.operands.get(5).copied();
        let matrix = matrix(
            result
                .or(stored.map(|value| self.kernel.ty(value)))
                .unwrap_or(Type::Bool),
        )?;
        if self.is_vulkan() {
            let size = [lines, len];
            let corner = [line, position];
            let clamp = TensorClampMode::Constant;
            return self.tensor(
                Tensor {
                    access,
                    layout,
                    stride,
                    size,
                    corner,
                    clamp,
                },
                matrix,
                source,
                stored,
            );
        }
        let mut operands = vec![
            self.pointer(&access, self.w.pointee(matrix.component))?.id,
            line,
            position,
        ];
        operands.extend(stored.map(|value| self.value(value)));
        operands.extend([self.w.layout(layout), lines, len, stride]);
        let row = if stored.is_some() {
            &rows::STORE_CLIPPED
        } else {
            &rows::LOAD_CLIPPED
        };
        self.encode(
            row,
            result,
            [ids(&operands), vec![MemoryAccess::NONE.into()]].concat(),
        )
    }

    pub(super) fn fill_clipped(&mut self, call: &Call, matrix: MatrixType) -> Result<Option<Id>> {
        let [value, rows, columns, row, column] =
            std::array::from_fn(|i| self.value(call.operands[i]));
        let component = self.w.component_type(matrix.component);
        let value = self.w.recast(value, Type::of(matrix.component), component);
        self.encode(
            &rows::FILL_CLIPPED,
            Some(Type::Matrix(matrix)),
            ids(&[row, column, rows, columns, value]),
        )
    }

    pub(super) fn prefetch_tile(
        &mut self,
        call: &Call,
        component: Component,
        [lines, len]: [u16; 2],
    ) -> Result<Option<Id>> {
        let pointee = self.w.pointee(component);
        let zero = self.w.constant(Type::I64, 0);
        let pointer = self.pointer(&access(call)?, pointee)?.id;
        let ty = pointee.ty(&mut self.w);
        // Intel's compiler takes the type from an access chain, and from nothing else.
        let ty = self.w.pointer_type(StorageClass::CrossWorkgroup, ty);
        let pointer = self
            .w
            .compute(Code::InBoundsPtrAccessChain, ty, ids(&[pointer, zero]));
        let stride = self.count(call.operands[0], component.bytes());
        let stride = self.w.op(Code::UConvert, Type::I64, &[stride]);
        let mut operands = ids(&[pointer, self.w.int(lines.into()), self.w.int(len.into())]);
        operands.extend([
            0u32.into(),
            IdRef(self.w.layout(Layout::RowMajor)),
            IdRef(stride),
        ]);
        self.encode(&rows::PREFETCH, None, operands)
    }

    /// Moves a workgroup's tile that is known to be inside its buffer.
    pub(in crate::spirv) fn whole_tensor(
        &mut self,
        tile: &Tile,
        matrix: MatrixType,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let size = matrix.component.bytes();
        let (lines, len) = matrix.lines(tile.layout);
        // The driver is six times as fast when it can see that the stride is aligned.
        let operands = [self.count(tile.stride, size), self.w.int(!(16 / size - 1))];
        let stride = self.w.op(Code::BitwiseAnd, Type::I32, &operands);
        let size = [lines, len].map(|n| self.w.int(n));
        let corner = [self.w.int(0); 2];
        let clamp = TensorClampMode::Undefined;
        self.tensor(
            Tensor {
                access: tile.access,
                layout: tile.layout,
                stride,
                size,
                corner,
                clamp,
            },
            matrix,
            Source::Elements,
            stored,
        )
    }

    fn tensor(
        &mut self,
        tensor: Tensor,
        matrix: MatrixType,
        source: Source,
        stored: Option<Value>,
    ) -> Result<Option<Id>> {
        let w = &mut self.w;
        let (lines, len) = matrix.lines(tensor.layout);
        let [zero, one, two, clamp, lines, len] =
            [0, 1, 2, tensor.clamp as u32, lines, len].map(|n| w.int(n));
        let ty = w.intern(Code::TypeTensorLayoutNV, None, ids(&[two, clamp]));
        let mut layout = w.compute(Code::CreateTensorLayoutNV, ty, Vec::new());
        let blocks = if let Source::Blocks { len, .. } = source {
            Some(vec![one, w.int(len)])
        } else {
            None
        };
        for (code, operands) in blocks
            .map(|size| (Code::TensorLayoutSetBlockSizeNV, size))
            .into_iter()
            .chain([
                (Code::TensorLayoutSetDimensionNV, tensor.size.to_vec()),
                (Code::TensorLayoutSetStrideNV, vec![tensor.stride, one]),
                (
                    Code::TensorLayoutSliceNV,
                    vec![tensor.corner[0], lines, tensor.corner[1], len],
                ),
            ])
        {
            layout = w.compute(code, ty, ids(&[vec![layout], operands].concat()));
        }

        let mut mask = TensorAddressingOperands::NONE;
        let mut extra = Vec::new();
        if tensor.layout == Layout::ColumnMajor {
            let has_dimensions = w.constant(Type::Bool, 0);
            let ty = w.intern(
                Code::TypeTensorViewNV,
                None,
                ids(&[two, has_dimensions, one, zero]),
            );
            mask |= TensorAddressingOperands::TENSOR_VIEW;
            extra.push(w.compute(Code::CreateTensorViewNV, ty, Vec::new()));
        }
        let mut row = if stored.is_some() {
            &rows::STORE_CLIPPED
        } else {
            &rows::LOAD_CLIPPED
        };
        if let Source::Blocks { decoder, .. } = source {
            (row, mask) = (
                &rows::LOAD_BLOCKS,
                mask | TensorAddressingOperands::DECODE_FUNC,
            );
            extra.push(self.decoder(decoder, matrix.component)?);
        }
        let pointer = self.pointer(&tensor.access, Type::I32x4)?;
        let object = match stored {
            Some(value) => self.value(value),
            None => self.unspecified(Type::Matrix(matrix))?,
        };
        let operands: [Vec<Operand>; 4] = [
            ids(&[pointer.id, object, layout]),
            pointer.operands,
            vec![mask.into()],
            ids(&extra),
        ];
        self.encode(
            row,
            stored.is_none().then_some(Type::Matrix(matrix)),
            operands.concat(),
        )
    }

    /// Writes the function that takes a pointer to a block, the block's coordinates, and the
    /// element's in the block.
    fn decoder(&mut self, index: u32, component: Component) -> Result<Id> {
        let mut body = self.kernel.tasks[index as usize].body.clone();
        exits::lower(&mut body);
        let Some(&Param::Buffer { element_bytes, .. }) = body.params.first() else {
            return Err(CompileError::internal("a decoder has no block"));
        };
        // All that the driver reads from the pointee is its size.
        let w = &mut self.w;
        let unit = 1 << (element_bytes | 4).trailing_zeros();
        w.require_storage(unit);
        let ty = w.ty(Type::raw(unit));
        let len = w.int(element_bytes / unit);
        let array = w.declare(Code::TypeArray, None, ids(&[ty, len]));
        w.decorate(array, Decoration::ArrayStride, Some(unit.into()));
        let block = w.declare(Code::TypeStruct, None, ids(&[array]));
        w.decorate(block, Decoration::Block, None);
        w.decorate_member(block, 0, Decoration::Offset, Some(0u32.into()));
        let pointer = w.pointer_type(StorageClass::PhysicalStorageBuffer, block);
        let pair = w.array_type(Type::I32, 2);

        let result = w.component_type(component);
        let caller = w.suspend();
        let entry = w.id();
        let [block, _, inside] = [pointer, pair, pair].map(|ty| w.parameter(ty));
        w.decorate(block, Decoration::Aliased, None);
        w.begin(entry);
        let params = [
            w.op(Code::ConvertPtrToU, Type::I64, &[block]),
            0,
            w.extract(Type::I32, inside, 1),
        ];
        let mut emitter = Emitter::new(&body, self.target, take(&mut self.w), Some(&params))?;
        emitter.decoded = result;
        emitter.block(&body.body)?;
        if emitter.w.current().is_some() {
            emitter.w.terminate(Code::Unreachable, &[]);
        }
        self.w = emitter.w;
        Ok(self.w.resume(caller, result))
    }
}
