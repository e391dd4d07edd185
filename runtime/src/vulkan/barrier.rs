//! Pipeline barriers. spirl only computes and transfers, and its barriers cover all memory.

use ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stage};

const STAGES: Stage =
    Stage::from_raw(Stage::COMPUTE_SHADER.as_raw() | Stage::ALL_TRANSFER.as_raw());

const WRITES: Access =
    Access::from_raw(Access::SHADER_WRITE.as_raw() | Access::TRANSFER_WRITE.as_raw());

const READS: Access =
    Access::from_raw(Access::SHADER_READ.as_raw() | Access::TRANSFER_READ.as_raw());

/// Orders every later command after every earlier one, in this batch and across batches.
///
/// # Safety
///
/// `commands` must be recording, on this thread alone.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    // SAFETY: passed on to the caller.
    unsafe { order(device, commands, STAGES, READS | WRITES) }
}

/// Lets the host read what earlier commands write, once it has waited for them.
///
/// # Safety
///
/// As for [`barrier`].
pub unsafe fn host_barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    // SAFETY: passed on to the caller.
    unsafe { order(device, commands, Stage::HOST, Access::HOST_READ) }
}

/// Lets a dispatch read its grid from what earlier commands write.
///
/// # Safety
///
/// As for [`barrier`].
pub unsafe fn grid_barrier(device: &ash::Device, commands: vk::CommandBuffer) {
    let access = Access::INDIRECT_COMMAND_READ;
    // SAFETY: passed on to the caller.
    unsafe { order(device, commands, Stage::DRAW_INDIRECT, access) }
}

/// Orders these accesses of these stages after every earlier command.
///
/// # Safety
///
/// As for [`barrier`].
unsafe fn order(device: &ash::Device, commands: vk::CommandBuffer, stages: Stage, access: Access) {
    let earlier = vk::MemoryBarrier2::default()
        .src_stage_mask(STAGES)
        .src_access_mask(WRITES);
    let barriers = [earlier.dst_stage_mask(stages).dst_access_mask(access)];
    // SAFETY: the caller vouches for the command buffer.
    unsafe {
        device.cmd_pipeline_barrier2(
            commands,
            &vk::DependencyInfo::default().memory_barriers(&barriers),
        )
    }
}
