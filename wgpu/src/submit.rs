//! Puts launches in wgpu's queue.
//!
//! wgpu does not see what kernels touch, so they get a command buffer of their own that starts and
//! ends with a barrier for all memory.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use spirl_runtime::ash::vk::{self, AccessFlags2 as Access, PipelineStageFlags2 as Stage};
use spirl_runtime::{Error, LentInternals, Recorder, Recording, Result};
use wgpu::hal::api::Vulkan;

use crate::SharedDevice;

impl SharedDevice {
    /// Starts the launches that `launches` makes, and returns without waiting for them. If that
    /// fails, none starts.
    ///
    /// They follow all that has been submitted to the queue or written through it, and precede all
    /// that is submitted later. An encoder's commands count from when it is submitted.
    pub fn submit(&self, launches: impl FnOnce(&Recorder) -> Result<()>) -> Result<()> {
        let recorder = Recorder::new(&self.spirl);
        launches(&recorder)?;
        self.replay(&Arc::new(recorder.finish()?))
    }

    /// Like [`submit`](Self::submit), for launches that were recorded once on
    /// [`spirl`](Self::spirl).
    pub fn replay(&self, recording: &Arc<Recording>) -> Result<()> {
        if !self.spirl.can_run(recording) {
            return Err(Error::InvalidArgument(
                "the recording is another device's; make its `Recorder` on `SharedDevice::spirl`"
                    .into(),
            ));
        }
        let descriptor = wgpu::CommandEncoderDescriptor {
            label: Some("spirl"),
        };
        let mut encoder = self.wgpu.create_command_encoder(&descriptor);
        let lost = || Error::Driver("wgpu's device has been lost or destroyed".into());
        // SAFETY: the command buffer is this device's, and is recording. The device has one queue,
        // the barriers cover every access, and the recording is held below until it has run.
        unsafe {
            encoder.as_hal_mut::<Vulkan, _, _>(|hal| {
                let commands = hal.ok_or_else(lost)?.raw_handle();
                self.barrier(commands);
                recording.record_into(commands)?;
                self.barrier(commands);
                Ok::<_, Error>(())
            })
        }?;
        // `submit` runs the application's callbacks. Should one panic, the recording must leak.
        let held = ManuallyDrop::new(recording.clone());
        self.queue.submit([encoder.finish()]);
        self.queue
            .on_submitted_work_done(move || drop(ManuallyDrop::into_inner(held)));
        Ok(())
    }

    /// Waits for all that has been submitted, and gives the first fault since the last call.
    ///
    /// wgpu's own reads know nothing of faults. After one, discard all that kernels have computed
    /// since the last call.
    pub fn sync(&mut self) -> Result<()> {
        let waited = self.wgpu.poll(wgpu::PollType::wait_indefinitely());
        waited.map_err(|error| Error::Driver(format!("wgpu could not wait: {error}")))?;
        // SAFETY: all launches have ended, and the borrow keeps any other from starting.
        unsafe { self.spirl.take_fault() }
    }

    /// Orders every later command after every earlier one.
    ///
    /// # Safety
    ///
    /// `commands` must be recording, on this thread alone.
    unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        let barriers = [vk::MemoryBarrier2::default()
            .src_stage_mask(Stage::ALL_COMMANDS)
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_stage_mask(Stage::ALL_COMMANDS)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)];
        let info = vk::DependencyInfo::default().memory_barriers(&barriers);
        // SAFETY: passed on to the caller.
        unsafe { self.raw.cmd_pipeline_barrier2(commands, &info) }
    }
}
