//! The Vulkan back end.
//!
//! `instance` loads the driver, `adapter` and `features` describe its devices, and `context` opens
//! one. `stream` orders all work on one queue. This file turns the operations of a [`Backend`] into
//! commands for it.

mod adapter;
mod buffer;
mod cache;
mod capabilities;
mod context;
mod descriptors;
mod extensions;
mod features;
mod image;
mod instance;
mod lent;
mod matrices;
mod memory;
mod pieces;
mod pipeline;
mod records;
mod replay;
mod statistics;
mod stream;
#[cfg(test)]
mod tests;
mod timer;

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ash::vk;
use spirl_codegen::catalog::image::Backing;
use spirl_codegen::{Module, ModuleInternals};

use self::buffer::Place;
use self::context::Context;
use self::descriptors::Table;
use self::instance::Instance;
pub use self::lent::{BufferAccess, DeviceFeatures};
use self::memory::{Memory, STAGING_BYTES};
pub use self::pipeline::Pipeline;
use self::replay::Replay;
use self::stream::Stream;
use crate::backend::{Backend, Binding, Dispatch, Handle, Work, time_on_host};
use crate::faults::{Code, FaultTable, Record};
use crate::image::NativeImages;
use crate::packing::Packing;
use crate::recorder::Step;
use crate::timing::Clock;
use crate::validation::validating;
use crate::{DeviceInfo, Error, Result};

/// The usable devices, best first. Without a driver there are none.
pub fn list() -> Vec<DeviceInfo> {
    let adapters = Instance::shared().and_then(|instance| adapter::enumerate(&instance));
    let adapters = adapters
        .inspect_err(|reason| tracing::info!(reason, "no Vulkan devices"))
        .unwrap_or_default();
    for reason in adapters.iter().filter_map(|adapter| adapter.as_ref().err()) {
        tracing::info!(reason, "skipped a Vulkan device");
    }
    adapter::ranked(adapters)
        .into_iter()
        .map(|adapter| adapter.info)
        .collect()
}

/// Why each of the devices that [`list`] leaves out cannot be used.
pub fn passed_over() -> Vec<String> {
    let adapters = Instance::shared().and_then(|instance| adapter::enumerate(&instance));
    adapters
        .unwrap_or_default()
        .into_iter()
        .filter_map(|adapter| adapter.err())
        .collect()
}

/// Opens the device with the given number, or else the best. `id` is for messages.
pub fn open(id: &str, index: Option<usize>) -> Result<(DeviceInfo, Vulkan)> {
    let refuse = |reason| Error::no_device(id, reason);
    let instance = if validating() {
        Instance::validating()
    } else {
        Instance::shared()
    }
    .map_err(refuse)?;
    let mut adapters = adapter::enumerate(&instance).map_err(refuse)?;
    let adapter = match (index, adapters.len()) {
        (_, 0) => Err("the Vulkan loader found no device; install a driver, or use `sim`".into()),
        (Some(index), count) if index >= count => {
            Err(format!("the last Vulkan device is `vulkan:{}`", count - 1))
        }
        (Some(index), _) => adapters.swap_remove(index),
        (None, _) => {
            let reasons: Vec<_> = adapters
                .iter()
                .filter_map(|adapter| adapter.as_ref().err().cloned())
                .collect();
            adapter::ranked(adapters)
                .into_iter()
                .next()
                .ok_or_else(|| reasons.join("; "))
        }
    }
    .map_err(refuse)?;

    // SAFETY: the adapter is the instance's, and the new device has one queue, in that family.
    let stream = Arc::new(unsafe {
        Stream::new(
            Arc::new(Context::new(instance, &adapter, None)?),
            adapter.family,
        )
    }?);
    let faults = FaultTable::default();
    let fed = stream.clone();
    let feeder = thread::Builder::new()
        .name("spirl queue".into())
        .spawn(move || fed.feed())
        .map_err(|error| refuse(format!("cannot start a thread for its queue: {error}")))?;
    let clock = Clock {
        bits: adapter.timestamp_bits,
        nanoseconds_per_tick: adapter.timestamp_period.into(),
    };
    let workgroup_matrices = adapter.features.matrix2.is_some_and(|has| {
        [
            has.workgroup_scope,
            has.flexible_dimensions,
            has.tensor_addressing,
        ] == [vk::TRUE; 3]
    });
    let clock = Some(clock).filter(|clock| clock.bits > 0);
    Ok((
        adapter.info,
        Vulkan {
            stream,
            faults,
            feeder: Some(feeder),
            clock,
            workgroup_matrices,
            table: Mutex::default(),
        },
    ))
}

