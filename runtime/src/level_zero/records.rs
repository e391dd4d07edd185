//! Brings fault records to the host. The device copies and clears them, so that the host need not
//! wait before it uses them again.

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
    pub fn start(stream: &Stream, records: &[Binding<'_>]) -> Result<Self> {
        let bytes = records.iter().map(|run| run.bytes).sum();
        // It starts as zeros for the sake of a driver that has no hardware, and so copies nothing.
        let staging = Memory::staged(stream, &vec![0; bytes])?;
        // Launches count as readers of their records, so only a writer waits for them.
        let uses = records
            .iter()
            .map(|run| run.memory.get())
            .chain([&staging])
            .map(Memory::written);
        let start_of = |run: &Binding<'_>| run.memory.get::<Memory>().at(run.start);
        // SAFETY: each run is whole words of its allocation, and the staging buffer has room for
        // all.
        stream.record(uses, None, |list| unsafe {
            let mut offset = 0;
            for run in records {
                list.copy(staging.at(offset), start_of(run), run.bytes)?;
                offset += run.bytes;
            }
            list.barrier()?;
            for run in records {
                list.fill(start_of(run), run.bytes, 0)?;
            }
            Ok(())
        })?;
        Ok(Self { staging, bytes })
    }

    pub fn has_arrived(&self, stream: &Stream) -> bool {
        stream.has_finished(self.staging.last_batch())
    }

    pub fn codes(&self, stream: &Stream) -> Result<Vec<Option<Code>>> {
        stream.finish_batch(self.staging.last_batch())?;
        let mut records = vec![0; self.bytes];
        // SAFETY: the copies into it have finished.
        unsafe { self.staging.copy_out(&mut records) };
        Ok(faults::codes(&records))
    }
}
