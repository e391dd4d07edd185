//! Finding and opening devices, and what can be done with one apart from launching.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use spirl_codegen::Module;
use spirl_targets::Target;

use crate::backend::{Backend, Binding};
use crate::faults::Ledger;
use crate::launch::{Cache, Variant};
use crate::log::Log;
use crate::scratch::{Pool, Scratch};
use crate::sealed::Sealed;
use crate::simulator::{self, Simulator};
use crate::{AsSlice, Buffer, Error, Recorder, Result, Statistics, level_zero, vulkan, warn};

/// What does a device's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// A driver that runs on the host's processor.
    Cpu,
    /// The built-in simulator.
    Simulator,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Simulator => "simulator",
        })
    }
}

/// A description of a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Device::open`] takes, such as `vulkan:0`.
    pub id: String,
    /// The name that its driver gives it.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// What does its work.
    pub kind: DeviceKind,
    /// What it offers to kernels.
    pub target: Target,
}

impl DeviceInfo {
    fn simulator(target: Target) -> Self {
        Self {
            id: "sim".into(),
            name: target.name.clone(),
            driver: concat!("spirl ", env!("CARGO_PKG_VERSION")).into(),
            kind: DeviceKind::Simulator,
            target: simulator::executable(target),
        }
    }
}

/// Something that holds buffers and runs kernels.
///
/// Transfers and launches take effect in the order in which they are made. Launches return before
/// they have run, so a fault in one comes back from the same thread's next `read`,
/// [`sync`](Self::sync) or [`time`](Self::time). It also spoils what the launch could write, and
/// all that is computed from that: reading any of it gives the fault, on every thread, until a
/// `write` replaces it.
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
    Fail,
    Copy,
}

struct Shared {
    info: DeviceInfo,
    cache: Cache,
    ledger: Ledger,
    log: Log,
    pool: Pool,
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
    }
}

impl Device {
    /// Opens a GPU, or else a CPU driver, or else the simulator. Between equals, Vulkan comes
    /// before Level Zero.
    ///
    /// If it settles for less than a GPU after passing over every Vulkan device, it says why on
    /// stderr.
    ///
    /// The environment variable `SPIRL_DEVICE` overrides the choice, with the words that
    /// [`open`](Self::open) takes.
    pub fn best() -> Result<Self> {
        match std::env::var_os("SPIRL_DEVICE").filter(|id| !id.is_empty()) {
            Some(id) => Self::open(&id.to_string_lossy()).map_err(|error| match error {
                Error::NoDevice { id, reason } => {
                    Error::no_device(&id, reason + " (SPIRL_DEVICE asks for it)")
                }
                other => other,
            }),
            // Level Zero's drivers are not started where they could not win.
            None => match vulkan::list().first() {
                Some(info) if info.kind == DeviceKind::Gpu => Self::open(&info.id),
                best_of_vulkan => {
                    let best = &Self::list()[0];
                    if best_of_vulkan.is_none() && best.kind != DeviceKind::Gpu {
                        vulkan::passed_over()
                            .iter()
                            .for_each(|reason| warn(&format!("using `{}`: {reason}", best.id)));
                    }
                    Self::open(&best.id)
                }
            },
        }
    }

    /// Opens `sim` (the simulator), `vulkan` or `level-zero` (the best device of that kind), or
    /// `vulkan:N` or `level-zero:N` (one from [`list`](Self::list)).
    ///
    /// The simulator takes [`Options`](simulator::Options) after a colon, as in
    /// `sim:h100,lanes=8,seed=3`.
    ///
    /// A device that is missing is an error: no other takes its place.
    pub fn open(id: &str) -> Result<Self> {
        let unknown = || {
            Error::no_device(
                id,
                "expected `sim`, `vulkan` or `level-zero`, or a number as in `vulkan:0`",
            )
        };
        if id.split(':').next() == Some("sim") {
            return id.parse::<simulator::Options>().map(Self::simulator);
        }
        let (driver, index) = match id.split_once(':') {
            Some((driver, index)) => (driver, Some(index.parse().map_err(|_| unknown())?)),
            None => (id, None),
        };
        match (driver, index) {
            ("vulkan", _) => {
                let (info, backend) = vulkan::open(id, index)?;
                Self::new(info, backend).with_cache_of_environment()
            }
            ("level-zero", _) => {
                let (info, backend) = level_zero::open(id, index)?;
                Ok(Self::new(info, backend))
            }
            _ => Err(unknown()),
        }
    }

    /// A simulator that has the features, limits and matrices of a [`Target`], or
    /// [`Options`](simulator::Options).
    ///
    /// It executes atomics, barriers and the standard subgroup operations itself. It drops the
    /// other capabilities, so intrinsics that need them take their portable bodies.
    pub fn simulator(options: impl Into<simulator::Options>) -> Self {
        let options = options.into();
        let backend = Simulator::new(&options);
        Self::new(DeviceInfo::simulator(options.target), backend)
    }

    /// The devices that can be opened, from the best to the simulator.
    pub fn list() -> Vec<DeviceInfo> {
        let mut devices = vulkan::list();
        devices.extend(level_zero::list());
        devices.sort_by_key(|info| info.kind != DeviceKind::Gpu);
        devices.push(DeviceInfo::simulator(Target::simulator()));
        devices
    }

