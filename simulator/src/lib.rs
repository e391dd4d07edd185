//! Runs the IR of spirl on the CPU, with real workgroups, subgroups, barriers and matrices.
//!
//! The tree is flattened to a bytecode, which one subgroup at a time executes under a mask of active lanes.
//!
//! The simulator is also the compiler's oracle, so it is strict. What SPIR-V calls undefined behaviour is an
//! [`Error`], and what it calls an undefined value is junk: `0xfff5` repeated, which is a NaN in every float type.
//!
//! Internal: programs reach it through `spirl::Device`.

mod bytecode;
mod combine;
mod error;
mod flatten;
mod instruction;
mod lanes;
mod matrix;
mod memory;
mod subgroup;
#[cfg(test)]
mod tests;

pub use error::{Cause, Error};

use spirl_codegen::ir::Kernel;

use bytecode::Program;
use memory::Memory;
use subgroup::{Context, Subgroup};

/// Stands for every value that is unspecified.
const JUNK: u64 = 0xfff5_fff5_fff5_fff5;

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
    /// Part of an allocation, which other slices may share.
    Slice {
        /// An index into [`Launch::memory`]. An empty slice may name any.
        memory: usize,
        /// Bytes from the start of the allocation.
        start: usize,
        /// The length in bytes.
        bytes: usize,
    },
}

/// Runs a kernel that has been through every pass and the verifier.
///
/// Returns the index into [`Kernel::faults`] of the first fault that it reported, if there was one.
pub fn run(kernel: &Kernel, launch: Launch<'_, '_>) -> Result<Option<u32>, Error> {
    let Launch { groups, arguments, memory } = launch;
    let memory = Memory::new(kernel, arguments, memory)?;
    if groups.contains(&0) {
        return Ok(None);
    }
    let program = flatten::flatten(kernel, arguments, groups)?;
    let mut subgroups = Subgroup::all(&program);
    let mut context = Context { memory, workgroup: [0; 3], fault: None };
    for z in 0..groups[2] {
        for y in 0..groups[1] {
            for x in 0..groups[0] {
                context.workgroup = [x, y, z];
                run_workgroup(&program, &mut subgroups, &mut context)?;
            }
        }
    }
    Ok(context.fault)
}

/// Gives each subgroup a turn, from one workgroup barrier to the next, until all have finished.
fn run_workgroup(program: &Program<'_>, subgroups: &mut [Subgroup<'_>], context: &mut Context) -> Result<(), Error> {
    context.memory.reset_shared();
    subgroups.iter_mut().for_each(Subgroup::reset);
    loop {
        let arrived = subgroups.iter().map(|subgroup| subgroup.arrivals).min();
        let mut moved = false;
        for subgroup in &mut *subgroups {
            if subgroup.yielded || subgroup.awaits_arrivals() && Some(subgroup.arrivals) <= arrived {
                subgroup.resume(context)?;
                moved = true;
            }
        }
        if moved {
            continue;
        }
        let Some(waiting) = subgroups.iter().find(|subgroup| subgroup.barrier().is_some()) else { return Ok(()) };
        if let Some(absent) = subgroups.iter().find(|subgroup| subgroup.barrier() != waiting.barrier()) {
            let cause = match absent.barrier() {
                Some(step) => Cause::DifferentBarriers { subgroup: absent.id(), other: program.locations[step] },
                None => Cause::FinishedBeforeBarrier { subgroup: absent.id() },
            };
            return Err(waiting.error(cause.in_lane(0), context));
        }
        subgroups.iter_mut().for_each(|subgroup| subgroup.yielded = true);
    }
}
