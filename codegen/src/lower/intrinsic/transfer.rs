//! Accesses to memory that invocations make together: a subgroup's block loads and stores, and a
//! workgroup's asynchronous copies. Prefetching is here too.
//!
//! The instructions take only some memory. For any other the portable body runs, even in a kernel
//! that is marked `native`.

use spirl_targets::TargetInternals;
use spirl_trace::{Scalar, Type, intrinsic};

use super::{Call, Lowered, arguments::Slice};
use crate::{
    FaultKind,
    catalog::{subgroup, workgroup},
    ir::{self, Access, Intrinsic, Param, Root, intrinsic::Transfer},
    lower::{
        Flow, Lowerer, memory,
        place::Referent,
        value::{Value, ir_type},
    },
};

/// The rows of a block, each of which has one element for each lane.
struct Block {
    element: Scalar,
    /// The start of each row.
    rows: Vec<Access>,
}

impl Block {
    /// The instructions move integers, whatever the elements are.
    fn integer(&self) -> ir::Type {
        match self.element.bytes() {
            8 => ir::Type::I64,
            bytes => ir::Type::raw(bytes),
        }
    }
}

/// The arguments of a copy. The instruction needs the dense side in workgroup memory, and the
/// strided side in a buffer.
struct StridedCopy<'a, 'b> {
    dense: &'a Value<'b>,
    strided: &'a Value<'b>,
    stride: &'a Value<'b>,
    /// Whether the strided side is the destination.
    to_buffer: bool,
}

impl<'b> Lowerer<'b> {
    pub(super) fn transfer_intrinsic(
        &mut self,
        which: intrinsic::Transfer,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        match which {
            intrinsic::Transfer::BlockLoad => self.block_load(call),
            intrinsic::Transfer::BlockStore => self.block_store(call),
            intrinsic::Transfer::Gather => {
                let [dense, strided, stride] = self.arguments(call)?;
                self.start_copy(StridedCopy {
                    dense,
                    strided,
                    stride,
                    to_buffer: false,
                })
            }
            intrinsic::Transfer::Scatter => {
                let [strided, dense, stride] = self.arguments(call)?;
                self.start_copy(StridedCopy {
                    dense,
                    strided,
                    stride,
                    to_buffer: true,
                })
            }
            intrinsic::Transfer::Wait => self.wait_for_copy(call).map(Lowered::Value),
            intrinsic::Transfer::Prefetch => self.prefetch(call),
        }
    }

    fn block_load(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [slice] = self.arguments(call)?;
        let Type::Array(_, count) = *call.output else {
            return self.misfit(call);
        };
        self.pin_subgroups()?;
        if !self.is_native(&subgroup::BLOCK_LOAD)? {
            return Ok(Lowered::Portable);
        }
        let Some(block) = self.block_in_buffer(slice, count)? else {
            return Ok(Lowered::Portable);
        };
        let elements = block.rows.iter().map(|&row| {
            let load = Intrinsic::Transfer(Transfer::BlockLoad).call(Some(row), []);
            let bits = self.b.op(block.integer(), load);
            Value::scalar(block.element, bits.bits(ir_type(block.element)))
        });
        Ok(Value::Array(elements.collect()).into())
    }

    fn block_store(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [slice, Value::Array(elements)] = self.arguments(call)? else {
            return self.misfit(call);
        };
        self.pin_subgroups()?;
        if !self.is_native(&subgroup::BLOCK_STORE)? {
            return Ok(Lowered::Portable);
        }
        let Some(block) = self.block_in_buffer(slice, elements.len())? else {
            return Ok(Lowered::Portable);
        };
        for (&row, element) in block.rows.iter().zip(elements.iter()) {
            let bits = self.val_argument(element)?.bits(block.integer());
            let store = Intrinsic::Transfer(Transfer::BlockStore).call(Some(row), [bits.id]);
            self.b.effect(store);
        }
        Ok(Value::unit().into())
    }

