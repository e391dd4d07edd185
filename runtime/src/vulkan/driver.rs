//! Which driver a device has, and whether that driver can be trusted to run kernels.

use ash::vk;
use spirl_targets::Driver;

/// Mesa 22.3's lavapipe counts the trips of all a kernel's loops together, and 25.0's does not. No
/// code avoids that.
const FIRST_SOUND_LAVAPIPE: u32 = 25;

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
    if !cuts_loops_short(properties) {
        return Ok(());
    }
    let driver = describe(properties);
    Err(format!(
        "{device} has the driver {driver}, which silently ends a kernel's loops after 65,535 \
         trips; install Mesa {FIRST_SOUND_LAVAPIPE} or later"
    ))
}

/// Old versions report 1 as their `driverVersion`, so this reads text such as
/// `Mesa 22.3.6 (LLVM 15.0.6)`.
fn cuts_loops_short(properties: &vk::PhysicalDeviceVulkan12Properties<'_>) -> bool {
    let info = properties
        .driver_info_as_c_str()
        .unwrap_or_default()
        .to_string_lossy();
    let major = info
        .strip_prefix("Mesa ")
        .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    identify(properties) == Driver::Lavapipe
        && major.is_some_and(|major| major < FIRST_SOUND_LAVAPIPE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_lavapipe_is_passed_over() {
        let is_passed_over = |id, info| {
            cuts_loops_short(
                &vk::PhysicalDeviceVulkan12Properties::default()
                    .driver_id(id)
                    .driver_info(info)
                    .unwrap(),
            )
        };
        assert!(is_passed_over(
            vk::DriverId::MESA_LLVMPIPE,
            c"Mesa 22.3.6 (LLVM 15.0.6)"
        ));
        assert!(!is_passed_over(
            vk::DriverId::MESA_LLVMPIPE,
            c"Mesa 25.0.7-2~bpo12+1 (LLVM 15.0.6)"
        ));
        assert!(!is_passed_over(vk::DriverId::MESA_RADV, c"Mesa 22.3.6"));
    }
}
