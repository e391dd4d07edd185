//! Logical devices that were dropped, and are kept for the next one to be opened.
//!
//! - **Driver:** NVIDIA's, seen in 580.
//! - **Fault:** `vkDestroyDevice` holds a lock while it waits for a thread of the driver's to end.
//!   If any other thread that has used Vulkan is ending just then, all three wait for each other.
//! - **Tests:** the one below. On the driver, the suite on several
//!   threads.
//!
//! No lock of spirl's can cover the end of a user's thread, so such a device is never destroyed. It
//! holds no object and no allocation, and there are never more than were once open together.

use std::sync::Mutex;

use ash::vk;

use crate::lock;

struct Spare {
    physical: vk::PhysicalDevice,
    device: ash::Device,
}

/// All are of the shared instance, which lasts as long as the process.
static SPARES: Mutex<Vec<Spare>> = Mutex::new(Vec::new());

/// Keeps an idle device.
pub fn keep(physical: vk::PhysicalDevice, device: ash::Device) {
    lock(&SPARES).push(Spare { physical, device });
}

/// A kept device. It has the features that a new one would, since those follow from `physical`.
pub fn take(physical: vk::PhysicalDevice) -> Option<ash::Device> {
    let mut spares = lock(&SPARES);
    let position = spares.iter().position(|spare| spare.physical == physical)?;
    Some(spares.swap_remove(position).device)
}

#[cfg(test)]
mod tests {
    use super::super::adapter;
    use super::super::context::Context;
    use super::super::instance::Instance;
    use super::*;
    use crate::tests::skip;

    fn is_kept(handle: vk::Device) -> bool {
        let spares = lock(&SPARES);
        spares.iter().any(|spare| spare.device.handle() == handle)
    }

    #[test]
    fn a_kept_device_is_opened_again() {
        let first_adapter = |instance| {
            let adapters = adapter::enumerate(instance).ok()?;
            adapter::ranked(adapters).into_iter().next()
        };
        let instance = Instance::shared().ok();
        let Some(mut adapter) = instance.as_deref().and_then(first_adapter) else {
            return skip("there is no Vulkan device");
        };
        if adapter.keeps_devices {
            return skip("other tests keep this driver's devices too");
        }
        adapter.keeps_devices = true;
        // SAFETY: the adapter is the instance's.
        let open = || unsafe { Context::new(instance.clone().unwrap(), &adapter, None) }.unwrap();

        let handle = open().device.handle();
        assert!(is_kept(handle));
        let again = open();
        assert_eq!(again.device.handle(), handle);
        assert!(!is_kept(handle));
    }
}
