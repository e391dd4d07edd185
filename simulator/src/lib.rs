//! Runs the IR of spirl on the CPU, with real workgroups, subgroups, barriers and matrices, and
//! finds a kernel's bugs.
//!
//! The tree is flattened to a bytecode, which one subgroup at a time executes under a mask of
//! active lanes (`subgroup`). `schedule` chooses the subgroup, `threads` shares out the workgroups,
//! and `observe` holds the checks.
//!
//! The simulator is also the compiler's oracle, so it is strict. What SPIR-V calls undefined
//! behaviour is a [`Report`], and what it calls an undefined value is junk: `0xfff5` repeated,
//! which is a NaN in every float type.
//!
//! A thread may have several workgroups in progress. Each occupies a *slot*, which holds its
//! subgroups' registers and its workgroup memory, and passes to a later workgroup when it finishes.
//!
//! Internal: programs reach it through `spirl::Device`.

mod bytecode;
mod combine;
mod flatten;
mod lanes;
mod matrix;
mod memory;
mod observe;
mod pages;
mod profile;
mod program;
mod report;
mod room;
mod schedule;
mod shares;
mod subgroup;
#[cfg(test)]
mod tests;
mod threads;

pub use profile::{LineProfile, Profile, add_profile};
pub use report::{Label, Report, ReportKind};
use spirl_codegen::ir::{Kernel, Location, Op, Param, walk};

/// Stands for every value that is unspecified.
const JUNK: u64 = 0xfff5_fff5_fff5_fff5;

/// The alignment of every allocation, which is also the size of the widest scalar access.
const ALIGNMENT: usize = 16;

/// The grid and the data of one launch.
#[derive(Debug)]
pub struct Launch<'a, 'm> {
    /// The number of workgroups on each axis.
    pub groups: [u32; 3],
    /// One for each of [`Kernel::params`].
    pub arguments: &'a [Argument],
    /// The allocations that slices lie in. The start of each counts as aligned to 16 bytes.
    pub memory: &'a mut [&'m mut [u8]],
}

/// One word of a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The bits of a scalar. Those beyond the parameter's width are ignored.
    Scalar(u64),
    /// Part of an allocation. Only slices that the kernel cannot write may overlap.
    Slice {
        /// An index into [`Launch::memory`]. An empty slice may name any.
        memory: usize,
        /// Bytes from the start of the allocation.
        start: usize,
        /// The length in bytes.
        bytes: usize,
    },
}

/// How a launch is run and checked.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The width of a subgroup, for a kernel that demands none.
    pub subgroup_size: u32,
    /// Decides the schedule and the layouts of matrices.
    pub seed: u64,
    /// Whether to look for data races.
    pub races: bool,
    /// Whether to look for reads of uninitialised workgroup memory.
    pub uninitialised: bool,
    /// The trips of loops that subgroups may make before a workgroup must finish.
    pub budget: u64,
    /// The most threads to use.
    pub threads: usize,
    /// Whether to gather a [`Profile`].
    pub profile: bool,
    /// One of the kernel's [`barriers`], which is left out.
    pub dropped_barrier: Option<Location>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            subgroup_size: 32,
            seed: 0,
            races: true,
            uninitialised: true,
            budget: 1 << 24,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            profile: false,
            dropped_barrier: None,
        }
    }
}

/// What a launch came to, if the kernel did nothing undefined.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The index into [`Kernel::faults`] of the first fault that it reported.
    pub fault: Option<u32>,
    /// Empty unless [`Settings::profile`] asks for it.
    pub profile: Profile,
}

/// Why a simulation stops.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The launch does not fit the kernel, or the kernel is not final IR.
    #[error("cannot simulate `{kernel}`: {reason}")]
    Invalid {
        /// The kernel's name.
        kernel: &'static str,
        /// What does not fit.
        reason: String,
    },
    /// The host is short of memory. Nothing has been written.
    #[error(
        "the host has no room to simulate `{kernel}`, which takes about ten times the memory that \
         it writes; make the launch smaller, or turn the check for races off"
    )]
    OutOfMemory {
        /// The kernel's name.
        kernel: &'static str,
        /// What the host could not spare.
        bytes: usize,
    },
    /// The kernel has a bug.
    #[error(transparent)]
    Report(Box<Report>),
}

/// Runs a kernel that has been through every pass and the verifier.
pub fn run(kernel: &Kernel, launch: Launch<'_, '_>, settings: &Settings) -> Result<Outcome, Error> {
    let Launch {
        groups,
        arguments,
        memory,
    } = launch;
    let invalid = |reason| Error::Invalid {
        kernel: kernel.name,
        reason,
    };
    check_arguments(kernel, arguments, memory).map_err(invalid)?;
    let program = program::Program::new(kernel, settings, arguments, groups)
        .and_then(flatten::flatten)
        .map_err(invalid)?;
    let allocations: Vec<&[u8]> = memory.iter().map(|allocation| &**allocation).collect();
    let threads::Outcome {
        changes,
        report,
        fault,
        profile,
    } = threads::run(&program, &allocations).ok_or(Error::OutOfMemory {
        kernel: kernel.name,
        bytes: room::HEADROOM,
    })?;
    memory::commit(changes, arguments, memory);
    if let Some(report) = report {
        let width = program.width;
        let seed = settings.seed;
        let note = format!("simulated with {width} lanes and seed {seed}");
        return Err(Error::Report(report.note(note)));
    }
    Ok(Outcome { fault, profile })
}

/// The places in the source that give a kernel a whole barrier, of either scope, in order.
pub fn barriers(kernel: &Kernel) -> Vec<Location> {
    let mut places = Vec::new();
    walk(&kernel.body, &mut |inst| {
        if matches!(inst.op, Op::Barrier(_))
            && inst.at != Location::NONE
            && !places.contains(&inst.at)
        {
            places.push(inst.at);
        }
    });
    places
}

fn check_arguments(
    kernel: &Kernel,
    arguments: &[Argument],
    allocations: &[&mut [u8]],
) -> Result<(), String> {
    if arguments.len() != kernel.params.len() {
        return Err(format!(
            "it takes {} arguments, and got {}",
            kernel.params.len(),
            arguments.len()
        ));
    }
    for (position, (param, argument)) in kernel.params.iter().zip(arguments).enumerate() {
        match (param, *argument) {
            (Param::Scalar(_), Argument::Scalar(_))
            | (Param::Buffer { .. }, Argument::Slice { bytes: 0, .. }) => {}
            (
                Param::Buffer { .. },
                Argument::Slice {
                    memory,
                    start,
                    bytes,
                },
            ) => {
                let allocation = allocations.get(memory);
                let slice = allocation.and_then(|whole| whole.get(start..)?.get(..bytes));
                if slice.is_none() {
                    return Err(format!(
                        "argument {position}, {argument:?}, leaves its allocation"
                    ));
                }
            }
            _ => {
                return Err(format!(
                    "argument {position} is {argument:?}, where it takes {param:?}"
                ));
            }
        }
    }
    Ok(())
}
