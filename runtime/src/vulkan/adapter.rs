//! Physical devices: which can be used, which is best, and what each offers as a [`Target`].

use std::cmp::Reverse;

use ash::vk;
use spirl_targets::{Driver, Quirks, Target, TargetInternals};

use super::descriptors;
use super::extensions::Matrix2Properties;
use super::features::Features;
use super::instance::Instance;
use crate::{DeviceInfo, DeviceKind};

/// A physical device that has everything essential.
pub struct Adapter {
    pub physical: vk::PhysicalDevice,
    pub info: DeviceInfo,
    pub features: Features,
    pub family: u32,
    /// Zero if the queue has no clock.
    pub timestamp_bits: u32,
    /// Nanoseconds in one tick of the clock.
    pub timestamp_period: f32,
    pub largest_allocation: u64,
    /// It is more than that where buffers can be sparse.
    pub largest_buffer: u64,
    pub pins_subgroups: bool,
    pub cache_id: [u8; vk::UUID_SIZE],
    rank: u8,
}

#[derive(Default)]
struct Properties {
    limits: vk::PhysicalDeviceLimits,
    v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    matrix: vk::PhysicalDeviceCooperativeMatrixPropertiesKHR<'static>,
    matrix2: Matrix2Properties,
}

/// Every device in the loader's order, which gives each its number, or the reason why it cannot be
/// used.
pub fn enumerate(instance: &Instance) -> Result<Vec<Result<Adapter, String>>, String> {
    // SAFETY: the instance is alive.
    let devices = unsafe { instance.raw.enumerate_physical_devices() }.map_err(|error| {
        format!("the Vulkan loader found no device ({error:?}); install a driver, or use `sim`")
    })?;
    // SAFETY: each handle is the instance's.
    let each =
        |(index, device)| unsafe { examine(instance, device, format!("vulkan:{index}"), None) };
    Ok(devices.into_iter().enumerate().map(each).collect())
}

/// The usable devices, best first. Equals keep the loader's order.
pub fn ranked(adapters: Vec<Result<Adapter, String>>) -> Vec<Adapter> {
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
) -> Result<Adapter, String> {
    // SAFETY: the caller vouches for the handle.
    let core = unsafe { instance.raw.get_physical_device_properties(physical) };
    let name = core
        .device_name_as_c_str()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    if core.api_version < vk::API_VERSION_1_3 {
        let minor = vk::api_version_minor(core.api_version);
        return Err(format!(
            "{name} has Vulkan 1.{minor}, and spirl needs 1.3; update its driver"
        ));
    }
    let failed = |error| format!("{name} could not be queried ({error:?})");
    // SAFETY: it has Vulkan 1.3.
    let features = enabled
        .cloned()
        .map_or_else(|| unsafe { Features::query(&instance.raw, physical) }, Ok)
        .map_err(failed)?;
    let missing = features.missing();
    if !missing.is_empty() {
        return Err(format!(
            "{name} lacks {}, which spirl needs",
            missing.join(" and ")
        ));
    }

    // SAFETY: the caller vouches for the handle.
    let families = unsafe {
        instance
            .raw
            .get_physical_device_queue_family_properties(physical)
    };
    let family = compute_family(&families).ok_or_else(|| format!("{name} has no compute queue"))?;

    let mut properties = Properties {
        limits: core.limits,
        ..Properties::default()
    };
    let mut head = vk::PhysicalDeviceProperties2::default()
        .push_next(&mut properties.v11)
        .push_next(&mut properties.v12)
        .push_next(&mut properties.v13);
    if features.matrix.is_some() {
        head = head.push_next(&mut properties.matrix);
    }
    if features.matrix2.is_some() {
        head = head.push_next(&mut properties.matrix2);
    }
    // SAFETY: the device knows every structure in the chain.
    unsafe {
        instance
            .raw
            .get_physical_device_properties2(physical, &mut head)
    };

    let mut target = target(&name, &features, &properties);
    if properties
        .matrix
        .cooperative_matrix_supported_stages
        .contains(vk::ShaderStageFlags::COMPUTE)
    {
        // SAFETY: the stages are set only where the device has the extension.
        unsafe { super::matrices::fill(&mut target, instance, physical, &features) }
            .map_err(failed)?;
        target.quirks_mut().matrix_shared_bytes = properties.matrix2.reserved_shared_bytes;
    }

    let driver = [
        properties.v12.driver_name_as_c_str(),
        properties.v12.driver_info_as_c_str(),
    ]
    .map(|text| text.unwrap_or_default().to_string_lossy())
    .join(" ");
    if cuts_loops_short(&properties.v12) {
        return Err(format!(
            "{name} has the driver {driver}, which silently ends a kernel's loops after 65,535 \
             trips; install Mesa {FIRST_SOUND_LAVAPIPE} or later"
        ));
    }
    // SAFETY: the caller vouches for the handle.
    if unsafe { super::image::is_supported(&instance.raw, physical, &features) }
        && descriptors::fit(&properties.v12)
    {
        target
            .capabilities
            .insert(spirl_targets::Capability::ImageBasic);
    }

    let (kind, rank) = match core.device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => (DeviceKind::Gpu, 3),
        vk::PhysicalDeviceType::INTEGRATED_GPU => (DeviceKind::Gpu, 2),
        vk::PhysicalDeviceType::CPU => (DeviceKind::Cpu, 0),
        _ => (DeviceKind::Gpu, 1),
    };
    let largest_allocation = properties
        .v11
        .max_memory_allocation_size
        .min(properties.v13.max_buffer_size);
    let mut largest_buffer = largest_allocation;
    if features.core.sparse_binding == vk::TRUE
        && families[family]
            .queue_flags
            .contains(vk::QueueFlags::SPARSE_BINDING)
    {
        // SAFETY: the caller vouches for the handle.
        let memory = unsafe { instance.raw.get_physical_device_memory_properties(physical) };
        let heaps = memory.memory_heaps_as_slice().iter();
        let heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let room = heaps.map(|heap| heap.size).max().unwrap_or(0);
        // The limit is on all sparse buffers together: those that fill the memory, and one more
        // that fails to.
        if core.limits.sparse_address_space_size / 2 >= room {
            largest_buffer = room
                .min(properties.v13.max_buffer_size)
                .max(largest_allocation);
        }
    }
    Ok(Adapter {
        physical,
        info: DeviceInfo {
            id,
            name,
            driver,
            kind,
            target,
        },
        family: family as u32,
        timestamp_bits: families[family].timestamp_valid_bits,
        timestamp_period: core.limits.timestamp_period,
        largest_allocation,
        largest_buffer,
        pins_subgroups: pins_subgroups(&features, &properties),
        cache_id: core.pipeline_cache_uuid,
        features,
        rank,
    })
}

