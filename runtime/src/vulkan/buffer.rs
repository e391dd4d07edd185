//! Vulkan buffers, and the memory that they are bound to.

use std::sync::{Arc, OnceLock};

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::allocator::{Allocation, SMALL_BYTES};
use super::context::Context;
use super::failure::Request;
use super::image::Image;
use super::pieces::{self, PIECE_BYTES};
use crate::backend::Channel;
use crate::history::History;
use crate::{Error, Result, lock};

/// Sizes are rounded up to this, since Vulkan has no empty buffers and fills whole words only.
const SIZE_STEP: u64 = 16;

/// Kernels rely on 16. Whole cache lines keep the rows of a matrix from straddling them.
const ALIGNMENT: u64 = 256;

/// Where a buffer's memory is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    /// Device-local.
    Device,
    /// Mapped and coherent on the host.
    Host,
}

impl Residence {
    pub const COUNT: usize = Self::Host as usize + 1;

    fn location(self) -> MemoryLocation {
        match self {
            Self::Device => MemoryLocation::GpuOnly,
            // Cached host memory serves both directions, and leaves the device's own to kernels.
            Self::Host => MemoryLocation::GpuToCpu,
        }
    }
}

/// A buffer that is destroyed as it drops. Only a `Memory`, which delays that, is given to the
/// queue.
pub struct Buffer {
    pub raw: vk::Buffer,
    pub size: u64,
    pub residence: Residence,
    pub allocation: Allocation,
    /// What a sparse buffer has in place of one allocation.
    pieces: Vec<Allocation>,
    pub address: u64,
    /// Its use by the main channel.
    pub history: History,
    /// Its use by the others, if any has used it.
    other_histories: OnceLock<Box<[History; Channel::COUNT - 1]>>,
    /// The images whose headers it holds.
    pub images: OnceLock<Vec<Image>>,
    context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, bytes: usize, residence: Residence) -> Result<Self> {
        Self::with_usage(context, bytes, residence, vk::BufferUsageFlags::empty())
    }

    /// Like [`new`](Self::new), with `more` usages than spirl's own.
    pub fn with_usage(
        context: &Arc<Context>,
        bytes: usize,
        residence: Residence,
        more: vk::BufferUsageFlags,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let largest = match residence {
            Residence::Device => context.largest_buffer,
            // The pieces of a sparse buffer would not be side by side for the host.
            Residence::Host => context.largest_allocation,
        };
        let size = (bytes as u64).max(1).checked_next_multiple_of(SIZE_STEP);
        let Some(size) = size.filter(|&size| size <= largest) else {
            let reason = format!("the device's largest buffer has {largest}");
            return Err(Error::out_of_memory(bytes, reason));
        };
        let request = Request::Buffer { bytes };
        #[cfg(test)]
        if let Some(code) = *lock(&context.injected) {
            return Err(request.refused("vkCreateBuffer")(code));
        }

        let for_copies = Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let for_kernels = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        let mut info = vk::BufferCreateInfo::default()
            .size(size)
            .usage(for_copies | for_kernels | Usage::INDIRECT_BUFFER | more);
        let families = &context.queues.families;
        if families.len() > 1 {
            info = info
                .sharing_mode(vk::SharingMode::CONCURRENT)
                .queue_family_indices(families);
        }
        let is_sparse = size > context.largest_allocation;
        if is_sparse {
            info.flags = vk::BufferCreateFlags::SPARSE_BINDING;
        }
        let device = &context.device;
        // SAFETY: the size is neither zero nor past the limit.
        let raw = unsafe { device.create_buffer(&info, None) }
            .map_err(request.refused("vkCreateBuffer"))?;
        // From here on, an early return drops the buffer, which frees whatever it has by then.
        let mut buffer = Self {
            raw,
            size,
            residence,
            allocation: Allocation::default(),
            pieces: Vec::new(),
            address: 0,
            history: History::default(),
            other_histories: OnceLock::new(),
            images: OnceLock::new(),
            context: context.clone(),
        };

        // SAFETY: the buffer is this device's.
        let requirements = unsafe { device.get_buffer_memory_requirements(raw) };
        let allocate = |size| {
            let alignment = requirements.alignment.max(ALIGNMENT);
            let requirements = requirements.size(size).alignment(alignment);
            let allocation =
                lock(&context.allocator).for_buffer(requirements, residence.location());
            allocation.map_err(|error| request.not_allocated(error))
        };
        if is_sparse {
            for start in (0..requirements.size).step_by(PIECE_BYTES as usize) {
                let piece = allocate(PIECE_BYTES.min(requirements.size - start))?;
                buffer.pieces.push(piece);
            }
            // SAFETY: the pieces meet the buffer's requirements and cover it. Only a device whose
            // queue binds has buffers that are larger than an allocation.
            unsafe { pieces::bind(context, raw, &buffer.pieces) }
                .map_err(request.refused("vkQueueBindSparse"))?;
        } else {
            buffer.allocation = allocate(requirements.size)?;
            let allocation = &buffer.allocation;
            // SAFETY: the memory meets the buffer's requirements, and the allocator keeps it.
            unsafe { device.bind_buffer_memory(raw, allocation.memory, allocation.offset) }
                .map_err(request.refused("vkBindBufferMemory"))?;
        }
        let info = vk::BufferDeviceAddressInfo::default().buffer(raw);
        // SAFETY: the buffer is bound, and both its usage and the allocator allow addresses.
        buffer.address = unsafe { device.get_buffer_device_address(&info) };
        Ok(buffer)
    }

    /// Whether it is worth keeping for another request, once it has been dropped.
    ///
    /// A small buffer on the device is quick to make, and reusing one would put a barrier between
    /// launches that have nothing to do with each other.
    pub fn is_reusable(&self) -> bool {
        self.images().is_empty() && (self.residence == Residence::Host || self.size > SMALL_BYTES)
    }

    pub fn history_on(&self, channel: Channel) -> &History {
        match channel.index().checked_sub(1) {
            None => &self.history,
            Some(index) => &self.other_histories.get_or_init(Box::default)[index],
        }
    }

    /// Its histories by their channels' indices, as far as it has any.
    pub fn histories(&self) -> impl Iterator<Item = &History> {
        let others = self.other_histories.get().map_or(&[][..], |all| &all[..]);
        [&self.history].into_iter().chain(others)
    }

    /// Whether any channel but the main one has used it.
    pub fn is_shared(&self) -> bool {
        self.other_histories.get().is_some()
    }

    /// Whether every channel but the main one has been seen to finish with it.
    pub fn is_idle_elsewhere(&self) -> bool {
        let mut others = self.histories().enumerate().skip(1);
        others.all(|(index, history)| history.batch() <= self.context.streams.completed(index))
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
            .map(|allocation| allocation.size)
            .sum()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the stream lets go of a buffer only once the queue has done with it.
        unsafe { self.context.device.destroy_buffer(self.raw, None) };
        let whole = std::mem::take(&mut self.allocation);
        for allocation in self.pieces.drain(..).chain([whole]) {
            lock(&self.context.allocator).free(allocation);
        }
    }
}
