//! Which intrinsics are native on a device, from the features that are turned on.

use ash::vk::{self, SubgroupFeatureFlags as Subgroup};
use spirl_targets::{Capability::*, Target};

use super::features::Features;

/// Fills in a target whose number types are known. `subgroup` is what the compute stage offers.
pub fn fill(target: &mut Target, features: &Features, subgroup: Subgroup) {
    let on = |flag: vk::Bool32| flag == vk::TRUE;
    let add = features.atomic_float.unwrap_or_default();
    let more = features.atomic_float2.unwrap_or_default();
    let clock = features.clock.unwrap_or_default();
    let half = target.features.int16 && on(features.v12.shader_float16);
    // Without this, no subgroup operation takes a 64-bit integer.
    let wide = on(features.v12.shader_subgroup_extended_types);
    let matrix2 = features.matrix2.unwrap_or_default();
    let dot = on(features.v13.shader_integer_dot_product);

    // Each float atomic, in buffers and in workgroup memory.
    let floats = [
        (
            AtomicFloat32AddEXT,
            add.shader_buffer_float32_atomic_add,
            add.shader_shared_float32_atomic_add,
        ),
        (
            AtomicFloat64AddEXT,
            add.shader_buffer_float64_atomic_add,
            add.shader_shared_float64_atomic_add,
        ),
        (
            AtomicFloat32MinMaxEXT,
            more.shader_buffer_float32_atomic_min_max,
            more.shader_shared_float32_atomic_min_max,
        ),
        (
            AtomicFloat64MinMaxEXT,
            more.shader_buffer_float64_atomic_min_max,
            more.shader_shared_float64_atomic_min_max,
        ),
    ];
    let table = [
        (Int64Atomics, on(features.v12.shader_buffer_int64_atomics)),
        (
            AtomicFloat16AddEXT,
            half && on(more.shader_buffer_float16_atomic_add),
        ),
        (
            AtomicFloat16MinMaxEXT,
            half && on(more.shader_buffer_float16_atomic_min_max),
        ),
        (
            GroupNonUniformArithmetic,
            wide && subgroup.contains(Subgroup::ARITHMETIC),
        ),
        (
            GroupNonUniformClustered,
            wide && subgroup.contains(Subgroup::CLUSTERED),
        ),
        (GroupNonUniformBallot, subgroup.contains(Subgroup::BALLOT)),
        (
            GroupNonUniformShuffleRelative,
            subgroup.contains(Subgroup::SHUFFLE_RELATIVE),
        ),
        (CooperativeMatrixReductionsNV, on(matrix2.reductions)),
        (CooperativeMatrixConversionsNV, on(matrix2.conversions)),
        (
            CooperativeMatrixPerElementOperationsNV,
            on(matrix2.per_element_operations),
        ),
        (
            CooperativeMatrixTensorAddressingNV,
            on(matrix2.tensor_addressing),
        ),
        (TensorAddressingNV, on(matrix2.tensor_addressing)),
        (CooperativeMatrixBlockLoadsNV, on(matrix2.block_loads)),
        (DotProduct, dot),
        (DotProductInput4x8BitPacked, dot),
        (
            ShaderClockKHR,
            on(clock.shader_subgroup_clock) && on(clock.shader_device_clock),
        ),
    ];
    let all = table
        .into_iter()
        .chain(floats.map(|(capability, in_buffers, _)| (capability, on(in_buffers))));
    target.capabilities = all
        .filter_map(|(capability, has)| has.then_some(capability))
        .collect();

    let has = &mut target.features;
    has.shared_atomics64 = on(features.v12.shader_shared_int64_atomics);
    has.shared_float_atomics = on(add.shader_shared_float32_atomics)
        && add.shader_shared_float64_atomics >= add.shader_buffer_float64_atomic_add
        && floats
            .iter()
            .all(|&(_, in_buffers, in_shared)| in_shared >= in_buffers);
    has.memory_chains = on(features
        .v12
        .vulkan_memory_model_availability_visibility_chains);
    has.maximal_reconvergence = features
        .reconvergence
        .is_some_and(|has| on(has.shader_maximal_reconvergence));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_atomic_that_workgroup_memory_lacks_is_still_native_in_buffers() {
        let mut features = Features::default();
        features.v12 = features.v12.shader_buffer_int64_atomics(true);
        let add = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        features.atomic_float = Some(
            add.shader_buffer_float32_atomic_add(true)
                .shader_shared_float32_atomics(true),
        );
        let mut target = Target::h100();
        fill(
            &mut target,
            &features,
            Subgroup::BALLOT | Subgroup::ARITHMETIC,
        );
        assert_eq!(
            target.capabilities,
            [Int64Atomics, AtomicFloat32AddEXT, GroupNonUniformBallot].into()
        );
        assert!(!target.features.shared_atomics64 && !target.features.shared_float_atomics);
    }
}
