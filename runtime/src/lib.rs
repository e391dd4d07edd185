//! Devices, buffers and launches for spirl. Internal, apart from what `spirl` re-exports.
//!
//! The public types check what a caller asks for and compile kernels on first use. Everything that
//! touches a device is behind one trait, `Backend`, which the simulator and each driver implement.
//!
//! | Modules | Job |
//! |---|---|
//! | `device`, `queue`, `stream`, `buffer`, `pinned`, `element`, `tensor`, `image`, `scratch`, `grid` | The types that a program holds |
//! | `launch`, `erased`, `transfer`, `recorder` | Launches, fills and copies, at once or into a recording |
//! | `future` | Reads and waits that do not block |
//! | `faults`, `log` | Bringing a kernel's faults and prints back to the host |
//! | `label`, `timeline` | Profiling |
//! | `backend` | The trait |
//! | `vulkan`, `level_zero`, `simulator` | Its implementations |
//! | `history`, `packing`, `reserve`, `staging`, `timing`, `validation` | What the two drivers' back ends share |

// Some of what the drivers share is unused without them.
#![cfg_attr(
    not(all(feature = "vulkan", feature = "level-zero")),
    allow(dead_code, unused_imports)
)]

#[cfg(not(all(feature = "vulkan", feature = "level-zero")))]
mod absent;
mod backend;
mod buffer;
mod device;
#[allow(unsafe_code)]
mod element;
mod erased;
mod error;
mod faults;
#[cfg(feature = "vulkan")]
mod foreign;
mod future;
mod grid;
mod history;
mod image;
mod label;
mod launch;
#[cfg(feature = "level-zero")]
#[allow(unsafe_code)]
mod level_zero;
mod log;
mod packing;
#[allow(unsafe_code)]
mod pinned;
mod queue;
mod recorder;
mod reserve;
mod scratch;
pub mod simulator;
#[allow(unsafe_code)]
mod staging;
mod statistics;
mod stream;
mod tensor;
#[cfg(test)]
mod tests;
mod timeline;
mod timing;
mod transfer;
mod validation;
#[cfg(feature = "vulkan")]
#[allow(unsafe_code)]
mod vulkan;

#[cfg(not(feature = "level-zero"))]
use absent as level_zero;
#[cfg(not(feature = "vulkan"))]
use absent as vulkan;
pub use buffer::{AsSlice, AsSliceMut, Buffer, Slice, SliceMut, retype};
pub use device::{Device, DeviceInfo, DeviceInternals, DeviceKind};
pub use element::BufferElement;
#[doc(hidden)]
pub use element::by_fields;
pub use erased::{Argument, ErasedKernel, Launcher};
pub use error::{Error, Result};
#[cfg(feature = "vulkan")]
pub use foreign::{ForeignShader, ForeignSlice};
pub use grid::{AsGrid, Grid};
pub use image::{ImageBuffer, ImageSet};
pub use label::Labelled;
pub use launch::{
    Arguments, Bounds, ByValue, FieldParam, Host, ImageRef, KernelParam, launch, launch_indirect,
    launch_module,
};
pub use pinned::Mapping;
pub use queue::Queue;
pub use recorder::{Recorder, Recording};
pub use scratch::Scratch;
pub use statistics::Statistics;
pub use stream::Stream;
#[cfg(feature = "ndarray")]
pub use tensor::DeviceArray;
pub use tensor::{AsTensor, AsTensorMut, MAX_RANK, TensorView, TensorViewMut, tensor_span_mut};
#[cfg(feature = "vulkan")]
pub use {
    ash,
    vulkan::{BufferAccess, DeviceFeatures, Exported, LentInternals, Owner},
};

mod sealed {
    pub trait Sealed {}
}

/// Reports what no call can return as an error. It goes to stderr unless a `tracing` subscriber
/// takes it.
fn warn(message: &str) {
    if tracing::enabled!(tracing::Level::WARN) {
        tracing::warn!("{message}");
    } else {
        eprintln!("spirl: {message}");
    }
}

/// Locks a mutex whether or not a thread panicked while holding it, so that one panic does not
/// spread into drops.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
