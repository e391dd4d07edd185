//! Finds the object that an instruction on an image takes.
//!
//! On Vulkan, a level's handle is its index in an array of descriptors, which [`Binding`] lays out
//! in set 0. On Level Zero, the image is a parameter of the kernel, or is converted from its
//! handle.

use rspirv::spirv::{
    Capability, Decoration, Op as Code, SamplerAddressingMode, SamplerFilterMode, StorageClass,
};
use rustc_hash::FxHashMap;
use spirl_targets::image::{Address, Shape, holds_integers};

use super::types::{kernel_type, shader_type};
use super::{Level, Sampler};
use crate::catalog::image::{self as rows, Backing, Binding, SAMPLERS, sampler_index};
use crate::error::Result;
use crate::ir::{Kernel, Type};
use crate::spirv::Emitter;
use crate::spirv::writer::{Id, Writer, ids};

/// What a module has declared for its images.
#[derive(Default)]
pub(in crate::spirv) struct Images {
    /// On Level Zero, the parameters, by the index of their buffers.
    parameters: FxHashMap<u32, Id>,
    /// On Vulkan, the arrays of descriptors, by the type of an element.
    tables: FxHashMap<Id, Id>,
}

impl Images {
    /// Adds the images that are a kernel's parameters, after all its others.
    pub fn declare(w: &mut Writer, kernel: &Kernel) -> Self {
        let mut images = Self::default();
        for image in &kernel.images {
            if image.backing == Backing::Argument {
                let ty = kernel_type(w, image);
                images.parameters.insert(image.buffer, w.parameter(ty));
            }
        }
        images
    }
}

/// An image object, and its type.
pub(super) struct Found {
    pub id: Id,
    ty: Id,
}

/// An element of an array of descriptors.
struct Descriptor {
    pointer: Id,
    value: Id,
}

impl Emitter<'_> {
    /// The image of a level. `binding` matters only on Vulkan.
    pub(super) fn find_image(&mut self, level: &Level, binding: Binding) -> Result<Found> {
        if self.is_vulkan() {
            return self.bound_image(level, binding);
        }
        let ty = kernel_type(&mut self.w, &level.param);
        let id = match self.images.parameters.get(&level.param.buffer) {
            Some(&parameter) => parameter,
            None => self.encode_value(&rows::BINDLESS, ty, ids(&[level.handle]))?,
        };
        Ok(Found { id, ty })
    }

    fn bound_image(&mut self, level: &Level, binding: Binding) -> Result<Found> {
        self.w.require(match (binding, level.is_uniform) {
            (Binding::Storage, true) => Capability::StorageImageArrayDynamicIndexing,
            (Binding::Storage, false) => Capability::StorageImageArrayNonUniformIndexing,
            (_, true) => Capability::SampledImageArrayDynamicIndexing,
            (_, false) => Capability::SampledImageArrayNonUniformIndexing,
        });
        self.w.require(Capability::RuntimeDescriptorArray);
        let ty = shader_type(&mut self.w, level.param.ty, binding);
        let index = self.w.op(Code::UConvert, Type::I32, &[level.handle]);
        let descriptor = self.descriptor(ty, binding, index)?;
        for step in [index, descriptor.pointer, descriptor.value] {
            self.mark_non_uniform(level, step);
        }
        Ok(Found {
            id: descriptor.value,
            ty,
        })
    }

    fn descriptor(&mut self, ty: Id, binding: Binding, index: Id) -> Result<Descriptor> {
        let w = &mut self.w;
        let known = self.images.tables.entry(ty);
        let table = *known.or_insert_with(|| declare_table(w, ty, binding));
        let pointer_type = w.pointer_type(StorageClass::UniformConstant, ty);
        let pointer = self.encode_value(&rows::BINDLESS, pointer_type, ids(&[table, index]))?;
        let value = self.encode_value(&rows::LEVEL, ty, ids(&[pointer]))?;
        Ok(Descriptor { pointer, value })
    }

    /// A shader must say so of each step to a descriptor that may differ between invocations.
    fn mark_non_uniform(&mut self, level: &Level, step: Id) {
        if self.is_vulkan() && !level.is_uniform {
            self.w.require(Capability::ShaderNonUniform);
            self.w.decorate(step, Decoration::NonUniform);
        }
    }

    /// The image of a level, joined with a sampler.
    pub(super) fn sampled_image(&mut self, level: &Level, sampler: Sampler) -> Result<Id> {
        // Such a handle stands for both already.
        if level.param.backing == Backing::Handles {
            let image = kernel_type(&mut self.w, &level.param);
            let ty = self.w.intern(Code::TypeSampledImage, None, ids(&[image]));
            return self.encode_value(&rows::BINDLESS_SAMPLE, ty, ids(&[level.handle]));
        }
        let binding = match level.param.ty.shape {
            Shape::Cube => Binding::Cube,
            _ => Binding::Sampled,
        };
        let image = self.find_image(level, binding)?;
        let sampler = if self.is_vulkan() {
            self.bound_sampler(level, sampler)?
        } else {
            literal_sampler(&mut self.w, sampler)
        };
        let ty = self
            .w
            .intern(Code::TypeSampledImage, None, ids(&[image.ty]));
        let joined = self.encode_value(&rows::SAMPLER, ty, ids(&[image.id, sampler]))?;
        self.mark_non_uniform(level, joined);
        Ok(joined)
    }

    fn bound_sampler(&mut self, level: &Level, sampler: Sampler) -> Result<Id> {
        let ty = self.w.plain_type(Code::TypeSampler);
        let is_integer = holds_integers(level.param.ty.channel);
        let index = sampler_index(sampler.address, sampler.is_linear, is_integer);
        let index = self.w.int(index);
        Ok(self.descriptor(ty, Binding::Sampler, index)?.value)
    }
}

/// Declares the array of descriptors at a binding, with elements of type `element`.
fn declare_table(w: &mut Writer, element: Id, binding: Binding) -> Id {
    let array = if binding == Binding::Sampler {
        let len = w.int(SAMPLERS);
        w.intern(Code::TypeArray, None, ids(&[element, len]))
    } else {
        w.intern(Code::TypeRuntimeArray, None, ids(&[element]))
    };
    let table = w.global(StorageClass::UniformConstant, array);
    w.bind(table, binding as u32);
    table
}

/// A sampler as a constant, which only Level Zero has.
fn literal_sampler(w: &mut Writer, sampler: Sampler) -> Id {
    const NORMALISED_COORDINATES: u32 = 1;
    let ty = w.plain_type(Code::TypeSampler);
    let mode = match sampler.address {
        Address::ClampToBorder => SamplerAddressingMode::Clamp,
        Address::Repeat => SamplerAddressingMode::Repeat,
        Address::MirroredRepeat => SamplerAddressingMode::RepeatMirrored,
        _ => SamplerAddressingMode::ClampToEdge,
    };
    let filter = if sampler.is_linear {
        SamplerFilterMode::Linear
    } else {
        SamplerFilterMode::Nearest
    };
    w.require(Capability::LiteralSampler);
    let operands = vec![mode.into(), NORMALISED_COORDINATES.into(), filter.into()];
    w.intern(Code::ConstantSampler, Some(ty), operands)
}
