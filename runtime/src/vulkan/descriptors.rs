//! The one descriptor set, through which kernels reach the driver's images.
//!
//! Its bindings are arrays. Every mip level of every image has a *slot*, which is one index in all
//! of those arrays, and is the handle in that level's header. A slot is written only while no
//! launch can use it, so the set stays bound to batches in flight.

use std::sync::{Arc, Mutex};

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Kind};
use spirl_codegen::catalog::image::{Binding, SAMPLERS, sampler_index};
use spirl_targets::image::{ADDRESSES, Address};

use super::context::Context;
use super::failed;
use crate::{Error, Result, lock};

/// The levels that can exist at once. Any device with `descriptorIndexing` allows 500,000
/// descriptors.
const SLOTS: u32 = 1 << 15;

/// A slot is two sampled images and one for storage.
const DESCRIPTORS_PER_SLOT: u32 = 3;

/// Whether the set is within a device's limits.
pub fn fit(limits: &vk::PhysicalDeviceVulkan12Properties<'_>) -> bool {
    let all = [
        limits.max_update_after_bind_descriptors_in_all_pools,
        limits.max_per_stage_update_after_bind_resources,
        limits.max_per_stage_descriptor_update_after_bind_sampled_images,
        limits.max_per_stage_descriptor_update_after_bind_storage_images,
        limits.max_descriptor_set_update_after_bind_sampled_images,
        limits.max_descriptor_set_update_after_bind_storage_images,
    ];
    all.iter()
        .all(|&limit| limit >= DESCRIPTORS_PER_SLOT * SLOTS + SAMPLERS)
}

/// The descriptor set, and which of its slots are free.
pub struct Table {
    /// The layout of the pipelines that use images: this set, and the same push constants as the
    /// others.
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
    /// Also guards the writes to the set.
    free: Mutex<Vec<u32>>,
    set_layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    samplers: [vk::Sampler; SAMPLERS as usize],
    pub context: Arc<Context>,
}

/// One view of a level, and the binding that it goes in.
pub struct View {
    pub binding: Binding,
    pub raw: vk::ImageView,
}

/// The samplers that there are for each way of addressing. Integers cannot be interpolated.
#[derive(Clone, Copy, PartialEq)]
enum Filter {
    Nearest,
    Linear,
    NearestInteger,
}

impl Filter {
    const ALL: [Self; 3] = [Self::Nearest, Self::Linear, Self::NearestInteger];

    /// The position of its sampler among the set's.
    fn index(self, address: Address) -> usize {
        sampler_index(address, self == Self::Linear, self == Self::NearestInteger) as usize
    }

    fn sampler(self, address: Address) -> vk::SamplerCreateInfo<'static> {
        use vk::SamplerAddressMode as Mode;
        let mode = match address {
            Address::ClampToBorder => Mode::CLAMP_TO_BORDER,
            Address::Repeat => Mode::REPEAT,
            Address::MirroredRepeat => Mode::MIRRORED_REPEAT,
            _ => Mode::CLAMP_TO_EDGE,
        };
        let nearest = vk::SamplerCreateInfo::default()
            .mag_filter(vk::Filter::NEAREST)
            .min_filter(vk::Filter::NEAREST)
            .mipmap_mode(vk::SamplerMipmapMode::NEAREST)
            .address_mode_u(mode)
            .address_mode_v(mode)
            .address_mode_w(mode)
            .max_lod(vk::LOD_CLAMP_NONE)
            .border_color(vk::BorderColor::FLOAT_TRANSPARENT_BLACK);
        match self {
            Self::Nearest => nearest,
            Self::Linear => nearest
                .mag_filter(vk::Filter::LINEAR)
                .min_filter(vk::Filter::LINEAR)
                .mipmap_mode(vk::SamplerMipmapMode::LINEAR),
            Self::NearestInteger => nearest.border_color(vk::BorderColor::INT_TRANSPARENT_BLACK),
        }
    }
}

fn kind(binding: Binding) -> Kind {
    match binding {
        Binding::Sampled | Binding::Cube => Kind::SAMPLED_IMAGE,
        Binding::Storage => Kind::STORAGE_IMAGE,
        Binding::Sampler => Kind::SAMPLER,
    }
}

