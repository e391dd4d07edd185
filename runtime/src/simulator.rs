//! The simulator, which finds a kernel's bugs: its options, its reports and its profiles.
//!
//! A launch runs at once, but what goes wrong in it waits for a read or a sync, as on a GPU.

mod options;

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use options::{Options, sweep};
use spirl_codegen::Module;
use spirl_codegen::ir::{Location, Param};
use spirl_simulator::{Argument, Launch, Outcome, Settings};
pub use spirl_simulator::{Label, LineProfile, Profile, Report, ReportKind};
use spirl_trace::{Capability, Target};

use crate::backend::{Backend, Binding, Handle, Work, time_on_host};
use crate::{Device, Error, Result, lock};

/// A host that overcommits would grant much more, and kill the process once it was used.
const LARGEST_BUFFER: u64 = 4 << 30;

type Memory = Mutex<Vec<u8>>;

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
        )
    });
    target.workgroup_matrices.clear();
    target
}

pub(crate) struct Simulator {
    /// The first failure that nobody has seen. A launch holds this lock throughout, so it may lock its memory in any
    /// order.
    pending: Mutex<Option<Error>>,
    settings: Mutex<Settings>,
    /// One for each call of [`Device::profile`] in progress.
    profiles: Mutex<Vec<Profile>>,
}

impl Simulator {
    pub fn new(options: &Options) -> Self {
        Self { pending: Mutex::default(), settings: Mutex::new(options.settings.clone()), profiles: Mutex::default() }
    }
}

impl Device {
    fn as_simulator(&self) -> Result<&Simulator> {
        let backend: &dyn Any = self.backend();
        let advice =
            || format!("{} is not a simulator; use `Device::simulator(device.target().clone())`", self.info().name);
        backend.downcast_ref().ok_or_else(|| Error::InvalidArgument(advice()))
    }

    /// On a simulator, counts what each source line costs in the launches that `work` makes, and then does as
    /// [`sync`](Self::sync).
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
        let profiles = &self.as_simulator()?.profiles;
        lock(profiles).push(Profile::default());
        let result = work().and_then(|()| self.sync());
        let profile = lock(profiles).pop().unwrap_or_default();
        result.map(|()| profile)
    }

    /// The barriers in the source of what this device has compiled.
    #[doc(hidden)]
    pub fn barriers(&self) -> Vec<Location> {
        let mut all: Vec<_> = self.modules().iter().flat_map(|module| spirl_simulator::barriers(module.ir())).collect();
        all.sort_by_key(|at| (at.source.file, at.line, at.column));
        all.dedup();
        all
    }

    /// On a simulator, leaves every copy of one of [`Device::barriers`] out of the launches that follow.
    #[doc(hidden)]
    pub fn drop_barrier(&self, barrier: Option<Location>) -> Result<()> {
        lock(&self.as_simulator()?.settings).dropped_barrier = barrier;
        Ok(())
    }
}

impl Backend for Simulator {
    fn allocate(&self, bytes: usize, _zeroed: bool) -> Result<(Handle, u64)> {
        if bytes as u64 > LARGEST_BUFFER {
            return Err(Error::out_of_memory(bytes, format!("the simulator's largest buffer has {LARGEST_BUFFER}")));
        }
        let data = bytemuck::try_zeroed_vec(bytes).map_err(|()| Error::out_of_memory(bytes, "the host has no room"))?;
        Ok((Handle::new(Memory::new(data)), 0))
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        lock(memory.get::<Memory>())[start..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        self.sync()?;
        data.copy_from_slice(&lock(memory.get::<Memory>())[start..][..data.len()]);
        Ok(())
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        Ok(Handle::new(module.clone()))
    }

    fn dispatch(&self, pipeline: &Handle, groups: [u32; 3], words: &[u64], slices: &[Binding<'_>]) -> Result<()> {
        let kernel = pipeline.get::<Arc<Module>>().ir();
        let mut allocations: Vec<&Memory> = Vec::new();
        let mut arguments: Vec<_> = words.iter().map(|&word| Argument::Scalar(word)).collect();
        let buffers =
            arguments.iter_mut().zip(&kernel.params).filter(|(_, param)| matches!(param, Param::Buffer { .. }));
        for ((argument, _), slice) in buffers.zip(slices) {
            let allocation = slice.memory.get::<Memory>();
            let memory = allocations.iter().position(|&known| std::ptr::eq(known, allocation)).unwrap_or_else(|| {
                allocations.push(allocation);
                allocations.len() - 1
            });
            *argument = Argument::Slice { memory, start: slice.start, bytes: slice.bytes };
        }

        let profile = !lock(&self.profiles).is_empty();
        let settings = Settings { profile, ..lock(&self.settings).clone() };
        Options::check(&settings).map_err(Error::InvalidArgument)?;
        let mut pending = lock(&self.pending);
        let mut guards: Vec<_> = allocations.into_iter().map(lock).collect();
        let mut memory: Vec<_> = guards.iter_mut().map(|data| data.as_mut_slice()).collect();
        let launch = Launch { groups, arguments: &arguments, memory: &mut memory };
        let failure = match spirl_simulator::run(kernel, launch, &settings) {
            Ok(Outcome { fault, profile }) => {
                lock(&self.profiles).iter_mut().for_each(|total| total.absorb(profile.clone()));
                fault.map(|index| Error::Fault(kernel.faults[index as usize].clone()))
            }
            Err(spirl_simulator::Error::Report(report)) => Some(Error::Simulation(report)),
            Err(error) => return Err(Error::Limit(error.to_string())),
        };
        *pending = pending.take().or(failure);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        lock(&self.pending).take().map_or(Ok(()), Err)
    }

    fn time(&self, work: Work<'_>) -> Result<Duration> {
        time_on_host(self, work)
    }
}
