//! Turns what Vulkan and the allocator return into spirl's errors.

use ash::vk;
use gpu_allocator::AllocationError;

use crate::Error;

/// The error for the code that a call has returned.
pub fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost {
            kernels: Vec::new(),
        },
        _ => Error::Driver(format!("{call} failed: {code} ({code:?})")),
    }
}

/// A request for memory, as its errors describe it.
#[derive(Clone, Copy)]
pub enum Request {
    Buffer { bytes: usize },
    Image { bytes: usize },
}

impl Request {
    /// The error that says that the device is full.
    pub fn no_room(self) -> Error {
        match self {
            Self::Buffer { bytes } => {
                Error::out_of_memory(bytes, "the device has no room; drop some buffers first")
            }
            Self::Image { bytes } => Error::out_of_memory(
                bytes,
                "the device has no room for the image; drop some others first",
            ),
        }
    }

    /// Like [`failed`], for a call that may run out of memory.
    pub fn refused(self, call: &'static str) -> impl Fn(vk::Result) -> Error {
        move |code| match code {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                self.no_room()
            }
            _ => failed(call)(code),
        }
    }

    /// The error for a failure of the allocator.
    pub fn not_allocated(self, error: AllocationError) -> Error {
        let is_full = match &error {
            AllocationError::OutOfMemory => true,
            // The allocator has a variant only for the device's memory.
            AllocationError::Internal(text) => text.contains("OUT_OF_HOST_MEMORY"),
            _ => false,
        };
        if is_full {
            return self.no_room();
        }
        Error::Driver(match self {
            Self::Buffer { bytes } => format!("cannot allocate {bytes} bytes: {error}"),
            Self::Image { bytes } => format!("cannot allocate an image of {bytes} bytes: {error}"),
        })
    }
}
