//! The passes, and their order.
//!
//! [`prepare`] runs once for a kernel. [`finish`] then runs once for each set of launch [`Facts`],
//! in these stages:
//!
//! | Stage | Needs | Leaves |
//! |---|---|---|
//! | [`specialise`] | The facts | No check that the facts rule out, and each access's best alignment |
//! | [`lower_matrices`] | Those alignments, to tell which accesses must be staged | Only matrices that the target has |
//! | [`fit_to_hardware`] | All the arithmetic and accesses that there will be | 32-bit arithmetic where it fits, and no access wider than its alignment |
//! | [`lower_checks`] | Final accesses, since it guards them | No `Check` |
//! | `slabs`, for a grid past the device's limit | The last of `ranges`, which takes the built-ins for the whole grid's | Built-ins that count one dispatch |
//! | [`spare_registers`], where those are few | Code that will not be optimised again | Values with short lives |
//! | [`avoid_driver_faults`] | Code that will not be optimised again | What the emitter takes |
//!
//! # Why some passes repeat
//!
//! A pass does one job, and leaves behind what that makes useless: the comparison of a check that
//! is gone, or a conversion whose inverse now follows it. [`tidy`] clears that away, so it follows
//! each group of passes that rewrite code, and keeps those passes simple.
//!
//! `ranges` is both an analysis and the pass that acts on it, and nothing keeps its results up to
//! date as the code changes. So it runs whenever there is something new to learn:
//!
//! 1. In [`prepare`], with no facts. What it proves there is done once for all launches.
//! 2. In [`specialise`], with the facts.
//! 3. In [`fit_to_hardware`], on the code that the matrices have become. `narrow` reads the result,
//!    which names values by number, so no pass may come between the two.
//! 4. In [`lower_checks`], if invocations now carry on after a fault, to simplify the guards
//!    that they need.
//!
//! With debug assertions, the verifier runs after every pass.

pub mod columns;
pub(crate) mod dead;
mod faults;
pub mod matrices;
mod narrow;
mod ranges;
mod simplify;
mod slabs;
mod split;
pub mod tiles;
mod widths;
pub mod xmx;

use spirl_targets::{Target, TargetInternals};

use crate::error::Result;
use crate::ir::{Kernel, verify};
use crate::workarounds::{
    arrays, divisions, idioms, infinities, lanes, negations, neighbours, nesting, prefetch,
    recomputing, roundings, shorts, sinking, strides, subroutines, upper_bounds,
};
use crate::{CompileError, Facts, MatrixPath};

/// Does what can be done before the facts of a launch are known.
pub fn prepare(kernel: &mut Kernel) -> Result<()> {
    verify_after(kernel, "lower")?;
    // Inlining leaves much that is unused. `simplify` copies every instruction, and has to forget
    // a variable that a loop sets even if nothing reads it there, so the dead code goes first.
    step(kernel, "dead", dead::run)?;
    tidy(kernel)?;
    // Folding has made many indices constant. `ranges` learns more from plain variables than from
    // arrays.
    step(kernel, "split", split::run)?;
    step(kernel, "ranges", |kernel| {
        ranges::run(kernel, &Facts::default())
    })?;
    tidy(kernel)
}

/// Makes a prepared kernel ready for the emitter or the simulator. Gives the way in which its
/// matrices run, if it has any.
pub fn finish(kernel: &mut Kernel, facts: &Facts, target: &Target) -> Result<Option<MatrixPath>> {
    specialise(kernel, facts)?;
    let matrix_path = lower_matrices(kernel, facts, target)?;
    // Matrices are the last thing that can turn out to be emulated.
    check_native(kernel, target)?;
    fit_to_hardware(kernel, facts)?;
    lower_checks(kernel, facts)?;
    if facts.is_cut.contains(&true) {
        step(kernel, "slabs", |kernel| slabs::run(kernel, facts.is_cut))?;
    }
    if matrix_path.is_some() && tiles::Budget::of(target) == tiles::Budget::Frugal {
        spare_registers(kernel)?;
    }
    avoid_driver_faults(kernel, target)?;
    Ok(matrix_path)
}

/// Drops the checks and the branches that the facts of a launch decide.
fn specialise(kernel: &mut Kernel, facts: &Facts) -> Result<()> {
    step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    tidy(kernel)
}

/// Makes each matrix native, several native ones, or plain arithmetic.
fn lower_matrices(
    kernel: &mut Kernel,
    facts: &Facts,
    target: &Target,
) -> Result<Option<MatrixPath>> {
    let path = step(kernel, "matrices", |kernel| matrices::run(kernel, target))?;
    let path = path.max(step(kernel, "tiles", |kernel| {
        tiles::run(kernel, facts, target)
    })?);
    if columns::applies(kernel, target) {
        step(kernel, "columns", |kernel| columns::run(kernel, target))?;
    } else if path.is_some() {
        step(kernel, "xmx", |kernel| xmx::run(kernel, target))?;
    }
    Ok(path)
}

