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

/// A device, or the reason why it cannot be used.
pub type Examined = Result<Adapter, String>;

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
    /// The size of all its memory.
    pub memory_bytes: u64,
    pub images: ImageLimits,
    /// The extensions of SPIR-V that a module may name.
    pub spirv_extensions: BTreeSet<String>,
    rank: Rank,
}

/// From the worst kind of device to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cpu,
    Integrated,
    Discrete,
}

/// Every device in the loader's order, which gives each its number. There is at least one.
pub fn enumerate() -> Result<Vec<Examined>, String> {
    let loader = Loader::shared()?;
    let api = &loader.api;
    // SAFETY: `all` passes room for as many as it says.
    let drivers = all(|count, out| unsafe { api.zeDriverGet(count, out) });
    let drivers = drivers.map_err(|failure| format!("{NO_DEVICE} ({failure})"))?;
    let mut adapters = Vec::new();
    let mut failed_drivers = Vec::new();
    for driver in drivers {
        // SAFETY: likewise, and the driver is the loader's.
        let devices = all(|count, out| unsafe { api.zeDeviceGet(driver, count, out) });
        // One driver that fails must not hide the others.
        let devices = devices.unwrap_or_else(|failure| {
            let reason = format!("a Level Zero driver cannot list its devices ({failure})");
            failed_drivers.push(Err(reason));
            Vec::new()
        });
        for device in devices {
            let id = format!("level-zero:{}", adapters.len());
            // SAFETY: the device is the driver's.
            adapters.push(match unsafe { examine(loader, driver, device, &id) } {
                Ok(examined) => examined,
                Err(failure) => Err(format!("`{id}` cannot be queried ({failure})")),
            });
        }
    }
    // These come last, so that they take no device's number.
    adapters.extend(failed_drivers);
    if adapters.is_empty() {
        return Err(NO_DEVICE.into());
    }
    Ok(adapters)
}

/// The usable devices, best first. Equals keep the loader's order.
pub fn ranked(adapters: Vec<Examined>) -> Vec<Adapter> {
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
) -> Status<Examined> {
    let api = &loader.api;
    let mut has = Properties::default();
    // This tag makes the clock's resolution a frequency, which is exact.
    has.device.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    // SAFETY: the caller vouches for the handle.
    unsafe { api.zeDeviceGetProperties(device, &mut has.device) }?;
    let name = text(&has.device.name);
    let is_integrated = has.device.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
    let (kind, rank) = match has.device.r#type {
        ZE_DEVICE_TYPE_GPU if is_integrated => (DeviceKind::Gpu, Rank::Integrated),
        ZE_DEVICE_TYPE_GPU => (DeviceKind::Gpu, Rank::Discrete),
        ZE_DEVICE_TYPE_CPU => (DeviceKind::Cpu, Rank::Cpu),
        _ => return Ok(Err(format!("{name} is neither a GPU nor a CPU"))),
    };

    let mut release = ze_driver_properties_t::default();
    // SAFETY: the caller vouches for the handles, and a structure is chained only if the driver
    // lists its extension.
    unsafe {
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
    }
    // SAFETY: the caller vouches for the handle, and `all` passes room for as many as it says.
    let groups = all(|count, out| unsafe {
        api.zeDeviceGetCommandQueueGroupProperties(device, count, out)
    })?;
    // SAFETY: likewise.
    let memories =
        all(|count, out| unsafe { api.zeDeviceGetMemoryProperties(device, count, out) })?;
    let Some(ordinal) = groups.iter().position(does_everything) else {
        return Ok(Err(format!(
            "{name} has no queue that computes, copies and fills"
        )));
    };

    let ordinary_buffer = has.device.maxMemAllocSize;
    let mut largest_buffer = ordinary_buffer;
    if has.extension("ZE_experimental_relaxed_allocation_limits") {
        for memory in &memories {
            largest_buffer = largest_buffer.max(memory.totalSize);
        }
    }
    let bits = has.device.timestampValidBits.min(64);
    let frequency = has.device.timerResolution;
    let clock = (bits > 0 && frequency > 0).then(|| Clock {
        bits,
        nanoseconds_per_tick: 1e9 / frequency as f64,
    });
    let cores = has.device.numSlices * has.device.numSubslicesPerSlice;
    // A driver that reports no memory still has room for one buffer.
    let memory_bytes = largest_buffer.max(memories.iter().map(|memory| memory.totalSize).sum());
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
            cores: (kind == DeviceKind::Gpu && cores > 0).then_some(cores),
            memory: Some(memory_bytes),
            target,
        },
        ordinal: ordinal as u32,
        clock,
        ordinary_buffer,
        largest_buffer,
        memory_bytes,
        images: (&has.image).into(),
        rank,
    }))
}
