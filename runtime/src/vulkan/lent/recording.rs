//! Putting a recording into an application's command buffer.

use std::ops::Range;

use ash::vk;
use rustc_hash::FxHashSet;

use super::Part;
use crate::backend::Handle;
use crate::vulkan::barrier::{ANY, barrier};
use crate::vulkan::replay;
use crate::{Recording, Result};

/// What a recording does to a range of one of the application's buffers, in the stage
/// `COMPUTE_SHADER`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BufferAccess {
    /// The buffer that was wrapped.
    pub buffer: vk::Buffer,
    /// The range, from the start of that buffer.
    pub bytes: Range<u64>,
    /// `SHADER_STORAGE_READ`, with `SHADER_STORAGE_WRITE` if the range may be written.
    pub access: vk::AccessFlags2,
}

impl Recording {
    /// The accesses that the application must put barriers before and after. It is empty unless the
    /// device is lent.
    pub fn accesses(&self) -> Vec<BufferAccess> {
        let mut accesses = Vec::new();
        if self.device.lent().is_err() {
            return accesses;
        }
        let mut listed = FxHashSet::default();
        for slice in self.steps.iter().flat_map(|step| &step.slices) {
            let Part {
                raw, start, owned, ..
            } = slice.memory.get();
            let writes = if slice.access.is_write() {
                vk::AccessFlags2::SHADER_STORAGE_WRITE
            } else {
                vk::AccessFlags2::NONE
            };
            let bytes = start + slice.range.start as u64..start + slice.range.end as u64;
            let access = BufferAccess {
                buffer: *raw,
                bytes,
                access: vk::AccessFlags2::SHADER_STORAGE_READ | writes,
            };
            if owned.is_none() && !access.bytes.is_empty() && listed.insert(access.clone()) {
                accesses.push(access);
            }
        }
        accesses
    }

    /// Adds its launches, and the barriers among them, to the application's command buffer. That
    /// changes the bound compute pipeline and the push constants.
    ///
    /// # Safety
    ///
    /// `commands` must be of this lent device, recording outside a render pass, and able to
    /// compute. The recording must live until they have run. All that holds it must go to one
    /// queue, with barriers for its [accesses](Self::accesses).
    pub unsafe fn record_into(&self, commands: vk::CommandBuffer) -> Result<()> {
        let device = &self.device.lent()?.context.device;
        let mut slices = self.steps.iter().flat_map(|step| &step.slices);
        let has_scratch = slices.any(|slice| slice.memory.get::<Part>().owned.is_some());
        let buffer = |memory: &Handle| memory.get::<Part>().raw;
        // SAFETY: each step was checked as a launch is, and the caller vouches for the rest.
        unsafe {
            if has_scratch {
                // An earlier run of this recording may still be using it.
                barrier(device, commands);
            }
            let recorded = replay::record(device, commands, &self.steps, buffer);
            if recorded.can_fault {
                // `take_fault` reads the fault record.
                ANY.host_barrier(device, commands);
            }
        }
        Ok(())
    }
}
