//! Stands in for a back end whose cargo feature is off.

use crate::{Device, DeviceInfo, Error, Result};

pub fn list() -> Vec<DeviceInfo> {
    Vec::new()
}

/// A program that leaves a back end out needs no word on its devices.
pub fn passed_over() -> Vec<String> {
    Vec::new()
}

pub fn open(id: &str, _: Option<usize>) -> Result<Device> {
    let feature = id.split(':').next().unwrap_or(id);
    Err(Error::no_device(
        id,
        format!("spirl was built without its feature `{feature}`"),
    ))
}