/// An open device.
pub struct Vulkan {
    stream: Arc<Stream>,
    faults: FaultTable,
    feeder: Option<JoinHandle<Result<()>>>,
    clock: Option<Clock>,
    workgroup_matrices: bool,
    table: Mutex<Option<Arc<Table>>>,
}

/// A module that is ready to launch.
struct Kernel {
    pipeline: Arc<Pipeline>,
    module: Arc<Module>,
    packing: Packing,
}

impl Kernel {
    /// `module` is for the device's target, and `record` is as for [`Packing::new`].
    fn load(
        context: &Arc<Context>,
        module: &Arc<Module>,
        table: Option<Arc<Table>>,
        (record, faults): (u64, &FaultTable),
    ) -> Result<Handle> {
        let name = module.ir().name;
        let lanes = module.subgroup_size();
        let flags = vk::PipelineCreateFlags::empty();
        // SAFETY: the compiler made the module for this device's target.
        let pipeline =
            Arc::new(unsafe { Pipeline::new(context, name, module.words(), lanes, flags, table) }?);
        Ok(Handle::new(Self {
            pipeline,
            module: module.clone(),
            packing: Packing::new(module, record, faults),
        }))
    }
}

impl Vulkan {
    pub fn has_workgroup_matrices(&self) -> bool {
        self.workgroup_matrices
    }

    /// # Safety
    ///
    /// As for [`Pipeline::new`].
    pub unsafe fn pipeline(
        &self,
        name: &'static str,
        words: &[u32],
        lanes: Option<u32>,
    ) -> Result<Arc<Pipeline>> {
        // SAFETY: passed on to the caller.
        unsafe {
            Pipeline::new(
                self.stream.context(),
                name,
                words,
                lanes,
                vk::PipelineCreateFlags::empty(),
                None,
            )
        }
        .map(Arc::new)
    }

    /// # Safety
    ///
    /// The pipeline must be this device's, and the grid and the constants within its limits. The
    /// shader must touch only `slices`, as their flags allow, and the fault record if it has one.
    pub unsafe fn run(
        &self,
        pipeline: &Arc<Pipeline>,
        groups: [u32; 3],
        constants: &[u8],
        slices: &[Binding<'_>],
        record: Option<Record<'_>>,
    ) -> Result<()> {
        let bindings = slices
            .iter()
            .chain(record.as_ref().map(|record| &record.binding));
        let uses = bindings.map(|slice| (slice.memory.get(), slice.writable));
        // SAFETY: the batch is recording with the pipeline bound, and the caller vouches for the
        // rest.
        self.stream.dispatch(uses, pipeline, |commands| unsafe {
            pipeline.dispatch(commands, groups, constants)
        })
    }

    /// Records a copy between two buffers, each with a byte offset. The ranges are not empty, and
    /// have been checked.
    fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Result<()> {
        let region = vk::BufferCopy {
            src_offset: from.1 as u64,
            dst_offset: to.1 as u64,
            size: bytes as u64,
        };
        // SAFETY: the batch is recording, and each range is within its buffer.
        self.stream
            .record([(from.0, false), (to.0, true)], |device, commands| unsafe {
                device.cmd_copy_buffer(commands, from.0.raw, to.0.raw, &[region]);
            })
    }
}

impl Backend for Vulkan {
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(Handle, u64)> {
        let memory = if zeroed {
            zeros(&self.stream, bytes)
        } else {
            Memory::new(&self.stream, bytes, Place::Device)
        }?;
        let address = memory.address;
        Ok((Handle::new(memory), address))
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        for (index, part) in data.chunks(STAGING_BYTES).enumerate() {
            let staging = Memory::staged(&self.stream, part)?;
            self.copy(
                (&staging, 0),
                (memory.get(), start + index * STAGING_BYTES),
                part.len(),
            )?;
            self.stream.pace()?;
        }
        Ok(())
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        if data.is_empty() {
            return self.sync();
        }
        let staging = Memory::new(&self.stream, data.len().min(STAGING_BYTES), Place::Staging)?;
        for (index, part) in data.chunks_mut(STAGING_BYTES).enumerate() {
            self.copy(
                (memory.get(), start + index * STAGING_BYTES),
                (&staging, 0),
                part.len(),
            )?;
            self.sync()?;
            staging.copy_out(part);
        }
        Ok(())
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        let has_descriptors = module
            .ir()
            .images
            .iter()
            .any(|image| image.backing == Backing::Descriptors);
        let table = has_descriptors.then(|| self.table()).transpose()?;
        Kernel::load(self.stream.context(), module, table, (0, &self.faults))
    }

