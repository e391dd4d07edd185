//! Vulkan images. They belong to the buffer of their headers, whose history and lifetime stand for
//! theirs.
//!
//! They stay in the general layout, so the stream's memory barriers order them too.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};
use spirl_codegen::catalog::image::{Backing, Binding};
use spirl_trace::image::{ChannelOrder, ChannelType, ImageType, Shape};

use super::buffer::Place;
use super::descriptors::Table;
use super::features::Features;
use super::memory::{Memory, STAGING_BYTES};
use super::{Vulkan, failed};
use crate::backend::{Backend, Handle};
use crate::image::{Extent, Level, NativeImages, Part, check_size};
use crate::{Error, Result, lock};

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

fn format(channel: ChannelType, order: ChannelOrder) -> vk::Format {
    use vk::Format as F;
    let formats = match channel {
        ChannelType::Unorm8 => [F::R8_UNORM, F::R8G8B8A8_UNORM],
        ChannelType::Float16 => [F::R16_SFLOAT, F::R16G16B16A16_SFLOAT],
        ChannelType::Sint32 => [F::R32_SINT, F::R32G32B32A32_SINT],
        ChannelType::Uint32 => [F::R32_UINT, F::R32G32B32A32_UINT],
        _ => [F::R32_SFLOAT, F::R32G32B32A32_SFLOAT],
    };
    formats[usize::from(order == ChannelOrder::Rgba)]
}

/// Whether the device can index descriptors, and can do everything with every format.
///
/// # Safety
///
/// `physical` must be a device of `instance`.
pub unsafe fn is_supported(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    features: &Features,
) -> bool {
    let Features { core, v12, .. } = features;
    let flags = [
        core.shader_sampled_image_array_dynamic_indexing,
        core.shader_storage_image_array_dynamic_indexing,
        v12.shader_sampled_image_array_non_uniform_indexing,
        v12.shader_storage_image_array_non_uniform_indexing,
        v12.descriptor_binding_sampled_image_update_after_bind,
        v12.descriptor_binding_storage_image_update_after_bind,
        v12.descriptor_binding_update_unused_while_pending,
        v12.descriptor_binding_partially_bound,
        v12.runtime_descriptor_array,
    ];
    let has_format = |channel: ChannelType, order| {
        let filter = if channel.is_integer() {
            Can::empty()
        } else {
            Can::SAMPLED_IMAGE_FILTER_LINEAR
        };
        // SAFETY: the caller vouches for the handle.
        let can = unsafe {
            instance.get_physical_device_format_properties(physical, format(channel, order))
        };
        let needed = Can::SAMPLED_IMAGE
            | Can::STORAGE_IMAGE
            | Can::TRANSFER_SRC
            | Can::TRANSFER_DST
            | filter;
        can.optimal_tiling_features.contains(needed)
    };
    !flags.contains(&vk::FALSE)
        && ChannelType::ALL.iter().all(|&channel| {
            ChannelOrder::ALL
                .iter()
                .all(|&order| has_format(channel, order))
        })
}

/// An image that is destroyed as it drops.
pub struct Image {
    raw: vk::Image,
    ty: ImageType,
    pub allocation: Allocation,
    views: Vec<vk::ImageView>,
    /// One for each level.
    slots: Vec<u32>,
    table: Arc<Table>,
}

/// Parts the coordinates of an index into those of Vulkan's three axes, and the layer.
fn split(shape: Shape, mut index: [u32; 3], absent: u32) -> ([u32; 3], u32) {
    let layer = if shape.is_layered() {
        std::mem::replace(&mut index[shape.axes()], absent)
    } else {
        absent
    };
    (index, layer)
}

fn levels(first: u32, count: u32) -> vk::ImageSubresourceRange {
    let range = vk::ImageSubresourceRange::default()
        .aspect_mask(COLOR)
        .layer_count(vk::REMAINING_ARRAY_LAYERS);
    range.base_mip_level(first).level_count(count)
}

