//! The Vulkan back end.
//!
//! This file turns the operations of a [`Backend`] into commands for its queues.
//!
//! | Modules | Job |
//! |---|---|
//! | `loader`, `instance`, `adapter`, `driver` | Load the driver, and find the devices that can be used |
//! | `features`, `extensions` | What a device has, and turning it on |
//! | `target`, `capabilities`, `matrices` | The same as a `Target` |
//! | `open`, `context`, `lent` | Open a device, or borrow an application's |
//! | `queues`, `channels`, `stream`, `barrier`, `durations` | Order and submit all work |
//! | `allocator`, `memory`, `buffer`, `pieces`, `image`, `descriptors` | Buffers and images |
//! | `pipeline`, `arrays`, `cache`, `statistics` | Compiled kernels |
//! | `records`, `replay` | Fault records and recordings |

mod adapter;
mod allocator;
mod arrays;
mod barrier;
mod buffer;
mod cache;
mod capabilities;
mod channels;
mod context;
mod cores;
mod descriptors;
mod driver;
mod durations;
mod extensions;
mod failure;
mod features;
mod image;
mod instance;
mod lent;
mod loader;
mod matrices;
mod memory;
mod open;
mod pieces;
mod pipeline;
mod queues;
mod records;
mod replay;
mod spares;
mod statistics;
mod stream;
mod target;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;
use spirl_codegen::catalog::image::Backing;
use spirl_codegen::{Module, ModuleInternals};

use self::buffer::Residence;
use self::channels::Channels;
use self::context::Context;
use self::descriptors::Table;
pub use self::durations::Size;
use self::failure::failed;
pub use self::lent::{BufferAccess, DeviceFeatures, Exported, LentInternals, Owner};
use self::memory::Memory;
pub use self::open::{list, open, passed_over};
use self::pipeline::Shader;
pub use self::pipeline::{Groups, Invocation, Pipeline};
use self::replay::Replay;
use self::stream::{Measurement, Stream, Use};
use crate::backend::{
    Allocated, Backend, Binding, Channel, Dispatch, Figures, Fill, Handle, Mark, Position, Work,
    time_on_host,
};
use crate::faults::{Code, FaultTable, Record};
use crate::image::NativeImages;
use crate::packing::Packing;
use crate::recorder::Step;
use crate::timeline::Stopwatch;
use crate::timing::Clock;
use crate::{Result, staging};

/// An open device.
pub struct Vulkan {
    channels: Channels,
    /// That of the main channel.
    stream: Arc<Stream>,
    faults: FaultTable,
    workgroup_matrices: bool,
    /// The descriptors of images, which are made when they are first needed.
    table: Mutex<Option<Arc<Table>>>,
}

/// A module that is ready to launch.
struct Kernel {
    pipeline: Arc<Pipeline>,
    module: Arc<Module>,
    packing: Packing,
}

impl Kernel {
    /// `module` is for the device's target, and `shared_record` is as for [`Packing::new`].
    fn load(
        context: &Arc<Context>,
        module: &Arc<Module>,
        table: Option<Arc<Table>>,
        shared_record: Option<u64>,
        faults: &FaultTable,
    ) -> Result<Handle> {
        arrays::check(module.ir())?;
        let flags = vk::PipelineCreateFlags::empty();
        // SAFETY: the compiler made the module for this device's target.
        let pipeline = unsafe { Pipeline::new(context, Shader::of(module), flags, table) }
            .map_err(|error| arrays::explain(module.ir(), context.local_bytes, error))?;
        Ok(Handle::new(Self {
            pipeline: Arc::new(pipeline),
            module: module.clone(),
            packing: Packing::new(module, shared_record, faults),
        }))
    }
}

impl Vulkan {
    pub fn has_workgroup_matrices(&self) -> bool {
        self.workgroup_matrices
    }

