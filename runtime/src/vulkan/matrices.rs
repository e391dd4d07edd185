//! The multiplies that a device lists.

use std::ptr::null_mut;

use ash::{khr, prelude::VkResult, vk};
use spirl_targets::{Component, MatrixShape, Target};

use super::extensions::{
    COMPONENT_BFLOAT16, ComponentTypes, FlexibleShape, LIST_FLEXIBLE_SHAPES, ListFlexibleShapes,
};
use super::features::Features;
use super::instance::Instance;
use super::target::Properties;

/// Whether the driver lists multiplies that the GPU has no units for, and that are then slower than
/// spirl's own loops.
///
/// AMD's own drivers list them for every GPU. The units came with RDNA3, as did the dot product of
/// bytes with mixed signs, which those drivers report truthfully.
pub fn are_emulated(properties: &Properties) -> bool {
    let is_amds = matches!(
        properties.v12.driver_id,
        vk::DriverId::AMD_PROPRIETARY | vk::DriverId::AMD_OPEN_SOURCE
    );
    let has_mixed_dot = properties
        .v13
        .integer_dot_product4x8_bit_packed_mixed_signedness_accelerated;
    is_amds && has_mixed_dot == vk::FALSE
}

/// Adds the shapes that the device can multiply to a target.
///
/// # Safety
///
/// `physical` must be a device of `instance` that has `VK_KHR_cooperative_matrix`, and `features`.
pub unsafe fn fill(
    target: &mut Target,
    instance: &Instance,
    physical: vk::PhysicalDevice,
    features: &Features,
) -> VkResult<()> {
    let extension = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the caller vouches for the extension.
    let fixed = unsafe { extension.get_physical_device_cooperative_matrix_properties(physical) }?;
    for listed in fixed {
        if listed.scope == vk::ScopeKHR::SUBGROUP && listed.saturating_accumulation == vk::FALSE {
            let size = [listed.m_size, listed.n_size, listed.k_size];
            let types = ComponentTypes {
                a: listed.a_type,
                b: listed.b_type,
                sum: listed.c_type,
                result: listed.result_type,
            };
            target.matrices.extend(shape(size, types, features));
        }
    }

    let has_workgroup_scope = features
        .matrix2
        .is_some_and(|has| has.workgroup_scope == vk::TRUE && has.flexible_dimensions == vk::TRUE);
    if !has_workgroup_scope {
        return Ok(());
    }
    // SAFETY: the device has those features, and so their extension.
    for listed in unsafe { flexible_shapes(instance, physical) }? {
        if listed.scope == vk::ScopeKHR::WORKGROUP && listed.saturates == vk::FALSE {
            let shapes = target
                .workgroup_matrices
                .entry(listed.invocations)
                .or_default();
            shapes.extend(shape(listed.granularity, listed.types, features));
        }
    }
    Ok(())
}

/// The shapes of which any multiple will do. `ash` has no binding for this query.
///
/// # Safety
///
/// `physical` must be a device of `instance` that has `VK_NV_cooperative_matrix2`.
unsafe fn flexible_shapes(
    instance: &Instance,
    physical: vk::PhysicalDevice,
) -> VkResult<Vec<FlexibleShape>> {
    let name = LIST_FLEXIBLE_SHAPES.as_ptr();
    // SAFETY: the instance is alive.
    let list = unsafe {
        instance
            .entry
            .get_instance_proc_addr(instance.raw.handle(), name)
    };
    let Some(list) = list else {
        return Ok(Vec::new());
    };
    // SAFETY: the function of that name has this type, the device has its extension, and the array
    // is as long as is said.
    unsafe {
        let list = std::mem::transmute::<unsafe extern "system" fn(), ListFlexibleShapes>(list);
        let mut count = 0;
        list(physical, &mut count, null_mut()).result()?;
        let mut listed = vec![FlexibleShape::default(); count as usize];
        list(physical, &mut count, listed.as_mut_ptr()).result()?;
        Ok(listed)
    }
}

/// A listed multiply, if modules can use it.
fn shape(size: [u32; 3], types: ComponentTypes, features: &Features) -> Option<MatrixShape> {
    use vk::ComponentTypeKHR as Listed;
    let bytes = features.v12.shader_int8 == vk::TRUE;
    let bfloat16 = features
        .bfloat16
        .is_some_and(|has| has.shader_type & has.cooperative_matrix == vk::TRUE);
    let component = |listed| match listed {
        Listed::FLOAT16 if features.v12.shader_float16 == vk::TRUE => Some(Component::F16),
        COMPONENT_BFLOAT16 if bfloat16 => Some(Component::BF16),
        Listed::FLOAT32 => Some(Component::F32),
        Listed::SINT8 if bytes => Some(Component::I8),
        Listed::UINT8 if bytes => Some(Component::U8),
        Listed::SINT32 => Some(Component::I32),
        Listed::UINT32 => Some(Component::U32),
        _ => None,
    };
    if types.sum != types.result {
        return None;
    }
    let a = component(types.a)?;
    let b = component(types.b)?;
    let sum = component(types.sum)?;
    Some(MatrixShape::new(size, a, b, sum))
}

#[test]
fn amds_own_driver_is_believed_from_rdna3_on() {
    let is_emulated = |driver, has_mixed_dot| {
        let mut properties = Properties::default();
        properties.v12.driver_id = driver;
        properties.v13 = properties
            .v13
            .integer_dot_product4x8_bit_packed_mixed_signedness_accelerated(has_mixed_dot);
        are_emulated(&properties)
    };
    assert!(is_emulated(vk::DriverId::AMD_PROPRIETARY, false));
    assert!(!is_emulated(vk::DriverId::AMD_PROPRIETARY, true));
    assert!(!is_emulated(vk::DriverId::NVIDIA_PROPRIETARY, false));
}
