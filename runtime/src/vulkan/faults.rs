//! The device's fault record.

use std::sync::Arc;

use ash::vk;

use super::buffer::Place;
use super::memory::Memory;
use super::stream::{Stream, barrier};
use crate::Result;
use crate::faults::FaultTable;

pub struct Faults {
    /// Device-local, since a whole grid may contend for it. Launches count as readers: their atomics do not conflict.
    pub record: Memory,
    pub table: FaultTable,
}

impl Faults {
    /// `record` must be zeroed.
    pub fn new(record: Memory) -> Self {
        Self { record, table: FaultTable::default() }
    }

    /// Waits for the stream, and returns the fault in the record.
    ///
    /// The queue copies and clears the record, since the host would race with launches from other threads.
    pub fn collect(&self, stream: &Arc<Stream>) -> Result<()> {
        if !self.table.take_expected() {
            return stream.finish();
        }
        let copy = Memory::new(stream, 4, Place::Staging).inspect_err(|_| self.table.expect())?;
        // SAFETY: the batch is recording, and both buffers have the four bytes.
        stream.record([(&self.record, true), (&copy, true)], None, |device, commands| unsafe {
            device.cmd_copy_buffer(commands, self.record.raw, copy.raw, &[vk::BufferCopy::default().size(4)]);
            barrier(device, commands);
            device.cmd_fill_buffer(commands, self.record.raw, 0, 4, 0);
        })?;
        stream.finish()?;

        let mut code = [0; 4];
        copy.copy_out(&mut code);
        self.table.decode(u32::from_ne_bytes(code))
    }
}
