//! A model on a device: the choice of its precision, and whether it fits.

use anyhow::{Result, ensure};
use spirl::{Device, f16};

use crate::network::{Llama, Network};
use crate::weights::Activation;
use crate::{Config, Files};

/// A model's weights on a device. Any number of [sessions](crate::Session) can share them.
pub struct Model {
    pub(crate) device: Device,
    pub(crate) config: Config,
    pub(crate) network: Box<dyn Network>,
    /// What its matrices take.
    pub(crate) bytes: u128,
    /// What one position takes in one layer's cache.
    pub(crate) cache_row_bytes: usize,
}

impl Model {
    /// Activations are `f16` if `is_half` or if the model is quantised. Otherwise they are `f32`,
    /// and no weight is rounded.
    pub fn load(device: &Device, files: &Files, is_half: bool) -> Result<Self> {
        if is_half || files.tensors.is_quantised() {
            Self::load_as::<f16>(device, files)
        } else {
            Self::load_as::<f32>(device, files)
        }
    }

    fn load_as<T: Activation>(device: &Device, files: &Files) -> Result<Self> {
        let matrices = files.tensors.matrices();
        let bytes = matrices.map(|matrix| T::bytes(matrix) as u128).sum();
        let network = within_memory(device, "its weights", bytes, || {
            Llama::<T>::load(device, &files.config, &files.tensors)
        })?;
        Ok(Self {
            device: device.clone(),
            config: files.config.clone(),
            network: Box::new(network),
            bytes,
            cache_row_bytes: 2 * files.config.key_width() * size_of::<T>(),
        })
    }
}

/// Allocates `what`, which takes `bytes`, or says that it does not fit. A CPU's driver grants more
/// than the host has, so it is not asked for what cannot fit.
pub(crate) fn within_memory<T>(
    device: &Device,
    what: &str,
    bytes: u128,
    allocate: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let info = device.info();
    let gigabytes = |bytes: u128| format!("{:.1} GB", bytes as f64 / 1e9);
    let too_large = format!(
        "the model is too large for {}: {what} take {}",
        info.name,
        gigabytes(bytes)
    );
    let memory = info.memory.map_or(u128::MAX, u128::from);
    ensure!(
        bytes <= memory,
        "{too_large}, and the device's memory is {}",
        gigabytes(memory)
    );
    allocate().map_err(|error| match error.downcast_ref() {
        Some(spirl::Error::OutOfMemory { .. }) => error.context(too_large),
        _ => error,
    })
}
