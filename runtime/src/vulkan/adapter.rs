//! Physical devices: which can be used, which is best, and what opening one needs to know.

use std::cmp::Reverse;

use ash::vk;
use spirl_targets::{Capability, TargetInternals};

use super::cache::Owner;
use super::features::Features;
use super::instance::Instance;
use super::target::{Properties, pins_subgroups, target};
use super::{allocator, arrays, cores, descriptors, driver, image, matrices};
use crate::timing::Clock;
use crate::{DeviceInfo, DeviceKind};

/// A device, or the reason why it cannot be used.
pub type Examined = Result<Adapter, String>;

/// A physical device that has everything essential.
pub struct Adapter {
    pub physical: vk::PhysicalDevice,
    pub info: DeviceInfo,
    pub features: Features,
    /// The family of the queue that runs kernels.
    pub family: u32,
    /// `None` if that queue has no timestamps.
    pub clock: Option<Clock>,
    pub largest_allocation: u64,
    /// This is more than the largest allocation where buffers can be sparse.
    pub largest_buffer: u64,
    /// The most local memory that an invocation can have, where that is known.
    pub local_bytes: Option<u64>,
    /// Whether a pipeline can choose the width of its subgroups.
    pub pins_subgroups: bool,
    /// The types of memory that serve when the device's own is full.
    pub overflow_types: Vec<u32>,
    pub cache_owner: Owner,
    /// Whether a dropped device joins the [`spares`](super::spares).
    pub keeps_devices: bool,
    rank: Rank,
}

/// From the worst kind of device to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cpu,
    Other,
    Integrated,
    Discrete,
}

/// Every device in the loader's order, which gives each its number. There is at least one.
pub fn enumerate(instance: &Instance) -> Result<Vec<Examined>, String> {
    // SAFETY: the instance is alive.
    let devices = unsafe { instance.raw.enumerate_physical_devices() }.map_err(|error| {
        format!("the Vulkan loader found no device ({error:?}); install a driver, or use `sim`")
    })?;
    if devices.is_empty() {
        return Err("the Vulkan loader found no device; install a driver, or use `sim`".into());
    }
    // SAFETY: each handle is the instance's.
    let each =
        |(index, device)| unsafe { examine(instance, device, format!("vulkan:{index}"), None) };
    Ok(devices.into_iter().enumerate().map(each).collect())
}

/// The usable devices, best first. Equals keep the loader's order.
pub fn ranked(adapters: Vec<Examined>) -> Vec<Adapter> {
    let mut usable: Vec<_> = adapters.into_iter().flatten().collect();
    usable.sort_by_key(|adapter| Reverse(adapter.rank));
    usable
}

