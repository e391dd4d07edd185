//! Level Zero's images, which are arguments of kernels. Each belongs to the allocation of its
//! headers, whose history and lifetime stand for its own.

use std::sync::Arc;

use spirl_codegen::catalog::image::Backing;
use spirl_codegen::ir::Param;
use spirl_codegen::{Module, ModuleInternals};
use spirl_trace::image::{ChannelOrder, ChannelType, ImageType, Shape};

use super::LevelZero;
use super::api::*;
use super::context::{Context, destroyed};
use super::memory::{Memory, Place, STAGING_BYTES};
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

pub struct Image {
    raw: ze_image_handle_t,
    ty: ImageType,
    pub bytes: usize,
    context: Arc<Context>,
}

fn format(ty: ImageType) -> ze_image_format_t {
    let layouts = match ty.channel {
        ChannelType::Unorm8 => [ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8],
        ChannelType::Float16 => [
            ZE_IMAGE_FORMAT_LAYOUT_16,
            ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
        ],
        _ => [
            ZE_IMAGE_FORMAT_LAYOUT_32,
            ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
        ],
    };
    let r#type = match ty.channel {
        ChannelType::Unorm8 => ZE_IMAGE_FORMAT_TYPE_UNORM,
        ChannelType::Sint32 => ZE_IMAGE_FORMAT_TYPE_SINT,
        ChannelType::Uint32 => ZE_IMAGE_FORMAT_TYPE_UINT,
        _ => ZE_IMAGE_FORMAT_TYPE_FLOAT,
    };
    // The driver answers a kernel's query of the channel order from these.
    let (layout, [y, z, w]) = if ty.order == ChannelOrder::R {
        (
            layouts[0],
            [
                ZE_IMAGE_FORMAT_SWIZZLE_0,
                ZE_IMAGE_FORMAT_SWIZZLE_0,
                ZE_IMAGE_FORMAT_SWIZZLE_1,
            ],
        )
    } else {
        (
            layouts[1],
            [
                ZE_IMAGE_FORMAT_SWIZZLE_G,
                ZE_IMAGE_FORMAT_SWIZZLE_B,
                ZE_IMAGE_FORMAT_SWIZZLE_A,
            ],
        )
    };
    ze_image_format_t {
        layout,
        r#type,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y,
        z,
        w,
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
        let ImageLimits {
            line,
            flat,
            solid,
            layers,
        } = context.adapter.images;
        let [width, y, z] = size;
        let (r#type, largest, [height, depth, arraylevels]) = match ty.shape {
            Shape::Dim1 => (ZE_IMAGE_TYPE_1D, [line, 1, 1], [1, 1, 0]),
            Shape::Dim1Array => (ZE_IMAGE_TYPE_1DARRAY, [line, layers, 1], [1, 1, y]),
            Shape::Dim2 => (ZE_IMAGE_TYPE_2D, [flat, flat, 1], [y, 1, 0]),
            Shape::Dim2Array | Shape::Cube => {
                (ZE_IMAGE_TYPE_2DARRAY, [flat, flat, layers], [y, 1, z])
            }
            Shape::Dim3 => (ZE_IMAGE_TYPE_3D, [solid; 3], [y, z, 0]),
        };
        let bytes = check_size(ty, size, largest, context.adapter.ordinary_buffer)?;
        let flags = ZE_IMAGE_FLAG_KERNEL_WRITE;
        let format = format(ty);
        let width = width.into();
        let desc = ze_image_desc_t {
            flags,
            r#type,
            format,
            width,
            height,
            depth,
            arraylevels,
            ..Default::default()
        };
        let mut raw = Default::default();
        // SAFETY: the size is within the device's limits.
        match unsafe {
            context
                .api
                .zeImageCreate(context.raw, context.adapter.device, &desc, &mut raw)
        } {
            Ok(()) => Ok(Self {
                raw,
                ty,
                bytes,
                context: context.clone(),
            }),
            Err(failure)
                if matches!(
                    failure.code,
                    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                ) =>
            {
                Err(Error::out_of_memory(
                    bytes,
                    "the device has no room for the image; drop some others first",
                ))
            }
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

fn image_of(memory: &Handle) -> (&Memory, &Image) {
    let memory = memory.get::<Memory>();
    (
        memory,
        memory
            .image()
            .get()
            .expect("a launch and a transfer check that their buffer is an image's"),
    )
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
        .map(|(_, slice)| image_of(slice.memory).1.raw)
        .collect()
}

impl LevelZero {
    /// Starts a copy from the start of host memory, which must be as long as the part.
    fn fill_part(&self, memory: &Handle, part: &Part, staging: &Memory) -> Result<()> {
        let (memory, image) = image_of(memory);
        // SAFETY: the part is within the image, and the caller's memory holds it.
        self.stream.record(
            [staging.read(), memory.written()],
            None,
            |api, list| unsafe {
                api.zeCommandListAppendImageCopyFromMemory(
                    list,
                    image.raw,
                    staging.at(0),
                    &region(part),
                    NO_SIGNAL,
                    0,
                    None,
                )
            },
        )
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
        let image = make().or_else(|_| self.stream.finish().and_then(|()| make()))?;
        let bytes = memory.get::<Memory>().image().get_or_init(|| image).bytes;
        // There is no command that fills an image.
        let zeros = Memory::staged(&self.stream, &vec![0; bytes.min(STAGING_BYTES)])?;
        Part::all(ty, size, STAGING_BYTES)
            .try_for_each(|part| self.fill_part(memory, &part, &zeros))?;
        Ok(Vec::new())
    }

    fn write_level(&self, level: Level<'_>, data: &[u8]) -> Result<()> {
        Part::all(image_of(level.memory).1.ty, level.size, STAGING_BYTES).try_for_each(|part| {
            self.fill_part(
                level.memory,
                &part,
                &Memory::staged(&self.stream, &data[part.bytes.clone()])?,
            )
        })
    }

    fn read_level(&self, level: Level<'_>, data: &mut [u8]) -> Result<()> {
        let (memory, image) = image_of(level.memory);
        let staging = Memory::new(&self.stream, data.len().min(STAGING_BYTES), Place::Staging)?;
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            self.stream.record(
                [memory.read(), staging.written()],
                None,
                // SAFETY: the part is within the image, and fits in the staging memory.
                |api, list| unsafe {
                    api.zeCommandListAppendImageCopyToMemory(
                        list,
                        staging.at(0),
                        image.raw,
                        &region(&part),
                        NO_SIGNAL,
                        0,
                        None,
                    )
                },
            )?;
            self.sync()?;
            // SAFETY: the copy into it has finished.
            unsafe { staging.copy_out(&mut data[part.bytes]) };
        }
        Ok(())
    }
}
