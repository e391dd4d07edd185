//! The instructions on an image that the driver holds.

use std::mem::offset_of;

use spirl_targets::image::{ADDRESSES, Address, Header, Shape, UNIT_BYTES};
use spirl_trace::{Scalar, intrinsic::arguments::ImageOp};

use super::Level;
use crate::{
    build::Val,
    catalog::image::{self as rows, Backing},
    ir::{
        self, Intrinsic, Op, Root,
        intrinsic::{Image, Lod},
    },
    lower::{Flow, Lowerer, intrinsic::support::ids, memory::access, value::Value},
};

/// Every instruction gives this many 32-bit words, as a texel has.
const CHANNELS: u32 = 4;

const HANDLE_BYTES: u64 = size_of::<u64>() as u64;

impl<'b> Lowerer<'b> {
    /// Whether the driver holds a level and has the instruction. It may depend on the offset.
    pub(super) fn is_native_on(&mut self, level: Level<'b>, op: ImageOp) -> Flow<Val<'b>> {
        let b = self.b;
        let image = level.image;
        let is_first = level.offset.eq(0);
        let is_held = match image.backing {
            Backing::Buffer => b.bool(false),
            Backing::Argument => is_first,
            Backing::Descriptors | Backing::Handles => b.bool(true),
        };
        let row = match op {
            // A constant stands in for these two, so nothing is emulated.
            ImageOp::ChannelType => {
                return Ok(is_held & b.bool(self.has_instruction(&rows::CHANNEL_TYPE)));
            }
            ImageOp::ChannelOrder => {
                return Ok(is_held & b.bool(self.has_instruction(&rows::CHANNEL_ORDER)));
            }
            ImageOp::Size => &rows::SIZE,
            ImageOp::Read if image.writable => &rows::READ,
            ImageOp::Read => &rows::FETCH,
            ImageOp::Write => &rows::WRITE,
            ImageOp::Sample | ImageOp::SampleLevel | ImageOp::SampleGrad if image.writable => {
                &rows::SAMPLE_WRITABLE
            }
            ImageOp::Sample => &rows::SAMPLE,
            ImageOp::SampleLevel => &rows::SAMPLE_LEVEL,
            ImageOp::SampleGrad => &rows::SAMPLE_GRAD,
        };
        let has_instruction = self.is_native(row)?;

        // These rows have decided the backing already. Asking them notes what is emulated.
        if image.ty.shape == Shape::Cube {
            self.is_native(&rows::CUBE)?;
        }
        if image.is_set {
            self.is_native(&rows::BINDLESS)?;
        }
        if image.backing == Backing::Argument && !is_first.is_true() {
            self.is_native(&rows::LEVEL)?;
        }
        Ok(is_held & b.bool(has_instruction))
    }

    /// Emits an operation for which [`Lowerer::is_native_on`] holds. The first operand is the
    /// handle.
    pub(super) fn image_instruction(
        &mut self,
        level: Level<'b>,
        op: ImageOp,
        operands: &[Val<'b>],
    ) -> Flow<Value<'b>> {
        // Of the images that a reference may be, some may have no such instruction. They never get
        // here at run time.
        if !has_instruction_for(level, op) {
            return Ok(self.zero_texel());
        }
        let op = match op {
            ImageOp::Size => Image::Size,
            ImageOp::ChannelType => Image::ChannelType,
            ImageOp::ChannelOrder => Image::ChannelOrder,
            ImageOp::Read => Image::Read,
            ImageOp::Write => Image::Write,
            ImageOp::Sample => return self.sample(level, Lod::First, operands),
            ImageOp::SampleLevel => return self.sample(level, Lod::Level, operands),
            ImageOp::SampleGrad => return self.sample(level, Lod::Gradients, operands),
        };
        Ok(self.emit_image_op(level, op, operands))
    }

    fn sample(&mut self, level: Level<'b>, lod: Lod, operands: &[Val<'b>]) -> Flow<Value<'b>> {
        let [handle, is_linear, address, point_and_lod @ ..] = operands else {
            return self.broken("the operands of a sample");
        };
        let Some(is_linear) = is_linear.constant().map(|bit| bit == 1) else {
            return self.broken("a filter that is a constant");
        };
        self.by_address_mode(*address, 0, &|this, address| {
            let handle = match level.image.backing {
                Backing::Handles => this.sampled_handle(level, address, is_linear),
                Backing::Buffer | Backing::Argument | Backing::Descriptors => *handle,
            };
            let op = Image::Sample {
                is_linear,
                address,
                lod,
            };
            this.emit_image_op(level, op, &[&[handle], point_and_lod].concat())
        })
    }

    /// A sampler is a constant of the module, so a mode that is chosen at run time is a chain of
    /// branches. This is the chain from the mode at `index` on.
    fn by_address_mode(
        &mut self,
        tag: Val<'b>,
        index: usize,
        each: &dyn Fn(&Self, Address) -> Value<'b>,
    ) -> Flow<Value<'b>> {
        let is_last = index + 1 == ADDRESSES.len();
        self.branch(
            tag.eq(index as u64) | self.b.bool(is_last),
            |this| Ok(each(this, ADDRESSES[index])),
            |this| this.by_address_mode(tag, index + 1, each),
        )
    }

    /// Loads the handle that joins a level to a sampler. See [`Backing::Handles`].
    fn sampled_handle(&self, level: Level<'b>, address: Address, is_linear: bool) -> Val<'b> {
        let root = Root::Buffer(level.image.buffer);
        let load = |offset| self.b.op(ir::Type::I64, Op::Load(access(root, offset)));
        let units = load(level.offset + offset_of!(Header, texels) as u64);
        let handles = level.offset + units * UNIT_BYTES as u64;
        let sampler = rows::sampler_index(address, is_linear, false);
        load(handles + HANDLE_BYTES * u64::from(sampler))
    }

    fn emit_image_op(&self, level: Level<'b>, op: Image, operands: &[Val<'b>]) -> Value<'b> {
        let header = access(Root::Buffer(level.image.buffer), level.offset);
        let call = Intrinsic::Image(op).call(Some(header), ids(operands));
        if op == Image::Write {
            self.b.effect(call);
            return self.zero_texel();
        }
        let texel = self.b.op(ir::Type::I32x4, call);
        let channel = |index| Value::scalar(Scalar::U32, texel.bytes(4 * index, 4));
        Value::Array((0..CHANNELS).map(channel).collect())
    }

    fn zero_texel(&self) -> Value<'b> {
        let zero = Value::scalar(Scalar::U32, self.b.u32(0));
        Value::Array(vec![zero; CHANNELS as usize].into())
    }
}

fn has_instruction_for(Level { image, .. }: Level<'_>, op: ImageOp) -> bool {
    let is_allowed = match op {
        ImageOp::Size | ImageOp::ChannelType | ImageOp::ChannelOrder | ImageOp::Read => true,
        ImageOp::Write => image.writable,
        ImageOp::Sample | ImageOp::SampleLevel | ImageOp::SampleGrad => !image.writable,
    };
    is_allowed && image.backing != Backing::Buffer
}