    /// Compiles a shader that uses no descriptors.
    ///
    /// # Safety
    ///
    /// As for [`Pipeline::new`].
    pub unsafe fn pipeline(
        &self,
        name: &'static str,
        words: &[u32],
        subgroup_size: Option<u32>,
    ) -> Result<Arc<Pipeline>> {
        let shader = Shader {
            name,
            words,
            subgroup_size,
            has_full_subgroups: subgroup_size.is_some(),
        };
        let flags = vk::PipelineCreateFlags::empty();
        // SAFETY: passed on to the caller.
        let pipeline = unsafe { Pipeline::new(self.stream.context(), shader, flags, None) }?;
        Ok(Arc::new(pipeline))
    }

    /// Starts a pipeline.
    ///
    /// # Safety
    ///
    /// The pipeline must be this device's, and the grid and the constants within its limits. The
    /// shader must touch only `slices`, as their flags allow, and the fault record if it has one.
    pub unsafe fn run(
        &self,
        channel: Channel,
        pipeline: &Arc<Pipeline>,
        invocation: Invocation<'_>,
        size: Size,
        slices: &[Binding<'_>],
        record: Option<Record<'_>>,
    ) -> Result<()> {
        let bindings = slices
            .iter()
            .chain(record.as_ref().map(|record| &record.binding));
        let uses = bindings.map(|slice| Use {
            memory: slice.memory.get(),
            access: slice.access,
        });
        // SAFETY: the batch is recording with the pipeline bound, and the caller vouches for the
        // rest.
        self.stream_of(channel)?
            .dispatch(uses, pipeline, size, |commands| unsafe {
                pipeline.dispatch(commands, invocation)
            })
    }

    fn stream_of(&self, channel: Channel) -> Result<&Arc<Stream>> {
        // A timer sees only the main stream's batches.
        if channel == Channel::Main || self.stream.has_timer() {
            return Ok(&self.stream);
        }
        self.channels.stream(channel)
    }

    /// The outcome of a wait, unless the validation layer has complained. That is then the likely
    /// cause of any other failure.
    fn explained(&self, outcome: Result<()>) -> Result<()> {
        self.stream.context().device.instance.take_messages()?;
        outcome
    }
}

fn record_copy(stream: &Stream, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
    let bytes = to.bytes;
    let from = Position::<Memory>::of(from);
    let to = Position::<Memory>::of(to);
    let uses = [from.memory.read(), to.memory.written()];
    // SAFETY: the batch is recording, and each range is within its buffer.
    stream.transfer(bytes, uses, |device, commands| unsafe {
        let from = Position::new(&from.memory.raw, from.offset);
        let to = Position::new(&to.memory.raw, to.offset);
        pieces::copy(device, commands, from, to, bytes);
    })
}

impl Backend for Vulkan {
    fn allocate(&self, bytes: usize, fill: Fill) -> Result<Allocated> {
        let memory = match fill {
            Fill::Zeros => Memory::zeros(&self.stream, bytes),
            Fill::Unspecified | Fill::Junk => Memory::new(&self.stream, bytes, Residence::Device),
        };
        memory.map(Memory::into_allocated)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Allocated> {
        Memory::new(&self.stream, bytes, Residence::Host).map(Memory::into_allocated)
    }

    fn host_pointer(&self, memory: &Handle) -> Option<NonNull<u8>> {
        let memory: &Memory = memory.get();
        (memory.residence == Residence::Host).then(|| memory.allocation.mapped_ptr())
    }

    fn trim(&self) {
        self.stream.trim();
    }

    fn is_integrated(&self) -> bool {
        self.stream.context().kind == vk::PhysicalDeviceType::INTEGRATED_GPU
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        staging::write(self, memory, start, data)
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        staging::read(self, memory, start, data)
    }

    fn copy(&self, channel: Channel, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
        let stream = self.stream_of(channel)?;
        record_copy(stream, from, to)?;
        match channel {
            Channel::Main | Channel::Side(_) => stream.pace(),
            Channel::Upload | Channel::Download => stream.flush().map(drop),
        }
    }

    fn copy_deferred(&self, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
        record_copy(&self.stream, from, to)
    }

    fn join(&self) -> Result<()> {
        self.stream.join_others()
    }

    fn flush(&self) -> Result<Mark> {
        self.stream.flush().map(Mark)
    }

    fn has_reached(&self, Mark(batch): Mark) -> bool {
        self.stream.has_finished(batch)
    }

    fn wait_until(&self, Mark(batch): Mark) -> Result<()> {
        self.stream.finish_batch(batch)
    }

    fn wait_for(&self, memory: &Handle) -> Result<()> {
        let streams = &self.stream.context().streams;
        self.explained(streams.wait_for(memory.get::<Memory>()))
    }

    fn fill(&self, channel: Channel, range: &Binding<'_>, word: u32) -> Result<()> {
        let memory: &Memory = range.memory.get();
        // SAFETY: the batch is recording. The buffer has the range, and its size is whole words.
        let command = |device: &ash::Device, commands| unsafe {
            pieces::fill(device, commands, memory.raw, range.range(), word)
        };
        let stream = self.stream_of(channel)?;
        stream.transfer(range.bytes, [memory.written()], command)?;
        stream.pace()
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        let has_descriptors = module
            .ir()
            .images
            .iter()
            .any(|image| image.backing == Backing::Descriptors);
        let table = has_descriptors.then(|| self.table()).transpose()?;
        Kernel::load(self.stream.context(), module, table, None, &self.faults)
    }

    fn cache_pipelines(&self, folder: &std::path::Path) {
        self.stream.context().cache_pipelines(folder);
    }

    fn statistics(&self, pipeline: &Handle) -> Result<Figures> {
        let Kernel {
            pipeline, module, ..
        } = pipeline.get();
        statistics::query(self.stream.context(), module, pipeline.table.clone())
    }

    fn images(&self) -> Option<&dyn NativeImages> {
        Some(self)
    }

    fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<()> {
        let Dispatch {
            channel,
            pipeline,
            groups,
            groups_from,
            words,
            slices,
            record,
            label,
        } = dispatch;
        let kernel: &Kernel = pipeline.get();
        let constants = kernel.packing.pack(words, record);
        let size = Size::of(groups, words.iter().copied());
        let indirect = |index: usize| Groups::Indirect {
            buffer: slices[index].memory.get::<Memory>().raw,
            offset: slices[index].start,
        };
        let invocation = Invocation {
            groups: groups_from.map_or(Groups::Fixed(groups), indirect),
            constants: &constants,
            label,
        };
        // SAFETY: the launch has checked the grid and the arguments, and a compiled kernel stays
        // within its slices.
        unsafe { self.run(channel, &kernel.pipeline, invocation, size, slices, record) }
    }

    fn fault_table(&self) -> &FaultTable {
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

    fn replay(&self, prepared: &Handle, steps: &[Step]) -> Result<()> {
        prepared.get::<Replay>().run(self, steps)
    }

    fn sync(&self) -> Result<()> {
        self.explained(self.stream.finish_others().and(self.stream.finish()))
    }

    fn stopwatch(&self) -> Option<&dyn Stopwatch> {
        self.stream.clock.and(Some(self))
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        if self.stream.has_clock() {
            self.stream.time(work)
        } else {
            time_on_host(self, work)
        }
    }
}

impl Stopwatch for Vulkan {
    fn clock(&self) -> Clock {
        let clock = self.stream.clock;
        clock.expect("a device with no clock is not given as a stopwatch")
    }

    fn measure(&self, channel: Channel, work: Work<'_>) -> Result<Handle> {
        self.stream_of(channel)?.measure(work).map(Handle::new)
    }

    fn ticks(&self, measurement: &Handle) -> Result<Option<Range<u64>>> {
        measurement.get::<Measurement>().ticks()
    }
}
