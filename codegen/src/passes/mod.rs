//! The passes, and their order.

mod dead;
mod faults;
mod idioms;
mod infinities;
pub mod matrices;
mod narrow;
mod nesting;
mod prefetch;
mod ranges;
mod roundings;
mod simplify;
mod slabs;
mod split;
mod widths;
pub mod xmx;

use spirl_targets::{Target, TargetInternals};

use crate::{
    CompileError, Facts, MatrixPath,
    error::Result,
    ir::{Kernel, verify},
};

/// Runs one pass. A build with debug assertions then verifies its work.
fn step<R>(kernel: &mut Kernel, name: &str, pass: impl FnOnce(&mut Kernel) -> R) -> Result<R> {
    let result = pass(kernel);
    if cfg!(debug_assertions) {
        verify(kernel).map_err(|fault| {
            CompileError::internal(format!("after `{name}` in `{}`: {fault}", kernel.name))
        })?;
    }
    Ok(result)
}

fn tidy(kernel: &mut Kernel) -> Result<()> {
    step(kernel, "simplify", simplify::run)?;
    step(kernel, "dead", dead::run)
}

/// What can be done before the facts of a launch are known.
pub fn prepare(kernel: &mut Kernel) -> Result<()> {
    step(kernel, "lower", |_| ())?;
    step(kernel, "dead", dead::run)?;
    tidy(kernel)?;
    step(kernel, "split", split::run)?;
    step(kernel, "ranges", |kernel| {
        ranges::run(kernel, &Facts::default())
    })?;
    tidy(kernel)
}

/// Makes a prepared kernel ready for a back end.
pub fn finish(kernel: &mut Kernel, facts: &Facts, target: &Target) -> Result<Option<MatrixPath>> {
    step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    tidy(kernel)?;
    let path = step(kernel, "matrices", |kernel| matrices::run(kernel, target))?;
    if path.is_some() {
        step(kernel, "xmx", |kernel| xmx::run(kernel, target))?;
    }
    if let Some(&(name, at)) = kernel.emulated.first().filter(|_| kernel.native) {
        let message = format!(
            "`{name}` is not native on target `{}` for these types, and the kernel is marked \
             `native`; remove the mark to have it emulated",
            target.name
        );
        return Err(CompileError::unsupported(message).at(kernel.name, at));
    }
    step(kernel, "split", split::run)?;
    let fits = step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    step(kernel, "narrow", |kernel| narrow::run(kernel, &fits))?;
    step(kernel, "widths", widths::run)?;
    tidy(kernel)?;
    if step(kernel, "faults", faults::run)? {
        // No checks are left to lean on, so what this proves holds in a poisoned invocation too.
        step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    }
    tidy(kernel)?;
    if facts.is_cut.contains(&true) {
        step(kernel, "slabs", |kernel| slabs::run(kernel, facts.is_cut))?;
    }
    if target.quirks().prefetches_by_loading {
        step(kernel, "prefetch", prefetch::run)?;
    }
    if target.quirks().misrounds_doubles {
        step(kernel, "roundings", roundings::run)?;
    }
    if target.quirks().miscompiles_idioms {
        step(kernel, "idioms", idioms::run)?;
        step(kernel, "dead", dead::run)?;
    }
    if target.quirks().misjudges_infinities && !kernel.fast_math {
        step(kernel, "infinities", infinities::run)?;
        step(kernel, "dead", dead::run)?;
    }
    step(kernel, "nesting", |kernel| nesting::run(kernel, target))??;
    Ok(path)
}
