//! Level Zero's images, which are arguments of kernels. Each belongs to the allocation of its
//! headers, whose history and lifetime stand for its own.

use std::sync::Arc;

use spirl_codegen::catalog::image::Backing;
use spirl_codegen::ir::Param;
use spirl_codegen::{Module, ModuleInternals};
use spirl_targets::image::{ChannelOrder, ChannelType, ImageType, Shape};

use super::LevelZero;
use super::api::*;
use super::context::{Context, destroyed};
use super::memory::{Memory, Residence, STAGING_BYTES};
use crate::backend::{Backend, Binding, Handle};
use crate::image::{Extent, Level, NativeImages, Part, check_size};
use crate::{Error, Result};

/// The longest axis of an image of one, two and three dimensions, and the most layers.
#[derive(Clone, Copy)]
pub struct ImageLimits {
    line: u32,
    flat: u32,
    solid: u32,
    layers: u32,
}

impl From<&ze_device_image_properties_t> for ImageLimits {
    fn from(has: &ze_device_image_properties_t) -> Self {
        let layers = has.maxImageArraySlices;
        Self {
            line: has.maxImageDims1D,
            flat: has.maxImageDims2D,
            solid: has.maxImageDims3D,
            layers,
        }
    }
}

impl ImageLimits {
    /// The size of the largest image of a shape.
    fn largest(self, shape: Shape) -> [u32; 3] {
        match shape {
            Shape::Dim1 => [self.line, 1, 1],
            Shape::Dim1Array => [self.line, self.layers, 1],
            Shape::Dim2 => [self.flat, self.flat, 1],
            Shape::Dim2Array | Shape::Cube => [self.flat, self.flat, self.layers],
            Shape::Dim3 => [self.solid; 3],
        }
    }
}

/// An image of one level, which is destroyed as it drops.
pub struct Image {
    raw: ze_image_handle_t,
    ty: ImageType,
    pub bytes: usize,
    context: Arc<Context>,
}

fn format(ty: ImageType) -> ze_image_format_t {
    let (one_channel, four_channels) = match ty.channel {
        ChannelType::Unorm8 => (ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8),
        ChannelType::Float16 => (
            ZE_IMAGE_FORMAT_LAYOUT_16,
            ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
        ),
        _ => (
            ZE_IMAGE_FORMAT_LAYOUT_32,
            ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
        ),
    };
    let r#type = match ty.channel {
        ChannelType::Unorm8 => ZE_IMAGE_FORMAT_TYPE_UNORM,
        ChannelType::Sint32 => ZE_IMAGE_FORMAT_TYPE_SINT,
        ChannelType::Uint32 => ZE_IMAGE_FORMAT_TYPE_UINT,
        _ => ZE_IMAGE_FORMAT_TYPE_FLOAT,
    };
    // The driver answers a kernel's query of the channel order from the swizzles.
    if ty.order == ChannelOrder::R {
        ze_image_format_t {
            layout: one_channel,
            r#type,
            x: ZE_IMAGE_FORMAT_SWIZZLE_R,
            y: ZE_IMAGE_FORMAT_SWIZZLE_0,
            z: ZE_IMAGE_FORMAT_SWIZZLE_0,
            w: ZE_IMAGE_FORMAT_SWIZZLE_1,
        }
    } else {
        ze_image_format_t {
            layout: four_channels,
            r#type,
            x: ZE_IMAGE_FORMAT_SWIZZLE_R,
            y: ZE_IMAGE_FORMAT_SWIZZLE_G,
            z: ZE_IMAGE_FORMAT_SWIZZLE_B,
            w: ZE_IMAGE_FORMAT_SWIZZLE_A,
        }
    }
}

/// Describes an image of one level. A cube is six layers.
fn description(ty: ImageType, [x, y, z]: [u32; 3]) -> ze_image_desc_t {
    let line = ze_image_desc_t {
        flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
        r#type: ZE_IMAGE_TYPE_1D,
        format: format(ty),
        width: x.into(),
        height: 1,
        depth: 1,
        ..Default::default()
    };
    match ty.shape {
        Shape::Dim1 => line,
        Shape::Dim1Array => ze_image_desc_t {
            r#type: ZE_IMAGE_TYPE_1DARRAY,
            arraylevels: y,
            ..line
        },
        Shape::Dim2 => ze_image_desc_t {
            r#type: ZE_IMAGE_TYPE_2D,
            height: y,
            ..line
        },
        Shape::Dim2Array | Shape::Cube => ze_image_desc_t {
            r#type: ZE_IMAGE_TYPE_2DARRAY,
            height: y,
            arraylevels: z,
            ..line
        },
        Shape::Dim3 => ze_image_desc_t {
            r#type: ZE_IMAGE_TYPE_3D,
            height: y,
            depth: z,
            ..line
        },
    }
}

