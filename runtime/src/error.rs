//! What can go wrong in using a device.

use std::fmt;

use spirl_codegen::{CompileError, Fault};
use spirl_simulator::Report;

/// The result of anything that uses a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a device could not do what it was asked.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel cannot be compiled for the device.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// An earlier launch did something that would have panicked in Rust.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The device, or its driver, is missing or lacks something essential.
    #[error("cannot open device `{id}`: {reason}")]
    #[non_exhaustive]
    NoDevice {
        /// The device that was asked for.
        id: String,
        /// What is missing.
        reason: String,
    },
    /// An allocation failed. The device is still usable.
    #[error("out of memory: cannot allocate {bytes} bytes: {reason}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size that was asked for.
        bytes: u128,
        /// What stood in the way.
        reason: String,
    },
    /// The driver gave up on the device. Its buffers are gone, and every later use of it fails.
    #[error(
        "the device was lost{}; open it again to go on",
        while_running(kernels)
    )]
    #[non_exhaustive]
    DeviceLost {
        /// The kernels that had been submitted and were not known to have finished.
        kernels: Vec<&'static str>,
    },
    /// A launch is past a limit of the device.
    #[error("{0}")]
    Limit(String),
    /// A launch was given a buffer of another device.
    #[error(
        "`{kernel}` was given a buffer of another `Device`; read the buffer, and upload it to \
         this one"
    )]
    #[non_exhaustive]
    WrongDevice {
        /// The kernel that was launched.
        kernel: &'static str,
    },
    /// A range, a length or another argument does not fit.
    #[error("{0}")]
    InvalidArgument(String),
    /// The simulator found a bug in an earlier launch, such as a data race.
    #[error(transparent)]
    Simulation(Box<Report>),
    /// A call into the driver failed.
    #[error("{0}")]
    Driver(String),
    /// The driver's validation layer, which `SPIRL_VALIDATE=1` turns on, has complained.
    #[error("the validation layer reports:\n{0}")]
    Validation(String),
}

/// Shows the message, because this is what `unwrap` and a `main` that returns the error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn no_device(id: &str, reason: impl Into<String>) -> Self {
        Self::NoDevice {
            id: id.into(),
            reason: reason.into(),
        }
    }

    pub(crate) fn out_of_memory(bytes: usize, reason: impl Into<String>) -> Self {
        Self::OutOfMemory {
            bytes: bytes as u128,
            reason: reason.into(),
        }
    }
}

fn while_running(kernels: &[&str]) -> String {
    if kernels.is_empty() {
        return String::new();
    }
    format!(
        " while running `{}` (a kernel may have run too long, or left its buffers)",
        kernels.join("`, `")
    )
}
