//! Image parameters, and what the device code in `intrinsics/src/image` is built from.
//!
//! An image parameter is a buffer that starts with a header for each mip level. A reference to an
//! image is a place in that buffer, so it can be chosen at run time like any other. This file knows
//! those places. `native` has the driver's instructions.

mod native;

use std::rc::Rc;

use spirl_targets::image::{ImageType, UNIT_BYTES};
use spirl_trace::{DeviceType, Type, intrinsic::Image};

use super::Call;
use crate::{
    FaultKind,
    build::Val,
    catalog::image::Backing,
    ir::{self, Op, Param, Root, intrinsic::ImageParam},
    lower::{
        Flow, Lowerer,
        place::{Place, Referent},
        value::{Value, ir_type},
    },
};

/// One mip level of an image.
#[derive(Clone, Copy)]
struct Level<'b> {
    /// The parameter that it belongs to.
    image: ImageParam,
    /// The offset of its header in that parameter's buffer.
    offset: Val<'b>,
}

impl<'b> Lowerer<'b> {
    /// Declares a parameter, if it is a reference to an image or to a slice of them.
    ///
    /// In the IR it is the buffer and its length, and for a slice the number of images too.
    pub fn image_param(&mut self, param: &Type) -> Option<Value<'b>> {
        let b = self.b;
        let &Type::Ref(referent, writable) = param else {
            return None;
        };
        let referent = referent();
        let is_set = matches!(referent, Type::Slice(_));
        let ty = match referent {
            Type::Image(ty) => ty,
            Type::Slice(element) if let Type::Image(ty) = *element => ty,
            _ => return None,
        };
        let declare = |param| {
            let index = b.kernel().params.len() as u32;
            b.kernel_mut().params.push(param);
            index
        };
        let buffer = declare(Param::Buffer {
            writable,
            element_bytes: UNIT_BYTES as u32,
        });
        declare(Param::Scalar(ir::Type::I64));
        b.kernel_mut().images.push(ImageParam {
            buffer,
            ty,
            is_set,
            writable,
            backing: Backing::of(self.target, ty, is_set),
        });
        let first = Referent::Memory(Root::Buffer(buffer), b.u64(0), Type::Image(ty));
        let mut place = Place::of(first);
        if is_set {
            let count = declare(Param::Scalar(ir::Type::I64));
            place.len = Some(b.op(ir::Type::I64, Op::Param(count)));
        }
        Some(Value::Ref(Rc::new(place)))
    }

    pub(super) fn image_intrinsic(&mut self, which: Image, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        match which {
            Image::Behind | Image::BehindMut => self.behind_header(call),
            Image::Reshape => self.reshape_scalars(call),
            Image::Shape => self.image_fact(call, |ty| ty.shape),
            Image::Axes => self.image_fact(call, |ty| ty.shape.axes()),
            Image::ChannelType => self.image_fact(call, |ty| ty.channel),
            Image::ChannelOrder => self.image_fact(call, |ty| ty.order),
            Image::CheckIndex => self.image_check(call, "texel out of bounds"),
            Image::CheckLevel => self.image_check(call, "mip level out of bounds"),
            Image::IsNative => {
                let [header, op] = self.arguments(call)?;
                let op = self.selector(op)?;
                self.with_level(header, &|this, level| {
                    this.is_native_on(level, op).map(Value::bool)
                })
            }
            Image::Native => {
                let [header, op, handle, rest] = self.arguments(call)?;
                let op = self.selector(op)?;
                let mut operands = vec![self.val_argument(handle)?];
                flatten(rest, &mut operands);
                self.with_level(header, &|this, level| {
                    this.image_instruction(level, op, &operands)
                })
            }
        }
    }

    /// A reference of another type, some bytes further on in the same buffer.
    fn behind_header(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [from, bytes] = self.arguments(call)?;
        let bytes = self.val_argument(bytes)?;
        let mut place = self.peel(Place::frozen(from.clone()))?;
        for referent in &mut place.referents {
            // The user's reference may be to a type that only dereferences to an image.
            let Referent::Memory(root, offset, _) = *referent else {
                return self.mismatch("an image");
            };
            *referent = Referent::Memory(root, offset + bytes, call.output.peeled());
        }
        self.reference(place)
    }

    /// Fills each scalar of the result with the next scalar of the argument that is as wide.
    fn reshape_scalars(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let b = self.b;
        let [from] = self.arguments(call)?;
        let mut unused = Vec::new();
        flatten(from, &mut unused);
        self.decode(call.output, &mut |scalar| {
            let zero = b.constant(ir_type(scalar), 0);
            match unused
                .iter()
                .position(|val| val.ty().bytes() == scalar.bytes())
            {
                Some(position) => unused.remove(position).bits(ir_type(scalar)),
                None => zero,
            }
        })
    }

    /// A constant that follows from the type, which is the same wherever the image is.
    fn image_fact<T: DeviceType>(
        &mut self,
        call: Call<'_, 'b>,
        fact: fn(ImageType) -> T,
    ) -> Flow<Value<'b>> {
        let [header] = self.arguments(call)?;
        let place = self.peel(Place::frozen(header.clone()))?;
        let level = self.level_at(&place.referents[0])?;
        let mut words = Vec::new();
        fact(level.image.ty).encode(&mut words);
        self.decode_constant(&T::describe(), &mut words.iter())
    }

    fn image_check(&mut self, call: Call<'_, 'b>, message: &str) -> Flow<Value<'b>> {
        let [is_inside] = self.arguments(call)?;
        let is_inside = self.val_argument(is_inside)?;
        self.check(is_inside, FaultKind::OutOfBounds, message)?;
        Ok(Value::unit())
    }

    /// Runs `each` on the level that a reference to a header names at run time.
    fn with_level(
        &mut self,
        header: &Value<'b>,
        each: &dyn Fn(&mut Self, Level<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(header.clone()))?;
        self.with_referent(&place, &|this, referent| {
            let level = this.level_at(referent)?;
            each(this, level)
        })
    }

    fn level_at(&self, header: &Referent<'b>) -> Flow<Level<'b>> {
        if let Referent::Memory(Root::Buffer(buffer), offset, _) = *header
            && let Some(&image) = self.b.kernel().images.iter().find(|it| it.buffer == buffer)
        {
            return Ok(Level { image, offset });
        }
        // As in `behind_header`, where the user's own type was in a buffer.
        self.mismatch("an image")
    }
}

/// Appends the scalars of a value. An enum gives the index of its variant.
fn flatten<'b>(value: &Value<'b>, scalars: &mut Vec<Val<'b>>) {
    match value {
        Value::Scalar(num) => scalars.push(num.val),
        Value::Enum(_, tag, _) => scalars.push(*tag),
        Value::Record(_, parts) | Value::Array(parts) => {
            for part in parts.iter() {
                flatten(part, scalars);
            }
        }
        Value::Raw(_) | Value::Ref(_) => {}
    }
}
