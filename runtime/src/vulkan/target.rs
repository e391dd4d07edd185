//! What a physical device reports, as a [`Target`].

use ash::vk::{
    self, ShaderFloatControlsIndependence as Independence, SubgroupFeatureFlags as Operations,
};
use spirl_targets::{Quirks, Target, TargetInternals};

use super::extensions::Matrix2Properties;
use super::features::Features;
use super::{capabilities, driver};

/// The limits and properties of a device. Those of an extension that it lacks stay zero.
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
    *target.quirks_mut() = Quirks::of(driver::identify(v12));

    fill_numbers(&mut target.features, features, v12);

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

    target.subgroup_size = v11.subgroup_size;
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
    target
}

/// Fills in which number types the device has, and how exactly it computes with floats.
fn fill_numbers(
    has: &mut spirl_targets::Features,
    features: &Features,
    v12: &vk::PhysicalDeviceVulkan12Properties<'_>,
) {
    // A module sets each width's float modes alone, which a device may allow for all widths, for 32
    // bits, or for none.
    let denormals = v12.denorm_behavior_independence;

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

    #[test]
    fn tied_float_modes_are_not_offered() {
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
