//! An open device, and what can be done with one apart from launching.
//!
//! A [`Device`] is a back end and the state that all back ends share: the compiled kernels, the
//! ledger of faults, the log of prints and the pool of scratch memory.

mod info;
mod internals;
mod open;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytemuck::Pod;
use spirl_targets::Target;

pub use self::info::{DeviceInfo, DeviceKind};
pub use self::internals::DeviceInternals;
use crate::backend::{Backend, Binding, Channel, Fill};
use crate::faults::Ledger;
use crate::future::Waiter;
use crate::launch::{Cache, Variant};
use crate::log::Log;
use crate::scratch::Pool;
use crate::timeline::{Activity, Timeline};
use crate::{AsSlice, Buffer, BufferElement, Error, Queue, Result, Statistics, Stream, warn};

/// Something that holds buffers and runs kernels.
///
/// Transfers and launches take effect in the order in which they are made. Launches return before
/// they have run, so a fault in one comes back from the same thread's next `read`,
/// [`sync`](Self::sync) or [`time`](Self::time). It also spoils what the launch could write, and
/// all that is computed from that: reading any of it gives the fault, on every thread, until a
/// `write`, a `fill` or a copy replaces it.
///
/// Clones are the same device. Opening it twice gives two, which share neither buffers nor faults.
///
/// ```
/// # use spirl_runtime::{Device, Error};
/// let device = Device::best()?;
/// let mut buffer = device.upload(&[1.0f32, 2.0, 3.0])?;
/// buffer.slice_mut(1..)?.write(&[5.0, 8.0])?;
/// assert_eq!(buffer.read()?, [1.0, 5.0, 8.0]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Shared>);

/// What a read does about faults.
#[derive(Clone, Copy)]
pub(crate) enum IfSpoiled {
    /// Returns the fault in place of the data.
    Fail,
    /// Returns whatever the memory holds.
    Copy,
}

struct Shared {
    info: DeviceInfo,
    cache: Cache,
    ledger: Ledger,
    log: Log,
    pool: Pool,
    timeline: Option<Timeline>,
    waiter: Waiter,
    /// How many streams have been made.
    streams: AtomicUsize,
    backend: Arc<dyn Backend>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        _ = self.log.flush(&*self.backend);
        for fault in self.ledger.unclaimed() {
            warn(&format!(
                "`{}` was dropped before anything asked for this fault: {fault}",
                self.info.id
            ));
        }
        if let Some(timeline) = &self.timeline {
            _ = self.backend.sync();
            timeline.save(&*self.backend);
        }
    }
}

impl Device {
    pub(crate) fn new(info: DeviceInfo, backend: impl Backend) -> Self {
        tracing::debug!(id = info.id, name = info.name, "opened a device");
        Self::over(info, Arc::new(backend))
    }

    fn over(info: DeviceInfo, backend: Arc<dyn Backend>) -> Self {
        Self(Arc::new(Shared {
            timeline: backend.has_queue().then(|| Timeline::new(&info)).flatten(),
            info,
            cache: Cache::default(),
            ledger: Ledger::new(backend.clone()),
            log: Log::default(),
            pool: Pool::default(),
            waiter: Waiter::default(),
            streams: AtomicUsize::new(0),
            backend,
        }))
    }

    /// Keeps the driver's machine code in a folder from now on, so that later runs start sooner.
    /// The environment variable `SPIRL_CACHE` does the same. Only Vulkan devices use it.
    ///
    /// Processes and devices may share a folder. A damaged file is replaced, and any may be deleted
    /// at any time. Past 256 MiB or 4,096 pipelines, those that have gone longest unused are.
    pub fn cache_pipelines(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let refuse = |error| {
            Error::InvalidArgument(format!(
                "cannot cache pipelines in {}: {error}",
                folder.display()
            ))
        };
        std::fs::create_dir_all(folder).map_err(refuse)?;
        self.backend().cache_pipelines(folder);
        Ok(())
    }

    /// Which device this is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// What it offers to kernels.
    pub fn target(&self) -> &Target {
        &self.0.info.target
    }

    /// A second device on the same hardware and queue, which compiles for less than this one has.
    ///
    /// It shows how a kernel runs without some feature: `device.retarget(Target::portable)` gives
    /// every intrinsic its portable body. Whatever `change` adds to the target is ignored. The two
    /// devices share no buffers.
    #[must_use]
    pub fn retarget(&self, change: impl FnOnce(Target) -> Target) -> Self {
        self.retarget_unchecked(|own| spirl_targets::within(change(own), self.target()))
    }

