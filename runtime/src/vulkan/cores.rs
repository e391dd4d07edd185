//! How many cores a GPU has, which only its vendor's extension tells.

use std::ffi::CStr;

use ash::{amd, nv, vk};

const WARP_LANES: u32 = 32;

/// What the extensions tell.
pub struct Cores {
    /// NVIDIA's multiprocessors or AMD's compute units.
    pub count: Option<u32>,
    /// How many invocations all of NVIDIA's can hold at once.
    pub invocations: Option<u32>,
}

/// Asks a device.
///
/// # Safety
///
/// `physical` must be a Vulkan 1.3 device of `instance`.
pub unsafe fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Cores {
    // SAFETY: the caller vouches for the handle.
    let extensions = unsafe { instance.enumerate_device_extension_properties(physical) };
    let extensions = extensions.unwrap_or_default();
    let has = |name: &CStr| {
        extensions
            .iter()
            .any(|extension| extension.extension_name_as_c_str() == Ok(name))
    };
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut radeon = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
    let mut head = vk::PhysicalDeviceProperties2::default();
    if has(nv::shader_sm_builtins::NAME) {
        head = head.push_next(&mut nvidia);
    }
    if has(amd::shader_core_properties::NAME) {
        head = head.push_next(&mut radeon);
    }
    // SAFETY: the device knows every structure in the chain.
    unsafe { instance.get_physical_device_properties2(physical, &mut head) };
    let arrays = radeon.shader_engine_count * radeon.shader_arrays_per_engine_count;
    let compute_units = arrays * radeon.compute_units_per_shader_array;
    let warps = nvidia.shader_sm_count * nvidia.shader_warps_per_sm;
    Cores {
        count: [nvidia.shader_sm_count, compute_units]
            .into_iter()
            .find(|&cores| cores > 0),
        invocations: (warps > 0).then_some(warps * WARP_LANES),
    }
}