    fn cache_pipelines(&self, folder: &std::path::Path) {
        self.stream.context().cache_pipelines(folder);
    }

    fn statistics(&self, pipeline: &Handle) -> Result<Vec<(String, u64)>> {
        let Kernel {
            pipeline, module, ..
        } = pipeline.get();
        statistics::query(self.stream.context(), module, pipeline.table.clone())
    }

    fn images(&self) -> Option<&dyn NativeImages> {
        Some(self)
    }

    fn dispatch(
        &self,
        Dispatch {
            pipeline,
            groups,
            words,
            slices,
            record,
        }: Dispatch<'_>,
    ) -> Result<()> {
        let Kernel {
            pipeline, packing, ..
        } = pipeline.get();
        // SAFETY: the launch has checked the grid and the arguments, and a compiled kernel stays
        // within its slices.
        unsafe {
            self.run(
                pipeline,
                groups,
                &packing.pack(words, record),
                slices,
                record,
            )
        }
    }

    fn faults(&self) -> &FaultTable {
        &self.faults
    }

    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle> {
        records::Copied::start(&self.stream, records).map(Handle::new)
    }

    fn has_arrived(&self, copy: &Handle) -> bool {
        copy.get::<records::Copied>().has_arrived(&self.stream)
    }

    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>> {
        copy.get::<records::Copied>().codes(&self.stream)
    }

    fn prepare(&self, steps: &[Step]) -> Result<Option<Handle>> {
        Replay::new(self, steps).map(|replay| Some(Handle::new(replay)))
    }

    fn replay(&self, prepared: &Handle) -> Result<()> {
        prepared.get::<Replay>().run(self)
    }

    fn sync(&self) -> Result<()> {
        let outcome = self.stream.finish();
        self.stream
            .context()
            .device
            .instance
            .take_messages()
            .and(outcome)
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        let Some(clock) = self.clock else {
            return time_on_host(self, work);
        };
        timer::time(clock, &self.stream, work)
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        self.stream.close();
        // An error that ended the thread is in the stream too, for whoever used it next.
        let _ = self.feeder.take().map(JoinHandle::join);
    }
}

fn zeros(stream: &Arc<Stream>, bytes: usize) -> Result<Memory> {
    let memory = Memory::new(stream, bytes, Place::Device)?;
    // SAFETY: the batch is recording. The buffer's size is a multiple of 4.
    stream.record([(&memory, true)], |device, commands| unsafe {
        pieces::clear(device, commands, memory.raw, bytes as u64);
    })?;
    stream.pace()?;
    Ok(memory)
}

/// Turns the code that a Vulkan call returned into an error.
fn failed(call: &'static str) -> impl Fn(vk::Result) -> Error {
    move |code| match code {
        vk::Result::ERROR_DEVICE_LOST => Error::DeviceLost {
            kernels: Vec::new(),
        },
        _ => Error::Driver(format!("{call} failed: {code} ({code:?})")),
    }
}
