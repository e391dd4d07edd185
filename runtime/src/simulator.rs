//! The simulator, which finds a kernel's bugs: its options, its reports and its profiles.
//!
//! A launch runs at once, but what goes wrong in it waits for a read or a sync, as on a GPU.

mod options;

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

pub use options::{Options, sweep};
use spirl_codegen::ir::{Location, Param};
use spirl_codegen::{Module, ModuleInternals};
use spirl_simulator::{Argument, Launch, Outcome, Settings};
pub use spirl_simulator::{Label, LineProfile, Profile, Report, ReportKind};
use spirl_targets::{Capability, Target};

use crate::backend::{Backend, Binding, Dispatch, Handle, Work, time_on_host};
use crate::faults::{self, Code, FaultTable};
use crate::{Device, DeviceInternals, Error, Result, lock};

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
    /// A launch holds this throughout, so it may lock its memory in any order.
    running: Mutex<()>,
    faults: FaultTable,
    settings: Mutex<Settings>,
    /// One for each call of [`Device::profile`] in progress, with the thread that made it.
    profiles: Mutex<Vec<(ThreadId, Profile)>>,
}

impl Simulator {
    pub fn new(options: &Options) -> Self {
        Self {
            running: Mutex::default(),
            faults: FaultTable::default(),
            settings: Mutex::new(options.settings.clone()),
            profiles: Mutex::default(),
        }
    }
}

impl Device {
    fn as_simulator(&self) -> Result<&Simulator> {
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
        let profiles = &self.as_simulator()?.profiles;
        let thread = thread::current().id();
        lock(profiles).push((thread, Profile::default()));
        let result = work().and_then(|()| self.sync());
        let mut profiles = lock(profiles);
        let innermost = profiles
            .iter()
            .rposition(|(owner, _)| *owner == thread)
            .expect("it was pushed above");
        let (_, profile) = profiles.remove(innermost);
        result.map(|()| profile)
    }

    /// The barriers in the source of what this device has compiled.
    #[doc(hidden)]
    pub fn barriers(&self) -> Vec<Location> {
        let mut all: Vec<_> = self
            .modules()
            .iter()
            .flat_map(|module| spirl_simulator::barriers(module.ir()))
            .collect();
        all.sort_by_key(|at| (at.source.file, at.line, at.column));
        all.dedup();
        all
    }

    /// On a simulator, leaves every copy of one of [`Device::barriers`] out of the launches that
    /// follow.
    #[doc(hidden)]
    pub fn drop_barrier(&self, barrier: Option<Location>) -> Result<()> {
        lock(&self.as_simulator()?.settings).dropped_barrier = barrier;
        Ok(())
    }
}

impl Backend for Simulator {
    fn allocate(&self, bytes: usize, _zeroed: bool) -> Result<(Handle, u64)> {
        if bytes as u64 > LARGEST_BUFFER {
            return Err(Error::out_of_memory(
                bytes,
                format!("the simulator's largest buffer has {LARGEST_BUFFER}"),
            ));
        }
        let data = bytemuck::try_zeroed_vec(bytes)
            .map_err(|()| Error::out_of_memory(bytes, "the host has no room"))?;
        Ok((Handle::new(Memory::new(data)), 0))
    }

    fn write(&self, memory: &Handle, start: usize, data: &[u8]) -> Result<()> {
        lock(memory.get::<Memory>())[start..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read(&self, memory: &Handle, start: usize, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(&lock(memory.get::<Memory>())[start..][..data.len()]);
        Ok(())
    }

    fn load(&self, module: &Arc<Module>) -> Result<Handle> {
        Ok(Handle::new(module.clone()))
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
        let kernel = pipeline.get::<Arc<Module>>().ir();
        let mut allocations: Vec<&Memory> = Vec::new();
        let mut arguments: Vec<_> = words.iter().map(|&word| Argument::Scalar(word)).collect();
        let buffers = arguments
            .iter_mut()
            .zip(&kernel.params)
            .filter(|(_, param)| matches!(param, Param::Buffer { .. }));
        for ((argument, _), slice) in buffers.zip(slices) {
            let allocation = slice.memory.get::<Memory>();
            let memory = allocations
                .iter()
                .position(|&known| std::ptr::eq(known, allocation))
                .unwrap_or_else(|| {
                    allocations.push(allocation);
                    allocations.len() - 1
                });
            *argument = Argument::Slice {
                memory,
                start: slice.start,
                bytes: slice.bytes,
            };
        }

        let thread = thread::current().id();
        let profile = lock(&self.profiles)
            .iter()
            .any(|(owner, _)| *owner == thread);
        let settings = Settings {
            profile,
            ..lock(&self.settings).clone()
        };
        Options::check(&settings).map_err(Error::InvalidArgument)?;
        let _running = lock(&self.running);
        let mut guards: Vec<_> = allocations.into_iter().map(lock).collect();
        let mut memory: Vec<_> = guards.iter_mut().map(|data| data.as_mut_slice()).collect();
        let launch = Launch {
            groups,
            arguments: &arguments,
            memory: &mut memory,
        };
        let failure = match spirl_simulator::run(kernel, launch, &settings) {
            Ok(Outcome { fault, profile }) => {
                for (_, total) in lock(&self.profiles)
                    .iter_mut()
                    .filter(|(owner, _)| *owner == thread)
                {
                    total.absorb(profile.clone());
                }
                fault.map(|index| Error::Fault(kernel.faults[index as usize].clone()))
            }
            Err(spirl_simulator::Error::Report(report)) => Some(Error::Simulation(report)),
            Err(error) => return Err(Error::Limit(error.to_string())),
        };
        if let Some((error, record)) = failure.zip(record) {
            // As on a device, the first code in a record stays.
            let word =
                &mut lock(record.binding.memory.get::<Memory>())[record.binding.start..][..4];
            if word == [0; 4] {
                word.copy_from_slice(&self.faults.intern(error).to_ne_bytes());
            }
        }
        Ok(())
    }

    /// A kernel with no checks can still race.
    fn can_fault(&self, _: &Module) -> bool {
        true
    }

    fn faults(&self) -> &FaultTable {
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
