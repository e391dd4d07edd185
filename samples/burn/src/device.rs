//! Opens one Vulkan device for Burn and spirl.

use std::ffi::CStr;

use anyhow::Result;
use burn::tensor::Device;
use burn::tensor::wgpu::{WgpuSetup, wgpu};
use spirl_wgpu::{Extension, SharedDevice};
use tracel_ash::vk::{self, StructureType as Type};

/// CubeCL, which compiles Burn's kernels, takes these to be on wherever the adapter has them. It
/// does so for some more, which spirl turns on for itself.
const OF_CUBECL: [(&CStr, Type); 8] = [
    (
        vk::KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_NAME,
        Type::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
    ),
    (
        vk::KHR_MAINTENANCE8_NAME,
        Type::PHYSICAL_DEVICE_MAINTENANCE_8_FEATURES_KHR,
    ),
    (
        vk::KHR_MAINTENANCE9_NAME,
        Type::PHYSICAL_DEVICE_MAINTENANCE_9_FEATURES_KHR,
    ),
    (
        vk::EXT_SHADER_64BIT_INDEXING_NAME,
        Type::PHYSICAL_DEVICE_SHADER_64_INDEXING_FEATURES_EXT,
    ),
    (
        vk::EXT_SHADER_FLOAT8_NAME,
        Type::PHYSICAL_DEVICE_SHADER_FLOAT8_FEATURES_EXT,
    ),
    (
        vk::EXT_SHADER_LONG_VECTOR_NAME,
        Type::PHYSICAL_DEVICE_SHADER_LONG_VECTOR_FEATURES_EXT,
    ),
    (
        vk::EXT_SHADER_UNIFORM_BUFFER_UNSIZED_ARRAY_NAME,
        Type::PHYSICAL_DEVICE_SHADER_UNIFORM_BUFFER_UNSIZED_ARRAY_FEATURES_EXT,
    ),
    (
        vk::NV_SHADER_ATOMIC_FLOAT16_VECTOR_NAME,
        Type::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT16_VECTOR_FEATURES_NV,
    ),
];

/// The same device, as each library's.
pub struct Devices {
    pub burn: Device,
    pub shared: SharedDevice,
}

pub fn open() -> Result<Devices> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends: wgpu::Backends::VULKAN,
        ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
    });
    let adapter = pollster::block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    }))?;
    // Burn also takes all the adapter's features and limits to be on.
    let descriptor = wgpu::DeviceDescriptor {
        required_features: adapter.features() - wgpu::Features::MAPPABLE_PRIMARY_BUFFERS,
        required_limits: adapter.limits(),
        // SAFETY: Burn turns them on for its own devices too.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let extensions = OF_CUBECL.map(|(name, features)| Extension {
        name,
        features: Some(features.as_raw()),
    });
    // SAFETY: each type is its extension's, and they depend on nothing past Vulkan 1.3.
    let shared = unsafe { SharedDevice::with_extensions(&adapter, &descriptor, &extensions) }?;
    let setup = WgpuSetup {
        instance,
        adapter,
        device: shared.wgpu().clone(),
        queue: shared.queue().clone(),
        backend: wgpu::Backend::Vulkan,
    };
    let burn = Device::wgpu_options().setup(setup).init()?;
    Ok(Devices { burn, shared })
}
