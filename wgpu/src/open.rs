//! Opens the device. wgpu's own would lack features that kernels need, so it is made here, and lent
//! to both libraries.

use std::fmt::Display;
use std::sync::Arc;

use spirl_runtime::ash::{self, vk};
use spirl_runtime::{Device, DeviceFeatures, Error, LentInternals, Result};
use wgpu::hal::api::Vulkan;

use crate::features::{FAMILY, create_device};
use crate::{Extension, SharedDevice};

/// The `VkDevice`, which is destroyed once both libraries have let go of it.
struct Logical {
    raw: ash::Device,
    /// It keeps the instance alive.
    _adapter: wgpu::Adapter,
}

impl Drop for Logical {
    fn drop(&mut self) {
        // SAFETY: each library destroys its objects before it lets go.
        unsafe { self.raw.destroy_device(None) }
    }
}

impl SharedDevice {
    /// Opens a device, in place of [`wgpu::Adapter::request_device`].
    ///
    /// It is an error if the adapter is not Vulkan's, or lacks anything that spirl needs or that
    /// `descriptor` asks for.
    pub fn new(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor<'_>) -> Result<Self> {
        // SAFETY: there are no extensions.
        unsafe { Self::with_extensions(adapter, descriptor, &[]) }
    }

    /// Like [`new`](Self::new), for a device that a library such as Burn gives SPIR-V of its own.
    /// It turns on those of `extensions` that the adapter has, with all their features. Those of
    /// Vulkan 1.3 itself are always on.
    ///
    /// # Safety
    ///
    /// Each structure's type must be that of its extension's features. The extensions must be valid
    /// to turn on together, and list any that they depend on.
    pub unsafe fn with_extensions(
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor<'_>,
        extensions: &[Extension],
    ) -> Result<Self> {
        let info = adapter.get_info();
        let name = &info.name;
        let refuse = |reason| Error::InvalidArgument(format!("cannot share {name}: {reason}"));
        let failed =
            |error: &dyn Display| Error::Driver(format!("{name} would not start: {error}"));
        // SAFETY: the adapter is not destroyed.
        let Some(hal) = (unsafe { adapter.as_hal::<Vulkan>() }) else {
            return Err(refuse(format!(
                "wgpu reaches it through {}; ask for an adapter of `Backends::VULKAN`",
                info.backend
            )));
        };
        let shared = hal.shared_instance();
        if shared.instance_api_version() < vk::API_VERSION_1_3 {
            return Err(refuse("the Vulkan loader is older than 1.3".into()));
        }
        check(adapter, descriptor).map_err(refuse)?;

        let entry = shared.entry();
        let instance = shared.raw_instance();
        let physical = hal.raw_physical_device();
        let of_wgpu = descriptor.required_features;
        // SAFETY: the handles are the adapter's, and wgpu makes its instance for Vulkan 1.3.
        let mut of_spirl = unsafe { DeviceFeatures::query(entry, instance, physical) }?;
        // SAFETY: the adapter has both libraries' features, and the caller vouches for the rest.
        let raw = unsafe { create_device(&hal, of_wgpu, &mut of_spirl, extensions) }
            .map_err(|error| failed(&error))?;
        let logical = Arc::new(Logical {
            raw: raw.clone(),
            _adapter: adapter.clone(),
        });

        // SAFETY: the device has those features, and `logical` keeps it alive.
        let spirl = unsafe {
            Device::from_owned_vulkan(entry, instance, physical, &raw, &of_spirl, logical.clone())
        }?;
        // SAFETY: likewise, and it has that queue, which spirl never touches.
        let opened = unsafe {
            hal.device_from_raw(
                raw.clone(),
                Some(Box::new(move || drop(logical))),
                &hal.required_device_extensions(of_wgpu),
                of_wgpu,
                &descriptor.required_limits,
                &descriptor.memory_hints,
                FAMILY,
                0,
            )
        };
        let opened = opened.map_err(|error| failed(&error))?;
        // SAFETY: it was made from this adapter, as the descriptor says.
        let (wgpu, queue) = unsafe { adapter.create_device_from_hal(opened, descriptor) }
            .map_err(|error| failed(&error))?;
        Ok(Self {
            spirl,
            wgpu,
            queue,
            raw,
        })
    }
}

/// Makes the checks of `request_device`, which wgpu skips for a device that it is given.
fn check(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor<'_>) -> Result<(), String> {
    let features = descriptor.required_features;
    let missing = features.difference(adapter.features());
    if !missing.is_empty() {
        return Err(format!("it lacks the features {missing}"));
    }
    let experimental = features.intersection(wgpu::Features::all_experimental_mask());
    if !experimental.is_empty() && !descriptor.experimental_features.is_enabled() {
        return Err(format!("{experimental} need `experimental_features`"));
    }
    let mut outcome = Ok(());
    let exceeded = |name, asked, allowed| {
        outcome = Err(format!("its `{name}` is {allowed}, and not {asked}"));
    };
    let limits = &descriptor.required_limits;
    limits.check_limits_with_fail_fn(&adapter.limits(), true, exceeded);
    outcome
}
