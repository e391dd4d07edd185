//! Short-lived buffers whose memory a queue keeps for the next that is asked for.

use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use crate::backend::Handle;
use crate::sealed::Sealed;
use crate::{AsSlice, AsSliceMut, Buffer, Device, Result, Slice, SliceMut, lock};

/// The most allocations that a queue keeps.
const KEPT: usize = 8;

/// Memory for intermediate results, from [`Queue::scratch`](crate::Queue::scratch).
pub struct Scratch<T: Pod> {
    buffer: Buffer<T>,
    /// Where its allocation goes back to, and its size.
    pool: Pool,
    bytes: usize,
}

/// Free allocations with their addresses and sizes, the longest unused first.
///
/// Launches may still be using one. A queue works in order, so they finish before its next owner's
/// start.
#[derive(Clone, Default)]
pub(crate) struct Pool(Arc<Mutex<Vec<(Handle, u64, usize)>>>);

impl<T: Pod> Scratch<T> {
    pub(crate) fn new(device: &Device, pool: &Pool, len: usize) -> Result<Self> {
        let needed = len.saturating_mul(size_of::<T>());
        let mut free = lock(&pool.0);
        let Some(position) = free
            .iter()
            .rposition(|&(.., bytes)| (needed..=needed.saturating_mul(2)).contains(&bytes))
        else {
            drop(free);
            // What the pool holds may be just what the device is short of.
            let buffer = Buffer::new(device, len, false).or_else(|_| {
                lock(&pool.0).clear();
                Buffer::new(device, len, false)
            })?;
            return Ok(Self {
                buffer,
                pool: pool.clone(),
                bytes: needed,
            });
        };
        let (memory, address, bytes) = free.remove(position);
        Ok(Self {
            buffer: Buffer::over(device, memory, address, len),
            pool: pool.clone(),
            bytes,
        })
    }
}

impl<T: Pod> Drop for Scratch<T> {
    fn drop(&mut self) {
        let view = self.buffer.as_slice();
        let mut free = lock(&self.pool.0);
        if free.len() == KEPT {
            free.remove(0);
        }
        free.push((
            view.binding(true).memory.clone(),
            view.address(),
            self.bytes,
        ));
    }
}

impl<T: Pod> std::fmt::Debug for Scratch<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scratch")
            .field("len", &self.buffer.len())
            .finish()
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
