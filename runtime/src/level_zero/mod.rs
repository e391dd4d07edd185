//! The Level Zero back end.
//!
//! This file turns the operations of a [`Backend`] into commands for one immediate command list.
//!
//! | Modules | Job |
//! |---|---|
//! | `loader`, `api`, `bindings` | Load the library, and declare its functions |
//! | `adapter`, `target` | Find the devices that can be used, and describe each as a `Target` |
//! | `open`, `context` | Open one |
//! | `stream`, `list`, `event` | Order all work |
//! | `memory`, `image`, `kernel`, `records`, `stamps` | What commands work on |

mod adapter;
mod api;
mod bindings;
mod context;
mod event;
mod image;
mod kernel;
mod list;
mod loader;
mod memory;
mod open;
mod records;
mod stamps;
mod stream;
mod target;
#[cfg(test)]
mod tests;

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use spirl_codegen::ir::Param;
use spirl_codegen::{Module, ModuleInternals};

use self::kernel::{Kernel, Source};
use self::memory::{Memory, Residence};
pub use self::open::{list, open, passed_over};
use self::records::Copied;
use self::stream::Stream;
use crate::backend::{
    Allocated, Backend, Binding, Channel, Dispatch, Figures, Fill, Handle, Mark, Position, Work,
    time_on_host,
};
use crate::faults::{Code, FaultTable};
use crate::image::NativeImages;
use crate::packing::Packing;
use crate::timeline::Stopwatch;
use crate::{Result, staging};

/// An open device.
pub struct LevelZero {
    stream: Stream,
    faults: FaultTable,
}

/// A module that is ready to launch.
struct Loaded {
    kernel: Arc<Kernel>,
    module: Arc<Module>,
    packing: Packing,
}

impl Loaded {
    /// A dispatch's words, with each empty slice moved to the start of its allocation. A driver
    /// looks every pointer up, and an empty slice may start just past the end.
    fn words(&self, dispatch: Dispatch<'_>) -> Vec<u64> {
        let params = &self.module.ir().params;
        let mut words = dispatch.words.to_vec();
        let buffers =
            (0..params.len()).filter(|&index| matches!(params[index], Param::Buffer { .. }));
        for (index, slice) in buffers.zip(dispatch.slices) {
            if slice.bytes == 0 {
                words[index] = slice.memory.get::<Memory>().address();
            }
        }
        words
    }
}

/// Whether a module finds a slice through memory, where the driver does not see that it is used.
fn spills_an_address(module: &Module) -> bool {
    let spilled = module.layout().spill.iter().flat_map(|spill| &spill.params);
    let mut params = spilled.zip(&module.ir().params);
    params.any(|(place, param)| place.is_some() && matches!(param, Param::Buffer { .. }))
}

impl LevelZero {
    /// Starts a copy between two allocations. The ranges are not empty, and have been checked.
    fn copy_bytes(
        &self,
        from: Position<'_, Memory>,
        to: Position<'_, Memory>,
        bytes: usize,
    ) -> Result<()> {
        let uses = [from.memory.read(), to.memory.written()];
        // SAFETY: each range is within its allocation.
        self.stream.record(uses, None, |list| unsafe {
            list.copy(to.memory.at(to.offset), from.memory.at(from.offset), bytes)
        })
    }
}