/// Refuses a kernel that is marked `native` and has an emulated intrinsic.
fn check_native(kernel: &Kernel, target: &Target) -> Result<()> {
    if kernel.native
        && let Some(&(name, at)) = kernel.emulated.first()
    {
        let message = format!(
            "`{name}` is not native on target `{}` for these types, and the kernel is marked \
             `native`; remove the mark to have it emulated",
            target.name
        );
        return Err(CompileError::unsupported(message).at(kernel.name, at));
    }
    Ok(())
}

/// Puts arrays in registers, does arithmetic in 32 bits, and splits unaligned accesses.
fn fit_to_hardware(kernel: &mut Kernel, facts: &Facts) -> Result<()> {
    // The facts and the matrices have made more indices constant.
    step(kernel, "split", split::run)?;
    let fits = step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    step(kernel, "narrow", |kernel| narrow::run(kernel, &fits))?;
    step(kernel, "widths", widths::run)?;
    tidy(kernel)
}

/// Turns the checks that are left into code.
fn lower_checks(kernel: &mut Kernel, facts: &Facts) -> Result<()> {
    let is_poisoned = step(kernel, "faults", faults::run)?;
    if is_poisoned {
        // No checks are left to lean on, so what this proves holds in a poisoned invocation too.
        step(kernel, "ranges", |kernel| ranges::run(kernel, facts))?;
    }
    tidy(kernel)
}

/// Shortens the lives of values in a kernel with matrices, where a subgroup has few registers.
fn spare_registers(kernel: &mut Kernel) -> Result<()> {
    step(kernel, "shorts", shorts::run)?;
    step(kernel, "recomputing", recomputing::run)?;
    step(kernel, "strides", strides::run)?;
    step(kernel, "dead", dead::run)?;
    step(kernel, "sinking", sinking::run)
}

/// Runs the passes among the [`workarounds`](crate::workarounds) that the target's driver needs.
fn avoid_driver_faults(kernel: &mut Kernel, target: &Target) -> Result<()> {
    let quirks = target.quirks();
    if quirks.keeps_loads_apart {
        step(kernel, "neighbours", neighbours::run)?;
    }
    // These five add integer arithmetic, which `idioms` has to see.
    if quirks.prefetches_by_loading {
        step(kernel, "prefetch", prefetch::run)?;
    }
    if quirks.faults.misrounds_doubles {
        step(kernel, "roundings", roundings::run)?;
    }
    if quirks.faults.loses_long_quotients {
        step(kernel, "divisions", divisions::run)?;
    }
    if quirks.faults.faulty_beside_calls {
        step(kernel, "subroutines", |kernel| {
            subroutines::run(kernel, target)
        })?;
    }
    if quirks.faults.mishandles_short_arrays {
        step(kernel, "arrays", arrays::run)?;
    }
    // Each of the next five starts the kernel with an unknown zero, which it may not use.
    if quirks.faults.miscompiles_idioms {
        step(kernel, "idioms", idioms::run)?;
        step(kernel, "dead", dead::run)?;
    }
    if quirks.faults.misjudges_infinities && !kernel.fast_math {
        step(kernel, "infinities", infinities::run)?;
        step(kernel, "dead", dead::run)?;
    }
    if quirks.faults.misuses_upper_bounds {
        step(kernel, "upper_bounds", upper_bounds::run)?;
        step(kernel, "dead", dead::run)?;
    }
    if quirks.faults.mistakes_negations {
        step(kernel, "negations", negations::run)?;
        step(kernel, "dead", dead::run)?;
    }
    if quirks.faults.faulty_vectoriser && kernel.subgroup_size.is_some() {
        step(kernel, "lanes", lanes::run)?;
        step(kernel, "dead", dead::run)?;
    }
    // This is last, since a copy through the builder would nest some exits again.
    step(kernel, "nesting", |kernel| nesting::run(kernel, target))?
}

/// Folds and numbers the code again, and drops what is then unused.
fn tidy(kernel: &mut Kernel) -> Result<()> {
    step(kernel, "simplify", simplify::run)?;
    step(kernel, "dead", dead::run)
}

/// Runs one pass, and gives what that gives.
fn step<R>(kernel: &mut Kernel, name: &str, pass: impl FnOnce(&mut Kernel) -> R) -> Result<R> {
    let result = pass(kernel);
    verify_after(kernel, name)?;
    Ok(result)
}

/// In a build with debug assertions, blames the named pass for any invariant that is broken.
fn verify_after(kernel: &Kernel, pass: &str) -> Result<()> {
    if cfg!(debug_assertions)
        && let Err(broken) = verify(kernel)
    {
        let message = format!("after `{pass}` in `{}`: {broken}", kernel.name);
        return Err(CompileError::internal(message));
    }
    Ok(())
}
