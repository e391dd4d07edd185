//! Brings fault records to the host.
//!
//! They are in the device's own memory, since a whole grid may contend for one. The queue copies
//! and clears them, so that the host need not wait before it uses them again.

use std::sync::Arc;

use ash::vk;

use super::barrier::barrier;
use super::buffer::Residence;
use super::memory::Memory;
use super::stream::Stream;
use crate::Result;
use crate::backend::Binding;
use crate::faults::{self, Code};

/// Fault records on their way to the host.
pub struct Copied {
    staging: Memory,
    bytes: usize,
}

impl Copied {
    pub fn start(stream: &Arc<Stream>, records: &[Binding<'_>]) -> Result<Self> {
        let bytes = records.iter().map(|run| run.bytes).sum();
        let staging = Memory::new(stream, bytes, Residence::Host)?;
        // Launches count as readers of their records, so only a writer waits for them.
        let uses = records
            .iter()
            .map(|run| run.memory.get())
            .chain([&staging])
            .map(Memory::written);
        // SAFETY: the batch is recording. Each run is whole words of its buffer, and the staging
        // buffer has room for all.
        stream.record(uses, |device, commands| unsafe {
            let mut dst_offset = 0;
            for run in records {
                let region = vk::BufferCopy {
                    src_offset: run.start as u64,
                    dst_offset,
                    size: run.bytes as u64,
                };
                device.cmd_copy_buffer(
                    commands,
                    run.memory.get::<Memory>().raw,
                    staging.raw,
                    &[region],
                );
                dst_offset += region.size;
            }
            barrier(device, commands);
            for run in records {
                device.cmd_fill_buffer(
                    commands,
                    run.memory.get::<Memory>().raw,
                    run.start as u64,
                    run.bytes as u64,
                    0,
                );
            }
        })?;
        Ok(Self { staging, bytes })
    }

    pub fn has_arrived(&self, stream: &Stream) -> bool {
        stream.has_finished(self.staging.history.batch())
    }

    pub fn codes(&self, stream: &Stream) -> Result<Vec<Option<Code>>> {
        stream.finish_batch(self.staging.history.batch())?;
        Ok(faults::codes(&self.staging.mapped()[..self.bytes]))
    }
}
