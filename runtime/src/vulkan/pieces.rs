//! Buffers that are larger than any one allocation may be, which on NVIDIA is just under 4 GiB.
//!
//! Such a buffer is sparse: one range of addresses, bound to several allocations.

use std::ops::Range;

use ash::{prelude::VkResult, vk};

use super::allocator::Allocation;
use super::context::Context;
use crate::backend::{Channel, Position};
use crate::lock;

/// The most that is allocated, filled or copied at once. Some drivers count those bytes in 32 bits.
pub const PIECE_BYTES: u64 = 1 << 30;

/// Binds a sparse buffer to `pieces`, one after another, and waits for that.
///
/// # Safety
///
/// The context must have a queue that binds. The pieces must meet the buffer's requirements, and
/// add up to its size.
pub unsafe fn bind(context: &Context, buffer: vk::Buffer, pieces: &[Allocation]) -> VkResult<()> {
    let device = &context.device;
    let mut binds = Vec::new();
    let mut offset = 0;
    for piece in pieces {
        binds.push(
            vk::SparseMemoryBind::default()
                .resource_offset(offset)
                .size(piece.size)
                .memory(piece.memory)
                .memory_offset(piece.offset),
        );
        offset += piece.size;
    }
    let buffers = [vk::SparseBufferMemoryBindInfo::default()
        .buffer(buffer)
        .binds(&binds)];
    let info = vk::BindSparseInfo::default().buffer_binds(&buffers);
    // SAFETY: passed on to the caller. The queue is locked, and the fence has no more use after the
    // wait.
    unsafe {
        let fence = device.create_fence(&Default::default(), None)?;
        let queue = context.queues.of(Channel::Main);
        let bound = device.queue_bind_sparse(*lock(&queue.raw), &[info], fence);
        let bound = bound.and_then(|()| device.wait_for_fences(&[fence], true, u64::MAX));
        device.destroy_fence(fence, None);
        bound
    }
}

/// Records fills that repeat a word over some bytes of a buffer, and up to three more.
///
/// # Safety
///
/// `commands` must be recording, and the buffer have those bytes. They must start at a whole word.
pub unsafe fn fill(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    bytes: Range<usize>,
    word: u32,
) {
    let end = bytes.end as u64;
    for start in (bytes.start as u64..end).step_by(PIECE_BYTES as usize) {
        let size = (end - start).min(PIECE_BYTES).next_multiple_of(4);
        // SAFETY: passed on to the caller.
        unsafe { device.cmd_fill_buffer(commands, buffer, start, size, word) }
    }
}

/// Records a copy between two buffers.
///
/// # Safety
///
/// `commands` must be recording. Each buffer must have its range, and the two must not overlap.
pub unsafe fn copy(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    from: Position<'_, vk::Buffer>,
    to: Position<'_, vk::Buffer>,
    bytes: usize,
) {
    for start in (0..bytes).step_by(PIECE_BYTES as usize) {
        let region = vk::BufferCopy {
            src_offset: (from.offset + start) as u64,
            dst_offset: (to.offset + start) as u64,
            size: PIECE_BYTES.min((bytes - start) as u64),
        };
        // SAFETY: passed on to the caller.
        unsafe { device.cmd_copy_buffer(commands, *from.memory, *to.memory, &[region]) }
    }
}
