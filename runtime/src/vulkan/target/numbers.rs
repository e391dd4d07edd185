//! Which number types a device has, and how exactly it computes with floats.

use ash::vk::{self, ShaderFloatControlsIndependence as Independence};
use spirl_targets::{FLOAT_WIDTHS, FloatMode, Target, TargetInternals, Ties};

use super::{Features, all};

pub fn fill(
    target: &mut Target,
    features: &Features,
    v12: &vk::PhysicalDeviceVulkan12Properties<'_>,
) {
    let rounding = mode(
        v12.rounding_mode_independence,
        [
            v12.shader_rounding_mode_rte_float16,
            v12.shader_rounding_mode_rte_float32,
            v12.shader_rounding_mode_rte_float64,
        ],
    );
    let subnormals = mode(
        v12.denorm_behavior_independence,
        [
            v12.shader_denorm_preserve_float16,
            v12.shader_denorm_preserve_float32,
            v12.shader_denorm_preserve_float64,
        ],
    );
    let special_values = mode(
        Independence::ALL,
        [
            v12.shader_signed_zero_inf_nan_preserve_float16,
            v12.shader_signed_zero_inf_nan_preserve_float32,
            v12.shader_signed_zero_inf_nan_preserve_float64,
        ],
    );
    target.quirks_mut().rounding = rounding;
    target.quirks_mut().subnormals = subnormals;

    let has_width = |bits| match bits {
        16 => all([features.v12.shader_float16]),
        64 => all([features.core.shader_float64]),
        _ => true,
    };
    // No rule asks for a mode at a width that the device has no floats of.
    let covers = |mode: FloatMode, bits| mode.offers(bits) || !has_width(bits);
    let is_usable = |mode: FloatMode, bits| {
        has_width(bits) && mode.tied_to(bits).all(|tied| covers(mode, tied))
    };
    let is_everywhere = |mode| FLOAT_WIDTHS.into_iter().all(|bits| covers(mode, bits));

    let has = &mut target.features;
    has.int8 = all([
        features.v12.shader_int8,
        features.v12.storage_buffer8_bit_access,
    ]);
    has.int16 = all([
        features.core.shader_int16,
        features.v11.storage_buffer16_bit_access,
    ]);
    let modes = [rounding, subnormals, special_values];
    has.float16 = has.int16 && modes.into_iter().all(|mode| is_usable(mode, 16));
    has.float64 = has_width(64);
    has.special_values32 = is_usable(special_values, 32);
    has.special_values64 = is_usable(special_values, 64);
    has.subnormals32 = is_usable(subnormals, 32);
    has.subnormals64 = is_usable(subnormals, 64);
    has.nearest_rounding = is_everywhere(rounding);
    let controls = features.float_controls.unwrap_or_default();
    has.exact_floats = all([controls.shader_float_controls2]) && is_everywhere(special_values);
}

/// `offered` has a flag for each of [`FLOAT_WIDTHS`].
fn mode(independence: Independence, offered: [vk::Bool32; 3]) -> FloatMode {
    let ties = match independence {
        Independence::ALL => Ties::None,
        Independence::TYPE_32_ONLY => Ties::AllBut32,
        _ => Ties::All,
    };
    FloatMode {
        ties,
        is_offered: offered.map(|flag| flag != vk::FALSE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that has every mode for 16 and 32 bits, and none for 64.
    fn without_modes64(has_f64: bool, independence: Independence) -> spirl_targets::Features {
        let mut features = Features::default();
        features.core = features.core.shader_int16(true).shader_float64(has_f64);
        features.v11 = features.v11.storage_buffer16_bit_access(true);
        features.v12 = features.v12.shader_float16(true);
        let controls = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR::default();
        features.float_controls = Some(controls.shader_float_controls2(true));
        let v12 = vk::PhysicalDeviceVulkan12Properties::default()
            .denorm_behavior_independence(independence)
            .rounding_mode_independence(independence)
            .shader_rounding_mode_rte_float16(true)
            .shader_rounding_mode_rte_float32(true)
            .shader_signed_zero_inf_nan_preserve_float16(true)
            .shader_signed_zero_inf_nan_preserve_float32(true)
            .shader_denorm_preserve_float16(true)
            .shader_denorm_preserve_float32(true);
        let mut target = Target::vulkan();
        fill(&mut target, &features, &v12);
        target.features
    }

    #[test]
    fn a_mode_is_lost_with_that_of_a_tied_width() {
        let offered = |independence| {
            let has = without_modes64(true, independence);
            assert!(!has.nearest_rounding && !has.exact_floats);
            [has.float16, has.subnormals32]
        };
        assert_eq!(offered(Independence::ALL), [true, true]);
        assert_eq!(offered(Independence::TYPE_32_ONLY), [false, true]);
        assert_eq!(offered(Independence::NONE), [false, false]);
    }

    #[test]
    fn a_device_without_f64_needs_no_modes_for_it() {
        let has = without_modes64(false, Independence::NONE);
        assert!(has.float16 && has.subnormals32 && has.nearest_rounding && has.exact_floats);
        assert!(!has.subnormals64 && !has.special_values64);
    }
}
