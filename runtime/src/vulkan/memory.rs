//! Allocations that may be dropped while the queue uses them, and the bounds on how many of those
//! can pile up.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use super::buffer::{Buffer, Place};
use super::stream::Stream;
use crate::{Error, Result};

/// The most that one staging buffer holds.
pub const STAGING_BYTES: usize = 8 << 20;

/// A buffer that the stream takes over when it is dropped.
pub struct Memory {
    buffer: ManuallyDrop<Buffer>,
    stream: Arc<Stream>,
}

impl Memory {
    pub fn new(stream: &Arc<Stream>, bytes: usize, place: Place) -> Result<Self> {
        // A host that runs ahead of the device would otherwise fill memory with buffers that it has
        // dropped.
        let backlog = match place {
            Place::Device => 1 << 30,
            Place::Staging | Place::Mapped => 3 * STAGING_BYTES as u64,
        };
        stream.reclaim(place, backlog)?;
        let buffer = match Buffer::new(stream.context(), bytes, place) {
            Err(Error::OutOfMemory { .. }) => {
                stream.reclaim(place, 0)?;
                Buffer::new(stream.context(), bytes, place)
            }
            first => first,
        }?;
        Ok(Self {
            buffer: ManuallyDrop::new(buffer),
            stream: stream.clone(),
        })
    }

    /// A staging buffer that starts with `data`.
    pub fn staged(stream: &Arc<Stream>, data: &[u8]) -> Result<Self> {
        let mut memory = Self::new(stream, data.len(), Place::Staging)?;
        memory
            .buffer
            .allocation
            .mapped_slice_mut()
            .expect("staging is mapped")[..data.len()]
            .copy_from_slice(data);
        Ok(memory)
    }

    /// The contents of a staging buffer that the queue has done with.
    pub fn mapped(&self) -> &[u8] {
        self.allocation.mapped_slice().expect("staging is mapped")
    }

    /// Fills `data` from the start of those.
    pub fn copy_out(&self, data: &mut [u8]) {
        data.copy_from_slice(&self.mapped()[..data.len()]);
    }
}

impl Deref for Memory {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.stream
            .release(unsafe { ManuallyDrop::take(&mut self.buffer) });
    }
}
