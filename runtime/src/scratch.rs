//! Short-lived buffers whose memory a queue keeps for the next that is asked for.

use std::sync::{Arc, Mutex};

use crate::backend::{Allocated, Fill};
use crate::sealed::Sealed;
use crate::{AsSlice, AsSliceMut, Buffer, BufferElement, Device, Result, Slice, SliceMut, lock};

/// The most allocations that a queue keeps.
const KEPT: usize = 8;

/// Memory for intermediate results, from [`Queue::scratch`](crate::Queue::scratch).
pub struct Scratch<T: BufferElement> {
    buffer: Buffer<T>,
    /// Where its allocation goes back to.
    pool: Pool,
    /// The size of that allocation, which may be more than the buffer needs.
    bytes: usize,
}

/// Free allocations, the longest unused first.
///
/// Launches may still be using one. A queue works in order, so they finish before its next owner's
/// start.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<Free>>>);

struct Free {
    allocation: Allocated,
    bytes: usize,
}

impl Pool {
    /// Takes the most recently used allocation that is large enough, and at most half wasted.
    fn take(&self, needed: usize) -> Option<Free> {
        let suitable = needed..=needed.saturating_mul(2);
        let mut all = lock(&self.0);
        let position = all
            .iter()
            .rposition(|free| suitable.contains(&free.bytes))?;
        Some(all.remove(position))
    }

    fn put(&self, free: Free) {
        let mut all = lock(&self.0);
        if all.len() == KEPT {
            all.remove(0);
        }
        all.push(free);
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

impl<T: BufferElement> Scratch<T> {
    pub(crate) fn new(device: &Device, pool: &Pool, len: usize) -> Result<Self> {
        let needed = len.saturating_mul(size_of::<T>());
        if let Some(Free { allocation, bytes }) = pool.take(needed) {
            return Ok(Self {
                buffer: Buffer::over(device, allocation, len),
                pool: pool.clone(),
                bytes,
            });
        }
        let buffer = Buffer::new(device, len, Fill::Unspecified).or_else(|_| {
            // What the pool holds may be just what the device is short of.
            pool.clear();
            Buffer::new(device, len, Fill::Unspecified)
        })?;
        Ok(Self {
            buffer,
            pool: pool.clone(),
            bytes: needed,
        })
    }
}

impl<T: BufferElement> Drop for Scratch<T> {
    fn drop(&mut self) {
        self.pool.put(Free {
            allocation: self.buffer.as_slice().allocation().clone(),
            bytes: self.bytes,
        });
    }
}

impl<T: BufferElement> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scratch")
            .field("len", &self.buffer.len())
            .finish()
    }
}

impl<T: BufferElement> Sealed for Scratch<T> {}

impl<T: BufferElement> AsSlice<T> for Scratch<T> {
    fn as_slice(&self) -> Slice<'_, T> {
        self.buffer.as_slice()
    }

    fn holds_atomics(&self) -> bool {
        T::holds_atomics()
    }
}

impl<T: BufferElement> AsSliceMut<T> for Scratch<T> {
    fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        self.buffer.as_slice_mut()
    }
}
