#![doc = include_str!("../README.md")]
// It joins two libraries through their Vulkan handles.
#![allow(unsafe_code)]

mod buffer;
mod features;
mod open;
mod submit;

pub use buffer::SharedBuffer;
pub use features::Extension;
use spirl_runtime::{Device, ash};

/// One Vulkan device that both wgpu and spirl use. All work goes to wgpu's queue, and runs in the
/// order in which it is submitted.
///
/// It and all that is made from it may be dropped in any order, while work is in flight too.
pub struct SharedDevice {
    spirl: Device,
    wgpu: wgpu::Device,
    queue: wgpu::Queue,
    raw: ash::Device,
}

impl SharedDevice {
    /// The device as spirl's. It is [lent](Device::from_vulkan), so it cannot launch, read or write
    /// by itself: use [`submit`](Self::submit), and wgpu's transfers.
    pub fn spirl(&self) -> &Device {
        &self.spirl
    }

    /// The device as wgpu's.
    pub fn wgpu(&self) -> &wgpu::Device {
        &self.wgpu
    }

    /// Its queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.queue
    }
}

impl std::fmt::Debug for SharedDevice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("SharedDevice").field(&self.spirl).finish()
    }
}
