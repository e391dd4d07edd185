//! The parts of `vulkan_core.h` (version 1.4.341) that are newer than `ash`.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ash::vk;

pub const BFLOAT16: &CStr = c"VK_KHR_shader_bfloat16";
pub const MATRIX_2: &CStr = c"VK_NV_cooperative_matrix2";

/// `VK_COMPONENT_TYPE_BFLOAT16_KHR`.
pub const COMPONENT_BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);

macro_rules! features {
    ($(#[$doc:meta])* $name:ident = $tag:literal { $($field:ident,)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            pub s_type: vk::StructureType,
            pub p_next: *mut c_void,
            $(pub $field: vk::Bool32,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { s_type: vk::StructureType::from_raw($tag), p_next: null_mut(), $($field: vk::FALSE,)* }
            }
        }

        // SAFETY: it has the header's layout and tag, and the registry lists it as extending this structure.
        unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for $name {}
        // SAFETY: likewise.
        unsafe impl vk::ExtendsDeviceCreateInfo for $name {}
    };
}

features! {
    /// `VkPhysicalDeviceShaderBfloat16FeaturesKHR`.
    Bfloat16Features = 1_000_141_000 {
        shader_type,
        dot_product,
        cooperative_matrix,
    }
}

features! {
    /// `VkPhysicalDeviceCooperativeMatrix2FeaturesNV`.
    Matrix2Features = 1_000_593_000 {
        workgroup_scope,
        flexible_dimensions,
        reductions,
        conversions,
        per_element_operations,
        tensor_addressing,
        block_loads,
    }
}
