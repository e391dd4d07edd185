//! The devices of every driver: what each reports, which can be used, and which is best.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ptr::null_mut;

use super::api::*;
use super::bindings::Status;
use super::image::ImageLimits;
use super::loader::{Loader, NO_DEVICE};
use super::target::{self, Properties};
use crate::timing::Clock;
use crate::{DeviceInfo, DeviceKind};

/// A device that has everything essential.
pub struct Adapter {
    pub loader: &'static Loader,
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub info: DeviceInfo,
    /// The group of queues that runs kernels.
    pub ordinal: u32,
    pub clock: Option<Clock>,
    /// An allocation that is larger than this must ask for the limit to be relaxed.
    pub ordinary_buffer: u64,
    pub largest_buffer: u64,
    pub images: ImageLimits,
    /// The extensions of SPIR-V that a module may name.
    pub spirv_extensions: BTreeSet<String>,
    rank: u8,
}

/// Every device in the loader's order, which gives each its number, or the reason why it cannot be
/// used.
pub fn enumerate() -> Result<Vec<Result<Adapter, String>>, String> {
    let loader = Loader::shared()?;
    let api = &loader.api;
    let mut adapters = Vec::new();
    let failed = |failure| format!("{NO_DEVICE} ({failure})");
    // SAFETY: `all` passes room for as many as it says, and each handle is the loader's.
    unsafe {
        for driver in all(|count, out| api.zeDriverGet(count, out)).map_err(failed)? {
            // One driver that fails must not hide the others.
            let devices = all(|count, out| api.zeDeviceGet(driver, count, out));
            for device in devices
                .inspect_err(|failure| tracing::info!(%failure, "skipped a driver"))
                .unwrap_or_default()
            {
                let id = format!("level-zero:{}", adapters.len());
                let examined = examine(loader, driver, device, &id);
                adapters.push(examined.unwrap_or_else(|failure| {
                    Err(format!("`{id}` cannot be queried ({failure})"))
                }));
            }
        }
    }
    if adapters.is_empty() {
        Err(NO_DEVICE.into())
    } else {
        Ok(adapters)
    }
}

/// The usable devices, best first. Equals keep the loader's order.
pub fn ranked(adapters: Vec<Result<Adapter, String>>) -> Vec<Adapter> {
    let mut usable: Vec<_> = adapters.into_iter().flatten().collect();
    usable.sort_by_key(|adapter| Reverse(adapter.rank));
    usable
}

/// One list takes the launches, the copies, and the fills with a word.
pub fn does_everything(group: &ze_command_queue_group_properties_t) -> bool {
    const NEEDED: u32 =
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    group.flags & NEEDED == NEEDED && group.maxMemoryFillPatternSize >= 4
}

/// Asks a query for its count, and then for its items.
fn all<T: Clone + Default>(query: impl Fn(*mut u32, *mut T) -> Status) -> Status<Vec<T>> {
    let mut count = 0;
    query(&mut count, null_mut())?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// # Safety
///
/// `device` must be a device of `driver`.
unsafe fn examine(
    loader: &'static Loader,
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
    id: &str,
) -> Status<Result<Adapter, String>> {
    let api = &loader.api;
    let mut has = Properties::default();
    // This tag makes the clock's resolution a frequency, which is exact.
    has.device.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    // SAFETY: the caller vouches for the handle.
    unsafe { api.zeDeviceGetProperties(device, &mut has.device) }?;
    let name = text(&has.device.name);
    let (kind, rank) = match has.device.r#type {
        ZE_DEVICE_TYPE_GPU if has.device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED == 0 => {
            (DeviceKind::Gpu, 2)
        }
        ZE_DEVICE_TYPE_GPU => (DeviceKind::Gpu, 1),
        ZE_DEVICE_TYPE_CPU => (DeviceKind::Cpu, 0),
        _ => return Ok(Err(format!("{name} is neither a GPU nor a CPU"))),
    };

    let mut release = ze_driver_properties_t::default();
    // SAFETY: the caller vouches for the handles, and a structure is chained only if the driver
    // lists its extension.
    let (groups, memories) = unsafe {
        api.zeDriverGetApiVersion(driver, &mut has.api_version)?;
        api.zeDriverGetProperties(driver, &mut release)?;
        let extensions = all(|count, out| api.zeDriverGetExtensionProperties(driver, count, out))?;
        has.extensions = extensions
            .iter()
            .map(|extension| text(&extension.name))
            .collect();
        if has.extension("ZE_extension_float_atomics") {
            has.module.pNext = (&raw mut has.float_atomics).cast();
        }
        api.zeDeviceGetModuleProperties(device, &mut has.module)?;
        api.zeDeviceGetComputeProperties(device, &mut has.compute)?;
        api.zeDeviceGetImageProperties(device, &mut has.image)?;
        (
            all(|count, out| api.zeDeviceGetCommandQueueGroupProperties(device, count, out))?,
            all(|count, out| api.zeDeviceGetMemoryProperties(device, count, out))?,
        )
    };
    let Some(ordinal) = groups.iter().position(does_everything) else {
        return Ok(Err(format!(
            "{name} has no queue that computes, copies and fills"
        )));
    };

    let ordinary_buffer = has.device.maxMemAllocSize;
    let relaxed = has.extension("ZE_experimental_relaxed_allocation_limits");
    let largest_buffer = memories
        .iter()
        .filter(|_| relaxed)
        .map(|memory| memory.totalSize)
        .fold(ordinary_buffer, u64::max);
    let bits = has.device.timestampValidBits.min(64);
    let frequency = has.device.timerResolution;
    let clock = (bits > 0 && frequency > 0).then(|| Clock {
        bits,
        nanoseconds_per_tick: 1e9 / frequency as f64,
    });
    let major = has.api_version >> 16;
    let minor = has.api_version & 0xffff;
    let described = format!(
        "Level Zero {major}.{minor}, driver {:#x}",
        release.driverVersion
    );
    Ok(target::read(&name, &has).map(|target| Adapter {
        loader,
        driver,
        device,
        spirv_extensions: target::spirv_extensions(&target, &has),
        info: DeviceInfo {
            id: id.into(),
            name,
            driver: described,
            kind,
            target,
        },
        ordinal: ordinal as u32,
        clock,
        ordinary_buffer,
        largest_buffer,
        images: (&has.image).into(),
        rank,
    }))
}
