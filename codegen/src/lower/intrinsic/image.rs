//! Image parameters, and what the bodies in `spirl_intrinsics::image` stand on.
//!
//! A reference to an image is a place in its parameter's buffer, so it can be chosen at run time
//! like any other.

use std::{mem::offset_of, rc::Rc};

use spirl_trace::{
    DeviceType, Instance, Scalar, Type,
    image::{Address, Header, ImageType, Shape, UNIT_BYTES},
};

use crate::{
    FaultKind,
    build::Val,
    catalog::{
        Support,
        image::{self as rows, Backing},
    },
    ir::{
        self, Intrinsic, Op, Param, Root,
        intrinsic::{Image, ImageParam, Lod},
    },
    lower::{
        Flow, Lowerer,
        memory::access,
        place::{Place, Referent},
        value::{Value, ir_type},
    },
};

/// Appends the scalars of a value. An enum gives the index of its variant.
fn flatten<'b>(value: &Value<'b>, scalars: &mut Vec<Val<'b>>) {
    match value {
        Value::Scalar(num) => scalars.push(num.val),
        Value::Enum(_, tag, _) => scalars.push(*tag),
        Value::Record(_, parts) | Value::Array(parts) => {
            parts.iter().for_each(|part| flatten(part, scalars))
        }
        Value::Raw(_) | Value::Ref(_) => {}
    }
}

