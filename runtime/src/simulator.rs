//! The simulator, which finds a kernel's bugs: its options, its reports and its profiles.
//!
//! A launch runs at once, but what goes wrong in it waits for a read or a sync, as on a GPU.

mod bytes;
mod options;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

pub use options::{Options, sweep};
use spirl_codegen::ir::{Location, Param};
use spirl_codegen::{Module, ModuleInternals};
use spirl_simulator::{Argument, Launch, Outcome, Settings};
pub use spirl_simulator::{Label, LineProfile, Profile, Report, ReportKind};
use spirl_targets::{Capability, Target};

use self::bytes::Bytes;
use crate::backend::{
    Allocated, Backend, Binding, Channel, Dispatch, Fill, Handle, Mark, Work, time_on_host,
};
use crate::faults::{self, Code, FaultTable, Faults, Record};
use crate::{Device, Error, Result, lock};

type Memory = Mutex<Bytes>;

/// A slice reaches the simulator as an allocation and an offset, so addresses are offsets.
fn allocated(bytes: Bytes) -> Allocated {
    Allocated {
        memory: Handle::new(Memory::new(bytes)),
        address: 0,
    }
}

/// A target without the capabilities whose instructions the simulator does not execute.
pub(crate) fn executable(mut target: Target) -> Target {
    use Capability::*;
    target.capabilities.retain(|capability| {
        matches!(
            capability,
            Int64Atomics
                | AtomicFloat16AddEXT
                | AtomicFloat32AddEXT
                | AtomicFloat64AddEXT
                | AtomicFloat16MinMaxEXT
                | AtomicFloat32MinMaxEXT
                | AtomicFloat64MinMaxEXT
                | GroupNonUniformArithmetic
                | GroupNonUniformBallot
                | GroupNonUniformShuffleRelative
                | GroupNonUniformClustered
                | Float8EXT
                | SplitBarrierINTEL
                | ShaderClockKHR
                | GenericPointer
                | CooperativeMatrixReductionsNV
                | CooperativeMatrixConversionsNV
                | CooperativeMatrixPerElementOperationsNV
                | JointMatrixINTEL
                | PackedCooperativeMatrixINTEL
                | CooperativeMatrixTF32ComponentTypeINTEL
                | CooperativeMatrixBFloat16ComponentTypeINTEL
                | SubgroupMatrixMultiplyAccumulateINTEL
                | Subgroup2DBlockIOINTEL
                | Subgroup2DBlockTransformINTEL
                | Subgroup2DBlockTransposeINTEL
                | CacheControlsINTEL
        )
    });
    target.workgroup_matrices.clear();
    target
}

pub(crate) struct Simulator {
    /// A launch or a copy holds this throughout, so it may lock its memory in any order.
    running: Mutex<()>,
    faults: FaultTable,
    settings: Mutex<Settings>,
    /// Oldest first.
    profiling: Mutex<Vec<Profiling>>,
}

/// A call of [`Device::profile`] that is in progress.
struct Profiling {
    thread: ThreadId,
    /// The counts of that thread's launches so far.
    total: Profile,
}

impl Simulator {
    pub fn new(options: &Options) -> Self {
        Self {
            running: Mutex::default(),
            faults: FaultTable::default(),
            settings: Mutex::new(options.settings.clone()),
            profiling: Mutex::default(),
        }
    }

    pub fn drop_barrier(&self, barrier: Option<Location>) {
        lock(&self.settings).dropped_barrier = barrier;
    }

    /// The settings for a launch that this thread makes.
    fn settings(&self) -> Result<Settings> {
        let thread = thread::current().id();
        let profile = lock(&self.profiling)
            .iter()
            .any(|call| call.thread == thread);
        let settings = Settings {
            profile,
            ..lock(&self.settings).clone()
        };
        Options::check(&settings).map_err(Error::InvalidArgument)?;
        Ok(settings)
    }

    /// Adds a launch's counts to each profile that this thread is gathering.
    fn add_to_profiles(&self, profile: &Profile) {
        let thread = thread::current().id();
        for call in lock(&self.profiling).iter_mut() {
            if call.thread == thread {
                spirl_simulator::add_profile(&mut call.total, profile);
            }
        }
    }

    /// Leaves the code of an error in a fault record. As on a device, the first code stays.
    fn record_failure(&self, error: Error, record: Record<'_>) {
        let mut memory = lock(record.binding.memory.get::<Memory>());
        let code = &mut memory[record.binding.start..][..size_of::<Code>()];
        if code.iter().all(|&byte| byte == 0) {
            code.copy_from_slice(&self.faults.intern(error).get().to_ne_bytes());
        }
    }
}

impl Device {
    pub(crate) fn as_simulator(&self) -> Result<&Simulator> {
        let backend: &dyn Any = self.backend();
        let advice = || {
            format!(
                "{} is not a simulator; use `Device::simulator(device.target().clone())`",
                self.info().name
            )
        };
        backend
            .downcast_ref()
            .ok_or_else(|| Error::InvalidArgument(advice()))
    }

    /// On a simulator, counts what each source line costs in the launches that `work` makes on this
    /// thread, and then does as [`sync`](Self::sync).
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
        let profiling = &self.as_simulator()?.profiling;
        let thread = thread::current().id();
        lock(profiling).push(Profiling {
            thread,
            total: Profile::default(),
        });
        let result = work().and_then(|()| self.sync());
        let mut calls = lock(profiling);
        let innermost = calls
            .iter()
            .rposition(|call| call.thread == thread)
            .expect("it was pushed above");
        let call = calls.remove(innermost);
        result.map(|()| call.total)
    }
}