impl Image {
    fn new(table: &Arc<Table>, ty: ImageType, extent: Extent) -> Result<Self> {
        let context = &table.context;
        let ([width, height, depth], layers) = split(ty.shape, extent.size, 1);
        let mut info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::from_raw(ty.shape.axes() as i32 - 1))
            .format(format(ty.channel, ty.order))
            .extent(vk::Extent3D {
                width,
                height,
                depth,
            })
            .mip_levels(extent.levels as u32)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        if ty.shape == Shape::Cube {
            info.flags = vk::ImageCreateFlags::CUBE_COMPATIBLE;
        }
        let device = &context.device;
        let vk::ImageCreateInfo {
            format,
            image_type,
            tiling,
            usage,
            flags,
            ..
        } = info;
        let instance = &device.instance.raw;
        let physical = context.physical;
        // SAFETY: the physical device is the instance's.
        let most = unsafe {
            instance.get_physical_device_image_format_properties(
                physical, format, image_type, tiling, usage, flags,
            )
        }
        .map_err(failed("vkGetPhysicalDeviceImageFormatProperties"))?;
        let mut largest = [
            most.max_extent.width,
            most.max_extent.height,
            most.max_extent.depth,
        ];
        if ty.shape.is_layered() {
            largest[ty.shape.axes()] = most.max_array_layers;
        }
        let most_bytes = context.largest_allocation.min(most.max_resource_size);
        let bytes = check_size(ty, extent.size, largest, most_bytes)?;

        let full = || {
            Error::out_of_memory(
                bytes,
                "the device has no room for the image; drop some others first",
            )
        };
        let refused = |call| {
            move |error| match error {
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                    full()
                }
                _ => failed(call)(error),
            }
        };
        // SAFETY: the description is within the limits that were just read.
        let raw = unsafe { device.create_image(&info, None) }.map_err(refused("vkCreateImage"))?;
        let (allocation, views, slots) = Default::default();
        let mut image = Self {
            raw,
            ty,
            allocation,
            views,
            slots,
            table: table.clone(),
        };
        // SAFETY: the image is this device's.
        let requirements = unsafe { device.get_image_memory_requirements(raw) };
        if requirements.size > most_bytes {
            return Err(full());
        }
        let location = MemoryLocation::GpuOnly;
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let request = AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear: false,
            allocation_scheme,
        };
        image.allocation =
            lock(&context.allocator)
                .allocate(&request)
                .map_err(|error| match error {
                    AllocationError::OutOfMemory => full(),
                    AllocationError::Internal(text) if text.contains("OUT_OF_HOST_MEMORY") => {
                        full()
                    }
                    _ => Error::Driver(format!(
                        "cannot allocate an image of {bytes} bytes: {error}"
                    )),
                })?;
        // SAFETY: the memory meets the image's requirements.
        unsafe {
            device.bind_image_memory(raw, image.allocation.memory(), image.allocation.offset())
        }
        .map_err(refused("vkBindImageMemory"))?;
        (0..extent.levels as u32)
            .try_for_each(|level| image.describe(level))
            .map(|()| image)
    }

    /// Gives the next level its slot. A sample sees the levels after it too.
    fn describe(&mut self, level: u32) -> Result<()> {
        use vk::ImageViewType as View;
        let plain = match self.ty.shape {
            Shape::Dim1 => View::TYPE_1D,
            Shape::Dim2 => View::TYPE_2D,
            Shape::Dim3 => View::TYPE_3D,
            Shape::Dim1Array => View::TYPE_1D_ARRAY,
            // A cube's texels can be fetched only as layers.
            Shape::Dim2Array | Shape::Cube => View::TYPE_2D_ARRAY,
        };
        let mut wanted = vec![
            (Binding::Sampled, plain, vk::REMAINING_MIP_LEVELS),
            (Binding::Storage, plain, 1),
        ];
        wanted.extend((self.ty.shape == Shape::Cube).then_some((
            Binding::Cube,
            View::CUBE,
            vk::REMAINING_MIP_LEVELS,
        )));
        let mut views = Vec::new();
        for (binding, kind, count) in wanted {
            let info = vk::ImageViewCreateInfo::default()
                .image(self.raw)
                .view_type(kind);
            let info = info
                .format(format(self.ty.channel, self.ty.order))
                .subresource_range(levels(level, count));
            // SAFETY: the image is bound, and has this level, format and kind.
            let view = unsafe { self.table.context.device.create_image_view(&info, None) };
            let view = view.map_err(failed("vkCreateImageView"))?;
            self.views.push(view);
            views.push((binding, view));
        }
        // SAFETY: the views last as long as the slot.
        self.slots.push(unsafe { self.table.insert(&views) }?);
        Ok(())
    }

    /// The copy between a part of a level and the start of a buffer.
    fn copy(&self, level: usize, part: &Part) -> [vk::BufferImageCopy; 1] {
        let ([x, y, z], layer) = split(self.ty.shape, part.start, 0);
        let ([width, height, depth], layers) = split(self.ty.shape, part.size, 1);
        let target = vk::ImageSubresourceLayers::default()
            .aspect_mask(COLOR)
            .mip_level(level as u32);
        [vk::BufferImageCopy::default()
            .image_subresource(target.base_array_layer(layer).layer_count(layers))
            .image_offset(vk::Offset3D {
                x: x as i32,
                y: y as i32,
                z: z as i32,
            })
            .image_extent(vk::Extent3D {
                width,
                height,
                depth,
            })]
    }

    /// # Safety
    ///
    /// `commands` must be recording, and this must be the image's first use.
    unsafe fn clear(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let all = levels(0, vk::REMAINING_MIP_LEVELS);
        let barriers = [vk::ImageMemoryBarrier2::default()
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_TRANSFER)
            .dst_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
            .new_layout(GENERAL)
            .image(self.raw)
            .subresource_range(all)];
        // SAFETY: passed on to the caller.
        unsafe {
            device.cmd_pipeline_barrier2(
                commands,
                &vk::DependencyInfo::default().image_memory_barriers(&barriers),
            );
            device.cmd_clear_color_image(commands, self.raw, GENERAL, &Default::default(), &[all]);
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let context = &self.table.context;
        self.table.remove(&self.slots);
        // SAFETY: its buffer is dropped only once the queue has done with it.
        unsafe {
            self.views
                .iter()
                .for_each(|&view| context.device.destroy_image_view(view, None));
            context.device.destroy_image(self.raw, None);
        }
        if let Err(error) = lock(&context.allocator).free(std::mem::take(&mut self.allocation)) {
            tracing::warn!(%error, "cannot free an image");
        }
    }
}

