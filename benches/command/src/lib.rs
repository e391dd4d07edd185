//! The `bench` command: the library's kernels, checked and timed, beside hand-written shaders where
//! there are any.
//!
//! A *work* is one named problem, such as `gemm-f16-4096`. Its *rivals* are the ways to do it, and
//! each gets a row in the table. To add a work, ask `Bench::wants` about its name in one of the
//! modules of `PARTS`, and pass its rivals to `Bench::contest`.

mod attention;
mod baseline;
mod clipped;
mod contest;
mod examples;
mod host;
#[cfg(test)]
mod intel;
mod matrix_vector;
mod memory;
mod numbers;
mod products;
mod same;
mod shapes;
mod sorting;
mod sparse;
mod tiled;

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use contest::{Bench, Purpose};
use spirl::{Capability, Device, DeviceKind, Target};

/// Each part runs those of its works that are wanted. The host's comes first, since it times the
/// first compile of the process.
const PARTS: [fn(&mut Bench<'_>) -> Result<()>; 9] = [
    host::run,
    products::run,
    same::run,
    attention::run,
    memory::run,
    shapes::run,
    sorting::run,
    sparse::run,
    numbers::run,
];

/// What the sides of the problems are divided by on a device that is not a GPU.
const SHRINK_ELSEWHERE: u16 = 64;

/// The same on a GPU, where results are only checked. A small GPU has room for these problems.
const SHRINK_TO_CHECK: u16 = 8;

/// The command's options.
#[derive(clap::Args)]
#[command(after_help = "The hand-written shaders need glslang on PATH.")]
pub struct Options {
    /// Run only the work whose name contains one of these, such as `gemm-f16` or `softmax`
    only: Vec<String>,
    /// Divide each side of each problem by this [default: 1 on a GPU, 64 elsewhere]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    shrink: Option<u16>,
    /// Also write the figures to this file
    #[arg(long, value_name = "FILE.json")]
    json: Option<PathBuf>,
}

/// A target as it would be without `SPV_NV_cooperative_matrix2`, which only NVIDIA's GPUs have.
fn only_khr_matrices(mut target: Target) -> Target {
    target.workgroup_matrices.clear();
    for capability in [
        Capability::CooperativeMatrixReductionsNV,
        Capability::CooperativeMatrixConversionsNV,
        Capability::CooperativeMatrixPerElementOperationsNV,
        Capability::CooperativeMatrixTensorAddressingNV,
        Capability::CooperativeMatrixBlockLoadsNV,
    ] {
        target.capabilities.remove(&capability);
    }
    target
}

/// Runs the works that the options ask for, and prints their table. One that fails does not stop
/// the others, and makes this an error at the end.
pub fn run(options: &Options, device: &Device, out: &mut dyn Write) -> Result<()> {
    let shrink = match options.shrink {
        Some(shrink) => shrink,
        None if device.info().kind == DeviceKind::Gpu => 1,
        None => SHRINK_ELSEWHERE,
    };
    let lesser = device.retarget(only_khr_matrices);
    let mut bench = Bench::new(device, Purpose::Timing, out, &options.only, shrink.into());
    bench.khr_device = (lesser.target() != device.target()).then_some(&lesser);
    for part in PARTS {
        part(&mut bench)?;
    }
    let failures = bench.failures.join(", ");
    let report = bench.finish()?;
    if let Some(path) = &options.json {
        std::fs::write(path, format!("{report:#}\n"))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    ensure!(failures.is_empty(), "these works failed: {failures}");
    Ok(())
}

/// Runs each of the library's kernels once, and prints its name if its result is right. It stops
/// with an error at the first that is wrong. `only` chooses among them, as the command's names do.
pub fn check(device: &Device, only: &[String], out: &mut dyn Write) -> Result<()> {
    let is_gpu = device.info().kind == DeviceKind::Gpu;
    let shrink = if is_gpu {
        SHRINK_TO_CHECK
    } else {
        SHRINK_ELSEWHERE
    };
    let mut bench = Bench::new(device, Purpose::Checking, out, only, shrink.into());
    for part in [
        products::run,
        attention::run,
        memory::run,
        sorting::run,
        sparse::run,
    ] {
        part(&mut bench)?;
    }
    bench.finish()?;
    Ok(())
}
