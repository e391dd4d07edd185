//! Allocations that may be dropped while the queue uses them, and the bounds on how many of those
//! can pile up.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use super::buffer::{Buffer, Residence};
use super::pieces;
use super::stream::{Stream, Use};
use crate::backend::{Access, Allocated, Handle};
use crate::{Error, Result};

/// The most of an image that one staging buffer holds.
pub const STAGING_BYTES: usize = 8 << 20;

/// The most device memory that dropped buffers may hold before an allocation waits for them.
const DEVICE_BACKLOG: u64 = 1 << 30;

/// The same for the host's memory.
const HOST_BACKLOG: u64 = 3 * STAGING_BYTES as u64;

/// A buffer that the stream takes over when it is dropped.
pub struct Memory {
    buffer: ManuallyDrop<Buffer>,
    stream: Arc<Stream>,
}

impl Memory {
    pub fn new(stream: &Arc<Stream>, bytes: usize, residence: Residence) -> Result<Self> {
        // A host that runs ahead of the device would otherwise fill memory with buffers that it has
        // dropped.
        let backlog = match residence {
            Residence::Device => DEVICE_BACKLOG,
            Residence::Host => HOST_BACKLOG,
        };
        stream.reclaim(residence, backlog)?;
        let reused = stream.state()?.reuse(bytes, residence);
        let make = || Buffer::new(stream.context(), bytes, residence);
        let buffer = match reused.map_or_else(make, Ok) {
            Err(Error::OutOfMemory { .. }) => {
                stream.free_all_unused()?;
                make()
            }
            first => first,
        }?;
        Ok(Self {
            buffer: ManuallyDrop::new(buffer),
            stream: stream.clone(),
        })
    }

    /// Device memory that is zero for every later command.
    pub fn zeros(stream: &Arc<Stream>, bytes: usize) -> Result<Self> {
        let memory = Self::new(stream, bytes, Residence::Device)?;
        // SAFETY: the batch is recording. The buffer's size is a multiple of 4.
        stream.transfer(bytes, [memory.written()], |device, commands| unsafe {
            pieces::fill(device, commands, memory.raw, 0..bytes, 0);
        })?;
        stream.pace()?;
        Ok(memory)
    }

    /// A staging buffer that starts with `data`.
    pub fn staged(stream: &Arc<Stream>, data: &[u8]) -> Result<Self> {
        let mut memory = Self::new(stream, data.len(), Residence::Host)?;
        memory.buffer.allocation.mapped_mut()[..data.len()].copy_from_slice(data);
        Ok(memory)
    }

    pub fn into_allocated(self) -> Allocated {
        Allocated {
            address: self.address,
            memory: Handle::new(self),
        }
    }

    /// Its use by a command that only reads it.
    pub fn read(&self) -> Use<'_> {
        Use {
            memory: self,
            access: Access::Read,
        }
    }

    /// Its use by a command that may write it.
    pub fn written(&self) -> Use<'_> {
        Use {
            memory: self,
            access: Access::Write,
        }
    }

    /// The contents of a staging buffer that the queue has done with.
    pub fn mapped(&self) -> &[u8] {
        self.allocation.mapped()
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
