//! Which driver a device has, and whether that driver can be trusted to run kernels.

use ash::vk;
use spirl_targets::Driver;

/// Tells apart the drivers that have quirks.
pub fn identify(properties: &vk::PhysicalDeviceVulkan12Properties<'_>) -> Driver {
    match properties.driver_id {
        vk::DriverId::NVIDIA_PROPRIETARY => Driver::Nvidia,
        vk::DriverId::MESA_LLVMPIPE => Driver::Lavapipe,
        _ if properties
            .driver_info_as_c_str()
            .is_ok_and(|info| info.to_bytes().starts_with(b"Mesa")) =>
        {
            Driver::Mesa
        }
        _ => Driver::Other,
    }
}

/// The driver's name and version.
pub fn describe(properties: &vk::PhysicalDeviceVulkan12Properties<'_>) -> String {
    let name = properties.driver_name_as_c_str().unwrap_or_default();
    let version = properties.driver_info_as_c_str().unwrap_or_default();
    format!("{} {}", name.to_string_lossy(), version.to_string_lossy())
}

/// Refuses a driver that has a fault which no module can avoid. `device` is for the message.
pub fn check(
    device: &str,
    properties: &vk::PhysicalDeviceVulkan12Properties<'_>,
) -> Result<(), String> {
    let info = properties.driver_info_as_c_str().unwrap_or_default();
    if !identify(properties).cuts_loops_short(&info.to_string_lossy()) {
        return Ok(());
    }
    let driver = describe(properties);
    Err(format!(
        "{device} has the driver {driver}, which silently ends a kernel's loops after 65,535 \
         trips; install Mesa {} or later",
        Driver::FIRST_SOUND_LAVAPIPE
    ))
}