fn region(part: &Part) -> ze_image_region_t {
    let [x, y, z] = part.start;
    let [width, height, depth] = part.size;
    ze_image_region_t {
        originX: x,
        originY: y,
        originZ: z,
        width,
        height,
        depth,
    }
}

impl Image {
    fn new(context: &Arc<Context>, ty: ImageType, size: [u32; 3]) -> Result<Self> {
        let Context { api, adapter, .. } = &**context;
        let largest = adapter.images.largest(ty.shape);
        let bytes = check_size(ty, size, largest, adapter.ordinary_buffer)?;
        let desc = description(ty, size);
        let mut raw = Default::default();
        // SAFETY: the size is within the device's limits.
        match unsafe { api.zeImageCreate(context.raw, adapter.device, &desc, &mut raw) } {
            Ok(()) => Ok(Self {
                raw,
                ty,
                bytes,
                context: context.clone(),
            }),
            Err(failure) if failure.is_out_of_memory() => Err(Error::out_of_memory(
                bytes,
                "the device has no room for the image; drop some others first",
            )),
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the stream holds its allocation until the device has done with it.
        destroyed(unsafe { self.context.api.zeImageDestroy(self.raw) });
    }
}

fn image_of(memory: &Memory) -> &Image {
    let image = memory.image().get();
    image.expect("a launch and a transfer check that their buffer is an image's")
}

/// The images that follow a kernel's other arguments.
pub fn arguments(module: &Module, slices: &[Binding<'_>]) -> Vec<ze_image_handle_t> {
    let params = &module.ir().params;
    let images = &module.ir().images;
    let buffers = (0..)
        .zip(params)
        .filter(|(_, param)| matches!(param, Param::Buffer { .. }))
        .zip(slices);
    let is_image = |index| {
        images
            .iter()
            .any(|image| image.buffer == index && image.backing == Backing::Argument)
    };
    buffers
        .filter(|((index, _), _)| is_image(*index))
        .map(|(_, slice)| image_of(slice.memory.get()).raw)
        .collect()
}

impl LevelZero {
    /// Starts a copy from the start of host memory, which must be as long as the part.
    fn fill_part(&self, memory: &Memory, part: &Part, staging: &Memory) -> Result<()> {
        let image = image_of(memory);
        let uses = [staging.read(), memory.written()];
        // SAFETY: the part is within the image, and the caller's memory holds it.
        self.stream.record(uses, None, |list| unsafe {
            list.copy_to_image(image.raw, staging.at(0), &region(part))
        })
    }
}

impl NativeImages for LevelZero {
    fn backing(&self) -> Backing {
        Backing::Argument
    }

    fn attach(&self, memory: &Handle, ty: ImageType, extents: &[Extent]) -> Result<Vec<u64>> {
        let size = extents[0].size;
        let make = || Image::new(self.stream.context(), ty, size);
        // Images that have been dropped may still hold memory.
        let image = make().or_else(|_| self.stream.free_all_unused().and_then(|()| make()))?;
        let memory = memory.get::<Memory>();
        let bytes = memory.image().get_or_init(|| image).bytes;
        // There is no command that fills an image.
        let zeros = Memory::staged(&self.stream, &vec![0; bytes.min(STAGING_BYTES)])?;
        for part in Part::all(ty, size, STAGING_BYTES) {
            self.fill_part(memory, &part, &zeros)?;
        }
        Ok(Vec::new())
    }

    fn write_level(&self, level: Level<'_>, data: &[u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        for part in Part::all(image_of(memory).ty, level.size, STAGING_BYTES) {
            let staging = Memory::staged(&self.stream, &data[part.bytes.clone()])?;
            self.fill_part(memory, &part, &staging)?;
        }
        Ok(())
    }

    fn read_level(&self, level: Level<'_>, data: &mut [u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        let image = image_of(memory);
        let staging = Memory::new(&self.stream, data.len().min(STAGING_BYTES), Residence::Host)?;
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            let uses = [memory.read(), staging.written()];
            // SAFETY: the part is within the image, and fits in the staging memory.
            self.stream.record(uses, None, |list| unsafe {
                list.copy_from_image(staging.at(0), image.raw, &region(&part))
            })?;
            self.sync()?;
            // SAFETY: the copy into it has finished.
            unsafe { staging.copy_out(&mut data[part.bytes]) };
        }
        Ok(())
    }
}
