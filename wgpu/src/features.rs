//! Makes one Vulkan device with the features of wgpu, of spirl and of the application.
//!
//! Each describes them as a chain of structures. Vulkan allows only one structure of a type, and
//! none for an extension beside that of the version which took it in. So the device gets all that
//! it has of Vulkan 1.3, and of the other structures the first of each type.

use std::ffi::{CStr, c_void};
use std::ptr::{from_mut, null_mut};

use spirl_runtime::DeviceFeatures;
use spirl_runtime::ash::prelude::VkResult;
use spirl_runtime::ash::vk::StructureType as Type;
use spirl_runtime::ash::{self, vk};
use wgpu::hal::vulkan::Adapter;

/// wgpu's queue is the first of this family.
pub const FAMILY: u32 = 0;

/// The structures of wgpu's whose features those of Vulkan 1.1 to 1.3 have too.
const PROMOTED: [Type; 16] = [
    Type::PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
    Type::PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
    Type::PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_FEATURES,
    Type::PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES,
    Type::PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES,
    Type::PHYSICAL_DEVICE_MULTIVIEW_FEATURES,
    Type::PHYSICAL_DEVICE_SAMPLER_YCBCR_CONVERSION_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_DRAW_PARAMETERS_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
    Type::PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
    Type::PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
    Type::PHYSICAL_DEVICE_TEXTURE_COMPRESSION_ASTC_HDR_FEATURES,
    Type::PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
    Type::PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
    Type::PHYSICAL_DEVICE_ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES,
];

/// A Vulkan extension that another user of the device needs. See
/// [`SharedDevice::with_extensions`](crate::SharedDevice::with_extensions).
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    /// Such as `VK_KHR_maintenance8`.
    pub name: &'static CStr,
    /// The `VkStructureType` of the structure that lists its features, if it has one.
    pub features: Option<i32>,
}

/// Room for the structure of any extension's features.
#[repr(C)]
struct AnyFeatures {
    s_type: Type,
    p_next: *mut c_void,
    flags: [vk::Bool32; 64],
}

/// A structure in a chain, of which only the type and the link are known.
type Link = *mut vk::BaseOutStructure<'static>;

/// All that a device has of Vulkan 1.3, and of some extensions.
#[derive(Default)]
struct Offered {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    extensions: Vec<AnyFeatures>,
}

impl Offered {
    /// # Safety
    ///
    /// As for [`create_device`]. The adapter must have the extensions.
    unsafe fn query(adapter: &Adapter, extensions: &[&Extension]) -> Self {
        let blank = |s_type| AnyFeatures {
            s_type: Type::from_raw(s_type),
            p_next: null_mut(),
            flags: [vk::FALSE; _],
        };
        let types = extensions.iter().filter_map(|it| it.features);
        let mut offered = Self {
            extensions: types.map(blank).collect(),
            ..Self::default()
        };
        let mut head = vk::PhysicalDeviceFeatures2::default();
        let instance = adapter.shared_instance().raw_instance();
        // SAFETY: the structures are alive and have their types, which the device knows.
        unsafe {
            head.p_next = chain(offered.links());
            instance.get_physical_device_features2(adapter.raw_physical_device(), &mut head);
        }
        offered.core = head.features;
        // No kernel needs these, and a driver may pay for them.
        offered.v11.protected_memory = vk::FALSE;
        offered.v12.buffer_device_address_capture_replay = vk::FALSE;
        offered.v12.buffer_device_address_multi_device = vk::FALSE;
        offered
    }

    fn links(&mut self) -> Vec<Link> {
        let mut links = vec![
            from_mut(&mut self.v11).cast(),
            from_mut(&mut self.v12).cast(),
            from_mut(&mut self.v13).cast(),
        ];
        links.extend(self.extensions.iter_mut().map(|it| from_mut(it).cast()));
        links
    }
}

/// The structures that were pushed on `info`.
fn links_of(info: vk::DeviceCreateInfo<'_>) -> Vec<Link> {
    let mut links = Vec::new();
    let mut next: Link = info.p_next.cast_mut().cast();
    while !next.is_null() {
        links.push(next);
        // SAFETY: `info` borrows its chain.
        next = unsafe { (*next).p_next };
    }
    links
}

/// Links the first structure of each type that is not [`PROMOTED`], and gives the head.
///
/// # Safety
///
/// The structures must be alive and writable.
unsafe fn chain(links: Vec<Link>) -> *mut c_void {
    let mut covered = PROMOTED.to_vec();
    let mut head: Link = null_mut();
    for link in links {
        // SAFETY: passed on to the caller.
        unsafe {
            if !covered.contains(&(*link).s_type) {
                covered.push((*link).s_type);
                (*link).p_next = head;
                head = link;
            }
        }
    }
    head.cast()
}

/// Makes a device with one queue.
///
/// # Safety
///
/// The adapter must have Vulkan 1.3 and `of_wgpu`, and `of_spirl` be its own. `others` must be as
/// `SharedDevice::with_extensions` demands.
pub unsafe fn create_device(
    adapter: &Adapter,
    of_wgpu: wgpu::Features,
    of_spirl: &mut DeviceFeatures,
    others: &[Extension],
) -> VkResult<ash::Device> {
    let capabilities = adapter.physical_device_capabilities();
    let is_offered = |it: &&Extension| capabilities.supports_extension(it.name);
    let others: Vec<_> = others.iter().filter(is_offered).collect();
    // SAFETY: passed on to the caller.
    let mut offered = unsafe { Offered::query(adapter, &others) };

    let mut names = adapter.required_device_extensions(of_wgpu);
    let mut of_wgpu = adapter.physical_device_features(&names, of_wgpu);
    names.extend(of_spirl.extensions());
    names.extend(others.iter().map(|it| it.name));
    names.sort_unstable();
    names.dedup();
    let names: Vec<_> = names.into_iter().map(CStr::as_ptr).collect();

    // Where two have a structure of one type, the earlier has every feature that the later does.
    let blank = vk::DeviceCreateInfo::default();
    let core = offered.core;
    let mut links = offered.links();
    links.extend(links_of(of_spirl.enable(blank, &[])));
    links.extend(links_of(of_wgpu.add_to_device_create(blank)));

    let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(FAMILY);
    let queues = [queue.queue_priorities(&[1.0])];
    let mut info = blank
        .queue_create_infos(&queues)
        .enabled_extension_names(&names)
        .enabled_features(&core);
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the structures were borrowed mutably, and nothing has touched or moved them since.
    // The device has all that they and the names ask for.
    unsafe {
        info.p_next = chain(links);
        instance.create_device(adapter.raw_physical_device(), &info, None)
    }
}
