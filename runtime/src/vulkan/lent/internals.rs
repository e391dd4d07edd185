//! What `spirl-wgpu` needs to put a safe interface on a lent device: objects that own what they use.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use bytemuck::Pod;

use super::DeviceFeatures;
use crate::buffer::bytes_of;
use crate::vulkan::buffer::{self, Residence};
use crate::vulkan::instance::Instance;
use crate::{Buffer, Device, Recording, Result};

/// Keeps a Vulkan object alive for as long as it is held. Internal.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// A buffer that spirl has allocated, for the application to use too. Internal.
pub struct Exported<T> {
    /// Its contents are unspecified.
    pub buffer: Buffer<T>,
    /// Its size is rounded up to 16 bytes, and is not zero.
    pub raw: vk::Buffer,
    /// Keeps `raw` alive.
    pub owner: Owner,
}

/// More methods of a lent device. It is a trait so that `spirl` can export [`Device`] without it.
pub trait LentInternals: Sized {
    /// Like [`Device::from_vulkan`], and holds `owner` until all that is made from it is gone.
    ///
    /// # Safety
    ///
    /// As for that, where `owner` keeps the device and the instance alive.
    unsafe fn from_owned_vulkan(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        features: &DeviceFeatures,
        owner: Owner,
    ) -> Result<Self>;

    /// Like [`Device::wrap_buffer`], and holds `owner` until the result and its recordings are gone.
    ///
    /// # Safety
    ///
    /// As for that, where `owner` keeps the buffer alive.
    unsafe fn wrap_owned_buffer<T: Pod>(
        &self,
        raw: vk::Buffer,
        bytes: Range<u64>,
        owner: Owner,
    ) -> Result<Buffer<T>>;

    /// Allocates a buffer that has `usage`, and those of kernels and transfers.
    ///
    /// # Safety
    ///
    /// The device must allow that usage.
    unsafe fn export<T: Pod>(&self, len: usize, usage: vk::BufferUsageFlags)
    -> Result<Exported<T>>;

    /// Whether a recording runs on this Vulkan device.
    fn can_run(&self, recording: &Recording) -> bool;
}

impl LentInternals for Device {
    unsafe fn from_owned_vulkan(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        features: &DeviceFeatures,
        owner: Owner,
    ) -> Result<Self> {
        let mut instance = Instance::lent(entry, instance);
        instance.owner = Some(owner);
        // SAFETY: passed on to the caller.
        unsafe { Self::borrow(instance, physical, device, features) }
    }

    unsafe fn wrap_owned_buffer<T: Pod>(
        &self,
        raw: vk::Buffer,
        bytes: Range<u64>,
        owner: Owner,
    ) -> Result<Buffer<T>> {
        // SAFETY: passed on to the caller.
        unsafe { self.wrap(raw, bytes, Some(owner)) }
    }

    unsafe fn export<T: Pod>(
        &self,
        len: usize,
        usage: vk::BufferUsageFlags,
    ) -> Result<Exported<T>> {
        let bytes = bytes_of::<T>(len)?;
        let context = &self.lent()?.context;
        let made = buffer::Buffer::with_usage(context, bytes, Residence::Device, usage)?;
        let raw = made.raw;
        let owner: Owner = Arc::new(made);
        // SAFETY: the buffer has just been made on this device, with an address and so many bytes.
        let buffer = unsafe { self.wrap(raw, 0..bytes as u64, Some(owner.clone())) }?;
        Ok(Exported { buffer, raw, owner })
    }

    fn can_run(&self, recording: &Recording) -> bool {
        std::ptr::addr_eq(self.backend(), recording.device.backend())
    }
}
