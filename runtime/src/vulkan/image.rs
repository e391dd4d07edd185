//! Vulkan images. They belong to the buffer of their headers, whose history and lifetime stand for
//! theirs.
//!
//! They stay in the general layout, so the stream's memory barriers order them too.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use spirl_codegen::catalog::image::{Backing, Binding};
use spirl_targets::image::{
    CHANNEL_ORDERS, CHANNEL_TYPES, ChannelOrder, ChannelType, ImageType, Shape, holds_integers,
};

use super::allocator::Allocation;
use super::buffer::Residence;
use super::context::Context;
use super::descriptors::{Table, View};
use super::failure::Request;
use super::features::Features;
use super::memory::{Memory, STAGING_BYTES};
use super::{Vulkan, failed};
use crate::backend::{Backend, Handle};
use crate::image::{Extent, Level, NativeImages, Part, check_size};
use crate::{Result, lock};

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

fn format(channel: ChannelType, order: ChannelOrder) -> vk::Format {
    use vk::Format as F;
    let (one_channel, four_channels) = match channel {
        ChannelType::Unorm8 => (F::R8_UNORM, F::R8G8B8A8_UNORM),
        ChannelType::Float16 => (F::R16_SFLOAT, F::R16G16B16A16_SFLOAT),
        ChannelType::Sint32 => (F::R32_SINT, F::R32G32B32A32_SINT),
        ChannelType::Uint32 => (F::R32_UINT, F::R32G32B32A32_UINT),
        _ => (F::R32_SFLOAT, F::R32G32B32A32_SFLOAT),
    };
    if order == ChannelOrder::Rgba {
        four_channels
    } else {
        one_channel
    }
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
        let filter = if holds_integers(channel) {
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
        && CHANNEL_TYPES.iter().all(|&channel| {
            CHANNEL_ORDERS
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

/// A position or a size on Vulkan's three axes, with the layers apart.
struct Coordinates {
    x: u32,
    y: u32,
    z: u32,
    layer: u32,
}

impl Coordinates {
    /// `absent` is the value of a coordinate that the shape lacks.
    fn split(shape: Shape, mut index: [u32; 3], absent: u32) -> Self {
        let mut layer = absent;
        if shape.is_layered() {
            layer = std::mem::replace(&mut index[shape.axes()], absent);
        }
        let [x, y, z] = index;
        Self { x, y, z, layer }
    }

    fn of_size(shape: Shape, size: [u32; 3]) -> Self {
        Self::split(shape, size, 1)
    }

    fn of_position(shape: Shape, position: [u32; 3]) -> Self {
        Self::split(shape, position, 0)
    }

    fn extent(&self) -> vk::Extent3D {
        vk::Extent3D {
            width: self.x,
            height: self.y,
            depth: self.z,
        }
    }

    fn offset(&self) -> vk::Offset3D {
        vk::Offset3D {
            x: self.x as i32,
            y: self.y as i32,
            z: self.z as i32,
        }
    }
}

fn create_info(ty: ImageType, extent: Extent) -> vk::ImageCreateInfo<'static> {
    let size = Coordinates::of_size(ty.shape, extent.size);
    let mut info = vk::ImageCreateInfo::default()
        // Vulkan numbers its types of one, two and three axes from zero.
        .image_type(vk::ImageType::from_raw(ty.shape.axes() as i32 - 1))
        .format(format(ty.channel, ty.order))
        .extent(size.extent())
        .mip_levels(extent.levels as u32)
        .array_layers(size.layer)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
    if ty.shape == Shape::Cube {
        info.flags = vk::ImageCreateFlags::CUBE_COMPATIBLE;
    }
    info
}

/// The largest image of one kind that a device can make.
struct Limits {
    size: [u32; 3],
    bytes: u64,
}

impl Limits {
    fn query(context: &Context, shape: Shape, info: &vk::ImageCreateInfo<'_>) -> Result<Self> {
        let instance = &context.device.instance.raw;
        // SAFETY: the physical device is the instance's.
        let most = unsafe {
            instance.get_physical_device_image_format_properties(
                context.physical,
                info.format,
                info.image_type,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        let most = most.map_err(failed("vkGetPhysicalDeviceImageFormatProperties"))?;
        let vk::Extent3D {
            width,
            height,
            depth,
        } = most.max_extent;
        let mut size = [width, height, depth];
        if shape.is_layered() {
            size[shape.axes()] = most.max_array_layers;
        }
        Ok(Self {
            size,
            bytes: context.largest_allocation.min(most.max_resource_size),
        })
    }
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
        let device = &context.device;
        let info = create_info(ty, extent);
        let limits = Limits::query(context, ty.shape, &info)?;
        let bytes = check_size(ty, extent.size, limits.size, limits.bytes)?;
        let request = Request::Image { bytes };

        // SAFETY: the description is within the limits that were just read.
        let raw = unsafe { device.create_image(&info, None) }
            .map_err(request.refused("vkCreateImage"))?;
        // From here on, an early return drops the image, which frees whatever it has by then.
        let mut image = Self {
            raw,
            ty,
            allocation: Allocation::default(),
            views: Vec::new(),
            slots: Vec::new(),
            table: table.clone(),
        };
        // SAFETY: the image is this device's.
        let requirements = unsafe { device.get_image_memory_requirements(raw) };
        if requirements.size > limits.bytes {
            return Err(request.no_room());
        }
        let allocation = lock(&context.allocator).for_image(requirements);
        image.allocation = allocation.map_err(|error| request.not_allocated(error))?;
        let allocation = &image.allocation;
        // SAFETY: the memory meets the image's requirements.
        unsafe { device.bind_image_memory(raw, allocation.memory, allocation.offset) }
            .map_err(request.refused("vkBindImageMemory"))?;
        for level in 0..extent.levels as u32 {
            image.add_slot(level)?;
        }
        Ok(image)
    }

    /// Gives the next level its views and its slot.
    fn add_slot(&mut self, level: u32) -> Result<()> {
        let mut views = vec![
            self.add_view(Binding::Sampled, level)?,
            self.add_view(Binding::Storage, level)?,
        ];
        if self.ty.shape == Shape::Cube {
            views.push(self.add_view(Binding::Cube, level)?);
        }
        // SAFETY: the views last as long as the slot.
        self.slots.push(unsafe { self.table.insert(&views) }?);
        Ok(())
    }

    fn add_view(&mut self, binding: Binding, level: u32) -> Result<View> {
        let view_type = match self.ty.shape {
            Shape::Dim1 => vk::ImageViewType::TYPE_1D,
            Shape::Dim2 => vk::ImageViewType::TYPE_2D,
            Shape::Dim3 => vk::ImageViewType::TYPE_3D,
            Shape::Dim1Array => vk::ImageViewType::TYPE_1D_ARRAY,
            Shape::Cube if matches!(binding, Binding::Cube) => vk::ImageViewType::CUBE,
            // A cube's texels can be fetched only as layers.
            Shape::Dim2Array | Shape::Cube => vk::ImageViewType::TYPE_2D_ARRAY,
        };
        // A sample sees the smaller levels too.
        let count = match binding {
            Binding::Storage => 1,
            _ => vk::REMAINING_MIP_LEVELS,
        };
        let info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(view_type)
            .format(format(self.ty.channel, self.ty.order))
            .subresource_range(levels(level, count));
        // SAFETY: the image is bound, and has this level, format and type.
        let raw = unsafe { self.table.context.device.create_image_view(&info, None) };
        let raw = raw.map_err(failed("vkCreateImageView"))?;
        self.views.push(raw);
        Ok(View { binding, raw })
    }

    /// The copy between a part of a level and the start of a buffer.
    fn region(&self, level: usize, part: &Part) -> vk::BufferImageCopy {
        let start = Coordinates::of_position(self.ty.shape, part.start);
        let size = Coordinates::of_size(self.ty.shape, part.size);
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(COLOR)
            .mip_level(level as u32)
            .base_array_layer(start.layer)
            .layer_count(size.layer);
        vk::BufferImageCopy::default()
            .image_subresource(layers)
            .image_offset(start.offset())
            .image_extent(size.extent())
    }

    /// Moves the image to the general layout, and fills it with zeros.
    ///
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
            for &view in &self.views {
                context.device.destroy_image_view(view, None);
            }
            context.device.destroy_image(self.raw, None);
        }
        lock(&context.allocator).free(std::mem::take(&mut self.allocation));
    }
}

impl Vulkan {
    /// The descriptors, which are made when they are first needed.
    pub(super) fn table(&self) -> Result<Arc<Table>> {
        let mut table = lock(&self.table);
        if let Some(table) = &*table {
            return Ok(table.clone());
        }
        // SAFETY: only a target that has images leads here.
        let made = Arc::new(unsafe { Table::new(self.stream.context()) }?);
        *table = Some(made.clone());
        Ok(made)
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
        let images = make().or_else(|_| {
            // Images that have been dropped may still hold memory and slots.
            self.stream.free_all_unused()?;
            make()
        })?;
        let images = memory.images.get_or_init(|| images);
        let uses = [memory.written()];
        self.stream.record(uses, |device, commands| {
            for image in images {
                // SAFETY: the batch is recording, and the image is new.
                unsafe { image.clear(device, commands) };
            }
        })?;
        let slots = images.iter().flat_map(|image| &image.slots);
        Ok(slots.map(|&slot| slot.into()).collect())
    }

    fn write_level(&self, level: Level<'_>, data: &[u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        let image = &memory.images()[level.image];
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            let staging = Memory::staged(&self.stream, &data[part.bytes.clone()])?;
            let regions = [image.region(level.level, &part)];
            let uses = [staging.read(), memory.written()];
            // SAFETY: the batch is recording, and the part is within the level and the buffer.
            self.stream.record(uses, |device, commands| unsafe {
                device.cmd_copy_buffer_to_image(
                    commands,
                    staging.raw,
                    image.raw,
                    GENERAL,
                    &regions,
                );
            })?;
            self.stream.pace()?;
        }
        Ok(())
    }

    fn read_level(&self, level: Level<'_>, data: &mut [u8]) -> Result<()> {
        let memory = level.memory.get::<Memory>();
        let image = &memory.images()[level.image];
        let staging = Memory::new(&self.stream, data.len().min(STAGING_BYTES), Residence::Host)?;
        for part in Part::all(image.ty, level.size, STAGING_BYTES) {
            let regions = [image.region(level.level, &part)];
            let uses = [memory.read(), staging.written()];
            // SAFETY: the batch is recording, and the part is within the level and the buffer.
            self.stream.record(uses, |device, commands| unsafe {
                device.cmd_copy_image_to_buffer(
                    commands,
                    image.raw,
                    GENERAL,
                    staging.raw,
                    &regions,
                );
            })?;
            self.sync()?;
            staging.copy_out(&mut data[part.bytes]);
        }
        Ok(())
    }
}
