//! Emits the instructions on images.
//!
//! A shader finds a level by its handle in descriptor set 0, which [`Binding`] lays out. A kernel
//! has it as a parameter, or converts its handle.

use rspirv::dr::Operand::{self, IdRef};
use rspirv::spirv::{
    self, AccessQualifier, Capability, Decoration, Dim, ImageFormat, ImageOperands,
    MemorySemantics, Op as Code, SamplerAddressingMode, SamplerFilterMode, StorageClass,
};
use rustc_hash::FxHashMap;
use spirl_trace::image::{Address, ChannelOrder, ChannelType, ImageType, Shape};

use crate::catalog::Row;
use crate::catalog::image::{self as rows, Backing, Binding, SAMPLERS, sampler_index};
use crate::error::{CompileError, Result};
use crate::ir::intrinsic::{Image, ImageParam, Lod};
use crate::ir::{Call, Kernel, Root, Type};
use crate::spirv::Emitter;
use crate::spirv::writer::{Id, Writer, ids};

/// What a module has declared for its images.
#[derive(Default)]
pub struct Images {
    /// A kernel's parameters, by the index of their buffers.
    parameters: FxHashMap<u32, Id>,
    /// A shader's arrays of descriptors, by the type of an element.
    tables: FxHashMap<Id, Id>,
}

impl Images {
    /// Adds the images that are a kernel's parameters, after all its others.
    pub(in crate::spirv) fn declare(w: &mut Writer, kernel: &Kernel) -> Self {
        let arguments = kernel
            .images
            .iter()
            .filter(|image| image.backing == Backing::Argument);
        let parameter = |image: &ImageParam| {
            let ty = kernel_type(w, image);
            (image.buffer, w.parameter(ty))
        };
        Self {
            parameters: arguments.map(parameter).collect(),
            ..Self::default()
        }
    }
}

fn dim(shape: Shape) -> Dim {
    [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D][shape.axes() - 1]
}

fn image_type(
    texel: Id,
    dim: Dim,
    is_arrayed: bool,
    sampled: u32,
    format: ImageFormat,
) -> Vec<Operand> {
    let [depth, arrayed, multisampled, sampled] =
        [0, is_arrayed.into(), 0, sampled].map(Operand::LiteralBit32);
    vec![
        IdRef(texel),
        dim.into(),
        depth,
        arrayed,
        multisampled,
        sampled,
        format.into(),
    ]
}

fn kernel_type(w: &mut Writer, image: &ImageParam) -> Id {
    let shape = image.ty.shape;
    w.need(spirl_targets::Capability::ImageBasic);
    if shape.axes() == 1 {
        // This serves for writes too. Intel's runtime for CPUs refuses `Image1D`.
        w.require(Capability::Sampled1D);
    }
    if image.writable {
        w.require(Capability::ImageReadWrite);
    }
    let void = w.intern(Code::TypeVoid, None, Vec::new());
    let mut operands = image_type(
        void,
        dim(shape),
        shape.is_layered(),
        0,
        ImageFormat::Unknown,
    );
    operands.push(
        if image.writable {
            AccessQualifier::ReadWrite
        } else {
            AccessQualifier::ReadOnly
        }
        .into(),
    );
    w.intern(Code::TypeImage, None, operands)
}

fn shader_type(w: &mut Writer, ty: ImageType, binding: Binding) -> Id {
    use {ChannelType::*, ImageFormat::*};
    let texel = channel_type(w, ty, true);
    let is_storage = binding == Binding::Storage;
    let formats = match ty.channel {
        Unorm8 => [R8, Rgba8],
        Float16 => [R16f, Rgba16f],
        Sint32 => [R32i, Rgba32i],
        Uint32 => [R32ui, Rgba32ui],
        _ => [R32f, Rgba32f],
    };
    let format = if is_storage {
        formats[usize::from(ty.order == ChannelOrder::Rgba)]
    } else {
        Unknown
    };
    if matches!(format, R8 | R16f) {
        w.require(Capability::StorageImageExtendedFormats);
    }
    if ty.shape.axes() == 1 {
        w.require(if is_storage {
            Capability::Image1D
        } else {
            Capability::Sampled1D
        });
    }
    let (dim, is_arrayed) = if binding == Binding::Cube {
        (Dim::DimCube, false)
    } else {
        (dim(ty.shape), ty.shape.is_layered())
    };
    w.intern(
        Code::TypeImage,
        None,
        image_type(texel, dim, is_arrayed, 1 + u32::from(is_storage), format),
    )
}

