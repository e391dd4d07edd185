//! What the rest of the crate needs from a driver.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use spirl_codegen::{Module, ModuleInternals};

use crate::Result;
use crate::faults::{Code, FaultTable, Faults, Record};
use crate::image::NativeImages;
use crate::label::Label;
use crate::recorder::Step;
use crate::timeline::Stopwatch;

/// An allocation or a pipeline, whose type only the back end that made it knows.
#[derive(Clone)]
pub(crate) struct Handle(Arc<dyn Any + Send + Sync>);

impl Handle {
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    /// Identifies the object among those that are alive. Clones of a handle have the same id.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn get<T: Any>(&self) -> &T {
        self.0
            .downcast_ref()
            .expect("a handle goes only to the device that made it")
    }

    /// Like [`get`](Self::get), for a holder that looks at the object often.
    pub fn share<T: Any + Send + Sync>(&self) -> Arc<T> {
        let object = self.0.clone().downcast();
        object.expect("a handle goes only to the device that made it")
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

/// An allocation, and the address at which kernels find it.
#[derive(Clone)]
pub(crate) struct Allocated {
    pub memory: Handle,
    /// A multiple of 16.
    pub address: u64,
}

/// What a new allocation holds.
#[derive(Clone, Copy)]
pub(crate) enum Fill {
    Zeros,
    Unspecified,
    /// Unspecified too, and conspicuous on the simulator.
    Junk,
}

/// What a command may do to memory. Commands conflict unless both only read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    /// The command may read too.
    Write,
}

impl Access {
    pub fn is_write(self) -> bool {
        self == Self::Write
    }
}

/// A range of bytes in one allocation. The caller has checked that it lies inside.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub memory: &'a Handle,
    pub start: usize,
    pub bytes: usize,
    pub access: Access,
}

impl Binding<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    /// Some of its bytes, counted from its own start.
    pub fn part(self, bytes: Range<usize>) -> Self {
        assert!(bytes.end <= self.bytes);
        Self {
            start: self.start + bytes.start,
            bytes: bytes.len(),
            ..self
        }
    }
}

/// Whether two ranges have a byte in common. An empty range overlaps nothing.
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// A byte offset in an allocation of a back end's own type, which is one end of a copy.
pub(crate) struct Position<'a, M> {
    pub memory: &'a M,
    pub offset: usize,
}

impl<'a, M> Position<'a, M> {
    pub fn new(memory: &'a M, offset: usize) -> Self {
        Self { memory, offset }
    }

    /// The start of a range.
    pub fn of(range: &Binding<'a>) -> Self
    where
        M: Any,
    {
        Self::new(range.memory.get(), range.start)
    }
}

/// One of the queues that a back end may have. Commands on two of them are ordered only by the
/// allocations that they share. A back end that has one queue puts everything there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Channel {
    /// The device's own, which has whatever names no other.
    Main,
    /// For streams. Its number is below [`Channel::SIDES`].
    Side(usize),
    /// For copies from pinned memory.
    Upload,
    /// For copies to pinned memory.
    Download,
}

impl Channel {
    pub const SIDES: usize = 3;
    pub const COUNT: usize = Self::SIDES + 3;

    /// Below [`Channel::COUNT`], and zero for the main one.
    pub fn index(self) -> usize {
        match self {
            Self::Main => 0,
            Self::Side(number) => 1 + number,
            Self::Upload => 1 + Self::SIDES,
            Self::Download => 2 + Self::SIDES,
        }
    }
}

/// A point in a device's order, which only its back end can interpret.
#[derive(Clone, Copy)]
pub(crate) struct Mark(pub u64);

/// A driver's figures on a pipeline's machine code, each under the driver's name for it.
pub(crate) type Figures = Vec<(String, u64)>;

/// One run of a pipeline, on a grid that is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch<'a> {
    pub channel: Channel,
    pub pipeline: &'a Handle,
    pub groups: [u32; 3],
    /// If present, `groups` is a bound, and the slice at this index holds the three real counts.
    pub groups_from: Option<usize>,
    /// One for each parameter of the module, and then the address of any spilled arguments.
    pub words: &'a [u64],
    /// One for each of those that is a buffer's address, and perhaps others after them.
    pub slices: &'a [Binding<'a>],
    /// Present if the module [can fault](Backend::faults_of).
    pub record: Option<Record<'a>>,
    pub label: Option<&'a Label>,
}

impl Dispatch<'_> {
    /// Its real grid, for a back end that must wait to read an indirect one. `None` if that is
    /// empty.
    pub fn read_groups(&self, backend: &dyn Backend) -> Result<Option<[u32; 3]>> {
        let Some(index) = self.groups_from else {
            return Ok(Some(self.groups));
        };
        let Binding { memory, start, .. } = self.slices[index];
        let mut groups = [0; 3];
        backend.read(memory, start, bytemuck::bytes_of_mut(&mut groups))?;
        Ok(Some(groups).filter(|groups| !groups.contains(&0)))
    }
}

