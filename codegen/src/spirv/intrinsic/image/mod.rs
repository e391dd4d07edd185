//! Emits the instructions on images.
//!
//! In the IR, the first operand of each is the handle of a mip level. A point always has three
//! coordinates and a texel four words, whatever the image's shape and format.

mod lookup;
mod types;

use rspirv::dr::Operand::{self, IdRef};
use rspirv::spirv::{self, Capability, ImageOperands, MemorySemantics, Op as Code};
use spirl_targets::image::{Address, ChannelType, ImageType, Shape};

pub(in crate::spirv) use self::lookup::Images;
use crate::catalog::image::{self as rows, Binding};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Image, ImageParam, Lod};
use crate::ir::{Call, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::writer::{Id, Sign, Writer, ids};

/// The coordinates of a point or of a gradient in the IR.
const COORDINATES: usize = 3;
/// The words of a texel, or of the answer to a query.
const CHANNELS: u32 = 4;

/// The level that one instruction works on.
struct Level {
    param: ImageParam,
    handle: Id,
    /// Whether every invocation that gets here has the same.
    is_uniform: bool,
}

#[derive(Clone, Copy)]
struct Sampler {
    is_linear: bool,
    address: Address,
}

#[derive(Clone, Copy)]
enum Query {
    Size,
    ChannelType,
    ChannelOrder,
}

/// What the read and the write of a texel both start with.
struct TexelAccess {
    /// The image and the coordinates.
    operands: Vec<Operand>,
    texel_type: Id,
    /// The constant zero. Each level is bound as an image of its own, and is that image's first.
    first_level: Id,
}

impl Emitter<'_> {
    pub(super) fn image(&mut self, op: Image, call: &Call) -> Result<Option<Id>> {
        let values = self.values(&call.operands);
        let level = &self.level(call, values[0])?;
        let values = &values[1..];
        let result = match op {
            Image::Size => self.query(level, Query::Size)?,
            Image::ChannelType => self.query(level, Query::ChannelType)?,
            Image::ChannelOrder => self.query(level, Query::ChannelOrder)?,
            Image::Read => self.read_texel(level, values)?,
            Image::Write => {
                let (point, texel) = values.split_at(COORDINATES);
                return self.write_texel(level, point, texel);
            }
            Image::Sample {
                is_linear,
                address,
                lod,
            } => self.sample(level, Sampler { is_linear, address }, lod, values)?,
        };
        Ok(Some(result))
    }

    /// A call's access is to the header of its level, in the image's buffer.
    fn level(&self, call: &Call, handle: Id) -> Result<Level> {
        for &param in &self.kernel.images {
            if let Some(header) = call.access
                && header.root == Root::Buffer(param.buffer)
            {
                return Ok(Level {
                    param,
                    handle,
                    is_uniform: self.kernel.constant(header.offset).is_some(),
                });
            }
        }
        Err(CompileError::internal("an image is not a parameter"))
    }

    /// Emits a query, and pads the integers of its answer to an `I32x4` with ones.
    fn query(&mut self, level: &Level, query: Query) -> Result<Id> {
        let image = self.find_image(level, Binding::Sampled)?.id;
        let first_level = self.w.int(0);
        let one = self.w.int(1);
        let mut operands = vec![image];
        let mut len = 1;
        let row = match query {
            Query::Size => {
                operands.push(first_level);
                len = level.param.ty.shape.coordinates() as u32;
                &rows::SIZE
            }
            Query::ChannelType => &rows::CHANNEL_TYPE,
            Query::ChannelOrder => &rows::CHANNEL_ORDER,
        };
        if self.is_vulkan() {
            self.w.require(Capability::ImageQuery);
        }
        let ty = if len == 1 {
            self.w.ty(Type::I32)
        } else {
            self.w.vector_type(Type::I32, len)
        };
        let answer = self.encode_value(row, ty, ids(&operands))?;
        let mut words = vec![one; CHANNELS as usize];
        for index in 0..len {
            words[index as usize] = if len == 1 {
                answer
            } else {
                self.w.extract(Type::I32, answer, index)
            };
        }
        Ok(gather(&mut self.w, Type::I32, &words))
    }

    fn read_texel(&mut self, level: &Level, point: &[Id]) -> Result<Id> {
        let mut access = self.texel_access(level, point)?;
        let options = self.texel_options(level, access.first_level);
        access.operands.extend(options);
        let writable = level.param.writable;
        if writable && !self.is_vulkan() {
            // Without this, OpenCL does not promise an invocation its own writes.
            let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::IMAGE_MEMORY;
            let scope = self.w.int(spirv::Scope::Invocation as u32);
            let semantics = self.w.int(semantics.bits());
            self.w.run(Code::MemoryBarrier, ids(&[scope, semantics]));
        }
        let row = if writable { &rows::READ } else { &rows::FETCH };
        let texel = self.encode_value(row, access.texel_type, access.operands)?;
        Ok(self.texel_bits(texel, access.texel_type))
    }

    fn write_texel(&mut self, level: &Level, point: &[Id], words: &[Id]) -> Result<Option<Id>> {
        let mut access = self.texel_access(level, point)?;
        let bits = gather(&mut self.w, Type::I32, words);
        let texel = self.w.recast(bits, Type::I32x4, access.texel_type);
        access.operands.push(IdRef(texel));
        let options = self.texel_options(level, access.first_level);
        access.operands.extend(options);
        self.encode(&rows::WRITE, None, access.operands)
    }

    fn texel_access(&mut self, level: &Level, point: &[Id]) -> Result<TexelAccess> {
        let ImageParam { ty, writable, .. } = level.param;
        let binding = if writable {
            Binding::Storage
        } else {
            Binding::Sampled
        };
        let image = self.find_image(level, binding)?.id;
        let point = self.point(Type::I32, &point[..ty.shape.coordinates()]);
        Ok(TexelAccess {
            operands: ids(&[image, point]),
            texel_type: self.texel_type(ty),
            first_level: self.w.int(0),
        })
    }

    /// The operands that end the read or the write of a texel.
    fn texel_options(&self, level: &Level, first_level: Id) -> Vec<Operand> {
        if !self.is_vulkan() {
            let extension = self.integer_extension(level.param.ty);
            return if extension.is_empty() {
                Vec::new()
            } else {
                vec![extension.into()]
            };
        }
        if level.param.writable {
            // Barriers order only the accesses that are marked as not private.
            vec![ImageOperands::NON_PRIVATE_TEXEL.into()]
        } else {
            vec![ImageOperands::LOD.into(), IdRef(first_level)]
        }
    }

    /// `values` are a point, a layer, and then what `lod` takes.
    fn sample(&mut self, level: &Level, sampler: Sampler, lod: Lod, values: &[Id]) -> Result<Id> {
        let ty = level.param.ty;
        let layer = values[COORDINATES];
        let for_lod = &values[COORDINATES + 1..];
        let image = self.sampled_image(level, sampler)?;

        // A cube is sampled in a direction, which chooses among the layers that are its faces.
        let is_cube = ty.shape == Shape::Cube;
        let axes = if is_cube {
            COORDINATES
        } else {
            ty.shape.axes()
        };
        let mut point = values[..axes].to_vec();
        if ty.shape.is_layered() && !is_cube {
            point.push(layer);
        }
        let point = self.point(Type::F32, &point);

        let extension = self.integer_extension(ty);
        let mut operands = ids(&[image, point]);
        let row = match lod {
            Lod::First => {
                let first_level = self.w.constant(Type::F32, 0);
                operands.extend([(ImageOperands::LOD | extension).into(), IdRef(first_level)]);
                &rows::SAMPLE
            }
            Lod::Level => {
                operands.extend([(ImageOperands::LOD | extension).into(), IdRef(for_lod[0])]);
                &rows::SAMPLE_LEVEL
            }
            Lod::Gradients => {
                operands.push((ImageOperands::GRAD | extension).into());
                for gradient in for_lod.chunks(COORDINATES) {
                    operands.push(IdRef(gather(&mut self.w, Type::F32, &gradient[..axes])));
                }
                &rows::SAMPLE_GRAD
            }
        };
        let texel_type = self.texel_type(ty);
        let texel = self.encode_value(row, texel_type, operands)?;
        Ok(self.texel_bits(texel, texel_type))
    }

    /// Coordinates as one operand. OpenCL's functions take four in place of three.
    fn point(&mut self, ty: Type, coordinates: &[Id]) -> Id {
        let mut coordinates = coordinates.to_vec();
        if coordinates.len() == 3 && !self.is_vulkan() {
            coordinates.push(self.w.constant(ty, 0));
        }
        gather(&mut self.w, ty, &coordinates)
    }

    /// What tells signed texels from unsigned ones on Level Zero, whose integer types have no sign.
    fn integer_extension(&self, ty: ImageType) -> ImageOperands {
        match ty.channel {
            ChannelType::Sint32 if !self.is_vulkan() => ImageOperands::SIGN_EXTEND,
            ChannelType::Uint32 if !self.is_vulkan() => ImageOperands::ZERO_EXTEND,
            _ => ImageOperands::empty(),
        }
    }

    fn texel_type(&mut self, ty: ImageType) -> Id {
        let signed = if self.is_vulkan() {
            Sign::Signed
        } else {
            Sign::Unsigned
        };
        let channel = types::channel_type(&mut self.w, ty, signed);
        self.w.vector_of(channel, CHANNELS)
    }

    /// A texel as the IR's `I32x4`.
    fn texel_bits(&mut self, texel: Id, texel_type: Id) -> Id {
        let words = self.w.ty(Type::I32x4);
        self.w.bitcast(texel, texel_type, words)
    }
}

/// One scalar as itself, or several as a vector.
fn gather(w: &mut Writer, ty: Type, scalars: &[Id]) -> Id {
    if let [only] = *scalars {
        return only;
    }
    let ty = w.vector_type(ty, scalars.len() as u32);
    w.compute(Code::CompositeConstruct, ty, ids(scalars))
}