impl Table {
    /// # Safety
    ///
    /// The device must have the features that [`super::image::is_supported`] asks for.
    pub unsafe fn new(context: &Arc<Context>) -> Result<Self> {
        let device = &context.device;
        // The handles start as null, so after an early return `drop` destroys only what was made.
        let mut table = Self {
            layout: vk::PipelineLayout::null(),
            set: vk::DescriptorSet::null(),
            free: Mutex::new((0..SLOTS).rev().collect()),
            set_layout: vk::DescriptorSetLayout::null(),
            pool: vk::DescriptorPool::null(),
            samplers: Default::default(),
            context: context.clone(),
        };
        for &address in ADDRESSES {
            for filter in Filter::ALL {
                // SAFETY: the description needs no feature.
                let made = unsafe { device.create_sampler(&filter.sampler(address), None) };
                table.samplers[filter.index(address)] = made.map_err(failed("vkCreateSampler"))?;
            }
        }

        let stages = vk::ShaderStageFlags::COMPUTE;
        let array = |binding: Binding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding as u32)
                .stage_flags(stages)
                .descriptor_type(kind(binding))
                .descriptor_count(SLOTS)
        };
        let samplers = table.samplers;
        let bindings = [
            array(Binding::Sampled),
            array(Binding::Storage),
            array(Binding::Cube),
            array(Binding::Sampler).immutable_samplers(&samplers),
        ];
        let changing =
            Flags::PARTIALLY_BOUND | Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING;
        let flags = [changing, changing, changing, Flags::empty()];
        let mut flags =
            vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let set_layout = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL)
            .bindings(&bindings)
            .push_next(&mut flags);
        let sizes = bindings.map(|it| vk::DescriptorPoolSize {
            ty: it.descriptor_type,
            descriptor_count: it.descriptor_count,
        });
        let pool = vk::DescriptorPoolCreateInfo::default()
            .flags(vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND)
            .max_sets(1)
            .pool_sizes(&sizes);
        let ranges = [vk::PushConstantRange::default()
            .stage_flags(stages)
            .size(context.argument_bytes)];
        // SAFETY: the caller vouches for the features, and the pool has room for exactly this set.
        unsafe {
            table.set_layout = device
                .create_descriptor_set_layout(&set_layout, None)
                .map_err(failed("vkCreateDescriptorSetLayout"))?;
            table.pool = device
                .create_descriptor_pool(&pool, None)
                .map_err(failed("vkCreateDescriptorPool"))?;
            let sets = [table.set_layout];
            let allocate = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(table.pool)
                .set_layouts(&sets);
            table.set = device
                .allocate_descriptor_sets(&allocate)
                .map_err(failed("vkAllocateDescriptorSets"))?[0];
            let layout = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&ranges);
            table.layout = device
                .create_pipeline_layout(&layout, None)
                .map_err(failed("vkCreatePipelineLayout"))?;
        }
        Ok(table)
    }

    /// Puts the views of one level in a free slot.
    ///
    /// # Safety
    ///
    /// Each view must be this device's and suit its binding, and must outlive the launches that are
    /// given the slot.
    pub unsafe fn insert(&self, views: &[View]) -> Result<u32> {
        let mut free = lock(&self.free);
        let slot = free.pop().ok_or_else(|| {
            Error::Limit(format!(
                "a device's images can have {SLOTS} mip levels in all; drop some images first"
            ))
        })?;
        for &View { binding, raw } in views {
            let info = [vk::DescriptorImageInfo::default()
                .image_view(raw)
                .image_layout(vk::ImageLayout::GENERAL)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .dst_binding(binding as u32)
                .dst_array_element(slot)
                .descriptor_type(kind(binding))
                .image_info(&info);
            // SAFETY: the lock is held, no launch uses a free slot, and the caller vouches for the
            // view.
            unsafe { self.context.device.update_descriptor_sets(&[write], &[]) };
        }
        Ok(slot)
    }

    /// Frees slots that no unfinished launch uses.
    pub fn remove(&self, slots: &[u32]) {
        lock(&self.free).extend(slots);
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let device = &self.context.device;
        // SAFETY: each pipeline and image holds the table, and a batch holds those. Null handles
        // are ignored.
        unsafe {
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_pool(self.pool, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            for sampler in self.samplers {
                device.destroy_sampler(sampler, None);
            }
        }
    }
}
