//! What the rest of the crate needs from a driver.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use spirl_codegen::{Module, ModuleInternals};

use crate::Result;
use crate::faults::{Code, FaultTable, Record};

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
        self.0
            .downcast_ref()
            .expect("a handle goes only to the device that made it")
    }

    pub fn downgrade(&self) -> WeakHandle {
        WeakHandle(Arc::downgrade(&self.0))
    }
}

/// Names a [`Handle`] without keeping its object. It equals no later handle's, even once that
/// object is gone.
#[derive(Clone)]
pub(crate) struct WeakHandle(Weak<dyn Any + Send + Sync>);

impl WeakHandle {
    pub fn is_freed(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl PartialEq for WeakHandle {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Eq for WeakHandle {}

impl Hash for WeakHandle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_ptr().addr().hash(state);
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

/// One run of a pipeline, on a grid that is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub pipeline: &'a Handle,
    pub groups: [u32; 3],
    /// One for each parameter of the module.
    pub words: &'a [u64],
    /// One for each of those that is a buffer.
    pub slices: &'a [Binding<'a>],
    /// Present if the module [can fault](Backend::can_fault).
    pub record: Option<Record<'a>>,
}

/// A device. Its operations take effect in the order of the calls, though they may return earlier.
pub(crate) trait Backend: Any + Send + Sync {
    /// Returns an allocation and its address, a multiple of 16. Work in flight outlasts the handle
    /// safely.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(Handle, u64)>;

    /// Copies `data` to a byte offset in an allocation.
    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()>;

    /// Does as [`sync`](Self::sync), and fills `data` from a byte offset in an allocation.
    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()>;

    /// Makes a pipeline. This may be slow, and must not keep other threads from the device.
    fn load(&self, module: &Arc<Module>) -> Result<Handle>;

    /// Keeps pipelines in this folder from now on, if the driver can.
    fn cache_pipelines(&self, _folder: &std::path::Path) {}

    /// Without a queue, a device can only allocate and load.
    fn has_queue(&self) -> bool {
        true
    }

    /// The driver's figures on a pipeline's machine code, each under a name that `Statistics` knows
    /// if it is one of those.
    fn statistics(&self, _pipeline: &Handle) -> Result<Vec<(String, u64)>> {
        Ok(Vec::new())
    }

    fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<()>;

    /// Whether a dispatch of this module needs a fault record.
    fn can_fault(&self, module: &Module) -> bool {
        module.layout().can_fault
    }

    /// What the codes in its fault records mean.
    fn faults(&self) -> &FaultTable;

    /// Starts to copy runs of fault records to the host, one after another, and then clears them.
    /// Returns the copy.
    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle>;

    /// Whether such a copy is known to have ended.
    fn has_arrived(&self, copy: &Handle) -> bool;

    /// Waits for such a copy, and gives the code in each of its records.
    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>>;

    /// The driver's own images, if its targets can have them.
    fn images(&self) -> Option<&dyn crate::image::NativeImages> {
        None
    }

    /// Turns a recording into something that replays faster than a loop over its steps, if the
    /// driver has that.
    fn prepare(&self, _steps: &[crate::recorder::Step]) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// Runs what [`prepare`](Self::prepare) made.
    fn replay(&self, _prepared: &Handle) -> Result<()> {
        unreachable!("this back end prepares no recording")
    }

    /// Waits for everything so far.
    fn sync(&self) -> Result<()>;

    /// Measures the operations that `work` starts, and waits for them.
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