/// Describes a device with the `enabled` features, or else with all that it has.
///
/// # Safety
///
/// `physical` must be a device of `instance`.
pub unsafe fn examine(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    id: String,
    enabled: Option<&Features>,
) -> Examined {
    let raw = &instance.raw;
    // SAFETY: the caller vouches for the handle.
    let core = unsafe { raw.get_physical_device_properties(physical) };
    let name = core.device_name_as_c_str().unwrap_or_default();
    let name = name.to_string_lossy().into_owned();
    if core.api_version < vk::API_VERSION_1_3 {
        let minor = vk::api_version_minor(core.api_version);
        return Err(format!(
            "{name} has Vulkan 1.{minor}, and spirl needs 1.3; update its driver"
        ));
    }
    let failed = |error| format!("{name} could not be queried ({error:?})");
    let features = match enabled {
        Some(enabled) => enabled.clone(),
        // SAFETY: it has Vulkan 1.3.
        None => unsafe { Features::query(raw, physical) }.map_err(failed)?,
    };
    let missing = features.missing();
    if !missing.is_empty() {
        let missing = missing.join(" and ");
        return Err(format!("{name} lacks {missing}, which spirl needs"));
    }

    // SAFETY: the caller vouches for the handle.
    let families = unsafe { raw.get_physical_device_queue_family_properties(physical) };
    let family = compute_family(&families).ok_or_else(|| format!("{name} has no compute queue"))?;
    let queue = &families[family];
    // SAFETY: the device has Vulkan 1.3, and these features.
    let properties = unsafe { Properties::query(raw, physical, core.limits, &features) };

    let mut target = target(&name, &features, &properties);
    let matrix_stages = properties.matrix.cooperative_matrix_supported_stages;
    if matrix_stages.contains(vk::ShaderStageFlags::COMPUTE) {
        // SAFETY: the stages are set only where the device has the extension.
        unsafe { matrices::fill(&mut target, instance, physical, &features) }.map_err(failed)?;
        target.quirks_mut().matrix_shared_bytes = properties.matrix2.reserved_shared_bytes;
    }
    driver::check(&name, &properties.v12)?;
    // SAFETY: the caller vouches for the handle.
    let has_images = unsafe { image::is_supported(raw, physical, &features) };
    if has_images && descriptors::fit(&properties.v12) {
        target.capabilities.insert(Capability::ImageBasic);
    }

    let rank = match core.device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => Rank::Discrete,
        vk::PhysicalDeviceType::INTEGRATED_GPU => Rank::Integrated,
        vk::PhysicalDeviceType::CPU => Rank::Cpu,
        _ => Rank::Other,
    };
    let kind = if rank == Rank::Cpu {
        DeviceKind::Cpu
    } else {
        DeviceKind::Gpu
    };
    let largest_allocation = properties
        .v11
        .max_memory_allocation_size
        .min(properties.v13.max_buffer_size);
    // SAFETY: the caller vouches for the handle.
    let memory = unsafe { raw.get_physical_device_memory_properties(physical) };
    // A discrete GPU would crawl in the host's memory, so there a full device is an error.
    let overflow_types = match rank {
        Rank::Integrated => allocator::overflow_types(&memory),
        _ => Vec::new(),
    };
    let mut largest_buffer = largest_allocation;
    if features.core.sparse_binding == vk::TRUE
        && queue.queue_flags.contains(vk::QueueFlags::SPARSE_BINDING)
    {
        largest_buffer = largest_buffer.max(largest_sparse_buffer(&memory, rank, &properties));
    }
    let clock = (queue.timestamp_valid_bits > 0).then(|| Clock {
        bits: queue.timestamp_valid_bits,
        nanoseconds_per_tick: core.limits.timestamp_period.into(),
    });
    // SAFETY: the caller vouches for the handle, and it has Vulkan 1.3.
    let cores = unsafe { cores::query(raw, physical) };
    let driver = driver::identify(&properties.v12);
    Ok(Adapter {
        physical,
        info: DeviceInfo {
            id,
            name,
            driver: driver::describe(&properties.v12),
            kind,
            cores: cores.count,
            memory: Some(usable_heaps(&memory, rank).sum()),
            target,
        },
        family: family as u32,
        clock,
        largest_allocation,
        largest_buffer,
        local_bytes: arrays::local_bytes(driver, cores.invocations, largest_allocation),
        pins_subgroups: pins_subgroups(&features, &properties),
        overflow_types,
        cache_owner: Owner::of(&core),
        // The validation layer reports leaks only when a device is destroyed.
        keeps_devices: driver.may_deadlock_in_destroying() && !instance.is_validating(),
        features,
        rank,
    })
}

/// The sizes of the heaps that buffers may lie in.
fn usable_heaps(
    memory: &vk::PhysicalDeviceMemoryProperties,
    rank: Rank,
) -> impl Iterator<Item = u64> {
    let heaps = memory.memory_heaps_as_slice().iter();
    let usable = heaps.filter(move |heap| {
        rank == Rank::Integrated || heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)
    });
    usable.map(|heap| heap.size)
}

/// The size of the device's largest heap, if sparse buffers can safely be that large, and else
/// zero.
fn largest_sparse_buffer(
    memory: &vk::PhysicalDeviceMemoryProperties,
    rank: Rank,
    properties: &Properties,
) -> u64 {
    let room = usable_heaps(memory, rank).max().unwrap_or(0);
    // The limit is on all sparse buffers together: those that fill the memory, and one more that
    // fails to.
    if properties.limits.sparse_address_space_size / 2 < room {
        return 0;
    }
    room.min(properties.v13.max_buffer_size)
}

/// Prefers a family without graphics: on NVIDIA's, kernels with much workgroup memory run up to
/// twice as fast.
fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<usize> {
    let has = |index: usize, flag| families[index].queue_flags.contains(flag);
    (0..families.len())
        .filter(|&index| has(index, vk::QueueFlags::COMPUTE))
        .min_by_key(|&index| has(index, vk::QueueFlags::GRAPHICS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compute_only_family_wins() {
        use vk::QueueFlags as Q;
        let families = [
            Q::TRANSFER,
            Q::GRAPHICS | Q::COMPUTE,
            Q::COMPUTE | Q::TRANSFER,
        ]
        .map(|flags| vk::QueueFamilyProperties::default().queue_flags(flags));
        assert_eq!(
            [1, 2, 3].map(|count| compute_family(&families[..count])),
            [None, Some(1), Some(2)]
        );
    }
}