impl Vulkan {
    /// The descriptors, which are made when they are first needed.
    pub(super) fn table(&self) -> Result<Arc<Table>> {
        let mut table = lock(&self.table);
        match &*table {
            Some(table) => Ok(table.clone()),
            // SAFETY: only a target that has images leads here.
            None => Ok(table
                .insert(Arc::new(unsafe { Table::new(self.stream.context()) }?))
                .clone()),
        }
    }
}

impl NativeImages for Vulkan {
    fn backing(&self) -> Backing {
        Backing::Descriptors
    }

    fn attach(&self, memory: &Handle, ty: ImageType, extents: &[Extent]) -> Result<Vec<u64>> {
        let memory = memory.get::<Memory>();
        let table = self.table()?;
        let make = || {
            extents
                .iter()
                .map(|&extent| Image::new(&table, ty, extent))
                .collect::<Result<Vec<_>>>()
        };
        // Images that have been dropped may still hold memory and slots.
        let images =
            make().or_else(|_| self.stream.reclaim(Place::Device, 0).and_then(|()| make()))?;
        let images = memory.images.get_or_init(|| images);
        self.stream
            // SAFETY: the batch is recording, and the images are new.
            .record([(memory, true)], |device, commands| unsafe {
                images
                    .iter()
                    .for_each(|image| image.clear(device, commands));
            })?;
        Ok(images
            .iter()
            .flat_map(|image| &image.slots)
            .map(|&slot| slot.into())
            .collect())
    }

    fn write_level(&self, level: Level<'_>, data: &[u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        let image = &memory.images()[level.image];
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            let staging = Memory::staged(&self.stream, &data[part.bytes.clone()])?;
            self.stream.record(
                [(&staging, false), (memory, true)],
                // SAFETY: the batch is recording, and the part is within the level and fills the
                // buffer.
                |device, commands| unsafe {
                    device.cmd_copy_buffer_to_image(
                        commands,
                        staging.raw,
                        image.raw,
                        GENERAL,
                        &image.copy(level.level, &part),
                    );
                },
            )?;
            self.stream.pace()?;
        }
        Ok(())
    }

    fn read_level(&self, level: Level<'_>, data: &mut [u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        let image = &memory.images()[level.image];
        let staging = Memory::new(&self.stream, data.len().min(STAGING_BYTES), Place::Staging)?;
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            self.stream.record(
                [(memory, false), (&staging, true)],
                // SAFETY: the batch is recording, and the part is within the level and the buffer.
                |device, commands| unsafe {
                    device.cmd_copy_image_to_buffer(
                        commands,
                        image.raw,
                        GENERAL,
                        staging.raw,
                        &image.copy(level.level, &part),
                    );
                },
            )?;
            self.sync()?;
            staging.copy_out(&mut data[part.bytes]);
        }
        Ok(())
    }
}