fn driver(properties: &vk::PhysicalDeviceVulkan12Properties<'_>) -> Driver {
    match properties.driver_id {
        vk::DriverId::NVIDIA_PROPRIETARY => Driver::Nvidia,
        vk::DriverId::MESA_LLVMPIPE => Driver::Lavapipe,
        _ if properties
            .driver_info_as_c_str()
            .is_ok_and(|info| info.to_bytes().starts_with(b"Mesa")) =>
        {
            Driver::Mesa
        }
        _ => Driver::Other,
    }
}

/// Mesa 22.3's lavapipe counts the trips of all a kernel's loops together, and 25.0's does not. No
/// code avoids that.
const FIRST_SOUND_LAVAPIPE: u32 = 25;

/// Old versions report 1 as their `driverVersion`, so this reads text such as
/// `Mesa 22.3.6 (LLVM 15.0.6)`.
fn cuts_loops_short(properties: &vk::PhysicalDeviceVulkan12Properties<'_>) -> bool {
    let info = properties
        .driver_info_as_c_str()
        .unwrap_or_default()
        .to_string_lossy();
    let major = info
        .strip_prefix("Mesa ")
        .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    driver(properties) == Driver::Lavapipe
        && major.is_some_and(|major| major < FIRST_SOUND_LAVAPIPE)
}

/// Prefers a family without graphics: on NVIDIA's, kernels with much workgroup memory run up to
/// twice as fast.
fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<usize> {
    let has = |index: usize, flag| families[index].queue_flags.contains(flag);
    (0..families.len())
        .filter(|&index| has(index, vk::QueueFlags::COMPUTE))
        .min_by_key(|&index| has(index, vk::QueueFlags::GRAPHICS))
}

fn all<const N: usize>(flags: [vk::Bool32; N]) -> bool {
    !flags.contains(&vk::FALSE)
}

fn pins_subgroups(features: &Features, properties: &Properties) -> bool {
    all([features.v13.subgroup_size_control])
        && properties
            .v13
            .required_subgroup_size_stages
            .contains(vk::ShaderStageFlags::COMPUTE)
}

