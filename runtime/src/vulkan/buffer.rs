//! Vulkan buffers.

use std::sync::{Arc, OnceLock};

use ash::vk;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::context::Context;
use super::failed;
use super::image::Image;
use super::pieces::{self, PIECE_BYTES};
use crate::history::History;
use crate::{Error, Result, lock};

/// Where a buffer's memory is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Device-local, for kernels.
    Device,
    /// Mapped and coherent on the host, for transfers.
    Staging,
    /// The same, for kernels.
    Mapped,
}

/// A buffer that is destroyed as it drops. Only a `Memory`, which delays that, is given to the
/// queue.
pub struct Buffer {
    pub raw: vk::Buffer,
    pub place: Place,
    pub allocation: Allocation,
    /// In place of that, for a sparse buffer.
    pieces: Vec<Allocation>,
    /// Zero for staging.
    pub address: u64,
    pub history: History,
    /// The images whose headers it holds.
    pub images: OnceLock<Vec<Image>>,
    context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, bytes: usize, place: Place) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        // Vulkan has no empty buffers, and fills whole words only.
        let largest = context.largest_buffer;
        let size = (bytes as u64)
            .max(1)
            .checked_next_multiple_of(16)
            .filter(|&size| size <= largest);
        let size = size.ok_or_else(|| {
            Error::out_of_memory(bytes, format!("the device's largest buffer has {largest}"))
        })?;
        let full =
            || Error::out_of_memory(bytes, "the device has no room; drop some buffers first");
        let refused = |call| {
            move |error| match error {
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                    full()
                }
                _ => failed(call)(error),
            }
        };
        let (usage, location) = match place {
            Place::Device => (
                Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS,
                MemoryLocation::GpuOnly,
            ),
            // Cached host memory serves both directions, and leaves the device's own to kernels.
            Place::Staging => (Usage::empty(), MemoryLocation::GpuToCpu),
            Place::Mapped => (
                Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS,
                MemoryLocation::GpuToCpu,
            ),
        };

        #[cfg(test)]
        if let Some(code) = *lock(&context.injected) {
            return Err(refused("vkCreateBuffer")(code));
        }
        let device = &context.device;
        let info = vk::BufferCreateInfo::default()
            .size(size)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let is_sparse = size > context.largest_allocation;
        let info = if is_sparse {
            info.flags(vk::BufferCreateFlags::SPARSE_BINDING)
        } else {
            info
        };
        // SAFETY: the size is neither zero nor past the limit.
        let raw =
            unsafe { device.create_buffer(&info, None) }.map_err(refused("vkCreateBuffer"))?;
        let (allocation, pieces, history, images) = Default::default();
        let mut buffer = Self {
            raw,
            place,
            allocation,
            pieces,
            address: 0,
            history,
            images,
            context: context.clone(),
        };

        // SAFETY: the buffer is this device's.
        let mut requirements = unsafe { device.get_buffer_memory_requirements(raw) };
        // Kernels rely on 16. Whole cache lines keep the rows of a matrix from straddling them.
        requirements.alignment = requirements.alignment.max(256);
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let allocate = |size| {
            let requirements = vk::MemoryRequirements {
                size,
                ..requirements
            };
            let request = AllocationCreateDesc {
                name: "",
                requirements,
                location,
                linear: true,
                allocation_scheme,
            };
            lock(&context.allocator)
                .allocate(&request)
                .map_err(|error| match error {
                    AllocationError::OutOfMemory => full(),
                    AllocationError::Internal(text) if text.contains("OUT_OF_HOST_MEMORY") => {
                        full()
                    }
                    _ => Error::Driver(format!("cannot allocate {bytes} bytes: {error}")),
                })
        };
        // SAFETY: the memory meets the buffer's requirements, and the allocator lets it have
        // addresses. Only a device whose queue binds has buffers that are larger than an
        // allocation.
        unsafe {
            if is_sparse {
                for start in (0..requirements.size).step_by(PIECE_BYTES as usize) {
                    buffer
                        .pieces
                        .push(allocate(PIECE_BYTES.min(requirements.size - start))?);
                }
                pieces::bind(context, raw, &buffer.pieces).map_err(refused("vkQueueBindSparse"))?;
            } else {
                buffer.allocation = allocate(requirements.size)?;
                let memory = buffer.allocation.memory();
                let offset = buffer.allocation.offset();
                device
                    .bind_buffer_memory(raw, memory, offset)
                    .map_err(refused("vkBindBufferMemory"))?;
            }
            if place != Place::Staging {
                buffer.address = device
                    .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(raw));
            }
        }
        Ok(buffer)
    }

    pub fn images(&self) -> &[Image] {
        self.images.get().map_or(&[], Vec::as_slice)
    }

    /// The memory that dropping it frees.
    pub fn held_bytes(&self) -> u64 {
        let images = self.images().iter().map(|image| &image.allocation);
        images
            .chain(&self.pieces)
            .chain([&self.allocation])
            .map(Allocation::size)
            .sum()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the stream lets go of a buffer only once the queue has done with it.
        unsafe { self.context.device.destroy_buffer(self.raw, None) };
        for allocation in self
            .pieces
            .drain(..)
            .chain([std::mem::take(&mut self.allocation)])
        {
            if let Err(error) = lock(&self.context.allocator).free(allocation) {
                tracing::warn!(%error, "cannot free a buffer");
            }
        }
    }
}