    /// Checks that a slice holds `count` rows. `None` unless it is known which buffer it is in.
    fn block_in_buffer(&mut self, slice: &Value<'b>, count: usize) -> Flow<Option<Block>> {
        let Slice { place, len } = self.slice_argument(slice)?;
        let lanes = u64::from(self.shape.lanes);
        let &[Referent::Memory(root @ Root::Buffer(_), offset, Type::Scalar(element))] =
            &place.referents[..]
        else {
            return Ok(None);
        };
        let fits = !len.ult(lanes * count as u64);
        self.check(fits, FaultKind::OutOfBounds, "range out of bounds")?;
        let row_bytes = lanes * u64::from(element.bytes());
        let rows = (0..count as u64)
            .map(|row| memory::access(root, offset + row * row_bytes))
            .collect();
        Ok(Some(Block { element, rows }))
    }

    /// Gives `Some` of the copy's event. The portable body copies at once, and gives `None`.
    fn start_copy(&mut self, copy: StridedCopy<'_, 'b>) -> Flow<Lowered<'b>> {
        if !self.is_native(&workgroup::COPY)? {
            return Ok(Lowered::Portable);
        }
        let dense = self.slice_argument(copy.dense)?;
        let strided = self.slice_argument(copy.strided)?;
        let &[Referent::Memory(shared @ Root::Shared(_), shared_offset, Type::Scalar(scalar))] =
            &dense.place.referents[..]
        else {
            return Ok(Lowered::Portable);
        };
        let &[Referent::Memory(buffer @ Root::Buffer(param), buffer_offset, _)] =
            &strided.place.referents[..]
        else {
            return Ok(Lowered::Portable);
        };
        // A cast from narrower elements may leave the slice unaligned.
        if let Param::Buffer { element_bytes, .. } = self.b.kernel().params[param as usize]
            && !element_bytes.is_multiple_of(scalar.bytes())
        {
            return Ok(Lowered::Portable);
        }

        // An operation has one access, so the side in workgroup memory is an operation of its own.
        let element = ir_type(scalar);
        let stride = self.val_argument(copy.stride)?;
        let in_shared = memory::access(shared, shared_offset);
        let stage = Intrinsic::Transfer(Transfer::Stage(element)).call(Some(in_shared), []);
        let staged = self.b.op(ir::Type::I32, stage);
        let start = Intrinsic::Transfer(Transfer::Copy {
            element,
            to_buffer: copy.to_buffer,
        });
        let in_buffer = memory::access(buffer, buffer_offset);
        let start = start.call(Some(in_buffer), [staged.id, dense.len.id, stride.id]);
        let event = Value::scalar(Scalar::U32, self.b.op(ir::Type::I32, start));
        Ok(self.some(event).into())
    }

    fn wait_for_copy(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [event] = self.arguments(call)?;
        if let Some(event) = self.option_argument(event)? {
            let event = self.val_argument(event)?;
            let wait = Intrinsic::Transfer(Transfer::Await).call(None, [event.id]);
            self.b.effect(wait);
        }
        Ok(Value::unit())
    }

    /// The portable body does nothing.
    fn prefetch(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [slice] = self.arguments(call)?;
        if !self.is_native(&workgroup::PREFETCH)? && !self.target.quirks().prefetches_by_loading {
            return Ok(Lowered::Portable);
        }
        let Slice { place, len } = self.slice_argument(slice)?;
        self.with_referent(&place, &|this, referent| {
            if let Referent::Memory(root @ Root::Buffer(_), offset, element) = referent {
                let access = memory::access(*root, *offset);
                let bytes = len * element.bytes() as u64;
                let hint = Intrinsic::Transfer(Transfer::Prefetch).call(Some(access), [bytes.id]);
                this.b.effect(hint);
            }
            Ok(Value::unit())
        })?;
        Ok(Value::unit().into())
    }
}
