//! The logical device, which every other Vulkan object keeps alive.

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ash::{ext::debug_utils, khr::pipeline_executable_properties, vk};
use gpu_allocator::vulkan::AllocatorCreateDesc;

use super::adapter::Adapter;
use super::allocator::Allocator;
use super::cache::{Folder, Owner};
use super::instance::{Instance, lifetimes};
use super::queues::{Plan, Queues};
use super::stream::Roster;
use super::{failed, spares};
use crate::{Error, Result, lock};

pub struct Context {
    /// Declared before `device`, so that it frees its blocks first.
    pub allocator: Mutex<Allocator>,
    pub device: Logical,
    /// The layout of every pipeline without images: all the push constants that the device has, and
    /// no descriptors.
    pub layout: vk::PipelineLayout,
    /// Where compiled pipelines are kept, if anywhere.
    pub cache_folder: Mutex<Option<Arc<Folder>>>,
    /// Tells this device's pipelines apart from others' in that folder.
    pub cache_owner: Owner,
    pub physical: vk::PhysicalDevice,
    pub argument_bytes: u32,
    pub largest_allocation: u64,
    pub largest_buffer: u64,
    /// The most local memory that an invocation can have, where that is known.
    pub local_bytes: Option<u64>,
    /// The size of the largest heap that is the device's own.
    pub memory_bytes: u64,
    pub kind: vk::PhysicalDeviceType,
    pub queues: Queues,
    pub streams: Roster,
    pub pins_subgroups: bool,
    /// The extension that gives a pipeline's statistics.
    pub executables: Option<pipeline_executable_properties::Device>,
    /// The extension that tells tools of names and labels.
    pub debug_utils: Option<debug_utils::Device>,
    /// What making a buffer returns, in place of reaching the driver.
    #[cfg(test)]
    pub injected: Mutex<Option<vk::Result>>,
}

/// A `VkDevice`.
pub struct Logical {
    raw: ash::Device,
    pub instance: Arc<Instance>,
    fate: Fate,
}

/// What becomes of a `VkDevice` that spirl has done with.
#[derive(Clone, Copy)]
enum Fate {
    Destroyed,
    /// It joins the [`spares`] of this physical device.
    Kept(vk::PhysicalDevice),
    /// It is an application's.
    Lent,
}

impl Context {
    /// Creates the adapter's device, or adopts the one that is `lent`.
    ///
    /// # Safety
    ///
    /// `adapter` must come from `instance`. A device that is `lent` must be the adapter's, with its
    /// features.
    pub unsafe fn new(
        instance: Arc<Instance>,
        adapter: &Adapter,
        lent: Option<ash::Device>,
    ) -> Result<Self> {
        let info = &adapter.info;
        let is_lent = lent.is_some();
        let (fate, existing) = match lent {
            Some(_) => (Fate::Lent, lent),
            None if adapter.keeps_devices => {
                (Fate::Kept(adapter.physical), spares::take(adapter.physical))
            }
            None => (Fate::Destroyed, None),
        };
        let raw = &instance.raw;
        // SAFETY: the adapter is the instance's.
        let families = unsafe { raw.get_physical_device_queue_family_properties(adapter.physical) };
        let plan = Plan::new(&families, adapter.family);
        let raw = match existing {
            Some(device) => Ok(device),
            None => {
                let features = &adapter.features;
                let _alone = lifetimes();
                // SAFETY: the features and the queues were read from this device.
                unsafe {
                    features.create_device(&instance.raw, adapter.physical, &plan.create_infos())
                }
            }
        };
        let raw = raw.map_err(|error| {
            Error::no_device(
                &info.id,
                format!("{} would not start ({error:?})", info.name),
            )
        })?;
        let device = Logical {
            raw,
            instance,
            fate,
        };
        let library = gpu_allocator::vulkan::Allocator::new(&AllocatorCreateDesc {
            instance: device.instance.raw.clone(),
            device: device.raw.clone(),
            physical_device: adapter.physical,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: Default::default(),
        })
        .map_err(|error| {
            Error::Driver(format!(
                "cannot manage the memory of {}: {error}",
                info.name
            ))
        })?;

        let queues = if is_lent {
            Queues::default()
        } else {
            // SAFETY: a device of spirl's own has those queues.
            unsafe { Queues::new(&device, plan) }
        };
        let instance = &device.instance.raw;
        // SAFETY: the adapter is the instance's.
        let memory = unsafe { instance.get_physical_device_memory_properties(adapter.physical) };
        // SAFETY: likewise.
        let properties = unsafe { instance.get_physical_device_properties(adapter.physical) };
        let heaps = memory.memory_heaps_as_slice().iter();
        let own_heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let mut context = Self {
            memory_bytes: own_heaps.map(|heap| heap.size).max().unwrap_or(0),
            kind: properties.device_type,
            debug_utils: (device.instance.has_debug_utils)
                .then(|| debug_utils::Device::new(instance, &device)),
            allocator: Mutex::new(Allocator::new(library, adapter.overflow_types.clone())),
            executables: (adapter.features.executables).map(|_| {
                pipeline_executable_properties::Device::new(&device.instance.raw, &device)
            }),
            queues,
            streams: Roster::default(),
            device,
            layout: vk::PipelineLayout::null(),
            cache_folder: Mutex::default(),
            cache_owner: adapter.cache_owner,
            #[cfg(test)]
            injected: Mutex::default(),
            physical: adapter.physical,
            argument_bytes: info.target.limits.argument_bytes,
            largest_allocation: adapter.largest_allocation,
            // Binding a sparse buffer takes a queue.
            largest_buffer: if is_lent {
                adapter.largest_allocation
            } else {
                adapter.largest_buffer
            },
            local_bytes: adapter.local_bytes,
            pins_subgroups: adapter.pins_subgroups,
        };
        let size = context.argument_bytes;
        let ranges = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(size)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let device = &context.device;
        // SAFETY: the range is the device's limit.
        context.layout = unsafe { device.create_pipeline_layout(&layout, None) }
            .map_err(failed("vkCreatePipelineLayout"))?;
        Ok(context)
    }

    pub fn cache_pipelines(&self, folder: &Path) {
        *lock(&self.cache_folder) = Some(Arc::new(Folder::new(folder)));
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: whatever used it held the context.
        unsafe { self.device.destroy_pipeline_layout(self.layout, None) }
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
        match self.fate {
            Fate::Lent => {}
            // SAFETY: no other thread has its queues. This fails if the device is lost.
            Fate::Kept(physical) if unsafe { self.raw.device_wait_idle() }.is_ok() => {
                spares::keep(physical, self.raw.clone());
            }
            Fate::Kept(_) | Fate::Destroyed => {
                let _alone = lifetimes();
                // SAFETY: each object of the device held the context, so all are gone.
                unsafe { self.raw.destroy_device(None) }
            }
        }
    }
}