/// A device. Its operations take effect in the order of the calls, though they may return earlier.
pub(crate) trait Backend: Any + Send + Sync {
    /// Allocates device memory. The handle may be dropped while work in flight uses the memory.
    fn allocate(&self, bytes: usize, fill: Fill) -> Result<Allocated>;

    /// Allocates host memory that commands can use, and that none is using. Its contents are
    /// unspecified.
    fn allocate_pinned(&self, bytes: usize) -> Result<Allocated>;

    /// Where the host finds an allocation, if that is pinned.
    fn host_pointer(&self, memory: &Handle) -> Option<NonNull<u8>>;

    /// Whether it is a GPU whose memory is the host's.
    fn is_integrated(&self) -> bool {
        false
    }

    /// Frees the allocations that are kept for reuse, once no command needs them.
    fn trim(&self) {}

    /// Copies `data` to a byte offset in an allocation.
    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()>;

    /// Makes an allocation that holds `data`.
    fn upload(&self, data: &[u8]) -> Result<Allocated> {
        let allocation = self.allocate(data.len(), Fill::Unspecified)?;
        self.write(&allocation.memory, 0, data)?;
        Ok(allocation)
    }

    /// Waits for earlier commands, and fills `data` from a byte offset in an allocation.
    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()>;

    /// Repeats a word over a range that starts at a multiple of 4 bytes, and that ends at one or
    /// with its allocation.
    fn fill(&self, channel: Channel, range: &Binding<'_>, word: u32) -> Result<()>;

    /// Copies between two ranges of one length, which are not empty and do not overlap.
    fn copy(&self, channel: Channel, from: &Binding<'_>, to: &Binding<'_>) -> Result<()>;

    /// Like [`copy`](Self::copy) on the main channel, for a caller that will [`flush`](Self::flush) next.
    fn copy_deferred(&self, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
        self.copy(Channel::Main, from, to)
    }

    /// Starts all that the main channel has, and lets it be waited for apart from what follows.
    fn flush(&self) -> Result<Mark>;

    /// Has the main channel wait for all that the others have been given so far.
    fn join(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the device is known to have finished all that came before a mark.
    fn has_reached(&self, mark: Mark) -> bool;

    /// Waits for that.
    fn wait_until(&self, mark: Mark) -> Result<()>;

    /// Waits for the commands that use an allocation. The host can then read what they wrote.
    fn wait_for(&self, memory: &Handle) -> Result<()>;

    /// Makes a pipeline. This may be slow, and must not keep other threads from the device.
    fn load(&self, module: &Arc<Module>) -> Result<Handle>;

    /// Keeps pipelines in this folder from now on, if the driver can.
    fn cache_pipelines(&self, _folder: &Path) {}

    /// Without a queue, a device can only allocate and load.
    fn has_queue(&self) -> bool {
        true
    }

    /// Asks the driver about a pipeline's machine code. `Statistics` picks out the names it knows.
    fn statistics(&self, _pipeline: &Handle) -> Result<Figures> {
        Ok(Vec::new())
    }

    /// Starts a pipeline.
    fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<()>;

    /// Whether a dispatch of this module can fault, and so needs a fault record.
    fn faults_of(&self, module: &Module) -> Faults {
        if module.layout().can_fault {
            Faults::Possible
        } else {
            Faults::Never
        }
    }

    /// What the codes in its fault records mean.
    fn fault_table(&self) -> &FaultTable;

    /// Starts to copy runs of fault records to the host, one after another, and then clears them.
    /// Returns the copy.
    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle>;

    /// Whether such a copy is known to have ended.
    fn has_arrived(&self, copy: &Handle) -> bool;

    /// Waits for such a copy, and gives the code in each of its records.
    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>>;

    /// The driver's own images, if its targets can have them.
    fn images(&self) -> Option<&dyn NativeImages> {
        None
    }

    /// Turns a recording into something that replays faster than a loop over its steps, if the
    /// driver has that.
    fn prepare(&self, _steps: &[Step]) -> Result<Option<Handle>> {
        Ok(None)
    }

    /// Runs what [`prepare`](Self::prepare) made of these steps.
    fn replay(&self, _prepared: &Handle, _steps: &[Step]) -> Result<()> {
        unreachable!("this back end prepares no recording")
    }

    /// Waits for everything so far.
    fn sync(&self) -> Result<()>;

    /// Present if the device has a clock of its own.
    fn stopwatch(&self) -> Option<&dyn Stopwatch> {
        None
    }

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
