//! The parts of `vulkan_core.h` (version 1.4.341) that `ash` lacks or hides.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ash::vk;

pub const BFLOAT16: &CStr = c"VK_KHR_shader_bfloat16";
pub const FLOAT8: &CStr = c"VK_EXT_shader_float8";
pub const PORTABILITY_SUBSET: &CStr = c"VK_KHR_portability_subset";
pub const MATRIX_2: &CStr = c"VK_NV_cooperative_matrix2";

/// `VK_COMPONENT_TYPE_BFLOAT16_KHR`.
pub const COMPONENT_BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);

/// Declares a structure of features, given its `sType` and its flags in the header's order.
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
                Self {
                    s_type: vk::StructureType::from_raw($tag),
                    p_next: null_mut(),
                    $($field: vk::FALSE,)*
                }
            }
        }

        // SAFETY: it has the header's layout and tag, and the registry lists it as extending this
        // structure.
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
    /// `VkPhysicalDeviceShaderFloat8FeaturesEXT`.
    Float8Features = 1_000_567_000 {
        shader_type,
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

/// `VkPhysicalDeviceCooperativeMatrix2PropertiesNV`.
#[repr(C)]
pub struct Matrix2Properties {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    max_workgroup_size: u32,
    max_dimension: u32,
    pub reserved_shared_bytes: u32,
}

impl Default for Matrix2Properties {
    fn default() -> Self {
        let s_type = vk::StructureType::from_raw(1_000_593_002);
        Self {
            s_type,
            p_next: null_mut(),
            max_workgroup_size: 0,
            max_dimension: 0,
            reserved_shared_bytes: 0,
        }
    }
}

// SAFETY: it has the header's layout and tag, and the registry lists it as extending this
// structure.
unsafe impl vk::ExtendsPhysicalDeviceProperties2 for Matrix2Properties {}

/// The types in `result = a * b + sum`, laid out as the four fields that the header has for them.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ComponentTypes {
    pub a: vk::ComponentTypeKHR,
    pub b: vk::ComponentTypeKHR,
    pub sum: vk::ComponentTypeKHR,
    pub result: vk::ComponentTypeKHR,
}

/// `VkCooperativeMatrixFlexibleDimensionsPropertiesNV`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FlexibleShape {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    pub granularity: [u32; 3],
    pub types: ComponentTypes,
    pub saturates: vk::Bool32,
    pub scope: vk::ScopeKHR,
    pub invocations: u32,
}

impl Default for FlexibleShape {
    fn default() -> Self {
        Self {
            s_type: vk::StructureType::from_raw(1_000_593_001),
            p_next: null_mut(),
            granularity: [0; 3],
            types: Default::default(),
            saturates: vk::FALSE,
            scope: vk::ScopeKHR::default(),
            invocations: 0,
        }
    }
}

pub const LIST_FLEXIBLE_SHAPES: &CStr =
    c"vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
pub type ListFlexibleShapes =
    unsafe extern "system" fn(vk::PhysicalDevice, *mut u32, *mut FlexibleShape) -> vk::Result;
