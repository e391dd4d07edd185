//! The device's fault record, and the table that turns its code into a [`Fault`].

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use ash::vk;
use spirl_codegen::Fault;

use super::buffer::Place;
use super::memory::Memory;
use super::stream::{Stream, barrier};
use crate::{Error, Result, lock};

pub struct Faults {
    /// Device-local, since a whole grid may contend for it. Launches count as readers: their atomics do not conflict.
    pub record: Memory,
    /// The faults of every pipeline, one after another. A code is an index plus 1.
    table: Mutex<Vec<Fault>>,
    /// Whether a launch that can fault has been recorded since the record was last collected.
    possible: AtomicBool,
}

impl Faults {
    /// The size of the record, as `ArgumentLayout` gives it.
    pub const BYTES: usize = 32;

    /// `record` must be zeroed.
    pub fn new(record: Memory) -> Self {
        Self { record, table: Mutex::default(), possible: AtomicBool::new(false) }
    }

    /// Adds the faults of one pipeline, and returns their base.
    pub fn register(&self, faults: &[Fault]) -> u32 {
        let mut table = lock(&self.table);
        let base = table.len() as u32;
        table.extend_from_slice(faults);
        base
    }

    /// Notes that a launch that can fault has just been recorded.
    pub fn expect(&self) {
        self.possible.store(true, SeqCst);
    }

    /// Waits for the stream, and returns the fault in the record.
    ///
    /// The queue copies and clears the record, since the host would race with launches from other threads.
    pub fn collect(&self, stream: &Arc<Stream>) -> Result<()> {
        if !self.possible.swap(false, SeqCst) {
            return stream.finish();
        }
        let copy = Memory::new(stream, 4, Place::Staging).inspect_err(|_| self.expect())?;
        // SAFETY: the batch is recording, and both buffers have the four bytes.
        stream.record([(&self.record, true), (&copy, true)], None, |device, commands| unsafe {
            device.cmd_copy_buffer(commands, self.record.raw, copy.raw, &[vk::BufferCopy::default().size(4)]);
            barrier(device, commands);
            device.cmd_fill_buffer(commands, self.record.raw, 0, 4, 0);
        })?;
        stream.finish()?;

        let mut code = [0; 4];
        copy.copy_out(&mut code);
        let Some(index) = u32::from_ne_bytes(code).checked_sub(1) else { return Ok(()) };
        Err(match lock(&self.table).get(index as usize) {
            Some(fault) => Error::Fault(fault.clone()),
            None => Error::Driver(format!("a kernel reported fault {index}, which none has: memory was overwritten")),
        })
    }
}
