//! Listing the Level Zero devices, and opening one.

use super::LevelZero;
use super::adapter::{self, Adapter, Examined};
use super::context::Context;
use super::stream::Stream;
use crate::faults::FaultTable;
use crate::{Device, DeviceInfo, Error, Result};

/// The usable devices, best first. Without a driver there are none.
pub fn list() -> Vec<DeviceInfo> {
    let adapters = adapter::enumerate().unwrap_or_else(|reason| {
        tracing::info!(reason, "no Level Zero devices");
        Vec::new()
    });
    for reason in refusals(&adapters) {
        tracing::info!(reason, "skipped a Level Zero device");
    }
    let ranked = adapter::ranked(adapters);
    ranked.into_iter().map(|adapter| adapter.info).collect()
}

/// Why each of the devices that [`list`] leaves out cannot be used, or why there are none.
pub fn passed_over() -> Vec<String> {
    adapter::enumerate().map_or_else(|reason| vec![reason], |adapters| refusals(&adapters))
}

/// Opens the device with the given number, or else the best. `id` is for messages.
pub fn open(id: &str, index: Option<usize>) -> Result<Device> {
    let adapter = choose(index).map_err(|reason| Error::no_device(id, reason))?;
    let info = adapter.info.clone();
    let backend = LevelZero {
        stream: Stream::new(Context::new(adapter)?)?,
        faults: FaultTable::default(),
    };
    Ok(Device::new(info, backend))
}

fn refusals(adapters: &[Examined]) -> Vec<String> {
    let reasons = adapters.iter().filter_map(|adapter| adapter.as_ref().err());
    reasons.cloned().collect()
}

fn choose(index: Option<usize>) -> Result<Adapter, String> {
    let mut adapters = adapter::enumerate()?;
    let last = adapters.len() - 1;
    match index {
        Some(index) if index > last => {
            Err(format!("the last Level Zero device is `level-zero:{last}`"))
        }
        Some(index) => adapters.swap_remove(index),
        None => {
            let reasons = refusals(&adapters);
            let best = adapter::ranked(adapters).into_iter().next();
            best.ok_or_else(|| reasons.join("; "))
        }
    }
}
