//! The logical device, which every other Vulkan object keeps alive.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use ash::{khr::pipeline_executable_properties, vk};
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};

use super::adapter::Adapter;
use super::failed;
use super::instance::Instance;
use crate::{Error, Result};

pub struct Context {
    /// Declared before `device`, so that it frees its blocks first.
    pub allocator: Mutex<Allocator>,
    pub device: Logical,
    /// The layout of every pipeline without images: all the push constants that the device has, and no descriptors.
    pub layout: vk::PipelineLayout,
    pub pipeline_cache: vk::PipelineCache,
    pub physical: vk::PhysicalDevice,
    pub argument_bytes: u32,
    pub largest_buffer: u64,
    pub pins_subgroups: bool,
    pub executables: Option<pipeline_executable_properties::Device>,
}

pub struct Logical {
    raw: ash::Device,
    pub instance: Arc<Instance>,
}

impl Context {
    /// # Safety
    ///
    /// `adapter` must come from `instance`.
    pub unsafe fn new(instance: Arc<Instance>, adapter: &Adapter) -> Result<Self> {
        let info = &adapter.info;
        // SAFETY: the features and the family were read from this device.
        let raw = unsafe { adapter.features.create_device(&instance.raw, adapter.physical, adapter.family) }
            .map_err(|error| Error::no_device(&info.id, format!("{} would not start ({error:?})", info.name)))?;
        let device = Logical { raw, instance };
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: device.instance.raw.clone(),
            device: device.raw.clone(),
            physical_device: adapter.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: Default::default(),
        })
        .map_err(|error| Error::Driver(format!("cannot manage the memory of {}: {error}", info.name)))?;

        let mut context = Self {
            allocator: Mutex::new(allocator),
            executables: (adapter.features.executables)
                .map(|_| pipeline_executable_properties::Device::new(&device.instance.raw, &device)),
            device,
            layout: vk::PipelineLayout::null(),
            pipeline_cache: vk::PipelineCache::null(),
            physical: adapter.physical,
            argument_bytes: info.target.limits.argument_bytes,
            largest_buffer: adapter.largest_buffer,
            pins_subgroups: adapter.pins_subgroups,
        };
        let size = context.argument_bytes;
        let ranges = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(size)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let device = &context.device;
        // SAFETY: the range is the device's limit, and `drop` destroys whichever of the two was made.
        unsafe {
            context.layout = device.create_pipeline_layout(&layout, None).map_err(failed("vkCreatePipelineLayout"))?;
            context.pipeline_cache =
                device.create_pipeline_cache(&Default::default(), None).map_err(failed("vkCreatePipelineCache"))?;
        }
        Ok(context)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever used these held the context.
        unsafe {
            self.device.destroy_pipeline_cache(self.pipeline_cache, None);
            self.device.destroy_pipeline_layout(self.layout, None);
        }
    }
}

impl Deref for Logical {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for Logical {
    fn drop(&mut self) {
        // SAFETY: each object of the device held the context, so all are gone.
        unsafe { self.raw.destroy_device(None) }
    }
}