/// A dispatch's arguments, as the simulator takes them.
struct Bound<'a> {
    arguments: Vec<Argument>,
    /// Those that the slices lie in, each once.
    allocations: Vec<&'a Memory>,
}

impl<'a> Bound<'a> {
    fn new(params: &[Param], dispatch: Dispatch<'a>) -> Self {
        let mut allocations: Vec<&Memory> = Vec::new();
        // It takes every word directly, and so has no use for the address of spilled ones.
        let mut arguments: Vec<_> = dispatch.words[..params.len()]
            .iter()
            .copied()
            .map(Argument::Scalar)
            .collect();
        let buffers =
            (0..params.len()).filter(|&index| matches!(params[index], Param::Buffer { .. }));
        for (index, slice) in buffers.zip(dispatch.slices) {
            let allocation = slice.memory.get::<Memory>();
            let known = allocations
                .iter()
                .position(|&known| std::ptr::eq(known, allocation));
            let memory = known.unwrap_or_else(|| {
                allocations.push(allocation);
                allocations.len() - 1
            });
            arguments[index] = Argument::Slice {
                memory,
                start: slice.start,
                bytes: slice.bytes,
            };
        }
        Self {
            arguments,
            allocations,
        }
    }
}

impl Backend for Simulator {
    fn allocate(&self, bytes: usize, fill: Fill) -> Result<Allocated> {
        let mut bytes = Bytes::new(bytes)?;
        if let Fill::Junk = fill {
            bytes.fill(0xff);
        }
        Ok(allocated(bytes))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Allocated> {
        let mut bytes = Bytes::new(bytes)?;
        bytes.is_pinned = true;
        Ok(allocated(bytes))
    }

    fn host_pointer(&self, memory: &Handle) -> Option<NonNull<u8>> {
        let mut bytes = lock(memory.get::<Memory>());
        let is_pinned = bytes.is_pinned;
        is_pinned.then(|| NonNull::from(&mut bytes[..]).cast())
    }

    fn flush(&self) -> Result<Mark> {
        Ok(Mark(0))
    }

    fn has_reached(&self, _: Mark) -> bool {
        true
    }

    fn wait_until(&self, _: Mark) -> Result<()> {
        Ok(())
    }

    fn wait_for(&self, _: &Handle) -> Result<()> {
        Ok(())
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        lock(memory.get::<Memory>())[start..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(&lock(memory.get::<Memory>())[start..][..data.len()]);
        Ok(())
    }

    fn copy(&self, _: Channel, from: &Binding<'_>, to: &Binding<'_>) -> Result<()> {
        let _running = lock(&self.running);
        let mut destination = lock(to.memory.get::<Memory>());
        if from.memory.id() == to.memory.id() {
            destination.copy_within(from.range(), to.start);
        } else {
            let source = lock(from.memory.get::<Memory>());
            destination[to.range()].copy_from_slice(&source[from.range()]);
        }
        Ok(())
    }

    fn fill(&self, _: Channel, range: &Binding<'_>, word: u32) -> Result<()> {
        let bytes = &mut lock(range.memory.get::<Memory>())[range.range()];
        let word = word.to_ne_bytes();
        let (words, rest) = bytes.as_chunks_mut();
        words.fill(word);
        rest.copy_from_slice(&word[..rest.len()]);
        Ok(())
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        Ok(Handle::new(module.clone()))
    }

    fn dispatch(&self, dispatch: Dispatch<'_>) -> Result<()> {
        let Some(groups) = dispatch.read_groups(self)? else {
            return Ok(());
        };
        let kernel = dispatch.pipeline.get::<Arc<Module>>().ir();
        let Bound {
            arguments,
            allocations,
        } = Bound::new(&kernel.params, dispatch);
        let settings = self.settings()?;

        let _running = lock(&self.running);
        let mut guards: Vec<_> = allocations.into_iter().map(lock).collect();
        let mut memory: Vec<_> = guards.iter_mut().map(|data| &mut data[..]).collect();
        let launch = Launch {
            groups,
            arguments: &arguments,
            memory: &mut memory,
        };
        let failure = match spirl_simulator::run(kernel, launch, &settings) {
            Ok(Outcome { fault, profile }) => {
                self.add_to_profiles(&profile);
                fault.map(|index| Error::Fault(kernel.faults[index as usize].clone()))
            }
            Err(spirl_simulator::Error::Report(report)) => Some(Error::Simulation(report)),
            Err(error @ spirl_simulator::Error::OutOfMemory { bytes, .. }) => {
                return Err(Error::out_of_memory(bytes, error.to_string()));
            }
            Err(error) => return Err(Error::Limit(error.to_string())),
        };
        if let Some((error, record)) = failure.zip(dispatch.record) {
            self.record_failure(error, record);
        }
        Ok(())
    }

    /// A kernel with no checks can still race.
    fn faults_of(&self, _: &Module) -> Faults {
        Faults::Possible
    }

    fn fault_table(&self) -> &FaultTable {
        &self.faults
    }

    fn take_records(&self, records: &[Binding<'_>]) -> Result<Handle> {
        let mut codes = Vec::new();
        for run in records {
            let bytes = &mut lock(run.memory.get::<Memory>())[run.start..][..run.bytes];
            codes.extend(faults::codes(bytes));
            bytes.fill(0);
        }
        Ok(Handle::new(codes))
    }

    fn has_arrived(&self, _: &Handle) -> bool {
        true
    }

    fn codes(&self, copy: &Handle) -> Result<Vec<Option<Code>>> {
        Ok(copy.get::<Vec<Option<Code>>>().clone())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        time_on_host(self, work)
    }
}
