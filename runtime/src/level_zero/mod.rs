//! The Level Zero back end.
//!
//! `api` binds the loader, `adapter` and `target` describe its devices, and `context` opens one.
//! `stream` orders all work on one immediate command list. This file turns the operations of a
//! [`Backend`] into commands for it.

mod adapter;
mod api;
mod bindings;
mod context;
mod event;
mod image;
mod kernel;
mod loader;
mod memory;
mod stream;
mod target;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use spirl_codegen::ir::Param;
use spirl_codegen::{Module, ModuleInternals};

use self::api::{NO_SIGNAL, ze_group_count_t};
use self::context::Context;
use self::kernel::{Kernel, Source};
use self::memory::{Memory, Place, STAGING_BYTES};
use self::stream::Stream;
use crate::backend::{Backend, Binding, Dispatch, Handle, Work, time_on_host};
use crate::faults::{self, Code, FaultTable};
use crate::image::NativeImages;
use crate::packing::Packing;
use crate::{DeviceInfo, Error, Result};

/// The usable devices, best first. Without a driver there are none.
pub fn list() -> Vec<DeviceInfo> {
    let adapters =
        adapter::enumerate().inspect_err(|reason| tracing::info!(reason, "no Level Zero devices"));
    let adapters = adapters.unwrap_or_default();
    for reason in adapters.iter().filter_map(|adapter| adapter.as_ref().err()) {
        tracing::info!(reason, "skipped a Level Zero device");
    }
    adapter::ranked(adapters)
        .into_iter()
        .map(|adapter| adapter.info)
        .collect()
}

