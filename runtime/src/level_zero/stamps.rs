//! Timestamps round some commands, which the device writes to the host's memory.

use std::ops::Range;

use super::LevelZero;
use super::memory::Memory;
use crate::Result;
use crate::backend::{Channel, Handle, Work};
use crate::timeline::Stopwatch;
use crate::timing::Clock;

/// The start and the end.
type Stamps = [u64; 2];

impl LevelZero {
    /// Has the device write its clock, after everything before and before everything after.
    fn stamp(&self, stamps: &Memory, index: usize) -> Result<()> {
        let word = stamps.at(index * size_of::<u64>()).cast();
        self.stream.record([stamps.written()], None, |list| {
            list.barrier()?;
            // SAFETY: the caller's allocation has that word.
            unsafe { list.write_timestamp(word) }?;
            list.barrier()
        })
    }
}

impl Stopwatch for LevelZero {
    fn clock(&self) -> Clock {
        let clock = self.stream.context().adapter.clock;
        clock.expect("a device with no clock is not given as a stopwatch")
    }

    fn measure(&self, _: Channel, work: Work<'_>) -> Result<Handle> {
        let stamps = Memory::staged(&self.stream, bytemuck::bytes_of(&Stamps::default()))?;
        self.stamp(&stamps, 0)?;
        work()?;
        self.stamp(&stamps, 1)?;
        Ok(Handle::new(stamps))
    }

    fn ticks(&self, measurement: &Handle) -> Result<Option<Range<u64>>> {
        let stamps: &Memory = measurement.get();
        if !self.stream.has_finished(stamps.last_batch()) {
            return Ok(None);
        }
        let mut ticks = Stamps::default();
        // SAFETY: both words have been written.
        unsafe { stamps.copy_out(bytemuck::bytes_of_mut(&mut ticks)) };
        let [start, end] = ticks;
        Ok(Some(start..end))
    }
}