    pub(crate) fn new(info: DeviceInfo, backend: impl Backend) -> Self {
        tracing::debug!(id = info.id, name = info.name, "opened a device");
        Self::over(info, Arc::new(backend))
    }

    fn over(info: DeviceInfo, backend: Arc<dyn Backend>) -> Self {
        Self(Arc::new(Shared {
            info,
            cache: Cache::default(),
            ledger: Ledger::new(backend.clone()),
            log: Log::default(),
            pool: Pool::default(),
            backend,
        }))
    }

    pub(crate) fn with_cache_of_environment(self) -> Result<Self> {
        let folder = std::env::var_os("SPIRL_CACHE").filter(|folder| !folder.is_empty());
        folder
            .map_or(Ok(()), |folder| self.cache_pipelines(folder))
            .map(|()| self)
    }

    /// Keeps the driver's machine code in a folder from now on, so that later runs start sooner.
    /// The environment variable `SPIRL_CACHE` does the same. Only Vulkan devices use it.
    ///
    /// Processes and devices may share a folder. A damaged file is replaced, and any may be deleted
    /// at any time.
    pub fn cache_pipelines(&self, folder: impl AsRef<std::path::Path>) -> Result<()> {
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

    /// Makes a buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self, data.len(), false)?;
        self.backend().write(
            buffer.as_slice().binding(true).memory,
            0,
            bytemuck::cast_slice(data),
        )?;
        Ok(buffer)
    }

    /// Makes a buffer of `len` elements whose bytes are all zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len, true)
    }

    /// Waits for every launch so far, and returns the oldest fault of this thread's that has not
    /// been returned yet.
    ///
    /// If there is none, it returns one that was left by a thread that has ended.
    pub fn sync(&self) -> Result<()> {
        self.flushed(|| self.ledger().sync())
    }

    /// Measures how long the device takes over the launches that `work` makes, and then does as
    /// [`sync`](Self::sync).
    ///
    /// A driver's own timestamps are used. On Vulkan the launches are held back until `work`
    /// returns or waits, so that the host's share is left out. On Level Zero they start at once.
    /// The simulator is measured by the wall clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let elapsed = self.backend().time(Box::new(work))?;
        self.sync().map(|()| elapsed)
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
    /// let (device, mut output) = (Device::best()?, String::new());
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
                _ = self.log().flush(self.backend());
                Err(error)
            }
        })
    }

    /// Registers, spills and shared bytes for each kernel that launches have compiled, oldest
    /// first.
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

    pub(crate) fn log(&self) -> &Log {
        &self.0.log
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    /// Prints what the kernels have, and then does a wait. In the other order, a failure to print
    /// would lose a fault.
    pub(crate) fn flushed(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.log().flush(self.backend())?;
        wait()
    }

    /// Has `copy` wait for the device and copy a range out.
    pub(crate) fn read(
        &self,
        range: &Binding<'_>,
        spoiled: IfSpoiled,
        copy: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.flushed(|| match spoiled {
            IfSpoiled::Fail => self.ledger().read(range, copy),
            IfSpoiled::Copy => copy(),
        })
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What spirl's own tests ask of a device. It is a trait so that `spirl` can export [`Device`]
/// without it.
pub trait DeviceInternals {
    /// A second handle on the same queue, which compiles for less than the device has.
    fn retarget(&self, change: impl FnOnce(Target) -> Target) -> Self;
    /// The modules that launches on this device have compiled, oldest first.
    fn modules(&self) -> Vec<Arc<Module>>;
}

impl DeviceInternals for Device {
    fn retarget(&self, change: impl FnOnce(Target) -> Target) -> Self {
        let info = DeviceInfo {
            target: change(self.target().clone()),
            ..self.info().clone()
        };
        Self::over(info, self.0.backend.clone())
    }

    fn modules(&self) -> Vec<Arc<Module>> {
        self.cache()
            .variants()
            .iter()
            .map(|variant| variant.module.clone())
            .collect()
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

/// Where a launch goes. [`Device`] and [`Recorder`] implement it, and no type outside spirl can.
pub trait Queue: Sealed {
    /// The device that runs the launches.
    fn device(&self) -> &Device;

    /// Room for `len` intermediate results of launches on this queue. Its contents are unspecified.
    ///
    /// A queue keeps the last 8 that were dropped, and hands them out again, so this is cheap in a
    /// loop.
    fn scratch<T: Pod>(&self, len: usize) -> Result<Scratch<T>> {
        let device = self.device();
        let scratch = Scratch::new(
            device,
            self.recorder()
                .map_or(&device.0.pool, |recorder| &recorder.pool),
            len,
        )?;
        // Nothing may depend on what its last owner left, so a fault of that owner's must not pass
        // to this one.
        let range = scratch.as_slice().binding(true);
        match self.recorder() {
            Some(recorder) => recorder.mend(&range),
            None => device.ledger().mend(&range, || Ok(()))?,
        }
        Ok(scratch)
    }

    /// Makes a buffer that is zero at this point among the launches, on every replay too.
    fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        Buffer::new(self.device(), len, true)
    }

    #[doc(hidden)]
    fn recorder(&self) -> Option<&Recorder> {
        None
    }
}

impl Sealed for Device {}

impl Queue for Device {
    fn device(&self) -> &Device {
        self
    }
}
