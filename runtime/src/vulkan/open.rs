//! Listing the Vulkan devices, and opening one.

use std::sync::{Arc, Mutex};

use super::Vulkan;
use super::adapter::{self, Adapter, Examined};
use super::channels::Channels;
use super::context::Context;
use super::instance::Instance;
use crate::backend::Channel;
use crate::faults::FaultTable;
use crate::validation::validating;
use crate::{Device, DeviceInfo, Error, Result};

/// The usable devices, best first. Without a driver there are none.
pub fn list() -> Vec<DeviceInfo> {
    let adapters = enumerate().unwrap_or_else(|reason| {
        tracing::info!(reason, "no Vulkan devices");
        Vec::new()
    });
    for reason in refusals(&adapters) {
        tracing::info!(reason, "skipped a Vulkan device");
    }
    let ranked = adapter::ranked(adapters);
    ranked.into_iter().map(|adapter| adapter.info).collect()
}

/// Why each of the devices that [`list`] leaves out cannot be used, or why there are none.
pub fn passed_over() -> Vec<String> {
    enumerate().map_or_else(|reason| vec![reason], |adapters| refusals(&adapters))
}

/// Opens the device with the given number, or else the best. `id` is for messages.
pub fn open(id: &str, index: Option<usize>) -> Result<Device> {
    let refuse = |reason| Error::no_device(id, reason);
    let instance = if validating() {
        Instance::validating()
    } else {
        Instance::shared()
    };
    let instance = instance.map_err(refuse)?;
    let adapters = adapter::enumerate(&instance).map_err(refuse)?;
    let adapter = choose(adapters, index).map_err(refuse)?;

    // SAFETY: the adapter is the instance's.
    let context = Arc::new(unsafe { Context::new(instance, &adapter, None) }?);
    let channels = Channels::new(context, adapter.clock);
    let backend = Vulkan {
        stream: channels.stream(Channel::Main)?.clone(),
        channels,
        faults: FaultTable::default(),
        workgroup_matrices: adapter.features.has_workgroup_matrices(),
        table: Mutex::default(),
    };
    Ok(Device::new(adapter.info, backend))
}

fn enumerate() -> Result<Vec<Examined>, String> {
    adapter::enumerate(&*Instance::shared()?)
}

fn refusals(adapters: &[Examined]) -> Vec<String> {
    let reasons = adapters.iter().filter_map(|adapter| adapter.as_ref().err());
    reasons.cloned().collect()
}

fn choose(mut adapters: Vec<Examined>, index: Option<usize>) -> Result<Adapter, String> {
    let last = adapters.len() - 1;
    match index {
        Some(index) if index > last => Err(format!("the last Vulkan device is `vulkan:{last}`")),
        Some(index) => adapters.swap_remove(index),
        None => {
            let reasons = refusals(&adapters);
            let best = adapter::ranked(adapters).into_iter().next();
            best.ok_or_else(|| reasons.join("; "))
        }
    }
}