impl<'b> Lowerer<'b> {
    /// Declares a parameter, if it is a reference to an image or to a slice of them.
    pub fn image_param(&mut self, param: &Type) -> Option<Value<'b>> {
        let (b, &Type::Ref(referent, writable)) = (self.b, param) else {
            return None;
        };
        let (ty, is_set) = match referent() {
            Type::Image(ty) => (ty, false),
            Type::Slice(element) if let Type::Image(ty) = *element => (ty, true),
            _ => return None,
        };
        let buffer = b.kernel().params.len() as u32;
        let length = Param::Scalar(ir::Type::I64);
        b.kernel_mut().params.extend([
            Param::Buffer {
                writable,
                element_bytes: UNIT_BYTES as u32,
            },
            length,
        ]);
        b.kernel_mut().params.extend(is_set.then_some(length));
        let backing = Backing::of(self.target, ty, is_set);
        b.kernel_mut().images.push(ImageParam {
            buffer,
            ty,
            is_set,
            writable,
            backing,
        });
        let first = Place::of(Referent::Memory(
            Root::Buffer(buffer),
            b.u64(0),
            Type::Image(ty),
        ));
        Some(Value::Ref(Rc::new(Place {
            len: is_set.then(|| b.op(ir::Type::I64, Op::Param(buffer + 2))),
            ..first
        })))
    }

    pub fn image(
        &mut self,
        name: &str,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Option<Value<'b>>> {
        let b = self.b;
        let output = &instance.output;
        match (name, arguments) {
            ("image_behind", [from, bytes]) => {
                let mut place = self.peel(Place::frozen(from.clone()))?;
                let bytes = self.val(bytes)?;
                for target in &mut place.referents {
                    let Referent::Memory(root, offset, _) = *target else {
                        return self.mismatch("an image");
                    };
                    *target = Referent::Memory(root, offset + bytes, output.peeled());
                }
                self.reference(place)
            }
            ("image_reshape", [from]) => {
                let mut scalars = Vec::new();
                flatten(from, &mut scalars);
                self.decode(output, &mut |scalar| {
                    let next = scalars
                        .iter()
                        .position(|val| val.ty().bytes() == scalar.bytes());
                    next.map_or(b.constant(ir_type(scalar), 0), |at| {
                        scalars.remove(at).bits(ir_type(scalar))
                    })
                })
            }
            ("image_shape", [image]) => self.image_fact(image, |ty| ty.shape),
            ("image_axes", [image]) => self.image_fact(image, |ty| ty.shape.axes()),
            ("image_channel_type", [image]) => self.image_fact(image, |ty| ty.channel),
            ("image_channel_order", [image]) => self.image_fact(image, |ty| ty.order),
            ("image_check_index" | "image_check_level", [holds]) => {
                let what = if name == "image_check_index" {
                    "texel"
                } else {
                    "mip level"
                };
                let holds = self.val(holds)?;
                self.check(
                    holds,
                    FaultKind::OutOfBounds,
                    &format!("{what} out of bounds"),
                )
                .map(|()| Value::unit())
            }
            ("image_is_native", [image, operation]) => {
                let operation = self.operation(operation)?;
                self.with_image(image, &|this, image, offset| {
                    this.holds(image, offset, operation).map(Value::bool)
                })
            }
            ("image_native", [image, operation, handle, rest]) => {
                let operation = self.operation(operation)?;
                let mut operands = vec![self.val(handle)?];
                flatten(rest, &mut operands);
                self.with_image(image, &|this, image, offset| {
                    this.instruction(image, offset, operation, &operands)
                })
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn operation(&self, operation: &Value<'b>) -> Flow<&'static str> {
        match operation {
            Value::Enum(adt, tag, _) if let Some(index) = tag.constant() => {
                Ok(adt.variants[index as usize].name)
            }
            _ => self.mismatch("an operation"),
        }
    }

    fn param_of(&self, target: &Referent<'b>) -> Flow<(ImageParam, Val<'b>)> {
        let Referent::Memory(root, offset, _) = *target else {
            return self.mismatch("an image");
        };
        let param = self
            .b
            .kernel()
            .images
            .iter()
            .copied()
            .find(|image| Root::Buffer(image.buffer) == root);
        param.map_or_else(|| self.mismatch("an image"), |param| Ok((param, offset)))
    }

    /// Runs `each` on the parameter that a header is in at run time, and its offset there.
    fn with_image(
        &mut self,
        header: &Value<'b>,
        each: &dyn Fn(&mut Self, ImageParam, Val<'b>) -> Flow<Value<'b>>,
    ) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(header.clone()))?;
        self.with_target(&place, &|this, target| {
            this.param_of(target)
                .and_then(|(image, offset)| each(this, image, offset))
        })
    }

    /// A constant that follows from the type, which is the same wherever the image is.
    fn image_fact<T: DeviceType>(
        &mut self,
        header: &Value<'b>,
        fact: fn(ImageType) -> T,
    ) -> Flow<Value<'b>> {
        let place = self.peel(Place::frozen(header.clone()))?;
        let mut words = Vec::new();
        fact(self.param_of(&place.referents[0])?.0.ty).encode(&mut words);
        self.decode_constant(&T::describe(), &mut words.iter())
    }

    /// Whether an operation on the level at `offset` is an instruction.
    fn holds(&mut self, image: ImageParam, offset: Val<'b>, operation: &str) -> Flow<Val<'b>> {
        let b = self.b;
        let is_first = offset.eq(0);
        let is_held = match image.backing {
            Backing::Buffer => b.bool(false),
            Backing::Argument => is_first,
            Backing::Descriptors | Backing::Handles => b.bool(true),
        };
        let row =
            match operation {
                // A constant stands in for these two, so nothing is emulated.
                "ChannelType" => {
                    return Ok(is_held
                        & b.bool(rows::CHANNEL_TYPE.support(self.target) == Support::Native));
                }
                "ChannelOrder" => {
                    return Ok(is_held
                        & b.bool(rows::CHANNEL_ORDER.support(self.target) == Support::Native));
                }
                "Size" => &rows::SIZE,
                "Read" if image.writable => &rows::READ,
                "Read" => &rows::FETCH,
                "Write" => &rows::WRITE,
                _ if image.writable => &rows::SAMPLE_WRITABLE,
                "Sample" => &rows::SAMPLE,
                "SampleLevel" => &rows::SAMPLE_LEVEL,
                _ => &rows::SAMPLE_GRAD,
            };
        let is_native = self.is_native(row)?;
        for (applies, row) in [
            (image.ty.shape == Shape::Cube, &rows::CUBE),
            (image.is_set, &rows::BINDLESS),
            (
                image.backing == Backing::Argument && !is_first.is_true(),
                &rows::LEVEL,
            ),
        ] {
            if applies {
                self.is_native(row)?;
            }
        }
        Ok(is_held & b.bool(is_native))
    }

    fn instruction(
        &mut self,
        image: ImageParam,
        offset: Val<'b>,
        operation: &str,
        operands: &[Val<'b>],
    ) -> Flow<Value<'b>> {
        let b = self.b;
        let lod = match operation {
            "Sample" => Some(Lod::First),
            "SampleLevel" => Some(Lod::Level),
            "SampleGrad" => Some(Lod::Gradients),
            _ => None,
        };
        let emit = |op: Image, operands: &[Val<'b>]| {
            let header = access(Root::Buffer(image.buffer), offset);
            let call =
                Intrinsic::Image(op).call(Some(header), operands.iter().map(|operand| operand.id));
            if op == Image::Write {
                b.effect(call);
                return Value::Array(vec![Value::scalar(Scalar::U32, b.u32(0)); 4].into());
            }
            let texel = b.op(ir::Type::I32x4, call);
            Value::Array(
                (0..4)
                    .map(|word| Value::scalar(Scalar::U32, texel.bytes(4 * word, 4)))
                    .collect(),
            )
        };
        // Of the images that a reference may be, some may have no such instruction. They never get
        // here at run time.
        let is_write = operation == "Write";
        if image.backing == Backing::Buffer
            || (lod.is_some() && image.writable)
            || (is_write && !image.writable)
        {
            return Ok(Value::Array(
                vec![Value::scalar(Scalar::U32, b.u32(0)); 4].into(),
            ));
        }
        let (Some(lod), [handle, is_linear, address, rest @ ..]) = (lod, operands) else {
            let op = match operation {
                "Size" => Image::Size,
                "ChannelType" => Image::ChannelType,
                "ChannelOrder" => Image::ChannelOrder,
                "Read" => Image::Read,
                _ => Image::Write,
            };
            return Ok(emit(op, operands));
        };
        let Some(is_linear) = is_linear.constant().map(|bit| bit == 1) else {
            return self.mismatch("a filter");
        };
        let load = |offset| {
            b.op(
                ir::Type::I64,
                Op::Load(access(Root::Buffer(image.buffer), offset)),
            )
        };
        self.by_address(*address, 0, &|address| {
            let mut handle = *handle;
            if image.backing == Backing::Handles {
                let joined =
                    offset + load(offset + offset_of!(Header, texels) as u64) * UNIT_BYTES as u64;
                handle =
                    load(joined + 8 * u64::from(rows::sampler_index(address, is_linear, false)));
            }
            emit(
                Image::Sample {
                    is_linear,
                    address,
                    lod,
                },
                &[&[handle], rest].concat(),
            )
        })
    }

    /// A sampler is a constant of the module, so one that is chosen at run time is a branch.
    fn by_address(
        &mut self,
        tag: Val<'b>,
        index: usize,
        each: &dyn Fn(Address) -> Value<'b>,
    ) -> Flow<Value<'b>> {
        let is_it = tag.eq(index as u64) | self.b.bool(index + 1 == Address::ALL.len());
        self.branch(
            is_it,
            |_| Ok(each(Address::ALL[index])),
            |this| this.by_address(tag, index + 1, each),
        )
    }
}
