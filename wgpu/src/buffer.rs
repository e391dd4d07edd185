//! Buffers that both libraries use.
//!
//! Kernels reach memory by its address, which a buffer of `wgpu::Device::create_buffer` does not
//! have. So spirl allocates, and wgpu is given the buffer.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use spirl_runtime::ash::vk;
use spirl_runtime::{Buffer, Error, Exported, LentInternals, Result};
use wgpu::BufferUsages;
use wgpu::hal::api::Vulkan;

use crate::SharedDevice;

/// What every shared buffer allows.
const ALWAYS: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST);

/// What one may allow too, and the same in Vulkan's terms.
const OPTIONAL: [(BufferUsages, vk::BufferUsageFlags); 5] = [
    (BufferUsages::INDEX, vk::BufferUsageFlags::INDEX_BUFFER),
    (BufferUsages::VERTEX, vk::BufferUsageFlags::VERTEX_BUFFER),
    (BufferUsages::UNIFORM, vk::BufferUsageFlags::UNIFORM_BUFFER),
    (
        BufferUsages::INDIRECT,
        vk::BufferUsageFlags::INDIRECT_BUFFER,
    ),
    (
        BufferUsages::QUERY_RESOLVE,
        vk::BufferUsageFlags::TRANSFER_DST,
    ),
];

/// One range of memory, as each library's buffer. It lives until both have done with it, so either
/// may be dropped or destroyed at any time.
#[derive(Debug)]
pub struct SharedBuffer<T: Pod> {
    /// For kernels.
    pub spirl: Buffer<T>,
    /// For everything else. Its size is rounded up to 4 bytes, and is not zero.
    pub wgpu: wgpu::Buffer,
}

impl SharedDevice {
    /// Makes a buffer of zeros. Besides `usage`, it allows `STORAGE`, `COPY_SRC` and `COPY_DST`.
    ///
    /// It cannot be mapped, or be the input of an acceleration structure.
    pub fn zeros<T: Pod>(&self, len: usize, usage: BufferUsages) -> Result<SharedBuffer<T>> {
        let raw_usage = translate(usage)?;
        let bytes = len as u128 * size_of::<T>() as u128;
        let size = bytes
            .max(1)
            .next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT.into());
        let limit = self.wgpu.limits().max_buffer_size;
        if size > limit.into() {
            return Err(Error::Limit(format!(
                "a buffer of {bytes} bytes is past wgpu's `max_buffer_size`, which is {limit}; \
                 raise that in the `DeviceDescriptor`"
            )));
        }
        // SAFETY: every device allows those usages.
        let Exported { buffer, raw, owner } = unsafe { self.spirl.export(len, raw_usage) }?;
        let descriptor = wgpu::BufferDescriptor {
            label: Some("spirl"),
            size: size as u64,
            usage: usage | ALWAYS,
            mapped_at_creation: false,
        };
        let release = Box::new(move || drop(owner));
        // SAFETY: the buffer is this device's and fits the descriptor, and `release` keeps it alive.
        // It is cleared before anything else can use it.
        let wgpu = unsafe {
            let hal = wgpu::hal::vulkan::Buffer::from_raw_externally_owned(raw, release);
            self.wgpu.create_buffer_from_hal::<Vulkan>(hal, &descriptor)
        };
        let mut encoder = self.wgpu.create_command_encoder(&Default::default());
        encoder.clear_buffer(&wgpu, 0, None);
        self.queue.submit([encoder.finish()]);
        Ok(SharedBuffer {
            spirl: buffer,
            wgpu,
        })
    }

    /// Wraps a range of bytes of a buffer that another library has made with an address, as Burn
    /// makes its tensors. The result, and any work that uses it, keeps that buffer alive.
    ///
    /// It is an error unless the buffer allows `STORAGE` and holds the range, and that is whole
    /// elements at a multiple of 16 bytes.
    ///
    /// # Safety
    ///
    /// - The buffer must be this device's, have Vulkan's usage `SHADER_DEVICE_ADDRESS`, and come
    ///   from `create_buffer_from_hal`. One from `create_buffer` has no address, and wgpu would
    ///   clear what a kernel had written.
    /// - It must not be destroyed while the result or a recording of it lives, or its work runs.
    /// - Ranges that are wrapped at one time must not overlap, unless kernels only read them.
    pub unsafe fn wrap_buffer<T: Pod>(
        &self,
        buffer: &wgpu::Buffer,
        bytes: Range<u64>,
    ) -> Result<Buffer<T>> {
        let refuse = |reason: &str| {
            Error::InvalidArgument(format!("cannot wrap bytes {bytes:?} of a buffer: {reason}"))
        };
        if !buffer.usage().contains(BufferUsages::STORAGE) {
            return Err(refuse("it lacks the usage `STORAGE`"));
        }
        if bytes.end > buffer.size() || bytes.start > bytes.end {
            return Err(refuse(&format!("it has {}", buffer.size())));
        }
        // SAFETY: the handle is not destroyed here.
        let raw = unsafe { buffer.as_hal::<Vulkan>().map(|hal| hal.raw_handle()) };
        let raw = raw.ok_or_else(|| refuse("it has been destroyed, or is not Vulkan's"))?;
        // SAFETY: the buffer holds the range, and the caller vouches for the rest.
        unsafe {
            self.spirl
                .wrap_owned_buffer(raw, bytes, Arc::new(buffer.clone()))
        }
    }
}

fn translate(usage: BufferUsages) -> Result<vk::BufferUsageFlags> {
    let mut raw = vk::BufferUsageFlags::empty();
    let mut refused = usage - ALWAYS;
    for (optional, flag) in OPTIONAL {
        if usage.contains(optional) {
            raw |= flag;
            refused -= optional;
        }
    }
    if !refused.is_empty() {
        return Err(Error::InvalidArgument(format!(
            "a shared buffer cannot have {refused:?}; copy to or from one of wgpu's own that does"
        )));
    }
    Ok(raw)
}