impl Backend for LevelZero {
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
        NonNull::new(memory.at(0).cast()).filter(|_| memory.residence() == Residence::Host)
    }

    fn trim(&self) {
        self.stream.reserves.clear();
    }

    fn is_integrated(&self) -> bool {
        let context = self.stream.context();
        let device = context.adapter.device;
        let mut has = api::ze_device_properties_t::default();
        // SAFETY: any thread may ask.
        let asked = unsafe { context.api.zeDeviceGetProperties(device, &mut has) };
        asked.is_ok() && has.flags & api::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        staging::write(self, memory, start, data)
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        staging::read(self, memory, start, data)
    }

    fn copy(&self, _: Channel, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
        self.copy_bytes(Position::of(from), Position::of(to), to.bytes)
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
        let batch = memory.get::<Memory>().last_batch();
        self.stream.finish_batch(batch)
    }

    fn fill(&self, _: Channel, range: &Binding<'_>, word: u32) -> Result<()> {
        if range.bytes == 0 {
            return Ok(());
        }
        let memory: &Memory = range.memory.get();
        let bytes = range.bytes.next_multiple_of(size_of_val(&word));
        // SAFETY: the allocation has the range, and its size is whole words.
        self.stream.record([memory.written()], None, |list| unsafe {
            list.fill(memory.at(range.start), bytes, word)
        })
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        let source = Source {
            name: module.ir().name,
            words: module.words(),
            entry_point: module.entry_point(),
            workgroup: module.ir().dispatched_workgroup(),
            subgroup_size: module.subgroup_size(),
        };
        // SAFETY: the compiler made the module for this device's target.
        let mut kernel = unsafe { Kernel::new(self.stream.context(), &source) }?;
        if spills_an_address(module) {
            kernel.allow_indirect_access()?;
        }
        let packing = Packing::new(module, None, &self.faults);
        Ok(Handle::new(Loaded {
            kernel: Arc::new(kernel),
            module: module.clone(),
            packing,
        }))
    }

    fn statistics(&self, pipeline: &Handle) -> Result<Figures> {
        let kernel = &pipeline.get::<Loaded>().kernel;
        let mut has = Default::default();
        // SAFETY: any thread may ask.
        unsafe {
            self.stream
                .context()
                .api
                .zeKernelGetProperties(kernel.raw, &mut has)
        }?;
        let figures = [
            ("localMemSize", has.localMemSize),
            ("privateMemSize", has.privateMemSize),
            ("spillMemSize", has.spillMemSize),
        ];
        Ok(figures
            .map(|(name, bytes)| (name.into(), bytes.into()))
            .into())
    }

    fn images(&self) -> Option<&dyn NativeImages> {
        Some(self)
    }

    fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<()> {
        let Dispatch { slices, record, .. } = dispatch;
        let Some(groups) = dispatch.read_groups(self)? else {
            return Ok(());
        };
        let loaded: &Loaded = dispatch.pipeline.get();
        let kernel = &loaded.kernel;
        let arguments = &loaded.module.layout().arguments;
        let packed = loaded.packing.pack(&loaded.words(dispatch), record);
        let images = image::arguments(&loaded.module, slices);
        let bindings = slices
            .iter()
            .chain(record.as_ref().map(|record| &record.binding));
        let uses = bindings.map(|slice| slice.memory.get::<Memory>().used(slice.access));
        // SAFETY: the stream's lock is held. The launch has checked the grid and the arguments, and
        // a compiled kernel stays within its slices.
        self.stream.record(uses, Some(kernel), |list| unsafe {
            for (index, argument) in (0..).zip(arguments) {
                let bytes = &packed[argument.offset as usize..][..argument.size as usize];
                kernel.set_word(index, bytes)?;
            }
            for (index, &image) in (arguments.len() as u32..).zip(&images) {
                kernel.set_image(index, image)?;
            }
            list.launch(kernel, groups)
        })
    }

    fn fault_table(&self) -> &FaultTable {
        &self.faults
    }

    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle> {
        Copied::start(&self.stream, records).map(Handle::new)
    }

    fn has_arrived(&self, copy: &Handle) -> bool {
        copy.get::<Copied>().has_arrived(&self.stream)
    }

    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>> {
        copy.get::<Copied>().codes(&self.stream)
    }

    fn sync(&self) -> Result<()> {
        self.stream.finish()
    }

    fn stopwatch(&self) -> Option<&dyn Stopwatch> {
        self.stream.context().adapter.clock.and(Some(self))
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        let Some(stopwatch) = self.stopwatch() else {
            return time_on_host(self, work);
        };
        let measurement = stopwatch.measure(Channel::Main, work)?;
        self.sync()?;
        let ticks = stopwatch.ticks(&measurement)?.expect("it has ended");
        Ok(stopwatch.clock().between(ticks.start, ticks.end))
    }
}
