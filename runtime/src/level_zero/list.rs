//! The commands that spirl appends to a command list.
//!
//! Barriers order all of spirl's work, so none of these signals an event or waits for one. Each
//! `unsafe` method needs what it is given to live until the command has run, which a caller ensures
//! by naming it to `Stream::record`.

use std::ffi::c_void;

use super::api::*;
use super::bindings::Status;
use super::kernel::Kernel;

/// A command list that only this thread is using.
pub struct List<'a> {
    api: &'a Api,
    raw: ze_command_list_handle_t,
}

impl<'a> List<'a> {
    /// # Safety
    ///
    /// The list must be alive, and no other thread may use it while the result lives.
    pub unsafe fn new(api: &'a Api, raw: ze_command_list_handle_t) -> Self {
        Self { api, raw }
    }

    /// Orders every later command after every earlier one.
    pub fn barrier(&self) -> Status {
        // SAFETY: this thread has the list to itself.
        unsafe {
            self.api
                .zeCommandListAppendBarrier(self.raw, NO_SIGNAL, 0, None)
        }
    }

    /// # Safety
    ///
    /// Each range must be within an allocation.
    pub unsafe fn copy(&self, to: *mut c_void, from: *const c_void, bytes: usize) -> Status {
        // SAFETY: passed on to the caller.
        unsafe {
            self.api
                .zeCommandListAppendMemoryCopy(self.raw, to, from, bytes, NO_SIGNAL, 0, None)
        }
    }

    /// Repeats a word over a range.
    ///
    /// # Safety
    ///
    /// The range must be whole 32-bit words of an allocation.
    pub unsafe fn fill(&self, to: *mut c_void, bytes: usize, word: u32) -> Status {
        let pattern = (&raw const word).cast();
        // SAFETY: the driver copies the pattern during the call. The caller vouches for the rest.
        unsafe {
            self.api.zeCommandListAppendMemoryFill(
                self.raw,
                to,
                pattern,
                size_of_val(&word),
                bytes,
                NO_SIGNAL,
                0,
                None,
            )
        }
    }

    /// # Safety
    ///
    /// The region must be within the image, and `from` must have as many texels.
    pub unsafe fn copy_to_image(
        &self,
        to: ze_image_handle_t,
        from: *const c_void,
        region: &ze_image_region_t,
    ) -> Status {
        // SAFETY: passed on to the caller.
        unsafe {
            self.api.zeCommandListAppendImageCopyFromMemory(
                self.raw, to, from, region, NO_SIGNAL, 0, None,
            )
        }
    }

    /// # Safety
    ///
    /// The region must be within the image, and `to` must have room for as many texels.
    pub unsafe fn copy_from_image(
        &self,
        to: *mut c_void,
        from: ze_image_handle_t,
        region: &ze_image_region_t,
    ) -> Status {
        // SAFETY: passed on to the caller.
        unsafe {
            self.api.zeCommandListAppendImageCopyToMemory(
                self.raw, to, from, region, NO_SIGNAL, 0, None,
            )
        }
    }

    /// Has the device write its clock.
    ///
    /// # Safety
    ///
    /// `to` must be a word of an allocation.
    pub unsafe fn write_timestamp(&self, to: *mut u64) -> Status {
        // SAFETY: passed on to the caller.
        unsafe {
            self.api
                .zeCommandListAppendWriteGlobalTimestamp(self.raw, to, NO_SIGNAL, 0, None)
        }
    }

    /// # Safety
    ///
    /// The kernel's arguments must have been set. With them, on this grid, it must touch only the
    /// memory that the command is said to use.
    pub unsafe fn launch(&self, kernel: &Kernel, [x, y, z]: [u32; 3]) -> Status {
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: z,
        };
        // SAFETY: passed on to the caller.
        unsafe {
            self.api
                .zeCommandListAppendLaunchKernel(self.raw, kernel.raw, &groups, NO_SIGNAL, 0, None)
        }
    }
}