/// The target, apart from its matrices.
fn target(name: &str, features: &Features, properties: &Properties) -> Target {
    use vk::{ShaderFloatControlsIndependence as Independence, SubgroupFeatureFlags as Subgroup};
    let Properties {
        limits,
        v11,
        v12,
        v13,
        ..
    } = properties;
    let mut target = Target::vulkan();
    target.name = name.into();
    *target.quirks_mut() = Quirks::of(driver(v12));

    // A module sets each width's float modes alone, which a device may allow for all widths, for 32
    // bits, or for none.
    let denormals = v12.denorm_behavior_independence;

    let has = &mut target.features;
    has.int8 = all([
        features.v12.shader_int8,
        features.v12.storage_buffer8_bit_access,
    ]);
    has.int16 = all([
        features.core.shader_int16,
        features.v11.storage_buffer16_bit_access,
    ]);
    has.float16 = has.int16
        && denormals == Independence::ALL
        && v12.rounding_mode_independence == Independence::ALL
        && all([
            features.v12.shader_float16,
            v12.shader_rounding_mode_rte_float16,
            v12.shader_denorm_preserve_float16,
            v12.shader_signed_zero_inf_nan_preserve_float16,
        ]);
    has.float64 = all([features.core.shader_float64]);
    has.special_values32 = all([v12.shader_signed_zero_inf_nan_preserve_float32]);
    has.special_values64 = has.float64 && all([v12.shader_signed_zero_inf_nan_preserve_float64]);
    has.subnormals32 = denormals != Independence::NONE && all([v12.shader_denorm_preserve_float32]);
    has.subnormals64 =
        has.float64 && denormals == Independence::ALL && all([v12.shader_denorm_preserve_float64]);
    has.nearest_rounding = all([
        v12.shader_rounding_mode_rte_float16,
        v12.shader_rounding_mode_rte_float32,
        v12.shader_rounding_mode_rte_float64,
    ]);
    has.exact_floats = all([
        features
            .float_controls
            .unwrap_or_default()
            .shader_float_controls2,
        v12.shader_signed_zero_inf_nan_preserve_float16,
        v12.shader_signed_zero_inf_nan_preserve_float32,
        v12.shader_signed_zero_inf_nan_preserve_float64,
    ]);
    has.subgroup_operations = v11
        .subgroup_supported_stages
        .contains(vk::ShaderStageFlags::COMPUTE)
        && v11
            .subgroup_supported_operations
            .contains(Subgroup::BASIC | Subgroup::VOTE | Subgroup::SHUFFLE);
    let subgroup = if has.subgroup_operations {
        v11.subgroup_supported_operations
    } else {
        Subgroup::empty()
    };
    super::capabilities::fill(&mut target, features, subgroup);

    target.limits.workgroup_invocations = limits.max_compute_work_group_invocations;
    target.limits.workgroup_size = limits.max_compute_work_group_size;
    target.limits.workgroup_subgroups = v13.max_compute_workgroup_subgroups;
    target.limits.workgroup_count = limits.max_compute_work_group_count;
    target.limits.shared_bytes = limits.max_compute_shared_memory_size;
    target.limits.argument_bytes = limits.max_push_constants_size;

    target.subgroup_size = v11.subgroup_size;
    target.subgroup_sizes = if pins_subgroups(features, properties) {
        let range = v13.min_subgroup_size..=v13.max_subgroup_size;
        (0..u32::BITS)
            .map(|bit| 1 << bit)
            .filter(|size| range.contains(size))
            .collect()
    } else {
        vec![v11.subgroup_size]
    };
    if !pins_subgroups(features, properties) && v13.min_subgroup_size != v13.max_subgroup_size {
        // These need SPIR-V 1.6, in which a width that is not pinned may vary.
        target
            .capabilities
            .retain(|capability| capability.extension() != Some("SPV_NV_cooperative_matrix2"));
    }
    target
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

    #[test]
    fn only_an_old_lavapipe_is_passed_over() {
        let is_passed_over = |id, info| {
            cuts_loops_short(
                &vk::PhysicalDeviceVulkan12Properties::default()
                    .driver_id(id)
                    .driver_info(info)
                    .unwrap(),
            )
        };
        assert!(is_passed_over(
            vk::DriverId::MESA_LLVMPIPE,
            c"Mesa 22.3.6 (LLVM 15.0.6)"
        ));
        assert!(!is_passed_over(
            vk::DriverId::MESA_LLVMPIPE,
            c"Mesa 25.0.7-2~bpo12+1 (LLVM 15.0.6)"
        ));
        assert!(!is_passed_over(vk::DriverId::MESA_RADV, c"Mesa 22.3.6"));
    }

    #[test]
    fn a_bare_device_inherits_nothing_from_the_preset() {
        let features = Features::default();
        assert_eq!(
            target("bare", &features, &Properties::default()).features,
            Default::default()
        );
        assert!(features.missing().contains(&"shaderInt64"));
    }

    #[test]
    fn tied_float_modes_are_not_offered() {
        use vk::ShaderFloatControlsIndependence as Independence;
        let mut features = Features::default();
        features.core = features.core.shader_int16(true).shader_float64(true);
        features.v11 = features.v11.storage_buffer16_bit_access(true);
        features.v12 = features.v12.shader_float16(true);
        let offered = |independence| {
            let v12 = vk::PhysicalDeviceVulkan12Properties::default()
                .denorm_behavior_independence(independence)
                .rounding_mode_independence(Independence::ALL)
                .shader_rounding_mode_rte_float16(true)
                .shader_signed_zero_inf_nan_preserve_float16(true)
                .shader_denorm_preserve_float16(true)
                .shader_denorm_preserve_float32(true)
                .shader_denorm_preserve_float64(true);
            let has = target(
                "",
                &features,
                &Properties {
                    v12,
                    ..Properties::default()
                },
            )
            .features;
            [has.float16, has.subnormals32, has.subnormals64]
        };
        assert_eq!(offered(Independence::ALL), [true; 3]);
        assert_eq!(offered(Independence::TYPE_32_ONLY), [false, true, false]);
        assert_eq!(offered(Independence::NONE), [false; 3]);
    }
}
