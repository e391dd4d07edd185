//! The multiplies that a device lists.

use std::ptr::null_mut;

use ash::{khr, prelude::VkResult, vk};
use spirl_targets::{Component, MatrixShape, Target};

use super::extensions::{
    COMPONENT_BFLOAT16, FlexibleShape, LIST_FLEXIBLE_SHAPES, ListFlexibleShapes,
};
use super::features::Features;
use super::instance::Instance;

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
    for it in unsafe { extension.get_physical_device_cooperative_matrix_properties(physical) }? {
        if it.scope == vk::ScopeKHR::SUBGROUP && it.saturating_accumulation == vk::FALSE {
            let types = [it.a_type, it.b_type, it.c_type, it.result_type];
            target
                .matrices
                .extend(shape([it.m_size, it.n_size, it.k_size], types, features));
        }
    }

    if features
        .matrix2
        .is_none_or(|has| has.workgroup_scope & has.flexible_dimensions != vk::TRUE)
    {
        return Ok(());
    }
    // SAFETY: the instance is alive.
    let list = unsafe {
        instance
            .entry
            .get_instance_proc_addr(instance.raw.handle(), LIST_FLEXIBLE_SHAPES.as_ptr())
    };
    let Some(list) = list else { return Ok(()) };
    // SAFETY: the function of that name has this type, the device has its extension, and the array
    // is as long as is said.
    let listed = unsafe {
        let list = std::mem::transmute::<unsafe extern "system" fn(), ListFlexibleShapes>(list);
        let mut count = 0;
        list(physical, &mut count, null_mut()).result()?;
        let mut listed = vec![FlexibleShape::default(); count as usize];
        list(physical, &mut count, listed.as_mut_ptr()).result()?;
        listed
    };
    for it in listed
        .iter()
        .filter(|it| it.scope == vk::ScopeKHR::WORKGROUP && it.saturates == vk::FALSE)
    {
        target
            .workgroup_matrices
            .entry(it.invocations)
            .or_default()
            .extend(shape(it.granularity, it.types, features));
    }
    Ok(())
}

/// A listed multiply, if modules can use it.
fn shape(
    size: [u32; 3],
    [a, b, sum, result]: [vk::ComponentTypeKHR; 4],
    features: &Features,
) -> Option<MatrixShape> {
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
    (sum == result).then_some(MatrixShape::new(
        size,
        component(a)?,
        component(b)?,
        component(sum)?,
    ))
}
