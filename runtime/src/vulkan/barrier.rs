//! Pipeline barriers. spirl only computes and transfers, and its barriers cover all memory.

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stage};

/// The kinds of command that a command buffer holds. A barrier may name only what its queue can do.
#[derive(Clone, Copy)]
pub struct Kinds {
    stages: Stage,
    writes: Access,
    reads: Access,
}

pub const COPIES: Kinds = Kinds {
    stages: Stage::ALL_TRANSFER,
    writes: Access::TRANSFER_WRITE,
    reads: Access::TRANSFER_READ,
};

pub const ANY: Kinds = Kinds {
    stages: Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | COPIES.stages.as_raw()),
    writes: Access::from_raw(Access::SHADER_WRITE.as_raw() | COPIES.writes.as_raw()),
    reads: Access::from_raw(Access::SHADER_READ.as_raw() | COPIES.reads.as_raw()),
};

/// Orders every later command after every earlier one, in this batch and across batches.
///
/// # Safety
///
/// `commands` must be recording, on this thread alone.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    // SAFETY: passed on to the caller.
    unsafe { ANY.barrier(device, commands) }
}

/// Lets a dispatch read its grid from what earlier commands write.
///
/// # Safety
///
/// As for [`barrier`].
pub unsafe fn grid_barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    let access = Access::INDIRECT_COMMAND_READ;
    // SAFETY: passed on to the caller.
    unsafe { ANY.order(device, commands, Stage::DRAW_INDIRECT, access) }
}

impl Kinds {
    /// A [`barrier`] between commands of these kinds.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn barrier(self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: passed on to the caller.
        unsafe { self.order(device, commands, self.stages, self.reads | self.writes) }
    }

    /// Lets the host read what earlier commands write, once it has waited for them.
    ///
    /// # Safety
    ///
    /// As for [`barrier`].
    pub unsafe fn host_barrier(self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: passed on to the caller.
        unsafe { self.order(device, commands, Stage::HOST, Access::HOST_READ) }
    }

    /// Orders these accesses of these stages after every earlier command.
    ///
    /// # Safety
    ///
    /// As for [`barrier`].
    unsafe fn order(
        self,
        device: &ash::Device,
        commands: vk::CommandBuffer,
        stages: Stage,
        access: Access,
    ) {
        let earlier = vk::MemoryBarrier2::default()
            .src_stage_mask(self.stages)
            .src_access_mask(self.writes);
        let barriers = [earlier.dst_stage_mask(stages).dst_access_mask(access)];
        let info = vk::DependencyInfo::default().memory_barriers(&barriers);
        // SAFETY: the caller vouches for the command buffer.
        unsafe { device.cmd_pipeline_barrier2(commands, &info) }
    }
}
