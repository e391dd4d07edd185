//! Which intrinsics are native on a device, from the features that are turned on.

use ash::vk::{self, SubgroupFeatureFlags as Subgroup};
use spirl_targets::Capability::{self, *};
use spirl_targets::Target;

use super::features::Features;

/// An atomic operation on `f32` or `f64`, and where the device has it.
struct FloatAtomic {
    capability: Capability,
    in_buffers: bool,
    in_workgroup_memory: bool,
}

fn on(flag: vk::Bool32) -> bool {
    flag == vk::TRUE
}

fn float_atomics(features: &Features) -> [FloatAtomic; 4] {
    let add = features.atomic_float.unwrap_or_default();
    let more = features.atomic_float2.unwrap_or_default();
    [
        FloatAtomic {
            capability: AtomicFloat32AddEXT,
            in_buffers: on(add.shader_buffer_float32_atomic_add),
            in_workgroup_memory: on(add.shader_shared_float32_atomic_add),
        },
        FloatAtomic {
            capability: AtomicFloat64AddEXT,
            in_buffers: on(add.shader_buffer_float64_atomic_add),
            in_workgroup_memory: on(add.shader_shared_float64_atomic_add),
        },
        FloatAtomic {
            capability: AtomicFloat32MinMaxEXT,
            in_buffers: on(more.shader_buffer_float32_atomic_min_max),
            in_workgroup_memory: on(more.shader_shared_float32_atomic_min_max),
        },
        FloatAtomic {
            capability: AtomicFloat64MinMaxEXT,
            in_buffers: on(more.shader_buffer_float64_atomic_min_max),
            in_workgroup_memory: on(more.shader_shared_float64_atomic_min_max),
        },
    ]
}

/// Fills in a target whose number types are known. `subgroup` is what the compute stage offers.
pub fn fill(target: &mut Target, features: &Features, subgroup: Subgroup) {
    let add = features.atomic_float.unwrap_or_default();
    let more = features.atomic_float2.unwrap_or_default();
    let clock = features.clock.unwrap_or_default();
    let half = target.features.int16 && on(features.v12.shader_float16);
    // Without this, no subgroup operation takes a 64-bit integer.
    let wide = on(features.v12.shader_subgroup_extended_types);
    let matrix2 = features.matrix2.unwrap_or_default();
    let float8 = features.float8.unwrap_or_default();
    let dot = on(features.v13.shader_integer_dot_product);

    let floats = float_atomics(features);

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
        (Float8EXT, on(float8.shader_type)),
        (DotProduct, dot),
        (DotProductInput4x8BitPacked, dot),
        (
            ShaderClockKHR,
            on(clock.shader_subgroup_clock) && on(clock.shader_device_clock),
        ),
    ];
    target.capabilities.clear();
    for (capability, is_present) in table {
        if is_present {
            target.capabilities.insert(capability);
        }
    }
    for atomic in &floats {
        if atomic.in_buffers {
            target.capabilities.insert(atomic.capability);
        }
    }

    let has = &mut target.features;
    has.shared_atomics64 = on(features.v12.shader_shared_int64_atomics);
    // One flag stands for all the float atomics, so workgroup memory needs all that buffers have.
    has.shared_float_atomics = on(add.shader_shared_float32_atomics)
        && (on(add.shader_shared_float64_atomics) || !on(add.shader_buffer_float64_atomic_add))
        && floats
            .iter()
            .all(|atomic| atomic.in_workgroup_memory || !atomic.in_buffers);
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
