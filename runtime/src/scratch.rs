//! Short-lived buffers whose memory a device keeps for the next that is asked for.

use std::sync::Mutex;

use bytemuck::Pod;

use crate::backend::Handle;
use crate::sealed::Sealed;
use crate::{AsSlice, AsSliceMut, Buffer, Device, Result, Slice, SliceMut, lock};

/// The most allocations that a device keeps.
const KEPT: usize = 8;

/// Memory for intermediate results, from [`Queue::scratch`](crate::Queue::scratch).
#[derive(Debug)]
pub struct Scratch<T: Pod> {
    buffer: Buffer<T>,
    /// The size of its allocation, if that goes back to the pool.
    pooled_bytes: Option<usize>,
}

/// Free allocations with their addresses and sizes, the longest unused first.
///
/// Launches may still be using one. A device works in order, so they finish before its next owner's start.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<(Handle, u64, usize)>>);

impl<T: Pod> Scratch<T> {
    pub(crate) fn fresh(device: &Device, len: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::new(device, len, false)?, pooled_bytes: None })
    }

    pub(crate) fn pooled(device: &Device, len: usize) -> Result<Self> {
        let (needed, mut free) = (len.saturating_mul(size_of::<T>()), lock(&device.pool().0));
        let Some(position) = free.iter().rposition(|&(.., bytes)| (needed..=needed.saturating_mul(2)).contains(&bytes))
        else {
            drop(free);
            // What the pool holds may be just what the device is short of.
            let buffer = Buffer::new(device, len, false).or_else(|_| {
                lock(&device.pool().0).clear();
                Buffer::new(device, len, false)
            })?;
            return Ok(Self { buffer, pooled_bytes: Some(needed) });
        };
        let (memory, address, bytes) = free.remove(position);
        Ok(Self { buffer: Buffer::over(device, memory, address, len), pooled_bytes: Some(bytes) })
    }
}

impl<T: Pod> Drop for Scratch<T> {
    fn drop(&mut self) {
        let (Some(bytes), view) = (self.pooled_bytes, self.buffer.as_slice()) else { return };
        let mut free = lock(&view.device().pool().0);
        if free.len() == KEPT {
            free.remove(0);
        }
        free.push((view.binding(true).memory.clone(), view.address(), bytes));
    }
}

impl<T: Pod> Sealed for Scratch<T> {}

impl<T: Pod> AsSlice<T> for Scratch<T> {
    fn as_slice(&self) -> Slice<'_, T> {
        self.buffer.as_slice()
    }
}

impl<T: Pod> AsSliceMut<T> for Scratch<T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        self.buffer.as_slice_mut()
    }
}