/// Opens the device with the given number, or else the best. `id` is for messages.
pub fn open(id: &str, index: Option<usize>) -> Result<(DeviceInfo, LevelZero)> {
    let refuse = |reason| Error::no_device(id, reason);
    let mut adapters = adapter::enumerate().map_err(refuse)?;
    let adapter = match index {
        Some(index) if index < adapters.len() => adapters.swap_remove(index),
        Some(_) => Err(format!(
            "the last Level Zero device is `level-zero:{}`",
            adapters.len() - 1
        )),
        None => {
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

    let info = adapter.info.clone();
    let stream = Stream::new(Context::new(adapter)?)?;
    Ok((
        info,
        LevelZero {
            stream,
            faults: FaultTable::default(),
        },
    ))
}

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

/// Fault records on their way to the host.
struct Copied {
    staging: Memory,
    bytes: usize,
}

impl LevelZero {
    /// Starts a copy between two allocations, each with a byte offset. The ranges are not empty,
    /// and have been checked.
    fn copy(&self, from: (&Memory, usize), to: (&Memory, usize), bytes: usize) -> Result<()> {
        // SAFETY: each range is within its allocation.
        self.stream
            .record([from.0.read(), to.0.written()], None, |api, list| unsafe {
                api.zeCommandListAppendMemoryCopy(
                    list,
                    to.0.at(to.1),
                    from.0.at(from.1),
                    bytes,
                    NO_SIGNAL,
                    0,
                    None,
                )
            })
    }

    /// Has the device write its clock, after everything before and before everything after.
    fn stamp(&self, stamps: &Memory, index: usize) -> Result<()> {
        // SAFETY: the caller's allocation has that word.
        self.stream
            .record([stamps.written()], None, |api, list| unsafe {
                api.zeCommandListAppendBarrier(list, NO_SIGNAL, 0, None)?;
                api.zeCommandListAppendWriteGlobalTimestamp(
                    list,
                    stamps.at(8 * index).cast(),
                    NO_SIGNAL,
                    0,
                    None,
                )?;
                api.zeCommandListAppendBarrier(list, NO_SIGNAL, 0, None)
            })
    }
}

impl Backend for LevelZero {
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<(Handle, u64)> {
        let stream = &self.stream;
        let memory = if zeroed {
            Memory::zeros(stream, bytes)
        } else {
            Memory::new(stream, bytes, Place::Device)
        }?;
        let address = memory.address();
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
            // SAFETY: the copy into it has finished.
            unsafe { staging.copy_out(part) };
        }
        Ok(())
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        let source = Source {
            name: module.ir().name,
            words: module.words(),
            entry_point: module.entry_point(),
            workgroup: module.workgroup_size(),
            subgroup_size: module.subgroup_size(),
        };
        // SAFETY: the compiler made the module for this device's target.
        let kernel = Arc::new(unsafe { Kernel::new(self.stream.context(), &source) }?);
        let packing = Packing::new(module, 0, &self.faults);
        Ok(Handle::new(Loaded {
            kernel,
            module: module.clone(),
            packing,
        }))
    }

    fn statistics(&self, pipeline: &Handle) -> Result<Vec<(String, u64)>> {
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

    fn dispatch(
        &self,
        Dispatch {
            pipeline,
            groups: [x, y, z],
            words,
            slices,
            record,
        }: Dispatch<'_>,
    ) -> Result<()> {
        let Loaded {
            kernel,
            module,
            packing,
        } = pipeline.get();
        // A driver looks each pointer up, and an empty slice may start just past its allocation.
        let mut words = words.to_vec();
        let addresses = words
            .iter_mut()
            .zip(&module.ir().params)
            .filter(|(_, at)| matches!(at, Param::Buffer { .. }));
        for ((address, _), slice) in addresses.zip(slices).filter(|(_, slice)| slice.bytes == 0) {
            *address = slice.memory.get::<Memory>().address();
        }

        let layout = module.layout();
        let packed = packing.pack(&words, record);
        let bindings = slices
            .iter()
            .chain(record.as_ref().map(|record| &record.binding));
        let uses = bindings.map(|slice| slice.memory.get::<Memory>().used(slice.writable));
        let images = image::arguments(module, slices);
        let groups = ze_group_count_t {
            groupCountX: x,
            groupCountY: y,
            groupCountZ: z,
        };
        // SAFETY: the launch has checked the grid and the arguments, and a compiled kernel stays
        // within its slices.
        self.stream.record(uses, Some(kernel), |api, list| unsafe {
            for (index, argument) in (0..).zip(&layout.arguments) {
                // The driver reads a pointer as one, so it must be aligned.
                let bytes = &packed[argument.offset as usize..][..argument.size as usize];
                let mut word = 0u64;
                bytemuck::bytes_of_mut(&mut word)[..bytes.len()].copy_from_slice(bytes);
                api.zeKernelSetArgumentValue(
                    kernel.raw,
                    index,
                    bytes.len(),
                    (&raw const word).cast(),
                )?;
            }
            for (index, image) in (layout.arguments.len() as u32..).zip(&images) {
                api.zeKernelSetArgumentValue(
                    kernel.raw,
                    index,
                    size_of_val(image),
                    std::ptr::from_ref(image).cast(),
                )?;
            }
            api.zeCommandListAppendLaunchKernel(list, kernel.raw, &groups, NO_SIGNAL, 0, None)
        })
    }

    fn faults(&self) -> &FaultTable {
        &self.faults
    }

    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle> {
        let bytes = records.iter().map(|run| run.bytes).sum();
        // It starts as zeros for the sake of a driver that has no hardware, and so copies nothing.
        let staging = Memory::staged(&self.stream, &vec![0; bytes])?;
        // Launches count as readers of their records, so only a writer waits for them.
        let uses = records
            .iter()
            .map(|run| run.memory.get())
            .chain([&staging])
            .map(Memory::written);
        // SAFETY: each run is whole words of its allocation, and the staging buffer has room for
        // all.
        self.stream.record(uses, None, |api, list| unsafe {
            let mut end = 0;
            for run in records {
                let from = run.memory.get::<Memory>().at(run.start);
                api.zeCommandListAppendMemoryCopy(
                    list,
                    staging.at(end),
                    from,
                    run.bytes,
                    NO_SIGNAL,
                    0,
                    None,
                )?;
                end += run.bytes;
            }
            api.zeCommandListAppendBarrier(list, NO_SIGNAL, 0, None)?;
            records.iter().try_for_each(|run| {
                run.memory
                    .get::<Memory>()
                    .clear(api, list, run.start, run.bytes)
            })
        })?;
        Ok(Handle::new(Copied { staging, bytes }))
    }

    fn has_arrived(&self, copy: &Handle) -> bool {
        self.stream
            .has_finished(copy.get::<Copied>().staging.last_batch())
    }

    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>> {
        let Copied { staging, bytes } = copy.get();
        self.stream.finish_batch(staging.last_batch())?;
        let mut records = vec![0; *bytes];
        // SAFETY: the copies into it have finished.
        unsafe { staging.copy_out(&mut records) };
        Ok(faults::codes(&records))
    }

    fn sync(&self) -> Result<()> {
        self.stream.finish()
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        let Some(clock) = self.stream.context().adapter.clock else {
            return time_on_host(self, work);
        };
        let stamps = Memory::staged(&self.stream, &[0; 16])?;
        let mut ticks = [0u64; 2];
        self.stamp(&stamps, 0)?;
        work()?;
        self.stamp(&stamps, 1)?;
        self.sync()?;
        // SAFETY: both words have been written.
        unsafe { stamps.copy_out(bytemuck::bytes_of_mut(&mut ticks)) };
        Ok(clock.between(ticks))
    }
}
