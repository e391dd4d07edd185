//! What the rest of the crate needs from a driver.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use spirl_codegen::Module;

use crate::Result;

/// An allocation or a pipeline, whose type only the back end that made it knows.
#[derive(Clone)]
pub(crate) struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    /// The same for clones, and different for any two others that are alive together.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a handle goes only to the device that made it")
    }
}

/// A range of one allocation, which the caller has checked.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub memory: &'a Handle,
    pub start: usize,
    pub bytes: usize,
    pub writable: bool,
}

/// A device. Its operations take effect in the order of the calls, though they may return earlier.
pub(crate) trait Backend: Any + Send + Sync {
    /// Returns an allocation and its address, a multiple of 16. Work in flight outlasts the handle safely.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(Handle, u64)>;

    /// Copies `data` to a byte offset in an allocation.
    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()>;

    /// Fills `data` from a byte offset in an allocation, and fails where [`sync`](Self::sync) would.
    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()>;

    /// Makes a pipeline. This may be slow, and must not keep other threads from the device.
    fn load(&self, module: &Arc<Module>) -> Result<Handle>;

    /// Keeps pipelines in this folder from now on, if the driver can.
    fn cache_pipelines(&self, _folder: &std::path::Path) {}

    /// Without a queue, a device can only allocate and load.
    fn has_queue(&self) -> bool {
        true
    }

    /// The driver's figures on a pipeline's machine code, each under a name that `Statistics` knows if it is one of those.
    fn statistics(&self, _pipeline: &Handle) -> Result<Vec<(String, u64)>> {
        Ok(Vec::new())
    }

    /// Runs a pipeline on a grid that is not empty. `words` has one entry for each parameter of the module, and
    /// `slices` one for each of those that is a buffer.
    fn dispatch(&self, pipeline: &Handle, groups: [u32; 3], words: &[u64], slices: &[Binding<'_>]) -> Result<()>;

    /// The driver's own images, if its targets can have them.
    fn images(&self) -> Option<&dyn crate::image::NativeImages> {
        None
    }

    /// Turns a recording into something that replays faster than a loop over its steps, if the driver has that.
    fn prepare(&self, _steps: &[crate::recorder::Step]) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// Runs what [`prepare`](Self::prepare) made.
    fn replay(&self, _prepared: &Handle) -> Result<()> {
        unreachable!("this back end prepares no recording")
    }

    /// Waits for everything so far, and returns the first fault that has not been returned yet.
    fn sync(&self) -> Result<()>;

    /// Measures the operations that `work` starts, then does as [`sync`](Self::sync).
    fn time(&self, work: Work<'_>) -> Result<Duration>;
}

/// The closure that [`Backend::time`] measures.
pub(crate) type Work<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// [`Backend::time`] for a device that has no clock of its own.
pub(crate) fn time_on_host(backend: &impl Backend, work: Work<'_>) -> Result<Duration> {
    backend.sync()?;
    let start = Instant::now();
    work()?;
    backend.sync()?;
    Ok(start.elapsed())
}
