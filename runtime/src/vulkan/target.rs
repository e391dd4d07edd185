//! What a physical device reports, as a [`Target`].

use ash::vk::{self, SubgroupFeatureFlags as Operations};
use spirl_targets::{Architecture, Quirks, Target, TargetInternals};

use super::extensions::Matrix2Properties;
use super::features::Features;
use super::{capabilities, driver, matrices};

mod numbers;

/// The limits and properties of a device. Those of an extension that it lacks, or only
/// emulates, stay zero.
#[derive(Default)]
pub struct Properties {
    pub limits: vk::PhysicalDeviceLimits,
    pub v11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Properties<'static>,
    pub matrix: vk::PhysicalDeviceCooperativeMatrixPropertiesKHR<'static>,
    pub matrix2: Matrix2Properties,
}

impl Properties {
    /// Asks a device for all but its `limits`, which the caller has already.
    ///
    /// # Safety
    ///
    /// `physical` must be a Vulkan 1.3 device of `instance` that has `features`.
    pub unsafe fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        limits: vk::PhysicalDeviceLimits,
        features: &Features,
    ) -> Self {
        let mut properties = Self {
            limits,
            ..Self::default()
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
        // SAFETY: the device knows every structure in the chain. Nothing follows their links
        // afterwards, so they may move.
        unsafe { instance.get_physical_device_properties2(physical, &mut head) };
        if matrices::are_emulated(&properties) {
            properties.matrix = Default::default();
        }
        properties
    }
}

/// The target, apart from its matrices and its images.
pub fn target(name: &str, features: &Features, properties: &Properties) -> Target {
    let Properties {
        limits,
        v11,
        v12,
        v13,
        ..
    } = properties;
    let mut target = Target::vulkan();
    target.name = name.into();
    let release = v12.driver_info_as_c_str().unwrap_or_default();
    *target.quirks_mut() = Quirks::of_release(driver::identify(v12), &release.to_string_lossy());

    numbers::fill(&mut target, features, v12);

    let operations = v11.subgroup_supported_operations;
    let has_subgroups = v11
        .subgroup_supported_stages
        .contains(vk::ShaderStageFlags::COMPUTE)
        && operations.contains(Operations::BASIC | Operations::VOTE | Operations::SHUFFLE);
    target.features.subgroup_operations = has_subgroups;
    let operations = if has_subgroups {
        operations
    } else {
        Operations::empty()
    };
    capabilities::fill(&mut target, features, operations);

    target.limits.workgroup_invocations = limits.max_compute_work_group_invocations;
    target.limits.workgroup_size = limits.max_compute_work_group_size;
    target.limits.workgroup_subgroups = v13.max_compute_workgroup_subgroups;
    target.limits.workgroup_count = limits.max_compute_work_group_count;
    target.limits.shared_bytes = limits.max_compute_shared_memory_size;
    target.limits.argument_bytes = limits.max_push_constants_size;

    if pins_subgroups(features, properties) {
        let range = v13.min_subgroup_size..=v13.max_subgroup_size;
        let powers_of_two = (0..u32::BITS).map(|bit| 1 << bit);
        target.subgroup_sizes = powers_of_two.filter(|size| range.contains(size)).collect();
    } else {
        target.subgroup_sizes = vec![v11.subgroup_size];
        if v13.min_subgroup_size != v13.max_subgroup_size {
            // These need SPIR-V 1.6, in which a width that is not pinned may vary.
            target
                .capabilities
                .retain(|capability| capability.extension() != Some("SPV_NV_cooperative_matrix2"));
        }
    }
    let architecture = architecture(properties);
    target.registers = architecture.registers();
    target.subgroup_size = architecture.usual_width(v11.subgroup_size, &target.subgroup_sizes);
    target
}

/// The kind of GPU, which follows from its driver.
fn architecture(properties: &Properties) -> Architecture {
    use vk::DriverId as Id;
    // These two are newer than `ash`.
    const MESA_HONEYKRISP: Id = Id::from_raw(26);
    const MESA_KOSMICKRISP: Id = Id::from_raw(28);

    match properties.v12.driver_id {
        Id::INTEL_OPEN_SOURCE_MESA | Id::INTEL_PROPRIETARY_WINDOWS => Architecture::Xe {
            register_lanes: properties.v13.min_subgroup_size,
        },
        MESA_HONEYKRISP | MESA_KOSMICKRISP | Id::MOLTENVK => Architecture::Apple,
        Id::MESA_TURNIP | Id::QUALCOMM_PROPRIETARY => Architecture::Adreno,
        _ => Architecture::Typical,
    }
}

/// Whether a compute pipeline has widths of subgroup to choose from. Choosing limits the subgroups
/// in a workgroup, so a device with one width is not asked.
pub fn pins_subgroups(features: &Features, properties: &Properties) -> bool {
    all([features.v13.subgroup_size_control])
        && properties.v13.min_subgroup_size != properties.v13.max_subgroup_size
        && properties
            .v13
            .required_subgroup_size_stages
            .contains(vk::ShaderStageFlags::COMPUTE)
}

/// Whether all the flags are set.
fn all<const N: usize>(flags: [vk::Bool32; N]) -> bool {
    !flags.contains(&vk::FALSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_device_inherits_nothing_from_the_preset() {
        let features = Features::default();
        assert_eq!(
            target("bare", &features, &Properties::default()).features,
            Default::default()
        );
        assert!(features.missing().contains(&"shaderInt64"));
    }
}