/// The scalar that an instruction gives or takes a channel as. A kernel's integers have no sign.
fn channel_type(w: &mut Writer, ty: ImageType, has_signs: bool) -> Id {
    if ty.channel.is_integer() {
        w.int_type(32, has_signs && ty.channel == ChannelType::Sint32)
    } else {
        w.float_type(32)
    }
}

/// One scalar as itself, or several as a vector.
fn gather(w: &mut Writer, ty: Type, scalars: &[Id]) -> Id {
    if let [only] = scalars {
        return *only;
    }
    let ty = w.vector_type(ty, scalars.len() as u32);
    w.compute(Code::CompositeConstruct, ty, ids(scalars))
}

/// The level that one instruction works on.
struct Level {
    param: ImageParam,
    handle: Id,
    /// Whether every invocation that gets here has the same.
    is_uniform: bool,
}

impl Emitter<'_> {
    pub(super) fn image(&mut self, op: Image, call: &Call) -> Result<Option<Id>> {
        let found = call.access.and_then(|access| {
            let param = self
                .kernel
                .images
                .iter()
                .find(|image| Root::Buffer(image.buffer) == access.root)?;
            Some((*param, self.kernel.constant(access.offset).is_some()))
        });
        let (param, is_uniform) =
            found.ok_or_else(|| CompileError::internal("an image is not a parameter"))?;
        let values: Vec<_> = call
            .operands
            .iter()
            .map(|&value| self.value(value))
            .collect();
        let level = Level {
            param,
            handle: values[0],
            is_uniform,
        };
        let values = &values[1..];
        match op {
            Image::Size | Image::ChannelType | Image::ChannelOrder => {
                self.query(op, &level).map(Some)
            }
            Image::Read | Image::Write => self.texel(op, &level, values),
            Image::Sample {
                is_linear,
                address,
                lod,
            } => self
                .sample(&level, is_linear, address, lod, values)
                .map(Some),
        }
    }

    fn with_result(&mut self, row: &Row, ty: Id, operands: Vec<Operand>) -> Result<Id> {
        self.encode_as(row, Some(ty), operands)?
            .ok_or_else(|| CompileError::internal("an instruction has no result"))
    }

    fn query(&mut self, op: Image, level: &Level) -> Result<Id> {
        let image = self.find(level, Binding::Sampled)?.0;
        let zero = self.w.int(0);
        let one = self.w.int(1);
        let (row, operands, count) = match op {
            Image::Size => (
                &rows::SIZE,
                ids(&[image, zero]),
                level.param.ty.shape.coordinates() as u32,
            ),
            Image::ChannelType => (&rows::CHANNEL_TYPE, ids(&[image]), 1),
            _ => (&rows::CHANNEL_ORDER, ids(&[image]), 1),
        };
        if self.is_vulkan() {
            self.w.require(Capability::ImageQuery);
        }
        let ty = if count == 1 {
            self.w.ty(Type::I32)
        } else {
            self.w.vector_type(Type::I32, count)
        };
        let answer = self.with_result(row, ty, operands)?;
        let words = [0, 1, 2, 3].map(|word| match count {
            _ if word >= count => one,
            1 => answer,
            _ => self.w.extract(Type::I32, answer, word),
        });
        Ok(gather(&mut self.w, Type::I32, &words))
    }

    fn texel(&mut self, op: Image, level: &Level, values: &[Id]) -> Result<Option<Id>> {
        let ImageParam { ty, writable, .. } = level.param;
        let image = self
            .find(
                level,
                if writable {
                    Binding::Storage
                } else {
                    Binding::Sampled
                },
            )?
            .0;
        let index = self.coordinates(Type::I32, &values[..ty.shape.coordinates()]);
        let texel_type = self.texel_type(ty);
        let zero = self.w.int(0);
        let mut operands = ids(&[image, index]);
        if op == Image::Write {
            let bits = gather(&mut self.w, Type::I32, &values[3..]);
            let is_bits = texel_type == self.w.ty(Type::I32x4);
            operands.push(IdRef(if is_bits {
                bits
            } else {
                self.w.compute(Code::Bitcast, texel_type, ids(&[bits]))
            }));
        }
        match (self.is_vulkan(), writable) {
            // Barriers order only the accesses that are marked as not private.
            (true, true) => operands.push(ImageOperands::NON_PRIVATE_TEXEL.into()),
            (true, false) => operands.extend([ImageOperands::LOD.into(), IdRef(zero)]),
            (false, _) => operands.extend(
                Some(self.extension(ty))
                    .filter(|mask| !mask.is_empty())
                    .map(Operand::from),
            ),
        }
        if op == Image::Write {
            return self.encode(&rows::WRITE, None, operands);
        }
        if writable && !self.is_vulkan() {
            // Without this, OpenCL does not promise an invocation its own writes.
            let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::IMAGE_MEMORY;
            let fence = [spirv::Scope::Invocation as u32, semantics.bits()]
                .map(|number| self.w.int(number));
            self.w.run(Code::MemoryBarrier, ids(&fence));
        }
        let texel = self.with_result(
            if writable { &rows::READ } else { &rows::FETCH },
            texel_type,
            operands,
        )?;
        Ok(Some(self.bits(texel, texel_type)))
    }

    fn sample(
        &mut self,
        level: &Level,
        is_linear: bool,
        address: Address,
        lod: Lod,
        values: &[Id],
    ) -> Result<Id> {
        let ty = level.param.ty;
        let is_cube = ty.shape == Shape::Cube;
        let sampled = self.sampled(level, is_linear, address)?;
        let axes = if is_cube { 3 } else { ty.shape.axes() };
        let layer = (ty.shape.is_layered() && !is_cube).then_some(values[3]);
        let point = self.coordinates(
            Type::F32,
            &values[..axes]
                .iter()
                .copied()
                .chain(layer)
                .collect::<Vec<_>>(),
        );
        let (row, mask, extra) = match lod {
            Lod::First => (
                &rows::SAMPLE,
                ImageOperands::LOD,
                vec![self.w.constant(Type::F32, 0)],
            ),
            Lod::Level => (&rows::SAMPLE_LEVEL, ImageOperands::LOD, vec![values[4]]),
            Lod::Gradients => {
                let gradients =
                    [4, 7].map(|start| gather(&mut self.w, Type::F32, &values[start..][..axes]));
                (&rows::SAMPLE_GRAD, ImageOperands::GRAD, gradients.into())
            }
        };
        let operands = [
            ids(&[sampled, point]),
            vec![(mask | self.extension(ty)).into()],
            ids(&extra),
        ]
        .concat();
        let texel_type = self.texel_type(ty);
        let texel = self.with_result(row, texel_type, operands)?;
        Ok(self.bits(texel, texel_type))
    }

    /// OpenCL's functions take four coordinates in place of three.
    fn coordinates(&mut self, ty: Type, scalars: &[Id]) -> Id {
        let padding = (scalars.len() == 3 && !self.is_vulkan()).then(|| self.w.constant(ty, 0));
        gather(
            &mut self.w,
            ty,
            &scalars.iter().copied().chain(padding).collect::<Vec<_>>(),
        )
    }

    /// What tells a kernel's signed texels from its unsigned ones.
    fn extension(&self, ty: ImageType) -> ImageOperands {
        match ty.channel {
            ChannelType::Sint32 if !self.is_vulkan() => ImageOperands::SIGN_EXTEND,
            ChannelType::Uint32 if !self.is_vulkan() => ImageOperands::ZERO_EXTEND,
            _ => ImageOperands::empty(),
        }
    }

    fn texel_type(&mut self, ty: ImageType) -> Id {
        let has_signs = self.is_vulkan();
        let channel = channel_type(&mut self.w, ty, has_signs);
        self.w
            .intern(Code::TypeVector, None, vec![IdRef(channel), 4u32.into()])
    }

    fn bits(&mut self, texel: Id, ty: Id) -> Id {
        if ty == self.w.ty(Type::I32x4) {
            texel
        } else {
            self.w.op(Code::Bitcast, Type::I32x4, &[texel])
        }
    }

    /// The image and its type.
    fn find(&mut self, level: &Level, binding: Binding) -> Result<(Id, Id)> {
        if !self.is_vulkan() {
            let ty = kernel_type(&mut self.w, &level.param);
            return match self.images.parameters.get(&level.param.buffer) {
                Some(&image) => Ok((image, ty)),
                None => Ok((
                    self.with_result(&rows::BINDLESS, ty, ids(&[level.handle]))?,
                    ty,
                )),
            };
        }
        use Capability::*;
        let [uniform, varying] = match binding {
            Binding::Storage => [
                StorageImageArrayDynamicIndexing,
                StorageImageArrayNonUniformIndexing,
            ],
            _ => [
                SampledImageArrayDynamicIndexing,
                SampledImageArrayNonUniformIndexing,
            ],
        };
        self.w
            .require(if level.is_uniform { uniform } else { varying });
        self.w.require(RuntimeDescriptorArray);
        let ty = shader_type(&mut self.w, level.param.ty, binding);
        let slot = self.w.op(Code::UConvert, Type::I32, &[level.handle]);
        let [pointer, image] = self.descriptor(ty, binding, slot)?;
        [slot, pointer, image]
            .into_iter()
            .for_each(|id| self.mark(level, id));
        Ok((image, ty))
    }

    /// The pointer to an element of a binding, and its value.
    fn descriptor(&mut self, ty: Id, binding: Binding, index: Id) -> Result<[Id; 2]> {
        const CLASS: StorageClass = StorageClass::UniformConstant;
        let w = &mut self.w;
        let table = *self.images.tables.entry(ty).or_insert_with(|| {
            let array = if binding == Binding::Sampler {
                let count = w.int(SAMPLERS);
                w.intern(Code::TypeArray, None, ids(&[ty, count]))
            } else {
                w.intern(Code::TypeRuntimeArray, None, ids(&[ty]))
            };
            let table = w.global(CLASS, array);
            w.decorate(table, Decoration::DescriptorSet, Some(0u32.into()));
            w.decorate(table, Decoration::Binding, Some((binding as u32).into()));
            table
        });
        let pointer = w.pointer_type(CLASS, ty);
        let pointer = self.with_result(&rows::BINDLESS, pointer, ids(&[table, index]))?;
        Ok([
            pointer,
            self.with_result(&rows::LEVEL, ty, ids(&[pointer]))?,
        ])
    }

    /// A shader must say so of each step to a descriptor that may differ between invocations.
    fn mark(&mut self, level: &Level, id: Id) {
        if self.is_vulkan() && !level.is_uniform {
            self.w.require(Capability::ShaderNonUniform);
            self.w.decorate(id, Decoration::NonUniform, None);
        }
    }

    /// The image joined with its sampler.
    fn sampled(&mut self, level: &Level, is_linear: bool, address: Address) -> Result<Id> {
        let ImageParam { ty, backing, .. } = level.param;
        if backing == Backing::Handles {
            let image = kernel_type(&mut self.w, &level.param);
            let joined = self.w.intern(Code::TypeSampledImage, None, ids(&[image]));
            return self.with_result(&rows::BINDLESS_SAMPLE, joined, ids(&[level.handle]));
        }
        let (image, image_type) = self.find(
            level,
            if ty.shape == Shape::Cube {
                Binding::Cube
            } else {
                Binding::Sampled
            },
        )?;
        let sampler_type = self.w.intern(Code::TypeSampler, None, Vec::new());
        let sampler = if self.is_vulkan() {
            let index = self
                .w
                .int(sampler_index(address, is_linear, ty.channel.is_integer()));
            self.descriptor(sampler_type, Binding::Sampler, index)?[1]
        } else {
            let mode = match address {
                Address::ClampToBorder => SamplerAddressingMode::Clamp,
                Address::Repeat => SamplerAddressingMode::Repeat,
                Address::MirroredRepeat => SamplerAddressingMode::RepeatMirrored,
                _ => SamplerAddressingMode::ClampToEdge,
            };
            let filter = if is_linear {
                SamplerFilterMode::Linear
            } else {
                SamplerFilterMode::Nearest
            };
            self.w.require(Capability::LiteralSampler);
            self.w.intern(
                Code::ConstantSampler,
                Some(sampler_type),
                vec![mode.into(), 1u32.into(), filter.into()],
            )
        };
        let joined = self
            .w
            .intern(Code::TypeSampledImage, None, ids(&[image_type]));
        let sampled = self.with_result(&rows::SAMPLER, joined, ids(&[image, sampler]))?;
        self.mark(level, sampled);
        Ok(sampled)
    }
}