    /// Makes a buffer that holds a copy of `data`.
    pub fn upload<T: BufferElement>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self, data.len(), Fill::Unspecified)?;
        let memory = &buffer.as_slice().allocation().memory;
        let bytes = T::to_device_bytes(data)?;
        let write = || self.backend().write(memory, 0, &bytes);
        self.on_host("upload", bytes.len(), write)?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: BufferElement>(&self, len: usize) -> Result<Buffer<T>> {
        Queue::zeros(self, len)
    }

    /// Makes a buffer without clearing it, for a launch or a copy that will write all of it.
    ///
    /// Its elements are valid, since any bytes are a `T`, but they are whatever the memory last held.
    /// On the simulator every byte is `0xff`, so floats are NaN.
    #[doc(alias = "empty")]
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len, Fill::Junk)
    }

    /// Gives the driver the memory that is kept for reuse: that of dropped buffers and of scratch.
    ///
    /// An allocation that finds the device full does this for buffers by itself. Call it to make
    /// room for another library or process.
    #[doc(alias = "empty_cache")]
    pub fn trim(&self) {
        self.pool().clear();
        self.backend().trim();
    }

    /// Makes a queue whose work may overlap the device's other work. It may be dropped at any time.
    ///
    /// A device has three queues for streams, which take them in turn.
    pub fn stream(&self) -> Stream {
        Stream::new(self, self.0.streams.fetch_add(1, Relaxed))
    }

    /// Waits for every launch so far, and returns the oldest fault of this thread's that has not
    /// been returned yet.
    ///
    /// If there is none, it returns one that was left by a thread that has ended.
    pub fn sync(&self) -> Result<()> {
        self.flush_log()?;
        self.on_host("sync", 0, || self.ledger().sync())
    }

    /// Measures how long the device takes over the launches that `work` makes, and then does as
    /// [`sync`](Self::sync).
    ///
    /// A driver's own timestamps are used. On Vulkan the launches are held back until `work`
    /// returns or waits, so that the host's share is left out. On Level Zero they start at once.
    /// The simulator is measured by the wall clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let elapsed = self.backend().time(Box::new(work))?;
        self.sync()?;
        Ok(elapsed)
    }

    /// Appends to `output` what the launches in `work` print, and does as [`sync`](Self::sync)
    /// before and after.
    ///
    /// Otherwise a kernel's `print!` and `println!` reach the host's at the next `read`, `sync` or
    /// `time`. A capture takes the output of this thread's launches alone. If `work` fails, a fault
    /// waits for the next of those calls.
    ///
    /// ```
    /// use spirl::prelude::*;
    ///
    /// #[kernel(workgroup = 1)]
    /// fn greet(x: f32) {
    ///     println!("{:?} has {x:.2}", global_id());
    /// }
    ///
    /// let device = Device::best()?;
    /// let mut output = String::new();
    /// device.capture(&mut output, || greet::launch(&device, Grid::threads(1), 0.5))?;
    /// assert_eq!(output, "Axes { x: 0, y: 0, z: 0 } has 0.50\n");
    /// # Ok::<(), spirl::Error>(())
    /// ```
    #[doc(alias = "__spirv_ocl_printf")]
    pub fn capture(&self, output: &mut String, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.sync()?;
        self.log().capture(output, || match work() {
            Ok(()) => self.sync(),
            Err(error) => {
                // The closure's error is the one to return, and its output still belongs in the
                // capture.
                _ = self.flush_log();
                Err(error)
            }
        })
    }

    /// Registers, spills and shared bytes for each kernel that launches have compiled and the
    /// device still keeps, oldest first.
    ///
    /// The first call that meets a kernel is slow: the driver may compile it again.
    pub fn statistics(&self) -> Result<Vec<Statistics>> {
        let describe = |variant: &Arc<Variant>| {
            let all = variant
                .statistics
                .get_or_init(|| self.backend().statistics(&variant.pipeline));
            Ok(Statistics::new(variant.module.clone(), all.clone()?))
        };
        self.cache().variants().iter().map(describe).collect()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn shared_backend(&self) -> &Arc<dyn Backend> {
        &self.0.backend
    }

    pub(crate) fn waiter(&self) -> &Waiter {
        &self.0.waiter
    }

    pub(crate) fn log(&self) -> &Log {
        &self.0.log
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    /// Prints what the kernels have printed. This comes before a wait that returns a fault: in the
    /// other order, a failure to print would lose that fault.
    pub(crate) fn flush_log(&self) -> Result<()> {
        self.log().flush(self.backend())
    }

    /// Has `copy` wait for the device and copy a range out.
    pub(crate) fn read(
        &self,
        range: &Binding<'_>,
        spoiled: IfSpoiled,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.flush_log()?;
        self.on_host("read", range.bytes, || match spoiled {
            IfSpoiled::Fail => self.ledger().read(range, copy),
            IfSpoiled::Copy => copy(),
        })
    }

    pub(crate) fn has_timeline(&self) -> bool {
        self.0.timeline.is_some()
    }

    /// Has `work` start commands, which the timeline shows if there is an activity.
    pub(crate) fn on_device(
        &self,
        channel: Channel,
        activity: Option<&Arc<Activity>>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match activity.zip(self.0.timeline.as_ref()) {
            Some((activity, timeline)) => {
                timeline.on_device(self.backend(), channel, activity, Box::new(work))
            }
            None => work(),
        }
    }

    /// Does the host's work of moving or waiting for so many bytes, which any timeline shows.
    pub(crate) fn on_host<R>(
        &self,
        name: &'static str,
        bytes: usize,
        work: impl FnOnce() -> R,
    ) -> R {
        match &self.0.timeline {
            Some(timeline) => {
                let activity = Activity::transfer(name, None, bytes);
                timeline.on_host(self.backend(), &activity, work)
            }
            None => work(),
        }
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// Whether the two are clones of one device.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("id", &self.info().id)
            .field("name", &self.info().name)
            .finish()
    }
}
