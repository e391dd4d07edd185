//! What an application must turn on in a device that it is going to lend.

use std::ffi::{CStr, c_char};

use ash::vk;

use super::ID;
use crate::vulkan::adapter;
use crate::vulkan::features::Features;
use crate::vulkan::instance::Instance;
use crate::{Error, Result};

/// The features and extensions of a physical device that spirl can use, to be enabled when its
/// device is created.
///
/// Turn on more for your own use through the accessors, or turn off what you cannot have. Kernels
/// are compiled for what is left. These must stay: `bufferDeviceAddress`, `shaderInt64`,
/// `vulkanMemoryModel`, `timelineSemaphore`, `synchronization2` and `computeFullSubgroups`.
pub struct DeviceFeatures {
    pub(super) features: Features,
    /// What [`DeviceFeatures::enable`] lends out.
    linked: Features,
    /// The extensions that it lends out with them.
    names: Vec<*const c_char>,
}

impl DeviceFeatures {
    /// Asks a physical device. It is an error if that lacks anything essential.
    ///
    /// # Safety
    ///
    /// `physical` must belong to `instance`, which must have been made for Vulkan 1.3 or later.
    pub unsafe fn query(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the handles.
        let adapter = unsafe {
            adapter::examine(&Instance::lent(entry, instance), physical, ID.into(), None)
        };
        let features = adapter
            .map_err(|reason| Error::no_device(ID, reason))?
            .features;
        Ok(Self {
            features,
            linked: Features::default(),
            names: Vec::new(),
        })
    }

    /// The extensions.
    pub fn extensions(&self) -> Vec<&'static CStr> {
        self.features.extensions()
    }

    /// The features of Vulkan 1.0.
    pub fn core(&mut self) -> &mut vk::PhysicalDeviceFeatures {
        &mut self.features.core
    }

    /// The features of Vulkan 1.1.
    pub fn vulkan_1_1(&mut self) -> &mut vk::PhysicalDeviceVulkan11Features<'static> {
        &mut self.features.v11
    }

    /// The features of Vulkan 1.2.
    pub fn vulkan_1_2(&mut self) -> &mut vk::PhysicalDeviceVulkan12Features<'static> {
        &mut self.features.v12
    }

    /// The features of Vulkan 1.3.
    pub fn vulkan_1_3(&mut self) -> &mut vk::PhysicalDeviceVulkan13Features<'static> {
        &mut self.features.v13
    }

    /// Sets the features and the extensions of `info`, which must have none yet. `others` are your
    /// own extensions.
    pub fn enable<'a>(
        &'a mut self,
        info: vk::DeviceCreateInfo<'a>,
        others: &[&'a CStr],
    ) -> vk::DeviceCreateInfo<'a> {
        let ours = self
            .extensions()
            .into_iter()
            .filter(|name| !others.contains(name));
        self.names = ours
            .chain(others.iter().copied())
            .map(CStr::as_ptr)
            .collect();
        self.linked = self.features.clone();
        self.linked.link(info.enabled_extension_names(&self.names))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The structure of type `T` in the chain of `info`. Vulkan allows at most one.
    fn linked<T: vk::TaggedStructure + Copy>(info: &vk::DeviceCreateInfo<'_>) -> T {
        let mut found = Vec::new();
        let mut next = info.p_next.cast::<vk::BaseInStructure<'_>>();
        // SAFETY: `info` borrows its chain, whose structures start with their tags and links.
        unsafe {
            while !next.is_null() {
                if (*next).s_type == T::STRUCTURE_TYPE {
                    found.push(*next.cast::<T>());
                }
                next = (*next).p_next;
            }
        }
        assert_eq!(found.len(), 1);
        found[0]
    }

    #[test]
    fn what_an_application_turns_on_joins_spirls_own_structures() {
        let mut ours = Features::default();
        ours.v12.buffer_device_address = vk::TRUE;
        let mut features = DeviceFeatures {
            features: ours,
            linked: Features::default(),
            names: Vec::new(),
        };
        features.core().sampler_anisotropy = vk::TRUE;
        features.vulkan_1_1().multiview = vk::TRUE;
        features.vulkan_1_2().draw_indirect_count = vk::TRUE;
        features.vulkan_1_3().dynamic_rendering = vk::TRUE;

        let info = features.enable(vk::DeviceCreateInfo::default(), &[]);
        // SAFETY: `info` borrows what it points to.
        let core = unsafe { *info.p_enabled_features };
        let v11: vk::PhysicalDeviceVulkan11Features<'_> = linked(&info);
        let v12: vk::PhysicalDeviceVulkan12Features<'_> = linked(&info);
        let v13: vk::PhysicalDeviceVulkan13Features<'_> = linked(&info);
        assert_eq!(core.sampler_anisotropy, vk::TRUE);
        assert_eq!(v11.multiview, vk::TRUE);
        assert_eq!(v12.draw_indirect_count, vk::TRUE);
        assert_eq!(v12.buffer_device_address, vk::TRUE);
        assert_eq!(v13.dynamic_rendering, vk::TRUE);
    }
}
