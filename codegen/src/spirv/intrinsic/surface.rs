//! Emits Intel's two-dimensional block accesses.

use rspirv::spirv::{Op as Code, StorageClass};
use spirl_targets::Capability::CacheControlsINTEL;
use spirl_trace::intrinsic::arguments::Caching;

use crate::catalog::intel as rows;
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Arrangement, BlockShape, Surface};
use crate::ir::{Call, Type};
use crate::passes::xmx::BLOCK_LANES;
use crate::spirv::Emitter;
use crate::spirv::columns::Registers;
use crate::spirv::matrix::as_matrix;
use crate::spirv::writer::{Id, ids};

/// A prefetch has no elements of its own. It takes one or two blocks of this shape, side by side.
const PREFETCHED: BlockShape = BlockShape {
    arrangement: Arrangement::Plain,
    element_bytes: 2,
    width: 16,
    height: 1,
};

impl Emitter<'_> {
    pub(super) fn surface(
        &mut self,
        op: Surface,
        call: &Call,
        result: Option<Type>,
    ) -> Result<Option<Id>> {
        if let Surface::Prefetch { lines, bytes } = op {
            return self.prefetch_block(call, lines, bytes);
        }
        let last = call.operands[call.operands.len() - 1];
        let ty = result.unwrap_or(self.kernel.ty(last));
        let matrix = as_matrix(ty)?;
        let shape = op.block(matrix).expect("the verifier has found the block");
        let mut operands = self.shape_operands(shape, 1);
        let place = self.place_operands(call, shape)?;

        // The instructions reach the lane's share through a pointer to its first register.
        let register = Type::raw(Registers::of(matrix, BLOCK_LANES).ty.bytes());
        let w = &mut self.w;
        let share_type = w.ty(ty);
        let share = w.local(share_type, None);
        let register = w.ty(register);
        let pointer_type = w.pointer_type(StorageClass::Function, register);
        let first_register = w.compute(Code::Bitcast, pointer_type, ids(&[share]));
        if result.is_none() {
            let stored = self.value(last);
            self.w.run(Code::Store, ids(&[share, stored]));
            operands.push(first_register);
            operands.extend(place);
            return self.encode(&rows::STORE, None, ids(&operands));
        }
        operands.extend(place);
        operands.push(first_register);
        let row = match shape.arrangement {
            Arrangement::Plain => &rows::LOAD,
            Arrangement::Transformed => &rows::LOAD_PACKED,
            Arrangement::Transposed => &rows::LOAD_TRANSPOSED,
        };
        self.encode(row, None, ids(&operands))?;
        Ok(Some(self.w.op(Code::Load, ty, &[share])))
    }

    fn prefetch_block(&mut self, call: &Call, lines: u32, bytes: u32) -> Result<Option<Id>> {
        let shape = BlockShape {
            height: lines,
            ..PREFETCHED
        };
        let mut operands = self.shape_operands(shape, bytes / shape.width / shape.element_bytes);
        let place = self.place_operands(call, shape)?;
        if self.target.capabilities.contains(&CacheControlsINTEL) {
            self.control_loads(place[0], Caching::Everywhere);
        }
        operands.extend(place);
        self.encode(&rows::PREFETCH, None, ids(&operands))
    }

    fn shape_operands(&mut self, shape: BlockShape, count: u32) -> Vec<Id> {
        let numbers = [shape.element_bytes, shape.width, shape.height, count];
        numbers.map(|number| self.w.int(number)).into()
    }

    /// The surface's address, width, height and pitch, and the block's coordinate.
    fn place_operands(&mut self, call: &Call, shape: BlockShape) -> Result<[Id; 5]> {
        let (Some(start), &[width, lines, stride, position, line, ..]) =
            (&call.access, &call.operands[..])
        else {
            return Err(CompileError::internal("a block has no surface"));
        };
        let address = self.pointer(start, Type::raw(shape.element_bytes))?.id;
        let corner = [
            self.in_elements(position, shape.element_bytes),
            self.value(line),
        ];
        let coordinate = self.w.op(Code::CompositeConstruct, Type::I32x2, &corner);
        let [width, lines, stride] = [width, lines, stride].map(|it| self.value(it));
        Ok([address, width, lines, stride, coordinate])
    }
}
